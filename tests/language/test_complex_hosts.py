"""Complex arrays through the command, ranks, Dask and other libraries."""

import ctypes
import json
from pathlib import Path

import numpy as np
import pytest

import stencilc as sc

TEXT = """field z: c64[2D]
field movie: c64[3D]
param k: c64
boundary z: wrap, dirichlet(1j)
record(movie, z, every=2)
next z = z + k * laplacian(z)
"""
PARTS = np.random.default_rng(0).normal(size=(2, 13, 21))
START = (PARTS[0] + 1j * PARTS[1]).astype("c8")
K = 0.125 - 0.25j


def after(steps):
    z = START
    for _ in range(steps):
        wide = np.hstack([2j - z[:, :1], z, 2j - z[:, -1:]])
        z = z + K * (np.roll(z, 1, 0) + np.roll(z, -1, 0) + wide[:, :-2] + wide[:, 2:] - 4 * z)
    return z


def check(z, movie):
    np.testing.assert_allclose(z, after(4), atol=1e-4)
    np.testing.assert_allclose(movie, [START, after(2)], atol=1e-4)


@pytest.fixture
def command(run):
    Path("p.stencil").write_text(TEXT + "reduce total: sum = z")
    np.save("z.npy", np.asfortranarray(START.astype(">c8")))
    words = "stencilc run p.stencil --in z=z.npy --size movie=2,13,21 --out z=end.npy --out movie=movie.npy"
    return lambda *flags, before=(), k="0.125-0.25j", **options: run(
        *before, *words.split(), f"--set=k={k}", *flags, **options
    )


def test_the_command(command, run):
    printed = command("--steps=4", "--target=reference").stdout
    check(np.load("end.npy"), np.load("movie.npy"))
    assert complex(printed.split("total = ")[1].split()[0]) == pytest.approx(after(3).sum(), 1e-5)
    assert "1+2i" in command(k="1+2i", status=2).stderr
    Path("q.stencil").write_text("field z: c64[2D]; z *= 2j")
    run("stencilc", "verify", "q.stencil", "--shape=13,21")
    assert "complex" in run("stencilc", "run", "q.stencil", "--in=z=z.npy", "--out=z=z.png", status=1).stderr


def test_ranks_go_on_from_a_checkpoint(command, mpirun):
    command("--steps=2", "--checkpoint=kept", "--target=reference")
    assert json.loads(Path("kept/checkpoint.json").read_text())["step"] == 2
    command(
        "--steps=4",
        "--checkpoint=kept",
        "--resume",
        "--allow-changes",
        "--schedule=depth=1",
        before=mpirun(2),
    )
    check(np.load("end.npy"), np.load("movie.npy"))


def test_dask():
    da = pytest.importorskip("dask.array")
    arrays = {"z": da.from_array(START, (7, 21)), "movie": np.zeros((2, 13, 21), "c8"), "k": K}
    lazy = sc.compile(TEXT).map(arrays, steps=4)
    assert lazy["z"].dtype == np.complex64
    check(lazy["z"].compute(), lazy["movie"].compute())


def test_emitted_source_takes_pairs(run):
    Path("p.stencil").write_text("field z, y: c64[1D]; param k: c64; y = k * conj(z)")
    run("stencilc", "emit", "p.stencil", "--entry=entry", "-o", "k.cpp")
    run("clang++-19", "-std=c++20", "-shared", "-fPIC", "k.cpp", "-o", "k.so")
    z, y, k = START[0], np.zeros(21, "c8"), np.array(K, "c8")
    assert (
        ctypes.CDLL(str(Path("k.so").resolve())).entry(z.ctypes, y.ctypes, ctypes.c_longlong(21), k.ctypes)
        == 0
    )
    np.testing.assert_allclose(y, K * z.conj(), 1e-6)


def test_torch(machine):
    torch = pytest.importorskip("torch")
    if machine.shim:
        pytest.skip("there is no GPU")
    z = torch.tensor(START, device=machine.target)
    movie = torch.zeros(2, 13, 21, dtype=z.dtype, device=machine.target)
    kernel = sc.compile(TEXT, machine.target)
    kernel.run(4, z=z, movie=movie, k=K)
    check(z.cpu(), movie.cpu())
    # These only carry a flag, and their memory has the other sign.
    with pytest.raises(sc.ArgumentError, match="resolve_conj"):
        kernel(z=z.conj(), movie=movie, k=K)
    with pytest.raises(sc.ArgumentError, match="resolve_neg"):
        sc.compile("field x: f32[2D]; x += 1", machine.target)(x=z.conj().imag)


def test_cupy(gpu):
    cupy = pytest.importorskip("cupy")
    z, movie = cupy.asarray(START), cupy.zeros((2, 13, 21), "c8")
    sc.compile(TEXT, "cuda").run(4, z=z, movie=movie, k=K)
    check(z.get(), movie.get())
    assert (cupy.from_dlpack(sc.to_device(START)).get() == cupy.asarray(sc.to_device(START)).get()).all()
