#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stencilc/array.hpp"

/// Image filters, morphology, distance transforms and labels, with the values of `scipy.ndimage`.
///
///     filters::apply(image, smooth, filters::gaussian({2, 2}));
///     filters::apply(image, clean, {filters::median({.shape = {5, 5}})});
///
/// They run where their arrays are, take any strides, and give the same bits everywhere. Outputs have the
/// input's shape and any real type, and may overlap it. A CPU compiles nothing for them.
namespace stencilc::filters {

/// How a filter is run.
struct RunOptions {
  /// GPU work is queued here.
  Stream stream;
  /// CPU threads. 0 means OMP_NUM_THREADS, else the cores that the process may use.
  int threads = 0;
  /// A CPU uses no wider vectors than these.
  Simd simd = Simd::detect;
  Context context = Context::shared();
};

/// The cells around a cell that count.
struct Window {
  Dims shape;
  /// The array's axis for each of the window's. By default they are the first ones, which leaves the channels
  /// of an RGB image apart.
  Dims axes;
  /// The entry that lies on the cell. By default size / 2 on each axis.
  Dims center;
  /// In C order, 0 for the entries that are left out. By default the whole box counts.
  std::vector<std::uint8_t> footprint;
};

/// What a Step makes of the cells in its window.
enum class Operation : std::uint8_t {
  /// The weighted sum, in f64 and in C order. Weights up to 2^-52 are left out.
  correlate,
  /// The same along one axis, with every weight. Cells with equal or opposite weights are paired first.
  correlate_line,
  /// The mean of a whole box, taken along one axis after another.
  mean,
  /// The least cell, or NaN if a cell of the window is.
  minimum,
  /// The greatest cell, or NaN if a cell of the window is.
  maximum,
  /// The cell with the Step's `rank`, or NaN if a cell of the window is.
  rank,
};

/// One window's pass over an array.
struct Step {
  Operation operation = Operation::correlate;
  Window window;
  /// The borders, one for all axes of the window or one for each: constant, wrap, reflect, symmetric or edge.
  std::vector<BorderMode> modes{BorderMode::symmetric};
  /// The weights, in C order. A minimum or a maximum may have weights too, which it adds to the cells.
  std::vector<double> weights;
  /// For `Operation::rank`: which cell to take, from 0 for the least.
  std::int64_t rank = 0;
};

/// The steps of a Gaussian filter: a line for each of the first axes whose sigma is not 0. It ends `truncate`
/// sigmas from its middle.
std::vector<Step> gaussian(const std::vector<double>& sigmas, BorderMode mode = BorderMode::symmetric,
                           double truncate = 4);
/// The step of a median filter. Of an even number of cells it takes the upper middle one.
Step median(const Window& window, BorderMode mode = BorderMode::symmetric);

/// How a result r is merged into the output o, in the arithmetic of the output's type.
enum class Merge : std::uint8_t {
  assign,         ///< r
  add,            ///< o + r
  subtract,       ///< o - r
  subtract_from,  ///< r - o
  square,         ///< r * r
  add_square,     ///< o + r * r
};

/// Steps that start from the input, and of which each reads the one before. With none, it is the input.
struct Term {
  std::vector<Step> steps;
  Merge merge = Merge::assign;
  /// The output then becomes its square root.
  bool root = false;
};

/// Runs the steps in turn. Each result is converted to the output's type as C does on x86-64: fractions are
/// cut off, and integers wrap. `constant` lies beyond a constant border.
void apply(const View& input, const View& output, const std::vector<Step>& steps, long double constant = 0,
           const RunOptions& options = {});
/// Merges several terms into the output, as for a Laplacian or a gradient's magnitude.
void combine(const View& input, const View& output, const std::vector<Term>& terms, long double constant = 0,
             const RunOptions& options = {});

/// The options of binary morphology, in which a cell is true if it is not 0, and the results are 0 and 1.
struct BinaryOptions {
  /// How often the operation is repeated. With less than 1 it goes on until nothing changes, and throws if
  /// that will never be.
  std::int64_t iterations = 1;
  /// Only its true cells change.
  std::optional<View> mask;
  /// What lies outside the array.
  bool border = false;
  RunOptions run;
};

/// True where the whole structure lies on true cells.
void binary_erosion(const View& input, const View& output, const Window& structure,
                    const BinaryOptions& options = {});
/// Puts the structure on each true cell.
void binary_dilation(const View& input, const View& output, const Window& structure,
                     const BinaryOptions& options = {});
/// True where `hit` lies on true cells alone, and `miss` on false ones.
void binary_hit_or_miss(const View& input, const View& output, const Window& hit, const Window& miss,
                        const RunOptions& options = {});
/// Makes true all false cells that steps of the structure cannot reach from outside.
void binary_fill_holes(const View& input, const View& output, const Window& structure,
                       const RunOptions& options = {});

/// The cube of side 3, with the cells that differ from its middle along at most `connectivity` axes.
Window binary_structure(int rank, int connectivity);

/// Numbers the connected sets of true cells from 1, in C order of their first cells, and returns how many
/// there are. The structure is a symmetric cube of side 3. It waits for a GPU.
std::int64_t label(const View& input, const View& labels, const Window& structure,
                   const RunOptions& options = {});

/// The least box around each label from 1 to `last`, or to the greatest if that is 0. Row n - 1 of the result
/// has label n's start and stop along each axis, which are all 0 if no cell has it. It is i64, on the host.
Array find_objects(const View& labels, std::int64_t last = 0, const RunOptions& options = {});

/// What is wanted of each cell's nearest false cell.
struct Nearest {
  std::optional<View> distances;
  /// Its coordinates, as i32. They lie along one more axis, which comes first.
  std::optional<View> indices;
};

/// The exact distance to the nearest false cell, as f64. `sampling` has the spacing along each axis, or is
/// empty for 1.
void euclidean_distances(const View& input, const Nearest& outputs, const std::vector<double>& sampling = {},
                         const RunOptions& options = {});
/// The number of steps of a cube of side 3 that two sweeps in C order find, as i32; -1 if there is no way.
void chamfer_distances(const View& input, const Nearest& outputs, const Window& structure,
                       const RunOptions& options = {});

/// How `exhaustive_distances` measures a distance.
enum class Norm : std::uint8_t { euclidean, taxicab, chessboard };

/// The indices come from trying every false cell beside a true one, and among equals the last in C order
/// wins. Euclidean distances are f64 and take the sampling. The others are u32.
void exhaustive_distances(const View& input, const Nearest& outputs, Norm norm,
                          const std::vector<double>& sampling = {}, const RunOptions& options = {});

}  // namespace stencilc::filters
