#pragma once

#include <set>

#include "ir/program.hpp"
#include "stencilc/target.hpp"

namespace stencilc::passes {

/// The program with its arithmetic settled, before any target is known. Every target, the
/// interpreter included, computes exactly the operations that this form lists.
///
/// - There are no `let` and `shift` nodes, and equal expressions are one node.
/// - An access has a `version`: it sees that many of the step's plain writes to its component. So
///   version 0 is the value at the start of the step, and a let's reads may be older than their use.
/// - Every node has a type. An access has its field's, `index`, `extent` and `step` are i64, and a
///   comparison is bool. Operands have their operation's type (a select's condition is bool; those
///   of a comparison share one), and an assignment's value has the type of its field. Arithmetic
///   happens in i32, i64, u32, u64, f32 and f64 only.
/// - A number stands for `number->bits(type)`, and a param for its value converted to `type`.
/// - Zero terms and factors of ±1 are gone, and whole powers are products.
/// - A sum has at least one tap and no zero weight. Its first term is `weight * term`. Each later
///   one is added as `fma(weight, term, sum)` for floats in `Math::reproducible`, else as
///   `sum + weight * term`.
/// - A moved `index` has a `distance`.
/// - A temp whose first write is under `over`, or in a block, is first set to zero everywhere.
/// - A `next u += ...` reads a temp that holds the earlier `next` values.
/// - A scan is an assignment and some blocks. In a block there are gathers and no accesses, and a let is a
///   local.
/// - So are an injection and a recording. A reduction is an assignment to a temp that folds, and later a
///   block that finishes it.
/// - Random draws are integer arithmetic, and Dirichlet and Neumann borders are selects.
/// - A state is a result, which blocks of one cell set. An `integrate` block is its stages' assignments.
/// - A tridiagonal solve is two ordered blocks. In those, a read sees what the array holds as it runs.
/// - Outside blocks, `extent` counts the grid's cells, whatever faces the written field has.
/// - A snapshot is a block too, whose ranges leave its rim out.
/// - A strip has a `grid`, and a constant border of 0 on each side that has no other.
/// - A read of a profile is a gather whose indices are `index` nodes. Outside blocks its guard is true.
/// - A gather, and an element of a local array, has i64 indices and then a guard. Where that is false it
///   reads nothing and gives 0.
///
/// Throws ProgramError for type errors.
ir::Program canonical(const ir::Program& program, Math math);

struct Pass {
  std::string_view name;
  void (*run)(ir::Program& program, Math math);
};

/// The passes that make the canonical form, in order.
std::span<const Pass> canonical_passes();

/// Leaves no complex numbers and no shorthands. Complex fields and parameters hold pairs, and a complex
/// reduction or state is two, whose names end in `kPartSuffixes`. Only the value of a border of pairs may
/// still be a `complex` node.
void pairs(ir::Program& program, Math math);
inline constexpr std::array<const char*, 2> kPartSuffixes = {".real", ".imag"};
/// For a plain assignment or a snapshot of a real part, the one of its imaginary part. For others, `line`.
std::size_t imaginary_part_of(const ir::Program& program, std::size_t line);

// The file that defines a pass opens by saying what it does.
void walls(ir::Program& program, Math math);
void integrations(ir::Program& program, Math math);
void injections(ir::Program& program, Math math);
void states(ir::Program& program, Math math);
void tridiagonals(ir::Program& program, Math math);
void strips(ir::Program& program, Math math);
void profiles(ir::Program& program, Math math);
void transfers(ir::Program& program, Math math);
void compounds(ir::Program& program, Math math);
void scans(ir::Program& program, Math math);
void points(ir::Program& program, Math math);
void snapshots(ir::Program& program, Math math);
void reductions(ir::Program& program, Math math);
void draws(ir::Program& program, Math math);
void conditions(ir::Program& program, Math math);
void versions(ir::Program& program, Math math);
void shifts(ir::Program& program, Math math);
void types(ir::Program& program, Math math);
void orders(ir::Program& program, Math math);
void grids(ir::Program& program, Math math);
void layers(ir::Program& program, Math math);
void rims(ir::Program& program, Math math);
void guards(ir::Program& program, Math math);
void contract(ir::Program& program, Math math);

/// Gives reductions their faces, and makes `extent` count cells where the written field has one more entry.
void faces(ir::Program& program, Math math);
/// Drops the temps of the walls whose values stand in all their reads.
void unread_walls(ir::Program& program, Math math);
/// Drops the copy that a stage's temp starts from, if the stage overwrites all of it.
void stage_copies(ir::Program& program, Math math);

/// In snapshots and at points, makes `extent` the grid's. In a block it would count the ranges.
void extents(ir::Program& program, Math math);

/// Replaces each assignment of a program as written by those that `expand` appends. Lets keep their places.
void expand_lines(ir::Program& program,
                  const std::function<void(const ir::Assignment&, std::vector<ir::Assignment>&)>& expand);

/// A canonical program without the reductions that no statement reads, if it has any.
std::optional<ir::Program> without_unread_reductions(const ir::Program& canonical);

/// Throws ProgramError for all that is wrong with a program whatever it is run on.
void check(const ir::Program& program);

/// Whether an assignment as written, or the block that it holds, writes a field.
bool writes(const ir::Assignment& line, std::string_view field);

/// Whether a program as written uses a strip that meets no field of the whole grid.
bool lacks_grid(const ir::Program& program, const std::string& strip);

/// The fields and the states that some expressions read.
std::set<std::string> names_read(const std::vector<ir::NodeRef>& roots);

/// Whether an assignment as written injects into `next` values, and so runs at the end of the step.
bool is_late_injection(const ir::Program& program, const ir::Assignment& line);

/// Appends a block that computes one number for `line`, and returns a read of it that no later write changes.
ir::NodeRef hold_number(ir::Program& program, const ir::Assignment& line, const ir::NodeRef& value, Type type,
                        std::vector<ir::Assignment>& out);

/// Whether the program reads values that `field` held before the step. Zero terms do not count.
bool reads_initial(const ir::Program& program, std::string_view field);

}  // namespace stencilc::passes
