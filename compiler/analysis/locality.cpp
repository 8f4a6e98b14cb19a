#include "analysis/locality.hpp"

#include <fmt/format.h>

#include <map>

namespace stencilc::analysis {
namespace {

using ir::NodeRef;
using ir::Op;

/// An index as something plus a number.
std::pair<NodeRef, std::int64_t> terms_of(NodeRef index) {
  std::int64_t offset = 0;
  while ((index->op == Op::add || index->op == Op::sub) && index->typed() == Type::i64) {
    const bool first = index->op == Op::add && index->args[0]->number;
    const auto& number = index->args[first ? 0 : 1]->number;
    const std::int64_t step = number ? number->to_int().value_or(INT64_MAX) : INT64_MAX;
    if (step > limits::kOffset || step < -limits::kOffset) break;
    offset += index->op == Op::add ? step : -step;
    index = index->args[first ? 1 : 0];
  }
  return {index, offset};
}

/// The guard of a read changes only values that are not used.
bool is_same_index(const NodeRef& a, const NodeRef& b) {
  return a == b || (a->op == Op::gather && b->op == Op::gather && a->array->name == b->array->name &&
                    a->component == b->component && a->epoch == b->epoch &&
                    std::equal(a->args.begin(), a->args.end() - 1, b->args.begin()));
}

std::vector<NodeRef> stores_of(const ir::Assignment& line) {
  std::vector<NodeRef> targets;
  if (!line.block) return targets;
  ir::visit(line.block->actions, [&](const ir::Action& action, int) {
    if (action.writes_field()) targets.push_back(action.target);
  });
  return targets;
}

[[noreturn]] void refuse(const ir::Location& where, const std::string& why) {
  ir::fail(where, "the grid cannot be split into parts, because " + why);
}

class Finder {
 public:
  Finder(const ir::Program& program, const Regions& regions) : program_(program), regions_(regions) {}

  Locality find() {
    for (std::size_t i = 0; i < program_.assignments.size(); ++i)
      add_cells(program_.assignments[i], regions_.footprints[i]);
    if (found_.rank == 0) refuse({}, "the program has no statement");
    add_near_reads();
    for (const ir::Assignment& line : program_.assignments) check(line);
    found_.wraps = found_.mirrors = found_.ordered = Dims::filled(found_.rank, 0);
    found_.faces = program_.extra_faces(found_.rank);
    for (std::size_t i = 0; i < program_.assignments.size(); ++i) {
      if (program_.assignments[i].order) add_ordered(i);
    }
    for (const std::string& name : found_.fields) {
      for (int axis = 0; axis < found_.rank; ++axis) {
        const Sides<Border>& sides = program_.field(name).borders[axis];
        for (const BorderMode mode : {sides.low.mode, sides.high.mode}) {
          if (mode == BorderMode::wrap) found_.wraps[axis] = 1;
          if (mode == BorderMode::reflect || mode == BorderMode::symmetric) found_.mirrors[axis] = 1;
        }
      }
    }
    return found_;
  }

 private:
  void add(const ir::FieldRef& field, const ir::Location& where) {
    if (found_.rank != 0 && found_.rank != field->options.rank) {
      refuse(where, fmt::format("this runs over {} axes, and another statement over {}", field->options.rank,
                                found_.rank));
    }
    found_.rank = field->options.rank;
    found_.fields.insert(field->name);
  }

  void add_ordered(std::size_t i) {
    const Footprint& own = regions_.footprints[i];
    found_.ordered[own.domain.axis] = 1;
    const auto [first, stop] = program_.ordered_with(i);
    for (std::size_t writer = first; writer < stop; ++writer) {
      const Footprint& other = regions_.footprints[writer];
      const auto is_beside = [&](Read read) {
        read.low[own.domain.axis] = read.high[own.domain.axis] = 0;
        return read.field == other.field && read.component == other.component && read.moved();
      };
      if (program_.assignments[writer].update == ir::Update::plain &&
          (own.touches_field(other.field) || std::ranges::any_of(own.reads, is_beside))) {
        refuse(program_.assignments[i].where,
               fmt::format("this reads other columns of '{}', which its ordered block writes",
                           shown_name(*program_.fields[other.field].decl)));
      }
    }
  }

  void add_cells(const ir::Assignment& line, const Footprint& own) {
    if (line.points) {
      add(line.points->grid, line.where);
    } else if (line.snapshot) {
      found_.movies.insert(line.snapshot->movie->name);
      for (const ir::FieldRef& field : line.block->aligned) {
        if (!ir::is_profile(*field)) add(field, line.where);
      }
    } else if (!line.block) {
      add(line.field, line.where);
      for (const Read& read : own.reads) add(program_.fields[read.field].decl, line.where);
    } else if (!line.block->is_scalar()) {
      for (const NodeRef& target : stores_of(line)) {
        const int rank = line.field->options.rank;
        if (offset_from({}, *target) != Dims::filled(rank, 0))
          refuse(line.where, fmt::format("this may write any cell of '{}'", target->array->name));
        add(target->array, line.where);
      }
      for (const ir::FieldRef& field : line.block->aligned) add(field, line.where);
    }
  }

  /// A field that is only gathered lies on the grid too, if every gather stays near its anchor.
  void add_near_reads() {
    std::map<std::string, bool> near;
    for (const ir::Assignment& line : program_.assignments) {
      const Anchor anchor = anchor_of(line, found_);
      for (const NodeRef& gather : gathers_of(line)) {
        near.try_emplace(gather->array->name, true).first->second &=
            gather->array->options.rank == found_.rank && !ir::is_profile(*gather->array) &&
            !gather->array->is_result && (!line.points || !anchor.empty()) &&
            offset_from(anchor, *gather).has_value();
      }
    }
    for (const auto& [name, always] : near) {
      if (always || ir::is_strip(*program_.field(name).decl)) found_.fields.insert(name);
    }
  }

  /// A part holds only a piece of a strip, so it cannot give that strip's extent or origin.
  static void check_strips(const ir::Assignment& line) {
    std::vector<NodeRef> roots = line.roots();
    for (const Slice& slice : line.block ? line.region->slices : std::vector<Slice>())
      roots.insert(roots.end(), {slice.start->node(), slice.stop->node()});
    for (const NodeRef& node : ir::post_order(roots)) {
      if (node->array && node->op != Op::gather && ir::is_strip(*node->array))
        refuse(line.where, fmt::format("this needs the ends of the strip '{}'", node->array->name));
    }
  }

  void check(const ir::Assignment& line) const {
    if (line.block && line.block->finishes) return;
    if (line.block && !line.points && !line.block->sets_states && line.field->options.rank != found_.rank)
      refuse(line.where, "this block does not run over its cells");
    if (line.points || (line.region && line.region->cells)) {
      const std::string& list = line.points ? line.points->positions->name : line.region->cells->name();
      if (found_.fields.contains(list))
        refuse(line.where, fmt::format("the list '{}' is a field of the grid too", list));
    }
    check_strips(line);
    const Anchor anchor = anchor_of(line, found_);
    const std::vector<NodeRef> stores = stores_of(line);
    for (const NodeRef& gather : gathers_of(line)) {
      const std::string& name = gather->array->name;
      if (found_.has(gather->array)) {
        if (!offset_from(anchor, *gather) || (line.block && line.block->sets_states))
          refuse(line.where, fmt::format("this may read any cell of '{}'", name));
      } else if (!gather->array->is_result && std::ranges::count(stores, gather) == 0 &&
                 regions_.written(program_.field_index(name))) {
        refuse(line.where, fmt::format("this reads '{}', which all parts record into", name));
      }
    }
    if (line.points && !line.points->injects) {
      const std::string& name = line.points->series->name;
      const int series = program_.field_index(name);
      if (std::ranges::count_if(regions_.footprints, [&](const Footprint& own) {
            return own.writes(series);
          }) > line.points->series->options.components.product())
        refuse(line.where, fmt::format("another statement writes '{}' too", name));
    }
  }

  const ir::Program& program_;
  const Regions& regions_;
  Locality found_;
};

}  // namespace

std::vector<NodeRef> gathers_of(const ir::Assignment& line) {
  std::vector<NodeRef> gathers = stores_of(line);
  for (const NodeRef& node : ir::post_order(line.roots())) {
    if (node->op == Op::gather) gathers.push_back(node);
  }
  return gathers;
}

Anchor anchor_of(const ir::Assignment& line, const Locality& locality) {
  Anchor anchor;
  if (!line.points) return anchor;
  for (const NodeRef& gather : gathers_of(line)) {
    if (!locality.has(gather->array)) continue;
    for (int axis = 0; axis < locality.rank; ++axis) anchor.push_back(terms_of(gather->args[axis]).first);
    break;
  }
  return anchor;
}

std::optional<Dims> offset_from(const Anchor& anchor, const ir::Node& gather) {
  Dims offsets;
  for (int axis = 0; axis < gather.array->options.rank; ++axis) {
    const auto [root, offset] = terms_of(gather.args[axis]);
    if (anchor.empty() ? root->op != Op::index || root->axis != axis : !is_same_index(root, anchor[axis]))
      return std::nullopt;
    offsets.push_back(offset + (anchor.empty() ? root->distance : 0));
  }
  return offsets;
}

Dims profile_reach(const ir::Assignment& line, const Locality& locality) {
  Dims reach = Dims::filled(locality.rank, 0);
  for (const NodeRef& gather : gathers_of(line)) {
    if (line.points || locality.has(gather->array)) continue;
    for (int own = 0; own < gather->array->options.rank; ++own) {
      const auto [root, offset] = terms_of(gather->args[own]);
      if (root->op == Op::index)
        reach[root->axis] = std::max(reach[root->axis], std::abs(offset + root->distance));
    }
  }
  return reach;
}

Locality find_locality(const ir::Program& canonical, const Regions& regions) {
  return Finder(canonical, regions).find();
}

}  // namespace stencilc::analysis
