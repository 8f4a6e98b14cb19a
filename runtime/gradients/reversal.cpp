#include "gradients/reversal.hpp"

#include <fmt/format.h>

namespace stencilc::runtime {
namespace {

bool has(const Arguments& arguments, const std::string& name) {
  return std::ranges::count(arguments, name, &Argument::name) > 0;
}

/// For a field of the adjoint: an array whose first row is that of the step `first`.
Argument backwards(const ir::FieldDecl& field, const View& rows, std::int64_t first) {
  Dims origin = Dims::filled(field.options.rank, 0);
  origin[0] = 1 - first - rows.shape()[0];
  return {field.name, rows.flipped(0), origin};
}

}  // namespace

Reversal::Reversal(const GradientPass& pass, Arguments cotangents, const Arguments& gradients)
    : pass_(pass), gradients_(gradients) {
  widen(cotangents);
  check(cotangents);
  clear(pass.layout.zero.in(pass.workspace), pass.stream, pass.context);
  seed_adjoints(cotangents);
  for (const Own& array : pass.adjoint.arrays) seed(array, cotangents);
  seed_scalars(cotangents);
  if (pass.adjoint.program.ir().assignments.empty() || pass.gradient.steps == 0) return;
  stretches_.emplace(pass, pass.gradient.derived->reverse, arguments_, Stretches::Tapes::read,
                     pass.gradient.adjoint_arrays);
  stretches_->movies = movies_;
  for (const Own& array : pass.adjoint.arrays) {
    if (has(cotangents, array.of)) make_lean(array);
  }
}

void Reversal::take(const Revolve::Action& action) {
  if (!stretches_) return;
  for (const auto& [name, value] : stretches_->run(action).states)
    put(arguments_, {name, std::get<double>(value)});
}

View Reversal::component_of(const View& array, const Dims& component) {
  const int rank = array.rank() - component.size();
  if (component.empty()) return array;
  const View one =
      array.box(Dims::filled(rank, 0).concat(component),
                array.shape().sub(0, rank).concat(sum_of(component, Dims::filled(component.size(), 1))));
  return {one.data(),   one.type(),    one.shape().sub(0, rank), one.strides().sub(0, rank),
          one.device(), one.writable()};
}

void Reversal::widen(Arguments& cotangents) {
  for (Argument& given : cotangents) {
    const std::optional<View> array = array_of(given, pass_.device);
    if (array && is_half(array->type()) && has(pass_.arguments, given.name) &&
        array->type() == pass_.argument(given.name).type())
      given.value = View(widened_.emplace_back(pass_.gradient.sums.widened(*array, pass_.stream)));
  }
}

void Reversal::check(const Arguments& cotangents) const {
  const std::vector<std::string> states = pass_.kernel.program.states();
  for (const Argument& given : cotangents) {
    const bool scalar =
        std::ranges::count(states, given.name) + std::ranges::count(pass_.kernel.reductions, given.name) > 0;
    const bool field = has(pass_.arguments, given.name) && pass_.kernel.program.writes(given.name);
    if (!scalar && !field)
      throw ArgumentError(fmt::format("'{}' is not one of the run's outputs", given.name));
    if (scalar && !std::holds_alternative<Scalar>(given.value))
      throw ArgumentError(fmt::format("the cotangent for '{}' must be a number", given.name));
    if (!scalar)
      check_like(array_named(cotangents, given.name, pass_.device, "cotangent"),
                 derivative_form(pass_.argument(given.name)), given.name, "cotangent");
  }
}

void Reversal::seed_adjoints(const Arguments& cotangents) {
  for (const Field& field : pass_.kernel.program.fields()) {
    const std::string& name = field.name();
    if (is_wanted(name))
      check_like(adjoints_[name] = gradient_of(name), derivative_form(pass_.argument(name)), name,
                 "gradient");
  }
  for (const auto& [name, place] : pass_.layout.adjoints) adjoints_[name] = place.in(pass_.workspace);
  for (const auto& [name, array] : adjoints_) {
    if (!has(cotangents, name)) {
      clear(array, pass_.stream, pass_.context);
      continue;
    }
    pass_.copy(array, array_named(cotangents, name, pass_.device));
    fold_repeats(name, array.as_real(), true);
  }
}

void Reversal::seed(const Own& array, const Arguments& cotangents) {
  using enum Own::Role;
  if (array.role == tape) return;
  const std::string& name = array.field->name;
  if (array.role == input && !array.reversed && !pass_.kernel.canonical.field(array.of).decl->holds_pairs)
    return arguments_.push_back(*std::ranges::find(pass_.arguments, array.of, &Argument::name));
  if (array.role == work || array.role == per_cell) {
    clear(pass_.own(name), pass_.stream, pass_.context);
    return put(arguments_, {name, pass_.own(name)});
  }
  if (array.role == per_point)
    return arguments_.push_back(backwards(*array.field, pass_.own(name), pass_.gradient.options.first_step));
  View whole = pass_.argument(array.of);
  if (array.role == adjoint) {
    whole = adjoints_.contains(array.of) ? adjoints_.at(array.of)
            : has(cotangents, array.of)  ? array_named(cotangents, array.of, pass_.device)
                                         : pass_.layout.zeros_like(derivative_form(whole), pass_.workspace);
  }
  const View own = component_of(whole.as_real(), array.component);
  if (!array.row.empty()) {
    const auto is_it = [&](const ir::Assignment& line) {
      return line.snapshot && line.snapshot->movie->name == array.of;
    };
    const auto line = std::ranges::find_if(pass_.kernel.canonical.assignments, is_it);
    return movies_.push_back({own, pass_.own(array.row), line->snapshot.value().every});
  }
  arguments_.push_back(array.reversed ? backwards(*array.field, own, 0) : Argument(name, own));
}

void Reversal::seed_scalars(const Arguments& cotangents) {
  for (const Argument& parameter : parameter_arguments(pass_.kernel.canonical, pass_.params)) {
    if (std::ranges::count(pass_.adjoint.program.ir().params, parameter.name, &ir::ParamDecl::name) > 0)
      arguments_.push_back(parameter);
  }
  for (const derivatives::Adjoint::Scalar& scalar : pass_.adjoint.scalars) {
    const auto given = std::ranges::find(cotangents, scalar.of, &Argument::name);
    const std::complex<double> value =
        given == cotangents.end()
            ? 0
            : RunResult{.reductions = {{"", std::get<Scalar>(given->value)}}}.complex("");
    arguments_.emplace_back(scalar.state, scalar.element == 0 ? value.real() : value.imag());
  }
}

void Reversal::make_lean(const Own& array) {
  if (array.negated) pass_.gradient.sums.negate(adjoints_.at(array.of), pass_.stream);
  if (!array.zero_rim) return;
  const BoundKernel::State& bound = stretches_.value().bound();
  const ir::Program& program = bound.compiled->canonical;
  const int field = program.field_index(array.field->name);
  const auto step = std::ranges::find(bound.compiled->regions.footprints, field, &analysis::Footprint::field);
  const analysis::Box& interior =
      bound.binding.cells.at(step - bound.compiled->regions.footprints.begin()).box;
  const Brick held = bound.rank() != nullptr ? bound.rank()->held(field) : cells_of(bound.binding, field);
  for (const Brick& slab : rim_of(held, held.within({interior.low, interior.high}))) {
    const auto [low, high] = slab.from(held.low);
    const View cells = adjoints_.at(array.of).box(low, high);
    pass_.copy(cells, pass_.layout.zeros_like(cells, pass_.workspace));
  }
}

void Reversal::fold_repeats(const std::string& name, const View& array, bool adds) const {
  // A run of no steps leaves the last faces as they were.
  if (pass_.gradient.steps == 0) return;
  const Dims repeated = pass_.kernel.canonical.field(name).repeated_faces();
  const std::optional<Decomposition>& parts = pass_.gradient.options.parts;
  for (int axis = repeated.size() - 1; axis >= 0; --axis) {
    if (repeated[axis] == 0) continue;
    if (parts && parts->split()[axis] > 1)
      throw ArgumentError(fmt::format(
          "a gradient needs a split that leaves axis {} whole, since '{}' has faces there and wraps", axis,
          name));
    const std::int64_t last = array.shape()[axis] - 1;
    if (last == 0) continue;  // With no cells, the lone entry repeats nothing.
    if (adds)
      pass_.gradient.sums.add(array.slice(axis, 0, 1), array.slice(axis, last, last + 1), pass_.stream);
    clear(array.slice(axis, last, last + 1), pass_.stream, pass_.context);
  }
}

}  // namespace stencilc::runtime
