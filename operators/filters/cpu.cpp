// Runs a sweep on a CPU: it loads each tile with its borders, gives it to a method, and stores the results.
#include <cstring>

#include "filters/methods.hpp"
#include "stencilc/border.hpp"

namespace stencilc::filters {
namespace {

constexpr i64 kLineBytes = 64;
constexpr i64 kPrefetchBytes = 4096;
/// Between the buffers of two threads, so that neither prefetches what the other writes.
constexpr i64 kGapBytes = 4096;

/// Calls `visit(first, count, cell, direction)` for each stretch of places whose cells are evenly spaced. The
/// cell is -1 for the constant.
template <class Visit>
void for_each_stretch(i64 start, i64 length, i64 size, BorderMode mode, Visit visit) {
  for (i64 first = 0, count = 0; first < length; first += count) {
    const i64 place = start + first;
    const i64 cell = border_position(mode, place, size).value_or(-1);
    i64 direction = 1;
    if (place >= 0 && place < size) {
      count = size - place;
    } else if (mode == BorderMode::constant || mode == BorderMode::edge || size == 1) {
      direction = 0;
      count = place < 0 ? -place : length;
    } else {
      direction = mode == BorderMode::wrap || *border_position(mode, place + 1, size) > cell ? 1 : -1;
      const bool turns = mode == BorderMode::symmetric && *border_position(mode, place + 1, size) == cell;
      count = turns ? 1 : std::min(direction > 0 ? size - cell : cell + 1, place < 0 ? -place : length);
    }
    count = std::min(count, length - first);
    visit(first, count, cell, direction);
  }
}

class StageRunner {
 public:
  StageRunner(const Sweep& sweep, const Stage& stage, const Choice& choice, Executor& executor)
      : sweep_(sweep),
        stage_(stage),
        choice_(choice),
        frame_(choice.frame),
        loops_(executor.loops()),
        y_(stage.reach(frame_.y.number)),
        x_(stage.reach(frame_.x.number)),
        form_{contents_of(sweep, stage)} {
    form_.bytes = size_of(form_.contents.type);
    form_.planes = frame_.planes(stage);
    // With an odd number of lines, the rows of a column fall into different sets of the cache.
    const i64 width = choice.side > 0 ? choice.side : (choice.cols + x_.size - 1) * frame_.channels;
    form_.pitch = (divide_up(width * form_.bytes + 1, kLineBytes) | 1) * kLineBytes / form_.bytes;
    // Some methods make several rows at a time.
    const i64 rows =
        round_up(choice.rows,
                 choice.algorithm == Algorithm::network || choice.algorithm == Algorithm::small_median
                     ? network_rows(stage, frame_)
                 : choice.algorithm == Algorithm::sums && choice.rows >= kernels::kSumRows ? kernels::kSumRows
                                                                                           : 1);
    check_buffer(stage, static_cast<double>(form_.planes) * static_cast<double>(rows + y_.size) *
                            static_cast<double>(form_.pitch));
    form_.plane = (rows + y_.size - 1) * form_.pitch;
    form_.result_bytes = rows * form_.pitch * form_.bytes;
    method_ = make_method(sweep, stage, choice, form_, executor);
  }
  StageRunner(const StageRunner&) = delete;
  StageRunner& operator=(const StageRunner&) = delete;

  [[nodiscard]] i64 bytes() const { return cell_bytes() + spare_bytes() + (merges() ? merge_bytes() : 0); }

  void run(i64 batch, i64 y, i64 x, std::byte* memory) const {
    Tile tile{y,
              x,
              std::min(choice_.rows, frame_.y.size - y),
              std::min(choice_.cols, frame_.x.size - x),
              memory,
              memory + cell_bytes()};
    load(batch, tile);
    store(batch, tile, method_.run(tile));
  }

 private:
  [[nodiscard]] bool merges() const { return stage_.merge != Merge::assign || stage_.root; }
  [[nodiscard]] i64 cell_bytes() const { return form_.planes * form_.plane * form_.bytes + 2 * kLineBytes; }
  [[nodiscard]] i64 spare_bytes() const { return round_up(method_.spare_bytes, kLineBytes); }
  [[nodiscard]] i64 merge_bytes() const { return form_.result_bytes / form_.bytes * 8; }
  [[nodiscard]] const kernels::TypeLoops& loops_of(Type type) const {
    return loops_.types[static_cast<int>(type)];
  }

  [[nodiscard]] i64 rows_ahead(i64 pixel_bytes) const {
    return std::min<i64>(divide_up(kPrefetchBytes, pixel_bytes * frame_.channels), 16);
  }

  /// A row of pixels is a row of cells, unless the pixels go backwards or stand still.
  template <class Move>
  void move_pixels(kernels::Block block, i64 to_bytes, i64 from_bytes, i64 channel_step, Move move) const {
    const i64 channels = frame_.channels;
    block.ahead = rows_ahead(block.cols * from_bytes);
    block.loads = true;
    if (block.to_step == channels && block.from_step == channels) {
      return move({block.to, 1, block.to_pitch, block.from, 1, block.from_pitch, block.cols * channels,
                   block.rows, block.ahead, true});
    }
    for (i64 channel = 0; channel < channels; ++channel) {
      move(block);
      block.to = static_cast<std::byte*>(block.to) + to_bytes;
      block.from = static_cast<const std::byte*>(block.from) + channel_step * from_bytes;
    }
  }

  void load(i64 batch, Tile& tile) const {
    const Contents& contents = form_.contents;
    const bool direct_keys = contents.keyed && contents.type == sweep_.in.type();
    const i64 in_bytes = size_of(sweep_.in.type());
    // A transform takes whole squares.
    const i64 height = (choice_.side > 0 ? choice_.rows : tile.rows) + y_.size - 1;
    const i64 pixels = choice_.side > 0 ? choice_.side : tile.cols + x_.size - 1;
    for (i64 plane = 0; plane < form_.planes; ++plane) {
      std::byte* const cells = tile.cells + plane * form_.plane * form_.bytes;
      i64 base = 0;
      bool inside = true;
      i64 batch_rest = batch;
      i64 plane_rest = plane;
      for (const Axis& axis : frame_.outer) {
        const Reach reach = stage_.reach(axis.number);
        const i64 place = kernels::take_digit(batch_rest, axis.size) +
                          kernels::take_digit(plane_rest, reach.size) - reach.before;
        const std::optional<std::int64_t> cell = border_position(reach.mode, place, axis.size);
        inside = inside && cell;
        base += cell.value_or(0) * axis.from;
      }
      // Vectors run past a row's end, and would be slow on some of what might lie there.
      for (i64 y = 0; !contents.keyed && y < height; ++y)
        std::memset(cells + (y * form_.pitch + pixels * frame_.channels) * form_.bytes, 0, kLineBytes);
      for_each_stretch(
          tile.y - y_.before, height, frame_.y.size, y_.mode, [&](i64 top, i64 rows, i64 y, i64 down) {
            for_each_stretch(
                tile.x - x_.before, pixels, frame_.x.size, x_.mode,
                [&](i64 left, i64 cols, i64 x, i64 across) {
                  const bool constant = !inside || y < 0 || x < 0;
                  kernels::Block block{cells + (top * form_.pitch + left * frame_.channels) * form_.bytes,
                                       frame_.channels,
                                       form_.pitch,
                                       &contents.fill,
                                       0,
                                       0,
                                       cols,
                                       rows};
                  if (!constant) {
                    block.from = static_cast<const std::byte*>(sweep_.in.data()) +
                                 (base + y * frame_.y.from + x * frame_.x.from) * in_bytes;
                    block.from_step = across * frame_.x.from;
                    block.from_pitch = down * frame_.y.from;
                  }
                  const kernels::TypeLoops& loops = loops_of(constant ? contents.type : sweep_.in.type());
                  move_pixels(block, form_.bytes, in_bytes, constant ? 0 : 1, [&](const kernels::Block& own) {
                    if (!direct_keys) return loops.widen(own);
                    if (loops.to_keys(own, contents.flip)) tile.has_nan = true;
                  });
                });
          });
      if (contents.keyed && !direct_keys &&
          loops_of(Type::f64).to_keys(
              {cells, 1, form_.pitch, cells, 1, form_.pitch, pixels * frame_.channels, height},
              contents.flip))
        tile.has_nan = true;
    }
  }

  void store(i64 batch, const Tile& tile, std::byte* results) const {
    const Contents& contents = form_.contents;
    const Type type = sweep_.out.type();
    const kernels::TypeLoops& loops = loops_of(type);
    const i64 out_bytes = size_of(type);
    const i64 channels = frame_.channels;
    i64 base = tile.y * frame_.y.to + tile.x * frame_.x.to;
    for (const Axis& axis : frame_.outer) base += kernels::take_digit(batch, axis.size) * axis.to;
    std::byte* const out = static_cast<std::byte*>(sweep_.out.data()) + base * out_bytes;
    // With channels, the output's rows are dense.
    const i64 out_step = channels > 1 ? 1 : frame_.x.to;
    const auto to_output = [&](const void* from) -> kernels::Block {
      return {out,
              out_step,
              frame_.y.to,
              from,
              1,
              form_.pitch,
              tile.cols * channels,
              tile.rows,
              rows_ahead(tile.cols * out_bytes)};
    };
    const auto to_buffer = [&](void* to, const void* from) -> kernels::Block {
      return {to, 1, form_.pitch, from, 1, form_.pitch, tile.cols * channels, tile.rows};
    };

    const bool direct_keys = contents.keyed && contents.type == type;
    if (contents.keyed && !direct_keys)
      loops_of(Type::f64).from_keys(to_buffer(results, results), contents.flip);
    std::byte* const typed = tile.spare + spare_bytes();
    const kernels::Block block =
        stage_.merge == Merge::assign ? to_output(results) : to_buffer(typed, results);
    direct_keys ? loops.from_keys(block, contents.flip) : loops.narrow(block);
    if (stage_.merge != Merge::assign) loops.merge(to_output(typed), static_cast<int>(stage_.merge));
    if (stage_.root) {
      loops.widen({typed, 1, form_.pitch, out, out_step, frame_.y.to, block.cols, block.rows});
      loops_.roots({typed, form_.pitch, block.cols, block.rows});
      loops.narrow(to_output(typed));
    }
  }

  const Sweep& sweep_;
  const Stage& stage_;
  const Choice& choice_;
  const Frame& frame_;
  const kernels::Loops& loops_;
  Reach y_;
  Reach x_;
  BufferForm form_;
  Method method_;
};

}  // namespace

void run_on_cpu(const Sweep& sweep, Executor& executor) {
  const Choice choice = choose(sweep, sweep.stages[0], executor);
  std::array<std::optional<StageRunner>, 2> runners;
  i64 bytes = 0;
  for (std::size_t i = 0; i < sweep.stages.size(); ++i)
    bytes =
        std::max(bytes, runners.at(i).emplace(sweep, sweep.stages[i], choice, executor).bytes() + kGapBytes);
  const i64 across = divide_up(choice.frame.x.size, choice.cols);
  const i64 down = divide_up(choice.frame.y.size, choice.rows);
  const i64 tiles = choice.frame.batch() * down * across;
  const i64 threads =
      std::min<i64>(tiles, executor.threads_for(choice.cycles * static_cast<double>(sweep.in.size())));
  const Array memory =
      Array::scratch(Type::u8, {threads, bytes}, Device::host(), {}, executor.options().context);
  Executor::share(tiles, threads, [&](kernels::Range range) {
    for (i64 tile = range.first; tile < range.last; ++tile) {
      for (const std::optional<StageRunner>& runner : runners) {
        if (runner)
          runner->run(tile / across / down, tile / across % down * choice.rows, tile % across * choice.cols,
                      static_cast<std::byte*>(memory.data()) + range.worker * bytes);
      }
    }
  });
}

}  // namespace stencilc::filters
