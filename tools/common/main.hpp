#pragma once

#include <CLI/CLI.hpp>
#include <cstdint>
#include <functional>
#include <stdexcept>

namespace stencilc::tools {

/// The command line is wrong, whatever the files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// For an option that takes a whole number, which may be written as 1000 or as 1e3.
CLI::Validator whole_number(std::int64_t least = INT64_MIN, std::int64_t most = INT64_MAX);
/// The same for an option that is stored in an int.
inline CLI::Validator small_number() { return whole_number(INT32_MIN, INT32_MAX); }
/// For an option that takes any numbers.
CLI::Validator real_number();
/// For an option that takes one of a few words.
CLI::Validator one_of(const std::vector<std::string>& words);

/// The exit status for the exception that is being handled. It is printed unless `quiet`.
int report_failure(const std::string& tool, bool quiet = false);

/// Parses the command line and runs `body`. The exit status is that of `body`, or 1 for a bad program
/// or bad data, or 2 for bad usage.
int run_tool(CLI::App& app, int argc, char** argv, const std::function<int()>& body);

}  // namespace stencilc::tools
