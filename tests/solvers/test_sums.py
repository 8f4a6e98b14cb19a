"""A sum of floats depends on its values alone."""

import math
from fractions import Fraction

import numpy as np
import pytest

import stencilc as sc

rng = np.random.default_rng(21)
BIG, TINY = np.finfo("f8").max, 5e-324
CONJUGATE_GRADIENTS = """
    field x, r, p, q: {0}[2D]
    boundary p: constant(0)
    reduce rr: sum = r * r
    q = -laplacian(p)
    reduce pq: sum = p * q
    x += {0}(rr / pq) * p
    r -= {0}(rr / pq) * q
    reduce new: sum = r * r
    p = r + {0}(new / rr) * p"""


def total(machine, values, schedule="", **options):
    kind = f"f{8 * values.itemsize}[{values.ndim}D]"
    kernel = sc.compile(
        f"field u: {kind}\nreduce s: sum = u", schedule=schedule, **machine.options, **options
    )
    return kernel(u=machine.put(values))["s"]


def defined(values):
    """As the manual says, in exact arithmetic."""
    bound = next(b for b in range(-925, 1026, 50) if Fraction(float(abs(values).max())) < Fraction(2) ** b)
    unit = Fraction(2) ** (bound - (99 if values.itemsize == 4 else 149))
    return float(sum(round(Fraction(float(value)) / unit) for value in values.flat) * unit)


def scattered(dtype, low, high, size=600):
    return np.ldexp(rng.uniform(-1, 1, size), rng.integers(low, high, size)).astype(dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_ordinary_values_give_their_exact_sum_rounded_once(any_machine, dtype):
    for scale in (1e-30, 2.0**-26, 1, 2.0**24, 1e30):
        values = (scale * rng.standard_normal(600)).astype(dtype)
        assert total(any_machine, values) == math.fsum(values)


@pytest.mark.parametrize(("dtype", "low", "high"), [("f4", -150, 127), ("f8", -1075, 1010)])
def test_what_is_left_when_large_values_cancel_is_the_same_in_any_order(any_machine, dtype, low, high):
    for top in [*rng.integers(low + 30, high, 12), low + 20, 25, 26]:
        large, small = scattered(dtype, top - 60, top + 1, 200), scattered(dtype, top - 160, top - 50, 200)
        # Halves of a bin's unit are ties.
        small[:60] = np.ldexp(rng.integers(-4, 5, 60) + 0.5, (top - 76) // 50 * 50 - 24)
        values = np.concatenate([large, small, -large])
        wanted = defined(values)
        assert total(any_machine, rng.permutation(values)) == wanted
        assert total(any_machine, values[np.argsort(abs(values))]) == wanted


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        ([1, np.inf, -BIG], np.inf),
        ([1, -np.inf, -np.inf], -np.inf),
        ([np.inf, 1, -np.inf], np.nan),
        ([np.inf, -np.nan, 1], np.nan),
        ([BIG, BIG, -BIG], BIG),
        ([-BIG, -BIG, 1], -np.inf),
        ([BIG, 2.0**970, 0], np.inf),
        ([BIG, 2.0**970, -(2.0**900)], BIG),
        ([TINY, 2 * TINY, -7 * TINY], -4 * TINY),
        ([2.0**-1022, -TINY, 0], 2.0**-1022 - TINY),
        ([1, 2.0**-53, 0], 1),
        ([1, 2.0**-53, 2.0**-100], 1 + 2.0**-52),
        ([-0.0, -0.0, -0.0], 0.0),
    ],
)
def test_extreme_values(any_machine, values, wanted):
    spread = np.full(600, -0.0)
    spread[[3, 301, 598]] = values
    assert repr(total(any_machine, spread)) == repr(float(wanted))


def test_flushing_drops_subnormal_values_and_no_others(any_machine):
    values = scattered("f8", -1015, -990)
    values[abs(values) < 2.0**-1022] = 0
    assert total(any_machine, values, flush_subnormals=True) == math.fsum(values)
    if not any_machine.shim:
        assert total(any_machine, np.array([2e-38, 1e-39], "f4"), flush_subnormals=True) == np.float32(2e-38)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_many_of_the_largest_digits_overflow_nothing(machine, dtype):
    """On a GPU, each thread then takes hundreds of cells."""
    schedule, size = (
        ("indexing=blockwise4d,block=32x1x1", 20_000) if machine.target == "cuda" else ("", 1 << 19)
    )
    value = np.nextafter(np.array(2**25, dtype), np.array(0, dtype))
    assert total(machine, np.full((1, size), value), schedule, threads=1) == size * float(value)


def test_threads_vectors_and_layouts_change_no_bit(interpreter):
    values = scattered("f8", -200, 30, (301, 503))
    values[:150] = -values[151:]
    wanted = total(interpreter, values)
    program = "field u: f64[2D]\nreduce s: sum = u"
    for target, threads, schedule, order in [
        ("cpu", 3, "rows=2", "C"),
        ("cpu", 2, "tile_x=40,lanes=32", "F"),
        ("cpu:portable", 1, "", "C"),
    ]:
        kernel = sc.compile(program, target, threads=threads, schedule=schedule)
        assert kernel(u=np.array(values, order=order))["s"] == wanted


@pytest.mark.parametrize("kind", ["f32", "f64"])
def test_conjugate_gradients_have_the_same_bits_everywhere(machine, interpreter, kind):
    b = rng.standard_normal((14, 36)).astype(f"float{kind[1:]}")
    got, wanted = (
        where.run(CONJUGATE_GRADIENTS.format(kind), 70, x=0 * b, r=b, p=b, q=0 * b)
        for where in (machine, interpreter)
    )
    assert wanted.new < 1e-9
    assert all(np.array_equal(value, vars(got)[name]) for name, value in vars(wanted).items())


def test_conjugate_gradients_have_the_same_bits_on_any_threads():
    b = rng.standard_normal((500, 500))
    solutions = set()
    for threads in (1, 3):
        arrays = {"x": 0 * b, "r": b.copy(), "p": b.copy(), "q": 0 * b}
        bound = sc.compile(CONJUGATE_GRADIENTS.format("f64"), threads=threads).bind(arrays)
        bound.run(40)
        assert f"threads: {threads}" in bound.explain(40)
        solutions.add(arrays["x"].tobytes())
    assert len(solutions) == 1
