#include "stencilc/stencil.hpp"

#include <numeric>

#include "support/targets.hpp"

namespace {

using Values = std::vector<double>;
using Mode = sc::StencilMode;

sc::Array whole_numbers(const sc::Dims& shape, int seed) {
  sc::Array array = sc::Array::empty(sc::Type::f64, shape);
  for (std::int64_t i = 0; i < array.size(); ++i)
    static_cast<double*>(array.data())[i] = static_cast<double>((i * i * 7 + i * seed + seed) % 11 - 5);
  return array;
}

double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

TEST_CASE("each mode has its forward and adjoint values", "[gpu]") {
  EACH_OF(all_machines());
  const auto [mode, forward, adjoint] = GENERATE(table<Mode, Values, Values>({
      {Mode::constant, {-3, -4, -4, -4, -4}, {4, 4, 4, -2, -15}},
      {Mode::wrap, {11, 1, -4, -4, -4}, {4, 4, 4, -1, -11}},
      {Mode::reflect, {4, -2, -4, -4, -4}, {4, 8, 5, -2, -15}},
      {Mode::symmetric, {1, -3, -4, -4, -4}, {8, 5, 4, -2, -15}},
      {Mode::edge, {0, -3, -4, -4, -4}, {9, 4, 4, -2, -15}},
      {Mode::zero_outside, {0, 0, -4, -4, -4}, {3, 10, 4, -2, -15}},
  }));
  const sc::Stencil op({1, 2, -3}, {.center = {2}, .modes = {mode}, .compile = machine.options()});
  const sc::Array x = machine.upload(array_of<double>({5}, {1, 2, 3, 4, 5}));
  CHECK(values_of(op(x), machine.context) == forward);
  CHECK(values_of(op.adjoint(x), machine.context) == adjoint);
}

TEST_CASE("the adjoint is the exact transpose", "[gpu]") {
  EACH_OF(all_machines());
  const std::vector<Mode> modes = GENERATE(values<std::vector<Mode>>({{Mode::reflect},
                                                                      {Mode::symmetric, Mode::wrap},
                                                                      {Mode::zero_outside, Mode::edge},
                                                                      {Mode::edge, Mode::constant}}));
  const sc::StencilOptions options{
      .center = {1, 3}, .modes = modes, .convolve = modes[0] == Mode::edge, .compile = machine.options()};
  const sc::Stencil dense(sc::weights_of(whole_numbers({4, 5}, 1)), options);
  const sc::Stencil separable = sc::Stencil::separable({{1, 2, -1, 3}, {2, 0, 1, 4, -2}}, options);
  for (const sc::Dims& shape : {sc::Dims{2, 7, 9}, sc::Dims{2, 2, 3}, sc::Dims{2, 5, 1}}) {
    const sc::Array x = whole_numbers(shape, 2);
    const sc::Array y = whole_numbers(shape, 3);
    for (const sc::Stencil& op : {dense, separable}) {
      INFO(to_string(shape));
      CHECK(dot(values_of(op(machine.upload(x)), machine.context), values_of(y)) ==
            dot(values_of(x), values_of(op.adjoint(machine.upload(y)), machine.context)));
    }
  }
}

TEST_CASE("a separable operator is the outer product of its factors", "[gpu]") {
  EACH_OF(all_machines());
  const sc::StencilOptions options{.center = {1, 1}, .compile = machine.options()};
  const sc::Array x = machine.upload(counting({8, 8}));
  const Values y = values_of(sc::Stencil::separable({{1, 2, 3}, {4, 5, 6}}, options)(x), machine.context);
  CHECK(y.front() == 294);
  CHECK(y.back() == 1617);
  CHECK(y == values_of(sc::Stencil({{4, 5, 6}, {8, 10, 12}, {12, 15, 18}}, options)(x), machine.context));
}

TEST_CASE("convolution flips the weights and the centre", "[gpu]") {
  EACH_OF(all_machines());
  const sc::Stencil op({1, 2, 3}, {.center = {0}, .convolve = true, .compile = machine.options()});
  CHECK(values_of(op(machine.upload(array_of<float>({2, 4}, {0, 1, 0, 0, 1, 0, 0, 0}))), machine.context) ==
        Values{0, 1, 2, 3, 1, 2, 3, 0});
}

TEST_CASE("zero_outside counts the zeros of the table, and zero weights give zeros", "[gpu]") {
  EACH_OF(all_machines());
  const sc::Array x = machine.upload(array_of<double>({4}, {1, 2, 3, NAN}));
  CHECK(values_of(sc::Stencil({0, 1, 0}, {.modes = {Mode::zero_outside}, .compile = machine.options()})(x),
                  machine.context) == Values{0, 2, 3, 0});
  CHECK(values_of(sc::Stencil({0, 0, 0}, {.compile = machine.options()})(x), machine.context) ==
        Values{0, 0, 0, 0});
}

TEST_CASE("run-time weights change without a compile", "[gpu]") {
  EACH_OF(all_machines());
  sc::Stencil op({1, 0}, {.runtime_weights = true, .compile = machine.options()});
  const sc::Array x = machine.upload(counting({4}));
  const sc::Array y = op(x);
  const std::int64_t misses = machine.context.counters().misses;
  op.set_weights({10, 1});
  op.apply(x, y);
  CHECK(values_of(y, machine.context) == Values{0, 1, 12, 23});
  CHECK(machine.context.counters().misses == misses);
  CHECK_THROWS_WITH(op.set_weights({1, 2, 3}), says("(2,)"));
}

TEST_CASE("large tables are rolled into loops", "[gpu]") {
  EACH_OF(compiled_machines());
  const sc::Dims shape = GENERATE(sc::Dims{31, 31}, sc::Dims{9, 9, 9});
  const sc::Weights weights = sc::weights_of(whole_numbers(shape, 4));
  const sc::Array x = whole_numbers(shape.size() == 2 ? sc::Dims{20, 70} : sc::Dims{6, 10, 24}, 5);
  const sc::Stencil op(weights, {.modes = {Mode::symmetric}, .compile = machine.options()});
  CHECK(values_of(op(machine.upload(x)), machine.context) ==
        values_of(
            sc::Stencil(weights, {.modes = {Mode::symmetric}, .compile = reference_machine().options()})(x)));
}

TEST_CASE("a Stencil refuses bad input with the numbers") {
  const sc::Array x = counting({5});
  CHECK_THROWS_WITH(sc::Stencil({1, 2, 3}, {.center = {3}}),
                    says("the centre (3,) is outside weights of shape (3,)"));
  CHECK_THROWS_WITH(sc::Stencil({1, 2}, {.modes = {Mode::wrap, Mode::edge}}), says("not 2"));
  CHECK_THROWS_WITH(sc::Stencil({{1, 2}, {3, 4}})(x), says("2 to 6 axes, not 1"));
  CHECK_THROWS_WITH(sc::Stencil({1, 2}).apply(counting({5}, sc::Type::i32), counting({5}, sc::Type::i32)),
                    says("is of floats"));
  CHECK_THROWS_WITH(sc::Stencil({1, 2}).apply(x, x), says("overlaps"));
}
