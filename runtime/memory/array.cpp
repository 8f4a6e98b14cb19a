#include <fmt/format.h>
#include <sys/mman.h>

#include <atomic>
#include <cstring>

#include "context_state.hpp"
#include "cpu/team.hpp"
#include "memory/overlap.hpp"
#include "memory/transfer.hpp"

namespace stencilc {

struct Array::Storage {
  Context context;
  std::shared_ptr<void> memory;
};

namespace {

constexpr std::size_t kLine = 64;
constexpr std::size_t kHugePage = std::size_t{2} << 20;

/// Large arrays are fresh pages: they are zero, and belong to the thread that first touches them.
bool is_mapped(std::size_t bytes) { return bytes >= kHugePage; }

std::shared_ptr<void> allocate_host(std::size_t bytes) {
  if (!is_mapped(bytes)) {
    return {::operator new(bytes, std::align_val_t(kLine)),
            [](void* data) { ::operator delete(data, std::align_val_t(kLine)); }};
  }
  // Arrays that start at the same place in their pages fight over the same cache sets.
  static std::atomic<std::size_t> count = 0;
  const std::size_t stagger = count++ % 16 * 137 * kLine;
  const std::size_t length = bytes + stagger;
  void* pages = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED)
    throw DeviceError(fmt::format("the host has no memory for an array of {} bytes", bytes));
  madvise(pages, length, MADV_HUGEPAGE);
  return {static_cast<char*>(pages) + stagger, [pages, length](void*) { munmap(pages, length); }};
}

std::shared_ptr<void> allocate_on(Device device, std::size_t bytes, const Context& context) {
  if (device == Device::host()) return allocate_host(bytes);
  const auto gpu = context.state().gpu(device.index);
  try {
    return gpu->allocate(bytes);
  } catch (const DeviceError&) {
    context.release_scratch();
    return gpu->allocate(bytes);
  }
}

Dims strides_like(const View& model) {
  const Dims order = runtime::memory_order(model);
  const Dims sorted = dense_strides(model.transposed(order).shape());
  Dims strides = sorted;
  for (int i = 0; i < order.size(); ++i) strides[static_cast<int>(order[i])] = sorted[i];
  return strides;
}

bool same_layout(const Dims& shape, const Dims& a, const Dims& b) {
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && a[axis] != b[axis]) return false;
  }
  return true;
}

std::pair<Dims, Dims> ghost_layers(const View& array, const std::vector<Sides<std::int64_t>>& layers,
                                   int component_axes) {
  const int rank = array.rank() - component_axes;
  if (component_axes < 0 || rank < 1 || (layers.size() != 1 && std::ssize(layers) != rank)) {
    throw ArgumentError(
        fmt::format("ghost layers for {} axes do not suit an array of shape {} with {} component axes",
                    layers.size(), to_string(array.shape()), component_axes));
  }
  std::pair<Dims, Dims> sides;
  for (int axis = 0; axis < rank; ++axis) {
    const auto& [low, high] = layers[layers.size() == 1 ? 0 : axis];
    if (std::min(low, high) < 0 || std::max(low, high) > INT32_MAX) {
      throw ArgumentError(fmt::format("there cannot be ({}, {}) ghost layers", low, high));
    }
    sides.first.push_back(low);
    sides.second.push_back(high);
  }
  return sides;
}

}  // namespace

Array Array::allocate(Type type, const Dims& shape, const Dims& strides, Device device,
                      const Context& context) {
  const View form(nullptr, type, shape, strides, device);
  const std::size_t bytes = form.size() * size_of(type);
  Array array;
  array.storage_ = std::make_shared<Storage>(Storage{context, allocate_on(device, bytes, context)});
  static_cast<View&>(array) = View(array.storage_->memory.get(), type, shape, strides, device);
  return array;
}

Array Array::empty(Type type, const Dims& shape, const ArrayOptions& options) {
  if (options.component_axes < 0 || options.component_axes > shape.size()) {
    throw ArgumentError(
        fmt::format("the shape {} cannot have {} component axes", to_string(shape), options.component_axes));
  }
  return allocate(type, shape, dense_strides(shape, options.layout, options.component_axes), options.device,
                  options.context);
}

Array Array::zeros(Type type, const Dims& shape, const ArrayOptions& options) {
  Array array = empty(type, shape, options);
  const std::size_t bytes = array.size() * size_of(type);
  if (options.device != Device::host()) {
    const OwnedStream aside(options.device, options.context);
    options.context.state().gpu(options.device.index)->zero(array.data(), bytes, aside);
    synchronize(options.device, aside, options.context);
  } else if (!is_mapped(bytes)) {
    std::memset(array.data(), 0, bytes);
  }
  return array;
}

Array Array::pooled(Type type, const Dims& shape, Device device, Stream stream, bool stream_lasts,
                    const Context& context) {
  const std::size_t bytes = View(nullptr, type, shape).size() * size_of(type);
  runtime::Pool& pool = context.state().pool();
  const auto gpu = device == Device::host() ? nullptr : context.state().gpu(device.index);
  const std::optional<cuda::StreamId> id = gpu ? gpu->identify(stream) : std::nullopt;
  const bool captured = gpu && !id && gpu->capture_on(stream);
  std::optional<runtime::Pool::Piece> piece = captured ? std::nullopt : pool.take(device, bytes, id);
  if (piece && gpu && !(id && piece->stream == id)) gpu->wait(piece->idle, stream);
  if (!piece) piece = {device, bytes, allocate_on(device, bytes, context)};
  piece->stream = id;
  piece->idle = {};
  void* const data = piece->memory.get();
  auto give_back = [&pool, gpu, stream, stream_lasts, own = std::move(*piece)](void*) mutable {
    try {
      if (gpu && stream_lasts && !gpu->capture_on(stream)) own.idle = gpu->mark(stream);
      if (!gpu || own.stream || own.idle.handle) pool.give(std::move(own));
    } catch (const DeviceError&) {  // The device is gone, so the memory is freed and not kept.
    }
  };
  Array array;
  array.storage_ =
      std::make_shared<Storage>(Storage{context, std::shared_ptr<void>(data, std::move(give_back))});
  static_cast<View&>(array) = View(data, type, shape, {}, device);
  return array;
}

Array Array::scratch(Type type, const Dims& shape, Device device, Stream stream, const Context& context) {
  return pooled(type, shape, device, stream, true, context);
}

Array Array::for_stream(Type type, const Dims& shape, Device device, Stream stream, const Context& context) {
  if (device == Device::host()) return empty(type, shape, {.context = context});
  return pooled(type, shape, device, stream, false, context);
}

OwnedStream::OwnedStream(Device device, const Context& context) {
  if (device != Device::host()) held_ = context.state().gpu(device.index)->make_stream();
  handle = held_.get();
}

Array Array::for_field(const Field& field, const Dims& spatial_shape, Device device, const Context& context) {
  const FieldOptions& options = field.options();
  const Dims& shape = options.shape.empty() ? spatial_shape : options.shape;
  if (shape.size() != options.rank) {
    throw ArgumentError(fmt::format("'{}' is {}D, so it cannot have the shape {}", field.name(), options.rank,
                                    to_string(shape)));
  }
  const Dims full = shape.concat(options.components);
  if (options.strides.empty() || full.product() == 0) {
    return zeros(options.type, full, {device, options.layout, options.components.size(), context});
  }
  const View form(nullptr, options.type, full, options.strides);
  std::int64_t first = 0;
  for (int axis = 0; axis < full.size(); ++axis)
    first -= std::min<std::int64_t>(options.strides[axis], 0) * (full[axis] - 1);
  const auto bytes = static_cast<std::int64_t>(runtime::span_bytes(form));
  Array array = zeros(Type::u8, {bytes}, {.device = device, .context = context});
  static_cast<View&>(array) = View(static_cast<char*>(array.data()) + first * size_of(options.type),
                                   options.type, full, options.strides, device);
  return array;
}

Array Array::empty_like(const View& model, Device device, const Context& context) {
  return allocate(model.type(), model.shape(), strides_like(model), device, context);
}

Array Array::copy_of(const View& source, Device device, const Context& context) {
  Array array = empty_like(source, device, context);
  // An upload waits for no other work, and using the default stream could spoil a graph capture.
  const OwnedStream stream(source.device() == Device::host() ? device : Device::host(), context);
  copy(array, source, stream, context);
  synchronize(device, stream, context);
  return array;
}

Context Array::owning_context() const { return storage_ ? storage_->context : Context::shared(); }

void copy(const View& to, const View& from, Stream stream, const Context& context) {
  if (to.type() != from.type() || to.shape() != from.shape()) {
    throw ArgumentError(fmt::format("cannot copy {} of shape {} to {} of shape {}", name_of(from.type()),
                                    to_string(from.shape()), name_of(to.type()), to_string(to.shape())));
  }
  if (to.size() == 0) return;
  if (to.data() == nullptr || from.data() == nullptr)
    throw ArgumentError("cannot copy an array that has no memory");
  if (!to.writable()) throw ArgumentError("cannot copy to a read-only array");
  if (overlap(to, from) || runtime::overlaps_itself(to)) {
    throw ArgumentError("cannot copy to an array that overlaps its source or itself");
  }
  if (to.device() == from.device()) {
    runtime::Transfer(runtime::Transfer::Kind::copy, to, from, cpu::default_threads(), context)(stream);
    return;
  }
  const Device device = from.device() == Device::host() ? to.device() : from.device();
  const auto gpu = context.state().gpu(device.index);
  if (from.device() == Device::host() && gpu->capture_on(stream)) {
    // The values may be gone when the graph is replayed, so it gets a copy of its own.
    copy(to, Array::copy_of(from, device, context), stream, context);
    return;
  }
  gpu->refuse_capture(stream, "it waits for a result");
  // Only dense blocks cross between devices; each side rearranges its own.
  const Dims dense = strides_like(from);
  if (!same_layout(from.shape(), from.strides(), dense)) {
    const Array packed = Array::empty_like(from, from.device(), context);
    copy(packed, from, stream, context);
    copy(to, packed, stream, context);
  } else if (!same_layout(to.shape(), to.strides(), dense)) {
    const Array packed = Array::empty_like(from, to.device(), context);
    copy(packed, from, stream, context);
    copy(to, packed, stream, context);
    synchronize(to.device(), stream, context);
  } else {
    gpu->copy(to.data(), from.data(), to.size() * size_of(to.type()), stream);
    synchronize(device, stream, context);
  }
}

void synchronize(Device device, Stream stream, const Context& context) {
  if (device != Device::host()) context.state().gpu(device.index)->synchronize(stream);
}

void order_streams(Device device, Stream earlier, Stream later, const Context& context) {
  if (device == Device::host() || earlier.handle == later.handle) return;
  context.state().gpu(device.index)->order(earlier, later);
}

bool is_capturing(Device device, Stream stream, const Context& context) {
  return device != Device::host() && context.state().gpu(device.index)->capture_on(stream);
}

Field field_like(std::string name, const View& array, int component_axes) {
  const int rank = array.rank() - component_axes;
  if (component_axes < 0 || rank < 1) {
    throw ArgumentError(fmt::format("an array of shape {} cannot be a field with {} component axes",
                                    to_string(array.shape()), component_axes));
  }
  return {std::move(name),
          {.type = array.type(),
           .shape = array.shape().sub(0, rank),
           .components = array.shape().sub(rank, array.rank()),
           .strides = array.strides()}};
}

Array add_ghost_layers(const View& array, const std::vector<Sides<std::int64_t>>& layers, int component_axes,
                       const Context& context) {
  const auto [low, high] = ghost_layers(array, layers, component_axes);
  Dims shape = array.shape();
  for (int axis = 0; axis < low.size(); ++axis) shape[axis] += low[axis] + high[axis];
  const Dims order = runtime::memory_order(array);
  const Layout layout = order.back() == array.rank() - 1 ? Layout::c
                        : order.back() == 0              ? Layout::f
                                                         : Layout::soa;
  Array padded = Array::zeros(array.type(), shape, {array.device(), layout, component_axes, context});
  copy(remove_ghost_layers(padded, layers, component_axes), array, {}, context);
  synchronize(array.device(), {}, context);
  return padded;
}

View remove_ghost_layers(const View& array, const std::vector<Sides<std::int64_t>>& layers,
                         int component_axes) {
  auto [low, high] = ghost_layers(array, layers, component_axes);
  for (int axis = 0; axis < low.size(); ++axis) {
    if (low[axis] + high[axis] > array.shape()[axis]) {
      throw ArgumentError(fmt::format("axis {} has {} cells, too few for ({}, {}) ghost layers", axis,
                                      array.shape()[axis], low[axis], high[axis]));
    }
    high[axis] = array.shape()[axis] - high[axis];
  }
  return array.box(low, high);
}

}  // namespace stencilc
