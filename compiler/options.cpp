// The text forms of targets, math modes and schedules.
#include <fmt/format.h>

#include <array>
#include <charconv>
#include <vector>

#include "stencilc/schedule.hpp"
#include "stencilc/target.hpp"

namespace stencilc {
namespace {

constexpr std::array<std::string_view, 5> kSimdNames = {"", "portable", "avx2", "avx512", "neon"};
constexpr std::array<std::string_view, 5> kIndexingNames = {"auto", "linear3d", "blockwise4d", "block",
                                                            "flat"};

std::optional<int> parse_count(std::string_view text) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < 0) return std::nullopt;
  return value;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    parts.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

/// Calls `visit(key, member)` for each setting.
template <class AnySchedule, class Visit>
void each_setting(AnySchedule& schedule, Visit visit) {
  visit("lanes", schedule.lanes);
  visit("rows", schedule.rows);
  visit("depth", schedule.depth);
  visit("tile_y", schedule.tile_y);
  visit("tile_x", schedule.tile_x);
  visit("chunk", schedule.chunk);
  visit("front", schedule.front);
  visit("streaming", schedule.streaming);
  visit("fuse", schedule.fuse);
  visit("check_indices", schedule.check_indices);
  visit("indexing", schedule.indexing);
  visit("block", schedule.block);
  visit("permute_block", schedule.permute_block);
  visit("range_check", schedule.range_check);
  visit("max_registers", schedule.max_registers);
}

template <class T>
void read_setting(std::string_view key, std::string_view text, T& setting) {
  const auto refuse = [&](std::string_view wanted) {
    throw ScheduleError(fmt::format("the schedule's {} is '{}', but must be {}", key, text, wanted));
  };
  if constexpr (std::is_same_v<T, Indexing>) {
    setting = parse_indexing(text);
  } else if constexpr (std::is_same_v<T, std::optional<Dim3>>) {
    std::vector<std::int64_t> sizes;
    for (const std::string_view part : split(text, 'x')) sizes.push_back(parse_count(part).value_or(0));
    if (sizes.empty() || sizes.size() > 3 || std::ranges::count(sizes, 0) > 0) refuse("like 32x4 or 8x8x4");
    sizes.resize(3, 1);
    setting = Dim3{sizes[0], sizes[1], sizes[2]};
  } else if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, std::optional<bool>>) {
    if (text != "on" && text != "off") refuse("on or off");
    setting = text == "on";
  } else {
    const std::optional<int> count = parse_count(text);
    if (!count) refuse("a whole number, 0 or more");
    setting = count.value_or(0);
  }
}

std::string setting_text(std::integral auto value) { return std::to_string(value); }
std::string setting_text(bool value) { return value ? "on" : "off"; }
std::string setting_text(Indexing value) { return std::string(name_of(value)); }
std::string setting_text(const Dim3& value) { return fmt::format("{}x{}x{}", value.x, value.y, value.z); }
template <class T>
std::string setting_text(const std::optional<T>& value) {
  return value ? setting_text(*value) : "";
}

std::vector<std::string> setting_texts(const Schedule& schedule) {
  std::vector<std::string> texts;
  each_setting(schedule, [&](std::string_view key, const auto& value) {
    texts.push_back(fmt::format("{}={}", key, setting_text(value)));
  });
  return texts;
}

/// "+avx2" or "l2=1048576".
void read_detail(std::string_view text, Target& target) {
  const bool cpu = target.backend == Backend::cpu;
  if (cpu && !target.cpu_name.empty() && text.find_first_of("+-") == 0) {
    target.cpu_features += fmt::format("{}{}", target.cpu_features.empty() ? "" : ",", text);
    return;
  }
  const std::string_view key = text.substr(0, text.find('='));
  const int count = parse_count(text.substr(std::min(key.size() + 1, text.size()))).value_or(0);
  std::int64_t* const bytes = !cpu          ? (key == "shared" ? &target.shared_bytes : nullptr)
                              : key == "l1" ? &target.l1_bytes
                              : key == "l2" ? &target.l2_bytes
                              : key == "l3" ? &target.l3_bytes
                                            : nullptr;
  if (count == 0 || (bytes == nullptr && (cpu || key != "multiprocessors"))) {
    throw ArgumentError(
        fmt::format("'{}' is not a setting of this target; a cpu takes l1=, l2= and l3= in bytes, a named "
                    "cpu also takes +FEATURE and -FEATURE, and cuda takes multiprocessors= and shared=",
                    text));
  }
  if (bytes != nullptr) {
    *bytes = count;
  } else {
    target.multiprocessors = count;
  }
}

}  // namespace

Target Target::cpu(Simd simd) { return {.backend = Backend::cpu, .simd = simd}; }
Target Target::cuda(int device) { return {.backend = Backend::cuda, .device = device}; }
Target Target::reference() { return {.backend = Backend::reference}; }

Target Target::parse(std::string_view text) {
  if (const std::size_t comma = text.find(','); comma != std::string_view::npos) {
    Target target = parse(text.substr(0, comma));
    for (const std::string_view detail : split(text.substr(comma + 1), ',')) read_detail(detail, target);
    return target;
  }
  if (text == "cpu") return cpu();
  if (text == "cuda") return cuda();
  if (text == "reference") return reference();
  if (text.starts_with("cpu:") && text.size() > 4) {
    const std::string_view detail = text.substr(4);
    for (std::size_t i = 1; i < kSimdNames.size(); ++i) {
      if (detail == kSimdNames[i]) return cpu(static_cast<Simd>(i));
    }
    return {.backend = Backend::cpu, .cpu_name = std::string(detail)};
  }
  if (text.starts_with("cuda:sm_")) {
    if (const int sm = parse_count(text.substr(8)).value_or(0); sm > 0)
      return {.backend = Backend::cuda, .sm = sm};
  } else if (text.starts_with("cuda:")) {
    if (const std::optional<int> device = parse_count(text.substr(5))) return cuda(*device);
  }
  throw ArgumentError(fmt::format(
      "unknown target '{}'; the targets are cpu, cuda and reference, or more exactly cpu:avx512, cpu:avx2, "
      "cpu:neon, cpu:portable, cpu:NAME, cuda:NUMBER and cuda:sm_90",
      text));
}

std::string to_string(const Target& target) {
  if (target.backend == Backend::reference) return "reference";
  if (target.backend == Backend::cuda) {
    return target.sm > 0 ? fmt::format("cuda:sm_{}", target.sm) : fmt::format("cuda:{}", target.device);
  }
  if (!target.cpu_name.empty()) return "cpu:" + target.cpu_name;
  if (target.simd == Simd::detect) return "cpu";
  return fmt::format("cpu:{}", kSimdNames.at(static_cast<std::size_t>(target.simd)));
}

std::string_view name_of(Math math) { return math == Math::exact ? "exact" : "reproducible"; }

Math parse_math(std::string_view name) {
  if (name == "exact") return Math::exact;
  if (name == "reproducible") return Math::reproducible;
  throw ArgumentError(fmt::format("unknown math mode '{}'; the modes are reproducible and exact", name));
}

std::string to_string(const Dim3& dim) { return fmt::format("({}, {}, {})", dim.x, dim.y, dim.z); }

std::string_view name_of(Indexing indexing) { return kIndexingNames.at(static_cast<std::size_t>(indexing)); }

Indexing parse_indexing(std::string_view name) {
  if (name == "line") return Indexing::blockwise4d;
  for (std::size_t i = 0; i < kIndexingNames.size(); ++i) {
    if (name == kIndexingNames[i]) return static_cast<Indexing>(i);
  }
  throw ScheduleError(
      fmt::format("unknown indexing scheme '{}'; the schemes are {}", name, fmt::join(kIndexingNames, ", ")));
}

Schedule Schedule::parse(std::string_view text) {
  Schedule schedule;
  for (const std::string_view part : split(text, ',')) {
    const std::size_t equals = part.find('=');
    std::vector<std::string_view> keys;
    bool known = false;
    each_setting(schedule, [&](std::string_view key, auto& setting) {
      keys.push_back(key);
      if (equals == std::string_view::npos || key != part.substr(0, equals)) return;
      read_setting(key, part.substr(equals + 1), setting);
      known = true;
    });
    if (!known) {
      throw ScheduleError(fmt::format("'{}' is not a schedule setting; write KEY=VALUE with one of {}", part,
                                      fmt::join(keys, ", ")));
    }
  }
  return schedule;
}

std::string to_string(const Schedule& schedule) {
  std::vector<std::string> texts = setting_texts(schedule);
  const std::vector<std::string> defaults = setting_texts({});
  std::erase_if(texts, [&](const std::string& text) { return std::ranges::count(defaults, text) > 0; });
  return fmt::format("{}", fmt::join(texts, ","));
}

}  // namespace stencilc
