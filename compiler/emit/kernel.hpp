#pragma once

#include <string>
#include <vector>

#include "kernel_source.hpp"
#include "plan/each.hpp"
#include "plan/pipeline.hpp"

namespace stencilc::codegen {

/// A launch and its code.
struct Kernel {
  KernelLaunch launch;
  std::string text;
  Needs needs;
};

/// `number` tells the kernels of one file apart.
Kernel sweep_kernel(const plan::Request& request, const plan::Buffers& buffers, const plan::Sweep& sweep,
                    int number);
Kernel each_kernel(const plan::Request& request, const plan::Buffers& buffers, const passes::Stage& stage,
                   const plan::Each& each, int number);
/// For the block that finishes a reduction.
Kernel finish_kernel(const plan::Request& request, const passes::Stage& stage, int number);
Kernel pipeline_kernel(const plan::Request& request, const plan::Pipeline& pipeline);

/// A whole file: the target's prelude, the kernels, and `tail`.
std::string source_file(const plan::Request& request, const std::vector<Kernel>& kernels,
                        const std::string& tail = "");

/// One component of the array at index `field` of a kernel's arguments.
struct Source {
  int field = 0;
  int program_field = 0;
  int component = 0;

  bool operator==(const Source&) const = default;
};

/// What all kernels start with: their axes, sources, arguments and point functions.
std::string kernel_head(const plan::Request& request, const KernelLaunch& launch,
                        const std::vector<Source>& sources, const std::string& points);

/// The launch's `Params` and `Args`.
std::string argument_structs(const KernelLaunch& launch);
/// The modes of a field's sides, for its axes in `order`. Empty if it has no border.
std::string border_table(const ir::ProgramField& field, const Dims& order);
/// What stands before an entry point. Only the runtime looks kernels up by name.
inline std::string linkage(const plan::Request& request) {
  return request.problem.standalone ? "" : "extern \"C\" ";
}

/// "f(2)", for comments.
std::string component_name(const plan::Request& request, int field, int component);

}  // namespace stencilc::codegen
