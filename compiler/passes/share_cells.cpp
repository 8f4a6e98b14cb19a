// Before:  u -= ...;  v -= ...                on a staggered grid, each in a loop over its own box
// After:   u -= ...;  v -= ...                in one loop, over the cells that both have
//          over the rest of its box { u -= ... };  over the rest of its box { v -= ... }
#include <map>

#include "ir/walk.hpp"
#include "passes/stages.hpp"

namespace stencilc::passes {
namespace {

using analysis::Footprint;
using analysis::Margin;

class CellSharer {
 public:
  explicit CellSharer(const Staged& staged)
      : staged_(staged), lines_(staged.program.assignments), footprints_(staged.regions.footprints) {}

  /// Empty if nothing changes.
  std::vector<ir::Assignment> run() {
    bool any = false;
    for (std::size_t first = 0, stop = 0; first < lines_.size(); first = stop) {
      for (stop = first + 1; stop < lines_.size() && joins(first, stop);) ++stop;
      const Margin common = common_margin(first, stop);
      for (std::size_t i = first; i < stop; ++i) {
        ir::Assignment& line = add(i, lines_[i]);
        for (int axis = 0; stop > first + 1 && axis < common.low.size(); ++axis)
          line.layers[axis] = {common.low[axis], common.high[axis] + footprints_[i].domain.faces[axis]};
      }
      for (std::size_t i = first; i < stop; ++i) {
        any = any || !same_cells(footprints_[i].domain, footprints_[first].domain);
        if (stop > first + 1) add_rest(i, common);
        if (lines_[i].update == ir::Update::plain) versions_[written(i)].push_back(writes_[written(i)]);
      }
    }
    return any ? std::move(out_) : std::vector<ir::Assignment>();
  }

 private:
  using Written = std::pair<std::string, Dims>;

  [[nodiscard]] Written written(std::size_t i) const { return {lines_[i].field->name, lines_[i].component}; }

  [[nodiscard]] bool can_split(std::size_t i) const {
    const ir::FieldDecl& target = *lines_[i].field;
    const Footprint& own = footprints_[i];
    return !lines_[i].layers.empty() && !own.domain.derived && !own.domain.region &&
           own.domain.within.empty() && !own.irregular() && !own.push && !target.fold && !target.view &&
           !staged_.regions.touched(own.field) && std::ranges::none_of(own.reads, &analysis::Read::pending);
  }

  [[nodiscard]] bool reads_result(std::size_t reader, std::size_t writer) const {
    return lines_[writer].update == ir::Update::plain &&
           std::ranges::any_of(footprints_[reader].reads, [&](const analysis::Read& read) {
             return read.field == footprints_[writer].field &&
                    read.component == footprints_[writer].component &&
                    (reader != writer || read.moved() || read.version != footprints_[writer].version);
           });
  }

  [[nodiscard]] bool joins(std::size_t first, std::size_t last) const {
    for (std::size_t i = first; i <= last; ++i) {
      if (!can_split(i) || lines_[i].field->options.rank != lines_[last].field->options.rank ||
          reads_result(i, i) || reads_result(i, last) || reads_result(last, i) ||
          (i < last && written(i) == written(last)))
        return false;
    }
    const Margin common = common_margin(first, last + 1);
    for (std::size_t i = first; i <= last; ++i) {
      const Margin own = margin_in_cells(footprints_[i].domain);
      for (int axis = 0; axis < own.low.size(); ++axis) {
        if (common.low[axis] - own.low[axis] + common.high[axis] - own.high[axis] > kMostUnshared)
          return false;
      }
    }
    return true;
  }

  [[nodiscard]] Margin common_margin(std::size_t first, std::size_t stop) const {
    Margin common = margin_in_cells(footprints_[first].domain);
    for (std::size_t i = first + 1; i < stop; ++i) {
      const Margin own = margin_in_cells(footprints_[i].domain);
      for (int axis = 0; axis < own.low.size(); ++axis) {
        common.low[axis] = std::max(common.low[axis], own.low[axis]);
        common.high[axis] = std::max(common.high[axis], own.high[axis]);
      }
    }
    return common;
  }

  void add_rest(std::size_t i, Margin common) {
    const analysis::Domain& domain = footprints_[i].domain;
    for (int axis = 0; axis < common.high.size(); ++axis) common.high[axis] += domain.faces[axis];
    for (std::shared_ptr<const Region>& slab : slabs_between(domain.ghost, common)) {
      ir::Assignment& line = add(i, lines_[i]);
      line.region = std::move(slab);
      line.layers.clear();
    }
  }

  /// A part of a statement finds its own cells as the parts before it have left them.
  ir::Assignment& add(std::size_t i, ir::Assignment line) {
    const bool plain = line.update == ir::Update::plain;
    const int done = writes_[written(i)];
    ir::Rewriter renumber([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
      if (!node->field || node->version.value_or(0) < 0) return intern_.rebuild(node, std::move(args));
      ir::Node read = *node;
      const Written component(node->field->name, node->component);
      const int version = node->version.value_or(0);
      if (plain && component == written(i) && version == footprints_[i].version) {
        read.version = done;
      } else if (version > 0 && version <= std::ssize(versions_[component])) {
        read.version = versions_[component][version - 1];
      } else if (version > 0) {
        // An ordered block sees its later writes in earlier planes.
        read.version = version - static_cast<int>(versions_[component].size()) + writes_[component];
      }
      return intern_(std::move(read));
    });
    if (!line.block) line.value = renumber(line.value);
    if (plain) ++writes_[written(i)];
    return out_.emplace_back(std::move(line));
  }

  const Staged& staged_;
  const std::vector<ir::Assignment>& lines_;
  const std::vector<Footprint>& footprints_;
  ir::Interner intern_;
  std::vector<ir::Assignment> out_;
  /// The plain writes so far, and their number after each of the original ones.
  std::map<Written, int> writes_;
  std::map<Written, std::vector<int>> versions_;
};

}  // namespace

std::vector<std::shared_ptr<const Region>> slabs_between(const Margin& outer, const Margin& inner) {
  const auto from_end = [](std::int64_t layers) {
    return layers > 0 ? std::optional<Expr>(-layers) : std::nullopt;
  };
  std::vector<Slice> slices;
  for (int axis = 0; axis < outer.low.size(); ++axis)
    slices.push_back({outer.low[axis], from_end(outer.high[axis])});
  std::vector<std::shared_ptr<const Region>> slabs;
  const auto add = [&](int axis, const Slice& slice) {
    slices[axis] = slice;
    slabs.push_back(std::make_shared<const Region>(Region{.slices = slices}));
  };
  for (int axis = 0; axis < outer.low.size(); ++axis) {
    if (inner.low[axis] > outer.low[axis]) add(axis, {outer.low[axis], inner.low[axis]});
    if (inner.high[axis] > outer.high[axis])
      add(axis, {from_end(inner.high[axis]), from_end(outer.high[axis])});
    slices[axis] = {inner.low[axis], from_end(inner.high[axis])};
  }
  return slabs;
}

Margin margin_in_cells(const analysis::Domain& domain) {
  Margin margin = domain.ghost;
  for (int axis = 0; axis < margin.high.size(); ++axis) margin.high[axis] -= domain.faces[axis];
  return margin;
}

bool same_cells(const analysis::Domain& a, analysis::Domain b) {
  // Other bounds count from the end of the target's own array.
  if (!a.region && !a.derived && a.within.empty() && a.axis < 0 && margin_in_cells(a) == margin_in_cells(b))
    std::tie(b.ghost, b.faces) = std::tie(a.ghost, a.faces);
  return a == b;
}

void share_cells(Staged& staged) {
  std::vector<ir::Assignment> lines = CellSharer(staged).run();
  if (lines.empty()) return;
  staged.program.assignments = std::move(lines);
  staged.regions = analysis::find_footprints(staged.program, staged.regions.ghosts);
  staged.lean = true;
}

}  // namespace stencilc::passes
