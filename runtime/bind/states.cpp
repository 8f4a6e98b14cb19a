#include "bind/states.hpp"

#include <cstring>

#include "passes/canonical.hpp"

namespace stencilc::runtime {

std::vector<StateWord> find_states(const ir::Program& canonical) {
  std::vector<StateWord> words;
  for (const ir::ProgramField& field : canonical.fields) {
    const ir::FieldDecl& decl = *field.decl;
    if (!decl.state) continue;
    const auto param = std::ranges::find(canonical.params, decl.state->name, &ir::ParamDecl::name);
    words.push_back({decl.name, static_cast<std::size_t>(param - canonical.params.begin()),
                     decl.name.ends_with(passes::kPartSuffixes[1]) ? 1U : 0U});
  }
  return words;
}

std::vector<std::pair<std::string, Scalar>> state_values(const ir::Program& canonical,
                                                         const ParamBits& params) {
  std::vector<std::pair<std::string, Scalar>> values;
  for (const StateWord& word : find_states(canonical)) {
    const ir::ParamDecl& param = *canonical.params[word.param];
    const Scalar value = visit_type(param.options.type.value(), [&]<class T>(T number) {
      std::memcpy(&number, &params[word.param][word.part], sizeof number);
      return Argument::to_scalar(number);
    });
    if (word.part == 0) {
      values.emplace_back(param.name, value);
    } else {
      values.back().second = std::complex(std::get<double>(values.back().second), std::get<double>(value));
    }
  }
  return values;
}

}  // namespace stencilc::runtime
