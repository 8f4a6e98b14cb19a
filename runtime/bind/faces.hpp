// Staggered arrays as callers have them. Along an axis that wraps, their last entry only repeats the first.
#pragma once

#include "bind/binding.hpp"

namespace stencilc::runtime {

/// For each of a field's axes, 1 if its array has an entry more than there are cells.
Dims face_counts(const ir::FieldDecl& field);

/// The entries of a whole array that statements see.
View without_repeats(const ir::ProgramField& field, View whole);

/// The field whose entries a movie has in each row. Any other field is its own.
const ir::ProgramField& field_with_cells(const ir::Program& program, const std::string& name);

/// For two fields that meet, with the shapes that statements see.
ArgumentError shape_mismatch(const ir::ProgramField& a, const Dims& a_shape, const ir::ProgramField& b,
                             const Dims& b_shape);

}  // namespace stencilc::runtime
