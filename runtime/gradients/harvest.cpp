// Turns what the adjoint's steps have left into the gradients.
#include <fmt/format.h>

#include "gradients/reversal.hpp"
#include "stencilc/half.hpp"

namespace stencilc::runtime {

Reversal::Scalars Reversal::harvest() {
  const std::int64_t first = pass_.gradient.options.first_step;
  for (const Own& array : pass_.adjoint.arrays) {
    if (array.profile) sum_cells(array);
    if (array.role != Own::Role::per_point) continue;
    const View series = component_of(gradient_of(array.of).as_real(), array.component);
    pass_.gradient.sums.add(series.slice(0, first, first + pass_.gradient.steps),
                            pass_.own(array.field->name), pass_.stream);
  }
  for (const Field& field : pass_.kernel.program.fields()) {
    if (is_wanted(field.name())) fold_repeats(field.name(), gradient_of(field.name()).as_real(), false);
  }
  Scalars scalars;
  for (const ir::ParamRef& param : pass_.kernel.canonical.params) {
    if (!is_wanted(param->name)) continue;
    const Array values = Array::zeros(Type::f64, {param->options.shape.product()});
    for (const derivatives::Adjoint::Scalar& scalar : pass_.adjoint.scalars) {
      if (scalar.of == param->name)
        values.at<double>({scalar.element}) = std::get<double>(
            std::get<Scalar>(std::ranges::find(arguments_, scalar.state, &Argument::name)->value));
    }
    if (param->options.shape.size() > (param->holds_pairs ? 1 : 0)) {
      store_table(values, *param);
    } else {
      scalars.emplace_back(param->name, param->holds_pairs ? Scalar(std::complex(values.at<double>({0}),
                                                                                 values.at<double>({1})))
                                                           : Scalar(values.at<double>({0})));
    }
  }
  return scalars;
}

void Reversal::sum_cells(const Own& array) const {
  const View cells = pass_.own(array.field->name);
  Dims axes = array.profile->options.along;
  for (int axis = 0; axis < cells.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) axes.push_back(axis);
  }
  pass_.gradient.sums.add(component_of(gradient_of(array.profile->name).as_real(), array.component),
                          cells.transposed(axes), pass_.stream);
}

void Reversal::store_table(const Array& values, const ir::ParamDecl& param) const {
  const View table = gradient_of(param.name).as_real();
  if (!is_float(table.type()) || table.shape() != param.options.shape)
    throw ArgumentError(
        fmt::format("the gradient for '{}' must be an array of floats with the table's shape", param.name));
  const Array own = Array::empty(table.type(), table.shape());
  for (std::int64_t i = 0; i < own.size(); ++i) {
    visit_stored_type(own.type(), [&]<class T>(T) {
      static_cast<T*>(own.data())[i] = static_cast<T>(values.at<double>({i}));
    });
  }
  pass_.copy(table, own);
}

}  // namespace stencilc::runtime
