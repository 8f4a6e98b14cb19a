#include "report.hpp"

#include <fmt/format.h>

#include <charconv>

#include "common/main.hpp"

namespace stencilc::tools {
namespace {

struct Unit {
  char letter;
  std::string_view word;
  std::int64_t seconds;
};

constexpr std::array<Unit, 5> kUnits = {
    {{'w', "w", 604800}, {'d', "d", 86400}, {'h', "h", 3600}, {'m', "min", 60}, {'s', "s", 1}}};

std::int64_t seconds_since_1970(std::chrono::system_clock::time_point time) {
  return std::chrono::duration_cast<std::chrono::seconds>(time.time_since_epoch()).count();
}

}  // namespace

std::string size_in_words(std::int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto size = static_cast<double>(bytes) / 1024;
  std::string_view prefixes = "KMGTPE";
  for (; size >= 1024; size /= 1024) prefixes.remove_prefix(1);
  return fmt::format("{:.1f} {}iB", size, prefixes[0]);
}

std::string age_in_words(std::chrono::system_clock::time_point then) {
  const std::int64_t age = seconds_since_1970(std::chrono::system_clock::now()) - seconds_since_1970(then);
  for (const Unit& unit : kUnits) {
    if (age >= 2 * unit.seconds) return fmt::format("{} {}", age / unit.seconds, unit.word);
  }
  return "now";
}

std::chrono::seconds parse_age(const std::string& flag, const std::string& text) {
  double number = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  const std::string_view suffix(end, last);
  for (const Unit& unit : kUnits) {
    const bool named = suffix == unit.word || suffix == std::string_view(&unit.letter, 1);
    if (named && error == std::errc() && number >= 0 && number < 1e9)
      return std::chrono::seconds(static_cast<std::int64_t>(number * static_cast<double>(unit.seconds)));
  }
  throw UsageError(fmt::format("{} takes an age such as 90s, 15m, 12h, 30d or 2w, not '{}'", flag, text));
}

std::string_view kind_of(const CacheEntry& entry) {
  return entry.kind == CacheEntry::Kind::kernel ? "kernel" : "tuning";
}

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return (c < ' ' && c != '\n' && c != '\t') || c == 0x7f; }, '?');
  return text;
}

Json to_json(const CacheEntry& entry) {
  Json json = {{"key", entry.key},
               {"kind", kind_of(entry)},
               {"name", entry.name},
               {"target", entry.target},
               {"bytes", entry.bytes},
               {"used", seconds_since_1970(entry.used)},
               {"compile_seconds", entry.compile_seconds},
               {"fault", entry.fault.empty() ? Json() : Json(entry.fault)}};
  Json& details = json["details"] = Json::object();
  for (const auto& [name, value] : entry.details) details[name] = value;
  return json;
}

Json to_json(const std::vector<CacheEntry>& entries) {
  Json json = Json::array();
  for (const CacheEntry& entry : entries) json.push_back(to_json(entry));
  return json;
}

void print_json(const Json& json) {
  fmt::print("{}\n", json.dump(1, ' ', false, Json::error_handler_t::replace));
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size() + 2);
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i)
      line.append(row[i]).append(i + 1 < row.size() ? widths[i] - row[i].size() : 0, ' ');
    fmt::print("{}\n", printable(line));
  }
}

void print_entries(const std::vector<CacheEntry>& entries) {
  constexpr std::size_t kShownKey = 12;
  std::vector<std::vector<std::string>> rows = {{"KEY", "KIND", "NAME", "SIZE", "USED", "COMPILE", "TARGET"}};
  for (const CacheEntry& entry : entries) {
    // A processor's list of features is for `show`.
    const std::size_t details =
        entry.kind == CacheEntry::Kind::kernel ? entry.target.find(',') : std::string::npos;
    rows.push_back({entry.key.substr(0, kShownKey), std::string(kind_of(entry)), entry.name,
                    size_in_words(entry.bytes), age_in_words(entry.used),
                    entry.compile_seconds > 0 ? fmt::format("{:.0f} ms", 1e3 * entry.compile_seconds) : "-",
                    entry.fault.empty() ? entry.target.substr(0, details) : "damaged: " + entry.fault});
  }
  print_table(rows);
}

}  // namespace stencilc::tools
