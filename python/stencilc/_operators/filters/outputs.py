"""Runs the terms of a filter into its output: new or given, real or complex, eager or lazy."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._lazy.overlaps import map_filter
from ..._lazy.tasks import task_name
from ..._types import dtype_of
from .arguments import FilterError, Image, as_cval, warn
from .calls import call, given_output, is_array, new_like, output_type, returned
from .steps import ADD, ASSIGN, SQUARE, SUBTRACT, Step, Term, overlaps


class _Plan(NamedTuple):
    terms: Sequence[Term]
    cval: int | float | complex
    imaginary: Sequence[Term]
    prelude: Sequence[Step]

    def joined(self) -> list[Term]:
        first, *rest = self.terms
        return [first._replace(steps=[*self.prelude, *first.steps]), *rest]

    def run(self, x: Any, output: Any) -> None:
        if self.imaginary:
            _run_complex_weights(x, output, self.terms, self.imaginary, self.cval)
        elif self.prelude and dtype_of(x.dtype) != dtype_of(output.dtype):
            first = _filtered(x, [Term(self.prelude)], self.cval, x)
            result = dtype_of(output.dtype)
            if len(self.terms) > 1 and result.kind == "f" and not np.can_cast(dtype_of(x.dtype), result):
                _merge_in_f64(first, x, output, self.terms, self.cval)
            else:
                _run(first, output, self.terms[:1], self.cval)
                _run(x, output, self.terms[1:], self.cval)
        else:
            _run(x, output, self.joined(), self.cval)

    def on_window(self, dtype: np.dtype[Any], window: Any) -> Any:
        x = Image(window).data
        result = new_like(x, dtype)
        self.run(x, result)
        return result


def _run(x: Any, output: Any, terms: Sequence[Term], cval: Any) -> None:
    """Real weights, on real or complex arrays."""
    if dtype_of(x.dtype).kind == "c":
        call(_core.filter, [output.real], [x.real], terms, cval.real)
        call(_core.filter, [output.imag], [x.imag], terms, cval.imag)
    elif isinstance(cval, complex):
        raise FilterError("'cval' is complex, but the input is real")
    elif dtype_of(output.dtype).kind == "c":
        call(_core.filter, [output.real], [x], terms, cval)
        output.imag[...] = 0
    else:
        call(_core.filter, [output], [x], terms, cval)


def _filtered(x: Any, terms: Sequence[Term], cval: Any, model: Any) -> Any:
    result = new_like(x, dtype_of(model.dtype))
    _run(x, result, terms, cval)
    return result


def _merge_in_f64(first: Any, x: Any, output: Any, terms: Sequence[Term], cval: Any) -> None:
    """For an output that cannot hold the input's values. The first term starts from `first`.

    As in SciPy, each filter and each difference is rounded to the output, but the input is not.
    """
    total = new_like(x, np.dtype(np.float64))
    for place, term in enumerate(terms):
        part = x if place > 0 else first
        if place > 1:
            _run(output, total, [Term(())], 0)
        if term.steps:
            part = _filtered(part, [Term(term.steps)], cval, output)
        _run(part, total, [Term((), term.merge)], 0)
        if place > 0:
            _run(total, output, [Term(())], 0)


def _run_complex_weights(
    x: Any, output: Any, real: Sequence[Term], imaginary: Sequence[Term], cval: Any
) -> None:
    """Each of the real filters is rounded to the type that it has in SciPy."""
    if dtype_of(x.dtype).kind == "c":
        first, second = (_filtered(x.real, own, cval.real, output.real) for own in (real, imaginary))
        merge_into(first, _filtered(x.imag, imaginary, cval.imag, x.imag), SUBTRACT)
        merge_into(second, _filtered(x.imag, real, cval.imag, x.imag), ADD)
    else:
        first, second = (_filtered(x, own, cval, output.real) for own in (real, imaginary))
    output.real[...], output.imag[...] = first, second


def apply_filter(
    image: Image,
    output: Any,
    cval: Any,
    terms: Sequence[Term],
    imaginary: Sequence[Term] = (),
    prelude: Sequence[Step] = (),
) -> Any:
    """`imaginary` has the same terms, with the imaginary parts of complex weights.

    The `prelude` comes before the first term's steps, and its results have the input's type.
    """
    x = image.data
    cval = cval if type(cval) is float else as_cval(cval)
    is_complex = bool(imaginary) or image.dtype.kind == "c"
    if output is None and not (is_complex or prelude or image.is_lazy or type(cval) is complex):
        result = new_like(x, image.dtype)
        call(_core.filter, (result,), (x,), terms, cval)
        return returned(image, result)

    plan = _Plan(terms, cval, imaginary, prelude)
    if is_array(output):
        result = given_output(image, output)
        if is_complex and dtype_of(result.dtype).kind != "c":
            raise FilterError("'output' must be complex")
        plan.run(x, result)
        return output
    dtype = output_type(image, output)
    if is_complex and dtype.kind != "c":
        if isinstance(output, str):
            raise FilterError(f"'output' must be complex, not {output!r}")
        if output is not None:
            warn("promoting specified output dtype to complex")
        dtype = np.promote_types(dtype, np.complex64)
    if not image.is_lazy:
        return returned(image, plan.on_window(dtype, x))
    reach = overlaps(plan.joined(), image.ndim)
    name = task_name("ndimage", repr((dtype, plan)))
    return returned(image, map_filter(x, functools.partial(plan.on_window, dtype), reach, name))


def merge_into(total: Any, part: Any, merge: int, root: bool = False) -> Any:
    """A term with no steps. Returns the total, which is new if it is lazy."""
    if type(total) is type(part) is np.ndarray and total.dtype.kind != "c":
        call(_core.filter, (total,), (part,), (((), merge, root),), 0)
        return total
    image, other = Image(total), Image(part).data
    if image.is_lazy:
        own = functools.partial(_merge_windows, merge, root)
        name = task_name("ndimage-merge", merge, root)
        return returned(image, map_filter(image.data, own, overlaps([], image.ndim), name, [other]))
    if image.dtype.kind != "c":
        call(_core.filter, [given_output(image, total)], [other], [Term((), merge, root)], 0)
        return total
    value = other if merge in (ASSIGN, ADD) else other * other
    value = value if merge in (ASSIGN, SQUARE) else image.data + value
    given_output(image, total)[...] = value**0.5 if root else value
    return total


def _merge_windows(merge: int, root: bool, total: Any, part: Any) -> Any:
    return merge_into(total, part, merge, root)
