// Names, and the forms that bind them within an expression.
#include <fmt/format.h>

#include "builders/build.hpp"
#include "ir/limits.hpp"
#include "language/expressions.hpp"

namespace stencilc::language {
namespace {

using ir::fail;

/// Swaps them back after an error too, or the function would own itself.
class Swapped {
 public:
  Swapped(Scope& a, Scope& b) : a_(a), b_(b) { std::swap(a_, b_); }
  Swapped(const Swapped&) = delete;
  Swapped& operator=(const Swapped&) = delete;
  ~Swapped() { std::swap(a_, b_); }

 private:
  Scope& a_;
  Scope& b_;
};

}  // namespace

void Scope::define(const std::string& name, Value value, const ir::Location& where) {
  build_at(where, [&] { ir::check_name(name); });
  if (!values_.emplace(name, std::move(value)).second)
    fail(where, fmt::format("'{}' is already defined", name));
  order_.push_back(name);
}

const Value* Scope::find(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? nullptr : &found->second;
}

void Scope::keep(std::size_t count) {
  for (; order_.size() > count; order_.pop_back()) {
    values_.erase(order_.back());
    functions_.erase(order_.back());
  }
}

void Scope::define(const std::string& name, std::shared_ptr<Function> function, const ir::Location& where) {
  if (ir::is_reserved_function(name) || parse_atomic(name))
    fail(where, fmt::format("'{}' is a function already", name), "choose another name");
  if (functions_.size() == limits::kFunctions)
    fail(where, fmt::format("the program has more than {} functions", limits::kFunctions));
  define(name, Expr(0), where);
  functions_[name] = std::move(function);
}

Function* Scope::function(const std::string& name) const {
  const auto found = functions_.find(name);
  return found == functions_.end() ? nullptr : found->second.get();
}

void ExpressionParser::define_function(const std::string& name, const ir::Location& where) {
  const auto function = std::make_shared<Function>(Function{.scope = scope_});
  in_.charge(scope_.names().size());
  in_.expect("(");
  do {
    const ir::Location place = in_.where();
    function->parameters.emplace_back(in_.expect_name("a parameter's name"), place);
  } while (in_.accept(","));
  in_.expect(")");
  in_.expect("=");
  function->body = in_.position();
  for (int open = 0; in_.peek().kind != Token::Kind::end; in_.take()) {
    if (open == 0 && (in_.peek().kind == Token::Kind::newline || in_.at("}"))) break;
    open += in_.at("{") ? 1 : in_.at("}") ? -1 : 0;
  }
  function->end = in_.position();
  scope_.define(name, function, where);
}

Expr ExpressionParser::invoke(Function& function, const std::string& name, const ir::Location& where) {
  if (!in_.accept("("))
    fail(where, fmt::format("'{}' is a function, and needs its arguments in brackets", name));
  const std::vector<Expr> given = arguments();
  if (const std::size_t count = function.parameters.size(); given.size() != count)
    fail(where,
         fmt::format("{} takes {} argument{}, not {}", name, count, count == 1 ? "" : "s", given.size()));
  const std::size_t back = in_.position();
  const Swapped swapped(scope_, function.scope);
  const std::size_t visible = scope_.names().size();
  for (std::size_t i = 0; i < given.size(); ++i)
    scope_.define(function.parameters[i].first, given[i], function.parameters[i].second);
  in_.rewind(function.body);
  Expr result = expression();
  if (in_.position() != function.end) in_.unexpected("an operator or the end of the line");
  scope_.keep(visible);
  in_.rewind(back);
  return result;
}

Expr ExpressionParser::shared_parts() {
  const std::size_t visible = scope_.names().size();
  in_.expect("(");
  do {
    const ir::Location where = in_.where();
    const std::string name = in_.expect_name("a name");
    in_.expect("=");
    scope_.define(name, expression(), where);
  } while (in_.accept(","));
  in_.expect(":");
  Expr result = expression();
  in_.expect(")");
  scope_.keep(visible);
  return result;
}

}  // namespace stencilc::language
