#pragma once

#include <functional>
#include <vector>

#include "ir/program.hpp"
#include "language/expressions.hpp"

namespace stencilc::language {

/// What the readers of statements share, and the reader of assignments and control flow.
class StatementParser {
 public:
  virtual ~StatementParser() = default;

 protected:
  StatementParser(std::string_view text, std::string_view file) : in_(text, file) {}

  /// Up to a closing brace or the end.
  void statements();
  /// The statements in braces, whose names end with them.
  std::vector<Statement> braces();
  Type type();
  Fold fold();
  Field field();
  /// Whether the statement starts with a word that is a keyword only where a name follows it.
  [[nodiscard]] bool at_word(std::string_view word) const {
    return in_.at(word) && in_.peek(1).kind == Token::Kind::name;
  }

  template <class Build>
  void add(const ir::Location& where, Build build) {
    out_.push_back(ir::located(build_at(where, build), where));
  }

  Cursor in_;
  Scope scope_;
  ExpressionParser read_{in_, scope_};
  std::vector<Statement> out_;
  bool assigns_ = false;

 private:
  /// Reads a line that starts with a declaration's keyword, if this is one.
  virtual bool declaration_line() = 0;

  void statement();
  std::vector<Statement> collect(const std::function<void()>& read);
  void assignment();
  void rate_line();
  void scan_line(const Expr& target, const ir::Location& where);
  [[nodiscard]] bool at_atomic(std::size_t ahead = 0) const;
  /// `old` gets the updated element, and gives the var that takes its old value.
  void atomic_line(const std::function<std::optional<Expr>(const Expr& element)>& old);
  void variable();
  void each_block(const ir::Location& where);
  void branch(const ir::Location& where);
  void skip_branches();
  void for_loop(const ir::Location& where);

  bool in_block_ = false;
  /// Whether the innermost loop has a `break`.
  bool leaves_ = false;
};

}  // namespace stencilc::language
