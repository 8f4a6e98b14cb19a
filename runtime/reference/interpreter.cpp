#include "reference/interpreter.hpp"

#include <cstring>
#include <map>

#include "bind/states.hpp"
#include "cpu/team.hpp"
#include "ir/walk.hpp"
#include "reference/arithmetic.hpp"
#include "reference/blocks.hpp"
#include "reference/folds.hpp"

namespace stencilc::reference {
namespace {

using runtime::Cells;

/// Cells are taken a few at a time, to spread the cost of walking the expression.
constexpr std::size_t kBatch = 64;

class Interpreter {
 public:
  Interpreter(const ir::Program& program, Math math, const runtime::Binding& binding, std::int64_t step)
      : program_(program), math_(math), binding_(binding), memory_(program, binding, step) {}

  void run() {
    const std::size_t count = program_.assignments.size();
    std::map<Version, std::size_t> last_reader;
    for (std::size_t i = 0; i < count; ++i) {
      for (const ir::NodeRef& node : ir::post_order(program_.assignments[i].value)) {
        if (node->field) last_reader[{node->field->name, node->component, node->version.value_or(0)}] = i;
      }
    }
    std::map<std::pair<std::string, Dims>, int> writes;
    std::vector<Waiting> waiting;
    for (std::size_t i = 0; i < count; ++i) {
      const ir::Assignment& line = program_.assignments[i];
      if (line.block) {
        if (!line.block->late && !line.block->finishes)
          run_block(*line.block, binding_.cells[i], memory_, math_);
        continue;
      }
      const Version ending{line.field->name, line.component, writes[{line.field->name, line.component}]};
      if (line.update == ir::Update::plain) ++writes[{line.field->name, line.component}];
      // No value that an ordered block overwrites is read later.
      if (line.order) {
        if (i + 1 == program_.ordered_with(i).second) run_in_order(i, waiting);
        continue;
      }
      Column values = evaluate(line.value, binding_.cells[i]);
      if (line.field->fold) {
        reduce(*line.field, values);
        continue;
      }
      if (line.update == ir::Update::next) {
        waiting.push_back({&line, binding_.cells[i], std::move(values)});
        continue;
      }
      if (last_reader[ending] > i)
        kept_[ending] = Array::copy_of(memory_.view(line.field->name), Device::host());
      store(line, binding_.cells[i], values);
    }
    finish(waiting);
  }

  [[nodiscard]] const View& view(const std::string& field) const { return memory_.view(field); }

  Reductions reductions;

 private:
  /// Values that are stored at the end of the step.
  struct Waiting {
    const ir::Assignment* line;
    Cells cells;
    Column values;
  };

  /// Runs the ordered block that has this assignment.
  void run_in_order(std::size_t member, std::vector<Waiting>& waiting) {
    const auto [first, stop] = program_.ordered_with(member);
    const ir::Order& order = *program_.assignments[first].order;
    // By the plane's turn, the statements that have cells in it.
    std::map<std::int64_t, std::vector<std::size_t>> planes;
    for (std::size_t i = first; i < stop; ++i) {
      const analysis::Box& box = binding_.cells[i].box;
      for (std::int64_t k = box.low[order.axis]; k < box.high[order.axis]; k += box.step[order.axis])
        planes[order.backward ? -k : k].push_back(i);
    }
    for (const auto& [turn, members] : planes) {
      for (const std::size_t i : members) {
        const ir::Assignment& line = program_.assignments[i];
        Cells plane = binding_.cells[i];
        plane.box.low[order.axis] = order.backward ? -turn : turn;
        plane.box.high[order.axis] = plane.box.low[order.axis] + 1;
        Column values = evaluate(line.value, plane);
        line.update == ir::Update::next ? waiting.push_back({&line, plane, std::move(values)})
                                        : store(line, plane, values);
      }
    }
  }

  /// Stores the `next` values, and adds the injections to them. If one of those fails, all is taken back.
  void finish(const std::vector<Waiting>& waiting) {
    const auto is_late = [](const ir::Assignment& line) { return line.block && line.block->late; };
    const bool late = std::ranges::any_of(program_.assignments, is_late);
    std::map<std::string, Array> before;
    for (const auto& [line, cells, values] : waiting) {
      const std::string& name = line->field->name;
      if (late && !before.contains(name)) before[name] = Array::copy_of(memory_.view(name), Device::host());
      store(*line, cells, values);
    }
    try {
      for (std::size_t i = 0; i < program_.assignments.size(); ++i) {
        const ir::Assignment& line = program_.assignments[i];
        if (is_late(line)) run_block(*line.block, binding_.cells[i], memory_, math_);
      }
    } catch (const ArgumentError&) {
      for (const auto& [name, values] : before) copy(memory_.view(name), values);
      throw;
    }
  }

  void reduce(const ir::FieldDecl& cells, const Column& values) {
    const Scalar total = fold_values(cells.fold.value(), cells.options.type, values);
    visit_real(
        [&](auto number) { std::memcpy(memory_.view(cells.result->name).data(), &number, sizeof number); },
        total);
    reductions.emplace_back(cells.result->name, total);
  }

  using Version = std::tuple<std::string, Dims, int>;

  void store(const ir::Assignment& line, const Cells& cells, const Column& values) {
    const std::uint64_t* value = values.data();
    each_cell(cells, [&](const Dims& cell) {
      if (const std::optional<Dims> place = destination(line, cell)) {
        std::memcpy(memory_.element(line.field->name, *place, line.component, line.where), value,
                    size_of(line.field->options.type));
      }
      ++value;
    });
  }

  /// Nothing if the write passes a border that does not wrap.
  [[nodiscard]] std::optional<Dims> destination(const ir::Assignment& line, Dims cell) const {
    for (int axis = 0; axis < line.offset.size(); ++axis) {
      const int field = program_.field_index(line.field->name);
      const std::int64_t first = binding_.arrays[field].origin[axis];
      const std::int64_t size = binding_.arrays[field].view.shape()[axis];
      const std::int64_t wanted = cell[axis] + line.offset[axis] - first;
      const Sides<Border>& sides = program_.fields[field].borders[axis];
      if ((wanted < 0 || wanted >= size) && (wanted < 0 ? sides.low : sides.high).mode != BorderMode::wrap)
        return std::nullopt;
      cell[axis] = first + (wanted % size + size) % size;
    }
    return cell;
  }

  void load(const ir::Node& node, const std::vector<Dims>& cells, Column& result) const {
    const auto older = kept_.find({node.field->name, node.component, node.version.value_or(0)});
    const View& view = older != kept_.end() ? older->second : memory_.view(node.field->name);
    for (std::size_t i = 0; i < cells.size(); ++i) {
      Dims index = cells[i];
      for (int axis = 0; axis < index.size(); ++axis) index[axis] += node.offset[axis];
      result[i] = memory_.read(node, view, index);
    }
  }

  void gather(const ir::Node& node, const std::vector<const Column*>& operands, Column& result) const {
    for (std::size_t i = 0; i < result.size(); ++i) {
      const bool wanted = (*operands.back())[i] != 0;
      result[i] = wanted ? memory_.read(node, memory_.view(node.array->name), index_of(operands, i)) : 0;
    }
  }

  Column evaluate(const ir::NodeRef& root, const Cells& where) const {
    const std::vector<ir::NodeRef> order = ir::post_order(root);
    std::unordered_map<const ir::Node*, Column> columns;
    for (const ir::NodeRef& node : order) columns[node.get()].assign(kBatch, memory_.uniform(*node, where));
    Column values;
    std::vector<Dims> batch;
    std::vector<const Column*> operands;
    const auto flush = [&] {
      for (const ir::NodeRef& node : order) {
        Column& column = columns[node.get()];
        column.resize(batch.size());
        operands.clear();
        for (const ir::NodeRef& arg : node->args) operands.push_back(&columns[arg.get()]);
        if (node->op == ir::Op::gather) {
          gather(*node, operands, column);
        } else if (!operands.empty()) {
          compute(*node, operands, math_, column);
        }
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
  Memory memory_;
  /// Values that a let still reads after they are overwritten.
  std::map<Version, Array> kept_;
};

}  // namespace

Reductions interpret(const ir::Program& canonical, const Options& options, runtime::Binding& binding,
                     std::int64_t step) {
  Interpreter interpreter(canonical, options.math, binding, step);
  std::exception_ptr failure;
  const std::vector<runtime::StateWord> states = runtime::find_states(canonical);
  for (const runtime::StateWord& word : states) {
    const View& element = interpreter.view(word.field);
    std::memcpy(element.data(), &binding.params[word.param][word.part], size_of(element.type()));
  }
  cpu::run_team(1, [&](int, int) {  // For its floating-point mode.
    if (options.flush_subnormals) cpu::flush_subnormals();
    try {
      interpreter.run();
    } catch (const ArgumentError& error) {
      failure = std::make_exception_ptr(runtime::StepError(error.what(), step));
    } catch (...) {
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
  for (const runtime::StateWord& word : states) {
    const View& element = interpreter.view(word.field);
    std::memcpy(&binding.params[word.param][word.part], element.data(), size_of(element.type()));
  }
  return std::move(interpreter.reductions);
}

}  // namespace stencilc::reference
