"""Names the argument that is at fault when a public function is given a value of the wrong type.

Such a value fails somewhere below, in the words of the bindings or of Python. Only then are the arguments
compared with the function's annotations, so a call that succeeds pays for no check.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import numbers
import os
import reprlib
import traceback
import types
import typing
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, SupportsIndex, TypeVar

from ._errors import ArgumentError, Error

F = TypeVar("F", bound=Callable[..., Any])

# How nanobind refuses a value that it cannot convert.
_BINDINGS_REFUSE = "incompatible function arguments"
_WORDS: dict[Any, str] = {
    type(None): "None",
    bool: "True or False",
    int: "a whole number",
    SupportsIndex: "a whole number",
    float: "a number",
    str: "a string",
    os.PathLike: "a path",
    Callable: "a function",
    Mapping: "a dictionary",
}
_LISTS = (tuple, list, Sequence, Iterable)
_MOST_ITEMS = 1000
# What a value of the wrong type leads to.
SYMPTOMS = (TypeError, AttributeError, ValueError)
_UNIONS = (typing.Union, types.UnionType)


def _fits(value: Any, hint: Any, strictly: bool) -> bool:
    """`strictly` also refuses the words and the whole numbers that the bindings may not take."""
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind in _UNIONS:
        return any(_fits(value, part, strictly) for part in parts)
    if kind is Literal:
        return isinstance(value, str) and (not strictly or value in parts)
    if kind is Any or not isinstance(kind, type):
        return True
    if kind in _LISTS and isinstance(value, Collection) and getattr(value, "ndim", 1) > 0:
        if isinstance(value, Mapping) or (kind is tuple and ... not in parts and len(value) != len(parts)):
            return False
        return all(_fits(item, parts[0], strictly) for item in itertools.islice(value, _MOST_ITEMS))
    if kind is Mapping and isinstance(value, Mapping):
        return all(_fits(key, parts[0], strictly) and _fits(value[key], parts[1], strictly) for key in value)
    if kind in (int, SupportsIndex):
        is_whole = isinstance(value, SupportsIndex) and getattr(value, "ndim", 0) == 0
        return is_whole and (
            not strictly or (isinstance(value, numbers.Integral) and abs(int(value)) < 2**31)
        )
    return isinstance(value, numbers.Real if kind is float else kind)


def _described(hint: Any) -> str:
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind in _UNIONS:
        return " or ".join(dict.fromkeys(map(_described, parts)))
    if kind is Literal:
        return " or ".join(map(repr, parts))
    if kind is tuple and ... not in parts:
        return f"a pair of which each is {_described(parts[0])}"
    if kind in _LISTS:
        return "a list" if not parts or parts[0] is Any else f"a list of which each is {_described(parts[0])}"
    return _WORDS.get(kind) or f"a stencilc.{kind.__name__}"


def shown(value: Any) -> str:
    """A value in a message, with its type."""
    if value is None:
        return "None"
    if getattr(value, "ndim", 0) > 0:
        return f"an array of shape {tuple(value.shape)}"
    return f"the {type(value).__name__} {reprlib.repr(value)}"


class PublicCall(NamedTuple):
    """A call as the user has written it."""

    name: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]

    def _given(self) -> Iterator[tuple[str, Any, Any]]:
        """Each argument's name, value and annotation."""
        signature, hints = inspect.signature(self.function), typing.get_type_hints(self.function)
        for name, value in signature.bind(*self.arguments, **self.keywords).arguments.items():
            kind, hint = signature.parameters[name].kind, hints.get(name, Any)
            if kind is inspect.Parameter.VAR_KEYWORD:
                yield from ((key, item, hint) for key, item in value.items())
            else:
                items = value if kind is inspect.Parameter.VAR_POSITIONAL else [value]
                yield from ((name, item, hint) for item in items)

    def blame(self, error: Exception) -> None:
        """Raises a better error than this one, if the arguments are at fault for it."""
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames}
        # A public function below may have blamed an argument that it was only handed on.
        from_bindings = _BINDINGS_REFUSE in str(error) or frames[-1].f_code is PublicCall.blame.__code__
        if len(frames) == 1:
            for name, parameter in inspect.signature(self.function).parameters.items():
                # Python would call the argument missing, since the keyword went to the program's names.
                if parameter.kind is parameter.POSITIONAL_ONLY and name in self.keywords:
                    raise ArgumentError(f"{self.name} takes '{name}' by position, and not by name") from None
        # Errors of the user's own functions, Python's about missing arguments and our own stay as they are.
        if packages - {"stencilc", "contextlib"} or len(frames) == 1:
            return
        if isinstance(error, Error) and not from_bindings:
            return
        given = list(self._given())
        for name, value, _ in given:
            if isinstance(value, str) and value != value.encode(errors="replace").decode():
                raise ArgumentError(f"{self.name} takes valid Unicode for '{name}', not {value!a}") from None
        # Python's own words stay in the message, since programs for SciPy look for them.
        cause = "" if from_bindings or isinstance(error, AttributeError) else f": {error}"
        for strictly in (False, True) if from_bindings else (False,):
            for name, value, hint in given:
                if not _fits(value, hint, strictly):
                    wanted = f"{self.name} takes {_described(hint)} for '{name}', not {shown(value)}"
                    range_note = ", which is out of range" if strictly and _fits(value, hint, False) else ""
                    raise ArgumentError(wanted + range_note + cause) from None
        if from_bindings and not isinstance(error, Error):
            listed = ", ".join(f"{shown(value)} for '{name}'" for name, value, _ in given if name != "self")
            raise ArgumentError(f"{self.name} cannot take {listed}") from None


def _checked_function(function: F, name: str) -> F:
    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except SYMPTOMS as error:
            PublicCall(name, function, arguments, keywords).blame(error)
            raise

    return typing.cast("F", call)


def checked(public: F) -> F:
    """Decorates a public function, or a class for its constructor and all its public methods."""
    if not isinstance(public, type):
        return _checked_function(public, f"{public.__name__}()")
    special = {"__init__": f"{public.__name__}()", "__call__": f"a call of this {public.__name__}"}
    for name, member in list(vars(public).items()):
        if name.startswith("_") and name not in special:
            continue
        label = special.get(name, f"{public.__name__}.{name}()")
        if isinstance(member, classmethod):
            setattr(public, name, classmethod(_checked_function(member.__func__, label)))
        elif inspect.isfunction(member):
            setattr(public, name, _checked_function(member, label))
    return public
