#include <fmt/format.h>

#include <cmath>

#include "neighbors/cells.hpp"
#include "neighbors/programs.hpp"
#include "neighbors/walk.hpp"
#include "stencilc/arrays.hpp"

namespace stencilc {
namespace {

using operators::groups_of;
using operators::Kernels;
using namespace operators::neighbors;

View row_of(const View& array, std::int64_t row) {
  return {array.slice(0, row, row + 1).data(),
          array.type(),
          array.shape().sub(1, array.rank()),
          {},
          array.device()};
}

Space space_for(const Particles& sources, const NeighborOptions& options) {
  const auto dimensions = static_cast<int>(sources.coordinates.size());
  if (dimensions < 1 || dimensions > 3)
    throw ArgumentError(fmt::format("the positions have {} dimensions, but must have 1 to 3", dimensions));
  const Space space{sources.coordinates[0].type(), dimensions, options,
                    options.compile.target.backend == Backend::cuda ? 32 : kFan};
  if (!is_float(space.type) || is_half(space.type))
    throw ArgumentError(fmt::format("the positions are {}, but must be f32 or f64", name_of(space.type)));
  if (!(options.radius_scale > 0) || !std::isfinite(static_cast<float>(options.radius_scale)))
    throw ArgumentError(
        fmt::format("radius_scale is {}, but must be finite and positive", options.radius_scale));
  if (!options.periodic.empty() && std::ssize(options.periodic) != dimensions)
    throw ArgumentError(
        fmt::format("'periodic' has {} entries for {} dimensions", options.periodic.size(), dimensions));
  for (int axis = 0; axis < dimensions; ++axis) {
    if (space.wraps(axis) && !(space.period(axis) > 0 && std::isfinite(space.period(axis)))) {
      throw ArgumentError(fmt::format("axis {} cannot be periodic from {} to {}", axis, space.ends(axis).low,
                                      space.ends(axis).high));
    }
  }
  return space;
}

}  // namespace

Particles::Particles(const View& positions, const Lengths& lengths) : h(lengths) {
  if (positions.rank() == 1) {
    coordinates = {positions};
    return;
  }
  if (positions.rank() != 2 || positions.shape()[1] < 1 || positions.shape()[1] > 3) {
    throw ArgumentError(
        fmt::format("the positions have shape {}, but must have (n), (n, 1), (n, 2) or (n, 3)",
                    to_string(positions.shape())));
  }
  for (std::int64_t axis = 0; axis < positions.shape()[1]; ++axis) {
    coordinates.emplace_back(positions.slice(1, axis, axis + 1).data(), positions.type(),
                             Dims{positions.shape()[0]}, Dims{positions.strides()[0]}, positions.device(),
                             false);
  }
}

class NeighborSearch::State {
 public:
  explicit State(Space given) : space(std::move(given)) {}

  void update(const Particles& sources, const std::optional<Particles>& destinations, Stream stream) {
    sources_.survey(destinations ? "sources" : "set", sources, stream);
    if (destinations) others_.survey("destinations", *destinations, stream);
    whole_ = false;
    pairs_.reset();
    separate_ = destinations.has_value();
    sources_.sort(true, stream);
    if (separate_) others_.sort(false, stream);
    first_task_ = first_task_buffer_.fitted(
        Type::i64, {groups_of(space.group, this->destinations().size()) + 1}, kernels);
    tasks_ = kernels.nothing(Type::i32, 2);
    find_tasks(false, stream);
    tasks_ = tasks_buffer_.fitted(Type::i32, {last_of(first_task_, stream), 2}, kernels);
    find_tasks(true, stream);
    wait(stream);
    whole_ = true;
  }

  std::int64_t pairs(Stream stream) {
    if (pairs_) return *pairs_;
    // One piece, since memory that is not yet filled still counts as available.
    const View both = counts_buffer_.fitted(Type::i32, Dims{2}.concat(per_task()), kernels);
    counts_ = row_of(both, 0);
    starts_ = row_of(both, 1);
    offsets = offsets_buffer_.fitted(Type::i64, {destinations().size() + 1}, kernels);
    if (!count_) count_ = kernels.compile(walk.count(), space.group);
    run(*count_, {{"pair_counts", counts_}}, stream);
    kernels.get("neighbors_offsets", space.heading("") + kOffsets)({{"first_task", first_task_},
                                                                    {"offsets", offsets},
                                                                    {"order", destinations().order},
                                                                    {"counts", counts_},
                                                                    {"starts", starts_}},
                                                                   {stream});
    return pairs_.emplace(last_of(offsets, stream));
  }

  void fill(const View& indices, Stream stream) {
    if (!fill_) fill_ = kernels.compile(walk.fill(), space.group);
    run(*fill_,
        {{"pair_counts", counts_},
         {"pair_starts", starts_},
         {"pair_offsets", offsets},
         {"pair_indices", indices}},
        stream);
    wait(stream);
  }

  void sum(const Kernel& kernel, const std::vector<View>& out, const Arguments& given, Stream stream) {
    const View sums = sums_buffer_.fitted(space.type, Dims{std::ssize(out)}.concat(per_task()), kernels);
    Arguments arguments = given;
    arguments.emplace_back("pair_sums", sums);
    run(kernel, arguments, stream);
    const Kernel totals = kernels.get(
        "neighbors_totals", space.heading("field sums: {real}[2D]\nfield out: {real}[1D]\n") + kTotals);
    for (std::int64_t term = 0; term < std::ssize(out); ++term) {
      totals({{"first_task", first_task_},
              {"order", destinations().order},
              {"sums", row_of(sums, term)},
              {"out", out[term]}},
             {stream});
    }
    wait(stream);
  }

  /// `count` is the number of elements, or with `at_least` the least.
  void check_output(const std::string& name, const View& array, Type type, std::int64_t count,
                    bool at_least = false) const {
    if (array.device() != kernels.device()) {
      throw ArgumentError(fmt::format("{} is on {}, but the search is on {}", name, to_string(array.device()),
                                      to_string(kernels.device())));
    }
    if (array.type() != type || array.rank() != 1 || array.size() < count ||
        (array.size() > count && !at_least)) {
      throw ArgumentError(fmt::format("{} is {} of shape {}, but must be {} of shape ({},){}", name,
                                      name_of(array.type()), to_string(array.shape()), name_of(type), count,
                                      at_least ? " or longer" : ""));
    }
    if (!array.writable() || (array.size() > 1 && array.strides()[0] == 0))
      throw ArgumentError(name + " is read-only");
  }

  [[nodiscard]] const Cells& sources() const { return sources_; }
  [[nodiscard]] const Cells& destinations() const { return separate_ ? others_ : sources_; }

  const Space space;
  Kernels kernels{space.options.compile};
  const Walk walk{space};
  View offsets;

 private:
  void wait(Stream stream) const { synchronize(kernels.device(), stream, kernels.options().context); }

  [[nodiscard]] Dims per_task() const {
    if (!whole_)
      throw ArgumentError("the search has no particles, since its last update failed part of the way");
    return {tasks_.shape()[0], space.group};
  }

  [[nodiscard]] std::int64_t last_of(const View& array, Stream stream) const {
    std::int64_t last = 0;
    copy(View(&last, {1}), array.slice(0, -1, array.size()), stream, kernels.options().context);
    return last;
  }

  void find_tasks(bool listing, Stream stream) {
    Arguments arguments{{"first_task", first_task_},
                        {"tasks", tasks_},
                        {"points", destinations().points},
                        {"boxes", sources_.boxes},
                        {"n", destinations().size()}};
    for (int level = kSegmentLevel; level <= kLevels; ++level)
      arguments.emplace_back(fmt::format("first{}", level), first_box(level, sources_.size()));
    for (int axis = 0; axis < 3; ++axis)
      arguments.emplace_back(fmt::format("period{}", axis),
                             space.period(std::min(axis, space.dimensions - 1)));
    const std::string text = space.heading("field points, boxes: {real}[2D]\n") +
                             fmt::format("const listing = {}\n", listing) + kTasks;
    kernels.get("neighbors_tasks", text)(arguments, {stream});
  }

  void run(const Kernel& kernel, Arguments arguments, Stream stream) const {
    arguments.insert(arguments.end(), {{"pair_sources", sources_.points},
                                       {"pair_destinations", destinations().points},
                                       {"pair_boxes", sources_.boxes},
                                       {"pair_source_order", sources_.order},
                                       {"pair_destination_order", destinations().order},
                                       {"pair_tasks", tasks_}});
    for (int level = 0; level <= kSegmentLevel + 1; ++level)
      arguments.emplace_back(fmt::format("pair_first_box{}", level), first_box(level, sources_.size()));
    for (int axis = 0; axis < space.dimensions; ++axis)
      arguments.emplace_back(fmt::format("pair_period{}", axis), space.period(axis));
    kernel(arguments, {stream});
  }

  Cells sources_{space, kernels};
  Cells others_{space, kernels};
  bool separate_ = false;
  bool whole_ = false;
  std::optional<std::int64_t> pairs_;
  std::optional<Kernel> count_;
  std::optional<Kernel> fill_;
  View first_task_;
  View tasks_;
  View counts_;
  View starts_;
  Buffer first_task_buffer_;
  Buffer tasks_buffer_;
  Buffer counts_buffer_;
  Buffer offsets_buffer_;
  Buffer sums_buffer_;
};

NeighborSearch::NeighborSearch(const Particles& sources, const std::optional<Particles>& destinations,
                               const NeighborOptions& options, Stream stream)
    : state_(std::make_shared<State>(space_for(sources, options))) {
  update(sources, destinations, stream);
}

void NeighborSearch::update(const Particles& sources, const std::optional<Particles>& destinations,
                            Stream stream) {
  state_->update(sources, destinations, stream);
}

View NeighborSearch::source_order() const { return state_->sources().order.read_only(); }
View NeighborSearch::destination_order() const { return state_->destinations().order.read_only(); }
std::int64_t NeighborSearch::pairs(Stream stream) { return state_->pairs(stream); }

NeighborLists NeighborSearch::lists(Stream stream) {
  const std::int64_t count = pairs(stream);
  const Kernels& kernels = state_->kernels;
  NeighborLists lists{allocate(Type::i64, state_->offsets.size(), kernels, "the lists' offsets need"),
                      allocate(Type::i32, count, kernels,
                               fmt::format("a sum stores no list, but these lists of {} pairs need", count))};
  lists_into(lists.offsets, lists.indices, stream);
  return lists;
}

void NeighborSearch::lists_into(const View& offsets, const View& indices, Stream stream) {
  state_->check_output("'offsets'", offsets, Type::i64, state_->destinations().size() + 1);
  state_->check_output("'indices'", indices, Type::i32, pairs(stream), true);
  if (overlap(offsets, indices)) throw ArgumentError("'offsets' overlaps 'indices'");
  copy(offsets, state_->offsets, stream, state_->kernels.options().context);
  state_->fill(indices, stream);
}

const Pair& NeighborSearch::pair() const { return state_->walk.pair(); }

NeighborSum NeighborSearch::sum(const std::vector<Expr>& terms) const {
  if (terms.empty()) throw ProgramError("a sum over neighbours needs a term");
  // The terms' indices are the caller's, so they are checked unless the caller says not to.
  const bool checked = state_->space.options.compile.schedule.check_indices.value_or(true);
  return {state_, state_->kernels.compile(state_->walk.sum(terms), state_->space.group, checked),
          terms.size()};
}

std::vector<Array> NeighborSum::operator()(const Arguments& arguments, Stream stream) const {
  std::vector<Array> out(terms_);
  for (Array& array : out) {
    array =
        Array::empty(search_->space.type, {search_->destinations().size()},
                     {.device = search_->kernels.device(), .context = search_->kernels.options().context});
  }
  into({out.begin(), out.end()}, arguments, stream);
  return out;
}

void NeighborSum::into(const std::vector<View>& out, const Arguments& arguments, Stream stream) const {
  if (out.size() != terms_)
    throw ArgumentError(fmt::format("there are {} outputs for {} terms", out.size(), terms_));
  for (std::size_t i = 0; i < out.size(); ++i) {
    search_->check_output(fmt::format("output {}", i), out[i], search_->space.type,
                          search_->destinations().size());
    for (std::size_t other = 0; other < i; ++other) {
      if (overlap(out[i], out[other]))
        throw ArgumentError(fmt::format("output {} overlaps output {}", i, other));
    }
  }
  search_->sum(kernel_, out, arguments, stream);
}

}  // namespace stencilc
