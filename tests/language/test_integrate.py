"""Runge-Kutta steps, and the states that keep time."""

import math

import numpy as np
import pytest

import stencilc as sc


def interpret(text, steps=1, **arguments):
    arguments = {
        name: np.array(value, float) if np.ndim(value) else value for name, value in arguments.items()
    }
    return arguments | sc.compile(sc.Program(text).text, "reference").run(steps, **arguments)


@pytest.mark.parametrize(("method", "order"), [("euler", 1), ("heun", 2), ("ssprk3", 3), ("rk4", 4)])
def test_each_method_has_its_order(method, order):
    program = f"""
        field x, v: f64[1D]
        state t: f64 = 0
        param dt
        integrate {method} by dt {{ rate x = v; rate v = -x; rate v += cos(2 * t); rate t = 1 }}"""
    exact = 4 / 3 * np.cos(1) - np.cos(2) / 3
    errors = [abs(interpret(program, n, x=[1], v=[0], dt=1 / n)["x"][0] - exact) for n in (40, 80)]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.15)


def test_every_stage_has_the_fields_walls(machine):
    program = """
        field u: f64[1D]
        state t: f64 = 0
        boundary u: (dirichlet(1 + t), neumann(1/4))
        integrate rk4 by 0.2 { rate u = laplacian(u); rate t = 1 }"""

    def slope(u, t):
        return np.diff(np.r_[2 * (1 + t) - u[0], u, u[-1] + 1 / 4], 2)

    u, h = np.random.default_rng(0).random(50), 0.2
    got = machine.run(program, 10, u=u)
    for t in h * np.arange(10):
        a = slope(u, t)
        b = slope(u + h / 2 * a, t + h / 2)
        c = slope(u + h / 2 * b, t + h / 2)
        u = u + h / 6 * (a + 2 * b + 2 * c + slope(u + h * c, t + h))
    np.testing.assert_allclose(got.u, u, rtol=1e-13)
    assert got.t == pytest.approx(2)


def test_a_wall_on_faces_follows_the_stages(any_machine):
    """u = x^2 + 2 t solves the heat equation, and its differences are exact."""
    program = """
        field u: f64[1D] faces 0
        state t: f64 = 0
        boundary u: dirichlet(index(0)^2 + 2 * t)
        integrate rk4 by 1/4 { rate u = laplacian(u); rate t = 1 }"""
    u = np.arange(9.0) ** 2
    np.testing.assert_allclose(any_machine.run(program, 4, u=u).u, u + 2, rtol=1e-14)


@pytest.mark.parametrize("method", ["euler", "heun", "ssprk3", "rk4"])
@pytest.mark.parametrize("after", ["", "w = u + t + v"])
@pytest.mark.parametrize(("wall", "end"), [("t", 2), ("v + t", 8)])
def test_the_faces_on_a_wall_end_at_the_new_time(method, after, wall, end):
    program = f"""
        field u, v, w: f64[1D] faces 0; state t: f64 = 0
        boundary u: (dirichlet({wall}), dirichlet(t)); boundary v: edge
        integrate {method} by 1 {{ rate u = 2; rate v = 3; rate t = 1 }}
        {after}"""
    got = interpret(program, 2, u=[0] * 4, v=[0] * 4, w=[0] * 4)
    np.testing.assert_allclose(got["u"], [end, 4, 4, 2], rtol=1e-14)


def test_cells_with_no_rate_keep_their_values_in_every_stage():
    u = np.random.default_rng(0).random(9)
    got = interpret("field u: f64[1D]; integrate heun by 1/4 { rate u = laplacian(u) }", u=u)["u"]
    first = u + np.pad(np.diff(u, 2), 1) / 4
    np.testing.assert_allclose(got, (u + first + np.pad(np.diff(first, 2), 1) / 4) / 2, rtol=1e-15)


def test_later_statements_see_the_new_values():
    got = interpret("field u, v: f64[1D]; integrate euler by 1 { rate u = 1 }; v = u", u=[1, 2], v=[0, 0])
    assert got["v"].tolist() == [2, 3]


@pytest.mark.parametrize(("method", "order"), [("euler", 1), ("heun", 2), ("ssprk3", 3), ("rk4", 4)])
def test_states_that_are_read_later_take_their_rates_from_the_stages(method, order):
    program = f"""
        field u, v: f64[1D]
        state a, b: f64
        integrate {method} by a {{ rate a = -b; rate b = a; rate b += u.at(0); rate u = a }}
        v = u + a + b"""
    rates, start = np.array([[0, -1, 0], [1, 0, 1], [1, 0, 0]]), np.array([0.5, 2, 3])
    # On a linear system, each method is the Taylor series up to its order.
    exact = sum(np.linalg.matrix_power(rates / 2, k) / math.factorial(k) for k in range(order + 1)) @ start
    got = interpret(program, a=0.5, b=2, u=[3], v=[0])
    np.testing.assert_allclose([got["a"], got["b"], *got["u"], *got["v"]], [*exact, exact.sum()], atol=1e-14)


def test_next_writes_that_do_not_need_the_new_values():
    program = """
        field f(2): f64[1D]
        let old = f(0)
        integrate euler by 1 { rate f(0) = 10 }
        over [0] { next f(0) = -old }
        next f(1) = 2 * f(1)"""
    assert interpret(program, f=[[1, 2], [3, 4]])["f"].tolist() == [[-1, 4], [13, 8]]


@pytest.mark.parametrize("method", ["euler", "rk4"])
def test_later_points_see_their_new_positions_and_signal(method):
    program = f"""
        field u, v, traces: f64[2D]; field at(2), wavelet: f64[1D]
        integrate {method} by 1 {{ rate at(1) = 1; rate wavelet = 3 }}
        record(traces, u, at=at); inject(v, wavelet, at=at)"""
    got = interpret(program, u=[[5, 6, 7]], v=[[0, 0, 0]], traces=[[0]], at=[[0, 0]], wavelet=[1])
    np.testing.assert_allclose([*got["traces"][0], *got["v"][0]], [6, 0, 4, 0], atol=1e-14)


@pytest.mark.parametrize("method", ["euler", "heun"])
def test_a_strip_is_a_strip_in_every_stage(method):
    program = f"""
        field u, v: f64[2D]; field s: f64[2D] within [-1:, :]
        integrate {method} by 1 {{
          rate u = 1 + v[0,1] + s[-1,0]
          rate s = s.origin(0) + 10 * s.extent(0)
        }}"""
    got = interpret(program, u=np.zeros((3, 3)), v=np.zeros((3, 3)), s=[[0, 0, 0]])
    assert (got["u"].tolist(), got["s"].tolist()) == ([[0, 1, 0]] * 3, [[0, 12, 0]])


def test_a_strips_stages_are_read_at_offsets_and_at_indices():
    program = """
        field u: f64[1D]; field s: f64[1D] within [:2]
        integrate heun by 1 { rate u = s[1] + s[-1] + s.at(1); rate s = 2 }"""
    assert interpret(program, u=[0] * 4, s=[1, 2])["u"].tolist() == [6, 5, 6, 3]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("field g: f64[1D]; boundary u: (constant(g), none); v = u[-1]", [7, 1, 2]),
        ("field g: f64[1D]; boundary u: (dirichlet(g), none); v = u", [7, 2, 3]),
        ("field g: f64[1D] along 0; boundary u: (constant(g), none); v = u[-1]", [7, 1, 2]),
        ("field g: f64[1D] along 0; boundary u: (none, constant(g[-1])); v = u[1]", [2, 3, 8]),
    ],
)
def test_what_a_wall_reads_takes_no_cells_from_the_other_end(lines, expected):
    got = interpret("field u, v: f64[1D] faces 0; " + lines, u=[1, 2, 3], v=[0, 0, 0], g=[7, 8])
    assert got["v"].tolist() == expected


@pytest.mark.parametrize("wall", ["2", "w"])
def test_walls_on_one_axis_and_ghost_layers_on_the_other(wall):
    program = f"""
        field u, w: f64[2D]; boundary u: constant({wall}), none
        integrate heun by 1 {{ rate u = u[2,0] + u[0,1] }}"""
    got = interpret(program, u=[[0, 1, 4]] * 2, w=np.full((2, 3), 2))
    assert got["u"].tolist() == [[0, 7, 4]] * 2


def test_a_wall_on_faces_may_depend_on_its_field():
    program = "field u: f64[1D] faces 0; boundary u: dirichlet(u^2); u = 1"
    assert interpret(program, u=[2, 2, 3])["u"].tolist() == [4, 1, 9]


@pytest.mark.parametrize(
    "lines",
    ["by 1 { b = u.at(0); rate a = b", "by 1 { v = u; rate a = v.at(0)", "by b { b *= 2; rate a = u.at(0)"],
)
def test_what_a_stage_assigns_to_changes_no_earlier_rate_and_no_step_size(lines):
    program = f"field u, v: f64[1D]; state a, b: f64; integrate heun {lines}; rate u = 1 }}"
    got = interpret(program, a=0, b=1, u=[0], v=[0])
    assert (got["a"], got["u"][0]) == (0.5, 1)


def test_only_the_first_stages_reductions_are_returned():
    got = interpret("field u: f64[1D]; integrate heun by 1 { reduce top: max = u; rate u = top }", u=[2])
    assert got | {"u": got["u"][0]} == {"u": 5, "top": 2}


def test_a_wall_that_reads_across_another_follows_it():
    program = """
        field u, v, a, b: f64[1D]; state t: f64 = 1
        boundary u: constant(v[1]); boundary v: constant(t)
        a = u[1]; t += 1; b = u[1]"""
    got = interpret(program, **{name: [0, 0] for name in "uvab"})
    assert (got["a"][1], got["b"][1]) == (1, 2)


@pytest.mark.parametrize("until", ["t >= 0.7", "t == 0.7"])
def test_the_limit_of_a_narrow_clock_is_rounded_as_in_the_program(until):
    kernel = sc.compile(
        "field u: f32[1D]; state t: f32 = 0; next t = min(t + 0.25, 0.7); u += t", "reference"
    )
    assert kernel.run(9, u=np.zeros(1, "f4"), until=until).steps == 3


def test_a_temp_like_a_field_has_its_borders():
    program = "field u, v: f64[1D]; boundary u: dirichlet(3); temp k like u; k = 2 * u; v = k[-1]"
    assert interpret(program, u=[1, 5], v=[0, 0])["v"].tolist() == [4, 2]


CLOCK = """
    field u: f64[1D]
    state t: f64 = 0
    state turns: i32 = 10
    reduce fastest: max = u
    let dt = 1 / fastest
    next u = u + dt + 0 * t
    next t = t + dt
    turns += 1"""


def test_states_live_across_steps_and_runs(machine):
    kernel, u = sc.compile(CLOCK, **machine.options), machine.put(np.ones(40))
    bound = kernel.bind(u=u, t=1)
    assert bound() == {"fastest": 1, "t": 2, "turns": 11}
    result = bound.run(1000, until="t > 5")
    assert (result.reached, result["t"], result["turns"]) == (True, machine.get(u)[0], 11 + result.steps)
    bound.set(turns=0)
    assert bound.run(6)["turns"] == 6
    # Each unbound call starts afresh.
    assert [kernel(u=u)["turns"] for _ in range(2)] == [11, 11]


def test_a_clock_lets_steps_share_a_pass(machine):
    program = """
        field u: f64[2D]
        state t: f64 = 0
        boundary u: dirichlet(t * t)
        t += 1 / 4 + step / 64
        next u = u + laplacian(u) / 8 + t"""
    u = np.random.default_rng(0).random((20, 33))
    got, expected = machine.run(program, 11, "depth=4", u=u), interpret(program, 11, u=u)
    np.testing.assert_array_equal(got.u, expected["u"])
    assert got.t == expected["t"] == 11 / 4 + 55 / 64


@pytest.mark.parametrize("border", ["none", "wrap"])
def test_lean_stages_give_the_same_bits(machine, border):
    program = f"""
        field u, v: f64[2D]
        boundary u, v: {border}
        integrate heun by 1/4 {{ rate u = v; rate v = laplacian(u) }}"""
    u, v = np.random.default_rng(0).random((2, 20, 33))
    got, expected = machine.run(program, 2, "fuse=on", u=u, v=v), interpret(program, 2, u=u, v=v)
    np.testing.assert_array_equal([got.u, got.v], [expected["u"], expected["v"]])


def test_a_checkpoint_has_the_states(tmp_path):
    program = CLOCK + "\nstate z: c64 = 1j; next z = z * (1 + 1j)"
    first, second = (sc.compile(program).bind(u=np.ones(4)) for _ in range(2))
    first.run(3)
    first.save_checkpoint(tmp_path)
    assert second.load_checkpoint(tmp_path) == 3
    assert second.run(2) == (result := first.run(2))
    assert result["z"] == 1j * (1 + 1j) ** 5


@pytest.mark.parametrize("steps", [1, 9])
def test_a_step_that_fails_leaves_the_states(machine, steps):
    program = "field u, table: f64[1D]; state k: i64 = 0; next u = table.at(k + i64(0 * u)); next k = k + 1"
    bound = sc.compile(program, **machine.options).bind(
        u=machine.put(np.ones(4)), table=machine.put(np.ones(3))
    )
    with pytest.raises(sc.ArgumentError, match="outside 'table'"):
        for _ in range(9):
            bound.run(steps)
    assert bound.run(0)["k"] == 3


def test_the_command_prints_states(run, tmp_path):
    (tmp_path / "clock.stencil").write_text(
        "field u: f32[1D] faces 0; state t: f64 = 0; u = t; next t = t + 1/2"
    )
    flags = ["--shape", "4", "--steps", "99", "--until", "t >= 2", "--set", "t=1", "--out", "u=u.npy"]
    assert run("stencilc", "run", "clock.stencil", *flags).stdout == "t = 2\n"
    assert np.load("u.npy").tolist() == [1.5] * 5
    assert "t: 1.5 agrees" in run("stencilc", "verify", "clock.stencil", "--steps", "3").stdout


def test_a_run_that_has_reached_its_time_is_resumed_as_finished(run, tmp_path):
    (tmp_path / "clock.stencil").write_text("field u: f64[1D]; state t = 0; u += t; t += 1")
    words = "stencilc run clock.stencil --shape 1 --steps 99 --target reference --out u=u.npy"
    words = [*words.split(), "--checkpoint", "kept", "--resume"]
    for end, total in [(3, 3), (3, 3), (4, 6)]:
        assert run(*words, "--set", "t=1", "--until", f"t >= {end}").stdout == f"t = {end}\n"
        assert np.load("u.npy").tolist() == [total]
    assert "the initial condition 't' has other values" in run(*words, "--set", "t=2", status=1).stderr


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("rate u = 1", "needs an 'integrate' block"),
        ("integrate rk5 by 1 { rate u = 1 }", "rk4"),
        ("integrate rk4 by 1 { u = 1 }", "gives nothing a rate"),
        ("integrate rk4 by 1 { rate u = 1; next u = 2 }", "cannot stand in"),
        ("integrate rk4 by 1 { rate u = 1 }; next u = u[1] / 2", "would not see the values .* gives 'u'"),
        ("integrate rk4 by 1 { rate u = 1 }; next u += 1", "would not see the values .* gives 'u'"),
        (
            "state t = 0; integrate rk4 by 1 { rate t = 1 }; next t *= 2",
            "would not see the values .* gives 't'",
        ),
        ("let f = -u; for half in 0..2 { integrate heun by 1 { rate u = f } }", "the let 'f' reads again"),
        ("boundary u: neumann(u^2); let old = u[1]; u = 0; u += old", "across a wall that depends on 'u'"),
        ("state t: f64 = 0; next t = u", "differs from cell to cell"),
        ("state t: f64[1D]; u = t", "one number"),
        ("state n: i32 = 0; next n = n + 0.5", "'n' is i32"),
        ("field k like u; k = u", "only a temp"),
        ("state t: f64 = 0; t = 1; next t = 2; u = t", "both plain and next"),
        ("state n: i32 = 1; next n = n + 1; over [n:] { u = 1 }", "state"),
    ],
)
def test_refusals(statements, message):
    with pytest.raises(sc.ProgramError, match=message):
        interpret("field u: f64[1D]\n" + statements, u=np.ones(4))


def test_the_new_words_are_still_names():
    program = """
        field state, rate, forward, faces, like, integrate: f64[1D]
        state = rate + forward; forward = faces; rate = like; integrate = 1"""
    names = [field.name for field in sc.Program(program).fields]
    assert interpret(program, **{name: [1] for name in names})["state"].tolist() == [2]


def test_the_builders_give_the_languages_program():
    u, t = sc.Field("u", "f64", 1), sc.state("t")
    built = sc.Program([sc.integrate("heun", 0.5, sc.rate(u, t), sc.rate(u, u, adds=True), sc.rate(t, 1))])
    assert built.states == ["t"]
    assert interpret(built.text, u=[0]) | {"u": 0} == {"u": 0, "t": 0.5}
    assert "rate u += u" in built.text
