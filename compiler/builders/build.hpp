#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "ir/program.hpp"

namespace stencilc::ir {

/// The program as written that has these statements. Throws ProgramError for what their order alone tells.
Program assemble(const std::vector<Statement>& statements, std::string name);

/// An operation as written. One on plain numbers is done at once, exactly.
Expr apply(Op op, const std::vector<Expr>& arguments);

/// The sum of `weight * x[offset]` in C order of the offsets.
Expr weighted_sum(const Expr& x, const std::map<Dims, Expr>& taps);

/// The rank of the fields that `node` reads, profiles aside; 0 if it reads none.
int rank_of(const NodeRef& node);

/// The same, for the operand of a function that needs some field. Profiles alone suit any rank that has their
/// axes, and get the first such from `least` on.
int rank_for(std::string_view function, const Expr& x, int least = 0);

/// An axis that may count from the end, counted from the front. One that is out of range stays as it is.
inline int from_front(std::int64_t axis, int rank) {
  return static_cast<int>(axis < 0 && axis >= -rank ? axis + rank
                                                    : std::clamp<std::int64_t>(axis, INT32_MIN, INT32_MAX));
}
inline Dims from_front(Dims axes, int rank) {
  for (std::int64_t& axis : axes) axis = from_front(axis, rank);
  return axes;
}
/// The same for `index`, `extent` and profiles: in each statement, or in a value that is taken in `rank`
/// axes.
void resolve_axes(Program& program);
Expr resolve_axes(const Expr& value, int rank);

/// A new let, whose name is not checked.
NodeRef make_let(std::string name, NodeRef value);

/// Whether a program can give no function, and nothing with components, this name. It may hide a shorthand.
bool is_reserved_function(std::string_view name);
/// Throws if the type of a parameter, a state or a var is f16 or bf16.
void refuse_half(std::string_view name, std::optional<Type> type);

/// Throws unless it is well made, whatever it is cut from.
void check_slice(const Slice& slice);
/// Slices in the text language, with their brackets.
std::string print(const std::vector<Slice>& slices);
/// The bounds that slices give, and all that those are made of.
std::vector<NodeRef> bounds_of(const std::vector<Slice>& slices);

/// Throws unless it is a whole number that is known when the arguments are bound. A range of `each` may ask
/// for the shapes of arrays too.
void check_bound(const Expr& bound, bool shapes);

/// Whether both bounds are numbers, and the first is the greater.
bool runs_backwards(const Range& range);
void check_forwards(const Range& range, const Location& where = {});

/// Throws unless the language could spell `name` as a field, parameter or let.
void check_name(std::string_view name);

}  // namespace stencilc::ir
