"""Source for neoverse-v2, built on x86-64 and run under qemu, against the kernels of x86-64."""

import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

import stencilc as sc

HERE = Path(__file__).parent
TARGET = "cpu:neoverse-v2"
CLANG = ["clang++-19", "--target=aarch64-linux-gnu", "-fuse-ld=lld-19", "-mcpu=neoverse-v2"]
GCC = ["aarch64-linux-gnu-g++", "-mcpu=neoverse-n1", "-fopenmp"]
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "max,pauth=off,sve128=on"]

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or not all(shutil.which(tool[0]) for tool in (CLANG, GCC, QEMU)),
    reason="it needs x86-64, qemu and the cross compilers",
)


def noise(shape, dtype="f4"):
    return np.random.default_rng(len(str((shape, dtype)))).normal(size=shape).astype(dtype)


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    path = tmp_path_factory.mktemp("arm") / "call"
    subprocess.run([*CLANG, "-x", "c", HERE / "call.c", "-o", path], check=True)
    return path


@pytest.fixture
def on_arm(caller, run):
    """Builds a source, and returns a function that runs it on copies of some arrays."""

    def build(source, compiler=CLANG):
        Path("k.cpp").write_text(source)
        run(*compiler, "-std=c++20", "-O2", "-shared", "-fPIC", "k.cpp", "-o", "k.so")

        def call(arrays, sizes, steps=1, flush=False):
            for name, array in arrays.items():
                array.tofile(name)
            run(*QEMU, caller, "./k.so", steps, int(flush), *(f"@{name}" for name in arrays), *sizes)
            return {name: np.fromfile(name, each.dtype).reshape(each.shape) for name, each in arrays.items()}

        return call

    return build


@pytest.fixture
def emitted(on_arm, run):
    def build(text, compiler=CLANG):
        Path("p.stencil").write_text(text)
        source = run("stencilc", "emit", "p.stencil", "--entry=entry", "--target", TARGET).stdout
        return on_arm(source, [*compiler, "-Wall", "-Werror"])

    return build


def on_x86(text, arrays, steps=1, flush=False):
    results = {name: array.copy() for name, array in arrays.items()}
    sc.compile(text, flush_subnormals=flush).run(steps, results)
    return results


def assert_same_bits(got, expected):
    for name, array in expected.items():
        words, numbers = f"u{array.itemsize}", array == array
        assert np.array_equal(got[name] == got[name], numbers), name
        assert np.array_equal(got[name].view(words)[numbers], array.view(words)[numbers]), name


@pytest.mark.parametrize("compiler", [CLANG, GCC], ids=["clang", "gcc"])
def test_a_time_loop_with_borders_and_halves(emitted, compiler):
    text = """
        field u: f32[2D]; field h: f16[2D]; field b: bf16[2D]
        boundary u: wrap, reflect
        boundary h: constant(2), edge
        next u = u + 0.1 * laplacian(u, order=4) / sqrt(1 + b * b) + h[1,-1] / 8
        next h = u * u * 0.0001
        next b = h - u"""
    arrays = {"u": noise((9, 53)), "h": noise((9, 53), "f2"), "b": noise((9, 53), bfloat16)}
    assert_same_bits(emitted(text, compiler)(arrays, (9, 53), steps=5), on_x86(text, arrays, steps=5))


def test_integers_casts_nans_and_subnormals(emitted):
    text = """
        field a, b, tiny: f32[1D]; field x: f64[1D]
        field i, j: i32[1D]; field byte: i8[1D]; field wide: u64[1D]
        next tiny = tiny * 0.125 + tiny * b * 0.001
        next x = min(a, b) + max(b, x) + round(x) + floor(a) + x % 3
        next i = i // j + i % j + shift_right(i, j) + i32(a) + popcount(i) + leading_zeros(j) + byte
        next byte = i8(x)
        next wide = u64(x) + u64(a)"""
    edges = [np.nan, np.inf, -np.inf, 0.0, -0.0, 2.5, -3.5, 127.9, -129, 3e9, -3e9, 2e19, 1e19]
    a, b = (each.ravel().astype("f4") for each in np.meshgrid(edges, edges))
    whole = [-(2**31), 2**31 - 1, -1, 0, 1, 7, -7, 31, 32, 33, 1000, -1000, 5]
    i, j = (each.ravel().astype("i4") for each in np.meshgrid(whole, whole))
    tiny = noise(a.shape) * np.float32(1e-37)
    arrays = {"a": a, "b": b, "tiny": tiny, "x": a[::-1].astype("f8"), "i": i, "j": j}
    arrays |= {"byte": i.astype("i1"), "wide": np.zeros(a.shape, "u8")}
    call = emitted(text)
    kept, flushed = (call(arrays, a.shape, flush=flush) for flush in (False, True))
    assert_same_bits(kept, on_x86(text, arrays))
    assert_same_bits(flushed, on_x86(text, arrays, flush=True))
    assert np.count_nonzero(flushed["tiny"]) < np.count_nonzero(kept["tiny"])


def test_strips_and_components_last(emitted):
    text = """
        field u(3): f32[2D] layout aos; field side: f32[2D] within [:, -5:]
        ghost 1
        side = side / 2 + u[0,1](0)
        for c in 0..3 { next u(c) = u[1,0]((c + 1) % 3) - u[0,-1](c) * side[0,1] }"""
    arrays = {"u": noise((7, 41, 3)), "side": noise((7, 5))}
    assert_same_bits(emitted(text)(arrays, (7, 41), steps=2), on_x86(text, arrays, steps=2))


def test_columns_and_blocks(emitted):
    text = """
        field u, v: f64[2D]; field counts: i32[8]
        forward 0 { u += u[-1,0] / 3 }
        each i, j in v { for k in 0..j % 3 { v += u.at(i, j - k) } }
        each i, j in u { if u > 0 { atomic_add(counts.at(j % 8), 1) } }"""
    arrays = {"u": noise((6, 37), "f8"), "v": np.ones((6, 37)), "counts": np.zeros(8, "i4")}
    assert_same_bits(emitted(text)(arrays, (6, 37, 6, 37)), on_x86(text, arrays))


def test_math_functions_agree_within_their_bounds(emitted):
    text = "field a, e, s: f32[1D]; field x, p: f64[1D]; e = exp(a); s = sin(10 * a); p = pow(abs(x), x)"
    arrays = {name: noise(99) for name in "aes"} | {name: noise(99, "f8") for name in "xp"}
    got, expected = emitted(text)(arrays, (99,)), on_x86(text, arrays)
    for name in "esp":
        np.testing.assert_array_max_ulp(got[name], expected[name], 10)


def test_reductions(on_arm):
    text = """
        field a: f32[1D]; field b: f64[1D]
        reduce s: sum = a; reduce t: sum = b; reduce least: min = a; reduce most: max = b"""
    a, b = noise(4096) ** 15, noise(4096, "f8") ** 51
    source = sc.compile(text, TARGET).source(a.shape) + (HERE / "reductions.cpp.in").read_text()
    got = on_arm(source)({"a": a, "b": b, "results": np.zeros(4)}, a.shape)
    assert got["results"].tolist() == list(sc.compile(text)(a=a, b=b).values())
