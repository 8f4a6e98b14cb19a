#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stencilc/each.hpp"
#include "stencilc/kernel.hpp"

/// Work on whole arrays, with the same results on the host and on a GPU. `Array::empty`, `zeros`, `to_device`
/// and `to_host` complete the set, and a `View` wraps other memory.
namespace stencilc::arrays {

/// The value must be one that the type holds; a float type rounds it.
Array full(Type type, const Dims& shape, Scalar value, const ArrayOptions& options = {});
Array ones(Type type, const Dims& shape, const ArrayOptions& options = {});
/// start + k * step, up to `stop`, which is left out. An integer type needs a whole start and step.
Array arange(Type type, Scalar start, Scalar stop, Scalar step = std::int64_t{1},
             const ArrayOptions& options = {});
/// `count` evenly spaced floats. With `endpoint` the last is exactly `stop`.
Array linspace(Type type, double start, double stop, std::int64_t count, bool endpoint = true,
               const ArrayOptions& options = {});

/// The calls below run where their arrays are. Outputs have the exact type and shape, and overlap nothing.
struct WorkOptions {
  /// GPU work is queued here.
  Stream stream;
  int threads = 0;
  Context context = Context::shared();
};

void fill(const View& array, Scalar value, const WorkOptions& options = {});

/// The rows `indices` of the first axis. Negative ones count from the end.
Array take(const View& array, const View& indices, const WorkOptions& options = {});
void take_into(const View& out, const View& array, const View& indices, const WorkOptions& options = {});

/// The array's own type, but 64 bits for sums and products of types that have fewer than 32.
Type scan_type(Type type, Fold op);
/// Running totals in `scan_type`, or in the type of `out`.
Array scan(const View& array, const ScanOptions& form = {}, const WorkOptions& options = {});
void scan_into(const View& out, const View& array, const ScanOptions& form = {},
               const WorkOptions& options = {});

/// Of all elements, as f64, i64 or u64.
Scalar reduce(Fold op, const View& array, const WorkOptions& options = {});

struct SortOptions {
  /// Order integer keys by this many low bits, read as an unsigned number.
  std::optional<int> key_bits;
  WorkOptions work;
};

/// The keys, which come first, and any payloads, all under the permutation that sorts the keys. It is stable,
/// -0.0 equals 0.0, and NaN goes last. A payload has a row of any shape for each key.
std::vector<Array> sort_by_keys(const std::vector<View>& arrays, const SortOptions& options = {});
void sort_by_keys_into(const std::vector<View>& out, const std::vector<View>& arrays,
                       const SortOptions& options = {});

/// That permutation, as i64, or as the 32- or 64-bit integers of `out`.
Array argsort(const View& keys, const SortOptions& options = {});
void argsort_into(const View& out, const View& keys, const SortOptions& options = {});

}  // namespace stencilc::arrays
