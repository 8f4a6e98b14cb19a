#include "bind/complex.hpp"

#include "passes/canonical.hpp"

namespace stencilc::runtime {
namespace {

Dims without_last(const Dims& dims) { return dims.sub(0, std::max(dims.size() - 1, 0)); }

Dims in_whole_pairs(const Dims& strides) {
  Dims result = without_last(strides);
  for (std::int64_t& stride : result) stride /= 2;
  return result;
}

}  // namespace

ir::FieldDecl as_declared(ir::FieldDecl field) {
  if (!std::exchange(field.holds_pairs, false)) return field;
  FieldOptions& options = field.options;
  options.type = complex_type(options.type);
  options.components = without_last(options.components);
  options.strides = in_whole_pairs(options.strides);
  return field;
}

View as_given(const ir::FieldDecl& field, const View& bound) {
  if (!field.holds_pairs) return bound;
  return {bound.data(),
          complex_type(bound.type()),
          without_last(bound.shape()),
          in_whole_pairs(bound.strides()),
          bound.device(),
          bound.writable()};
}

Dims declared_strides(const ir::FieldDecl& field, const Dims& shape) {
  const FieldOptions options = as_declared(field).options;
  const Dims own = shape.sub(0, options.rank + options.components.size());
  return View(nullptr, options.type, own, dense_strides(own, options.layout, options.components.size()))
      .as_real()
      .strides();
}

std::vector<std::pair<std::string, Scalar>> results_of(
    const ir::Program& canonical, const std::function<Scalar(const std::string&)>& value_of) {
  std::vector<std::pair<std::string, Scalar>> results;
  for (const ir::Assignment& line : canonical.assignments) {
    const ir::FieldRef& result = line.field->result;
    if (!result || result->name.starts_with('\'')) continue;
    const std::string name = result->name.substr(0, result->name.find('.'));
    if (result->name.ends_with(passes::kPartSuffixes[1])) {
      Scalar& whole = std::ranges::find(results, name, &std::pair<std::string, Scalar>::first)->second;
      whole = std::complex(std::get<double>(whole), std::get<double>(value_of(result->name)));
    } else {
      results.emplace_back(name, value_of(result->name));
    }
  }
  return results;
}

}  // namespace stencilc::runtime
