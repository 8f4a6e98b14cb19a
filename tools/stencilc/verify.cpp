#include <fmt/format.h>

#include <cmath>

#include "commands.hpp"
#include "job.hpp"

namespace stencilc::tools {
namespace {

/// Odd, and wider than a tile of registers, but quick for the interpreter.
Dims modest_shape(int rank) {
  const std::array<Dims, kMaxRank> shapes = {Dims{10007},          Dims{131, 301},
                                             Dims{23, 41, 139},    Dims{7, 11, 13, 37},
                                             Dims{5, 7, 7, 9, 21}, Dims{5, 5, 5, 5, 7, 19}};
  return shapes.at(rank - 1);
}

struct Difference {
  std::int64_t cells = 0;
  std::string first;
  /// As a share of the largest finite magnitude in the field, in units of the type's epsilon.
  double epsilons = 0;
};

Difference compare(const View& expected, const View& got) {
  Difference difference;
  visit_stored_type(expected.type(), [&]<class T>(T) {
    using Number = std::conditional_t<HalfFloat<T>, float, T>;
    double scale = std::numeric_limits<double>::min();
    double worst = 0;
    for (std::int64_t flat = 0; flat < expected.size(); ++flat) {
      const Dims cell = unravel(flat, expected.shape());
      const Number a = expected.at<T>(cell);
      const Number b = got.at<T>(cell);
      if (std::isfinite(a)) scale = std::max(scale, std::abs(static_cast<double>(a)));
      if ((a == b && std::signbit(a) == std::signbit(b)) || (std::isnan(a) && std::isnan(b))) continue;
      if (difference.cells++ == 0)
        difference.first = fmt::format("at {} it is {}, not {}", to_string(cell), b, a);
      const double error = std::abs(static_cast<double>(a) - static_cast<double>(b));
      worst = std::isnan(error) ? INFINITY : std::max(worst, error);
    }
    difference.epsilons =
        is_float(expected.type()) ? std::ldexp(worst / scale, kFloatDigits<T> - 1) : INFINITY;
  });
  return difference;
}

}  // namespace

int verify_command(const Settings& settings) {
  const Options options = options_of(settings);
  Job job(settings);
  const Kernel kernel = job.compile(options, modest_shape);
  const Arrays expected = job.arrays(Device::host());
  Arrays got;
  for (const auto& [name, array] : expected) got[name] = Array::copy_of(array, Device::of(options.target));
  const RunOptions run{.first_step = settings.first_step};
  BoundKernel bound = kernel.bind(job.arguments(got), launch_of(settings));
  bound.prepare(settings.steps);
  const RunResult result = bound.run(settings.steps, run);
  bound.synchronize();
  const RunResult wanted = compile(job.program(), {.target = Target::reference(),
                                                   .math = options.math,
                                                   .flush_subnormals = options.flush_subnormals})
                               .run(settings.steps, job.arguments(expected), run);

  const double allowed = job.program().is_exact() ? 0 : 32 * static_cast<double>(settings.steps);
  int status = 0;
  for (const auto& [name, array] : expected) {
    if (!job.program().writes(name)) continue;
    const Difference difference =
        same_bits(array, got[name]) ? Difference() : compare(array.as_real(), got[name].to_host().as_real());
    if (difference.cells == 0) {
      fmt::print("{}: all {} values have the interpreter's bits\n", name, array.size());
    } else if (allowed > 0 && difference.epsilons <= allowed) {
      fmt::print(
          "{}: agrees with the interpreter to {:.2g} epsilons of its largest value, as its math functions "
          "allow\n",
          name, difference.epsilons);
    } else {
      fmt::print("{}: {} of {} values DIFFER from the interpreter's; {}\n", name, difference.cells,
                 array.as_real().size(), difference.first);
      status = 1;
    }
  }
  auto scalars = result.reductions;
  scalars.insert(scalars.end(), result.states.begin(), result.states.end());
  for (const auto& [name, value] : scalars) {
    // Products, and all that follows from math functions, agree only to rounding. A sum that cancels is
    // judged by the size of its terms, taken as 1.
    const auto near = [&](double a, double b) {
      return a == b || (std::isnan(a) && std::isnan(b)) ||
             std::abs(a - b) <= (allowed > 0 ? 1e-4 : 1e-9) * (1 + std::abs(b));
    };
    const std::complex<double> own = result.complex(name);
    const std::complex<double> right = wanted.complex(name);
    const bool agrees = near(own.real(), right.real()) && near(own.imag(), right.imag());
    fmt::print("{}: {} {} the interpreter's {}\n", name, to_string(value),
               agrees ? "agrees with" : "DIFFERS from",
               to_string(std::holds_alternative<std::complex<double>>(value) ? Scalar(right) : right.real()));
    if (!agrees) status = 1;
  }
  return status;
}

}  // namespace stencilc::tools
