#include "filters/sweep.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

namespace stencilc::filters {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
constexpr i64 kShortRow = 8;
constexpr i64 kMostChannels = 32;

/// The bits of a number that has been converted to a type.
u64 bits_as(Type type, long double value) {
  return visit_type(type, [&]<class T>(T) {
    using Own = std::conditional_t<std::is_same_v<T, std::uint64_t>, u64, T>;
    const Own cell =
        holds(type, value) ? static_cast<Own>(value) : kernels::convert<Own>(static_cast<double>(value));
    u64 bits = 0;
    std::memcpy(&bits, &cell, sizeof cell);
    return bits;
  });
}

double as_double(Type type, u64 bits) {
  return visit_type(type, [&]<class T>(T cell) {
    std::memcpy(&cell, &bits, sizeof cell);
    return static_cast<double>(cell);
  });
}

}  // namespace

Reach Stage::reach(int axis) const {
  for (const Pass& pass : passes) {
    if (axis >= 0 && pass.window.shape[axis] > 1)
      return {pass.window.shape[axis], pass.window.center[axis], pass.modes[axis]};
  }
  return {};
}

kernels::IntegerRange range_of(Type type) {
  const double count = is_float(type) ? 0 : std::ldexp(1, 8 * size_of(type));
  return {is_signed_integer(type) ? -count / 2 : 0, count};
}

bool holds(Type type, long double value) {
  if (type == Type::f32) return std::isnan(value) || static_cast<float>(value) == value;
  if (type == Type::f64) return std::isnan(value) || static_cast<double>(value) == value;
  const auto [least, count] = range_of(type);
  return value >= least && value < least + (type == Type::boolean ? 2 : count) && value == std::trunc(value);
}

Contents contents_of(const Sweep& sweep, const Stage& stage) {
  const Type input = sweep.in.type();
  const Operation operation = stage.passes.empty() ? Operation::minimum : stage.passes[0].operation;
  bool has_constant = false;
  for (int axis = 0; axis < sweep.in.rank(); ++axis)
    has_constant = has_constant || stage.reach(axis).mode == BorderMode::constant;
  long double constant = has_constant ? sweep.constant : 0;
  // Like SciPy, these first give the constant the input's type.
  if (!stage.separable() && operation >= Operation::minimum && !holds(input, constant))
    constant = as_double(input, bits_as(input, constant));

  Contents contents{.keyed = stage.passes.empty() || stage.passes[0].picks()};
  if (contents.keyed && input == sweep.out.type() && holds(input, constant)) contents.type = input;
  if (is_signed_integer(contents.type)) contents.flip = u64{1} << (8 * size_of(contents.type) - 1);
  if (operation == Operation::maximum) contents.flip = ~contents.flip;
  contents.fill = bits_as(contents.type, constant);
  return contents;
}

i64 Frame::batch() const {
  i64 count = 1;
  for (const Axis& axis : outer) count *= axis.size;
  return count;
}

i64 Frame::planes(const Stage& stage) const {
  i64 count = 1;
  for (const Axis& axis : outer) count *= stage.reach(axis.number).size;
  return count;
}

Dims Frame::buffer_strides(const Stage& stage, i64 pitch, i64 plane) const {
  Dims strides = Dims::filled(Dims::kCapacity, 0);
  if (x.number >= 0) strides[x.number] = channels;
  if (y.number >= 0) strides[y.number] = pitch;
  for (const Axis& axis : outer) {
    if (axis.number >= 0) strides[axis.number] = plane;
    plane *= stage.reach(axis.number).size;
  }
  return strides;
}

Frame frame_of(const Sweep& sweep, bool plain_rows) {
  // The window's size along an axis, or 0 if none lies along it.
  const auto window = [&](int axis) {
    i64 size = 0;
    for (const Stage& stage : sweep.stages) {
      for (const Pass& pass : stage.passes) {
        if (axis >= 0 && (pass.axis == axis || pass.window.shape[axis] > 1))
          size = std::max<i64>(size, pass.window.shape[axis]);
      }
    }
    return size;
  };
  std::vector<Axis> axes;
  const Dims order = slowest_first(sweep.in);
  for (int i = order.size() - 1; i >= 0; --i) {
    const int number = static_cast<int>(order[i]);
    const Axis own{sweep.in.shape()[number], sweep.in.strides()[number], sweep.out.strides()[number],
                   window(number) > 0 ? number : -1};
    if (own.number < 0 && own.size == 1) continue;
    if (Axis* last = axes.empty() ? nullptr : &axes.back();
        last != nullptr && own.number < 0 && last->number < 0 && own.from == last->size * last->from &&
        own.to == last->size * last->to) {
      last->size *= own.size;
    } else {
      axes.push_back(own);
    }
  }

  Frame frame;
  const auto take = [&](std::vector<Axis>::iterator axis) {
    if (axis == axes.end()) return Axis();
    const Axis own = *axis;
    axes.erase(axis);
    return own;
  };
  const auto widest = [&] {
    return std::ranges::max_element(axes, {}, [&](const Axis& axis) { return window(axis.number); });
  };
  const auto first_with = [&](auto suits) { return std::ranges::find_if(axes, suits); };
  if (plain_rows) {
    frame.x = take(
        first_with([&](const Axis& axis) { return 4 * window(axis.number) >= window(widest()->number); }));
  } else if (axes.size() > 1 && axes[0].number < 0 && axes[0].size <= kMostChannels && axes[0].from == 1 &&
             axes[0].to == 1 && axes[1].from == axes[0].size && axes[1].to == axes[0].size) {
    frame.channels = take(axes.begin()).size;
    frame.x = take(axes.begin());
  } else {
    const auto long_enough = first_with([](const Axis& axis) { return axis.size >= kShortRow; });
    frame.x = take(long_enough != axes.end() ? long_enough : axes.begin());
  }
  frame.y = take(widest());
  frame.outer = std::move(axes);
  return frame;
}

TapList taps_of(const Pass& pass, const Dims& strides, Type input) {
  TapList taps;
  pass.window.for_each_cell([&](i64 entry, const Dims& index) {
    double weight = pass.weights.empty() ? 0 : pass.weights[entry];
    if (pass.operation == Operation::correlate) {
      if (!(std::abs(weight) > kEpsilon)) return;
    } else if (!pass.weights.empty() && !taps.offsets.empty()) {
      // SciPy adds all heights but the first in the input's type.
      if (input == Type::f32) weight = static_cast<float>(weight);
      if (!is_float(input)) weight = std::fmod(std::trunc(weight), range_of(input).count);
    }
    i64 offset = 0;
    for (int axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
    taps.offsets.push_back(offset);
    if (!pass.weights.empty()) taps.weights.push_back(weight);
  });
  if (pass.picks() && !std::ranges::is_sorted(taps.offsets)) std::ranges::sort(taps.offsets);
  return taps;
}

std::vector<kernels::Run> runs_of(const std::vector<i64>& offsets, i64 step) {
  std::vector<kernels::Run> runs;
  for (const i64 offset : offsets) {
    if (runs.empty() || runs.back().offset + runs.back().length * step != offset) runs.push_back({offset, 0});
    ++runs.back().length;
  }
  return runs;
}

int symmetry_of(std::span<const double> weights) {
  for (const int sign : {1, -1}) {
    bool pairs = weights.size() % 2 == 1;
    for (std::size_t i = 0; pairs && i < weights.size() / 2; ++i)
      pairs = !(std::abs(weights[i] - sign * weights[weights.size() - 1 - i]) > kEpsilon);
    if (pairs) return sign;
  }
  return 0;
}

void check_buffer(const Stage& stage, double cells) {
  if (cells < 0x1p29) return;
  throw ArgumentError(fmt::format("a window of shape {} is too large: a tile would have {:.3g} cells",
                                  to_string(stage.passes.at(0).window.shape), cells));
}

}  // namespace stencilc::filters
