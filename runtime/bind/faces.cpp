#include "bind/faces.hpp"

#include <fmt/format.h>

namespace stencilc::runtime {

Dims face_counts(const ir::FieldDecl& field) {
  Dims counts;
  for (int axis = 0; axis < field.options.rank; ++axis) counts.push_back(ir::has_faces(field, axis) ? 1 : 0);
  return counts;
}

View without_repeats(const ir::ProgramField& field, View whole) {
  for (int axis = 0; axis < field.decl->options.rank; ++axis) {
    if (!ir::has_faces(*field.decl, axis)) continue;
    if (whole.shape()[axis] == 0) {
      throw ArgumentError(fmt::format(
          "'{}' lies on the faces of axis {}, so it has at least one entry there, but its shape is {}",
          field.decl->name, axis, to_string(whole.shape())));
    }
    if (field.repeated_faces()[axis] == 0) continue;
    Dims shape = whole.shape();
    --shape[axis];
    whole = View(whole.data(), whole.type(), shape, whole.strides(), whole.device(), whole.writable());
  }
  return whole;
}

const ir::ProgramField& field_with_cells(const ir::Program& program, const std::string& name) {
  for (const ir::Assignment& line : program.assignments) {
    if (line.snapshot && line.snapshot->movie->name == name) return program.field(line.snapshot->grid->name);
  }
  return program.field(name);
}

ArgumentError shape_mismatch(const ir::ProgramField& a, const Dims& a_shape, const ir::ProgramField& b,
                             const Dims& b_shape) {
  const std::array fields{a.decl, b.decl};
  const std::array shapes{sum_of(a_shape, a.repeated_faces()), sum_of(b_shape, b.repeated_faces())};
  std::string message = fmt::format("'{}' has shape {} and '{}' has shape {}, but they are used together",
                                    a.decl->name, to_string(shapes[0]), b.decl->name, to_string(shapes[1]));
  // The axes along which one of them would fit if it lay on the faces.
  std::array<Dims, 2> wanted;
  bool faces_would_fit = true;
  for (int axis = 0; axis < a_shape.size(); ++axis) {
    const std::int64_t more =
        shapes[0][axis] - face_counts(*a.decl)[axis] - shapes[1][axis] + face_counts(*b.decl)[axis];
    const int longer = more > 0 ? 0 : 1;
    faces_would_fit =
        faces_would_fit && (more == 0 || (std::abs(more) == 1 && shapes[0][axis] != shapes[1][axis] &&
                                          !ir::has_faces(*fields.at(longer), axis)));
    if (more != 0) wanted.at(longer).push_back(axis);
  }
  for (int which = 0; which < 2; ++which) {
    const ir::FieldDecl& field = *fields.at(which);
    if (faces_would_fit && !wanted.at(which).empty()) {
      message += fmt::format("\n  note: if '{}' is staggered, declare it with 'faces {}'", field.name,
                             fmt::join(wanted.at(which), ", "));
    } else if (!faces_would_fit && !field.options.faces.empty()) {
      message +=
          fmt::format("\n  note: with 'faces {}', '{}' needs an entry more there than the grid has cells",
                      fmt::join(field.options.faces, ", "), field.name);
    }
  }
  return ArgumentError(message);
}

}  // namespace stencilc::runtime
