#include "support/targets.hpp"

#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "cuda/nvrtc.hpp"
#include "system/library.hpp"

Machine reference_machine() { return {"reference", sc::Target::reference(), sc::Context::shared()}; }

Machine cpu_machine() {
  const std::string given = sc::system::environment("STENCILC_TEST_CPU");
  return {"cpu", sc::Target::parse(given.empty() ? "cpu" : given), sc::Context::shared()};
}

Machine shim_machine() {
  static const sc::Context context({.disk_cache = false, .cuda_driver = SHIM_LIBRARY, .nvrtc = SHIM_LIBRARY});
  return {"the CUDA shim", sc::Target::cuda(), context};
}

Machine cuda_machine() {
  static const bool present = [] {
    const bool found = sc::Context::shared().cuda_devices() > 0;
    if (!found)
      std::cout << "There is no GPU: the GPU runs are skipped, and the CUDA code runs on the CPU shim.\n";
    return found;
  }();
  return present ? Machine{"cuda", sc::Target::cuda(), sc::Context::shared()} : shim_machine();
}

std::vector<Machine> compiled_machines() {
  const std::string only = sc::system::environment("STENCILC_TEST_TARGET");
  std::vector<Machine> machines;
  if (only != "cuda") machines.push_back(cpu_machine());
  if (only != "cpu") machines.push_back(cuda_machine());
  return machines;
}

std::vector<Machine> all_machines() {
  std::vector<Machine> machines = compiled_machines();
  machines.insert(machines.begin(), reference_machine());
  return machines;
}

bool has_nvrtc() {
  try {
    sc::cuda::Nvrtc::find("", 90);
    return true;
  } catch (const sc::ToolchainError&) {
    std::cout << "There is no NVRTC: a test that needs it is skipped.\n";
    return false;
  }
}

sc::Array counting(const sc::Dims& shape, sc::Type type) {
  sc::Array array = sc::Array::empty(type, shape);
  sc::visit_type(type, [&]<class T>(T) {
    for (std::int64_t i = 0; i < array.size(); ++i) static_cast<T*>(array.data())[i] = static_cast<T>(i);
  });
  return array;
}

std::vector<double> values_of(const sc::View& array, const sc::Context& context) {
  const sc::Array dense = sc::Array::empty(array.type(), array.shape());
  sc::copy(dense, array, {}, context);
  return sc::visit_stored_type(array.type(), [&]<class T>(T) {
    return std::vector<double>(static_cast<T*>(dense.data()), static_cast<T*>(dense.data()) + dense.size());
  });
}

Arrays run_on(const Machine& machine, const sc::Program& program, const Arrays& arrays, std::int64_t steps,
              std::string_view schedule, sc::Arguments more) {
  Arrays results;
  for (const auto& [name, array] : arrays) more.emplace_back(name, results[name] = machine.upload(array));
  sc::compile(program, machine.options(schedule)).run(steps, more);
  for (auto& [name, array] : results) array = array.to_host();
  return results;
}

Arrays run_on(const Machine& machine, std::string_view text, const Arrays& arrays, std::int64_t steps,
              std::string_view schedule, sc::Arguments more) {
  return run_on(machine, sc::Program::parse(text), arrays, steps, schedule, std::move(more));
}

TemporaryFolder::TemporaryFolder() : path(std::filesystem::temp_directory_path() / "stencilc-test-XXXXXX") {
  REQUIRE(mkdtemp(path.data()) != nullptr);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}
