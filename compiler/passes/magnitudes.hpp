#pragma once

#include <optional>
#include <span>

#include "ir/node.hpp"

namespace stencilc::passes {

/// The greatest absolute value of a bool, or of an integer type narrower than 32 bits.
std::optional<double> narrow_magnitude(Type type);

/// A bound on the absolute value of an operation on integers, from the bounds on its operands. Nothing if
/// its result is no integer.
std::optional<double> magnitude_of(const ir::Node& node, std::span<const double> operands);

/// Whether the operation's result may need more bits than its operands have.
bool may_overflow(ir::Op op);

}  // namespace stencilc::passes
