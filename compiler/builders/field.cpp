#include <fmt/format.h>

#include "builders/build.hpp"
#include "builders/complex.hpp"
#include "ir/limits.hpp"
#include "language/lexer.hpp"

namespace stencilc {
namespace {

/// The entries of a table of `shape`, which must be modest.
void check_table(const std::string& name, const Dims& shape, std::int64_t most) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 1) ir::fail({}, fmt::format("'{}' cannot have {} components", name, size));
    if (size > most || (count *= size) > most) {
      ir::fail({}, fmt::format("'{}' has more components than the limit of {}", name, most));
    }
  }
  if (!shape.empty() && ir::is_reserved_function(name)) {
    ir::fail({}, fmt::format("'{}' is a function, so {}(0) could not be a component", name, name),
             "choose another name");
  }
}

void check_profile(const std::string& name, const FieldOptions& options) {
  const Dims& along = options.along;
  if (along.size() != options.rank) {
    ir::fail({}, fmt::format("'{0}' is {1}D, so it runs along {1} {2}, not {3}", name, options.rank,
                             options.rank == 1 ? "axis" : "axes", along.size()));
  }
  for (const std::int64_t axis : along) {
    if (axis < -kMaxRank || axis >= kMaxRank || std::ranges::count(along, axis) > 1) {
      ir::fail({}, fmt::format("'{}' cannot run along {}; name different axes from {} to {}", name,
                               fmt::join(along, ", "), -kMaxRank, kMaxRank - 1));
    }
  }
  if (!options.within.empty()) ir::fail({}, fmt::format("'{}' takes 'along' or 'within', not both", name));
}

Dims plain_axes(int rank) {
  Dims axes;
  while (axes.size() < rank) axes.push_back(axes.size());
  return axes;
}

void check_strip(const std::string& name, const FieldOptions& options) {
  if (std::ssize(options.within) != options.rank) {
    ir::fail({},
             fmt::format("'{}' is {}D, but its box has {} axes", name, options.rank, options.within.size()));
  }
  for (const Slice& slice : options.within) {
    ir::check_slice(slice);
    if (slice.step != 1) ir::fail({}, fmt::format("the box of '{}' cannot have a step", name));
  }
}

void settle_faces(const std::string& name, FieldOptions& options) {
  Dims& faces = options.faces;
  const Dims axes = options.along.empty() ? plain_axes(options.rank) : options.along;
  if (options.along.empty()) faces = ir::from_front(faces, options.rank);
  std::ranges::sort(faces);
  for (const std::int64_t axis : faces) {
    const auto own = static_cast<int>(std::ranges::find(axes, axis) - axes.begin());
    if (own == axes.size() || std::ranges::count(faces, axis) > 1) {
      ir::fail({}, fmt::format("'{}' cannot have faces {}; name different axes among {}", name,
                               fmt::join(faces, ", "), fmt::join(axes, ", ")));
    }
    if (!options.shape.empty() && options.shape[own] == 0 && options.within.empty())
      ir::fail({},
               fmt::format("'{}' has faces along axis {}, so it needs at least one entry there", name, axis));
  }
}

ir::NodeRef field_node(std::string name, FieldOptions options) {
  ir::check_name(name);
  if (options.rank == 0) options.rank = options.shape.size();
  if (options.rank < 1 || options.rank > kMaxRank) {
    ir::fail({}, fmt::format("'{}' has rank {}; ranks run from 1 to {}", name, options.rank, kMaxRank));
  }
  if (!options.shape.empty() && options.shape.size() != options.rank) {
    ir::fail({},
             fmt::format("'{}' is {}D, but its shape is {}", name, options.rank, to_string(options.shape)));
  }
  double cells = 1;
  for (const std::int64_t size : options.shape) {
    cells *= static_cast<double>(std::max<std::int64_t>(size, 1));
    if (size < 0 || cells > 0x1p46) {
      ir::fail({}, fmt::format("'{}' cannot have the shape {}", name, to_string(options.shape)));
    }
  }
  // The two parts of a complex number will take an axis.
  const int parts = is_complex(options.type) ? 2 : 1;
  if (const int most = kMaxComponentAxes + 1 - parts; options.components.size() > most) {
    ir::fail({}, fmt::format("'{}' has more than {} component axes", name, most));
  }
  check_table(name, options.components, limits::kComponents / parts);
  if (const int axes = options.rank + options.components.size();
      !options.strides.empty() && (options.shape.empty() || options.strides.size() != axes)) {
    ir::fail({}, fmt::format("to fix its strides, '{}' needs a fixed shape and {} strides", name, axes));
  }
  if (options.temp && !(options.along.empty() && options.within.empty())) {
    ir::fail({},
             fmt::format("the temp '{}' has the cells of the grid, so it takes no 'along' or 'within'", name),
             "declare it as a field");
  }
  if (!options.along.empty()) check_profile(name, options);
  if (!options.within.empty()) check_strip(name, options);
  settle_faces(name, options);
  if (!options.like.empty() && !options.temp)
    ir::fail({}, fmt::format("'{}' is not a temp, and only a temp can have 'like'", name));
  if (options.layout == Layout::aos) options.layout = Layout::c;
  const Dims offset = Dims::filled(options.rank, 0);
  return ir::share({.op = ir::Op::access,
                    .field = std::make_shared<ir::FieldDecl>(ir::FieldDecl{std::move(name), options}),
                    .offset = offset});
}

ir::NodeRef param_node(std::string name, ParamOptions options) {
  ir::check_name(name);
  check_table(name, options.shape, limits::kTableEntries);
  if (options.state && !options.shape.empty())
    ir::fail({}, fmt::format("the state '{}' is one number, so it has no components", name));
  ir::refuse_half(name, options.type);
  if (options.state && !options.type) options.type = Type::f64;
  if (options.value) {
    const std::optional<ir::Number>& number = options.value->node()->number;
    if (!options.shape.empty()) ir::fail({}, fmt::format("the table '{}' cannot have a default", name));
    if (!ir::is_literal(options.value->node()))
      ir::fail({}, fmt::format("the default of '{}' must be a number", name));
    if (!number && !is_complex(options.type.value_or(Type::f64)))
      ir::fail({}, fmt::format("'{}' is real, but its default is complex", name),
               "give it the type c64 or c128");
    if (options.type && !is_float(part_type(*options.type)) && !number->fits(*options.type)) {
      ir::fail({},
               fmt::format("'{}' is {}, which cannot hold {}", name, name_of(*options.type), number->text()));
    }
  }
  return ir::share(
      {.op = ir::Op::param,
       .param = std::make_shared<ir::ParamDecl>(ir::ParamDecl{std::move(name), std::move(options)})});
}

Expr along(ir::Op op, const ir::FieldRef& field, int axis) {
  axis = ir::from_front(axis, field->options.rank);
  if (axis < 0 || axis >= field->options.rank)
    ir::fail({}, fmt::format("'{}' is {}D, so it has no axis {}", field->name, field->options.rank, axis));
  return Expr(ir::share({.op = op, .array = field, .axis = axis}));
}

}  // namespace

bool ir::is_reserved_function(std::string_view name) {
  const std::optional<Op> op = find_function(name);
  const std::optional<Type> type = parse_type(name);
  return (op && !is_shorthand(*op)) || (type && !stencilc::is_complex(*type) && !is_half(*type)) ||
         language::is_special_function(name);
}

void ir::refuse_half(std::string_view name, std::optional<Type> type) {
  if (!type || !is_half(*type)) return;
  fail(
      {},
      fmt::format("'{}' cannot be {}, which only stores the cells of fields and temps", name, name_of(*type)),
      "declare it as f32");
}

void ir::check_name(std::string_view name) {
  if (language::is_keyword(name)) {
    fail({}, fmt::format("'{}' is a keyword and cannot be a name", name), "choose another name");
  }
  if (!language::is_name(name)) {
    fail({}, fmt::format("'{}' is not a name", name),
         fmt::format("a name is up to {} bytes of letters, digits and underscores, and starts with no digit",
                     limits::kNameBytes));
  }
}

Field::Field(std::string name, FieldOptions options)
    : Expr(field_node(std::move(name), std::move(options))) {}
Field::Field(const ir::FieldRef& decl)
    : Expr(ir::share({.op = ir::Op::access, .field = decl, .offset = Dims::filled(decl->options.rank, 0)})) {}

Field Field::like(std::string name, const Field& model) {
  FieldOptions options = model.options();
  if (!options.along.empty() || !options.within.empty()) {
    ir::fail({}, fmt::format("the temp '{}' has the cells of the grid, so it cannot be like the {} '{}'",
                             name, options.along.empty() ? "strip" : "profile", model.name()));
  }
  options.temp = true;
  options.strides = {};
  options.like = model.name();
  return {std::move(name), std::move(options)};
}

const std::string& Field::name() const { return node()->field->name; }
const FieldOptions& Field::options() const { return node()->field->options; }
Expr Field::extent(int axis) const { return along(ir::Op::size, node()->field, axis); }
Expr Field::origin(int axis) const { return along(ir::Op::origin, node()->field, axis); }

Param::Param(std::string name, ParamOptions options)
    : Expr(param_node(std::move(name), std::move(options))) {}
const std::string& Param::name() const { return node()->param->name; }
const ParamOptions& Param::options() const { return node()->param->options; }

Param state(std::string name, Type type, std::optional<Expr> first) {
  return Param(std::move(name), {.type = type, .value = std::move(first), .state = true});
}

Weights Param::weights() const {
  const Dims& shape = options().shape;
  if (shape.empty()) ir::fail({}, fmt::format("'{}' is a single number, not a table", name()));
  std::vector<Expr> values;
  for (std::int64_t flat = 0; flat < shape.product(); ++flat)
    values.push_back(component(unravel(flat, shape)));
  return Weights::from(shape, std::move(values));
}

}  // namespace stencilc
