#include "gradients/replay.hpp"

namespace stencilc::runtime {

Stretches& Replay::stretches(bool taping) {
  std::optional<Stretches>& own = stretches_.at(taping ? 1 : 0);
  if (own) return *own;
  Gradient::State& gradient = pass_.gradient;
  return own.emplace(pass_, taping ? gradient.derived->taping : gradient.compiled, arguments_,
                     taping ? Stretches::Tapes::written : Stretches::Tapes::none, gradient.forward_arrays);
}

void Replay::check() {
  BoundKernel::State& bound = stretches(false).bound();
  const std::int64_t first = pass_.gradient.options.first_step;
  result = pass_.run(bound, 0, 0);
  check_series(pass_.kernel.series, pass_.kernel.canonical, bound.binding, first,
               first + pass_.gradient.steps);
}

void Replay::take(const Revolve::Action& action) {
  using enum Revolve::Action::Kind;
  if (action.kind == restore || action.kind == store)
    return move_checkpoint(action.slot, action.kind == store);
  Stretches& steps = stretches(action.kind == tape && pass_.layout.sizes.row > 0);
  BoundKernel::State& bound = steps.bound();
  for (const StateWord& word : bound.compiled->states) bound.binding.params[word.param] = params_[word.param];
  result = steps.run(action);
  for (const StateWord& word : bound.compiled->states) params_[word.param] = bound.binding.params[word.param];
}

void Replay::move_checkpoint(std::int64_t slot, bool stores) {
  const std::int64_t further = slot * pass_.layout.sizes.checkpoint;
  const auto move = [&](const View& held, const View& own) {
    stores ? pass_.copy(held, own) : pass_.copy(own, held);
  };
  for (const auto& [name, place] : pass_.layout.checkpoint)
    move(slot < 0 ? pass_.argument(name) : place.in(pass_.workspace, further),
         array_named(arguments_, name, pass_.device));
  const std::vector<StateWord>& states = pass_.kernel.states;
  std::vector<std::uint64_t> words;
  words.reserve(states.size());
  for (const StateWord& word : states)
    words.push_back((slot < 0 ? pass_.params : params_)[word.param][word.part]);
  if (slot >= 0 && !words.empty())
    move(pass_.layout.states.in(pass_.workspace, further), View(words.data(), {std::ssize(words)}));
  for (std::size_t i = 0; i < words.size(); ++i) params_[states[i].param][states[i].part] = words[i];
}

}  // namespace stencilc::runtime
