#pragma once

#include <map>
#include <vector>

#include "bind/binding.hpp"
#include "memory/transfer.hpp"
#include "plan/buffers.hpp"

namespace stencilc::runtime {

/// The spares and temps of one bound kernel, by field, which its variants share.
using OwnedArrays = std::map<std::string, Array>;

/// The array in each slot at each turn of a run, and the copies that make rotation invisible.
class SlotArrays {
 public:
  SlotArrays(const ir::Program& program, const plan::Buffers& buffers, const Binding& binding,
             const Options& options, Stream stream, OwnedArrays& owned);

  /// After this many turns every array is back in its own slot.
  [[nodiscard]] int period() const { return period_; }
  [[nodiscard]] const View& at(int slot, int turns) const;

  /// For a slot in no rotation.
  void replace(int slot, const Array& array) { views_[slot] = held_.emplace_back(array); }

  /// Follows the origins of the arrays that views show.
  void renew_views(const ir::Program& program, const Binding& binding);

  void begin_run(Stream stream) const;
  /// Leaves each field's latest values in its own array.
  void end_run(std::int64_t turns, Stream stream) const;

 private:
  [[nodiscard]] View view_for(const ir::FieldDecl& field, const ir::Program& program,
                              const Binding& binding) const;
  void plan_rotation(const plan::Rotation& rotation, const analysis::Box& written, const Options& options,
                     Stream stream);

  const plan::Buffers& buffers_;
  std::vector<View> views_;
  std::vector<Array> held_;
  int period_ = 1;
  std::vector<Transfer> before_;
  /// For each rotation, by the turns done modulo its length.
  std::vector<std::vector<std::vector<Transfer>>> homeward_;
  std::vector<Transfer> after_;
};

}  // namespace stencilc::runtime
