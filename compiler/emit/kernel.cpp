// The parts that all kernels share.
#include "emit/kernel.hpp"

#include <fmt/format.h>

#include "emit/render.hpp"

namespace stencilc::codegen {
namespace {

/// A GPU's constant memory, less some room for the tables' alignment.
constexpr std::int64_t kConstantBytes = 63 << 10;

std::string source_entry(const plan::Request& request, const Dims& order, const Source& source) {
  const ir::ProgramField& field = request.field(source.program_field);
  const FieldOptions& options = field.decl->options;
  return fmt::format(
      "    {{{}, {}, '{}', {{{}}}, {{{}}}}},  // {}\n", source.field, size_of(options.type),
      element_name(options.type)[0], fmt::join(unravel(source.component, options.components), ", "),
      border_table(field, order), component_name(request, source.program_field, source.component));
}

std::string cpu_function(const Target& target, ir::Op op, Type type) {
  const ir::OpInfo& info = ir::info(op);
  const int bytes = plan::register_bytes(target.simd);
  const bool binary = info.arity == 2;
  const char isa = bytes == 64 ? 'e' : bytes == 32 ? 'd' : 'b';
  // The C library has had vector forms of the others only since glibc 2.35.
  const bool recent = !std::set<std::string_view>{"exp", "log", "pow", "sin", "cos"}.contains(info.name);
  return render("cpu/function.in",
                {{"feature", std::string(bytes == 64   ? "__AVX512F__"
                                         : bytes == 32 ? "__AVX2__"
                                                       : "__SSE2__")},
                 {"name", std::string(info.name)},
                 {"type", std::string(name_of(type))},
                 {"c_type", std::string(type == Type::f32 ? "float" : "double")},
                 {"bytes", std::to_string(bytes)},
                 {"binary", binary},
                 {"recent", recent},
                 {"symbol", fmt::format("_ZGV{}N{}{}_{}{}", isa, bytes / size_of(type), binary ? "vv" : "v",
                                        info.name, type == Type::f32 ? "f" : "")}});
}

std::string cuda_function(ir::Op op) {
  const ir::OpInfo& info = ir::info(op);
  return info.arity == 2 ? fmt::format("SC_BINARY({0}, T, SC_CALL({0}, a.v[i], b.v[i]))\n", info.name)
                         : fmt::format("SC_UNARY({0}, SC_CALL({0}, a.v[i]))\n", info.name);
}

}  // namespace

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
  return render("common/arguments.in", {{"params", params},
                                        {"field_count", std::to_string(launch.slots.size())},
                                        {"box_count", std::to_string(launch.assignments.size())}});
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

std::string source_file(const plan::Request& request, const std::vector<Kernel>& kernels,
                        const std::string& tail) {
  const bool gpu = request.target.backend == Backend::cuda;
  bool operations = false;
  std::set<std::string> functions;
  std::int64_t table_bytes = 0;
  for (const Kernel& kernel : kernels) {
    table_bytes += kernel.needs.table_bytes;
    operations = operations || kernel.needs.operations;
    for (const auto& [op, type] : kernel.needs.functions)
      functions.insert(gpu ? cuda_function(op) : cpu_function(request.target, op, type));
  }
  std::string text = render(gpu ? "cuda/prelude.in" : "cpu/prelude.in",
                            {{"abi", render("common/abi.hpp")},
                             {"basics", render("common/basics.in")},
                             {"standalone", request.problem.standalone},
                             {"large_tables", table_bytes > kConstantBytes},
                             {"operations", operations},
                             {"derived", operations ? render("common/operations.in") : ""},
                             {"any_function", !functions.empty()},
                             {"functions", fmt::format("{}", fmt::join(functions, ""))}});
  if (std::ranges::any_of(kernels, [](const Kernel& kernel) { return kernel.needs.scalars; }))
    text += render(gpu ? "cuda/scalars.in" : "cpu/scalars.in");
  if (std::ranges::any_of(kernels, [](const Kernel& kernel) { return kernel.needs.folds; }))
    text += render("common/folds.in") + (gpu ? render("cuda/folds.in") : "");
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    text += fmt::format("namespace kernel{0} {{\n\n{1}\n}}  // namespace kernel{0}\n\n", i, kernels[i].text);
  }
  return text + (request.problem.standalone ? "}  // namespace\n" : "") + "}  // namespace sc\n" + tail;
}

}  // namespace stencilc::codegen
