"""Fields on faces, and walls whose values change."""

import numpy as np
import pytest

import stencilc as sc

ACOUSTIC = """
    field p: f64[2D]
    field u: f64[2D] faces 0
    field v: f64[2D] faces 1
    {}
    u -= (p - p[-1,0]) / 4
    v -= (p - p[0,-1]) / 4
    p -= (u[1,0] - u + v[0,1] - v) / 4"""


def staggered(n, m):
    rng = np.random.default_rng(0)
    return {"p": rng.random((n, m)), "u": rng.random((n + 1, m)), "v": rng.random((n, m + 1))}


def interpret(text, steps=1, **arguments):
    arguments = {
        name: np.array(value, float) if np.ndim(value) else value for name, value in arguments.items()
    }
    return arguments | sc.compile(sc.Program(text).text, "reference").run(steps, **arguments)


@pytest.mark.parametrize("schedule", ["", "depth=3,fuse=on"])
def test_each_statement_covers_all_that_it_can(machine, schedule):
    p, u, v = (arrays := staggered(30, 44)).values()
    got = machine.run(ACOUSTIC.format(""), 7, schedule, **arrays)
    for _ in range(7):
        u[1:-1] -= np.diff(p, axis=0) / 4
        v[:, 1:-1] -= np.diff(p, axis=1) / 4
        p -= (u[1:] - u[:-1] + v[:, 1:] - v[:, :-1]) / 4
    for name, expected in arrays.items():
        np.testing.assert_array_equal(getattr(got, name), expected)


def test_a_last_face_that_wraps_repeats_the_first(machine):
    p, u, v = (arrays := staggered(12, 20)).values()
    got = machine.run(ACOUSTIC.format("boundary p: wrap; boundary u: wrap; boundary v: wrap"), 5, **arrays)
    u, v = u[:-1], v[:, :-1]
    for _ in range(5):
        u -= (p - np.roll(p, 1, 0)) / 4
        v -= (p - np.roll(p, 1, 1)) / 4
        p -= (np.roll(u, -1, 0) - u + np.roll(v, -1, 1) - v) / 4
    np.testing.assert_array_equal(got.p, p)
    np.testing.assert_array_equal(got.u, np.pad(u, [(0, 1), (0, 0)], "wrap"))
    np.testing.assert_array_equal(got.v, np.pad(v, [(0, 0), (0, 1)], "wrap"))


@pytest.mark.parametrize(
    "more",
    [
        "",
        "boundary p: wrap; boundary u: wrap; boundary v: wrap",
        "state t: f64 = 1; next t = t + 1/2; boundary p: dirichlet(t); p = tridiagonal(1, 5, 1, p, axis=1)",
    ],
)
def test_dask_gives_the_same_bits(more):
    da = pytest.importorskip("dask.array")
    kernel, arrays = sc.compile(ACOUSTIC.format(more)), staggered(12, 9)
    lazy = kernel.map({name: da.from_array(array.copy(), (6, 5)) for name, array in arrays.items()}, steps=2)
    expected = arrays | kernel.run(2, arrays)
    assert lazy.keys() == expected.keys()
    for name, array in lazy.items():
        np.testing.assert_array_equal(array.compute(), expected[name])


@pytest.mark.parametrize(
    ("declaration", "shape", "hint"),
    [
        ("", (5, 4), "declare it with 'faces 0'"),
        ("faces 0", (4, 4), "an entry more"),
        ("", (6, 4), "together$"),
    ],
)
def test_shapes_that_differ_by_one_get_a_hint(declaration, shape, hint):
    with pytest.raises(sc.ArgumentError, match=hint):
        interpret(
            f"field p: f64[2D]; field u: f64[2D] {declaration}; p = u", p=np.ones((4, 4)), u=np.ones(shape)
        )


def test_a_region_with_the_last_face_cannot_read_a_cell_there():
    with pytest.raises(sc.ArgumentError, match="has the last face along axis 0, and 'p' has no entry"):
        interpret("field p: f64[1D]; field u: f64[1D] faces 0; over [:] { u = p }", p=[1], u=[0, 0])


def test_a_vti_file_has_one_grid(run, tmp_path):
    (tmp_path / "p.stencil").write_text(ACOUSTIC.format(""))
    flags = ["--shape", "4,4", "--out", "p=a.vti", "--out", "u=a.vti"]
    assert (
        "'p' and 'u' lie on different faces" in run("stencilc", "run", "p.stencil", *flags, status=1).stderr
    )


def test_profiles_reductions_and_extents_on_faces():
    program = """
        field w: f64[2D] faces 1
        field z: f64[1D] along 1 faces 1
        field dz: f64[2D]
        w = z + extent(1)
        dz = z[0,1] - z + extent(1)
        reduce on_faces: sum = w
        reduce on_cells: sum = w + 0 * dz"""
    got = interpret(program, w=np.zeros((2, 4)), z=[0, 1, 3, 7], dz=np.zeros((2, 3)))
    assert (got["w"][0].tolist(), got["dz"][0].tolist()) == ([4, 5, 7, 11], [4, 5, 7])
    assert (got["on_faces"], got["on_cells"]) == (54, 32)
    w, z, _ = sc.Program(program).fields
    assert (w.faces, w.shape_on((2, 3)), z.shape_on((2, 3))) == ((1,), (2, 4), (4,))


@pytest.mark.parametrize(
    ("wall", "outside"),
    [
        ("constant(g)", lambda u, g, j: g),
        ("dirichlet(g * step + index(1))", lambda u, g, j: 2 * (3 * g + j) - u),
        ("neumann(g * u)", lambda u, g, j: u + g * u),
        ("robin(2, 3, g)", lambda u, g, j: (g - (1 - 3) * u) / (1 + 3)),
    ],
)
def test_a_walls_value_is_any_expression(machine, wall, outside):
    u, g = np.random.default_rng(0).random((2, 6, 9))
    program = f"field u, g, v: f64[2D]; boundary u: {wall}; v = u[-1,0] + 2 * u[1,0]"
    v = machine.put(0 * u)
    sc.compile(sc.Program(program).text, **machine.options).run(
        1, u=machine.put(u), g=machine.put(g), v=v, first_step=3
    )
    padded = np.vstack([outside(u[0], g[0], np.arange(9)), u, outside(u[-1], g[-1], np.arange(9))])
    np.testing.assert_allclose(machine.get(v), padded[:-2] + 2 * padded[2:], rtol=1e-14)


def test_on_faces_the_wall_is_the_end_entry():
    program = """
        field u: f64[1D] faces 0
        boundary u: (dirichlet(step + 1), neumann(1/2))
        next u = (u[-1] + u[1]) / 2"""
    assert interpret(program, u=[9, 2, 4, 8])["u"].tolist() == [1, 2.5, 5, 4.5]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("u += 1", [3, 2, 1, 1, 1.5, 3]),
        ("next u = u + 1", [3, 2, 1, 1, 1.5, 3]),
        ("over [1:] { u += 1 }", [0, 2, 1, 1, 1.5, 3]),
    ],
)
def test_a_source_adds_nothing_to_the_faces_on_a_wall(statement, expected):
    program = f"""
        field u: f64[1D] faces 0; field at, wavelet: f64[1D]; boundary u: dirichlet(3)
        {statement}; inject(u, wavelet, at=at, scale=2)"""
    assert interpret(program, u=[0] * 6, at=[0.5, 4.75], wavelet=[1])["u"].tolist() == expected


def test_points_count_the_faces_in_a_pass_of_several_steps():
    program = """
        field c, at, wavelet: f64[1D]; field u: f64[1D] faces 0; field traces: f64[2D]
        boundary u: dirichlet(3); boundary c: edge
        u += c; inject(u, wavelet, at=at, scale=extent(0)); record(traces, u + 100 * extent(0), at=at)"""
    u, traces = np.zeros(6), np.zeros((4, 1))
    kernel = sc.compile(program, schedule="depth=2,fuse=on")
    kernel.run(4, u=u, c=np.ones(5), at=np.array([4.5]), wavelet=np.ones(4), traces=traces)
    assert (u.tolist(), traces[-1, 0]) == ([3, 4, 4, 4, 16, 3], 609.5)


@pytest.mark.parametrize(
    "value", ["index(1) + index(0)", "(u + index(1))[0,1]", "uniform(1)", "g[0,1]", "table.at(index(1))"]
)
def test_across_a_seam_a_receiver_sees_the_first_cell(value):
    program = f"""
        field u, v, traces: f64[2D]; field at(2), table: f64[1D]; field g: f64[1D] along 1
        boundary u: wrap; boundary g: wrap
        let e = u + {value}; v = e; record(traces, e, at=at)"""
    grid, line = np.zeros((3, 4)), [1, 2, 4, 8]
    got = interpret(program, u=grid, v=grid, g=line, table=line, at=[[2.5, 3.5], [1, -0.5]], traces=[[0, 0]])
    ends = got["v"][:, [0, 3]]
    np.testing.assert_allclose(got["traces"][0], [ends[[0, 2]].mean(), ends[1].mean()], rtol=1e-14)


def test_a_scale_that_is_kept_needs_a_border():
    program = "field u, m, at, w: f64[1D]; next u = u; inject(u, w, at=at, scale=m[1]); m *= 2"
    arguments = {"u": [0, 0, 0], "m": [1, 2, 3], "at": [1], "w": [1]}
    with pytest.raises(sc.ArgumentError, match=r"scale of a source in 'u' changes .* give 'm' a boundary"):
        interpret(program, **arguments)
    assert interpret(program + "; boundary m: edge", **arguments)["u"].tolist() == [0, 3, 0]


def test_the_builders_give_the_languages_program():
    u, g = sc.Field("u", "f64", 2, faces=(0,)), sc.Field("g", "f64", 2)
    k = sc.Field.like("k", u)
    built = sc.Program(
        [sc.boundary(u, (sc.Robin(1, 2, g), sc.Dirichlet(sc.step))), sc.assign(k, u), sc.assign(g, k[1, 0])]
    )
    assert sc.Program(built.text).text == built.text
    for words in ("faces 0", "temp k like u", "robin(1, 2, g)", "dirichlet(step)"):
        assert words in built.text
