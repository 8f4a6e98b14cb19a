"""Grids that are shared out among MPI ranks."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias, TypeVar

from numpy.typing import NDArray

from .. import _core, _errors
from .._checks import checked, shown
from .._errors import ArgumentError
from .._language.declarations import Field
from .._memory.array import as_numpy
from .._memory.context import Context, default_context
from .._memory.lending import Loans
from .._types import Count, Dims, count_of, dims

T = TypeVar("T")
Path: TypeAlias = str | os.PathLike[str]
Arrays: TypeAlias = Mapping[str, Any]

# In the order of the runtime's kinds.
_KINDS = (
    _errors.ProgramError,
    _errors.ArgumentError,
    _errors.ScheduleError,
    _errors.ToolchainError,
    _errors.DeviceError,
    _errors.InternalError,
)


@checked
class Communicator:
    """Processes that work together through MPI.

    They are the ranks of an mpi4py communicator. By default they are all that `mpirun` has started, or else
    this process alone. All of them must make each collective call, in the same order. If it fails on one, it
    raises on all.
    """

    rank: int
    """This process's number, which counts from 0."""
    size: int
    """The number of ranks."""

    def __init__(self, comm: Any = None) -> None:
        # MPI.COMM_NULL is false.
        if comm is not None and not (hasattr(comm, "py2f") and comm):
            raise ArgumentError(f"'comm' takes an mpi4py communicator, not {shown(comm)}")
        self._core = (
            _core.Communicator.world() if comm is None else _core.Communicator.from_handle(comm.py2f())
        )
        self.rank, self.size = self._core.rank, self._core.size

    def gpu(self, context: Context | None = None) -> int:
        """Returns the number of the GPU for this rank. The ranks of a machine take its GPUs in turn."""
        return self._core.gpu((context or default_context())._core)

    def together(self, work: Callable[[], T]) -> T:
        """Calls `work`. If it raises on any rank, the others raise an error with its message. Collective."""
        results: list[T] = []
        raised: list[BaseException] = []

        def attempt() -> tuple[int, str] | None:
            try:
                results.append(work())
            except BaseException as error:
                raised.append(error)
                if isinstance(error, _KINDS):
                    return next(i for i, kind in enumerate(_KINDS) if isinstance(error, kind)), str(error)
                return _KINDS.index(ArgumentError), f"{type(error).__name__}: {error}"
            return None

        try:
            self._core.together(attempt)
        except _errors.Error:
            if not raised:
                raise
        if raised:
            raise raised.pop()
        return results[0]

    def __repr__(self) -> str:
        return f"<stencilc.Communicator: rank {self.rank} of {self.size}>"


@checked
class Decomposition:
    """A grid that is cut into one box for each rank. A rank's arrays hold its own cells and no halo.

    `split` gives the number of parts along each axis, and a 0 leaves that choice open. `layout` says how the
    arrays lie, so that cuts go across their slow axes. `communicator` may be one of mpi4py's.
    """

    def __init__(
        self,
        shape: Dims,
        split: Dims | None = None,
        *,
        layout: Literal["c", "f"] = "c",
        communicator: Any = None,
    ) -> None:
        if layout not in ("c", "f"):
            raise ArgumentError(f"'layout' is 'c' or 'f', not {layout!r}")
        self.communicator = (
            communicator if isinstance(communicator, Communicator) else Communicator(communicator)
        )
        self._core = _core.Decomposition(
            dims(shape, "'shape'"), dims(split, "'split'"), layout == "f", self.communicator._core
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the whole grid."""
        return tuple(self._core.shape)

    @property
    def split(self) -> tuple[int, ...]:
        """The number of parts along each axis."""
        return tuple(self._core.split)

    @property
    def part_shape(self) -> tuple[int, ...]:
        """The shape of this rank's part."""
        return tuple(b - a for a, b in zip(self.low(), self.high(), strict=True))

    def _with(self, core: _core.Decomposition) -> Decomposition:
        other = copy.copy(self)
        other._core = core
        return other

    def within(self, strip: Field, /, **parameters: int) -> Decomposition:
        """Returns the decomposition of a staggered field's array, or of a strip's.

        If the strip's box depends on parameters, give their values by name.
        """
        if not isinstance(strip, Field):
            raise ArgumentError(f"'within' takes a Field, not {shown(strip)}")
        box = strip.box_on(self.shape, **parameters)
        return self._with(self._core.within([cut.start for cut in box], [cut.stop for cut in box]))

    def stacked(self, rows: Count) -> Decomposition:
        """Returns the decomposition of a movie, which has this grid's cells in each of its rows."""
        return self._with(self._core.stacked(count_of(rows, "'rows'")))

    def low(self, rank: int | None = None) -> tuple[int, ...]:
        """Returns the coordinates of a rank's first cell, by default this rank's."""
        return tuple(self._core.ends(self.communicator.rank if rank is None else rank)[0])

    def high(self, rank: int | None = None) -> tuple[int, ...]:
        """Returns the coordinates just past a rank's last cell. A rank may have no cells at all."""
        return tuple(self._core.ends(self.communicator.rank if rank is None else rank)[1])

    def part_of(self, whole: Any) -> Any:
        """Returns this rank's slice of an array that has all the cells."""
        if not hasattr(whole, "shape"):
            raise ArgumentError(f"'whole' takes an array, not {shown(whole)}")
        if tuple(whole.shape[: len(self.shape)]) != self.shape:
            raise ArgumentError(
                f"the array has shape {tuple(whole.shape)}, but the grid has shape {self.shape}"
            )
        return whole[tuple(map(slice, self.low(), self.high()))]

    def gather(self, part: Any, context: Context | None = None) -> NDArray[Any] | None:
        """Returns the whole array on rank 0, and None on the others. It is collective."""
        own = context or default_context()
        whole = self.communicator.together(
            lambda: self._core.gather(Loans(own).view("part", part), own._core)
        )
        return None if whole is None else as_numpy(whole)

    def __repr__(self) -> str:
        return f"<stencilc.Decomposition of {self.shape} into {self.split} parts>"


def checked_parts(parts: Any) -> Decomposition:
    if not isinstance(parts, Decomposition):
        raise ArgumentError(f"'parts' takes a Decomposition, not {shown(parts)}")
    return parts


@checked
def load_npy(path: Path, parts: Decomposition) -> NDArray[Any]:
    """Reads this rank's part of a `.npy` file that all ranks can see. It is collective."""
    return as_numpy(_core.load_npy(os.fspath(path), checked_parts(parts)._core))


@checked
def save_npy(path: Path, part: Any, parts: Decomposition, context: Context | None = None) -> None:
    """Writes one `.npy` file, of which each rank gives its own part. It is collective."""
    own = context or default_context()
    checked_parts(parts).communicator.together(
        lambda: _core.save_npy(os.fspath(path), Loans(own).view("part", part), parts._core, own._core)
    )


def _views(borrow: Callable[[str, Any], _core.View], arrays: Arrays | None) -> dict[str, _core.View]:
    return {name: borrow(name, array) for name, array in (arrays or {}).items()}


@checked
def save_checkpoint(
    folder: Path,
    step: Count,
    arrays: Arrays,
    parts: Decomposition,
    *,
    wholes: Arrays | None = None,
    context: Context | None = None,
) -> None:
    """Replaces the checkpoint in `folder`. The old one stays until the new one is whole. It is collective.

    `arrays` has this rank's parts of the grid, by name. `wholes` has the arrays that every rank holds in
    full, such as recorded series. `BoundKernel.save_checkpoint` also records the program, the parameters and
    the inputs.
    """
    own = context or default_context()

    def save() -> None:
        loans, number = Loans(own), count_of(step, "'step'")
        _core.save_checkpoint(
            os.fspath(folder),
            number,
            _views(loans.view, arrays),
            _views(loans.view, wholes),
            parts._core,
            own._core,
        )

    checked_parts(parts).communicator.together(save)


@checked
def load_checkpoint(
    folder: Path,
    arrays: Arrays,
    parts: Decomposition,
    *,
    wholes: Arrays | None = None,
    context: Context | None = None,
) -> int | None:
    """Fills the arrays from a checkpoint, and returns its step, or None if there is none.

    Any number of ranks may have written it. It is collective.
    """
    own = context or default_context()

    def load() -> int | None:
        loans = Loans(own)
        step = _core.load_checkpoint(
            os.fspath(folder),
            _views(loans.output, arrays),
            _views(loans.output, wholes),
            parts._core,
            own._core,
        )
        loans.finish()
        return step

    return checked_parts(parts).communicator.together(load)
