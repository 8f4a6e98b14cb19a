#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stencilc::tools {

/// The command line, as typed.
struct CacheSettings {
  std::string folder;
  bool json = false;

  std::string sort = "used";
  bool reverse = false;
  std::string name;
  std::string target;
  std::string kind;
  std::string older_than;

  std::string key;
  std::string other_key;
  bool program = false;
  bool source = false;
  bool code = false;

  bool repair = false;
  std::string most_size;
  bool dry_run = false;

  std::vector<std::string> files;
  std::vector<std::vector<std::int64_t>> shapes;
  std::int64_t steps = 1;
  int threads = 0;
  std::string math = "reproducible";
  std::string schedule;
};

/// Each returns the exit status.
int list_command(const CacheSettings& settings);
int show_command(const CacheSettings& settings);
int stats_command(const CacheSettings& settings);
int diff_command(const CacheSettings& settings);
int verify_command(const CacheSettings& settings);
int prune_command(const CacheSettings& settings);
int clear_command(const CacheSettings& settings);
int target_command(const CacheSettings& settings);
int warm_command(const CacheSettings& settings);

}  // namespace stencilc::tools
