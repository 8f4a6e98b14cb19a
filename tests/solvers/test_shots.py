"""Snapshots, batches of shots, and other arrays for a bound kernel."""

import gc
import weakref

import numpy as np
import pytest

import stencilc as sc

rng = np.random.default_rng(5)


def test_snapshots_keep_every_nth_step(any_machine):
    program = """
        field u: f32[2D]; field w: f32[1D] along 1; field s: f32[2D] within [:2, :]
        field movie, slopes, layer: f32[3D]
        record(movie, u, every=4)
        record(slopes, u[0,2] - u[-1,0] * w[0,-1] + extent(1), every=3)
        s = u
        record(layer, s[1,0])
        next u = u + 1"""
    u, w = rng.integers(0, 99, (6, 19)).astype("f4"), rng.integers(0, 9, 19).astype("f4")
    rows = {"movie": 3, "slopes": 4, "layer": 10}
    movies = {name: np.full((count, 6, 19), -1, "f4") for name, count in rows.items()}
    got = any_machine.run(program, 10, u=u, w=w, s=0 * u[:2], **movies)
    history = u + np.arange(10, dtype="f4")[:, None, None]
    assert np.array_equal(got.movie, history[::4])
    movies["slopes"][:, 1:, 1:-2] = history[::3, 1:, 3:] - history[::3, :-1, 1:-2] * w[:-3] + 19
    assert np.array_equal(got.slopes, movies["slopes"])
    assert np.array_equal(got.layer[:, 0], history[:, 1]) and not got.layer[:, 1:].any()


def test_a_movie_is_checked_before_the_run():
    u, movie = sc.Field("u", rank=1), sc.Field("every", rank=2)
    program = sc.Program([sc.record(movie, u, every=4), sc.next(u, u + 1)])
    assert "record(every, u, every=4)" in program.text and sc.Program(program.text).text == program.text
    kernel = sc.compile(program, "reference")
    with pytest.raises(sc.ArgumentError, match=r"'every' has 6 entries along its axis 1.* 'u' has 5 cells"):
        kernel.bind(u=np.zeros(5), every=np.zeros((2, 6)))
    arrays = {"u": np.zeros(5), "every": np.zeros((2, 5))}
    bound = kernel.bind(**arrays)
    with pytest.raises(
        sc.ArgumentError, match="has the rows 0 to 1, but the steps 0 to 8 take the rows 0 to 2"
    ):
        bound.run(9)
    bound.run(3)
    bound.run(5)
    assert arrays["every"][:, 0].tolist() == [0, 4] and arrays["u"][0] == 8


def wave(batch, wavelet=1, shared=False):
    return f"""
        field u, old: f32[{2 + batch}D]
        field m: f32[2D] {"along 1, 2" * batch}
        field sources(2): f64[{1 + batch}D]; field receivers(2): f64[{1 + (batch and not shared)}D]
        field wavelet: f32[{wavelet}D]; field traces: f32[{2 + batch}D]
        record(traces, u, at=receivers)
        next u = 2 * u - old + m * laplacian(u, order=4, spacing=[1, 1.5], axes=({0 + batch}, {1 + batch}))
        next old = u
        inject(u, wavelet, at=sources, scale=m)"""


def survey(steps, *shots):
    return {
        "u": np.zeros((*shots, 14, 23), "f4"),
        "old": np.zeros((*shots, 14, 23), "f4"),
        "m": rng.uniform(0.1, 0.2, (14, 23)).astype("f4"),
        "sources": rng.uniform(4, 9, (*shots, 2, 2)),
        "receivers": rng.uniform(2, 11, (*shots, 5, 2)),
        "wavelet": rng.random(steps, "f4"),
        "traces": np.zeros((steps, *shots, 5), "f4"),
    }


@pytest.mark.parametrize("wavelet", [1, 2, 3])
def test_each_shot_of_a_batch_gets_the_bits_that_it_gets_alone(any_machine, interpreter, wavelet):
    given, shared = survey(9, 3), wavelet == 2
    given["wavelet"] = rng.random((9, 3, 2)[:wavelet], "f4")
    if shared:
        given["receivers"] = given["receivers"][0]
    got = any_machine.run(wave(True, wavelet, shared), 9, **given)
    for shot in range(3):
        own = survey(9) | {"m": given["m"], "sources": given["sources"][shot]}
        own["receivers"] = given["receivers"] if shared else given["receivers"][shot]
        own["wavelet"] = given["wavelet"][:, shot] if wavelet > 1 else given["wavelet"]
        alone = interpreter.run(wave(False, max(wavelet - 1, 1)), 9, **own)
        assert np.array_equal(got.u[shot], alone.u) and np.array_equal(got.traces[:, shot], alone.traces)
        assert alone.traces.any()


def test_the_arrays_of_a_batch_must_agree():
    kernel, given = sc.compile(wave(True), "reference"), survey(4, 3)
    given["sources"][2, 1] = [5, 30]
    for change, message in [
        ({"sources": np.full((2, 2, 2), 5.0)}, "'sources' has 2 shots along its axis 0, but 'u' has 3"),
        ({"traces": np.zeros((4, 2, 5), "f4")}, "'traces' has 2 shots along its axis 1, but 'u' has 3"),
        ({"traces": np.zeros((4, 3, 6), "f4")}, "a column for each of the 5 points"),
        ({}, r"point 1 of shot 2 of 'sources' is at \(5, 30\), outside the cells \(2 to 11, 2 to 20\)"),
    ]:
        with pytest.raises(sc.ArgumentError, match=message):
            kernel.bind(**given | change)


@pytest.mark.parametrize("machine", ["cuda"], indirect=True)
def test_a_shot_with_a_sum_in_its_last_step_can_be_explained(machine):
    program = wave(False).replace("record(", "reduce energy: sum = u^2\nrecord(")
    bound = sc.compile(program, schedule="depth=2", **machine.options).bind(
        {name: machine.put(array) for name, array in survey(9).items()}
    )
    assert "2 steps in a pass" in bound.explain(9)


def test_vector_differences_over_some_axes():
    (u,) = sc.fields("u: [3D]")
    parts = sc.gradient(u, spacing=[2, 3], axes=(2, 1))
    assert list(map(repr, parts)) == [repr(sc.diff(u, 2, spacing=2)), repr(sc.diff(u, 1, spacing=3))]
    assert repr(sc.divergence([u, 2 * u], axes=(1, 2))) == repr(0 + sc.diff(u, 1) + sc.diff(2 * u, 2))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("record(u, u)", "cannot hold snapshots of 'u'"),
        ("record(movie, u, every=0)", "'every' must be from 1"),
        ("record(u, u, at=p, every=2)", "'every' is for whole snapshots"),
        ("over [:, 1:] { record(movie, u) }", "cannot stand in 'over'"),
        ("record(movie, u, at=p)", "for a batch of shots as 'field p"),
        ("field q: [2D]; record(u, u, at=q)", r"shape \(steps, shots, points\)"),
        ("next u = laplacian(u, axes=(1, 1))", "must be different axes of a 2D expression"),
        ("next u = divergence([u, u], axes=1)", "takes 1 entries, not 2"),
    ],
)
def test_misuse_is_refused(text, message):
    with pytest.raises(sc.ProgramError, match=message):
        sc.Program("field u: [2D]; field movie: [3D]; field p(2): [1D]; " + text)


def test_a_bound_kernel_takes_the_next_shot(any_machine, interpreter):
    first, second = survey(9), survey(9)
    bound = sc.compile(wave(False), **any_machine.options).bind(
        **{name: any_machine.put(array) for name, array in first.items()}
    )
    bound.run(9)
    source = bound.source(9)
    second["m"] = first["m"]
    arrays = {name: any_machine.put(array) for name, array in second.items() if name != "m"}
    bound.set(**arrays)
    with pytest.raises(sc.ArgumentError, match="to start again at step 0, give first_step"):
        bound.run(9)
    with pytest.raises(sc.ArgumentError, match="outside the cells"):
        bound.set(u=any_machine.put(first["u"]), sources=any_machine.put(second["sources"] + 50))
    bound.run(9, first_step=0)
    expected = interpreter.run(wave(False), 9, **second)
    assert np.array_equal(any_machine.get(arrays["traces"]), expected.traces) and bound.source(9) == source
    assert np.array_equal(any_machine.get(arrays["u"]), expected.u)


def test_set_keeps_parameters_and_origins_and_lets_old_arrays_go():
    kernel = sc.compile("field u, v: [1D]; param a: f32; param w(2): i16; v = a * u + w(1) + index(0)")
    u, v = np.ones(3), np.zeros(3)
    bound = kernel.bind(u=u, v=v, a=2, w=[3, 4], origins={"u": 10, "v": 10})
    old, fresh = weakref.ref(u), np.full(3, 5.0)
    bound.set(u=fresh, a=3)
    new = weakref.ref(fresh)
    del u, fresh
    gc.collect()
    assert old() is None and new() is not None
    for change, message in [({"a": 9, "w": [1]}, "shape"), ({"a": 9, "u": v}, "overlaps"), ({"x": 1}, "'x'")]:
        with pytest.raises(sc.ArgumentError, match=message):
            bound.set(**change)
    with pytest.raises(sc.ArgumentError, match="during a run"):
        bound.run(2, every=1, callback=lambda _: bound.set(u=np.ones(3)))
    bound()
    assert v.tolist() == [29, 30, 31]


POINTS = """
    field u: f32[2D]; boundary u: wrap
    field sources(2), receivers(2): f64[1D]; field wavelet: f32[1D]; field traces: f32[2D]
    let width = extent(1)
    record(traces, u + width, at=receivers)
    next u = (u[0,1] + u[1,0]) / 2
    inject(u, wavelet, at=sources, scale=extent(0))"""


def test_extents_at_points_are_those_of_the_grid(any_machine):
    point = np.array([[3.0, 4.0]])
    arrays = {"u": np.zeros((20, 70), "f4"), "wavelet": np.ones(2, "f4"), "traces": np.zeros((2, 1), "f4")}
    schedule = "" if any_machine.target == "reference" else "depth=2"
    got = any_machine.run(POINTS, 2, schedule, sources=point, receivers=point, **arrays)
    assert got.traces.tolist() == [[70], [90]]


def test_a_pass_of_several_steps_follows_points_that_spread_over_more_cells(machine, interpreter):
    kernel = sc.compile(POINTS, schedule="depth=2", **machine.options)
    for points in (np.full((20, 2), 5.0), rng.random((20, 2)) * [19, 69]):
        arrays = {"u": rng.random((20, 70), "f4"), "wavelet": rng.random(5, "f4")}
        arrays |= {"traces": np.zeros((5, 20), "f4"), "sources": points, "receivers": points}
        placed = {name: machine.put(array) for name, array in arrays.items()}
        kernel.run(5, **placed)
        expected = interpreter.run(POINTS, 5, **arrays)
        assert np.array_equal(machine.get(placed["u"]), expected.u)
        assert np.array_equal(machine.get(placed["traces"]), expected.traces)


@pytest.mark.parametrize(
    ("lines", "shape", "origin"),
    [
        ("field v: f32[2D]; record(movie, u + v, every=2)", (45, 77), (-2, -3)),
        (
            "field v: f32[2D] within [:5, :]; boundary v: constant(0), wrap\n"
            "record(movie, u + v[0,1], every=2)",
            (5, 70),
            None,
        ),
        ("field v: f32[2D]; record(movie, u, every=2); inject(v, wavelet, at=sources)", (60, 100), None),
    ],
)
def test_snapshots_and_sources_may_use_arrays_of_other_shapes(machine, interpreter, lines, shape, origin):
    program = f"""
        field u: f32[2D]; boundary u: wrap
        field movie: f32[3D]; field sources(2): f64[1D]; field wavelet: f32[1D]
        {lines}
        next u = (u[0,1] + u[1,0]) / 2
        inject(u, wavelet, at=sources)"""
    arrays = {"u": rng.random((40, 70), "f4"), "v": rng.random(shape, "f4"), "wavelet": rng.random(7, "f4")}
    arrays |= {"movie": np.zeros((4, 40, 70), "f4"), "sources": np.array([[30.5, 60.5]])}
    origins = {"v": origin} if origin else {}
    got, expected = (each.run(program, 7, origins=origins, **arrays) for each in (machine, interpreter))
    for name in arrays:
        assert np.array_equal(getattr(got, name), getattr(expected, name)), name


@pytest.mark.parametrize("schedule", ["", "depth=2"])
def test_a_temp_can_be_recorded(machine, schedule):
    program = """
        field u: f32[2D]; boundary u: wrap; temp t: f32[2D]
        field movie: f32[3D]; field receivers(2): f64[1D]; field traces: f32[2D]
        t = 2 * u[0,1]
        record(movie, t, every=2)
        record(traces, t, at=receivers)
        next u = u + 1"""
    u = rng.integers(0, 99, (20, 70)).astype("f4")
    kept = {"movie": np.zeros((3, 20, 70), "f4"), "traces": np.zeros((5, 1), "f4")}
    got = machine.run(program, 5, schedule, u=u, receivers=np.array([[3.0, 4.0]]), **kept)
    history = 2 * (np.roll(u, -1, 1) + np.arange(5)[:, None, None])
    assert np.array_equal(got.movie, history[::2])
    assert np.array_equal(got.traces[:, 0], history[:, 3, 4])


def test_a_strip_has_its_own_extent_and_origin_at_points(machine):
    program = """
        field u: f32[2D]; field s: f32[2D] within [3:8, :]
        field points(2): f64[1D]; field wavelet: f32[1D]; field traces: f32[2D]
        s = u
        record(traces, u + s.extent(0), at=points)
        inject(u, wavelet, at=points, scale=s.origin(0))"""
    u, point = np.zeros((20, 70), "f4"), np.array([[3.0, 4.0]])
    series = {"wavelet": np.ones(2, "f4"), "traces": np.zeros((2, 1), "f4")}
    assert machine.run(program, 2, u=u, s=u[:5], points=point, **series).traces.tolist() == [[5], [8]]


def test_neighbouring_snapshots_keep_their_own_periods(machine):
    text = "field u: f32[2D]; field a, b: f32[3D]\nrecord(a, u, every=2); record(b, u, every=3); u += 1"
    empty = np.zeros((3, 4, 40), "f4")
    got = machine.run(text, steps=6, u=empty[0], a=empty, b=empty)
    assert (got.a[:, 0, 0].tolist(), got.b[:, 0, 0].tolist()) == ([0, 2, 4], [0, 3, 0])


def test_a_recorded_temp_shares_a_pass_with_the_update(machine):
    text = """field u: f32[2D]; field movie: f32[3D]; boundary u: edge
        temp change: f32[2D]; change = laplacian(u); record(movie, change); next u = u + change / 8"""
    arrays = {"u": np.random.default_rng(0).random((20, 150), "f4"), "movie": np.zeros((7, 20, 150), "f4")}
    got = machine.run(text, steps=7, schedule="depth=3", **arrays)
    sc.compile(text, "reference").run(7, arrays)
    assert np.array_equal(got.u, arrays["u"]) and np.array_equal(got.movie, arrays["movie"])
