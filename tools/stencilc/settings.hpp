#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stencilc/stencilc.hpp"

namespace stencilc::tools {

/// The command line, as typed.
struct Settings {
  std::string file;

  std::vector<std::string> weights;
  std::string center;
  std::string mode = "constant";
  bool convolve = false;
  bool adjoint = false;
  std::vector<std::string> periodic;
  std::int64_t ghost_layers = 1;
  std::int64_t thickness = 0;
  std::string type;
  int rank = 0;

  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> values;
  std::string shape;
  std::int64_t steps = 1;
  std::int64_t first_step = 0;
  std::int64_t every = 0;
  std::string until;
  std::vector<std::string> sizes;
  std::vector<std::string> plots;
  std::string colormap = "heat";
  std::vector<double> range;
  int bits = 8;
  std::vector<double> spacing;
  std::string split;
  std::string checkpoint;
  std::int64_t checkpoint_every = 0;
  bool resume = false;
  bool allow_changes = false;

  std::string target = "cpu";
  std::optional<int> device;
  int threads = 0;
  std::string math = "reproducible";
  std::string schedule;
  std::string indexing;
  std::string block;
  std::string grid;
  bool no_range_check = false;
  bool no_permute_block = false;
  int max_registers = 0;
  std::string stream = "default";
  bool untuned = false;
  bool flush_subnormals = false;

  std::string output_file;
  std::string after;
  std::string entry;
  bool show_source = false;
  std::uint64_t seed = 0;
  double seconds = 30;
};

/// These throw UsageError for what cannot be read.
Options options_of(const Settings& settings);
LaunchOptions launch_of(const Settings& settings);
/// "u=a.npy", or just the file.
std::pair<std::string, std::string> split_pair(const std::string& text);
/// Whether a file's name ends so, in either case.
bool has_suffix(std::string_view path, std::string_view suffix);
/// "512,512" or "512x512". Empty text gives no axes.
Dims parse_dims(const std::string& flag, const std::string& text);
Scalar parse_scalar(const std::string& flag, const std::string& text);

}  // namespace stencilc::tools
