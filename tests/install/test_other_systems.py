"""A build or a copied package on a system that cannot run it gets one sentence."""

import os
import re
import shutil
from pathlib import Path

import pytest


def for_another_processor(module):
    """The ELF header names x86-64 by 62, and aarch64 by 183."""
    return module[:18] + bytes([62 + 183 - module[18]]) + module[19:]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda module: re.sub(rb"GLIBC_2(\.\d\d\0)", rb"GLIBC_9\1", module),
            r"glibc 9\.\d\d or later, .* glibc 2\.",
        ),
        (for_another_processor, rf"an \w+ processor, but this machine is {os.uname().machine}"),
    ],
)
def test_a_copied_package(python, build, change, words):
    shutil.copytree(build / "python" / "stencilc", "stencilc", ignore=shutil.ignore_patterns("bin"))
    [module] = Path("stencilc").glob("_core.*.so")
    module.write_bytes(change(module.read_bytes()))
    last = python("import stencilc", status=1, PYTHONPATH=".").stderr.splitlines()[-1]
    assert re.match(f"ImportError: this build of stencilc needs {words}", last)


def test_a_build_for_an_old_glibc(run, root):
    Path("features.h").write_text(
        "#include_next <features.h>\n#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ 17"
    )
    done = run("cmake", "-G", "Ninja", "-S", root, "-B", "out", status=1, CFLAGS=f"-isystem {os.getcwd()}")
    assert "stencilc needs glibc 2.28 or later" in done.stderr
