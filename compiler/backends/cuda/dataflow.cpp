// Finds out whether some stages can run as one pipeline, and what flows between them.
#include <fmt/format.h>

#include <climits>

#include "analysis/bounds.hpp"
#include "backends/cuda/cuda.hpp"
#include "ir/program.hpp"
#include "ir/walk.hpp"
#include "plan/rolled.hpp"

namespace stencilc::backends::cuda {
namespace {

using analysis::Read;
using passes::Stage;
using plan::Dataflow;
using plan::kX;
using plan::kY;
using plan::kZ;
using plan::Triple;

/// A stage that has less than one in so many cells is a patch.
constexpr std::int64_t kPatchRatio = 4;

class Finder {
 public:
  /// With `spares`, the stages may overwrite what they read at offsets; without, they are part of a nest.
  Finder(const plan::Request& request, const plan::Buffers& buffers, Span span, bool spares, bool many_steps)
      : request_(request),
        buffers_(buffers),
        before_(std::span(request.staged.stages).first(span.first)),
        stages_(std::span(request.staged.stages).subspan(span.first, span.last - span.first + 1)),
        after_(std::span(request.staged.stages).subspan(span.last + 1)),
        spares_(spares),
        many_steps_(many_steps) {}

  /// Empty if all is well.
  std::string find() {
    if (std::string why = check_stages(); !why.empty()) return why;
    if (std::string why = choose_axes(); !why.empty()) return why;
    for (const Stage& stage : stages_) {
      for (const Read& read : stage.reads) {
        if (read.pending() && writers(before_, read.field) > 0)
          return fmt::format("'{}' is written both here and elsewhere", name(read.field));
      }
    }
    for (const Stage& stage : stages_) add_stage(stage);
    for (const auto& [component, value] : latest_) {
      if (flow.values[value].direct) continue;
      if (!request_.options(component.first).temp || is_used(after_, component.first))
        flow.values[value].destination = buffers_.destination[component.first];
      const auto input = flow.versions.find({component.first, component.second, 0});
      if (spares_ && input != flow.versions.end()) flow.values[input->second].successor = value;
    }
    if (std::string why = check_arrays(); !why.empty()) return why;
    flow.stashes = std::ranges::all_of(flow.stages, [&](const Dataflow::Stage& stage) {
      return std::ranges::all_of(stage.uses, [&](const Dataflow::Use& use) {
        return !flow.values[use.value].strip || use.offset == Triple();
      });
    });
    for (Dataflow::Stage& stage : flow.stages)
      stage.rare = stage.rare || (stage.patch && flow.is_stashed(stage.outputs[0]));
    for (int which = kZ; which <= kX; ++which) {
      if (std::string why = flow.axes.at(which) < 0 ? "" : check_borders(which); !why.empty()) return why;
    }
    return "";
  }

  Dataflow flow;

 private:
  [[nodiscard]] const analysis::Box& box(const Stage& stage) const {
    return request_.problem.cells[stage.assignment].box;
  }
  [[nodiscard]] const std::string& name(int field) const { return request_.field(field).decl->name; }

  [[nodiscard]] static int writers(std::span<const Stage> stages, int field) {
    return static_cast<int>(std::ranges::count_if(stages, [&](const Stage& stage) {
      return std::ranges::count(stage.stores, field, &passes::Store::field) > 0;
    }));
  }

  [[nodiscard]] static bool is_used(std::span<const Stage> stages, int field) {
    return writers(stages, field) > 0 || std::ranges::any_of(stages, [&](const Stage& stage) {
             return std::ranges::count(stage.reads, field, &Read::field) > 0 ||
                    std::ranges::count(stage.touches, field, &analysis::Touch::field) > 0;
           });
  }

  /// Later stages may read them, and a step that meets a bad index must leave them.
  [[nodiscard]] bool keeps_old_values(int field) const {
    return is_used(after_, field) || request_.staged.regions.may_fail();
  }

  [[nodiscard]] bool is_made_here(const Read& read) const {
    return std::ranges::any_of(stages_, [&](const Stage& stage) {
      return std::ranges::any_of(stage.stores, [&](const passes::Store& store) {
        return store.field == read.field && store.component == read.component && !store.next &&
               store.version == read.version;
      });
    });
  }

  /// Whether its values change between the load from memory and some read.
  [[nodiscard]] bool computed(const Read& read) const { return is_made_here(read) || changes(read.field); }
  [[nodiscard]] bool changes(int field) const { return many_steps_ && writers(stages_, field) > 0; }

  /// Widens the tiles' shape to a field's. A temp counts along the axes where its ends matter.
  void take_in_shape(int field) {
    const ir::ProgramField& own = request_.field(field);
    if (request_.is_off_grid(field)) return;
    const Dims& shape = buffers_.slots[field].form.shape;
    if (!own.decl->options.temp && shape_.empty()) shape_ = shape.sub(0, own.decl->options.rank);
    for (int axis = 0; axis < shape_.size(); ++axis) {
      const bool is_array = buffers_.slots[field].form.origin[axis] == 0 && is_used_outside(field);
      if (!own.decl->options.temp || (faces_[axis] != 0 && shape[axis] == shape_[axis] + 1 &&
                                      (analysis::has_border(own.borders[axis]) || is_array)))
        shape_[axis] = std::max(shape_[axis], shape[axis]);
    }
  }

  [[nodiscard]] bool is_used_outside(int field) const {
    return is_used(before_, field) || is_used(after_, field);
  }

  /// Tiles cover one shape, which every array must have, but for a last face.
  [[nodiscard]] std::string check_arrays() {
    if (std::ranges::none_of(flow.values, &Dataflow::Value::result)) return "no field is written";
    for (Dataflow::Value& value : flow.values) {
      const ir::ProgramField& field = request_.field(value.field);
      const plan::ArrayForm& form = buffers_.slots[value.field].form;
      for (int i = 0; i < shape_.size() && !request_.is_off_grid(value.field); ++i) {
        const int axis = static_cast<int>(flow.order[i]);
        const bool is_array = !field.decl->options.temp || value.input || value.result();
        if (!is_array && (faces_[axis] == 0 || !analysis::has_border(field.borders[axis]))) continue;
        const std::int64_t lack = shape_[axis] - form.shape[axis];
        const auto which = std::ranges::find(flow.axes, i) - flow.axes.begin();
        if (form.origin[axis] != 0 || lack < 0 || lack > (which <= kX ? faces_[axis] : 0))
          return fmt::format("'{}' is an array of another shape", name(value.field));
        if (lack > 0) value.is_short.at(which) = true;
      }
    }
    return "";
  }

  std::string check_stages() {
    for (const Stage& stage : stages_) {
      for (const passes::Store& store : stage.stores) {
        if (request_.field(store.field).decl->fold) return "a reduction is needed at each step";
      }
    }
    for (const Stage& stage : stages_) {
      if (request_.staged.regions.footprints[stage.assignment].ordered)
        return "a block takes its planes in order";
    }
    if (std::ranges::any_of(stages_, &Stage::irregular))
      return "a statement has computed indices, so it may touch any cell of an array";
    if (std::ranges::any_of(stages_, &Stage::pushes)) return "a statement writes at an offset";
    if (!request_.staged.uniform) return "the arrays differ in shape or origin";
    const auto is_empty = [&](const Stage& stage) { return box(stage).empty(); };
    for (const Stage& stage : stages_) {
      if (stage.rank != stages_[0].rank) return "the fields differ in rank";
      const plan::CellsForm& cells = request_.problem.cells[stage.assignment];
      if (box(stage).step != Dims::filled(stage.rank, 1)) return "a region has steps";
      if (cells.listed && !(spares_ && cells.has_row_table())) return "a region is a list";
      if (!spares_ && box(stage).parity) return "a region has a parity";
      const bool derived = request_.staged.regions.footprints[stage.assignment].domain.derived;
      if (is_empty(stage) && (derived || std::ranges::all_of(stages_, is_empty))) return "a region is empty";
      const std::vector<ir::NodeRef> values = stage.values();
      for (const ir::NodeRef& node : ir::post_order(values)) {
        uses_index_ = uses_index_ || node->op == ir::Op::index;
        if (plan::roll(*node)) return "a sum is too long to be written out";
      }
      for (const passes::Store& store : stage.stores) {
        const FieldOptions& options = request_.options(store.field);
        if (options.temp && !options.shape.empty())
          return fmt::format("the temp '{}' has a shape of its own", name(store.field));
        if (options.temp && (request_.staged.regions.touched(store.field) || is_used(before_, store.field)))
          return fmt::format("the temp '{}' is an array", name(store.field));
      }
    }
    faces_ = request_.staged.program.extra_faces(stages_[0].rank);
    for (const bool temps : {false, true}) {
      for (int field = 0; field < std::ssize(request_.problem.arrays); ++field) {
        if (request_.options(field).temp == temps && is_used(stages_, field)) take_in_shape(field);
      }
    }
    flow.shape = shape_;
    return shape_.empty() ? "no field is read or written" : "";
  }

  std::string choose_axes() {
    const int rank = stages_[0].rank;
    flow.order = loop_order(request_, rank);
    int first_moved = rank - 1;
    for (const Stage& stage : stages_) {
      for (const Read& read : stage.reads) {
        for (int i = 0; i < rank && !request_.field(read.field).decl->view; ++i) {
          const int axis = static_cast<int>(flow.order[i]);
          const std::int64_t reach = std::max(-read.low[axis], read.high[axis]);
          if (reach > kWarp)
            return fmt::format("'{}' is read more than {} cells away", name(read.field), kWarp);
          if (reach > 0) first_moved = std::min(first_moved, i);
        }
      }
    }
    if (first_moved < rank - 3) return "more than three axes have offsets";
    flow.axes =
        first_moved == rank - 3 ? Triple{rank - 3, rank - 2, rank - 1} : Triple{rank - 2, -1, rank - 1};
    for (int which = kZ; which <= kX; ++which)
      flow.extent.at(which) = flow.axes.at(which) < 0 ? 1 : shape_[flow.axis(which)];
    flow.batch = shape_.product() / (flow.extent[kZ] * flow.extent[kY] * flow.extent[kX]);

    return "";
  }

  /// A strip gets a queue only if it changes, and a view only if it is read just like a field of the grid.
  [[nodiscard]] bool is_direct(int field) const {
    const ir::FieldDecl& decl = *request_.field(field).decl;
    if (!decl.view) return request_.is_strip(field) && (!spares_ || writers(stages_, field) == 0);
    const plan::ArrayForm& form = request_.problem.arrays[field];
    bool like_field = decl.view->time_axis() < 0 && form.strides[flow.axis(kX)] == 1;
    for (int i = 0; i < flow.order.size(); ++i) {
      const int axis = static_cast<int>(flow.order[i]);
      const bool moves = std::ranges::count(flow.axes, i) > 0;
      like_field =
          like_field &&
          (decl.varies_along(axis) ? form.origin[axis] == 0 && form.shape[axis] == shape_[axis] : !moves);
      for (const Stage& stage : stages_) {
        for (const Read& read : stage.reads)
          like_field = like_field && (read.field != field || (read.low[axis] == 0 && read.high[axis] == 0));
      }
    }
    return !like_field;
  }

  /// A value that is read before any stage has made it is an input.
  int value_of(int field, int component, int version, bool made = false) {
    const auto [known, fresh] =
        flow.versions.try_emplace({field, component, version}, static_cast<int>(flow.values.size()));
    if (fresh) {
      const bool direct = is_direct(field);
      flow.values.push_back({.field = field,
                             .component = component,
                             .input = !made && !direct,
                             .loads_mirrors = !made && !direct && !changes(field),
                             .strip = request_.is_strip(field) && !direct,
                             .direct = direct});
    }
    return known->second;
  }

  /// Near an end, a mirror sends a read to the other side of the cell.
  void add_uses(Dataflow::Stage& own, const Read& read, const PartialSums& partial) {
    const int value = read.pending()
                          ? latest_.at({read.field, read.component})
                          : value_of(read.field, read.component, is_made_here(read) ? read.version : 0);
    flow.versions[{read.field, read.component, read.version}] = value;
    if (flow.values[value].direct) return;
    for (const Dims& offset : read.offsets) {
      std::vector<Triple> offsets{{}};
      for (int which = kZ; which <= kX; ++which) {
        if (flow.axes.at(which) < 0) continue;
        const auto distance = static_cast<int>(offset[flow.axis(which)]);
        const Sides<Border>& sides = request_.field(read.field).borders[flow.axis(which)];
        const BorderMode mode = (distance < 0 ? sides.low : sides.high).mode;
        for (Triple& known : offsets) known.at(which) = distance;
        for (std::size_t i = offsets.size();
             i-- > 0 && distance != 0 && analysis::is_mirror(mode) && computed(read);) {
          offsets.emplace_back(Triple(offsets[i])).at(which) = mode == BorderMode::edge ? 0 : -distance;
        }
      }
      const auto known = partial.early.find({name(read.field), read.component, offset});
      for (const int early : known != partial.early.end() ? known->second : std::set{0}) {
        for (const Triple& each : offsets) own.uses.push_back({value, each, early});
      }
    }
  }

  /// A mirror along z would want a computed plane before it has been made.
  [[nodiscard]] PartialSums partial_sums(const Stage& stage) const {
    return find_partial_sums(stage.values(), flow.axis(kZ), [&](const ir::Node& access) {
      const int field = request_.staged.program.field_index(access.field->name);
      if (request_.is_off_grid(field)) return false;
      const Sides<Border>& sides = request_.field(field).borders[flow.axis(kZ)];
      return !(analysis::is_mirror(sides.low.mode) || analysis::is_mirror(sides.high.mode)) ||
             std::ranges::none_of(stage.reads,
                                  [&](const Read& read) { return read.field == field && computed(read); });
    });
  }

  /// A cell outside the region has no use for its partial sum, which can hold its previous value instead.
  /// Returns the turns by which that is then read early, for the stage's last store.
  int carry_previous(Dataflow::Stage& own, const ir::Node& value) const {
    const auto sum = own.partial_sums.find(&value);
    if (sum == own.partial_sums.end() || sum->second >= 0) return 0;
    const auto last = static_cast<int>(value.taps.back()[flow.axis(kZ)]);
    if (value.taps[0][flow.axis(kZ)] > 0 || last <= 0) return 0;
    sum->second = static_cast<int>(own.stores.size()) - 1;
    return last;
  }

  void add_stage(const Stage& stage) {
    const bool listed = request_.problem.cells[stage.assignment].listed.has_value();
    const bool few = listed || kPatchRatio * box(stage).cells() < flow.cells();
    Dataflow::Stage& own = flow.stages.emplace_back(Dataflow::Stage{.assignment = stage.assignment,
                                                                    .parity = box(stage).parity,
                                                                    .work = analysis::work_of(stage.values()),
                                                                    .listed = listed});
    // A patch does not run in every turn.
    const auto is_off_grid = [&](const passes::Store& store) { return request_.is_off_grid(store.field); };
    PartialSums partial;
    if (flow.axes[kZ] >= 0 && !few && std::ranges::none_of(stage.stores, is_off_grid))
      partial = partial_sums(stage);
    for (const Read& read : stage.reads) add_uses(own, read, partial);
    for (const ir::Node* sum : partial.sums) own.partial_sums[sum] = -1;
    own.partial_words = partial.words;
    for (const passes::Store& store : stage.stores) {
      if (buffers_.destination[store.field] < 0) continue;
      own.stores.push_back(store);
      const bool ever_read = std::ranges::any_of(stages_, [&](const Stage& other) {
        return std::ranges::count(other.reads, store.field, &Read::field) > 0;
      });
      int previous = -1;
      if (const auto known = latest_.find({store.field, store.component}); known != latest_.end()) {
        if (!request_.staged.regions.footprints[stage.assignment].domain.derived) previous = known->second;
      } else if (spares_ && !request_.options(store.field).temp && !is_direct(store.field) &&
                 (ever_read || listed || request_.is_strip(store.field) ||
                  writers(stages_, store.field) > 1 || own.parity ||
                  (store.next && keeps_old_values(store.field)))) {
        previous = value_of(store.field, store.component, 0);
      }
      const int early = previous >= 0 ? carry_previous(own, *store.value) : 0;
      if (previous >= 0) own.uses.push_back({previous, {}, early});
      const int output =
          value_of(store.field, store.component,
                   store.next ? INT_MIN + static_cast<int>(flow.stages.size()) : store.version, true);
      flow.values[output].previous = previous;
      flow.values[output].in_partials = early > 0;
      own.outputs.push_back(latest_[{store.field, store.component}] = output);
    }
    const auto all = [&](auto has) {
      return !own.outputs.empty() &&
             std::ranges::all_of(own.outputs, [&](int output) { return has(flow.values[output]); });
    };
    own.patch = all([&](const Dataflow::Value& value) {
      return value.direct || value.strip || (few && value.previous >= 0);
    });
    own.rare = own.patch && few;
    if (own.patch) patches_.insert(&stage);
  }

  template <class Check>
  std::string first_problem(Check check) const {
    for (const Stage& stage : stages_) {
      for (const Read& read : stage.reads) {
        if (request_.is_off_grid(read.field)) continue;
        if (std::string why = check(stage, read); !why.empty()) return why;
      }
    }
    return "";
  }

  std::string check_borders(int which) {
    const int axis = flow.axis(which);
    const std::int64_t n = flow.extent.at(which);
    const auto size_of = [&](const Read& read) {
      const auto is_short = [&](const Dataflow::Value& value) {
        return value.field == read.field && value.is_short.at(which);
      };
      return std::ranges::any_of(flow.values, is_short) ? n - 1 : n;
    };
    const auto crosses = [&](const Stage& stage, const Read& read) {
      return box(stage).low[axis] + read.low[axis] < 0 ||
             box(stage).high[axis] + read.high[axis] > size_of(read);
    };
    const auto sides = [&](const Read& read) { return request_.field(read.field).borders[axis]; };
    const auto wraps = [&](const Read& read) {
      return (sides(read).low.mode == BorderMode::wrap) + (sides(read).high.mode == BorderMode::wrap);
    };
    for (const Stage& stage : stages_) {
      for (const Read& read : stage.reads)
        flow.periodic.at(which) |= computed(read) && wraps(read) > 0 && crosses(stage, read);
    }
    const bool periodic = flow.periodic.at(which);
    if (periodic && flow.some_short(which))
      return fmt::format("axis {} wraps, but not for all its faces", axis);
    for (const Stage& stage : stages_) {
      const bool derived = request_.staged.regions.footprints[stage.assignment].domain.derived;
      for (const Read& read : periodic ? std::span(stage.reads) : std::span<const Read>()) {
        // Tiles find the other end of the axis past each end, where a strip has zeros.
        if (request_.is_strip(read.field) && crosses(stage, read))
          return fmt::format("axis {} wraps, but not for '{}'", axis, name(read.field));
      }
      if (periodic && box(stage).parity && n % 2 != 0)
        return fmt::format("axis {} wraps after an odd number of cells, and a region has a parity", axis);
      if (periodic && !patches_.contains(&stage) &&
          (derived ? uses_index_ : box(stage).low[axis] != 0 || box(stage).high[axis] != n)) {
        return fmt::format("axis {} wraps, but a region does not span it exactly", axis);
      }
    }
    return first_problem([&](const Stage& stage, const Read& read) -> std::string {
      const bool bordered = analysis::has_border(sides(read));
      if (!crosses(stage, read) || (!bordered && request_.options(read.field).temp)) return "";
      if (periodic)
        return wraps(read) == 2 ? "" : fmt::format("axis {} wraps, but not for '{}'", axis, name(read.field));
      const std::int64_t size = size_of(read);
      if (std::max(-box(stage).low[axis] - read.low[axis], box(stage).high[axis] + read.high[axis] - size) >=
          size) {
        return fmt::format("axis {} is no longer than the stencil's reach", axis);
      }
      if (computed(read) &&
          (box(stage).low[axis] < 0 ||
           box(stage).high[axis] > (sides(read).high.mode == BorderMode::constant ? n : size))) {
        return fmt::format("a temp reads '{}' from beyond its border", name(read.field));
      }
      return one_constant(read.field)
                 ? ""
                 : fmt::format("'{}' has more than one border constant", name(read.field));
    });
  }

  [[nodiscard]] bool one_constant(int field) const {
    std::optional<std::string> first;
    for (const Sides<Border>& sides : request_.field(field).borders) {
      for (const Border& border : {sides.low, sides.high}) {
        if (border.mode != BorderMode::constant) continue;
        const std::string text = ir::print(border.value.node());
        if (first.value_or(text) != text) return false;
        first = text;
      }
    }
    return true;
  }

  const plan::Request& request_;
  const plan::Buffers& buffers_;
  std::span<const Stage> before_;
  std::span<const Stage> stages_;
  std::span<const Stage> after_;
  bool spares_;
  bool many_steps_;
  bool uses_index_ = false;
  std::set<const Stage*> patches_;
  Dims shape_;
  Dims faces_;
  std::map<std::pair<int, int>, int> latest_;
};

}  // namespace

std::optional<Dataflow> spare_dataflow(const plan::Request& request, const plan::Buffers& buffers, Span span,
                                       bool many_steps, std::string& why) {
  Finder finder(request, buffers, span, true, many_steps);
  why = finder.find();
  return why.empty() ? std::optional(std::move(finder.flow)) : std::nullopt;
}

std::optional<Dataflow> nest_dataflow(const plan::Request& request, const plan::Buffers& buffers, Span span,
                                      std::string& why) {
  Finder finder(request, buffers, span, false, false);
  why = finder.find();
  return why.empty() ? std::optional(std::move(finder.flow)) : std::nullopt;
}

}  // namespace stencilc::backends::cuda
