#include "analysis/cost.hpp"
#include "ir/move.hpp"
#include "passes/stages.hpp"

namespace stencilc::passes {
namespace {

/// Computing this many more instructions for a cell costs about as much as a trip to memory and back.
constexpr std::int64_t kCheapRepeats = 40;
constexpr std::int64_t kMostRepeats = 4000;

bool reads(const analysis::Footprint& reader, const analysis::Footprint& writer) {
  return std::ranges::any_of(reader.reads, [&](const analysis::Read& read) {
    if (writer.block) return writer.writes(read.field);
    return read.field == writer.field && read.component == writer.component;
  });
}

bool can_inline(const Staged& staged, std::size_t definition, std::int64_t most_repeats) {
  const std::vector<analysis::Footprint>& footprints = staged.regions.footprints;
  const analysis::Footprint& temp = footprints[definition];
  const ir::NodeRef& value = staged.program.assignments[definition].value;
  if (!temp.domain.derived || temp.version != 0) return false;
  if (temp.irregular() || staged.regions.touched(temp.field)) return false;
  const bool bordered = std::ranges::any_of(staged.program.fields[temp.field].borders, analysis::has_border);
  const bool own_shape = !staged.uniform || !staged.program.fields[temp.field].decl->options.shape.empty();
  if (own_shape && (bordered || std::ranges::count(ir::post_order(value), ir::Op::extent, &ir::Node::op) > 0))
    return false;

  std::int64_t uses = 0;
  bool inputs_changed = false;
  for (std::size_t i = definition + 1; i < footprints.size(); ++i) {
    const analysis::Footprint& later = footprints[i];
    if (later.field == temp.field && later.component == temp.component) return false;
    inputs_changed =
        inputs_changed || (staged.program.assignments[i].update == ir::Update::plain && reads(temp, later));
    for (const analysis::Read& read : later.reads) {
      if (read.field != temp.field || read.component != temp.component) continue;
      if (inputs_changed || (bordered && (read.moved() || later.domain.derived))) return false;
      uses += std::ssize(read.offsets);
    }
  }
  const analysis::Work work = analysis::work_of(std::span(&value, 1));
  return (uses - 1) * (work.instructions + work.loads) <= most_repeats;
}

}  // namespace

void inline_temps(Staged& staged, std::optional<bool> fuse) {
  if (fuse == false) return;
  std::vector<ir::Assignment>& lines = staged.program.assignments;
  // Each round walks the whole program, so a program with very many temps keeps the rest in memory.
  int rounds = 64;
  for (std::size_t i = 0; i < lines.size() && rounds > 0;) {
    if (!can_inline(staged, i, fuse ? kMostRepeats : kCheapRepeats)) {
      ++i;
      continue;
    }
    --rounds;
    const ir::Assignment temp = lines[i];
    lines.erase(lines.begin() + static_cast<std::ptrdiff_t>(i));
    ir::Interner intern;
    ir::Mover move(intern);
    ir::Rewriter substitute([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
      const bool is_temp =
          node->field && node->field->name == temp.field->name && node->component == temp.component;
      return is_temp ? move(temp.value, node->offset) : intern.rebuild(node, std::move(args));
    });
    for (ir::Assignment& line : lines) line.value = substitute(line.value);
    staged.regions = analysis::find_footprints(staged.program, staged.regions.ghosts);
  }
}

}  // namespace stencilc::passes
