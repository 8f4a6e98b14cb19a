#pragma once

#include "backends/backend.hpp"

namespace stencilc::backends::cpu {

/// The order of a product follows from its loop and tiles, so nothing that shapes those may depend on the
/// threads.
inline bool has_products(const ir::Program& program) {
  return std::ranges::any_of(program.assignments,
                             [](const ir::Assignment& line) { return line.field->fold == Fold::product; });
}

/// The loops and rings of some nests, with their vectors, but no tiles yet.
plan::Wavefront make_loops(const plan::Request& request, const plan::Machine& machine,
                           const plan::Buffers& buffers, std::span<const plan::Nest> nests);

/// Works out how far each nest must trail those before it.
void skew(const plan::Request& request, const plan::Buffers& buffers, std::span<const plan::Nest> nests,
          plan::Wavefront& wavefront);

/// Chooses the tiles for the wavefront's depth. Its cycles are infinite if no tile's rings fit.
plan::Estimate choose_tiles(const plan::Request& request, const plan::Machine& machine,
                            const plan::Buffers& buffers, std::span<const plan::Nest> nests,
                            plan::Wavefront& wavefront);

plan::Plan choose_plan(const plan::Request& request, const plan::Machine& machine);

codegen::Kernel print_wavefront(const plan::Request& request, const plan::Buffers& buffers,
                                const plan::Wavefront& wavefront, int number);

}  // namespace stencilc::backends::cpu
