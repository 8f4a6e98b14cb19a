#include <fmt/format.h>

#include "support/targets.hpp"

namespace {

std::string error_of(const std::string& text) {
  try {
    sc::compile(sc::Program::parse(text, "p.stencil"), {.target = sc::Target::reference()});
  } catch (const sc::ProgramError& error) {
    return error.what();
  }
  return "accepted";
}

std::string text_of(const std::string& source) { return sc::Program::parse(source).text(); }

std::string repeated(const std::string& piece, int times) {
  std::string text;
  for (int i = 0; i < times; ++i) text += piece;
  return text;
}

const std::string kFields = "field u, v: f32[2D]\n";

}  // namespace

TEST_CASE("an error gives the place, the line, a caret and a hint") {
  CHECK(error_of(kFields + "v = u + sqr(u)\n") ==
        "p.stencil:2:9: error: unknown name 'sqr'\n  v = u + sqr(u)\n          ^\n  help: did you mean "
        "'sqrt'?");
}

TEST_CASE("bad programs are refused with their cause") {
  const auto [line, cause] = GENERATE(table<std::string, std::string>({
      {"v = u +", "2:8: error: expected a value"},
      {"v = (u", "2:5: error: this '(' is never closed"},
      {"v = u \xe2\x88\x92 1", "Unicode minus"},
      {"v = 0,5 * u", "decimal comma"},
      {"v = laplacian(u, spacing=(0.1,0.2))", "a list of values goes in square brackets"},
      {"Next v = u", "keywords are in lower case: 'next'"},
      {"v[i,j] = u[i-1,j]", "write u[i-1, j] as u[-1, 0]"},
      {"// A copy.\nv = u", "a comment starts with #"},
      {"v = u + \\\n 1", "a line continues by itself"},
      {"v = 1.5f * u", "numbers take no suffix"},
      {"v = u[1]", "'u' is 2D, so it takes 2 offsets, not 1"},
      {"v = u(1)", "'u' has no components"},
      {"u[1,0] = u", "'u' is written at one offset while it is read at another, which is a race"},
      {"u = u[1,0]", "write 'next u = ...'"},
      {"v = u\nnext v = u", "both plain and next writes"},
      {"field k: u8[2D]\nk = u", "3:1: error: 'k' is u8, but the value is a float"},
      {"v = select(u, 1, 2)", "not a float"},
      {"v = bit_and(u, 1)", "takes integers"},
      {"v = 0 < u < 1", "comparisons do not chain"},
      {"temp t: f32[2D]\nv = t", "read before it is written"},
      {"field w: f32[2D]\nv = u[1,0]\nw = v[1,0]",
       "make 'v' a temp, give the fields a boundary, or say 'ghost 1'"},
      {"field w: f32[2D]\nboundary u: wrap\nv = u[1,0] + w[1,0]", "the region is unclear"},
      {"v = correlate(u, [[1, 2], [3, 4]], center=(2, 0))",
       "the centre (2, 0) is outside weights of shape (2, 2)"},
      {"v = laplacian(u, order=3)", "no central or staggered difference of order 3"},
      {"field w: f32[7D]", "a rank from 1D to 6D"},
      {"const c = u\nv = c", "known at compile time"},
      {"over [0:4:0, :] { v = u }", "step must be from 1"},
      {"", "assigns to no field"},
  }));
  CHECK_THAT(error_of(kFields + line), says(cause));
}

TEST_CASE("programs past the limits are refused") {
  CHECK_THAT(error_of(kFields + "v = " + repeated("(", 5000) + "u" + repeated(")", 5000)),
             says("nested more than"));
  CHECK_THAT(error_of(kFields + "v = sum(i in 0..1000000000: u)"), says("more than"));
  CHECK_THAT(error_of(kFields + "v = u[100000,0]"), says("past the limit"));
  CHECK_THAT(error_of(kFields + "v = u * 10^10^10"), !says("accepted"));
  CHECK_THAT(error_of(std::string(5 << 20, ' ')), says("longer than the limit"));
}

TEST_CASE("a long chain does not overflow the stack") {
  const Arrays out = run_on(reference_machine(), "field u, v: f64[1D]\nv = u" + repeated(" + u", 50000),
                            {{"u", counting({2})}, {"v", counting({2})}});
  CHECK(values_of(out.at("v")) == std::vector<double>{0, 50001});
}

TEST_CASE("the way a file was saved changes nothing") {
  const std::string clean = kFields + "v = u[0,1] +\n  u\n";
  std::string wide = "\xff\xfe";
  for (const char letter : clean) wide += std::string{letter, '\0'};
  CHECK(text_of("\xef\xbb\xbf" + clean) == text_of(clean));
  CHECK(text_of(wide) == text_of(clean));
  CHECK(text_of("field\tu, v: float32[2D] # Wärme\r\nv = u[0,1] +\r\n\tu") == text_of(clean));
}

TEST_CASE("names that mean something to a compiler are legal") {
  EACH_OF(compiled_machines());
  const Arrays out = run_on(
      machine, "field int, threadIdx: f64[1D]\nparam main = 2\nlet größe = int * main\nthreadIdx = größe",
      {{"int", counting({3})}, {"threadIdx", counting({3})}});
  CHECK(values_of(out.at("threadIdx")) == std::vector<double>{0, 2, 4});
}

TEST_CASE("the builders make the programs that the language makes") {
  const auto [u, v] = sc::fields<2>("u, v: f32[2D]");
  const sc::Param alpha("alpha", {.type = sc::Type::f32, .value = 0.1});
  const sc::Let g("g", u[{0, 1}] - u);
  const sc::Program built(
      {sc::declare(u), sc::declare(v), sc::declare(alpha), sc::boundary(u, sc::BorderMode::wrap), g,
       sc::over({{{1, -1, 2}, sc::Slice::at(0)}}, {sc::assign(v, alpha * (g - g[{0, -1}]))}),
       sc::next(u, sc::laplacian(u, 4) / 3)});
  CHECK(built.text() == text_of(kFields + "param alpha: f32 = 0.1\nboundary u: wrap\nlet g = u[0,1] - u\n"
                                          "over [1:-1:2, 0] { v = alpha * (g - g[0,-1]) }\n"
                                          "next u = laplacian(u, order=4) / 3"));
  CHECK(text_of(built.text()) == built.text());
}

TEST_CASE("a zero weight emits no load, and a unit weight no multiply") {
  const auto cost = [](const std::string& weights) {
    const sc::Array a = counting({8});
    const sc::Array b = counting({8});
    return sc::compile("field u, v: f64[1D]\nv = correlate(u, " + weights + ")", {.math = sc::Math::exact})
        .bind({{"u", a}, {"v", b}})
        .cost()
        .operations_per_cell;
  };
  CHECK(cost("[1, 0, -1]") == 1);
  CHECK(cost("[1.000005, 1e-9, -1]") == 4);

  EACH_OF(all_machines());
  const double nan = std::nan("");
  const Arrays out = run_on(machine, "field u, v: f64[1D]\nv = correlate(u, [1, 0, -1]) + 0 * u",
                            {{"u", array_of<double>({3}, {5, nan, 2})}, {"v", counting({3})}});
  CHECK(values_of(out.at("v")) == std::vector<double>{0, 3, 2});
}

TEST_CASE("every pass can be shown as a program") {
  const sc::Program program =
      sc::Program::parse(kFields + "temp t: f32[2D]\nt = 2 * u + 1\nv = t[0,1] * u + t");
  for (const std::string& pass : sc::pass_names())
    CHECK_THAT(sc::emit(program, {}, {.after = pass}), says("v = "));
  CHECK_THAT(sc::emit(program, {}, {.after = "contract"}), says("fma("));
  CHECK_THAT(sc::emit(program, {.math = sc::Math::exact}, {.after = "contract"}), !says("fma("));
  CHECK_THROWS_WITH(sc::emit(program, {}, {.after = "magic"}), says("there is no pass 'magic'"));
}

TEST_CASE("source that stands alone cannot flush subnormals, and says so") {
  CHECK_THROWS_WITH(sc::emit(sc::Program::parse(kFields + "v = u"), {.flush_subnormals = true}),
                    says("source cannot hold flush_subnormals"));
}
