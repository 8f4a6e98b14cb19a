"""Fields that cover only a box of the grid."""

import numpy as np
import pytest

import stencilc as sc

rng = np.random.default_rng(3)


def widened(strip, box, shape):
    whole = np.zeros(shape + strip.shape[len(shape) :], strip.dtype)
    whole[box] = strip
    return whole


LAYERED = """
    param n: i32 = 5
    field u, old: [2D]
    field top: [2D] within [:n, :]
    field right(2): [2D] within [:, -n:]
    {ghost}
    top = top / 2 + (u[1,0] - u) * index(0) / extent(0)
    next right(0) = right(0) / 4 + (u[0,1] - u) + right[0,-1](1)
    next right(1) = right(0) + index(1) / extent(1)
    next u = 2 * u - old + (top - top[-1,0] + right[0,1](0) - right[1,0](1)) / 8
    next old = u"""


@pytest.mark.parametrize(("ghost", "n", "steps"), [("", 5, 1), ("ghost 1", 5, 9), ("ghost 1", 0, 2)])
def test_a_strip_is_written_in_its_box_and_is_zero_elsewhere(any_machine, ghost, n, steps):
    shape = (19, 45)
    boxes = {"top": np.s_[:n], "right": np.s_[:, 45 - n :]}
    start = {"u": rng.random(shape), "old": rng.random(shape)}
    start |= {"top": rng.random((n, 45)), "right": rng.random((19, n, 2))}
    u, old = start["u"].copy(), start["old"].copy()
    top, right = (widened(start[name], boxes[name], shape) for name in boxes)
    inner = widened(np.ones((17, 43), bool), np.s_[1:-1, 1:-1], shape)
    in_top, in_right = (inner & widened(np.ones(shape, bool)[box], box, shape) for box in boxes.values())
    i, j = np.indices(shape)
    for _ in range(steps):
        top = np.where(in_top, top / 2 + (np.roll(u, -1, 0) - u) * i / 19, top)
        a, b = right[..., 0], right[..., 1]
        new = 2 * u - old + (top - np.roll(top, 1, 0) + np.roll(a, -1, 1) - np.roll(b, -1, 0)) / 8
        fresh = np.stack([a / 4 + (np.roll(u, -1, 1) - u) + np.roll(b, 1, 1), a + j / 45], -1)
        right = np.where(in_right[..., None], fresh, right)
        u, old = np.where(inner, new, u), np.where(inner, u, old)
    got = any_machine.run(LAYERED.format(ghost=ghost), steps, n=n, **start)
    assert np.allclose(got.u, u, rtol=1e-12) and np.allclose(got.old, old, rtol=1e-12)
    assert np.allclose(got.top, top[boxes["top"]]) and np.allclose(got.right, right[boxes["right"]])


def test_regions_are_cut_with_the_box(any_machine):
    program = """
        field u: [2D]; field s: [2D] within [3:-2, 4:9]; field cells(2): i32[1D]
        over [1::3, 1::2] { s += u }
        over [:, :] parity 1 { s += 10 }
        over cells { s += 100 }
        over [0, :] { s = -1 }"""
    u, box = rng.random((14, 12)), np.s_[3:-2, 4:9]
    whole = np.zeros_like(u)
    whole[1::3, 1::2] += u[1::3, 1::2]
    whole += 10 * (np.indices(u.shape).sum(0) % 2)
    cells = np.array([[0, 0], [3, 4], [11, 8], [12, 8], [5, 9]], np.int32)
    whole[tuple(cells.T)] += 100
    assert np.array_equal(any_machine.run(program, u=u, s=np.zeros((9, 5)), cells=cells).s, whole[box])


def test_temps_sums_and_points_take_the_grid(any_machine):
    program = """
        field u, v: [2D]; field s: [2D] within [2:5, :]; temp t: [2D]
        field at(2): [1D]; field trace: [2D]
        boundary s: none, wrap
        t = s[0,1] + 1
        v = t[1,0] + u
        reduce total: sum = s + 1
        record(trace, s, at=at)
        next s = 2 * s
        over [3:, :] { next s += 1 }"""
    u, s = rng.random((8, 6)), rng.random((3, 6))
    whole = widened(s, np.s_[2:5], u.shape)
    at = np.array([[1.5, 2], [7, 1]])
    got = any_machine.run(program, u=u, v=0 * u, s=s, at=at, trace=np.ones((1, 2)))
    assert np.array_equal(got.v, np.roll(whole, (-1, -1), (0, 1)) + 1 + u)
    assert got.total == pytest.approx(s.sum() + 48)
    assert np.array_equal(got.trace, [[s[0, 2] / 2, 0]])
    assert np.array_equal(got.s, 2 * s + [[0], [1], [1]])


def test_a_strip_lies_on_a_grid_with_an_origin():
    u, s = rng.random(10), np.zeros(3)
    sc.compile("field u: [1D]; field s: [1D] within [-3:]; s = u + index(0)").bind(
        u=u, s=s, origins={"u": 5}
    )()
    assert np.array_equal(s, u[-3:] + np.array([12, 13, 14]))


def test_the_builders_and_the_text_agree():
    n = sc.Param("n", "i32", 2)
    u, s = sc.Field("u", "f32", 2), sc.Field("within", "f32", components=2, within=np.s_[-n:, 1])
    program = sc.Program([sc.next(s(0), u), sc.assign(u, s[1, 0](1))])
    assert "field within(2): f32[2D] within [-n:, 1]" in program.text
    assert sc.Program(program.text).text == program.text
    assert s.shape_on((9, 7)) == (2, 1, 2) and program.fields[1].shape_on((9, 7), n=0) == (0, 1, 2)
    assert "within f32 (2, 1, 2)" in " ".join(sc.compile(program).explain((9, 7)).split())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("field s: [2D] within [:3]; s = u", "its box has 1 axes"),
        ("field s: [2D] within [::2, :]; s = u", "cannot have a step"),
        ("param h: f32; field s: [2D] within [:h, :]; s = u", "cannot bound a region"),
        ("temp s: [2D] within [:3, :]; s = u", "takes no 'along' or 'within'"),
        ("field s: [2D] within [:3, :]; s = 1; u = 2", "meets no field that covers the grid"),
        ("field s: [2D] within [:3, :]; boundary s: wrap; u = s", "does not span axis 0"),
        ("field s: [2D] within [:3, :]; boundary s: none, constant(1); u = s", "cannot have the value 1"),
        ("field s: [2D] within [:3, :]; s = s[1,0] + u", "which is a race"),
    ],
)
def test_misuse_is_refused(text, message):
    with pytest.raises(sc.ProgramError, match=message):
        sc.Program("field u: [2D]; " + text)


def test_an_array_must_match_its_box():
    kernel = sc.compile("param n: i32 = 3; field u: [2D]; field s: [2D] within [-n:, :]; s = u", "reference")
    u, s = np.zeros((8, 6)), np.zeros((3, 6))
    with pytest.raises(sc.ArgumentError, match=r"'s' has shape \(4, 6\), but its box .* has shape \(3, 6\)"):
        kernel(u=u, s=np.zeros((4, 6)))
    with pytest.raises(sc.ArgumentError, match=r"'s' does not lie in its grid: the slice -9: .* 8 cells"):
        kernel(u=u, s=s, n=9)
    with pytest.raises(sc.ArgumentError, match="takes no origin"):
        kernel.bind(u=u, s=s, origins={"s": (5, 0)})
    with pytest.raises(sc.ArgumentError, match="bounds a region"):
        kernel.bind(u=u, s=s).set(n=2)
