"""Each way to install, tried outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

LONG = "STENCILC_TEST_LONG" in os.environ
BLURRED = "0 1 2 3 6\n"
# Nothing of the checkout or its build may help.
APART = {"PYTHONPATH": None, "LD_LIBRARY_PATH": None}
SMOKE = """
import numpy as np, stencilc as sc
print(sc.Stencil([1, 1])(np.arange(3.0)), sc.__file__)
"""


def configure(run, root, how, *flags):
    """Sets up a C and a C++ program in a CMake project that gets stencilc in this way."""
    shutil.copy(root / "examples" / "blur.c", ".")
    Path("sum.cpp").write_text(
        """
        #include <stencilc/stencilc.hpp>
        int main() {
          double x[] = {1, 2};
          stencilc::compile("field x: f64[1D]\\nx = 3 * x")({{"x", stencilc::View(x, {2})}});
          return x[1] == 6 ? 0 : 1;
        }"""
    )
    Path("CMakeLists.txt").write_text(
        f"""
        cmake_minimum_required(VERSION 3.22)
        project(consumer C CXX)
        {how}
        link_libraries(stencilc::stencilc)
        add_executable(blur blur.c)
        add_executable(sum sum.cpp)"""
    )
    run("cmake", "-G", "Ninja", "-B", "out", *flags)


def consume(run):
    run("cmake", "--build", "out", "-j", os.cpu_count(), "-t", "blur", "sum")
    run("out/sum", **APART)
    return run("out/blur", **APART).stdout


@pytest.fixture
def prefix(run, build, tmp_path):
    run("cmake", "--install", build, "--prefix", tmp_path / "first")
    return (tmp_path / "first").rename(tmp_path / "moved")


def test_find_package(run, root, prefix):
    configure(run, root, "find_package(stencilc 0.1 REQUIRED)", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert consume(run) == BLURRED


def test_pkg_config_and_the_commands(run, root, prefix, heat):
    [found] = prefix.rglob("pkgconfig")
    flags = run("pkg-config", "--cflags", "--libs", "stencilc", PKG_CONFIG_PATH=found).stdout.split()
    run(
        "cc",
        "-std=c99",
        "-Wall",
        "-Werror",
        root / "examples" / "blur.c",
        *flags,
        f"-Wl,-rpath,{found.parent}",
    )
    assert run("./a.out", **APART).stdout == BLURRED
    assert "interpreter's bits" in run(prefix / "bin" / "stencilc", "verify", heat, **APART).stdout
    assert "in all" in run(prefix / "bin" / "stencilc-cache", "stats", **APART).stdout


def test_add_subdirectory(run, root):
    configure(run, root, f'add_subdirectory("{root}" stencilc)')
    # Linking would build the whole library again.
    objects = ["CMakeFiles/blur.dir/blur.c.o", "CMakeFiles/sum.dir/sum.cpp.o"]
    run("cmake", "--build", "out", "-t", *objects)
    assert sorted(Path("out").rglob("*.c*.o")) == [Path("out", name) for name in objects]
    assert not LONG or consume(run) == BLURRED


def git_url(root, folder):
    """A repository that holds the tracked files as they are now."""
    for name in subprocess.check_output(["git", "ls-files", "-z"], cwd=root, text=True).split("\0")[:-1]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "All"]):
        subprocess.run(["git", "-C", folder, *command], check=True)
    return f"git+{folder.as_uri()}"


@pytest.fixture(scope="module")
def plain_wheel(root, tmp_path_factory):
    """What pip builds: from a git URL, or else from the checkout with the flags that ccache has just seen."""
    folder = tmp_path_factory.mktemp("wheel")
    if LONG:
        source = [git_url(root, folder / "clone")]
    else:
        settings = [f"build-dir={root}/build-wheel", "cmake.define.STENCILC_WERROR=ON"]
        settings += ["cmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache", "cmake.define.CMAKE_CXX_COMPILER=c++"]
        source = [root, "--no-build-isolation", *(f"--config-settings={each}" for each in settings)]
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, *source]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": ""}, check=True)
    [wheel] = folder.glob("*.whl")
    return wheel


def test_pip_installs_the_package_and_the_commands(run, heat, plain_wheel):
    run(sys.executable, "-m", "venv", "--without-pip", "fresh")
    commands = Path("fresh/bin").resolve()
    pip = [sys.executable, "-m", "pip", "--python", commands / "python"]
    run(*pip, "install", "--no-compile", plain_wheel, **APART)
    assert run(commands / "python", "-c", SMOKE, **APART).stdout.startswith(f"[0. 1. 3.] {commands.parent}")
    assert "interpreter's bits" in run(commands / "stencilc", "verify", heat, **APART).stdout
