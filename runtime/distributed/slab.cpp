#include "distributed/slab.hpp"

namespace stencilc::runtime {
namespace {

/// A slab below this share of its part costs too little to be worth more code.
constexpr std::int64_t kPartPerSmallSlab = 100;

/// The axes lie as the part's do, unless a cut would leave short rows.
Dims order_in(const GridWindow& window, Dims order) {
  const auto thinnest = static_cast<int>(std::ranges::min_element(window.shape) - window.shape.begin());
  const auto is_spatial = [&](std::int64_t axis) { return axis < window.shape.size(); };
  std::int64_t* const thin = std::ranges::find(order, thinnest);
  if (std::none_of(thin + 1, order.end(), is_spatial) && window.shape[thinnest] < window.whole[thinnest])
    std::rotate(std::ranges::find_if(order, is_spatial), thin, thin + 1);
  return order;
}

/// A rank's part of a movie, with the shape of a window. Only the cells that it wants are really there.
View movie_around(const View& part, const GridWindow& window, const Dims& first) {
  const Dims wanted = window.in_arrays(window.wanted).low;
  Dims shape = part.shape();
  std::int64_t elements = 0;
  for (int axis = 0; axis < first.size(); ++axis) {
    shape[axis + 1] = window.shape[axis];
    elements += (window.wanted.low[axis] - first[axis] - wanted[axis]) * part.strides()[axis + 1];
  }
  char* const data = static_cast<char*>(part.data());
  return {part.size() == 0 ? data : data + elements * size_of(part.type()), part.type(), shape,
          part.strides(), part.device()};
}

}  // namespace

Slab::Slab(const Rank& rank, const Compiled& program, const Windows& windows, const GridWindow& window,
           std::int64_t depth, const Homes& homes, Stream stream)
    : program_(program.canonical), window_(window), arrays_(rank.arrays), origins_(arrays_.size()) {
  const Options& options = rank.options;
  const Device device = Device::of(options.target);
  const auto name_of = [&](std::size_t field) { return program.canonical.fields[field].decl->name; };
  for (std::size_t field = 0; field < arrays_.size(); ++field) {
    View& array = arrays_[field];
    if (array.rank() == 0) continue;
    if (rank.locality.movies.contains(name_of(field))) {
      array = movie_around(array, window, rank.parts.low());
      continue;
    }
    const Brick cells = window.in_arrays(cells_of(rank.whole, static_cast<int>(field)));
    origins_[field] = cells.low;
    const Dims shape = cells.shape().concat(array.shape().sub(window.shape.size(), array.rank()));
    const Array& memory = held_[name_of(field)] =
        Array::zeros(array.type(), {shape.product()}, {.device = device, .context = options.context});
    const Dims& order = rank.orders[field];
    array =
        View(memory.data(), array.type(), shape,
             plan::strides_in_order(shape, window.halo_steps > 0 ? order : order_in(window, order)), device);
  }
  // It is planned as for a long run. Rotating a slab's arrays costs nothing, since the results need not end
  // up in any particular one.
  runners_.push_back(windows.runner(window, arrays_, rank.whole, kManySteps, {stream}, spares_));
  if (window.shape.product() > rank.parts.part_shape().product() / kPartPerSmallSlab)
    narrow(rank, windows, depth, stream);

  const Runner& runner = *runners_[0];
  returns_.assign(homes.size(), std::vector<std::vector<Transfer>>(runner.period()));
  for (int field = 0; field < std::ssize(arrays_); ++field) {
    // Outside those cells, arrays that rotate hold another field's values.
    const Brick cells = origins_[field].empty() ? Brick{{0}, {0}} : window.wanted.within(rank.written(field));
    if (cells.empty()) continue;
    const Brick from = window.in_arrays(cells).from(origins_[field]);
    const Brick to = cells.from(rank.held(field).low);
    for (std::size_t pass = 0; pass < homes.size(); ++pass) {
      for (int own = 0; own < runner.period(); ++own) {
        returns_[pass][own].emplace_back(Transfer::Kind::copy, homes[pass][field].box(to.low, to.high),
                                         runner.array(name_of(field), own).box(from.low, from.high),
                                         options.threads, options.context);
      }
    }
  }
}

void Slab::narrow(const Rank& rank, const Windows& windows, std::int64_t depth, Stream stream) {
  const analysis::Margin all = windows.halos(depth).window;
  for (std::int64_t left = depth - 1; left > 0; --left) {
    const analysis::Margin needed = windows.halos(left).window;
    GridWindow narrower = window_;
    for (int axis = 0; axis < window_.shape.size(); ++axis) {
      narrower.clip.low[axis] += all.low[axis] - needed.low[axis];
      narrower.clip.high[axis] += all.high[axis] - needed.high[axis];
    }
    runners_.push_back(windows.runner(narrower, arrays_, rank.whole, kManySteps, {stream}, spares_));
  }
  // They take turns on one set of arrays, so all must rotate them alike.
  const Executable& first = runners_[0]->executable();
  if (std::ranges::any_of(runners_, [&](const auto& runner) {
        const Executable& own = runner->executable();
        return own.staged != first.staged ||
               !std::ranges::equal(own.source.buffers.rotations, first.source.buffers.rotations, {},
                                   &plan::Rotation::slots, &plan::Rotation::slots);
      }))
    runners_.resize(1);
}

void Slab::take_steps(std::int64_t first_step, std::int64_t steps) const {
  const auto runner_for = [&](std::int64_t step) -> Runner& {
    return *runners_[std::max<std::int64_t>(std::ssize(runners_) - steps + step, 0)];
  };
  runner_for(0).begin();
  for (std::int64_t step = 0; step < steps; ++step)
    runner_for(step).take_stretch({step, 1, first_step + step}, 0);
}

View Slab::place_of(int field, const Brick& cells, int steps) const {
  const Brick own = window_.in_arrays(cells).from(origins_[field]);
  return runners_[0]->array(program_.fields[field].decl->name, steps).box(own.low, own.high);
}

void Slab::give_back(std::int64_t passes, std::int64_t steps, Stream stream) const {
  for (const Transfer& transfer : returns_[passes % std::ssize(returns_)][steps % runners_[0]->period()])
    transfer(stream);
}

std::int64_t Slab::bytes() const {
  std::int64_t total = 0;
  for (const OwnedArrays* arrays : {&held_, &spares_}) {
    for (const auto& [name, array] : *arrays) total += array.size() * size_of(array.type());
  }
  return total;
}

}  // namespace stencilc::runtime
