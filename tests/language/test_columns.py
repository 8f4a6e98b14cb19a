"""Ordered blocks and tridiagonal solves, against loops in NumPy and dense solves."""

import numpy as np
import pytest

import stencilc as sc


def noise(shape, count=1, dtype=np.float64):
    return np.random.default_rng(1).random((count, *shape)).astype(dtype)


def dense_solve(a, b, c, d, axis, cyclic=False):
    a, b, c, d = (np.moveaxis(x, axis, -1) for x in np.broadcast_arrays(a, b, c, d))
    n = d.shape[-1]
    matrix = np.zeros((*d.shape, n), np.result_type(a, b, c, d))
    for k in range(n):
        matrix[..., k, k] += b[..., k]
        if cyclic or k > 0:
            matrix[..., k, (k - 1) % n] += a[..., k]
        if cyclic or k < n - 1:
            matrix[..., k, (k + 1) % n] += c[..., k]
    return np.moveaxis(np.linalg.solve(matrix, d[..., None])[..., 0], -1, axis)


def interpret(text, steps=1, **arrays):
    arrays = {name: np.array(array) for name, array in arrays.items()}
    sc.compile(sc.Program(text).text, "reference").run(steps, **arrays)
    return arrays


SOLVE = "field a, b, c, d, x: {}[{}D]\n{}\nx = tridiagonal(a, b, c, d, axis={})"


@pytest.mark.parametrize(("axis", "wraps"), [(0, False), (2, False), (-1, True)])
def test_a_solve_is_the_dense_one(machine, axis, wraps):
    a, b, c, d = noise((11, 37, 21), 4)
    program = SOLVE.format("f64", 3, "boundary x: wrap" * wraps, axis)
    x = machine.run(program, a=a, b=b + 2, c=c, d=d, x=0 * d).x
    np.testing.assert_allclose(x, dense_solve(a, b + 2, c, d, axis, wraps), atol=1e-13)


@pytest.mark.parametrize("wraps", [False, True])
@pytest.mark.parametrize("n", [1, 2, 3, 9])
def test_short_and_complex_systems(n, wraps):
    a, b, c, d = noise((n,), 4) + 1j * noise((n,), 4)[::-1]
    x = interpret(SOLVE.format("c128", 1, "boundary x: wrap" * wraps, 0), a=a, b=b + 3, c=c, d=d, x=0 * d)[
        "x"
    ]
    np.testing.assert_allclose(x, dense_solve(a, b + 3, c, d, 0, wraps), atol=1e-13)


def test_the_end_coefficients_are_not_used():
    a, b, c, d = noise((8,), 4)
    expected = dense_solve(a, b + 2, c, d, 0)
    a[0] = c[-1] = np.nan
    x = interpret(SOLVE.format("f64", 1, "", 0), a=a, b=b + 2, c=c, d=d, x=0 * d)["x"]
    np.testing.assert_allclose(x, expected, atol=1e-14)


def test_a_zero_pivot_gives_infinities(machine):
    x = machine.run("field x: f32[2D]; x = tridiagonal(0, 0 * x, 0, x, axis=1)", x=np.ones((3, 1), "f4")).x
    assert np.isposinf(x).all()


def test_a_solve_in_place_keeps_no_array_of_its_own(machine):
    program = "field u: f32[3D]; param r = 0.3; next u = tridiagonal(-r, 1 + 2 * r, -r, u, axis=2)"
    plan = sc.compile(program, **machine.options).explain((64, 64, 64), steps=10)
    assert "no array beyond the arguments" in plan
    assert plan.count("columns over") == 1


@pytest.mark.parametrize("schedule", ["", "fuse=off"])
def test_each_plane_runs_all_statements(machine, schedule):
    program = """
        field p, q, rho: f64[2D]
        backward 1 {
            over [:, -1] { p = 1 }
            over [:, :-1] { p = p[0,1] + rho * q[0,1] }
            q = p / 2
        }"""
    p, q, rho = noise((35, 20), 3)
    got = machine.run(program, 1, schedule, p=p, q=q, rho=rho)
    for k in reversed(range(20)):
        p[:, k] = 1 if k == 19 else p[:, k + 1] + rho[:, k] * q[:, k + 1]
        q[:, k] = p[:, k] / 2
    np.testing.assert_allclose(got.p, p, rtol=1e-14)
    np.testing.assert_allclose(got.q, q, rtol=1e-14)


def test_planes_may_read_their_neighbours_in_earlier_planes(machine):
    """The cheapest path down an image."""
    program = "field m: f32[2D]; boundary m: none, edge; forward 0 { m += min(m[-1,-1], m[-1,0], m[-1,1]) }"
    (m,) = noise((12, 5000), dtype=np.float32)
    got = machine.run(program, m=m).m
    for k in range(1, 12):
        above = np.pad(m[k - 1], 1, "edge")
        m[k] += np.minimum(np.minimum(above[:-2], above[1:-1]), above[2:])
    np.testing.assert_array_equal(got, m)


def test_a_plane_that_is_still_to_come_has_its_old_values():
    u = interpret("field u: f64[1D]; forward 0 { u = u[-1] + u[1] }", u=np.arange(6.0))["u"]
    assert u.tolist() == [0, 2, 5, 9, 14, 5]


def test_a_let_keeps_its_value_within_the_plane():
    program = "field u, v: f64[1D]; forward 0 { let old = u; u = u[-1] + 1; v = old }"
    got = interpret(program, u=[5.0, 0, 1, 2], v=np.zeros(4))
    assert (got["u"].tolist(), got["v"].tolist()) == ([5, 6, 7, 8], [5, 0, 1, 2])


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("temp t: f64[2D]; forward 0 { t = t[1,0] + u; v = t }", "has not reached yet"),
        ("temp t: f64[2D]; forward 0 { t = t[-1,0] + u; v = t }", "never written"),
        ("temp t: f64[2D]; boundary t: edge; forward 0 { t = t[-1,0] + u; v = t }", "has not reached yet"),
        ("forward 0 { u = u[0,1] }", "race"),
        ("boundary u: edge; forward 0 { u = u[-1,1] }", "race"),
        ("forward 2 { u = v }", "no axis 2"),
        ("forward 0 { backward 1 { u = v } }", "cannot stand in"),
        ("forward 0 { reduce s: sum = v }", "cannot stand in"),
        ("u = 2 * tridiagonal(1, 4, 1, v, axis=0)", "whole right side"),
        ("u = tridiagonal(1, 4, 1, v, axis=3)", "no axis 3"),
        ("boundary u: wrap; over [1:, :] { u = tridiagonal(1, 4, 1, v, axis=0) }", "cyclic"),
    ],
)
def test_refusals(statements, message):
    with pytest.raises(sc.Error, match=message):
        interpret("field u, v: f64[2D]\n" + statements, u=np.ones((4, 4)), v=np.ones((4, 4)))


def test_scans_and_loops_count_down(machine):
    program = """
        field x, tail, digits: i64[1D]
        tail = scan(x, reverse=true, exclusive=true)
        each i in x { var n = 0; for k in 1..4 reverse { n = 10 * n + k }; digits = n }"""
    x = np.arange(3000)
    got = machine.run(sc.Program(program).text, x=x, tail=0 * x, digits=0 * x)
    np.testing.assert_array_equal(got.tail, np.cumsum(x[::-1])[::-1] - x)
    assert (got.digits == 321).all()


def test_the_builders_give_the_languages_program():
    u, x = sc.fields("u, x: f64[2D]")
    built = sc.Program(
        [
            sc.forward(0, sc.assign(u, u[-1, 0] + 1)),
            sc.backward(-1, sc.assign(u, u[0, 1] / 2)),
            sc.assign(x, sc.tridiagonal(1, 4, 1, u, axis=1)),
            sc.scan(u, x, reverse=True),
        ]
    )
    written = """
        field u, x: f64[2D]
        forward 0 { u = u[-1,0] + 1 }
        backward 1 { u = u[0,1] / 2 }
        x = tridiagonal(1, 4, 1, u, axis=1)
        u = scan(x, reverse=true)"""
    assert built.text == sc.Program(written).text
    assert built.ordered_axes == (0, 1)


@pytest.mark.parametrize("second", ["b = a + top", "let more = top; b = a + more"])
def test_a_reduction_that_is_first_read_within_a_block(interpreter, second):
    program = f"field a, b: f64[1D]; reduce top: max = a; forward 0 {{ a = b[-1]; {second} }}"
    assert interpreter.run(program, a=np.ones(4), b=np.zeros(4)).b.tolist() == [2, 3, 4, 5]


def test_a_reduction_in_a_solves_upper_diagonal(interpreter):
    program = "field x: f64[1D]; reduce top: max = x; x = tridiagonal(0, 1, top, x, axis=0)"
    assert interpreter.run(program, x=np.array([1.0, 2])).x.tolist() == [-3, 2]
