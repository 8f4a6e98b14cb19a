#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stencilc/program.hpp"

namespace stencilc {

/// The whole numbers from `first` up to `stop`, which is left out.
struct Range {
  Expr first;
  Expr stop;
};

/// Runs `body` for each cell of a grid, in any order and in parallel. `index` gives the coordinates. The
/// bounds are made of whole numbers, integer parameters, and the extents and origins of fields.
Statement each(const std::vector<Range>& ranges, std::vector<Statement> body);
/// Runs `body` for each cell of a field's array, in any order and in parallel.
Statement each(const Field& field, std::vector<Statement> body);

/// The type and the size of a Var.
struct VarOptions {
  /// By default the initial value's. A whole number gives i64.
  std::optional<Type> type;
  /// With a size it is an array, whose elements are `var.at(k)`.
  std::int64_t size = 0;
};

/// A variable of one cell of an `each`. Listing it among the statements declares it; `assign` changes it.
class Var : public Expr {
 public:
  /// A variable that starts as `initial` in each cell.
  Var(std::string name, Expr initial, const VarOptions& options = {});
  /// Its declaration.
  operator Statement() const;  // NOLINT(google-explicit-constructor): it stands in statement lists.

 private:
  Expr initial_;
};

/// The variable that a `for_` loop counts with.
class Counter : public Expr {
 public:
  explicit Counter(std::string name);
};

/// Inside `each`: runs `body` if the condition holds, and else `otherwise`.
Statement if_(const Expr& condition, std::vector<Statement> body, std::vector<Statement> otherwise = {});
/// Inside `each`: repeats `body` for as long as the condition holds.
Statement while_(const Expr& condition, std::vector<Statement> body);
/// Inside `each`: runs `body` for each number of the range. The bounds are computed once, before the first
/// turn. With `reverse` it takes the same numbers from the last.
Statement for_(const Counter& counter, const Range& range, std::vector<Statement> body, bool reverse = false);
/// Inside `each`: leaves the innermost loop.
Statement break_();

/// The updates that `atomic` can make.
enum class Atomic : std::uint8_t { add, min, max, bit_and, bit_or, bit_xor, exchange, compare_exchange };

/// Its function in the language: "atomic_add", "atomic_or".
std::string_view name_of(Atomic operation);
/// The update that a function of the language stands for, if there is one.
std::optional<Atomic> parse_atomic(std::string_view name);

/// Updates an element of a 32- or 64-bit integer field as one step. `compare_exchange` takes the expected
/// value and the new one; the others take one operand. The var `old` gets what the element held.
Statement atomic(Atomic operation, const Expr& target, const std::vector<Expr>& operands,
                 const std::optional<Expr>& old = std::nullopt);

/// How a scan or a reduction combines values.
enum class Fold : std::uint8_t { sum, product, min, max };

/// Its name in the language.
std::string_view name_of(Fold fold);
/// The fold with this name in the language, if there is one.
std::optional<Fold> parse_fold(std::string_view name);

/// What a scan combines, and in which direction.
struct ScanOptions {
  /// How two values are combined.
  Fold op = Fold::sum;
  /// The axis along which the totals run.
  int axis = 0;
  /// Whether each cell's own value is left out.
  bool exclusive = false;
  /// Whether it starts at the axis's last cell.
  bool reverse = false;
};

/// `target = scan(value)`: running totals along an axis of the whole array, in the target's type.
Statement scan(const Expr& target, const Expr& value, const ScanOptions& options = {});

}  // namespace stencilc
