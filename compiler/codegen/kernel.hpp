#pragma once

#include <string>
#include <vector>

#include "codegen/backend_traits.hpp"
#include "kernel_source.hpp"
#include "plan/columns.hpp"
#include "plan/each.hpp"

namespace stencilc::codegen {

/// A launch and its code.
struct Kernel {
  KernelLaunch launch;
  std::string text;
  Needs needs;
  /// For the compiler of the whole file.
  std::string flag;
};

/// `number` tells the kernels of one file apart.
Kernel each_kernel(const BackendTraits& backend, const plan::Request& request, const plan::Buffers& buffers,
                   const passes::Stage& stage, const plan::Each& each, int number);
Kernel columns_kernel(const BackendTraits& backend, const plan::Request& request,
                      const plan::Buffers& buffers, const plan::Columns& columns, int number);
/// For the block that finishes a reduction.
Kernel finish_kernel(const BackendTraits& backend, const plan::Request& request, const passes::Stage& stage,
                     int number);
/// The kernel's `Totals`, which do nothing unless some store is a reduction's. `sources` has each store's.
std::string totals_text(const BackendTraits& backend, const plan::Request& request,
                        const std::vector<passes::Store>& stores, const std::vector<int>& sources);

/// A whole file: the target's prelude, the kernels, and `tail`.
std::string source_file(const BackendTraits& backend, const plan::Request& request,
                        const std::vector<Kernel>& kernels, const std::string& tail = "");

/// One component of the array at index `field` of a kernel's arguments.
struct Source {
  int field = 0;
  int program_field = 0;
  int component = 0;

  bool operator==(const Source&) const = default;
};

/// Numbers the sources and the arrays of a kernel as they are met.
class Sources {
 public:
  /// `slots` are the launch's, and grow.
  Sources(const plan::Buffers& buffers, std::vector<int>& slots) : buffers_(buffers), slots_(slots) {}

  /// The slot's place among the kernel's arguments.
  int argument(int slot);
  int find(int slot, int component);
  [[nodiscard]] const plan::Buffers& buffers() const { return buffers_; }
  [[nodiscard]] const std::vector<Source>& all() const { return sources_; }

 private:
  const plan::Buffers& buffers_;
  std::vector<int>& slots_;
  std::vector<Source> sources_;
};

/// The point that computes some stores. Unless `wanted` says otherwise, it reads from `sources`.
Point print_stores(const plan::Request& request, const std::vector<passes::Store>& stores, Sources& sources,
                   PointRequest wanted, Needs& needs);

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
