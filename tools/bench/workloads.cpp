#include "workloads.hpp"

#include <fmt/format.h>

#include "solvers.hpp"
#include "stencilc/stencil.hpp"

namespace stencilc::bench {
namespace {

const std::array<std::string, 3> kNeighbours = {
    "u[-1] + u[1]", "u[-1,0] + u[1,0] + u[0,-1] + u[0,1]",
    "u[-1,0,0] + u[1,0,0] + u[0,-1,0] + u[0,1,0] + u[0,0,-1] + u[0,0,1]"};

std::string heat(int rank) {
  return fmt::format("u + 0.1 * ({} - {} * u)", kNeighbours.at(rank - 1), 2 * rank);
}

/// All different, and adding up to 1.
Weights ramp(const Dims& shape) {
  const std::int64_t count = shape.product();
  std::vector<Expr> values;
  for (std::int64_t i = 1; i <= count; ++i) values.push_back(Expr(2 * i) / (count * (count + 1)));
  return Weights::from(shape, values);
}

std::string box(int rank, int side) {
  return to_string(correlate(Field("u", {.rank = rank}), ramp(Dims::filled(rank, side))));
}

std::string sweep(const std::string& type, int rank, const std::string& value,
                  const std::string& border = "none") {
  return fmt::format("field u, v: {}[{}D]\nboundary u: {}\nv = {}\n", type, rank, border, value);
}

std::string loop(const std::string& type, int rank, const std::string& value,
                 const std::string& border = "none") {
  return fmt::format("field u: {}[{}D]\nboundary u: {}\nnext u = {}\n", type, rank, border, value);
}

std::string wave(int rank, int order) {
  return fmt::format(
      "field u, old, m: f32[{}D]\nnext u = 2 * u - old + m * laplacian(u, order={}, spacing=4)\nnext old = "
      "u\n",
      rank, order);
}

constexpr const char* kGrayScott = R"(field u, v: f32[2D]
boundary u, v: wrap
let growth = u * v^2
next u = u + 0.16 * laplacian(u) - growth + 0.035 * (1 - u)
next v = v + 0.08 * laplacian(v) + growth - 0.1 * v
)";

constexpr const char* kDiffusion = R"(field u, k: f32[2D]
let east = (k + k[0,1]) * (u[0,1] - u)
let south = (k + k[1,0]) * (u[1,0] - u)
next u = u + 0.1 * (east - east[0,-1] + south - south[-1,0])
)";

constexpr const char* kFdtd = R"(field ez, hx, hy: f32[2D]
ghost 1
hx = hx - 0.5 * (ez[0,1] - ez)
hy = hy + 0.5 * (ez[1,0] - ez)
ez = ez + 0.5 * (hy - hy[-1,0] - hx + hx[0,-1])
)";

constexpr const char* kLife = R"(field u: u8[2D]
boundary u: wrap
let around = correlate(u, [[1, 1, 1], [1, 0, 1], [1, 1, 1]])
next u = around == 3 or (around == 2 and u == 1)
)";

constexpr const char* kD3Q19 = R"(field f(19): f32[3D] layout soa
param omega: f32 = 1
boundary f: wrap
const cx = [0, 1, -1, 0, 0, 0, 0, 1, -1, 1, -1, 0, 0, 1, -1, 1, -1, 0, 0]
const cy = [0, 0, 0, 1, -1, 0, 0, 1, -1, 0, 0, 1, -1, -1, 1, 0, 0, 1, -1]
const cz = [0, 0, 0, 0, 0, 1, -1, 0, 0, 1, -1, 1, -1, 0, 0, -1, 1, -1, 1]
let rho = sum(q in 0..19: f[-cx[q], -cy[q], -cz[q]](q))
let ux = sum(q in 0..19: cx[q] * f[-cx[q], -cy[q], -cz[q]](q)) / rho
let uy = sum(q in 0..19: cy[q] * f[-cx[q], -cy[q], -cz[q]](q)) / rho
let uz = sum(q in 0..19: cz[q] * f[-cx[q], -cy[q], -cz[q]](q)) / rho
for q in 0..19 {
  const w = select(q == 0, 1/3, select(q < 7, 1/18, 1/36))
  let cu = cx[q] * ux + cy[q] * uy + cz[q] * uz
  let arrived = f[-cx[q], -cy[q], -cz[q]](q)
  next f(q) = arrived + omega * (w * rho * (1 + 3 * cu + 4.5 * cu^2 - 1.5 * (ux^2 + uy^2 + uz^2)) - arrived)
}
)";

/// The same flow in 16 bits. It stores each population less its weight, which leaves the digits to what
/// varies.
std::string d3q19_in(const std::string& type) {
  std::string text = kD3Q19;
  for (const auto& [old, own] : {std::pair<std::string, std::string>{"f32[3D]", type + "[3D]"},
                                 {"rho = sum", "rho = 1 + sum"},
                                 {"w * rho * (1 + 3 * cu", "w * (rho - 1) + w * rho * (3 * cu"}})
    text.replace(text.find(old), old.size(), own);
  return text;
}

/// What a Stencil runs, for f32 arrays.
std::string filter(const Stencil& stencil, int rank = 2) { return stencil.program(Type::f32, rank).text(); }

}  // namespace

std::vector<Workload> workloads(Backend backend) {
  const bool gpu = backend == Backend::cuda;
  const std::array<Dims, 4> even = {Dims(), Dims{gpu ? 1 << 28 : 1 << 26},
                                    Dims::filled(2, gpu ? 16384 : 8192), Dims::filled(3, gpu ? 512 : 384)};
  const std::array<Dims, 4> odd = {Dims(), Dims(), Dims::filled(2, gpu ? 16385 : 8193),
                                   gpu ? Dims{509, 511, 513} : Dims{381, 383, 385}};
  const std::int64_t steps = gpu ? 240 : 48;
  std::vector<Workload> all;
  const auto with_forms = [&](const Workload& plain) {
    all.push_back(plain);
    all.emplace_back(plain).name += " odd";
    all.back().shape = odd.at(plain.shape.size());
    all.emplace_back(plain).name += " F";
    all.back().layout = Layout::f;
  };

  for (const int rank : {2, 3}) {
    for (const std::string type : {"f32", "f64"}) {
      const std::string name = fmt::format("heat{}d {}", rank, type);
      with_forms({"sweep " + name, sweep(type, rank, heat(rank)), even.at(rank)});
      with_forms({"steps " + name, loop(type, rank, heat(rank)), even.at(rank), steps});
      for (const std::string border : {"constant", "wrap", "reflect"}) {
        if (type == "f64") continue;
        all.push_back(
            {fmt::format("sweep {} {}", name, border), sweep(type, rank, heat(rank), border), even.at(rank)});
        all.push_back({fmt::format("steps {} {}", name, border), loop(type, rank, heat(rank), border),
                       even.at(rank), steps});
      }
    }
  }
  with_forms({"sweep wave3d f32",
              "field u, old, m: f32[3D]\nold = 2 * u - old + m * laplacian(u, order=8, spacing=4)\n",
              even[3]});
  with_forms({"sweep box7 f32", sweep("f32", 2, box(2, 7)), even[2]});
  all.push_back({"sweep box5 f64", sweep("f64", 2, box(2, 5)), even[2]});
  all.push_back({"sweep star2 f32", sweep("f32", 3, "laplacian(u, order=4)"), even[3]});
  all.push_back({"sweep box27 f32", sweep("f32", 3, box(3, 3)), even[3]});

  const std::vector<Workload> loops = {
      {"heat1d f32", loop("f32", 1, heat(1)), even[1]},
      {"box9 f64", loop("f64", 2, box(2, 3)), even[2]},
      {"box27 f64", loop("f64", 3, box(3, 3)), even[3]},
      {"star2 f64", loop("f64", 3, "u + 0.05 * laplacian(u, order=4)"), even[3]},
      {"wave3d f32", wave(3, 8), even[3]},
      {"wave2d f32", wave(2, 4), even[2]},
      {"gray-scott f32", kGrayScott, even[2]},
      {"diffusion f32", kDiffusion, even[2]},
      {"fdtd f32", kFdtd, even[2]},
      {"life u8", kLife, even[2]},
      {"d3q19 f32", kD3Q19, Dims::filled(3, gpu ? 256 : 128)},
      {"d3q19 f16", d3q19_in("f16"), Dims::filled(3, gpu ? 256 : 128)},
      {"d3q19 bf16", d3q19_in("bf16"), Dims::filled(3, gpu ? 256 : 128)},
      {"small heat2d f32", loop("f32", 2, heat(2)), {128, 128}}};
  for (const Workload& each : loops) {
    const std::int64_t count = each.shape.product() < 1 << 20 ? 10000 : steps;
    all.push_back({"steps " + each.name, each.program, each.shape, count});
    all.push_back(
        {"steps " + each.name + " unblocked", each.program, each.shape, count / 4, Layout::soa, "depth=1"});
  }

  const StencilOptions mirror{.modes = {StencilMode::reflect}};
  for (const int side : {3, 7, 31}) {
    all.push_back({fmt::format("filter {0}x{0}", side), filter(Stencil(ramp({side, side}), mirror)),
                   side > 7 ? Dims{4096, 4096} : even[2]});
  }
  all.push_back({"filter 7x7 run-time",
                 filter(Stencil(ramp({7, 7}), {.modes = mirror.modes, .runtime_weights = true})), even[2]});
  all.push_back(
      {"filter separable17", filter(Stencil::separable({ramp({17}), ramp({17})}, mirror)), even[2]});
  all.push_back({"filter 3x3 batch", filter(Stencil(ramp({3, 3}), mirror), 3), {10000, 30, 30}});
  for (const Workload& solver : solvers(backend)) {
    all.push_back(solver);
    if (solver.name != "solver elastic") continue;
    for (const std::string type : {"f16", "bf16"}) {
      Workload& narrow = all.emplace_back(solver);
      narrow.name = "steps elastic " + type;
      narrow.program.replace(narrow.program.find("f32["), 3, type);
    }
  }
  return all;
}

}  // namespace stencilc::bench
