// Gives the stages of an integrator the forms that one would write by hand. The planner weighs both.
//
// Before:  u1 = u;  u1 = u + dt * f(u), within the ghost layers
// After:   over the ghost layers { u1 = u };  u1 = u + dt * f(u)
//
// Before:  boundary v, v1: wrap;  v1 = v + dt * f(v)
// After:   boundary v: wrap;      v1 = v + dt * f(v)
//
// A temp with no border is computed as far as its readers need, so it can live in a ring or be inlined.
#include <map>

#include "ir/walk.hpp"
#include "passes/stages.hpp"

namespace stencilc::passes {
namespace {

using analysis::Footprint;
using analysis::Read;

/// Whether a statement takes a whole box, and finds its values at fixed offsets.
bool is_sweep(const ir::Assignment& line, const Footprint& own) {
  return line.update == ir::Update::plain && !line.region && !line.order && line.offset.empty() &&
         !own.irregular() && own.domain.within.empty();
}

/// Whether a temp would have the same values beyond the ends of an axis if they were computed there.
bool repeats(const Staged& staged, const std::set<int>& repeating, int temp, int axis) {
  const ir::Program& program = staged.program;
  for (std::size_t i = 0; i < program.assignments.size(); ++i) {
    const Footprint& own = staged.regions.footprints[i];
    const auto differs = [&](const Read& read) {
      const ir::ProgramField& field = program.fields[read.field];
      return field.decl->varies_along(axis) && !repeating.contains(read.field) &&
             (field.decl->view || !field.decl->options.faces.empty() || ir::is_strip(*field.decl) ||
              field.borders[axis].low.mode != BorderMode::wrap ||
              field.borders[axis].high.mode != BorderMode::wrap);
    };
    const auto is_coordinate = [&](const ir::NodeRef& node) {
      return node->op == ir::Op::index && node->axis == axis;
    };
    const ir::Assignment& line = program.assignments[i];
    if (own.field == temp && (!is_sweep(line, own) || own.version > 0 || !own.domain.ghost.empty() ||
                              std::ranges::any_of(own.reads, differs) ||
                              std::ranges::any_of(ir::post_order(line.value), is_coordinate)))
      return false;
  }
  return true;
}

bool drop_wraps(Staged& staged) {
  ir::Program& program = staged.program;
  std::array<std::set<int>, kMaxRank> repeating;
  bool any = false;
  for (const Footprint& own : staged.regions.footprints) {
    ir::ProgramField& field = program.fields[own.field];
    const FieldOptions& options = field.decl->options;
    if (!options.temp || !options.faces.empty() || !options.shape.empty() ||
        staged.regions.touched(own.field) || !(is_integrator_stage(*field.decl) || own.domain.derived))
      continue;
    bool drops = is_integrator_stage(*field.decl) && std::ranges::any_of(field.borders, analysis::has_border);
    for (int axis = 0; axis < options.rank; ++axis) {
      const Sides<Border>& sides = field.borders[axis];
      const bool same = repeats(staged, repeating.at(axis), own.field, axis);
      if (same && !analysis::has_border(sides) && own.domain.derived) repeating.at(axis).insert(own.field);
      if (analysis::has_border(sides))
        drops = drops && same && sides.low.mode == BorderMode::wrap && sides.high.mode == BorderMode::wrap;
    }
    if (!drops) continue;
    for (int axis = 0; axis < options.rank; ++axis) {
      if (analysis::has_border(std::exchange(field.borders[axis], {}))) repeating.at(axis).insert(own.field);
    }
    for (ir::Assignment& line : program.assignments) line.as_needed |= line.field->name == field.decl->name;
    any = true;
  }
  return any;
}

/// The layers that a stage's one rate leaves, if nothing else needs the copy that stands before it.
std::optional<analysis::Margin> rim_of(const Staged& staged, std::size_t copy) {
  const Footprint& first = staged.regions.footprints[copy];
  if (!is_integrator_stage(*staged.program.assignments[copy].field) || !first.domain.derived ||
      first.version > 0 || staged.regions.touched(first.field))
    return std::nullopt;
  std::optional<analysis::Margin> rim;
  for (std::size_t i = copy + 1; i < staged.program.assignments.size(); ++i) {
    const Footprint& own = staged.regions.footprints[i];
    if (std::ranges::any_of(own.reads, [&](const Read& read) {
          return read.field == first.field && read.component == first.component && read.version != 2;
        }))
      return std::nullopt;
    if (own.field != first.field || own.component != first.component) continue;
    if (rim || !is_sweep(staged.program.assignments[i], own) || own.domain.ghost.empty()) return std::nullopt;
    rim = own.domain.ghost;
  }
  return rim;
}

bool copy_rims(Staged& staged) {
  ir::Program& program = staged.program;
  std::map<std::pair<Dims, Dims>, std::vector<std::shared_ptr<const Region>>> regions;
  std::map<std::pair<std::string, Dims>, int> versions;
  std::vector<ir::Assignment> lines;
  for (std::size_t i = 0, first_slab = 0; i < program.assignments.size(); ++i) {
    ir::Assignment line = program.assignments[i];
    const std::optional<analysis::Margin> rim = rim_of(staged, i);
    if (!rim) {
      lines.push_back(std::move(line));
      first_slab = lines.size();
      continue;
    }
    const auto& slabs =
        regions
            .try_emplace({rim->low, rim->high}, slabs_between(analysis::Margin::none(rim->low.size()), *rim))
            .first->second;
    versions[{line.field->name, line.component}] = static_cast<int>(slabs.size()) + 1;
    for (const std::shared_ptr<const Region>& slab : slabs) {
      line.region = slab;
      // Neighbours with the same region share a loop.
      lines.insert(std::ranges::find(lines.begin() + static_cast<std::ptrdiff_t>(first_slab), lines.end(),
                                     slab, &ir::Assignment::region),
                   line);
    }
  }
  if (versions.empty()) return false;
  ir::Interner intern;
  ir::Rewriter renumber([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
    const auto known = node->field ? versions.find({node->field->name, node->component}) : versions.end();
    if (known == versions.end()) return intern.rebuild(node, std::move(args));
    ir::Node read = *node;
    read.version = known->second;
    return intern(std::move(read));
  });
  for (ir::Assignment& line : lines) line.value = line.block ? line.value : renumber(line.value);
  program.assignments = std::move(lines);
  return true;
}

}  // namespace

void lean_stages(Staged& staged) {
  for (const auto change : {drop_wraps, copy_rims}) {
    if (!change(staged)) continue;
    staged.regions = analysis::find_footprints(staged.program, staged.regions.ghosts);
    staged.lean = true;
  }
}

}  // namespace stencilc::passes
