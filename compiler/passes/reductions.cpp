// Finishes each reduction as late as can be, so that the statements between may join its sweep.
#include "passes/reductions.hpp"

#include "passes/canonical.hpp"
#include "passes/stages.hpp"

namespace stencilc::passes {
namespace {

std::unordered_set<std::string> results_read(const std::vector<ir::NodeRef>& roots) {
  std::unordered_set<std::string> names;
  for (const ir::NodeRef& node : ir::post_order(roots)) {
    if (node->array && node->array->is_result) names.insert(node->array->name);
  }
  return names;
}

ir::Assignment finish(ir::Program& program, const ir::Assignment& reduction) {
  const ir::NodeRef zero = Expr(0).node();
  const ir::NodeRef result =
      ir::share({.op = ir::Op::gather, .args = {zero}, .array = reduction.field->result});
  return program.make_block(
      {.actions = {{ir::Action::Kind::store, result, {zero}}}, .finishes = reduction.field}, {{0, 1}},
      reduction.where);
}

}  // namespace

void reductions(ir::Program& program, Math /*math*/) {
  std::vector<ir::Assignment> open;
  std::vector<ir::Assignment> out;
  const auto finish_for = [&](const std::vector<ir::NodeRef>& roots) {
    const auto read = open.empty() ? std::unordered_set<std::string>() : results_read(roots);
    std::erase_if(open, [&](const ir::Assignment& line) {
      if (read.contains(line.field->result->name)) out.push_back(finish(program, line));
      return read.contains(line.field->result->name);
    });
  };
  auto let = program.lets.begin();
  for (std::size_t place = 0; place < program.assignments.size(); ++place) {
    // Nothing may come between the statements of an ordered block, since that would make two of it.
    if (const auto [first, stop] = program.ordered_with(place); first == place && first + 1 < stop) {
      for (std::size_t i = first; i < stop; ++i) finish_for(program.assignments[i].roots());
      for (auto own = let; own != program.lets.end() && own->place < stop; ++own) finish_for({own->let});
    }
    for (; let != program.lets.end() && let->place == place; ++let) {
      finish_for({let->let});
      let->place = out.size();
    }
    ir::Assignment line = program.assignments[place];
    finish_for(line.roots());
    if (line.field->fold) open.push_back(line);
    out.push_back(std::move(line));
  }
  program.lets.erase(let, program.lets.end());
  for (const ir::Assignment& line : open) out.push_back(finish(program, line));
  program.assignments = std::move(out);
}

void narrow_reductions(ir::Program& program) {
  for (ir::Assignment& line : program.assignments) {
    if (line.block && line.block->finishes)
      line.block->finishes = program.field(line.block->finishes->name).decl;
    if (!line.field->fold || line.field->options.type != Type::f64 || line.value->op != ir::Op::cast ||
        line.value->args[0]->typed() != Type::f32)
      continue;
    ir::FieldDecl narrow = *line.field;
    narrow.options.type = Type::f32;
    line.value = ir::NodeRef(line.value->args[0]);
    line.field = std::make_shared<const ir::FieldDecl>(std::move(narrow));
    program.fields[program.field_index(line.field->name)].decl = line.field;
  }
}

void feed_reductions(Staged& staged) {
  ir::Program& program = staged.program;
  std::vector<ir::Assignment> out;
  for (std::size_t i = 0; i < program.assignments.size(); ++i) {
    ir::Assignment line = program.assignments[i];
    if (line.field->fold && staged.regions.footprints[i].irregular()) {
      const FieldOptions& options = line.field->options;
      const auto temp = std::make_shared<const ir::FieldDecl>(ir::FieldDecl{line.field->name + "'", options});
      program.fields.push_back({temp, std::vector<Sides<Border>>(options.rank), line.where});
      out.push_back({ir::Update::plain, temp, {}, line.value, line.region, line.where});
      line.value = ir::share({.op = ir::Op::access,
                              .type = options.type,
                              .field = temp,
                              .offset = Dims::filled(options.rank, 0),
                              .version = 1});
    }
    out.push_back(std::move(line));
  }
  if (out.size() == program.assignments.size()) return;
  program.assignments = std::move(out);
  staged.regions = analysis::find_footprints(program, staged.regions.ghosts);
}

std::optional<ir::Program> without_unread_reductions(const ir::Program& canonical) {
  if (std::ranges::none_of(canonical.fields, [](const auto& field) { return field.decl->is_result; }))
    return std::nullopt;
  std::vector<ir::NodeRef> roots;
  for (const ir::Assignment& line : canonical.assignments) {
    for (const ir::NodeRef& root : line.roots()) roots.push_back(root);
  }
  const std::unordered_set<std::string> read = results_read(roots);
  ir::Program part = canonical;
  const std::size_t dropped = std::erase_if(part.assignments, [&](const ir::Assignment& line) {
    return std::ranges::any_of(canonical.fields, [&](const ir::ProgramField& field) {
      const ir::FieldRef& cells = field.decl;
      return cells->fold && !read.contains(cells->result->name) &&
             (line.field == cells || (line.block && line.block->finishes == cells));
    });
  });
  return dropped == 0 ? std::nullopt : std::optional(std::move(part));
}

}  // namespace stencilc::passes
