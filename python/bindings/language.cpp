#include <nanobind/stl/tuple.h>

#include <map>

#include "bindings.hpp"
#include "stencilc/operations.hpp"

namespace stencilc::python {
namespace {

Arguments whole_numbers(const std::vector<std::pair<std::string, std::int64_t>>& values) {
  Arguments parameters;
  for (const auto& [name, value] : values) parameters.emplace_back(name, value);
  return parameters;
}

template <class Value>
Value choose(const std::string& what, const std::string& name, const std::map<std::string, Value>& choices) {
  if (const auto found = choices.find(name); found != choices.end()) return found->second;
  std::string names;
  for (const auto& [known, value] : choices) names += (names.empty() ? "" : ", ") + known;
  throw ProgramError("the " + what + " '" + name + "' is not one of " + names);
}

Expr apply(const std::string& name, const std::vector<Expr>& x) {
  static const std::map<std::string, Expr (*)(const Expr&, const Expr&)> infix = {
      {"+", operator+ },
       {"-", operator- },
        {"*", operator* },
         {"/", operator/ }, {"//", floor_div},
          {"%", operator% },
           {"<", operator<},
            {"<=", operator<= },
             {">", operator> },
              {">=", operator>= },
               {"==", operator== }, {"!=", operator!= }, {"and", operator&& }, {"or", operator|| } };
  if (const auto found = infix.find(name); found != infix.end()) return found->second(x.at(0), x.at(1));
  if (name == "neg") return -x.at(0);
  if (name == "not") return !x.at(0);
  return call(name, x);
}

DiffForm form_of(const std::string& name) {
  using enum DiffForm;
  return choose<DiffForm>("form", name,
                          {{"central", central},
                           {"forward", forward},
                           {"backward", backward},
                           {"staggered_forward", staggered_forward},
                           {"staggered_backward", staggered_backward}});
}

/// Start, stop, step, and whether it is a plane.
using SliceRow = std::tuple<std::optional<Expr>, std::optional<Expr>, std::int64_t, bool>;

std::vector<Slice> slices_of(const std::vector<SliceRow>& rows) {
  std::vector<Slice> slices;
  slices.reserve(rows.size());
  for (const auto& [start, stop, stride, plane] : rows) slices.push_back({start, stop, stride, plane});
  return slices;
}

void bind_expressions(nb::module_& module) {
  nb::class_<Expr>(module, "Expr")
      .def_static("signed", [](std::int64_t value) { return Expr(value); })
      .def_static("unsigned", [](std::uint64_t value) { return Expr(value); })
      .def_static("real", [](double value) { return Expr(value); })
      .def("shifted", &Expr::operator[])
      .def("component", &Expr::component)
      .def("at", [](const Expr& self, const std::vector<Expr>& index) { return self.at(index); })
      .def("number", &Expr::number)
      .def("is_complex", &Expr::is_complex)
      .def("value_type",
           [](const Expr& self) {
             const std::optional<Type> type = value_type(self);
             return std::string(type ? name_of(*type) : "float");
           })
      .def("text", [](const Expr& self) { return to_string(self); });
  module.def("operations", [](const Expr& expr) {
    using Uses = std::vector<std::pair<std::string, std::string>>;
    std::vector<std::tuple<std::string, std::vector<std::size_t>, std::optional<Expr>, Uses>> rows;
    for (const Operation& operation : operations(expr)) {
      Uses uses;
      for (const auto& [name, identity] : operation.uses) uses.emplace_back(name, identity);
      rows.emplace_back(operation.name, operation.operands, operation.value, uses);
    }
    return rows;
  });
  nb::class_<Weights>(module, "Weights").def_static("make", &Weights::from);
  module.def("apply", apply).def("cast", cast).def("index", index).def("extent", extent).def("step", step);
  module.def("laplacian", laplacian).def("rank", stencilc::rank);
  module.def("window_values", [](const Expr& x, const Weights& footprint, const Dims& center,
                                 const Dims& axes) { return window_values(x, footprint, {center, axes}); });
  module.def("box_values", [](const Expr& x, const Dims& size, const Dims& center, const Dims& axes) {
    return box_values(x, size, {center, axes});
  });
  module.def("correlate", [](const Expr& x, const Weights& weights, const Dims& center, const Dims& axes) {
    return correlate(x, weights, {center, axes});
  });
  module.def("diff", [](const Expr& x, const std::vector<std::tuple<int, int, Expr>>& axes, int order,
                        const std::string& form) {
    std::vector<DiffOptions> parts;
    parts.reserve(axes.size());
    for (const auto& [axis, derivative, spacing] : axes)
      parts.push_back({axis, derivative, order, spacing, form_of(form)});
    return diff(x, parts);
  });
  module.def("gradient",
             [](const Expr& x, int order, const std::vector<Expr>& spacing, const std::string& form,
                const Dims& axes) { return gradient(x, {order, spacing, form_of(form), axes}); });
  module.def("divergence", [](const std::vector<Expr>& x, int order, const std::vector<Expr>& spacing,
                              const std::string& form, const Dims& axes) {
    return divergence(x, {order, spacing, form_of(form), axes});
  });
  module.def("transfer", [](const Expr& x, bool restricts, const std::string& centering) {
    const auto own =
        choose<Centering>("centering", centering, {{"node", Centering::node}, {"cell", Centering::cell}});
    return restricts ? restriction(x, own) : prolongation(x, own);
  });
}

void bind_declarations(nb::module_& module) {
  nb::class_<Field, Expr>(module, "Field")
      .def("__init__",
           [](Field* self, std::string name, Type type, int rank, const Dims& shape, const Dims& components,
              const std::string& layout, const Dims& strides, bool temp, const Dims& along,
              const std::vector<SliceRow>& within, const Dims& faces) {
             using enum Layout;
             const auto order = choose<Layout>(
                 "layout", layout,
                 {{"c", c}, {"f", f}, {"soa", soa}, {"aos", aos}, {"fzyx", soa}, {"zyxf", aos}});
             new (self) Field(std::move(name), {type, rank, shape, components, order, strides, temp, along,
                                                slices_of(within), faces});
           })
      .def_static("like", &Field::like)
      .def_prop_ro("faces", [](const Field& self) { return self.options().faces; })
      .def("extent", &Field::extent)
      .def("origin", &Field::origin)
      .def_prop_ro("name", &Field::name)
      .def_prop_ro("type", [](const Field& self) { return self.options().type; })
      .def_prop_ro("rank", [](const Field& self) { return self.options().rank; })
      .def_prop_ro("shape", [](const Field& self) { return self.options().shape; })
      .def_prop_ro("components", [](const Field& self) { return self.options().components; })
      .def_prop_ro(
          "layout",
          [](const Field& self) {
            return std::array{"c", "f", "soa", "aos"}.at(static_cast<std::size_t>(self.options().layout));
          })
      .def_prop_ro("strides", [](const Field& self) { return self.options().strides; })
      .def_prop_ro("along", [](const Field& self) { return self.options().along; })
      .def("shape_on",
           [](const Field& self, const Dims& grid,
              const std::vector<std::pair<std::string, std::int64_t>>& values) {
             return shape_on(self, grid, whole_numbers(values));
           })
      .def_prop_ro("is_strip", [](const Field& self) { return !self.options().within.empty(); })
      .def("box_on",
           [](const Field& self, const Dims& grid,
              const std::vector<std::pair<std::string, std::int64_t>>& values) {
             const auto [low, high] = box_on(self, grid, whole_numbers(values));
             return std::pair(low, high);
           })
      .def_prop_ro("temp", [](const Field& self) { return self.options().temp; });
  module.def("fields", [](std::string_view declaration) { return fields(declaration); });
  nb::class_<Param, Expr>(module, "Param")
      .def(
          "__init__",
          [](Param* self, std::string name, std::optional<Type> type, const std::optional<Expr>& value,
             const Dims& shape) { new (self) Param(std::move(name), {type, value, shape}); },
          nb::arg("name"), nb::arg("type").none(), nb::arg("value").none(), nb::arg("shape"))
      .def_prop_ro("name", &Param::name)
      .def_prop_ro("type", [](const Param& self) { return self.options().type; })
      .def_prop_ro("value", [](const Param& self) { return self.options().value; })
      .def_prop_ro("shape", [](const Param& self) { return self.options().shape; })
      .def("weights", &Param::weights);
  module.def("state", state, nb::arg("name"), nb::arg("type"), nb::arg("first").none());
  nb::class_<Let, Expr>(module, "Let").def(nb::init<std::string, const Expr&>());
}

/// The mode, and its numbers.
using Side = std::pair<std::string, std::vector<Expr>>;

Border border_of(const Side& side) {
  const std::optional<BorderMode> mode = parse_border_mode(side.first);
  if (!mode)
    throw ProgramError("the border '" + side.first +
                       "' is not one of constant, wrap, reflect, symmetric, edge, dirichlet, neumann, none");
  const std::vector<Expr>& x = side.second;
  if (mode == BorderMode::robin && x.size() != 3) throw ProgramError("write Robin(a, b, c) for that border");
  return mode == BorderMode::robin ? Border::robin(x[0], x[1], x[2]) : Border(*mode, x.at(0));
}

void bind_statements(nb::module_& module) {
  nb::class_<Statement>(module, "Statement")
      .def_static("assign", assign)
      .def_static("next", [](const Expr& target, const Expr& value) { return next(target, value); })
      .def_static("let", [](const Let& let) { return Statement(let); })
      .def_static("field", [](const Field& field) { return declare(field); })
      .def_static("param", [](const Param& param) { return declare(param); })
      .def_static("ghost",
                  [](const std::vector<std::pair<std::int64_t, std::int64_t>>& layers) {
                    std::vector<Sides<std::int64_t>> sides;
                    sides.reserve(layers.size());
                    for (const auto& [low, high] : layers) sides.emplace_back(low, high);
                    return ghost(sides);
                  })
      .def_static("boundary",
                  [](const Field& field, const std::vector<std::pair<Side, Side>>& borders) {
                    std::vector<Sides<Border>> sides;
                    sides.reserve(borders.size());
                    for (const auto& [low, high] : borders)
                      sides.emplace_back(border_of(low), border_of(high));
                    return boundary(field, sides);
                  })
      .def_static(
          "over",
          [](const std::vector<SliceRow>& ranges, std::optional<int> parity,
             const std::optional<Field>& cells,
             const std::vector<Statement>& body) { return over({slices_of(ranges), parity, cells}, body); },
          nb::arg("ranges"), nb::arg("parity").none(), nb::arg("cells").none(), nb::arg("body"));
}

void bind_blocks(nb::module_& module) {
  using Body = const std::vector<Statement>&;
  nb::class_<Var, Expr>(module, "Var")
      .def(
          "__init__",
          [](Var* self, std::string name, const Expr& initial, std::optional<Type> type, std::int64_t size) {
            new (self) Var(std::move(name), initial, {type, size});
          },
          nb::arg("name"), nb::arg("initial"), nb::arg("type").none(), nb::arg("size"))
      .def("statement", [](const Var& self) { return Statement(self); });
  nb::class_<Counter, Expr>(module, "Counter").def(nb::init<std::string>());
  nb::class_<Reduction, Expr>(module, "Reduction")
      .def("__init__", [](Reduction* self, std::string name, const std::string& op,
                          const Expr& value) { new (self) Reduction(std::move(name), fold_of(op), value); })
      .def("statement", [](const Reduction& self) { return Statement(self); });
  module.def("inject", inject);
  module.def("record", nb::overload_cast<const Field&, const Expr&, const Field&>(record));
  module.def("snapshot", nb::overload_cast<const Field&, const Expr&, std::int64_t>(record));
  module.def("each_cell", [](const Field& field, Body body) { return each(field, body); });
  module.def("each", [](const std::vector<std::pair<Expr, Expr>>& bounds, Body body) {
    std::vector<Range> ranges;
    ranges.reserve(bounds.size());
    for (const auto& [first, stop] : bounds) ranges.push_back({first, stop});
    return each(ranges, body);
  });
  module.def("if_", if_).def("while_", while_).def("break_", break_);
  module.def("for_", [](const Counter& counter, const Expr& first, const Expr& stop, Body body,
                        bool reverse) { return for_(counter, {first, stop}, body, reverse); });
  module.def("forward", forward).def("backward", backward).def("tridiagonal", tridiagonal).def("rate", rate);
  module.def("integrate", [](const std::string& name, const Expr& dt, Body body) {
    const std::optional<Method> method = parse_method(name);
    if (!method) throw ProgramError("the method '" + name + "' is not one of euler, heun, ssprk3, rk4");
    return integrate(*method, dt, body);
  });
  module.def(
      "atomic",
      [](const std::string& name, const Expr& target, const std::vector<Expr>& operands,
         const std::optional<Expr>& old) {
        return atomic(parse_atomic(name).value(), target, operands, old);
      },
      nb::arg("name"), nb::arg("target"), nb::arg("operands"), nb::arg("old").none());
  module.def("scan",
             [](const Expr& target, const Expr& value, const std::string& op, int axis, bool exclusive,
                bool reverse) { return scan(target, value, {fold_of(op), axis, exclusive, reverse}); });
}

}  // namespace

Fold fold_of(const std::string& name) {
  if (const std::optional<Fold> fold = parse_fold(name)) return *fold;
  throw ProgramError("the op '" + name + "' is not one of sum, product, min, max");
}

void bind_language(nb::module_& module) {
  bind_expressions(module);
  bind_declarations(module);
  bind_statements(module);
  bind_blocks(module);
  nb::class_<Program>(module, "Program")
      .def(nb::init<const std::vector<Statement>&, std::string>())
      .def_static("parse",
                  [](std::string_view text, std::string_view file) {
                    return without_gil([&] { return Program::parse(text, file); });
                  })
      .def_static("load", load_program)
      .def_prop_ro("name", &Program::name)
      .def("fields", &Program::fields)
      .def("params", &Program::params)
      .def("reductions", &Program::reductions)
      .def("states", &Program::states)
      .def("ordered_axes", &Program::ordered_axes)
      .def("adjoint",
           [](const Program& program, const std::vector<std::string>& wrt) { return program.adjoint(wrt); })
      .def("reads", &Program::reads)
      .def("writes", &Program::writes)
      .def("is_exact", &Program::is_exact)
      .def("text", &Program::text);
}

}  // namespace stencilc::python
