from fractions import Fraction

import numpy as np
import pytest
import sympy

import stencilc as sc


def same(statements, text):
    assert sc.Program(statements).text == sc.Program(text).text


def test_builders_say_what_the_language_says():
    u, old, m = sc.fields("u, old, m: f32[2D]")
    alpha = sc.Param("alpha", "f32", 0.1)
    flux = sc.Let("flux", m * (u[1, 0] - u))
    same(
        [
            [sc.declare(each) for each in (u, old, m, alpha)],
            sc.boundary(u, "wrap", ("edge", sc.Constant(1.5))),
            sc.boundary(m, "edge"),
            flux,
            sc.next(
                u, sc.select((u > 0) & ~(old == 1), flux - flux[-1, 0], alpha * sc.laplacian(u, order=4))
            ),
            sc.next(old, sc.max(u, Fraction(1, 3)) ** 2 + sc.index(0) % 2 - sc.step // sc.extent(1)),
        ],
        """
        field u, old, m: f32[2D]
        param alpha: f32 = 0.1
        boundary u: wrap, (edge, constant(1.5))
        boundary m: edge
        let flux = m * (u[1,0] - u)
        next u = select(u > 0 and not (old == 1), flux - flux[-1,0], alpha * laplacian(u, order=4))
        next old = max(u, 1/3)^2 + index(0) % 2 - step // extent(1)
        """,
    )


def test_regions():
    u = sc.Field("u", "i32", 2)
    cells = sc.Field("cells", "i64", 1, components=2)
    a = np.zeros((4, 4), np.int32)
    sc.compile(
        [
            sc.ghost((1, 2), 1),
            sc.assign(u, 1),
            sc.over(np.s_[-1, : sc.Param("n", "i32")], sc.assign(u, 2), parity=0),
            sc.over(cells, sc.assign(u, 3)),
        ]
    )(u=a, n=4, cells=np.array([[0, 3]]))
    assert a.tolist() == [[0, 0, 0, 3], [0, 1, 1, 0], [0, 0, 0, 0], [0, 2, 0, 2]]


def test_a_field_like_an_array_and_the_periodic_copy():
    a = np.arange(50.0).reshape(5, 5, 2)
    kernel = sc.compile(sc.periodic_copy(sc.Field.like("a", a, 1), [(1, 0), (-1, 0), (1, 1)]))
    kernel(a=a)
    assert a[[0, 4], :, 0].tolist() == [[0, 32, 34, 36, 8], [40, 12, 14, 16, 12]]
    with pytest.raises(sc.ArgumentError, match="'a'"):
        kernel(a=np.zeros((6, 5, 2)))


def test_python_cannot_branch_on_an_expression():
    with pytest.raises(sc.ProgramError, match="select"):
        max(sc.Field("u", rank=1), 0)


def test_emit_and_passes(heat):
    assert 'extern "C"' in sc.emit(heat, entry="my_heat")
    assert "my_heat(" in sc.emit(heat, "cuda", entry="my_heat")
    assert "fma(" in sc.emit(heat, after="contract")


def test_a_sympy_derivation_carries_over():
    u, v = sc.fields("u, v: f64[1D]")
    h, dt, new = sympy.symbols("h dt new")
    [solved] = sympy.solve((new - u) / dt - (u[-1] - 2 * u + u[1]) / h**2, new)
    a, b = np.arange(6.0) ** 3, np.zeros(6)
    sc.compile(sc.assign(v, solved))(u=a, v=b, h=0.5, dt=0.25)
    assert np.allclose(b[1:-1], a[1:-1] + np.diff(a, 2))


def test_sympy_functions_subexpressions_and_derivatives():
    u, v = sc.fields("u, v: f64[1D]")
    x = sympy.sympify(u)
    energy = sympy.exp(-(x**2)) / sympy.sqrt(1 + x**2) + sympy.Piecewise((x**3, x > 1), (0, True))
    lets, [force] = sympy.cse(energy.diff(x))
    a, b = np.linspace(-2, 2, 9), np.zeros(9)
    sc.compile([lets, sympy.Eq(v, force, evaluate=False)])(u=a, v=b)
    assert np.allclose(b, [float(energy.diff(x).subs(x, value)) for value in a])
    with pytest.raises(sc.ProgramError, match="gamma"):
        sc.Program(sc.assign(v, sympy.gamma(x)))


def test_names_that_the_language_has():
    (u,) = sc.fields("u: f64[1D]")
    values = np.zeros(4)
    bound = sc.compile(sc.assign(u, sc.pi + sc.floor(sc.uniform(seed=1)))).bind(u=values)
    bound()
    assert values.tolist() == [np.pi] * 4
    assert bound.cost()[:2] == (4, 8)
    assert sc.periodic_copy(u, "all").text == sc.periodic_copy(u, [(-1,), (1,)]).text


def test_a_block_keeps_the_statements_that_it_was_given():
    (f,) = sc.fields("f(2): f64[1D]")
    blocks = [sc.over(np.s_[:], (sc.assign(f(q), c) for q in range(2)), parity=c) for c in range(2)]
    body = [sc.assign(f(0), 7)]
    blocks.append(sc.each(f, sc.if_(f(1) > 0, [], else_=body)))
    body.clear()
    for _ in range(2):
        values = np.full((2, 2), -1.0)
        sc.compile(blocks, "reference")(f=values)
        assert values.tolist() == [[7, 0], [1, 1]]


def test_the_periodic_copy_of_a_field_on_faces():
    (u,) = sc.fields("u: f64[2D] faces 0")
    values = np.pad([[1.0, 2], [3, 4], [5, 6], [1, 2]], 1)
    sc.compile(sc.periodic_copy(u), "reference")(u=values)
    assert values.T.tolist() == [[6, 2, 4, 6, 2, 4], [5, 1, 3, 5, 1, 3]] * 2
