// The launches of an entry point, and their arguments.
#include "codegen/standalone_writer.hpp"

namespace stencilc::codegen {

std::size_t EntryWriter::launch_from(std::size_t first) {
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
    line("for (i64 plane = planes{0}.low[{1}]; plane < planes{0}.high[{1}]; ++plane) {{", first, order->axis);
  }
  for (std::size_t i = first; i < stop; ++i) {
    line("  if (c{1}.pick(args{0}.box[0], {2}, plane)) host.launch(kernel{0}::{3}, args{0}, {4});", i,
         source_.launches[i].assignments[0], order->axis, source_.launches[i].entry, shape_text(i));
  }
  line("}}");
  return stop;
}

void EntryWriter::prepare(std::size_t i) {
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

std::string EntryWriter::shape_text(std::size_t i) const {
  const KernelLaunch& launch = source_.launches[i];
  if (!gpu_) return fmt::format("Shape{{c{}.empty(), {}}}", launch.assignments.back(), launch.scratch_bytes);
  const Dim3 block = geometry_.block.value_or(launch.order.size() > 1 ? Dim3{32, 4} : Dim3{128});
  return fmt::format("host.each_shape(args{}, {{{}}}, dim3({}, {}, {}))", i, listed(launch.each_order),
                     block.x, block.y, block.z);
}

void EntryWriter::shape_launch(std::size_t i, const plan::Sweep& sweep) {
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

}  // namespace stencilc::codegen
