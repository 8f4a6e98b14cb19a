from __future__ import annotations

import inspect
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _core
from .._checks import checked


class Counters(NamedTuple):
    """How often a context has found, compiled or uploaded kernels and tables."""

    memory_hits: int
    """The kernels that were found in memory."""
    disk_hits: int
    """The kernels that were found on disk."""
    misses: int
    """The kernels that were found in no cache."""
    compiles: int
    """The runs of a compiler."""
    table_hashes: int
    """The tables whose contents were hashed."""
    table_uploads: int
    """The copies of tables that were made on a GPU."""
    table_hits: int
    """The requests for a copy on a GPU that was there already."""
    table_derivations: int
    """The derived tables that were computed."""
    table_device_bytes: int
    """The bytes that tables hold on GPUs now."""


@checked
class Context:
    """The owner of the caches, the compilers and the devices. Most programs need only the default one.

    Compiled kernels are kept in `cache_dir`, up to `cache_size`, unless `disk_cache` is false.
    `site_cache_dir` is a second cache that is only read. `trust_cache` accepts a folder that other users can
    write, and `cache_log` explains each miss. What is not given comes from the environment.

    With `quick_start=False`, a GPU's run waits for its best plan in place of starting on a quick one.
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
        """Returns the counts of cache hits, compilations and uploads so far."""
        return Counters(*self._core.counters())

    def release_scratch(self) -> None:
        """Frees the working memory that operators have left for reuse."""
        self._core.release_scratch()

    def cuda_devices(self) -> int:
        """Returns the number of GPUs, which is 0 if there is no driver."""
        return self._core.cuda_devices()

    def device_name(self, target: str = "cpu") -> str:
        """Returns the name of the processor or the GPU that a target runs on."""
        return self._core.device_name(target)

    def describe(self, target: str = "cpu") -> str:
        """Returns the target with which another machine would compile for this one, such as "cuda:sm_90"."""
        return self._core.describe(target)

    def __repr__(self) -> str:
        names = list(inspect.signature(Context).parameters.items())
        given = [
            f"{name}={own!r}"
            for (name, usual), own in zip(names, self._settings, strict=True)
            if own != usual.default
        ]
        return f"stencilc.Context({', '.join(given)})"

    def __reduce__(self) -> tuple[Callable[..., Context], tuple[Any, ...]]:
        return (default_context, ()) if self is _made.get("default") else (Context, self._settings)


_made: dict[str, Context] = {}


def default_context() -> Context:
    """Returns the context that is used when none is named. It reads the environment when first needed."""
    return _made.get("default") or _made.setdefault("default", Context())
