#include <fmt/format.h>

#include <map>

#include "analysis/pushes.hpp"
#include "ir/walk.hpp"
#include "passes/stages.hpp"

namespace stencilc::passes {
namespace {

using analysis::Footprint;
using analysis::Read;
using Component = std::pair<int, int>;

/// Larger stages only spill registers and slow the compiler.
constexpr std::size_t kMostAssignments = 64;

bool is_plain(const Staged& staged, std::size_t i) {
  return staged.program.assignments[i].update == ir::Update::plain;
}

bool reads_neighbours(const Staged& staged, const Footprint& reader, const Footprint& writer) {
  return std::ranges::any_of(reader.reads, [&](const Read& read) {
    return read.field == writer.field && read.component == writer.component &&
           !analysis::is_own_element(read, writer, staged.program.fields[writer.field]);
  });
}

/// Compares regions by value. Printing a program splits an `over` block in two at a let, and the two halves
/// must still share a loop when that text is parsed.
bool has_same_cells(const analysis::Domain& a, analysis::Domain b) {
  if (a.region && b.region && !a.region->cells && !b.region->cells && a.region->slices == b.region->slices &&
      a.region->parity == b.region->parity)
    b.region = a.region;
  return same_cells(a, std::move(b));
}

bool joins(const Staged& staged, std::size_t first, std::size_t candidate) {
  const std::vector<Footprint>& footprints = staged.regions.footprints;
  const Footprint& own = footprints[candidate];
  const Footprint& leader = footprints[first];
  const auto is_temp = [&](const Footprint& footprint) {
    const ir::FieldDecl& field = *staged.program.fields[footprint.field].decl;
    // A stage of an integrator has the cells of its field.
    return field.options.temp && !field.fold && (field.next_of.empty() || field.options.like.empty());
  };
  if (std::cmp_equal(candidate, staged.opening)) return false;
  if (staged.program.assignments[candidate].period != staged.program.assignments[first].period) return false;
  if (own.field == leader.field && staged.program.fields[own.field].decl->is_layer) return true;
  if (!has_same_cells(own.domain, leader.domain) || leader.block || own.domain.derived || own.ordered ||
      leader.ordered)
    return false;
  // The kernel for computed indices is slower, so it takes no other statement.
  if (own.block || own.irregular() != leader.irregular()) return false;
  // Putting a field's components into different stages would cost a copy of each.
  if (candidate - first >= kMostAssignments && own.field != footprints[candidate - 1].field) return false;
  if (own.field != leader.field && (!staged.uniform || is_temp(own) || is_temp(leader))) return false;
  for (std::size_t i = first; i < candidate; ++i) {
    if (own.touches_field(footprints[i].field) && is_plain(staged, i)) return false;
    if (footprints[i].touches_field(own.field) && is_plain(staged, candidate)) return false;
    if (is_plain(staged, i) && reads_neighbours(staged, own, footprints[i])) return false;
    if (is_plain(staged, candidate) && reads_neighbours(staged, footprints[i], own)) return false;
    if (own.field == footprints[i].field && own.component == footprints[i].component &&
        staged.program.assignments[candidate].offset != staged.program.assignments[i].offset)
      return false;
  }
  return true;
}

/// The first assignment of each stage, then the number of assignments.
std::vector<std::size_t> find_starts(const Staged& staged) {
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < staged.program.assignments.size(); ++i) {
    if (starts.empty() || !joins(staged, starts.back(), i)) starts.push_back(i);
  }
  starts.push_back(staged.program.assignments.size());
  return starts;
}

/// Copies a value to a temp at `place`, for the readers from `first_reader` on.
void keep(Staged& staged, const Read& read, std::size_t place, std::size_t first_reader) {
  ir::Program& program = staged.program;
  const ir::FieldRef field = program.fields[read.field].decl;
  const FieldOptions& options = field->options;
  const Dims component = unravel(read.component, options.components);
  // No name in a program has an apostrophe.
  const auto temp = std::make_shared<const ir::FieldDecl>(
      ir::FieldDecl{fmt::format("{}'{}", field->name, program.fields.size()),
                    {.type = options.type, .rank = options.rank, .temp = true}});
  program.fields.push_back({temp, std::vector<Sides<Border>>(options.rank), {}});
  ir::Interner intern;
  ir::Rewriter redirect([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
    if (!node->field || node->field->name != field->name || node->component != component ||
        node->version != read.version) {
      return intern.rebuild(node, std::move(args));
    }
    return intern(
        {.op = ir::Op::access, .type = options.type, .field = temp, .offset = node->offset, .version = 1});
  });
  for (std::size_t i = first_reader; i < program.assignments.size(); ++i) {
    program.assignments[i].value = redirect(program.assignments[i].value);
  }
  const ir::NodeRef value = intern({.op = ir::Op::access,
                                    .type = options.type,
                                    .field = field,
                                    .offset = Dims::filled(options.rank, 0),
                                    .component = component,
                                    .version = read.version});
  program.assignments.insert(program.assignments.begin() + static_cast<std::ptrdiff_t>(place),
                             {ir::Update::plain, temp, {}, value});
  staged.regions = analysis::find_footprints(program, staged.regions.ghosts);
}

/// Fixes the first read of a value that an earlier stage overwrites, if there is one.
bool fix_stale_read(Staged& staged, const std::vector<std::size_t>& starts) {
  std::map<std::pair<Component, int>, std::size_t> overwritten_at;
  for (std::size_t stage = 0; stage + 1 < starts.size(); ++stage) {
    for (std::size_t i = starts[stage]; i < starts[stage + 1]; ++i) {
      const Footprint& own = staged.regions.footprints[i];
      for (const Read& read : own.reads) {
        const auto lost = overwritten_at.find({{read.field, read.component}, read.version});
        if (lost == overwritten_at.end() || lost->second >= starts[stage]) continue;
        keep(staged, Read(read), lost->second, i);
        return true;
      }
      if (!is_plain(staged, i) || own.ordered) continue;
      // A copy before the stage does not split it, but a value that the stage itself made is not there yet.
      const auto made = overwritten_at.find({{own.field, own.component}, own.version - 1});
      const bool fresh = made != overwritten_at.end() && made->second >= starts[stage];
      overwritten_at[{{own.field, own.component}, own.version}] = fresh ? i : starts[stage];
    }
  }
  return false;
}

Stage make_stage(const Staged& staged, std::size_t first, std::size_t stop) {
  Stage stage{static_cast<int>(first), staged.program.assignments[first].field->options.rank};
  std::map<std::tuple<std::string, Dims, int>, ir::NodeRef> computed;
  ir::Interner intern;
  ir::Rewriter forward([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
    const auto known = node->field
                           ? computed.find({node->field->name, node->component, node->version.value_or(0)})
                           : computed.end();
    return known != computed.end() ? known->second : intern.rebuild(node, std::move(args));
  });
  for (std::size_t i = first; i < stop; ++i) {
    const ir::Assignment& line = staged.program.assignments[i];
    const Footprint& own = staged.regions.footprints[i];
    for (const Read& read : own.reads) {
      const ir::FieldDecl& field = *staged.program.fields[read.field].decl;
      if (!computed.contains({field.name, unravel(read.component, field.options.components), read.version})) {
        stage.reads.push_back(read);
      }
    }
    stage.touches.insert(stage.touches.end(), own.touches.begin(), own.touches.end());
    stage.irregular = own.irregular();
    if (own.block) break;
    const bool plain = is_plain(staged, i);
    const Store store{own.field,           own.component, !plain, plain ? own.version + 1 : 0,
                      forward(line.value), line.offset};
    if (plain) computed[{line.field->name, line.component, store.version}] = store.value;
    std::erase_if(stage.stores,
                  [&](const Store& old) { return old.field == own.field && old.component == own.component; });
    stage.stores.push_back(store);
  }
  return stage;
}

}  // namespace

std::vector<ir::NodeRef> Stage::values() const {
  std::vector<ir::NodeRef> result;
  result.reserve(stores.size());
  for (const Store& store : stores) result.push_back(store.value);
  return result;
}

bool Stage::pushes() const {
  return std::ranges::any_of(stores, [](const Store& store) { return !store.offset.empty(); });
}

void group_stages(Staged& staged) {
  std::vector<std::size_t> starts = find_starts(staged);
  while (fix_stale_read(staged, starts)) starts = find_starts(staged);
  for (std::size_t stage = 0; stage + 1 < starts.size(); ++stage) {
    staged.stages.push_back(make_stage(staged, starts[stage], starts[stage + 1]));
  }
}

}  // namespace stencilc::passes
