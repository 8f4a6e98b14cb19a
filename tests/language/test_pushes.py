"""Writes at an offset."""

import numpy as np
import pytest

import stencilc as sc

ROW = np.arange(1.0, 6)
AA = """
    field f(5): f64[2D] layout soa
    boundary f: wrap
    const c = [[0,0], [1,0], [-1,0], [0,1], [0,-1]]
    let back(q) = select(q == 0, 0, q - 1 + 2 * (q % 2))
    let even = [f(0), f(1), f(2), f(3), f(4)]
    for q in 0..5 { f(back(q)) = even[q] / 2 + sum(k in 0..5: even[k]) / 10 }
    let odd = [f(0), f[-1,0](2), f[1,0](1), f[0,-1](4), f[0,1](3)]
    for q in 0..5 { f[c[q,0], c[q,1]](q) = odd[q] / 2 + sum(k in 0..5: odd[k]) / 10 }
"""


def collide_and_stream(f, steps):
    for _ in range(steps):
        f = f / 2 + f.sum(-1, keepdims=True) / 10
        moves = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]
        f = np.stack([np.roll(f[..., q], move, (0, 1)) for q, move in enumerate(moves)], -1)
    return f


def populations(*shape):
    return np.random.default_rng(0).random((5, *shape)).transpose(1, 2, 0)


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("v[1] = u", [0, 0, 2, 3, 4]),
        ("ghost (0, 1); v[1] = u + index(0) * 10", [0, 1, 12, 23, 34]),
        ("boundary v: wrap; v[-7] = u", [3, 4, 5, 1, 2]),
        ("boundary v: edge; v[1] = u", [0, 1, 2, 3, 4]),
        ("boundary v: wrap; next v[1] = u; next v[-1] += 10 * u", [25, 31, 42, 53, 14]),
    ],
)
def test_where_a_write_lands(interpreter, program, expected):
    assert interpreter.run("field u, v: f64[1D]\n" + program, u=ROW, v=0 * ROW).v.tolist() == expected


def test_streaming_in_place_holds_one_copy(machine):
    f = populations(9, 20)
    bound = sc.compile(AA, **machine.options).bind(f=(own := machine.put(f)))
    for steps in 1, 100:
        assert "no array beyond the arguments" in bound.explain(steps)
    bound.run(4)
    assert np.allclose(machine.get(own), collide_and_stream(f, 8))


def test_under_dask():
    da = pytest.importorskip("dask.array")
    f = populations(12, 8)
    result = sc.compile(AA).map(steps=2, f=da.from_array(f, chunks=(6, 8, 5)))["f"]
    assert np.allclose(result.compute(), collide_and_stream(f, 4))


def test_the_builders_and_the_printer():
    f = sc.Field("f", "f32", 2, components=2)
    assert "next f[1,-1](1) = f(0)\n" in sc.Program(sc.next(f[1, -1](1), f(0))).text


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("u[1] = u", r"race[\s\S]*next u\[1\] ="),
        ("over [1:-1] { u[1] = u[-1] }", "in place is a race"),
        ("ghost 0; v[1] = u", r"writing 'v' at offset \(1,\) leaves its array"),
        ("boundary u: wrap; v[1] = u[1]", "'v' is written at an offset with no boundary"),
        ("v[1] = u; u = v", "the rim of 'v'"),
        ("temp t: f64[1D]; t[1] = u; v = t", "the temp 't' cannot be written at an offset"),
        ("each i in u { v[1] = u }", r"v\.at"),
        ("v[1] = scan(u)", "at no offset"),
    ],
)
def test_refusals(interpreter, program, cause):
    with pytest.raises(sc.Error, match=cause):
        interpreter.run("field u, v: f64[1D]\n" + program, u=ROW, v=ROW)


def test_colours_that_do_not_meet_are_no_race(interpreter):
    assert interpreter.run("field u: f64[1D]; over [:-1:2] { u[1] = u }", u=ROW).u.tolist() == [1, 1, 3, 3, 5]


@pytest.mark.parametrize(("dtype", "border"), [("f4", "wrap"), ("f8", "constant")])
def test_many_outputs_whose_rows_start_anywhere(machine, interpreter, dtype, border):
    """A CPU streams them by whole cache lines, and a GPU stores them by whole sectors."""
    program = f"""
        field f(19), g(19): {np.dtype(dtype)}[2D]
        boundary g: none, {border}
        for q in 0..19 {{ g[0, q % 5 - 2](q) = f(q) + f(0) }}
    """
    f = np.random.default_rng(0).random((19, 5, 203), dtype).transpose(1, 2, 0)
    got = machine.run(program, schedule="streaming=on" if machine.target == "cpu" else "", f=f, g=0 * f)
    assert np.array_equal(got.g, interpreter.run(program, f=f, g=0 * f).g)
