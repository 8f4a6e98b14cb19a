// XLA's way into a Computation. A call's one attribute is JSON, which python/stencilc/jax.py writes:
//   computation   the published name
//   pass        "run", "forward" or "backward"
//   arguments   the names of the first operands. Going backward, `cotangents` names the next ones.
//   results     the names of the results. A workspace comes after them, and is the last operand going
//   backward. numbers     the parameters that are constants: an integer, or the bits of one or two doubles
//   wrt, free_bytes   as in Differentiation
#include <fmt/format.h>

#include <bit>
#include <nlohmann/json.hpp>

#include "frameworks/xla_abi.hpp"
#include "stencilc/computation.hpp"

namespace stencilc {
namespace xla {
namespace {

Type element_type(Element element) {
  switch (element) {
    case Element::boolean: return Type::boolean;
    case Element::i8: return Type::i8;
    case Element::i16: return Type::i16;
    case Element::i32: return Type::i32;
    case Element::i64: return Type::i64;
    case Element::u8: return Type::u8;
    case Element::u16: return Type::u16;
    case Element::u32: return Type::u32;
    case Element::u64: return Type::u64;
    case Element::f16: return Type::f16;
    case Element::bf16: return Type::bf16;
    case Element::f32: return Type::f32;
    case Element::f64: return Type::f64;
    case Element::c64: return Type::c64;
    case Element::c128: return Type::c128;
  }
  throw ArgumentError("no field has an array's element type");
}

/// Hands out a call's operands or results in order.
class BufferReader {
 public:
  BufferReader(const Buffers& buffers, Device device, bool writable)
      : buffers_(buffers), device_(device), writable_(writable) {}

  View next() {
    if (taken_ == buffers_.count) throw ArgumentError("the call has fewer arrays than names");
    const Buffer& buffer = *buffers_.items[taken_++];
    const Dims shape(std::span(buffer.shape, static_cast<std::size_t>(buffer.rank)));
    return {buffer.data, element_type(buffer.element), shape, {}, device_, writable_};
  }

  Arguments next(const nlohmann::json& names) {
    Arguments arrays;
    for (const nlohmann::json& name : names) arrays.emplace_back(name.get<std::string>(), next());
    return arrays;
  }

 private:
  const Buffers& buffers_;
  Device device_;
  bool writable_;
  std::int64_t taken_ = 0;
};

Scalar constant_of(const nlohmann::json& number) {
  if (number.is_number_unsigned()) return number.get<std::uint64_t>();
  if (number.is_number_integer()) return number.get<std::int64_t>();
  const auto part = [&](std::size_t i) { return std::bit_cast<double>(number.at(i).get<std::uint64_t>()); };
  return number.size() == 1 ? Scalar(part(0)) : Scalar(std::complex(part(0), part(1)));
}

void execute(const Frame& frame, bool on_gpu, Stream stream) {
  if (frame.attributes.count != 1 || frame.attributes.kinds[0] != kTextAttribute)
    throw ArgumentError("the call takes one attribute, which is text");
  const auto& text = *static_cast<const Text*>(frame.attributes.values[0]);
  const auto call = nlohmann::json::parse(std::string_view(text.data, text.size));
  const Computation computation = Computation::named(call.at("computation"));
  const Device device = computation.device();
  if (on_gpu == (device == Device::host())) {
    throw ArgumentError(fmt::format("the kernel runs on {}, but JAX runs this on {}", to_string(device),
                                    on_gpu ? "a GPU" : "the CPU"));
  }
  BufferReader operands(frame.operands, device, false);
  BufferReader results(frame.results, device, true);
  Arguments arguments = operands.next(call.at("arguments"));
  for (const auto& [name, number] : call.at("numbers").items())
    arguments.emplace_back(name, constant_of(number));
  const Arguments outputs = results.next(call.at("results"));
  if (call.at("pass") == "run") return computation.run(arguments, outputs, stream);
  const Differentiation what{call.at("wrt"), call.at("free_bytes")};
  if (call.at("pass") == "forward")
    return computation.forward(what, arguments, outputs, results.next(), stream);
  const Arguments cotangents = operands.next(call.at("cotangents"));
  // The workspace is also a result, so XLA copies it if a later call needs it as it was. But where XLA
  // slices it out of a batch on a GPU, it keeps the two apart and copies nothing.
  const View stored = operands.next();
  const View workspace = results.next();
  if (stored.data() != workspace.data()) copy(workspace, stored, stream, computation.context());
  computation.backward(what, arguments, cotangents, outputs, workspace, stream, false);
}

template <bool OnGpu>
Failure* handle(Frame* frame) noexcept {
  const Services& services = *frame->services;
  if (const Extension* extension = frame->head.extension;
      extension != nullptr && extension->kind == kDescribeExtension) {
    extension->description->version = {{sizeof(Version)}, kMajor, std::min(kMinor, services.version.minor)};
    // We may wait for the stream, so XLA must not record us in a graph.
    extension->description->traits = 0;
    return nullptr;
  }
  StreamRequest request{{sizeof request}, frame->context, nullptr};
  if (Failure* const failure = OnGpu ? services.stream(&request) : nullptr) return failure;
  try {
    execute(*frame, OnGpu, {request.stream});
    return nullptr;
  } catch (const std::exception& error) {
    const bool refused = dynamic_cast<const Error*>(&error) != nullptr;
    FailureRequest failure{{sizeof failure}, error.what(), refused ? kInvalidArgument : kInternal};
    return services.fail(&failure);
  }
}

}  // namespace
}  // namespace xla

void* xla_handler(bool on_gpu) {
  return reinterpret_cast<void*>(on_gpu ? &xla::handle<true> : &xla::handle<false>);
}

}  // namespace stencilc
