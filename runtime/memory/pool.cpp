#include "memory/pool.hpp"

namespace stencilc::runtime {
namespace {

constexpr std::size_t kHostBytes = std::size_t{256} << 20;
constexpr std::size_t kGpuBytes = std::size_t{1} << 30;
constexpr std::size_t kMostPieces = 256;

bool is_free_for(const Pool::Piece& piece, const std::optional<cuda::StreamId>& stream) {
  if (piece.device == Device::host()) return true;
  // A graph that is being captured runs at any time, so it shares memory only with itself.
  if (stream && stream->capture) return piece.stream == stream;
  const bool in_a_graph = piece.memory.use_count() > 1;
  return !in_a_graph && (piece.idle.handle || (stream && piece.stream == stream));
}

}  // namespace

std::optional<Pool::Piece> Pool::take(Device device, std::size_t bytes,
                                      const std::optional<cuda::StreamId>& stream) {
  const std::scoped_lock lock(mutex_);
  // A call that is repeated gets the same addresses, so that its kernels stay bound.
  const auto rank = [](const Piece& piece) { return std::pair(piece.bytes, piece.memory.get()); };
  auto best = pieces_.end();
  for (auto piece = pieces_.begin(); piece != pieces_.end(); ++piece) {
    if (piece->device != device || piece->bytes < bytes || piece->bytes / 2 > bytes) continue;
    if (!is_free_for(*piece, stream)) continue;
    if (best == pieces_.end() || rank(*piece) < rank(*best)) best = piece;
  }
  if (best == pieces_.end()) return std::nullopt;
  Piece found = std::move(*best);
  pieces_.erase(best);
  return found;
}

void Pool::give(Piece piece) {
  const Device device = piece.device;
  const std::size_t most = device == Device::host() ? kHostBytes : kGpuBytes;
  if (piece.bytes > most) return;
  std::list<Piece> freed;  // After the lock is released.
  const std::scoped_lock lock(mutex_);
  pieces_.push_front(std::move(piece));
  std::size_t bytes = 0;
  std::size_t count = 0;
  for (auto next = pieces_.begin(); next != pieces_.end();) {
    const auto own = next++;
    if (own->device == device && ((bytes += own->bytes) > most || ++count > kMostPieces))
      freed.splice(freed.end(), pieces_, own);
  }
}

void Pool::clear() {
  std::list<Piece> freed;
  const std::scoped_lock lock(mutex_);
  freed.swap(pieces_);
}

}  // namespace stencilc::runtime
