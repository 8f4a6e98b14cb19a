#include "gradients/sums.hpp"

#include "memory/overlap.hpp"
#include "memory/transfer.hpp"
#include "plan/problem.hpp"
#include "stencilc/each.hpp"

namespace stencilc::runtime {
namespace {

Program summing(Type type, int rank, int more_rank) {
  const Field sum("total", {.type = type, .rank = rank});
  const Field more("more", {.type = type, .rank = more_rank});
  if (rank == more_rank) return {{assign(sum, sum + more)}, "add"};
  const Var own("own", 0, {.type = Type::f64});
  std::vector<Expr> element;
  std::vector<Counter> counters;
  for (int axis = 0; axis < more_rank; ++axis)
    element.push_back(axis < rank ? index(axis) : counters.emplace_back("k" + std::to_string(axis)));
  Statement loops = assign(own, own + more.at(element));
  for (int axis = more_rank - 1; axis >= rank; --axis)
    loops = for_(counters[axis - rank], {0, more.extent(axis)}, {loops});
  return {{each(sum, {own, loops, assign(sum, sum + own)})}, "add"};
}

}  // namespace

void Sums::negate(const View& array, Stream stream) {
  const Type type = array.type();
  if (array.size() == 0) return;
  const Field all("all", {.type = type, .rank = 1});
  if (!negations_.contains(type))
    negations_.emplace(type, compile(Program({assign(all, -all)}, "negate"), options_));
  const auto count = static_cast<std::int64_t>(span_bytes(array)) / size_of(type);
  negations_.at(type)({{"all", View(array.data(), type, {count}, {}, array.device())}}, {stream});
}

void Sums::add(const View& sum, const View& more, Stream stream) {
  const std::tuple key(sum.type(), sum.rank(), more.rank());
  if (!kernels_.contains(key))
    kernels_.emplace(key, compile(summing(sum.type(), sum.rank(), more.rank()), options_));
  // The two may be parts of one array, which a kernel would take for an overlap.
  const Array apart = Array::for_stream(more.type(), more.shape(), more.device(), stream, options_.context);
  copy(apart, more, stream, options_.context);
  kernels_.at(key)({{"total", sum}, {"more", apart}}, {stream});
}

Array Sums::widened(const View& halves, Stream stream) {
  const Type type = halves.type();
  if (!widenings_.contains(type)) {
    const Statement line =
        assign(Field("wide", {.type = Type::f32, .rank = 1}), Field("halves", {.type = type, .rank = 1}));
    widenings_.emplace(type, compile(Program({line}, "widen"), options_));
  }
  // Both are dense and in the same order, so one kernel serves all ranks.
  const Dims strides = plan::strides_in_order(halves.shape(), memory_order(halves));
  const auto shaped = [&](const View& row) {
    return View(row.data(), row.type(), halves.shape(), strides, row.device());
  };
  const Array dense = Array::for_stream(type, {halves.size()}, halves.device(), stream, options_.context);
  Array wide = Array::for_stream(Type::f32, {halves.size()}, halves.device(), stream, options_.context);
  copy(shaped(dense), halves, stream, options_.context);
  widenings_.at(type)({{"wide", wide}, {"halves", dense}}, {stream});
  static_cast<View&>(wide) = shaped(wide);
  return wide;
}

}  // namespace stencilc::runtime
