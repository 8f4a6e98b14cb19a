"""Gradients on each machine: budgets, ties, refusals and what is stored."""

import functools
import re
import sys

import numpy as np
import pytest

import stencilc as sc

WAVE = """
    field u, old, m: f32[2D]
    field wavelet, traces: f32[2D]
    field points(2): f32[1D]
    boundary u: constant(0)
    next u = 2 * u - old + m * laplacian(u, order=4) / 8
    next old = u
    inject(u, wavelet, at=points, scale=m)
    record(traces, u, at=points)"""


def wave_arguments(steps):
    series = np.random.default_rng(0).random((steps, 2), np.float32)
    points = np.array([[3.5, 4], [10, 30.25]], np.float32)
    u, old, m = np.random.default_rng(1).random((3, 24, 40), np.float32)
    return {"u": u, "old": old, "m": m, "wavelet": series, "traces": 0 * series, "points": points}


def test_every_budget_and_target_gives_the_same_bits(machine):
    arguments, wrt = wave_arguments(23), ["m", "wavelet", "u"]
    outputs, pull = sc.compile(WAVE, "reference").vjp(23, arguments, wrt)
    expected = pull(traces=outputs["traces"])
    kernel = sc.compile(WAVE, **machine.options)
    placed = {name: machine.put(array) for name, array in arguments.items()}
    for memory in (None, "50K", 12000):
        got, pull = kernel.vjp(23, placed, wrt, memory=memory)
        assert ("takes 0 of them again" in pull.explain()) == (memory is None)
        np.testing.assert_array_equal(machine.get(got["u"]), outputs["u"])
        for _ in range(2):
            for name, gradient in pull(traces=got["traces"]).items():
                np.testing.assert_array_equal(machine.get(gradient), expected[name])
    for name, array in arguments.items():
        np.testing.assert_array_equal(machine.get(placed[name]), array)


GHOSTS = WAVE.replace("boundary u: constant(0)", "ghost 2")


def test_a_medium_has_no_say_in_its_ghost_cells(machine):
    arguments = wave_arguments(23)
    outputs, pull = sc.compile(GHOSTS, "reference").vjp(23, arguments, "m")
    expected = pull(outputs)["m"]
    arguments["m"] = np.pad(arguments["m"][2:-2, 2:-2], 2, constant_values=np.nan)
    placed = {name: machine.put(array) for name, array in arguments.items()}
    got, pull = sc.compile(GHOSTS, **machine.options).vjp(23, placed, "m", memory="30K")
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(machine.get(pull(got)["m"]), expected)


@pytest.mark.parametrize(("steps", "rows"), [(30, 30), (30, 20), (30, 12), (50, 7), (60, 3), (20, 2)])
def test_the_fewest_steps_are_taken_again(steps, rows):
    """A checkpoint takes as much room as a row of the tape. A search finds the best schedule."""

    @functools.cache
    def fewest(count, room, stored):
        if count <= room:
            return 0
        left = room if stored else room - 1
        choices = range(1, count if left > 0 else 0)
        return min(
            (k + fewest(count - k, left, False) + fewest(k, room, stored) for k in choices), default=1e9
        )

    kernel, u = sc.compile("field u: f64[1D]; u = sin(u)", "reference"), np.linspace(1, 2, 32)
    slope = kernel.jvp(steps, {"u": u}, {"u": u / u})[1]["u"]
    pull = kernel.vjp(steps, {"u": u}, "u", memory=256 * rows)[1]
    assert f"takes {fewest(steps, rows, True)} of them again" in pull.explain()
    np.testing.assert_allclose(pull(u=u / u)["u"], slope)


def test_checkpoints_keep_states(machine):
    program = "field u: f64[1D]; state t: f64 = 1; next u = sin(u * t); next t = t * 0.9 + u.at(0) / 8"
    kernel, u = sc.compile(program, **machine.options), machine.put(np.linspace(1, 2, 40))
    full, tight = (
        kernel.vjp(30, {"u": u}, ["u", "t"], memory=memory)[1](u=u, t=1) for memory in (None, 3000)
    )
    assert full["t"] == tight["t"] != 0
    np.testing.assert_array_equal(machine.get(full["u"]), machine.get(tight["u"]))


def test_a_table_of_materials_has_the_same_bits_everywhere(machine):
    program = "field u: f32[2D]; field kind: u8[2D]; field eps: f32[1D]; u *= eps.at(kind)"
    rng = np.random.default_rng(0)
    arguments = {
        "u": rng.random((30, 50), "f4"),
        "kind": rng.integers(0, 3, (30, 50), "u1"),
        "eps": np.ones(4, "f4"),
    }
    placed = {name: machine.put(array) for name, array in arguments.items()}
    got = sc.compile(program, **machine.options).vjp(1, placed, "eps")[1](
        u=machine.put(np.ones((30, 50), "f4"))
    )
    exact = np.bincount(arguments["kind"].ravel(), arguments["u"].ravel(), 4)
    np.testing.assert_array_equal(machine.get(got["eps"]), exact.astype("f4"))


def test_later_changes_to_the_arguments_change_no_gradient():
    kernel, arguments = sc.compile(WAVE, "reference"), wave_arguments(9)
    outputs, pull = kernel.vjp(9, arguments, "m", memory="16K")
    expected = pull(u=outputs["u"])["m"]
    for array in arguments.values():
        array[...] = 0
    np.testing.assert_array_equal(pull(u=outputs["u"])["m"], expected)


def test_a_printed_adjoint_refuses_axes_that_are_too_short_for_it():
    adjoint = sc.Program("field x, y: f64[1D]; boundary x: reflect; y = x[3]").adjoint("x")
    kernel, d_x = sc.compile(adjoint.text, "reference"), np.zeros(4)
    kernel(d_x=d_x, d_y=np.array([1.0, 2, 4, 8]))
    assert d_x.tolist() == [8, 4, 2, 1]
    with pytest.raises(sc.ArgumentError, match="needs_a_longer_axis"):
        kernel(d_x=np.zeros(3), d_y=np.ones(3))


NONLINEAR = """
    field u, old, m: f32[2D]
    boundary u, old: wrap, reflect
    boundary m: edge
    param k = 0.25
    field movie: f32[3D]
    record(movie, u, every=8)
    next u = old * 12 / old.extent(0) + k * m[1,0] * u[-1,0] * u[1,1] - u[2,0] / (1 + u^2)
    next old = u
    reduce top: max = u * m"""


def test_ranks_give_the_same_bits(run, mpirun, machine, shim, tmp_path):
    np.savez(tmp_path / "wave.npz", movie=np.zeros((3, 24, 40), "f4"), **wave_arguments(23))
    code = f"""if True:
        import numpy as np, stencilc as sc
        put = sc.to_device if {machine.target == "cuda"} else np.copy
        get = lambda array: array.to_host() if hasattr(array, "to_host") else array
        parts = sc.Decomposition((24, 40), (2, 1))
        for text, wrt in ({GHOSTS!r}, ["m", "wavelet"]), ({NONLINEAR!r}, ["m", "u", "k"]):
            kernel = sc.compile(text, "reference")
            whole = {{field.name: np.load("wave.npz")[field.name] for field in kernel.program.fields}}
            outputs, pull = kernel.vjp(23, whole, wrt)
            expected = pull(outputs)
            splits = {{name: parts.stacked(3) if name == "movie" else parts for name in kernel.grid_fields}}
            own = whole | {{name: split.part_of(whole[name]).copy() for name, split in splits.items()}}
            own = {{name: put(array) for name, array in own.items()}}
            outputs, pull = sc.compile(text, {machine.target!r}).vjp(23, own, wrt, memory="20K", parts=parts)
            for name, got in pull(outputs).items():
                wanted = parts.part_of(expected[name]) if name in kernel.grid_fields else expected[name]
                np.testing.assert_allclose(get(got), wanted, rtol=1e-12 if name == "k" else 0)
        print("checked")"""
    done = run(*mpirun(2), sys.executable, "-c", code, **(shim if machine.shim else {}))
    assert done.stdout.count("checked") == 2


def test_only_what_the_adjoint_reads_is_stored():
    kernel, arguments = sc.compile(WAVE, "reference"), wave_arguments(5)
    assert f"5 steps of {24 * 40 * 4} bytes" in kernel.vjp(5, arguments, "m")[1].explain()
    assert "steps of 0 bytes" in kernel.vjp(5, arguments, "wavelet", memory=0)[1].explain()


def test_too_little_memory_is_refused_with_the_size_needed():
    kernel, arguments = sc.compile(WAVE, "reference"), wave_arguments(9)
    with pytest.raises(sc.ArgumentError, match=r"at least \d+ bytes") as refusal:
        kernel.vjp(9, arguments, "m", memory="1K")
    least = int(re.search(r"at least (\d+)", str(refusal.value))[1])
    assert kernel.vjp(9, arguments, "m", memory=least)[1](u=arguments["u"])["m"].any()
    with pytest.raises(sc.ArgumentError, match="at least"):
        kernel.vjp(9, arguments, "m", memory=least - 1)


@pytest.mark.parametrize(
    ("statements", "slopes"),
    [
        ("y = abs(x)", [-1, 0, 1]),
        ("y = sqrt(abs(x))", [-0.5, 0, 0.25]),
        ("y = max(x, 0) + 2 * min(0, x)", [2, 1, 1]),
        ("y = select(x > 0, sqrt(x), 3 * x)", [3, 3, 0.25]),
        ("y = select(x > 0, x * log(x), 0)", [0, 0, np.log(4) + 1]),
        ("temp t: f64[1D]; t = x * sqrt(x); y = select(x > 0, t, x)", [1, 1, 3]),
    ],
)
def test_ties_and_branches_that_are_not_taken(statements, slopes):
    kernel = sc.compile("field x, y: f64[1D]\n" + statements, "reference")
    arguments, ones = {"x": np.array([-1.0, 0, 4]), "y": np.zeros(3)}, np.ones(3)
    np.testing.assert_allclose(kernel.vjp(1, arguments, "x")[1](y=ones)["x"], slopes)
    np.testing.assert_allclose(kernel.jvp(1, arguments, {"x": ones})[1]["y"], slopes)


def test_cells_that_tie_for_a_maximum_share_it():
    kernel = sc.compile("field x: f32[1D]; reduce top: max = x", "reference")
    assert kernel.vjp(1, {"x": np.array([1, 3, 3], "f4")}, "x")[1](top=1)["x"].tolist() == [0, 0.5, 0.5]


LOOP = "field x, y: f64[1D]\nfield k: i32[1D]\neach i in x { var s = x; while s < 9 { s *= 2 }; y = s }"


@pytest.mark.parametrize(
    ("program", "wrt", "message"),
    [
        (LOOP, "x", r"(?s)kernel:3:.*no derivative.*while"),
        (
            "field x, y: f64[1D]\nfield k: i32[1D]\neach i in x { y.at(k) = x }",
            "x",
            r"(?s)kernel:3:.*no derivative.*store",
        ),
        (LOOP, "k", "which is i32"),
        (LOOP, "z", "not an argument"),
        ("field x, y, k: f64[1D]; field t: f64[2D]; record(t, y, at=x)", "x", "positions"),
    ],
)
def test_what_has_no_derivative_is_refused(program, wrt, message):
    with pytest.raises(sc.Error, match=message):
        sc.Program(program).adjoint(wrt)


def test_lists_that_are_edited_after_the_run_leave_its_gradient():
    text = "field u, w, at(1): f64[1D]; field c: i64[1D]; param k = 2; over c { u *= k }; inject(u, w, at=at)"
    lists = {"at": np.array([[1.0]]), "c": np.array([2])}
    back = sc.compile(text, "reference").vjp(2, {"u": np.arange(5.0), "w": np.ones(2), **lists}, ["w", "k"])[
        1
    ]
    for values in lists.values():
        values += 2
    gradients = back({"u": np.arange(5.0)})
    assert (gradients["w"].tolist(), gradients["k"]) == ([1, 1], 16)


def test_forward_mode_takes_loops():
    arguments = {"x": np.array([1.0, 5]), "y": np.zeros(2), "k": np.zeros(2, np.int32)}
    assert sc.compile(LOOP, "reference").jvp(1, arguments, {"x": np.ones(2)})[1]["y"].tolist() == [16, 2]


@pytest.mark.parametrize(
    ("cotangents", "message"),
    [
        ({"m": np.ones((24, 40), "f4")}, "not one of the run's outputs"),
        ({"u": np.ones(3, "f4")}, "must be f32 of shape"),
    ],
)
def test_bad_cotangents_are_refused(cotangents, message):
    with pytest.raises(sc.ArgumentError, match=message):
        sc.compile(WAVE, "reference").vjp(2, wave_arguments(2), "m")[1](cotangents)


def test_later_changes_to_any_kind_of_table_change_no_gradient():
    kernel = sc.compile("field u: f64[1D]; param w(1); u *= w(0)", "reference")
    w = np.array([2.0])
    pull = kernel.vjp(2, {"u": np.ones(1), "w": memoryview(w)}, "u")[1]
    w[0] = 5
    assert pull(u=np.ones(1))["u"] == 4
