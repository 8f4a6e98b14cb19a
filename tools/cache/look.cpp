// The commands that change nothing.
#include <fmt/format.h>

#include <map>

#include "commands.hpp"
#include "report.hpp"

namespace stencilc::tools {

int list_command(const CacheSettings& settings) {
  const auto latest = settings.older_than.empty()
                          ? std::chrono::system_clock::time_point::max()
                          : std::chrono::system_clock::now() -
                                std::min<std::chrono::seconds>(parse_age("--older-than", settings.older_than),
                                                               std::chrono::years(200));
  const CacheFolder folder(settings.folder);
  std::vector<CacheEntry> entries = folder.list();
  std::erase_if(entries, [&](const CacheEntry& entry) {
    return entry.name.find(settings.name) == std::string::npos ||
           entry.target.find(settings.target) == std::string::npos ||
           !kind_of(entry).starts_with(settings.kind) || entry.used > latest;
  });
  std::ranges::reverse(entries);
  if (settings.sort == "name") std::ranges::stable_sort(entries, {}, &CacheEntry::name);
  if (settings.sort == "target") std::ranges::stable_sort(entries, {}, &CacheEntry::target);
  if (settings.sort == "size") std::ranges::stable_sort(entries, std::greater(), &CacheEntry::bytes);
  if (settings.sort == "compile")
    std::ranges::stable_sort(entries, std::greater(), &CacheEntry::compile_seconds);
  if (settings.reverse) std::ranges::reverse(entries);
  if (settings.json) {
    print_json(to_json(entries));
  } else if (entries.empty()) {
    fmt::print("No entries in {}\n", folder.path());
  } else {
    print_entries(entries);
  }
  return 0;
}

int show_command(const CacheSettings& settings) {
  const CacheEntry entry = CacheFolder(settings.folder).read(settings.key);
  if (!entry.fault.empty())
    throw ArgumentError(fmt::format("the entry {} is of no use: {}", entry.key, entry.fault));
  const std::string code = settings.code ? disassemble(entry, Context({.disk_cache = false})) : "";
  if (settings.json) {
    Json json = to_json(entry);
    json["program"] = entry.program;
    if (settings.source) json["source"] = entry.source;
    if (settings.code) json["code"] = code;
    print_json(json);
  } else if (settings.program || settings.source || settings.code) {
    fmt::print("{}", printable((settings.program ? entry.program : "") +
                               (settings.source ? entry.source : "") + code));
  } else {
    std::vector<std::vector<std::string>> rows = {
        {"key", entry.key},       {"kind", std::string(kind_of(entry))}, {"name", entry.name},
        {"target", entry.target}, {"size", size_in_words(entry.bytes)},  {"used", age_in_words(entry.used)}};
    if (entry.compile_seconds > 0)
      rows.push_back({"compile", fmt::format("{:.0f} ms", 1e3 * entry.compile_seconds)});
    for (const auto& [name, value] : entry.details) rows.push_back({name, value});
    print_table(rows);
    fmt::print("\n{}", printable(entry.program));
  }
  return 0;
}

int stats_command(const CacheSettings& settings) {
  struct Total {
    std::int64_t entries = 0;
    std::int64_t bytes = 0;
    double seconds = 0;
  };
  const CacheFolder folder(settings.folder);
  Total all;
  std::map<std::string, Total> groups;
  for (const CacheEntry& entry : folder.list()) {
    const std::string group = !entry.fault.empty() ? "damaged"
                              : entry.kind == CacheEntry::Kind::tuning
                                  ? "tuning records"
                                  : entry.target.substr(0, entry.target.find(','));
    for (Total* total : {&all, &groups[group]})
      *total = {total->entries + 1, total->bytes + entry.bytes, total->seconds + entry.compile_seconds};
  }
  if (settings.json) {
    const auto numbers = [](const Total& total) {
      return Json{{"entries", total.entries}, {"bytes", total.bytes}, {"compile_seconds", total.seconds}};
    };
    Json json = numbers(all);
    json["folder"] = folder.path();
    json["groups"] = Json::object();
    for (const auto& [name, total] : groups) json["groups"][name] = numbers(total);
    print_json(json);
    return 0;
  }
  std::vector<std::vector<std::string>> rows = {{"", "ENTRIES", "SIZE", "COMPILE"}};
  const auto add = [&](const std::string& name, const Total& total) {
    rows.push_back({name, std::to_string(total.entries), size_in_words(total.bytes),
                    fmt::format("{:.1f} s", total.seconds)});
  };
  for (const auto& [name, total] : groups) add(name, total);
  add("in all", all);
  fmt::print("{}\n", folder.path());
  print_table(rows);
  return 0;
}

}  // namespace stencilc::tools
