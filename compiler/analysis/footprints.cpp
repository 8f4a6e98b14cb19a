#include <fmt/format.h>

#include <map>
#include <numeric>

#include "analysis/regions.hpp"
#include "ir/limits.hpp"
#include "ir/walk.hpp"

namespace stencilc::analysis {
namespace {

int flat_component(const ir::FieldDecl& field, const Dims& component) {
  return static_cast<int>(ravel(component, field.options.components));
}

std::vector<Read> find_reads(const ir::Program& program, const ir::Assignment& line, std::size_t& budget) {
  const int rank = line.field->options.rank;
  std::vector<Read> reads;
  std::map<std::array<int, 3>, std::size_t> places;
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
               fmt::format("say which element is meant, as in {}.at(index(0))", node->field->name));
    }
    const std::array key = {program.field_index(node->field->name),
                            flat_component(*node->field, node->component), node->version.value_or(0)};
    const auto [place, fresh] = places.emplace(key, reads.size());
    if (fresh) reads.push_back({key[0], key[1], key[2], {}, node->offset, node->offset, node->where});
    Read& read = reads[place->second];
    if (!read.moved()) read.where = node->where;
    read.offsets.push_back(node->offset);
    for (int axis = 0; axis < rank; ++axis) {
      read.low[axis] = std::min(read.low[axis], node->offset[axis]);
      read.high[axis] = std::max(read.high[axis], node->offset[axis]);
    }
  }
  return reads;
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

bool may_fail(const ir::Program& program, const ir::Assignment& line, const Footprint& own) {
  if (line.points) return !line.points->checked;
  if (line.block) return !line.block->finishes;
  return std::ranges::any_of(own.touches, [&](const Touch& touch) {
    return touch.read && !program.fields[touch.field].decl->is_result;
  });
}

}  // namespace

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

bool pairs_evenly(const ir::Program& program, const ir::GridPair& pair, int axis) {
  return pair.centering == Centering::cell || wraps(program.field(pair.fine).borders[axis]) ||
         wraps(program.field(pair.coarse).borders[axis]);
}

bool counts_from_end(const Expr& bound) {
  const ir::Node* first = bound.node().get();
  while (first->args.size() == 2 && !ir::info(first->op).symbol.empty()) first = first->args[0].get();
  return first->op == ir::Op::neg || (first->number && first->number->sign() < 0);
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

Regions find_footprints(const ir::Program& program, const Ghosts& ghosts) {
  Regions regions{.ghosts = ghosts};
  regions.group.resize(program.fields.size());
  std::iota(regions.group.begin(), regions.group.end(), 0);
  const auto join = [&](int first, int second) {
    const int a = regions.group[first];
    const int b = regions.group[second];
    if (a != b) std::ranges::replace(regions.group, std::max(a, b), std::min(a, b));
  };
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
    const FieldOptions& options = line.field->options;
    const bool like_field = line.field->fold || (!line.field->next_of.empty() && footprint.version > 0);
    const bool temp = options.temp && !like_field;
    footprint.domain = {line.region, temp && !line.region, Margin::none(options.rank)};
    if (!line.region && !temp) footprint.domain.ghost = ghosts.of(program, footprint.field);
    footprint.touches = find_touches(program, line);
    footprint.block = line.block.has_value();
    footprint.may_fail = may_fail(program, line, footprint);
    for (const Read& read : footprint.reads) join(footprint.field, read.field);
    for (std::size_t i = 1; line.block && i < line.block->aligned.size(); ++i) {
      join(program.field_index(line.block->aligned[0]->name),
           program.field_index(line.block->aligned[i]->name));
    }
  }
  return regions;
}

}  // namespace stencilc::analysis
