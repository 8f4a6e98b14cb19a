#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "language/cursor.hpp"
#include "stencilc/each.hpp"

namespace stencilc::language {

using Table = std::shared_ptr<const Weights>;
/// What a name or an expression stands for.
using Value = std::variant<Expr, Table>;

struct Function;

/// The names that are visible. None hides another.
class Scope {
 public:
  void define(const std::string& name, std::shared_ptr<Function> function, const ir::Location& where);
  [[nodiscard]] Function* function(const std::string& name) const;
  void define(const std::string& name, Value value, const ir::Location& where);
  [[nodiscard]] const Value* find(const std::string& name) const;
  [[nodiscard]] const std::vector<std::string>& names() const { return order_; }
  /// Forgets all but the first `count` names.
  void keep(std::size_t count);

 private:
  std::map<std::string, Value> values_;
  std::map<std::string, std::shared_ptr<Function>> functions_;
  std::vector<std::string> order_;
};

/// "let f(a, b) = ...". Its body is read again at each call.
struct Function {
  std::vector<std::pair<std::string, ir::Location>> parameters;
  std::size_t body = 0;
  std::size_t end = 0;
  /// What was visible where it stands.
  Scope scope;
};

/// Reads expressions and builds them as it goes.
class ExpressionParser {
 public:
  ExpressionParser(Cursor& cursor, Scope& scope) : in_(cursor), scope_(scope) {}

  Value value();
  Expr expression();
  /// A name with its offsets and components.
  Expr reference();
  /// A whole number that is known at compile time.
  std::int64_t integer();
  int small_integer();
  /// Integers and commas, up to and with `closing`.
  Dims integers(std::string_view closing);

  /// "q in 0..9", or "q in 0..9 reverse".
  struct Loop {
    std::string variable;
    ir::Location where;
    Range range;
    /// The bounds, if they are known at compile time.
    std::optional<std::pair<std::int64_t, std::int64_t>> turns;
    bool reverse = false;
  };
  Loop loop(bool constant);
  Range range();
  /// Reads `opening`, then calls `body` at the same tokens for each turn. Stops before the closing bracket.
  void unroll(const Loop& loop, std::string_view opening, const std::function<void()>& body);

  /// Reads "(a, b) = ..." up to the end of the line.
  void define_function(const std::string& name, const ir::Location& where);

  /// Expressions and commas, up to and with ")".
  std::vector<Expr> arguments();
  using Keywords = std::map<std::string, std::function<void()>>;
  /// ", name=value" for any of `keywords`, then ")".
  void keyword_arguments(const Keywords& keywords);

 private:
  Expr member(const Expr& object, const ir::Location& where);
  Expr shared_parts();
  Expr invoke(Function& function, const std::string& name, const ir::Location& where);
  Value binary(int least_precedence);
  Value unary();
  Value postfix();
  Value primary();
  Value named();
  Value table();
  Expr number();
  Value function(const std::string& name, const ir::Location& where);
  Expr fold_loop(bool product);
  Expr correlation(const ir::Location& where);
  Expr difference(const ir::Location& where);
  Expr laplace(const ir::Location& where);
  Expr ranked(bool is_median, const ir::Location& where);
  Value vector_difference(bool is_gradient, const ir::Location& where);
  Expr transfer(bool restricts, const ir::Location& where);
  Expr solve(const ir::Location& where);
  DiffForm difference_form();
  /// Those of a table, or one value.
  std::vector<Expr> entries();
  Dims tuple();
  Expr build(const ir::Location& where, const std::function<Expr()>& builder);

  Cursor& in_;
  Scope& scope_;
  std::size_t nodes_ = 0;
};

}  // namespace stencilc::language
