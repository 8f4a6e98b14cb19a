#pragma once

// How the partial results of reductions are kept, for generated code and for ranks.
//
// A sum of floats is binned, after Demmel and Nguyen. Bin b counts in units of 2^(50b - 1074). A value's
// digit there is what rounding it to those units adds to rounding it to the next bin's. Digits are added as
// integers, and in the end only the top bin, which the largest value decides, and one or two below it count.
// So the result depends on the values alone, and not on their order.
namespace sc_totals {

constexpr int kBinBits = 50;
constexpr int kBinCount = 42;
constexpr int kMostBins = 3;
// A bin's total is kept in two limbs, low + high * 2^25, so that it never overflows.
constexpr int kLimbBits = kBinBits / 2;

// The bins that count for values of so many bytes.
constexpr int bins_for(int bytes) { return bytes == 4 ? 2 : kMostBins; }
// The top bin of an f64 with this exponent field, and the least exponent that is too large for a bin.
constexpr int top_for(int exponent) { return exponent < 48 ? 2 : (exponent + 52) / kBinBits; }
constexpr int exponent_above(int top) { return kBinBits * top - 2; }

enum Special { kNan, kPlusInfinity, kMinusInfinity, kSpecials };

// Threads add their results to tables of words, which start at 0. A float sum's has the limbs of each bin,
// and then a word for each special value, which is not 0 if that was met. What is added to a low limb is at
// least 1, so the last that is not 0 is the top bin's. Other folds use one word.
constexpr int kFirstSpecial = 2 * kBinCount;
constexpr int kTableWords = 96;
// A reduction has several tables, so that few threads meet in one. Behind them is room for its `Sum`.
constexpr int kCpuTables = 8;
constexpr int kGpuTables = 64;
constexpr int kSumWords = 2 + 2 * kMostBins;

struct Sum {
  long long top;
  long long specials;              // A bit for each.
  long long limbs[2 * kMostBins];  // From the most significant.

  constexpr void raise(long long to) {
    for (int i = 2 * kMostBins - 1; i >= 0 && to > top; --i)
      limbs[i] = i < 2 * (to - top) ? 0 : limbs[i - 2 * (to - top)];
    top = to > top ? to : top;
  }

  constexpr void add(Sum other) {
    raise(other.top);
    other.raise(top);
    specials |= other.specials;
    for (int i = 0; i < 2 * kMostBins; ++i) limbs[i] += other.limbs[i];
  }

  // The bits of the nearest f64. Integers do the rounding, so no mode of the processor changes it.
  [[nodiscard]] constexpr unsigned long long rounded(int bins) const {
    constexpr unsigned long long kInfinity = 0x7ffULL << 52, kSign = 1ULL << 63;
    if (specials == 1 << kPlusInfinity) return kInfinity;
    if (specials == 1 << kMinusInfinity) return kInfinity | kSign;
    if (specials != 0) return kInfinity | 1ULL << 51;

    long long head = 0;
    long long tail[2 * kMostBins] = {};
    const auto carry = [&](int sign) {
      head = 0;
      for (int i = 2 * kMostBins - 1; i >= 0; --i) {
        head += i < 2 * bins ? sign * limbs[i] : 0;
        tail[i] = head & ((1 << kLimbBits) - 1);
        head >>= kLimbBits;
      }
    };
    carry(1);
    const bool negative = head < 0;
    if (negative) carry(-1);

    // The first 54 bits, the place of the last of them above 2^-1074, and whether any after them is set.
    auto bits = static_cast<unsigned long long>(head);
    long long place = kBinBits * (top + 1);
    bool rest = false;
    for (const long long limb : tail) {
      int taken = 0;
      for (int more = 16; more > 0; more /= 2)
        taken += taken + more <= kLimbBits && bits >> (54 - taken - more) == 0 ? more : 0;
      bits = bits << taken | static_cast<unsigned long long>(limb >> (kLimbBits - taken));
      rest = rest || (limb & ((1 << (kLimbBits - taken)) - 1)) != 0;
      place -= taken;
    }
    if (bits == 0) return 0;
    while (bits >> 53 == 0 && place >= 0) bits <<= 1, --place;
    bits = (bits >> 1) + (bits & 1 & (rest ? 1 : bits >> 1));
    bits = place >= 2045 ? kInfinity : bits + (static_cast<unsigned long long>(place + 1) << 52);
    return bits | (negative ? kSign : 0);
  }
};

}  // namespace sc_totals
