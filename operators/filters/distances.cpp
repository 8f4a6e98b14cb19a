#include <fmt/format.h>

#include <cmath>

#include "filters/arguments.hpp"

namespace stencilc::filters {
namespace {

/// The cells of a row that one thread of a GPU takes in a chamfer sweep.
constexpr i64 kChamferSegment = 8;

/// One transform. It works in the outputs where they are dense and in C order, and else copies to them at the
/// end.
class Transform {
 public:
  Transform(const View& input, const Nearest& outputs, Type type, const std::vector<double>& sampling,
            const RunOptions& options)
      : input_(with_an_axis(input)), outputs_(outputs), executor_(input.device(), options) {
    check_input("input", input);
    const auto check = [&](std::string_view name, const std::optional<View>& array, Type own,
                           const Dims& shape) {
      if (!array) return;
      check_output(name, *array, input, shape);
      if (array->type() != own)
        throw ArgumentError(
            fmt::format("'{}' must have the type {}, not {}", name, name_of(own), name_of(array->type())));
    };
    check("distances", outputs.distances, type, input.shape());
    check("indices", outputs.indices, Type::i32,
          outputs.indices ? Dims{input.rank()}.concat(input.shape()) : Dims());
    if (!sampling.empty() && std::ssize(sampling) != input.rank())
      throw ArgumentError(
          fmt::format("an array of {} axes cannot have {} samplings", input.rank(), sampling.size()));
    space_ = {input_.rank(), input_.size()};
    for (int axis = input_.rank() - 1, shift = 0; axis >= 0; --axis) {
      const i64 size = input_.shape()[axis];
      const int bits = static_cast<int>(std::bit_width(static_cast<u64>(std::max<i64>(size, 1) - 1)));
      if (size > INT32_MAX)
        throw ArgumentError(fmt::format("an axis of {} cells is too long for indices of i32", size));
      space_.size[axis] = size;
      space_.shift[axis] = shift;
      space_.mask[axis] = (u64{1} << bits) - 1;
      space_.sampling[axis] = sampling.empty() ? 1 : sampling[axis];
      if (!std::isfinite(space_.sampling[axis]))
        throw ArgumentError(fmt::format("a sampling cannot be {}", space_.sampling[axis]));
      shift += bits;
    }
    if (outputs.distances) distances_ = dense(*outputs.distances);
    if (outputs.indices && outputs.indices->size() > 0) indices_ = dense(*outputs.indices);
  }

  /// `empty` is as for `SweepLines`.
  void euclidean(double empty, bool with_indices) {
    u64* const sites =
        distances_ ? static_cast<u64*>(distances_->data()) : executor_.scratch<u64>(space_.cells);
    seed(nullptr, sites, kernels::kNoSite);
    if (space_.rank > 1)
      executor_.run(kernels::SweepColumns{space_, sites}, space_.cells / space_.size[0],
                    2.0 * static_cast<double>(space_.size[0]));
    // A GPU has a thread and a stack for each line, so the stacks take one entry for each cell on every axis.
    u64* const shared_stacks = executor_.gpu() ? executor_.scratch<u64>(space_.cells) : nullptr;
    for (int axis = std::min(space_.rank - 1, 1); axis < space_.rank; ++axis) {
      const i64 length = space_.size[axis];
      const i64 lines = space_.cells / length;
      const double cycles = 25.0 * static_cast<double>(length);
      kernels::SweepLines job{
          space_, axis, sites, shared_stacks, 1, lines, with_indices ? indices() : nullptr, empty};
      if (!executor_.gpu()) {
        job.stacks = executor_.scratch<u64>(executor_.workers(lines, cycles) * length);
        job.stack_pitch = length;
        job.stack_step = 1;
      }
      executor_.run(job, lines, cycles);
    }
  }

  void chamfer(const Placed& cube, bool with_indices) {
    const int last = space_.rank - 1;
    const Dims strides = dense_strides(input_.shape());
    std::vector<kernels::Neighbor> neighbors;
    bool linked = false;
    cube.for_each_cell([&](i64 entry, const Dims& index) {
      if (entry >= cube.shape.product() / 2) return;
      kernels::Neighbor own{0, index[last] - 1};
      for (int axis = 0; axis <= last; ++axis) {
        own.offset += (index[axis] - 1) * strides[axis];
        if (axis < last) (index[axis] == 0 ? own.below : own.above) |= (index[axis] != 1 ? 1U : 0U) << axis;
      }
      if ((own.below | own.above) == 0) {
        linked = true;
      } else {
        neighbors.push_back(own);
      }
    });
    auto* const steps = distances_ ? static_cast<kernels::u32*>(distances_->data())
                                   : executor_.scratch<kernels::u32>(space_.cells);
    u64* const sites = with_indices && indices_ ? executor_.scratch<u64>(space_.cells) : nullptr;
    seed(steps, sites, 0);
    const i64 width = space_.size[last];
    const i64 segment = executor_.gpu() && last > 0 ? kChamferSegment : width;
    i64 fronts = divide_up(width, segment);
    for (int axis = 0; executor_.gpu() && axis < last; ++axis)
      fronts += (space_.size[axis] - 1) << (last - axis);
    kernels::Chamfer job{space_, steps, sites,  executor_.table(neighbors), std::ssize(neighbors),
                         linked, 1,     segment};
    for (const i64 direction : {1, -1}) {
      job.direction = direction;
      // The cost is given as 0, so that a CPU runs all rows on one thread, and therefore in order.
      for (job.front = 0; job.front < fronts; ++job.front) executor_.run(job, space_.cells / width, 0);
    }
    if (sites != nullptr) write_indices(sites);
  }

  void try_every_site(Norm norm) {
    if (!indices_) return;
    const View near_true = executor_.scratch(Type::boolean, input_.shape());
    binary_dilation(input_, near_true, {Dims::filled(space_.rank, 3)}, {.run = executor_.options()});
    u64* const sites = executor_.scratch<u64>(space_.cells);
    seed(nullptr, sites, kernels::kNoSite);
    u64* const list = executor_.zeros(space_.cells + kernels::kBatch);
    u64* const listed = executor_.zeros(1);
    executor_.run(kernels::ListSites{sites, static_cast<const bool*>(near_true.data()), list, listed},
                  space_.cells, 0);
    const auto count = static_cast<i64>(executor_.fetch(listed));
    executor_.run(
        kernels::TrySites{space_, sites, list, count, norm == Norm::euclidean, norm != Norm::chessboard},
        space_.cells, static_cast<double>(count));
    write_indices(sites);
  }

  void finish() const {
    for (const auto& [wanted, own] :
         {std::pair(outputs_.distances, distances_), std::pair(outputs_.indices, indices_)}) {
      if (own && own->data() != wanted->data()) executor_.copy(with_an_axis(*wanted), *own);
    }
  }

 private:
  View dense(const View& array) {
    const View own = with_an_axis(array);
    const bool usable = own.strides() == dense_strides(own.shape()) && !overlap(own, input_);
    return usable ? own : executor_.scratch(own.type(), own.shape());
  }
  [[nodiscard]] kernels::i32* indices() const {
    return indices_ ? static_cast<kernels::i32*>(indices_->data()) : nullptr;
  }
  void seed(kernels::u32* steps, u64* sites, u64 unknown) const {
    executor_.run(kernels::Seed{grid_of(input_), space_, steps, sites, unknown}, space_.cells, 1.5);
  }
  void write_indices(const u64* sites) const {
    executor_.run(kernels::WriteIndices{space_, sites, indices()}, space_.cells, 4);
  }

  View input_;
  const Nearest& outputs_;
  Executor executor_;
  kernels::Space space_{};
  std::optional<View> distances_;
  std::optional<View> indices_;
};

}  // namespace

void euclidean_distances(const View& input, const Nearest& outputs, const std::vector<double>& sampling,
                         const RunOptions& options) {
  Transform transform(input, outputs, Type::f64, sampling, options);
  if (input.size() == 0) return;
  transform.euclidean(0, true);
  transform.finish();
}

void chamfer_distances(const View& input, const Nearest& outputs, const Window& structure,
                       const RunOptions& options) {
  Transform transform(input, outputs, Type::i32, {}, options);
  const Placed cube = place_cube(structure, input.rank());
  if (!std::ranges::is_sorted(cube.axes))
    throw ArgumentError("the structure's axes must be in the array's order");
  if (input.size() == 0) return;
  transform.chamfer(cube, true);
  transform.finish();
}

void exhaustive_distances(const View& input, const Nearest& outputs, Norm norm,
                          const std::vector<double>& sampling, const RunOptions& options) {
  const bool euclidean = norm == Norm::euclidean;
  Transform transform(input, outputs, euclidean ? Type::f64 : Type::u32,
                      euclidean ? sampling : std::vector<double>(), options);
  if (input.size() == 0) return;
  // The distances themselves are those that the fast transforms find.
  if (outputs.distances && euclidean) transform.euclidean(std::numeric_limits<double>::max(), false);
  if (outputs.distances && !euclidean) {
    const Window cube = binary_structure(input.rank(), norm == Norm::taxicab ? 1 : input.rank());
    transform.chamfer(place_cube(cube, input.rank()), false);
  }
  transform.try_every_site(norm);
  transform.finish();
}

}  // namespace stencilc::filters
