// Writes each read of a profile out as a gather at the cell's coordinates along its axes.
#include <fmt/format.h>

#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

void check_profile_reads(const ir::Assignment& line) {
  const int rank = (line.block ? line.field : line.grid())->options.rank;
  for (const ir::NodeRef& node : ir::at_one_cell(line.roots())) {
    const ir::FieldRef& field = node->op == ir::Op::shift ? node->args[0]->field : node->field;
    if (!field || !ir::is_profile(*field)) continue;
    if (const std::int64_t last = std::ranges::max(field->options.along); last >= rank) {
      ir::fail(line.where,
               fmt::format("'{}' runs along axis {}, but this statement is {}D", field->name, last, rank),
               fmt::format("say which element is meant, with {}.at(...)", field->name));
    }
    if (node->op == ir::Op::shift && node->offset.size() > rank) {
      ir::fail(line.where, fmt::format("'{}' has {} offsets, but this statement is {}D", field->name,
                                       node->offset.size(), rank));
    }
  }
}

}  // namespace

void profiles(ir::Program& program, Math /*math*/) {
  if (std::ranges::none_of(program.fields, [](const auto& field) { return ir::is_profile(*field.decl); }))
    return;
  ir::Rewriter write_out([](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
    if (!node->field || !ir::is_profile(*node->field)) return ir::with_args(node, std::move(args));
    ir::Node gather{
        .op = ir::Op::gather, .array = node->field, .component = node->component, .where = node->where};
    for (const std::int64_t axis : node->field->options.along)
      gather.args.push_back(
          ir::share({.op = ir::Op::index, .axis = static_cast<int>(axis), .where = node->where}));
    return ir::share(std::move(gather));
  });
  for (ir::LetPlace& let : program.lets) let.let = write_out(let.let);
  for (ir::Assignment& line : program.assignments) {
    check_profile_reads(line);
    line.rewrite(std::ref(write_out));
  }
}

}  // namespace stencilc::passes
