#include "stencilc/stencil.hpp"

#include <fmt/format.h>

#include <map>
#include <mutex>

#include "lock.hpp"
#include "stencilc/border.hpp"

namespace stencilc {
namespace {

constexpr std::array<std::string_view, 6> kModeNames = {"constant",  "wrap", "reflect",
                                                        "symmetric", "edge", "zero_outside"};

/// Reversing the C order reverses every axis.
Weights flipped(const Weights& weights) {
  return Weights::from(weights.shape(), {weights.values().rbegin(), weights.values().rend()});
}

Weights conjugated(const Weights& weights) {
  std::vector<Expr> values = weights.values();
  for (Expr& value : values) value = conj(value);
  return Weights::from(weights.shape(), std::move(values));
}

bool folds(StencilMode mode) {
  return mode == StencilMode::reflect || mode == StencilMode::symmetric || mode == StencilMode::edge;
}

/// For the modes that wrap or fold.
BorderMode border_mode(StencilMode mode) { return static_cast<BorderMode>(static_cast<int>(mode) + 1); }

Array result_for(const View& x, const Context& context) {
  return Array::empty_like(View(nullptr, Stencil::result_type(x.type()), x.shape(), x.strides()), x.device(),
                           context);
}

}  // namespace

Type Stencil::result_type(Type input) {
  return !is_integer(input) && input != Type::boolean ? input : size_of(input) < 4 ? Type::f32 : Type::f64;
}

StencilMode parse_stencil_mode(std::string_view name) {
  const auto* found = std::ranges::find(kModeNames, name);
  if (found == kModeNames.end())
    throw ArgumentError(
        fmt::format("unknown mode '{}'; the modes are {}", name, fmt::join(kModeNames, ", ")));
  return static_cast<StencilMode>(found - kModeNames.begin());
}

class Stencil::State {
 public:
  State(std::vector<Weights> factors, StencilOptions options)
      : factors_(std::move(factors)), options_(std::move(options)) {
    for (const Weights& factor : factors_) shape_ = shape_.concat(factor.shape());
    const int rank = shape_.size();
    if (rank < 1 || rank > kMaxRank)
      throw ArgumentError(fmt::format("weights have 1 to {} axes, not {}", kMaxRank, rank));
    Dims& center = options_.center;
    for (int axis = center.empty() ? 0 : rank; axis < rank; ++axis) center.push_back(shape_[axis] / 2);
    bool inside = center.size() == rank;
    for (int axis = 0; inside && axis < rank; ++axis)
      inside = center[axis] >= 0 && center[axis] < shape_[axis];
    if (!inside)
      throw ArgumentError(
          fmt::format("the centre {} is outside weights of shape {}", to_string(center), to_string(shape_)));
    std::vector<StencilMode>& modes = options_.modes;
    if (modes.size() == 1) modes.resize(rank, StencilMode(modes[0]));
    if (std::ssize(modes) != rank)
      throw ArgumentError(
          fmt::format("weights with {} axes take 1 or {} modes, not {}", rank, rank, modes.size()));
    for (int axis = 0; options_.convolve && axis < rank; ++axis)
      center[axis] = shape_[axis] - 1 - center[axis];
    options_.compile.lazy = true;
    store(factors_);
  }

  void set_weights(const std::vector<Weights>& factors) {
    if (!options_.runtime_weights)
      throw ArgumentError("these weights are part of the code; make the Stencil with runtime_weights");
    if (!std::ranges::equal(factors, factors_, {}, &Weights::shape, &Weights::shape)) {
      throw ArgumentError(
          fmt::format("the new weights must have the old ones' shape, {}", to_string(shape_)));
    }
    store(factors);
  }

  /// The adjoint's core is the flipped table, with zeros outside wherever the mode does not wrap.
  [[nodiscard]] Program program(Type input, Type output, int rank, bool adjoint) const {
    const Type type = Stencil::result_type(input) == input ? input : output;
    if (!is_float(part_type(type)))
      throw ArgumentError(
          fmt::format("a Stencil's result for {} is of floats, not of {}", name_of(input), name_of(type)));
    const int batch = rank - shape_.size();
    if (batch < 0 || rank > kMaxRank) {
      throw ArgumentError(fmt::format("weights of shape {} take arrays of {} to {} axes, not {}",
                                      to_string(shape_), shape_.size(), kMaxRank, rank));
    }
    const Field x("x", {.type = input, .rank = rank});
    const Field y("y", {.type = type, .rank = rank});
    std::vector<Sides<Border>> borders(rank, Border(BorderMode::constant));
    Expr valid = Expr(1) == 1;
    for (int axis = 0; axis < shape_.size(); ++axis) {
      const StencilMode mode = options_.modes[axis];
      if (mode == StencilMode::wrap || (!adjoint && folds(mode)))
        borders[batch + axis] = Border(border_mode(mode));
      if (mode != StencilMode::zero_outside) continue;
      const Expr at = index(batch + axis);
      valid = valid && at >= options_.center[axis] &&
              at < extent(batch + axis) - (shape_[axis] - 1 - options_.center[axis]);
    }
    const bool masked = std::ranges::count(options_.modes, StencilMode::zero_outside) > 0;
    std::vector<Statement> statements{declare(x), declare(y), boundary(x, borders), ghost(0)};
    Expr value = input == type ? Expr(x) : cast(type, x);
    if (adjoint && masked) value = select(valid, value, 0);
    int first = 0;
    for (std::size_t i = 0; i < factors_.size(); ++i) {
      const int stop = first + factors_[i].shape().size();
      CorrelateOptions placed{options_.center.sub(first, stop)};
      for (int axis = first; axis < stop; ++axis) {
        placed.axes.push_back(batch + axis);
        if (adjoint) placed.center[axis - first] = shape_[axis] - 1 - options_.center[axis];
      }
      const Weights table =
          options_.runtime_weights
              ? Param(fmt::format("w{}", i), {.type = part_type(type), .shape = factors_[i].shape()})
                    .weights()
          : adjoint && is_complex(type) ? conjugated(factors_[i])
                                        : factors_[i];
      value = correlate(value, adjoint != options_.convolve ? flipped(table) : table, placed);
      first = stop;
      if (i + 1 == factors_.size()) break;
      const Field temp(fmt::format("t{}", i), {.type = type, .rank = rank, .temp = true});
      statements.push_back(assign(temp, value));
      value = temp;
    }
    statements.push_back(assign(y, !adjoint && masked ? select(valid, value, 0) : value));
    return {statements, adjoint ? "stencil_adjoint" : "stencil"};
  }

  /// With an origin, `y` holds a box of the result that may lie outside `x`.
  void run(const View& x, const View& y, bool adjoint, const LaunchOptions& launch, const Dims& origin = {}) {
    Arguments arguments{{"x", x}, {"y", y, origin}};
    std::unique_lock lock(operators::state_mutex());
    const std::vector<Array> tables = tables_;
    lock.unlock();
    for (std::size_t i = 0; i < tables.size(); ++i) arguments.emplace_back(fmt::format("w{}", i), tables[i]);
    kernel(adjoint ? "adjoint" : "forward", x, y,
           [&] { return program(x.type(), y.type(), x.rank(), adjoint); })(arguments, launch);
  }

  /// Computes the padded result's rim, slab by slab, and adds each cell into the one that it mirrors.
  void fold_pads(const View& y, const View& x, const LaunchOptions& launch) {
    const int batch = x.rank() - shape_.size();
    Dims low = Dims::filled(x.rank(), 0);
    Dims high = x.shape();
    for (int axis = 0; axis < shape_.size(); ++axis) {
      if (!folds(options_.modes[axis])) continue;
      low[batch + axis] -= options_.center[axis];
      high[batch + axis] += shape_[axis] - 1 - options_.center[axis];
    }
    const Context& context = options_.compile.context;
    for (int axis = batch; axis < x.rank(); ++axis) {
      const std::int64_t n = x.shape()[axis];
      for (const auto& [first, stop] : {std::pair(low[axis], std::int64_t{0}), std::pair(n, high[axis])}) {
        if (first == stop) continue;
        Dims origin = low;
        Dims shape = high;
        origin[axis] = first;
        shape[axis] = stop;
        for (int i = 0; i < x.rank(); ++i) shape[i] -= origin[i];
        const Array slab = Array::scratch(x.type(), shape, x.device(), launch.stream, context);
        run(y, slab, true, {launch.stream}, origin);
        View rest = slab;
        for (int later = x.rank() - 1; later > axis; --later) {
          const View inner = rest.slice(later, -origin[later], x.shape()[later] - origin[later]);
          fold(rest, origin[later], inner, later, batch, launch.stream);
          rest = inner;
        }
        fold(rest, first, x, axis, batch, launch.stream);
      }
      low[axis] = 0;
      high[axis] = n;
    }
  }

  [[nodiscard]] int rank() const { return shape_.size(); }
  [[nodiscard]] const Context& context() const { return options_.compile.context; }

 private:
  void store(const std::vector<Weights>& factors) {
    if (!options_.runtime_weights) return;
    std::vector<Array> tables;
    for (const Weights& factor : factors) {
      auto* value = static_cast<double*>(tables.emplace_back(Array::empty(Type::f64, factor.shape())).data());
      for (const Expr& weight : factor.values()) {
        const std::optional<double> number = weight.number();
        if (!number)
          throw ArgumentError(
              fmt::format("a run-time weight must be a real number, not {}", to_string(weight)));
        *value++ = *number;
      }
    }
    const std::scoped_lock lock(operators::state_mutex());
    tables_.swap(tables);  // The old ones are freed after the lock.
  }

  /// Adds the planes of `from`, which start at `origin`, that lie outside `into`.
  void fold(const View& from, std::int64_t origin, const View& into, int axis, int batch, Stream stream) {
    const std::int64_t n = into.shape()[axis];
    const BorderMode mode = border_mode(options_.modes[axis - batch]);
    const Kernel add = kernel("add", into, into, [&] {
      const Field sum("sum_", {.type = into.type(), .rank = into.rank()});
      return Program({assign(sum, sum + Field("part", sum.options()))}, "stencil_fold");
    });
    for (std::int64_t plane = 0; plane < from.shape()[axis]; ++plane) {
      if (origin + plane >= 0 && origin + plane < n) continue;
      const std::int64_t to = border_position(mode, origin + plane, n).value_or(0);
      add({{"sum_", into.slice(axis, to, to + 1)}, {"part", from.slice(axis, plane, plane + 1)}}, {stream});
    }
  }

  template <class Make>
  Kernel kernel(std::string_view role, const View& from, const View& to, Make make) {
    std::unique_lock lock(operators::state_mutex());
    const std::tuple key(role, from.type(), to.type(), from.rank());
    if (const auto known = kernels_.find(key); known != kernels_.end()) return known->second;
    lock.unlock();
    const Kernel made = compile(make(), options_.compile);
    lock.lock();
    return kernels_.emplace(key, made).first->second;
  }

  std::vector<Weights> factors_;
  StencilOptions options_;
  Dims shape_;
  std::vector<Array> tables_;
  std::map<std::tuple<std::string_view, Type, Type, int>, Kernel> kernels_;
};

Stencil::Stencil(const Weights& weights, const StencilOptions& options)
    : state_(std::make_shared<State>(std::vector<Weights>{weights}, options)) {}

Stencil Stencil::separable(const std::vector<Weights>& factors, const StencilOptions& options) {
  for (const Weights& factor : factors) {
    if (factor.shape().size() != 1)
      throw ArgumentError(
          fmt::format("a separable Stencil takes 1D tables, not one of shape {}", to_string(factor.shape())));
  }
  return Stencil(std::make_shared<State>(factors, options));
}

void Stencil::apply(const View& x, const View& y, const LaunchOptions& launch) const {
  state_->run(x, y, false, launch);
}

void Stencil::adjoint(const View& y, const View& x, const LaunchOptions& launch) const {
  state_->run(y, x, true, launch);
  if (x.size() > 0) state_->fold_pads(y, x, launch);
}

Array Stencil::operator()(const View& x) const {
  Array y = result_for(x, state_->context());
  apply(x, y);
  return y;
}

Array Stencil::adjoint(const View& y) const {
  Array x = result_for(y, state_->context());
  adjoint(y, x);
  return x;
}

void Stencil::set_weights(const std::vector<Weights>& factors) { state_->set_weights(factors); }

int Stencil::rank() const { return state_->rank(); }

Program Stencil::program(Type type, int rank) const {
  return state_->program(type, result_type(type), rank, false);
}

}  // namespace stencilc
