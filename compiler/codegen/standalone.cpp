#include "codegen/standalone.hpp"

#include <utility>

#include "analysis/pushes.hpp"
#include "codegen/render.hpp"
#include "ir/walk.hpp"

namespace stencilc::codegen {
namespace {

std::string c_type(Type type) {
  constexpr std::array<std::string_view, 11> kNames = {
      "signed char",        "short", "int",    "long long",    "unsigned char", "unsigned short", "unsigned",
      "unsigned long long", "float", "double", "unsigned char"};
  return std::string(kNames.at(static_cast<std::size_t>(is_half(type) ? Type::u16 : type)));
}

class Writer {
 public:
  Writer(const plan::Request& request, const KernelSource& source, const plan::GeometryRequest& geometry)
      : request_(request),
        program_(request.staged.program),
        source_(source),
        geometry_(geometry),
        gpu_(request.target.backend == Backend::cuda) {}

  std::string write(const std::string& name) {
    for (const ir::ParamRef& param : program_.params) {
      if (param->name == ir::kDrawOffset) line("const long long {} = 0;", param_name(*param));
    }
    for (int field = 0; field < std::ssize(program_.fields); ++field) declare(field);
    check_lengths();
    place_all();
    for (int slot = 0; slot < std::ssize(source_.buffers.slots); ++slot) allocate(slot);
    for (std::size_t i = 0; i < program_.assignments.size(); ++i) check_reads(i);
    if (request_.problem.any_size) check_regions();
    for (std::size_t i = 0; i < source_.launches.size(); ++i) prepare(i);
    line("if (!host.ok()) return host.status;");
    for (const plan::Rotation& rotation : source_.buffers.rotations)
      line("host.copy(a{}, a{});", rotation.slots[1], rotation.slots[0]);
    for (std::size_t i = 0; i < source_.launches.size();) i = launch_from(i);
    for (const plan::Rotation& rotation : source_.buffers.rotations)
      line("host.copy(a{}, a{});", rotation.slots[0], rotation.slots[1]);
    if (std::ranges::any_of(source_.launches,
                            [](const KernelLaunch& launch) { return !launch.sites.empty(); }))
      line("host.check_indices();");

    arguments_.insert(arguments_.end(), sizes_.begin(), sizes_.end());
    for (const ir::ParamRef& param : program_.params) {
      if (param->name == ir::kDrawOffset) continue;
      const std::string type = c_type(param->options.type.value_or(Type::f64));
      arguments_.push_back(fmt::format(fmt::runtime(param->options.shape.empty() ? "{} {}" : "const {}* {}"),
                                       type, param_name(*param)));
    }
    if (std::ranges::any_of(source_.launches, &KernelLaunch::uses_step))
      arguments_.emplace_back("long long step");
    if (gpu_) arguments_.emplace_back("cudaStream_t stream");
    return render("common/entry.in",
                  {{"host", render(gpu_ ? "cuda/host.in" : "cpu/host.in")},
                   {"name", name},
                   {"gpu", gpu_},
                   {"halves", std::ranges::any_of(program_.fields,
                                                  [](const ir::ProgramField& field) {
                                                    return is_half(field.decl->options.type);
                                                  })},
                   {"arguments", listed(arguments_)},
                   {"body", body_}});
  }

 private:
  template <class... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    body_ += "  " + fmt::format(format, std::forward<Values>(values)...) + "\n";
  }

  /// Launches one kernel, or all those of an ordered block. Returns the next.
  std::size_t launch_from(std::size_t first) {
    const std::shared_ptr<const ir::Order>& order = source_.launches[first].planes;
    if (!order) {
      line("host.launch(kernel{0}::{1}, args{0}, shape{0});", first, source_.launches[first].entry);
      return first + 1;
    }
    std::size_t stop = first;
    line("Cells planes{}({});", first, source_.launches[first].order.size());
    for (; stop < source_.launches.size() && source_.launches[stop].planes == order; ++stop)
      line("planes{}.take_in(c{}, {{}}, {{}});", first, source_.launches[stop].assignments[0]);
    if (order->backward) {
      line("for (i64 plane = planes{0}.high[{1}] - 1; plane >= planes{0}.low[{1}]; --plane) {{", first,
           order->axis);
    } else {
      line("for (i64 plane = planes{0}.low[{1}]; plane < planes{0}.high[{1}]; ++plane) {{", first,
           order->axis);
    }
    for (std::size_t i = first; i < stop; ++i) {
      line("  if (c{1}.pick(args{0}.box[0], {2}, plane)) host.launch(kernel{0}::{3}, args{0}, {4});", i,
           source_.launches[i].assignments[0], order->axis, source_.launches[i].entry, shape_text(i));
    }
    line("}}");
    return stop;
  }

  /// With a number, so that it can clash with nothing.
  [[nodiscard]] std::string param_name(const ir::ParamDecl& param) const {
    return fmt::format(
        "p{}_{}",
        std::ranges::find(program_.params, param.name, &ir::ParamDecl::name) - program_.params.begin(),
        identifier(param.name));
  }
  [[nodiscard]] std::string field_name(int field) const {
    return fmt::format("f{}_{}", field, identifier(request_.field(field).decl->name));
  }

  [[nodiscard]] bool is_list(int field) const {
    return std::ranges::any_of(program_.assignments, [&](const ir::Assignment& each) {
      return each.region && each.region->cells &&
             each.region->cells->name() == request_.field(field).decl->name;
    });
  }

  /// Whether some field of its group is read or written at a statement's own cells.
  [[nodiscard]] bool has_cells(int field) const {
    const analysis::Regions& regions = request_.staged.regions;
    return std::ranges::any_of(regions.footprints, [&](const analysis::Footprint& own) {
      return regions.group[own.field] == regions.group[field];
    });
  }

  static std::vector<std::string> numbers(const Dims& shape) {
    std::vector<std::string> texts;
    for (const std::int64_t size : shape) texts.push_back(std::to_string(size));
    return texts;
  }

  std::string size_argument(std::string name) {
    if (std::ranges::count(sizes_, "long long " + name) == 0) sizes_.push_back("long long " + name);
    return name;
  }

  /// A profile and a movie take their sizes from their grids. Empty for other fields.
  std::vector<std::string> borrowed_shape(int field) {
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

  std::vector<std::string> shape_of(int field) {
    std::vector<std::string> sizes = cells_of(field);
    const Dims faces = request_.field(field).extra_faces();
    for (int axis = 0; axis < faces.size(); ++axis) sizes[axis] += faces[axis] != 0 ? " + 1" : "";
    return sizes;
  }

  /// The sizes that all fields of a group share become arguments. For a strip they are those of its grid.
  std::vector<std::string> cells_of(int field) {
    if (const std::string& model = request_.options(field).like; !model.empty())
      return cells_of(program_.field_index(model));
    if (const std::string& own = request_.field(field).decl->next_of; !own.empty())
      field = program_.field_index(own);
    if (const std::string& grid = request_.field(field).grid; !grid.empty())
      field = program_.field_index(grid);
    const FieldOptions& options = request_.options(field);
    const std::vector<int>& groups = request_.staged.regions.group;
    if (!options.shape.empty())
      return numbers(sum_of(options.shape, request_.field(field).extra_faces(), -1));
    if (std::vector<std::string> sizes = borrowed_shape(field); !sizes.empty()) return sizes;
    bool fixed = !request_.problem.any_size && !is_list(field);
    int like = field;
    for (int other = static_cast<int>(groups.size()) - 1; other >= 0; --other) {
      if (groups[other] != groups[field] || request_.options(other).temp ||
          !request_.field(other).grid.empty())
        continue;
      fixed = fixed || !request_.options(other).shape.empty();
      like = other;
    }
    // A temp that has been inlined is in no statement, and must not add to the arguments.
    if (request_.options(like).temp && !has_cells(like) && !request_.staged.regions.touched(like))
      return numbers(Dims::filled(options.rank, 0));
    if (fixed)
      return numbers(sum_of(request_.problem.arrays[like].shape.sub(0, options.rank),
                            request_.field(like).extra_faces(), -1));
    // Stages may join any fields of one rank, unless their shapes are known to differ.
    const std::string prefix = is_list(field) ? field_name(field) + "_n"
                               : request_.staged.uniform && has_cells(like)
                                   ? fmt::format("n{}_", options.rank)
                                   : fmt::format("g{}_n", like);
    std::vector<std::string> names;
    names.reserve(options.rank);
    for (int axis = 0; axis < options.rank; ++axis)
      names.push_back(size_argument(prefix + std::to_string(axis)));
    return names;
  }

  /// The array whose cells a field's regions and `extent` speak of.
  [[nodiscard]] std::string grid_of(int field) const {
    return fmt::format("{}{}", request_.field(field).grid.empty() ? "a" : "grid", field);
  }

  /// Narrows `cells` from the whole of `array` to slices.
  void cut(const std::string& cells, const std::string& array, const std::vector<Slice>& slices) {
    for (int axis = 0; axis < std::ssize(slices); ++axis) {
      const Slice& slice = slices[axis];
      const std::string size = fmt::format("{}.extent[{}]", array, axis);
      const auto coordinate = [&](const Expr& given) {
        return analysis::counts_from_end(given) ? fmt::format("end_if_zero({}, {})", bound(given), size)
                                                : bound(given);
      };
      line("host.require({}.cut({}, {}, {}, {}, {}));", cells, axis,
           slice.start ? coordinate(*slice.start) : "0", slice.stop ? coordinate(*slice.stop) : size,
           slice.step, slice.plane);
    }
  }

  void narrow_to_strip(int field) {
    const FieldOptions& options = request_.options(field);
    line("const Array grid{0} = a{0};", field);
    line("Cells box{0}(grid{0}, {{}}, {{}});", field);
    cut(fmt::format("box{}", field), grid_of(field), options.within);
    line("box{0}.narrow(a{0});", field);
    for (int axis = 0; axis < options.shape.size(); ++axis)
      line("host.require(a{}.extent[{}] == {});", field, axis, options.shape[axis]);
  }

  /// What the runtime's `check_lengths` does.
  void check_lengths() {
    const auto compare = [&](int field, int own, int grid, int axis, bool covers) {
      const bool free = !request_.options(field).shape.empty() && !request_.options(grid).shape.empty();
      if (!free || covers)
        line("host.require(a{}.extent[{}] {} {}{});", field, own,
             free ? ">=" : "==", (covers ? shape_of(grid) : cells_of(grid))[axis],
             request_.field(field).extra_faces()[own] != 0 ? " + 1" : "");
    };
    for (const analysis::ProfileUse& use : profile_uses_) {
      const ir::FieldDecl& profile = *request_.field(use.profile).decl;
      for (int own = 0; own < profile.options.rank; ++own)
        compare(use.profile, own, use.grid, ir::grid_axis(profile, own), false);
    }
    for (const ir::Assignment& each : program_.assignments) {
      for (int axis = 0; each.snapshot && axis < each.snapshot->grid->options.rank; ++axis) {
        compare(program_.field_index(each.snapshot->movie->name), axis + 1,
                program_.field_index(each.snapshot->grid->name), axis, true);
      }
    }
  }

  /// From the slowest axis in memory to the fastest.
  [[nodiscard]] Dims memory_order(int slot) const {
    const plan::ArrayForm& form = source_.buffers.slots[slot].form;
    Dims order;
    for (int axis = 0; axis < form.shape.size(); ++axis) order.push_back(axis);
    std::ranges::stable_sort(order, std::greater(), [&](std::int64_t entry) {
      return std::pair(form.strides[static_cast<int>(entry)], form.shape[static_cast<int>(entry)] > 1);
    });
    return order;
  }

  void declare(int field) {
    const FieldOptions& options = request_.options(field);
    if (const ir::ParamRef& state = request_.field(field).decl->state) {
      throw ArgumentError(
          fmt::format("source that stands alone keeps nothing between steps, so it cannot have the state "
                      "'{}'; make it a parameter",
                      state->name));
    }
    if (ir::is_hidden(*request_.field(field).decl)) return;
    if (!options.temp && request_.field(field).repeated_faces() != Dims::filled(options.rank, 0)) {
      throw ArgumentError(fmt::format(
          "source that stands alone cannot repeat the first face of '{}' along an axis that wraps; "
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

  [[nodiscard]] std::string bound(const Expr& expr) const {
    std::unordered_map<const ir::Node*, std::string> texts;
    for (const ir::NodeRef& node : ir::post_order(expr.node())) {
      std::vector<std::string> x;
      for (const ir::NodeRef& arg : node->args) x.push_back(texts.at(arg.get()));
      texts[node.get()] = node->number  ? node->number->text() + "ll"
                          : node->param ? fmt::format("i64({})", value_of(*node))
                          : node->array ? fmt::format("a{}.{}[{}]", program_.field_index(node->array->name),
                                                      ir::info(node->op).name, node->axis)
                                        : fmt::format("whole_{}({})", ir::info(node->op).name, listed(x));
    }
    return texts.at(expr.node().get());
  }

  [[nodiscard]] std::string value_of(const ir::Node& param) const {
    return param_name(*param.param) +
           (param.component.empty()
                ? ""
                : fmt::format("[{}]", ravel(param.component, param.param->options.shape)));
  }

  /// Backwards, since a temp is computed wherever the statements after it read it. Those of an ordered block
  /// read each other in a circle.
  void place_all() {
    for (std::size_t stop = program_.assignments.size(), first = 0; stop > 0; stop = first) {
      first = program_.ordered_with(stop - 1).first;
      for (std::size_t i = first; i < stop; ++i)
        line("Cells c{}({});", i, program_.assignments[i].field->options.rank);
      if (program_.assignments[first].order)
        line("for (int round = 0; round <= {}; ++round) {{", stop - first);
      for (std::size_t i = stop; i-- > first;) place(i);
      if (program_.assignments[first].order) line("}}");
    }
  }

  void pick_planes(std::size_t i, const analysis::Domain& domain) {
    constexpr std::array<std::string_view, 4> kCuts = {"{0}.high[{1}] = {0}.low[{1}] + 1", "++{0}.low[{1}]",
                                                       "{0}.low[{1}] = {0}.high[{1}] - 1", "--{0}.high[{1}]"};
    if (domain.planes == ir::Planes::all) return;
    line("if (!c{}.empty()) {};", i,
         fmt::format(fmt::runtime(kCuts.at(static_cast<std::size_t>(domain.planes) - 1)),
                     fmt::format("c{}", i), domain.axis));
  }

  void place(std::size_t i) {
    const analysis::Footprint& own = request_.staged.regions.footprints[i];
    const ir::ProgramField& target = request_.field(own.field);
    const Region* region = own.domain.region.get();
    if (own.block) {
      for (int axis = 0; axis < std::ssize(region->slices); ++axis) {
        const Slice& range = region->slices[axis];
        line("c{0}.low[{1}] = {2}, c{0}.high[{1}] = {3};", i, axis, bound(*range.start), bound(*range.stop));
      }
      return;
    }
    if (own.domain.derived && request_.staged.regions.touched(own.field)) {
      line("c{} = Cells(a{}, {{}}, {{}});", i, own.field);
    } else if (own.domain.derived) {
      line("c{} = need{};", i, own.field);
      for (int axis = 0; axis < target.decl->options.rank; ++axis) {
        if (analysis::has_border(target.borders[axis])) line("c{}.span(a{}, {});", i, own.field, axis);
      }
    } else {
      line("c{} = Cells({}, {{{}}}, {{{}}});", i, grid_of(own.field), listed(own.domain.ghost.low),
           listed(own.domain.ghost.high));
    }
    if (const int axis = own.domain.axis; own.domain.derived && axis >= 0)
      line("c{}.span(a{}, {}, {}, {});", i, own.field, axis, own.domain.ghost.low[axis],
           own.domain.ghost.high[axis]);
    const int strip =
        program_.field_index(target.decl->next_of.empty() ? target.decl->name : target.decl->next_of);
    const std::string box = fmt::format("box{}", strip);
    if (region != nullptr && region->cells) {
      const int list = program_.field_index(region->cells->name());
      line("host.list(c{}, {}, a{}, {{{}}}, {});", i, field_name(list), list,
           listed(plan::loop_order(request_, target.decl->options.rank)),
           own.domain.within.empty() ? fmt::format("c{}", i) : box);
    } else {
      if (region != nullptr) cut(fmt::format("c{}", i), grid_of(own.field), region->slices);
      if (!own.domain.within.empty()) line("c{}.clip({});", i, box);
    }
    pick_planes(i, own.domain);
    if (region != nullptr && region->parity) line("c{}.parity = {};", i, *region->parity);
    if (target.decl->options.temp) line("need{}.take_in(c{}, {{}}, {{}});", own.field, i);
    for (const analysis::Read& read : own.reads) {
      if (request_.options(read.field).temp)
        line("need{}.take_in(c{}, {{{}}}, {{{}}});", read.field, i, listed(read.low), listed(read.high));
    }
  }

  void allocate(int slot) {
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

  void check_reads(std::size_t i) {
    const analysis::Footprint& own = request_.staged.regions.footprints[i];
    std::vector<analysis::Read> uses = own.reads;
    if (own.push) uses.push_back(*own.push);
    for (const analysis::Read& read : uses) {
      unsigned bordered = 0;
      const std::vector<Sides<Border>>& borders = request_.field(read.field).borders;
      for (std::size_t axis = 0; axis < borders.size(); ++axis) {
        bordered |= ((borders[axis].low.mode != BorderMode::none ? 1U : 0U) |
                     (borders[axis].high.mode != BorderMode::none ? 2U : 0U))
                    << 2 * axis;
      }
      if (request_.field(read.field).grid.empty()) {
        line("host.require(c{}.can_read(a{}, {{{}}}, {{{}}}, {:#x}));", i, read.field, listed(read.low),
             listed(read.high), bordered);
      }
      const bool in_place = read.field == own.field && read.component == own.component &&
                            read.version == own.version &&
                            program_.assignments[i].update == ir::Update::plain;
      // It stays in its column, or goes to another plane from which no border can bring it back.
      const auto is_ordered = [&](Dims offset) {
        const std::int64_t planes = std::exchange(offset[own.domain.axis], 0);
        if (offset == Dims::filled(offset.size(), 0)) return true;
        const Sides<Border>& ends = borders[own.domain.axis];
        const BorderMode mode = (planes < 0 ? ends.low : ends.high).mode;
        return planes != 0 && (mode == BorderMode::none || mode == BorderMode::constant);
      };
      if (own.ordered && read.field == own.field && std::ranges::all_of(read.offsets, is_ordered)) continue;
      // Whether such an update races depends on the sizes.
      if ((in_place ||
           (own.ordered && read.field == own.field && program_.assignments[i].update == ir::Update::plain)) &&
          !analysis::follows_write(read, own) && request_.problem.any_size) {
        throw ArgumentError(
            fmt::format("'{}' is updated in place, which must be checked for races; give emit a shape, and "
                        "regions with fixed bounds",
                        request_.field(own.field).decl->name));
      }
    }
  }

  /// What the runtime's `check_regions` does once the sizes are known.
  void check_regions() {
    const analysis::Regions& regions = request_.staged.regions;
    for (std::size_t i = 0; regions.ghosts.inferred && i < regions.footprints.size(); ++i) {
      if (!regions.footprints[i].domain.ghost.empty() && regions.footprints[i].domain.within.empty() &&
          program_.assignments[i].layers.empty())
        line("host.require(!c{}.empty() || a{}.bytes() == 0);", i, regions.footprints[i].field);
    }
    for (const ir::GridPair& pair : program_.grid_pairs) {
      for (int axis = 0; axis < program_.field(pair.fine).decl->options.rank; ++axis) {
        line("host.require(sizes_fit(s{1}[{0}], s{2}[{0}], {3}, {4}));", axis,
             program_.field_index(pair.fine), program_.field_index(pair.coarse),
             analysis::pairs_evenly(program_, pair, axis), pair.centering == Centering::node);
      }
    }
    for (const analysis::PartialRead& read : analysis::find_partial_reads(program_, regions)) {
      const auto is_listed = [&](std::size_t i) {
        return program_.assignments[i].region && program_.assignments[i].region->cells;
      };
      if (is_listed(read.reader) || std::ranges::any_of(read.writers, is_listed) ||
          std::ranges::any_of(request_.field(read.field).borders, analysis::has_border)) {
        throw ArgumentError(
            fmt::format("the temp '{0}' is written in part, and source for any size cannot tell whether the "
                        "cells that are read "
                        "are among those; begin with '{0} = 0'",
                        request_.field(read.field).decl->name));
      }
      std::vector<std::string> writers;
      writers.reserve(read.writers.size());
      for (const std::size_t writer : read.writers) writers.push_back(fmt::format("c{}", writer));
      for (const Dims& offset : read.offsets)
        line("host.require(c{}.reads_within({{{}}}, {{{}}}));", read.reader, listed(writers), listed(offset));
    }
  }

  void prepare(std::size_t i) {
    const KernelLaunch& launch = source_.launches[i];
    const int assignment = launch.assignments.back();
    const std::string order = listed(launch.order);
    line("kernel{0}::Args args{0}{{}};", i);
    const analysis::Footprint& own = request_.staged.regions.footprints[assignment];
    if (!launch.sites.empty()) line("args{}.launch.fault = host.fault_record();", i);
    line("describe(args{}, c{}, {}, {{{}}}, {{{}}}, {});", i, assignment,
         own.block ? fmt::format("c{}.counts()", assignment)
                   : fmt::format("{{{}}}", listed(cells_of(own.field))),
         order, listed(launch.tile), launch.uses_step ? "step" : "0");
    for (std::size_t box = 0; box < launch.assignments.size(); ++box)
      line("describe(args{}.box[{}], c{}, {{{}}});", i, box, launch.assignments[box], order);
    if (launch.plane > 0)
      line("args{0}.launch.pitch = {1}, args{0}.launch.plane = {2};", i, launch.pitch, launch.plane);
    for (std::size_t place = 0; place < launch.slots.size(); ++place) {
      const ir::ProgramField& field = request_.field(source_.buffers.slots[launch.slots[place]].field);
      const Dims axes = launch.order_for(field.decl->options.rank);
      line("args{}.field[{}] = a{}.in_order({{{}}});", i, place, launch.slots[place], listed(axes));
      for (int side = 0; side < 2 * axes.size(); ++side) {
        const Sides<Border>& sides = field.borders[axes[side / 2]];
        const Border& border = side % 2 == 0 ? sides.low : sides.high;
        const ir::Node& value = *border.value.node();
        const Type type = field.decl->options.type;
        if (border.mode != BorderMode::constant) continue;
        line("args{}.field[{}].fill[{}][{}] = {};", i, place, side / 2, side % 2,
             value.number    ? fmt::format("{:#x}ull", value.number->bits(type))
             : is_half(type) ? fmt::format("half_bits({}, {})", value_of(value), type == Type::f16 ? 10 : 7)
                             : fmt::format("bits_of({}({}))", element_name(type), value_of(value)));
      }
    }
    for (std::size_t use = 0; use < launch.params.size(); ++use) {
      const ir::ParamDecl& param = *launch.params[use].param;
      line("assign(args{}.params.{}, {});", i, launch.params[use].member(use), param_name(param));
    }
    for (int axis = 0; axis < launch.covers.size(); ++axis)
      line("args{}.launch.covers[{}] = {};", i, axis, launch.covers[axis]);
    if (launch.planes) return;
    if (launch.pipelined) {
      line("const Shape shape{}{{false, dim3({}, {}), {{{}, 1, 1}}, {}}};", i, launch.geometry.block.x,
           launch.geometry.block.y, launch.geometry.grid.x, launch.scratch_bytes);
    } else if (launch.sweep) {
      shape_launch(i, *launch.sweep);
    } else {
      line("const Shape shape{} = {};", i, shape_text(i));
    }
  }

  /// For a launch on a CPU, or one with a thread for each cell.
  [[nodiscard]] std::string shape_text(std::size_t i) const {
    const KernelLaunch& launch = source_.launches[i];
    if (!gpu_)
      return fmt::format("Shape{{c{}.empty(), {}}}", launch.assignments.back(), launch.scratch_bytes);
    const Dim3 block = geometry_.block.value_or(launch.order.size() > 1 ? Dim3{32, 4} : Dim3{128});
    return fmt::format("host.each_shape(args{}, {{{}}}, dim3({}, {}, {}))", i, listed(launch.each_order),
                       block.x, block.y, block.z);
  }

  void shape_launch(std::size_t i, const plan::Sweep& sweep) {
    plan::GeometryRequest wanted = geometry_;
    // For any size, the entry point itself checks that the grid suits the region.
    if (request_.problem.any_size)
      wanted = {.block = geometry_.block, .permute_block = geometry_.permute_block};
    Dim3 block = plan::launch_geometry(sweep, wanted).block;
    if (geometry_.grid && geometry_.block) block = *geometry_.block;
    if (sweep.cells.listed && !geometry_.block) block = {256};
    const Dim3 grid = geometry_.grid.value_or(Dim3{0, 0, 0});
    line(
        "const Shape shape{0} = host.shape(args{0}, {{{1}}}, '{2}', {3}, {4}, {5}, dim3({6}, {7}, {8}), "
        "dim3({9}, {10}, {11}), {12});",
        i, listed(sweep.order), "alrbf"[static_cast<int>(sweep.indexing)], sweep.lanes, sweep.rows,
        sweep.row_axis, block.x, block.y, block.z, grid.x, grid.y, grid.z, !geometry_.range_check);
  }

  const plan::Request& request_;
  const ir::Program& program_;
  const KernelSource& source_;
  const plan::GeometryRequest& geometry_;
  bool gpu_;
  const std::vector<analysis::ProfileUse> profile_uses_ = analysis::find_profile_uses(program_);
  std::vector<std::string> arguments_;
  std::vector<std::string> sizes_;
  std::string body_;
};

}  // namespace

std::string entry_point(const plan::Request& request, const KernelSource& source, const std::string& name,
                        const plan::GeometryRequest& geometry) {
  return Writer(request, source, geometry).write(name);
}

}  // namespace stencilc::codegen
