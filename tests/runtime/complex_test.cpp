#include <complex>

#include "stencilc/stencilc.h"
#include "support/targets.hpp"

using namespace std::complex_literals;

TEST_CASE("programs built in C++ take std::complex") {
  const sc::Field z("z", {.type = sc::Type::c128, .rank = 1});
  const sc::Param k("k", {.type = sc::Type::c128});
  const sc::Program program({sc::assign(z, k * conj(z) + 0.5i * sc::make_complex(imag(z), sign(real(z)))),
                             sc::Reduction("total", sc::Fold::sum, z * sc::index(-1))});
  std::vector<std::complex<double>> values{1.0 + 2i, -3.0 + 4i};
  const sc::RunResult result = sc::compile(
      program, {.target = sc::Target::reference()})({{"z", sc::View(values.data(), {2})}, {"k", 2i}});
  CHECK(values == std::vector{3.5 + 3i, 8.5 - 4i});
  CHECK(result.complex("total") == 8.5 - 4i);
}

TEST_CASE("the C API takes complex arrays and parameters") {
  const stencilc_options options{.target = "reference"};
  stencilc_kernel* kernel = nullptr;
  stencilc_call* call = nullptr;
  REQUIRE(stencilc_compile("field z: c64[1D]; param k: c64; z *= k; reduce total: sum = z", &options,
                           &kernel) == STENCILC_OK);
  REQUIRE(stencilc_call_new(kernel, &call) == STENCILC_OK);
  std::vector<std::complex<float>> z{{1, 2}, {3, 4}, {5, 6}};
  const std::int64_t two = 2;
  CHECK(stencilc_set_array(call, "z", z.data(), STENCILC_C64, 1, &two, &two) == STENCILC_OK);
  CHECK(stencilc_set_complex(call, "k", 0, 1) == STENCILC_OK);
  CHECK(stencilc_run(call, 1) == STENCILC_OK);
  CHECK(z == std::vector<std::complex<float>>{{-2, 1}, {3, 4}, {-6, 5}});
  double real = 0;
  double imag = 0;
  CHECK(stencilc_complex_reduction(call, "total", &real, &imag) == STENCILC_OK);
  CHECK(std::complex(real, imag) == -8.0 + 6i);
  CHECK(stencilc_reduction(call, "total", &real) == STENCILC_ARGUMENT_ERROR);
  stencilc_call_free(call);
  stencilc_kernel_free(kernel);
}
