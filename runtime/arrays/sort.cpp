// Checks a sort's arrays, and brings them to the dense form that the radix sort takes.
#include <fmt/format.h>

#include "arrays/radix.hpp"
#include "arrays/work.hpp"

namespace stencilc::arrays {
namespace {

void check_keys(const View& keys, const SortOptions& options) {
  if (keys.rank() != 1)
    throw ArgumentError(fmt::format("the keys must be 1D, but have shape {}", to_string(keys.shape())));
  if (is_complex(keys.type())) throw ArgumentError("the keys are complex, and so have no order");
  if (!options.key_bits) return;
  if (is_float(keys.type()))
    throw ArgumentError(fmt::format("key_bits is for integer keys, and these are {}", name_of(keys.type())));
  if (const int most = 8 * size_of(keys.type()); *options.key_bits < 0 || *options.key_bits > most) {
    throw ArgumentError(fmt::format("key_bits is {}, but must be from 0 to {} for {} keys", *options.key_bits,
                                    most, name_of(keys.type())));
  }
}

std::vector<Named> checked_inputs(const std::vector<View>& arrays, const SortOptions& options) {
  if (arrays.empty()) throw ArgumentError("a sort needs keys");
  check_keys(arrays[0], options);
  std::vector<Named> inputs{{"the array of keys", arrays[0]}};
  for (std::size_t i = 1; i < arrays.size(); ++i) {
    inputs.push_back({fmt::format("payload {}", i), arrays[i]});
    if (arrays[i].rank() < 1 || arrays[i].rank() > kMaxRank || arrays[i].shape()[0] != arrays[0].size()) {
      throw ArgumentError(fmt::format("payload {} has shape {}, but there are {} keys", i,
                                      to_string(arrays[i].shape()), arrays[0].size()));
    }
  }
  return inputs;
}

/// Dense stand-ins for strided arrays.
class Staging {
 public:
  explicit Staging(const WorkOptions& options) : options_(options) {}

  View input(const View& array) {
    if (array.strides()[0] == 1) return array;
    copy(stand_in(array), array, options_.stream, options_.context);
    return held_.back();
  }
  View output(const View& array) {
    return array.strides()[0] == 1 ? array : outputs_.emplace_back(array, stand_in(array)).second;
  }
  void finish() const {
    for (const auto& [array, dense] : outputs_) copy(array, dense, options_.stream, options_.context);
  }

 private:
  View stand_in(const View& array) {
    return held_.emplace_back(scratch(array.type(), array.shape(), array.device(), options_));
  }

  const WorkOptions& options_;
  std::vector<Array> held_;
  std::vector<std::pair<View, View>> outputs_;
};

}  // namespace

void sort_by_keys_into(const std::vector<View>& out, const std::vector<View>& arrays,
                       const SortOptions& options) {
  const std::vector<Named> inputs = checked_inputs(arrays, options);
  if (out.size() != arrays.size())
    throw ArgumentError(fmt::format("there are {} outputs for {} arrays", out.size(), arrays.size()));
  std::vector<Named> outputs;
  for (std::size_t i = 0; i < out.size(); ++i)
    check_form(outputs.emplace_back(Named{fmt::format("output {}", i), out[i]}), arrays[i].type(),
               arrays[i].shape());
  check_together(inputs, outputs);

  const View& keys = arrays[0];
  Staging staging(options.work);
  RadixJob job{staging.input(keys), staging.output(out[0])};
  // One plain payload travels with the keys. Others are fetched by the permutation.
  const bool travels = arrays.size() == 2 && arrays[1].rank() == 1;
  Array order;
  if (travels) {
    job.values = staging.input(arrays[1]);
    job.sorted_values = staging.output(out[1]);
  } else if (arrays.size() > 1) {
    order =
        scratch(keys.size() > UINT32_MAX ? Type::i64 : Type::u32, keys.shape(), keys.device(), options.work);
    job.sorted_values = order;
  }
  radix_sort(job, options);
  staging.finish();
  for (std::size_t i = 1; i < arrays.size() && !travels; ++i)
    gather(out[i], arrays[i], order, options.work, false);
}

std::vector<Array> sort_by_keys(const std::vector<View>& arrays, const SortOptions& options) {
  check_together(checked_inputs(arrays, options), {});
  std::vector<Array> out;
  out.reserve(arrays.size());
  for (const View& array : arrays)
    out.push_back(result(array.type(), array.shape(), array.device(), options.work));
  sort_by_keys_into({out.begin(), out.end()}, arrays, options);
  return out;
}

void argsort_into(const View& out, const View& keys, const SortOptions& options) {
  check_keys(keys, options);
  const bool holds = is_integer(out.type()) && size_of(out.type()) >= (keys.size() > INT32_MAX ? 8 : 4);
  check_form({"'out'", out}, holds ? out.type() : Type::i64, keys.shape());
  check_together({{"the array of keys", keys}}, {{"'out'", out}});
  Staging staging(options.work);
  radix_sort({.keys = staging.input(keys), .sorted_values = staging.output(out)}, options);
  staging.finish();
}

Array argsort(const View& keys, const SortOptions& options) {
  check_keys(keys, options);
  Array out = result(Type::i64, keys.shape(), keys.device(), options.work);
  argsort_into(out, keys, options);
  return out;
}

}  // namespace stencilc::arrays
