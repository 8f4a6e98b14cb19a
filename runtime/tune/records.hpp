#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "launch/compiled.hpp"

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

/// A record with the parts that make its key.
Record blank_record(const runtime::Compiled& compiled, const runtime::Executable& executable);
/// The stored schedule, if the options allow one. A damaged record gives a warning and nothing.
std::optional<Schedule> find_record(const runtime::Compiled& compiled, const runtime::Executable& executable);
/// Returns the file's path, or nothing if there is no folder to write to.
std::string store_record(const Context& context, const Record& record);

/// Whether all schedules give the same bits. They do not for a product of floats, whose order they fix.
bool is_tunable(const runtime::Executable& executable);

}  // namespace stencilc::tuning
