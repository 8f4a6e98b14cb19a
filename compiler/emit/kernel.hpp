#pragma once

#include <string>
#include <vector>

#include "kernel_source.hpp"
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

/// "f(2)", for comments.
std::string component_name(const plan::Request& request, int field, int component);

}  // namespace stencilc::codegen
