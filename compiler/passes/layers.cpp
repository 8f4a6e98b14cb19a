// The cells of the statements that cover all they can: those on a staggered grid, and those of an ordered
// block along its axis.
//
//   field u: f64[1D] faces 0;  u -= p - p[-1]   =>   u leaves one layer at each end
#include <fmt/format.h>

#include <set>

#include "analysis/layer_groups.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

using analysis::Footprint;
using ir::NodeRef;

/// The coordinates from `low` up to n + `high` along an axis of n cells.
struct Extent {
  static constexpr std::int64_t kEndless = std::int64_t{1} << 40;
  std::int64_t low = -kEndless;
  std::int64_t high = kEndless;
};

class LayerFinder {
 public:
  explicit LayerFinder(ir::Program& program)
      : program_(program),
        regions_(analysis::find_footprints(program)),
        groups_(analysis::layer_groups(program, regions_)) {
    for (std::size_t field = 0; field < program.fields.size(); ++field) {
      const ir::FieldDecl& decl = *program.fields[field].decl;
      if (!decl.options.faces.empty() && !ir::is_profile(decl)) staggered_.insert(groups_[field]);
    }
    for (const analysis::ProfileUse& use : analysis::find_profile_uses(program)) {
      if (!program.fields[use.profile].decl->options.faces.empty()) staggered_.insert(groups_[use.grid]);
    }
  }

  void run() {
    for (std::size_t i = 0; i < program_.assignments.size(); ++i) {
      const ir::Assignment& line = program_.assignments[i];
      if (line.order && line.order->kind != ir::Order::Kind::plain && !line.order->backward &&
          program_.ordered_with(i).first == i)
        solve_layers_ = find_solve_layers(i);
      for (int axis = 0; !line.block && axis < line.field->options.rank; ++axis) settle(i, axis);
    }
  }

 private:
  [[nodiscard]] std::int64_t faces(int field, int axis) const {
    return program_.fields[field].extra_faces()[axis];
  }

  /// Where a read finds values.
  [[nodiscard]] Extent available(const analysis::Read& read, int axis) const {
    const ir::ProgramField& field = program_.fields[read.field];
    if (const auto known = temps_.find({read.field, read.component, axis}); known != temps_.end())
      return known->second;
    for (int own = 0; own < field.decl->options.rank && !ir::is_strip(*field.decl); ++own) {
      if (ir::grid_axis(*field.decl, own) != axis) continue;
      return {field.borders[own].low.mode == BorderMode::none ? 0 : -Extent::kEndless,
              field.borders[own].high.mode == BorderMode::none ? faces(read.field, own) : Extent::kEndless};
    }
    return {};
  }

  /// Where a statement can run, for all its reads but those of some fields.
  [[nodiscard]] Extent possible(const Footprint& own, int axis, const std::set<int>& except = {}) const {
    Extent all;
    const auto narrow = [&](const analysis::Read& read) {
      if (except.contains(read.field)) return;
      const Extent found = available(read, axis);
      all = {std::max(all.low, found.low - read.low[axis]), std::min(all.high, found.high - read.high[axis])};
    };
    std::ranges::for_each(own.reads, narrow);
    std::ranges::for_each(own.checked, narrow);
    if (own.push) narrow(*own.push);
    return all;
  }

  [[nodiscard]] Sides<std::int64_t> layers_within(const Extent& extent, int field, int axis) const {
    const auto& ghost = program_.ghost;
    const auto given =
        ghost.empty() ? Sides<std::int64_t>(0) : ghost[std::min<std::size_t>(axis, ghost.size() - 1)];
    return {std::max(extent.low, given.low), std::max(faces(field, axis) - extent.high, given.high)};
  }

  /// The layers that a tridiagonal solve leaves at each end: it covers the planes at which all the
  /// coefficients that it uses can be read.
  [[nodiscard]] Sides<std::int64_t> find_solve_layers(std::size_t first) const {
    using ir::Planes;
    const ir::Assignment& opening = program_.assignments[first];
    const int axis = opening.order->axis;
    const std::size_t stop = program_.ordered_with(first).second;
    std::set<int> own;
    for (std::size_t i = first; i < stop; ++i) own.insert(regions_.footprints[i].field);
    Extent all;
    for (std::size_t i = first; i < stop; ++i) {
      const ir::Planes planes = program_.assignments[i].planes;
      const Extent found = possible(regions_.footprints[i], axis, own);
      if (planes != Planes::last)
        all.low = std::max(all.low, found.low - (planes == Planes::but_first ? 1 : 0));
      if (planes != Planes::first)
        all.high = std::min(all.high, found.high + (planes == Planes::but_last ? 1 : 0));
    }
    const Sides<std::int64_t> layers = layers_within(all, regions_.footprints[first].field, axis);
    if (opening.order->kind == ir::Order::Kind::cyclic && !opening.region && layers.low + layers.high > 0) {
      ir::fail(
          opening.where,
          fmt::format(
              "this solve is cyclic, so it needs all planes along axis {}, but has ghost layers there", axis),
          "give the fields that it reads at offsets a boundary, and give no ghost layers along that axis");
    }
    return layers;
  }

  /// Both parts of a complex value get the cells at which both can be computed.
  void give_layers(std::size_t i, int axis, bool solves) {
    const std::size_t other = imaginary_part_of(program_, i);
    const Extent a = possible(regions_.footprints[i], axis);
    const Extent b = possible(regions_.footprints[other], axis);
    program_.assignments[i].layers[axis] = program_.assignments[other].layers[axis] =
        solves ? solve_layers_
               : layers_within({std::max(a.low, b.low), std::min(a.high, b.high)},
                               regions_.footprints[i].field, axis);
  }

  void settle(std::size_t i, int axis) {
    ir::Assignment& line = program_.assignments[i];
    const Footprint& own = regions_.footprints[i];
    const bool ordered = line.order && line.order->axis == axis;
    Extent covered{0, faces(own.field, axis)};
    if (!line.region && own.domain.derived && !ordered) {
      covered = possible(own, axis);
    } else if (!line.region && (ordered || staggered_.contains(groups_[own.field]))) {
      const bool solves = ordered && line.order->kind != ir::Order::Kind::plain;
      if (!line.layers.contains(axis)) give_layers(i, axis, solves);
      const Sides<std::int64_t> layers = line.layers.at(axis);
      covered = {layers.low, covered.high - layers.high};
    }
    if (!line.field->options.temp || analysis::has_border(program_.fields[own.field].borders[axis])) return;
    // A temp has the cells that any of its writes has given it.
    const auto [known, fresh] = temps_.try_emplace({own.field, own.component, axis}, covered);
    const bool replaces = own.domain.derived && !line.order;
    known->second = replaces ? covered
                             : Extent{std::min(known->second.low, covered.low),
                                      std::max(known->second.high, covered.high)};
  }

  ir::Program& program_;
  const analysis::Regions regions_;
  const std::vector<int> groups_;
  std::set<int> staggered_;
  /// By field, component and axis.
  std::map<std::array<int, 3>, Extent> temps_;
  Sides<std::int64_t> solve_layers_;
};

bool is_staggered(const ir::Program& program) {
  return std::ranges::any_of(program.fields,
                             [](const auto& field) { return !field.decl->options.faces.empty(); });
}

/// A reduction has the faces that all its fields have.
void stagger_reduction(ir::Program& program, ir::Assignment& line) {
  ir::FieldDecl cells = *line.field;
  for (int axis = 0; axis < cells.options.rank; ++axis) {
    const auto agrees = [&](const NodeRef& node) {
      return !node->field || axis >= node->offset.size() ||
             program.field(node->field->name).extra_faces()[axis] != 0;
    };
    if (std::ranges::all_of(ir::post_order(line.value), agrees)) cells.options.faces.push_back(axis);
  }
  line.field = program.fields[program.field_index(cells.name)].decl =
      std::make_shared<const ir::FieldDecl>(cells);
}

}  // namespace

void faces(ir::Program& program, Math /*math*/) {
  if (!is_staggered(program)) return;
  for (ir::Assignment& line : program.assignments) {
    if (line.block) continue;
    if (line.field->fold) stagger_reduction(program, line);
    const Dims extra = program.field(line.field->name).extra_faces();
    line.value = ir::Rewriter([&](const NodeRef& node, std::vector<NodeRef> args) {
      const bool longer = node->op == ir::Op::extent && node->axis < extra.size() && extra[node->axis] != 0;
      return longer ? (Expr(node) + 1).node() : ir::with_args(node, std::move(args));
    })(line.value);
  }
}

void layers(ir::Program& program, Math /*math*/) {
  if (is_staggered(program) || std::ranges::any_of(program.assignments, [](const ir::Assignment& line) {
        return line.order != nullptr;
      }))
    LayerFinder(program).run();
}

}  // namespace stencilc::passes
