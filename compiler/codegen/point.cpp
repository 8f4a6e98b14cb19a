#include "codegen/point.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "codegen/render.hpp"
#include "codegen/twins.hpp"
#include "ir/move.hpp"
#include "ir/program.hpp"
#include "plan/problem.hpp"
#include "plan/rolled.hpp"

namespace stencilc::codegen {
namespace {

using ir::NodeRef;
using ir::Op;

/// From so many reads on, a part of a term is worth a test of its own.
constexpr int kStencilReads = 3;

class PointPrinter {
 public:
  PointPrinter(const PointRequest& request, Needs& needs) : request_(request), needs_(needs) {}

  Point print() {
    find_strip_terms();
    if (request_.is_pair) {
      std::vector<NodeRef> values = request_.values;
      for (NodeRef& value : values) value = at_row(value, 0);
      twins_ = find_twins(values, request_.is_pair, intern_);
    }
    add_all(request_.values, strip_terms_);
    while (!divisions_.empty()) divide();
    std::string stores;
    for (std::size_t output = 0; output < request_.values.size(); ++output) {
      for (int row = 0; row < request_.rows; ++row) {
        const std::string store = request_.quick ? fmt::format("store_cell<{}>", output)
                                                 : fmt::format("store<{}, {}>", output, row);
        stores += fmt::format("    at.template {}({});  // {}\n", store,
                              name(at_row(request_.values[output], row)), request_.targets[output]);
      }
    }
    needs_.statements += variables_;
    return {render("common/point.in", {{"number", std::to_string(request_.number)},
                                       {"tables", tables_},
                                       {"line_count", std::to_string(lines_.size())},
                                       {"lines", line_table()},
                                       {"output_count", std::to_string(request_.values.size())},
                                       {"has_partials", request_.partial_sums.has_value()},
                                       {"partials", partials_},
                                       {"body", code_ + stores}}),
            lines_};
  }

 private:
  /// These wait for their first use, which keeps few of them live.
  static bool is_plain_load(const ir::Node& node) {
    return node.field || (node.op == Op::cast && node.args[0]->field);
  }

  using Nodes = std::set<const ir::Node*>;

  /// Prints the values' operations. Those of the nodes in `guarded` go behind tests for their strips.
  void add_all(std::span<const NodeRef> values, const Nodes& guarded) {
    std::vector<NodeRef> order;
    ir::Rewriter collect(
        [&](const NodeRef& node, const std::vector<NodeRef>&) { return order.emplace_back(node); },
        // These load their own terms.
        [&](const NodeRef& node) {
          return plan::roll(*node) || guarded.contains(node.get()) || is_twin(node) ? order.emplace_back(node)
                                                                                    : nullptr;
        });
    for (const NodeRef& value : values) collect(value);
    // These go first, so that no branch stands between the other loads.
    for (const NodeRef& node : order) {
      if (guarded.contains(node.get())) add_guarded(node);
    }
    for (const NodeRef& node : order) {
      if (!guarded.contains(node.get())) add(node);
    }
  }

  /// Finds the expressions that read strips more than once, and no other field of the grid; and among them
  /// the stencils, whose operands all read the same strips.
  void find_strip_terms() {
    struct Reads {
      /// Or -1, if it cannot be such an expression.
      int count = 0;
      std::set<std::string> strips;
      bool alike = true;
    };
    std::unordered_map<const ir::Node*, Reads> all;
    for (const NodeRef& node : ir::post_order(request_.values)) {
      Reads own;
      if (node->field && !node->field->view)
        own = request_.is_strip(*node->field) ? Reads{1, {node->field->name}} : Reads{-1};
      for (const NodeRef& arg : node->args) {
        const Reads& other = all.at(arg.get());
        own.count = own.count < 0 || other.count < 0 ? -1 : std::min(own.count + other.count, kStencilReads);
        if (own.count <= 0 || other.count == 0) continue;
        own.alike =
            own.alike && other.alike && (own.strips.empty() || own.strips == other.strips || own.count == 2);
        own.strips.insert(other.strips.begin(), other.strips.end());
      }
      if (own.count > 0 && (plan::roll(*node) || node->op == Op::div)) own.count = -1;
      if (own.count > 1) strip_terms_.insert(node.get());
      if (own.count == kStencilReads && own.alike) strip_stencils_.insert(node.get());
      all.emplace(node.get(), std::move(own));
    }
  }

  /// Cells that are far from the strips load nothing, and the compiler folds what it can of the zeros.
  void add_guarded(const NodeRef& node) {
    std::map<int, std::pair<Dims, Dims>> reaches;
    const NodeRef far = ir::Rewriter([&](const NodeRef& each, std::vector<NodeRef> args) {
      if (!each->field || each->field->view) return intern_.rebuild(each, std::move(args));
      const Dims offset = plan::in_order(each->offset, request_.order);
      auto& [low, high] = reaches.try_emplace(request_.source_of(*each), offset, offset).first->second;
      for (int axis = 0; axis < offset.size(); ++axis) {
        low[axis] = std::min(low[axis], offset[axis]);
        high[axis] = std::max(high[axis], offset[axis] + (axis == request_.row_axis ? request_.rows - 1 : 0));
      }
      return intern_.number({}, each->typed());
    })(node);
    std::vector<std::string> tests;
    tests.reserve(reaches.size());
    for (const auto& [source, reach] : reaches)
      tests.push_back(fmt::format("at.template meets<{}>({{{{{}}}, {{{}}}}})", source, listed(reach.first),
                                  listed(reach.second)));
    std::vector<std::string> results;
    results.reserve(request_.rows);
    for (int row = 0; row < request_.rows; ++row) results.push_back(fmt::format("t{}", variables_++));
    const auto branch = [&](const NodeRef& value) {
      const auto names = names_;
      add_all(std::span(&value, 1), strip_stencils_.contains(value.get()) ? Nodes() : strip_stencils_);
      for (int row = 0; row < request_.rows; ++row) {
        const std::string result = name(at_row(value, row));
        code_ += fmt::format("    {} = {};\n", results[row], result);
      }
      names_ = names;
    };
    code_ += fmt::format("    {} {};\n    if ({}) {{\n", type_name(node->typed(), Width::vector),
                         listed(results), fmt::join(tests, " | "));
    branch(node);
    code_ += "    } else {\n";
    branch(far);
    code_ += "    }\n";
    for (int row = 0; row < request_.rows; ++row) names_[at_row(node, row).get()] = results[row];
  }

  void add(const NodeRef& node) {
    if (std::ranges::any_of(node->args, [&](const NodeRef& arg) { return unready_.contains(arg.get()); })) {
      unready_.insert(waiting_.emplace_back(node).get());
    } else if (request_.divisions > 0 && node->op == Op::div && node->type == Type::f64 &&
               !exact_inverse(*node->args[1])) {
      unready_.insert(divisions_.emplace_back(node).get());
      if (std::ssize(divisions_) == request_.divisions) divide();
    } else if (is_twin(node)) {
      add_twin(at_row(node, 0));
    } else if (request_.partial_sums && request_.partial_sums->second.contains(node.get())) {
      sum_by_planes(at_row(node, 0), request_.partial_sums->first,
                    request_.partial_sums->second.at(node.get()));
    } else if (node->op == Op::sum) {
      const std::optional<plan::RolledSum> rolled = plan::roll(*node);
      rolled ? rolled_sum(node, *rolled) : sum(node);
    } else if (!is_plain_load(*node) && !node->args.empty()) {
      for (int row = 0; row < request_.rows; ++row) name(at_row(node, row));
    }
  }

  bool is_twin(const NodeRef& node) { return !twins_.empty() && !half_ && twins_.contains(at_row(node, 0)); }

  /// Computes both twins at once, in two vectors of pairs, and picks this one out of those.
  void add_twin(const NodeRef& node) {
    const Twin& twin = twins_.at(node);
    std::vector<std::string> halves;
    for (const int half : {0, 1}) {
      half_ = half;
      std::swap(names_, half_names_.at(half));
      add_all(std::span(&twin.first, 1), {});
      halves.push_back(name(twin.first));
      std::swap(names_, half_names_.at(half));
    }
    half_.reset();
    names_[node.get()] = define(fmt::format("at.template sorted<{}>({})", twin.component, listed(halves)));
  }

  /// Prints the divisions that have gathered, and then what has waited for them.
  void divide() {
    needs_.quotients = true;
    std::vector<std::string> started;
    for (const NodeRef& node : std::exchange(divisions_, {})) {
      for (int row = 0; row < request_.rows; ++row) {
        const NodeRef own = at_row(node, row);
        if (names_.contains(own.get())) continue;
        const std::string dividend = name(own->args[0]);
        const std::string divisor = name(own->args[1]);
        started.push_back(fmt::format("t{}", variables_++));
        code_ += fmt::format("    Quotient<kLanes> {}({}, {});\n", started.back(), dividend, divisor);
        names_[own.get()] = started.back() + ".value";
      }
    }
    if (!started.empty()) code_ += fmt::format("    settle({});\n", fmt::join(started, ", "));
    unready_.clear();
    for (const NodeRef& node : std::exchange(waiting_, {})) add(node);
  }

  [[nodiscard]] Dims along(int axis, std::int64_t distance) const {
    Dims offset = Dims::filled(request_.order.size(), 0);
    offset[axis] = distance;
    return offset;
  }
  [[nodiscard]] Dims row_offset(int row) const {
    return along(static_cast<int>(request_.order[request_.row_axis]), row);
  }
  NodeRef at_row(const NodeRef& node, int row) { return move_(node, row_offset(row)); }
  [[nodiscard]] int loop_axis(int axis) const {
    return static_cast<int>(std::ranges::find(request_.order, axis) - request_.order.begin());
  }

  std::string define(const std::string& value, const std::string& comment = "") {
    std::string variable = fmt::format("t{}", variables_++);
    code_ +=
        fmt::format("    const auto {} = {};{}\n", variable, value, comment.empty() ? "" : "  // " + comment);
    return variable;
  }

  /// Finds or adds the line of an access, and widens it to take the access in.
  std::pair<int, std::int64_t> line_of(const ir::Node& access) {
    Dims offset = plan::in_order(access.offset, request_.order);
    const std::int64_t x = std::exchange(offset[offset.size() - 1], 0);
    const int source = request_.source_of(access);
    const auto [known, fresh] = line_numbers_.try_emplace({source, offset}, static_cast<int>(lines_.size()));
    if (fresh) lines_.push_back({source, offset, x, x});
    Line& line = lines_[known->second];
    line.first = std::min(line.first, x);
    line.last = std::max(line.last, x);
    return {known->second, x};
  }

  std::string leaf(const ir::Node& node) {
    if (node.number || node.param) return constant(node, Width::vector, needs_);
    if (node.op == Op::extent) return fmt::format("i64v(at.extent({}))", loop_axis(node.axis));
    if (node.op == Op::index) {
      return define(fmt::format("at.template index<{}>() + i64v({})", loop_axis(node.axis), node.distance));
    }
    if (node.op == Op::step) {
      needs_.step = true;
      return "i64v(at.step())";
    }
    needs_.step = needs_.step || (node.field->view && node.field->view->time_axis() >= 0);
    const auto [line, x] = line_of(node);
    const std::string load = half_ ? fmt::format("at.template load_pairs<{}, {}, {}>()", line, x, *half_)
                             : request_.quick
                                 ? fmt::format("at.template cell_at<{}>({})", lines_[line].source,
                                               listed(plan::in_order(node.offset, request_.order)))
                                 : fmt::format("at.template load<{}, {}>()", line, x);
    return define(
        node.type == Type::boolean ? load + " != u8v(0)" : load,
        fmt::format("{}[{}]{}", identifier(node.field->name), fmt::join(node.offset, ","),
                    node.component.empty() ? "" : fmt::format("({})", fmt::join(node.component, ","))));
  }

  /// Operands are printed before their users, so this goes at most two levels down.
  std::string name(const NodeRef& node) {
    if (const auto known = names_.find(node.get()); known != names_.end()) return known->second;
    std::vector<std::string> x;
    for (const NodeRef& arg : node->args) x.push_back(name(arg));
    return names_[node.get()] = x.empty() ? leaf(*node) : define(operation(*node, x, Width::vector, needs_));
  }

  /// Goes through the cells that are read, so that each load feeds all the rows that need it at once.
  void sum(const NodeRef& node) {
    std::vector<NodeRef> sums;
    std::multimap<Dims, std::pair<int, std::size_t>> turns;
    for (int row = 0; row < request_.rows; ++row) {
      sums.push_back(at_row(node, row));
      for (std::size_t tap = 0; tap < node->taps.size() && !names_.contains(sums.back().get()); ++tap) {
        Dims cell = node->taps[tap];
        cell[static_cast<int>(request_.order[request_.row_axis])] += row;
        turns.emplace(cell, std::pair(row, tap));
      }
    }
    std::vector<std::string> totals(request_.rows);
    for (const auto& [cell, turn] : turns) {
      const auto [row, tap] = turn;
      const NodeRef& weight = sums[row]->weight(tap);
      const std::string term = name(sums[row]->term(tap));
      const std::string total = add_tap(weight, name(weight), term, totals[row], request_.math);
      totals[row] = total == term ? term : define(total);
    }
    for (int row = 0; row < request_.rows; ++row) names_.try_emplace(sums[row].get(), totals[row]);
  }

  /// Reads only the sum's last plane. Each earlier plane's terms go into the sum of a later turn.
  void sum_by_planes(const NodeRef& node, int axis, int output) {
    if (names_.contains(node.get()) && output < 0) return;
    const std::int64_t last = node->taps.back()[axis];
    std::map<std::int64_t, std::string> totals;
    std::map<std::int64_t, std::string> members;
    for (std::int64_t plane = node->taps[0][axis]; plane < last; ++plane) {
      const std::string member = fmt::format("s{}", variables_++);
      partials_ += fmt::format(" {} {};", type_name(node->typed(), Width::vector), member);
      members[plane] = "at.partials()." + member;
      totals[plane + 1] = define(members[plane]);
    }
    std::map<std::int64_t, std::string> outside = totals;
    // Cell by cell, so that each load feeds all the planes' sums at once.
    std::multimap<Dims, std::size_t> taps;
    for (std::size_t tap = 0; tap < node->taps.size(); ++tap) {
      Dims cell = node->taps[tap];
      cell[axis] = last;
      taps.emplace(cell, tap);
    }
    for (const auto& [cell, tap] : taps) {
      const std::int64_t plane = node->taps[tap][axis];
      const std::string term = name(move_(node->term(tap), along(axis, last - plane)));
      totals[plane] =
          define(add_tap(node->weight(tap), name(node->weight(tap)), term, totals[plane], request_.math));
    }
    for (std::int64_t plane = 0; plane <= last && output >= 0; ++plane) {
      if (plane == 0) outside[0] = define(fmt::format("at.template previous<{}, {}>()", output, last));
      totals[plane] = define(
          fmt::format("at.template by_region<{}>({}, {})", last - plane, totals[plane], outside[plane]));
    }
    for (const auto& [plane, member] : members) code_ += fmt::format("    {} = {};\n", member, totals[plane]);
    names_[node.get()] = totals[last];
  }

  /// Gives each run a block of lines, in the order of `pattern`, and returns the table of runs.
  std::string run_table(const plan::RolledSum& rolled, const std::vector<Line>& pattern) {
    std::map<Dims, std::size_t> blocks;
    std::string table;
    const std::size_t first_block = lines_.size();
    for (const plan::RolledSum::Run& run : rolled.runs) {
      const Dims shift = plan::in_order(run.shift, request_.order);
      const auto [block, fresh] = blocks.try_emplace(shift.sub(0, shift.size() - 1), lines_.size());
      for (std::size_t i = 0; i < pattern.size(); ++i) {
        Line moved = pattern[i];
        for (int axis = 0; axis + 1 < shift.size(); ++axis) moved.offset[axis] += shift[axis];
        if (fresh) lines_.push_back(moved);
        Line& line = lines_[block->second + i];
        line.first = fresh ? moved.first + shift.back() : std::min(line.first, moved.first + shift.back());
        line.last = fresh ? moved.last + shift.back() : std::max(line.last, moved.last + shift.back());
      }
      std::uint32_t present = 0;
      for (std::size_t place = 0; place < run.taps.size(); ++place)
        present |= run.taps[place] < 0 ? 0 : 1U << place;
      table += fmt::format("    {{{}, {:#x}u, {{{}}}}},\n", block->second - first_block, present,
                           fmt::join(shift, ", "));
    }
    return table;
  }

  static std::string weight_table(const ir::Node& sum, const plan::RolledSum& rolled) {
    std::string table;
    for (const plan::RolledSum::Run& run : rolled.runs) {
      std::vector<std::string> entries;
      for (const int tap : run.taps) {
        const ir::Node& weight = *sum.weight(std::max(tap, 0));
        entries.push_back(tap < 0 ? "0"
                          : weight.number
                              ? literal(*weight.number, sum.typed())
                              : std::to_string(ravel(weight.component, weight.param->options.shape)));
      }
      table += fmt::format("    {{{}}},\n", fmt::join(entries, ", "));
    }
    return table;
  }

  void rolled_sum(const NodeRef& node, const plan::RolledSum& rolled) {
    const std::size_t length = rolled.runs[0].taps.size();
    const std::string id = fmt::format("{}_{}", request_.number, variables_++);
    const std::string type = type_name(node->typed(), Width::vector);
    const ir::Node& first_weight = *node->weight(0);
    // The loop has lines and names of its own, for the first run.
    auto outer =
        std::tuple(std::exchange(line_numbers_, {}), std::exchange(names_, {}), std::exchange(code_, ""));
    const std::size_t first_line = lines_.size();
    std::string totals;
    for (std::size_t place = 0; place < length; ++place) {
      const std::string entry = fmt::format("kWeights{}[turn][{}]", id, place);
      const std::string weight =
          define(first_weight.param ? fmt::format("{}({}[{}])", type, needs_.member(first_weight), entry)
                                    : fmt::format("{}({})", type, entry));
      for (int row = 0; row < request_.rows; ++row) {
        Dims offset = row_offset(row);
        offset[rolled.axis] += rolled.start + static_cast<std::int64_t>(place);
        const std::string total = fmt::format("sum{}_{}", id, row);
        // -0 changes no number that it is added to.
        if (place == 0) totals += fmt::format("    {} {}(-0.0);\n", type, total);
        const std::string added =
            multiply_add(node->typed(), weight, name(move_(node->term(0), offset)), total, request_.math);
        code_ +=
            fmt::format("    {}{} = {};\n",
                        rolled.holes ? fmt::format("if (run.present >> {} & 1) ", place) : "", total, added);
      }
    }
    const std::vector<Line> pattern(lines_.begin() + static_cast<std::ptrdiff_t>(first_line), lines_.end());
    lines_.resize(first_line);
    constexpr std::int64_t kRunBytes = sizeof(int) * (2 + kMaxRank);
    const std::int64_t weight_bytes = size_of(first_weight.param ? Type::i32 : node->typed());
    needs_.table_bytes +=
        std::ssize(rolled.runs) * (kRunBytes + static_cast<std::int64_t>(length) * weight_bytes);
    tables_ += render("common/run_tables.in",
                      {{"id", id},
                       {"runs", run_table(rolled, pattern)},
                       {"length", std::to_string(length)},
                       {"type", std::string(first_weight.param ? "int" : element_name(node->typed()))},
                       {"weights", weight_table(*node, rolled)}});
    std::string body;
    for (const char byte : code_)
      body += (body.empty() || body.back() == '\n' ? "  " : "") + std::string(1, byte);
    std::tie(line_numbers_, names_, code_) = std::move(outer);
    code_ += totals + render("common/run_loop.in",
                             {{"id", id}, {"turns", std::to_string(rolled.runs.size())}, {"body", body}});
    for (int row = 0; row < request_.rows; ++row)
      names_[at_row(node, row).get()] = fmt::format("sum{}_{}", id, row);
  }

  /// A line leads if no line of its source is a whole group of rows further on: its cells are new.
  [[nodiscard]] std::string line_table() const {
    std::map<int, Dims> furthest;
    for (const Line& line : lines_) furthest[line.source] = std::max(furthest[line.source], line.offset);
    std::string table;
    for (const Line& line : lines_) {
      Dims front = furthest[line.source];
      const std::int64_t behind = front[request_.row_axis] - line.offset[request_.row_axis];
      front[request_.row_axis] -= behind;
      table += fmt::format("      {{{}, {}, {}, {}, {{{}}}}},\n", line.source, line.first, line.last,
                           front == line.offset && behind < request_.rows, fmt::join(line.offset, ", "));
    }
    return table;
  }

  const PointRequest& request_;
  Needs& needs_;
  ir::Interner intern_;
  ir::Mover move_{intern_};
  std::unordered_map<const ir::Node*, std::string> names_;
  std::map<std::pair<int, Dims>, int> line_numbers_;
  std::vector<Line> lines_;
  /// Divisions that have not started, the nodes that wait for them, and both.
  std::vector<NodeRef> divisions_;
  std::vector<NodeRef> waiting_;
  std::set<const ir::Node*> unready_;
  Nodes strip_terms_;
  Nodes strip_stencils_;
  std::unordered_map<NodeRef, Twin> twins_;
  /// While twins are printed: which vector of pairs it is, whose names are then in `names_`.
  std::optional<int> half_;
  std::array<std::unordered_map<const ir::Node*, std::string>, 2> half_names_;
  std::string code_;
  std::string tables_;
  /// The members that hold partial sums.
  std::string partials_;
  int variables_ = 0;
};

}  // namespace

Point print_point(const PointRequest& request, Needs& needs) { return PointPrinter(request, needs).print(); }

}  // namespace stencilc::codegen
