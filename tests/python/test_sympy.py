"""What SymPy sees of sums, lets, shifts and casts."""

import copy

import numpy as np
import pytest
import sympy

import stencilc as sc

u, v = sc.fields("u, v: f64[1D]")
h = sc.Param("h", "f64")
S = sympy.sympify


@pytest.mark.parametrize(
    ("expression", "by", "derivative"),
    [
        (sc.laplacian(u) + u**2, u, 2 * S(u) - 2),
        (sc.laplacian(u, order=4), u[1], sympy.Rational(4, 3)),
        (sc.laplacian(u * v, spacing=h), u, -2 * S(v) / S(h) ** 2),
        (sc.diff(u, spacing=h), h, (S(u[-1]) - S(u[1])) / (2 * S(h) ** 2)),
        (sc.correlate(u, [h, 0, 3]), h, S(u[-1])),
        (sc.Let("g", u**2) * u, u, 3 * S(u) ** 2),
        ((h * u[-1] * v)[1], u, S(h) * S(v[1])),
        (sc.Let("flux", u[1] - u)[-1], u, 1),
        ((sc.index(0) * u)[2], u[2], S(sc.index(0)) + 2),
        (sc.f32(u) ** 2, u, 2 * S(sc.f32(u))),
        (sc.laplacian((v > 0) * u), u, sympy.Piecewise((-2, S(v) > 0), (0, True))),
    ],
)
def test_derivatives_see_every_access(expression, by, derivative):
    assert sympy.simplify(sympy.diff(expression, by) - derivative) == 0


def test_a_derivative_that_sympy_cannot_take_is_an_error():
    with pytest.raises(sc.ProgramError, match="derivative"):
        sc.Program(sc.assign(v, sympy.diff(sc.trunc(2 * u), u)))


def test_the_way_there_and_back_keeps_the_values():
    inner = sc.uniform(3) + u.at(sc.index(0) // 2) + sc.i32(u > 4) * sc.round(u / 3) + sc.step * h
    expression = sc.laplacian(sc.Let("g", inner), spacing=h)[1]
    results = []
    for value in expression, copy.deepcopy(S(expression)):
        out = np.zeros(9)
        sc.compile([sc.ghost(2), sc.assign(v, value)], "reference")(u=np.arange(9.0), v=out, h=0.5)
        results.append(out)
    assert results[0].any()
    assert np.allclose(*results)


def test_fields_that_print_alike_stay_apart():
    assert S(sc.Field("u", "f64", 1)) == S(u) != S(sc.Field("u", "f32", 1))


def test_a_let_whose_field_is_overwritten_cannot_be_written_out():
    old, a = sc.Let("old", u), sympy.Symbol("a")
    sc.Program([old, sc.assign(u, a * old), sc.assign(v, old + u)])
    with pytest.raises(sc.ProgramError, match=r"'old'.*'u'"):
        sc.Program([old, sc.assign(u, 0), sc.assign(v, a * old)])
    kept, out = sympy.Symbol("old"), np.zeros(2)
    program = [sc.assign(kept, u), sc.assign(u, 0), sc.assign(v, a * kept)]
    sc.compile(program, "reference")(u=np.ones(2), v=out, a=3)
    assert out.tolist() == [3, 3]


def test_a_derivative_along_an_axis_is_pointed_to_our_differences():
    with pytest.raises(sc.ProgramError, match=r"Derivative\(u, x\).*sc\.diff\(u, axis"):
        sc.Program(sc.assign(v, sympy.Derivative(u, sympy.Symbol("x"))))


def test_an_offset_after_a_symbol_is_pointed_to_our_form():
    a = sympy.Symbol("a")
    for expression in a * u, u * a + v, (a * u) ** 2, sympy.sin(u), S(u):
        with pytest.raises(sc.ProgramError, match=r"takes no offset.*sc\.Let"):
            expression[1]
    assert "(a * u)" in sc.Program(sc.assign(v, sc.Let("g", a * u)[1])).text.replace("u * a", "a * u")
    # SymPy's own expressions are as they were.
    with pytest.raises(TypeError, match="'Mul' object is not subscriptable"):
        (2 * a)[1]
    assert not sympy.utilities.iterables.iterable(a * u) and np.array([a * u, 2 * a]).shape == (2,)


def test_quotients_are_exact_where_they_are_rounded_or_compared(interpreter):
    k = np.arange(-100, 100)
    i = S(sc.index(0)) - 100
    for value, expected in [
        (i // 49, k // 49),
        (sympy.ceiling((i + 1) / 5), -(-(k + 1) // 5)),
        (sympy.Piecewise((1, i / 49 >= 1), (0, True)), k >= 49),
        (S(sc.i32(sc.index(0) / 49)), (k + 100) // 49),
    ]:
        assert np.array_equal(interpreter.run(sc.assign(v, value), v=np.zeros(200)).v, expected)


@pytest.mark.parametrize("count", [1, 2])
def test_a_bound_counts_from_the_end_only_if_it_is_negated(interpreter, count):
    n = sympy.Symbol("n", integer=True)
    program = [sc.over(np.s_[: n - 1], sc.assign(v, 1)), sc.over(np.s_[-n:], sc.assign(v, 2))]
    expected = np.zeros(4)
    expected[: count - 1], expected[-count:] = 1, 2
    assert np.array_equal(interpreter.run(program, v=np.zeros(4), n=count).v, expected)


def test_accesses_that_print_alike_stay_apart():
    [k] = sc.fields("k: i32[1D]")
    [faces] = sc.fields("u: f64[1D] faces 0")
    long = sum(k + i for i in range(400))
    assert S(u) != S(faces)
    assert S(u.at(sc.Let("old", k))) != S(u.at(k))
    assert S(u.at(long)) != S(u.at(long + 1))


def test_transfers_pass_through_sympy(interpreter):
    value = sympy.Symbol("a") * sc.prolongation(u)
    program = [sc.boundary(u, "edge"), sc.assign(v, value)]
    assert interpreter.run(program, u=np.array([0.0, 2]), v=np.zeros(3), a=2).v.tolist() == [0, 2, 4]


def test_tests_for_nan_pass_through_sympy(interpreter):
    a = sympy.Symbol("a")
    value = a * sc.select(u != u, 1, 0) + a * sc.select(u == u, 0, 2) + a * sc.select(~(u >= 0), 4, 0)
    got = interpreter.run(sc.assign(v, value), u=np.array([np.nan, -1, 1]), v=np.zeros(3), a=1)
    assert got.v.tolist() == [7, 4, 0]


K, J = np.array([2_000_000_000, -70_000, 3], "i4"), np.array([1_999_999_999, 90_000, -5], "i4")


@pytest.mark.parametrize("dtype", ["i32", "i64"])
@pytest.mark.parametrize(
    ("formula", "rewrite"),
    [
        (lambda z, k, j: z * k * k, S),
        (lambda z, k, j: z * k * j * 7, S),
        (lambda z, k, j: (z * k) ** 3, S),
        (lambda z, k, j: z / k / k + z / k / j, S),
        (lambda z, k, j: k / 2 * k + k / j * k, S),
        (lambda z, k, j: z + k + j, S),
        (lambda z, k, j: abs(2.0 * k * j) + z, S),
        (lambda z, k, j: (2.0 * k * k * j * j) ** 0.5 + z, S),
        (lambda z, k, j: z * k + z * j, sympy.factor),
        (lambda z, k, j: z * k * k * k + z * j, sympy.factor),
    ],
)
def test_integers_that_sympy_regroups_do_not_wrap(interpreter, dtype, formula, rewrite):
    k, j = sc.fields(f"k, j: {dtype}[1D]")
    [z] = sc.fields("z: f64[1D]")
    program = [sc.declare(j), sc.declare(z), sc.assign(v, rewrite(formula(S(z), S(k), S(j))))]
    got = interpreter.run(program, v=np.zeros(3), z=np.full(3, 0.5), k=K.astype(k.dtype), j=J.astype(j.dtype))
    np.testing.assert_allclose(got.v, formula(0.5, K.astype(float), J.astype(float)), rtol=1e-14)


def test_integers_that_sympy_takes_out_of_a_float_expression_do_not_wrap(interpreter):
    k, j = sc.fields("k, j: i32[1D]")
    a, n, own = sympy.Symbol("a"), sc.Param("n", "i32"), sc.Var("own", k)
    square = K.astype(float) ** 2
    shared, [value] = sympy.cse(a * k * k + sympy.Abs(a * k * k) * u)
    assert shared[0][1] == S(k) ** 2
    for program, expected in [
        (sc.assign(v, a * n * n), 2e10),
        (sc.assign(v, sympy.diff(a * k * k, a)), square),
        (sc.next(v, sympy.diff(a * k * k + a, a)), square + 1),
        (sc.assign(v, sympy.diff(sympy.Piecewise((a * k * k, S(j) > 0), (0, True)), a)), square * (J > 0)),
        (sc.assign(v, sympy.floor(S(k) / 3 * k)), np.floor(square / 3)),
        (sc.each(v, own, sc.assign(v, a * own * own)), 2 * square),
        ([shared, sc.assign(k, 0), sc.assign(v, value)], 4 * square),
        ([sc.assign(*shared[0]), sc.assign(v, value)], 4 * square),
    ]:
        unused = [*map(sc.declare, (k, j, u, n)), sc.declare(sc.Param("a"))]
        got = interpreter.run([unused, program], k=K, j=J, u=np.ones(3), v=np.zeros(3), a=2, n=100_000)
        np.testing.assert_allclose(got.v, expected, rtol=1e-15)


def test_integers_stay_exact_in_sums_and_wrap_where_they_stay_integers(interpreter):
    k, j, m = sc.fields("k, j, m: i32[1D]")
    [x] = sc.fields("x: f32[1D]")
    a = sympy.Symbol("a")
    wrapped = (K * K).astype("f4")
    for value, expected in [
        (a * (k * k - j * j), (K.astype("i8") ** 2 - J.astype("i8") ** 2).astype("f4")),
        (a + k - j, (K - J + 1).astype("f4")),
        (a * sc.i32(k * k), wrapped),
    ]:
        program = [sc.declare(j), sc.assign(x, value), sc.assign(m, S(k) * k)]
        got = interpreter.run(program, k=K, j=J, m=K, x=wrapped, a=1)
        assert np.array_equal(got.x, expected) and np.array_equal(got.m, K * K)
