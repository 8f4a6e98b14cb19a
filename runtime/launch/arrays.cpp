#include "launch/arrays.hpp"

#include <numeric>

#include "bind/staged.hpp"

namespace stencilc::runtime {
namespace {

constexpr int kLineBytes = 64;

/// How many cells past an aligned address an array must start, for its cells to lie in their cache lines as
/// those of `model` do.
std::int64_t phase_like(const PlacedArray& model, const plan::ArrayForm& form, int rank) {
  std::int64_t phase = reinterpret_cast<std::intptr_t>(model.view.data()) / size_of(model.view.type());
  for (int axis = 0; axis < rank; ++axis)
    phase += (form.origin[axis] - model.origin[axis]) * form.strides[axis];
  return phase;
}

/// The cells that passes give new values. In a window, that is also those that others compute and copy in.
analysis::Box renewed(const ir::Program& program, const plan::Buffers& buffers,
                      const plan::Rotation& rotation, const Binding& binding) {
  const bool has_older_level = !buffers.slots[rotation.slots[1]].owned;
  for (std::size_t i = 0; has_older_level && i < program.assignments.size(); ++i) {
    if (program.field_index(program.assignments[i].field->name) == rotation.slots[0] &&
        !program.assignments[i].region)
      return binding.cells[i].unclipped.value_or(rotation.written);
  }
  return rotation.written;
}

/// A read outside a strip may load the nearest element and then drop it, even if the strip is empty.
View with_memory_around(const View& empty, const Options& options, Stream stream, std::vector<Array>& held) {
  constexpr std::int64_t kWidestLoad = 64;
  std::int64_t reach = kWidestLoad;
  for (int axis = 0; axis < empty.rank(); ++axis)
    reach += (empty.shape()[axis] + 1) * std::max<std::int64_t>(std::abs(empty.strides()[axis]), 1);
  reach = plan::round_up(reach, kWidestLoad);
  const Array& memory = held.emplace_back(
      Array::for_stream(empty.type(), {2 * reach}, Device::of(options.target), stream, options.context));
  return {static_cast<char*>(memory.data()) + reach * size_of(empty.type()), empty.type(), empty.shape(),
          empty.strides(), memory.device()};
}

}  // namespace

SlotArrays::SlotArrays(const ir::Program& program, const plan::Buffers& buffers, const Binding& binding,
                       const Options& options, Stream stream, OwnedArrays& owned)
    : buffers_(buffers) {
  const Device device = Device::of(options.target);
  for (const plan::Slot& slot : buffers.slots) {
    const ir::FieldDecl& field = *program.fields[slot.field].decl;
    if (field.view) {
      views_.push_back(view_for(field, program, binding));
      continue;
    }
    if (!slot.owned) {
      const View& view = binding.arrays[slot.field].view;
      const bool on_host = std::ranges::count(program.point_lists, field.name, &ir::PointList::corners) > 0;
      views_.push_back(on_host ? held_.emplace_back(Array::copy_of(view, device, options.context)) : view);
      continue;
    }
    if (slot.form.shape.product() == 0) {
      views_.emplace_back(nullptr, field.options.type, slot.form.shape, slot.form.strides, device);
      continue;
    }
    Array& memory = owned[field.name];
    const int model = device == Device::host() ? plan::model_of(program, buffers, slot) : -1;
    const int bytes = size_of(field.options.type);
    std::int64_t size = model < 0 ? 1 : kLineBytes / bytes;
    for (int axis = 0; axis < slot.form.shape.size(); ++axis)
      size += (slot.form.shape[axis] - 1) * slot.form.strides[axis];
    if (memory.data() == nullptr || memory.type() != field.options.type || memory.size() < size)
      memory = Array::for_stream(field.options.type, {size}, device, stream, options.context);
    held_.push_back(memory);
    const std::int64_t phase =
        model < 0 ? 0 : phase_like(binding.arrays[model], slot.form, field.options.rank);
    views_.emplace_back(static_cast<char*>(memory.data()) + (phase * bytes & (kLineBytes - 1)),
                        field.options.type, slot.form.shape, slot.form.strides, device);
  }
  for (std::size_t slot = 0; slot < views_.size(); ++slot) {
    if (ir::is_strip(*program.fields[buffers.slots[slot].field].decl) && views_[slot].size() == 0)
      views_[slot] = with_memory_around(views_[slot], options, stream, held_);
  }
  for (const plan::Rotation& rotation : buffers.rotations)
    plan_rotation(rotation, renewed(program, buffers, rotation, binding), options, stream);
}

View SlotArrays::view_for(const ir::FieldDecl& field, const ir::Program& program,
                          const Binding& binding) const {
  const int array = program.field_index(field.view.value().array);
  return seen_through(field, {views_[array], binding.arrays[array].origin}, program, binding.window).view;
}

void SlotArrays::renew_views(const ir::Program& program, const Binding& binding) {
  for (std::size_t slot = 0; slot < views_.size(); ++slot) {
    const ir::FieldDecl& field = *program.fields[buffers_.slots[slot].field].decl;
    if (field.view) views_[slot] = view_for(field, program, binding);
  }
}

void SlotArrays::plan_rotation(const plan::Rotation& rotation, const analysis::Box& written,
                               const Options& options, Stream stream) {
  const int length = static_cast<int>(rotation.slots.size());
  period_ = std::lcm(period_, length);
  const auto view = [&](int place) -> const View& { return views_[rotation.slots[place]]; };
  const auto is_spare = [&](int place) { return buffers_.slots[rotation.slots[place]].owned; };
  const auto add = [&](std::vector<Transfer>& list, Transfer::Kind kind, const View& to, const View& from) {
    list.emplace_back(kind, to, from, options.threads, options.context);
  };
  const Dims& origin = buffers_.slots[rotation.slots[0]].form.origin;
  const Brick all{Dims::filled(origin.size(), 0), view(0).shape().sub(0, origin.size())};
  for (const auto& [low, high] : rim_of(all, Brick{written.low, written.high}.from(origin))) {
    for (int place = 1; place < length; ++place) {
      const View slab = view(place).box(low, high);
      if (!is_spare(place)) {
        const View sorted = slab.transposed(memory_order(slab));
        const Array& saved = held_.emplace_back(
            Array::for_stream(slab.type(), sorted.shape(), slab.device(), stream, options.context));
        add(before_, Transfer::Kind::copy, saved, sorted);
        add(after_, Transfer::Kind::copy, sorted, saved);
      }
      add(before_, Transfer::Kind::copy, slab, view(0).box(low, high));
    }
  }

  std::vector<std::vector<Transfer>>& homeward = homeward_.emplace_back(length);
  for (int turn = 1; turn < length; ++turn) {
    std::vector<int> holds(length);  // Whose values each array has.
    for (int place = 0; place < length; ++place) holds[place] = (place + turn) % length;
    for (;;) {
      // An array that holds the spare's values can be overwritten, which is cheaper than a swap.
      int home = -1;
      for (int place = 0; place < length; ++place) {
        if (holds[place] != place && !is_spare(place) && (home < 0 || is_spare(holds[place]))) home = place;
      }
      if (home < 0) break;
      const auto from = static_cast<int>(std::ranges::find(holds, home) - holds.begin());
      add(homeward[turn], is_spare(holds[home]) ? Transfer::Kind::copy : Transfer::Kind::swap, view(home),
          view(from));
      std::swap(holds[home], holds[from]);
    }
  }
}

const View& SlotArrays::at(int slot, int turns) const { return views_[buffers_.holder(slot, turns)]; }

void SlotArrays::begin_run(Stream stream) const {
  for (const Transfer& transfer : before_) transfer(stream);
}

void SlotArrays::end_run(std::int64_t turns, Stream stream) const {
  for (const std::vector<std::vector<Transfer>>& rotation : homeward_) {
    for (const Transfer& transfer : rotation[turns % std::ssize(rotation)]) transfer(stream);
  }
  for (const Transfer& transfer : after_) transfer(stream);
}

}  // namespace stencilc::runtime
