"""A staggered model with a clock and column solves, as it moves from one number of ranks to another."""

from pathlib import Path

import numpy as np

import stencilc as sc

MODEL = """
    field p: f64[2D]
    field u: f64[2D] faces 0
    field w: f64[2D] faces 1
    field psi: f64[2D] faces 1 within [:, -3:]
    field a: f64[1D] along 1 faces 1
    field receivers(2): f64[1D]
    field traces: f64[2D]
    field movie: f64[3D]
    state t: f64 = 0
    boundary p: wrap, neumann(t)
    boundary u, w: wrap, edge
    record(traces, w, at=receivers)
    record(movie, w, every=2)
    psi = a * psi + w
    u -= (p - p[-1,0]) / 4
    w = tridiagonal(-a, 3, -a, w + psi - p + p[0,-1], axis=1)
    p -= (u[1,0] - u + w[0,1] - w) / 4
    reduce top: max = abs(u)
    next t = t + 1 / top"""


def test_the_command_resumes_on_other_ranks(run, mpirun):
    Path("p.stencil").write_text(MODEL)
    rng = np.random.default_rng(0)
    given = {"p": rng.random((11, 6)), "a": rng.random(7), "receivers": np.array([[5.5, 6], [10.5, 2.25]])}
    shapes = {"u": (12, 6), "w": (11, 7), "psi": (11, 3), "traces": (6, 2), "movie": (3, 11, 7)}
    flags = ["stencilc", "run", "p.stencil", "--set", "t=1", "--checkpoint", "kept", "--resume"]
    flags += ["--size", "traces=6,2", "--size", "movie=3,11,7"]
    for name, array in given.items():
        np.save(name, array)
        flags += ["--in", f"{name}={name}.npy"]
    written = ["p", *shapes]
    flags += [f"--out={name}={name}.end.npy" for name in written]
    expected = given | {name: np.zeros(shape) for name, shape in shapes.items()}
    whole = sc.compile(MODEL, "reference").bind(expected, t=1)
    for step, launcher, target in [
        (2, [], "reference"),
        (4, mpirun(2), "cpu"),
        (6, [], "reference"),
    ]:
        done, result = run(*launcher, *flags, "--steps", step, "--target", target), whole.run(2)
        assert step == 2 or f"going on from step {step - 2}" in done.stderr
        assert done.stdout == f"top = {result['top']}\nt = {result['t']}\n"
        for name in written:
            assert np.array_equal(np.load(f"{name}.end.npy"), expected[name]), (name, step)
    assert expected["u"][-1].all() and np.array_equal(expected["u"][-1], expected["u"][0])


def test_a_split_must_leave_columns_whole(run, mpirun):
    Path("p.stencil").write_text("field u: f64[2D]; forward 1 { u += u[0,-1] }")
    done = run(*mpirun(2), "stencilc", "run", "p.stencil", "--shape", "4,4", "--split", "1,2", status=1)
    assert "cuts axis 1" in done.stderr and "give the split (0, 1)" in done.stderr
