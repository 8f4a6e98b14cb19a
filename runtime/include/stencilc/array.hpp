#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "stencilc/context.hpp"
#include "stencilc/dims.hpp"
#include "stencilc/region.hpp"
#include "stencilc/type.hpp"

namespace stencilc {

/// Where memory lives.
struct Device {
  /// The host's memory, or a GPU's.
  enum class Kind : std::uint8_t { host, cuda };

  Kind kind = Kind::host;
  /// The number of the GPU.
  int index = 0;

  /// The host's memory.
  static Device host() { return {}; }
  /// The memory of one GPU.
  static Device cuda(int index = 0) { return {Kind::cuda, index}; }
  /// Where the arrays of a kernel for `target` must live.
  static Device of(const Target& target) {
    return target.backend == Backend::cuda ? cuda(target.device) : host();
  }
  bool operator==(const Device&) const = default;
};

/// "host" or "cuda:0".
std::string to_string(const Device& device);

/// A `cudaStream_t` or `CUstream`. The default is CUDA's legacy default stream.
struct Stream {
  void* handle = nullptr;
};

/// A stream of its own on a GPU, which does not wait for the default one. On the host it is nothing.
class OwnedStream : public Stream {
 public:
  explicit OwnedStream(Device device, const Context& context = Context::shared());

 private:
  std::shared_ptr<void> held_;
};

/// Strided memory that someone else owns. Strides count elements and may be negative.
class View {
 public:
  View() = default;
  /// A view of elements of `type` at `data`. Without strides, the array is dense in C order.
  View(void* data, Type type, const Dims& shape, const Dims& strides = {}, Device device = {},
       bool writable = true);
  /// A pointer to const gives a view that kernels refuse to write.
  template <Element T>
  View(T* data, const Dims& shape, const Dims& strides = {}, Device device = {})
      : View(const_cast<std::remove_const_t<T>*>(data), type_of<T>(), shape, strides, device,
             !std::is_const_v<T>) {}

  /// The address of the element whose indices are all 0.
  [[nodiscard]] void* data() const { return data_; }
  [[nodiscard]] Type type() const { return type_; }
  /// The number of axes, components included.
  [[nodiscard]] int rank() const { return shape_.size(); }
  [[nodiscard]] const Dims& shape() const { return shape_; }
  /// In elements, not bytes.
  [[nodiscard]] const Dims& strides() const { return strides_; }
  [[nodiscard]] Device device() const { return device_; }
  /// Whether a kernel may write it.
  [[nodiscard]] bool writable() const { return writable_; }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const { return shape_.product(); }

  /// Every `step`th plane of [start, stop) along an axis. Negative axes and bounds count from the end.
  [[nodiscard]] View slice(int axis, std::int64_t start, std::int64_t stop, std::int64_t step = 1) const;
  /// The box [low, high) of the leading axes.
  [[nodiscard]] View box(const Dims& low, const Dims& high) const;
  /// The same elements, with one axis reversed.
  [[nodiscard]] View flipped(int axis) const;
  /// Axis i of the result is axis `order[i]` of this view.
  [[nodiscard]] View transposed(const Dims& order) const;

  /// The same memory. A complex array gets one more axis, last, with its real and imaginary parts.
  [[nodiscard]] View as_real() const;

  /// The same elements, as a view that kernels refuse to write.
  [[nodiscard]] View read_only() const { return {data_, type_, shape_, strides_, device_, false}; }

  /// An element of a host view. The type and the index are checked.
  template <Element T>
  [[nodiscard]] T& at(const Dims& index) const {
    return *static_cast<T*>(checked_address(type_of<T>(), index));
  }

  bool operator==(const View&) const = default;

 private:
  [[nodiscard]] void* checked_address(Type type, const Dims& index) const;

  void* data_ = nullptr;
  Dims shape_;
  Dims strides_;
  Device device_;
  Type type_ = Type::f64;
  bool writable_ = true;
};

/// Where a new array lives, and how it is laid out.
struct ArrayOptions {
  Device device;
  Layout layout = Layout::c;
  /// How many of the last axes are components, for `layout`.
  int component_axes = 0;
  Context context = Context::shared();
};

/// A view that owns its memory, on the host or a GPU. Copies share the memory.
class Array : public View {
 public:
  Array() = default;
  /// A dense array whose values are not set.
  static Array empty(Type type, const Dims& shape, const ArrayOptions& options = {});
  /// A dense array of zeros.
  static Array zeros(Type type, const Dims& shape, const ArrayOptions& options = {});
  /// Working memory in C order, for work on `stream`, which must outlive it. When the array is dropped the
  /// context keeps the memory for the next one, and nothing waits.
  static Array scratch(Type type, const Dims& shape, Device device, Stream stream = {},
                       const Context& context = Context::shared());
  /// Memory in C order that only work on `stream` uses. The stream need not outlive it. On a GPU, dropping it
  /// waits for nothing: later work on that stream gets it again.
  static Array for_stream(Type type, const Dims& shape, Device device, Stream stream = {},
                          const Context& context = Context::shared());
  /// Zeros with the field's type, components and layout. A fixed field needs no `spatial_shape`.
  static Array for_field(const Field& field, const Dims& spatial_shape = {}, Device device = {},
                         const Context& context = Context::shared());
  /// A dense array with the type and shape of `model`, and its axes in the same order in memory.
  static Array empty_like(const View& model, Device device, const Context& context = Context::shared());
  /// A dense copy on `device`, with the axes in the same order in memory. Waits for the copy.
  static Array copy_of(const View& source, Device device, const Context& context = Context::shared());

  /// A dense copy on the host. Waits for the copy.
  [[nodiscard]] Array to_host() const { return copy_of(*this, Device::host(), owning_context()); }
  /// A dense copy on a GPU. Waits for the copy.
  [[nodiscard]] Array to_device(int index = 0) const {
    return copy_of(*this, Device::cuda(index), owning_context());
  }

  struct Storage;

 private:
  friend struct Argument;

  static Array allocate(Type type, const Dims& shape, const Dims& strides, Device device,
                        const Context& context);
  static Array pooled(Type type, const Dims& shape, Device device, Stream stream, bool stream_lasts,
                      const Context& context);
  [[nodiscard]] Context owning_context() const;

  std::shared_ptr<Storage> storage_;
};

/// Copies between views of one type and shape, with any strides, on any devices. They must not
/// overlap. A copy within one GPU is queued on `stream`; any other is complete on return.
void copy(const View& to, const View& from, Stream stream = {}, const Context& context = Context::shared());

/// Fills an array with seeded pseudo-random values: floats in [0, 1), and 0 or 1 for other types.
void fill_random(const View& array, std::uint64_t seed, const Context& context = Context::shared());

/// Whether two arrays of one type and shape have the same bits. Any NaN matches any other.
bool same_bits(const View& a, const View& b, const Context& context = Context::shared());

/// Waits for the work queued on a stream. Does nothing for the host.
void synchronize(Device device, Stream stream = {}, const Context& context = Context::shared());

/// Makes the work that is queued on `later` from now on wait for what is queued on `earlier` so far.
/// A graph that is being captured waits for nothing outside it.
void order_streams(Device device, Stream earlier, Stream later, const Context& context = Context::shared());

/// Whether the work queued on a stream goes into a CUDA graph, and is not run.
bool is_capturing(Device device, Stream stream, const Context& context = Context::shared());

/// Whether two views have a byte in common. Exact for slices, planes and interleaved components of
/// one array; true when a contrived layout makes the search too long.
bool overlap(const View& a, const View& b);

/// A field with the type, shape and strides of an array, whose last `component_axes` are components.
Field field_like(std::string name, const View& array, int component_axes = 0);

/// A copy of `array` inside zeroed ghost layers: one entry for all spatial axes, or one for each.
Array add_ghost_layers(const View& array, const std::vector<Sides<std::int64_t>>& layers,
                       int component_axes = 0, const Context& context = Context::shared());
/// The part of `array` inside its ghost layers. Nothing is copied.
View remove_ghost_layers(const View& array, const std::vector<Sides<std::int64_t>>& layers,
                         int component_axes = 0);

}  // namespace stencilc
