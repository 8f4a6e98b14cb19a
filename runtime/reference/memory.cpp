#include "reference/memory.hpp"

#include <cstring>

#include "stencilc/border.hpp"

namespace stencilc::reference {
namespace {

char* address(const View& view, const Dims& position) {
  std::int64_t offset = 0;
  for (int axis = 0; axis < position.size(); ++axis) offset += position[axis] * view.strides()[axis];
  return static_cast<char*>(view.data()) + offset * size_of(view.type());
}

/// It wraps, as all integers do.
std::int64_t difference(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) - static_cast<std::uint64_t>(b));
}

}  // namespace

void each_cell(const runtime::Cells& cells, const std::function<void(const Dims&)>& visit) {
  const analysis::Box& box = cells.box;
  const int rank = box.low.size();
  if (cells.list) {
    for (std::size_t at = 0; at < cells.list->size(); at += rank)
      visit(Dims(std::span(&(*cells.list)[at], rank)));
    return;
  }
  if (box.empty()) return;
  Dims cell = box.low;
  for (int axis = 0; axis >= 0;) {
    std::int64_t sum = 0;
    for (const std::int64_t coordinate : cell) sum += coordinate;
    if (!box.parity || (sum & 1) == *box.parity) visit(cell);
    for (axis = rank - 1; axis >= 0 && (cell[axis] += box.step[axis]) >= box.high[axis]; --axis) {
      cell[axis] = box.low[axis];
    }
  }
}

Memory::Memory(const ir::Program& program, const runtime::Binding& binding, std::int64_t step)
    : program_(program), binding_(binding), step_(step), arrays_(binding.arrays) {
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    if (!program.fields[i].decl->options.temp) continue;
    arrays_[i].view = temps_.emplace_back(Array::zeros(arrays_[i].view.type(), arrays_[i].view.shape()));
  }
}

const View& Memory::view(const std::string& field) const { return arrays_[program_.field_index(field)].view; }

std::uint64_t Memory::uniform(const ir::Node& node, const runtime::Cells& cells) const {
  if (node.number) return node.number->bits(node.typed());
  if (node.param) return runtime::parameter_bits(program_, binding_, node, node.typed());
  if (node.op == ir::Op::size) return view(node.array->name).shape()[node.axis];
  if (node.op == ir::Op::origin) return arrays_[program_.field_index(node.array->name)].origin[node.axis];
  if (node.op == ir::Op::extent) return cells.extent[node.axis];
  return node.op == ir::Op::step ? step_ : 0;
}

std::uint64_t Memory::read(const ir::Node& node, const View& values, const Dims& index,
                           const char** touched) const {
  const std::string& name = (node.field ? node.field : node.array)->name;
  const int field = program_.field_index(name);
  const Dims& origin = arrays_[field].origin;
  const bool strip = ir::is_strip(*program_.fields[field].decl);
  const Border* constant = nullptr;  // In a corner, the last axis has the last word.
  Dims position;
  for (int axis = 0; axis < index.size(); ++axis) {
    const Sides<Border>& sides = program_.fields[field].borders[axis];
    const std::int64_t wanted = difference(index[axis], origin[axis]);
    const std::int64_t size = values.shape()[axis];
    const Border& side = wanted < 0 ? sides.low : sides.high;
    if ((wanted < 0 || wanted >= size) && ((size == 0 && !strip) || side.mode == BorderMode::none))
      throw runtime::index_error(node.where, name, index, values.shape().sub(0, index.size()), origin);
    const std::optional<std::int64_t> landed =
        size == 0 ? std::nullopt : border_position(side.mode, wanted, size);
    if (!landed) constant = &side;
    position.push_back(landed.value_or(0));
  }
  const char* const from = constant == nullptr ? address(values, position.concat(node.component)) : nullptr;
  if (touched != nullptr) *touched = from;
  std::uint64_t bits = 0;
  if (from != nullptr) {
    std::memcpy(&bits, from, std::min<std::size_t>(size_of(values.type()), sizeof bits));
  } else {
    const ir::Node& fill = *constant->value.node();
    bits = fill.number ? fill.number->bits(values.type())
                       : runtime::parameter_bits(program_, binding_, fill, values.type());
  }
  return values.type() == Type::boolean && bits != 0 ? 1 : bits;
}

char* Memory::element(const std::string& field, const Dims& index, const Dims& component,
                      const ir::Location& where) const {
  const runtime::PlacedArray& array = arrays_[program_.field_index(field)];
  Dims position;
  for (int axis = 0; axis < index.size(); ++axis) {
    position.push_back(difference(index[axis], array.origin[axis]));
    if (position.back() < 0 || position.back() >= array.view.shape()[axis])
      throw runtime::index_error(where, field, index, array.view.shape().sub(0, index.size()), array.origin);
  }
  return address(array.view, position.concat(component));
}

}  // namespace stencilc::reference
