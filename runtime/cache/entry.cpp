#include "cache/entry.hpp"

#include <fmt/format.h>

#include <array>
#include <cstring>
#include <nlohmann/json.hpp>

#include "cache/digest.hpp"

namespace stencilc::cache {
namespace {

constexpr std::string_view kMagic = "SCKERNEL";

template <class T>
void append(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class T>
T take(std::string_view& bytes) {
  T value = 0;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

std::string metadata(const Entry& entry) {
  nlohmann::json json = {{"name", entry.name},
                         {"toolchain", entry.recipe.toolchain},
                         {"target", entry.recipe.target},
                         {"flags", entry.recipe.flags},
                         {"abi", entry.recipe.abi},
                         {"compile_seconds", entry.binary.compile_seconds},
                         {"resources", nlohmann::json::object()}};
  for (const auto& [function, used] : entry.binary.resources) {
    json["resources"][function] = {{"registers", used.registers}, {"local_bytes", used.local_bytes}};
  }
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void read_metadata(std::string_view text, Entry& entry) {
  const nlohmann::json json = nlohmann::json::parse(text);
  json.at("name").get_to(entry.name);
  json.at("toolchain").get_to(entry.recipe.toolchain);
  json.at("target").get_to(entry.recipe.target);
  json.at("flags").get_to(entry.recipe.flags);
  json.at("abi").get_to(entry.recipe.abi);
  json.at("compile_seconds").get_to(entry.binary.compile_seconds);
  for (const auto& [function, used] : json.at("resources").items()) {
    entry.binary.resources[function] = {used.at("registers"), used.at("local_bytes")};
  }
}

}  // namespace

std::string key_of(const runtime::Recipe& recipe, std::string_view source) {
  return digest({source, fmt::format("{}", fmt::join(recipe.flags, "\n")), recipe.toolchain, recipe.target,
                 std::to_string(recipe.abi)});
}

std::string encode(const Entry& entry) {
  std::string bytes(kMagic);
  append(bytes, kEntryVersion);
  bytes += entry.binary.key;
  for (const std::string& section : {metadata(entry), entry.program, entry.source, entry.binary.bytes}) {
    append<std::uint64_t>(bytes, section.size());
    bytes += section;
  }
  return bytes + digest({bytes});
}

std::optional<Entry> decode(std::string_view bytes, std::string_view key, std::string& fault) {
  const auto refuse = [&](std::string reason) {
    fault = std::move(reason);
    return std::nullopt;
  };
  if (bytes.size() < kMagic.size() + sizeof kEntryVersion + 2 * kDigestLength)
    return refuse("it is cut short");
  if (!bytes.starts_with(kMagic)) return refuse("it is no cache entry");
  const std::string_view body = bytes.substr(0, bytes.size() - kDigestLength);
  std::string_view rest = body.substr(kMagic.size());
  if (const auto version = take<std::uint32_t>(rest); version != kEntryVersion) {
    return refuse(fmt::format("it has the unknown format version {}", version));
  }
  if (digest({body}) != bytes.substr(body.size())) return refuse("its checksum is wrong");
  if (rest.substr(0, kDigestLength) != key) return refuse("it belongs to another key");
  rest.remove_prefix(kDigestLength);

  std::array<std::string_view, 4> sections;
  for (std::string_view& section : sections) {
    const std::uint64_t length = rest.size() < sizeof length ? UINT64_MAX : take<std::uint64_t>(rest);
    if (length > rest.size()) return refuse("a section runs past its end");
    section = rest.substr(0, length);
    rest.remove_prefix(length);
  }
  Entry entry{.program = std::string(sections[1]),
              .source = std::string(sections[2]),
              .binary = {std::string(key), std::string(sections[3])}};
  try {
    read_metadata(sections[0], entry);
  } catch (const nlohmann::json::exception&) {
    return refuse("its metadata cannot be read");
  }
  if (key_of(entry.recipe, entry.source) != key) return refuse("its contents do not give its key");
  return entry;
}

}  // namespace stencilc::cache
