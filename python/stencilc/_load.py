"""Loads the compiled module, or says why this machine cannot. It is imported first."""

import importlib
import os
import re
import sys

# The first libstdc++ to be loaded serves all. A conda environment's packages need its own, newer one.
_own_library = os.path.join(sys.base_prefix, "lib", "libstdc++.so.6")
if os.path.isdir(os.path.join(sys.base_prefix, "conda-meta")) and os.path.exists(_own_library):
    import ctypes

    ctypes.CDLL(_own_library)


def _misfit(error: ImportError) -> str | None:
    """pip refuses a wheel for another system, but an environment that was copied there gets this far."""
    if needed := re.search(r"`GLIBC_([\d.]+)' not found", str(error)):
        return f"glibc {needed[1]} or later, but this machine has {os.confstr('CS_GNU_LIBC_VERSION')}"
    if error.path is None:
        return None
    with open(error.path, "rb") as module:
        elf_machine = int.from_bytes(module.read(20)[18:], "little")
    built, own = {62: "x86_64", 183: "aarch64"}.get(elf_machine), os.uname().machine
    return None if built in (None, own) else f"an {built} processor, but this machine is {own}"


try:
    importlib.import_module("._core", __package__)
except ImportError as _error:
    if _needed := _misfit(_error):
        raise ImportError(f"this build of stencilc needs {_needed}") from None
    raise
