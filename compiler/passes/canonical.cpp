#include "passes/canonical.hpp"

#include <array>

#include "analysis/regions.hpp"

namespace stencilc::passes {

std::span<const Pass> canonical_passes() {
  static constexpr auto kPasses = std::to_array<Pass>({
      {"walls", walls},                // Those up to `reductions` write forms out as a user would.
      {"integrations", integrations},  // After walls, so that each stage computes its own.
      {"injections", injections},      // After integrations, which may write with `next`.
      {"states", states},
      {"compounds", compounds},
      {"tridiagonals", tridiagonals},
      {"pairs", pairs},  // The forms before it work on complex numbers as they do on real ones.
      {"strips", strips},
      {"profiles", profiles},
      {"transfers", transfers},
      {"scans", scans},
      {"points", points},
      {"snapshots", snapshots},
      {"reductions", reductions},
      {"versions", versions},  // While each let still stands where it was written.
      {"draws", draws},        // Before shifts, so that a neighbour's draw is that of its own coordinates.
      {"shifts", shifts},      // Before types, so that each term of a sum is typed as it is read.
      {"faces", faces},        // Before conditions, whose `extent` counts cells.
      {"conditions", conditions},  // After shifts, which tell on what side a read may leave its array.
      {"orders", orders},          // After shifts, which tell in what plane a read lands.
      {"types", types},            // Zero terms go here, after they have had their say in the types.
      {"unread_walls", unread_walls},
      {"extents", extents},  // After versions, which has written the lets out.
      {"rims", rims},        // After types, since a zero term reads nothing.
      {"guards", guards},    // After types, which has made the conditions bools.
      {"grids", grids},      // After types, since a zero term meets no field.
      {"layers", layers},
      {"stage_copies", stage_copies},  // After layers, which tell where a rate is given.
      {"contract", contract},  // Last, and before temps are fused, so that no schedule moves a rounding.
  });
  return kPasses;
}

ir::Program canonical(const ir::Program& program, Math math) {
  ir::Program result = program;
  for (const Pass& pass : canonical_passes()) pass.run(result, math);
  return result;
}

void expand_lines(ir::Program& program,
                  const std::function<void(const ir::Assignment&, std::vector<ir::Assignment>&)>& expand) {
  std::vector<ir::Assignment> out;
  auto let = program.lets.begin();
  for (std::size_t place = 0; place <= program.assignments.size(); ++place) {
    std::size_t start = out.size();
    if (place < program.assignments.size()) expand(program.assignments[place], out);
    for (; let != program.lets.end() && let->place == place; ++let) {
      // A let in an ordered block stays in it, whatever comes to stand before that block.
      const bool opens =
          let->order && place < program.assignments.size() && program.assignments[place].order == let->order;
      while (opens && out[start].order != let->order) ++start;
      let->place = start;
    }
  }
  program.assignments = std::move(out);
}

void check(const ir::Program& program) { analysis::infer_regions(canonical(program, Math::exact)); }

bool writes(const ir::Assignment& line, std::string_view field) {
  bool found = line.field->name == field;
  if (!line.block) return found;
  ir::visit(line.block->actions, [&](const ir::Action& action, int) {
    if (!action.writes_field()) return;
    found = found || (action.target->field ? action.target->field : action.target->array)->name == field;
  });
  return found;
}

std::set<std::string> names_read(const std::vector<ir::NodeRef>& roots) {
  std::set<std::string> names;
  for (const ir::NodeRef& node : ir::post_order(roots)) {
    if (node->field) names.insert(node->field->name);
    if (node->op == ir::Op::gather) names.insert(node->array->name);
    if (node->param && node->param->options.state) names.insert(ir::state_field(node->param)->name);
  }
  return names;
}

bool reads_initial(const ir::Program& program, std::string_view field) {
  const ir::Program settled = canonical(program, Math::exact);
  const auto named = [&](int index) { return settled.fields[index].decl->name == field; };
  const auto footprints = analysis::find_footprints(settled).footprints;
  bool replaced = false;
  for (std::size_t i = 0; i < footprints.size(); ++i) {
    for (const analysis::Read& read : footprints[i].reads) {
      // A read of another plane may see the field's old values, since the block may never write that plane.
      const std::shared_ptr<const ir::Order>& order = settled.assignments[i].order;
      const bool across = order && (read.low[order->axis] != 0 || read.high[order->axis] != 0);
      if ((read.version == 0 || (across && !replaced)) && named(read.field)) return true;
    }
    for (const analysis::Touch& touch : footprints[i].touches) {
      if (!replaced && touch.read && named(touch.field)) return true;
    }
    const ir::Assignment& line = settled.assignments[i];
    // A list is read to find the statement's cells, so no expression need name it.
    const bool listed = (line.points && line.points->positions->name == field) ||
                        (line.region && line.region->cells && line.region->cells->name() == field);
    if (listed && !replaced) return true;
    replaced = replaced || (named(footprints[i].field) && line.update == ir::Update::plain &&
                            line.component.empty() && !line.order);
  }
  return false;
}

}  // namespace stencilc::passes
