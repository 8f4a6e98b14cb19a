#include <fmt/format.h>

#include <map>
#include <numeric>
#include <set>

#include "analysis/regions.hpp"
#include "ir/limits.hpp"
#include "ir/walk.hpp"

namespace stencilc::analysis {
namespace {

int flat_component(const ir::FieldDecl& field, const Dims& component) {
  return static_cast<int>(ravel(component, field.options.components));
}

/// Joins the reads of each version of each component.
struct Reads {
  std::vector<Read> all;
  std::map<std::array<int, 3>, std::size_t> places;

  void add(const std::array<int, 3>& key, const Dims& offset, const ir::Location& where) {
    const auto [place, fresh] = places.emplace(key, all.size());
    if (fresh) all.push_back({key[0], key[1], key[2], {}, offset, offset, where});
    Read& read = all[place->second];
    if (!read.moved()) read.where = where;
    read.offsets.push_back(offset);
    for (int axis = 0; axis < offset.size(); ++axis) {
      read.low[axis] = std::min(read.low[axis], offset[axis]);
      read.high[axis] = std::max(read.high[axis], offset[axis]);
    }
  }
};

std::vector<Read> find_reads(const ir::Program& program, const ir::Assignment& line, std::size_t& budget) {
  const int rank = line.field->options.rank;
  Reads reads;
  const std::vector<ir::NodeRef> nodes = ir::post_order(line.roots());
  if (nodes.size() > std::min(budget, limits::kNodes)) {
    ir::fail(line.where,
             fmt::format("the program has more than {} operations when written out", limits::kNodes));
  }
  budget -= nodes.size();
  for (const ir::NodeRef& node : nodes) {
    if (node->axis >= rank && !node->array) {
      ir::fail(node->where,
               fmt::format("{} is {}D, so there is no axis {}",
                           line.block ? "the block" : "'" + line.field->name + "'", rank, node->axis));
    }
    if (!node->field) continue;
    if (node->offset.size() != rank) {
      ir::fail(node->where,
               fmt::format("'{}' is {}D, but the statement writes '{}', which is {}D", node->field->name,
                           node->offset.size(), line.field->name, rank),
               fmt::format("say which element is meant, as in {}.at(index(0)){}", node->field->name,
                           node->offset.size() < rank ? ", or declare it with 'along' and its axes" : ""));
    }
    const std::array key = {program.field_index(node->field->name),
                            flat_component(*node->field, node->component), node->version.value_or(0)};
    reads.add(key, node->offset, node->where);
  }
  return std::move(reads.all);
}

std::vector<Touch> find_touches(const ir::Program& program, const ir::Assignment& line) {
  std::map<int, Touch> touches;
  const auto touch = [&](const ir::Node& node) -> Touch& {
    const int field = program.field_index(node.array->name);
    return touches.try_emplace(field, Touch{field}).first->second;
  };
  std::vector<ir::NodeRef> roots = line.roots();
  if (line.block) {
    for (const Slice& slice : line.region->slices)
      roots.insert(roots.end(), {slice.start->node(), slice.stop->node()});
    ir::visit(line.block->actions, [&](const ir::Action& action, int) {
      if (action.kind == ir::Action::Kind::store) touch(*action.target).stored = true;
      if (action.kind == ir::Action::Kind::atomic) touch(*action.target).updated = true;
    });
  }
  for (const ir::NodeRef& node : ir::post_order(roots)) {
    if (node->array) touch(*node).read |= node->op == ir::Op::gather;
  }
  std::vector<Touch> result;
  result.reserve(touches.size());
  for (const auto& [field, each] : touches) result.push_back(each);
  return result;
}

/// The offset from the statement's cell of a gather that binding checks.
std::optional<Dims> checked_offset(const ir::Assignment& line, const ir::Node& node) {
  if (node.op != ir::Op::gather || (line.block && !line.snapshot)) return std::nullopt;
  const ir::FieldDecl& field = *node.array;
  const bool aligned =
      line.block && std::ranges::count(line.block->aligned, field.name, &ir::FieldDecl::name) > 0;
  if (!aligned && !ir::is_profile(field)) return std::nullopt;
  Dims offset = Dims::filled(line.field->options.rank, 0);
  for (int own = 0; own < field.options.rank; ++own) {
    const ir::Node& index = *node.args[own];
    if (index.op != ir::Op::index || index.axis != ir::grid_axis(field, own) || index.axis >= offset.size())
      return std::nullopt;
    offset[index.axis] = index.distance;
  }
  return offset;
}

bool may_fail(const ir::Assignment& line, const Footprint& own) {
  if (line.points) return !line.points->checked;
  if (line.block && !line.snapshot && !line.block->sets_states) return !line.block->finishes;
  return !own.touches.empty() &&
         std::ranges::any_of(ir::post_order(line.roots()), [&](const ir::NodeRef& node) {
           return node->op == ir::Op::gather && !node->array->is_result && !checked_offset(line, *node);
         });
}

}  // namespace

std::vector<Read> find_checked_gathers(const ir::Program& program, const ir::Assignment& line) {
  Reads reads;
  for (const ir::NodeRef& node : ir::post_order(line.roots())) {
    if (const std::optional<Dims> offset = checked_offset(line, *node)) {
      reads.add({program.field_index(node->array->name), flat_component(*node->array, node->component), 0},
                *offset, node->where);
    }
  }
  return std::move(reads.all);
}

std::vector<ProfileUse> find_profile_uses(const ir::Program& program) {
  std::vector<ProfileUse> uses;
  if (std::ranges::none_of(program.fields, [](const auto& field) { return ir::is_profile(*field.decl); }))
    return uses;
  for (std::size_t i = 0; i < program.assignments.size(); ++i) {
    const ir::Assignment& line = program.assignments[i];
    const ir::FieldRef grid = line.grid();
    if (!grid || ir::is_profile(*grid)) continue;
    std::set<int> profiles;
    for (const ir::NodeRef& node : ir::post_order(line.roots())) {
      // Sources and receivers read a profile at the cells around their points.
      const bool at_points = line.points && node->op == ir::Op::gather && ir::is_profile(*node->array);
      if ((at_points || node->reads_profile()) &&
          std::ranges::max(node->array->options.along) < grid->options.rank)
        profiles.insert(program.field_index(node->array->name));
    }
    for (const int profile : profiles) uses.push_back({profile, program.field_index(grid->name), i});
  }
  return uses;
}

int grid_field(const ir::Program& program, const Regions& regions, int field) {
  const ir::ProgramField& own = program.fields[field];
  if (!own.decl->next_of.empty()) return grid_field(program, regions, program.field_index(own.decl->next_of));
  if (!own.lies_on.empty()) return program.field_index(own.lies_on);
  if (!own.grid.empty()) return program.field_index(own.grid);
  if (!own.decl->options.temp || !own.decl->options.shape.empty()) return field;
  if (!own.decl->options.like.empty())
    return grid_field(program, regions, program.field_index(own.decl->options.like));
  int found = field;
  for (int like = 0; like < std::ssize(regions.group); ++like) {
    if (regions.group[like] != regions.group[field]) continue;
    const FieldOptions& other = program.fields[like].decl->options;
    if (!other.temp) return grid_field(program, regions, like);
    if (!other.shape.empty()) found = like;
  }
  return found;
}

Margin Ghosts::of(const ir::Program& program, int field) const {
  const int rank = program.fields[field].decl->options.rank;
  if (field >= std::ssize(layers)) return Margin::none(rank);
  return {layers[field].low.sub(0, rank), layers[field].high.sub(0, rank)};
}

int writes_before(const ir::Program& program, const Regions& regions, int field, std::size_t assignment) {
  int count = 0;
  for (std::size_t i = 0; program.assignments[i].region != program.assignments[assignment].region; ++i)
    count +=
        program.assignments[i].update == ir::Update::plain && regions.footprints[i].writes(field) ? 1 : 0;
  return count;
}

std::optional<std::size_t> first_write_in_block(const ir::Program& program, const Regions& regions,
                                                std::size_t reader, const Read& read) {
  if (!regions.footprints[reader].ordered || !program.fields[read.field].decl->options.temp)
    return std::nullopt;
  const auto [first, stop] = program.ordered_with(reader);
  for (std::size_t writer = 0; writer < stop; ++writer) {
    const Footprint& own = regions.footprints[writer];
    if (own.field == read.field && own.component == read.component)
      return writer >= first ? std::optional(writer) : std::nullopt;
  }
  return std::nullopt;
}

bool pairs_evenly(const ir::Program& program, const ir::GridPair& pair, int axis) {
  return pair.centering == Centering::cell || wraps(program.field(pair.fine).borders[axis]) ||
         wraps(program.field(pair.coarse).borders[axis]);
}

bool Footprint::writes(int index) const {
  return field == index || std::ranges::any_of(touches, [&](const Touch& touch) {
           return touch.field == index && touch.written();
         });
}

bool Regions::touched(int field) const {
  return std::ranges::any_of(footprints, [&](const Footprint& own) { return own.touches_field(field); });
}

bool Regions::written(int field) const {
  return std::ranges::any_of(footprints, [&](const Footprint& own) { return own.writes(field); });
}

std::int64_t Regions::users(int field) const {
  return std::ranges::count_if(footprints, [&](const Footprint& own) {
    return own.field == field || own.touches_field(field) ||
           std::ranges::count(own.reads, field, &Read::field) > 0;
  });
}

void Margin::include(const Dims& offset) {
  for (int axis = 0; axis < offset.size(); ++axis) {
    low[axis] = std::max(low[axis], -offset[axis]);
    high[axis] = std::max(high[axis], offset[axis]);
  }
}

bool Margin::empty() const { return *this == none(low.size()); }

bool Box::empty() const { return cells() == 0; }

std::int64_t Box::cells() const {
  std::int64_t total = 1;
  for (int axis = 0; axis < low.size(); ++axis) total *= high[axis] > low[axis] ? count(axis) : 0;
  return total;
}

bool Box::holds(const Dims& cell) const {
  std::int64_t sum = 0;
  for (int axis = 0; axis < cell.size(); ++axis) {
    if (cell[axis] < low[axis] || cell[axis] >= high[axis] || (cell[axis] - low[axis]) % step[axis] != 0)
      return false;
    sum += cell[axis] & 1;
  }
  return !parity || sum % 2 == *parity;
}

Regions find_footprints(const ir::Program& program, const Ghosts& ghosts) {
  Regions regions{.ghosts = ghosts};
  regions.group.resize(program.fields.size());
  std::iota(regions.group.begin(), regions.group.end(), 0);
  const auto join = [&](int first, int second) {
    const int a = regions.group[first];
    const int b = regions.group[second];
    if (a != b) std::ranges::replace(regions.group, std::max(a, b), std::min(a, b));
  };
  for (int field = 0; field < std::ssize(program.fields); ++field) {
    if (const std::string& grid = program.fields[field].grid; !grid.empty())
      join(field, program.field_index(grid));
    if (const std::string& model = program.fields[field].decl->options.like; !model.empty())
      join(field, program.field_index(model));
  }
  std::map<std::pair<int, int>, int> writes;
  // Statements may share most of their nodes, and each is walked in full.
  std::size_t budget = 10 * limits::kNodes;
  for (const ir::Assignment& line : program.assignments) {
    Footprint& footprint = regions.footprints.emplace_back();
    footprint.field = program.field_index(line.field->name);
    footprint.component = flat_component(*line.field, line.component);
    int& count = writes[{footprint.field, footprint.component}];
    footprint.version = line.update == ir::Update::plain ? count++ : 0;
    footprint.reads = find_reads(program, line, budget);
    if (const Dims& to = line.offset; !to.empty())
      footprint.push = {footprint.field, footprint.component, footprint.version, {to}, to, to, line.where};
    const FieldOptions& options = line.field->options;
    const bool like_field = line.field->fold || (!line.field->next_of.empty() && !line.as_needed);
    const bool temp = options.temp && !like_field;
    footprint.domain = {line.region, temp && !line.region, Margin::none(options.rank)};
    if (!line.region && !temp) footprint.domain.ghost = ghosts.of(program, footprint.field);
    for (const auto& [axis, layers] : line.layers)
      std::tie(footprint.domain.ghost.low[axis], footprint.domain.ghost.high[axis]) =
          std::pair(layers.low, layers.high);
    footprint.domain.faces = program.fields[footprint.field].extra_faces();
    footprint.ordered = line.order != nullptr;
    if (line.order)
      std::tie(footprint.domain.axis, footprint.domain.planes) = std::pair(line.order->axis, line.planes);
    if (!footprint.domain.derived) {
      const std::string& owner = line.field->next_of;
      footprint.domain.within = (owner.empty() ? line.field : program.field(owner).decl)->options.within;
    }
    footprint.touches = find_touches(program, line);
    footprint.block = line.block.has_value();
    footprint.may_fail = may_fail(line, footprint);
    if (!footprint.touches.empty()) footprint.checked = find_checked_gathers(program, line);
    for (const Read& read : footprint.reads) {
      if (!program.fields[read.field].decl->view) join(footprint.field, read.field);
    }
    for (std::size_t i = 1; line.block && i < line.block->aligned.size(); ++i) {
      join(program.field_index(line.block->aligned[0]->name),
           program.field_index(line.block->aligned[i]->name));
    }
  }
  return regions;
}

}  // namespace stencilc::analysis
