#include "stencilc/stencil.hpp"

#include <fmt/format.h>

#include <map>
#include <mutex>
#include <ranges>

#include "lock.hpp"

namespace stencilc {
namespace {

constexpr std::array<std::string_view, 6> kModeNames = {"constant",  "wrap", "reflect",
                                                        "symmetric", "edge", "zero_outside"};

/// Reversing the C order reverses every axis.
Weights flipped(const Weights& weights) {
  return Weights::from(weights.shape(), {weights.values().rbegin(), weights.values().rend()});
}

/// For the modes that have a border of the same name.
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
    std::vector<double>& constants = options_.constants;
    if (constants.size() == 1) constants = std::vector(rank, constants[0]);
    if (std::ssize(constants) != rank)
      throw ArgumentError(
          fmt::format("weights with {} axes take 1 or {} constants, not {}", rank, rank, constants.size()));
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

  [[nodiscard]] Program program(Type input, Type output, int rank) const {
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
      if (mode != StencilMode::zero_outside) {
        borders[batch + axis] = has_constant(axis) ? Border(BorderMode::constant, options_.constants[axis])
                                                   : Border(border_mode(mode));
        continue;
      }
      const Expr at = index(batch + axis);
      valid = valid && at >= options_.center[axis] &&
              at < extent(batch + axis) - (shape_[axis] - 1 - options_.center[axis]);
    }
    const bool masked = std::ranges::count(options_.modes, StencilMode::zero_outside) > 0;
    std::vector<Statement> statements{declare(x), declare(y), ghost(0)};
    const Type computed = unpacked_type(type);
    Expr value = input == computed ? Expr(x) : cast(computed, x);
    Field padded = x;
    // The type of x may be unable to hold a constant.
    if (input != computed && has_constant()) {
      padded = Field("wide", {.type = computed, .rank = rank, .temp = true});
      statements.push_back(assign(padded, value));
      value = padded;
    }
    statements.push_back(boundary(padded, borders));
    int first = 0;
    for (std::size_t i = 0; i < factors_.size(); ++i) {
      const int stop = first + factors_[i].shape().size();
      CorrelateOptions placed{options_.center.sub(first, stop)};
      for (int axis = first; axis < stop; ++axis) placed.axes.push_back(batch + axis);
      const Weights table =
          options_.runtime_weights
              ? Param(fmt::format("w{}", i), {.type = part_type(computed), .shape = factors_[i].shape()})
                    .weights()
              : factors_[i];
      value = correlate(value, options_.convolve ? flipped(table) : table, placed);
      first = stop;
      if (i + 1 == factors_.size()) break;
      const Field temp(fmt::format("t{}", i), {.type = computed, .rank = rank, .temp = true});
      statements.push_back(assign(temp, value));
      value = temp;
    }
    statements.push_back(assign(y, masked ? select(valid, value, 0) : value));
    return {statements, "stencil"};
  }

  void apply(const View& x, const View& y, const LaunchOptions& launch) {
    const auto make = [&] { return program(x.type(), y.type(), x.rank()); };
    run(kernel({"forward", x.type(), y.type(), x.rank()}, make), {{"x", x}, {"y", y}}, launch);
  }

  void adjoint(const View& y, const View& x, const LaunchOptions& launch) {
    if (has_constant())
      throw ArgumentError(
          "a Stencil whose border is a constant other than 0 is not linear, so it has no adjoint");
    if (x.shape() != y.shape())
      throw ArgumentError(fmt::format("the adjoint of an array of shape {} has that shape, not {}",
                                      to_string(y.shape()), to_string(x.shape())));
    if (is_half(x.type()) && (y.type() == x.type() || Stencil::result_type(y.type()) != y.type())) {
      const Array wide = Array::scratch(Type::f32, x.shape(), x.device(), launch.stream, context());
      adjoint(converted(y, Type::f32, launch.stream), wide, launch);
      return convert(wide, x, launch.stream);
    }
    if (Stencil::result_type(y.type()) != y.type() && is_float(part_type(x.type())))
      return adjoint(converted(y, x.type(), launch.stream), x, launch);
    if (x.type() != y.type())
      throw ArgumentError(fmt::format("the adjoint of an array of {} is of {}, not of {}", name_of(y.type()),
                                      name_of(Stencil::result_type(y.type())), name_of(x.type())));
    // All axes that are longer than the weights need the same kernel, so their sizes are capped for its key.
    Dims cells = y.shape();
    for (int back = 1; back <= cells.size(); ++back) {
      std::int64_t& count = cells[cells.size() - back];
      count = back > shape_.size() ? 1 : std::min(count, shape_[shape_.size() - back]);
    }
    const auto make = [&] {
      return program(y.type(), y.type(), y.rank()).adjoint({"x"}, {.grids = {{{"x", cells}}}, .once = true});
    };
    const Kernel transposed = kernel({"adjoint", y.type(), x.type(), y.rank(), cells}, make);
    Arguments arguments{{"d_x", x.as_real()}};
    // Weights that are all 0 read nothing.
    if (std::ranges::count(transposed.program().fields(), "d_y", &Field::name) > 0)
      arguments.emplace_back("d_y", y.as_real());
    run(transposed, arguments, launch);
  }

  [[nodiscard]] int rank() const { return shape_.size(); }
  [[nodiscard]] const Context& context() const { return options_.compile.context; }

 private:
  /// A kernel's role, the types that it reads and writes, their rank, and the shape if that matters.
  struct Key {
    std::string_view role;
    Type from, to;
    int rank;
    Dims cells;
    auto operator<=>(const Key&) const = default;
  };

  /// Whether the cells outside the array have a value other than 0 along this axis.
  [[nodiscard]] bool has_constant(int axis) const {
    return options_.modes[axis] == StencilMode::constant && options_.constants[axis] != 0;
  }

  [[nodiscard]] bool has_constant() const {
    return std::ranges::any_of(std::views::iota(0, rank()), [&](int axis) { return has_constant(axis); });
  }

  void convert(const View& from, const View& to, Stream stream) {
    const Type type = to.type();
    const auto make = [&] {
      return Program({assign(Field("y", {.type = type, .rank = from.rank()}),
                             cast(type, Field("x", {.type = from.type(), .rank = from.rank()})))},
                     "stencil_convert");
    };
    kernel({"convert", from.type(), type, from.rank()}, make)({{"x", from}, {"y", to}}, {stream});
  }

  Array converted(const View& from, Type type, Stream stream) {
    Array to = Array::scratch(type, from.shape(), from.device(), stream, context());
    convert(from, to, stream);
    return to;
  }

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

  void run(const Kernel& kernel, Arguments arguments, const LaunchOptions& launch) const {
    std::unique_lock lock(operators::state_mutex());
    const std::vector<Array> tables = tables_;
    lock.unlock();
    for (std::size_t i = 0; i < tables.size(); ++i) arguments.emplace_back(fmt::format("w{}", i), tables[i]);
    kernel(arguments, launch);
  }

  template <class Make>
  Kernel kernel(const Key& key, Make make) {
    std::unique_lock lock(operators::state_mutex());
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
  std::map<Key, Kernel> kernels_;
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
  state_->apply(x, y, launch);
}

void Stencil::adjoint(const View& y, const View& x, const LaunchOptions& launch) const {
  state_->adjoint(y, x, launch);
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

Program Stencil::program(Type type, int rank) const { return state_->program(type, result_type(type), rank); }

}  // namespace stencilc
