// The C API's communicators and decompositions.
#include <algorithm>

#include "c_api.hpp"
#include "stencilc/patch.hpp"

namespace sc = stencilc;
using sc::c_api::given;
using sc::c_api::guarded;

struct stencilc_communicator {
  sc::Communicator ranks;
};

struct stencilc_decomposition {
  sc::Decomposition parts;
};

namespace {

void write_part(const sc::Decomposition& parts, std::optional<int> rank, std::int64_t* first,
                std::int64_t* shape) {
  const sc::Dims low = parts.low(rank);
  const sc::Dims high = parts.high(rank);
  std::ranges::copy(low, given(first, "first"));
  std::ranges::transform(high, low, given(shape, "shape"), std::minus());
}

/// The entries of the grid that a field's array has, or each row of a movie.
sc::Sides<sc::Dims> box_of(const stencilc_call& call, const std::string& name, const sc::Dims& grid) {
  const std::vector<sc::Field> fields = call.kernel.program().fields();
  const auto field = std::ranges::find(fields, name, &sc::Field::name);
  if (field == fields.end()) throw sc::ArgumentError("the program has no field '" + name + "'");
  if (std::ranges::count(sc::grid_fields(call.kernel), name) == 0)
    throw sc::ArgumentError("'" + name + "' does not lie on the grid, so every rank gives all of it");
  if (field->options().rank == grid.size()) return sc::box_on(*field, grid, call.arguments);
  return {sc::Dims::filled(grid.size(), 0), sc::entries_on(call.kernel, name, grid)};
}

}  // namespace

stencilc_status stencilc_communicator_world(stencilc_communicator** communicator) {
  return guarded([&] {
    *given(communicator, "communicator") = nullptr;
    *communicator = new stencilc_communicator{sc::Communicator::world()};
  });
}

stencilc_status stencilc_communicator_from_handle(int64_t handle, stencilc_communicator** communicator) {
  return guarded([&] {
    *given(communicator, "communicator") = nullptr;
    *communicator = new stencilc_communicator{sc::Communicator::from_handle(handle)};
  });
}

void stencilc_communicator_free(stencilc_communicator* communicator) { delete communicator; }

stencilc_status stencilc_communicator_rank(const stencilc_communicator* communicator, int* rank) {
  return guarded([&] { *given(rank, "rank") = given(communicator, "communicator")->ranks.rank(); });
}

stencilc_status stencilc_communicator_size(const stencilc_communicator* communicator, int* size) {
  return guarded([&] { *given(size, "size") = given(communicator, "communicator")->ranks.size(); });
}

stencilc_status stencilc_communicator_gpu(const stencilc_communicator* communicator, int* gpu) {
  return guarded([&] { *given(gpu, "gpu") = given(communicator, "communicator")->ranks.gpu(); });
}

stencilc_status stencilc_decomposition_new(const stencilc_communicator* communicator, int axes,
                                           const int64_t* shape, const int64_t* split, int layout,
                                           stencilc_decomposition** parts) {
  return guarded([&] {
    *given(parts, "parts") = nullptr;
    if (axes < 1 || axes > sc::kMaxRank)
      throw sc::ArgumentError("a grid has 1 to " + std::to_string(sc::kMaxRank) + " axes, not " +
                              std::to_string(axes));
    if (layout != STENCILC_C_ORDER && layout != STENCILC_FORTRAN_ORDER)
      throw sc::ArgumentError("the layout is STENCILC_C_ORDER or STENCILC_FORTRAN_ORDER, not " +
                              std::to_string(layout));
    const auto count = static_cast<std::size_t>(axes);
    const sc::DecompositionOptions options{split != nullptr ? sc::Dims(std::span(split, count)) : sc::Dims(),
                                           layout == STENCILC_C_ORDER ? sc::Layout::c : sc::Layout::f,
                                           given(communicator, "communicator")->ranks};
    *parts = new stencilc_decomposition{
        sc::Decomposition(sc::Dims(std::span(given(shape, "shape"), count)), options)};
  });
}

void stencilc_decomposition_free(stencilc_decomposition* parts) { delete parts; }

stencilc_status stencilc_decomposition_part(const stencilc_decomposition* parts, int rank, int64_t* first,
                                            int64_t* shape) {
  return guarded([&] {
    write_part(given(parts, "parts")->parts, rank == STENCILC_THIS_RANK ? std::nullopt : std::optional(rank),
               first, shape);
  });
}

stencilc_status stencilc_set_decomposition(stencilc_call* call, const stencilc_decomposition* parts) {
  return guarded([&] {
    given(call, "call")->unbind("change the decomposition");
    call->launch.parts = parts != nullptr ? std::optional(parts->parts) : std::nullopt;
  });
}

stencilc_status stencilc_field_part(const stencilc_call* call, const char* name, int64_t* first,
                                    int64_t* shape) {
  return guarded([&] {
    const std::optional<sc::Decomposition>& parts = given(call, "call")->launch.parts;
    if (!parts)
      throw sc::ArgumentError("the call has no decomposition; give it one with stencilc_set_decomposition");
    write_part(parts->within(box_of(*call, given(name, "name"), parts->shape())), std::nullopt, first, shape);
  });
}
