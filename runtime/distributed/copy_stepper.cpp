// A run goes in a working copy of the rank's part, which has halos that are as many steps deep as a pass. The
// part is copied in before the run and out after it, and between passes the ranks fill each other's halos.
#include <cmath>

#include "analysis/bounds.hpp"
#include "distributed/part_stepper.hpp"

namespace stencilc::runtime {
namespace {

/// With d steps to a pass, a step takes about (1 + 1 / d) * (1 + share * d / 2) of its arithmetic's time: one
/// trip through memory for the pass, and half of the halos in each step. This is the d that makes it least.
int best_depth(double halo_share) {
  return static_cast<int>(std::clamp(std::round(std::sqrt(2 / halo_share)), 1.0, 1e3));
}

/// The outer layers of the halos, at which no statement need run.
analysis::Margin only_read(const analysis::Halos& halos) {
  analysis::Margin computed = analysis::Margin::none(halos.clip.low.size());
  for (const analysis::Margin& statement : halos.statements) analysis::cover(computed, statement);
  analysis::Margin layers = halos.clip;
  analysis::cover(layers,
                  {sum_of(halos.window.low, computed.low, -1), sum_of(halos.window.high, computed.high, -1)});
  return layers;
}

bool is_older_level(const ir::Program& program, int field) {
  return std::ranges::any_of(program.assignments, [&](const ir::Assignment& line) {
    return program.field_index(line.field->name) == field && line.update == ir::Update::next && !line.block &&
           line.value->field;
  });
}

class CopyStepper final : public PartStepper {
 public:
  CopyStepper(const Rank& rank, const Compiled& program) : PartStepper(rank, program) {}

  /// Collective. If the copy's plan has shorter passes after all, it gets thinner halos.
  void plan(std::int64_t steps) {
    depth_ = likely_depth(steps);
    for (std::int64_t halo_steps = 0; halo_steps != depth_;) {
      halo_steps = depth_;
      ranks_.together([&] { plan_copy(halo_steps); });
      agree_on_passes();
    }
  }

 private:
  /// What the planner would choose for the parts alone, within what their halos are worth.
  [[nodiscard]] std::int64_t likely_depth(std::int64_t steps) const {
    std::optional<int> own;
    ranks_.together([&] {
      const Windows windows = windows_for(1);
      GridWindow window = windows.over(brick_of(rank_.parts), windows.halos(1));
      window.halo_steps = best_depth(rank_.halo_share());
      if (rank_.options.schedule.depth > 0) {
        own = rank_.options.schedule.depth;
      } else if (!window.wanted.empty()) {
        own = windows.depth(window, rank_.arrays, rank_.whole, steps);
      }
    });
    return least_depth(own);
  }

  void plan_copy(std::int64_t depth) {
    const Windows windows = windows_for(depth);
    const Shell shell(rank_.parts, windows, rank_.whole, depth, true);
    halo_ = shell.halos.window;
    const Homes homes{rank_.arrays};
    part_ = nullptr;
    slabs_.clear();
    for (const Brick& part : shell.slabs(ranks_.transport->rank)) {
      GridWindow window = windows.around(part, shell.halos);
      window.halo_steps = static_cast<int>(depth);
      window.clip = only_read(shell.halos);
      part_ = slabs_.emplace_back(rank_, program_, windows, window, 1, homes, stream()).runners()[0].get();
    }
    std::vector<int> fields = grid_fields(true);
    const Exchange::Places copy = in_slabs(part_ != nullptr ? part_->period() : 1);
    each_pass_.emplace(
        rank_,
        Exchange::Route{shell, [&](int taker, int giver) { return renewed(shell, taker, giver, fields); },
                        copy, copy, true});
    std::ranges::copy(grid_fields(false), std::back_inserter(fields));
    each_run_.emplace(
        rank_,
        Exchange::Route{shell, [&](int taker, int giver) { return shell.pieces(taker, giver, fields); },
                        in_homes(homes), in_slabs(1), true});
  }

  [[nodiscard]] Windows windows_for(std::int64_t depth) const {
    return {program_, rank_.locality, rank_.parts.shape(), {rank_.cut_axes(), depth}, rank_.options};
  }

  /// What the halos of `taker` need from `giver` after a pass.
  [[nodiscard]] std::vector<Piece> renewed(const Shell& shell, int taker, int giver,
                                           const std::vector<int>& fields) const {
    if (taker == giver) return {};
    std::vector<Piece> pieces = shell.pieces(taker, giver, fields);
    // Where time levels rotate, the ghost cells of all must stay those of the newest.
    for (Piece& piece : pieces) {
      if (is_older_level(program_.canonical, piece.field))
        piece.cells = piece.cells.within(rank_.written(piece.field));
    }
    std::erase_if(pieces, [](const Piece& piece) { return piece.cells.empty(); });
    return pieces;
  }

  void take_pass(const Passes& pass) override {
    if (pass.before > 0) trade(*each_pass_, pass.before);
    if (part_ != nullptr) attempt([&] { part_->take_stretch(pass, 0); });
    finish_reductions(pass);
  }

  void end_run(std::int64_t turns) override { slabs_[0].give_back(0, turns, stream()); }

  [[nodiscard]] std::string holders() const override { return "a working copy holds"; }
};

}  // namespace

std::unique_ptr<Stepper> copy_stepper(const Rank& rank, const Compiled& program, std::int64_t steps) {
  std::unique_ptr<CopyStepper> stepper;
  rank.parts.communicator().together([&] { stepper = std::make_unique<CopyStepper>(rank, program); });
  stepper->plan(steps);
  return stepper;
}

}  // namespace stencilc::runtime
