// Weighted sums: correlations and finite differences.
#include <fmt/format.h>

#include "builders/build.hpp"
#include "builders/complex.hpp"
#include "ir/limits.hpp"
#include "ir/walk.hpp"
#include "ir/weight.hpp"

namespace stencilc {
namespace {

using ir::Number;

constexpr int kMaxOrder = 32;
constexpr int kMaxDerivative = 8;

/// The weight of each offset in [first, last]: the derivative, at `at`, of its Lagrange polynomial.
std::map<int, Number> lagrange_weights(int first, int last, const Number& at, int derivative) {
  std::map<int, Number> weights;
  for (int point = first; point <= last; ++point) {
    std::vector<Number> powers(derivative + 1);  // Of (x - at). Higher ones never matter.
    powers[0] = Number::from_int(1);
    for (int other = first; other <= last; ++other) {
      if (other == point) continue;
      const Number root = Number::from_int(other) - at;
      for (int k = derivative; k >= 0; --k) {
        powers[k] = ((k > 0 ? powers[k - 1] : Number()) - root * powers[k]) / Number::from_int(point - other);
      }
    }
    Number weight = powers[derivative];
    for (int k = 2; k <= derivative; ++k) weight = weight * Number::from_int(k);
    weights[point] = weight.to_int() ? weight.as_integral() : weight;
  }
  return weights;
}

std::map<int, Number> difference_weights(const DiffOptions& options) {
  const int derivative = options.derivative;
  const int order = options.order;
  if (derivative < 0 || derivative > kMaxDerivative) {
    ir::fail({}, fmt::format("the derivative is {}, but must be from 0 to {}", derivative, kMaxDerivative));
  }
  if (order < 1 || order > kMaxOrder) {
    ir::fail({}, fmt::format("the order is {}, but must be from 1 to {}", order, kMaxOrder));
  }
  if (options.form == DiffForm::forward) return lagrange_weights(0, derivative + order - 1, {}, derivative);
  if (options.form == DiffForm::backward) return lagrange_weights(1 - derivative - order, 0, {}, derivative);
  if (order % 2 != 0) {
    ir::fail({}, fmt::format("there is no central or staggered difference of order {}", order),
             "take an even order, or form=forward or form=backward");
  }
  if (options.form == DiffForm::central) {
    const int reach = (derivative + 1) / 2 - 1 + order / 2;
    return lagrange_weights(-reach, reach, {}, derivative);
  }
  const int reach = derivative / 2 + order / 2;
  const Number half = Number::from_int(1) / Number::from_int(2);
  return options.form == DiffForm::staggered_forward ? lagrange_weights(1 - reach, reach, half, derivative)
                                                     : lagrange_weights(-reach, reach - 1, -half, derivative);
}

/// The power of a spacing that has integers in it is taken in floats, since it could wrap around.
Expr spacing_power(const DiffOptions& options) {
  const bool whole = std::ranges::any_of(ir::post_order(options.spacing.node()), [](const ir::NodeRef& node) {
    const ir::FieldRef& field = node->field ? node->field : node->array;
    const std::optional<Type> type = field         ? field->options.type
                                     : node->param ? node->param->options.type
                                     : node->local ? node->local->type
                                                   : node->type;
    return type && is_integer(*type);
  });
  return pow(options.spacing,
             whole ? Expr(static_cast<double>(options.derivative)) : Expr(options.derivative));
}

void add_difference(std::map<Dims, Expr>& taps, int rank, const DiffOptions& options) {
  const int axis = ir::from_front(options.axis, rank);
  if (axis < 0 || axis >= rank) {
    ir::fail({}, fmt::format("a {}D expression has no axis {}", rank, options.axis));
  }
  const std::optional<Number>& spacing = options.spacing.node()->number;
  if (spacing && (!spacing->finite() || spacing->sign() == 0)) {
    ir::fail({}, fmt::format("the spacing cannot be {}", spacing->text()));
  }
  const bool unit = ir::classify(options.spacing.node()) == ir::Weight::one;
  for (const auto& [point, number] : difference_weights(options)) {
    if (number.sign() == 0) continue;
    Dims offset = Dims::filled(rank, 0);
    offset[axis] = point;
    Expr weight(ir::make_number(number));
    if (!unit) weight = weight / spacing_power(options);
    if (const auto [entry, fresh] = taps.emplace(offset, weight); !fresh)
      entry->second = entry->second + weight;
  }
}

/// The rank that is enough for these axes.
int rank_with(const Dims& axes) {
  return axes.empty() ? 0
                      : static_cast<int>(std::clamp<std::int64_t>(std::ranges::max(axes), 0, kMaxRank)) + 1;
}

/// The rank of the operand of a function that is given these axes.
int rank_along(std::string_view function, const Expr& x, const Dims& axes, int least = 0) {
  const int rank = ir::rank_for(function, x, std::max(least, rank_with(axes)));
  if (!axes.empty() && std::ranges::min(axes) < 0 && ir::rank_of(x.node()) == 0) {
    ir::fail({}, fmt::format("{} cannot count axes from the end of profiles, which suit any rank", function),
             "count them from 0");
  }
  return rank;
}

void check_axes(const Dims& axes, int rank) {
  const Dims own = ir::from_front(axes, rank);
  for (const std::int64_t axis : own) {
    if (axis < 0 || axis >= rank || std::ranges::count(own, axis) > 1)
      ir::fail({},
               fmt::format("the axes {} must be different axes of a {}D expression", to_string(axes), rank));
  }
}

/// A difference along each axis that counts.
std::vector<DiffOptions> along_each(int rank, int derivative, const VectorOptions& options) {
  check_axes(options.axes, rank);
  const int count = options.axes.empty() ? rank : options.axes.size();
  const std::vector<Expr>& spacing = options.spacing;
  if (spacing.size() != 1 && std::ssize(spacing) != count)
    ir::fail({}, fmt::format("{} axes take 1 or {} spacings, not {}", count, count, spacing.size()));
  std::vector<DiffOptions> parts;
  parts.reserve(count);
  for (int i = 0; i < count; ++i) {
    parts.push_back({options.axes.empty() ? i : static_cast<int>(options.axes[i]), derivative, options.order,
                     spacing[spacing.size() == 1 ? 0 : i], options.form});
  }
  return parts;
}

int rank_for_all(std::string_view function, const Expr& x, const VectorOptions& options) {
  return rank_along(function, x, options.axes, static_cast<int>(options.spacing.size()));
}

}  // namespace

Expr ir::weighted_sum(const Expr& x, const std::map<Dims, Expr>& taps) {
  Node sum;
  sum.op = Op::sum;
  const int rank = ir::rank_for("a weighted sum", x, taps.empty() ? 0 : taps.begin()->first.size());
  for (const auto& [offset, weight] : taps) {
    if (offset.size() != rank) {
      fail({}, fmt::format("the offset {} does not suit a {}D expression", to_string(offset), rank));
    }
    for (const std::int64_t entry : offset) {
      if (entry > limits::kOffset || entry < -limits::kOffset) {
        fail({}, fmt::format("the offset {} is past the limit of {}", entry, limits::kOffset));
      }
    }
    if (classify(weight.node()) == Weight::zero) continue;
    sum.taps.push_back(offset);
    sum.args.push_back(weight.node());
  }
  if (sum.taps.empty()) return 0 * x;
  sum.args.push_back(x.node());
  return Expr(share(std::move(sum)));
}

Weights::Weights(std::initializer_list<Expr> row) : Weights(from({std::ssize(row)}, row)) {}

Weights::Weights(std::initializer_list<std::initializer_list<Expr>> rows) {
  std::vector<Expr> values;
  for (const auto& row : rows) {
    if (row.size() != rows.begin()->size()) ir::fail({}, "the rows of a table of weights differ in length");
    values.insert(values.end(), row);
  }
  *this = from({std::ssize(rows), rows.size() == 0 ? 0 : std::ssize(*rows.begin())}, std::move(values));
}

Weights Weights::from(const Dims& shape, std::vector<Expr> values) {
  double count = 1;
  for (const std::int64_t size : shape) count *= static_cast<double>(std::max<std::int64_t>(size, 0));
  if (shape.empty() || values.empty() || count != static_cast<double>(values.size())) {
    ir::fail({}, fmt::format("{} weights do not make a table of shape {}", values.size(), to_string(shape)));
  }
  Weights weights;
  weights.shape_ = shape;
  weights.values_ = std::move(values);
  return weights;
}

Expr correlate(const Expr& x, const Weights& weights, const CorrelateOptions& options) {
  const Dims& shape = weights.shape();
  const int rank = rank_along("correlate", x, options.axes, shape.size());
  Dims axes = ir::from_front(options.axes, rank);
  if (axes.empty()) {
    if (shape.size() != rank) {
      ir::fail({}, fmt::format("the weights are {}D, but the expression is {}D", shape.size(), rank),
               "name the axes that the weights run along, as in axes=(0)");
    }
    for (int axis = 0; axis < rank; ++axis) axes.push_back(axis);
  }
  const bool valid = std::ranges::all_of(axes, [&](std::int64_t axis) {
    return axis >= 0 && axis < rank && std::ranges::count(axes, axis) == 1;
  });
  if (!valid || axes.size() != shape.size()) {
    ir::fail({}, fmt::format("the axes {} must be {} different axes of a {}D expression",
                             to_string(options.axes), shape.size(), rank));
  }
  Dims center = options.center;
  if (center.empty()) {
    for (const std::int64_t size : shape) center.push_back(size / 2);
  }
  bool inside = center.size() == shape.size();
  for (int axis = 0; inside && axis < shape.size(); ++axis) {
    inside = center[axis] >= 0 && center[axis] < shape[axis];
  }
  if (!inside) {
    ir::fail(
        {}, fmt::format("the centre {} is outside weights of shape {}", to_string(center), to_string(shape)));
  }
  std::map<Dims, Expr> taps;
  for (std::int64_t flat = 0; flat < std::ssize(weights.values()); ++flat) {
    Dims offset = Dims::filled(rank, 0);
    std::int64_t rest = flat;
    for (int axis = shape.size() - 1; axis >= 0; rest /= shape[axis--]) {
      offset[static_cast<int>(axes[axis])] = rest % shape[axis] - center[axis];
    }
    taps.emplace(offset, weights.values()[flat]);
  }
  return ir::weighted_sum(x, taps);
}

Expr diff(const Expr& x, const DiffOptions& options) {
  std::map<Dims, Expr> taps;
  add_difference(taps, rank_along("diff", x, {options.axis}), options);
  return ir::weighted_sum(x, taps);
}

Expr diff(const Expr& x, const std::vector<DiffOptions>& parts) {
  Dims axes;
  for (const DiffOptions& part : parts) axes.push_back(part.axis);
  const int rank = rank_along("diff", x, axes);
  std::map<Dims, Expr> taps{{Dims::filled(rank, 0), 1}};
  for (const DiffOptions& part : parts) {
    const int axis = ir::from_front(part.axis, rank);
    if (std::ranges::count(ir::from_front(axes, rank), axis) > 1)
      ir::fail({}, fmt::format("the axis {} is given twice", part.axis), "raise its derivative instead");
    std::map<Dims, Expr> along;
    add_difference(along, rank, part);
    if (std::ssize(taps) * std::ssize(along) > limits::kTableEntries)
      ir::fail({}, fmt::format("this difference has more than {} weights", limits::kTableEntries));
    for (const auto& [offset, weight] : std::exchange(taps, {})) {
      for (const auto& [step, factor] : along) {
        Dims both = offset;
        both[axis] = step[axis];
        taps.emplace(both, weight * factor);
      }
    }
  }
  return ir::weighted_sum(x, taps);
}

std::vector<Expr> gradient(const Expr& x, const VectorOptions& options) {
  std::vector<Expr> parts;
  for (const DiffOptions& part : along_each(rank_for_all("gradient", x, options), 1, options))
    parts.push_back(diff(x, part));
  return parts;
}

Expr divergence(const std::vector<Expr>& vector, const VectorOptions& options) {
  std::vector<Expr> parts = vector;
  if (const ir::Node* only = parts.size() == 1 ? parts[0].node().get() : nullptr;
      only != nullptr && only->field && only->component.empty() &&
      only->field->options.components.size() == 1) {
    parts.clear();
    for (std::int64_t i = 0; i < only->field->options.components[0]; ++i) parts.push_back(vector[0](i));
  }
  const int count = static_cast<int>(parts.size());
  if (!options.axes.empty() && options.axes.size() != count) {
    ir::fail(
        {}, fmt::format("a divergence over {0} axes takes {0} entries, not {1}", options.axes.size(), count));
  }
  Expr total = 0;
  for (int i = 0; i < count; ++i) {
    if (ir::is_literal(parts[i].node())) continue;
    const int rank = rank_along("divergence", parts[i], options.axes, count);
    if (options.axes.empty() && rank != count)
      ir::fail({}, fmt::format("a divergence in {}D takes {} entries, not {}", rank, rank, count));
    total = total + diff(parts[i], along_each(rank, 1, options)[i]);
  }
  return total;
}

Expr laplacian(const Expr& x, int order, const std::vector<Expr>& spacing, const Dims& axes) {
  const VectorOptions options{.order = order, .spacing = spacing, .axes = axes};
  const int rank = rank_for_all("laplacian", x, options);
  std::map<Dims, Expr> taps;
  for (const DiffOptions& part : along_each(rank, 2, options)) add_difference(taps, rank, part);
  return ir::weighted_sum(x, taps);
}

}  // namespace stencilc
