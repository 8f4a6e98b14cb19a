from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _core


class Counters(NamedTuple):
    """What a context has done for kernels and for Tables."""

    memory_hits: int
    disk_hits: int
    misses: int
    compiles: int
    table_hashes: int
    table_uploads: int
    table_hits: int
    table_derivations: int
    table_device_bytes: int


class Context:
    """Owns the caches, the compilers and the devices. What is not given comes from the environment.

    With `quick_start=False` a GPU's run waits for its best plan, in place of starting on a quick one.
    """

    def __init__(
        self,
        cache_dir: str | os.PathLike[str] = "",
        disk_cache: bool = True,
        site_cache_dir: str | os.PathLike[str] = "",
        cache_size: int | str = "",
        trust_cache: bool = False,
        cache_log: bool = False,
        quick_start: bool | None = None,
    ) -> None:
        self._settings = (
            os.fspath(cache_dir),
            disk_cache,
            os.fspath(site_cache_dir),
            str(cache_size),
            trust_cache,
            cache_log,
            quick_start,
        )
        self._core = _core.Context(*self._settings)

    def counters(self) -> Counters:
        return Counters(*self._core.counters())

    def release_scratch(self) -> None:
        """Frees the working memory that operators have left for reuse."""
        self._core.release_scratch()

    def cuda_devices(self) -> int:
        """The number of GPUs; 0 if there is no driver."""
        return self._core.cuda_devices()

    def device_name(self, target: str = "cpu") -> str:
        return self._core.device_name(target)

    def describe(self, target: str = "cpu") -> str:
        """The target that makes another machine compile for this one."""
        return self._core.describe(target)

    def __reduce__(self) -> tuple[Callable[..., Context], tuple[Any, ...]]:
        return (default_context, ()) if self is _made.get("default") else (Context, self._settings)


_made: dict[str, Context] = {}


def default_context() -> Context:
    """The one that is used when none is named. It reads the environment when it is first needed."""
    return _made.get("default") or _made.setdefault("default", Context())
