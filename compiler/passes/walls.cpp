// Gives each wall whose value is an expression a temp, which the later passes treat like any other.
//
//   boundary u: dirichlet(g * t)        boundary u: dirichlet(wall);  boundary wall: edge
//   v = u[1]                      =>    wall = g * t;  v = u[1]
//
// The conditions pass reads that temp beyond the wall, or where it can, puts its value there.
#include <fmt/format.h>

#include <set>

#include "analysis/regions.hpp"
#include "builders/build.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

using ir::NodeRef;

void for_each_value(ir::ProgramField& field, const std::function<void(Expr&, bool is_weight)>& visit) {
  for (Sides<Border>& sides : field.borders) {
    for (Border* border : {&sides.low, &sides.high}) {
      for (Expr& weight : border->weights) visit(weight, true);
      visit(border->value, false);
    }
  }
}

class WallWriter {
 public:
  explicit WallWriter(ir::Program& program) : program_(program) {}

  void run() {
    for (std::size_t field = 0, count = program_.fields.size(); field < count; ++field) add_temps(field);
    if (walls_.empty()) return;
    std::size_t place = 0;
    expand_lines(program_, [&](const ir::Assignment& line, std::vector<ir::Assignment>& out) {
      // Each stage of an integrator has values of its own.
      if (place > 0 && line.integration != program_.assignments[place - 1].integration) known_.clear();
      if (const auto [first, stop] = program_.ordered_with(place++); first + 1 == place)
        prepare(std::span(program_.assignments).subspan(first, stop - first), out);
      out.push_back(line);
      for (std::size_t wall = 0; wall < walls_.size(); ++wall) {
        if (changes(line, walls_[wall])) forget(wall);
      }
    });
  }

 private:
  struct Wall {
    std::string field;
    ir::FieldRef temp;
    NodeRef value;
    std::set<std::string> inputs;
  };

  void add_temps(std::size_t index) {
    ir::ProgramField field = program_.fields[index];
    std::map<NodeRef, ir::FieldRef> temps;
    for_each_value(field, [&](Expr& value, bool is_weight) {
      if (ir::is_fill(value)) return;
      ir::FieldRef& temp = temps[value.node()];
      if (!temp) {
        ir::FieldDecl decl = *program_.add_temp(*field.decl, "wall", field.where);
        decl.is_wall = true;
        if (is_weight) decl.options.type = part_type(decl.options.type);
        temp = program_.fields.back().decl = std::make_shared<const ir::FieldDecl>(std::move(decl));
        for (std::size_t axis = 0; axis < field.borders.size(); ++axis)
          program_.fields.back().borders[axis] =
              analysis::wraps(field.borders[axis]) ? BorderMode::wrap : BorderMode::edge;
        const NodeRef own = ir::without_lets(ir::resolve_axes(value, temp->options.rank).node());
        walls_.push_back({field.decl->name, temp, own, names_read({own})});
      }
      value = Field(temp);
    });
    program_.fields[index] = std::move(field);
  }

  static bool changes(const ir::Assignment& line, const Wall& wall) {
    return line.update == ir::Update::plain &&
           std::ranges::any_of(wall.inputs, [&](const std::string& input) { return writes(line, input); });
  }

  /// Another wall may have read across this one, and is then out of date too.
  void forget(std::size_t wall) {
    if (known_.erase(wall) == 0) return;
    const std::string& field = walls_[wall].field;
    for (std::size_t other = 0; other < walls_.size(); ++other) {
      if (walls_[other].field != field && walls_[other].inputs.contains(field)) forget(other);
    }
  }

  /// Computes the walls that a statement, or an ordered block, may meet.
  void prepare(std::span<const ir::Assignment> lines, std::vector<ir::Assignment>& out) {
    std::set<std::string> fields;
    for (const ir::Assignment& line : lines) {
      fields.merge(names_read(line.roots()));
      if (line.integration) fields.merge(names_read({line.integration->dt}));
      // It may store a wall's value in the end faces, and an injection reads the cells that it adds to.
      if (!line.field->options.faces.empty() || line.points) fields.insert(line.field->name);
    }
    const std::size_t first = out.size();
    compute(fields, lines[0], out);
    for (const Wall& wall : walls_) {
      const auto is_changed = [&](const ir::Assignment& line) { return line.order && changes(line, wall); };
      if (const auto line = std::ranges::find_if(lines, is_changed);
          line != lines.end() && fields.contains(wall.field)) {
        ir::fail(line->where, fmt::format("this block changes what the wall of '{}' reads", wall.field),
                 "let the wall read a copy that is made before the block");
      }
    }
    for (ir::Assignment& line : std::span(out).subspan(first)) line.integration = lines[0].integration;
  }

  void compute(const std::set<std::string>& fields, const ir::Assignment& reader,
               std::vector<ir::Assignment>& out) {
    for (std::size_t i = 0; i < walls_.size(); ++i) {
      const Wall& wall = walls_[i];
      if (!fields.contains(wall.field) || !known_.insert(i).second) continue;
      std::set<std::string> others = wall.inputs;
      others.erase(wall.field);
      compute(others, reader, out);
      out.push_back({.field = wall.temp, .value = wall.value, .where = program_.field(wall.field).where});
    }
  }

  ir::Program& program_;
  std::vector<Wall> walls_;
  /// The walls whose temps are up to date.
  std::set<std::size_t> known_;
};

void take_borders(ir::Program& program, ir::ProgramField& temp) {
  const std::string& name = temp.decl->options.like;
  if (name.empty() || std::ranges::any_of(temp.borders, analysis::has_border)) return;
  ir::ProgramField& model = program.fields[program.field_index(name)];
  take_borders(program, model);
  temp.borders = model.borders;
  ir::Rewriter with_own_values([&](const NodeRef& node, std::vector<NodeRef> args) {
    if (!node->field || node->field->name != name) return ir::with_args(node, std::move(args));
    ir::Node own = *node;
    own.field = temp.decl;
    return ir::share(std::move(own));
  });
  for_each_value(temp, [&](Expr& value, bool) { value = Expr(with_own_values(value.node())); });
}

}  // namespace

void walls(ir::Program& program, Math /*math*/) {
  for (ir::ProgramField& field : program.fields) take_borders(program, field);
  WallWriter(program).run();
}

void unread_walls(ir::Program& program, Math /*math*/) {
  std::set<std::string> read;
  for (std::size_t i =
           std::ranges::any_of(program.fields, [](const auto& field) { return field.decl->is_wall; })
               ? program.assignments.size()
               : 0;
       i-- > 0;) {
    const ir::Assignment& line = program.assignments[i];
    if (!line.field->is_wall || read.contains(line.field->name)) read.merge(names_read(line.roots()));
  }
  std::erase_if(program.assignments, [&](const ir::Assignment& line) {
    return line.field->is_wall && !read.contains(line.field->name);
  });
}

}  // namespace stencilc::passes
