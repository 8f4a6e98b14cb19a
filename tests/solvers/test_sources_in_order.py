"""A source acts at its place in the program, although `next` values get it only at the end of the step."""

import numpy as np
import pytest

import stencilc as sc

FIELDS = "field u, m, wavelet, at: f64[1D]; field cells: i64[1D]; state t: f64 = 3\n"


def arguments(at=1.0):
    return {
        "u": np.zeros(4),
        "m": np.full(4, 3.0),
        "wavelet": np.ones(2),
        "at": np.array([at]),
        "cells": np.array([3, 1]),
    }


@pytest.mark.parametrize(
    "statements",
    [
        "next u = u; inject(u, wavelet, at=at, scale=m); m *= 2",
        "next u = u; inject(u, wavelet, at=at, scale=m); next m = 2 * m",
        "next u = u; inject(u, wavelet, at=at, scale=t); t *= 2",
        "next u = u; let k = t; inject(u, wavelet, at=at, scale=k); t *= 2",
        "temp k like u; k = m; next u = u; inject(u, wavelet, at=at, scale=k); k *= 2; m = k",
        "boundary m: constant(t); next u = u; inject(u, wavelet, at=at, scale=m[3]); t *= 2",
        "integrate euler by 1 { rate u = 0 }; inject(u, wavelet, at=at, scale=t); t *= 2",
        "boundary u: dirichlet(t); inject(u, wavelet, at=at, scale=t); t *= 2",
    ],
)
def test_a_scale_has_the_values_at_its_place(interpreter, statements):
    assert interpreter.run(FIELDS + statements, 2, **arguments()).u.tolist() == [0, 3 + 6, 0, 0]


def test_such_a_scale_on_a_machine_and_in_a_gradient(machine):
    program = FIELDS + "next u = u; inject(u, wavelet, at=at, scale=m); inject(u, wavelet, at=at, scale=t)"
    program += "; m *= 2; t *= 2"
    assert machine.run(program, 2, **arguments()).u.tolist() == [0, 18, 0, 0]
    found = sc.compile(program, "reference").vjp(2, arguments(), ["m", "t"])[1](u=np.ones(4))
    assert (found["m"].tolist(), found["t"]) == ([0, 3, 0, 0], 3)


@pytest.mark.parametrize("order", ["{}; v *= 2", "v *= 2; {}", "{}; next v = 2 * v"])
def test_a_scale_keeps_its_own_ghost_layers(interpreter, order):
    program = FIELDS + "field v, w: f64[1D]; next u = u[-1] + u[1]; "
    program += order.format("inject(u, wavelet, at=at, scale=v * w)") + "; w += 1"
    given = arguments() | {"v": np.ones(4), "w": np.ones(4)}
    got = interpreter.run(program, **given)
    assert got.v.tolist() == got.w.tolist() == [2] * 4
    assert got.u.tolist() == [0, 2 if order.startswith("v") else 1, 0, 0]
    found = sc.compile(program, "reference").vjp(1, given, ["v"])[1](u=np.ones(4), v=np.ones(4))
    assert found["v"].tolist() == [2, 2 + got.u[1], 2, 2]


def test_a_scale_does_not_become_staggered(interpreter):
    program = FIELDS + "field v: f64[1D]; field f: f64[1D] faces 0; next u = f[1] - f; "
    program += "inject(u, wavelet, at=at, scale=v); v = m[1]"
    got = interpreter.run(program, v=np.ones(4), f=np.zeros(5), **arguments())
    assert (got.u.tolist(), got.v.tolist()) == ([0, 1, 0, 0], [1, 3, 3, 1])


@pytest.mark.parametrize("change", ["wavelet *= 2", "next wavelet = 2 * wavelet"])
def test_a_series_that_changes_meanwhile_is_refused(change):
    with pytest.raises(sc.ProgramError, match="the series 'wavelet' has changed"):
        sc.Program(FIELDS + "next u = u; inject(u, wavelet, at=at); " + change)


@pytest.mark.parametrize(
    "later",
    [
        "over [1] { next u = 0 }",
        "over [:2] { next u *= m }",
        "over [:] parity 1 { next u = 0 }",
        "over cells { next u = 0 }",
        "boundary u: wrap; over [3] { next u[2] = 0 }",
    ],
)
@pytest.mark.parametrize(
    "start", ["next u = u; inject(u, wavelet, at=at); ", "inject(u, wavelet, at=at); next u = u; "]
)
def test_a_later_statement_may_not_replace_or_scale_a_source(interpreter, start, later):
    program = FIELDS + start + later
    assert interpreter.run(program, **arguments(2.0)).u.tolist() == [0, 0, 1, 0]
    with pytest.raises(sc.ArgumentError, match=r"a point of 'at' has added .* in cell \(1\)"):
        interpreter.run(program, **arguments(1.5))


@pytest.mark.parametrize(
    "statements",
    [
        "next u = u; inject(u, wavelet, at=at); next u += m",
        "inject(u, wavelet, at=at); next u = m",
        "over [0] { next u = 0 }; inject(u, wavelet, at=at); next u = m",
    ],
)
def test_other_later_statements_keep_it(interpreter, statements):
    assert interpreter.run(FIELDS + statements, **arguments()).u.tolist() == [3, 4, 3, 3]


def test_a_draw_at_a_point_is_that_of_its_cell(interpreter):
    program = """
        field u, noise, heard: f64[2D]; field wavelet: f64[1D]; field at(2): f64[1D]
        noise = uniform(1)
        inject(u, wavelet, at=at, scale=uniform(1))
        record(heard, u + uniform(1), at=at)"""
    zeros, at = np.zeros((2, 2)), np.array([[1.0, 0], [1, 1]])
    got = interpreter.run(program, u=zeros, noise=zeros, heard=zeros, wavelet=np.ones(1), at=at)
    assert got.u[1].tolist() == got.noise[1].tolist() == (got.heard[0] / 2).tolist()
