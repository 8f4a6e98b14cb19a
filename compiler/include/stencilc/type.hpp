#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "stencilc/error.hpp"

namespace stencilc {

/// The type of an array's elements. c64 is two f32, and c128 two f64: the real part, and then the imaginary
/// one. f16 is IEEE 754's binary16, and bf16 is bfloat16.
enum class Type : std::uint8_t {
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f32,
  f64,
  boolean,
  c64,
  c128,
  f16,
  bf16
};
/// How many types there are.
inline constexpr int kTypeCount = static_cast<int>(Type::bf16) + 1;

/// Whether it is a float of 16 bits. Those only store values.
constexpr bool is_half(Type type) { return type == Type::f16 || type == Type::bf16; }
/// Whether it is f16, bf16, f32 or f64.
constexpr bool is_float(Type type) { return type == Type::f32 || type == Type::f64 || is_half(type); }
/// Whether it is i8, i16, i32 or i64.
constexpr bool is_signed_integer(Type type) { return type <= Type::i64; }
/// Whether it is u8, u16, u32 or u64.
constexpr bool is_unsigned_integer(Type type) { return type >= Type::u8 && type <= Type::u64; }
/// Whether it is a signed or an unsigned integer. A bool is neither.
constexpr bool is_integer(Type type) { return type <= Type::u64; }
/// Whether it is c64 or c128.
constexpr bool is_complex(Type type) { return type == Type::c64 || type == Type::c128; }

/// f32 for f16 and bf16, in which their values are computed. Any other type stays as it is.
constexpr Type unpacked_type(Type type) { return is_half(type) ? Type::f32 : type; }

/// The type of a complex number's parts. A real type stays as it is.
constexpr Type part_type(Type type) {
  return type == Type::c64 ? Type::f32 : type == Type::c128 ? Type::f64 : type;
}
/// The complex type whose parts have this float type.
constexpr Type complex_type(Type part) { return part == Type::f32 ? Type::c64 : Type::c128; }

/// Bytes in one element.
constexpr int size_of(Type type) {
  if (is_integer(type)) return 1 << (static_cast<int>(type) % 4);
  if (type == Type::boolean) return 1;
  if (is_half(type)) return 2;
  return type == Type::f32 ? 4 : type == Type::c128 ? 16 : 8;
}

/// The language's spelling: "f32", "u8", "bool".
std::string_view name_of(Type type);
/// The type with this name, if there is one. It also takes the long spellings: "float32", "double", "uint8".
std::optional<Type> parse_type(std::string_view name);

/// `std::complex`, or a type like it, such as Thrust's.
template <class T>
concept Complex = requires(const T& z) {
  { z.imag() } -> std::floating_point;
  requires sizeof(T) == 2 * sizeof(z.real()) && sizeof(T) <= 16;
};

/// `Float16` or `BFloat16`, of <stencilc/half.hpp>.
template <class T>
concept HalfFloat = requires { T::kFractionBits; } && sizeof(T) == 2;

/// A C++ type that arrays can hold.
template <class T>
concept Element = (std::is_arithmetic_v<T> && sizeof(T) <= 8) || Complex<T> || HalfFloat<T>;

/// The Type that stands for the C++ type `T`.
template <Element T>
constexpr Type type_of() {
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return Type::boolean;
  } else if constexpr (Complex<T>) {
    return sizeof(T) == 8 ? Type::c64 : Type::c128;
  } else if constexpr (HalfFloat<T>) {
    return T::kFractionBits == 10 ? Type::f16 : Type::bf16;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? Type::f32 : Type::f64;
  } else {
    return static_cast<Type>(std::countr_zero(sizeof(T)) + (std::is_signed_v<T> ? 0 : 4));
  }
}

/// Calls `visitor(T{})` with the C++ type that stands for a real `type`. Throws for a complex one, and for
/// f16 and bf16.
template <class Visitor>
decltype(auto) visit_type(Type type, Visitor&& visitor) {
  switch (type) {
    case Type::i8: return visitor(std::int8_t{});
    case Type::i16: return visitor(std::int16_t{});
    case Type::i32: return visitor(std::int32_t{});
    case Type::i64: return visitor(std::int64_t{});
    case Type::u8: return visitor(std::uint8_t{});
    case Type::u16: return visitor(std::uint16_t{});
    case Type::u32: return visitor(std::uint32_t{});
    case Type::u64: return visitor(std::uint64_t{});
    case Type::f32: return visitor(float{});
    case Type::f64: return visitor(double{});
    case Type::c64:
    case Type::c128: throw ArgumentError("this takes real numbers, not " + std::string(name_of(type)));
    case Type::f16:
    case Type::bf16:
      throw ArgumentError("this takes no " + std::string(name_of(type)) + "; convert the array to f32 first");
    case Type::boolean: break;
  }
  return visitor(bool{});
}

}  // namespace stencilc
