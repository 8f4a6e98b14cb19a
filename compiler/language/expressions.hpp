#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "language/cursor.hpp"
#include "stencilc/field.hpp"

namespace stencilc::language {

using Table = std::shared_ptr<const Weights>;
/// What a name or an expression stands for.
using Value = std::variant<Expr, Table>;

/// The names that are visible. None hides another.
class Scope {
 public:
  void define(const std::string& name, Value value, const ir::Location& where);
  [[nodiscard]] const Value* find(const std::string& name) const;
  [[nodiscard]] const std::vector<std::string>& names() const { return order_; }
  /// Forgets all but the first `count` names.
  void keep(std::size_t count);

 private:
  std::map<std::string, Value> values_;
  std::vector<std::string> order_;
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
  /// Reads "q in 0..9" and `opening`, then calls `body` at the same tokens for each q. Stops before
  /// the closing bracket.
  void unroll(std::string_view opening, const std::function<void()>& body);

 private:
  using Keywords = std::map<std::string, std::function<void()>>;

  Value binary(int least_precedence);
  Value unary();
  Value postfix();
  Value primary();
  Value named();
  Value table();
  Expr number();
  Expr function(const std::string& name, const ir::Location& where);
  Expr fold_loop(bool product);
  Expr correlation(const ir::Location& where);
  Expr difference(const ir::Location& where);
  Expr laplace(const ir::Location& where);
  void keyword_arguments(const Keywords& keywords);
  Dims tuple();
  Expr build(const ir::Location& where, const std::function<Expr()>& builder);

  Cursor& in_;
  Scope& scope_;
  std::size_t nodes_ = 0;
};

}  // namespace stencilc::language
