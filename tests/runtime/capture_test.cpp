// Calls inside a graph capture of the caller's, and beside one.
#include <dlfcn.h>

#include <future>

#include "stencilc/arrays.hpp"
#include "stencilc/computation.hpp"
#include "support/quick_plans.hpp"
#include "support/targets.hpp"

namespace {

/// Captures a stream that the default one would wait for, in CUDA's global mode: the strictest of each.
class CallersGraph {
 public:
  explicit CallersGraph(const Machine& machine)
      : driver_(dlopen(machine.name == "cuda" ? "libcuda.so.1" : SHIM_LIBRARY, RTLD_NOW | RTLD_NODELETE)) {
    void* context = nullptr;
    call("cuDevicePrimaryCtxRetain", 7000, &context, 0);
    call("cuCtxPushCurrent", 4000, context);
    call("cuStreamCreate", 2000, &stream.handle, 0U);
  }
  CallersGraph(const CallersGraph&) = delete;
  CallersGraph& operator=(const CallersGraph&) = delete;
  ~CallersGraph() {
    void* context = nullptr;
    if (executable_ != nullptr) call("cuGraphExecDestroy", 10000, executable_);
    call("cuStreamDestroy", 4000, stream.handle);
    call("cuCtxPopCurrent", 4000, &context);
    call("cuDevicePrimaryCtxRelease", 11000, 0);
  }

  void capture(const std::function<void()>& work) {
    call("cuStreamBeginCapture", 10010, stream.handle, 0);
    CHECK_NOTHROW(work());
    void* graph = nullptr;
    REQUIRE(call("cuStreamEndCapture", 10000, stream.handle, &graph));
    call("cuGraphInstantiateWithFlags", 11040, &executable_, graph, 0ULL);
    call("cuGraphDestroy", 10000, graph);
  }

  void replay() {
    call("cuGraphLaunch", 10000, executable_, stream.handle);
    call("cuStreamSynchronize", 2000, stream.handle);
  }

  sc::Stream stream;

 private:
  template <class... Arguments>
  bool call(const char* name, int version, Arguments... arguments) const {
    using Find = int (*)(const char*, void**, int, unsigned long long, int*);
    void* function = nullptr;
    reinterpret_cast<Find>(dlsym(driver_, "cuGetProcAddress_v2"))(name, &function, version, 0, nullptr);
    const int result = reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
    INFO(name);
    CHECK(result == 0);
    return result == 0;
  }

  void* driver_;
  void* executable_ = nullptr;
};

constexpr const char* kTurn = "field u: f64[1D]\nboundary u: wrap\nnext u = u[1] + 1";

std::vector<double> turned(std::int64_t steps) {
  std::vector<double> values(4);
  for (int i = 0; i < 4; ++i) values[i] = static_cast<double>((i + steps) % 4 + steps);
  return values;
}

}  // namespace

TEST_CASE("a captured run replays after its kernel is gone, and leaves other arrays alone", "[gpu]") {
  const Machine machine = cuda_machine();
  const std::int64_t steps = GENERATE(1, 301);
  const sc::Array u = machine.upload(counting({4}));
  CallersGraph graph(machine);
  graph.capture([&] {
    sc::compile(kTurn, machine.options("depth=1"))
        .run(steps, {{"u", u}}, {.progress = [](std::int64_t) { return true; }}, {graph.stream});
  });
  CHECK(values_of(u, machine.context) == turned(0));
  machine.context.release_scratch();
  const sc::Array other = machine.upload(counting({4}));
  graph.replay();
  graph.replay();
  CHECK(values_of(u, machine.context) == turned(2 * steps));
  CHECK(values_of(other, machine.context) == turned(0));
}

TEST_CASE("a graph gets the best plan, though the call before it ran on the quick one", "[gpu]") {
  const Machine machine = cuda_machine();
  const HeldBackgroundTasks held;
  const sc::Kernel kernel = sc::compile(kTurn, machine.options("depth=1"));
  start_quickly(kernel);
  const sc::Array u = machine.upload(counting({4}));
  CallersGraph graph(machine);
  sc::BoundKernel bound = kernel.bind({{"u", u}}, {graph.stream});
  bound.run(5);
  CHECK(is_on_quick_plan(bound, 5));
  graph.capture([&] { bound.run(5); });
  CHECK_FALSE(is_on_quick_plan(bound, 5));
  graph.replay();
  bound.run(5);
  graph.replay();
  CHECK(values_of(u, machine.context) == turned(20));
}

TEST_CASE("a kernel that is bound to another stream can be captured, and its spare is not handed on",
          "[gpu]") {
  const Machine machine = cuda_machine();
  const sc::Array u = machine.upload(counting({4}));
  CallersGraph graph(machine);
  {
    sc::BoundKernel bound = sc::compile(kTurn, machine.options("depth=1")).bind({{"u", u}});
    bound.run(300);
    CHECK_THROWS_WITH(bound.run(1, {.capture = graph.stream}), says("no graph"));
    graph.capture([&] { bound.run(301, {.capture = graph.stream}); });
    bound();
  }
  const sc::Array other = sc::Array::for_stream(sc::Type::f64, {4}, machine.device(), {}, machine.context);
  sc::copy(other, counting({4}), {}, machine.context);
  graph.replay();
  CHECK(values_of(u, machine.context) == turned(602));
  CHECK(values_of(other, machine.context) == turned(0));
}

TEST_CASE("a graph keeps the scratch arrays, tables and host values that it uses", "[gpu]") {
  const Machine machine = cuda_machine();
  const sc::Array keys = machine.upload(array_of<double>({4}, {3, 0, 2, 1}));
  const sc::Array sorted = machine.upload(counting({4}));
  const sc::Array v = machine.upload(counting({4}));
  const sc::Kernel add = sc::compile("field t, u, v: f64[1D]\nv = v + t + u", machine.options());
  CallersGraph graph(machine);
  graph.capture([&] {
    const sc::arrays::WorkOptions work{.stream = graph.stream, .context = machine.context};
    sc::arrays::fill(v, 100.0, work);
    sc::arrays::sort_by_keys_into({sorted}, {keys}, {.work = work});
    add({{"t", sc::Table(counting({4}), machine.context)}, {"u", sorted}, {"v", v}}, {graph.stream});
  });
  machine.context.release_scratch();
  graph.replay();
  graph.replay();
  CHECK(values_of(v, machine.context) == std::vector<double>{100, 102, 104, 106});
}

TEST_CASE("what a graph could not repeat is refused, and nothing of it is captured", "[gpu]") {
  const Machine machine = cuda_machine();
  const sc::Array u = machine.upload(counting({4}));
  CallersGraph graph(machine);
  const auto run = [&](const std::string& lines, const sc::RunOptions& options = {}) {
    sc::compile("field u: f64[1D]\n" + lines, machine.options())
        .bind({{"u", u}}, {graph.stream})
        .run(2, options);
  };
  graph.capture([&] {
    CHECK_THROWS_WITH(run("u = u + 1\nreduce total: sum = u"),
                      says("cannot be captured") && says("reductions"));
    CHECK_THROWS_WITH(run("u = u + 1", {.every = 1, .callback = [](std::int64_t) { return true; }}),
                      says("callback"));
    CHECK_THROWS_WITH(run("u = u + step"), says("first_step"));
    CHECK_THROWS_WITH(sc::copy(counting({4}), u, graph.stream, machine.context), says("waits"));
    CHECK_THROWS_WITH(sc::order_streams(u.device(), graph.stream, {}, machine.context),
                      says("default stream"));
    run("u = u + step", {.first_step = 10});
  });
  graph.replay();
  CHECK(values_of(u, machine.context) == std::vector<double>{21, 22, 23, 24});
}

TEST_CASE("both passes of a shot's gradient can be captured", "[gpu][generated]") {
  const Machine machine = cuda_machine();
  const sc::Kernel kernel = sc::compile(R"(
      field u, m, sources, receivers, wavelet: f64[1D]
      field traces: f64[2D]
      boundary u: wrap
      record(traces, u, at=receivers)
      next u = m * u[1]
      inject(u, wavelet, at=sources))",
                                        machine.options("depth=1"));
  const sc::Computation shot(kernel, 6, 0, 1024);
  const sc::Differentiation what{{"m", "wavelet"}};
  const auto row = [&] { return machine.upload(counting({6})); };
  const sc::Array given = row();
  const sc::Array u = row();
  const std::array found = {row(), row()};
  const sc::Array first_traces = machine.upload(counting({6, 1}));
  const sc::Array traces = machine.upload(counting({6, 1}));
  const sc::Table point(array_of<double>({1}, {2.5}), machine.context);
  const sc::Arguments arguments{{"u", given},       {"m", given},         {"wavelet", given},
                                {"sources", point}, {"receivers", point}, {"traces", first_traces}};
  const sc::Array workspace = sc::Array::empty(sc::Type::u8, {shot.workspace_bytes(what, arguments)},
                                               {.device = machine.device(), .context = machine.context});
  const auto both_passes = [&](sc::Stream stream) {
    shot.forward(what, arguments, {{"u", u}, {"traces", traces}}, workspace, stream);
    shot.backward(what, arguments, {{"traces", first_traces}}, {{"m", found[0]}, {"wavelet", found[1]}},
                  workspace, stream, false);
  };
  const auto slopes = [&] {
    return std::pair(values_of(found[0], machine.context), values_of(found[1], machine.context));
  };
  both_passes({});
  const auto expected = slopes();
  for (const sc::Array& array : found) sc::copy(array, counting({6}), {}, machine.context);
  CallersGraph graph(machine);
  graph.capture([&] { both_passes(graph.stream); });
  CHECK(slopes() != expected);
  graph.replay();
  CHECK(slopes() == expected);
}

TEST_CASE("another thread's runs, allocations and frees do not spoil a capture", "[gpu]") {
  const Machine machine = cuda_machine();
  const sc::Array u = machine.upload(counting({4}));
  CallersGraph graph(machine);
  std::vector<double> theirs(4);
  graph.capture([&] {
    sc::compile("field u: f64[1D]\nu = u + 4", machine.options())({{"u", u}}, {graph.stream});
    std::async(std::launch::async, [&] {
      const sc::OwnedStream stream(machine.device(), machine.context);
      const sc::Array own = machine.upload(counting({4}));
      sc::compile(kTurn, machine.options("depth=1")).run(300, {{"u", own}}, {}, {stream});
      sc::copy(sc::View(theirs.data(), {4}), own, stream, machine.context);
      machine.context.release_scratch();
    }).get();
  });
  graph.replay();
  CHECK(values_of(u, machine.context) == turned(4));
  CHECK(theirs == turned(300));
}
