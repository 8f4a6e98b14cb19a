"""What SymPy's expressions mean at one place of a program that is being built."""

from __future__ import annotations

from typing import Any, NamedTuple

from .. import _core
from .._errors import ProgramError
from .declarations import Field
from .expr import Access, Expr, ExprLike, Let, as_expr, is_sympy, parts_of
from .foreign import field_from_pystencils, from_sympy
from .origins import from_pystencils


class Rule(NamedTuple):
    """The statements of a pystencils rule, and what its region depends on."""

    statements: list[_core.Statement]
    rank: int
    fields: set[str]
    ghost_layers: int | None


class Names:
    """A listed `Let` keeps the values at its place, but SymPy sees only its expression. So once what it
    reads is overwritten, an access that comes back from SymPy could mean the old value or the new one.
    """

    def __init__(self) -> None:
        self.symbols: dict[Any, Expr] = {}
        # The polynomials of integers that symbols stand for. Each use of one has its own type.
        self.polynomials: dict[Any, Any] = {}
        # By the name of a field or var: a listed let that reads it, and that SymPy has seen.
        self._read: dict[str, Let] = {}
        self.overwritten: dict[str, Let] = {}
        # A rule gets its region last, once the program is known to give it no other.
        self.rules: list[Rule] = []
        self.has_ghost = False
        self.bordered: set[str] = set()

    def as_expr(self, value: Any, target: ExprLike | None = None) -> Expr:
        """`target` is what the value will be stored in."""
        if not is_sympy(value):
            return as_expr(value)
        from .regrouped import is_integer

        to_float = target is not None and not is_integer(self.as_expr(target))
        return from_sympy(value.xreplace(self.polynomials), self.symbols, to_float)

    def as_field(self, field: Any) -> Field:
        return field_from_pystencils(field, self.symbols) if from_pystencils(field) else field

    def note_let(self, let: Let) -> None:
        self.overwritten = {name: other for name, other in self.overwritten.items() if other is not let}
        if let._written_out:
            self._read |= {name: let for *_, uses in _core.operations(let._core) for name, _ in uses}

    def note_write(self, target: Expr) -> None:
        if self._read:
            for name, _ in _core.operations(target._core)[-1][-1][-1:]:
                if name in self._read:
                    self.overwritten[name] = self._read[name]

    def check_reads(self, value: Expr) -> None:
        for part in parts_of(value, into_lets=False) if self.overwritten else ():
            for name, _ in part.uses if isinstance(part, Access) else ():
                if name in self.overwritten:
                    let = self.overwritten[name]._name
                    raise ProgramError(
                        f"SymPy has written out the let '{let}', so '{name}' could mean its value there or "
                        f"after it was overwritten; in place of the Let, assign to sympy.Symbol('{let}')"
                    )
