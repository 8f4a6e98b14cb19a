#pragma once

#include "bind/binding.hpp"

namespace stencilc::reference {

/// The arrays and the other inputs of one step.
class Memory {
 public:
  Memory(const ir::Program& program, const runtime::Binding& binding, std::int64_t step);

  [[nodiscard]] const View& view(const std::string& field) const;
  /// A leaf that is the same at all of `cells`; else 0.
  [[nodiscard]] std::uint64_t uniform(const ir::Node& node, const runtime::Cells& cells) const;

  /// What an access or a gather reads at `index` of its field's `values`, borders included. `touched`
  /// gets the element's address, or null for a constant border.
  std::uint64_t read(const ir::Node& node, const View& values, const Dims& index,
                     const char** touched = nullptr) const;
  /// An element to write. Both throw for an index that is outside.
  [[nodiscard]] char* element(const std::string& field, const Dims& index, const Dims& component,
                              const ir::Location& where) const;

 private:
  const ir::Program& program_;
  const runtime::Binding& binding_;
  std::int64_t step_;
  std::vector<runtime::PlacedArray> arrays_;
  std::vector<Array> temps_;
};

/// Calls `visit` with the coordinates of each cell, in C order.
void each_cell(const runtime::Cells& cells, const std::function<void(const Dims&)>& visit);

}  // namespace stencilc::reference
