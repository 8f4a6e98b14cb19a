#include "architectures.hpp"

#include <fmt/format.h>

#include <cmath>
#include <fstream>

#include "cache/digest.hpp"
#include "system/library.hpp"

namespace {

std::string digest_of(const sc::Array& array) {
  const sc::Array dense = sc::Array::empty(array.type(), array.shape());
  sc::copy(dense, array);
  const std::span<char> bytes(static_cast<char*>(dense.data()), dense.size() * size_of(dense.type()));
  sc::visit_stored_type(part_type(dense.type()), [&]<class T>(T) {
    for (T& value : std::span(static_cast<T*>(dense.data()), bytes.size() / sizeof(T))) {
      if (std::isnan(static_cast<double>(value))) std::fill_n(reinterpret_cast<char*>(&value), sizeof(T), -1);
    }
  });
  return sc::cache::digest({{bytes.data(), bytes.size()}});
}

}  // namespace

void compare_architectures(Family family, int seed, const Case& made, const Arrays& results) {
  const std::string record = sc::system::environment("STENCILC_TEST_RECORD");
  const std::string expect = sc::system::environment("STENCILC_TEST_EXPECT");
  if (record.empty() && expect.empty()) return;
  std::string text = fmt::format("the program: {}\n", sc::cache::digest({made.text}));
  for (const auto& [name, array] : results) text += fmt::format("{}: {}\n", name, digest_of(array));
  const std::string file = fmt::format("/{}-{}", static_cast<int>(family), seed);
  if (!record.empty()) REQUIRE((std::ofstream(record + file) << text << std::flush).good());
  if (!expect.empty()) CHECK(text == read_file(expect + file));
}

void warm_other_architecture(const std::function<void(const Machine&)>& run) {
  const std::string target = sc::system::environment("STENCILC_TEST_WARM");
  if (target.empty()) return;
  // The code is compiled before it is refused.
  CHECK_THROWS_WITH(run({target, sc::Target::parse(target), sc::Context::shared()}), says("warm a cache"));
}
