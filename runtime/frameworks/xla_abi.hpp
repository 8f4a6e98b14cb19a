// The little that we need of the binary interface of XLA's FFI. Like CUDA's driver it is declared here, so
// that building needs no JAX. XLA adds members at the ends, and tests/frameworks compares these with jaxlib's
// header.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stencilc::xla {

/// The version that this follows. XLA refuses a handler whose version it no longer serves.
inline constexpr int kMajor = 0;
inline constexpr int kMinor = 4;

inline constexpr int kDescribeExtension = 1;
inline constexpr int kTextAttribute = 4;
inline constexpr int kInvalidArgument = 3;
inline constexpr int kInternal = 13;

enum class Element : int {
  boolean = 1,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f16,
  f32,
  f64,
  c64 = 15,
  bf16,
  c128 = 18,
};

struct Extension;

/// Most records begin with their size and a chain of extensions.
struct Head {
  std::size_t bytes = 0;
  Extension* extension = nullptr;
};

struct Version {
  Head head;
  int major;
  int minor;
};

/// What a handler says of itself when it is registered.
struct Description {
  std::size_t bytes;
  Version version;
  std::uint32_t traits;
};

struct Extension {
  std::size_t bytes;
  int kind;
  Extension* next;
  /// For kDescribeExtension.
  Description* description;
};

struct Buffer {
  Head head;
  Element element;
  void* data;
  std::int64_t rank;
  const std::int64_t* shape;
};

struct Buffers {
  Head head;
  std::int64_t count;
  const int* kinds;
  const Buffer* const* items;
};

struct Text {
  const char* data;
  std::size_t size;
};

struct Attributes {
  Head head;
  std::int64_t count;
  const int* kinds;
  const Text* const* names;
  const void* const* values;
};

struct Failure;

struct FailureRequest {
  Head head;
  const char* message;
  int code;
};

struct StreamRequest {
  Head head;
  void* context;
  void* stream;
};

struct Services {
  Head head;
  Version version;
  const void* internal;
  Failure* (*fail)(FailureRequest*);
  const void* unused[3];
  Failure* (*stream)(StreamRequest*);
};

struct Frame {
  Head head;
  const Services* services;
  void* context;
  int stage;
  Buffers operands;
  Buffers results;
  Attributes attributes;
};

}  // namespace stencilc::xla
