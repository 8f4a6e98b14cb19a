// The driver's failures, which the shim gives on request.
#include <dlfcn.h>

#include "support/quick_plans.hpp"
#include "support/targets.hpp"

namespace {

class Shim {
 public:
  Shim() = default;
  Shim(const Shim&) = delete;
  Shim& operator=(const Shim&) = delete;
  ~Shim() { fail(nullptr, 0); }

  void fail(const char* name, int result, long skip = 0) const {
    call<void>("shim_fail", name, result, skip);
  }
  [[nodiscard]] long calls(const char* name) const { return call<long>("shim_calls", name); }
  [[nodiscard]] long allocations() const { return call<long>("shim_allocations"); }
  [[nodiscard]] int context_depth() const { return call<int>("shim_context_depth"); }

 private:
  template <class Result, class... Arguments>
  Result call(const char* name, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(dlsym(library_, name))(arguments...);
  }

  void* library_ = dlopen(SHIM_LIBRARY, RTLD_NOW | RTLD_NODELETE);
};

Machine fresh_machine(const TemporaryFolder& folder) {
  return {"the CUDA shim", sc::Target::cuda(),
          sc::Context({.cache_dir = folder.path, .cuda_driver = SHIM_LIBRARY, .nvrtc = SHIM_LIBRARY})};
}

constexpr const char* kCount = "field u: f64[1D]\nboundary u: wrap\nnext u = u[1] + 1";

double count_to_300(const Machine& machine) {
  const sc::Array u = machine.upload(counting({4}));
  sc::compile(kCount, machine.options("depth=1")).run(300, {{"u", u}});
  return u.to_host().at<double>({0});
}

}  // namespace

TEST_CASE("each failing driver call gives a DeviceError, and leaves no memory and no context behind") {
  const Shim shim;
  const TemporaryFolder folder;
  sc::Context::shared().release_scratch();  // What the graphs of earlier tests have kept.
  const long held = shim.allocations();
  for (const char* name :
       {"cuInit", "cuDeviceGetCount", "cuDeviceGet", "cuDeviceGetAttribute", "cuDevicePrimaryCtxRetain",
        "cuMemAlloc", "cuMemcpyAsync", "cuModuleLoadData", "cuModuleGetFunction", "cuFuncGetAttribute",
        "cuLaunchKernelEx", "cuStreamCreate", "cuGraphCreate", "cuGraphAddKernelNode",
        "cuGraphInstantiateWithFlags", "cuGraphLaunch", "cuStreamSynchronize"}) {
    INFO(name);
    const long before = shim.calls(name);
    CHECK(count_to_300(fresh_machine(folder)) == 300);
    const long used = shim.calls(name) - before;
    for (const long skip : {0L, used - 1}) {
      const Machine machine = fresh_machine(folder);
      shim.fail(name, 999, skip);
      CHECK_THROWS_AS(count_to_300(machine), sc::DeviceError);
      shim.fail(nullptr, 0);
      CHECK(shim.context_depth() == 0);
      machine.context.release_scratch();
      CHECK(shim.allocations() == held);
      CHECK(count_to_300(machine) == 300);
    }
  }
}

TEST_CASE("a run stays on its quick plan if the best one cannot be loaded") {
  const Shim shim;
  std::string warnings;
  const Machine machine{"the CUDA shim", sc::Target::cuda(),
                        sc::Context({.disk_cache = false,
                                     .warn = [&](std::string_view message) { warnings += message; },
                                     .cuda_driver = SHIM_LIBRARY,
                                     .nvrtc = SHIM_LIBRARY})};
  const sc::Kernel kernel = sc::compile(kCount, machine.options());
  start_quickly(kernel);
  const sc::Array u = machine.upload(counting({4}));
  sc::BoundKernel bound = kernel.bind({{"u", u}});
  bound.prepare(8, false);
  const HeldBackgroundTasks all_done;
  shim.fail("cuModuleLoadData", 2);
  bound.run(8);
  bound.run(8);
  CHECK(u.to_host().at<double>({0}) == 16);
  CHECK(warnings.starts_with("kernel stays on a slower plan"));
  CHECK(warnings.find("out of memory") == warnings.rfind("out of memory"));
  shim.fail(nullptr, 0);
  bound.prepare(8);
  bound.run(8);
  CHECK_FALSE(is_on_quick_plan(bound, 8));
}

TEST_CASE("the temps of a quick plan are freed when the best plan takes over") {
  // The temp is too costly to compute four times. The quick plan stores it, and the best keeps it on the
  // chip.
  constexpr const char* kProgram = R"(
    field u, v: f32[2D]
    temp t: f32[2D]
    ghost 1
    t = exp(sin(u)) + log(2 + cos(u)) + tanh(u)
    v = t[-1,0] + t[1,0] + t[0,-1] + t[0,1])";
  const Shim shim;
  const TemporaryFolder folder;
  const Machine machine = fresh_machine(folder);
  const auto held = [&] {
    machine.context.release_scratch();
    return shim.allocations();
  };
  const sc::Kernel kernel = sc::compile(kProgram, machine.options("fuse=on,depth=1,lanes=1"));
  start_quickly(kernel);
  const sc::Array u = machine.upload(counting({8, 32}, sc::Type::f32));
  const sc::Array v = machine.upload(u);
  const long before = held();

  std::optional<HeldBackgroundTasks> waiting(std::in_place);
  sc::BoundKernel bound = kernel.bind({{"u", u}, {"v", v}});
  bound.run(4);
  REQUIRE(is_on_quick_plan(bound, 4));
  CHECK(held() == before + 1);
  waiting.reset();
  const HeldBackgroundTasks all_done;
  bound.run(4);
  REQUIRE_FALSE(is_on_quick_plan(bound, 4));
  CHECK(held() == before);
}

TEST_CASE("calls on new arrays hand their spare arrays on, and free nothing") {
  const Shim shim;
  const TemporaryFolder folder;
  const Machine machine = fresh_machine(folder);
  const sc::Kernel kernel = sc::compile(kCount, machine.options());
  const sc::Array u = machine.upload(counting({64}));
  const auto call = [&](int part, sc::Stream stream) {
    kernel({{"u", u.slice(0, 4 * part, 4 * part + 4)}}, {stream});
  };
  const auto memory_calls = [&] { return shim.calls("cuMemAlloc") + shim.calls("cuMemFree"); };
  const sc::OwnedStream stream(machine.device(), machine.context);
  call(0, stream);
  call(1, stream);
  const long before = memory_calls();
  for (int part = 2; part < 8; ++part) call(part, stream);
  CHECK(memory_calls() == before);
  // Work on the first stream may still be using them.
  call(8, {});
  CHECK(memory_calls() == before + 1);
}

TEST_CASE("a missing call, a full GPU and a ruined context are said plainly") {
  const Shim shim;
  const TemporaryFolder folder;
  const auto error_after = [&](const char* name, int result) {
    shim.fail(nullptr, 0);
    shim.fail(name, result);
    count_to_300(fresh_machine(folder));
  };
  CHECK_THROWS_WITH(error_after("missing cuGraphLaunch", 1), says("has no cuGraphLaunch"));
  CHECK_THROWS_WITH(error_after("cuMemAlloc", 2), says("32 bytes") && says("out of memory"));
  for (const int result : {700, 702, 710, 714, 715, 716, 717, 718, 719})
    CHECK_THROWS_WITH(error_after("cuLaunchKernelEx", result), says("ruined the CUDA context"));
  CHECK_THROWS_WITH(error_after("cuLaunchKernelEx", 701), !says("ruined"));
}

TEST_CASE("the tuner does not go on past a ruined context") {
  const Shim shim;
  const TemporaryFolder folder;
  const Machine machine = fresh_machine(folder);
  const auto ruin = [&](const sc::Trial&, double) {
    shim.fail("cuLaunchKernelEx", 700);
    return true;
  };
  CHECK_THROWS_WITH(sc::tune(sc::compile(kCount, machine.options()), {{"u", machine.upload(counting({64}))}},
                             {.seconds = 600, .progress = ruin}),
                    says("ruined"));
}

TEST_CASE("a kernel from the disk cache asks for its shared memory too") {
  const Shim shim;
  const TemporaryFolder folder;
  for (const int compiles : {1, 0}) {
    const Machine machine = fresh_machine(folder);
    const long before = shim.calls("cuFuncSetAttribute");
    run_on(machine, "field u: f32[3D]\nnext u = laplacian(u)", {{"u", counting({4, 4, 4}, sc::Type::f32)}}, 2,
           "depth=2,rows=2,block=32x16");
    CHECK(shim.calls("cuFuncSetAttribute") > before);
    CHECK(machine.context.counters().compiles == compiles);
  }
}

TEST_CASE("what a GPU cannot take is refused before the launch") {
  const Machine machine = shim_machine();
  const sc::Array u = machine.upload(counting({4}));
  CHECK_THROWS_WITH(sc::compile("field u: f64[1D]\nparam w(5000): f64\nu = w(7)",
                                machine.options())({{"u", u}, {"w", counting({5000})}}),
                    says("32764"));
  const sc::Array host = counting({4});
  for (const sc::View& stray : {sc::View(host.data(), u.type(), {4}, {}, u.device()),
                                sc::View(u.data(), u.type(), {400}, {}, u.device())})
    CHECK_THROWS_WITH(sc::compile(kCount, machine.options())({{"u", stray}}), says("'u'"));
}
