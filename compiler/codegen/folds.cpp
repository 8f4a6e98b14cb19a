// Prints what reductions need beside their sweeps.
#include <fmt/format.h>

#include "codegen/render.hpp"

namespace stencilc::codegen {
namespace {

std::string_view fold_name(std::optional<Fold> fold) {
  constexpr std::array<std::string_view, 4> kFolds = {"kSum", "kProduct", "kLeast", "kMost"};
  return fold ? kFolds.at(static_cast<int>(*fold)) : "kStored";
}

}  // namespace

std::string totals_text(const BackendTraits& backend, const plan::Request& request,
                        const std::vector<passes::Store>& stores, const std::vector<int>& sources) {
  std::vector<std::string> outputs;
  bool any = false;
  for (std::size_t i = 0; i < stores.size(); ++i) {
    const std::optional<Fold> fold = request.field(stores[i].field).decl->fold;
    any = any || fold;
    outputs.push_back(fmt::format("{{{}, {}}}", fold_name(fold), sources[i]));
  }
  return render(backend.file("totals.in"),
                {{"folds", any}, {"outputs", render("common/outputs.in", {{"outputs", listed(outputs)}})}});
}

Kernel finish_kernel(const BackendTraits& backend, const plan::Request& request, const passes::Stage& stage,
                     int number) {
  const ir::Program& program = request.staged.program;
  const ir::FieldDecl& cells = *program.assignments[stage.assignment].block->finishes;
  Kernel kernel{{.entry = fmt::format("sc_fold{}", number),
                 .order = {0},
                 .slots = {program.field_index(cells.name), program.field_index(cells.result->name)},
                 .assignments = {stage.assignment},
                 .finishes = true,
                 .description = fmt::format("the partial results of {} are combined", cells.result->name)}};
  kernel.needs.folds = true;
  kernel.text = render(backend.file("finish.in"), {{"arguments", argument_structs(kernel.launch)},
                                                   {"type", std::string(element_name(cells.options.type))},
                                                   {"fold", std::string(fold_name(cells.fold))},
                                                   {"product", cells.fold == Fold::product},
                                                   {"entry", kernel.launch.entry}});
  return kernel;
}

}  // namespace stencilc::codegen
