#include "streams.hpp"

#include <cstdint>
#include <utility>

namespace shim {
namespace {

constexpr int kCaptureUnsupported = 900;
constexpr int kCaptureInvalidated = 901;
constexpr int kCaptureIsolation = 905;
constexpr int kCaptureImplicit = 906;
constexpr int kRelaxed = 2;

/// There is one at a time.
std::shared_ptr<Capture> open_capture;
thread_local int capture_mode = 0;

bool is_default(void* stream) { return reinterpret_cast<std::uintptr_t>(stream) <= 2; }

bool is_captured(void* stream) {
  return !is_default(stream) && !static_cast<Stream*>(stream)->capture.expired();
}

int spoil(int result) {
  open_capture->spoiled = true;
  return result;
}

int check_use(void* stream) { return open_capture && is_default(stream) ? spoil(kCaptureImplicit) : 0; }

}  // namespace

unsigned long long next_id() {
  static unsigned long long count = 0;
  return ++count;
}

int queue(void* stream, const Work& work) {
  if (const int result = check_use(stream); result != 0) return result;
  if (!is_captured(stream)) return work();
  open_capture->graph->nodes.push_back(work);
  return 0;
}

int launch_graph(Graph* graph, void* stream) {
  if (is_captured(stream)) return spoil(kCaptureUnsupported);
  for (const Work& work : graph->nodes) {
    if (const int result = queue(stream, work); result != 0) return result;
  }
  return 0;
}

int synchronize(void* stream) {
  if (const int result = check_use(stream); result != 0) return result;
  return is_captured(stream) ? spoil(kCaptureUnsupported) : check_capture_mode();
}

int record_event(Event* event, void* stream) {
  event->capture = is_captured(stream) ? open_capture : nullptr;
  return check_use(stream);
}

int wait_for_event(void* stream, Event* event, unsigned /*flags*/) {
  if (const int result = check_use(stream); result != 0) return result;
  if (event->capture.expired()) return is_captured(stream) ? spoil(kCaptureIsolation) : 0;
  static_cast<Stream*>(stream)->capture = open_capture;
  return 0;
}

int synchronize_event(Event* event) {
  return event->capture.expired() ? check_capture_mode() : spoil(kCaptureUnsupported);
}

int begin_capture(Stream* stream, int /*mode*/) {
  if (open_capture) return kCaptureUnsupported;
  stream->capture = open_capture = std::make_shared<Capture>();
  return 0;
}

int end_capture(Stream* stream, Graph** graph) {
  if (!is_captured(stream)) return kCaptureUnsupported;
  const std::shared_ptr<Capture> capture = std::exchange(open_capture, nullptr);
  *graph = capture->spoiled ? nullptr : capture->graph.release();
  return capture->spoiled ? kCaptureInvalidated : 0;
}

int capture_info(void* stream, int* status, unsigned long long* id, Graph** graph, void*, void*) {
  *status = !is_captured(stream) ? 0 : open_capture->spoiled ? 2 : 1;
  if (*status != 1) return 0;
  *id = open_capture->id;
  *graph = open_capture->graph.get();
  return 0;
}

int exchange_capture_mode(int* mode) {
  std::swap(*mode, capture_mode);
  return 0;
}

int check_capture_mode() { return open_capture && capture_mode != kRelaxed ? spoil(kCaptureUnsupported) : 0; }

}  // namespace shim
