#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>

namespace stencilc::emit {

/// Text for `<%name%>`, or a switch for `<%#name%>...<%/name%>`.
using Substitutions = std::map<std::string, std::variant<std::string, bool>>;

/// Fills in a template. A name that it uses and `values` lacks is an InternalError.
std::string render(std::string_view name, const Substitutions& values = {});

}  // namespace stencilc::emit
