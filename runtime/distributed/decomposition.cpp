#include "distributed/decomposition.hpp"

#include <fmt/format.h>

#include <limits>

#include "plan/problem.hpp"

namespace stencilc {
namespace {

/// The cells of the largest part, and of its halos. A cut across the fastest axis leaves short rows.
double cost_of(const Dims& shape, const Dims& split, Layout layout) {
  constexpr double kLayers = 8;
  double cells = 1;
  double overhead = 1;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const auto length =
        static_cast<double>(std::max<std::int64_t>(plan::ceil_div(shape[axis], split[axis]), 1));
    const int slower = layout == Layout::f ? shape.size() - 1 - axis : axis;
    const double weight = slower == shape.size() - 1 ? 4 : 1 + 0.25 * slower;
    cells *= length;
    overhead += weight * static_cast<double>(std::min<std::int64_t>(split[axis] - 1, 2)) *
                std::min(kLayers / length, 1.0);
  }
  return cells * overhead;
}

/// The best way to fill in the zeros so that their product is `ranks`. Empty if there is none.
Dims best_split(const Dims& shape, Dims split, std::int64_t ranks, Layout layout) {
  std::int64_t* const open = std::ranges::find(split, 0);
  if (open == split.end()) return ranks == 1 ? split : Dims();
  Dims best;
  for (*open = ranks; *open > 0; --*open) {
    const Dims found = ranks % *open == 0 ? best_split(shape, split, ranks / *open, layout) : Dims();
    if (!found.empty() && (best.empty() || cost_of(shape, found, layout) < cost_of(shape, best, layout)))
      best = found;
  }
  return best;
}

}  // namespace

Decomposition::Decomposition(const Dims& shape, const DecompositionOptions& options)
    : shape_(shape), grid_(shape), first_(Dims::filled(shape.size(), 0)), options_(options) {
  if (shape.empty() || shape.size() > kMaxRank)
    throw ArgumentError(
        fmt::format("a grid has 1 to {} axes, so its shape cannot be {}", kMaxRank, to_string(shape)));
  std::ignore = View(nullptr, Type::u8, shape);  // It checks the sizes.
  const Dims given = options.split.empty() ? Dims::filled(shape.size(), 0) : options.split;
  std::int64_t left = communicator().size();
  bool fits = given.size() == shape.size();
  for (const std::int64_t count : given) {
    fits = fits && count >= 0 && left % std::max<std::int64_t>(count, 1) == 0;
    if (fits && count > 0) left /= count;
  }
  options_.split = fits ? best_split(shape, given, left, options.layout) : Dims();
  if (options_.split.empty()) {
    throw ArgumentError(fmt::format(
        "the split {} must have an entry for each axis of {}, and their product must be the {} rank{}",
        to_string(given), to_string(shape), communicator().size(), communicator().size() == 1 ? "" : "s"));
  }
}

Dims Decomposition::end(std::optional<int> rank, int side) const {
  if (rank && (*rank < 0 || *rank >= communicator().size()))
    throw ArgumentError(fmt::format("there is no rank {} among {}", *rank, communicator().size()));
  Dims place = unravel(rank.value_or(communicator().rank()), split());
  for (int axis = 0; axis < place.size(); ++axis) {
    const std::int64_t before = place[axis] + side;
    const std::int64_t cut =
        before * (grid_[axis] / split()[axis]) + std::min(before, grid_[axis] % split()[axis]);
    // The part that has the last cell also has the face beyond it.
    place[axis] = before > 0 && cut == grid_[axis]
                      ? shape_[axis]
                      : std::clamp<std::int64_t>(cut - first_[axis], 0, shape_[axis]);
  }
  return place;
}

Decomposition Decomposition::within(const Sides<Dims>& box) const {
  bool fits = box.low.size() == shape_.size() && box.high.size() == shape_.size();
  for (int axis = 0; fits && axis < shape_.size(); ++axis)
    fits = box.low[axis] >= 0 && box.low[axis] <= box.high[axis] &&
           box.high[axis] <= shape_[axis] + (first_[axis] + shape_[axis] == grid_[axis] ? 1 : 0);
  if (!fits) {
    throw ArgumentError(fmt::format("the box from {} to {} does not lie in the grid {}", to_string(box.low),
                                    to_string(box.high), to_string(shape_)));
  }
  Decomposition parts = *this;
  parts.shape_ = runtime::Brick{box.low, box.high}.shape();
  for (int axis = 0; axis < shape_.size(); ++axis) parts.first_[axis] += box.low[axis];
  return parts;
}

Decomposition Decomposition::stacked(std::int64_t rows) const {
  Decomposition parts(Dims{rows}.concat(grid_), {Dims{1}.concat(split()), layout(), communicator()});
  parts.shape_ = Dims{rows}.concat(shape_);
  parts.first_ = Dims{0}.concat(first_);
  return parts;
}

Dims Decomposition::part_shape() const { return runtime::brick_of(*this).shape(); }

View Decomposition::part_of(const View& whole) const {
  if (whole.rank() < shape_.size() || whole.shape().sub(0, shape_.size()) != shape_) {
    throw ArgumentError(fmt::format("the array has shape {}, but the grid has shape {}",
                                    to_string(whole.shape()), to_string(shape_)));
  }
  return whole.box(low(), high());
}

std::optional<Array> Decomposition::gather(const View& part, const Context& context) const {
  const Dims whole_shape = runtime::agree_on_parts("the array", part, *this);
  mpi::Transport& transport = *communicator().state().transport;
  const auto bytes = [](const View& dense) { return dense.size() * size_of(dense.type()); };
  std::optional<Array> whole;
  Array buffer;
  communicator().together([&] {
    if (transport.rank == 0) whole = Array::empty(part.type(), whole_shape);
    std::int64_t largest = part.size();
    for (int rank = 0; whole && rank < transport.size; ++rank)
      largest = std::max(largest, whole->box(low(rank), high(rank)).size());
    buffer = Array::empty(part.type(), {largest});
    copy(View(buffer.data(), part.type(), part.shape()), part, {}, context);
  });
  if (!whole) {
    transport.send(buffer.data(), bytes(buffer), 0);
    transport.wait();
    return whole;
  }
  for (int rank = 0; rank < transport.size; ++rank) {
    const View place = whole->box(low(rank), high(rank));
    const View dense(buffer.data(), part.type(), place.shape());
    if (rank > 0) transport.receive(dense.data(), bytes(dense), rank);
    transport.wait();
    copy(place, dense);
  }
  return whole;
}

std::string runtime::facts_of(const Decomposition& parts) {
  return to_string(parts.shape()) + to_string(parts.split()) + (parts.layout() == Layout::f ? "f" : "c");
}

Dims runtime::agree_on_parts(const std::string& name, const View& part, const Decomposition& parts) {
  const int rank = parts.shape().size();
  Dims whole;
  parts.communicator().together([&] {
    if (part.rank() < rank || part.shape().sub(0, rank) != parts.part_shape()) {
      throw ArgumentError(fmt::format("{} has shape {}, but this part of the grid {} has shape {}", name,
                                      to_string(part.shape()), to_string(parts.shape()),
                                      to_string(parts.part_shape())));
    }
    whole = parts.shape().concat(part.shape().sub(rank, part.rank()));
  });
  parts.communicator().state().agree(
      nullptr, false, fmt::format("{}{}{}", facts_of(parts), to_string(whole), name_of(part.type())),
      fmt::format("the grid, or the type or components of {}", name));
  return whole;
}

}  // namespace stencilc
