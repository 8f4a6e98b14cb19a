"""A program that the runtime has accepted."""

from __future__ import annotations

import functools

from .. import _core
from .._language.program import Program
from .options import Options


class Compiled:
    """What the calls, bindings and Dask tasks of one `Kernel` share. It can be pickled."""

    def __init__(self, program: Program, options: Options, lazy: bool = True) -> None:
        self.program = program
        self.options = options
        self.core = _core.Kernel(program._core, options.core())
        if not lazy:
            self.core.source((), 1, [])
        self.device = _core.device_of(options.target)
        # The written ones come first, since a call goes on the stream of the first array that has one.
        self.fields = sorted(
            (field.name for field in program._core.fields()), key=program.writes, reverse=True
        )
        self.tables = {param.name for param in program._core.params() if param.shape}
        self.names = {*self.fields, *(param.name for param in program._core.params())}

    @functools.cached_property
    def inputs(self) -> list[str]:
        """The fields whose first values are read. Finding that out takes milliseconds for each."""
        return [name for name in self.fields if self.program.reads(name)]

    def __reduce__(self) -> tuple[type[Compiled], tuple[Program, Options]]:
        return Compiled, (self.program, self.options)
