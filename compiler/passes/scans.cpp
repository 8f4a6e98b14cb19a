// Writes each scan out as blocks that work in place. Going up, the last cell of each run of cells takes the
// run's total, and those cells make the runs of the next level. Going down, each run is summed from the
// total before it. So floats are combined in one order on every target.
#include <limits>

#include "passes/canonical.hpp"
#include "passes/wall_faces.hpp"

namespace stencilc::passes {
namespace {

constexpr std::int64_t kRun = 32;
/// Above these, one run takes all that is left.
constexpr int kLevels = 4;

ir::Assignment on_all_cells(const ir::Assignment& line, const ir::NodeRef& value) {
  const FieldOptions& options = line.field->options;
  const auto whole = std::make_shared<const Region>(Region{std::vector<Slice>(options.rank)});
  return {ir::Update::plain, line.field, line.component, value, options.temp ? nullptr : whole, line.where};
}

class Scanner {
 public:
  Scanner(ir::Program& program, const ir::Assignment& line)
      : program_(program), line_(line), options_(*line.scan), field_(line.field) {}

  void write(std::vector<ir::Assignment>& out) {
    const ir::Node& value = *line_.value;
    const bool in_place = value.field && value.field->name == field_.name() &&
                          value.component == line_.component &&
                          value.offset == Dims::filled(value.offset.size(), 0);
    if (!in_place) out.push_back(on_all_cells(line_, line_.value));
    for (int level = 0; level < kLevels; ++level) out.push_back(pass(level, true));
    for (int level = kLevels; level >= 0; --level) out.push_back(pass(level, false));
  }

 private:
  using Kind = ir::Action::Kind;

  static std::int64_t stride(int level) { return level == 0 ? 1 : kRun * stride(level - 1); }
  [[nodiscard]] Expr length() const { return field_.extent(options_.axis); }
  [[nodiscard]] Expr cells(int level) const {
    return floor_div(length() + (stride(level) - 1), stride(level));
  }

  [[nodiscard]] Expr cell(int level, const Expr& number) const {
    std::vector<Expr> place;
    place.reserve(field_.options().rank);
    for (int axis = 0; axis < field_.options().rank; ++axis) place.push_back(index(axis));
    const Expr distance = level == 0 ? number : min((number + 1) * stride(level), length()) - 1;
    place[options_.axis] =
        field_.origin(options_.axis) + (options_.reverse ? length() - 1 - distance : distance);
    const Expr element = field_.at(place);
    return line_.component.empty() ? element : element.component(line_.component);
  }

  [[nodiscard]] Expr identity() const {
    if (options_.op == Fold::sum) return 0;
    if (options_.op == Fold::product) return 1;
    return visit_type(field_.options().type, [&]<class T>(T) {
      using Limits = std::numeric_limits<T>;
      if constexpr (Limits::has_infinity) {
        return Expr(static_cast<double>(options_.op == Fold::min ? Limits::infinity() : -Limits::infinity()));
      } else {
        return Expr(options_.op == Fold::min ? Limits::max() : Limits::min());
      }
    });
  }

  [[nodiscard]] Expr combine(const Expr& a, const Expr& b) const {
    if (options_.op == Fold::sum) return a + b;
    return options_.op == Fold::product ? a * b : call(name_of(options_.op), {a, b});
  }

  [[nodiscard]] ir::Action action(Kind kind, const Expr& target, const Expr& value) const {
    return {.kind = kind, .target = target.node(), .values = {value.node()}, .where = line_.where};
  }

  ir::Assignment pass(int level, bool up) {
    const Expr runs = level == kLevels ? Expr(1) : cells(level + 1);
    const Expr run = index(options_.axis);
    const Expr first = run * kRun;
    const Expr stop = level == kLevels ? cells(level) : min(first + kRun, cells(level));
    const Type type = field_.options().type;
    const Var total("total", 0, {.type = type});
    const Var own("own", 0, {.type = type});
    const Counter k("k");

    const Expr before = cell(level, options_.exclusive ? stop - 1 : first - 1);
    const ir::Action load = action(Kind::define, own, cell(level, k));
    const ir::Action add = action(Kind::set, total, combine(total, own));
    const ir::Action store = action(Kind::store, cell(level, k), total);
    // The level above has finished the last cell of an inclusive run.
    const Expr last = up || options_.exclusive ? stop : stop - select(runs > 1, 1, 0);
    ir::Block block{
        {action(Kind::define, total, up ? identity() : select(run > 0, before, cast(type, identity()))),
         {.kind = Kind::count,
          .target = k.node(),
          .values = {first.node(), last.node()},
          .body = up                   ? std::vector{load, add}
                  : options_.exclusive ? std::vector{load, store, add}
                                       : std::vector{load, add, store},
          .where = line_.where}}};
    if (up) block.actions.push_back(action(Kind::store, cell(level, stop - 1), total));

    std::vector<Range> ranges;
    for (int axis = 0; axis < field_.options().rank; ++axis)
      ranges.push_back({field_.origin(axis), field_.origin(axis) + field_.extent(axis)});
    // A level of one cell has nothing to do.
    const Expr needed = up ? runs : level == 0 ? Expr(2) : cells(level);
    ranges[options_.axis] = {0, runs * min(max(needed - 1, 0), 1)};
    return program_.make_block(std::move(block), ranges, line_.where);
  }

  ir::Program& program_;
  const ir::Assignment& line_;
  const ScanOptions& options_;
  Field field_;
};

}  // namespace

void scans(ir::Program& program, Math /*math*/) {
  expand_lines(program, [&](const ir::Assignment& line, std::vector<ir::Assignment>& out) {
    if (!line.scan) return out.push_back(line);
    // In place, halves would be rounded on each level, and the totals in end faces would read as the walls.
    if (!is_half(line.field->options.type) && !has_wall_faces(program.field(line.field->name)))
      return Scanner(program, line).write(out);
    ir::Assignment wide = line;
    wide.field = program.add_temp(*line.field, "totals", line.where);
    wide.component = {};
    Scanner(program, wide).write(out);
    out.push_back(on_all_cells(line, Field(wide.field).node()));
  });
}

}  // namespace stencilc::passes
