#include "codegen/point.hpp"

#include "codegen/point_printer.hpp"

namespace stencilc::codegen {

using ir::NodeRef;
using ir::Op;

Point PointPrinter::print() {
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
      const std::string store =
          request_.quick ? fmt::format("store_cell<{}>", output) : fmt::format("store<{}, {}>", output, row);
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

void PointPrinter::add_all(std::span<const NodeRef> values, const Nodes& guarded) {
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

void PointPrinter::add(const NodeRef& node) {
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

void PointPrinter::add_twin(const NodeRef& node) {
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

void PointPrinter::divide() {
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

Dims PointPrinter::along(int axis, std::int64_t distance) const {
  Dims offset = Dims::filled(request_.order.size(), 0);
  offset[axis] = distance;
  return offset;
}

std::string PointPrinter::define(const std::string& value, const std::string& comment) {
  std::string variable = fmt::format("t{}", variables_++);
  code_ +=
      fmt::format("    const auto {} = {};{}\n", variable, value, comment.empty() ? "" : "  // " + comment);
  return variable;
}

std::pair<int, std::int64_t> PointPrinter::line_of(const ir::Node& access) {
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

std::string PointPrinter::leaf(const ir::Node& node) {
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
                           : request_.quick ? fmt::format("at.template cell_at<{}>({})", lines_[line].source,
                                                          listed(plan::in_order(node.offset, request_.order)))
                                            : fmt::format("at.template load<{}, {}>()", line, x);
  return define(
      node.type == Type::boolean ? load + " != u8v(0)" : load,
      fmt::format("{}[{}]{}", identifier(node.field->name), fmt::join(node.offset, ","),
                  node.component.empty() ? "" : fmt::format("({})", fmt::join(node.component, ","))));
}

std::string PointPrinter::name(const NodeRef& node) {
  if (const auto known = names_.find(node.get()); known != names_.end()) return known->second;
  std::vector<std::string> x;
  for (const NodeRef& arg : node->args) x.push_back(name(arg));
  return names_[node.get()] = x.empty() ? leaf(*node) : define(operation(*node, x, Width::vector, needs_));
}

std::string PointPrinter::line_table() const {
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

Point print_point(const PointRequest& request, Needs& needs) { return PointPrinter(request, needs).print(); }

}  // namespace stencilc::codegen
