"""The named things that expressions are made of: fields, parameters, states, variables and reductions."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from operator import add, methodcaller
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._checks import checked
from .._core import Counter as _CoreCounter
from .._core import Field as _CoreField
from .._core import Param as _CoreParam
from .._core import Reduction as _CoreReduction
from .._core import Var as _CoreVar
from .._errors import ArgumentError
from .._memory.context import default_context
from .._memory.lending import Loans
from .._types import DTYPES, Dims, dims, type_name
from .expr import Expr, ExprLike, as_expr, is_sympy

_Slice: TypeAlias = tuple[_core.Expr | None, _core.Expr | None, int, bool]


def as_slices(box: Any, convert: Callable[[ExprLike], Expr] = as_expr) -> list[_Slice]:
    """From what `np.s_[1:-1:2, 0]` gives."""

    def bound(value: ExprLike | None) -> _core.Expr | None:
        if value is not None and is_sympy(value) and getattr(value, "is_Add", False):
            # SymPy holds n - 1 as -1 + n, but a bound that begins with a minus sign counts from the end.
            terms = sorted(getattr(value, "args", ()), key=methodcaller("could_extract_minus_sign"))
            return reduce(add, map(convert, terms))._core
        return None if value is None else convert(value)._core

    return [
        (
            bound(axis.start),
            bound(axis.stop),
            dims(1 if axis.step is None else axis.step, "a slice's step")[0],
            False,
        )
        if isinstance(axis, slice)
        else (bound(axis), None, 1, True)
        for axis in (box if isinstance(box, tuple | list) else [box])
    ]


@checked
class Field(Expr):
    """A named array. As an expression, it stands for its value at the current cell.

    Give it a `rank`, which is its number of axes, or else a fixed `shape`. `components` gives each cell
    several values, and `layout` or `strides` say how they lie in memory. A `temp` belongs to the runtime, and
    lives for one step.

    A profile runs `along` some axes of the statements that read it. A strip covers only the box `within`,
    such as `np.s_[-20:, :]`. A staggered field has one entry more than there are cells along its `faces`.
    """

    _core: _CoreField

    def __init__(
        self,
        name: str,
        dtype: Any = "f64",
        rank: int = 0,
        *,
        shape: Dims = (),
        components: Dims = (),
        layout: str = "c",
        strides: Dims = (),
        temp: bool = False,
        along: Dims = (),
        within: Any = (),
        faces: Dims = (),
    ) -> None:
        axes, box = dims(along, "along"), as_slices(within)
        form = (
            type_name(dtype),
            rank or len(dims(shape, "shape")) or len(axes) or len(box),
            dims(shape, "shape"),
            dims(components, "components"),
            layout,
            dims(strides, "strides"),
            temp,
        )
        super().__init__(_core.Field(name, *form, axes, box, dims(faces, "faces")))

    @classmethod
    def like(cls, name: str, array: Any, component_axes: int = 0) -> Field:
        """Makes a field with the type, shape and strides of an array, whose last axes may be components.

        Given a field in place of an array, it makes a temp with that field's type, shape and borders.
        """
        if isinstance(array, Field):
            return cls._of(_core.Field.like(name, array._core))
        view = Loans(default_context()).in_place(name, array)
        rank = len(view.shape) - component_axes
        if component_axes < 0 or rank < 1:
            raise ArgumentError(
                f"an array of shape {tuple(view.shape)} cannot have {component_axes} component axes"
            )
        return cls(
            name, view.type, shape=view.shape[:rank], components=view.shape[rank:], strides=view.strides
        )

    @classmethod
    def _of(cls, core: _CoreField) -> Field:
        field = cls.__new__(cls)
        Expr.__init__(field, core)
        return field

    @property
    def name(self) -> str:
        """The name by which a call gives its array."""
        return self._core.name

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type of its elements."""
        return DTYPES[self._core.type]

    @property
    def rank(self) -> int:
        """The number of its spatial axes."""
        return self._core.rank

    @property
    def shape(self) -> tuple[int, ...]:
        """Its spatial shape if that is fixed, and else an empty tuple."""
        return tuple(self._core.shape)

    @property
    def components(self) -> tuple[int, ...]:
        """The shape of the values in each cell. It is empty if a cell has one value."""
        return tuple(self._core.components)

    @property
    def along(self) -> tuple[int, ...]:
        """The axes of the grid that a profile runs along. It is empty for any other field."""
        return tuple(self._core.along)

    @property
    def faces(self) -> tuple[int, ...]:
        """The axes along which it is staggered."""
        return tuple(self._core.faces)

    @property
    def is_strip(self) -> bool:
        """Whether it covers only a box of the grid, which `within` has given."""
        return self._core.is_strip

    def shape_on(self, grid: Dims, /, **parameters: int) -> tuple[int, ...]:
        """Returns the shape that its array needs on a grid, components included.

        If a strip's box depends on parameters, give their values by name.
        """
        values = [(name, dims([value], f"'{name}'")[0]) for name, value in parameters.items()]
        return (*self._core.shape_on(dims(grid, "the grid"), values), *self.components)

    def box_on(self, grid: Dims, /, **parameters: int) -> tuple[slice, ...]:
        """Returns the slices of a grid that it covers, which are the whole grid unless it is a strip.

        Along an axis with faces, the slice has one entry more than there are cells.
        """
        values = [(name, dims([value], f"'{name}'")[0]) for name, value in parameters.items()]
        return tuple(map(slice, *self._core.box_on(dims(grid, "the grid"), values)))

    def extent(self, axis: int) -> Expr:
        """Returns the size of its array along an axis, as an expression."""
        return Expr(self._core.extent(axis), (self,))

    def origin(self, axis: int) -> Expr:
        """Returns the coordinate of its array's first cell along an axis, as an expression."""
        return Expr(self._core.origin(axis), (self,))

    def _form(self) -> str:
        """Its type and axes, in the words of a declaration."""
        core = self._core
        clauses = [f"{core.type}[{', '.join(map(str, self.shape)) or f'{self.rank}D'}]"]
        clauses += [f"layout {core.layout}"] * (core.layout != "c")
        for word, axes in (("components", self.components), ("along", self.along), ("faces", self.faces)):
            clauses += [f"{word} {', '.join(map(str, axes))}"] * bool(axes)
        return " ".join(clauses + ["within a box"] * self.is_strip + ["temp"] * core.temp)

    def __repr__(self) -> str:
        return f"<stencilc.Field {self.name}: {self._form()}>"


@checked
def fields(declaration: str) -> list[Field]:
    """Declares fields in the language's words: `u, f = fields("u, f(9): f32[2D] layout soa")`."""
    return [Field._of(core) for core in _core.fields(declaration)]


@checked
class Param(Expr):
    """A number, or a small table of this `shape`, that is given when the kernel runs.

    Changing its value compiles nothing. With no `dtype`, it takes the float type of each statement that reads
    it.
    """

    _core: _CoreParam

    def __init__(
        self, name: str, dtype: Any = None, default: ExprLike | None = None, shape: Dims = ()
    ) -> None:
        value = None if default is None else as_expr(default)._core
        super().__init__(
            _core.Param(name, None if dtype is None else type_name(dtype), value, dims(shape, "shape"))
        )

    @classmethod
    def _of(cls, core: _CoreParam) -> Param:
        param = cls.__new__(cls)
        Expr.__init__(param, core)
        return param

    @property
    def name(self) -> str:
        """The name by which a call gives its value."""
        return self._core.name

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a table. It is empty for a single number."""
        return tuple(self._core.shape)

    def _default(self) -> str | None:
        return None if self._core.value is None else self._core.value.text()

    def _form(self) -> str:
        return (self._core.type or "any float") + (
            f"[{', '.join(map(str, self.shape))}]" if self.shape else ""
        )

    def __repr__(self) -> str:
        default = "" if self._default() is None else f" = {self._default()}"
        return f"<stencilc.Param {self.name}: {self._form()}{default}>"


@checked
def state(name: str, dtype: Any = "f64", first: ExprLike | None = 0) -> Param:
    """Declares a number that statements may assign to, and that lives from one step to the next.

    A call may give its first value like a parameter's, and the run's result has its last value.
    """
    return Param._of(_core.state(name, type_name(dtype), None if first is None else as_expr(first)._core))


@checked
class Var(Expr):
    """A local variable of one cell in an `each` block.

    List it among the statements to declare it, and change it with `assign`. With a `size` it is an array,
    whose elements are `var.at(k)`.
    """

    _core: _CoreVar

    def __init__(self, name: str, initial: ExprLike, dtype: Any = None, size: int = 0) -> None:
        self._value = as_expr(initial)
        super().__init__(
            _core.Var(name, self._value._core, None if dtype is None else type_name(dtype), size)
        )

    def __repr__(self) -> str:
        return f"<stencilc.Var {self} = {self._value}>"


@checked
class Counter(Expr):
    """The variable that a `for_` loop counts with."""

    _core: _CoreCounter

    def __init__(self, name: str) -> None:
        super().__init__(_core.Counter(name))

    def __repr__(self) -> str:
        return f"<stencilc.Counter {self}>"


@checked
class Reduction(Expr):
    """One number that combines `value` over all cells by "sum", "product", "min" or "max".

    List it among the statements to compute it. Later statements may then use it as an expression, and a run
    returns it by its name.
    """

    _core: _CoreReduction

    def __init__(self, name: str, op: str, value: ExprLike) -> None:
        self._value = as_expr(value)
        super().__init__(_core.Reduction(name, op, self._value._core))
        self._op = op

    def __repr__(self) -> str:
        return f"<stencilc.Reduction {self}: {self._op} = {self._value}>"
