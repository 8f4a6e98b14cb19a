#include "language/statements.hpp"

#include <fmt/format.h>

#include "builders/build.hpp"
#include "ir/limits.hpp"

namespace stencilc::language {

using ir::fail;

void StatementParser::statements() {
  const auto done = [&] { return in_.at("}") || in_.peek().kind == Token::Kind::end; };
  while (!done()) {
    if (in_.peek().kind != Token::Kind::newline) statement();
    if (done()) return;
    if (in_.peek().kind != Token::Kind::newline) in_.unexpected("an operator or the end of the line");
    in_.take();
  }
}

void StatementParser::statement() {
  const ir::Location where = in_.where();
  if (in_.at("var") || (in_.at("let") && at_atomic(3))) {
    variable();
  } else if (in_.accept("each")) {
    each_block(where);
  } else if (in_.accept("if")) {
    branch(where);
  } else if (in_.accept("for")) {
    for_loop(where);
  } else if (in_.accept("while")) {
    const Expr condition = read_.expression();
    const bool outer = leaves_;
    const std::vector<Statement> body = braces();
    leaves_ = outer;
    add(where, [&] { return while_(condition, body); });
  } else if (in_.accept("break")) {
    leaves_ = true;
    add(where, break_);
  } else if (at_atomic()) {
    atomic_line([](const Expr&) { return std::nullopt; });
  } else if (at_word("rate")) {
    rate_line();
  } else if (!declaration_line()) {
    assignment();
  }
}

std::vector<Statement> StatementParser::collect(const std::function<void()>& read) {
  const Cursor::Nested nested(in_);
  const std::size_t visible = scope_.names().size();
  std::vector<Statement> outer = std::exchange(out_, {});
  read();
  scope_.keep(visible);
  return std::exchange(out_, std::move(outer));
}

std::vector<Statement> StatementParser::braces() {
  return collect([&] {
    in_.expect("{");
    statements();
    in_.expect("}");
  });
}

Type StatementParser::type() {
  const std::optional<Type> parsed = parse_type(in_.peek().text);
  if (!parsed) in_.unexpected("a type (f32, f64, f16, bf16, c64, c128, i8 to i64, u8 to u64, or bool)");
  in_.take();
  return *parsed;
}

Fold StatementParser::fold() {
  const std::optional<Fold> op = parse_fold(in_.peek().text);
  if (!op) in_.unexpected("one of sum, product, min, max");
  in_.take();
  return *op;
}

Field StatementParser::field() {
  const ir::Location where = in_.where();
  if (in_.peek().kind != Token::Kind::name) in_.unexpected("a field's name");
  const bool bare = !in_.at("[", 1) && !in_.at("(", 1);
  const ir::FieldRef decl = read_.reference().node()->field;
  if (!decl || !bare) fail(where, "expected the name of a field");
  return {decl->name, decl->options};
}

void StatementParser::assignment() {
  using ir::Op;
  const bool is_next = in_.accept("next");
  const ir::Location where = in_.where();
  if (in_.peek().kind != Token::Kind::name || is_keyword(in_.peek().text)) in_.unexpected("a statement");
  const Expr target = read_.reference();
  assigns_ = true;
  const std::optional<Op> update = in_.accept("+=")   ? std::optional(Op::add)
                                   : in_.accept("-=") ? std::optional(Op::sub)
                                   : in_.accept("*=") ? std::optional(Op::mul)
                                   : in_.accept("/=") ? std::optional(Op::div)
                                                      : std::nullopt;
  if (!update) in_.expect("=");
  if (!update && !is_next && at_atomic()) return atomic_line([&](const Expr&) { return target; });
  if (!update && !is_next && in_.at("(", 1) && in_.accept("scan")) return scan_line(target, where);
  const Expr given = read_.expression();
  add(where, [&] {
    const Expr value = update ? ir::apply(*update, {target, given}) : given;
    if (!is_next) return assign(target, value);
    auto line = std::get<ir::Assignment>(next(target, value).clause().what);
    line.compound = update.has_value();
    return ir::make_statement(std::move(line));
  });
}

void StatementParser::rate_line() {
  in_.take();
  const ir::Location where = in_.where();
  const Expr target = read_.reference();
  assigns_ = true;
  const bool subtracts = in_.accept("-=");
  const bool adds = subtracts || in_.accept("+=");
  if (!adds) in_.expect("=");
  const Expr given = read_.expression();
  add(where, [&] { return rate(target, subtracts ? -given : given, adds); });
}

void StatementParser::scan_line(const Expr& target, const ir::Location& where) {
  in_.expect("(");
  const Expr value = read_.expression();
  ScanOptions options;
  read_.keyword_arguments({{"op", [&] { options.op = fold(); }},
                           {"axis", [&] { options.axis = read_.small_integer(); }},
                           {"exclusive", [&] { options.exclusive = read_.integer() != 0; }},
                           {"reverse", [&] { options.reverse = read_.integer() != 0; }}});
  add(where, [&] { return scan(target, value, options); });
}

bool StatementParser::at_atomic(std::size_t ahead) const {
  return in_.at("(", ahead + 1) && parse_atomic(in_.peek(ahead).text);
}

void StatementParser::atomic_line(const std::function<std::optional<Expr>(const Expr&)>& old) {
  const ir::Location where = in_.where();
  const Atomic operation = parse_atomic(in_.take().text).value();
  in_.expect("(");
  const Expr element = read_.expression();
  in_.expect(",");
  const std::vector<Expr> operands = read_.arguments();
  const std::optional<Expr> result = old(element);
  add(where, [&] { return atomic(operation, element, operands, result); });
  assigns_ = true;
}

void StatementParser::variable() {
  in_.take();
  const ir::Location where = in_.where();
  const std::string name = in_.expect_name("a name");
  VarOptions options;
  if (in_.accept("[")) {
    if ((options.size = read_.integer()) < 1)
      fail(where, fmt::format("'{}' needs at least one element", name));
    in_.expect("]");
  }
  if (in_.accept(":")) options.type = type();
  in_.expect("=");
  const auto define = [&](const Expr& initial) {
    Var var = build_at(where, [&] { return Var(name, initial, options); });
    add(where, [&] { return Statement(var); });
    scope_.define(name, var, where);
    return var;
  };
  if (!at_atomic()) {
    define(read_.expression());
    return;
  }
  atomic_line([&](const Expr& element) {
    const ir::FieldRef& updated = element.node()->field ? element.node()->field : element.node()->array;
    if (updated && !options.type) options.type = updated->options.type;
    return define(0);
  });
}

void StatementParser::each_block(const ir::Location& where) {
  std::vector<std::pair<std::string, ir::Location>> names;
  std::vector<Range> ranges;
  std::optional<Field> like;
  do {
    const ir::Location name_where = in_.where();
    names.emplace_back(in_.expect_name("a name for the coordinate"), name_where);
    if (ranges.empty() && in_.at(",")) continue;
    in_.expect("in");
    if (ranges.empty() && (names.size() > 1 || in_.at("{", 1))) {
      like = field();
    } else {
      ranges.push_back(read_.range());
    }
  } while (!like && in_.accept(","));
  if (like && std::ssize(names) != like->options().rank) {
    fail(where, fmt::format("'{}' is {}D, but 'each' names {} coordinates", like->name(),
                            like->options().rank, names.size()));
  }
  const std::size_t visible = scope_.names().size();
  for (int axis = 0; axis < std::ssize(names); ++axis)
    scope_.define(names[axis].first, build_at(where, [&] { return index(axis); }), names[axis].second);
  const bool outer = std::exchange(in_block_, true);
  const std::vector<Statement> body = braces();
  in_block_ = outer;
  scope_.keep(visible);
  add(where, [&] { return like ? each(*like, body) : each(ranges, body); });
}

void StatementParser::skip_branches() {
  while (!in_.at("{") && in_.peek().kind != Token::Kind::end) in_.take();
  in_.expect("{");
  in_.skip_to_closing();
  in_.expect("}");
}

/// A condition that is known at compile time picks a branch, and the others are not read.
void StatementParser::branch(const ir::Location& where) {
  const auto accept_else = [&] {
    if (in_.at("\n") && in_.at("else", 1)) in_.take();
    return in_.accept("else");
  };
  const Expr condition = read_.expression();
  const std::optional<double> known = condition.number();
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
  known == 0 ? skip_branches() : void(body = braces());
  if (known.value_or(0) != 0) {
    while (accept_else()) skip_branches();
  } else if (accept_else()) {
    const ir::Location inner = in_.where();
    otherwise = in_.accept("if") ? collect([&] { branch(inner); }) : braces();
  }
  if (!known) return add(where, [&] { return if_(condition, body, otherwise); });
  for (const Statement& line : known == 0 ? otherwise : body) out_.push_back(line);
}

void StatementParser::for_loop(const ir::Location& where) {
  const ExpressionParser::Loop loop = read_.loop(!in_block_);
  const bool outer = std::exchange(leaves_, false);
  const auto turns = [&] {
    return static_cast<double>(loop.turns->second) - static_cast<double>(loop.turns->first);
  };
  if (loop.turns && (!in_block_ || turns() <= limits::kUnrolledTurns)) {
    std::vector<Statement> body = collect([&] { read_.unroll(loop, "{", [&] { statements(); }); });
    in_.expect("}");
    if (leaves_) {
      body.push_back(break_());
      add(where, [&] { return while_(Expr(1) != 0, body); });
    } else {
      out_.insert(out_.end(), body.begin(), body.end());
    }
  } else {
    const Counter counter = build_at(loop.where, [&] { return Counter(loop.variable); });
    const std::size_t visible = scope_.names().size();
    scope_.define(loop.variable, counter, loop.where);
    const std::vector<Statement> body = braces();
    scope_.keep(visible);
    add(where, [&] { return for_(counter, loop.range, body, loop.reverse); });
  }
  leaves_ = outer;
}

}  // namespace stencilc::language
