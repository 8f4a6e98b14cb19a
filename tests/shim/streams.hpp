#pragma once

#include <functional>
#include <memory>
#include <vector>

/// The driver's streams, events and graphs. Work runs at once unless it is captured. The rules of capture are
/// the strictest: the global mode, on a stream that the default one would wait for. Each call gives the
/// driver's result, and expects its lock.
namespace shim {

using Work = std::function<int()>;

struct Graph {
  std::vector<Work> nodes;
  std::vector<std::shared_ptr<void>> objects;
};

unsigned long long next_id();

struct Capture {
  unsigned long long id = next_id();
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  bool spoiled = false;
};

struct Stream {
  unsigned long long id = next_id();
  std::weak_ptr<Capture> capture;
};

struct Event {
  std::weak_ptr<Capture> capture;
};

int queue(void* stream, const Work& work);
int launch_graph(Graph* graph, void* stream);
int synchronize(void* stream);
int record_event(Event* event, void* stream);
int wait_for_event(void* stream, Event* event, unsigned flags);
int synchronize_event(Event* event);

int begin_capture(Stream* stream, int mode);
int end_capture(Stream* stream, Graph** graph);
int capture_info(void* stream, int* status, unsigned long long* id, Graph** graph, void*, void*);
int exchange_capture_mode(int* mode);
/// For a call that only a thread in the relaxed mode may make during a capture.
int check_capture_mode();

}  // namespace shim
