#include "stencilc/each.hpp"

#include <fmt/format.h>

#include "builders/build.hpp"
#include "ir/limits.hpp"
#include "ir/program.hpp"
#include "stencilc/operations.hpp"

namespace stencilc {
namespace {

using ir::Clause;
using ir::fail;
using Kind = ir::Action::Kind;

constexpr std::array<std::string_view, 8> kAtomicNames = {
    "atomic_add", "atomic_min", "atomic_max",      "atomic_and",
    "atomic_or",  "atomic_xor", "atomic_exchange", "atomic_compare_exchange"};
constexpr std::array<std::string_view, 4> kFoldNames = {"sum", "product", "min", "max"};

template <class Enum, std::size_t Count>
std::optional<Enum> find_name(const std::array<std::string_view, Count>& names, std::string_view name) {
  const auto* found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional(static_cast<Enum>(found - names.begin()));
}

ir::NodeRef local_node(ir::LocalDecl decl) {
  ir::check_name(decl.name);
  if (decl.size < 0 || decl.size > limits::kLocalElements) {
    fail({}, fmt::format("'{}' cannot have {} elements; the limit is {}", decl.name, decl.size,
                         limits::kLocalElements));
  }
  return ir::share({.op = ir::Op::local, .local = std::make_shared<const ir::LocalDecl>(std::move(decl))});
}

}  // namespace

bool ir::runs_backwards(const Range& range) {
  const std::optional<Number>& first = range.first.node()->number;
  const std::optional<Number>& stop = range.stop.node()->number;
  return first && stop && first->finite() && stop->finite() && *stop < *first;
}

void ir::check_forwards(const Range& range, const Location& where) {
  if (!runs_backwards(range)) return;
  fail(where, fmt::format("the range {}..{} runs backwards", to_string(range.first), to_string(range.stop)),
       fmt::format("ranges count up; to count down, write {}..{} reverse", to_string(range.stop + 1),
                   to_string(range.first + 1)));
}

std::string_view name_of(Atomic operation) { return kAtomicNames.at(static_cast<std::size_t>(operation)); }
std::optional<Atomic> parse_atomic(std::string_view name) { return find_name<Atomic>(kAtomicNames, name); }
std::string_view name_of(Fold fold) { return kFoldNames.at(static_cast<std::size_t>(fold)); }
std::optional<Fold> parse_fold(std::string_view name) { return find_name<Fold>(kFoldNames, name); }

Statement each(const std::vector<Range>& ranges, std::vector<Statement> body) {
  if (ranges.empty() || ranges.size() > kMaxRank)
    fail({}, fmt::format("'each' takes 1 to {} ranges, not {}", kMaxRank, ranges.size()));
  for (const Range& range : ranges) {
    ir::check_bound(range.first, true);
    ir::check_bound(range.stop, true);
    ir::check_forwards(range);
  }
  return ir::make_statement(Clause::Each{ranges, nullptr, std::move(body)});
}

Statement each(const Field& field, std::vector<Statement> body) {
  std::vector<Range> ranges;
  for (int axis = 0; axis < field.options().rank; ++axis)
    ranges.push_back({field.origin(axis), field.origin(axis) + field.extent(axis)});
  return ir::make_statement(Clause::Each{ranges, field.node()->field, std::move(body)});
}

Var::Var(std::string name, Expr initial, const VarOptions& options)
    : Expr(local_node({.name = std::move(name),
                       .type = options.type,
                       .size = options.size,
                       .complex = options.type ? stencilc::is_complex(*options.type) : initial.is_complex(),
                       .first_type = value_type(initial)})),
      initial_(std::move(initial)) {
  ir::refuse_half(node()->local->name, options.type);
}

Var::operator Statement() const {
  return ir::make_statement(Clause::Control{{Kind::define, node(), {initial_.node()}}});
}

Counter::Counter(std::string name) : Expr(local_node({.name = std::move(name), .variable = false})) {}

Statement if_(const Expr& condition, std::vector<Statement> body, std::vector<Statement> otherwise) {
  return ir::make_statement(
      Clause::Control{{Kind::branch, nullptr, {condition.node()}}, std::move(body), std::move(otherwise)});
}

Statement while_(const Expr& condition, std::vector<Statement> body) {
  return ir::make_statement(Clause::Control{{Kind::repeat, nullptr, {condition.node()}}, std::move(body)});
}

Statement for_(const Counter& counter, const Range& range, std::vector<Statement> body, bool reverse) {
  ir::check_forwards(range);
  if (reverse) {
    const Counter negated(counter.node()->local->name);
    const auto bound = [](const Expr& own) { return 1 - (own.number() ? own : cast(Type::i64, own)); };
    body.insert(body.begin(),
                ir::make_statement(Clause::Control{{Kind::define, counter.node(), {(-negated).node()}}}));
    return for_(negated, {bound(range.stop), bound(range.first)}, std::move(body));
  }
  return ir::make_statement(Clause::Control{
      {Kind::count, counter.node(), {range.first.node(), range.stop.node()}}, std::move(body)});
}

Statement break_() { return ir::make_statement(Clause::Control{{Kind::leave}}); }

Statement atomic(Atomic operation, const Expr& target, const std::vector<Expr>& operands,
                 const std::optional<Expr>& old) {
  const ir::Node& node = *target.node();
  const std::string_view name = name_of(operation);
  const ir::FieldRef& field = node.op == ir::Op::gather ? node.array : node.field;
  if (!field) fail({}, fmt::format("{} updates an element of a field", name), "write it as counts.at(k)");
  if (const Type type = field->options.type; !is_integer(type) || size_of(type) < 4) {
    fail({},
         fmt::format("{} needs a field of 32- or 64-bit integers, but '{}' is {}", name, field->name,
                     name_of(type)),
         is_float(type) ? "a float's bits would depend on the order of the updates" : "");
  }
  if (const std::size_t count = operation == Atomic::compare_exchange ? 2 : 1; operands.size() != count)
    fail({}, fmt::format("{} takes {} arguments, not {}", name, count + 1, operands.size() + 1));
  ir::Action action{.kind = Kind::atomic, .target = target.node(), .atomic = operation};
  for (const Expr& operand : operands) action.values.push_back(operand.node());
  if (old) {
    action.result = old->node();
    const ir::LocalRef& local = action.result->local;
    if (!local || !local->variable || local->size > 0)
      fail({}, fmt::format("the result of {} goes to a var", name), "write 'var old = ...'");
  }
  return ir::make_statement(Clause::Control{std::move(action)});
}

Statement scan(const Expr& target, const Expr& value, const ScanOptions& options) {
  const Statement plain = assign(target, value);
  const auto* line = std::get_if<ir::Assignment>(&plain.clause().what);
  if (line == nullptr || !line->offset.empty() || line->field->is_result)
    fail({}, "a scan writes a whole field, at no offset");
  const ir::FieldDecl& field = *line->field;
  if (options.axis < -field.options.rank || options.axis >= field.options.rank)
    fail({}, fmt::format("'{}' is {}D, so it has no axis {}", field.name, field.options.rank, options.axis));
  if (field.options.type == Type::boolean)
    fail({}, fmt::format("a scan needs numbers, but '{}' is bool", field.name));
  ir::Assignment scanned = *line;
  scanned.scan.emplace(options).axis = ir::from_front(options.axis, field.options.rank);
  return ir::make_statement(std::move(scanned));
}

}  // namespace stencilc
