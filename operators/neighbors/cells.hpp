#pragma once

#include "neighbors/space.hpp"

namespace stencilc::operators::neighbors {

/// A set of particles, sorted by cell along a Hilbert curve, with boxes around runs of them.
class Cells {
 public:
  Cells(const Space& space, Kernels& kernels) : space_(space), kernels_(kernels) {}

  /// Checks the particles, which `what` names, and lays a grid over them. The sorted set stays as it was.
  void survey(const std::string& what, const Particles& particles, Stream stream);
  /// Sorts the particles of the last survey. Only sources need boxes.
  void sort(bool with_boxes, Stream stream);

  [[nodiscard]] std::int64_t size() const { return order.size(); }

  View order;
  /// A row for each leaf: its particles' coordinates along each axis, squared radii and lengths, kFan of
  /// each.
  View points;
  /// A row for each box, level by level: the low ends, the high ends and the largest squared radius.
  View boxes;

 private:
  void run(const std::string& name, const std::string& text, const Arguments& more, Stream stream,
           bool in_vectors = false);
  void choose_grid(std::vector<double> sample, std::int64_t count);

  const Space& space_;
  Kernels& kernels_;
  /// Of the last survey.
  Arguments particles_;
  std::int64_t surveyed_ = 0;
  std::array<double, 3> corner_{};
  double side_ = 1;
  double large_ = 0;

  Buffer sample_;
  Buffer faults_;
  Buffer length_;
  Buffer keys_;
  Buffer order_;
  Buffer points_;
  Buffer boxes_;
};

/// The row of a level's first box, among those of `count` particles.
std::int64_t first_box(int level, std::int64_t count);

}  // namespace stencilc::operators::neighbors
