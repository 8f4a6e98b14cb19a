#include <fmt/format.h>

#include <bit>
#include <cfenv>
#include <cmath>
#include <random>

#include "support/targets.hpp"

namespace {

/// The value of `expression` for each pair of a and b.
template <class Out, class In>
std::vector<Out> evaluate(const Machine& machine, const std::string& expression, const std::vector<In>& a,
                          const std::vector<In>& b, sc::Math math = sc::Math::reproducible) {
  const sc::Dims shape{std::ssize(a)};
  const sc::Array x = machine.upload(array_of(shape, a));
  const sc::Array y = machine.upload(array_of(shape, b));
  const sc::Array r = machine.upload(sc::Array::zeros(sc::type_of<Out>(), shape));
  sc::Options options = machine.options();
  options.math = math;
  sc::compile(fmt::format("field a, b: {}[1D]\nfield r: {}[1D]\nr = {}", name_of(x.type()), name_of(r.type()),
                          expression),
              options)({{"a", x}, {"b", y}, {"r", r}});
  const sc::Array host = r.to_host();
  return {static_cast<Out*>(host.data()), static_cast<Out*>(host.data()) + host.size()};
}

struct Function {
  std::string name;
  long double (*exact)(long double, long double);
  double low;
  double high;
};

#define UNARY(name, low, high) \
  {#name "(a)", [](long double x, long double) { return std::name(x); }, low, high}
#define BINARY(name, low, high) \
  {#name "(a, b)", [](long double x, long double y) { return std::name(x, y); }, low, high}

const std::vector<Function> kFunctions = {
    UNARY(exp, -80, 80),   UNARY(exp2, -100, 100), UNARY(expm1, -5, 5),   UNARY(log, 0, 100),
    UNARY(log2, 0, 100),   UNARY(log10, 0, 100),   UNARY(log1p, -1, 3),   UNARY(cbrt, -99, 99),
    UNARY(erf, -4, 4),     UNARY(erfc, -3, 9),     UNARY(sin, -1e4, 1e4), UNARY(cos, -1e4, 1e4),
    UNARY(tan, -100, 100), UNARY(asin, -1, 1),     UNARY(acos, -1, 1),    UNARY(atan, -50, 50),
    UNARY(sinh, -20, 20),  UNARY(cosh, -20, 20),   UNARY(tanh, -9, 9),    UNARY(asinh, -99, 99),
    UNARY(acosh, 1, 99),   UNARY(atanh, -1, 1),    BINARY(pow, 0, 12),    BINARY(hypot, -9, 9),
    BINARY(atan2, -9, 9)};

constexpr int kSamples = 4001;

template <class T>
double worst_ulps(const Machine& machine, const Function& function) {
  std::vector<T> a;
  std::vector<T> b;
  for (int i = 0; i < kSamples; ++i) {
    a.push_back(static_cast<T>(std::lerp(function.low, function.high, (i + 0.37) / kSamples)));
    b.push_back(
        static_cast<T>(std::lerp(function.low, function.high, (i * 1237 % kSamples + 0.61) / kSamples)));
  }
  const std::vector<T> got = evaluate<T>(machine, function.name, a, b);
  double worst = 0;
  for (int i = 0; i < kSamples; ++i) {
    const long double exact = function.exact(a[i], b[i]);
    const long double ulp = std::ldexp(1.0L, std::ilogb(exact) + 1 - std::numeric_limits<T>::digits);
    worst =
        std::isnan(got[i]) ? INFINITY : std::max(worst, static_cast<double>(std::abs(got[i] - exact) / ulp));
  }
  return worst;
}

/// The arguments at the ends of a type's range, or near an overflow, at which a function is wrong. There are
/// as many cells as above, so the code is the same.
template <class T>
std::string wrong_extremes(const Machine& machine, const Function& function) {
  using Limits = std::numeric_limits<T>;
  const T overflow = std::log(Limits::max());
  std::vector<T> extremes = {0, Limits::denorm_min(), Limits::min(), 1e-20F, 0.5, 1, 2, 1e5, 1e20F};
  extremes.insert(extremes.end(),
                  {std::nextafter(overflow, T{0}), overflow + T{0.5}, overflow + 10, Limits::max() / 2,
                   Limits::max(), Limits::infinity(), Limits::quiet_NaN()});
  std::vector<T> a;
  std::vector<T> b;
  for (std::size_t i = 0; i < kSamples; ++i) {
    const auto signed_extreme = [&](std::size_t n) {
      return extremes[n / 2 % extremes.size()] * (n % 2 == 0 ? 1 : -1);
    };
    a.push_back(signed_extreme(i));
    b.push_back(signed_extreme(i / (2 * extremes.size())));
  }
  const std::vector<T> got = evaluate<T>(machine, function.name, a, b);
  const std::size_t cases = 2 * extremes.size() * (function.name.ends_with("b)") ? 2 * extremes.size() : 1);
  std::string wrong;
  for (std::size_t i = 0; i < cases; ++i) {
    const auto exact = static_cast<T>(function.exact(a[i], b[i]));
    const T ulp = std::max(std::abs(exact) * Limits::epsilon(), Limits::denorm_min());
    const bool right = std::isnan(exact)   ? std::isnan(got[i])
                       : std::isinf(exact) ? got[i] == exact
                                           : std::abs(got[i] - exact) <= 5 * ulp;
    if (!right) wrong += fmt::format("{} and {} give {}, not {}\n", a[i], b[i], got[i], exact);
  }
  return wrong;
}

constexpr std::int32_t kLeast = INT32_MIN;
constexpr std::int32_t kMost = INT32_MAX;
using Ints = std::vector<std::int32_t>;
using Doubles = std::vector<double>;

}  // namespace

TEST_CASE("math functions stay within their stated bound", "[gpu][generated]") {
  EACH_OF(all_machines());
  for (const Function& function : kFunctions) {
    INFO(function.name);
    CHECK(worst_ulps<float>(machine, function) <= 5);
    CHECK(worst_ulps<double>(machine, function) <= 5);
    if (machine.target.backend != sc::Backend::cpu) continue;
    const std::string wrong =
        wrong_extremes<float>(machine, function) + wrong_extremes<double>(machine, function);
    INFO(wrong);
    CHECK(wrong.empty());
  }
}

TEST_CASE("no integer input traps", "[gpu]") {
  EACH_OF(all_machines());
  const Ints a{7, -7, 7, 7, kLeast, kMost};
  const Ints b{2, 2, -2, 0, -1, 40};
  CHECK(evaluate<std::int32_t>(machine, "a // b", a, b) == Ints{3, -4, -4, 0, kLeast, 53687091});
  CHECK(evaluate<std::int32_t>(machine, "a % b", a, b) == Ints{1, 1, -1, 0, 0, 7});
  CHECK(evaluate<std::int32_t>(machine, "a + b", a, b) == Ints{9, -5, 5, 7, kMost, kLeast + 39});
  CHECK(evaluate<std::int32_t>(machine, "shift_right(a, b)", a, b) == Ints{1, -2, 0, 7, -1, 0});
  CHECK(evaluate<double>(machine, "a / b", Ints{7, -1}, Ints{2, 0}) == Doubles{3.5, -INFINITY});
}

TEST_CASE("narrow integers widen, stores wrap and casts saturate", "[gpu]") {
  EACH_OF(all_machines());
  using Bytes = std::vector<std::uint8_t>;
  CHECK(evaluate<std::uint8_t>(machine, "(a + b) // 2", Bytes{200}, Bytes{100}) == Bytes{150});
  CHECK(evaluate<std::uint8_t>(machine, "a + b", Bytes{200}, Bytes{100}) == Bytes{44});
  const Doubles reals{-3, 2.9, 300, NAN, INFINITY, -1e300};
  CHECK(evaluate<std::uint8_t>(machine, "u8(a)", reals, reals) == Bytes{0, 2, 255, 0, 255, 0});
  CHECK(evaluate<std::int32_t>(machine, "i32(a)", reals, reals) == Ints{-3, 2, 300, 0, kMost, kLeast});
}

TEST_CASE("floats follow the written order and IEEE 754", "[gpu]") {
  EACH_OF(all_machines());
  CHECK(std::isnan(evaluate<double>(machine, "min(a, b)", Doubles{1}, Doubles{NAN})[0]));
  CHECK(std::isnan(evaluate<double>(machine, "max(a, b)", Doubles{NAN}, Doubles{1})[0]));
  CHECK(evaluate<double>(machine, "-a^2 + b % 2", Doubles{3}, Doubles{-0.5}) == Doubles{-7.5});
  CHECK(evaluate<double>(machine, "a + b - a", Doubles{1e20}, Doubles{1}) == Doubles{0});
  CHECK(evaluate<float>(machine, "a * b", std::vector{0x1p-126F}, std::vector{0.25F})[0] == 0x1p-128F);
  CHECK(evaluate<double>(machine, "a * 0.1", std::vector{1.0F}, std::vector{1.0F})[0] ==
        static_cast<double>(0.1F));
  const Doubles x{1 + 0x1p-30};
  const Doubles y{1 + 0x1p-29};
  CHECK(evaluate<double>(machine, "a * a - b", x, y) == Doubles{0x1p-60});
  CHECK(evaluate<double>(machine, "a * a - b", x, y, sc::Math::exact) == Doubles{0});
}

TEST_CASE("the host's rounding mode neither changes a result nor is changed") {
  std::fesetround(FE_UPWARD);
  const Doubles sum = evaluate<double>(cpu_machine(), "a + b * 0.1", Doubles{1, 0}, Doubles{0x1p-80, 1});
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK(sum == Doubles{1, 0.1});
  CHECK(mode == FE_UPWARD);
}

TEST_CASE("subnormals are flushed on request, and only during the call") {
  for (const Machine& machine : {reference_machine(), cpu_machine()}) {
    INFO("on " << machine.name);
    sc::Options options = machine.options();
    options.flush_subnormals = true;
    const sc::Array a = array_of<float>({3}, {0x1p-126F, 0x1p-130F, 0x1p-20F});
    const sc::Array b = array_of<float>({3}, {0.25F, 0x1p30F, 1});
    const sc::Array half = sc::Array::zeros(sc::Type::f16, {3});
    sc::compile("field a, b: f32[1D]\nfield half: f16[1D]\na *= b\nhalf = a",
                options)({{"a", a}, {"b", b}, {"half", half}});
    CHECK(values_of(a) == Doubles{0, 0, 0x1p-20});
    CHECK(values_of(half) == Doubles{0, 0, 0x1p-20});
    const volatile float least_normal = 0x1p-126F;
    CHECK(least_normal / 4 != 0);
  }
}

TEST_CASE("f64 division is IEEE's at every exponent, and next to a tie", "[gpu]") {
  EACH_OF(compiled_machines());
  std::mt19937_64 random(1);
  // Long runs of ones or zeros are the hard cases for an iteration on the reciprocal.
  const auto number = [&](std::uint64_t exponents) {
    const std::uint64_t run = ~std::uint64_t{0} << random() % 53;
    const std::uint64_t digits = std::array{random(), random() | run, random() & ~run, run}[random() % 4];
    const std::uint64_t exponent = 1024 - exponents / 2 + random() % exponents;
    return std::bit_cast<double>(random() << 63 | exponent << 52 | (digits & ((std::uint64_t{1} << 52) - 1)));
  };
  std::vector<double> a;
  std::vector<double> b;
  for (int i = 0; i < 1 << 18; ++i) {
    const std::uint64_t exponents = i < 1 << 16 ? 2048 : 1000;
    b.push_back(number(exponents));
    const double q = number(20);
    const double near_tie = std::fma(q, b.back(), (std::nextafter(q, INFINITY) - q) / 2 * b.back());
    a.push_back(i % 17 == 0 ? 0 * q : i % 2 == 0 ? near_tie : number(exponents));
  }
  const std::vector<double> got = evaluate<double>(machine, "a / b", a, b);
  int wrong = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double q = a[i] / b[i];
    wrong += (std::isnan(q) ? std::isnan(got[i])
                            : std::bit_cast<std::uint64_t>(q) == std::bit_cast<std::uint64_t>(got[i]))
                 ? 0
                 : 1;
  }
  CHECK(wrong == 0);
}
