#include "solvers.hpp"

#include <fmt/format.h>

#include <map>
#include <regex>
#include <sstream>
#include <stdexcept>

namespace stencilc::bench {

std::vector<Workload> solvers(Backend backend) {
  const std::map<std::string, std::string> files = {
#include "solvers.inc"
  };
  const std::regex sizes(
      fmt::format(R"(# {}: shape ([\d,]+); steps (\d+))", backend == Backend::cuda ? "cuda" : "cpu"));
  std::vector<Workload> all;
  for (const auto& [name, text] : files) {
    std::smatch found;
    if (!std::regex_search(text, found, sizes))
      throw std::runtime_error(fmt::format("{}.stencil has no comment with its shape and steps", name));
    Dims shape;
    std::istringstream sides(found[1]);
    for (std::string side; std::getline(sides, side, ',');) shape.push_back(std::stoll(side));
    const bool extra = text.find("\n# extra\n") != std::string::npos;
    all.push_back({.name = "solver " + name + (extra ? " extra" : ""),
                   .program = text,
                   .shape = shape,
                   .steps = std::stoll(found[2]),
                   .is_solver = true});
  }
  return all;
}

void start_solver(const Program& program, const std::vector<Array>& arrays, const Options& options) {
  std::map<std::string, View> named;
  for (const Field& field : program.fields()) {
    const View& array = arrays.at(named.size());
    compile(fmt::format("field a: {}[{}D]\na = 1 + 0.1 * a", name_of(array.type()), array.rank()), options)
        .bind({{"a", array}})();
    named[field.name()] = array;
  }
  const std::string text = program.text();
  const std::regex earlier_level(R"(next (\w+) = (\w+)\n)");
  for (std::sregex_iterator found(text.begin(), text.end(), earlier_level), end; found != end; ++found) {
    // The name may be a let's.
    if (named.contains((*found)[2])) copy(named.at((*found)[1]), named.at((*found)[2]));
  }
}

}  // namespace stencilc::bench
