// A wavefront in words, for `explain`.
#include <fmt/format.h>

#include "backends/cpu/sheets.hpp"

namespace stencilc::backends::cpu {

void describe_wavefront(const Sheets& sheets, KernelLaunch& launch) {
  using Loop = plan::Wavefront::Loop;
  const plan::Wavefront& wavefront = sheets.wavefront;
  const int rank = wavefront.order.size();
  launch.kind = wavefront.skewed() ? "wavefront" : "sweep";
  std::string& text = launch.description;
  text = fmt::format("{} lanes by {} row{} in registers, {} stores", wavefront.lanes, launch.rows,
                     launch.rows == 1 ? "" : "s", wavefront.streaming ? "streaming" : "cached");
  if (any_loop(wavefront, &Loop::shuffles)) text += ", loads of whole cache lines";
  if (wavefront.joins_rows()) text += ", short rows joined";
  if (any_loop(wavefront, &Loop::crosses)) text += ", borders under masks";
  if (any_loop(wavefront, &Loop::interleaves)) text += ", components sorted in registers";
  if (wavefront.listed) return;
  text += fmt::format("\ntiles of {} cells in {} slab{}",
                      fmt::join(std::span(wavefront.tile).last(rank > 2 ? 2 : 1), " by "), wavefront.slabs,
                      wavefront.slabs == 1 ? "" : "s");
  if ((wavefront.skewed() && rank > 1) || wavefront.rings_hold_fronts)
    text += fmt::format(", in fronts of {}", wavefront.tile[0]);
  if (wavefront.depth > 1)
    text += fmt::format("; a step trails the last by {}", to_string(wavefront.step_lag));
  if (!wavefront.written_back.empty()) text += "\nin place: only the tiles' rims pass through a spare array";
  if (wavefront.fetches_fronts) text += "\neach front fetches the next one's planes";
  std::map<int, int> planes;
  for (const auto& [source, count] : wavefront.rings) {
    int& most = planes[sheets.buffers.slots[source.first].field];
    most = std::max(most, count);
  }
  for (const auto& [field, count] : planes)
    launch.kept.emplace_back(field, wavefront.rings_hold_fronts
                                        ? "a buffer for one front"
                                        : fmt::format("a ring of {} {}{}", count, rank > 2 ? "plane" : "row",
                                                      count == 1 ? "" : "s"));
  if (const std::int64_t bytes = sheets.ring_bytes() * wavefront.plane * wavefront.depth; bytes > 0)
    text += fmt::format("\n{} KiB of rings for each thread", bytes >> 10);
}

}  // namespace stencilc::backends::cpu
