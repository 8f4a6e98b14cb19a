#include "stencilc/stencilc.h"
#include "support/targets.hpp"

TEST_CASE("the C API runs strided arrays, and counts its steps on", "[gpu]") {
  const bool gpu = sc::Context::shared().cuda_devices() > 0;
  const stencilc_options options{.target = gpu ? "cuda" : "cpu"};
  stencilc_kernel* kernel = nullptr;
  stencilc_call* call = nullptr;
  REQUIRE(stencilc_compile("field u: f64[1D]\nparam k: i32\nu = u + k * step", &options, &kernel) ==
          STENCILC_OK);
  REQUIRE(stencilc_call_new(kernel, &call) == STENCILC_OK);
  stencilc_kernel_free(kernel);

  const sc::Array u = sc::Array::copy_of(counting({4}), gpu ? sc::Device::cuda() : sc::Device::host());
  const std::int64_t two = 2;
  CHECK(stencilc_run(call, 1) == STENCILC_ARGUMENT_ERROR);
  CHECK_THAT(stencilc_last_error(), says("'u'"));
  CHECK(stencilc_set_array(call, "u", u.data(), STENCILC_F64, 1, &two, &two) == STENCILC_OK);
  CHECK(stencilc_set_integer(call, "k", 1) == STENCILC_OK);
  CHECK(stencilc_run(call, 3) == STENCILC_OK);
  CHECK(stencilc_set_integer(call, "k", 10) == STENCILC_OK);
  CHECK(stencilc_run(call, 1) == STENCILC_OK);
  CHECK(stencilc_set_step(call, 100) == STENCILC_OK);
  CHECK(stencilc_run(call, 1) == STENCILC_OK);
  std::int64_t step = 0;
  CHECK((stencilc_get_step(call, &step) == STENCILC_OK && step == 101));
  CHECK(stencilc_synchronize(call) == STENCILC_OK);
  CHECK(values_of(u) == std::vector<double>{1033, 1, 1035, 3});

  const sc::Array other = sc::Array::copy_of(counting({2}), u.device());
  CHECK(stencilc_set_array(call, "u", other.data(), STENCILC_F64, 1, &two, nullptr) == STENCILC_OK);
  CHECK(stencilc_set_step(call, 0) == STENCILC_OK);
  CHECK(stencilc_run(call, 2) == STENCILC_OK);
  CHECK(stencilc_synchronize(call) == STENCILC_OK);
  CHECK(values_of(other) == std::vector<double>{10, 11});

  const char* plan = nullptr;
  CHECK(stencilc_explain(call, 1, &plan) == STENCILC_OK);
  CHECK_THAT(plan, says("sweep"));
  CHECK(stencilc_set_array(call, "u", u.data(), 99, 1, &two, nullptr) == STENCILC_ARGUMENT_ERROR);
  CHECK(stencilc_set_array(call, "u", u.data(), STENCILC_F64, 99, &two, nullptr) == STENCILC_ARGUMENT_ERROR);
  CHECK(stencilc_set_const_array(call, "u", u.data(), STENCILC_F64, 1, &two, nullptr) == STENCILC_OK);
  CHECK(stencilc_run(call, 1) == STENCILC_ARGUMENT_ERROR);
  CHECK_THAT(stencilc_last_error(), says("read-only"));
  stencilc_call_free(call);
}

TEST_CASE("in the C API, states go on when an array changes") {
  const stencilc_options options{.target = "reference"};
  stencilc_kernel* kernel = nullptr;
  stencilc_call* call = nullptr;
  REQUIRE(stencilc_compile("field u: f64[1D]; state t = 0; state z: c64 = 1; u = t; t += 1; z *= 1j",
                           &options, &kernel) == STENCILC_OK);
  REQUIRE(stencilc_call_new(kernel, &call) == STENCILC_OK);
  stencilc_kernel_free(kernel);
  std::array<double, 3> cells{};
  const std::int64_t one = 1;
  CHECK(stencilc_set_real(call, "t", 10) == STENCILC_OK);
  for (double& cell : cells) {
    CHECK(stencilc_set_array(call, "u", &cell, STENCILC_F64, 1, &one, nullptr) == STENCILC_OK);
    CHECK(stencilc_run(call, 1) == STENCILC_OK);
  }
  CHECK(cells == std::array<double, 3>{10, 11, 12});
  double real = 0;
  double imag = 0;
  CHECK((stencilc_state(call, "t", &real) == STENCILC_OK && real == 13));
  CHECK((stencilc_complex_state(call, "z", &real, &imag) == STENCILC_OK && real == 0 && imag == -1));
  CHECK(stencilc_set_real(call, "t", 2) == STENCILC_OK);
  CHECK((stencilc_state(call, "t", &real) == STENCILC_OK && real == 2));
  CHECK(stencilc_state(call, "u", &real) == STENCILC_ARGUMENT_ERROR);
  stencilc_call_free(call);
}

TEST_CASE("in the C API, a table keeps its values when its memory is reused and an array changes") {
  const stencilc_options options{.target = "reference"};
  stencilc_kernel* kernel = nullptr;
  stencilc_call* call = nullptr;
  REQUIRE(stencilc_compile("field u: f64[1D]; param w(1): f64; u = w(0)", &options, &kernel) == STENCILC_OK);
  REQUIRE(stencilc_call_new(kernel, &call) == STENCILC_OK);
  stencilc_kernel_free(kernel);
  const std::int64_t one = 1;
  std::array<double, 2> cells{};
  for (const double value : {3, 4}) {
    double table = value;
    CHECK(stencilc_set_array(call, "w", &table, STENCILC_F64, 1, &one, nullptr) == STENCILC_OK);
    for (double& cell : cells) {
      CHECK(stencilc_set_array(call, "u", &cell, STENCILC_F64, 1, &one, nullptr) == STENCILC_OK);
      CHECK(stencilc_run(call, 1) == STENCILC_OK);
      table = -1;
    }
    CHECK(cells == std::array{value, value});
  }
  stencilc_call_free(call);
}

TEST_CASE("the C API takes halves, whose elements C++ has types for") {
  const stencilc_options options{.target = "reference"};
  stencilc_kernel* kernel = nullptr;
  stencilc_call* call = nullptr;
  REQUIRE(stencilc_compile("field u: f16[1D]; field v: bf16[1D]; v = 3 * u", &options, &kernel) ==
          STENCILC_OK);
  REQUIRE(stencilc_call_new(kernel, &call) == STENCILC_OK);
  stencilc_kernel_free(kernel);
  sc::Float16 u(0.1);
  sc::BFloat16 v;
  const std::int64_t one = 1;
  CHECK(sc::View(&v, {1}).type() == sc::Type::bf16);
  CHECK(stencilc_set_array(call, "u", &u, STENCILC_F16, 1, &one, nullptr) == STENCILC_OK);
  CHECK(stencilc_set_array(call, "v", &v, STENCILC_BF16, 1, &one, nullptr) == STENCILC_OK);
  CHECK(stencilc_run(call, 1) == STENCILC_OK);
  CHECK((u.bits == 0x2e66 && v == 0.30078125F));
  stencilc_call_free(call);
}

TEST_CASE("the C API gives a code and a message for each kind of mistake") {
  stencilc_kernel* kernel = nullptr;
  CHECK(stencilc_compile("field u: f64[1D]\nu = w", nullptr, &kernel) == STENCILC_PROGRAM_ERROR);
  CHECK_THAT(stencilc_last_error(), says("2:5"));
  const stencilc_options options{.schedule = "lanes=3"};
  CHECK(stencilc_compile("field u: f64[1D]\nu = 1", &options, &kernel) == STENCILC_SCHEDULE_ERROR);
  CHECK(kernel == nullptr);
  CHECK(stencilc_compile(nullptr, nullptr, &kernel) == STENCILC_ARGUMENT_ERROR);
  CHECK(stencilc_run(nullptr, 1) == STENCILC_ARGUMENT_ERROR);
}

TEST_CASE("a C callback reads results, sets parameters and stops the run", "[gpu]") {
  const bool gpu = sc::Context::shared().cuda_devices() > 0;
  const stencilc_options options{.target = gpu ? "cuda" : "cpu"};
  struct Watch {
    stencilc_call* call = nullptr;
    std::vector<double> seen;
    std::int64_t reported = 0;
  } watch;
  stencilc_kernel* kernel = nullptr;
  REQUIRE(stencilc_compile("field u: f64[1D]; param k = 1; u += k; reduce top: max = u", &options, &kernel) ==
          STENCILC_OK);
  REQUIRE(stencilc_call_new(kernel, &watch.call) == STENCILC_OK);
  stencilc_kernel_free(kernel);
  stencilc_call* const call = watch.call;
  const sc::Array u = sc::Array::copy_of(counting({2}), gpu ? sc::Device::cuda() : sc::Device::host());
  const std::int64_t two = 2;
  REQUIRE(stencilc_set_array(call, "u", u.data(), STENCILC_F64, 1, &two, nullptr) == STENCILC_OK);

  stencilc_run_options run{.every = 2, .user = &watch};
  run.callback = [](std::int64_t done, void* user) {
    Watch& own = *static_cast<Watch*>(user);
    std::int64_t step = 0;
    CHECK((stencilc_get_step(own.call, &step) == STENCILC_OK && step == done));
    CHECK(stencilc_reduction(own.call, "top", &own.seen.emplace_back()) == STENCILC_OK);
    CHECK(stencilc_set_real(own.call, "k", 10) == STENCILC_OK);
    CHECK(stencilc_set_array(own.call, "u", &step, STENCILC_F64, 1, &done, nullptr) ==
          STENCILC_ARGUMENT_ERROR);
    CHECK_THAT(stencilc_last_error(), says("a callback cannot give 'u' another array"));
    CHECK(stencilc_run(own.call, 1) == STENCILC_ARGUMENT_ERROR);
    return done == 4 ? 1 : 0;
  };
  run.progress = [](std::int64_t done, void* user) {
    Watch& own = *static_cast<Watch*>(user);
    own.reported = done;
    CHECK(stencilc_set_real(own.call, "k", 0) == STENCILC_ARGUMENT_ERROR);
    return 0;
  };
  stencilc_run_result result{};
  CHECK(stencilc_run_with(call, 100, &run, &result) == STENCILC_OK);
  CHECK((result.steps == 4 && result.reached == 0 && watch.reported == 4));
  CHECK(watch.seen == std::vector<double>{3, 23});

  run = {.until = "top > 50"};
  CHECK(stencilc_run_with(call, 100, &run, &result) == STENCILC_OK);
  CHECK((result.steps == 3 && result.reached == 1));
  CHECK(values_of(u) == std::vector<double>{52, 53});

  CHECK(stencilc_set_real(call, "k", std::nan("")) == STENCILC_OK);
  CHECK(stencilc_run_with(call, 100, &run, &result) == STENCILC_ARGUMENT_ERROR);
  std::int64_t step = 0;
  CHECK((stencilc_get_step(call, &step) == STENCILC_OK && step == 8 && result.steps == 1));
  run = {.until = "top"};
  CHECK(stencilc_run_with(call, 1, &run, nullptr) == STENCILC_ARGUMENT_ERROR);
  CHECK_THAT(stencilc_last_error(), says("is not a condition"));
  stencilc_call_free(call);
}

TEST_CASE("a file's name is not taken for a program") {
  stencilc_kernel* kernel = nullptr;
  CHECK(stencilc_compile("../my models/x.stencil\n", nullptr, &kernel) == STENCILC_PROGRAM_ERROR);
  CHECK_THAT(stencilc_last_error(), says("looks like a file's name"));
  CHECK_THROWS_WITH(sc::compile("x.stencil"), says("load_program"));
  CHECK(sc::Program::parse("field u: f64[1D]; u = 1  # From x.stencil").writes("u"));
}
