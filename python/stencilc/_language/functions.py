"""The language's functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from .. import _core
from .._checks import checked
from .._errors import ArgumentError, ProgramError
from .._types import Dims, dims, type_name
from .declarations import Param
from .expr import Expr, ExprLike, apply, as_expr

F = TypeVar("F", bound=Callable[..., Expr])
Form: TypeAlias = Literal["central", "forward", "backward", "staggered_forward", "staggered_backward"]
Centering: TypeAlias = Literal["node", "cell"]
# One for all axes, or one for each.
Spacing: TypeAlias = ExprLike | Iterable[ExprLike]


def _named(function: F, name: str, result: str) -> F:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Returns {result}."
    return function


def _unary(name: str, result: str) -> Callable[[ExprLike], Expr]:
    return _named(lambda x: apply(name, x), name, result)


def _binary(name: str, result: str) -> Callable[[ExprLike, ExprLike], Expr]:
    return _named(lambda a, b: apply(name, a, b), name, result)


def _cast(name: str) -> Callable[[ExprLike], Expr]:
    return _named(lambda x: cast(name, x), name, f"x converted to the type {name}, as by `cast`")


abs = _unary("abs", "the absolute value of x")
sqrt = _unary("sqrt", "the square root of x")
floor = _unary("floor", "x rounded down to a whole number")
ceil = _unary("ceil", "x rounded up to a whole number")
trunc = _unary("trunc", "x rounded towards 0 to a whole number")
round = _unary("round", "x rounded to the nearest whole number, or to the even one of two")
exp = _unary("exp", "e to the power of x")
exp2 = _unary("exp2", "2 to the power of x")
expm1 = _unary("expm1", "`exp(x) - 1`, without the loss of digits near 0")
log = _unary("log", "the natural logarithm of x")
log2 = _unary("log2", "the logarithm of x to the base 2")
log10 = _unary("log10", "the logarithm of x to the base 10")
log1p = _unary("log1p", "`log(1 + x)`, without the loss of digits near 0")
cbrt = _unary("cbrt", "the cube root of x")
erf = _unary("erf", "the error function of x")
erfc = _unary("erfc", "the complementary error function, `1 - erf(x)`")
sin = _unary("sin", "the sine of x, which is in radians")
cos = _unary("cos", "the cosine of x, which is in radians")
tan = _unary("tan", "the tangent of x, which is in radians")
asin = _unary("asin", "the inverse sine of x, in radians")
acos = _unary("acos", "the inverse cosine of x, in radians")
atan = _unary("atan", "the inverse tangent of x, in radians")
sinh = _unary("sinh", "the hyperbolic sine of x")
cosh = _unary("cosh", "the hyperbolic cosine of x")
tanh = _unary("tanh", "the hyperbolic tangent of x")
asinh = _unary("asinh", "the inverse hyperbolic sine of x")
acosh = _unary("acosh", "the inverse hyperbolic cosine of x")
atanh = _unary("atanh", "the inverse hyperbolic tangent of x")
bit_not = _unary("bit_not", "the integer x with all its bits flipped")
popcount = _unary("popcount", "the number of bits that are set in the integer x")
leading_zeros = _unary("leading_zeros", "the number of zero bits above the highest set bit of x")
trailing_zeros = _unary("trailing_zeros", "the number of zero bits below the lowest set bit of x")
sign = _unary("sign", "-1, 0 or 1 as x is negative, zero or positive")
isnan = _unary("isnan", "whether x is NaN")
isinf = _unary("isinf", "whether x is infinite")
isfinite = _unary("isfinite", "whether x is neither infinite nor NaN")
real = _unary("real", "the real part of x")
imag = _unary("imag", "the imaginary part of x")
conj = _unary("conj", "the complex conjugate of x")
angle = _unary("angle", "the angle of the complex number x, in radians")
complex = _binary("complex", "the complex number with the real part a and the imaginary part b")
fmin = _binary("fmin", "the lesser of a and b, or the other if one is NaN")
fmax = _binary("fmax", "the greater of a and b, or the other if one is NaN")
pow = _binary("pow", "a to the power of b")
copysign = _binary("copysign", "the magnitude of a with the sign of b")
hypot = _binary("hypot", "the length of the vector (a, b)")
atan2 = _binary("atan2", "the angle of the point (x, y) = (b, a), in radians")
bit_and = _binary("bit_and", "the bits that are set in both integers")
bit_or = _binary("bit_or", "the bits that are set in either integer")
bit_xor = _binary("bit_xor", "the bits that are set in just one of the integers")
shift_left = _binary("shift_left", "the integer a, shifted left by b bits")
shift_right = _binary("shift_right", "the integer a, shifted right by b bits")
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
"""The number of the current time step, as an expression."""
pi = as_expr(np.pi)
"""The number π, as an expression."""


def uniform(seed: ExprLike) -> Expr:
    """Returns a random draw from [0, 1), which depends only on the integer seed, the cell and the step."""
    return apply("uniform", seed)


def normal(seed: ExprLike) -> Expr:
    """Returns a standard normal draw, which depends only on the integer seed, the cell and the step."""
    return apply("normal", seed)


def min(first: ExprLike, *others: ExprLike) -> Expr:
    """Returns the least of its arguments, or NaN if one of them is NaN."""
    return reduce(partial(apply, "min"), others, as_expr(first))


def max(first: ExprLike, *others: ExprLike) -> Expr:
    """Returns the greatest of its arguments, or NaN if one of them is NaN."""
    return reduce(partial(apply, "max"), others, as_expr(first))


def clamp(x: ExprLike, low: ExprLike, high: ExprLike) -> Expr:
    """Returns `min(max(x, low), high)`, as `np.clip` does."""
    return apply("clamp", x, low, high)


def fma(a: ExprLike, b: ExprLike, c: ExprLike) -> Expr:
    """Returns `a * b + c`, rounded once."""
    return apply("fma", a, b, c)


def select(condition: ExprLike, if_true: ExprLike, if_false: ExprLike) -> Expr:
    """Chooses one of two values at each cell, as `np.where` does.

    Python's own `if` cannot look into an expression.
    """
    return apply("select", condition, if_true, if_false)


def cast(dtype: Any, x: ExprLike) -> Expr:
    """Converts x to another type.

    From a float to an integer, it cuts the fraction off, stops at the ends of the type's range, and turns NaN
    into 0.
    """
    own = as_expr(x)
    return Expr(_core.cast(type_name(dtype), own._core), (own,))


@checked
def index(axis: int) -> Expr:
    """Returns the cell's coordinate along an axis. Here and wherever an axis is given, -1 is the last."""
    return Expr(_core.index(axis))


@checked
def extent(axis: int) -> Expr:
    """Returns the size, along an axis, of the array that the statement writes."""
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
        [as_expr(int(item) if isinstance(item, bool | np.bool_) else item)._core for item in level],
    )


@checked
def correlate(x: ExprLike, weights: Any, center: Dims | None = None, axes: Dims | None = None) -> Expr:
    """Returns the weighted sum of a cell's neighbours: the sum of `weights[q] * x[q - center]`.

    The centre is `size // 2` by default. The weights lie along `axes`, or along all axes.
    """
    own = as_expr(x)
    return Expr(
        _core.correlate(own._core, weights_of(weights), dims(center, "center"), dims(axes, "axes")),
        (own,),
    )


def _each(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) else [values]


def _cores(values: Any) -> list[_core.Expr]:
    return [as_expr(each)._core for each in _each(values)]


@checked
def diff(
    x: ExprLike,
    axis: Dims = 0,
    derivative: Dims = 1,
    order: int = 2,
    spacing: Spacing = 1,
    form: Form = "central",
) -> Expr:
    """Returns a finite difference along an axis, with exact rational weights.

    `derivative` says which derivative it is, and `order` is its order of accuracy. `spacing` is the distance
    between two cells. With several axes it is a mixed derivative.
    """
    own, axes = as_expr(x), dims(axis, "axis")
    derivatives, spacings = _each(derivative), _cores(spacing)
    derivatives = derivatives * len(axes) if len(derivatives) == 1 else derivatives
    spacings = spacings * len(axes) if len(spacings) == 1 else spacings
    if not len(axes) == len(derivatives) == len(spacings):
        raise ProgramError("give one derivative and one spacing, or one for each of the axes that are named")
    return Expr(
        _core.diff(own._core, list(zip(axes, derivatives, spacings, strict=True)), order, form), (own,)
    )


@checked
def gradient(
    x: ExprLike, order: int = 2, spacing: Spacing = 1, form: Form = "central", axes: Dims = ()
) -> list[Expr]:
    """Returns a list of the first differences along each of `axes`, or along all axes."""
    own = as_expr(x)
    return [
        Expr(part, (own,))
        for part in _core.gradient(own._core, order, _cores(spacing), form, dims(axes, "axes"))
    ]


@checked
def divergence(
    vector: Any, order: int = 2, spacing: Spacing = 1, form: Form = "central", axes: Dims = ()
) -> Expr:
    """Returns the divergence of a list with an entry for each axis, or of a field with such components."""
    own = tuple(map(as_expr, _each(vector)))
    return Expr(_core.divergence(_cores(own), order, _cores(spacing), form, dims(axes, "axes")), own)


@checked
def restriction(fine: ExprLike, centering: Centering = "node") -> Expr:
    """Returns a fine grid's values on the coarse grid, for a statement that runs on the coarse one.

    With the centering "node", n coarse nodes stand for 2n - 1 fine ones. With "cell", n cells stand for 2n.
    """
    own = as_expr(fine)
    return Expr(_core.transfer(own._core, True, centering), (own,))


@checked
def prolongation(coarse: ExprLike, centering: Centering = "node") -> Expr:
    """Returns a coarse grid's values interpolated linearly, for a statement on the fine grid."""
    own = as_expr(coarse)
    return Expr(_core.transfer(own._core, False, centering), (own,))


@checked
def laplacian(x: ExprLike, order: int = 2, spacing: Spacing = 1, axes: Dims = ()) -> Expr:
    """Returns the sum of the central second differences along `axes`, or along all axes.

    `order` is the order of accuracy. Give one `spacing` for all axes, or one for each.
    """
    own = as_expr(x)
    return Expr(_core.laplacian(own._core, order, _cores(spacing), dims(axes, "axes")), (own,))
