// Random programs in f64: forward mode against finite differences, and reverse mode against forward mode by
// the dot-product identity. Those with halves, whose roundings hide a small difference, get only the second.
#include <fmt/format.h>

#include <cmath>
#include <regex>

#include "support/targets.hpp"
#include "values.hpp"

namespace {

sc::Arguments by_name(const Arrays& arrays) {
  sc::Arguments arguments;
  for (const auto& [name, array] : arrays) arguments.emplace_back(name, array);
  return arguments;
}

std::span<double> numbers_in(const sc::Array& array) {
  return {static_cast<double*>(array.data()), static_cast<std::size_t>(array.as_real().size())};
}

sc::Array noise_like(const sc::Array& model, Dice& dice) {
  const sc::Array array = sc::Array::empty(model.type(), model.shape());
  std::vector<double> values(array.as_real().size());
  for (double& value : values) value = dice.between(-1000000, 1000000) / 999983.0;
  fill_with(array.as_real(), values);
  return array;
}

/// A sum of products, and the size of its terms.
struct Dot {
  double sum = 0;
  double scale = 1e-300;

  void add(double a, double b) {
    sum += a * b;
    scale += std::abs(a * b);
  }
  void add(const Arrays& a, const Arrays& b) {
    for (const auto& [name, array] : b) {
      const std::vector<double> left = values_of(a.at(name).as_real());
      const std::vector<double> right = values_of(array.as_real());
      for (std::size_t i = 0; i < right.size(); ++i) add(left[i], right[i]);
    }
  }
  void add(const sc::RunResult& result) {
    for (const auto& scalars : {result.reductions, result.states}) {
      for (const auto& [name, value] : scalars) add(result.complex(name).real(), 1);
    }
  }
};

class Trial {
 public:
  Trial(Family family, Dice& dice, int seed)
      : made_(with_some_halves(small_case(family, dice), seed)),
        program_(sc::Program::parse(made_.text)),
        kernel_(sc::compile(program_, reference_machine().options())) {
    for (const sc::Field& field : program_.fields()) {
      const std::string& name = field.name();
      const sc::Type type = field.options().type;
      const bool has_slope = is_float(part_type(type)) && !made_.lists.contains(name);
      sc::Array& array = arguments_[name] =
          sc::Array::zeros(type, made_.shape_of(field).concat(field.options().components));
      has_slope ? void(array = noise_like(array, dice)) : scatter_values(array, dice);
      if (made_.lists.contains(name)) fill_with(array, made_.lists.at(name));
      if (has_slope && program_.writes(name)) cotangents_[name] = noise_like(array, dice);
      const bool is_recorded = made_.text.find("record(" + name) != std::string::npos;
      if (has_slope && !is_recorded && (tangents_.empty() || dice.chance(70)))
        tangents_[name] = noise_like(array, dice);
    }
    for (const sc::Param& param : program_.params()) {
      const sc::ParamOptions& options = param.options();
      if (options.value && options.type.value_or(sc::Type::f64) == sc::Type::f64 && dice.chance(50))
        params_[param.name()] = options.value->number().value();
    }
    std::ignore = kernel_.bind(by_name(arguments_));
  }

  /// Returns whether finite differences agree too, which they need not at a kink.
  bool check() const {
    INFO("shape " << to_string(made_.shape) << ", steps " << made_.steps << "\n" << made_.text);
    const Dot along = forward_mode();
    if (!std::isfinite(along.scale)) return false;
    const Dot back = reverse_mode();
    const bool halves = made_.text.find("f16") != std::string::npos;
    CHECK(std::abs(back.sum - along.sum) <= (halves ? 1e-6 : 1e-12) * (back.scale + along.scale));
    if (halves) return true;
    constexpr double kDistance = 1e-7;
    return std::abs((loss_at(kDistance) - loss_at(-kDistance)) / (2 * kDistance) - along.sum) <=
           1e-6 * along.scale;
  }

 private:
  static Case small_case(Family family, Dice& dice) {
    Case made = random_case(family, dice);
    while (made.shape.product() > 1500 || made.text.find("each ") != std::string::npos)
      made = random_case(family, dice);
    made.text = std::regex_replace(std::regex_replace(made.text, std::regex("f32"), "f64"), std::regex("c64"),
                                   "c128");
    made.steps = std::min<std::int64_t>(made.steps, 3);
    return made;
  }

  [[nodiscard]] Arrays copies() const {
    Arrays own;
    for (const auto& [name, array] : arguments_) own[name] = array.to_host();
    return own;
  }

  [[nodiscard]] Arrays derivatives() const {
    Arrays own;
    for (const auto& [name, array] : arguments_)
      own[name] = sc::Array::zeros(unpacked_type(array.type()), array.shape());
    return own;
  }

  [[nodiscard]] double loss_at(double distance) const {
    const Arrays moved = copies();
    for (const auto& [name, tangent] : tangents_) {
      for (std::size_t i = 0; i < numbers_in(tangent).size(); ++i)
        numbers_in(moved.at(name))[i] += distance * numbers_in(tangent)[i];
    }
    sc::Arguments arguments = by_name(moved);
    for (const auto& [name, value] : params_) arguments.emplace_back(name, value + distance);
    Dot loss;
    loss.add(kernel_.run(made_.steps, arguments, {.first_step = 3}));
    loss.add(moved, cotangents_);
    return loss.sum;
  }

  [[nodiscard]] Dot forward_mode() const {
    const Arrays values = copies();
    const Arrays changes = derivatives();
    sc::Arguments tangents = by_name(tangents_);
    for (const auto& [name, value] : params_) tangents.emplace_back(name, 1.0);
    Dot along;
    along.add(sc::run_tangents(kernel_, made_.steps, by_name(values), tangents, by_name(changes), 3).changes);
    along.add(changes, cotangents_);
    return along;
  }

  [[nodiscard]] Dot reverse_mode() const {
    sc::GradientOptions options{.first_step = 3};
    for (const auto& [name, tangent] : tangents_) options.wrt.push_back(name);
    for (const auto& [name, value] : params_) options.wrt.push_back(name);
    INFO(fmt::format("wrt {}", fmt::join(options.wrt, ", ")));
    const sc::Gradient gradient(kernel_, made_.steps, by_name(arguments_), options);
    const sc::Array workspace = sc::Array::empty(sc::Type::u8, {gradient.workspace_bytes()});
    const Arrays outputs = copies();
    const Arrays gradients = derivatives();
    const sc::RunResult result = gradient.forward(by_name(arguments_), by_name(outputs), workspace);
    sc::Arguments cotangents = by_name(cotangents_);
    for (const auto& scalars : {result.reductions, result.states}) {
      for (const auto& [name, value] : scalars) cotangents.emplace_back(name, 1.0);
    }
    Dot back;
    back.add({.states = gradient.backward(by_name(arguments_), cotangents, by_name(gradients), workspace)});
    back.add(gradients, tangents_);
    return back;
  }

  Case made_;
  sc::Program program_;
  sc::Kernel kernel_;
  Arrays arguments_;
  Arrays tangents_;
  Arrays cotangents_;
  std::map<std::string, double> params_;
};

}  // namespace

TEST_CASE("random programs have the right derivatives", "[gradients]") {
  constexpr std::array kFamilies = {Family::steps, Family::solvers, Family::models,    Family::pushes,
                                    Family::waves, Family::columns, Family::staggered, Family::integrations};
  const auto [first, count] = seeds(8);
  int smooth = 0;
  for (int seed = first; seed < first + count; ++seed) {
    INFO("seed " << seed);
    Dice dice(seed);
    std::optional<Trial> trial;
    while (!trial) {
      try {
        trial.emplace(kFamilies.at(seed % kFamilies.size()), dice, seed + seed / 8);
      } catch (const sc::Error&) {
        continue;
      }
    }
    try {
      smooth += trial->check() ? 1 : 0;
    } catch (const sc::Error& error) {
      INFO(error.what());
      CHECK(std::string_view(error.what()).find("there is no derivative") != std::string_view::npos);
    }
  }
  CHECK(4 * smooth >= 3 * count);
}
