"""What the bridges to other libraries need before those are loaded: whose an object is, and our builders."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple


class Builders(NamedTuple):
    """`Expr`, `Field`, `Param`, `as_expr` and `apply`, for the modules that theirs imports."""

    expr: Callable[..., Any]
    field: Callable[..., Any]
    param: Callable[..., Any]
    number: Callable[[Any], Any]
    apply: Callable[..., Any]


@cache
def _lineage(kind: type) -> frozenset[tuple[str, str]]:
    return frozenset((str(base.__module__).partition(".")[0], base.__name__) for base in kind.__mro__)


def is_instance(value: object, package: str, *names: str) -> bool:
    """Whether it has a class of that package, with one of the names if any are given."""
    kind: type = type(value)
    return any(own == package and (not names or name in names) for own, name in _lineage(kind))


def from_pystencils(value: object, *names: str) -> bool:
    return is_instance(value, "pystencils", *names)
