#include "ir/program.hpp"

namespace stencilc::ir {

int Program::field_index(std::string_view field) const {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].decl->name == field) return static_cast<int>(i);
  }
  throw InternalError("the program has no field '" + std::string(field) + "'");
}

const ProgramField& Program::field(std::string_view field) const { return fields[field_index(field)]; }

}  // namespace stencilc::ir
