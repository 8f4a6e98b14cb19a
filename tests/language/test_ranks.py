"""`median` and `rank` in the language."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

import stencilc as sc

IMAGE = np.random.default_rng(0).normal(size=(7, 40)).astype("f4")
CROSS = [[0, 1, 0], [1, 1, 1], [0, 1, 1]]


def test_windows_give_scipys_ranks(any_machine):
    program = f"""field u, a, b, c, d: f32[2D]
        boundary u: symmetric
        a = median(u, size=3)
        b = rank(-2, u, {CROSS}, center=(0, 1))
        c = median(u[0,-1], u, 2 * u[0,1])
        d = rank(1, u, size=4, axes=(1))"""
    got = any_machine.run(program, u=IMAGE, **dict.fromkeys("abcd", 0 * IMAGE))
    assert np.array_equal(got.a, ndimage.median_filter(IMAGE, 3))
    assert np.array_equal(got.b, ndimage.rank_filter(IMAGE, -2, footprint=CROSS, origin=(-1, 0)))
    assert np.array_equal(got.c[:, 1:-1], np.median([IMAGE[:, :-2], IMAGE[:, 1:-1], 2 * IMAGE[:, 2:]], 0))
    assert np.array_equal(got.d, ndimage.rank_filter(IMAGE, 1, (1, 4)))


@pytest.mark.parametrize("count", range(1, 10))
def test_every_rank_of_zeros_and_ones(count, interpreter):
    """A network that is right for these is right for all values. A NaN anywhere reaches every rank."""
    cases = np.concatenate(
        [list(itertools.product([0.0, 1], repeat=count)), np.where(np.eye(count), np.nan, 1)]
    )
    u, v = sc.fields(f"u({count}), v({count}): f64[1D]")
    program = [sc.assign(v(k), sc.rank(k, *map(u, range(count)))) for k in range(count)]
    expected = np.sort(cases) + 0 * cases.sum(1, keepdims=True)
    assert np.array_equal(interpreter.run(program, u=cases, v=0 * cases).v, expected, equal_nan=True)


def test_the_builders_make_the_same_program(interpreter):
    u, v = sc.fields("u, v: f32[2D]")
    built = sc.Program(
        [sc.assign(v, sc.median(u, size=(3, 5)) - sc.rank(1, u, footprint=np.array(CROSS, bool)))]
    )
    written = f"field u, v: f32[2D]\nv = median(u, size=(3, 5)) - rank(1, u, {CROSS})"
    first, *others = (interpreter.run(each, u=IMAGE, v=0 * IMAGE).v for each in (built, built.text, written))
    assert first.any()
    assert all(np.array_equal(first, other) for other in others)


def test_the_words_remain_legal_names(interpreter):
    program = "field rank(2), v: f32[1D]\nlet median(a) = 2 * a\nv = median(rank(1))"
    assert (
        interpreter.run(program, rank=IMAGE[:, :2], v=0 * IMAGE[:, 0]).v.tolist()
        == (2 * IMAGE[:, 1]).tolist()
    )


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("rank(9, u, size=3)", "9 values have the ranks -9 to 8"),
        ("median(u, size=101)", "ndimage take windows of any size"),
        ("median(u, [[0, 0]])", "1 to 1024 values, not 0"),
        ("median(u, u, size=3)", "one expression with a size"),
        ("median(u, [[u, 1]])", "a footprint holds numbers"),
    ],
)
def test_mistakes_are_named(value, words):
    with pytest.raises(sc.ProgramError, match=words):
        sc.compile(f"field u, v: f32[2D]\nv = {value}", "reference")
