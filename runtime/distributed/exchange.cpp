#include "distributed/exchange.hpp"

#include "system/library.hpp"

namespace stencilc::runtime {
namespace {

constexpr std::int64_t kAlignment = 16;

View box_of(const View& array, const Brick& cells) { return array.box(cells.low, cells.high); }

bool is_direct(const mpi::Transport& transport) {
  const std::string said = system::environment("STENCILC_MPI_CUDA");
  return said.empty() ? transport.knows_cuda : said != "0";
}

}  // namespace

Exchange::Exchange(const Setting& setting, const std::vector<int>& fields)
    : transport_(*setting.rank.parts.communicator().state().transport), packs_(setting.homes.size()) {
  const Options& options = setting.rank.options;
  if (options.target.backend == Backend::cuda) gpu_ = options.context.state().gpu(options.target.device);
  const int own = transport_.rank;
  for (const int other : setting.shell.neighbours(own)) {
    if (auto pieces = setting.shell.pieces(other, own, fields); !pieces.empty())
      out_.messages.push_back({.rank = other, .pieces = std::move(pieces)});
    if (auto pieces = setting.shell.pieces(own, other, fields); !pieces.empty())
      in_.messages.push_back({.rank = other, .pieces = std::move(pieces)});
  }
  const auto in_slab = [&](const Piece& piece) {
    return setting.slabs[piece.slab].place_of(piece.field, piece.cells);
  };
  const auto take = [&](const Piece& piece, const View& to) {
    for (std::size_t pass = 0; pass < packs_.size(); ++pass) {
      const View from =
          box_of(setting.homes[pass][piece.field], piece.cells.from(setting.rank.held(piece.field).low));
      packs_[pass].emplace_back(Transfer::Kind::copy, to, from, options.threads, options.context);
    }
  };
  lay_out(out_, setting, take);
  for (const Piece& piece : setting.shell.pieces(own, own, fields)) take(piece, in_slab(piece));
  lay_out(in_, setting, [&](const Piece& piece, const View& from) {
    unpacks_.emplace_back(Transfer::Kind::copy, in_slab(piece), from, options.threads, options.context);
  });
}

void Exchange::lay_out(Post& post, const Setting& setting,
                       const std::function<void(const Piece&, const View&)>& each) const {
  const Device device = Device::of(setting.rank.options.target);
  const auto form_of = [&](const Piece& piece, char* data) {
    const View& home = setting.homes[0][piece.field];
    const Dims shape = piece.cells.shape().concat(home.shape().sub(piece.cells.low.size(), home.rank()));
    return View(data, home.type(), shape, plan::strides_in_order(shape, setting.rank.orders[piece.field]),
                device);
  };
  const auto bytes_of = [&](const Piece& piece) {
    const View form = form_of(piece, nullptr);
    return plan::round_up(form.size() * size_of(form.type()), kAlignment);
  };
  std::int64_t total = 0;
  for (Message& message : post.messages) {
    for (const Piece& piece : message.pieces) message.bytes += bytes_of(piece);
    message.at = std::exchange(total, total + message.bytes);
  }
  post.buffer = Array::zeros(Type::u8, {total}, {.device = device, .context = setting.rank.options.context});
  if (gpu_ && total > 0 && !is_direct(transport_)) post.pinned = gpu_->allocate_pinned(total);
  auto* data = static_cast<char*>(post.buffer.data());
  for (const Message& message : post.messages) {
    for (const Piece& piece : message.pieces)
      each(piece, form_of(piece, std::exchange(data, data + bytes_of(piece))));
  }
}

void Exchange::pack(std::int64_t pass, Stream stream, Stream side) const {
  for (const Transfer& transfer : packs_[pass % std::ssize(packs_)]) transfer(stream);
  if (gpu_) gpu_->wait(gpu_->mark(stream), side);
  if (out_.pinned) gpu_->copy(out_.pinned.get(), out_.buffer.data(), out_.buffer.size(), side);
}

void Exchange::post() const {
  for (const Message& message : in_.messages)
    transport_.receive(in_.data() + message.at, message.bytes, message.rank);
  for (const Message& message : out_.messages)
    transport_.send(out_.data() + message.at, message.bytes, message.rank);
}

void Exchange::unpack(Stream side) const {
  if (in_.pinned) gpu_->copy(in_.buffer.data(), in_.pinned.get(), in_.buffer.size(), side);
  for (const Transfer& transfer : unpacks_) transfer(side);
}

}  // namespace stencilc::runtime
