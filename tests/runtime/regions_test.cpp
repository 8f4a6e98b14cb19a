#include <fmt/format.h>

#include "support/targets.hpp"

namespace {

/// The cells that a program sets to 1, a row a word.
std::string written(const Machine& machine, const std::string& lines, const sc::Dims& shape,
                    const sc::Arguments& more = {}) {
  const sc::Array zeros = sc::Array::zeros(sc::Type::f64, shape);
  const Arrays out =
      run_on(machine, "field u, v: f64[2D]\n" + lines, {{"u", zeros}, {"v", zeros}}, 1, "", more);
  std::string picture;
  for (const double value : values_of(out.at("v"))) {
    picture += std::ssize(picture) % (shape[1] + 1) == shape[1] ? " " : "";
    picture += value == 1 ? '#' : '.';
  }
  return picture;
}

std::vector<double> filtered(const Machine& machine, const std::string& border, const std::string& value,
                             const std::vector<double>& x) {
  const sc::Array in = array_of({std::ssize(x)}, x);
  return values_of(run_on(machine, fmt::format("field x, y: f64[1D]\nboundary x: {}\ny = {}", border, value),
                          {{"x", in}, {"y", in}})
                       .at("y"));
}

}  // namespace

TEST_CASE("ghost layers are inferred or given", "[gpu]") {
  EACH_OF(all_machines());
  CHECK(written(machine, "v = u[-2,-1] + 1", {7, 6}) == "...... ...... ..##.. ..##.. ..##.. ...... ......");
  CHECK(written(machine, "v = 0 * u[-2,-1] + 1", {2, 2}) == "## ##");
  CHECK(written(machine, "ghost (1,2), (2,1)\nv = u + 1", {6, 5}) == "..... ..##. ..##. ..##. ..... .....");
  CHECK(written(machine, "boundary u: wrap, none\nv = u[1,1] + 1", {2, 4}) == ".##. .##.");
  CHECK_THROWS_WITH(written(machine, "ghost 1\nv = u[-2,0]", {7, 6}),
                    says("reading 'u' at offset (-2, 0)") && says("needs 2 ghost layers"));
}

TEST_CASE("slices, colours and lists choose cells", "[gpu]") {
  EACH_OF(all_machines());
  CHECK(written(machine, "over [1:-1:2, 0] { v = 1 }", {6, 2}) == ".. #. .. #. .. ..");
  CHECK(written(machine, "over [-1, ::3] { v = 1 }", {2, 7}) == "....... #..#..#");
  CHECK(written(machine, "over [:, 1:] parity 0 { v = 1 }", {2, 5}) == "..#.# .#.#.");
  CHECK(written(machine, "param n: i32\nover [:, n:n + 2] { v = 1 }", {1, 5}, {{"n", 2}}) == "..##.");
  const sc::Array cells = array_of<std::int32_t>({4, 2}, {1, 2, 0, 0, 1, 1, 1, 2});
  const std::string listed = "field cells(2): i32[1D]\nover cells { v = v + 1 }";
  CHECK(written(machine, listed, {2, 3}, {{"cells", cells}}) == "#.. .##");
  CHECK_THROWS_WITH(written(machine, listed, {2, 2}, {{"cells", cells}}),
                    says("entry 0 of the list 'cells' is (1, 2)"));
  CHECK_THROWS_WITH(written(machine, "over [0:9, :] { v = 1 }", {4, 4}),
                    says("the slice 0:9 is outside axis 0 of 'v', which has 4 cells"));
}

TEST_CASE("an empty region that is given does nothing", "[gpu]") {
  EACH_OF(all_machines());
  CHECK(written(machine, "ghost 1\nv = u[1,0] + 1", {2, 3}) == "... ...");
  CHECK(written(machine, "over [2:1, :] { v = u[9,9] + 1 }", {2, 2}) == ".. ..");
  CHECK(written(machine, "v = u + 1", {0, 3}).empty());
}

TEST_CASE("red-black sweeps run in place, unless the colours meet across a wrap", "[gpu]") {
  EACH_OF(all_machines());
  const std::string text =
      "field u: f64[1D]\nboundary u: wrap\nfor c in 0..2 { over [:] parity c { u = u[-1] + u[1] } }";
  CHECK(values_of(run_on(machine, text, {{"u", counting({6})}}).at("u")) ==
        std::vector<double>{6, 10, 4, 12, 8, 14});
  CHECK_THROWS_WITH(run_on(machine, text, {{"u", counting({5})}}), says("in place is a race"));
}

TEST_CASE("borders have NumPy's meanings", "[gpu]") {
  EACH_OF(all_machines());
  using Values = std::vector<double>;
  const Values x{1, 2, 3, 4, 5};
  const std::string sum = "correlate(x, [1, 2, -3], center=2)";
  CHECK(filtered(machine, "constant", sum, x) == Values{-3, -4, -4, -4, -4});
  CHECK(filtered(machine, "wrap", sum, x) == Values{11, 1, -4, -4, -4});
  CHECK(filtered(machine, "reflect", sum, x) == Values{4, -2, -4, -4, -4});
  CHECK(filtered(machine, "symmetric", sum, x) == Values{1, -3, -4, -4, -4});
  CHECK(filtered(machine, "edge", sum, x) == Values{0, -3, -4, -4, -4});
  CHECK(filtered(machine, "(edge, constant(1.5))", "x[-1] * x[1]", {2, 3}) == Values{6, 3});

  const std::string wide = "correlate(x, [1, 1, 1, 1, 1, 1, 1])";
  CHECK(filtered(machine, "wrap", wide, {1, 2}) == Values{11, 10});
  CHECK(filtered(machine, "edge", wide, {1, 2}) == Values{10, 11});
  for (const char* mode : {"wrap", "reflect", "symmetric", "edge"})
    CHECK(filtered(machine, mode, wide, {2}) == Values{14});
}

TEST_CASE("a temp is computed as far as its readers need, or takes its own border", "[gpu]") {
  EACH_OF(all_machines());
  const auto run = [&](const std::string& border, const char* schedule) {
    const std::string text = "field x, y: f64[1D]\ntemp t: f64[1D]\nboundary x: constant(10)\n" + border +
                             "\nt = x[1] - x\ny = t - t[-1]";
    return values_of(
        run_on(machine, text, {{"x", counting({3})}, {"y", counting({3})}}, 1, schedule).at("y"));
  };
  for (const char* schedule : {"", "fuse=on", "fuse=off"}) {
    CHECK(run("", schedule) == std::vector<double>{11, 0, 7});
    CHECK(run("boundary t: wrap", schedule) == std::vector<double>{-7, 0, 7});
  }
}

TEST_CASE("helpers add and remove ghost layers", "[gpu]") {
  EACH_OF(all_machines());
  const std::vector<sc::Sides<std::int64_t>> layers{{1, 0}, {0, 2}};
  const sc::Array padded = sc::add_ghost_layers(machine.upload(counting({2, 2})), layers, 0, machine.context);
  CHECK(values_of(padded, machine.context) == std::vector<double>{0, 0, 0, 0, 0, 1, 0, 0, 2, 3, 0, 0});
  CHECK(values_of(sc::remove_ghost_layers(padded, layers), machine.context) ==
        std::vector<double>{0, 1, 2, 3});
  CHECK(sc::add_ghost_layers(counting({2, 2, 3}), {1}, 1).shape() == sc::Dims{4, 4, 3});
}
