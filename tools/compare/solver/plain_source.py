"""The plain loops as C++ with OpenMP, or as CUDA. Every grid has the axes z, y and x, at fixed sizes."""

from collections.abc import Callable

from .definition import Solver
from .formula import Offset
from .nests import Nest, arrays_of, cell_values, nests_of

TILE_ROWS = (
    16  # A CPU thread takes these through all planes, so that the planes it rereads stay in the cache.
)

SPELLING = {
    "Add": "{} + {}",
    "Sub": "{} - {}",
    "Mult": "{} * {}",
    "Div": "{} / {}",
    "USub": "-{}",
    "Gt": "{} > {}",
    "select": "{} ? {} : {}",
    "min": "{0} < {1} ? {0} : {1}",
    "max": "{0} > {1} ? {0} : {1}",
    "sqrt": "sqrt({})",
}
# The coordinate that is read for k, on an axis of n cells: below the axis, and above it.
BORDERS = {
    "wrap": ("({k} < 0 ? {k} + {n} : {k})", "({k} >= {n} ? {k} - {n} : {k})"),
    "edge": ("({k} < 0 ? 0 : {k})", "({k} >= {n} ? {n} - 1 : {k})"),
}


def sides(solver: Solver) -> tuple[int, ...]:
    return (1, *solver.shape)[-3:]


def _bounds(solver: Solver, nest: Nest) -> list[tuple[int, int]]:
    return [(0, 1), *((nest[0].rim, side - nest[0].rim) for side in solver.shape)][-3:]


def _index(solver: Solver, offset: Offset, bordered_axes: str) -> str:
    offset, (_, ny, nx) = (0, *offset)[-3:], sides(solver)
    if not solver.border:
        return f"cell + {(offset[0] * ny + offset[1]) * nx + offset[2]}"
    z, y, x = (
        BORDERS[solver.border][by > 0].format(k=f"{axis} + {by}", n=side)
        if by and axis in bordered_axes
        else f"({axis} + {by})"
        for axis, by, side in zip("zyx", offset, sides(solver), strict=True)
    )
    return f"({z} * {ny} + {y}) * {nx} + {x}"


def _cell(solver: Solver, nest: Nest, bordered_axes: str) -> str:
    variables: dict[str, str] = {}

    def variable(code: str) -> str:
        return variables.setdefault(code, f"t{len(variables)}")

    def operation(form: str) -> Callable[..., str]:
        return lambda *operands: variable(
            form.format(*(f"real({each})" if isinstance(each, float) else each for each in operands))
        )

    values = cell_values(
        solver,
        nest,
        lambda name, offset: variable(f"{name}_[{_index(solver, offset, bordered_axes)}]"),
        {name: operation(form) for name, form in SPELLING.items()},
    )
    _, ny, nx = sides(solver)
    lines = [f"const auto cell = (z * {ny} + y) * {nx} + x;"]
    lines += [f"const auto {name} = {code};" for code, name in variables.items()]
    lines += [f"{target}_[cell] = {value};" for target, value in values.items()]
    return "{\n" + "\n".join(lines) + "\n}"


def _cpu_nest(solver: Solver, nest: Nest) -> str:
    (z0, z1), (y0, y1), (x0, x1) = _bounds(solver, nest)
    ends = ""
    if solver.border:  # The ends of a row have loops of their own, which leaves the rest to be vectorised.
        reach, cell = max(max(each.reads.values()) for each in nest), _cell(solver, nest, "zyx")
        ends = f"for (long x = 0; x < {reach}; ++x) {cell}\nfor (long x = {x1 - reach}; x < {x1}; ++x) {cell}"
        x0, x1 = reach, x1 - reach
    parity = nest[0].parity
    first, stride = (f"{x0}", 1) if parity is None else (f"{x0} + ((z + y + {x0 + parity}) & 1)", 2)
    return f"""
#pragma omp parallel for collapse(2)
for (long tile = {y0}; tile < {y1}; tile += {TILE_ROWS})
for (long z = {z0}; z < {z1}; ++z)
for (long y = tile; y < std::min(tile + {TILE_ROWS}, {y1}L); ++y) {{
#pragma omp simd
for (long x = {first}; x < {x1}; x += {stride}) {_cell(solver, nest, "zy")}
{ends}
}}"""


def _cuda_nest(solver: Solver, nest: Nest) -> str:
    thread, parity = "(blockIdx.x * blockDim.x + threadIdx.x)", nest[0].parity
    inside = " && ".join(
        f"{axis} >= {low} && {axis} < {high}"
        for axis, (low, high) in zip("zyx", _bounds(solver, nest), strict=True)
    )
    return f"""
const int z = blockIdx.z, y = blockIdx.y * blockDim.y + threadIdx.y;
const int x = {thread if parity is None else f"2 * {thread} + ((z + y + {parity}) & 1)"};
if ({inside}) {_cell(solver, nest, "zyx")}"""


def source(solver: Solver, target: str) -> str:
    """The functions nest0, nest1, ..., each of which takes its `arrays_of`."""
    gpu = target == "cuda"
    parts = [] if gpu else ["#include <algorithm>", "#include <cmath>", "using std::sqrt;"]
    parts.append(f"using real = {'float' if solver.dtype.itemsize == 4 else 'double'};")
    for number, nest in enumerate(nests_of(solver)):
        written = {each.target for each in nest}
        pointers = (
            f"{'const ' * (name not in written)}real* __restrict__ {name}_" for name in arrays_of(nest)
        )
        parts.append(f'extern "C" {"__global__ " * gpu}void nest{number}({", ".join(pointers)}) {{')
        parts += [(_cuda_nest if gpu else _cpu_nest)(solver, nest), "}"]
    return "\n".join(parts) + "\n"
