#pragma once

#include <set>

#include "ir/program.hpp"

namespace stencilc::derivatives {

/// Throws unless each name is that of a float field, parameter or state of a program as written, and is given
/// once.
void check_wrt(const ir::Program& written, const std::vector<std::string>& wrt);

/// What may change, in some step, when the named fields, parameters and states do. The program has no complex
/// numbers.
class Activity {
 public:
  Activity(const ir::Program& program, const std::vector<std::string>& wrt);

  [[nodiscard]] bool has(const ir::FieldDecl& field) const { return names_.contains(field.name); }
  [[nodiscard]] bool has(const ir::ParamDecl& param) const { return names_.contains(param.name); }
  [[nodiscard]] bool has(const ir::NodeRef& root) const;

 private:
  void spread(const ir::Assignment& line);
  void add(const ir::FieldDecl& field);

  /// Of fields and parameters.
  std::set<std::string> names_;
  std::set<const ir::LocalDecl*> locals_;
  mutable std::unordered_map<ir::NodeRef, bool> known_;
};

/// For a statement on the way from `wrt`.
[[noreturn]] void refuse(const ir::Location& where, const std::string& what, const std::string& hint = "");

}  // namespace stencilc::derivatives
