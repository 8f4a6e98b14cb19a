#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stencilc/each.hpp"
#include "stencilc/kernel.hpp"

/// Work on whole arrays, with the same results on the host and on a GPU. `Array::empty`, `zeros`, `to_device`
/// and `to_host` complete the set, and a `View` wraps other memory.
namespace stencilc::arrays {

/// An array whose elements are all `value`. That must be one that the type holds; a float type rounds it.
Array full(Type type, const Dims& shape, Scalar value, const ArrayOptions& options = {});
/// An array of ones.
Array ones(Type type, const Dims& shape, const ArrayOptions& options = {});
/// start + k * step, up to `stop`, which is left out. An integer type needs a whole start and step.
Array arange(Type type, Scalar start, Scalar stop, Scalar step = std::int64_t{1},
             const ArrayOptions& options = {});
/// `count` evenly spaced floats. With `endpoint` the last is exactly `stop`.
Array linspace(Type type, double start, double stop, std::int64_t count, bool endpoint = true,
               const ArrayOptions& options = {});

/// How work on arrays is run. It runs where its arrays are. Outputs must have the exact type and shape, and
/// overlap nothing.
struct WorkOptions {
  /// GPU work is queued here.
  Stream stream;
  /// CPU threads. 0 means OMP_NUM_THREADS, else the cores that the process may use.
  int threads = 0;
  Context context = Context::shared();
};

/// Sets every element to `value`.
void fill(const View& array, Scalar value, const WorkOptions& options = {});

/// The rows `indices` of the first axis. Negative ones count from the end.
Array take(const View& array, const View& indices, const WorkOptions& options = {});
/// As `take`, into the caller's array.
void take_into(const View& out, const View& array, const View& indices, const WorkOptions& options = {});

/// The type of a scan's result: the array's own, but 64 bits for sums and products of types that have fewer
/// than 32.
Type scan_type(Type type, Fold op);
/// Running totals along an axis, in `scan_type`.
Array scan(const View& array, const ScanOptions& form = {}, const WorkOptions& options = {});
/// As `scan`, into the caller's array and in its type.
void scan_into(const View& out, const View& array, const ScanOptions& form = {},
               const WorkOptions& options = {});

/// Combines all the elements, as f64, i64 or u64.
Scalar reduce(Fold op, const View& array, const WorkOptions& options = {});

/// Which bits a sort looks at, and how it is run.
struct SortOptions {
  /// Order integer keys by this many low bits, read as an unsigned number.
  std::optional<int> key_bits;
  WorkOptions work;
};

/// The keys, which come first, and any payloads, all under the permutation that sorts the keys. It is stable,
/// -0.0 equals 0.0, and NaN goes last. A payload has a row of any shape for each key.
std::vector<Array> sort_by_keys(const std::vector<View>& arrays, const SortOptions& options = {});
/// As `sort_by_keys`, into the caller's arrays.
void sort_by_keys_into(const std::vector<View>& out, const std::vector<View>& arrays,
                       const SortOptions& options = {});

/// The permutation that sorts the keys, as i64.
Array argsort(const View& keys, const SortOptions& options = {});
/// As `argsort`, into the caller's array of 32- or 64-bit integers.
void argsort_into(const View& out, const View& keys, const SortOptions& options = {});

}  // namespace stencilc::arrays
