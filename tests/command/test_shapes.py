"""The shapes that the commands give to fields that have no --in."""

from pathlib import Path

import numpy as np
import pytest

import stencilc as sc

# The wavelet comes first, and has as many axes as the grid.
SHOT = """
    field wavelet, u, traces: f32[2D]
    field sources(2), receivers(2): f64[1D]
    field psi: f32[2D] within [-2:, :]
    field movie: f32[3D]
    boundary u: constant
    record(traces, u, at=receivers)
    record(movie, u, every=4)
    psi += u
    next u = u + laplacian(u) / 8
    inject(u, wavelet, at=sources)
"""
GIVEN = {
    "wavelet": np.arange(18, dtype="f4").reshape(9, 2),
    "sources": np.array([[1.0, 1], [3, 1]]),
    "receivers": np.array([[2.0, 0], [2, 1], [2, 2]]),
}


@pytest.fixture
def stencilc(run):
    Path("shot.stencil").write_text(SHOT)
    for name, values in {**GIVEN, "u": np.zeros((5, 3), "f4")}.items():
        np.save(name, values)
    return lambda words, **options: run("stencilc", *words.split(), "--target=reference", **options)


INPUTS = " ".join(f"--in {name}={name}.npy" for name in GIVEN)


@pytest.mark.parametrize(
    ("grid", "first", "steps"), [("--shape 5,3", 0, 9), ("--in u=u.npy", 0, 3), ("--shape 5,3", 4, 3)]
)
def test_a_shot_gets_its_grid_its_traces_and_its_movie(stencilc, grid, first, steps):
    rows = first + steps
    shapes = {"u": (5, 3), "psi": (2, 3), "traces": (rows, 3), "movie": ((rows + 3) // 4, 5, 3)}
    wanted = {name: np.zeros(shape, "f4") for name, shape in shapes.items()}
    sc.compile(SHOT, "reference").run(steps, GIVEN | wanted, first_step=first)
    outputs = " ".join(f"--out {name}={name}.npy" for name in wanted)
    stencilc(f"run shot.stencil {INPUTS} {grid} --first-step {first} --steps {steps} {outputs}")
    for name, values in wanted.items():
        assert values.any() or name in ("movie", "psi")
        assert np.array_equal(np.load(f"{name}.npy"), values), name


@pytest.mark.parametrize(
    "text", ["field hot: i64[1D]; over hot { u += 1 }", "field hot(1), w: f64[1D]; inject(u, w, at=hot)"]
)
def test_a_list_with_no_file_is_not_made_of_zeros(stencilc, text):
    Path("p.stencil").write_text(f"field u: f64[1D]; {text}")
    assert (
        "'hot' is read, but has no data" in stencilc("run p.stencil --shape 1 --out u=o.npy", status=1).stderr
    )


def test_a_wavelet_is_no_grid(stencilc):
    assert "'u' is 2D, but its shape is not known" in stencilc(f"run shot.stencil {INPUTS}", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "shape"), [("", (9, 2)), ("--shape 4,2", (4, 2)), ("--in v=u.npy", (5, 3))]
)
def test_a_table_gives_the_grid_only_if_nothing_else_does(stencilc, flags, shape):
    Path("p.stencil").write_text("field t, v, w: f32[2D]\nv += t.at(index(0), 0)\nw = v")
    stencilc(f"run p.stencil --in t=wavelet.npy {flags} --out w=w.npy")
    assert np.array_equal(np.load("w.npy"), np.broadcast_to(GIVEN["wavelet"][: shape[0], :1], shape))


def test_verify_and_bench_make_up_a_shot(stencilc):
    Path("ghosts.stencil").write_text(SHOT.replace("boundary u: constant", ""))
    assert "u: all 48 values have" in stencilc("verify ghosts.stencil --shape 6,8").stdout
    assert "traces: all 24 values have" in stencilc("verify shot.stencil --shape 5,3 --steps 3").stdout
    assert (
        "traces: all 9 values have" in stencilc(f"verify shot.stencil {INPUTS} --shape 5,3 --steps 3").stdout
    )
    assert "billion cells/s" in stencilc("bench shot.stencil --shape 5,3 --steps 3").stdout
