#include "launch/block.hpp"

#include <cstring>

namespace stencilc::runtime {
namespace {

void put(long long* to, const Dims& logical, const Dims& order) {
  std::ranges::copy(plan::in_order(logical, order), to);
}

sc_abi::Field field_entry(const ir::Program& program, const Binding& binding, const plan::Slot& slot,
                          const View& view, const Dims& order) {
  sc_abi::Field entry{.data = view.data()};
  put(entry.origin, slot.owned ? slot.form.origin : binding.arrays[slot.field].origin, order);
  put(entry.extent, view.shape(), order);
  put(entry.stride, view.strides(), order);
  std::ranges::copy(view.strides().sub(order.size(), view.rank()), entry.component_stride);
  for (int axis = 0; axis < order.size(); ++axis) {
    const Sides<Border>& sides = program.fields[slot.field].borders[order[axis]];
    for (int side = 0; side < 2; ++side) {
      const ir::Node& value = *(side == 0 ? sides.low : sides.high).value.node();
      entry.fill[axis][side] = value.number ? value.number->bits(view.type())
                                            : parameter_bits(program, binding, value, view.type());
    }
  }
  return entry;
}

sc_abi::Box box_entry(const analysis::Box& box, const Dims& order) {
  sc_abi::Box entry{.parity = box.parity.value_or(-1), .period = 1};
  put(entry.low, box.low, order);
  put(entry.high, box.high, order);
  put(entry.step, box.step, order);
  return entry;
}

/// The cells that a pass must get right. Along an axis whose both ends the window has, they may be any.
analysis::Box wanted_in(const GridWindow& window) {
  const Brick cells = window.in_arrays(window.wanted);
  analysis::Box box{cells.low, cells.high, Dims::filled(cells.low.size(), 1), {}};
  for (int axis = 0; axis < box.low.size(); ++axis) {
    // A point is recorded from the cell after its own too.
    box.high[axis] += window.corners.empty() ? 0 : 1;
    if (window.shape[axis] + window.gap[axis] == window.whole[axis])
      std::tie(box.low[axis], box.high[axis]) = std::pair(-kFarthest, kFarthest);
  }
  return box;
}

}  // namespace

void ArgumentBlock::append(const void* data, std::size_t bytes) {
  const std::size_t at = words_.size();
  words_.resize(at + (bytes + sizeof(words_[0]) - 1) / sizeof(words_[0]));
  std::memcpy(&words_[at], data, bytes);
}

ArgumentBlock::ArgumentBlock(const Executable& executable, const KernelLaunch& launch, const Binding& binding,
                             const SlotArrays& arrays, int turn, const std::vector<DeviceList>& lists,
                             const View& fault) {
  const View& list = lists.front().coordinates;
  const ir::Program& program = executable.staged->program;
  sc_abi::Launch head{.steps = 1,
                      .pitch = launch.pitch,
                      .plane = launch.plane,
                      .slabs = launch.slabs,
                      .stream = launch.streaming ? 1 : 0,
                      .cells = static_cast<const long long*>(list.data()),
                      .cell_count = list.rank() == 0 ? 0 : list.shape()[0],
                      .fault = static_cast<sc_abi::Fault*>(fault.data())};
  put(head.extent, binding.cells[launch.assignments.back()].extent, launch.order);
  std::ranges::copy(launch.covers, head.covers);
  std::ranges::copy(launch.tile, head.tile);
  append(&head, sizeof head);

  for (const int slot : launch.slots) {
    const plan::Slot& own = executable.source.buffers.slots[slot];
    sc_abi::Field entry =
        field_entry(program, binding, own, arrays.at(slot, turn), launch.order_for(own.form.origin.size()));
    if (const std::optional<ir::ArrayView>& view = program.fields[own.field].decl->view;
        view && view->time_axis() >= 0)
      entry.step_stride = arrays.at(program.field_index(view->array), turn).strides()[view->time_axis()];
    append(&entry, sizeof entry);
  }
  first_box_ = words_.size();
  for (std::size_t i = 0; i < launch.assignments.size(); ++i) {
    sc_abi::Box entry = box_entry(binding.cells[launch.assignments[i]].box, launch.order);
    entry.period = program.assignments[launch.assignments[i]].period;
    entry.rows = static_cast<const int*>(lists[i].rows.data());
    entry.cells = static_cast<const sc_abi::Listed*>(lists[i].cells.data());
    append(&entry, sizeof entry);
  }
  if (launch.tapers) {
    const sc_abi::Box wanted = box_entry(wanted_in(binding.window.value()), launch.order);
    append(&wanted, sizeof wanted);
  }
  for (const codegen::ParamUse& use : launch.params) {
    const Dims& shape = use.param->options.shape;
    std::string bytes;
    ir::Node element{.param = use.param};
    for (std::int64_t flat = 0; flat < shape.product(); ++flat) {
      element.component = unravel(flat, shape);
      const std::uint64_t bits = parameter_bits(program, binding, element, use.type);
      bytes.append(reinterpret_cast<const char*>(&bits), size_of(use.type));
    }
    append(bytes.data(), bytes.size());
  }
  // An empty struct takes room too.
  if (launch.params.empty()) words_.push_back(0);
}

}  // namespace stencilc::runtime
