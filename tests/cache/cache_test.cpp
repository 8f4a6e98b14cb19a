#include "cache/cache.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "cache/entry.hpp"
#include "stencilc/cache.hpp"
#include "support/targets.hpp"

namespace {

/// Compiles in no time.
class Echo final : public sc::runtime::Toolchain {
 public:
  [[nodiscard]] sc::runtime::Recipe recipe(const sc::runtime::CompileJob& job) const override {
    return {"echo", "cpu:none", job.flags, 1};
  }
  [[nodiscard]] sc::runtime::Binary compile(const std::string& source,
                                            const sc::runtime::Recipe&) const override {
    if (source == "bad") throw sc::ToolchainError("no good");
    return {.bytes = "code of " + source};
  }
};

void no_warning(std::string_view message) { FAIL_CHECK(message); }

}  // namespace

TEST_CASE("every changed bit and every cut of an entry is noticed") {
  sc::cache::Entry entry{"name", {"echo", "cpu:none", {"-O2"}, 1}, "program", "source", {.bytes = "code"}};
  const std::string key = entry.binary.key = sc::cache::key_of(entry.recipe, entry.source);
  const std::string bytes = encode(entry);
  std::string fault;
  CHECK(sc::cache::decode(bytes, key, fault).value().binary.bytes == "code");
  int accepted = 0;
  for (std::size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    std::string changed = bytes;
    changed[bit / 8] = static_cast<char>(changed[bit / 8] ^ 1 << bit % 8);
    if (sc::cache::decode(changed, key, fault) || sc::cache::decode(bytes.substr(0, bit / 8), key, fault))
      ++accepted;
  }
  CHECK(accepted == 0);
}

TEST_CASE("all that decides the code decides the key") {
  std::set<std::string> keys;
  for (const sc::runtime::Recipe& recipe : std::vector<sc::runtime::Recipe>{{"a", "b", {"c"}, 1},
                                                                            {"x", "b", {"c"}, 1},
                                                                            {"a", "x", {"c"}, 1},
                                                                            {"a", "b", {"x"}, 1},
                                                                            {"a", "b", {"c"}, 2},
                                                                            {"ab", "", {"c"}, 1}}) {
    CHECK(keys.insert(sc::cache::key_of(recipe, "source")).second);
  }
  const auto key_of = [](const sc::Expr& number, const std::string& target = "cpu") {
    const auto [u, v] = sc::fields<2>("u, v: f64[1D]");
    const std::string text = sc::compile(sc::assign(v, sc::select(u > 0, u, number)),
                                         {.target = sc::Target::parse(target), .lazy = true})
                                 .explain();
    return text.substr(text.find("cache key"));
  };
  for (const double number : {0.0, -0.0, 0.1, std::nextafter(0.1, 1.0)})
    CHECK(keys.insert(key_of(number)).second);
  for (const char* target : {"cpu:haswell", "cpu:skylake", "cpu:cortex-a72", "cpu:neoverse-v2,-lse"})
    CHECK(keys.insert(key_of(0.1, target)).second);
  CHECK_FALSE(keys.insert(key_of(0.1)).second);
}

TEST_CASE("among 10,000 kernels the cap holds, and the least recently used go first") {
  const TemporaryFolder folder;
  constexpr std::int64_t kCap = 1 << 20;
  const sc::ContextOptions options{.cache_dir = folder.path, .cache_bytes = kCap};
  const auto is_hit = [&](int number) {
    sc::cache::Cache fresh(options, no_warning);
    CHECK(fresh.get({.source = std::to_string(number)}, std::make_shared<Echo>())->bytes ==
          fmt::format("code of {}", number));
    return fresh.counters().disk_hits == 1;
  };
  sc::cache::Cache cache(options, no_warning);
  for (int number = 0; number < 10000; ++number) {
    cache.get({.source = std::to_string(number)}, std::make_shared<Echo>());
    if (number % 500 != 0) continue;
    CHECK(is_hit(0));
    std::int64_t total = 0;
    for (const sc::cache::Stored& file : sc::cache::list_folder(folder.path)) total += file.bytes;
    CHECK(total <= kCap);
  }
  CHECK(is_hit(9000));
  CHECK_FALSE(is_hit(1));
}

TEST_CASE("a compile that fails is not remembered") {
  const TemporaryFolder folder;
  sc::cache::Cache cache({.cache_dir = folder.path}, no_warning);
  for (int turn = 0; turn < 2; ++turn)
    CHECK_THROWS_WITH(cache.get({.source = "bad"}, std::make_shared<Echo>()), "no good");
  CHECK(cache.counters().misses == 2);
  CHECK(std::filesystem::is_empty(folder.path));
}

TEST_CASE("counters tell memory hits, disk hits and compiles apart") {
  const TemporaryFolder folder;
  const auto counted = [&] {
    const sc::Context context({.cache_dir = folder.path});
    for (int turn = 0; turn < 2; ++turn) sc::compile("field u: f32[1D]\nu = 1", {.context = context});
    const sc::CacheCounters counters = context.counters();
    return std::vector{counters.memory_hits, counters.disk_hits, counters.misses, counters.compiles};
  };
  CHECK(counted() == std::vector<std::int64_t>{1, 0, 1, 1});
  CHECK(counted() == std::vector<std::int64_t>{1, 1, 0, 0});
  CHECK(sc::CacheFolder(folder.path).list().size() == 1);
}
