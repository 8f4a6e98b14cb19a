// Finds out whether some stages can run as one pipeline, and on which axes and shape.
#include <fmt/format.h>

#include "backends/cuda/dataflow_finder.hpp"
#include "ir/walk.hpp"
#include "plan/rolled.hpp"

namespace stencilc::backends::cuda {

using plan::kX;
using plan::kY;
using plan::kZ;
using plan::Triple;

void DataflowFinder::take_in_shape(int field) {
  const ir::ProgramField& own = request_.field(field);
  if (request_.is_off_grid(field)) return;
  const Dims& shape = buffers_.slots[field].form.shape;
  if (!own.decl->options.temp && shape_.empty()) shape_ = shape.sub(0, own.decl->options.rank);
  for (int axis = 0; axis < shape_.size(); ++axis) {
    const bool is_array = buffers_.slots[field].form.origin[axis] == 0 && is_used_outside(field);
    if (!own.decl->options.temp || (faces_[axis] != 0 && shape[axis] == shape_[axis] + 1 &&
                                    (analysis::has_border(own.borders[axis]) || is_array)))
      shape_[axis] = std::max(shape_[axis], shape[axis]);
  }
}

std::string DataflowFinder::check_arrays() {
  if (std::ranges::none_of(flow.values, &Dataflow::Value::result)) return "no field is written";
  for (Dataflow::Value& value : flow.values) {
    const ir::ProgramField& field = request_.field(value.field);
    const plan::ArrayForm& form = buffers_.slots[value.field].form;
    for (int i = 0; i < shape_.size() && !request_.is_off_grid(value.field); ++i) {
      const int axis = static_cast<int>(flow.order[i]);
      const bool is_array = !field.decl->options.temp || value.input || value.result();
      if (!is_array && (faces_[axis] == 0 || !analysis::has_border(field.borders[axis]))) continue;
      const std::int64_t lack = shape_[axis] - form.shape[axis];
      const auto which = std::ranges::find(flow.axes, i) - flow.axes.begin();
      if (form.origin[axis] != 0 || lack < 0 || lack > (which <= kX ? faces_[axis] : 0))
        return fmt::format("'{}' is an array of another shape", name(value.field));
      if (lack > 0) value.is_short.at(which) = true;
    }
  }
  return "";
}

std::string DataflowFinder::check_stages() {
  for (const Stage& stage : stages_) {
    for (const passes::Store& store : stage.stores) {
      if (request_.field(store.field).decl->fold) return "a reduction is needed at each step";
    }
  }
  for (const Stage& stage : stages_) {
    if (request_.staged.regions.footprints[stage.assignment].ordered)
      return "a block takes its planes in order";
  }
  if (std::ranges::any_of(stages_, &Stage::irregular))
    return "a statement has computed indices, so it may touch any cell of an array";
  if (std::ranges::any_of(stages_, &Stage::pushes)) return "a statement writes at an offset";
  if (!request_.staged.uniform) return "the arrays differ in shape or origin";
  const auto is_empty = [&](const Stage& stage) { return box(stage).empty(); };
  for (const Stage& stage : stages_) {
    if (stage.rank != stages_[0].rank) return "the fields differ in rank";
    const plan::CellsForm& cells = request_.problem.cells[stage.assignment];
    if (box(stage).step != Dims::filled(stage.rank, 1)) return "a region has steps";
    if (cells.listed && !(spares_ && cells.has_row_table())) return "a region is a list";
    if (!spares_ && box(stage).parity) return "a region has a parity";
    const bool derived = request_.staged.regions.footprints[stage.assignment].domain.derived;
    if (is_empty(stage) && (derived || std::ranges::all_of(stages_, is_empty))) return "a region is empty";
    const std::vector<ir::NodeRef> values = stage.values();
    for (const ir::NodeRef& node : ir::post_order(values)) {
      uses_index_ = uses_index_ || node->op == ir::Op::index;
      if (plan::roll(*node)) return "a sum is too long to be written out";
    }
    for (const passes::Store& store : stage.stores) {
      const FieldOptions& options = request_.options(store.field);
      if (options.temp && !options.shape.empty())
        return fmt::format("the temp '{}' has a shape of its own", name(store.field));
      if (options.temp && (request_.staged.regions.touched(store.field) || is_used(before_, store.field)))
        return fmt::format("the temp '{}' is an array", name(store.field));
    }
  }
  faces_ = request_.staged.program.extra_faces(stages_[0].rank);
  for (const bool temps : {false, true}) {
    for (int field = 0; field < std::ssize(request_.problem.arrays); ++field) {
      if (request_.options(field).temp == temps && is_used(stages_, field)) take_in_shape(field);
    }
  }
  flow.shape = shape_;
  return shape_.empty() ? "no field is read or written" : "";
}

std::string DataflowFinder::choose_axes() {
  const int rank = stages_[0].rank;
  flow.order = loop_order(request_, rank);
  int first_moved = rank - 1;
  for (const Stage& stage : stages_) {
    for (const Read& read : stage.reads) {
      for (int i = 0; i < rank && !request_.field(read.field).decl->view; ++i) {
        const int axis = static_cast<int>(flow.order[i]);
        const std::int64_t reach = std::max(-read.low[axis], read.high[axis]);
        if (reach > kWarp)
          return fmt::format("'{}' is read more than {} cells away", name(read.field), kWarp);
        if (reach > 0) first_moved = std::min(first_moved, i);
      }
    }
  }
  if (first_moved < rank - 3) return "more than three axes have offsets";
  flow.axes = first_moved == rank - 3 ? Triple{rank - 3, rank - 2, rank - 1} : Triple{rank - 2, -1, rank - 1};
  for (int which = kZ; which <= kX; ++which)
    flow.extent.at(which) = flow.axes.at(which) < 0 ? 1 : shape_[flow.axis(which)];
  flow.batch = shape_.product() / (flow.extent[kZ] * flow.extent[kY] * flow.extent[kX]);

  return "";
}

std::string DataflowFinder::check_borders(int which) {
  const int axis = flow.axis(which);
  const std::int64_t n = flow.extent.at(which);
  const auto size_of = [&](const Read& read) {
    const auto is_short = [&](const Dataflow::Value& value) {
      return value.field == read.field && value.is_short.at(which);
    };
    return std::ranges::any_of(flow.values, is_short) ? n - 1 : n;
  };
  const auto crosses = [&](const Stage& stage, const Read& read) {
    return box(stage).low[axis] + read.low[axis] < 0 ||
           box(stage).high[axis] + read.high[axis] > size_of(read);
  };
  const auto sides = [&](const Read& read) { return request_.field(read.field).borders[axis]; };
  const auto wraps = [&](const Read& read) {
    return (sides(read).low.mode == BorderMode::wrap) + (sides(read).high.mode == BorderMode::wrap);
  };
  for (const Stage& stage : stages_) {
    for (const Read& read : stage.reads)
      flow.periodic.at(which) |= computed(read) && wraps(read) > 0 && crosses(stage, read);
  }
  const bool periodic = flow.periodic.at(which);
  if (periodic && flow.some_short(which))
    return fmt::format("axis {} wraps, but not for all its faces", axis);
  for (const Stage& stage : stages_) {
    const bool derived = request_.staged.regions.footprints[stage.assignment].domain.derived;
    for (const Read& read : periodic ? std::span(stage.reads) : std::span<const Read>()) {
      // Tiles find the other end of the axis past each end, where a strip has zeros.
      if (request_.is_strip(read.field) && crosses(stage, read))
        return fmt::format("axis {} wraps, but not for '{}'", axis, name(read.field));
    }
    if (periodic && box(stage).parity && n % 2 != 0)
      return fmt::format("axis {} wraps after an odd number of cells, and a region has a parity", axis);
    if (periodic && !patches_.contains(&stage) &&
        (derived ? uses_index_ : box(stage).low[axis] != 0 || box(stage).high[axis] != n)) {
      return fmt::format("axis {} wraps, but a region does not span it exactly", axis);
    }
  }
  return first_problem([&](const Stage& stage, const Read& read) -> std::string {
    const bool bordered = analysis::has_border(sides(read));
    if (!crosses(stage, read) || (!bordered && request_.options(read.field).temp)) return "";
    if (periodic)
      return wraps(read) == 2 ? "" : fmt::format("axis {} wraps, but not for '{}'", axis, name(read.field));
    const std::int64_t size = size_of(read);
    if (std::max(-box(stage).low[axis] - read.low[axis], box(stage).high[axis] + read.high[axis] - size) >=
        size) {
      return fmt::format("axis {} is no longer than the stencil's reach", axis);
    }
    if (computed(read) &&
        (box(stage).low[axis] < 0 ||
         box(stage).high[axis] > (sides(read).high.mode == BorderMode::constant ? n : size))) {
      return fmt::format("a temp reads '{}' from beyond its border", name(read.field));
    }
    return one_constant(read.field) ? ""
                                    : fmt::format("'{}' has more than one border constant", name(read.field));
  });
}

bool DataflowFinder::one_constant(int field) const {
  std::optional<std::string> first;
  for (const Sides<Border>& sides : request_.field(field).borders) {
    for (const Border& border : {sides.low, sides.high}) {
      if (border.mode != BorderMode::constant) continue;
      const std::string text = ir::print(border.value.node());
      if (first.value_or(text) != text) return false;
      first = text;
    }
  }
  return true;
}

}  // namespace stencilc::backends::cuda
