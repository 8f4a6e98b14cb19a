#include "stencilc/filters.hpp"

#include "support/targets.hpp"

namespace filters = sc::filters;

namespace {

using Numbers = std::vector<double>;

/// Noise, with values up to 255 if the type is an integer.
sc::Array noise(sc::Type type, const sc::Dims& shape) {
  const sc::Array fractions = sc::Array::empty(sc::Type::f64, shape);
  sc::fill_random(fractions, 1);
  sc::Array scaled = sc::Array::empty(type, shape);
  filters::apply(fractions, scaled, {{.window = {{1}}, .weights = {256}}});
  return scaled;
}

filters::Window disc(std::int64_t radius) {
  filters::Window window{{2 * radius + 1, 2 * radius + 1}};
  for (std::int64_t y = -radius; y <= radius; ++y) {
    for (std::int64_t x = -radius; x <= radius; ++x)
      window.footprint.push_back(x * x + y * y <= radius * radius);
  }
  return window;
}

}  // namespace

TEST_CASE("filters, morphology and labels serve C++", "[gpu]") {
  EACH_OF(compiled_machines());
  const filters::RunOptions options{.context = machine.context};
  const auto made = [&](sc::Type type, const sc::Dims& shape) {
    return sc::Array::empty(type, shape, {.device = machine.device(), .context = machine.context});
  };
  const sc::Array line = machine.upload(array_of<float>({7}, {0, 8, 0, 0, 1, 1, 0}));
  const sc::Array result = made(sc::Type::f32, {7});
  filters::apply(line, result, {filters::median({.shape = {3}})}, 0, options);
  CHECK(values_of(result, machine.context) == Numbers{0, 0, 0, 0, 1, 1, 0});
  filters::apply(line, result, filters::gaussian({1}, sc::BorderMode::constant), 0, options);
  CHECK(values_of(result, machine.context)[1] == Approx(3.19602).epsilon(1e-3));
  filters::binary_dilation(line, result, {.shape = {2}}, {.run = options});
  CHECK(values_of(result, machine.context) == Numbers{1, 1, 0, 1, 1, 1, 0});

  const sc::Array labels = made(sc::Type::i32, {7});
  CHECK(filters::label(line, labels, filters::binary_structure(1, 1), options) == 2);
  CHECK(values_of(filters::find_objects(labels, 0, options)) == Numbers{1, 2, 4, 6});
  const sc::Array distances = made(sc::Type::f64, {7});
  filters::euclidean_distances(line, {distances}, {0.5}, options);
  CHECK(values_of(distances, machine.context) == Numbers{0, 0.5, 0, 0, 0.5, 0.5, 0});

  CHECK_THROWS_WITH(filters::apply(line, result, {filters::median({.shape = {3, 3}})}, 0, options),
                    says("of a 1D array"));
  CHECK_THROWS_WITH(filters::apply(line, result, {{.window = {{3}}, .weights = {1}}}, 0, options),
                    says("1 weights"));
  CHECK_THROWS_WITH(filters::apply(line, labels.slice(0, 0, 3), {}, 0, options),
                    says("'output' has shape (3,)"));
}

TEST_CASE("no instruction set and no number of threads changes a filter's bits") {
  using enum filters::Operation;
  const sc::Type type = GENERATE(sc::Type::u8, sc::Type::i16, sc::Type::f32, sc::Type::f64);
  const sc::Array image = GENERATE(false, true) ? noise(type, {75, 67, 3}) : noise(type, {131, 259});
  const std::vector<std::vector<filters::Step>> chains = {
      filters::gaussian({1.5, 3}),
      {{mean, {{5, 3}}}},
      {{mean, {{19, 23}}, {sc::BorderMode::constant}}},
      {{correlate, {{3, 4}}, {sc::BorderMode::wrap}, values_of(noise(sc::Type::f32, {12}))}},
      {{correlate, {{21, 21}}, {sc::BorderMode::edge}, values_of(noise(sc::Type::f32, {441}))}},
      {{minimum, {{9, 31}}}, {maximum, disc(5)}},
      {{maximum, disc(1), {sc::BorderMode::reflect}, Numbers(9, 2.5)}},
      {filters::median({{3, 3}}), filters::median(disc(2))},
      {filters::median({{27, 25}})}};
  const auto results = [&](sc::Simd simd, int threads) {
    const filters::RunOptions options{.threads = threads, .simd = simd};
    std::vector<sc::Array> all;
    const auto next = [&](sc::Type own) { return all.emplace_back(sc::Array::empty(own, image.shape())); };
    for (const std::vector<filters::Step>& steps : chains)
      filters::apply(image, next(type), steps, 7, options);
    const sc::Array sparse = next(sc::Type::u8);
    filters::apply(image, sparse, {{.window = {{1}}, .weights = {1.0 / 100}}}, 0, options);
    filters::binary_fill_holes(sparse, next(type), disc(1), options);
    filters::label(sparse, next(sc::Type::i32), filters::binary_structure(image.rank(), 1), options);
    filters::euclidean_distances(sparse, {next(sc::Type::f64)}, {}, options);
    return all;
  };
  const std::vector<sc::Array> expected = results(sc::Simd::detect, 1);
  for (const auto& [simd, threads] : {std::pair(sc::Simd::portable, 1), std::pair(sc::Simd::avx2, 3)}) {
    const std::vector<sc::Array> got = results(simd, threads);
    for (std::size_t i = 0; i < got.size(); ++i) {
      INFO(name_of(type) << ", rank " << image.rank() << ", threads " << threads << ", result " << i);
      CHECK(sc::same_bits(got[i], expected[i]));
    }
  }
}
