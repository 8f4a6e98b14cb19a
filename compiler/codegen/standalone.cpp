#include "codegen/standalone.hpp"

#include "codegen/standalone_writer.hpp"
#include "ir/walk.hpp"

namespace stencilc::codegen {

std::string EntryWriter::c_type(Type type) {
  constexpr std::array<std::string_view, 11> kNames = {
      "signed char",        "short", "int",    "long long",    "unsigned char", "unsigned short", "unsigned",
      "unsigned long long", "float", "double", "unsigned char"};
  return std::string(kNames.at(static_cast<std::size_t>(is_half(type) ? Type::u16 : type)));
}

std::string EntryWriter::write(const std::string& name) {
  for (const ir::ParamRef& param : program_.params) {
    if (param->name == ir::kDrawOffset) line("const long long {} = 0;", param_name(*param));
  }
  for (int field = 0; field < std::ssize(program_.fields); ++field) declare(field);
  check_lengths();
  place_all();
  for (int slot = 0; slot < std::ssize(source_.buffers.slots); ++slot) allocate(slot);
  for (std::size_t i = 0; i < program_.assignments.size(); ++i) check_reads(i);
  if (request_.problem.any_size) check_regions();
  for (std::size_t i = 0; request_.problem.any_size && i < program_.assignments.size(); ++i) check_borders(i);
  for (const ir::Assignment& each : program_.assignments) {
    if (each.points) check_points(*each.points);
  }
  for (std::size_t i = 0; i < source_.launches.size(); ++i) prepare(i);
  line("if (!host.ok()) return host.status;");
  for (const plan::Rotation& rotation : source_.buffers.rotations)
    line("host.copy(a{}, a{});", rotation.slots[1], rotation.slots[0]);
  for (std::size_t i = 0; i < source_.launches.size();) i = launch_from(i);
  for (const plan::Rotation& rotation : source_.buffers.rotations)
    line("host.copy(a{}, a{});", rotation.slots[0], rotation.slots[1]);
  if (std::ranges::any_of(source_.launches, [](const KernelLaunch& launch) { return !launch.sites.empty(); }))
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
  return render("common/entry.in", {{"host", render(backend_.file("host.in"))},
                                    {"name", name},
                                    {"gpu", gpu_},
                                    {"halves", std::ranges::any_of(program_.fields,
                                                                   [](const ir::ProgramField& field) {
                                                                     return is_half(field.decl->options.type);
                                                                   })},
                                    {"arguments", listed(arguments_)},
                                    {"body", body_}});
}

std::string EntryWriter::param_name(const ir::ParamDecl& param) const {
  return fmt::format(
      "p{}_{}",
      std::ranges::find(program_.params, param.name, &ir::ParamDecl::name) - program_.params.begin(),
      identifier(param.name));
}

std::string EntryWriter::field_name(int field) const {
  return fmt::format("f{}_{}", field, identifier(request_.field(field).decl->name));
}

std::string EntryWriter::bound(const Expr& expr) const {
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

std::string EntryWriter::value_of(const ir::Node& param) const {
  return param_name(*param.param) +
         (param.component.empty() ? ""
                                  : fmt::format("[{}]", ravel(param.component, param.param->options.shape)));
}

std::string entry_point(const BackendTraits& backend, const plan::Request& request,
                        const KernelSource& source, const std::vector<int>& groups, const std::string& name,
                        const plan::GeometryRequest& geometry) {
  return EntryWriter(backend, request, source, groups, geometry).write(name);
}

}  // namespace stencilc::codegen
