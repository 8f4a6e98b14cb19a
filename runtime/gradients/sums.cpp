#include "gradients/sums.hpp"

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

void Sums::add(const View& sum, const View& more, Stream stream) {
  const std::tuple key(sum.type(), sum.rank(), more.rank());
  if (!kernels_.contains(key))
    kernels_.emplace(key, compile(summing(sum.type(), sum.rank(), more.rank()), options_));
  // The two may be parts of one array, which a kernel would take for an overlap.
  const Array apart = Array::for_stream(more.type(), more.shape(), more.device(), stream, options_.context);
  copy(apart, more, stream, options_.context);
  kernels_.at(key)({{"total", sum}, {"more", apart}}, {stream});
}

}  // namespace stencilc::runtime
