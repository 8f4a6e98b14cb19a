// The private half of the Python package. It takes plain values; stencilc/*.py gives it manners.
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <memory>
#include <mutex>

#include "bindings.hpp"

namespace stencilc::python {
namespace {

struct Warnings {
  std::mutex mutex;
  std::vector<std::string> waiting;
  std::atomic<bool> any = false;
};

Warnings& warnings() {
  static Warnings queue;
  return queue;
}

void queue_warning(std::string_view message) {
  const std::scoped_lock lock(warnings().mutex);
  warnings().waiting.emplace_back(message);
  warnings().any = true;
}

/// A warning could be turned into an error, which a program would then meet only on a cold cache.
void print_note(std::string_view message) {
  std::fputs(("stencilc: note: " + std::string(message) + "\n").c_str(), stderr);
}

/// A forked child starts its own queue, since another thread may have held the lock at the fork.
void forget_warnings() { std::construct_at(&warnings()); }

/// What a signal handler has raised during a compilation. Only the main thread runs those.
std::optional<nb::python_error>& raised_by_signal() {
  static auto* const raised = new std::optional<nb::python_error>;
  return *raised;
}

bool on_main_thread() { return syscall(SYS_gettid) == getpid(); }

bool signal_has_raised() {
  if (!on_main_thread()) return false;
  const nb::gil_scoped_acquire gil;
  if (!raised_by_signal() && PyErr_CheckSignals() != 0) {
    // A run compiles before its first step.
    if (PyObject_SetAttrString(raised_by_signal().emplace().value().ptr(), "steps_done", nb::int_(0).ptr()) !=
        0)
      PyErr_Clear();
  }
  return raised_by_signal().has_value();
}

/// Whether there was such an exception. It is then Python's current one.
bool restore_raised() {
  if (!raised_by_signal() || !on_main_thread()) return false;
  raised_by_signal()->restore();
  raised_by_signal().reset();
  return true;
}

/// Messages quote files and programs, which need not be UTF-8.
nb::object text_of(std::string_view bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

nb::object error_class(const char* name) { return nb::module_::import_("stencilc._errors").attr(name); }

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  constexpr std::array kNames = {"ProgramError",   "ArgumentError", "ScheduleError",
                                 "ToolchainError", "DeviceError",   "InternalError"};
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    if (restore_raised()) return;
    const nb::object raised =
        error_class(kNames.at(static_cast<std::size_t>(error.kind())))(text_of(error.what()));
    if (const std::optional<std::int64_t> steps = error.steps_done()) raised.attr("steps_done") = *steps;
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

}  // namespace

void issue_warnings() {
  // The tuner ends in good order when it is interrupted, and so throws nothing.
  if (restore_raised()) nb::raise_python_error();
  if (!warnings().any) return;
  std::vector<std::string> messages;
  {
    const std::scoped_lock lock(warnings().mutex);
    messages.swap(warnings().waiting);
    warnings().any = false;
  }
  for (const std::string& message : messages)
    nb::module_::import_("warnings").attr("warn")(text_of(message), error_class("StencilcWarning"));
}

void bind_context(nb::module_& module) {
  nb::class_<Context>(module, "Context")
      .def(
          "__init__",
          [](Context* self, std::string cache_dir, bool disk_cache, std::string site_cache_dir,
             const std::string& cache_size, bool trust_cache, bool cache_log,
             std::optional<bool> quick_start) {
            new (self) Context({std::move(cache_dir), disk_cache, std::move(site_cache_dir),
                                cache_size.empty() ? 0 : parse_size(cache_size), trust_cache, cache_log,
                                queue_warning, "", "", signal_has_raised, quick_start, print_note});
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("cuda_devices",
           [](const Context& self) { return without_gil([&] { return self.cuda_devices(); }); })
      .def("device_name", [](const Context& self,
                             std::string_view target) { return self.device_name(Target::parse(target)); })
      .def("describe",
           [](const Context& self, std::string_view target) { return self.describe(Target::parse(target)); })
      .def("release_scratch", &Context::release_scratch)
      .def("counters", [](const Context& self) {
        const CacheCounters cache = self.counters();
        const TableCounters tables = self.table_counters();
        return std::vector{cache.memory_hits, cache.disk_hits,    cache.misses,
                           cache.compiles,    tables.hashes,      tables.uploads,
                           tables.hits,       tables.derivations, tables.device_bytes};
      });
  module.def("version", version);
}

}  // namespace stencilc::python

NB_MODULE(_core, module) {
  using namespace stencilc::python;
  // Caches of kernels live until the interpreter ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  pthread_atfork(nullptr, nullptr, forget_warnings);
  bind_context(module);
  bind_language(module);
  bind_arrays(module);
  bind_kernels(module);
  bind_parts(module);
  bind_gradients(module);
  bind_operators(module);
  bind_frameworks(module);
}
