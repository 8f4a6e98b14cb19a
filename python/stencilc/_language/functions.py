"""The language's functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, Literal, TypeAlias

import numpy as np

from .. import _core
from .._errors import ArgumentError, ProgramError
from .._types import Dims, dims, type_name
from .expr import Expr, ExprLike, Param, apply, as_expr

Form: TypeAlias = Literal["central", "forward", "backward", "staggered_forward", "staggered_backward"]
Centering: TypeAlias = Literal["node", "cell"]
# One for all axes, or one for each.
Spacing: TypeAlias = "ExprLike | Iterable[ExprLike]"


def _unary(name: str) -> Callable[[ExprLike], Expr]:
    return lambda x: apply(name, x)


def _binary(name: str) -> Callable[[ExprLike, ExprLike], Expr]:
    return lambda a, b: apply(name, a, b)


def _cast(name: str) -> Callable[[ExprLike], Expr]:
    return lambda x: cast(name, x)


abs = _unary("abs")
sqrt = _unary("sqrt")
floor = _unary("floor")
ceil = _unary("ceil")
trunc = _unary("trunc")
round = _unary("round")
exp = _unary("exp")
exp2 = _unary("exp2")
expm1 = _unary("expm1")
log = _unary("log")
log2 = _unary("log2")
log10 = _unary("log10")
log1p = _unary("log1p")
cbrt = _unary("cbrt")
erf = _unary("erf")
erfc = _unary("erfc")
sin = _unary("sin")
cos = _unary("cos")
tan = _unary("tan")
asin = _unary("asin")
acos = _unary("acos")
atan = _unary("atan")
sinh = _unary("sinh")
cosh = _unary("cosh")
tanh = _unary("tanh")
asinh = _unary("asinh")
acosh = _unary("acosh")
atanh = _unary("atanh")
bit_not = _unary("bit_not")
popcount = _unary("popcount")
leading_zeros = _unary("leading_zeros")
trailing_zeros = _unary("trailing_zeros")
sign = _unary("sign")
isnan = _unary("isnan")
isinf = _unary("isinf")
isfinite = _unary("isfinite")
real = _unary("real")
imag = _unary("imag")
conj = _unary("conj")
angle = _unary("angle")
complex = _binary("complex")
fmin = _binary("fmin")
fmax = _binary("fmax")
pow = _binary("pow")
copysign = _binary("copysign")
hypot = _binary("hypot")
atan2 = _binary("atan2")
bit_and = _binary("bit_and")
bit_or = _binary("bit_or")
bit_xor = _binary("bit_xor")
shift_left = _binary("shift_left")
shift_right = _binary("shift_right")
i8 = _cast("i8")
i16 = _cast("i16")
i32 = _cast("i32")
i64 = _cast("i64")
u8 = _cast("u8")
u16 = _cast("u16")
u32 = _cast("u32")
u64 = _cast("u64")
f32 = _cast("f32")
f64 = _cast("f64")
c64 = _cast("c64")
c128 = _cast("c128")

step = Expr(_core.step())
pi = as_expr(np.pi)


def uniform(seed: ExprLike) -> Expr:
    """A draw from [0, 1) that depends on the integer seed, the cell and the step alone."""
    return apply("uniform", seed)


def normal(seed: ExprLike) -> Expr:
    """The same, from the standard normal distribution."""
    return apply("normal", seed)


def min(first: ExprLike, *others: ExprLike) -> Expr:
    """The least of its arguments. NaN is passed on."""
    return reduce(_binary("min"), others, as_expr(first))


def max(first: ExprLike, *others: ExprLike) -> Expr:
    """The greatest of its arguments. NaN is passed on."""
    return reduce(_binary("max"), others, as_expr(first))


def clamp(x: ExprLike, low: ExprLike, high: ExprLike) -> Expr:
    """`min(max(x, low), high)`, as `np.clip`."""
    return apply("clamp", x, low, high)


def fma(a: ExprLike, b: ExprLike, c: ExprLike) -> Expr:
    """`a * b + c`, rounded once."""
    return apply("fma", a, b, c)


def select(condition: ExprLike, if_true: ExprLike, if_false: ExprLike) -> Expr:
    """One of two values for each cell. Python's own `if` cannot look into an expression."""
    return apply("select", condition, if_true, if_false)


def cast(dtype: Any, x: ExprLike) -> Expr:
    """Converts. From a float to an integer it cuts the fraction off, saturates, and maps NaN to 0."""
    own = as_expr(x)
    return Expr(_core.cast(type_name(dtype), own._core), (own,))


def index(axis: int) -> Expr:
    """The cell's coordinate. Here and wherever an axis is given, -1 is the last."""
    return Expr(_core.index(axis))


def extent(axis: int) -> Expr:
    """The size of the array that the statement writes."""
    return Expr(_core.extent(axis))


def weights_of(weights: Any) -> _core.Weights:
    """From a parameter table, any library's array, or nested lists of numbers and expressions."""
    if isinstance(weights, Param):
        return weights._core.weights()
    if hasattr(weights, "to_host"):
        weights = weights.to_host()
    if hasattr(weights, "tolist"):
        weights = weights.tolist()
    shape: list[int] = []
    level: list[Any] = [weights]
    while level and isinstance(level[0], Sequence) and not isinstance(level[0], str):
        shape.append(len(level[0]))
        level = [row.tolist() if isinstance(row, np.ndarray) else row for row in level]
        if any(not isinstance(row, Sequence) or len(row) != shape[-1] for row in level):
            raise ArgumentError("the rows of 'weights' differ in length")
        level = [item.tolist() if isinstance(item, np.ndarray) else item for row in level for item in row]
    return _core.Weights.make(
        dims(shape, "weights"),
        [as_expr(+item if not isinstance(item, str) else item)._core for item in level],
    )


def correlate(x: ExprLike, weights: Any, center: Dims | None = None, axes: Dims | None = None) -> Expr:
    """The sum of `weights[q] * x[q - center]`. The centre defaults to size // 2, and the axes to all."""
    own = as_expr(x)
    return Expr(
        _core.correlate(own._core, weights_of(weights), dims(center, "center"), dims(axes, "axes")),
        (own,),
    )


def _each(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) else [values]


def _cores(values: Any) -> list[_core.Expr]:
    return [as_expr(each)._core for each in _each(values)]


def diff(
    x: ExprLike,
    axis: Dims = 0,
    derivative: Dims = 1,
    order: int = 2,
    spacing: Spacing = 1,
    form: Form = "central",
) -> Expr:
    """A finite difference with exact rational weights. With several axes it is a mixed derivative."""
    own, axes = as_expr(x), dims(axis, "axis")
    derivatives, spacings = _each(derivative), _cores(spacing)
    derivatives = derivatives * len(axes) if len(derivatives) == 1 else derivatives
    spacings = spacings * len(axes) if len(spacings) == 1 else spacings
    if not len(axes) == len(derivatives) == len(spacings):
        raise ProgramError("give one derivative and one spacing, or one for each of the axes that are named")
    return Expr(
        _core.diff(own._core, list(zip(axes, derivatives, spacings, strict=True)), order, form), (own,)
    )


def gradient(
    x: ExprLike, order: int = 2, spacing: Spacing = 1, form: Form = "central", axes: Dims = ()
) -> list[Expr]:
    """The first difference along each of `axes`, or along all."""
    own = as_expr(x)
    return [
        Expr(part, (own,))
        for part in _core.gradient(own._core, order, _cores(spacing), form, dims(axes, "axes"))
    ]


def divergence(
    vector: Any, order: int = 2, spacing: Spacing = 1, form: Form = "central", axes: Dims = ()
) -> Expr:
    """Of a list with one entry for each axis, or of a field with a component for each."""
    own = tuple(map(as_expr, _each(vector)))
    return Expr(_core.divergence(_cores(own), order, _cores(spacing), form, dims(axes, "axes")), own)


def restriction(fine: ExprLike, centering: Centering = "node") -> Expr:
    """For a statement on the coarse grid, whose n nodes stand for 2n - 1, or whose n cells for 2n."""
    own = as_expr(fine)
    return Expr(_core.transfer(own._core, True, centering), (own,))


def prolongation(coarse: ExprLike, centering: Centering = "node") -> Expr:
    """For a statement on the fine grid: the coarse values, interpolated linearly."""
    own = as_expr(coarse)
    return Expr(_core.transfer(own._core, False, centering), (own,))


def laplacian(x: ExprLike, order: int = 2, spacing: Spacing = 1, axes: Dims = ()) -> Expr:
    """The central second differences along `axes`, or along all. There is one spacing, or one for each."""
    own = as_expr(x)
    return Expr(_core.laplacian(own._core, order, _cores(spacing), dims(axes, "axes")), (own,))
