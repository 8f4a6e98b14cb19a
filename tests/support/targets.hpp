#pragma once

#include <map>
#include <string>
#include <vector>

#include "stencilc/stencilc.hpp"
#include "support/catch.hpp"

namespace sc = stencilc;

/// Somewhere to run a kernel.
struct Machine {
  std::string name;
  sc::Target target;
  sc::Context context;

  [[nodiscard]] bool gpu() const { return target.backend == sc::Backend::cuda; }
  [[nodiscard]] sc::Device device() const { return sc::Device::of(target); }
  [[nodiscard]] sc::Options options(std::string_view schedule = "") const {
    return {.target = target,
            .schedule = sc::Schedule::parse(schedule),
            .lazy = true,
            .tuned = false,
            .context = context};
  }
  [[nodiscard]] sc::Array upload(const sc::View& array) const {
    return sc::Array::copy_of(array, device(), context);
  }
};

Machine reference_machine();
/// This processor, or the target STENCILC_TEST_CPU.
Machine cpu_machine();
/// The CUDA templates on the CPU.
Machine shim_machine();
/// The GPU; or, saying so, the shim.
Machine cuda_machine();
/// The CPU and the GPU. STENCILC_TEST_TARGET=cpu or cuda leaves the other out.
std::vector<Machine> compiled_machines();
/// The same and the interpreter.
std::vector<Machine> all_machines();
bool has_nvrtc();

/// Runs a test's body for each machine.
#define EACH_OF(machines)                                 \
  const Machine machine = GENERATE(from_range(machines)); \
  INFO("on " << machine.name)

template <class T>
sc::Array array_of(const sc::Dims& shape, const std::vector<T>& values) {
  sc::Array array = sc::Array::empty(sc::type_of<T>(), shape);
  REQUIRE(array.size() == std::ssize(values));
  std::ranges::copy(values, static_cast<T*>(array.data()));
  return array;
}

/// 0, 1, 2, ... in C order.
sc::Array counting(const sc::Dims& shape, sc::Type type = sc::Type::f64);
/// The elements in C order, from any device.
std::vector<double> values_of(const sc::View& array, const sc::Context& context = sc::Context::shared());

using Arrays = std::map<std::string, sc::Array>;

/// Runs a program on copies of host arrays, and returns those on the host.
Arrays run_on(const Machine& machine, const sc::Program& program, const Arrays& arrays,
              std::int64_t steps = 1, std::string_view schedule = "", sc::Arguments more = {});
Arrays run_on(const Machine& machine, std::string_view text, const Arrays& arrays, std::int64_t steps = 1,
              std::string_view schedule = "", sc::Arguments more = {});

/// A folder that is removed with all in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] std::string operator/(std::string_view name) const { return path + "/" + std::string(name); }

  std::string path;
};

std::string read_file(const std::string& path);
