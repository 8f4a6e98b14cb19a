// Says whose cells each temp, reduction and strip has. That matters where the fields that meet differ in
// shape.
//
//   window = u;  reduce total: sum = u      `total` lies on `u`, although it meets `window` through `u`
#include "analysis/regions.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

class GridFinder {
 public:
  explicit GridFinder(ir::Program& program)
      : program_(program), regions_(analysis::find_footprints(program)) {
    for (int field = 0; field < std::ssize(program.fields); ++field) {
      const ir::FieldDecl& decl = *program.fields[field].decl;
      const bool own_cells = decl.options.temp ? !decl.options.shape.empty() : !ir::is_strip(decl);
      grids_.push_back(own_cells ? field : kUnknown);
    }
  }

  /// A value lies on what it is computed from, or else on what is computed from it.
  void run() {
    for (const bool from_readers : {false, true, false}) spread(from_readers);
    for (int field = 0; field < std::ssize(grids_); ++field) {
      // The tangent of a strip is `like` that strip.
      const int grid = grids_[ir::is_strip(*program_.fields[field].decl) ? owner_of(field) : field];
      program_.fields[field].lies_on =
          grid != kUnknown && grid != field ? program_.fields[grid].decl->name : "";
    }
  }

 private:
  static constexpr int kUnknown = INT32_MAX;

  /// A temp that is `like` a field, or holds its next values, stands for that field.
  [[nodiscard]] int owner_of(int field) const {
    const ir::FieldDecl& decl = *program_.fields[field].decl;
    const std::string& model = decl.next_of.empty() ? decl.options.like : decl.next_of;
    return model.empty() || grids_[field] == field ? field : owner_of(program_.field_index(model));
  }

  /// Of several grids, a field takes the one that is declared first.
  void spread(bool from_readers) {
    const std::vector<int> before = grids_;
    const auto offer = [&](int taker, int giver) {
      const int own = owner_of(taker);
      if (before[own] == kUnknown) grids_[own] = std::min(grids_[own], grids_[owner_of(giver)]);
    };
    const std::size_t count = program_.assignments.size();
    for (std::size_t turn = 0; turn < count; ++turn) {
      const std::size_t i = from_readers ? count - 1 - turn : turn;
      const analysis::Footprint& own = regions_.footprints[i];
      for (const analysis::Read& read : own.reads)
        from_readers ? offer(read.field, own.field) : offer(own.field, read.field);
      const std::optional<ir::Block>& block = program_.assignments[i].block;
      for (std::size_t other = 1; from_readers && block && other < block->aligned.size(); ++other)
        offer(program_.field_index(block->aligned[other]->name),
              program_.field_index(block->aligned[0]->name));
    }
  }

  ir::Program& program_;
  const analysis::Regions regions_;
  /// For each field, the one whose array has its cells.
  std::vector<int> grids_;
};

}  // namespace

void grids(ir::Program& program, Math /*math*/) {
  if (std::ranges::any_of(program.fields, [](const ir::ProgramField& field) {
        return field.decl->options.temp || ir::is_strip(*field.decl);
      }))
    GridFinder(program).run();
}

}  // namespace stencilc::passes
