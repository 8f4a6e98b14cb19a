#pragma once

#include <set>

#include "backends/cuda/cuda.hpp"

namespace stencilc::backends::cuda {

/// Turns some stages into a dataflow. The checks, each of which returns its objection or an empty string, are
/// in dataflow_checks.cpp.
class DataflowFinder {
 public:
  using Dataflow = plan::Dataflow;
  using Read = analysis::Read;
  using Stage = passes::Stage;

  /// With `spares`, the stages may overwrite what they read at offsets; without, they are part of a nest.
  DataflowFinder(const plan::Request& request, const plan::Buffers& buffers, Span span, bool spares,
                 bool many_steps)
      : request_(request),
        buffers_(buffers),
        before_(std::span(request.staged.stages).first(span.first)),
        stages_(std::span(request.staged.stages).subspan(span.first, span.last - span.first + 1)),
        after_(std::span(request.staged.stages).subspan(span.last + 1)),
        spares_(spares),
        many_steps_(many_steps) {}

  /// Fills in `flow`. Returns what stands in the way of a pipeline, or an empty string.
  std::string find();

  Dataflow flow;

 private:
  [[nodiscard]] const analysis::Box& box(const Stage& stage) const {
    return request_.problem.cells[stage.assignment].box;
  }
  [[nodiscard]] const std::string& name(int field) const { return request_.field(field).decl->name; }

  [[nodiscard]] static int writers(std::span<const Stage> stages, int field);
  [[nodiscard]] static bool is_used(std::span<const Stage> stages, int field);

  /// Whether a field's old values must stay, since later stages read them or the step may meet a bad index.
  [[nodiscard]] bool keeps_old_values(int field) const {
    return is_used(after_, field) || request_.staged.regions.may_fail();
  }

  [[nodiscard]] bool is_made_here(const Read& read) const;

  /// Whether its values change between the load from memory and some read.
  [[nodiscard]] bool computed(const Read& read) const { return is_made_here(read) || changes(read.field); }
  [[nodiscard]] bool changes(int field) const { return many_steps_ && writers(stages_, field) > 0; }

  /// Widens the tiles' shape to a field's. A temp counts along the axes where its ends matter.
  void take_in_shape(int field);
  [[nodiscard]] bool is_used_outside(int field) const {
    return is_used(before_, field) || is_used(after_, field);
  }

  /// Tiles cover one shape, which every array must have, but for a last face.
  [[nodiscard]] std::string check_arrays();
  std::string check_stages();
  std::string choose_axes();

  /// Whether a field goes without a queue. A strip gets one only if it changes, and a view only if it is read
  /// just like a field of the grid.
  [[nodiscard]] bool is_direct(int field) const;

  /// Finds or adds a value. One that is read before any stage has made it is an input.
  int value_of(int field, int component, int version, bool made = false);

  /// Adds the uses of a read. Near an end, a mirror sends a read to the other side of the cell.
  void add_uses(Dataflow::Stage& own, const Read& read, const PartialSums& partial);

  /// The sums that can take each plane as it arrives. A mirror along z rules that out for a computed value,
  /// since it would want a plane before that has been made.
  [[nodiscard]] PartialSums partial_sums(const Stage& stage) const;

  /// A cell outside the region has no use for its partial sum, which can hold its previous value instead.
  /// Returns the turns by which that is then read early, for the stage's last store.
  int carry_previous(Dataflow::Stage& own, const ir::Node& value) const;
  void add_stage(const Stage& stage);

  template <class Check>
  std::string first_problem(Check check) const {
    for (const Stage& stage : stages_) {
      for (const Read& read : stage.reads) {
        if (request_.is_off_grid(read.field)) continue;
        if (std::string why = check(stage, read); !why.empty()) return why;
      }
    }
    return "";
  }

  std::string check_borders(int which);
  [[nodiscard]] bool one_constant(int field) const;

  const plan::Request& request_;
  const plan::Buffers& buffers_;
  std::span<const Stage> before_;
  std::span<const Stage> stages_;
  std::span<const Stage> after_;
  bool spares_;
  bool many_steps_;
  bool uses_index_ = false;
  std::set<const Stage*> patches_;
  Dims shape_;
  Dims faces_;
  std::map<std::pair<int, int>, int> latest_;
};

}  // namespace stencilc::backends::cuda
