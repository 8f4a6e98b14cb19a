// Adds to a forward step the statements that record what its adjoint reads.
#include "derivatives/primal.hpp"
#include "passes/canonical.hpp"
#include "passes/views.hpp"

namespace stencilc::derivatives {
namespace {

class TapeWriter {
 public:
  TapeWriter(const ForwardStep& step, const std::vector<Taped>& taped)
      : step_(step), taped_(taped), program_(step.program) {}

  ir::Program write() {
    const std::vector<ir::Assignment> lines = std::exchange(program_.assignments, {});
    std::vector<ir::Assignment> after_block;
    for (std::size_t place = 0; place < lines.size(); ++place) {
      for (const Taped& own : taped_) {
        if (own.place == place && own.model < 0) program_.assignments.push_back(scalar_block(own));
      }
      for (const Taped& own : taped_) {
        if (own.place != place || own.model < 0) continue;
        const ir::FieldRef temp = hold(own, lines[place]);
        (lines[place].order ? after_block : program_.assignments).push_back(snapshot_block(own, temp));
      }
      if (!step_.is_marker(place)) program_.assignments.push_back(lines[place]);
      if (step_.program.ordered_with(place).second != place + 1) continue;
      std::ranges::move(std::exchange(after_block, {}), std::back_inserter(program_.assignments));
    }
    // A late block has seen the `next` values, so nothing plain may follow one.
    std::ranges::stable_partition(
        program_.assignments, [](const ir::Assignment& line) { return !line.block || !line.block->late; });
    if (std::ranges::any_of(step_.regions.footprints, &analysis::Footprint::ordered)) allow_all_columns();
    return std::move(program_);
  }

 private:
  void declare(const ir::FieldRef& tape) {
    program_.fields.push_back({tape, Borders(tape->options.rank), {}});
  }

  ir::Assignment scalar_block(const Taped& own) {
    declare(own.tape);
    const ir::NodeRef yes = ir::make_number(ir::Number::from_int(1), Type::boolean);
    ir::Node value = *own.value;
    value.args.back() = yes;
    const ir::NodeRef row = ir::share({.op = ir::Op::gather,
                                       .args = {ir::share({.op = ir::Op::step, .type = Type::i64}), yes},
                                       .type = value.type,
                                       .array = own.tape});
    return program_.make_block(
        {.actions = {{ir::Action::Kind::store, row, {ir::share(std::move(value))}}}, .sets_states = true},
        {{0, 1}}, {});
  }

  /// Computes the value into a temp. In an ordered block it has the planes of the statement that it stands
  /// before.
  ir::FieldRef hold(const Taped& own, const ir::Assignment& reader) {
    const ir::FieldDecl& model = step_.decl(own.model);
    ir::FieldDecl temp = *program_.add_temp(model, "taped", reader.where);
    temp.options.type = own.value->typed();
    ir::Assignment line{
        .field = program_.fields.back().decl = std::make_shared<const ir::FieldDecl>(std::move(temp)),
        .value = own.value,
        .where = reader.where};
    std::vector<Sides<std::int64_t>> rim = own.rim;
    if (reader.order) {
      std::tie(line.region, line.order, line.planes) = std::tie(reader.region, reader.order, reader.planes);
      const auto layers = reader.layers.find(reader.order->axis);
      if (layers != reader.layers.end() && rim.empty()) line.layers.insert(*layers);
      if (layers != reader.layers.end() && !rim.empty()) rim[layers->first] = layers->second;
    }
    if (!line.region && !rim.empty()) line.region = passes::inside(rim);
    return program_.assignments.emplace_back(std::move(line)).field;
  }

  ir::Assignment snapshot_block(const Taped& own, const ir::FieldRef& temp) {
    declare(own.tape);
    ir::Program alone{.fields = program_.fields};
    alone.assignments = {{.field = temp, .value = Expr(0).node()},
                         {.field = own.tape,
                          .value = Field(temp).node(),
                          .snapshot = ir::Snapshot{.movie = own.tape, .grid = temp, .rim = own.rim}}};
    // This declares the block's grid.
    program_.make_block({}, std::vector<Range>(temp->options.rank, Range{0, 0}), {});
    return passes::canonical(alone, Math::exact).assignments.back();
  }

  /// A tape leaves out only the columns that its statement is sure not to cover, so the temps of ordered
  /// blocks may be computed in more than the program asks for.
  void allow_all_columns() {
    for (int field = 0; field < std::ssize(step_.program.fields); ++field) {
      const ir::FieldDecl& decl = step_.decl(field);
      if (decl.options.temp || step_.is_series(field) ||
          (step_.regions.touched(field) && !ir::is_profile(decl)))
        continue;
      for (Sides<Border>& sides : program_.fields[field].borders) {
        for (Border* border : {&sides.low, &sides.high}) {
          if (border->mode == BorderMode::none) *border = BorderMode::edge;
        }
      }
    }
    program_.may_read_gaps = true;
  }

  const ForwardStep& step_;
  const std::vector<Taped>& taped_;
  ir::Program program_;
};

}  // namespace

ir::Program with_tapes(const ForwardStep& step, const std::vector<Taped>& taped, Math math) {
  ir::Program program = TapeWriter(step, taped).write();
  passes::contract(program, math);
  return program;
}

}  // namespace stencilc::derivatives
