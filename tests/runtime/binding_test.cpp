#include "support/targets.hpp"

namespace {

constexpr const char* kShift = "field u, v: f64[2D]\nparam k: i32 = 1\nv = k * u[0,1]";

}  // namespace

TEST_CASE("bad arguments are refused by name, with nothing written", "[gpu]") {
  EACH_OF(all_machines());
  const sc::Kernel kernel = sc::compile(kShift, machine.options());
  const sc::Array u = machine.upload(counting({4, 5}));
  const sc::Array v = machine.upload(counting({4, 5}));
  const auto with_u = [&](const sc::View& array) { kernel({{"u", array}, {"v", v}}); };
  const auto with_v = [&](const sc::Dims& strides, bool writable) {
    kernel({{"u", u}, {"v", sc::View(v.data(), v.type(), v.shape(), strides, v.device(), writable)}});
  };
  CHECK_THROWS_WITH(kernel({{"v", v}}), says("no array was given for the field 'u'"));
  CHECK_THROWS_WITH(kernel({{"u", u}, {"v", v}, {"w", u}}), says("no argument 'w'"));
  CHECK_THROWS_WITH(kernel({{"u", u}, {"v", v}, {"k", 1.5}}), says("'k' is i32, which cannot hold 1.5"));
  CHECK_THROWS_WITH(kernel({{"u", 1}, {"v", v}}), says("'u' takes an array"));
  CHECK_THROWS_WITH(with_u(machine.upload(counting({4, 5}, sc::Type::f32))),
                    says("'u' is f64, but its array is f32"));
  CHECK_THROWS_WITH(with_u(machine.upload(counting({20}))),
                    says("'u' has rank 2, but its array has shape (20,)"));
  CHECK_THROWS_WITH(with_u(machine.upload(counting({5, 4}))),
                    says("'u' has shape (5, 4) and 'v' has shape (4, 5)"));
  CHECK_THROWS_WITH(with_u(v.flipped(0)), says("the output 'v' overlaps 'u'"));
  CHECK_THROWS_WITH(with_v({}, false), says("'v' is written, but its array is read-only"));
  CHECK_THROWS_WITH(with_v({0, 1}, true), says("overlaps itself"));
  if (machine.gpu()) CHECK_THROWS_WITH(with_u(counting({4, 5})), says("the array for 'u' is on host"));
  CHECK(values_of(v, machine.context) == values_of(counting({4, 5})));
}

TEST_CASE("interleaved views of one array do not overlap", "[gpu]") {
  EACH_OF(all_machines());
  const sc::Array both = machine.upload(counting({6}));
  sc::compile("field a, b: f64[1D]\nb = -a",
              machine.options())({{"a", both.slice(0, 0, 6, 2)}, {"b", both.slice(0, 1, 6, 2)}});
  CHECK(values_of(both, machine.context) == std::vector<double>{0, 0, 2, -2, 4, -4});
}

TEST_CASE("a field made from an array fixes its shape and strides") {
  const sc::Array a = counting({3, 4});
  const sc::Array b = counting({3, 4});
  const sc::Kernel kernel = sc::compile(sc::assign(sc::field_like("b", b), sc::field_like("a", a) + 1));
  kernel({{"a", a}, {"b", b}});
  CHECK(b.at<double>({2, 3}) == 12);
  CHECK_THROWS_WITH(kernel({{"a", counting({4, 4})}, {"b", b}}), says("fixed shape (3, 4)"));
  CHECK_THROWS_WITH(kernel({{"a", counting({4, 3}).transposed({1, 0})}, {"b", b}}),
                    says("fixed strides (4, 1)"));
}

TEST_CASE("parameters change without a compile", "[gpu]") {
  EACH_OF(all_machines());
  const sc::Array v = machine.upload(counting({2}));
  sc::BoundKernel bound =
      sc::compile("field v: f64[1D]\nparam a\nparam t(2): f64\nv = a + t(1)", machine.options())
          .bind({{"v", v}, {"a", 1}, {"t", counting({2})}});
  bound();
  const std::int64_t compiles = machine.context.counters().compiles;
  bound.set({"a", 2.5});
  bound();
  CHECK(values_of(v, machine.context) == std::vector<double>{3.5, 3.5});
  CHECK(machine.context.counters().compiles == compiles);
  CHECK_THROWS_WITH(bound.set({"t", counting({3})}), says("'t' takes a host array of shape (2,)"));
}

TEST_CASE("a missing GPU is said to be missing") {
  const sc::Context context({.cuda_driver = "/no/such/libcuda.so"});
  CHECK(context.cuda_devices() == 0);
  CHECK_THROWS_AS(sc::compile(kShift, {.target = sc::Target::cuda(), .context = context}), sc::DeviceError);
  CHECK_THROWS_WITH(sc::compile(kShift, {.target = sc::Target::cuda(), .context = context}), says("no GPU"));
  CHECK_THROWS_WITH(sc::compile(kShift, {.target = sc::Target::cuda(63), .context = cuda_machine().context}),
                    says("GPU 63"));
}

TEST_CASE("a bound kernel keeps its Arrays alive, and a call does not") {
  const sc::Kernel kernel = sc::compile("field u, v: f64[1D]\nreduce total: sum = u + v\nnext u = u + 1",
                                        {.target = sc::Target::parse("reference")});
  std::weak_ptr<const void> memory;
  const auto zeros = [&](const std::string& name) {
    sc::Argument argument(name, sc::Array::zeros(sc::Type::f64, {4}));
    memory = argument.owner;
    return argument;
  };
  sc::BoundKernel bound = kernel.bind({{"v", counting({4})}, zeros("u")});
  CHECK(bound.run(3)["total"] == 14);
  CHECK(!memory.expired());
  bound.set({"u", counting({4})});
  CHECK(memory.expired());
  CHECK(bound()["total"] == 12);
  kernel({{"v", counting({4})}, zeros("u")});
  CHECK(memory.expired());
}
