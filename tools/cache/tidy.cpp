// The commands that remove entries.
#include <fmt/format.h>

#include "commands.hpp"
#include "common/main.hpp"
#include "report.hpp"

namespace stencilc::tools {
namespace {

int report_removal(const std::vector<CacheEntry>& entries, const CacheSettings& settings) {
  std::int64_t bytes = 0;
  for (const CacheEntry& entry : entries) bytes += entry.bytes;
  if (settings.json) {
    print_json({{"dry_run", settings.dry_run}, {"bytes", bytes}, {"removed", to_json(entries)}});
    return 0;
  }
  if (settings.dry_run && !entries.empty()) print_entries(entries);
  fmt::print("{} {} {}, {}\n", settings.dry_run ? "Would remove" : "Removed", entries.size(),
             entries.size() == 1 ? "entry" : "entries", size_in_words(bytes));
  return 0;
}

}  // namespace

int verify_command(const CacheSettings& settings) {
  CacheFolder folder(settings.folder);
  std::vector<CacheEntry> entries = folder.verify();
  const std::size_t checked = entries.size();
  std::erase_if(entries, [](const CacheEntry& entry) { return entry.fault.empty(); });
  for (const CacheEntry& entry : entries) {
    if (settings.repair) folder.remove(entry);
    if (!settings.json) fmt::print("{}: {}\n", entry.key, printable(entry.fault));
  }
  if (settings.json) {
    print_json({{"checked", checked}, {"repaired", settings.repair}, {"damaged", to_json(entries)}});
  } else {
    fmt::print("{} checked, {} damaged{}\n", checked, entries.size(),
               entries.empty()   ? ""
               : settings.repair ? " and removed"
                                 : "; runs ignore them, and --repair removes them");
  }
  return entries.empty() || settings.repair ? 0 : 1;
}

int prune_command(const CacheSettings& settings) {
  PruneOptions options{.dry_run = settings.dry_run};
  if (!settings.older_than.empty()) options.older_than = parse_age("--older-than", settings.older_than);
  try {
    if (!settings.most_size.empty()) options.most_bytes = parse_size(settings.most_size);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  if (!options.older_than && !options.most_bytes) throw UsageError("prune needs --older-than or --max-size");
  return report_removal(CacheFolder(settings.folder).prune(options), settings);
}

int clear_command(const CacheSettings& settings) {
  return report_removal(CacheFolder(settings.folder).clear(), settings);
}

}  // namespace stencilc::tools
