// Before:  let flux = costly(u);  temp t = u + 1;  v = flux - flux[-1] + t
// After:   temp flux'3 = costly(u);  v = flux'3 - flux'3[-1] + (u + 1)
//
// A let, a temp and an expression that is written twice all become values of one graph. Those that are worth
// keeping come back as temps, and the planner then gives each a ring or an array.
#include <fmt/format.h>

#include <ranges>

#include "analysis/cost.hpp"
#include "graph/placement.hpp"
#include "passes/stages.hpp"

namespace stencilc::passes {
namespace {

using analysis::Footprint;
using graph::Use;

/// Neighbouring statements with the same cells, of which none depends on another. They share kept values.
struct Bundle {
  std::vector<std::size_t> lines;
  /// The fields that they read, through inlined temps too, and whether at an offset.
  std::map<int, bool> inputs;
};

class Placer {
 public:
  Placer(Staged& staged, Prices prices)
      : staged_(staged),
        lines_(staged.program.assignments),
        footprints_(staged.regions.footprints),
        prices_(prices) {}

  void place() {
    find_dissolvable();
    find_bundles();
    if (keep_shared_temps()) find_bundles();
    std::vector<Use> values(lines_.size());
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      if (lines_[i].block) continue;
      values[i] = graph_.add(lines_[i].value);
      if (!dissolves_[i]) continue;
      graph_.define(*lines_[i].field, lines_[i].component, values[i]);
      names_.emplace(values[i].value, lines_[i].field->name);
    }
    std::vector<ir::Assignment> placed;
    for (const Bundle& bundle : bundles_) write(bundle, values, placed);
    if (!changed_ && placed.size() == lines_.size()) return;
    staged_.program.assignments = std::move(placed);
    staged_.regions = analysis::find_footprints(staged_.program, staged_.regions.ghosts);
  }

 private:
  using Component = std::pair<int, int>;

  [[nodiscard]] bool is_plain(std::size_t i) const { return lines_[i].update == ir::Update::plain; }

  [[nodiscard]] bool overwrites(std::size_t writer, const analysis::Read& read) const {
    const Footprint& own = footprints_[writer];
    const std::optional<ir::ArrayView>& view = staged_.program.fields[read.field].decl->view;
    return is_plain(writer) &&
           (own.block ? own.writes(view ? staged_.program.field_index(view->array) : read.field)
                      : own.field == read.field && own.component == read.component);
  }

  /// A temp can be inlined if it is written once, and its inputs stay unchanged until its last reader.
  void find_dissolvable() {
    dissolves_.assign(lines_.size(), false);
    std::vector<std::size_t> expiry(lines_.size(), lines_.size());
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      const Footprint& temp = footprints_[i];
      if (!temp.domain.derived || temp.version != 0 || temp.irregular() ||
          staged_.regions.touched(temp.field))
        continue;
      for (const analysis::Read& read : temp.reads) {
        if (const auto inner = definition_of(read)) expiry[i] = std::min(expiry[i], expiry[*inner]);
        for (std::size_t later = i + 1; later < expiry[i]; ++later) {
          if (overwrites(later, read)) expiry[i] = staged_.program.ordered_with(later).first;
        }
      }
      dissolves_[i] = can_dissolve(i, expiry[i]);
      definitions_[{temp.field, temp.component}] = i;
    }
  }

  [[nodiscard]] bool can_dissolve(std::size_t definition, std::size_t expiry) const {
    const Footprint& temp = footprints_[definition];
    const ir::ProgramField& field = staged_.program.fields[temp.field];
    const bool bordered = std::ranges::any_of(field.borders, analysis::has_border);
    const bool own_shape = !staged_.uniform || !field.decl->options.shape.empty();
    if (own_shape && (bordered || std::ranges::count(ir::post_order(lines_[definition].value), ir::Op::extent,
                                                     &ir::Node::op) > 0))
      return false;
    for (std::size_t i = definition + 1; i < lines_.size(); ++i) {
      const Footprint& later = footprints_[i];
      if (later.field == temp.field && later.component == temp.component) return false;
      for (const analysis::Read& read : later.reads) {
        if (read.field != temp.field || read.component != temp.component) continue;
        // A last face lies beyond the cells' border.
        const bool crosses = read.moved() || later.domain.derived || later.domain.faces != temp.domain.faces;
        if (i >= expiry || (bordered && crosses)) return false;
      }
    }
    return true;
  }

  [[nodiscard]] std::optional<std::size_t> definition_of(const analysis::Read& read) const {
    const auto known = definitions_.find({read.field, read.component});
    return known != definitions_.end() && dissolves_[known->second] ? std::optional(known->second)
                                                                    : std::nullopt;
  }

  void find_bundles() {
    bundles_.clear();
    std::vector<std::map<int, bool>> inputs(lines_.size());
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      for (const analysis::Read& read : footprints_[i].reads) {
        const auto temp = definition_of(read);
        for (const auto& [field, moved] : temp ? inputs[*temp] : std::map<int, bool>{{read.field, false}})
          inputs[i][field] |= moved || read.moved();
      }
      if (dissolves_[i]) continue;
      if (bundles_.empty() || !joins(bundles_.back(), i, inputs[i])) bundles_.emplace_back();
      bundles_.back().lines.push_back(i);
      for (const auto& [field, moved] : inputs[i]) bundles_.back().inputs[field] |= moved;
    }
  }

  [[nodiscard]] bool joins(const Bundle& bundle, std::size_t line, const std::map<int, bool>& inputs) const {
    const Footprint& own = footprints_[line];
    const Footprint& first = footprints_[bundle.lines[0]];
    // The statements of an ordered block share their values as they run.
    if (lines_[line].order) return lines_[line].order == lines_[bundle.lines[0]].order;
    if (!same_cells(own.domain, first.domain) || own.domain.derived || own.irregular() || first.irregular())
      return false;
    if (own.field != first.field && !staged_.uniform) return false;
    if (const auto read = bundle.inputs.find(own.field);
        is_plain(line) && read != bundle.inputs.end() && read->second)
      return false;
    return std::ranges::none_of(bundle.lines, [&](std::size_t earlier) {
      return is_plain(earlier) && inputs.contains(footprints_[earlier].field);
    });
  }

  /// Each bundle would compute an inlined temp again, so a costly one that several read is not inlined.
  bool keep_shared_temps() {
    std::vector<std::set<std::size_t>> users(lines_.size());
    for (std::size_t bundle = 0; bundle < bundles_.size(); ++bundle) {
      for (const std::size_t line : bundles_[bundle].lines) users[line] = {bundle};
    }
    bool any = false;
    for (std::size_t i = lines_.size(); i-- > 0;) {
      if (dissolves_[i] && users[i].size() > 1) {
        const analysis::Work work = analysis::work_of(std::span(&lines_[i].value, 1));
        dissolves_[i] = (std::ssize(users[i]) - 1) * (work.instructions + work.loads) <= prices_.store;
        if (!dissolves_[i]) users[i] = {bundles_.size() + i};
        any = any || !dissolves_[i];
      }
      for (const analysis::Read& read : footprints_[i].reads) {
        if (const auto temp = definition_of(read)) users[*temp].insert(users[i].begin(), users[i].end());
      }
    }
    return any;
  }

  /// A kept value is computed on a whole box, which would be a waste for a few of its cells.
  [[nodiscard]] static bool fills_its_box(const Footprint& own) {
    const Region* region = own.domain.region.get();
    return !own.irregular() &&
           (region == nullptr ||
            (!region->cells && !region->parity &&
             std::ranges::all_of(region->slices, [](const Slice& each) { return each.step == 1; })));
  }

  void write(const Bundle& bundle, const std::vector<Use>& values, std::vector<ir::Assignment>& placed) {
    const ir::Assignment& first = lines_[bundle.lines[0]];
    if (first.block) return placed.push_back(first);
    std::vector<Use> roots;
    for (const std::size_t line : bundle.lines) roots.push_back(values[line]);
    const Footprint& own = footprints_[bundle.lines[0]];
    const bool dense = fills_its_box(own);
    const bool plain_extents = staged_.uniform && (!own.domain.derived || first.field->options.shape.empty());
    const std::set<int> kept =
        graph::choose_kept(graph_, roots, dense ? prices_.keep : prices_.store, [&](int value) {
          if (first.order) return false;
          // A term that reads only strips is skipped in most cells. If it were kept, it would be computed in
          // all.
          if (graph_[value].reads_strip && !graph_[value].reads_grid && own.domain.within.empty())
            return false;
          return names_.contains(value) ? plain_extents || !graph_[value].uses_extent
                                        : dense && (plain_extents || !graph_[value].uses_extent);
        });
    homes_.clear();
    expressions_.clear();
    const std::vector<std::vector<int>> layers = graph::layers_of(graph_, roots, kept);
    for (const std::vector<int>& layer : layers | std::views::reverse) keep(layer, first, placed);
    const bool as_written = kept.empty() && std::ranges::all_of(bundle.lines, [&](std::size_t line) {
                              return std::ranges::none_of(footprints_[line].reads, [&](const auto& read) {
                                return definition_of(read).has_value();
                              });
                            });
    for (const std::size_t line : bundle.lines) {
      placed.push_back(lines_[line]);
      if (!as_written) placed.back().value = expression(values[line], first.field->options.rank);
    }
    changed_ = changed_ || !as_written;
  }

  /// The values of a layer are the components of one temp.
  void keep(const std::vector<int>& layer, const ir::Assignment& reader,
            std::vector<ir::Assignment>& placed) {
    const auto named = std::ranges::find_if(layer, [&](int value) { return names_.contains(value); });
    const int rank = reader.field->options.rank;
    const Dims components = layer.size() > 1 ? Dims{std::ssize(layer)} : Dims();
    // No name in a program has an apostrophe.
    const auto temp = std::make_shared<const ir::FieldDecl>(ir::FieldDecl{
        .name = fmt::format("{}'{}", named != layer.end() ? names_.at(*named) : "kept",
                            staged_.program.fields.size()),
        .options =
            {.type = graph_[layer[0]].form->typed(), .rank = rank, .components = components, .temp = true},
        .is_layer = true});
    staged_.program.fields.push_back({temp, std::vector<Sides<Border>>(rank), {}});
    for (std::int64_t i = 0; i < std::ssize(layer); ++i) {
      const Dims component = components.empty() ? Dims() : Dims{i};
      placed.push_back(
          {ir::Update::plain, temp, component, expression({layer[i]}, rank), nullptr, reader.where});
    }
    for (std::int64_t i = 0; i < std::ssize(layer); ++i) {
      homes_[layer[i]] = {.op = ir::Op::access,
                          .type = temp->options.type,
                          .field = temp,
                          .component = components.empty() ? Dims() : Dims{i},
                          .version = 1};
    }
  }

  /// Writes a value out, down to fields and to the values that have been kept so far.
  ir::NodeRef expression(const Use& root, int rank) {
    const auto leaf = [&](const Use& use, ir::Node node) {
      if (node.op == ir::Op::index) node.distance = use.shift[node.axis];
      if (node.field) node.offset = Dims::filled(rank, 0);
      std::copy_n(use.shift.begin(), node.offset.size(), node.offset.begin());
      return node;
    };
    graph_.walk(
        {root},
        [&](const Use& use) {
          if (const auto home = homes_.find(use.value); home != homes_.end())
            expressions_[use] = intern_(leaf(use, home->second));
          return expressions_.contains(use);
        },
        [&](const Use& use) {
          ir::Node node = leaf(use, *graph_[use.value].form);
          for (const Use& operand : graph_[use.value].operands)
            node.args.push_back(expressions_.at(graph_.moved(operand, use.shift)));
          expressions_[use] = intern_(std::move(node));
        });
    return expressions_.at(root);
  }

  Staged& staged_;
  const std::vector<ir::Assignment>& lines_;
  const std::vector<Footprint>& footprints_;
  Prices prices_;
  /// For each assignment, whether it writes a temp that is inlined.
  std::vector<bool> dissolves_;
  std::map<Component, std::size_t> definitions_;
  std::vector<Bundle> bundles_;
  graph::ValueGraph graph_;
  /// The values that were temps.
  std::map<int, std::string> names_;
  ir::Interner intern_;
  /// For the bundle in hand: the access that reads each kept value, and the uses that are written out.
  std::map<int, ir::Node> homes_;
  std::map<Use, ir::NodeRef> expressions_;
  bool changed_ = false;
};

}  // namespace

void place_values(Staged& staged, Prices prices) { Placer(staged, prices).place(); }

}  // namespace stencilc::passes
