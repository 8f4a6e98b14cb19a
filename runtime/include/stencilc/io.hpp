#pragma once

#include <functional>
#include <string>
#include <vector>

#include "stencilc/array.hpp"
#include "stencilc/program.hpp"

namespace stencilc {

/// Reads and parses a `.stencil` file.
Program load_program(const std::string& path);

/// Reads a `.npy` file into a host array, in the file's order and this machine's byte order.
Array load_npy(const std::string& path);
/// The type, shape and order of such a file, as a view with no memory.
View describe_npy(const std::string& path);
/// Writes a `.npy` file under a temporary name and renames it, so that a failure leaves the old file.
void save_npy(const std::string& path, const View& array, const Context& context = Context::shared());

/// Writes text or other bytes under a temporary name, and renames the file.
void save_file(const std::string& path, std::string_view bytes);
/// The files that this thread saves within `work` take their names when all are written. If it throws, none
/// does.
void save_together(const std::function<void()>& work);
/// Throws ArgumentError if the name has a suffix other than these, in either case.
void check_suffix(const std::string& path, const std::vector<std::string>& suffixes);

/// Reads a table of weights from text (one row a line) or from a `.npy` file of any rank.
Weights load_weights(const std::string& path);
/// The numbers of a host array.
Weights weights_of(const View& array);

}  // namespace stencilc
