"""What goes on from run to run and from step to step: lists, points, draws, and how a run ends."""

import pickle

import numpy as np
import pytest

import stencilc as sc

LISTED = "field u: [1D]; field cells: i64[1D];"
SOURCE = "field u, at, wavelet: [1D]; boundary wavelet: edge;"


def overwrite(machine, array, values):
    sc.compile(
        f"field to, source: {'i64' if values.dtype == 'i8' else 'f64'}[1D]; to = source", **machine.options
    )(to=array, source=machine.put(values))


@pytest.mark.parametrize("kind", ["cells", "at"])
def test_lists_follow_their_arrays(any_machine, kind):
    machine, dtype = any_machine, "i8" if kind == "cells" else "f8"
    text = LISTED + "over cells { u += 1 }" if kind == "cells" else SOURCE + "inject(u, wavelet, at=at)"
    u, where = machine.put(np.zeros(6)), machine.put(np.zeros(1, dtype))
    arrays = {"u": u, kind: where} | ({"wavelet": machine.put(np.ones(1))} if kind == "at" else {})
    kernel = sc.compile(text, **machine.options)
    bound = kernel.bind(arrays)

    def move(cell):
        overwrite(machine, where, np.array([cell], dtype))

    bound.run(5)
    move(1)
    bound()
    bound.run(4, every=2, callback=lambda done: move(done))
    kernel(arrays)
    move(5)
    kernel(arrays)
    assert machine.get(u).tolist() == [5, 3, 2, 0, 1, 1]
    with pytest.raises(sc.ArgumentError, match="outside") as caught:
        bound.run(9, every=1, callback=lambda done: move(4 + done))
    assert (caught.value.steps_done, machine.get(u)[5]) == (2, 3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (LISTED + "over cells { u += 1 }; next cells = cells + 1", [1, 1, 1, 0, 0]),
        (LISTED + "cells += 1; over cells { u += 1 }", [0, 1, 1, 1, 0]),
        (LISTED + "over cells { u += 1 }; cells += 1; over cells { u += 10 }", [1, 11, 11, 10, 0]),
        (LISTED + "reduce n: sum = i64(u); cells = n + 1; over cells { u = 1 }", [0, 1, 1, 1, 0]),
        (SOURCE + "state t: f64 = 1; at = t; inject(u, wavelet, at=at); t += 0.5", [0, 1.5, 1.5, 0, 0]),
        (LISTED + "state t: f64 = 0; cells += 1; over cells { u += t }; next t = t + 1", [0, 0, 1, 2, 0]),
        (SOURCE + "at += 0.5; inject(u, wavelet, at=at)", [0.5, 2, 0.5, 0, 0]),
        (SOURCE + "next u = u; inject(u, wavelet, at=at); at += 1", [1, 1, 1, 0, 0]),
    ],
)
def test_a_program_may_move_its_own_lists(any_machine, text, expected):
    arrays = {"cells": np.zeros(1, "i8")} if "cells" in text else {"at": np.zeros(1), "wavelet": np.ones(1)}
    assert any_machine.run(text, 3, u=np.zeros(5), **arrays).u.tolist() == expected


POINTS = """
    field u, v, wavelet: [1D]; field at: {}[1D]; field traces: [2D]
    record(traces, u, at=at); inject(v, wavelet, at=at)"""


def through_points(machine, size, at, lines=""):
    arrays = {"u": np.arange(size) + 1.0, "v": np.zeros(size), "wavelet": np.ones(1), "at": at}
    got = machine.run(POINTS.format(f"f{8 * at.itemsize}") + lines, traces=np.zeros((1, len(at))), **arrays)
    return got.traces[0].tolist(), got.v.tolist()


def test_points_that_rounding_leaves_past_an_end(any_machine):
    ends = [30, 1], [1, *[0] * 28, 1]
    assert through_points(any_machine, 30, np.array([100 / (100 / 29), 0.3 - 0.1 * 3])) == ends
    assert through_points(any_machine, 30, np.nextafter(np.float32([29, 0]), np.float32([30, -1]))) == ends
    with pytest.raises(sc.ArgumentError, match="point 0 of 'at'"):
        through_points(any_machine, 30, np.array([29 + 1e-9]))


def test_points_across_a_seam(any_machine):
    got = through_points(any_machine, 8, np.array([7.5, -0.25, 8]), "; boundary u: wrap; boundary v: wrap")
    assert got == ([4.5, 2.75, 1], [2.25, 0, 0, 0, 0, 0, 0, 0.75])


@pytest.mark.parametrize("elsewhere", ["(2 * fine).at(1)", "restriction(fine)"])
def test_a_recording_lies_on_the_field_that_it_reads_at_its_points(interpreter, elsewhere):
    text = f"""
        field fine, coarse, at: f64[1D]; field traces: f64[2D]; boundary fine: edge; boundary coarse: edge
        record(traces, {elsewhere} + coarse * extent(0), at=at)"""
    arrays = {"fine": np.arange(5.0), "coarse": np.ones(3), "traces": np.zeros((1, 1))}
    assert interpreter.run(text, at=np.ones(1), **arrays).traces == 2 + 3
    with pytest.raises(sc.ArgumentError, match="of 'coarse' that it may touch"):
        interpreter.run(text, at=np.full(1, 3.0), **arrays)


MOVING = "field u, at: f64[1D]; field traces: f64[2D]; param speed: f64; boundary u: {}; {}"


def follow(machine, border, lines, speed, steps):
    arrays = {"u": np.arange(4.0), "at": np.array([1.5, 1.5 + speed]), "traces": np.zeros((steps, 2))}
    return machine.run(MOVING.format(border, lines), steps, speed=speed, **arrays).traces[:, 1].tolist()


def test_a_receiver_that_moves_out_of_the_grid_stops_the_run(any_machine):
    lines = "record(traces, u, at=at); at += speed"
    assert follow(any_machine, "edge", lines, 0.5, 3) == [2, 2.5, 3]
    with pytest.raises(sc.ArgumentError, match="point 1 of 'at' has moved outside the grid") as error:
        follow(any_machine, "edge", lines, 0.5, 4)
    assert error.value.steps_done == 3


@pytest.mark.parametrize(
    ("border", "steps", "last"), [("constant", 2, 0), ("dirichlet(9)", 2, 0), ("wrap", 4, 3)]
)
@pytest.mark.parametrize(
    "lines", ["at += speed; record(traces, u, at=at)", "record(traces, u, at=at); next at = at + speed"]
)
def test_moving_receivers_have_the_limits_of_others(interpreter, border, steps, last, lines):
    steps += "next" in lines
    assert follow(interpreter, border, lines, -0.5, steps)[-1] == last
    with pytest.raises(sc.ArgumentError, match="point 1 of 'at' has moved outside"):
        follow(interpreter, border, lines, -0.5, steps + 1)


@pytest.mark.parametrize(
    "lines",
    [
        "next u = u + normal(1)",
        "v = normal(1); over [0] { u = 0 }; u += v",
        "next u = v + normal(1); next v = u",
        "each i in u { if uniform(1) < 0.1 { u = 1 } }",
    ],
)
def test_draws_that_feed_an_update_go_on(any_machine, lines):
    kernel = sc.compile(f"field u, v: [1D]; {lines}", **any_machine.options)
    expected = any_machine.run(kernel.program, 8, u=np.zeros(50), v=np.zeros(50)).u
    for first in (None, 0):
        arrays = {name: any_machine.put(np.zeros(50)) for name in "uv"}
        kernel.run(9, arrays, first_step=first, every=3, callback=lambda done: False)
        for _ in range(5):
            kernel(**arrays)
        assert np.array_equal(any_machine.get(arrays["u"]), expected)


NOISY = "field u, v: [1D]; field cells: i64[1D]; field at, wavelet: [1D]; boundary wavelet: edge;"


def noisy_arrays():
    lists = {"cells": np.zeros(1, "i8"), "at": np.zeros(1), "wavelet": np.ones(1)}
    return {"u": np.zeros(30), "v": np.zeros(30), **lists}


@pytest.mark.parametrize(
    "lines",
    [
        "boundary u: dirichlet(normal(1)); next u = u + laplacian(u) / 4",
        "cells = i64(30 * uniform(1)); over cells { u = 1 }",
        "over cells { next u = 1 }; next cells = i64(30 * uniform(1))",
        "at = 29 * uniform(1); inject(u, wavelet, at=at)",
        "each i in 0..1 { var k = 0; if uniform(1) < 2 { k = i64(30 * uniform(2)) }; u.at(k) = 1 }",
        "each i in u { if uniform(1) < 0.1 { u = 1 } else { v = 1 } }",
        "each i in u { for k in 0..i64(1.1 * uniform(1)) { u = 1 } }",
        "each i in u { while true { if uniform(1) > 0.1 { break }; u = 1; break } }",
        "state x: f64 = 0; x += normal(1); u = x",
    ],
)
def test_draws_go_on_through_walls_states_and_the_choice_of_cells(lines):
    whole, pieces, states = noisy_arrays(), noisy_arrays(), {}
    sc.compile(NOISY + lines, "reference").run(6, whole)
    kernel = sc.compile(NOISY + lines, "reference")
    for _ in range(6):
        states = kernel(pieces, **states)
    assert np.array_equal(pieces["u"], whole["u"])


@pytest.mark.parametrize(
    "lines",
    [
        "over cells { u = normal(1) }",
        "u = 0; cells = i64(30 * uniform(1)); over cells { u = 1 }",
        "each i in 0..1 { for k in 0..u.extent(0) { u.at(k) = normal(k) } }",
        "each i in u { if uniform(1) < 0.5 { u = 1 } else { u = 2 } }",
    ],
)
def test_a_fill_repeats_its_draws(lines):
    kernel, first, second = sc.compile(NOISY + lines, "reference"), noisy_arrays(), noisy_arrays()
    kernel(first)
    kernel(second)
    assert np.array_equal(first["u"], second["u"])


def test_draws_go_on_in_a_pickled_kernel():
    kernel, (whole, pieces) = sc.compile("field u: [1D]; u += normal(1)", "reference"), np.zeros((2, 5))
    kernel.run(3, u=pieces)
    pickle.loads(pickle.dumps(kernel)).run(4, u=pieces)
    kernel.run(7, u=whole, first_step=0)
    assert np.array_equal(pieces, whole)


@pytest.mark.parametrize(
    ("value", "until"),
    [("0.7", "top >= 0.7"), ("0", "top < 1e-60"), ("inf", "t > 1e60"), ("inf", "top > 1e60")],
)
def test_the_limit_of_an_extreme_of_f32_values_is_rounded_within_their_range(value, until):
    kernel = sc.compile(
        f"field u: f32[1D]; state t: f32 = 0; t = {value}; u = t; reduce top: max = u", "reference"
    )
    assert kernel.run(9, u=np.zeros(1, "f4"), until=until).steps == 1


def test_other_draws_and_the_step_start_again():
    u, v, again = np.zeros((3, 5))
    fill = sc.compile("field u: [1D]; u = 1; u += normal(1)")
    fill(u=u)
    fill(u=again)
    assert np.array_equal(u, again)
    walk = sc.compile("field u, v: [1D]; u += normal(1); v = step")
    walk(u=u, v=v)
    walk(u=u, v=v)
    assert not v.any()


def test_draws_go_on_under_dask():
    da = pytest.importorskip("dask.array")
    kernel = sc.compile("field u: [1D]; next u = u + uniform(1)")
    lazy, whole = da.zeros(20, chunks=10), np.zeros(20)
    for _ in range(3):
        lazy = kernel.map(u=lazy, steps=2)["u"]
    kernel.run(6, u=whole, first_step=0)
    assert np.array_equal(lazy.compute(), whole)


@pytest.mark.parametrize(
    ("answer", "steps"), [(np.float64(0), 6), (0, 6), ("", 6), (np.zeros(3), 6), (False, 2), (np.False_, 2)]
)
def test_only_false_stops_a_run(answer, steps):
    kernel = sc.compile("field u: [1D]; next u = u / 2")
    assert kernel.run(6, u=np.zeros(3), every=2, callback=lambda done: answer).steps == steps


@pytest.mark.parametrize("size", [4, 200_000])
def test_an_index_error_says_how_far_the_arrays_got(any_machine, size):
    if size > 4 and any_machine.target != "cpu":
        pytest.skip("the large grid is for a team of threads")
    text = """
        field n, u, old: i64[1D]; field table: i64[1D]; field later: [1D]
        next n = n + 1
        next u = u + table.at(n); next old = u
        later += 1
        reduce most: max = n"""
    arrays = {name: any_machine.put(np.zeros(size, "i8")) for name in ("n", "u", "old")}
    arrays |= {"table": any_machine.put(np.ones(11, "i8")), "later": any_machine.put(np.zeros(size))}
    bound = sc.compile(text, **any_machine.options).bind(arrays)
    bound.run(2)
    for steps, done in [(300, 9), (1, 0)]:
        with pytest.raises(sc.ArgumentError, match=r"index \(11\) is outside 'table'") as caught:
            bound.run(steps)
        assert (caught.value.steps_done, bound.next_step) == (done, 11)
        assert [set(any_machine.get(arrays[name])) for name in ("n", "u", "old")] == [{11}, {11}, {10}]
        assert ("stopped after 9 of 300 steps" in str(caught.value)) == (steps > 1)
        assert set(any_machine.get(arrays["later"])) <= {11, 12}


@pytest.mark.parametrize("fold", ["sum", "product"])
def test_tuning_keeps_the_bits_of_a_reduction(tmp_path, fold):
    text = f"field u: [2D]; reduce total: {fold} = u"
    u = np.random.default_rng(0).normal(1, 0.001, (300, 300))
    kernel = sc.compile(text, context=sc.Context(cache_dir=tmp_path))
    before = kernel(u=u)
    assert (len(kernel.tune(u=u, seconds=2).trials) == 1) == (fold == "product")
    assert kernel(u=u) == before
