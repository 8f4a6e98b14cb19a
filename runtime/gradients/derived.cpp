#include "gradients/derived.hpp"

#include <fmt/format.h>

#include "cpu/team.hpp"
#include "memory/overlap.hpp"

namespace stencilc::runtime {
namespace {

/// A depth or a block that suits a kernel need not suit its derivatives.
Options options_beside(const Compiled& kernel) {
  Options options = kernel.options;
  options.schedule = {.check_indices = options.schedule.check_indices};
  options.schedule.depth = kernel.options.schedule.depth == 1 ? 1 : 0;
  if (kernel.all_threads) options.threads = 0;
  options.tuned = false;
  return options;
}

}  // namespace

std::shared_ptr<const CompiledAdjoint> DerivedKernels::adjoint(const Compiled& kernel,
                                                               std::vector<std::string> wrt,
                                                               const std::map<std::string, Dims>& grids,
                                                               bool stepwise) {
  std::ranges::sort(wrt);
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const CompiledAdjoint>& known = adjoints_[{wrt, grids, stepwise}];
  if (known) return known;
  derivatives::Adjoint made = derivatives::transpose(kernel.program.ir(), wrt, kernel.options.math,
                                                     {.grids = grids, .stepwise = stepwise}, true);
  const auto taping =
      std::make_shared<Compiled>(kernel.program, options_beside(kernel), made.taping, made.ghosts);
  const auto reverse = std::make_shared<Compiled>(made.program, options_beside(kernel));
  return known = std::make_shared<const CompiledAdjoint>(CompiledAdjoint{std::move(made), taping, reverse});
}

std::shared_ptr<Compiled> DerivedKernels::with_tangents(const Compiled& kernel,
                                                        std::vector<std::string> wrt) {
  std::ranges::sort(wrt);
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Compiled>& known = tangents_[wrt];
  if (!known)
    known =
        std::make_shared<Compiled>(kernel.program, options_beside(kernel),
                                   derivatives::with_tangents(kernel.program.ir(), wrt, kernel.options.math));
  return known;
}

void clear(const View& array, Stream stream, const Context& context) {
  if (array.size() == 0) return;
  const auto bytes = static_cast<std::int64_t>(span_bytes(array));
  if (bytes == array.size() * size_of(array.type())) {
    char* const first = const_cast<char*>(first_byte(array));
    if (array.device() != Device::host())
      return context.state().gpu(array.device().index)->zero(first, bytes, stream);
    // A page belongs to the thread that first touches it.
    constexpr std::int64_t kBytesPerThread = 1 << 20;
    const auto team = std::clamp<std::int64_t>(bytes / kBytesPerThread, 1, cpu::default_threads());
    return cpu::run_team(static_cast<int>(team), [&](int thread, int threads) {
      std::fill(first + bytes * thread / threads, first + bytes * (thread + 1) / threads, char{});
    });
  }
  std::array<std::uint64_t, 2> zero{};
  copy(array, View(zero.data(), array.type(), array.shape(), Dims::filled(array.rank(), 0)), stream, context);
}

void refuse_origins(const Arguments& arguments) {
  for (const Argument& argument : arguments) {
    if (!argument.origin.empty())
      throw ArgumentError(
          fmt::format("derivatives take whole arrays, so '{}' can have no origin", argument.name));
  }
}

}  // namespace stencilc::runtime
