#pragma once

namespace sc_abi {

constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;

// One pass of a radix sort. The keys are cut into parts, which are counted and then moved.
struct Sort {
  const void* keys;
  void* sorted_keys;   // Null if they are not wanted.
  const void* values;  // Null for the keys' positions.
  void* sorted_values;
  void* counts;  // For each digit, one for each part.
  long long size;
  long long parts;
  int shift;
  unsigned mask;
};

}  // namespace sc_abi
