"""Functions and axes that are spelled as in NumPy, against NumPy."""

import numpy as np
import pytest

import stencilc as sc

EDGES = [0.0, -0.0, 1.5, -2.0, 1e-40, -1e-40, 3e38, np.inf, -np.inf, np.nan]


def assert_same_bits(got, expected):
    np.testing.assert_array_equal(got, expected)
    assert (np.signbit(got) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize("math", ["reproducible", "exact"])
def test_nan_and_signed_zeros_follow_numpy(any_machine, math):
    if math == "exact" and any_machine.target != "reference":
        return
    a, b = (np.array(part.ravel(), "f4") for part in np.meshgrid(EDGES, EDGES))
    names = ["sign(a)", "fmin(a, b)", "fmax(a, b)", "clamp(a, 0, 1)", "clamp(0.5, a, b)"]
    names += ["isnan(a * b)", "isinf(a * b)", "isfinite(a * b)"]
    text = "field a, b, out(8): f32[1D]\n" + "".join(f"out({i}) = {name}\n" for i, name in enumerate(names))
    out = any_machine.put(np.zeros((len(a), 8), "f4"))
    sc.compile(text, math=math, **any_machine.options)(a=any_machine.put(a), b=any_machine.put(b), out=out)
    sign, fmin, fmax, clamped, between, *tests = any_machine.get(out).T
    assert_same_bits(sign, np.sign(a))
    np.testing.assert_array_equal([fmin, fmax], [np.fmin(a, b), np.fmax(a, b)])
    np.testing.assert_array_equal([clamped, between], [np.clip(a, 0, 1), np.clip(0.5, a, b)])
    # Between zeros of both signs, NumPy's choice depends on the processor. Ours is the first.
    for result in (fmin, fmax):
        assert_same_bits(result[a == b], a[a == b])
    assert_same_bits(clamped[a == 0], a[a == 0])
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(tests, [np.isnan(a * b), np.isinf(a * b), np.isfinite(a * b)])


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "u4", "i8", "u8"])
def test_integers_keep_their_type(interpreter, dtype):
    limits = np.iinfo(dtype)
    a = np.array([limits.min, 0, 1, 7, limits.max], dtype)
    x, out = sc.Field("a", a.dtype, 1), sc.Field("out", a.dtype, 1, components=4)
    values = [sc.sign(x), sc.clamp(x, 1, 5), sc.fmax(x, 2), sc.isfinite(x) & ~sc.isnan(x)]
    got = interpreter.run(
        [sc.assign(out(i), value) for i, value in enumerate(values)], a=a, out=np.zeros((5, 4), dtype)
    )
    np.testing.assert_array_equal(got.out.T, [np.sign(a), np.clip(a, 1, 5), np.fmax(a, 2), np.ones_like(a)])


def test_they_are_known_at_compile_time_and_pass_through_sympy(interpreter):
    assert "v = u[-1] * 3" in sc.Program("field u, v: [1D]; v = u[sign(-4)] * clamp(7, fmin(1, 2), 3)").text
    sympy = pytest.importorskip("sympy")
    u, v = sc.fields("u, v: f64[1D]")
    value = sympy.sympify(sc.select(sc.isfinite(u), sc.sign(u) + sc.clamp(u, -1, 1), sc.fmin(u, 7)))
    a = np.array([-3, 0.5, np.nan, -np.inf])
    assert list(interpreter.run(sc.assign(v, value), u=a, v=a).v) == [-2, 1.5, 7, -np.inf]


def test_a_programs_own_names_hide_them(interpreter):
    text = "field real(2), v, sign: [1D]; let clamp(x) = 2 * x; v = clamp(real(1)) + sign(sign)"
    got = interpreter.run(text, real=np.array([[1.0, 2.0]]), sign=np.array([-5.0]), v=np.zeros(1))
    assert got.v[0] == 3


@pytest.mark.parametrize(
    "line",
    [
        "v = index({z}) + extent({y}) + u.extent({x}) + u.origin({z})",
        "v = diff(u, axis={z}) + diff(u, axis=({x}, {y})) + laplacian(u, axes=({y}, {z}))",
        "v = gradient(u, axes=({z}, {x}))[0] + divergence([u, 2 * u], axes=({y}, {z}))",
        "v = correlate(u * index({z}), [1, 2, 3], axes={z})",
        "v = scan(u, axis={y})",
        "field p: f32[1D] along {z}; field q: f32[2D] along {x}, {y}; v = p[0,0,1] * q + p.at(0)",
        "let i = index({z}); v = (u * i)[0,0,1]",
        "each i, j, k in u {{ let n = index({z}); v = n }}",
        "field w: f32[1D]; w = (u * index({z})).at(0, 0, index({w}))",
    ],
)
def test_an_axis_may_count_from_the_end(line):
    def text(**axes):
        return sc.Program("field u, v: f32[3D]\n" + line.format(**axes)).text

    assert text(x=-3, y=-2, z=-1, w=-1) == text(x=0, y=1, z=2, w=0)


def test_a_let_counts_in_each_statements_own_rank(interpreter):
    got = interpreter.run(
        "field a: [1D]; field b: [2D]; let x = index(-1) + extent(-1); a = x; b = x",
        a=np.zeros(2),
        b=np.zeros((2, 3)),
    )
    assert got.a.tolist() == [2, 3] and got.b.tolist() == [[3, 4, 5]] * 2
    assert sc.Field("p", along=-1).shape_on((4, 5)) == (5,)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("v = index(-3)", "in 2D, so there is no axis -3"),
        ("v = diff(u, axis=-3)", "no axis -3"),
        ("v = laplacian(u, axes=(1, -1))", "must be different axes"),
        ("v = diff(u, axis=(1, -1))", "given twice"),
        ("v = scan(u, axis=-3)", "no axis -3"),
        ("field p: [1D] along -3; v = p", "cannot run along -3"),
        ("field p: [1D] along 1; v = diff(p, axis=-1)", "cannot count axes from the end of profiles"),
        ("v = where(u > 0, u, 0)", r"no function 'where'(.|\n)*select\(condition, a, b\)"),
    ],
)
def test_refusals(line, cause):
    with pytest.raises(sc.ProgramError, match=cause):
        sc.Program("field u, v: f32[2D]\n" + line)


def test_where_points_to_select():
    u = sc.Field("u", "f32", 1)
    with pytest.raises(AttributeError, match="select"):
        sc.where(u > 0, u, 0)
    with pytest.raises(sc.ProgramError, match=r"np\.where.*select"):
        np.where(np.array([True]), u, 0)
    assert np.ndim(u) == 0
