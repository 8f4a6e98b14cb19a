#include <fmt/format.h>

#include <filesystem>
#include <sstream>

#include "cache/digest.hpp"
#include "cache/entry.hpp"
#include "cache/tuning_record.hpp"
#include "context_state.hpp"
#include "stencilc/cache.hpp"
#include "system/files.hpp"

namespace stencilc {
namespace {

using cache::Stored;

enum class Depth : std::uint8_t { metadata, whole };

void read_kernel(const system::InputFile& file, Depth depth, CacheEntry& entry) {
  constexpr std::size_t kUsualHead = 2048;
  std::string bytes = file.read(depth == Depth::whole ? cache::kLargestFile : kUsualHead);
  const std::size_t head = std::min(cache::head_bytes(bytes), cache::kLargestFile);
  if (head > bytes.size()) bytes += file.read(head - bytes.size());
  std::optional<cache::Entry> stored =
      (depth == Depth::whole ? cache::decode : cache::decode_head)(bytes, entry.key, entry.fault);
  if (!stored) return;
  entry.name = stored->name;
  entry.target = stored->recipe.target;
  entry.compile_seconds = stored->binary.compile_seconds;
  entry.details = {{"toolchain", stored->recipe.toolchain},
                   {"flags", fmt::format("{}", fmt::join(stored->recipe.flags, " "))},
                   {"abi", std::to_string(stored->recipe.abi)}};
  for (const auto& [function, used] : stored->binary.resources)
    entry.details.emplace_back(function, fmt::format("{} registers, {} bytes of spills and stack",
                                                     used.registers, used.local_bytes));
  entry.program = std::move(stored->program);
  entry.source = std::move(stored->source);
  entry.binary = std::move(stored->binary.bytes);
}

void read_record(const system::InputFile& file, CacheEntry& entry) {
  const std::optional<tuning::Record> record =
      tuning::decode(file.read(cache::kLargestFile), entry.key, entry.fault);
  if (!record) return;
  entry.name = record->name;
  entry.target = record->device;
  entry.details = {{"size_class", record->size_class},
                   {"schedule", record->schedule.empty() ? "default" : record->schedule},
                   {"rate", fmt::format("{:.4g}", record->rate)},
                   {"default_rate", fmt::format("{:.4g}", record->default_rate)}};
  entry.program = record->program;
}

/// Nothing if the file has gone.
std::optional<CacheEntry> read_entry(const std::string& folder, const Stored& stored, Depth depth) {
  CacheEntry entry{
      stored.name.ends_with(cache::kKernelSuffix) ? CacheEntry::Kind::kernel : CacheEntry::Kind::tuning,
      stored.name.substr(0, cache::kDigestLength), stored.bytes,
      std::chrono::system_clock::time_point(std::chrono::duration_cast<std::chrono::system_clock::duration>(
          std::chrono::nanoseconds(stored.used)))};
  try {
    const system::InputFile file(folder + "/" + stored.name, false);
    entry.kind == CacheEntry::Kind::kernel ? read_kernel(file, depth, entry) : read_record(file, entry);
  } catch (const std::system_error& error) {
    if (error.code().value() == ENOENT) return std::nullopt;
    entry.fault = "it cannot be read: " + error.code().message();
  }
  return entry;
}

std::vector<CacheEntry> read_all(const std::string& folder, Depth depth) {
  std::vector<CacheEntry> entries;
  for (const Stored& stored : cache::list_folder(folder)) {
    std::optional<CacheEntry> entry = stored.temporary ? std::nullopt : read_entry(folder, stored, depth);
    if (!entry) continue;
    for (std::string* contents : {&entry->program, &entry->source, &entry->binary})
      std::string().swap(*contents);
    entries.push_back(std::move(*entry));
  }
  return entries;
}

void remove_file(const std::string& path) {
  std::error_code failed;
  std::filesystem::remove(path, failed);
  if (failed) throw ArgumentError(fmt::format("cannot remove {}: {}", path, failed.message()));
}

}  // namespace

CacheFolder::CacheFolder(std::string path) : path_(path.empty() ? cache::default_folder() : std::move(path)) {
  if (path_.empty())
    throw ArgumentError("there is no cache folder, since neither STENCILC_CACHE_DIR nor HOME is set");
  std::error_code failed;
  const std::filesystem::directory_iterator opened(path_, failed);
  if (failed && failed.value() != ENOENT)
    throw ArgumentError(fmt::format("the cache folder {} cannot be read: {}", path_, failed.message()));
}

std::vector<CacheEntry> CacheFolder::list() const { return read_all(path_, Depth::metadata); }

std::vector<CacheEntry> CacheFolder::verify() const { return read_all(path_, Depth::whole); }

CacheEntry CacheFolder::read(std::string_view key_prefix) const {
  std::vector<Stored> found = cache::list_folder(path_);
  std::erase_if(
      found, [&](const Stored& stored) { return stored.temporary || !stored.name.starts_with(key_prefix); });
  if (found.size() > 1) {
    throw ArgumentError(fmt::format("{} keys start with '{}', such as {} and {}", found.size(), key_prefix,
                                    found[0].name.substr(0, cache::kDigestLength),
                                    found[1].name.substr(0, cache::kDigestLength)));
  }
  std::optional<CacheEntry> entry = found.empty() ? std::nullopt : read_entry(path_, found[0], Depth::whole);
  if (!entry) throw ArgumentError(fmt::format("no key in {} starts with '{}'", path_, key_prefix));
  return std::move(*entry);
}

void CacheFolder::remove(const CacheEntry& entry) {
  if (entry.key.size() != cache::kDigestLength || entry.key.find('/') != std::string::npos)
    throw ArgumentError(fmt::format("'{}' is not the key of a cache entry", entry.key));
  remove_file(
      fmt::format("{}/{}{}", path_, entry.key,
                  entry.kind == CacheEntry::Kind::kernel ? cache::kKernelSuffix : cache::kTuningSuffix));
}

std::vector<CacheEntry> CacheFolder::prune(const PruneOptions& options) {
  std::vector<CacheEntry> entries = list();
  std::int64_t total = 0;
  for (const CacheEntry& entry : entries) total += entry.bytes;
  const auto stays = [&](const CacheEntry& entry) {
    const auto idle =
        std::chrono::duration_cast<std::chrono::seconds>(std::chrono::system_clock::now() - entry.used);
    return !(options.older_than && idle >= *options.older_than) &&
           !(options.most_bytes && total > *options.most_bytes);
  };
  std::size_t count = 0;
  for (; count < entries.size() && !stays(entries[count]); ++count) {
    total -= entries[count].bytes;
    if (!options.dry_run) remove(entries[count]);
  }
  entries.resize(count);
  for (const Stored& stored : cache::list_folder(path_)) {
    if (stored.abandoned() && !options.dry_run) remove_file(path_ + "/" + stored.name);
  }
  return entries;
}

std::vector<CacheEntry> CacheFolder::clear() {
  // A writer whose temporary file goes simply does not publish.
  for (const Stored& stored : cache::list_folder(path_)) {
    if (stored.temporary) remove_file(path_ + "/" + stored.name);
  }
  return prune({.most_bytes = -1});
}

std::string disassemble(const CacheEntry& entry, const Context& context) {
  if (entry.binary.empty()) throw ArgumentError(fmt::format("the entry {} holds no code", entry.key));
  if (entry.target.starts_with("cpu")) return cpu::Clang::instance().disassemble(entry.binary);
  runtime::Recipe recipe{.target = entry.target};
  for (const auto& [name, value] : entry.details) {
    std::istringstream words(name == "flags" ? value : "");
    for (std::string word; words >> word;) recipe.flags.push_back(word);
  }
  return context.state().nvrtc(Target::parse(entry.target))->ptx(entry.source, recipe);
}

}  // namespace stencilc
