"""f16 and bf16 fields, against NumPy and ml_dtypes."""

import platform

import numpy as np
import pytest
from ml_dtypes import bfloat16

import stencilc as sc

pytestmark = pytest.mark.filterwarnings("ignore:overflow|invalid:RuntimeWarning")

HALVES = {"f16": np.dtype(np.float16), "bf16": np.dtype(bfloat16)}
BITS = np.arange(1 << 16, dtype="u2")
random = np.random.default_rng(0).random


def assert_same(got, expected):
    """The same bits, but for those of a NaN."""
    assert got.dtype == expected.dtype
    unsigned, nan = f"u{got.itemsize}", np.isnan(expected)
    assert np.array_equal(np.isnan(got), nan)
    assert np.array_equal(got.view(unsigned)[~nan], expected.view(unsigned)[~nan])


def around_ties(half, wide):
    """Each finite half, the tie above it and that tie's two neighbours in `wide`, with what they round to."""
    low = BITS[: np.array(np.inf, half).view("u2")]
    below = low.view(half).astype("f8")
    ties = (below + np.append(np.diff(below), below[-1] - below[-2]) / 2).astype(wide)
    extremes = np.array([np.finfo(wide).smallest_subnormal, np.finfo(wide).max, np.inf, np.nan], wide)
    values = np.hstack(
        [below.astype(wide), np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf), extremes]
    )
    rounded = np.hstack([low, low, low + low % 2, low + 1]).view(half)
    rounded = np.hstack([rounded, np.array([0, np.inf, np.inf, np.nan], half)])
    return np.hstack([values, -values]), np.hstack([rounded, -rounded])


CONVERSIONS = """
    field h, h_copy, h_of_b, h_of_single, h_of_double: f16[1D]
    field b, b_of_h, b_of_single, b_of_double: bf16[1D]
    field h_wide, b_wide, h_single, b_single: f32[1D]
    field h_double, b_double: f64[1D]
    h_wide = h; b_wide = b; h_copy = h; h_of_b = b; b_of_h = h
    h_of_single = h_single; h_of_double = h_double; b_of_single = b_single; b_of_double = b_double
"""


def check_conversions(put, get, kernel):
    size = 1 << 18
    h, b = (np.resize(BITS, size).view(half) for half in HALVES.values())
    given = {"h": h, "b": b}
    expected = {"h_wide": h.astype("f4"), "b_wide": b.astype("f4"), "h_copy": h}
    expected |= {"h_of_b": b.astype("f4").astype(h.dtype), "b_of_h": h.astype("f4").astype(b.dtype)}
    for letter, half in zip("hb", HALVES.values(), strict=True):
        for name, wide in ("single", "f4"), ("double", "f8"):
            values, rounded = around_ties(half, wide)
            # ml_dtypes rounds an f64 twice.
            if (letter, name) != ("b", "double"):
                assert_same(values.astype(half), rounded)
            assert values.size <= size
            given[f"{letter}_{name}"] = np.resize(values, size)
            expected[f"{letter}_of_{name}"] = np.resize(rounded, size)
    arrays = {name: put(x) for name, x in (given | {n: np.ones_like(x) for n, x in expected.items()}).items()}
    kernel(arrays)
    for name, values in expected.items():
        assert_same(get(arrays[name]), values)
    assert np.array_equal(get(arrays["h_copy"]).view("u2"), h.view("u2"))


@pytest.mark.parametrize("flush", [False, True])
def test_every_value_and_every_tie(any_machine, flush):
    kernel = sc.compile(CONVERSIONS, flush_subnormals=flush, **any_machine.options)
    check_conversions(any_machine.put, any_machine.get, kernel)


@pytest.mark.parametrize(
    "processor", ["aarch64"] if platform.machine() == "aarch64" else ["x86-64", "x86-64-v3"]
)
def test_other_processors_convert_alike(machine, processor):
    if machine.target != "cpu":
        pytest.skip("it is for the CPU")
    check_conversions(np.copy, np.asarray, sc.compile(CONVERSIONS, f"cpu:{processor}", flush_subnormals=True))


@pytest.mark.parametrize("name", HALVES)
def test_each_step_of_a_pass_is_rounded(machine, name):
    text = f"""field u: {name}[2D]; temp t like u
        boundary u, t: constant(0.1), wrap
        t = u + (u[1,0] - u) / 3
        next u = t + (t[-1,1] - t) / 3"""
    half = HALVES[name]
    start = u = random((24, 72)).astype(half)
    row = np.full((1, 72), 0.1).astype(half)
    for _ in range(5):
        u = u.astype("f4")
        t = (u + (np.vstack([u[1:], row.astype("f4")]) - u) / 3).astype(half).astype("f4")
        u = (t + (np.roll(np.vstack([row.astype("f4"), t[:-1]]), -1, 1) - t) / 3).astype(half)
    assert_same(machine.run(text, 5, "depth=3", u=start).u, u)


def test_what_is_rounded_and_what_is_not(interpreter):
    u = random(40).astype("f2")
    wide = u.astype("f4")
    # A tie of f16 once it is rounded to f32.
    above_a_tie = 1 + 2.0**-11 + 2.0**-40
    got = interpreter.run(
        """field u, w, sums, solved: f16[1D]; field fill, wall, cast, square: f32[1D]; param p
        boundary u: (constant(p), dirichlet(0.1))
        fill = u[-1]; wall = u[1]; cast = f16(u / 3) + bf16(257); square = (1000 * u)^2
        w = 1 + 2^-11 + 2^-40
        sums = scan(u)
        solved = tridiagonal(-1, 2.001, -1, u, axis=0)
        reduce total: sum = 60000 * u""",
        u=u,
        p=above_a_tie,
        **{name: np.zeros_like(u) for name in ("w", "sums", "solved")},
        **{name: np.zeros_like(wide) for name in ("fill", "wall", "cast", "square")},
    )
    assert got.fill[0] == got.w[0] == 1 + 2.0**-10
    assert got.wall[-1] == 2 * np.float32(0.1) - wide[-1]
    assert_same(got.cast, (wide / 3).astype("f2").astype("f4") + 256)
    assert_same(got.square, (1000 * wide) ** 2)
    assert got.total == (60000 * wide).sum(dtype="f8")
    assert_same(got.sums, wide.cumsum().astype("f2"))
    matrix = 2.001 * np.eye(40) - np.eye(40, k=1) - np.eye(40, k=-1)
    np.testing.assert_allclose(got.solved, np.linalg.solve(matrix, wide), 2.0**-10.9)


def test_sources_receivers_and_blocks(any_machine):
    u, wavelet = random((6, 9)).astype(bfloat16), random(1).astype("f2")
    got = any_machine.run(
        """field u, picked: bf16[2D]; field wavelet: f16[1D]; field traces: f16[2D]; field at(2): f64[1D]
        inject(u, wavelet, at=at, scale=3)
        record(traces, u, at=at)
        each i, j in picked { var x = u.at(0, 0); for k in 0..j { x += u.at(i, k) }; picked = x }""",
        u=u,
        picked=np.zeros_like(u),
        wavelet=wavelet,
        traces=np.zeros((1, 1), "f2"),
        at=np.array([[2.0, 3.5]]),
    )
    u[2, 3:5] = u[2, 3:5].astype("f4") + 1.5 * wavelet.astype("f4")
    assert_same(got.u, u)
    assert got.traces[0, 0] == u[2, 3:5].astype("f8").mean().astype("f2")
    terms = np.hstack([np.full((6, 1), u[0, 0]), u[:, :-1]]).astype("f4")
    assert_same(got.picked, terms.cumsum(1).astype(bfloat16))


def test_derivatives_are_f32_and_do_not_underflow(machine):
    text = "field u, k: {}[1D]; boundary u: wrap; next u = k * (u[1] + u[-1]) / 1024"
    kernel = sc.compile(text.format("f16"), **machine.options)
    # Powers of two, so that the run in f64 has the same values.
    u, k, seed = np.full(16, 2.0**15, "f2"), np.ones(16, "f2"), (random(16) / 1000).astype("f2")
    exact, wide = sc.compile(text.format("f64"), "reference"), {"u": u.astype("f8"), "k": k.astype("f8")}
    expected = exact.vjp(3, wide, ["u", "k"])[1](u=seed.astype("f8"))
    assert not expected["u"].astype("f2").any()
    given = {"u": machine.put(u), "k": machine.put(k)}
    outputs, pull = kernel.vjp(3, given, ["u", "k"])
    assert outputs["u"].dtype == np.float16
    for cotangent in seed, seed.astype("f4"):
        for name, gradient in pull(u=machine.put(cotangent)).items():
            assert gradient.dtype == np.float32
            np.testing.assert_allclose(machine.get(gradient), expected[name], 1e-6)
    change = machine.get(kernel.jvp(3, given, {"u": machine.put(seed)})[1]["u"])
    assert change.dtype == np.float32
    np.testing.assert_allclose(change, exact.jvp(3, wide, {"u": seed.astype("f8")})[1]["u"], 1e-6)


def test_builders_and_old_names(interpreter):
    u, v = sc.Field("u", bfloat16, 1), sc.Field("v", "f16", 1)
    program = sc.Program([sc.assign(v, sc.cast(np.float16, u) + 1)])
    assert (u.dtype, v.dtype) == (bfloat16, np.float16)
    assert interpreter.run(program.text, u=np.ones(2, bfloat16), v=np.zeros(2, "f2")).v[0] == 2
    # The populations of a lattice are often called f0 to f18.
    assert interpreter.run("field f16(1): f16[1D]; f16(0) += 1", f16=np.ones((2, 1), "f2")).f16[0] == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("param p: f16", "'p' cannot be f16, which only stores"),
        ("state t: bf16 = 0", "'t' cannot be bf16"),
        ("field u: f32[1D]; each i in u { var x: f16 = u; u = x }", "'x' cannot be f16"),
        ("field u, s: f32[1D]; field p(1): f16[1D]; inject(u, s, at=p)", "'p' cannot hold points"),
        ("field u: f16[1D]; field v: i32[1D]; v = u", "the value is a float"),
        ("field u: f16[1D]; u = bit_and(u, 1)", "takes integers"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(sc.ProgramError, match=words):
        sc.compile(text, "reference")
