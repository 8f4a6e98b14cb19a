"""From a program to a kernel, or to source."""

from __future__ import annotations

from .. import _core
from .._language.program import Program, Statements, as_program
from .._memory.context import Context, default_context
from .._types import Dims, dims
from .kernel import Kernel
from .options import Math, Options, Schedule, schedule_text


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
    """Checks a program: text, a `.stencil` path, statements, or a pystencils rule.

    Code is generated when the arrays are known; with `lazy=False`, that for large dense ones is made now.
    `threads=0` means OMP_NUM_THREADS, else the cores that the process may use.
    `tuned=False` ignores tuning records.
    `flush_subnormals` treats them as 0, which keeps decaying waves fast.
    """
    options = Options(
        target, math, schedule_text(schedule), threads, tuned, context or default_context(), flush_subnormals
    )
    return Kernel(as_program(program), options, lazy)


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
    """Source that a plain C++ compiler or nvcc builds on its own, or the program `after` a pass."""
    options = Options(target, math, schedule_text(schedule), 0, False, default_context())
    launch = _core.Launch(0, dims(block, "'block'"), dims(grid, "'grid'"))
    return _core.emit(as_program(program)._core, options.core(), after, entry, dims(shape, "'shape'"), launch)
