// The part of `explain` that is about the arrays: their forms, and how the statements use them.
#include <fmt/format.h>

#include <set>

#include "bind/complex.hpp"
#include "launch/explain.hpp"

namespace stencilc::runtime {
namespace {

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// The ways in which a field is read, or those in which it is written.
struct Accesses {
  std::set<Dims> offsets;
  std::vector<std::string> others;

  void add(const std::string& phrase) {
    if (std::ranges::count(others, phrase) == 0) others.push_back(phrase);
  }
};

std::string offsets_text(const std::set<Dims>& offsets) {
  const int rank = offsets.begin()->size();
  if (offsets == std::set{Dims::filled(rank, 0)}) return "at the cell";
  std::vector<std::string> ranges;
  for (int axis = 0; axis < rank; ++axis) {
    const auto [low, high] =
        std::ranges::minmax(offsets, {}, [&](const Dims& offset) { return offset[axis]; });
    ranges.push_back(low[axis] == high[axis] ? fmt::to_string(low[axis])
                                             : fmt::format("{}..{}", low[axis], high[axis]));
  }
  return fmt::format("at {} in [{}]", counted(std::ssize(offsets), "offset"), fmt::join(ranges, ", "));
}

std::string accesses_text(const Accesses& accesses) {
  std::vector<std::string> phrases = accesses.others;
  if (!accesses.offsets.empty()) phrases.insert(phrases.begin(), offsets_text(accesses.offsets));
  return phrases.empty() ? "no" : fmt::to_string(fmt::join(phrases, ", "));
}

/// The canonical program reaches profiles, points and movies at computed indices. This says what the user
/// wrote.
std::string touch_text(const ir::Assignment& line, const ir::FieldDecl& field) {
  if (ir::is_profile(field)) {
    const Dims& axes = field.options.along;
    return fmt::format("along {} {}", axes.size() == 1 ? "axis" : "axes", fmt::join(axes, ", "));
  }
  if (line.points) return line.points->injects ? "at the sources" : "at the receivers";
  if (!line.snapshot) return "at computed indices";
  if (line.snapshot->movie->name != field.name) return "for snapshots";
  return line.snapshot->every == 1 ? "a row in each step"
                                   : fmt::format("a row every {} steps", line.snapshot->every);
}

std::pair<Accesses, Accesses> find_accesses(const Compiled& compiled, int field, const Dims& shape) {
  const ir::FieldDecl& decl = *compiled.canonical.fields[field].decl;
  const int rank = decl.options.rank;
  Accesses reads;
  Accesses writes;
  for (std::size_t i = 0; i < compiled.regions.footprints.size(); ++i) {
    const analysis::Footprint& footprint = compiled.regions.footprints[i];
    const ir::Assignment& line = compiled.canonical.assignments[i];
    if (footprint.field == field)
      writes.offsets.insert(line.offset.empty() ? Dims::filled(rank, 0) : line.offset);
    for (const analysis::Read& read : footprint.reads) {
      if (read.field == field) reads.offsets.insert(read.offsets.begin(), read.offsets.end());
    }
    if (line.region && line.region->cells && line.region->cells->name() == decl.name)
      reads.add("as a list of " + counted(shape[0], "cell"));
    if (line.points && line.points->positions->name == decl.name) {
      reads.add(fmt::format("as {}{}", counted(shape[rank - 1], line.points->injects ? "source" : "receiver"),
                            line.points->batched ? " in each shot" : ""));
      continue;
    }
    if (line.points && line.points->series->name == decl.name) {
      (line.points->injects ? reads : writes).add("a row in each step");
      continue;
    }
    for (const analysis::Touch& touch : footprint.touches) {
      if (touch.field != field) continue;
      if (touch.read) reads.add(touch_text(line, decl));
      if (touch.stored) writes.add(touch_text(line, decl));
      if (touch.updated) writes.add("by atomics");
    }
  }
  return {reads, writes};
}

std::string layout_text(const View& array) {
  const auto lies_in = [&](Layout layout) {
    const Dims dense = dense_strides(array.shape(), layout);
    for (int axis = 0; axis < array.rank(); ++axis) {
      if (array.shape()[axis] > 1 && array.strides()[axis] != dense[axis]) return false;
    }
    return true;
  };
  if (array.size() == 0 || lies_in(Layout::c)) return "C order";
  return lies_in(Layout::f) ? "Fortran order" : "strides " + to_string(array.strides());
}

/// The array as the caller has it, or would have to. Binding hides a last face that repeats the first.
View array_as_given(const ir::ProgramField& field, const View& bound, const Arguments& given) {
  const auto own = std::ranges::find(given, field.decl->name, &Argument::name);
  const std::optional<View> array = own == given.end() ? std::nullopt : array_of(*own, Device::host());
  if (array && array->data() != nullptr) return *array;
  const View seen = as_given(*field.decl, bound);
  const int rank = field.decl->options.rank;
  const Dims shape = sum_of(seen.shape().sub(0, rank), field.repeated_faces());
  return array && array->size() == 0
             ? *array
             : View(nullptr, seen.type(), shape.concat(seen.shape().sub(rank, seen.rank())), seen.strides());
}

}  // namespace

void explain_arrays(const Compiled& compiled, const Binding& binding, const Arguments& given,
                    Explanation& explanation) {
  Explanation::Section table{.title = "footprint",
                             .columns = {"field", "type", "shape", "layout", "read", "written"}};
  for (int field = 0; field < std::ssize(compiled.canonical.fields); ++field) {
    const ir::FieldDecl& decl = *compiled.canonical.fields[field].decl;
    if (ir::is_hidden(decl) || decl.name.find('\'') != std::string::npos) continue;
    const auto& [bound, origin] = binding.arrays[field];
    const View array = array_as_given(compiled.canonical.fields[field], bound, given);
    const auto [reads, writes] = find_accesses(compiled, field, array.shape());
    const bool placed = !decl.options.temp && origin != Dims::filled(origin.size(), 0);
    table.rows.push_back({decl.name, std::string(name_of(as_declared(decl).options.type)),
                          to_string(array.shape()) + (placed ? " from " + to_string(origin) : ""),
                          decl.options.temp ? "temp" : layout_text(array), accesses_text(reads),
                          accesses_text(writes)});
    if (reads.offsets.empty() && writes.offsets.empty()) continue;
    explanation.footprints.push_back({decl.name,
                                      {reads.offsets.begin(), reads.offsets.end()},
                                      {writes.offsets.begin(), writes.offsets.end()}});
  }
  explanation.sections.push_back(std::move(table));
}

Explanation::Section assumptions(const Compiled& compiled, const Arguments& given) {
  const auto lacks = [&](const std::string& name) {
    return std::ranges::count(given, name, &Argument::name) == 0;
  };
  Explanation::Section section{"assumed"};
  std::vector<std::string> missing;
  for (const Field& field : compiled.program.fields()) {
    if (lacks(field.name())) missing.push_back(field.name());
  }
  if (missing.size() == compiled.program.fields().size()) {
    section.lines.emplace_back("No arrays were given, so dense ones of the shapes below are assumed.");
  } else if (!missing.empty()) {
    section.lines.push_back(fmt::format("No array was given for {}, so the {} below {} assumed.",
                                        fmt::join(missing, ", "), missing.size() == 1 ? "shape" : "shapes",
                                        missing.size() == 1 ? "is" : "are"));
  }
  for (const List& list : find_lists(compiled.canonical, compiled.regions)) {
    const ir::FieldDecl& decl = *compiled.canonical.fields[list.field].decl;
    const std::string line =
        is_float(decl.options.type)
            ? fmt::format("The positions in {} are left out, although a run's plan may depend on them.",
                          decl.name)
            : fmt::format("The plan takes the list {} to have no cells.", decl.name);
    if (std::ranges::count(section.lines, line) == 0) section.lines.push_back(line);
  }
  for (const ir::ParamRef& param : compiled.canonical.params) {
    if (compiled.bounding.contains(param->name) && !param->options.value && lacks(param->name))
      section.lines.push_back(
          fmt::format("The parameter {} bounds a region and has no value, so 0 is assumed.", param->name));
  }
  return section;
}

}  // namespace stencilc::runtime
