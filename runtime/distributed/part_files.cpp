#include "distributed/part_files.hpp"

#include <fmt/format.h>

#include <cstring>

#include "io/files.hpp"
#include "io/npy.hpp"
#include "stencilc/half.hpp"
#include "stencilc/io.hpp"

namespace stencilc {
namespace {

/// Calls `each` with the place in the file, the memory and the bytes of each stretch that a dense part has
/// there.
void for_each_run(const io::NpyHeader& header, const View& dense, const Dims& low,
                  const std::function<void(std::int64_t element, char* data, std::size_t bytes)>& each) {
  if (dense.size() == 0) return;
  Dims whole = header.shape;
  Dims shape = dense.shape();
  Dims first = low.concat(Dims::filled(shape.size() - low.size(), 0));
  for (Dims* dims : {&whole, &shape, &first}) {
    if (header.layout == Layout::f) std::ranges::reverse(*dims);
  }
  int outer = shape.size() - 1;
  while (outer > 0 && shape[outer] == whole[outer]) --outer;
  const Dims runs = shape.sub(0, outer);
  const std::size_t bytes = dense.size() / runs.product() * size_of(dense.type());
  for (std::int64_t run = 0; run < runs.product(); ++run) {
    Dims place = first;
    const Dims within = unravel(run, runs);
    for (int axis = 0; axis < outer; ++axis) place[axis] += within[axis];
    each(ravel(place, whole), static_cast<char*>(dense.data()) + run * bytes, bytes);
  }
}

/// Part of the checkpoint format. Each term is the SplitMix64 finaliser of an element and its place.
std::uint64_t sum_of(const io::NpyHeader& header, const View& dense, const Dims& low) {
  std::uint64_t sum = 0;
  for_each_run(header, dense, low, [&](std::int64_t element, const char* data, std::size_t bytes) {
    element *= is_complex(dense.type()) ? 2 : 1;  // Each part counts as one.
    visit_stored_type(part_type(dense.type()), [&]<class T>(T) {
      for (std::size_t at = 0; at < bytes; at += sizeof(T)) {
        std::uint64_t word = 0;
        std::memcpy(&word, data + at, sizeof(T));
        word += static_cast<std::uint64_t>(++element) * 0x9e3779b97f4a7c15U;
        word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9U;
        word = (word ^ word >> 27) * 0x94d049bb133111ebU;
        sum += word ^ word >> 31;
      }
    });
  });
  return sum;
}

/// The array itself if it is dense on the host, and else a copy, which `packed` holds.
View dense_on_host(const View& array, Layout layout, Array& packed, const Context& context) {
  if (array.device() == Device::host() && array.strides() == dense_strides(array.shape(), layout))
    return array;
  packed = Array::empty(array.type(), array.shape(), {.layout = layout});
  copy(packed, array, {}, context);
  return packed;
}

}  // namespace

std::uint64_t runtime::sum_in_c_order(const View& part, const Dims& whole, const Dims& low,
                                      const Context& context) {
  Array packed;
  return sum_of({part.type(), whole}, dense_on_host(part, Layout::c, packed, context), low);
}

Array runtime::read_part(const std::string& path, const Decomposition& parts, std::uint64_t* sum) {
  Array part;
  io::with_input(path, [&](const system::InputFile& file) {
    const io::NpyHeader header = io::NpyHeader::read(path, file);
    const int rank = parts.shape().size();
    if (header.shape.size() < rank || header.shape.sub(0, rank) != parts.shape()) {
      throw ArgumentError(fmt::format("{} has shape {}, but the grid has shape {}", path,
                                      to_string(header.shape), to_string(parts.shape())));
    }
    part = Array::empty(header.type, parts.part_shape().concat(header.shape.sub(rank, header.shape.size())),
                        {.layout = header.layout});
    for_each_run(header, part, parts.low(), [&](std::int64_t element, char* data, std::size_t bytes) {
      file.read_at(header.offset + element * size_of(header.type), data, bytes);
    });
    header.settle(part);
    if (sum != nullptr) *sum = sum_of(header, part, parts.low());
  });
  return part;
}

std::unique_ptr<system::OutputFile> runtime::write_part(const std::string& path, const View& part,
                                                        const Decomposition& parts, const Context& context,
                                                        std::uint64_t* sum) {
  Communicator::State& ranks = parts.communicator().state();
  const io::NpyHeader header{part.type(), agree_on_parts("the array for " + path, part, parts),
                             parts.layout() == Layout::f ? Layout::f : Layout::c};
  ranks.agree(nullptr, false, path, "the file that they write");
  const std::string start = header.bytes();
  const auto step = [&](const std::function<void()>& work) {
    ranks.together([&] { io::writing(path, work); });
  };
  std::unique_ptr<system::OutputFile> file;
  step([&] {
    if (ranks.transport->rank == 0) file = io::open_output(path);
  });
  const std::string temporary = ranks.broadcast(file ? file->temporary() : "");
  Array packed;
  std::vector<mpi::Piece> pieces;
  step([&] {
    // A rank that cannot open the file must say so here, or MPI would leave the others waiting.
    const system::SharedFile reachable(temporary);
    const View dense = dense_on_host(part, header.layout, packed, context);
    if (file) pieces.push_back({0, start.data(), start.size()});
    for_each_run(header, dense, parts.low(), [&](std::int64_t element, const char* data, std::size_t bytes) {
      pieces.push_back({start.size() + element * size_of(header.type), data, bytes});
    });
    if (sum != nullptr) *sum = sum_of(header, dense, parts.low());
  });
  step([&] { ranks.transport->write_file(temporary.c_str(), pieces); });
  return file;
}

Array load_npy(const std::string& path, const Decomposition& parts) {
  Array part;
  parts.communicator().together([&] { part = runtime::read_part(path, parts); });
  return part;
}

void save_npy(const std::string& path, const View& part, const Decomposition& parts, const Context& context) {
  parts.communicator().together([&] {
    check_suffix(path, {".npy"});
    if (auto file = runtime::write_part(path, part, parts, context)) io::publish(path, std::move(file));
  });
}

}  // namespace stencilc
