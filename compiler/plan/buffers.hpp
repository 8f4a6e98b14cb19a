#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "plan/nests.hpp"

namespace stencilc::plan {

/// A role that an array plays in a pass. The first slots are the fields; the rest are spares.
struct Slot {
  int field = 0;
  /// Whether the runtime allocates it.
  bool owned = false;
  ArrayForm form;
};

/// Slots that pass their arrays on after each turn, which is a step or a GPU's pass: each takes that of the
/// one before it, and the first takes that of the last, which the pass has written.
struct Rotation {
  std::vector<int> slots;
  /// Outside this box the arrays need the first slot's values before a run, and get their own back
  /// after it. An empty box stands for cells of any other shape.
  analysis::Box written;
};

struct Buffers {
  std::vector<Slot> slots;
  std::vector<Rotation> rotations;
  /// For each field, the slot that takes its stores, or -1 if a rotation does their work.
  std::vector<int> destination;

  /// The slot whose array this one has after so many turns.
  [[nodiscard]] int holder(int slot, std::int64_t turns) const;
  /// The slot whose array has what a read sees.
  [[nodiscard]] int slot_of(int field, int version) const { return version < 0 ? destination[field] : field; }
  /// Every form that the array in a slot has in the course of a run.
  [[nodiscard]] std::vector<const ArrayForm*> forms_of(int slot) const;
  /// Gives a field a second array, and swaps the two after each pass.
  void add_spare(int field, const analysis::Box& written);
};

/// The user's array whose place in cache lines a spare or a temp should share on a CPU, or -1.
int model_of(const ir::Program& program, const Buffers& buffers, const Slot& slot);

/// A temp's array for some cells: dense, in loop order, with a block for each component.
ArrayForm temp_form(const Request& request, int field, const Dims& shape, const Dims& origin);

/// One slot for each field, which is written in place.
Buffers plain_buffers(const Request& request);

/// Gives the tables of points a row for each step of a pass.
void size_point_tables(const Request& request, int depth, Buffers& buffers);

/// A `next` is stored in place if nothing misses the old values, and a plain copy from
/// one time level to another becomes a rotation.
Buffers in_place_buffers(const Request& request, const std::vector<Nest>& nests);

}  // namespace stencilc::plan
