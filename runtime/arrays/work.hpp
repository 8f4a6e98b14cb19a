#pragma once

#include <string>
#include <string_view>

#include "stencilc/arrays.hpp"

namespace stencilc::arrays {

/// The .stencil files of this folder.
extern const char* const kArange;
extern const char* const kExtremes;
extern const char* const kLinspace;

/// An array, with what errors call it.
struct Named {
  std::string name;
  View view;
};

Target target_for(Device device);
/// Runs a program that the context keeps for the next call.
RunResult run(const std::string& name, const std::string& text, const Arguments& arguments, Device device,
              const WorkOptions& options, bool checked = false);
/// "field NAME: f32[2D]", as a line.
std::string declaration(std::string_view name, const View& array);
Array result(Type type, const Dims& shape, Device device, const WorkOptions& options);
Array scratch(Type type, const Dims& shape, Device device, const WorkOptions& options);

/// Refuses arrays that are not all in one place, and outputs that are read-only or overlap anything.
void check_together(const std::vector<Named>& inputs, const std::vector<Named>& outputs);
void check_form(const Named& output, Type type, const Dims& shape);

/// `take_into`, for arrays that have been checked, as have the indices. `negatives` says that some count
/// from the end.
void gather(const View& out, const View& array, const View& indices, const WorkOptions& options,
            bool negatives);

}  // namespace stencilc::arrays
