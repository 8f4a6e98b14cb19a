#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "ir/program.hpp"

namespace stencilc::analysis {

/// Cells beyond, or within, each end of each axis.
struct Margin {
  Dims low;
  Dims high;

  static Margin none(int rank) { return {Dims::filled(rank, 0), Dims::filled(rank, 0)}; }
  /// Grows to take in `offset`.
  void include(const Dims& offset);
  [[nodiscard]] bool empty() const;
  bool operator==(const Margin&) const = default;
};

/// The cells that an assignment runs at, relative to the array that it writes.
struct Domain {
  /// The assignment's `over`, if it has one.
  std::shared_ptr<const Region> region;
  /// Else, for a temp: as far as its readers need.
  bool derived = false;
  /// Else the array less these layers.
  Margin ghost;
  /// For a strip: of those cells, only the ones in its box.
  std::vector<Slice> within;
  /// For each axis, 1 if the array has an entry beyond the last cell.
  Dims faces;
  /// In an ordered block: its axis, along which a temp too has the array less the layers; and of those
  /// planes, the statement's.
  int axis = -1;
  ir::Planes planes = ir::Planes::all;

  bool operator==(const Domain&) const = default;
};

/// All that one assignment reads of one version of one component.
struct Read {
  int field = 0;
  /// Flat, in C order.
  int component = 0;
  int version = 0;
  std::vector<Dims> offsets;
  /// The least and the greatest offset along each axis.
  Dims low;
  Dims high;
  ir::Location where;

  /// Whether it sees the `next` value that has been written so far, and not the field's own.
  [[nodiscard]] bool pending() const { return version < 0; }
  [[nodiscard]] bool moved() const { return low != high || low != Dims::filled(low.size(), 0); }
};

/// What a statement does with a field at computed indices. With no flag set, it only asks for the shape.
struct Touch {
  int field = 0;
  bool read = false;
  bool stored = false;
  /// By atomics.
  bool updated = false;

  [[nodiscard]] bool written() const { return stored || updated; }
};

/// What an assignment of a canonical program touches, and where it runs.
struct Footprint {
  int field = 0;
  int component = 0;
  /// The plain writes to its component that come before it.
  int version = 0;
  std::vector<Read> reads;
  Domain domain;
  std::vector<Touch> touches;
  bool block = false;
  /// Whether one of its computed indices may turn out to be out of bounds.
  bool may_fail = false;
  /// Those of its gathers that binding checks like reads. They are among the touches too.
  std::vector<Read> checked;
  /// If it writes at an offset: that element, as a read would describe it.
  std::optional<Read> push;

  bool ordered = false;

  /// Such a statement shares no loop with others, and reads its arrays from memory: which cells it uses, or
  /// what those hold, is known only as it runs.
  [[nodiscard]] bool irregular() const { return block || ordered || !touches.empty(); }
  [[nodiscard]] bool touches_field(int index) const {
    return std::ranges::count(touches, index, &Touch::field) > 0;
  }
  [[nodiscard]] bool writes(int index) const;
};

/// The layers that statements with no `over` leave unwritten.
struct Ghosts {
  /// For each field, for as many axes as there can be. Fields past the end have none.
  std::vector<Margin> layers;
  bool inferred = false;

  [[nodiscard]] Margin of(const ir::Program& program, int field) const;
};

struct Regions {
  /// One per assignment.
  std::vector<Footprint> footprints;
  /// One per field: the first of the fields that meet it in statements, directly or not.
  std::vector<int> group;
  Ghosts ghosts;

  [[nodiscard]] bool touched(int field) const;
  [[nodiscard]] bool written(int field) const;
  /// The number of assignments that read or write it.
  [[nodiscard]] std::int64_t users(int field) const;
  [[nodiscard]] bool may_fail() const { return std::ranges::any_of(footprints, &Footprint::may_fail); }
};

/// Infers the ghost layers. Throws ProgramError where that would be a guess, and for a sure race.
Regions infer_regions(const ir::Program& program);

/// The same, for ghost layers that are known.
Regions find_footprints(const ir::Program& program, const Ghosts& ghosts = {});

/// A plain statement's reads of profiles, and a snapshot's reads of its grid's fields too. The offsets have
/// the statement's axes.
std::vector<Read> find_checked_gathers(const ir::Program& program, const ir::Assignment& line);

/// A profile that is read at the cells of a field.
struct ProfileUse {
  int profile = 0;
  int grid = 0;
  std::size_t assignment = 0;
};
std::vector<ProfileUse> find_profile_uses(const ir::Program& program);

/// Visits the assignments from the last to the first. Those of an ordered block read each other in a circle,
/// so they are visited until the `needs` that the visits add to stay the same.
template <class Needs>
void walk_backwards(const ir::Program& program, const Needs& needs,
                    const std::function<void(std::size_t)>& visit) {
  for (std::size_t stop = program.assignments.size(), first = 0; stop > 0; stop = first) {
    first = program.ordered_with(stop - 1).first;
    const ir::Assignment& line = program.assignments[first];
    for (std::size_t round = 0;; ++round) {
      const std::optional<Needs> before = line.order ? std::optional(needs) : std::nullopt;
      for (std::size_t i = stop; i-- > first;) visit(i);
      if (!before || *before == needs) break;
      if (round > stop - first) {
        ir::fail(
            line.where,
            "a temp of this block reads its neighbours in earlier planes, so it would need ever more cells",
            "give it a boundary");
      }
    }
  }
}

/// The field whose array has the cells that a temp or a strip lies on. Any other field is its own, and so is
/// a temp of a fixed shape or one that meets no field.
int grid_field(const ir::Program& program, const Regions& regions, int field);

inline bool wraps(const Sides<Border>& sides) {
  return sides.low.mode == BorderMode::wrap && sides.high.mode == BorderMode::wrap;
}

inline bool has_border(const Sides<Border>& sides) {
  return sides.low.mode != BorderMode::none || sides.high.mode != BorderMode::none;
}

/// How many statements write a field before the region of an assignment is entered, `next` aside.
int writes_before(const ir::Program& program, const Regions& regions, int field, std::size_t assignment);

/// For a read in an ordered block of a temp that this block is the first to write: the statement that does.
std::optional<std::size_t> first_write_in_block(const ir::Program& program, const Regions& regions,
                                                std::size_t reader, const Read& read);

/// A read of a temp that only `over` blocks have written, which must have covered the cells that it reads.
struct PartialRead {
  std::size_t reader = 0;
  int field = 0;
  std::vector<Dims> offsets;
  std::vector<std::size_t> writers;
  ir::Location where;
};
std::vector<PartialRead> find_partial_reads(const ir::Program& program, const Regions& regions);

/// Whether 2n fine cells go with n coarse ones along an axis: where they are cells, or nodes on a ring.
bool pairs_evenly(const ir::Program& program, const ir::GridPair& pair, int axis);

/// A domain with its numbers: every `step`th cell of [low, high), in the coordinates that `index` gives.
struct Box {
  Dims low;
  /// One past the last cell.
  Dims high;
  Dims step;
  std::optional<int> parity;

  [[nodiscard]] std::int64_t count(int axis) const {
    return (high[axis] - low[axis] + step[axis] - 1) / step[axis];
  }
  [[nodiscard]] bool empty() const;
  [[nodiscard]] std::int64_t cells() const;
  [[nodiscard]] bool holds(const Dims& cell) const;
  bool operator==(const Box&) const = default;
};

}  // namespace stencilc::analysis
