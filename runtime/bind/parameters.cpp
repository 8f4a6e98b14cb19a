#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "bind/binding.hpp"
#include "builders/build.hpp"
#include "builders/complex.hpp"
#include "stencilc/half.hpp"

namespace stencilc::runtime {
namespace {

std::uint64_t to_bits(const ir::ParamDecl& param, const Scalar& value) {
  const Type type = param.options.type.value_or(Type::f64);
  if (std::holds_alternative<std::complex<double>>(value))
    throw ArgumentError(
        fmt::format("the parameter '{}' is real, so it cannot be {}; declare it as c64 or c128", param.name,
                    to_string(value)));
  return visit_real(
      [&](auto number) -> std::uint64_t {
        if (type == Type::f64) return std::bit_cast<std::uint64_t>(static_cast<double>(number));
        const auto wide = static_cast<long double>(number);
        if (type == Type::f32) {
          const auto narrow = static_cast<float>(number);
          if (std::isfinite(narrow) || !std::isfinite(wide)) return std::bit_cast<std::uint32_t>(narrow);
        } else if (wide == std::floor(wide) && wide >= -0x1p63L && wide < 0x1p64L) {
          const ir::Number whole = wide < 0 ? ir::Number::from_int(static_cast<std::int64_t>(wide))
                                            : ir::Number::from_uint(static_cast<std::uint64_t>(wide));
          if (whole.fits(type)) return whole.bits(type);
        }
        throw ArgumentError(
            fmt::format("the parameter '{}' is {}, which cannot hold {}", param.name, name_of(type), number));
      },
      value);
}

/// Appends the words that a value takes: one, or those of both its parts.
void append_value(const ir::ParamDecl& param, const Scalar& value, std::vector<std::uint64_t>& words) {
  const auto* both = param.holds_pairs ? std::get_if<std::complex<double>>(&value) : nullptr;
  words.push_back(to_bits(param, both != nullptr ? both->real() : value));
  if (param.holds_pairs) words.push_back(to_bits(param, both != nullptr ? both->imag() : 0.0));
}

Scalar scalar_at(const View& table, const Dims& index) {
  if (table.type() == Type::c64) return Argument::to_scalar(table.at<std::complex<float>>(index));
  if (table.type() == Type::c128) return table.at<std::complex<double>>(index);
  return visit_stored_type(table.type(), [&]<class T>(T) { return Argument::to_scalar(table.at<T>(index)); });
}

std::vector<std::uint64_t> default_elements(const ir::ParamDecl& param) {
  const ir::Parts value = ir::Parts::of(param.options.value.value().node());
  std::vector<std::uint64_t> words(param.holds_pairs ? 2 : 1);
  for (int part = 0; part < std::ssize(words); ++part)
    words[part] = value[part].node()->number.value().bits(param.options.type.value_or(Type::f64));
  return words;
}

std::vector<std::uint64_t> elements(const ir::ParamDecl& param, const Argument& argument) {
  const std::optional<View> table = array_of(argument, Device::host());
  const Dims& full = param.options.shape;
  // `parameter_arguments` gives complex values as the pairs that they are kept as.
  const bool in_pairs = param.holds_pairs && table && !is_complex(table->type()) && table->shape() == full;
  const Dims shape = param.holds_pairs && !in_pairs ? full.sub(0, full.size() - 1) : full;
  std::vector<std::uint64_t> bits;
  if (shape.empty()) {
    if (table)
      throw ArgumentError(fmt::format("the parameter '{}' takes a number, not an array", param.name));
    append_value(param, std::get<Scalar>(argument.value), bits);
    return bits;
  }
  if (!table || table->shape() != shape || table->device() != Device::host()) {
    throw ArgumentError(fmt::format(
        "the parameter '{}' takes a host array of shape {}, but got {}", param.name, to_string(shape),
        !table
            ? "a number"
            : fmt::format("one of shape {} on {}", to_string(table->shape()), to_string(table->device()))));
  }
  for (std::int64_t flat = 0; flat < shape.product(); ++flat) {
    const Scalar value = scalar_at(*table, unravel(flat, shape));
    in_pairs ? bits.push_back(to_bits(param, value)) : append_value(param, value, bits);
  }
  return bits;
}

std::size_t index_of(const ir::Program& program, const std::string& name) {
  const auto found = std::ranges::find(program.params, name, &ir::ParamDecl::name);
  if (found == program.params.end())
    throw ArgumentError(fmt::format("the program has no parameter '{}'", name));
  return found - program.params.begin();
}

}  // namespace

std::set<std::string> bounding_parameters(const ir::Program& program) {
  std::set<std::string> names;
  const auto note = [&](const std::vector<Slice>& slices) {
    for (const ir::NodeRef& node : ir::bounds_of(slices)) {
      if (node->param) names.insert(node->param->name);
    }
  };
  for (const ir::Assignment& line : program.assignments) {
    if (line.region) note(line.region->slices);
  }
  for (const ir::ProgramField& field : program.fields) note(field.decl->options.within);
  return names;
}

void bind_parameters(const ir::Program& canonical, const Arguments& arguments, bool imagined,
                     Binding& binding) {
  for (const ir::ParamRef& param : canonical.params) {
    const ParamOptions& options = param->options;
    if (const auto given = std::ranges::find(arguments, param->name, &Argument::name);
        given != arguments.end()) {
      binding.params.push_back(elements(*param, *given));
    } else if (options.value) {
      binding.params.push_back(default_elements(*param));
    } else if (imagined) {
      binding.params.emplace_back(options.shape.product(), 0);
    } else {
      throw ArgumentError(fmt::format("the {} '{}' has no default, and no value was given",
                                      options.state ? "state" : "parameter", param->name));
    }
  }
}

bool set_parameter(const ir::Program& canonical, const Argument& parameter, Binding& binding) {
  const std::size_t index = index_of(canonical, parameter.name);
  std::vector<std::uint64_t> bits = elements(*canonical.params[index], parameter);
  if (bits == binding.params[index]) return false;
  if (bounding_parameters(canonical).contains(parameter.name)) {
    throw ArgumentError(
        fmt::format("the parameter '{}' bounds a region; bind again to change it", parameter.name));
  }
  binding.params[index] = std::move(bits);
  return true;
}

Arguments parameter_arguments(const ir::Program& canonical,
                              const std::vector<std::vector<std::uint64_t>>& params) {
  Arguments arguments;
  for (std::size_t i = 0; i < canonical.params.size(); ++i) {
    const std::string& name = canonical.params[i]->name;
    const ParamOptions& options = canonical.params[i]->options;
    if (name == ir::kDrawOffset) continue;
    const Type type = options.type.value_or(Type::f64);
    // Each element has a word of its own.
    Dims strides = dense_strides(options.shape);
    for (std::int64_t& stride : strides)
      stride *= static_cast<std::int64_t>(sizeof(std::uint64_t)) / size_of(type);
    auto* const words = const_cast<std::uint64_t*>(params[i].data());
    if (!options.shape.empty()) {
      arguments.emplace_back(name, View(words, type, options.shape, strides));
      continue;
    }
    arguments.emplace_back(name, visit_type(type, [&]<class T>(T value) {
                             std::memcpy(&value, words, sizeof value);
                             return Argument::to_scalar(value);
                           }));
  }
  return arguments;
}

std::uint64_t parameter_bits(const ir::Program& program, const Binding& binding, const ir::Node& param,
                             Type type) {
  const ParamOptions& options = param.param->options;
  const std::uint64_t bits =
      binding.params[index_of(program, param.param->name)][ravel(param.component, options.shape)];
  const Type own = options.type.value_or(Type::f64);
  if (own == type) return bits;
  return visit_type(own, [&]<class From>(From from) {
    std::memcpy(&from, &bits, sizeof from);
    return visit_stored_type(type, [&]<class To>(To) {
      const auto to = static_cast<To>(from);  // NOLINT(bugprone-signed-char-misuse): i8 is a number.
      std::uint64_t result = 0;
      std::memcpy(&result, &to, sizeof to);
      return result;
    });
  });
}

}  // namespace stencilc::runtime
