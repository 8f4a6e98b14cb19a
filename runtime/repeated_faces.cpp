#include "repeated_faces.hpp"

namespace stencilc::runtime {

RepeatedFaces::RepeatedFaces(const Compiled& compiled, const Arguments& arguments, const Rank* rank) {
  const Options& options = compiled.options;
  for (int index = 0; index < std::ssize(compiled.canonical.fields); ++index) {
    const ir::ProgramField& field = compiled.canonical.fields[index];
    if (field.decl->options.faces.empty() || field.decl->options.temp || !compiled.regions.written(index))
      continue;
    const Argument& argument = *std::ranges::find(arguments, field.decl->name, &Argument::name);
    const View array = array_of(argument, Device::of(options.target)).value_or(View()).as_real();
    const Dims repeated = field.repeated_faces();
    for (int axis = 0; axis < repeated.size(); ++axis) {
      if (repeated[axis] == 0) continue;
      if (rank != nullptr && rank->locality.has(field.decl) && rank->parts.split()[axis] > 1) {
        add_between_ranks(array, axis, *rank->launch.parts, options.context);
      } else if (const std::int64_t last = array.shape()[axis] - 1; last > 0) {
        copies_.emplace_back(Transfer(Transfer::Kind::copy, array.slice(axis, last, last + 1),
                                      array.slice(axis, 0, 1), options.threads, options.context));
      }
    }
  }
}

void RepeatedFaces::add_between_ranks(const View& part, int axis, const Decomposition& parts,
                                      const Context& context) {
  const Communicator& ranks = parts.communicator();
  const Dims place = unravel(ranks.rank(), parts.split());
  const auto in_row = [&](std::int64_t along) {
    Dims other = place;
    other[axis] = along;
    return static_cast<int>(ravel(other, parts.split()));
  };
  // Where there are fewer cells than parts, the last parts have none.
  const int giver = in_row(0);
  const int taker = in_row(std::clamp<std::int64_t>(parts.shape()[axis], 1, parts.split()[axis]) - 1);
  const bool gives = part.size() > 0 && ranks.rank() == giver;
  const bool takes = part.size() > 0 && ranks.rank() == taker;
  if (!gives && !takes) return;
  const View first = part.slice(axis, 0, 1);
  const View last = part.slice(axis, part.shape()[axis] - 1, part.shape()[axis]);
  copies_.emplace_back([=, plane = Array::empty(part.type(), first.shape())](Stream stream) {
    mpi::Transport& transport = *ranks.state().transport;
    const std::int64_t bytes = plane.size() * size_of(plane.type());
    if (gives) stencilc::copy(plane, first, stream, context);
    if (gives && !takes) transport.send(plane.data(), bytes, taker);
    if (takes && !gives) transport.receive(plane.data(), bytes, giver);
    transport.wait();
    if (takes) stencilc::copy(last, plane, stream, context);
  });
}

}  // namespace stencilc::runtime
