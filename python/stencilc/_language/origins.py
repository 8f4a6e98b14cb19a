"""Tells which library an object is from, without loading that library."""

from functools import cache


@cache
def _lineage(kind: type) -> frozenset[tuple[str, str]]:
    return frozenset((str(base.__module__).partition(".")[0], base.__name__) for base in kind.__mro__)


def is_instance(value: object, package: str, *names: str) -> bool:
    """Whether it has a class of that package, with one of the names if any are given."""
    kind: type = type(value)
    return any(own == package and (not names or name in names) for own, name in _lineage(kind))


def from_pystencils(value: object, *names: str) -> bool:
    return is_instance(value, "pystencils", *names)
