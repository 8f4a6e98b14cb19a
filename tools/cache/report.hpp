#pragma once

#include <chrono>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "stencilc/cache.hpp"

namespace stencilc::tools {

using Json = nlohmann::ordered_json;

/// "12.3 KiB".
std::string size_in_words(std::int64_t bytes);
/// "40 s", "3 h".
std::string age_in_words(std::chrono::system_clock::time_point then);
/// Reads "90s", "15m", "12h", "30d" or "2w". Throws UsageError.
std::chrono::seconds parse_age(const std::string& flag, const std::string& text);
std::string_view kind_of(const CacheEntry& entry);
/// Text from a file in a shared folder, with nothing left in it that a terminal obeys.
std::string printable(std::string text);

/// The metadata.
Json to_json(const CacheEntry& entry);
Json to_json(const std::vector<CacheEntry>& entries);
void print_json(const Json& json);
/// Columns as wide as their contents.
void print_table(const std::vector<std::vector<std::string>>& rows);
void print_entries(const std::vector<CacheEntry>& entries);

}  // namespace stencilc::tools
