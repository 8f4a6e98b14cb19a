#include "codegen/render.hpp"

#include <fmt/format.h>

#include <kainjow/mustache.hpp>

#include "stencilc/error.hpp"
#include "stencilc_templates.hpp"

namespace stencilc::codegen {

std::string render(std::string_view name, const Substitutions& values) {
  const std::string_view text = templates::text(name);
  if (text.empty()) throw InternalError(fmt::format("there is no template {}", name));
  if (text.find("<%") == std::string_view::npos) return std::string(text);

  kainjow::mustache::data data;
  for (std::size_t at = 0; (at = text.find("<%", at)) != std::string_view::npos;) {
    at = text.find_first_not_of("<%#^/", at);
    const std::string key(text.substr(at, text.find("%>", at) - at));
    const auto found = values.find(key);
    if (found == values.end()) throw InternalError(fmt::format("the template {} needs '{}'", name, key));
    std::visit([&](const auto& value) { data.set(key, value); }, found->second);
  }
  // C++ is full of braces, so the delimiters are others.
  kainjow::mustache::mustache page("{{=<% %>=}}" + std::string(text));
  page.set_custom_escape([](const std::string& raw) { return raw; });
  std::string result = page.render(data);
  if (!page.is_valid())
    throw InternalError(fmt::format("the template {} is broken: {}", name, page.error_message()));
  return result;
}

}  // namespace stencilc::codegen
