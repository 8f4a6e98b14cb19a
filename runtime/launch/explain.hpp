#pragma once

#include <string>

#include "launch/compiled.hpp"

namespace stencilc::runtime {

/// What one step costs if each array is read or written once.
Cost cost_of(const Compiled& compiled, const Binding& binding);

/// A run of some steps that is to be explained.
struct ExplainedRun {
  std::int64_t steps = 1;
  /// The caller's own arguments. The binding stands in for the arrays that are not among them.
  Arguments given;
  /// Null for the interpreter.
  const Executable* executable = nullptr;
  std::vector<LaunchShape> shapes;
  /// A section that comes before all others, unless it has no lines.
  Explanation::Section preface;
};

Explanation explain(const Compiled& compiled, const Binding& binding, const ExplainedRun& run);

/// Adds the table of the arrays, and their footprints.
void explain_arrays(const Compiled& compiled, const Binding& binding, const Arguments& given,
                    Explanation& explanation);

/// Says what `imagine_arguments` has had to make up.
Explanation::Section assumptions(const Compiled& compiled, const Arguments& given);

/// "wavefront for u, v"
std::string group_name(const Executable& executable, const KernelLaunch& launch);

}  // namespace stencilc::runtime
