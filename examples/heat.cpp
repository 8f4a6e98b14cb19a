// Heat spreads from one cell of a large plate: on the GPU if there is one, else on the CPU.
#include <chrono>
#include <cstdio>
#include <numbers>
#include <stencilc/stencilc.hpp>

namespace sc = stencilc;

int main() try {
  constexpr std::int64_t kSide = 4096;
  constexpr std::int64_t kSteps = 1000;
  constexpr double kAlpha = 0.2;
  const sc::Context context = sc::Context::shared();
  const sc::Target target = context.cuda_devices() > 0 ? sc::Target::cuda() : sc::Target::cpu();

  const auto [u] = sc::fields<1>("u: f32[2D]");
  const sc::Kernel kernel =
      sc::compile(sc::next(u, u + kAlpha * (u[{-1, 0}] + u[{1, 0}] + u[{0, -1}] + u[{0, 1}] - 4 * u)),
                  {.target = target});

  // The plate is at 1 degree, and its middle cell is a million degrees hotter.
  std::vector<float> cells(kSide * kSide, 1);
  const sc::View plate(cells.data(), {kSide, kSide});
  const sc::Dims middle{kSide / 2, kSide / 2};
  plate.at<float>(middle) += 1e6;
  const sc::Array resident = sc::Array::copy_of(plate, sc::Device::of(target));

  sc::BoundKernel bound = kernel.bind({{"u", resident}});
  bound.prepare(kSteps);
  const auto start = std::chrono::steady_clock::now();
  bound.run(kSteps);
  bound.synchronize();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  sc::copy(plate, resident);

  std::printf("%s\n", bound.explain(kSteps).c_str());
  std::printf("%s: %.3g billion cell updates a second\n", context.device_name(target).c_str(),
              static_cast<double>(kSide * kSide * kSteps) / time.count() / 1e9);
  std::printf("The middle is at %.0f degrees; the heat kernel gives %.0f.\n", plate.at<float>(middle),
              1 + 1e6 / (4 * std::numbers::pi * kAlpha * kSteps));
} catch (const sc::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
