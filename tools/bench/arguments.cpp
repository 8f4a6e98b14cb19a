#include "arguments.hpp"

#include "solvers.hpp"

namespace stencilc::bench {

std::pair<std::vector<Array>, Arguments> arguments_for(const Workload& workload, const Options& options) {
  const Program program = Program::parse(workload.program);
  const Device device = Device::of(options.target);
  std::vector<Array> arrays;
  Arguments arguments;
  for (const Field& field : program.fields()) {
    const FieldOptions& form = field.options();
    arrays.push_back(Array::empty(form.type, workload.shape.concat(form.components),
                                  {device, workload.layout, form.components.size()}));
    fill_random(arrays.back(), arrays.size());
    arguments.emplace_back(field.name(), arrays.back());
  }
  if (workload.is_solver) start_solver(program, arrays, options);
  for (const Param& param : program.params()) {
    if (param.options().value) continue;
    fill_random(arrays.emplace_back(Array::empty(Type::f64, param.options().shape)), 0);
    arguments.emplace_back(param.name(), arrays.back());
  }
  return {arrays, arguments};
}

}  // namespace stencilc::bench
