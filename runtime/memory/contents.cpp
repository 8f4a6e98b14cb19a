// Scratch contents for benchmarks, the tuner and checks.
#include <cmath>
#include <cstring>

#include "cpu/team.hpp"
#include "memory/transfer.hpp"
#include "stencilc/half.hpp"

namespace stencilc {
namespace {

/// SplitMix64's output function.
std::uint64_t scrambled(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

bool is_dense_on_host(const View& view) {
  const View sorted = view.transposed(runtime::memory_order(view));
  return view.device() == Device::host() && sorted.strides() == dense_strides(sorted.shape());
}

}  // namespace

void fill_random(const View& array, std::uint64_t seed, const Context& context) {
  if (is_complex(array.type())) return fill_random(array.as_real(), seed, context);
  const bool direct = is_dense_on_host(array) && array.writable();
  const Array staged = direct ? Array() : Array::empty_like(array, Device::host(), context);
  const std::int64_t size = array.size();
  visit_stored_type(array.type(), [&]<class T>(T) {
    T* const values = static_cast<T*>(direct ? array.data() : staged.data());
    cpu::run_team(size > 1 << 16 ? cpu::default_threads() : 1, [&](int thread, int threads) {
      const std::uint64_t start = scrambled(seed + 1);
      const std::int64_t stop = thread + 1 == threads ? size : size / threads * (thread + 1);
      for (std::int64_t i = size / threads * thread; i < stop; ++i) {
        const std::uint64_t bits = scrambled(start + i * 0x9e3779b97f4a7c15U);
        if constexpr (is_float(type_of<T>())) {
          constexpr int kDigits = kFloatDigits<T>;
          values[i] = static_cast<T>(static_cast<double>(static_cast<std::int64_t>(bits >> (64 - kDigits))) /
                                     static_cast<double>(std::int64_t{1} << kDigits));
        } else {
          values[i] = static_cast<T>(bits >> 63);
        }
      }
    });
  });
  if (!direct) copy(array, staged, {}, context);
}

bool same_bits(const View& a, const View& b, const Context& context) {
  if (a.type() != b.type() || a.shape() != b.shape()) return false;
  if (is_complex(a.type())) return same_bits(a.as_real(), b.as_real(), context);
  const Array packed_a = is_dense_on_host(a) ? Array() : Array::copy_of(a, Device::host(), context);
  const View& first = is_dense_on_host(a) ? a : packed_a;
  const bool alike = b.device() == Device::host() && b.strides() == first.strides();
  const Array packed_b = alike ? Array() : Array::empty_like(first, Device::host(), context);
  if (!alike) copy(packed_b, b, {}, context);
  const void* const second = alike ? b.data() : packed_b.data();
  if (a.size() == 0 || std::memcmp(first.data(), second, a.size() * size_of(a.type())) == 0) return true;
  return visit_stored_type(a.type(), [&]<class T>(T) {
    const T* const values = static_cast<const T*>(first.data());
    return is_float(a.type()) &&
           std::equal(values, values + a.size(), static_cast<const T*>(second), [](T x, T y) {
             return (x == y && std::signbit(x) == std::signbit(y)) || (std::isnan(x) && std::isnan(y));
           });
  });
}

}  // namespace stencilc
