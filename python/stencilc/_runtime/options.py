from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from .. import _core
from .._memory.context import Context

Math: TypeAlias = Literal["reproducible", "exact"]
# "depth=4,block=32x8", or {"depth": 4, "block": (32, 8)}.
Schedule: TypeAlias = str | Mapping[str, int | bool | str | Sequence[int]]


def schedule_text(schedule: Schedule) -> str:
    def text(value: object) -> str:
        if isinstance(value, bool):
            return "on" if value else "off"
        return "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value)

    return (
        schedule
        if isinstance(schedule, str)
        else ",".join(f"{key}={text(value)}" for key, value in schedule.items())
    )


class Options(NamedTuple):
    """How a program is compiled."""

    target: str
    math: Math
    schedule: str
    threads: int
    tuned: bool
    context: Context
    flush_subnormals: bool = False

    def core(self) -> _core.Options:
        return _core.Options(
            self.target,
            self.math,
            self.schedule,
            self.threads,
            self.tuned,
            self.context._core,
            self.flush_subnormals,
        )
