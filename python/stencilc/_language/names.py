"""What SymPy's expressions mean at one place of a program that is being built."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._errors import ProgramError
from .expr import Access, Expr, ExprLike, Let, as_expr, from_sympy, is_sympy, parts_of


class Names:
    """A listed `Let` keeps the values at its place, but SymPy sees only its expression. So once what it
    reads is overwritten, an access that comes back from SymPy could mean the old value or the new one.
    """

    def __init__(self) -> None:
        self.symbols: dict[Any, Expr] = {}
        # By the name of a field or var: a listed let that reads it, and that SymPy has seen.
        self._read: dict[str, Let] = {}
        self.overwritten: dict[str, Let] = {}

    def as_expr(self, value: ExprLike) -> Expr:
        return from_sympy(value, self.symbols) if is_sympy(value) else as_expr(value)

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
