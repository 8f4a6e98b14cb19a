// The two passes of a gradient.
#include "stencilc/gradient.hpp"

#include <fmt/format.h>

#include "bind/faces.hpp"
#include "gradients/sums.hpp"
#include "gradients/workspace.hpp"
#include "kernel_state.hpp"
#include "stencilc/half.hpp"

namespace stencilc {
namespace {

using derivatives::Adjoint;
using runtime::array_named;
using runtime::Revolve;
using Scalars = std::vector<std::pair<std::string, Scalar>>;

void put(Arguments& arguments, Argument argument) {
  std::erase_if(arguments, [&](const Argument& old) { return old.name == argument.name; });
  arguments.push_back(std::move(argument));
}

/// One component of an array whose last axes are components, or all of it.
View component_of(const View& array, const Dims& component) {
  const int rank = array.rank() - component.size();
  if (component.empty()) return array;
  const View one =
      array.box(Dims::filled(rank, 0).concat(component),
                array.shape().sub(0, rank).concat(sum_of(component, Dims::filled(component.size(), 1))));
  return {one.data(),   one.type(),    one.shape().sub(0, rank), one.strides().sub(0, rank),
          one.device(), one.writable()};
}

/// An array whose first row is that of the step `first`, for a field of a forward step or, if `reversed`, of
/// the adjoint.
Argument from_step(const ir::FieldDecl& field, const View& rows, std::int64_t first, bool reversed) {
  Dims origin = Dims::filled(field.options.rank, 0);
  origin[0] = reversed ? 1 - first - rows.shape()[0] : first;
  return {field.name, reversed ? rows.flipped(0) : rows, origin};
}

std::shared_ptr<const runtime::CompiledAdjoint> adjoint_for(const Kernel& kernel, const Arguments& arguments,
                                                            const GradientOptions& options) {
  const runtime::Compiled& compiled = *kernel.state().compiled;
  runtime::refuse_origins(arguments);
  const auto usual = kernel.state().derived.adjoint(compiled, options.wrt, {}, options.parts.has_value());
  const std::int64_t depth = usual->adjoint.mirror_depth;
  std::map<std::string, Dims> short_grids;
  std::map<int, std::pair<std::string, Dims>> grids;
  for (int field = 0; field < std::ssize(compiled.canonical.fields); ++field) {
    const ir::FieldDecl& decl = *compiled.canonical.fields[field].decl;
    if (ir::is_hidden(decl) || ir::is_strip(decl) || ir::is_profile(decl) ||
        (decl.options.temp && decl.options.shape.empty()))
      continue;
    const Dims entries = decl.options.temp
                             ? decl.options.shape
                             : array_named(arguments, decl.name, Device::of(compiled.options.target)).shape();
    if (entries.size() < decl.options.rank) continue;
    const Dims cells = options.parts && options.parts->shape().size() == decl.options.rank
                           ? options.parts->shape()
                           : sum_of(entries.sub(0, decl.options.rank), runtime::face_counts(decl), -1);
    const auto& [name, shape] =
        grids.try_emplace(compiled.regions.group[field], decl.name, cells).first->second;
    if (shape != cells && !decl.options.shape.empty())
      throw ArgumentError(
          fmt::format("there is no derivative for a statement with both '{}' and '{}', whose shapes differ",
                      name, decl.name));
    if (depth == 0 || std::ranges::min(cells) > depth) continue;
    for (std::int64_t& count : short_grids[decl.name] = cells) count = std::min(count, depth + 1);
  }
  return short_grids.empty()
             ? usual
             : kernel.state().derived.adjoint(compiled, options.wrt, short_grids, options.parts.has_value());
}

}  // namespace

class Gradient::State {
 public:
  State(const Kernel& kernel, std::int64_t count, const Arguments& arguments, GradientOptions given)
      : compiled(kernel.state().compiled),
        steps(count),
        options(std::move(given)),
        derived(adjoint_for(kernel, arguments, options)),
        layout(*compiled, derived->adjoint, steps, arguments, options),
        actions(layout.plan.actions()),
        sums(compiled->options) {}

  const std::shared_ptr<runtime::Compiled> compiled;
  const std::int64_t steps;
  const GradientOptions options;
  const std::shared_ptr<const runtime::CompiledAdjoint> derived;
  const runtime::Workspace layout;
  const std::vector<Revolve::Action> actions;
  runtime::Sums sums;
  /// The spares and temps of the forward steps and of the adjoint, which outlast each binding.
  std::array<runtime::OwnedArrays, 2> owned;
};

/// One call of `forward` or `backward`.
class Gradient::Pass {
 public:
  Pass(State& gradient, const Arguments& arguments, const View& workspace, Stream stream)
      : gradient_(gradient),
        kernel_(*gradient.compiled),
        layout_(gradient.layout),
        adjoint_(gradient.derived->adjoint),
        device_(Device::of(kernel_.options.target)),
        context_(kernel_.options.context),
        arguments_(arguments),
        workspace_(workspace),
        stream_(stream),
        now_(arguments) {
    runtime::refuse_origins(arguments);
    if (workspace.rank() != 1 || workspace.type() != Type::u8 || workspace.strides()[0] != 1 ||
        workspace.size() < layout_.bytes || workspace.device() != device_ || !workspace.writable())
      throw ArgumentError(fmt::format("the workspace must be a dense, writable u8 array of {} bytes on {}",
                                      layout_.bytes, to_string(device_)));
    for (const auto& [name, place] : layout_.checkpoint)
      check_like(array_named(arguments, name, device_), place.form, name, "array");
    for (const auto& [name, place] : layout_.adjoints)
      check_like(derivative_form(name), place.form, name, "array");
    runtime::bind_parameters(kernel_.canonical, arguments, false, first_);
    params_ = first_.params;
  }

  RunResult forward(const Arguments& outputs) {
    for (const Field& field : kernel_.program.fields()) {
      if (!kernel_.program.writes(field.name())) continue;
      const View output = array_named(outputs, field.name(), device_, "output");
      const View given = array_named(arguments_, field.name(), device_);
      check_like(output, given, field.name(), "output");
      copy(output, given, stream_, context_);
      put(now_, {field.name(), output});
    }
    // This checks the arguments as a plain run would.
    RunResult result = run(gradient_.compiled, now_, 0, 0, gradient_.owned[0]);
    runtime::check_series(kernel_.series, kernel_.canonical, first_, gradient_.options.first_step,
                          gradient_.options.first_step + gradient_.steps);
    for (const Revolve::Action& action : gradient_.actions) {
      if (action.kind == Revolve::Action::Kind::reverse) break;
      if (action.kind != Revolve::Action::Kind::restore) take(action, result);
    }
    result.steps = gradient_.steps;
    return result;
  }

  Scalars backward(const Arguments& cotangents, const Arguments& gradients, bool again) {
    for (const auto& [name, place] : layout_.replayed) put(now_, {name, place.in(workspace_)});
    seed(in_f32(cotangents), gradients);
    RunResult ignored;
    bool started = again && !layout_.replayed.empty();
    for (const Revolve::Action& action : gradient_.actions) {
      started = started || action.kind == Revolve::Action::Kind::reverse;
      if (started) take(action, ignored);
    }
    return harvest(gradients);
  }

 private:
  static void check_like(const View& array, const View& model, const std::string& name,
                         std::string_view role) {
    if (array.type() == model.type() && array.shape() == model.shape()) return;
    throw ArgumentError(fmt::format("the {} for '{}' must be {} of shape {}, but is {} of shape {}", role,
                                    name, name_of(model.type()), to_string(model.shape()),
                                    name_of(array.type()), to_string(array.shape())));
  }

  [[nodiscard]] View derivative_form(const std::string& name) const {
    return runtime::derivative_form(array_named(arguments_, name, device_));
  }

  /// The cotangent of an f16 or a bf16 field may have that field's type.
  Arguments in_f32(Arguments cotangents) {
    for (Argument& given : cotangents) {
      const std::optional<View> array = runtime::array_of(given, device_);
      if (!array || !is_half(array->type()) ||
          std::ranges::count(arguments_, given.name, &Argument::name) == 0 ||
          array->type() != array_named(arguments_, given.name, device_).type())
        continue;
      given.value = View(widened_.emplace_back(gradient_.sums.widened(*array, stream_)));
    }
    return cotangents;
  }

  [[nodiscard]] bool is_wanted(const std::string& name) const {
    return std::ranges::count(gradient_.options.wrt, name) > 0;
  }

  /// Binds and runs. A forward step's states go on from call to call.
  RunResult run(const std::shared_ptr<runtime::Compiled>& program, const Arguments& arguments,
                std::int64_t first, std::int64_t steps, runtime::OwnedArrays& owned) {
    BoundKernel::State bound(program, arguments, {.stream = stream_, .parts = gradient_.options.parts});
    const bool forwards = program != gradient_.derived->reverse;
    for (const runtime::StateWord& word : forwards ? program->states : std::vector<runtime::StateWord>())
      bound.binding.params[word.param] = params_[word.param];
    if (first_.arrays.empty() && program == gradient_.compiled) first_.arrays = bound.binding.arrays;
    bound.owned = owned;
    RunResult result = forwards || !gradient_.options.parts
                           ? bound.run(steps, {.first_step = first, .progress = progress()})
                           : run_stepwise(bound, first, steps);
    owned = bound.owned;
    for (const runtime::StateWord& word : forwards ? program->states : std::vector<runtime::StateWord>())
      params_[word.param] = bound.binding.params[word.param];
    return result;
  }

  /// The adjoint on ranks, where the rows of a tape need their halos.
  RunResult run_stepwise(BoundKernel::State& bound, std::int64_t first, std::int64_t steps) const {
    RunResult result;
    for (std::int64_t done = 0; done < steps; ++done) {
      for (const Adjoint::Array& tape : adjoint_.arrays) {
        if (tape.row.empty()) continue;
        const View row = layout_.others.at(tape.row).in(workspace_);
        const View rows =
            layout_.others.at(tape.field->name).in(workspace_).slice(0, steps - 1 - done, steps - done);
        copy(row, View(rows.data(), row.type(), row.shape(), row.strides(), device_), stream_, context_);
      }
      result = bound.run(1, {.first_step = first + done, .progress = progress()});
    }
    return result;
  }

  [[nodiscard]] std::function<bool(std::int64_t)> progress() const {
    if (!gradient_.options.poll) return nullptr;
    return [this](std::int64_t) { return gradient_.options.poll(), true; };
  }

  void move_states(std::int64_t slot, bool stores) {
    std::vector<std::uint64_t> words;
    for (const runtime::StateWord& word : kernel_.states)
      words.push_back((slot < 0 ? first_.params : params_)[word.param][word.part]);
    const View held = layout_.states.in(workspace_, slot * layout_.sizes.checkpoint);
    if (slot >= 0 && !words.empty())
      stores ? copy(held, View(words.data(), held.shape()), stream_, context_)
             : copy(View(words.data(), held.shape()), held, stream_, context_);
    for (std::size_t i = 0; i < words.size(); ++i)
      params_[kernel_.states[i].param][kernel_.states[i].part] = words[i];
  }

  void take(const Revolve::Action& action, RunResult& result) {
    using enum Revolve::Action::Kind;
    const std::int64_t first = gradient_.options.first_step + action.first;
    const std::int64_t steps = action.stop - action.first;
    if (action.kind == restore || action.kind == store) {
      for (const auto& [name, place] : layout_.checkpoint) {
        const View held = action.slot < 0 ? array_named(arguments_, name, device_)
                                          : place.in(workspace_, action.slot * layout_.sizes.checkpoint);
        const View own = array_named(now_, name, device_);
        action.kind == store ? copy(held, own, stream_, context_) : copy(own, held, stream_, context_);
      }
      return move_states(action.slot, action.kind == store);
    }
    Arguments arguments = action.kind == reverse ? seeds_ : now_;
    for (const Adjoint::Array& array :
         action.kind == advance ? std::vector<Adjoint::Array>() : adjoint_.arrays) {
      if (array.role == Adjoint::Array::Role::tape && (action.kind != reverse || array.row.empty()))
        arguments.push_back(from_step(*array.field,
                                      layout_.others.at(array.field->name).in(workspace_).slice(0, 0, steps),
                                      first, action.kind == reverse));
    }
    if (action.kind != reverse) {
      result =
          run(action.kind == tape && layout_.sizes.row > 0 ? gradient_.derived->taping : gradient_.compiled,
              arguments, first, steps, gradient_.owned[0]);
    } else if (!adjoint_.program.ir().assignments.empty()) {
      for (const auto& [name, value] :
           run(gradient_.derived->reverse, arguments, 1 - first - steps, steps, gradient_.owned[1]).states)
        put(seeds_, {name, std::get<double>(value)});
    }
  }

  /// Gives all the adjoint's arguments but its tapes their first values.
  void seed(const Arguments& cotangents, const Arguments& gradients) {
    const std::vector<std::string> states = kernel_.program.states();
    for (const Argument& given : cotangents) {
      const bool scalar =
          std::ranges::count(states, given.name) + std::ranges::count(kernel_.reductions, given.name) > 0;
      const bool field = std::ranges::count(arguments_, given.name, &Argument::name) > 0 &&
                         kernel_.program.writes(given.name);
      if (!scalar && !field)
        throw ArgumentError(fmt::format("'{}' is none of the run's outputs", given.name));
      if (scalar && !std::holds_alternative<Scalar>(given.value))
        throw ArgumentError(fmt::format("the cotangent for '{}' must be a number", given.name));
      if (!scalar)
        check_like(array_named(cotangents, given.name, device_, "cotangent"), derivative_form(given.name),
                   given.name, "cotangent");
    }
    std::map<std::string, View> adjoints;
    for (const auto& [name, place] : layout_.adjoints) adjoints[name] = place.in(workspace_);
    for (const Field& field : kernel_.program.fields()) {
      if (!is_wanted(field.name())) continue;
      check_like(adjoints[field.name()] = array_named(gradients, field.name(), device_, "gradient"),
                 derivative_form(field.name()), field.name(), "gradient");
    }
    for (const auto& [name, array] : adjoints) {
      if (std::ranges::count(cotangents, name, &Argument::name) == 0) {
        runtime::clear(array, stream_, context_);
        continue;
      }
      copy(array, array_named(cotangents, name, device_), stream_, context_);
      fold_repeats(name, array.as_real(), true);
    }
    runtime::clear(layout_.zero.in(workspace_), stream_, context_);
    for (const Adjoint::Array& array : adjoint_.arrays) seed(array, adjoints, cotangents);
    for (const Argument& parameter : runtime::parameter_arguments(kernel_.canonical, first_.params)) {
      if (std::ranges::count(adjoint_.program.ir().params, parameter.name, &ir::ParamDecl::name) > 0)
        seeds_.push_back(parameter);
    }
    for (const Adjoint::Scalar& scalar : adjoint_.scalars) {
      const auto given = std::ranges::find(cotangents, scalar.of, &Argument::name);
      const std::complex<double> value =
          given == cotangents.end()
              ? 0
              : RunResult{.reductions = {{"", std::get<Scalar>(given->value)}}}.complex("");
      seeds_.emplace_back(scalar.state, scalar.element == 0 ? value.real() : value.imag());
    }
  }

  void seed(const Adjoint::Array& array, const std::map<std::string, View>& adjoints,
            const Arguments& cotangents) {
    using enum Adjoint::Array::Role;
    if (array.role == tape) return;
    const std::string& name = array.field->name;
    if (array.role == input && !array.reversed && !kernel_.canonical.field(array.of).decl->holds_pairs)
      return seeds_.push_back(*std::ranges::find(arguments_, array.of, &Argument::name));
    if (array.role == per_cell) runtime::clear(layout_.others.at(name).in(workspace_), stream_, context_);
    if (array.role == work || array.role == per_cell)
      return put(seeds_, {name, layout_.others.at(name).in(workspace_)});
    if (array.role == per_point)
      return seeds_.push_back(from_step(*array.field, layout_.others.at(name).in(workspace_),
                                        gradient_.options.first_step, true));
    View whole = array_named(arguments_, array.of, device_);
    if (array.role == adjoint) {
      whole = adjoints.contains(array.of) ? adjoints.at(array.of)
              : std::ranges::count(cotangents, array.of, &Argument::name) > 0
                  ? array_named(cotangents, array.of, device_)
                  : View(layout_.zero.in(workspace_).data(), unpacked_type(whole.type()), whole.shape(),
                         Dims::filled(whole.rank(), 0), device_);
    }
    const View own = component_of(whole.as_real(), array.component);
    seeds_.push_back(array.reversed ? from_step(*array.field, own, 0, true) : Argument(name, own));
  }

  /// A last face that repeats the first is an output like that one, but no input.
  void fold_repeats(const std::string& name, const View& array, bool adds) {
    const Dims repeated = kernel_.canonical.field(name).repeated_faces();
    for (int axis = repeated.size() - 1; axis >= 0; --axis) {
      if (repeated[axis] == 0) continue;
      if (gradient_.options.parts && gradient_.options.parts->split()[axis] > 1)
        throw ArgumentError(fmt::format(
            "a gradient needs a split that leaves axis {} whole, since '{}' has faces there and wraps", axis,
            name));
      const std::int64_t last = array.shape()[axis] - 1;
      if (adds && last > 0)
        gradient_.sums.add(array.slice(axis, 0, 1), array.slice(axis, last, last + 1), stream_);
      runtime::clear(array.slice(axis, last, last + 1), stream_, context_);
    }
  }

  /// Adds up a profile's gradient, over the axes that it does not run along.
  void sum_cells(const Adjoint::Array& array, const Arguments& gradients) {
    const View cells = layout_.others.at(array.field->name).in(workspace_);
    Dims axes = array.profile->options.along;
    for (int axis = 0; axis < cells.rank(); ++axis) {
      if (std::ranges::count(axes, axis) == 0) axes.push_back(axis);
    }
    gradient_.sums.add(
        component_of(array_named(gradients, array.profile->name, device_).as_real(), array.component),
        cells.transposed(axes), stream_);
  }

  Scalars harvest(const Arguments& gradients) {
    for (const Adjoint::Array& array : adjoint_.arrays) {
      if (array.profile) sum_cells(array, gradients);
      if (array.role != Adjoint::Array::Role::per_point) continue;
      const std::int64_t first = gradient_.options.first_step;
      const View series = component_of(array_named(gradients, array.of, device_).as_real(), array.component);
      gradient_.sums.add(series.slice(0, first, first + gradient_.steps),
                         layout_.others.at(array.field->name).in(workspace_), stream_);
    }
    for (const Field& field : kernel_.program.fields()) {
      if (is_wanted(field.name()))
        fold_repeats(field.name(), array_named(gradients, field.name(), device_).as_real(), false);
    }
    Scalars scalars;
    for (const ir::ParamRef& param : kernel_.canonical.params) {
      if (!is_wanted(param->name)) continue;
      const Array values = Array::zeros(Type::f64, {param->options.shape.product()});
      for (const Adjoint::Scalar& scalar : adjoint_.scalars) {
        if (scalar.of == param->name)
          values.at<double>({scalar.element}) = std::get<double>(
              std::get<Scalar>(std::ranges::find(seeds_, scalar.state, &Argument::name)->value));
      }
      if (param->options.shape.size() > (param->holds_pairs ? 1 : 0)) {
        store_table(array_named(gradients, param->name, device_, "gradient").as_real(), values, *param);
      } else {
        scalars.emplace_back(param->name, param->holds_pairs ? Scalar(std::complex(values.at<double>({0}),
                                                                                   values.at<double>({1})))
                                                             : Scalar(values.at<double>({0})));
      }
    }
    return scalars;
  }

  void store_table(const View& table, const Array& values, const ir::ParamDecl& param) const {
    if (!is_float(table.type()) || table.shape() != param.options.shape)
      throw ArgumentError(
          fmt::format("the gradient for '{}' must be an array of floats with the table's shape", param.name));
    const Array own = Array::empty(table.type(), table.shape());
    for (std::int64_t i = 0; i < own.size(); ++i) {
      visit_stored_type(own.type(), [&]<class T>(T) {
        static_cast<T*>(own.data())[i] = static_cast<T>(values.at<double>({i}));
      });
    }
    copy(table, own, stream_, context_);
  }

  State& gradient_;
  const runtime::Compiled& kernel_;
  const runtime::Workspace& layout_;
  const Adjoint& adjoint_;
  Device device_;
  const Context& context_;
  const Arguments& arguments_;
  View workspace_;
  Stream stream_;
  /// The arguments as they are bound, and the parameters with the states as they are now.
  runtime::Binding first_;
  runtime::ParamBits params_;
  /// Those of the forward steps and of the adjoint.
  Arguments now_;
  Arguments seeds_;
  std::vector<Array> widened_;
};

Gradient::Gradient(const Kernel& kernel, std::int64_t steps, const Arguments& arguments,
                   const GradientOptions& options) {
  constexpr std::int64_t kMostSteps = std::int64_t{1} << 31;
  if (steps < 0 || steps > kMostSteps || std::abs(options.first_step / 2) > runtime::kFarthest)
    throw ArgumentError(
        fmt::format("cannot take the gradient of {} steps from step {}", steps, options.first_step));
  state_ = std::make_shared<State>(kernel, steps, arguments, options);
}

std::int64_t Gradient::workspace_bytes() const { return state_->layout.bytes; }

RunResult Gradient::forward(const Arguments& arguments, const Arguments& outputs, const View& workspace,
                            Stream stream) const {
  return Pass(*state_, arguments, workspace, stream).forward(outputs);
}

Scalars Gradient::backward(const Arguments& arguments, const Arguments& cotangents,
                           const Arguments& gradients, const View& workspace, Stream stream,
                           bool again) const {
  return Pass(*state_, arguments, workspace, stream).backward(cotangents, gradients, again);
}

std::string Gradient::explain() const {
  const runtime::Workspace& layout = state_->layout;
  std::int64_t again = -state_->steps;
  for (const Revolve::Action& action : state_->actions)
    again += action.kind == Revolve::Action::Kind::reverse ? 0 : action.stop - action.first;
  return fmt::format(
      "the gradient of {} steps takes {} of them again\n  tapes: {} steps of {} bytes\n  checkpoints: {} of "
      "{} bytes\n  the workspace: {} bytes\n",
      state_->steps, again, layout.plan.rows, layout.sizes.row, layout.plan.slots, layout.sizes.checkpoint,
      layout.bytes);
}

}  // namespace stencilc
