#include "codegen/actions.hpp"
#include "codegen/kernel.hpp"
#include "codegen/render.hpp"

namespace stencilc::codegen {
namespace {

std::string form_entry(const plan::Request& request, const plan::Buffers& buffers, const passes::Stage& stage,
                       int slot) {
  const int index = buffers.slots[slot].field;
  const ir::ProgramField& field = request.field(index);
  const int rank = field.decl->options.rank;
  bool written = std::ranges::any_of(
      stage.stores, [&](const passes::Store& store) { return buffers.destination[store.field] == slot; });
  bool updated = false;
  for (const analysis::Touch& touch : stage.touches) {
    written = written || (touch.field == index && touch.written());
    updated = updated || (touch.field == index && touch.updated);
  }
  const bool placed = buffers.slots[slot].form.origin != Dims::filled(rank, 0) || field.decl->options.temp;
  const bool bordered = std::ranges::any_of(field.borders, analysis::has_border);
  return fmt::format("    {{{}, {:#x}u, {}, {}, {}, {}, {}, {{{}}}}},  // {}\n", rank,
                     plan::unit_axes(buffers, slot), placed, written, updated, bordered,
                     ir::is_strip(*field.decl), border_table(field, plan::program_order(rank)),
                     identifier(field.decl->name));
}

}  // namespace

Kernel each_kernel(const BackendTraits& backend, const plan::Request& request, const plan::Buffers& buffers,
                   const passes::Stage& stage, const plan::Each& each, int number) {
  Kernel kernel{{.entry = fmt::format("sc_each{}", number),
                 .order = plan::program_order(stage.rank),
                 .slots = each.slots,
                 .assignments = {each.assignment},
                 .lanes = each.lanes,
                 .each_order = each.order}};
  KernelLaunch& launch = kernel.launch;
  kernel.needs.scalars = kernel.needs.operations = true;
  const std::string body = print_actions(request, buffers, each, launch, kernel.needs);
  if (!each.checked) launch.sites.clear();
  launch.params = kernel.needs.params;
  // A fault is reported with its step.
  launch.uses_step = kernel.needs.step || (!launch.sites.empty() && !request.problem.standalone &&
                                           request.staged.regions.footprints[each.assignment].may_fail);
  launch.kind = "each cell";
  launch.description =
      fmt::format("{}, {} indices",
                  backend.machine(request.target, 1).thread_per_cell ? "one cell for each thread"
                  : each.lanes == 1                                  ? "one cell at a time"
                                    : fmt::format("{} cells at a time, under masks", each.lanes),
                  each.checked ? "checked" : "unchecked");
  std::string forms;
  for (const int slot : each.slots) forms += form_entry(request, buffers, stage, slot);
  const plan::CellsForm& cells = request.problem.cells[each.assignment];
  kernel.text = render("common/each.in", {{"rank", std::to_string(stage.rank)},
                                          {"order", listed(each.order)},
                                          {"lanes", std::to_string(each.lanes)},
                                          {"number", std::to_string(number)},
                                          {"checked", fmt::format("{}", each.checked)},
                                          {"offset", std::string(each.wide_offsets ? "i64" : "i32")},
                                          {"forms", forms},
                                          {"arguments", argument_structs(launch)},
                                          {"vectors", each.lanes > 1 ? render(backend.file("lanes.in")) : ""},
                                          {"masked", each.lanes > 1},
                                          {"body", body}});
  const bool plain = request.staged.regions.footprints[each.assignment].block ||
                     !request.staged.regions.footprints[each.assignment].domain.region || each.lanes > 1;
  kernel.text += render(backend.file("each.in"), {{"linkage", linkage(request)},
                                                  {"entry", launch.entry},
                                                  {"masked", each.lanes > 1},
                                                  {"sparse", !plain},
                                                  {"listed", cells.listed.has_value()}});
  return kernel;
}

}  // namespace stencilc::codegen
