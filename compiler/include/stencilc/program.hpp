#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stencilc/region.hpp"

namespace stencilc {

namespace ir {
struct Clause;
struct Program;
}  // namespace ir

/// One line of a program, made by the functions below.
class Statement {
 public:
  /// For the compiler's own use.
  explicit Statement(std::shared_ptr<const ir::Clause> clause) : clause_(std::move(clause)) {}
  [[nodiscard]] const ir::Clause& clause() const { return *clause_; }

 private:
  std::shared_ptr<const ir::Clause> clause_;
};

/// `target = value`, where the target is a field, one of its components or a state. Inside `each` it may also
/// be a var, or an element that `at` gives.
Statement assign(const Expr& target, const Expr& value);
/// `next target = value`: stored at the end of the step.
Statement next(const Expr& target, const Expr& value);
/// Runs `body` over `region` in place of the program's own.
Statement over(Region region, std::vector<Statement> body);
/// The program's ghost layers: one entry for all axes, or one per axis.
Statement ghost(std::vector<Sides<std::int64_t>> layers);
/// So many ghost layers at both ends of every axis.
Statement ghost(std::int64_t layers);
/// What reads outside `field` give: one entry for all axes, or one per axis.
Statement boundary(const Field& field, std::vector<Sides<Border>> borders);
/// One border for all sides of `field`.
Statement boundary(const Field& field, const Border& border);
/// Makes a field an argument of the program even if nothing uses it. Arguments are listed in the order that
/// they are declared or first used.
Statement declare(const Field& field);
/// Makes a parameter an argument of the program even if nothing uses it.
Statement declare(const Param& param);

/// A named expression. Listed among the statements, it means the values at that place.
class Let : public Expr {
 public:
  Let(std::string name, const Expr& value);
  /// Its definition.
  operator Statement() const;  // NOLINT(google-explicit-constructor): it stands in statement lists.
};

/// The form of the program that `Program::adjoint` makes.
struct AdjointOptions {
  /// The cells of some fields' grids. Where a mirror is read further than its axis is long, the adjoint must
  /// know. If this is not set at all, the adjoint refuses such arrays.
  std::optional<std::map<std::string, Dims>> grids;
  /// For a single step: it sets the derivatives with respect to the inputs, and leaves those with respect to
  /// the outputs as they are.
  bool once = false;
  /// A tape of the grid is an ordinary field, which you fill before each step. Ranks can exchange such a
  /// field.
  bool stepwise = false;
};

/// A checked program. Immutable and cheap to copy.
class Program {
 public:
  // NOLINTBEGIN(google-explicit-constructor): `compile` takes statements as they are.
  Program(const Statement& statement) : Program(std::vector<Statement>{statement}) {}
  Program(std::initializer_list<Statement> statements) : Program(std::vector<Statement>(statements)) {}
  /// Throws ProgramError for all that is wrong whatever the program is run on.
  Program(const std::vector<Statement>& statements, std::string name = "kernel");
  // NOLINTEND(google-explicit-constructor)

  /// Reads the text language, in UTF-8 or UTF-16. `file` appears in errors; its stem names the program.
  static Program parse(std::string_view text, std::string_view file = "kernel");

  /// What messages, the cache and emitted source call it.
  [[nodiscard]] const std::string& name() const;
  /// The fields that a caller binds; temps are not among them.
  [[nodiscard]] std::vector<Field> fields() const;
  /// Its parameters, states included.
  [[nodiscard]] std::vector<Param> params() const;
  /// The names of its reductions.
  [[nodiscard]] std::vector<std::string> reductions() const;
  /// The names of the states that it assigns to. They are among the `params` too.
  [[nodiscard]] std::vector<std::string> states() const;
  /// The axes whose planes it takes in order, along which a grid cannot be split.
  [[nodiscard]] Dims ordered_axes() const;
  /// Whether some statement reads values that the field held before the step.
  [[nodiscard]] bool reads(std::string_view field) const;
  /// Whether some statement writes the field.
  [[nodiscard]] bool writes(std::string_view field) const;
  /// Whether all targets give the same bits: it calls no transcendental function.
  [[nodiscard]] bool is_exact() const;
  /// One step backwards, which adds up the derivatives with respect to the fields, parameters and states in
  /// `wrt`. `Gradient` runs it.
  [[nodiscard]] Program adjoint(const std::vector<std::string>& wrt,
                                const AdjointOptions& options = {}) const;
  /// The program in the text language. Parsing it gives the same program.
  [[nodiscard]] std::string text() const;

  /// For the compiler's own use.
  [[nodiscard]] const ir::Program& ir() const { return *ir_; }

 private:
  std::shared_ptr<const ir::Program> ir_;
};

}  // namespace stencilc
