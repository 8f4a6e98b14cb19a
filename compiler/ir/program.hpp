#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/block.hpp"
#include "ir/shapes.hpp"
#include "stencilc/solver.hpp"

namespace stencilc::ir {

enum class Update : std::uint8_t {
  plain,
  next,  ///< Stored at the end of the step.
  rate,  ///< As written only.
};

/// A `forward` or `backward` block. Its statements follow each other, and share one of these.
struct Order {
  enum class Kind : std::uint8_t {
    plain,
    solve,   ///< One of the two blocks of a tridiagonal solve, which have the same planes.
    cyclic,  ///< The same, and those must be all.
  };

  int axis = 0;
  bool backward = false;
  Kind kind = Kind::plain;
};

/// Which of its block's planes a statement of a solve takes, counting upwards.
enum class Planes : std::uint8_t { all, first, but_first, last, but_last };

/// An `integrate` block, shared in the same way. It is only written.
struct Integration {
  Method method = Method::euler;
  NodeRef dt;
};

/// Off-grid points that a statement injects at or records at.
struct Points {
  FieldRef positions;
  /// A field of the grid that they lie in.
  FieldRef grid;
  FieldRef series;
  bool injects = false;
  /// The grid's first axis counts shots, and the positions have no coordinate on it.
  bool batched = false;
  /// In canonical form, the names of the tables that binding makes for an injection: each cell's coordinates
  /// and the end of its entries; and each entry's point and weight.
  std::array<std::string, 3> tables;
  /// In canonical form: 1 for each axis on which a point may lie between the last cell and the first.
  Dims wraps;
  /// In canonical form: how many statements before this one write the positions, `next` aside.
  int writes_seen = 0;
  /// In canonical form: how many statements before an injection give its component `next` values.
  int nexts_before = 0;
  /// In canonical form: the positions are checked before each step that uses them, and no other index is
  /// computed.
  bool checked = false;
  /// The part of a complex series that it reads or writes, once that holds pairs.
  Dims component;
  /// For an injection into `next` values: what lands in other cells is dropped, and not refused.
  bool clips = false;

  /// A position may lie beyond an end by this share of the grid's largest coordinate, as rounding leaves it,
  /// but by no more than `kMostSlack` cells.
  [[nodiscard]] double slack() const { return positions->options.type == Type::f32 ? 0x1p-20 : 0x1p-49; }
  static constexpr double kMostSlack = 1.0 / 16;
};

/// A statement that keeps its value on a whole grid, in row k of `movie` in step k * `every`.
struct Snapshot {
  FieldRef movie;
  /// A field that has the grid's cells.
  FieldRef grid;
  std::int64_t every = 1;
  /// In canonical form, for each axis: the layers at which the value would read outside an array.
  std::vector<Sides<std::int64_t>> rim;
};

/// In a staged program: the cells around the points of an injection or a recording, as a list.
struct PointList {
  /// The canonical assignment that has the points.
  std::size_t line = 0;
  /// The names of hidden fields: the list; for a recording, each point's entry for each of its corners; and
  /// the temps that have a value for each step of a pass and each entry.
  std::string cells;
  std::string corners;
  std::vector<std::string> tables;
};

/// Two fields that a restriction or a prolongation joins, and whose sizes must fit.
struct GridPair {
  std::string fine;
  std::string coarse;
  Centering centering = Centering::node;
  Location where;
};

/// An `each` block is an assignment too. Its field is its grid, a temp that has cells and no values; its
/// region holds the ranges; and its value is 0.
struct Assignment {
  Update update = Update::plain;
  FieldRef field;
  Dims component;
  NodeRef value;
  /// The enclosing `over`, shared by its statements; null for the program's own region.
  std::shared_ptr<const Region> region;
  Location where;
  std::optional<Block> block;
  /// As written only.
  std::optional<ScanOptions> scan;
  /// As written, the value is an injection's scale or what is recorded.
  std::optional<Points> points;
  /// As written only: a `next u += ...` that follows another `next u`, or the same for a rate. The value's
  /// first operand is `u`.
  bool compound = false;
  /// In canonical form: it was such a compound, by `+=` or `-=`.
  bool adds = false;
  /// In canonical form: the zeros that a temp gets before it is written in part.
  bool clears = false;
  /// In a staged program: it runs only in the steps whose numbers are multiples of this.
  std::int64_t period = 1;
  /// In canonical form, the block is one branch on the step's number around one store to the movie.
  std::optional<Snapshot> snapshot;
  /// Where it writes, from the cell. Empty if that is the cell itself. See analysis/pushes.hpp.
  Dims offset;
  std::shared_ptr<const Order> order;
  Planes planes = Planes::all;
  std::shared_ptr<const Integration> integration;
  /// Its temp is the `next_of` a field, but it runs as far as its readers need, and not on that field's
  /// cells.
  bool as_needed = false;
  /// In canonical form, for the axes along which it covers all that it can: the layers that it leaves. They
  /// take the place of the program's ghost layers.
  std::map<int, Sides<std::int64_t>> layers;

  /// A field that has the cells at which its expressions are taken. Null for a block over ranges.
  [[nodiscard]] FieldRef grid() const;

  /// All that it computes. A block's targets count for their indices alone.
  [[nodiscard]] std::vector<NodeRef> roots() const;
  /// Replaces its value, or a block's expressions.
  void rewrite(const std::function<NodeRef(const NodeRef&)>& rule);
};

/// Where a let stands: just before the assignment with this index.
struct LetPlace {
  NodeRef let;
  std::size_t place = 0;
  /// The blocks around it.
  std::shared_ptr<const Order> order;
  std::shared_ptr<const Integration> integration;
};

struct ProgramField {
  FieldRef decl;
  /// One per axis, `none` where the program gives no boundary.
  std::vector<Sides<Border>> borders;
  Location where;
  /// In canonical form: some of its symmetric borders stand for Dirichlet or Neumann conditions.
  bool conditioned = false;
  /// In canonical form, for a strip that the program uses: the field whose cells its box is cut from.
  std::string grid;
  /// In canonical form, for a temp or a strip: the nearest field in the flow of its values that has cells of
  /// its own. Where the fields that meet differ in shape, it has the cells of this one.
  std::string lies_on;

  /// For each of its axes, 1 if it has an entry beyond the last cell, and else 0.
  [[nodiscard]] Dims extra_faces() const;
  /// The axes for which that is 1.
  [[nodiscard]] Dims face_axes() const;
  /// The same as `extra_faces`, for the staggered axes that wrap. There the last entry only repeats the
  /// first, so statements never see it, and the runtime copies it.
  [[nodiscard]] Dims repeated_faces() const;
};

struct Program {
  std::string name;
  /// Names are unique, and all nodes with one name share a declaration's contents.
  std::vector<ProgramField> fields;
  std::vector<ParamRef> params;
  /// Empty if the layers are inferred; else one entry for all axes, or one per axis.
  std::vector<Sides<std::int64_t>> ghost;
  Location ghost_where;
  /// Empty in canonical form. A let that is not listed stands where it is used.
  std::vector<LetPlace> lets;
  std::vector<Assignment> assignments;
  /// In canonical form.
  std::vector<GridPair> grid_pairs;
  std::vector<PointList> point_lists;
  /// It computes some cells that nothing uses, from cells of temps that were never written.
  bool may_read_gaps = false;

  /// Throws InternalError if there is no such field.
  [[nodiscard]] int field_index(std::string_view field) const;
  [[nodiscard]] const ProgramField& field(std::string_view field) const;
  /// For each axis, 1 if some field of this rank has an entry beyond the last cell.
  [[nodiscard]] Dims extra_faces(int rank) const;
  /// The first assignment of the ordered block that one is in, and the one after its last.
  [[nodiscard]] std::pair<std::size_t, std::size_t> ordered_with(std::size_t assignment) const;
  /// Adds a temp with no borders and one component, which has the cells of a field. Its type is by default
  /// the one in which that field's values are computed.
  FieldRef add_temp(const FieldDecl& model, std::string_view role, const Location& where,
                    std::optional<Type> type = std::nullopt);
  /// Adds the grid of a block, and returns the assignment that runs the block over `ranges`.
  Assignment make_block(Block block, const std::vector<Range>& ranges, const Location& where);
};

/// Whether the compiler has made the field, so that users never see it. No name in a program has an
/// apostrophe.
inline bool is_hidden(const FieldDecl& field) { return field.name.starts_with('\'') || field.is_result; }

/// What messages call a field.
inline const std::string& shown_name(const FieldDecl& field) {
  if (field.state) return field.state->name;
  return field.result ? field.result->name : field.next_of.empty() ? field.name : field.next_of;
}

/// What holds a state during a run. As written, it is the field of the assignments to that state.
FieldRef state_field(const ParamRef& state);

/// Whether the runtime can hold a border's value: a number or a parameter, and no state.
bool is_fill(const Expr& value);

/// Whether a bound of a slice begins with a minus sign, so that it counts from the end even when it is 0.
bool counts_from_end(const Expr& bound);

/// The parameter that is added to `step` in the counter of random draws. A canonical program has it if draws
/// feed a field's own update.
inline constexpr std::string_view kDrawOffset = "'draws";

/// What a `Statement` holds.
struct Clause {
  struct Over {
    std::shared_ptr<const Region> region;
    std::vector<Statement> body;
  };
  struct Ghost {
    std::vector<Sides<std::int64_t>> layers;
  };
  struct Boundary {
    FieldRef field;
    std::vector<Sides<Border>> borders;
  };
  /// A field's access node, a param node or a let node.
  struct Declare {
    NodeRef node;
  };

  struct Ordered {
    Order order;
    std::vector<Statement> body;
  };
  struct Integrate {
    Integration integration;
    std::vector<Statement> body;
  };

  struct Each {
    std::vector<Range> ranges;
    FieldRef like;
    std::vector<Statement> body;
  };
  /// An action, with what is nested in it still as statements.
  struct Control {
    Action action;
    std::vector<Statement> body;
    std::vector<Statement> otherwise;
  };

  std::variant<Assignment, Over, Ghost, Boundary, Declare, Ordered, Integrate, Each, Control> what;
  Location where;
};

template <class What>
Statement make_statement(What what) {
  return Statement(std::make_shared<const Clause>(Clause{std::move(what), {}}));
}

/// `statement`, written at `where`.
Statement located(const Statement& statement, const Location& where);

/// The program in the text language, as written or in canonical form.
std::string print(const Program& program);
/// One expression on one line, shortened if it is very long.
std::string print(const NodeRef& node);

}  // namespace stencilc::ir
