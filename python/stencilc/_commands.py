"""The console scripts, which become the native commands."""

import os
import signal
import sys


def _become(name: str) -> None:
    # Python ignores these, and a new program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "bin", name), [name, *sys.argv[1:]])


def stencilc() -> None:
    _become("stencilc")


def stencilc_cache() -> None:
    _become("stencilc-cache")
