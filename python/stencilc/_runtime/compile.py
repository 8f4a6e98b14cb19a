"""From a program to a kernel, or to source."""

from __future__ import annotations

from .. import _core
from .._checks import checked
from .._language.program import Program, as_program
from .._language.statements import Statements
from .._memory.context import Context, default_context
from .._types import Dims, dims
from .kernel import Kernel
from .options import Math, Options, Schedule, schedule_text


@checked
def compile(
    program: Program | str | Statements,
    target: str = "cpu",
    *,
    math: Math = "reproducible",
    schedule: Schedule = "",
    threads: int = 0,
    lazy: bool = True,
    tuned: bool = True,
    flush_subnormals: bool = False,
    context: Context | None = None,
) -> Kernel:
    """Checks a program, and returns the kernel that runs it on a target such as "cpu" or "cuda".

    The program is text, the path of a `.stencil` file, a `Program`, a list of statements or a pystencils
    rule. Code is generated when the arrays are known. With `lazy=False`, the code for large dense arrays is
    made now.

    `math="exact"` fuses no multiplication with an addition. `schedule` overrides choices of the planner, and
    `tuned=False` ignores what the tuner has stored. `threads=0` means OMP_NUM_THREADS, or else all the cores
    that the process may use. `flush_subnormals` treats subnormal numbers as 0, which keeps decaying waves
    fast.
    """
    options = Options(
        target, math, schedule_text(schedule), threads, tuned, context or default_context(), flush_subnormals
    )
    return Kernel(as_program(program), options, lazy)


@checked
def emit(
    program: Program | str | Statements,
    target: str = "cpu",
    *,
    math: Math = "reproducible",
    schedule: Schedule = "",
    shape: Dims = (),
    entry: str = "",
    after: str = "",
    block: Dims = (),
    grid: Dims = (),
) -> str:
    """Returns source code that a plain C++ compiler or nvcc builds on its own, and that runs one step.

    `entry` names its function, and `shape` tunes it for one shape. `block` and `grid` fix a GPU's launch.
    With `after`, it returns the program as it stands after the compiler's pass of that name.
    """
    options = Options(target, math, schedule_text(schedule), 0, False, default_context())
    launch = _core.Launch(0, dims(block, "'block'"), dims(grid, "'grid'"))
    return _core.emit(as_program(program)._core, options.core(), after, entry, dims(shape, "'shape'"), launch)
