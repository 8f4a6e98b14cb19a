// What the files of the C API share: its handles, and the way from exceptions to statuses.
#pragma once

#include <new>

#include "stencilc/kernel.hpp"
#include "stencilc/stencilc.h"

struct stencilc_kernel {
  stencilc::Kernel kernel;
};

struct stencilc_call {
  /// A run is `paused` during its callback, which may look at the arrays and set parameters.
  enum class Phase : std::uint8_t { idle, running, paused };

  /// `action` finishes the sentence "a callback cannot".
  void refuse_during_run(const std::string& action) const;
  /// Prepares for a change that the bound kernel cannot follow. The states go on in the next one.
  void unbind(const std::string& action);
  /// Binds the arguments, unless they are bound.
  stencilc::BoundKernel& bound_kernel();

  stencilc::Kernel kernel;
  stencilc::Arguments arguments;
  stencilc::LaunchOptions launch;
  std::optional<stencilc::BoundKernel> bound;
  std::int64_t step = 0;
  stencilc::RunResult result;
  std::string explanation;
  Phase phase = Phase::idle;
};

namespace stencilc::c_api {

/// Keeps the message for `stencilc_last_error`.
stencilc_status fail(int status, std::string_view message) noexcept;

template <class Body>
stencilc_status guarded(Body body) noexcept {
  try {
    body();
    return STENCILC_OK;
  } catch (const Error& error) {
    return fail(1 + static_cast<int>(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return fail(STENCILC_DEVICE_ERROR, "the host is out of memory");
  } catch (const std::exception& error) {
    return fail(STENCILC_INTERNAL_ERROR, error.what());
  }
}

template <class T>
T* given(T* pointer, const char* what) {
  if (pointer == nullptr) throw ArgumentError(std::string("'") + what + "' is a null pointer");
  return pointer;
}

}  // namespace stencilc::c_api
