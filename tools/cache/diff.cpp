// Says why two entries have different keys.
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "commands.hpp"
#include "report.hpp"

namespace stencilc::tools {
namespace {

using Pieces = std::vector<std::string>;

Pieces split(const std::string& text, char separator) {
  Pieces pieces;
  std::istringstream stream(text);
  for (std::string piece; std::getline(stream, piece, separator);) pieces.push_back(piece);
  return pieces;
}

/// The pieces of `text` that `other` lacks, in order.
Pieces only_in(const std::string& text, const std::string& other, char separator) {
  const Pieces others = split(other, separator);
  std::multiset<std::string> unmatched(others.begin(), others.end());
  Pieces own;
  for (const std::string& piece : split(text, separator)) {
    if (!unmatched.extract(piece)) own.push_back(piece);
  }
  return own;
}

std::string detail(const CacheEntry& entry, std::string_view name) {
  const auto found = std::ranges::find(entry.details, name, &std::pair<std::string, std::string>::first);
  return found == entry.details.end() ? "" : found->second;
}

void print_pieces(char side, const Json& pieces) {
  constexpr std::size_t kShown = 12;
  for (std::size_t i = 0; i < std::min(pieces.size(), kShown); ++i)
    fmt::print("  {}: {:.150}\n", side, printable(pieces[i].get<std::string>()));
  if (pieces.size() > kShown) fmt::print("  {}: ... and {} more\n", side, pieces.size() - kShown);
}

}  // namespace

int diff_command(const CacheSettings& settings) {
  const CacheFolder folder(settings.folder);
  const CacheEntry a = folder.read(settings.key);
  const CacheEntry b = folder.read(settings.other_key);
  for (const CacheEntry* entry : {&a, &b}) {
    if (!entry->fault.empty())
      throw ArgumentError(fmt::format("the entry {} is of no use: {}", entry->key, entry->fault));
  }
  Json differences = Json::object();
  const auto compare = [&](const std::string& part, const std::string& left, const std::string& right,
                           char separator) {
    if (left != right)
      differences[part] = {{"a", only_in(left, right, separator)}, {"b", only_in(right, left, separator)}};
  };
  compare("kind", std::string(kind_of(a)), std::string(kind_of(b)), '\n');
  if (a.kind == b.kind) {
    compare("target", a.target, b.target, ',');
    for (const char* part : {"toolchain", "abi", "size_class"})
      compare(part, detail(a, part), detail(b, part), '\n');
    compare("flags", detail(a, "flags"), detail(b, "flags"), ' ');
    compare("program", a.program, b.program, '\n');
    compare("source", a.source, b.source, '\n');
  }
  if (settings.json) {
    print_json({{"a", a.key}, {"b", b.key}, {"differences", differences}});
    return 0;
  }
  if (a.key == b.key) fmt::print("They are the same entry.\n");
  if (a.key != b.key && differences.empty())
    fmt::print("They differ in the options that they were tuned with.\n");
  for (const auto& [part, sides] : differences.items()) {
    fmt::print("Different {}{}:\n", part, sides["a"].empty() && sides["b"].empty() ? ", only in order" : "");
    print_pieces('A', sides["a"]);
    print_pieces('B', sides["b"]);
  }
  if (differences.size() == 1 && differences.contains("source"))
    fmt::print(
        "The program is the same, so the arrays, the steps, the schedule or the math mode led to other "
        "code.\n");
  return 0;
}

}  // namespace stencilc::tools
