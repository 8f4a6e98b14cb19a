#include "distributed/exchange.hpp"

#include "system/library.hpp"

namespace stencilc::runtime {
namespace {

constexpr std::int64_t kAlignment = 16;
/// Packing and unpacking this many bytes takes longer than another message does.
constexpr std::int64_t kBytesWorthAMessage = 64 << 10;

bool is_direct(const mpi::Transport& transport) {
  const std::string said = system::environment("STENCILC_MPI_CUDA");
  return said.empty() ? transport.knows_cuda : said != "0";
}

/// A piece as it lies in a message.
View packed_at(char* data, const Rank& rank, const Piece& piece) {
  const View& array = rank.arrays[piece.field];
  const Dims shape = piece.cells.shape().concat(array.shape().sub(piece.cells.low.size(), array.rank()));
  return {data, array.type(), shape, plan::strides_in_order(shape, rank.orders[piece.field]),
          Device::of(rank.options.target)};
}

std::int64_t piece_bytes(const Rank& rank, const Piece& piece) {
  const View form = packed_at(nullptr, rank, piece);
  return form.size() * size_of(form.type());
}

/// The pieces of each message. Both ranks work them out alike, whatever their arrays' strides.
std::vector<std::vector<Piece>> parcels_of(const Rank& rank, const std::vector<Piece>& pieces,
                                           bool by_planes) {
  std::vector<std::vector<Piece>> parcels(1);
  for (const Piece& piece : pieces) {
    const auto axis = static_cast<int>(rank.orders[piece.field][0]);
    if (!by_planes || axis >= piece.cells.low.size() ||
        piece_bytes(rank, piece) < kBytesWorthAMessage * piece.cells.shape()[axis]) {
      parcels[0].push_back(piece);
      continue;
    }
    for (std::int64_t place = piece.cells.low[axis]; place < piece.cells.high[axis]; ++place) {
      Brick& plane = parcels.emplace_back(1, piece)[0].cells;
      plane.low[axis] = place;
      plane.high[axis] = place + 1;
    }
  }
  if (parcels[0].empty()) parcels.erase(parcels.begin());
  return parcels;
}

/// A piece's address after each number of turns, if it always lies as it would in a message.
std::vector<char*> addresses_of(const Rank& rank, const Piece& piece, const Exchange::Places& places) {
  const View form = packed_at(nullptr, rank, piece);
  std::vector<char*> addresses;
  for (int turns = 0; turns < places.period; ++turns) {
    const View place = places.of(piece, turns);
    for (int axis = 0; axis < form.rank(); ++axis) {
      if (form.shape()[axis] > 1 && form.strides()[axis] != place.strides()[axis]) return {};
    }
    addresses.push_back(static_cast<char*>(place.data()));
  }
  return addresses;
}

}  // namespace

Exchange::Exchange(const Rank& rank, const Route& route)
    : transport_(rank.parts.communicator().state().transport.get()) {
  const Options& options = rank.options;
  if (options.target.backend == Backend::cuda) gpu_ = options.context.state().gpu(options.target.device);
  out_ = lay_out(rank, route, true);
  in_ = lay_out(rank, route, false);
  for (const Piece& piece : route.pieces(transport_->rank, transport_->rank)) {
    for (int turns = 0; turns < route.from.period; ++turns)
      out_.copies[turns].emplace_back(Transfer::Kind::copy, route.to.of(piece, turns % route.to.period),
                                      route.from.of(piece, turns), options.threads, options.context);
  }
}

Exchange::Post Exchange::lay_out(const Rank& rank, const Route& route, bool sends) const {
  const Options& options = rank.options;
  const Places& places = sends ? route.from : route.to;
  const int own = transport_->rank;
  Post post;
  std::int64_t total = 0;
  for (const int other : route.shell.neighbours(own)) {
    for (std::vector<Piece>& pieces :
         parcels_of(rank, sends ? route.pieces(other, own) : route.pieces(own, other), route.idle)) {
      Message& message =
          post.messages.emplace_back(Message{.rank = other, .pieces = std::move(pieces), .at = total});
      for (const Piece& piece : message.pieces)
        message.bytes = plan::round_up(message.bytes, kAlignment) + piece_bytes(rank, piece);
      if (route.idle && message.pieces.size() == 1)
        message.in_arrays = addresses_of(rank, message.pieces[0], places);
      if (message.in_arrays.empty()) total += plan::round_up(message.bytes, kAlignment);
    }
  }
  post.buffer =
      Array::zeros(Type::u8, {total}, {.device = Device::of(options.target), .context = options.context});
  if (gpu_ && total > 0 && !is_direct(*transport_)) post.pinned = gpu_->allocate_pinned(total);
  post.copies.resize(places.period);
  for (const Message& message : post.messages) {
    if (!message.in_arrays.empty()) continue;
    char* data = static_cast<char*>(post.buffer.data()) + message.at;
    for (const Piece& piece : message.pieces) {
      const View packed = packed_at(data, rank, piece);
      data += plan::round_up(piece_bytes(rank, piece), kAlignment);
      for (int turns = 0; turns < places.period; ++turns) {
        const View place = places.of(piece, turns);
        post.copies[turns].emplace_back(Transfer::Kind::copy, sends ? packed : place, sends ? place : packed,
                                        options.threads, options.context);
      }
    }
  }
  return post;
}

char* Exchange::Post::data(const Message& message, std::int64_t turns) const {
  if (!message.in_arrays.empty()) return message.in_arrays[turns % std::ssize(message.in_arrays)];
  return static_cast<char*>(pinned ? pinned.get() : buffer.data()) + message.at;
}

std::int64_t Exchange::bytes_sent() const {
  std::int64_t total = 0;
  for (const Message& message : out_.messages) total += message.bytes;
  return total;
}

void Exchange::pack(std::int64_t turns, Stream stream, Stream side) const {
  for (const Transfer& transfer : out_.copies[turns % std::ssize(out_.copies)]) transfer(stream);
  if (gpu_) gpu_->wait(gpu_->mark(stream), side);
  if (out_.pinned) gpu_->copy(out_.pinned.get(), out_.buffer.data(), out_.buffer.size(), side);
}

void Exchange::post(std::int64_t turns) const {
  for (const Message& message : in_.messages)
    transport_->receive(in_.data(message, turns), message.bytes, message.rank);
  for (const Message& message : out_.messages)
    transport_->send(out_.data(message, turns), message.bytes, message.rank);
}

void Exchange::unpack(std::int64_t turns, Stream side) const {
  if (in_.pinned) gpu_->copy(in_.buffer.data(), in_.pinned.get(), in_.buffer.size(), side);
  for (const Transfer& transfer : in_.copies[turns % std::ssize(in_.copies)]) transfer(side);
}

}  // namespace stencilc::runtime
