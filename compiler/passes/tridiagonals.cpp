// Writes each tridiagonal solve out as Gaussian elimination without pivoting, which is the Thomas algorithm:
//
//   x = tridiagonal(a, b, c, d)
//   =>   forward  { w = 1 / (b - a * p[-1]);  y = (d - a * y[-1]) * w;  p = c * w }
//        backward { y = y - p * y[1];  x = y }
#include <fmt/format.h>

#include "analysis/regions.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

using ir::Planes;

class Eliminator {
 public:
  Eliminator(ir::Program& program, const ir::Assignment& line, std::vector<ir::Assignment>& out)
      : program_(program),
        line_(line),
        out_(out),
        axis_(line.value->axis),
        a_(line.value->args[0]),
        b_(line.value->args[1]),
        c_(line.value->args[2]),
        d_(line.value->args[3]),
        cyclic_(axis_ < line.field->options.rank && analysis::wraps(owner().borders[axis_])) {}

  void write() {
    check();
    const Expr solution = cyclic_ ? write_cyclic() : write_plain();
    out_.push_back(line_);
    out_.back().value = solution.node();
    out_.back().order = order_;
  }

 private:
  /// The field that the solution is for.
  [[nodiscard]] const ir::ProgramField& owner() const {
    return program_.field(line_.field->next_of.empty() ? line_.field->name : line_.field->next_of);
  }

  void check() const {
    const ir::FieldDecl& field = *owner().decl;
    const auto refuse_if = [&](bool refused, const std::string& why) {
      if (refused) ir::fail(line_.where, "a tridiagonal solve " + why);
    };
    refuse_if(line_.order != nullptr,
              "takes the planes in an order of its own, so it cannot stand in 'forward' or 'backward'");
    refuse_if(axis_ >= field.options.rank,
              fmt::format("for '{}', which is {}D, has no axis {}", field.name, field.options.rank, axis_));
    refuse_if(!is_float(part_type(field.options.type)),
              fmt::format("gives floats, but '{}' is {}", field.name, name_of(field.options.type)));
    refuse_if(ir::is_strip(field) || !line_.offset.empty(), "cannot write a strip, or write at an offset");
    if (!line_.region) return;
    refuse_if(line_.region->cells || line_.region->parity || line_.region->slices[axis_].step != 1,
              "needs a box that has each of its planes");
    refuse_if(
        cyclic_ && line_.region->slices[axis_] != Slice{},
        fmt::format("is cyclic where '{}' wraps, so its region needs all of axis {}", field.name, axis_));
  }

  /// `before` is what it holds before the first plane.
  Field temp(std::string_view role, std::optional<int> before = std::nullopt) {
    const ir::FieldRef decl = program_.add_temp(*line_.field, role, line_.where);
    if (before) program_.fields.back().borders[axis_] = Border::constant(*before);
    return Field(decl);
  }

  [[nodiscard]] Expr at(const Expr& value, std::int64_t plane) const {
    Dims offset = Dims::filled(line_.field->options.rank, 0);
    offset[axis_] = plane;
    return value[offset];
  }

  void open(bool backward) {
    order_ = std::make_shared<const ir::Order>(
        ir::Order{axis_, backward, cyclic_ ? ir::Order::Kind::cyclic : ir::Order::Kind::solve});
  }

  void add(Planes planes, const Field& target, const Expr& value) {
    out_.push_back({.field = target.node()->field,
                    .value = value.node(),
                    .region = line_.region,
                    .where = line_.where,
                    .order = order_,
                    .planes = planes});
  }

  Expr write_plain() {
    const Field w = temp("pivot");
    const Field p = temp("upper");
    const Field y = temp("rhs");
    open(false);
    const Type type = unpacked_type(line_.field->options.type);
    add(Planes::first, w, 1 / cast(b_.is_complex() ? type : part_type(type), b_));
    add(Planes::first, y, d_ * w);
    add(Planes::but_first, w, 1 / (b_ - a_ * at(p, -1)));
    add(Planes::but_first, y, (d_ - a_ * at(y, -1)) * w);
    add(Planes::but_last, p, c_ * w);
    open(true);
    add(Planes::but_last, y, y - p * at(y, 1));
    return y;
  }

  /// With z for the last unknown, elimination leaves x + p * x[1] + e * z = y in each row, and the first
  /// unknown as f + g * x[1] + h * z. The last row then gives z.
  Expr write_cyclic() {
    const Field w = temp("pivot");
    const Field p = temp("upper", 0);
    const Field y = temp("rhs", 0);
    const Field e = temp("corner", -1);
    const Field f = temp("first", 0);
    const Field g = temp("next", 1);
    const Field h = temp("last", 0);
    const Field z = temp("end");
    open(false);
    add(Planes::but_last, w, 1 / (b_ - a_ * at(p, -1)));
    add(Planes::but_last, y, (d_ - a_ * at(y, -1)) * w);
    add(Planes::but_last, e, -(a_ * at(e, -1)) * w);
    add(Planes::but_last, p, c_ * w);
    add(Planes::but_last, f, at(f, -1) + at(g, -1) * y);
    add(Planes::but_last, h, at(h, -1) - at(g, -1) * e);
    add(Planes::but_last, g, -(at(g, -1) * p));
    add(Planes::last, y,
        (d_ - c_ * at(f, -1) - a_ * at(y, -1)) /
            (b_ + c_ * (at(g, -1) + at(h, -1)) - a_ * (at(p, -1) + at(e, -1))));
    open(true);
    add(Planes::last, z, y);
    add(Planes::but_last, z, at(z, 1));
    add(Planes::but_last, y, y - p * at(y, 1) - e * z);
    return y;
  }

  ir::Program& program_;
  const ir::Assignment& line_;
  std::vector<ir::Assignment>& out_;
  int axis_;
  Expr a_;
  Expr b_;
  Expr c_;
  Expr d_;
  bool cyclic_;
  std::shared_ptr<const ir::Order> order_;
};

}  // namespace

void tridiagonals(ir::Program& program, Math /*math*/) {
  expand_lines(program, [&](const ir::Assignment& line, std::vector<ir::Assignment>& out) {
    const bool plain = !line.block && !line.points && !line.snapshot && !line.scan && !line.field->fold;
    plain&& line.value->op == ir::Op::tridiagonal ? Eliminator(program, line, out).write()
                                                  : out.push_back(line);
  });
  std::vector<ir::NodeRef> roots;
  for (const ir::LetPlace& let : program.lets) roots.push_back(let.let);
  for (const ir::Assignment& line : program.assignments)
    std::ranges::copy(line.roots(), std::back_inserter(roots));
  for (const ir::NodeRef& node : ir::post_order(roots)) {
    if (node->op == ir::Op::tridiagonal)
      ir::fail(node->where, "tridiagonal must be the whole right side of an assignment to a field",
               "store it in a temp first");
  }
}

}  // namespace stencilc::passes
