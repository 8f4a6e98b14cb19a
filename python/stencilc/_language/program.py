"""Checked programs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Literal

from .. import _core
from .._checks import checked
from .._display import Section, Summary, code_html
from .._types import Dims, dims
from .declarations import Field, Param
from .names import Names
from .statements import Statements, _build


@checked
class Program:
    """A checked program, made from text in the language or from a list of statements.

    `print` shows it in the language. `compile` turns it into a kernel.
    """

    def __init__(self, source: str | Statements, name: str = "kernel") -> None:
        if isinstance(source, _core.Program):
            self._core = source
        elif isinstance(source, str):
            self._core = _core.Program.parse(source, name)
        else:
            names = Names()
            statements = _build(source, names)
            if names.rules:
                from .pystencils_rules import give_regions

                statements = give_regions(statements, names)
            self._core = _core.Program(statements, name)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Program:
        """Reads a program from a `.stencil` file."""
        return cls(_core.Program.load(os.fspath(path)))

    @property
    def name(self) -> str:
        """The name that messages and reports use, which is the stem of its file if it has one."""
        return self._core.name

    @property
    def text(self) -> str:
        """The program in the text language."""
        return self._core.text()

    @property
    def fields(self) -> list[Field]:
        """The fields that a call gives arrays for. Temps are not among them."""
        return [Field._of(core) for core in self._core.fields()]

    @property
    def params(self) -> list[Param]:
        """The parameters and the states."""
        return [Param._of(core) for core in self._core.params()]

    @property
    def reductions(self) -> list[str]:
        """The names of the reductions that a run returns."""
        return self._core.reductions()

    @property
    def states(self) -> list[str]:
        """The names of the states that it assigns to. They are among the `params` too."""
        return self._core.states()

    @property
    def ordered_axes(self) -> tuple[int, ...]:
        """The axes whose planes it takes in order, along which a grid cannot be split."""
        return tuple(self._core.ordered_axes())

    @property
    def is_exact(self) -> bool:
        """Whether all targets give the same bits, as they do if it calls no transcendental function."""
        return self._core.is_exact()

    def adjoint(self, wrt: Iterable[str] | str) -> Program:
        """Returns the program that takes one step backwards, and adds up the derivatives.

        `wrt` names what they are taken with respect to. `Kernel.vjp` runs that program for you.
        """
        return Program(self._core.adjoint([wrt] if isinstance(wrt, str) else list(wrt)))

    def reads(self, field: str) -> bool:
        """Returns whether some statement reads values that the field held before the step."""
        return self._core.reads(field)

    def writes(self, field: str) -> bool:
        """Returns whether some statement writes the field."""
        return self._core.writes(field)

    def _signature(self) -> str:
        names = [field.name for field in self.fields] + [param.name for param in self.params]
        return f"{self.name}({', '.join(names)})"

    def _arguments(self) -> Section:
        """A table of all that a call takes and returns."""
        rows = []
        for field in self.fields:
            uses = ["read"] * self.reads(field.name) + ["written"] * self.writes(field.name)
            rows.append((field.name, "field", field._form(), " and ".join(uses) or "unused"))
        for param in self.params:
            value = "required" if param._default() is None else f"{param._default()} by default"
            is_state = param.name in self.states
            rows.append(
                (
                    param.name,
                    "state" if is_state else "parameter",
                    param._form(),
                    value + ", returned" * is_state,
                )
            )
        rows += [(name, "reduction", "", "returned") for name in self.reductions]
        return Section("arguments and results", (), ("name", "kind", "type", "use"), rows)

    def __repr__(self) -> str:
        return f"<stencilc.Program {self._signature()}>"

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return Summary(f"Program '{self.name}'", [self._arguments()]).html(code_html(self.text))

    def __reduce__(self) -> tuple[type[Program], tuple[str, str]]:
        return Program, (self.text, self.name + ".stencil")


def as_program(source: Program | str | os.PathLike[str] | Statements) -> Program:
    if isinstance(source, Program):
        return source
    if isinstance(source, os.PathLike) or (
        isinstance(source, str) and source.endswith(".stencil") and "\n" not in source
    ):
        return Program.load(source)
    return Program(source)


@checked
def periodic_copy(
    field: Field,
    directions: Iterable[Dims] | Literal["all"] = "all",
    ghost_layers: int = 1,
    thickness: int = 0,
) -> Program:
    """Returns the program that fills a field's ghost layers from the opposite side of the array.

    A direction such as `(1, 0)` names one side, edge or corner. The field has `ghost_layers` layers, of which
    `thickness` are filled, or all if that is 0.
    """
    own: Sequence[Sequence[int]] = (
        _core.all_directions(field.rank)
        if isinstance(directions, str) and directions == "all"
        else [dims(each, "a direction") for each in directions]
    )
    return Program(_core.periodic_copy(field._core, own, ghost_layers, thickness))
