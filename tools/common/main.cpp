#include "common/main.hpp"

#include <cmath>
#include <cstdlib>
#include <iostream>

#include "stencilc/error.hpp"

namespace stencilc::tools {

CLI::Validator whole_number() {
  const auto rewrite = [](std::string& text) -> std::string {
    char* end = nullptr;
    // A long double holds every integer of 64 bits.
    const long double number = std::strtold(text.c_str(), &end);
    if (text.empty() || *end != '\0' || number != std::floor(number) || !(std::abs(number) < 0x1p63L))
      return "takes a whole number of 64 bits, such as 1000 or 1e3, not '" + text + "'";
    text = std::to_string(static_cast<std::int64_t>(number));
    return "";
  };
  return {rewrite, ""};
}

int report_failure(const std::string& tool, bool quiet) {
  const auto report = [&](const std::string& message, int status) {
    // A message with a place in a file has its own prefix.
    const bool placed = message.substr(0, message.find('\n')).find(": error: ") != std::string::npos;
    if (!quiet) std::cerr << (placed ? "" : tool + ": error: ") + message + '\n';
    return status;
  };
  try {
    throw;
  } catch (const UsageError& error) {
    return report(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return report("out of memory", 1);
  } catch (const std::exception& error) {
    return report(error.what(), 1);
  }
}

int run_tool(CLI::App& app, int argc, char** argv, const std::function<int()>& body) {
  try {
    app.parse(argc, argv);
    const int status = body();
    if (!std::cout.flush() || std::fflush(stdout) != 0)
      throw ArgumentError("cannot write to standard output");
    return status;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception&) {
    return report_failure(app.get_name());
  }
}

}  // namespace stencilc::tools
