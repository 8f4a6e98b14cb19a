#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace stencilc::tuning {

inline constexpr int kRecordVersion = 1;

/// The best schedule found for a program, a device and a class of sizes. docs/reference/formats.md gives the
/// format.
struct Record {
  std::string name;
  std::string program;
  std::string device;
  std::string size_class;
  std::string schedule;
  double rate = 0;
  double default_rate = 0;

  [[nodiscard]] std::string key() const;
};

std::string encode(const Record& record);
/// Nothing unless `bytes` are a whole record for `key`; `fault` then says what is wrong.
std::optional<Record> decode(std::string_view bytes, std::string_view key, std::string& fault);

}  // namespace stencilc::tuning
