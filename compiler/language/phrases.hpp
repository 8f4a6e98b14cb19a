#pragma once

#include <functional>
#include <optional>
#include <string>

#include "ir/node.hpp"

namespace stencilc::language {

/// How the statement around an expression names things.
struct Naming {
  /// The name of a let that has been written out, or of a local.
  std::function<std::optional<std::string>(const ir::Node& node)> known;
  /// Gives a name to a part that is shared or deeply nested.
  std::function<std::string(const std::string& text)> define;
  /// Whether a canonical access sees older values than its place would.
  std::function<bool(const ir::Node& access)> is_old;
};

/// An expression in the text language.
std::string phrase(const ir::NodeRef& root, const Naming& naming);

/// "(1, 2)", or nothing for no entries.
std::string components(const Dims& index);

}  // namespace stencilc::language
