// The parts that all kernels share.
#include "codegen/kernel.hpp"

#include <fmt/format.h>

#include "codegen/render.hpp"

namespace stencilc::codegen {
namespace {

/// A GPU's constant memory, less some room for the tables' alignment.
constexpr std::int64_t kConstantBytes = 63 << 10;

std::string source_entry(const plan::Request& request, const Dims& order, const Source& source) {
  const ir::ProgramField& field = request.field(source.program_field);
  const FieldOptions& options = field.decl->options;
  using Kind = ir::ArrayView::Axis::Kind;
  const std::optional<ir::ArrayView>& view = field.decl->view;
  unsigned varies = 0;
  for (int i = 0; i < order.size(); ++i)
    varies |= field.decl->varies_along(static_cast<int>(order[i])) ? 1U << i : 0;
  const int by_step = view ? view->find(Kind::step) : -1;
  const std::int64_t period = by_step >= 0                           ? view->axes[by_step].value
                              : view && view->find(Kind::level) >= 0 ? -1
                                                                     : 0;
  const std::string_view role = request.is_strip(source.program_field) ? "kStrip"
                                : !view                                ? "kArray"
                                : view->find(Kind::entry) >= 0         ? "kTable"
                                                                       : "kView";
  return fmt::format("    {{{}, {}, '{}', {{{}}}, {{{}}}, {}, {:#x}u, {}}},  // {}\n", source.field,
                     size_of(options.type), element_name(options.type)[0],
                     fmt::join(unravel(source.component, options.components), ", "),
                     border_table(field, order), role, varies, period,
                     component_name(request, source.program_field, source.component));
}

}  // namespace

int Sources::argument(int slot) {
  const auto index = static_cast<int>(std::ranges::find(slots_, slot) - slots_.begin());
  if (index == std::ssize(slots_)) slots_.push_back(slot);
  return index;
}

int Sources::find(int slot, int component) {
  const Source source{argument(slot), buffers_.slots[slot].field, component};
  const auto index = static_cast<int>(std::ranges::find(sources_, source) - sources_.begin());
  if (index == std::ssize(sources_)) sources_.push_back(source);
  return index;
}

Point print_stores(const plan::Request& request, const std::vector<passes::Store>& stores, Sources& sources,
                   PointRequest wanted, Needs& needs) {
  wanted.math = request.math;
  if (!wanted.source_of) {
    wanted.source_of = [&](const ir::Node& access) {
      return sources.find(sources.buffers().slot_of(request.staged.program.field_index(access.field->name),
                                                    access.version.value_or(0)),
                          static_cast<int>(ravel(access.component, access.field->options.components)));
    };
  }
  wanted.is_strip = [&](const ir::FieldDecl& field) {
    return request.is_strip(request.staged.program.field_index(field.name));
  };
  for (const passes::Store& store : stores) {
    needs.step = needs.step || request.field(store.field).decl->view;
    wanted.values.push_back(store.value);
    wanted.targets.push_back(component_name(request, store.field, store.component));
  }
  return print_point(wanted, needs);
}

std::string component_name(const plan::Request& request, int field, int component) {
  const Dims index = unravel(component, request.options(field).components);
  return identifier(request.field(field).decl->name) +
         (index.empty() ? "" : fmt::format("({})", fmt::join(index, ",")));
}

std::string border_table(const ir::ProgramField& field, const Dims& order) {
  constexpr std::array<std::string_view, 6> kModes = {"kNone",    "kConstant",  "kWrap",
                                                      "kReflect", "kSymmetric", "kEdge"};
  std::vector<std::string> borders;
  for (const std::int64_t axis : order) {
    const Sides<Border>& sides = field.borders[axis];
    borders.push_back(fmt::format("{{{}, {}}}", kModes.at(static_cast<int>(sides.low.mode)),
                                  kModes.at(static_cast<int>(sides.high.mode))));
  }
  return std::ranges::any_of(field.borders, analysis::has_border) ? listed(borders) : "";
}

std::string argument_structs(const KernelLaunch& launch) {
  std::string params;
  for (std::size_t i = 0; i < launch.params.size(); ++i) {
    const ParamUse& use = launch.params[i];
    const Dims& shape = use.param->options.shape;
    params += fmt::format("  alignas(8) {} {}{};\n", element_name(use.type), use.member(i),
                          shape.empty() ? "" : fmt::format("[{}]", shape.product()));
  }
  return render("common/arguments.in",
                {{"params", params},
                 {"field_count", std::to_string(launch.slots.size())},
                 {"box_count", std::to_string(launch.assignments.size() + (launch.tapers ? 1 : 0))}});
}

std::string kernel_head(const plan::Request& request, const KernelLaunch& launch,
                        const std::vector<Source>& sources, const std::string& points) {
  std::string table;
  for (const Source& source : sources) table += source_entry(request, launch.order, source);
  return render("common/kernel.in", {{"rank", std::to_string(launch.order.size())},
                                     {"order", fmt::format("{}", fmt::join(launch.order, ", "))},
                                     {"lanes", std::to_string(launch.lanes)},
                                     {"sources", table},
                                     {"arguments", argument_structs(launch)},
                                     {"points", points}});
}

std::string source_file(const BackendTraits& backend, const plan::Request& request,
                        const std::vector<Kernel>& kernels, const std::string& tail) {
  bool operations = false;
  std::set<std::string> functions;
  std::int64_t table_bytes = 0;
  for (const Kernel& kernel : kernels) {
    table_bytes += kernel.needs.table_bytes;
    operations = operations || kernel.needs.operations;
    for (const auto& [op, type] : kernel.needs.functions)
      functions.insert(backend.function(request.target, op, type));
  }
  const auto with_instructions = [&](std::string_view name, Substitutions values) {
    values.emplace("instructions", backend.instructions(request.target, name, values));
    return render(backend.file(name), values);
  };
  std::string text = with_instructions(
      "prelude.in", {{"abi", render("common/abi.hpp")},
                     {"basics", render("common/basics.in")},
                     {"standalone", request.problem.standalone},
                     {"large_tables", table_bytes > kConstantBytes},
                     {"operations", operations},
                     {"quotients", std::ranges::any_of(
                                       kernels, [](const Kernel& kernel) { return kernel.needs.quotients; })},
                     {"derived", operations ? render("common/operations.in") : ""},
                     {"any_function", !functions.empty()},
                     {"functions", fmt::format("{}", fmt::join(functions, ""))}});
  if (std::ranges::any_of(kernels, [](const Kernel& kernel) { return kernel.needs.scalars; }))
    text += render(backend.file("scalars.in"));
  if (std::ranges::any_of(kernels, [](const Kernel& kernel) { return kernel.needs.halves; }))
    text += with_instructions("halves.in", {{"common", render("common/halves.in")}});
  if (std::ranges::any_of(kernels, [](const Kernel& kernel) { return kernel.needs.folds; }))
    text += render(backend.file("folds.in"),
                   {{"common", render("common/folds.in", {{"abi", render("common/totals_abi.hpp")}})}});
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    text += fmt::format("namespace kernel{0} {{\n\n{1}\n}}  // namespace kernel{0}\n\n", i, kernels[i].text);
  }
  return text + (request.problem.standalone ? "}  // namespace\n" : "") + "}  // namespace sc\n" + tail;
}

}  // namespace stencilc::codegen
