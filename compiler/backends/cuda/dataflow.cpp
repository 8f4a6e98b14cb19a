// Finds the values that flow between the stages of a pipeline.
#include <fmt/format.h>

#include <climits>

#include "analysis/bounds.hpp"
#include "backends/cuda/dataflow_finder.hpp"

namespace stencilc::backends::cuda {
namespace {

using plan::Dataflow;
using plan::kX;
using plan::kZ;
using plan::Triple;

/// A stage that has less than one in so many cells is a patch.
constexpr std::int64_t kPatchRatio = 4;

}  // namespace

std::string DataflowFinder::find() {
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

int DataflowFinder::writers(std::span<const Stage> stages, int field) {
  return static_cast<int>(std::ranges::count_if(stages, [&](const Stage& stage) {
    return std::ranges::count(stage.stores, field, &passes::Store::field) > 0;
  }));
}

bool DataflowFinder::is_used(std::span<const Stage> stages, int field) {
  return writers(stages, field) > 0 || std::ranges::any_of(stages, [&](const Stage& stage) {
           return std::ranges::count(stage.reads, field, &Read::field) > 0 ||
                  std::ranges::count(stage.touches, field, &analysis::Touch::field) > 0;
         });
}

bool DataflowFinder::is_made_here(const Read& read) const {
  return std::ranges::any_of(stages_, [&](const Stage& stage) {
    return std::ranges::any_of(stage.stores, [&](const passes::Store& store) {
      return store.field == read.field && store.component == read.component && !store.next &&
             store.version == read.version;
    });
  });
}

bool DataflowFinder::is_direct(int field) const {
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

int DataflowFinder::value_of(int field, int component, int version, bool made) {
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

void DataflowFinder::add_uses(Dataflow::Stage& own, const Read& read, const PartialSums& partial) {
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

PartialSums DataflowFinder::partial_sums(const Stage& stage) const {
  return find_partial_sums(stage.values(), flow.axis(kZ), [&](const ir::Node& access) {
    const int field = request_.staged.program.field_index(access.field->name);
    if (request_.is_off_grid(field)) return false;
    const Sides<Border>& sides = request_.field(field).borders[flow.axis(kZ)];
    return !(analysis::is_mirror(sides.low.mode) || analysis::is_mirror(sides.high.mode)) ||
           std::ranges::none_of(stage.reads,
                                [&](const Read& read) { return read.field == field && computed(read); });
  });
}

int DataflowFinder::carry_previous(Dataflow::Stage& own, const ir::Node& value) const {
  const auto sum = own.partial_sums.find(&value);
  if (sum == own.partial_sums.end() || sum->second >= 0) return 0;
  const auto last = static_cast<int>(value.taps.back()[flow.axis(kZ)]);
  if (value.taps[0][flow.axis(kZ)] > 0 || last <= 0) return 0;
  sum->second = static_cast<int>(own.stores.size()) - 1;
  return last;
}

void DataflowFinder::add_stage(const Stage& stage) {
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
               (ever_read || listed || request_.is_strip(store.field) || writers(stages_, store.field) > 1 ||
                own.parity || (store.next && keeps_old_values(store.field)))) {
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

std::optional<Dataflow> spare_dataflow(const plan::Request& request, const plan::Buffers& buffers, Span span,
                                       bool many_steps, std::string& why) {
  DataflowFinder finder(request, buffers, span, true, many_steps);
  why = finder.find();
  return why.empty() ? std::optional(std::move(finder.flow)) : std::nullopt;
}

std::optional<Dataflow> nest_dataflow(const plan::Request& request, const plan::Buffers& buffers, Span span,
                                      std::string& why) {
  DataflowFinder finder(request, buffers, span, false, false);
  why = finder.find();
  return why.empty() ? std::optional(std::move(finder.flow)) : std::nullopt;
}

}  // namespace stencilc::backends::cuda
