// Prints what a kernel may assume of its views and strips.
#include <fmt/format.h>

#include "backends/cuda/cuda.hpp"
#include "codegen/render.hpp"

namespace stencilc::backends::cuda {
namespace {

/// The cells that a thread with so many lanes along axis `x` can load as one word.
int direct_width(const plan::Request& request, const plan::Buffers& buffers, int field, int x, int lanes) {
  const ir::ProgramField& own = request.field(field);
  if (!own.decl->varies_along(x) || (own.decl->view && analysis::has_border(own.borders[x]))) return 1;
  const int size = size_of(own.decl->options.type);
  std::int64_t bits = lanes | 16 / size;
  for (const plan::ArrayForm* form : buffers.forms_of(field))
    bits |= pack_of(*form, size, x) | form->origin[x];
  if (const auto& view = own.decl->view; view && view->time_axis() >= 0)
    bits |=
        request.problem.arrays[request.staged.program.field_index(view->array)].strides[view->time_axis()];
  return static_cast<int>(bits & -bits);
}

}  // namespace

std::vector<int> like_arguments(const plan::Buffers& buffers, const std::vector<int>& slots,
                                const std::vector<codegen::Source>& sources) {
  std::vector<int> like;
  for (const codegen::Source& source : sources) {
    const int own = slots[source.field];
    const auto is_same = [&](const plan::ArrayForm* form) {
      return same_geometry(*form, buffers.slots[own].form);
    };
    const auto first = std::ranges::find_if(slots, [&](int slot) {
      return slot == own || (std::ranges::all_of(buffers.forms_of(slot), is_same) &&
                             std::ranges::all_of(buffers.forms_of(own), is_same));
    });
    like.push_back(static_cast<int>(first - slots.begin()));
  }
  return like;
}

std::string direct_text(const plan::Request& request, const plan::Buffers& buffers,
                        const KernelLaunch& launch, const std::vector<codegen::Source>& sources, int lanes) {
  const std::vector<int> like = like_arguments(buffers, launch.slots, sources);
  std::string table;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const int field = sources[i].program_field;
    if (!request.is_off_grid(field)) {
      table += "    {},\n";
      continue;
    }
    const unsigned units = plan::unit_axes(buffers, field);
    unsigned unit_loops = 0;
    for (int axis = 0; axis < launch.order.size(); ++axis)
      unit_loops |= (units >> launch.order[axis] & 1) << axis;
    const Dims& origin = buffers.slots[field].form.origin;
    table +=
        fmt::format("    {{{}, {}, {:#x}u, {}}},\n",
                    direct_width(request, buffers, field, static_cast<int>(launch.order.back()), lanes),
                    like[i], unit_loops, request.is_strip(field) || origin != Dims::filled(origin.size(), 0));
  }
  return codegen::render("cuda/direct.in", {{"layouts", table}});
}

}  // namespace stencilc::backends::cuda
