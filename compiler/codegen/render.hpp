#pragma once

#include <fmt/format.h>

#include <map>
#include <string>
#include <string_view>
#include <variant>

namespace stencilc::codegen {

/// Text for `<%name%>`, or a switch for `<%#name%>...<%/name%>`.
using Substitutions = std::map<std::string, std::variant<std::string, bool>>;

/// Fills in a template. A name that it uses and `values` lacks is an InternalError.
std::string render(std::string_view name, const Substitutions& values = {});

/// "1, 2, 3"
template <class Range>
std::string listed(const Range& values) {
  return fmt::format("{}", fmt::join(values, ", "));
}

}  // namespace stencilc::codegen
