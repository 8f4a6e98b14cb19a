// Finds and stores the tuning record of a program on its arrays.
#pragma once

#include "cache/tuning_record.hpp"
#include "launch/compiled.hpp"

namespace stencilc::tuning {

/// A record with the parts that make its key.
Record blank_record(const runtime::Compiled& compiled, const runtime::Executable& executable);
/// The stored schedule, if the options allow one. A damaged record gives a warning and nothing.
std::optional<Schedule> find_record(const runtime::Compiled& compiled, const runtime::Executable& executable);
/// Returns the file's path, or nothing if there is no folder to write to.
std::string store_record(const Context& context, const Record& record);

/// Whether all schedules give the same bits. They do not for a product of floats, whose order they fix.
bool is_tunable(const runtime::Executable& executable);

}  // namespace stencilc::tuning
