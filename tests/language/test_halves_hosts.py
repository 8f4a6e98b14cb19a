"""f16 and bf16 arrays through the command, ranks, Dask, our own arrays and the operators."""

import ctypes
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

import stencilc as sc
from stencilc import arrays, ndimage

TEXT = """field u: bf16[2D]
field v: f16[2D]
param edge = 0.3
boundary u: wrap, constant(edge)
next u = u + laplacian(u) / 8
v += u
"""
START = np.random.default_rng(0).normal(size=(13, 21)).astype(bfloat16)


def check(u, v, steps=4):
    expected = {"u": START.copy(), "v": np.zeros(START.shape, "f2")}
    sc.compile(TEXT, "reference").run(steps, expected)
    assert (u.dtype, v.dtype) == (bfloat16, np.float16)
    assert np.array_equal(u, expected["u"])
    assert np.array_equal(v, expected["v"])


@pytest.fixture
def command(run):
    Path("p.stencil").write_text(TEXT)
    np.save("start.npy", START)
    words = "stencilc run p.stencil --in u=start.npy --out u=u.npy"
    return lambda *flags, before=(): run(*before, *words.split(), *flags)


def test_the_command(command, run):
    command("--steps=4", "--target=reference", "--out=v=v.npy")
    check(np.load("u.npy").view(bfloat16), np.load("v.npy"))
    command("--steps=4", "--target=reference", "--out=v=v.vti")
    assert b"Float32" in Path("v.vti").read_bytes()
    assert np.load("v.npy").astype("f4").tobytes() in Path("v.vti").read_bytes()
    assert "interpreter's bits" in run("stencilc", "verify", "p.stencil", "--shape=13,21").stdout


def test_ranks_go_on_from_a_checkpoint(command, mpirun):
    command("--steps=2", "--checkpoint=kept", "--target=reference")
    command("--steps=4", "--checkpoint=kept", "--resume", "--out=v=v.npy", before=mpirun(2))
    check(np.load("u.npy").view(bfloat16), np.load("v.npy"))


def test_dask():
    da = pytest.importorskip("dask.array")
    given = {"u": da.from_array(START, (7, 21)), "v": da.zeros(START.shape, dtype="f2", chunks=(7, 21))}
    lazy = sc.compile(TEXT).map(given, steps=4)
    assert lazy["u"].dtype == bfloat16
    check(lazy["u"].compute(), lazy["v"].compute())


def test_emitted_source_takes_the_bits(run):
    Path("p.stencil").write_text(TEXT)
    run("stencilc", "emit", "p.stencil", "--entry=entry", "-o", "k.cpp")
    flags = "-std=c++20 -march=native -fopenmp -Wall -Werror -shared -fPIC"
    run("g++", *flags.split(), "k.cpp", "-o", "k.so")
    u, v, sizes = START.copy(), np.zeros(START.shape, "f2"), map(ctypes.c_longlong, START.shape)
    assert (
        ctypes.CDLL(str(Path("k.so").resolve())).entry(u.ctypes, v.ctypes, *sizes, ctypes.c_double(0.3)) == 0
    )
    check(u, v, 1)


def test_our_own_arrays(cuda):
    class Foreign:
        def __init__(self, array):
            self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__

    u, v = cuda.put(START), arrays.zeros(START.shape, "f16", **cuda.options)
    sc.compile(TEXT, **cuda.options).run(4, u=Foreign(u), v=v)
    check(u.to_host(), v.to_host())
    u[1:, 2] = bfloat16(1.5)
    assert (u.dtype, u[3, 2]) == (bfloat16, 1.5)
    with pytest.raises(sc.ArgumentError, match="f16 cannot hold"):
        v[0] = 1e5


def test_sorts_and_sums(machine):
    keys = np.append(START.ravel(), np.array([np.nan, -np.inf, np.inf], bfloat16))
    order = machine.get(arrays.argsort(machine.put(keys), context=machine.context))
    assert np.array_equal(order, np.argsort(keys.astype("f4"), kind="stable"))
    assert arrays.sum(machine.put(START), context=machine.context) == START.astype("f8").sum()


def test_a_stencil_rounds_once():
    x, op = START.astype("f2"), sc.Stencil([[1, 2, 0.1], [0.3, 1]], separable=True, target="reference")
    for apply in op, op.adjoint:
        assert apply(x).dtype == np.float16
        assert np.array_equal(apply(x), apply(x.astype("f4")).astype("f2"))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: ndimage.gaussian_filter(x, 1),
        lambda x: ndimage.median_filter(x.astype("f4"), 3, output=x),
        lambda x: ndimage.binary_erosion(x),
        lambda x: ndimage.label(x),
        lambda x: ndimage.label(x > 0, output=x),
    ],
)
@pytest.mark.parametrize("half", [np.float16, bfloat16])
def test_filters_refuse_them_as_scipy_does(call, half):
    with pytest.raises(sc.ArgumentError, match="f16"):
        call(START.astype(half))


def test_a_distance_transform_only_asks_for_zeros():
    x = np.array([0, 0.5, 2, 1], "f2")
    assert ndimage.distance_transform_edt(x).tolist() == [0, 1, 2, 3]


def test_cupy(gpu):
    cupy = pytest.importorskip("cupy")
    u, v = sc.to_device(START), cupy.zeros(START.shape, "f2")
    sc.compile(TEXT, "cuda").run(4, u=u, v=v)
    check(u.to_host(), v.get())
    assert (cupy.from_dlpack(sc.to_device(v)) == cupy.asarray(sc.to_device(v))).all()
