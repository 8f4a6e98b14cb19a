#include "stencilc/stencilc.h"

#include <algorithm>
#include <new>

#include "stencilc/kernel.hpp"

namespace sc = stencilc;

struct stencilc_kernel {
  sc::Kernel kernel;
};

struct stencilc_call {
  sc::Kernel kernel;
  sc::Arguments arguments;
  sc::LaunchOptions launch;
  /// Made again after a change that it cannot follow.
  std::optional<sc::BoundKernel> bound;
  std::int64_t step = 0;
  sc::RunResult result;
  std::string explanation;
};

namespace {

static_assert(STENCILC_BF16 == static_cast<int>(sc::Type::bf16) &&
              STENCILC_F32 == static_cast<int>(sc::Type::f32));
static_assert(STENCILC_INTERNAL_ERROR == 1 + static_cast<int>(sc::ErrorKind::internal));

std::array<char, 4096>& last_error() {
  thread_local std::array<char, 4096> message{};
  return message;
}

stencilc_status fail(int status, std::string_view message) noexcept {
  last_error()[message.copy(last_error().data(), last_error().size() - 1)] = '\0';
  return static_cast<stencilc_status>(status);
}

template <class Body>
stencilc_status guarded(Body body) noexcept {
  try {
    body();
    return STENCILC_OK;
  } catch (const sc::Error& error) {
    return fail(1 + static_cast<int>(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return fail(STENCILC_DEVICE_ERROR, "the host is out of memory");
  } catch (const std::exception& error) {
    return fail(STENCILC_INTERNAL_ERROR, error.what());
  }
}

template <class T>
T* given(T* pointer, const char* what) {
  if (pointer == nullptr) throw sc::ArgumentError(std::string("'") + what + "' is a null pointer");
  return pointer;
}

bool is_param(const stencilc_call& call, const std::string& name) {
  const sc::Program& program = call.kernel.program();
  if (std::ranges::count(program.params(), name, &sc::Param::name) > 0) return true;
  if (std::ranges::count(program.fields(), name, &sc::Field::name) > 0) return false;
  throw sc::ArgumentError("the program has no field or parameter '" + name + "'");
}

void keep(stencilc_call& call, const sc::Argument& argument) {
  std::erase_if(call.arguments, [&](const sc::Argument& old) { return old.name == argument.name; });
  call.arguments.push_back(argument);
}

/// The states go on in the kernel that is bound next.
void unbind(stencilc_call& call) {
  const bool has_states = call.bound && !call.kernel.program().states().empty();
  for (const auto& [name, value] : (has_states ? call.bound->run(0) : sc::RunResult()).states)
    keep(call, {name, value});
  call.bound.reset();
}

void set(stencilc_call& call, const sc::Argument& argument) {
  if (!is_param(call, argument.name)) {
    unbind(call);
  } else if (call.bound) {
    try {
      call.bound->set(argument);
    } catch (const sc::ArgumentError&) {
      // It bounds a region, or it is wrong, and binding will say so.
      unbind(call);
    }
  }
  keep(call, argument);
}

stencilc_status set_array(stencilc_call* call, const char* name, void* data, int type, int rank,
                          const std::int64_t* shape, const std::int64_t* strides, bool writable) {
  return guarded([&] {
    const bool param = is_param(*given(call, "call"), given(name, "name"));
    if (type < 0 || type >= sc::kTypeCount || rank < 1 || rank > sc::Dims::kCapacity) {
      throw sc::ArgumentError(std::string("'") + name + "' cannot have the type " + std::to_string(type) +
                              " and the rank " + std::to_string(rank));
    }
    const auto axes = static_cast<std::size_t>(rank);
    set(*call,
        {name,
         sc::View(data, static_cast<sc::Type>(type), sc::Dims(std::span(given(shape, "shape"), axes)),
                  strides != nullptr ? sc::Dims(std::span(strides, axes)) : sc::Dims(),
                  param ? sc::Device::host() : sc::Device::of(call->kernel.options().target), writable)});
  });
}

sc::BoundKernel& bound(stencilc_call* call) {
  std::optional<sc::BoundKernel>& known = given(call, "call")->bound;
  return known ? *known : known.emplace(call->kernel.bind(call->arguments, call->launch));
}

}  // namespace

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
    given(call, "call")->launch.stream = {stream};
    unbind(*call);
  });
}

stencilc_status stencilc_set_step(stencilc_call* call, int64_t step) {
  return guarded([&] { given(call, "call")->step = step; });
}

stencilc_status stencilc_get_step(const stencilc_call* call, int64_t* step) {
  return guarded([&] { *given(step, "step") = given(call, "call")->step; });
}

stencilc_status stencilc_run(stencilc_call* call, int64_t steps) {
  return guarded([&] {
    sc::BoundKernel& kernel = bound(call);
    call->result = {};
    try {
      call->result = kernel.run(steps, {.first_step = call->step});
    } catch (const sc::Error& error) {
      call->step += error.steps_done().value_or(0);
      throw;
    }
    call->step = kernel.next_step();
  });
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
  return guarded([&] { *given(value, "value") = bound(call).run(0)[given(name, "name")]; });
}

stencilc_status stencilc_complex_state(stencilc_call* call, const char* name, double* real, double* imag) {
  return guarded([&] {
    const std::complex<double> value = bound(call).run(0).complex(given(name, "name"));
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
    given(call, "call")->explanation = bound(call).explain(steps);
    *given(text, "text") = call->explanation.c_str();
  });
}
