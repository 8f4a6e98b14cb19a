#include "stencilc/computation.hpp"

#include <fmt/format.h>

#include "frameworks/scalars.hpp"
#include "kernel_state.hpp"
#include "stencilc/gradient.hpp"

namespace stencilc {

class Computation::State {
 public:
  State(Kernel compiled, std::int64_t count, std::int64_t first, std::optional<std::int64_t> budget)
      : kernel(std::move(compiled)), steps(count), first_step(first), memory(budget) {}

  /// Arguments as kernels take them, and the host arrays that they view.
  struct Fetched {
    Arguments arguments;
    std::vector<Array> held;
  };

  [[nodiscard]] const runtime::Compiled& compiled() const { return *kernel.state().compiled; }
  [[nodiscard]] const Context& context() const { return kernel.options().context; }

  [[nodiscard]] bool is_field(const std::string& name) const {
    return std::ranges::any_of(kernel.program().ir().fields, [&](const ir::ProgramField& field) {
      return field.decl->name == name && !field.decl->is_result;
    });
  }

  /// Brings to the host all but the fields' arrays, and makes numbers of those with no axes.
  [[nodiscard]] Fetched fetched(const Arguments& given, Stream stream) const {
    Fetched own{given};
    for (Argument& argument : own.arguments) {
      const View* array = std::get_if<View>(&argument.value);
      if (array == nullptr || is_field(argument.name)) continue;
      if (capture_on(stream) != 0) {
        throw ArgumentError(
            fmt::format("this call cannot be captured in a CUDA graph, since a replay would not follow the "
                        "array for the parameter '{}'; give a number or a Table",
                        argument.name));
      }
      if (array->rank() == 0) {
        argument.value = frameworks::load_scalar(*array, stream, context());
      } else {
        argument.value = View(own.held.emplace_back(frameworks::fetch(*array, stream, context())));
      }
    }
    return own;
  }

  void store(const std::vector<std::pair<std::string, Scalar>>& values, const Arguments& arrays,
             Stream stream) const {
    for (const auto& [name, value] : values) {
      const auto target = std::ranges::find(arrays, name, &Argument::name);
      if (target == arrays.end()) throw ArgumentError(fmt::format("no array was given for '{}'", name));
      frameworks::store_scalar(*target, value, stream, context());
    }
  }

  [[nodiscard]] std::uint64_t capture_on(Stream stream) const {
    const Target& target = kernel.options().target;
    if (target.backend != Backend::cuda) return 0;
    return context().state().gpu(target.device)->capture_on(stream).value_or(cuda::Capture()).id;
  }

  /// Calls `work` with a Gradient whose spare arrays no other thread, stream or CUDA graph uses.
  template <class Work>
  auto with_gradient(const Differentiation& what, const Arguments& arguments, Stream stream,
                     const Work& work) {
    const Purpose purpose{what, form_of(arguments), stream.handle, capture_on(stream)};
    std::list<Made> taken;
    {
      const std::scoped_lock lock(mutex_);
      const auto known = std::ranges::find(recent_, purpose, &Made::purpose);
      if (known != recent_.end()) taken.splice(taken.begin(), recent_, known);
    }
    if (taken.empty()) {
      const GradientOptions options{
          .wrt = what.wrt, .memory = memory, .first_step = first_step, .free_bytes = what.free_bytes};
      taken.push_back({purpose, Gradient(kernel, steps, purpose.form, options)});
    }
    auto result = work(taken.front().gradient);
    const std::scoped_lock lock(mutex_);
    recent_.splice(recent_.begin(), taken);
    // The oldest is dropped after the lock is.
    if (recent_.size() > kRecent) taken.splice(taken.begin(), recent_, std::prev(recent_.end()));
    return result;
  }

  const Kernel kernel;
  const std::int64_t steps;
  const std::int64_t first_step;
  const std::optional<std::int64_t> memory;

 private:
  static constexpr std::size_t kRecent = 4;

  struct Purpose {
    Differentiation what;
    Arguments form;
    void* stream;
    std::uint64_t capture;

    bool operator==(const Purpose&) const = default;
  };
  struct Made {
    Purpose purpose;
    Gradient gradient;
  };

  /// What a Gradient may depend on: types, shapes and the parameters that bound a region. Strides are the
  /// declared ones, since a framework may give the two passes their arrays in different layouts.
  [[nodiscard]] Arguments form_of(const Arguments& arguments) const {
    Arguments form;
    for (const Argument& argument : arguments) {
      const std::optional<View> array = runtime::array_of(argument, Device::host());
      if (array && is_field(argument.name)) {
        const FieldOptions& field = kernel.program().ir().field(argument.name).decl->options;
        const int components = std::min(field.components.size(), array->rank());
        const Dims strides = dense_strides(array->shape(), field.layout, components);
        form.emplace_back(argument.name, View(nullptr, array->type(), array->shape(), strides));
      } else if (compiled().bounding.contains(argument.name)) {
        form.push_back(argument);
      }
    }
    return form;
  }

  system::Mutex mutex_;
  std::list<Made> recent_;
};

namespace {

Arguments with_axes(Arguments arrays) {
  std::erase_if(arrays, [](const Argument& array) { return std::get<View>(array.value).rank() == 0; });
  return arrays;
}

/// What it takes to make a computation again.
struct Published {
  Program program;
  Options options;
  std::int64_t steps = 0;
  std::int64_t first_step = 0;
  std::optional<std::int64_t> memory;
  std::weak_ptr<Computation::State> live;
  std::shared_ptr<Computation::State> made_again;
};

struct Publications {
  system::Mutex mutex;
  std::map<std::string, Published> by_name;
};

/// Never destroyed, since XLA's threads may run while the process ends.
Publications& publications() {
  static auto* const instance = new Publications;
  return *instance;
}

}  // namespace

Computation::Computation(const Kernel& kernel, std::int64_t steps, std::int64_t first_step,
                         std::optional<std::int64_t> memory)
    : state_(std::make_shared<State>(kernel, steps, first_step, memory)) {
  if (steps < 1) throw ArgumentError(fmt::format("a function takes at least one step, not {}", steps));
}

Device Computation::device() const { return Device::of(state_->kernel.options().target); }

std::int64_t Computation::free_bytes() const {
  return state_->context().state().gpu(device().index)->free_bytes();
}

std::vector<std::pair<std::string, Type>> Computation::scalars() const {
  std::vector<std::pair<std::string, Type>> found;
  for (const ir::ProgramField& field : state_->kernel.program().ir().fields) {
    const ir::FieldDecl& decl = *field.decl;
    if (!decl.is_result) continue;
    // The passes give a real reduction its type, and split a complex one.
    const Type type = is_complex(decl.options.type)
                          ? decl.options.type
                          : state_->compiled().canonical.field(decl.name).decl->options.type;
    found.emplace_back(shown_name(decl), type);
  }
  return found;
}

const Context& Computation::context() const { return state_->context(); }

bool Computation::checks_indices() const {
  return state_->compiled().regions.may_fail() &&
         state_->kernel.options().schedule.check_indices.value_or(true);
}

std::vector<std::string> Computation::lists() const {
  const runtime::Compiled& compiled = state_->compiled();
  std::vector<std::string> names;
  for (const runtime::List& list : runtime::find_lists(compiled.canonical, compiled.regions))
    names.push_back(compiled.canonical.fields[list.field].decl->name);
  return names;
}

void Computation::run(const Arguments& arguments, const Arguments& outputs, Stream stream) const {
  State::Fetched own = state_->fetched(arguments, stream);
  for (const Argument& output : with_axes(outputs)) {
    const auto given = std::ranges::find(own.arguments, output.name, &Argument::name);
    if (given == own.arguments.end()) continue;  // Binding says what is missing.
    const View& to = std::get<View>(output.value);
    const View first = runtime::array_of(*given, to.device()).value_or(View());
    if (first.data() != to.data()) copy(to, first, stream, state_->context());
    given->value = to;
  }
  const RunOptions options{.first_step = state_->first_step};
  // `run` keeps its bindings for later calls, but then does not know a Table from an array that may change.
  const RunResult result = capture_on(stream) != 0
                               ? state_->kernel.bind(own.arguments, {stream}).run(state_->steps, options)
                               : state_->kernel.run(state_->steps, own.arguments, options, {stream});
  state_->store(result.reductions, outputs, stream);
  state_->store(result.states, outputs, stream);
}

std::int64_t Computation::workspace_bytes(const Differentiation& what, const Arguments& arguments) const {
  for (const Argument& argument : arguments) {
    if (std::holds_alternative<View>(argument.value) && state_->compiled().bounding.contains(argument.name)) {
      throw ArgumentError(
          fmt::format("the parameter '{}' bounds a region, so a gradient needs it as a number or a Table, "
                      "not as an array",
                      argument.name));
    }
  }
  return state_->with_gradient(what, arguments, {},
                               [](const Gradient& gradient) { return gradient.workspace_bytes(); });
}

void Computation::forward(const Differentiation& what, const Arguments& arguments, const Arguments& outputs,
                          const View& workspace, Stream stream) const {
  const State::Fetched own = state_->fetched(arguments, stream);
  const RunResult result = state_->with_gradient(what, own.arguments, stream, [&](const Gradient& gradient) {
    return gradient.forward(own.arguments, with_axes(outputs), workspace, stream);
  });
  state_->store(result.reductions, outputs, stream);
  state_->store(result.states, outputs, stream);
}

void Computation::backward(const Differentiation& what, const Arguments& arguments,
                           const Arguments& cotangents, const Arguments& gradients, const View& workspace,
                           Stream stream, bool again) const {
  const State::Fetched own = state_->fetched(arguments, stream);
  const State::Fetched seeds = state_->fetched(cotangents, stream);
  const auto scalars = state_->with_gradient(what, own.arguments, stream, [&](const Gradient& gradient) {
    return gradient.backward(own.arguments, seeds.arguments, with_axes(gradients), workspace, stream, again);
  });
  state_->store(scalars, gradients, stream);
}

std::uint64_t Computation::capture_on(Stream stream) const { return state_->capture_on(stream); }

void Computation::publish(const std::string& name) const {
  Options options = state_->kernel.options();
  options.lazy = true;
  Published fresh{state_->kernel.program(), options,        state_->steps,
                  state_->first_step,       state_->memory, state_};
  const std::scoped_lock lock(publications().mutex);
  if (const auto [known, added] = publications().by_name.emplace(name, fresh); !added)
    std::swap(known->second, fresh);
}

Computation Computation::named(const std::string& name) {
  const std::scoped_lock lock(publications().mutex);
  const auto found = publications().by_name.find(name);
  if (found == publications().by_name.end())
    throw ArgumentError("this process has made no function of that kernel with those steps");
  Published& known = found->second;
  if (auto live = known.live.lock()) return Computation(std::move(live));
  known.live = known.made_again = std::make_shared<State>(compile(known.program, known.options), known.steps,
                                                          known.first_step, known.memory);
  return Computation(known.made_again);
}

}  // namespace stencilc
