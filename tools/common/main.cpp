#include "common/main.hpp"

#include <iostream>

#include "stencilc/error.hpp"

namespace stencilc::tools {

int run_tool(CLI::App& app, int argc, char** argv, const std::function<int()>& body) {
  const auto report = [&](const std::string& message, int status) {
    // A message with a place in a file has its own prefix.
    const bool placed = message.substr(0, message.find('\n')).find(": error: ") != std::string::npos;
    std::cerr << (placed ? "" : app.get_name() + ": error: ") << message << '\n';
    return status;
  };
  try {
    app.parse(argc, argv);
    const int status = body();
    return std::cout.flush() && std::fflush(stdout) == 0 ? status
                                                         : report("cannot write to standard output", 1);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const UsageError& error) {
    return report(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return report("out of memory", 1);
  } catch (const std::exception& error) {
    return report(error.what(), 1);
  }
}

}  // namespace stencilc::tools
