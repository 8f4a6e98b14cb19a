// Reverse mode. It goes through a step's statements from the last, and keeps the adjoint of each value as an
// expression:
//
//   next u = 2 * u - old + m * laplacian(u)        h = m * d_u;  d_m += d_u * laplacian(u_then)
//   next old = u                              =>   next d_u = 2 * d_u + d_old + laplacian(h)
//                                                  next d_old = -d_u
#pragma once

#include "derivatives/masks.hpp"
#include "derivatives/scatters.hpp"

namespace stencilc::derivatives {

using Roots = std::vector<std::pair<ir::NodeRef, Term>>;

inline Expr part_of(const Field& field, const Dims& component) {
  return component.empty() ? Expr(field) : field.component(component);
}

inline bool have_same_modes(const Borders& a, const Borders& b) {
  return std::ranges::equal(a, b, [](const Sides<Border>& x, const Sides<Border>& y) {
    return x.low.mode == y.low.mode && x.high.mode == y.high.mode;
  });
}

class Transposer {
 public:
  Transposer(const ForwardStep& step, bool operands, const AdjointOptions& options)
      : draft(step),
        primal(step, draft, operands),
        step_(step),
        lines_(step.program.assignments),
        footprints_(step.regions.footprints),
        options_(options) {
    draft.stepwise = options.stepwise;
  }

  void run();

  Draft draft;
  Primal primal;
  std::int64_t deepest_mirror = 0;

 private:
  [[nodiscard]] bool takes_next(int field) const;
  /// Calls `visit` with the last value of each component of the active fields that last from step to step.
  void for_each_written(const std::function<void(const Value&)>& visit) const;
  void begin_at_zero(int field);
  /// For an active state or reduction.
  std::optional<Param> state_for(const ir::FieldDecl& field);

  template <class Key>
  static Expr take(std::map<Key, Expr>& sums, const Key& key) {
    const auto entry = sums.extract(key);
    return entry ? entry.mapped() : Expr(0);
  }

  template <class Key>
  static void add(std::map<Key, Expr>& sums, const Key& key, const Expr& more) {
    sums.emplace(key, plus(take(sums, key), more));
  }

  /// Statements on the same cells go together unless one needs another, so that they share what their values
  /// share.
  [[nodiscard]] std::size_t first_with(std::size_t last) const;
  /// A field with an expression's values on the entries of `model`, and these borders. On a strip it is a
  /// strip. Elsewhere it is a temp, unless it is `for_strips`, whose loops are not the grid's.
  Expr stored(const Expr& value, int model, const Borders& borders, bool for_strips = false);
  /// What a statement's values count for. What it has not overwritten goes on to the version before.
  Term seed_of(std::size_t place);
  /// A temp may hold NaN where nothing uses it, and a slope may be infinite where the adjoint is 0.
  Term guarded(Term seed, std::size_t place) const;
  Term reduction_seed(std::size_t place, const Expr& total, const std::optional<Expr>& mask);
  void take_statements(std::size_t first, std::size_t stop);
  [[nodiscard]] Reading reading_of(std::size_t place, int field) const;
  /// Gives the adjoints of a statement's reads to the values that they read.
  void spread(std::size_t place, Leaves leaves);
  void note_mirrors(const Reading& reading, const Dims& offset);
  /// Each of these statements names a plane that an axis has only if it is longer than its reads reach.
  void refuse_short_axes();
  /// False if the read cannot be undone by reads at offsets.
  bool add_taps(std::size_t place, const ir::Node& read, const std::vector<Term>& terms,
                std::vector<Tap>& taps);
  /// Stores what has reached the values at the step's start.
  void commit();

  // In transposer_blocks.cpp.

  /// `amount` is for each of the statement's cells, or for a block of one cell just a number.
  void spread_irregular(std::size_t place, const ir::Node& leaf, const Expr& amount);
  /// Whether it reads a profile that never changes, at the statement's own cell.
  [[nodiscard]] bool is_own_entry(std::size_t place, const ir::Node& leaf) const;
  /// An array that blocks may add a value's adjoint to.
  Expr collector(const Value& value);
  /// The adjoint of a recording only reads the cotangent, so no other statement may pass a derivative to it.
  void check_recordings() const;
  void take_block(std::size_t place);
  void take_states(std::size_t place);
  void take_snapshot(std::size_t marker, const ir::Snapshot& snapshot, const Dims& component);
  /// An injection and a recording are each other's transpose.
  void take_points(std::size_t marker, const ir::Points& points, const Dims& component);
  /// Whether the adjoint of a read can go straight into that of its field.
  bool takes_injection(std::size_t marker, const ir::Node& leaf, const Borders& borders,
                       bool with_seed) const;
  void record_seed(std::size_t marker, const ir::Points& points, const Expr& seed, const Borders& borders);

  // In transposer_ordered.cpp.

  [[nodiscard]] bool is_written_in_order(std::size_t place, int field) const;
  /// How many planes before the one in hand a read of an ordered block lies.
  [[nodiscard]] std::int64_t planes_behind(std::size_t place, const ir::Node& read) const;
  /// A statement's value, in which the reads that a mirror turns back into the planes of its block say where
  /// they land.
  ir::NodeRef without_crossings(std::size_t place);
  ir::NodeRef uncrossed(std::size_t place, const ir::NodeRef& read);
  /// The adjoint takes the planes the other way. What a plane owes to those behind it waits in a temp for
  /// each read.
  void take_ordered(std::size_t first, std::size_t stop);
  void expect_behind(std::size_t place, const ir::NodeRef& read);

  const ForwardStep& step_;
  const std::vector<ir::Assignment>& lines_;
  const std::vector<analysis::Footprint>& footprints_;
  const AdjointOptions& options_;
  /// By field and axis, how far reads go into its mirrors.
  std::map<std::pair<int, int>, std::int64_t> mirrors_;
  ir::Location where_;
  /// Of values, of results by name, and of the parameters' elements.
  std::map<Value, Expr> adjoints_;
  std::map<std::string, Expr> scalars_;
  std::map<std::pair<std::string, std::int64_t>, Expr> parameters_;
  /// What the step adds to the arrays of `Draft::per_cell`, by their names.
  std::map<std::string, Expr> per_cell_;
  /// Into the adjoints at the step's start, so they come last.
  std::vector<Statement> injections_;
  /// What cannot stand in an ordered block.
  std::vector<std::function<void()>> deferred_;
  /// By statement and read.
  std::map<std::pair<std::size_t, ir::NodeRef>, ir::FieldRef> behind_;
  std::map<std::size_t, ir::NodeRef> uncrossed_;
  std::map<std::pair<ir::NodeRef, ir::NodeRef>, Expr> guarded_;
  /// The values that have been stored for strips at all the cells of their statements, and their arrays.
  std::map<ir::NodeRef, ir::NodeRef> in_arrays_;
  std::map<std::tuple<ir::NodeRef, int, std::vector<BorderMode>>, Expr> stored_;
};

}  // namespace stencilc::derivatives
