#include "common/main.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>
#include <iostream>

#include "stencilc/error.hpp"

namespace stencilc::tools {
namespace {

/// What is wrong with a command line that CLI11 has refused, whose own words speak of its inner workings.
std::string misuse(const CLI::App& app, const CLI::ParseError& error, const std::string& last_word) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  const CLI::App& command = chosen.empty() ? app : *chosen.front();
  std::vector<std::string> commands;
  for (const CLI::App* each : app.get_subcommands({})) commands.push_back(each->get_name());
  std::vector<std::string> extras = app.remaining(true);
  std::erase(extras, "--");
  if (chosen.empty() && !commands.empty() && dynamic_cast<const CLI::RequiredError*>(&error) != nullptr) {
    return fmt::format("{}; the commands are {}",
                       extras.empty() ? "give a command" : "there is no command '" + extras[0] + "'",
                       fmt::join(commands, ", "));
  }
  if (!extras.empty() && extras[0].starts_with('-')) {
    return fmt::format("there is no flag {}; '{}{} --help' lists them", extras[0], app.get_name(),
                       chosen.empty() ? "" : " " + command.get_name());
  }
  if (!extras.empty()) {
    return fmt::format(
        "'{}' belongs to no flag; give each value its own flag, and a list of numbers no spaces", extras[0]);
  }
  if (dynamic_cast<const CLI::ArgumentMismatch*>(&error) != nullptr) {
    for (const CLI::App* owner : {&command, &app}) {
      for (const CLI::Option* option : owner->get_options()) {
        if (option->get_items_expected_max() == 1 && option->count() > 1)
          return option->get_name() + " may be given only once";
      }
    }
    // A flag takes whatever follows it, so only the last can go without.
    if (last_word.starts_with("-")) return last_word + " needs a value";
  }
  std::string text = error.what();
  // The validators' sentences go on from the flag's name.
  if (const std::size_t colon = text.find(": takes "); colon != std::string::npos) text.erase(colon, 1);
  return text;
}

}  // namespace

CLI::Validator whole_number(std::int64_t least, std::int64_t most) {
  const auto rewrite = [=](std::string& text) -> std::string {
    char* end = nullptr;
    // A long double holds every integer of 64 bits.
    const long double number = std::strtold(text.c_str(), &end);
    if (text.empty() || *end != '\0' || number != std::floor(number))
      return fmt::format("takes a whole number, such as 1000 or 1e3, not '{}'", text);
    if (number < least) return fmt::format("takes a number of at least {}, not '{}'", least, text);
    if (number > most) return fmt::format("takes a number of at most {}, not '{}'", most, text);
    text = std::to_string(static_cast<std::int64_t>(number));
    return "";
  };
  return {rewrite, ""};
}

CLI::Validator real_number() {
  const auto check = [](const std::string& text) {
    char* end = nullptr;
    std::ignore = std::strtod(text.c_str(), &end);
    return !text.empty() && *end == '\0' ? "" : fmt::format("takes a number, not '{}'", text);
  };
  return {check, ""};
}

CLI::Validator one_of(const std::vector<std::string>& words) {
  const auto check = [words](const std::string& text) {
    return std::ranges::count(words, text) > 0
               ? ""
               : fmt::format("takes one of {}, not '{}'", fmt::join(words, ", "), text);
  };
  return {check, fmt::format("{{{}}}", fmt::join(words, ","))};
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
    try {
      app.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return app.exit(request);
    } catch (const CLI::ParseError& error) {
      throw UsageError(misuse(app, error, argv[argc - 1]));
    }
    const int status = body();
    if (!std::cout.flush() || std::fflush(stdout) != 0)
      throw ArgumentError("cannot write to standard output");
    return status;
  } catch (const std::exception&) {
    return report_failure(app.get_name());
  }
}

}  // namespace stencilc::tools
