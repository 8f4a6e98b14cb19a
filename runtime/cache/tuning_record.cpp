#include "cache/tuning_record.hpp"

#include <nlohmann/json.hpp>

#include "cache/digest.hpp"

namespace stencilc::tuning {
namespace {

constexpr std::string_view kFormat = "stencilc tuning record";

std::string checksum(const Record& record) { return cache::digest({record.key(), record.schedule}); }

}  // namespace

std::string Record::key() const { return cache::digest({program, device, size_class}); }

std::string encode(const Record& record) {
  const nlohmann::ordered_json json = {
      {"format", kFormat},           {"version", kRecordVersion}, {"name", record.name},
      {"program", record.program},   {"device", record.device},   {"size_class", record.size_class},
      {"schedule", record.schedule}, {"rate", record.rate},       {"default_rate", record.default_rate},
      {"checksum", checksum(record)}};
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

std::optional<Record> decode(std::string_view bytes, std::string_view key, std::string& fault) {
  try {
    const nlohmann::ordered_json json = nlohmann::ordered_json::parse(bytes);
    if (json.at("format") != kFormat || json.at("version") != kRecordVersion) {
      fault = "it has an unknown format or version";
      return std::nullopt;
    }
    Record record{json.at("name"),     json.at("program"), json.at("device"),      json.at("size_class"),
                  json.at("schedule"), json.at("rate"),    json.at("default_rate")};
    if (record.key() == key && json.at("checksum") == checksum(record)) return record;
    fault = record.key() == key ? "its checksum is wrong" : "it belongs to another key";
  } catch (const nlohmann::json::exception&) {
    fault = "it cannot be read";
  }
  return std::nullopt;
}

}  // namespace stencilc::tuning
