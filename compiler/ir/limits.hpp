#pragma once

#include <cstddef>
#include <cstdint>

/// Past these a program is refused at once. docs/reference/language.md states them.
namespace stencilc::limits {

inline constexpr std::size_t kSourceBytes = std::size_t{4} << 20;
inline constexpr int kNesting = 200;
/// Names, numbers and symbols after loops are unrolled.
inline constexpr std::size_t kWords = 1'000'000;
/// Distinct operations after loops, lets and sums are written out.
inline constexpr std::size_t kNodes = 200'000;
inline constexpr std::size_t kAssignments = 4096;
/// Statements in `each` blocks, when unrolled.
inline constexpr std::size_t kActions = 16384;
/// The array vars of one block, at eight bytes an element.
inline constexpr std::int64_t kLocalElements = 8192;
/// Inside `each`, a loop with constant bounds is unrolled up to this many turns.
inline constexpr std::int64_t kUnrolledTurns = 64;
inline constexpr std::size_t kFunctions = 256;
/// An adjoint has one for each value that is taped, and a complex cyclic solve tapes over a hundred.
inline constexpr std::size_t kFields = 1024;
inline constexpr std::size_t kTemps = 2048;
inline constexpr std::int64_t kComponents = 1024;
inline constexpr std::int64_t kTableEntries = 1 << 16;
inline constexpr std::size_t kNameBytes = 255;
inline constexpr std::int64_t kOffset = 1 << 16;
/// Whole powers up to this one become products.
inline constexpr std::int64_t kLargestProduct = 64;
/// Steps in a pass.
inline constexpr int kDepth = 64;
/// Bits in the numerator or denominator of an exact constant.
inline constexpr std::size_t kNumberBits = 1 << 14;

}  // namespace stencilc::limits
