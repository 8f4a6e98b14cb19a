#pragma once

#include <cstdint>

#include "bind/binding.hpp"
#include "ir/program.hpp"
#include "stencilc/target.hpp"

namespace stencilc::reference {

using Reductions = decltype(RunResult::reductions);

/// Runs one step in the plainest way: each assignment over all its cells, one after another. It is
/// the oracle for the other targets, so it shares no code with the planners or the templates.
/// The arrays are on the host. It allocates the temps itself. A bad index is a StepError. Otherwise the
/// binding's states get their new values.
Reductions interpret(const ir::Program& canonical, const Options& options, runtime::Binding& binding,
                     std::int64_t step);

}  // namespace stencilc::reference
