#pragma once

#include "backends/cuda/cuda.hpp"

namespace stencilc::backends::cuda {

/// Says whether a pipeline of some shape fits the GPU (pipeline_fit.cpp), and what it would take
/// (pipeline_costs.cpp).
class PipelineModel {
 public:
  using Pipeline = plan::Pipeline;
  using Queue = Pipeline::Queue;

  /// A thread's cells along x and y, a block's warps, and whether planes go through rings in shared memory.
  struct Shape {
    int lanes;
    int rows;
    int warps;
    bool rings;
  };

  PipelineModel(const plan::Request& request, const plan::Machine& machine, const plan::Buffers& buffers,
                const plan::Dataflow& flow);
  [[nodiscard]] int element() const { return element_; }

  /// Fills in the plan, or names the limit that it breaks.
  std::string fit(Pipeline& pipeline, Shape shape) const;
  [[nodiscard]] plan::Estimate estimate(const Pipeline& pipeline) const;
  /// An estimate of the registers that a thread needs.
  [[nodiscard]] int registers(const Pipeline& pipeline) const;

 private:
  /// What a warp takes for one turn, on average.
  [[nodiscard]] double turn_instructions(const Pipeline& pipeline) const;

  /// Whether each step is one 3D stencil that reads more than its nearest neighbours along the axes.
  [[nodiscard]] bool is_wide(const Pipeline& pipeline) const;

  /// The bytes that a cell takes in a load or a store.
  [[nodiscard]] int widest_cell(const Pipeline& pipeline) const;
  [[nodiscard]] int bytes_of(const Queue& queue) const {
    return size_of(request_.options(flow_.values[queue.value].field).type);
  }
  [[nodiscard]] int words(const Queue& queue) const { return std::max(bytes_of(queue) / 4, 1); }

  /// The warps of a block that have a row which some reader of the task needs.
  [[nodiscard]] int busy_warps(const Pipeline& pipeline, const Pipeline::Task& task) const;

  /// Whether loads pass through a mirror along x. Only 3D tiles test for that in every turn.
  [[nodiscard]] bool loads_mirrors() const;
  /// As `Pipeline::covered`, for one of z, y and x.
  [[nodiscard]] bool is_covered(int which) const;
  /// Works out what the code may assume of the arrays: their alignment, strides and size.
  void find_assumptions(Pipeline& pipeline) const;

  /// Chooses the planes of a tile. Long chunks waste less on warming up, but the last wave of blocks should
  /// be full.
  void choose_chunk(Pipeline& pipeline) const;
  static double patch_cost(const Pipeline& pipeline);

  /// The share of its turns in which the slowest tile meets a rare patch.
  [[nodiscard]] double longest_patch(const Pipeline& pipeline) const;

  /// The share of the turns that meet a rare patch.
  [[nodiscard]] double patch_share(const Pipeline& pipeline) const;

  /// How many turns the pass takes, one after another.
  [[nodiscard]] double turns(const Pipeline& pipeline) const;

  const plan::Request& request_;
  const plan::Machine& machine_;
  const plan::Buffers& buffers_;
  const plan::Dataflow& flow_;
  /// The arrays of the grid that are loaded or stored, each with its value.
  std::vector<std::pair<int, int>> slots_;
  int element_ = 1;
  int strip_arrays_ = 0;
  std::int64_t strip_loads_ = 0;
  std::size_t arguments_ = 0;
  std::int64_t instructions_ = 0;
  bool divides_ = false;
  double pass_bytes_ = 0;
  /// Those of arrays with a row for each step, which no depth saves.
  double step_bytes_ = 0;
};

}  // namespace stencilc::backends::cuda
