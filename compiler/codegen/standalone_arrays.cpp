// The arrays of an entry point: their sizes, the arguments that give them, and the memory of temps.
#include "codegen/standalone_writer.hpp"

namespace stencilc::codegen {

bool EntryWriter::is_list(int field) const {
  return std::ranges::any_of(program_.assignments, [&](const ir::Assignment& each) {
    return each.region && each.region->cells &&
           each.region->cells->name() == request_.field(field).decl->name;
  });
}

bool EntryWriter::has_cells(int field) const {
  const analysis::Regions& regions = request_.staged.regions;
  return std::ranges::any_of(regions.footprints, [&](const analysis::Footprint& own) {
    return regions.group[own.field] == regions.group[field];
  });
}

std::vector<std::string> EntryWriter::numbers(const Dims& shape) {
  std::vector<std::string> texts;
  for (const std::int64_t size : shape) texts.push_back(std::to_string(size));
  return texts;
}

std::string EntryWriter::size_argument(std::string name) {
  if (std::ranges::count(sizes_, "long long " + name) == 0) sizes_.push_back("long long " + name);
  return name;
}

std::vector<std::string> EntryWriter::borrowed_shape(int field) {
  std::vector<std::string> sizes;
  if (const auto use = std::ranges::find(profile_uses_, field, &analysis::ProfileUse::profile);
      use != profile_uses_.end()) {
    const std::vector<std::string> grid = cells_of(use->grid);
    for (const std::int64_t axis : request_.options(field).along) sizes.push_back(grid[axis]);
  }
  for (const ir::Assignment& each : program_.assignments) {
    if (!each.snapshot || program_.field_index(each.snapshot->movie->name) != field) continue;
    sizes = shape_of(program_.field_index(each.snapshot->grid->name));
    sizes.insert(sizes.begin(), size_argument(field_name(field) + "_rows"));
  }
  return sizes;
}

std::vector<std::string> EntryWriter::shape_of(int field) {
  std::vector<std::string> sizes = cells_of(field);
  const Dims faces = request_.field(field).extra_faces();
  for (int axis = 0; axis < faces.size(); ++axis) sizes[axis] += faces[axis] != 0 ? " + 1" : "";
  return sizes;
}

std::vector<std::string> EntryWriter::cells_of(int field) {
  if (const std::string& model = request_.options(field).like; !model.empty())
    return cells_of(program_.field_index(model));
  if (const std::string& own = request_.field(field).decl->next_of; !own.empty())
    field = program_.field_index(own);
  // Here, only fixed shapes can differ among the fields that meet.
  if (const std::string& name = request_.field(field).lies_on; !name.empty() && has_cells(field)) {
    if (const int own = program_.field_index(name); !request_.options(own).shape.empty())
      return cells_of(own);
  }
  if (const std::string& grid = request_.field(field).grid; !grid.empty()) field = program_.field_index(grid);
  const FieldOptions& options = request_.options(field);
  const std::vector<int>& groups = request_.staged.regions.group;
  if (!options.shape.empty()) return numbers(sum_of(options.shape, request_.field(field).extra_faces(), -1));
  if (std::vector<std::string> sizes = borrowed_shape(field); !sizes.empty()) return sizes;
  bool fixed = !request_.problem.any_size && !is_list(field);
  // Inlining a temp may part the fields that it joined.
  const auto group_of = [&](int own) {
    return groups[own] < std::ssize(groups_) ? groups_[groups[own]] : groups[own];
  };
  int like = field;
  for (int other = static_cast<int>(groups.size()) - 1; other >= 0; --other) {
    if (group_of(other) != group_of(field) || request_.options(other).temp ||
        !request_.field(other).grid.empty())
      continue;
    fixed = fixed || !request_.options(other).shape.empty();
    like = other;
  }
  // A temp that has been inlined is in no statement, and must not add to the arguments.
  const bool alone = request_.options(like).temp || std::ranges::count(groups, groups[field]) == 1;
  if (options.temp && alone && !has_cells(field) && !request_.staged.regions.touched(field))
    return numbers(Dims::filled(options.rank, 0));
  if (fixed)
    return numbers(sum_of(request_.problem.arrays[like].shape.sub(0, options.rank),
                          request_.field(like).extra_faces(), -1));
  // Stages may join any fields of one rank, unless their shapes are known to differ.
  const std::string prefix = is_list(field)                               ? field_name(field) + "_n"
                             : request_.staged.uniform && has_cells(like) ? fmt::format("n{}_", options.rank)
                                                                          : fmt::format("g{}_n", like);
  std::vector<std::string> names;
  names.reserve(options.rank);
  for (int axis = 0; axis < options.rank; ++axis)
    names.push_back(size_argument(prefix + std::to_string(axis)));
  return names;
}

void EntryWriter::narrow_to_strip(int field) {
  const FieldOptions& options = request_.options(field);
  line("const Array grid{0} = a{0};", field);
  line("Cells box{0}(grid{0}, {{}}, {{}});", field);
  cut(fmt::format("box{}", field), grid_of(field), options.within);
  line("box{0}.narrow(a{0});", field);
  for (int axis = 0; axis < options.shape.size(); ++axis)
    line("host.require(a{}.extent[{}] == {});", field, axis, options.shape[axis]);
}

Dims EntryWriter::memory_order(int slot) const {
  const plan::ArrayForm& form = source_.buffers.slots[slot].form;
  Dims order;
  for (int axis = 0; axis < form.shape.size(); ++axis) order.push_back(axis);
  std::ranges::stable_sort(order, std::greater(), [&](std::int64_t entry) {
    return std::pair(form.strides[static_cast<int>(entry)], form.shape[static_cast<int>(entry)] > 1);
  });
  return order;
}

void EntryWriter::declare(int field) {
  const FieldOptions& options = request_.options(field);
  if (const ir::ParamRef& state = request_.field(field).decl->state) {
    throw ArgumentError(
        fmt::format("source that stands alone keeps nothing between steps, so it cannot have the state "
                    "'{}'; make it a parameter",
                    state->name));
  }
  if (ir::is_hidden(*request_.field(field).decl)) return;
  if (!options.temp && request_.field(field).repeated_faces() != Dims::filled(options.rank, 0)) {
    throw ArgumentError(
        fmt::format("source that stands alone cannot repeat the first face of '{}' along an axis that wraps; "
                    "declare it with no faces there, and leave out its last entry",
                    request_.field(field).decl->name));
  }
  line("Array a{}({}, {{{}}}, {{{}}});  // {}", field, size_of(options.type), listed(shape_of(field)),
       listed(options.components), identifier(request_.field(field).decl->name));
  const std::string& name = request_.field(field).decl->name;
  const auto is_paired = [&](const ir::GridPair& pair) { return pair.fine == name || pair.coarse == name; };
  if (request_.problem.any_size && std::ranges::any_of(program_.grid_pairs, is_paired))
    line("const Axes s{0} = a{0}.extent;", field);
  if (options.temp) {
    line("Cells need{}({});", field, options.rank);
    return;
  }
  const bool strip = !request_.field(field).grid.empty();
  if (strip) narrow_to_strip(field);
  const bool written = request_.staged.regions.written(field);
  arguments_.push_back(
      fmt::format("{}{}* {}", written ? "" : "const ", c_type(options.type), field_name(field)));
  line("host.bind(a{}, {}, {{{}}}, {{{}}}, {});", field, field_name(field), listed(memory_order(field)),
       listed(options.strides),
       gpu_ && !request_.problem.any_size && !is_list(field) ? 16 : size_of(options.type));
  if (strip) line("host.pad_if_empty(a{});", field);
}

void EntryWriter::allocate(int slot) {
  const plan::Slot& own = source_.buffers.slots[slot];
  const ir::FieldDecl& decl = *request_.field(own.field).decl;
  if (!(own.owned || decl.options.temp) || ir::is_hidden(decl)) return;
  if (own.field != slot) {
    line("Array a{} = a{};  // The next values.", slot, own.field);
    line("host.allocate_like(a{});", slot);
    if (!request_.field(own.field).grid.empty()) line("host.pad_if_empty(a{});", slot);
    return;
  }
  for (int axis = 0; axis < request_.options(slot).rank; ++axis) {
    if (analysis::has_border(request_.field(slot).borders[axis]) || request_.staged.regions.touched(slot))
      line("need{0}.span(a{0}, {1});", slot, axis);
  }
  // One that stays on the chip takes no memory, but its readers still look at its ends.
  if (!own.owned) return line("need{0}.narrow(a{0});", slot);
  line("host.allocate(a{0}, need{0}, {{{1}}});", slot, listed(memory_order(slot)));
}

}  // namespace stencilc::codegen
