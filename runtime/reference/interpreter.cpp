#include "reference/interpreter.hpp"

#include <cstring>
#include <map>

#include "ir/walk.hpp"
#include "reference/arithmetic.hpp"

namespace stencilc::reference {
namespace {

using runtime::Cells;
using runtime::PlacedArray;

/// Cells are taken a few at a time, to spread the cost of walking the expression.
constexpr std::size_t kBatch = 64;

template <class Visit>
void each_cell(const Cells& cells, Visit visit) {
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

char* element(const View& view, std::int64_t spatial_offset, const Dims& component) {
  const int rank = view.rank() - component.size();
  for (int axis = 0; axis < component.size(); ++axis)
    spatial_offset += component[axis] * view.strides()[rank + axis];
  return static_cast<char*>(view.data()) + spatial_offset * size_of(view.type());
}

class Interpreter {
 public:
  Interpreter(const ir::Program& program, Math math, const runtime::Binding& binding, std::int64_t step)
      : program_(program), math_(math), binding_(binding), step_(step), arrays_(binding.arrays) {
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      if (!program.fields[i].decl->options.temp) continue;
      arrays_[i].view = temps_.emplace_back(Array::zeros(arrays_[i].view.type(), arrays_[i].view.shape()));
    }
  }

  void run() {
    const std::size_t count = program_.assignments.size();
    std::map<Version, std::size_t> last_reader;
    for (std::size_t i = 0; i < count; ++i) {
      for (const ir::NodeRef& node : ir::post_order(program_.assignments[i].value)) {
        if (node->field) last_reader[{node->field->name, node->component, node->version.value_or(0)}] = i;
      }
    }
    std::map<std::pair<std::string, Dims>, int> writes;
    std::map<std::size_t, Column> waiting;
    for (std::size_t i = 0; i < count; ++i) {
      const ir::Assignment& line = program_.assignments[i];
      Column values = evaluate(line.value, binding_.cells[i]);
      if (line.update == ir::Update::next) {
        waiting[i] = std::move(values);
        continue;
      }
      const Version ending{line.field->name, line.component, writes[{line.field->name, line.component}]++};
      if (last_reader[ending] > i) {
        kept_[ending] = Array::copy_of(arrays_[program_.field_index(line.field->name)].view, Device::host());
      }
      store(i, values);
    }
    for (const auto& [i, values] : waiting) store(i, values);
  }

 private:
  using Version = std::tuple<std::string, Dims, int>;

  void store(std::size_t assignment, const Column& values) {
    const ir::Assignment& line = program_.assignments[assignment];
    const PlacedArray& array = arrays_[program_.field_index(line.field->name)];
    const std::uint64_t* value = values.data();
    each_cell(binding_.cells[assignment], [&](const Dims& cell) {
      std::int64_t offset = 0;
      for (int axis = 0; axis < cell.size(); ++axis)
        offset += (cell[axis] - array.origin[axis]) * array.view.strides()[axis];
      std::memcpy(element(array.view, offset, line.component), value++, size_of(array.view.type()));
    });
  }

  [[nodiscard]] std::uint64_t uniform(const ir::Node& node, Type type) const {
    return node.number ? node.number->bits(type) : runtime::parameter_bits(program_, binding_, node, type);
  }

  void load(const ir::Node& node, const std::vector<Dims>& cells, Column& result) const {
    const int field = program_.field_index(node.field->name);
    const std::vector<Sides<Border>>& borders = program_.fields[field].borders;
    const auto older = kept_.find({node.field->name, node.component, node.version.value_or(0)});
    const View& view = older != kept_.end() ? older->second : arrays_[field].view;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const Border* constant = nullptr;  // In a corner, the last axis has the last word.
      std::int64_t offset = 0;
      for (int axis = 0; axis < node.offset.size(); ++axis) {
        const std::int64_t wanted = cells[i][axis] + node.offset[axis] - arrays_[field].origin[axis];
        const std::optional<std::int64_t> position =
            runtime::border_position(wanted, view.shape()[axis], borders[axis]);
        if (!position) constant = wanted < 0 ? &borders[axis].low : &borders[axis].high;
        offset += position.value_or(0) * view.strides()[axis];
      }
      result[i] = constant != nullptr ? uniform(*constant->value.node(), view.type()) : 0;
      if (constant == nullptr)
        std::memcpy(&result[i], element(view, offset, node.component), size_of(view.type()));
      if (view.type() == Type::boolean) result[i] = result[i] != 0 ? 1 : 0;
    }
  }

  Column evaluate(const ir::NodeRef& root, const Cells& where) const {
    const std::vector<ir::NodeRef> order = ir::post_order(root);
    std::unordered_map<const ir::Node*, Column> columns;
    for (const ir::NodeRef& node : order) {
      std::uint64_t value = 0;
      if (node->number || node->param) value = uniform(*node, node->typed());
      if (node->op == ir::Op::extent) value = where.extent[node->axis];
      if (node->op == ir::Op::step) value = step_;
      columns[node.get()].assign(kBatch, value);
    }
    Column values;
    std::vector<Dims> batch;
    std::vector<const Column*> operands;
    const auto flush = [&] {
      for (const ir::NodeRef& node : order) {
        Column& column = columns[node.get()];
        column.resize(batch.size());
        operands.clear();
        for (const ir::NodeRef& arg : node->args) operands.push_back(&columns[arg.get()]);
        if (!operands.empty()) compute(*node, operands, math_, column);
        if (node->field) load(*node, batch, column);
        for (std::size_t i = 0; node->op == ir::Op::index && i < batch.size(); ++i) {
          column[i] = batch[i][node->axis] + node->distance;
        }
      }
      values.insert(values.end(), columns[root.get()].begin(), columns[root.get()].end());
      batch.clear();
    };
    each_cell(where, [&](const Dims& cell) {
      batch.push_back(cell);
      if (batch.size() == kBatch) flush();
    });
    flush();
    return values;
  }

  const ir::Program& program_;
  Math math_;
  const runtime::Binding& binding_;
  std::int64_t step_;
  std::vector<PlacedArray> arrays_;
  std::vector<Array> temps_;
  /// Values that a let still reads after they are overwritten.
  std::map<Version, Array> kept_;
};

}  // namespace

void interpret(const ir::Program& canonical, Math math, const runtime::Binding& binding, std::int64_t step) {
  Interpreter(canonical, math, binding, step).run();
}

}  // namespace stencilc::reference
