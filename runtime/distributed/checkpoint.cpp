// A checkpoint is a folder of whole .npy files, and an index that names it. Replacing the index is the one
// step that makes a new checkpoint count.
#include "distributed/checkpoint.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <mutex>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>
#include <regex>

#include "cache/digest.hpp"
#include "distributed/part_files.hpp"
#include "io/files.hpp"
#include "stencilc/io.hpp"
#include "system/fork.hpp"

namespace stencilc {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr int kFormat = 2;
constexpr const char* kIndex = "checkpoint.json";
constexpr const char* kLock = "checkpoint.lock";
/// The limit on the index's size is generous, since the index holds the program's text.
constexpr std::size_t kLongestIndex = 1 << 28;

bool is_ours(const std::string& name) {
  static const std::regex ours("step-?[0-9]{1,20}-[0-9a-f]{8}");
  return name.size() < 64 && std::regex_match(name, ours);
}

struct Entry {
  std::string name;
  View array;
  /// Whether every rank has all of it.
  bool whole;
  Decomposition parts;
};

Decomposition whole_parts(const Dims& shape) {
  return Decomposition(shape.sub(0, 1), {.communicator = Communicator()});
}

/// The parts of a movie of the `grid` that has another number of rows.
Decomposition with_rows(const Decomposition& movie, const Decomposition& grid, std::int64_t rows) {
  const Dims frame = movie.shape().sub(1, movie.shape().size());
  return grid.within({Dims::filled(frame.size(), 0), frame}).stacked(rows);
}

/// Throws unless the array has room for those of the `saved` rows that the steps before `step` have filled.
void check_rows(const Entry& entry, const runtime::Rows& rows, std::int64_t step, std::int64_t saved) {
  const std::int64_t reached = step / rows.every + (step % rows.every > 0 ? 1 : 0);
  const std::int64_t filled = std::clamp(reached, rows.origin, rows.origin + saved) - rows.origin;
  if (const std::int64_t room = entry.array.shape()[rows.axis]; room < filled) {
    throw ArgumentError(
        fmt::format("the checkpoint is at step {} and has filled {} rows of '{}', but its array has {}", step,
                    filled, entry.name, room));
  }
}

std::vector<Entry> entries_of(const RunState& state, const Decomposition& parts,
                              const runtime::OwnParts& own_parts, const std::string& facts) {
  std::vector<Entry> entries;
  std::string names = facts;
  parts.communicator().together([&] {
    for (const auto& [name, array] : state.arrays)
      entries.push_back({name, array, false, own_parts.contains(name) ? own_parts.at(name) : parts});
    for (const auto& [name, array] : state.wholes) entries.push_back({name, array, true, parts});
    for (auto& [name, array, whole, own] : entries) {
      if (name.empty() || name.find_first_of(std::string("/\0", 2)) != std::string::npos ||
          (whole && state.arrays.contains(name)))
        throw ArgumentError(fmt::format("'{}' cannot name an array of a checkpoint", name));
      if (array.rank() == 0) throw ArgumentError(fmt::format("the array for '{}' has no axes", name));
      if (whole) own = whole_parts(array.shape());
      names += fmt::format("/{} {}", name, whole);
    }
  });
  parts.communicator().state().agree(nullptr, false, names, "the checkpoint's step, arrays or folder");
  return entries;
}

/// Collective.
std::string total_of(std::uint64_t sum, const Entry& entry, const Decomposition& parts) {
  const std::vector<std::uint64_t> sums = parts.communicator().state().collect(sum);
  return fmt::format("{:016x}",
                     entry.whole ? sums[0] : std::accumulate(sums.begin(), sums.end(), std::uint64_t{0}));
}

void commit(const fs::path& folder, const std::string& own, json index) {
  system::flush_folder(folder / own);
  system::flush_folder(folder);
  index["digest"] = cache::digest({index.dump()});
  const std::unique_ptr<system::OutputFile> file = io::open_output(folder / kIndex);
  file->write(index.dump(2) + "\n");
  system::SharedFile(file->temporary()).flush();
  file->commit();
  system::flush_folder(folder);
  // Removes older checkpoints, and the temporary files of a process that was killed.
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if ((is_ours(name) && name != own) || name.starts_with(kIndex + std::string(system::kTemporaryMark)))
      fs::remove_all(entry.path(), ignored);
  }
}

struct Index {
  std::int64_t step = 0;
  std::string folder;
  std::map<std::string, std::string> sums;
  json run;
};

Index parse_index(const std::string& path, const std::string& text) {
  try {
    json index = json::parse(text, [](int depth, json::parse_event_t, json&) { return depth < 4; });
    if (const json& format = index.at("format"); format.is_number_integer() && format > kFormat) {
      throw ArgumentError(
          fmt::format("{} has format {}, from a later stencilc; this one reads up to format {}", path,
                      format.dump(), kFormat));
    }
    const json digest = index.at("digest");
    index.erase("digest");
    if (digest == cache::digest({index.dump()}) && is_ours(index.at("folder")))
      return {index.at("step"), index.at("folder"), index.at("sums"), index["run"]};
  } catch (const json::exception&) {  // NOLINT(bugprone-empty-catch): reported below.
  }
  throw ArgumentError(fmt::format("{} is damaged", path));
}

/// The kernels of one process share a lock, so that it can bind again and go on.
std::shared_ptr<system::FileLock> shared_lock_of(const fs::path& folder) {
  static system::Mutex mutex;
  static std::map<fs::path, std::weak_ptr<system::FileLock>> locks;
  fs::create_directories(folder);
  const fs::path path = fs::canonical(folder) / kLock;
  const std::scoped_lock guard(mutex);
  std::erase_if(locks, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<system::FileLock> lock = locks[path].lock();
  if (!lock || !fs::exists(path)) locks[path] = lock = std::make_shared<system::FileLock>(path);
  return lock;
}

}  // namespace

std::shared_ptr<system::FileLock> runtime::lock_checkpoint(const std::string& folder,
                                                           const Communicator& ranks, bool writes) {
  std::shared_ptr<system::FileLock> lock;
  ranks.together([&] {
    io::writing(folder, [&] {
      try {
        if (ranks.rank() == 0) lock = shared_lock_of(folder);
      } catch (const std::system_error& error) {
        if (error.code() == std::errc::operation_would_block) {
          throw ArgumentError(fmt::format(
              "another run is using the checkpoint folder {}; give each run its own, or if they are meant as "
              "the ranks of one, start them with mpirun or srun --mpi=pmix",
              folder));
        }
        if (writes) throw;
      }
    });
  });
  return lock;
}

void runtime::write_checkpoint(const std::string& folder, std::int64_t step, const RunState& state,
                               const Decomposition& parts, const OwnParts& own_parts, const Context& context,
                               const json& run) {
  const std::vector<Entry> entries = entries_of(state, parts, own_parts, fmt::format("{} {}", folder, step));
  Communicator::State& ranks = parts.communicator().state();
  const auto on_first = [&](const std::function<void()>& work) {
    ranks.together([&] {
      if (ranks.transport->rank == 0) io::writing(folder, work);
    });
  };
  const std::string own = ranks.broadcast(fmt::format("step{}-{:08x}", step, std::random_device()()));
  on_first([&] { fs::create_directories(fs::path(folder) / own); });
  json sums = json::object();
  const auto write_entry = [&](const Entry& entry) {
    std::uint64_t sum = 0;
    std::unique_ptr<system::OutputFile> file;
    const auto write = [&] {
      file =
          write_part(fs::path(folder) / own / (entry.name + ".npy"), entry.array, entry.parts, context, &sum);
    };
    entry.whole ? on_first(write) : write();
    on_first([&] { file->commit(); });
    sums[entry.name] = total_of(sum, entry, parts);
  };
  try {
    std::ranges::for_each(entries, write_entry);
  } catch (const std::exception&) {
    // A disk that is full gets its room back.
    std::error_code ignored;
    if (ranks.transport->rank == 0) fs::remove_all(fs::path(folder) / own, ignored);
    throw;
  }
  on_first([&] {
    commit(folder, own, {{"format", kFormat}, {"step", step}, {"folder", own}, {"sums", sums}, {"run", run}});
  });
}

std::optional<std::int64_t> runtime::read_checkpoint(const std::string& folder, const RunState& state,
                                                     const Decomposition& parts, const OwnParts& own_parts,
                                                     const std::map<std::string, Rows>& series,
                                                     const Context& context,
                                                     const std::function<void(const json&)>& check) {
  std::vector<Entry> entries = entries_of(state, parts, own_parts, folder);
  Communicator::State& ranks = parts.communicator().state();
  const std::string path = fs::path(folder) / kIndex;
  std::string text;
  ranks.together([&] {
    std::error_code error;
    if (ranks.transport->rank != 0 || (!fs::exists(fs::symlink_status(path, error)) &&
                                       (!error || error == std::errc::no_such_file_or_directory)))
      return;
    io::with_input(path, [&](const system::InputFile& file) { text = " " + file.read(kLongestIndex); });
  });
  text = ranks.broadcast(text);
  if (text.empty()) return std::nullopt;
  const Index index = parse_index(path, text);
  if (check) ranks.together([&] { check(index.run); });
  const auto file_of = [&](const Entry& entry) {
    return (fs::path(folder) / index.folder / (entry.name + ".npy")).string();
  };
  // Reading twice spares a second copy of all the arrays.
  for (Entry& entry : entries) {
    std::uint64_t sum = 0;
    ranks.together([&] {
      if (!index.sums.contains(entry.name))
        throw ArgumentError(fmt::format("the checkpoint in {} has no array '{}'", folder, entry.name));
      const View stored = describe_npy(file_of(entry));
      Dims wanted = entry.array.shape();
      if (const auto rows = series.find(entry.name); rows != series.end() && stored.rank() == wanted.size()) {
        const int axis = rows->second.axis;
        check_rows(entry, rows->second, index.step, stored.shape()[axis]);
        wanted[axis] = stored.shape()[axis];
        entry.parts = entry.whole ? whole_parts(wanted) : with_rows(entry.parts, parts, wanted[0]);
      }
      const bool fits = !entry.whole || stored.shape() == wanted;
      Array read;
      const View found = fits ? read = runtime::read_part(file_of(entry), entry.parts, &sum) : stored;
      if (found.type() != entry.array.type() || found.shape() != wanted || !entry.array.writable()) {
        throw ArgumentError(
            fmt::format("the checkpoint's '{}' needs a writable {} array of shape {}, but got {} of shape {}",
                        entry.name, name_of(found.type()), to_string(found.shape()),
                        name_of(entry.array.type()), to_string(entry.array.shape())));
      }
    });
    if (total_of(sum, entry, parts) != index.sums.at(entry.name))
      throw ArgumentError(
          fmt::format("{} is damaged: its values are not those that were saved", file_of(entry)));
  }
  ranks.together([&] {
    for (const Entry& entry : entries) {
      const Array saved = runtime::read_part(file_of(entry), entry.parts);
      const Dims low = Dims::filled(saved.rank(), 0);
      Dims high = saved.shape();
      for (int axis = 0; axis < high.size(); ++axis)
        high[axis] = std::min(high[axis], entry.array.shape()[axis]);
      copy(entry.array.box(low, high), saved.box(low, high), {}, context);
    }
  });
  return index.step;
}

void save_checkpoint(const std::string& folder, std::int64_t step, const RunState& state,
                     const Decomposition& parts, const Context& context) {
  const auto lock = runtime::lock_checkpoint(folder, parts.communicator(), true);
  runtime::write_checkpoint(folder, step, state, parts, {}, context, nullptr);
}

std::optional<std::int64_t> load_checkpoint(const std::string& folder, const RunState& state,
                                            const Decomposition& parts, const Context& context) {
  return runtime::read_checkpoint(folder, state, parts, {}, {}, context, nullptr);
}

}  // namespace stencilc
