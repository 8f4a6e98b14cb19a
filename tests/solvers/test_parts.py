"""Differences, conditions, points, transfers, draws and subnormals."""

import numpy as np
import pytest
from scipy import ndimage

import stencilc as sc

rng = np.random.default_rng(9)


def test_differences_of_a_polynomial_are_exact(interpreter):
    program = """
        field u, mixed, across, total, own: [2D]; field v(2): [2D]
        let g = gradient(u, order=4, spacing=[1/2, 1])
        ghost 4
        mixed = diff(u, axis=(0, 1), derivative=(2, 1), order=4, spacing=[1/2, 1])
        across = g[1]
        total = divergence(g, order=4, spacing=[1/2, 1])
        own = divergence(v, form=staggered_backward)"""
    y, x = np.indices((12, 13)) * [[[0.5]], [[1]]]
    blank = dict.fromkeys(["mixed", "across", "total", "own"], 0 * x)
    got = interpreter.run(program, u=y**3 * x**2, v=np.stack([4 * y, 3 * x], -1), **blank)
    expected = {
        "mixed": 12 * y * x,
        "across": 2 * y**3 * x,
        "total": 6 * y * x**2 + 2 * y**3,
        "own": 0 * x + 5,
    }
    for name, values in expected.items():
        assert np.allclose(getattr(got, name)[4:-4, 4:-4], values[4:-4, 4:-4], rtol=1e-12), name


def test_mixed_weights_are_rounded_once():
    (u,) = sc.fields("u: [2D]")
    assert "[-2,-2]: 1/144" in repr(sc.diff(u, (0, 1), order=4))
    assert repr(sc.divergence(sc.gradient(u))).count("correlate") == 4


def extended(u, axis, low, high):
    """Two cells further on each side."""
    u, apart = np.moveaxis(u, axis, -1), np.array([1, 3])
    sides = [
        2 * k - near if mode == "dirichlet" else near + k * apart
        for (mode, k), near in ((low, u[..., :2]), (high, u[..., :-3:-1]))
    ]
    return np.moveaxis(np.concatenate([sides[0][..., ::-1], u, sides[1]], -1), -1, axis)


@pytest.mark.parametrize("steps", [1, 9])
def test_dirichlet_and_neumann_sides(machine, interpreter, steps):
    program = """
        field u, v: [2D]
        param wall
        boundary u: (dirichlet(wall), neumann(0.25)), (neumann(0), dirichlet(0))
        next u = u + 0.05 * laplacian(u, order=4) + 0.01 * u[1,-2]"""
    start = u = rng.random((30, 41))
    for _ in range(steps):
        p = extended(
            extended(u, 0, ("dirichlet", 1.5), ("neumann", 0.25)), 1, ("neumann", 0), ("dirichlet", 0)
        )
        curves = sum(ndimage.correlate1d(p, np.array([-1, 16, -30, 16, -1]) / 12, axis) for axis in (0, 1))
        u = u + 0.05 * curves[2:-2, 2:-2] + 0.01 * p[3:-1, :-4]
    got = machine.run(sc.Program(program).text, steps, "depth=3", u=start, v=start, wall=1.5).u
    assert np.allclose(got, u, rtol=0, atol=1e-13)
    assert np.array_equal(got, interpreter.run(program, steps, u=start, v=start, wall=1.5).u)


def test_conditions_hold_at_computed_indices_and_for_temps(any_machine):
    u, v, w = sc.fields("u, v, w: [1D]")
    t = sc.Field("t", rank=1, temp=True)
    sides = sc.boundary(u, (sc.Neumann(2), sc.Dirichlet(10)))
    program = [sides, sc.assign(v, u.at(2 * sc.index(0) - 1)), sc.assign(t, u), sc.assign(w, t[1] + t[-1])]
    got = any_machine.run(program, u=np.array([1.0, 2, 4]), v=np.zeros(3), w=np.zeros(3))
    assert (got.v.tolist(), got.w.tolist()) == ([3, 2, 16], [5, 5, 18])
    with pytest.raises(sc.ArgumentError, match="'u' has Dirichlet or Neumann borders"):
        any_machine.run([sides, sc.assign(v, u[4])], u=np.ones(3), v=np.ones(3))


POINTS = """
    field u, old, m, series, traces: [2D]; field sources(2), receivers(2): [1D]
    {}
    inject(u, series, at=sources, scale=2 * m)
    record(traces, u + m, at=receivers)"""


def point_arrays(steps):
    arrays = {name: rng.random((8, 9)) for name in ("u", "old", "m")}
    arrays |= {"sources": np.array([[2.25, 3.5], [2.5, 3.75], [6, 1]]), "series": rng.random((steps, 3))}
    return arrays | {"receivers": np.array([[0, 0.5], [7, 8], [2.3, 3.6]]), "traces": np.zeros((steps, 3))}


@pytest.mark.parametrize("late", [False, True])
def test_sources_and_receivers(any_machine, late):
    arrays = point_arrays(7)
    update = "next u = (u[0,1] + old) / 2; next old = u" if late else "u = u / 2"
    got = any_machine.run(sc.Program(POINTS.format(update)).text, 7, **arrays)
    u, old, m = (arrays[name].copy() for name in ("u", "old", "m"))
    near = np.maximum(1 - abs(np.indices(u.shape)[None] - arrays["sources"][:, :, None, None]), 0).prod(1)
    for step in range(7):
        added, seen = 2 * m * np.tensordot(arrays["series"][step], near, 1), u.copy()
        if late:
            u[:, 1:-1], old[:, 1:-1] = (u[:, 2:] + old[:, 1:-1]) / 2, seen[:, 1:-1]
        u = u + added if late else u / 2 + added
        expected = ndimage.map_coordinates((seen if late else u) + m, arrays["receivers"].T, order=1)
        assert np.allclose(got.traces[step], expected, rtol=1e-14)
    assert np.allclose([got.u, got.old], [u, old], rtol=1e-14)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sources": np.array([[2, 8.5]] * 3)}, r"point 0 of 'sources' is at \(2, 8.5\), outside"),
        ({"sources": np.array([[3, 0.5]] * 3)}, r"outside the cells \(0 to 7, 1 to 7\) of 'u'"),
        ({"receivers": np.array([[1, 1], [1, np.nan], [1, 1]])}, "point 1 of 'receivers'"),
        ({"series": np.zeros((6, 3))}, "'series' has the steps 0 to 5, but the run takes the steps 0 to 6"),
        ({"traces": np.zeros((2, 3))}, "'traces' has the steps 0 to 1"),
        ({"series": np.zeros((7, 2))}, "a column for each of the 3 points of 'sources'"),
    ],
)
def test_bad_points_are_refused_before_anything_is_written(change, message):
    arrays = point_arrays(7) | change
    before = arrays["u"].copy()
    with pytest.raises(sc.ArgumentError, match=message):
        sc.compile(POINTS.format("next u = u[0,1]")).run(7, **arrays)
    assert np.array_equal(arrays["u"], before)


def test_transfers_between_grids(any_machine):
    program = """
        field nodes, cells, from_nodes, from_cells, fine_nodes, fine_cells: [2D]
        boundary nodes: reflect; boundary from_cells: neumann(0)
        from_nodes = restriction(nodes); from_cells = restriction(2 * cells, centering=cell)
        fine_nodes = prolongation(from_nodes); fine_cells = prolongation(from_cells, centering=cell)"""
    nodes, cells, coarse = rng.random((9, 21)), rng.random((10, 22)), np.zeros((5, 11))
    arrays = {"nodes": nodes, "cells": cells, "fine_nodes": nodes, "fine_cells": cells}
    got = any_machine.run(sc.Program(program).text, from_nodes=coarse, from_cells=coarse, **arrays)
    assert np.allclose(
        got.from_nodes, ndimage.correlate(nodes, np.outer(*[[1, 2, 1]] * 2) / 16, mode="mirror")[::2, ::2]
    )
    assert np.allclose(got.from_cells, 2 * cells.reshape(5, 2, 11, 2).mean((1, 3)))
    assert np.allclose(
        got.fine_nodes, ndimage.map_coordinates(got.from_nodes, np.indices((9, 21)) / 2, order=1)
    )
    assert np.allclose(
        got.fine_cells, ndimage.zoom(got.from_cells, 2, order=1, mode="nearest", grid_mode=True)
    )


def test_draws_are_the_same_everywhere(machine, interpreter):
    program = """
        field a, c: f64[2D]; field b: f32[2D]
        param seed: i64 = 0
        boundary c: wrap
        a = uniform(seed); b = uniform(seed); next c = c[0,1] / 2 + uniform(seed + 1)[1,0]"""
    arrays = {"a": np.zeros((40, 50)), "b": np.zeros((40, 50), "f4"), "c": np.zeros((40, 50))}
    first = machine.run(program, **arrays)
    # Philox4x32-10 gives 6627e8d5 e169c58d for a key and a counter of 0.
    assert first.a[0, 0] == ((0x6627E8D5 >> 5) * 2**26 + (0xE169C58D >> 6)) / 2**53
    assert np.array_equal(first.b, np.floor(first.a * 2**24) / 2**24)
    assert np.array_equal(first.c[:-1], machine.run(program, seed=1, **arrays).a[1:])
    later, expected = (each.run(program, 6, seed=-5, **arrays) for each in (machine, interpreter))
    assert np.array_equal([later.a, later.c], [expected.a, expected.c])


@pytest.mark.parametrize("shape", [(200000,), (5, 4, 10, 10, 100)])
def test_draws_have_their_distributions(shape):
    from scipy import stats

    kernel = sc.compile(
        f"field u: [{len(shape)}D]; field n: f32[{len(shape)}D]\nu = uniform(3); n = normal(3)"
    )
    u, later, n = np.zeros(shape), np.zeros(shape), np.zeros(shape, "f4")
    kernel(u=later, n=n, first_step=1)
    kernel(u=u, n=n)
    assert min(stats.kstest(u.ravel(), "uniform").pvalue, stats.kstest(n.ravel(), "norm").pvalue) > 1e-3
    assert len(np.unique([u, later])) == 2 * u.size


def test_subnormals_are_flushed_on_request_only(any_machine):
    if any_machine.shim:
        pytest.skip("the shim does not flush")
    for flush in (True, False):
        u = any_machine.put(np.array([1e-37, 1], "f4"))
        sc.compile("field u: f32[1D]; u = u * 0.001", flush_subnormals=flush, **any_machine.options)(u=u)
        assert (any_machine.get(u)[0] == 0) == flush
    assert np.float32(1e-37) * np.float32(0.001) > 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("u = diff(v, order=3)", "no central or staggered difference of order 3"),
        ("u = diff(v, axis=(0, 0))", "given twice"),
        ("u = divergence([v, v, v])", "in 2D takes 2 entries"),
        ("u = uniform(v)", "takes integers"),
        ("boundary n: neumann(0); u = 1", "neumann is for floats"),
        ("inject(u, v, at=n)", "cannot hold points"),
        ("inject(u, v)", "at=sources"),
        ("inject(u, v, at=p, scale=u)", "cannot read 'u'"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(sc.ProgramError, match=message):
        sc.Program(f"field u, v: [2D]; field n: i32[1D]; field p(2): [1D]\n{text}")


def test_one_cell_for_each_thread_inside_ghost_layers(machine):
    u = rng.random((3, 160), "f4")
    got = machine.run("field u, v: f32[2D]\nv = u[0,1] - u[1,-1]", schedule="lanes=1", u=u, v=u).v
    u[1, 1:-1] = u[1, 2:] - u[2, :-2]
    assert np.array_equal(got, u)
