#include "c_api.hpp"

#include <algorithm>

namespace sc = stencilc;

namespace {

using sc::c_api::given;
using sc::c_api::guarded;
using Phase = stencilc_call::Phase;

static_assert(STENCILC_BF16 == static_cast<int>(sc::Type::bf16) &&
              STENCILC_F32 == static_cast<int>(sc::Type::f32));
static_assert(STENCILC_INTERNAL_ERROR == 1 + static_cast<int>(sc::ErrorKind::internal));

std::array<char, 4096>& last_error() {
  thread_local std::array<char, 4096> message{};
  return message;
}

bool is_param(const stencilc_call& call, const std::string& name) {
  const sc::Program& program = call.kernel.program();
  if (std::ranges::count(program.params(), name, &sc::Param::name) > 0) return true;
  if (std::ranges::count(program.fields(), name, &sc::Field::name) > 0) return false;
  throw sc::ArgumentError("the program has no field or parameter '" + name + "'");
}

/// Once a parameter table has been read, the caller may reuse its memory, so a later binding gets a copy.
sc::Argument settled(const stencilc_call& call, const sc::Argument& argument) {
  const auto* const table = std::get_if<sc::View>(&argument.value);
  if (table == nullptr || !is_param(call, argument.name)) return argument;
  return {argument.name, sc::Array::copy_of(*table, sc::Device::host())};
}

void keep(stencilc_call& call, const sc::Argument& argument) {
  std::erase_if(call.arguments, [&](const sc::Argument& old) { return old.name == argument.name; });
  call.arguments.push_back(argument);
}

void set(stencilc_call& call, const sc::Argument& argument) {
  if (!is_param(call, argument.name)) {
    call.unbind("give '" + argument.name + "' another array");
  } else if (call.phase != Phase::idle) {
    call.bound_kernel().set(argument);
  } else if (call.bound) {
    try {
      call.bound->set(argument);
    } catch (const sc::ArgumentError&) {
      // It bounds a region, or it is wrong, and binding will say so.
      call.unbind("set '" + argument.name + "'");
    }
  }
  keep(call, call.bound ? settled(call, argument) : argument);
}

stencilc_status set_array(stencilc_call* call, const char* name, void* data, int type, int rank,
                          const std::int64_t* shape, const std::int64_t* strides, bool writable) {
  return guarded([&] {
    const bool param = is_param(*given(call, "call"), given(name, "name"));
    if (type < 0 || type >= sc::kTypeCount) {
      throw sc::ArgumentError(std::string("the value for '") + name +
                              "' is not made of whole elements of a type that stencilc takes; a Fortran "
                              "logical needs the kind c_bool");
    }
    if (rank < 1 || rank > sc::Dims::kCapacity)
      throw sc::ArgumentError(std::string("'") + name + "' cannot have " + std::to_string(rank) + " axes");
    const auto axes = static_cast<std::size_t>(rank);
    set(*call,
        {name,
         sc::View(data, static_cast<sc::Type>(type), sc::Dims(std::span(given(shape, "shape"), axes)),
                  strides != nullptr ? sc::Dims(std::span(strides, axes)) : sc::Dims(),
                  param ? sc::Device::host() : sc::Device::of(call->kernel.options().target), writable)});
  });
}

/// Calls one of the user's functions, and returns whether the run goes on.
bool ask(stencilc_call& call, Phase phase, stencilc_callback function, std::int64_t steps_done, void* user) {
  call.phase = phase;
  const bool going = function(steps_done, user) == 0;
  call.phase = Phase::running;
  return going;
}

void run(stencilc_call& call, std::int64_t steps, const stencilc_run_options& asked) {
  call.refuse_during_run("start another run");
  call.result = {};
  const std::int64_t first = call.step;
  sc::RunOptions options{.first_step = first, .every = asked.every};
  const auto read_options = [&] {
    if (asked.callback != nullptr && asked.every < 1)
      throw sc::ArgumentError("a callback needs a positive 'every', not " + std::to_string(asked.every));
    if (asked.until != nullptr) options.until = sc::Until::parse(asked.until);
  };
  // The other ranks would wait for one that has left with an error.
  call.launch.parts ? call.launch.parts->communicator().together(read_options) : read_options();
  sc::BoundKernel& kernel = call.bound_kernel();
  if (asked.callback != nullptr) {
    options.callback = [&](std::int64_t done) {
      call.step = first + done;
      call.result = kernel.latest();
      return ask(call, Phase::paused, asked.callback, done, asked.user);
    };
  }
  if (asked.progress != nullptr)
    options.progress = [&](std::int64_t done) {
      return ask(call, Phase::running, asked.progress, done, asked.user);
    };
  call.phase = Phase::running;
  try {
    call.result = kernel.run(steps, options);
  } catch (const sc::Error& error) {
    call.phase = Phase::idle;
    call.result = {.steps = error.steps_done().value_or(call.step - first)};
    call.step = first + call.result.steps;
    throw;
  } catch (...) {
    call.phase = Phase::idle;
    throw;
  }
  call.phase = Phase::idle;
  call.step = kernel.next_step();
}

}  // namespace

stencilc_status sc::c_api::fail(int status, std::string_view message) noexcept {
  last_error()[message.copy(last_error().data(), last_error().size() - 1)] = '\0';
  return static_cast<stencilc_status>(status);
}

void stencilc_call::refuse_during_run(const std::string& action) const {
  if (phase != Phase::idle) throw sc::ArgumentError("a callback cannot " + action + "; stop the run first");
}

void stencilc_call::unbind(const std::string& action) {
  refuse_during_run(action);
  for (const auto& [name, value] : (bound ? bound->latest() : sc::RunResult()).states)
    keep(*this, {name, value});
  bound.reset();
}

sc::BoundKernel& stencilc_call::bound_kernel() {
  if (phase == Phase::running)
    throw sc::ArgumentError(
        "'progress' is called while steps are under way, so it cannot use the call; a 'callback' can");
  if (bound) return *bound;
  bound.emplace(kernel.bind(arguments, launch));
  for (sc::Argument& argument : arguments) argument = settled(*this, argument);
  return *bound;
}

const char* stencilc_version() { return sc::version().data(); }

const char* stencilc_last_error() { return last_error().data(); }

stencilc_status stencilc_compile(const char* text, const stencilc_options* options,
                                 stencilc_kernel** kernel) {
  return guarded([&] {
    *given(kernel, "kernel") = nullptr;
    const stencilc_options asked = options != nullptr ? *options : stencilc_options{};
    sc::Options own{
        .threads = static_cast<int>(std::clamp<std::int64_t>(asked.threads, INT32_MIN, INT32_MAX)),
        .lazy = true,
        .flush_subnormals = asked.flush_subnormals != 0};
    if (asked.target != nullptr) own.target = sc::Target::parse(asked.target);
    if (asked.math != nullptr) own.math = sc::parse_math(asked.math);
    if (asked.schedule != nullptr) own.schedule = sc::Schedule::parse(asked.schedule);
    *kernel = new stencilc_kernel{sc::compile(given(text, "text"), own)};
  });
}

void stencilc_kernel_free(stencilc_kernel* kernel) { delete kernel; }

stencilc_status stencilc_call_new(const stencilc_kernel* kernel, stencilc_call** call) {
  return guarded([&] {
    *given(call, "call") = nullptr;
    *call = new stencilc_call{given(kernel, "kernel")->kernel};
  });
}

void stencilc_call_free(stencilc_call* call) { delete call; }

stencilc_status stencilc_set_array(stencilc_call* call, const char* name, void* data, int type, int rank,
                                   const int64_t* shape, const int64_t* strides) {
  return set_array(call, name, data, type, rank, shape, strides, true);
}

stencilc_status stencilc_set_const_array(stencilc_call* call, const char* name, const void* data, int type,
                                         int rank, const int64_t* shape, const int64_t* strides) {
  return set_array(call, name, const_cast<void*>(data), type, rank, shape, strides, false);
}

stencilc_status stencilc_set_real(stencilc_call* call, const char* name, double value) {
  return guarded([&] { set(*given(call, "call"), {given(name, "name"), value}); });
}

stencilc_status stencilc_set_integer(stencilc_call* call, const char* name, int64_t value) {
  return guarded([&] { set(*given(call, "call"), {given(name, "name"), value}); });
}

stencilc_status stencilc_set_complex(stencilc_call* call, const char* name, double real, double imag) {
  return guarded([&] { set(*given(call, "call"), {given(name, "name"), std::complex(real, imag)}); });
}

stencilc_status stencilc_set_stream(stencilc_call* call, void* stream) {
  return guarded([&] {
    given(call, "call")->unbind("change the stream");
    call->launch.stream = {stream};
  });
}

stencilc_status stencilc_set_step(stencilc_call* call, int64_t step) {
  return guarded([&] {
    given(call, "call")->refuse_during_run("set the step");
    call->step = step;
  });
}

stencilc_status stencilc_get_step(const stencilc_call* call, int64_t* step) {
  return guarded([&] { *given(step, "step") = given(call, "call")->step; });
}

stencilc_status stencilc_run(stencilc_call* call, int64_t steps) {
  return stencilc_run_with(call, steps, nullptr, nullptr);
}

stencilc_status stencilc_run_with(stencilc_call* call, int64_t steps, const stencilc_run_options* options,
                                  stencilc_run_result* result) {
  const stencilc_status status = guarded(
      [&] { run(*given(call, "call"), steps, options != nullptr ? *options : stencilc_run_options{}); });
  if (result != nullptr && call != nullptr) *result = {call->result.steps, call->result.reached ? 1 : 0};
  return status;
}

stencilc_status stencilc_reduction(const stencilc_call* call, const char* name, double* value) {
  return guarded([&] { *given(value, "value") = given(call, "call")->result[given(name, "name")]; });
}

stencilc_status stencilc_complex_reduction(const stencilc_call* call, const char* name, double* real,
                                           double* imag) {
  return guarded([&] {
    const std::complex<double> value = given(call, "call")->result.complex(given(name, "name"));
    *given(real, "real") = value.real();
    *given(imag, "imag") = value.imag();
  });
}

stencilc_status stencilc_state(stencilc_call* call, const char* name, double* value) {
  return guarded(
      [&] { *given(value, "value") = given(call, "call")->bound_kernel().latest()[given(name, "name")]; });
}

stencilc_status stencilc_complex_state(stencilc_call* call, const char* name, double* real, double* imag) {
  return guarded([&] {
    const std::complex<double> value =
        given(call, "call")->bound_kernel().latest().complex(given(name, "name"));
    *given(real, "real") = value.real();
    *given(imag, "imag") = value.imag();
  });
}

stencilc_status stencilc_synchronize(stencilc_call* call) {
  return guarded([&] {
    const sc::Options& options = given(call, "call")->kernel.options();
    sc::synchronize(sc::Device::of(options.target), call->launch.stream, options.context);
  });
}

stencilc_status stencilc_explain(stencilc_call* call, int64_t steps, const char** text) {
  return guarded([&] {
    given(call, "call")->refuse_during_run("explain a run");
    call->explanation = call->bound_kernel().explain(steps);
    *given(text, "text") = call->explanation.c_str();
  });
}
