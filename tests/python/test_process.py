"""The host process is left as it was found."""

import importlib.util
import mmap

import numpy as np
import pytest

import stencilc as sc

OURS = """
import numpy as np, stencilc as sc
def ours(factor, target="cpu"):
    u = np.ones((600, 600))
    context = sc.Context(disk_cache=False)
    sc.compile(f"field u: f64[2D]\\nu = u * {factor}", target, threads=2, context=context)(u=u)
    assert (u == factor).all()
"""
THEIRS = {
    "numba": "import numba\ndef theirs(n): assert numba.njit(lambda x: x + 1)(n) == n + 1\n",
    "torch": "import torch\ndef theirs(n): assert (torch.ones(1 << 20) * n).mean() == n\n",
}


def test_no_llvm_symbol_is_exported(run, build):
    for library in [*(build / "lib").glob("libstencilc*.so"), *(build / "python" / "stencilc").glob("*.so")]:
        symbols = run("nm", "-DC", "--defined-only", library).stdout
        assert "llvm::" not in symbols
        assert "clang::" not in symbols


def test_llvm_stays_out_of_the_global_namespace(python):
    done = python(OURS + "ours(2)\nimport ctypes\nprint(hasattr(ctypes.CDLL(None), 'LLVMContextCreate'))")
    assert done.stdout == "False\n"


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("library", THEIRS)
def test_beside_other_compilers(python, library, first):
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"{library} is not installed")
    parts = [OURS + "ours(2)\n", THEIRS[library] + "theirs(2)\n"]
    assert python("".join(parts if first else parts[::-1]) + "ours(3); theirs(3); print(1)").stdout == "1\n"


def test_a_conda_environments_own_libstdcxx_is_loaded(python, run, tmp_path):
    (tmp_path / "conda-meta").mkdir()
    (tmp_path / "lib").mkdir()
    run("cp", run("g++", "-print-file-name=libstdc++.so.6").stdout.strip(), "lib")
    done = python(
        f"""
        import sys
        sys.base_prefix = "{tmp_path}"
        import stencilc
        print({{line.split()[-1] for line in open("/proc/self/maps") if "/libstdc++.so" in line}})
        """
    )
    assert done.stdout == f"{{'{tmp_path}/lib/libstdc++.so.6'}}\n"


def test_a_child_forked_after_a_parallel_kernel_compiles_and_runs(python):
    code = "ours(2)\nimport os, signal\nchild = os.fork()\nsignal.alarm(120)\nours(3)\n"
    assert python(OURS + code + "if child: print(os.waitpid(child, 0)[1])").stdout == "0\n"


def test_a_child_can_use_operators_that_another_thread_was_using_at_the_fork(python):
    code = """
        import os, signal, threading, numpy as np, stencilc as sc
        on = {"target": "reference"}
        stencil, finder = sc.Stencil([1, 2], **on), sc.SpotFinder(1, **on)
        search = sc.NeighborSearch(np.arange(3.0), 0.6, **on)
        uses = {
            stencil: lambda: stencil(np.ones(3)).tolist(),
            finder: lambda: len(finder(np.zeros((4, 4), "u2"))),
            search: search.pairs,
        }
        holding, forking = threading.Event(), threading.Event()
        # The handlers that were registered last run first.
        os.register_at_fork(before=forking.set)

        def hold(lock):
            with lock:
                holding.set()
                forking.wait()

        for operator, use in uses.items():
            expected = use()
            holding.clear(), forking.clear()
            threading.Thread(target=hold, args=[operator._lock]).start()
            holding.wait()
            if not (child := os.fork()):
                signal.alarm(60)
                os._exit(use() != expected)
            print(os.waitpid(child, 0)[1], use() == expected)
    """
    assert python(code).stdout == "0 True\n" * 3


def test_signals_limits_and_the_locale_stay_and_do_not_change_the_source(python, comma_locale, nvrtc):
    code = """
import ctypes, locale, resource
def state():
    actions = ctypes.create_string_buffer(152)
    handlers = [(ctypes.CDLL(None).sigaction(n, None, actions), actions.raw[:8]) for n in range(1, 32)]
    return handlers, resource.getrlimit(resource.RLIMIT_STACK), locale.setlocale(locale.LC_ALL)
def sources():
    text = "field u: f32[1D]\\nu = 1234.5 * u + 1/3"
    return [sc.compile(text, t, context=sc.Context(disk_cache=False)).source() for t in ("cpu", "cuda:sm_90")]
locale.setlocale(locale.LC_ALL, "")
assert locale.localeconv()["decimal_point"] == ","
before = state()
ours(2.5)
with_comma = sources()
assert state() == before
locale.setlocale(locale.LC_ALL, "C")
print(sources() == with_comma)
"""
    assert python(OURS + code, **comma_locale).stdout == "True\n"


@pytest.mark.parametrize("shape", [(2**32 + 4096,), (2**16 + 1, 2**16 + 64)])
def test_arrays_past_32_bits(shape):
    # Pages that are never touched take no memory.
    no_reserve = 0x4000
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve
    u, v = (np.frombuffer(mmap.mmap(-1, int(np.prod(shape)), flags), np.uint8).reshape(shape) for _ in "uv")
    u.flat[-301:] = np.arange(301) % 200
    rest = len(shape) - 1
    text = f"field u, v: u8[{len(shape)}D]\nover [{'-1,' * rest} -300:] {{ v = u[{'0,' * rest} -1] + 1 }}"
    sc.compile(text)(u=u, v=v)
    assert v.flat[-301:].tolist() == [0, *(np.arange(300) % 200 + 1)]


def test_importing_loads_neither_llvm_nor_cuda(python):
    maps = python("import stencilc\nprint(open('/proc/self/maps').read())").stdout
    assert "libstencilc.so" in maps
    assert not any(name in maps for name in ("LLVM", "libcuda", "nvrtc"))
