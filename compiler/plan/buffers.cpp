#include "plan/buffers.hpp"

#include <numeric>

#include "analysis/pushes.hpp"

namespace stencilc::plan {
namespace {

using passes::Stage;
using passes::Store;

class BufferPlanner {
 public:
  BufferPlanner(const Request& request, const std::vector<Nest>& nests)
      : request_(request), buffers_(plain_buffers(request)) {
    for (const Nest& nest : nests) stages_.push_back(nest.whole);
  }

  Buffers plan() {
    const int fields = static_cast<int>(request_.staged.program.fields.size());
    for (int field = 0; field < fields; ++field) {
      const std::vector<int> stages = next_stages(field);
      if (stages.empty() || copied_field(field) >= 0 || dies_in(field, stages.front())) continue;
      std::vector<int> rotation{field};
      for (bool grew = main_stage(field) >= 0 && !is_pushed(field); grew;) {
        grew = false;
        for (int older = 0; older < fields && !grew; ++older) {
          grew = copied_field(older) == rotation.back() && can_follow(older, main_stage(field));
          if (grew) rotation.push_back(older);
        }
      }
      close(rotation, stages.front());
    }
    for (int field = 0; field < fields; ++field) {
      const std::vector<int> stages = next_stages(field);
      if (!stages.empty() && buffers_.destination[field] == field && !dies_in(field, stages.front())) {
        close({field}, stages.front());
      }
    }
    return std::move(buffers_);
  }

 private:
  void close(const std::vector<int>& rotation, int stage) {
    const int head = rotation.front();
    const Stage& main = stages_[std::max(main_stage(head), stage)];
    const CellsForm& cells = request_.problem.cells[main.assignment];
    analysis::Box written = filled(head, main);
    if (!cells.dense() || main_stage(head) < 0) written.high = written.low;
    if (rotation.size() > 1 && dies_in(rotation.back(), stage)) {
      buffers_.rotations.push_back({rotation, written});
      buffers_.destination[head] = rotation.back();
    } else {
      buffers_.add_spare(head, written);
      std::vector<int>& slots = buffers_.rotations.back().slots;
      slots.insert(slots.begin() + 1, rotation.begin() + 1, rotation.end());
    }
    for (std::size_t i = 1; i < rotation.size(); ++i) buffers_.destination[rotation[i]] = -1;
  }

  /// The cells of a stage at which it writes all the components of a field that it writes at all.
  [[nodiscard]] analysis::Box filled(int field, const Stage& stage) const {
    const analysis::Box& cells = request_.problem.cells[stage.assignment].box;
    const ArrayForm& form = request_.problem.arrays[field];
    analysis::Box array{form.origin, form.origin};
    for (int axis = 0; axis < stage.rank; ++axis) array.high[axis] += form.shape[axis];
    analysis::Box common = cells;
    for (const Store& store : stage.stores) {
      if (store.field != field) continue;
      const analysis::Box own = analysis::filled_by(cells, store.offset, array, request_.field(field));
      for (int axis = 0; axis < stage.rank; ++axis) {
        common.low[axis] = std::max(common.low[axis], own.low[axis]);
        common.high[axis] = std::min(common.high[axis], own.high[axis]);
      }
    }
    return common;
  }

  [[nodiscard]] bool is_pushed(int field) const {
    return std::ranges::any_of(request_.staged.regions.footprints, [&](const analysis::Footprint& own) {
      return own.field == field && own.push;
    });
  }

  [[nodiscard]] std::vector<int> next_stages(int field) const {
    std::vector<int> found;
    for (int stage = 0; stage < std::ssize(stages_); ++stage) {
      const auto writes = [&](const Store& store) { return store.field == field && store.next; };
      if (std::ranges::any_of(stages_[stage].stores, writes)) found.push_back(stage);
    }
    return found;
  }

  /// The stage that gives all of a field's components their next values, or -1. Others may write a wall or a
  /// source, under `over`.
  [[nodiscard]] int main_stage(int field) const {
    const std::vector<int> stages = next_stages(field);
    for (const int stage : stages) {
      const bool whole = std::ranges::count(stages_[stage].stores, field, &Store::field) ==
                         request_.options(field).components.product();
      if (whole &&
          (stages.size() == 1 || !request_.staged.program.assignments[stages_[stage].assignment].region))
        return stage;
    }
    return -1;
  }

  [[nodiscard]] bool is_ordered(int stage) const {
    return request_.staged.regions.footprints[stages_[stage].assignment].ordered;
  }

  /// Whether `stage` may overwrite the field cell by cell.
  [[nodiscard]] bool dies_in(int field, int stage) const {
    // A step that meets a bad index must leave the old values.
    if (request_.staged.regions.may_fail() && request_.schedule.check_indices.value_or(true)) return false;
    // An ordered block's earlier statements run again, on the next plane.
    const auto first_line =
        static_cast<int>(request_.staged.program.ordered_with(stages_[stage].assignment).first);
    int first = stage;
    while (first > 0 && is_ordered(stage) && stages_[first - 1].assignment >= first_line) --first;
    for (int later = first; later < std::ssize(stages_); ++later) {
      if (std::ranges::count(stages_[later].touches, field, &analysis::Touch::field) > 0) return false;
      for (const analysis::Read& read : stages_[later].reads) {
        if (read.field == field && !read.pending() && (later > stage || read.moved() || is_pushed(field)))
          return false;
      }
    }
    return true;
  }

  /// The field that this one's next value is a plain copy of, or -1.
  [[nodiscard]] int copied_field(int field) const {
    if (!request_.staged.uniform || !request_.problem.many_steps || next_stages(field).size() != 1 ||
        main_stage(field) < 0 || is_pushed(field) || is_ordered(main_stage(field)))
      return -1;
    int source = -1;
    for (const Store& store : stages_[next_stages(field)[0]].stores) {
      if (store.field != field) continue;
      const ir::Node& value = *store.value;
      if (!value.field || value.field->view || value.offset != Dims::filled(value.offset.size(), 0))
        return -1;
      const FieldOptions& options = value.field->options;
      const int index = request_.staged.program.field_index(value.field->name);
      const bool alike = options.components == request_.options(field).components &&
                         ravel(value.component, options.components) == store.component;
      if (request_.field(index).extra_faces() != request_.field(field).extra_faces()) return -1;
      if (!alike || index == field || (source >= 0 && source != index)) return -1;
      source = index;
    }
    return source;
  }

  /// Whether an older time level can take its values by a rotation. During a run all arrays of a rotation
  /// have the newest level's ghost cells, so nothing may read the older level's.
  [[nodiscard]] bool can_follow(int field, int head_stage) const {
    const auto domain = [&](const Stage& stage) {
      return request_.staged.regions.footprints[stage.assignment].domain;
    };
    const analysis::Domain own = domain(stages_[next_stages(field)[0]]);
    if (request_.staged.regions.touched(field)) return false;
    if (own.region || own != domain(stages_[head_stage])) return false;
    return own.ghost.empty() || std::ranges::all_of(stages_, [&](const Stage& stage) {
             return std::ranges::all_of(stage.reads, [&](const analysis::Read& read) {
               return read.field != field || (!read.moved() && domain(stage) == own);
             });
           });
  }

  const Request& request_;
  std::vector<Stage> stages_;
  Buffers buffers_;
};

}  // namespace

int Buffers::holder(int slot, std::int64_t turns) const {
  for (const Rotation& rotation : rotations) {
    const auto length = std::ssize(rotation.slots);
    const auto place = std::ranges::find(rotation.slots, slot) - rotation.slots.begin();
    if (place < length) return rotation.slots[(place + length - turns % length) % length];
  }
  return slot;
}

std::vector<const ArrayForm*> Buffers::forms_of(int slot) const {
  std::vector<const ArrayForm*> forms;
  for (const Rotation& rotation : rotations) {
    if (std::ranges::count(rotation.slots, slot) == 0) continue;
    for (const int member : rotation.slots) forms.push_back(&slots[member].form);
  }
  if (forms.empty()) forms.push_back(&slots[slot].form);
  return forms;
}

void Buffers::add_spare(int field, const analysis::Box& written) {
  ArrayForm form = slots[field].form;
  Dims order = form.shape;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::int64_t entry) {
    const int axis = static_cast<int>(entry);
    return std::pair(std::abs(form.strides[axis]), form.shape[axis] > 1);
  });
  form.strides = strides_in_order(form.shape, order);
  form.alignment = 16;
  destination[field] = static_cast<int>(slots.size());
  rotations.push_back({{field, destination[field]}, written});
  slots.push_back({field, true, form});
}

int model_of(const ir::Program& program, const Buffers& buffers, const Slot& slot) {
  const ir::FieldDecl& own = *program.fields[slot.field].decl;
  if (own.fold || own.is_result || (own.options.temp && !own.options.shape.empty())) return -1;
  if (!own.options.temp) return slot.field;
  for (const ir::Assignment& line : program.assignments) {
    const int field = program.field_index(line.field->name);
    if (!line.field->options.temp && !line.field->view && !ir::is_strip(*line.field) &&
        line.field->options.rank == own.options.rank && !line.block && !buffers.slots[field].owned)
      return field;
  }
  return -1;
}

ArrayForm temp_form(const Request& request, int field, const Dims& shape, const Dims& origin) {
  const FieldOptions& options = request.options(field);
  const Dims whole = shape.concat(options.components);
  Dims components;
  for (int axis = options.rank; axis < whole.size(); ++axis) components.push_back(axis);
  return {whole, strides_in_order(whole, components.concat(loop_order(request, options.rank))), origin};
}

Buffers plain_buffers(const Request& request) {
  Buffers buffers;
  for (int field = 0; field < std::ssize(request.problem.arrays); ++field) {
    const FieldOptions& options = request.options(field);
    Slot& slot = buffers.slots.emplace_back(Slot{field, options.temp, request.problem.arrays[field]});
    buffers.destination.push_back(field);
    if (options.temp)
      slot.form = temp_form(request, field, slot.form.shape.sub(0, options.rank), slot.form.origin);
  }
  return buffers;
}

void size_point_tables(const Request& request, int depth, Buffers& buffers) {
  for (const ir::PointList& list : request.staged.program.point_lists) {
    for (const std::string& table : list.tables) {
      ArrayForm& form = buffers.slots[request.staged.program.field_index(table)].form;
      form.shape[0] = depth;
      form.strides = dense_strides(form.shape);
    }
  }
}

Buffers in_place_buffers(const Request& request, const std::vector<Nest>& nests) {
  return BufferPlanner(request, nests).plan();
}

}  // namespace stencilc::plan
