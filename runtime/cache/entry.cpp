#include "cache/entry.hpp"

#include <fmt/format.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "cache/digest.hpp"

namespace stencilc::cache {
namespace {

constexpr std::string_view kMagic = "SCKERNEL";
/// The magic, the version and the key.
constexpr std::size_t kPrefix = kMagic.size() + sizeof kEntryVersion + kDigestLength;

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

std::optional<std::string_view> take_section(std::string_view& bytes) {
  const std::uint64_t length = bytes.size() < sizeof length ? UINT64_MAX : take<std::uint64_t>(bytes);
  if (length > bytes.size()) return std::nullopt;
  const std::string_view section = bytes.substr(0, length);
  bytes.remove_prefix(length);
  return section;
}

std::nullopt_t refuse(std::string& fault, std::string reason) {
  fault = std::move(reason);
  return std::nullopt;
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

std::size_t head_bytes(std::string_view bytes) {
  if (bytes.size() < kPrefix + sizeof(std::uint64_t)) return kPrefix + sizeof(std::uint64_t);
  bytes.remove_prefix(kPrefix);
  return kPrefix + sizeof(std::uint64_t) + std::min<std::uint64_t>(take<std::uint64_t>(bytes), UINT32_MAX);
}

std::optional<Entry> decode_head(std::string_view bytes, std::string_view key, std::string& fault) {
  if (bytes.size() < kPrefix) return refuse(fault, "it is cut short");
  if (!bytes.starts_with(kMagic)) return refuse(fault, "it is not a cache entry");
  bytes.remove_prefix(kMagic.size());
  if (const auto version = take<std::uint32_t>(bytes); version != kEntryVersion)
    return refuse(fault, fmt::format("it has the unknown format version {}", version));
  if (bytes.substr(0, kDigestLength) != key) return refuse(fault, "it belongs to another key");
  bytes.remove_prefix(kDigestLength);
  const std::optional<std::string_view> text = take_section(bytes);
  if (!text) return refuse(fault, "it is cut short");
  Entry entry{.binary = {std::string(key)}};
  try {
    read_metadata(*text, entry);
  } catch (const nlohmann::json::exception&) {
    return refuse(fault, "its metadata cannot be read");
  }
  return entry;
}

std::optional<Entry> decode(std::string_view bytes, std::string_view key, std::string& fault) {
  std::optional<Entry> entry = decode_head(bytes, key, fault);
  if (!entry) return entry;
  std::string_view rest = bytes.substr(head_bytes(bytes));
  for (std::string* part : {&entry->program, &entry->source, &entry->binary.bytes}) {
    const std::optional<std::string_view> section = take_section(rest);
    if (!section) return refuse(fault, "it is cut short");
    *part = *section;
  }
  if (digest({bytes.substr(0, bytes.size() - rest.size())}) != rest)
    return refuse(fault, "its checksum is wrong");
  if (key_of(entry->recipe, entry->source) != key) return refuse(fault, "its contents do not give its key");
  return entry;
}

}  // namespace stencilc::cache
