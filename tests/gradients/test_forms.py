"""Each form of the language has the right derivatives: both modes agree, and so do finite differences."""

import numpy as np
import pytest

import stencilc as sc


def noise(rng, like):
    value = rng.random(np.shape(like)) + (1j * rng.random(np.shape(like)) if np.iscomplexobj(like) else 0)
    return value.astype(like.dtype) if np.ndim(like) else value.item()


def arguments_for(program, shape, **given):
    rng = np.random.default_rng(0)
    made = {
        field.name: noise(rng, np.empty(field.shape_on(shape), field.dtype)) + 0.5
        for field in program.fields
        if field.name not in given
    }
    return made | given


def dot(a, b):
    return sum(np.vdot(a[name], b[name]).real for name in b)


def check_derivatives(text, shape, wrt, steps=4, target="reference", **given):
    program = sc.Program(text)
    kernel, rng = sc.compile(program, target), np.random.default_rng(1)
    arguments = arguments_for(program, shape, **given)
    tangents = {name: noise(rng, arguments[name]) for name in wrt.split()}

    def outputs_at(distance):
        moved = {name: np.copy(value) if np.ndim(value) else value for name, value in arguments.items()}
        moved |= {name: arguments[name] + distance * tangent for name, tangent in tangents.items()}
        return moved | kernel.run(steps, moved, first_step=1)

    outputs, changes = kernel.jvp(steps, arguments, tangents, first_step=1)
    cotangents = {name: noise(rng, change) for name, change in changes.items()}
    along = dot(cotangents, changes)
    above, below = (dot(outputs_at(distance), cotangents) for distance in (1e-6, -1e-6))
    np.testing.assert_allclose(along, (above - below) / 2e-6, rtol=2e-6)

    again, pull = kernel.vjp(steps, arguments, wrt.split(), first_step=1)
    np.testing.assert_allclose(dot(pull(cotangents), tangents), along, rtol=1e-11)
    plain = outputs_at(0)
    for name, value in again.items():
        np.testing.assert_array_equal(value, plain[name])
        np.testing.assert_array_equal(outputs[name], plain[name])
    adjoint = program.adjoint(wrt.split())
    assert {field.name for field in sc.Program(adjoint.text).fields} == {
        field.name for field in adjoint.fields
    }


GRID = "field u, v, m: f64[2D]; param k = 0.3\n"
POINTS = np.array([[1.5, 2.25], [3, 4], [3.5, 4.5]])
SERIES = np.random.default_rng(2).random((6, 3))


def check(statements, wrt="u v m k", shape=(6, 7), **given):
    check_derivatives(GRID + statements, shape, wrt, **{"k": 0.3, **given})


@pytest.mark.parametrize(
    "statements",
    [
        "next u = 2 * u - v + k * m * laplacian(u); next v = u",
        "u += k * (v[1,0] - v) * m; v += k * (u - u[-1,0]) / m; ghost 1",
        "let old = u[0,1]; u = v * m; v = old * u + k; ghost 1",
        "temp t: f64[2D]; t = u * u[1,0] * m; next u = u + k * (t - t[-1,1]); v = t[0,-1]",
        (
            "temp t: f64[2D]; t = u * m; over [0, :] { t = k * v }; over [1:-1, 1:] { v = "
            "sin(t[-1,0] * t[1,-1]) }"
        ),
        (
            "over [1:-1, 1:-1] parity 0 { u = laplacian(u) * m / 8 }; over [1:-1, 1:-1] "
            "parity 1 { u += k * u[0,1] }"
        ),
        "next u = u * v; over [1::2, -2:] { next u += k * m * u[-1,0] }; over [0, :] { next v = u }",
        "param n: i32 = 2; over [n:-1, -n:] { u = u * m + v * k }",
        "boundary u: wrap; boundary v: wrap, edge; next u[1,-1] = u * m; v[1,1] = k * u^2; ghost 0",
        "next u = u * sin(step * k) + m * index(1) / extent(0) + v * uniform(3)",
        "reduce a: sum = u * m; reduce b: max = v * u; v = v * a / 40 + k * u / b",
        "over [:2, 1:3] { reduce a: product = u * k; reduce b: min = m }; u = u + a * b * v",
        "integrate rk4 by k / 4 { rate u = m * laplacian(v) * u; rate v = -u }",
        "u = tridiagonal(k * v, 3 + m, -v[1,0] / 4, u * u, axis=1)",
        "boundary u: wrap; next u = tridiagonal(k, 3 + m, v / 4, u * u, axis=0)",
        "forward 0 { u = sin(u[-1,1]) * m + k * u[1,0] * v; v = v * u + v[-1,0] / 4 }; ghost 1",
        (
            "boundary u: reflect, edge; backward 0 { u = u[1,0] * u[-2,0] * m / 4; over "
            "[2:4, :] { v += k * u[0,1] } }"
        ),
        "next u = u.at(i64(v * 3) % 6, index(1)) * m + k * u.at(2, 3)",
    ],
)
def test_statements(statements):
    check(statements)


@pytest.mark.parametrize("wrt", ["m", "m k"])
@pytest.mark.parametrize(
    "statements",
    [
        "next u = 2 * u - v + k * m * laplacian(u); next v = u",
        "next u = 2 * u - v + k * m * laplacian(u); next v = u; boundary u: wrap",
        "next u = u + m[1,0] * (u[1,0] - u) - k * m * (u - u[-1,0]) * v; ghost (1, 1), 0",
        "next u = u + m * k * (u[-2,0] - u[0,1]) - v; next v = u; ghost (2, 0), (0, 1)",
        "u += k * (v[1,0] - v) * m; v += k * (u - u[-1,0]) / m; ghost 1",
        "temp t: f64[2D]; t = u * u[1,0] * m; next u = u + k * (t - t[-1,1]); v = t[0,-1]",
        "next u = u * v[0,1] * m; over [0, :] { next u = k * m * u }; reduce top: max = u * m",
    ],
)
def test_adjoints_that_leave_out_the_first_values(statements, wrt):
    check(statements, wrt)


def test_a_parameter_of_a_line_with_ghost_cells():
    check_derivatives("field u, m: f64[1D]; param k; next u = u + k * m * laplacian(u)", (7,), "m k", k=0.3)


WALLS = [
    "wrap",
    "edge",
    "reflect",
    "symmetric",
    "constant(k)",
    "(wrap, edge)",
    "dirichlet(k * v)",
    "(neumann(m), robin(1, 2, k))",
]


@pytest.mark.parametrize("wall", WALLS)
@pytest.mark.parametrize(
    "statements",
    [
        "next u = u[1,-2] * u[-1,0] / 4 + m * u[2,1] + k * v",
        "temp t: f64[2D]; t = u[1,0] * u / 4; next u = t[-1,1] - k * t[1,0] * m + v",
        "next u = laplacian(u, order=8) * m / 8 + u[3,-3] * k + v",
    ],
)
def test_borders(wall, statements):
    check(f"boundary u: {wall}; {statements}", steps=2)


@pytest.mark.parametrize("wall", ["wrap", "edge", "reflect", "symmetric"])
def test_axes_that_are_shorter_than_the_stencil(wall):
    check(f"boundary u: {wall}; next u = u[3,-2] * m + k * u[-4,1] * v", shape=(2, 1), steps=2)


def test_every_function():
    functions = (
        "sqrt cbrt exp exp2 expm1 log log2 log10 log1p erf erfc sin cos tan asin acos "
        "atan sinh cosh tanh asinh atanh abs"
    )
    terms = [f"{name}(u / 2)" for name in functions.split()] + [
        "acosh(u + 1)",
        "u^m",
        "u^2.5",
        "u % (m / 3)",
        "floor(u)",
    ]
    terms += [f"{name}(u, m - 1)" for name in ("min", "max", "hypot", "atan2", "copysign", "fmin")] + [
        "fma(u, m, k)",
        "clamp(u, k, m)",
    ]
    check("v = " + " + ".join(f"{i + 1} * {term}" for i, term in enumerate(terms)), steps=1)


def test_states():
    check(
        "state t, s: f64 = 1; reduce top: max = u; boundary u: dirichlet(t); t = t * k + s"
        "\nnext u = u + m * laplacian(u) / top / 8 + v * t; next s = s / top + u.at(1, 2)",
        "u v m k t s",
        t=0.5,
        s=0.25,
    )


@pytest.mark.parametrize("wrt", ["m a p wavelet", "m a wavelet"])
def test_a_batch_of_shots_with_a_layer_and_shared_receivers(wrt):
    check_derivatives(
        """field u, old: f64[3D]; field m: f64[2D] along 1, 2; field a: f64[1D] along 2
        field p, q: f64[3D] within [:, :, 1:4]
        field sources(2): f64[2D]; field receivers(2): f64[1D]; field wavelet: f64[1D]; field traces: f64[3D]
        ghost 0, 1, 1
        record(traces, u, at=receivers)
        p = p / 2 + a * diff(u, axis=2)
        q = q / 3 + a * diff(p, axis=2)
        next u = u - old + m * (laplacian(u, axes=(1, 2)) + diff(p, axis=2) + q)
        next old = u
        inject(u, wavelet, at=sources, scale=m)""",
        (2, 6, 7),
        wrt,
        sources=POINTS[:2, None],
        receivers=POINTS,
        wavelet=SERIES[:, 0],
        traces=np.zeros((6, 2, 3)),
    )


def test_profiles_tables_and_strips():
    check(
        """field dz: f64[1D] along 1; field eps: f64[1D]; field kind: i32[2D]
            field psi: f64[2D] within [-3:, :]
        param w(3); boundary dz: edge; boundary u: edge
        psi = psi * k + dz[0,1] * (u[1,0] - u)
        next u = w(0) * u + w(2) * (psi - psi[-1,0]) * m + eps.at(kind) * v""",
        "u v m k dz eps psi w",
        eps=np.arange(1.0, 5),
        kind=np.arange(42, dtype=np.int32).reshape(6, 7) % 4,
        w=np.array([0.5, 2, 0.25]),
    )


@pytest.mark.parametrize(
    "statements",
    [
        "next u = u * v; inject(u, wavelet, at=points, scale=m^2); record(traces, u, at=points)",
        (
            "u = u * v; inject(u, wavelet, at=points, scale=k * v * m[1,0]); record(traces, "
            "u * u[0,1], at=points)"
        ),
        "boundary u: wrap; next u = u[1,0] * m + wavelet.at(step, 1); record(traces, u * k, at=points)",
    ],
)
@pytest.mark.parametrize("wrt", ["u v m k wavelet", "m wavelet"])
def test_sources_and_receivers(statements, wrt):
    declarations = "field wavelet, traces: f64[2D]; field points(2): f64[1D]\n"
    check(declarations + statements, wrt, wavelet=SERIES, traces=0 * SERIES, points=POINTS)


@pytest.mark.parametrize(
    "statements",
    [
        "next u = u + m * laplacian(u); record(traces, u, at=points)",
        "v = m * laplacian(u); u += k * v; inject(u, wavelet, at=points, scale=m)",
        "v = m * laplacian(u); u += k * v; inject(u, traces, at=points)",
    ],
)
def test_points_in_the_ghost_layers(statements):
    declarations = "field wavelet, traces: f64[2D]; field points(2): f64[1D]\n"
    points = np.array([[0.5, 2.25], [0, 4], [4.5, 5.5]])
    check(declarations + statements, "m", wavelet=SERIES, traces=SERIES, points=points)


@pytest.mark.parametrize("every", [1, 2])
def test_movies_lists_and_shared_series(every):
    check(
        f"""field movie: f64[3D]; field wavelet: f64[1D]; field points(2): f64[1D]; field cells(2): i32[1D]
        inject(u, wavelet, at=points); record(movie, u[1,0] * m, every={every})
            over cells {{ u = u * v + k }}""",
        "u v m k wavelet",
        movie=np.zeros((5, 6, 7)),
        wavelet=SERIES[:, 0].copy(),
        points=POINTS,
        cells=np.array([[1, 2], [5, 0]], np.int32),
    )


@pytest.mark.parametrize(
    "walls", ["", "boundary p: wrap; boundary u: wrap", "boundary p: neumann(k); boundary u: dirichlet(k)"]
)
def test_staggered_fields(walls):
    program = f"""field p, m: f64[2D]; field u: f64[2D] faces 0; param k; {walls}
        u -= k * (p - p[-1,0]) * u; p -= m * (u[1,0] - u); reduce energy: sum = u^2"""
    check_derivatives(program, (5, 4), "p u m k", k=0.3)


def test_complex_fields_and_components():
    program = """field z, f(2): c128[1D]; field a: f64[1D]; param k: c128; state s: c128
        boundary z: dirichlet(k)
        next z = z + 0.1j * (laplacian(z) + a * abs(z)^2 * z) * s; f(0) = conj(f(1)) * exp(k * z) / 4
        reduce total: sum = z * f(0); next s = s * k"""
    check_derivatives(program, (7,), "z f a k s", k=0.3 + 0.2j, s=1j)


def test_two_grids():
    program = "field fine, coarse: f64[1D]; boundary fine: edge; boundary coarse: edge"
    program += "\ncoarse = restriction(fine^2); fine += prolongation(coarse) / 4"
    check_derivatives(program, (9,), "fine", steps=2, coarse=np.zeros(5))


def test_a_strip_that_reads_across_a_border_that_wraps():
    check_derivatives(
        """field u: f64[2D]; field psi: f64[2D] within [-3:, :]; boundary u: wrap
        next psi = psi / 2 + u[2,0] * u[0,1]
        next u = u + psi / 4""",
        (8, 5),
        "u psi",
    )


def test_a_field_that_meets_the_others_only_at_points():
    program = """field wavelet: f64[2D]; field points(2): f64[1D]
        next u = u + laplacian(u) * m; {}; inject(u, wavelet, at=points, scale=v)"""
    for statement in "over [:, :] { v *= k }", "v *= k":
        check(program.format(statement), wavelet=SERIES, points=POINTS)
    check(
        """field traces: f64[2D]; field points(2): f64[1D]; field w: f64[2D] faces 0
        next u = u[1,0] * k; w += m[-1,0] * w / 9; v *= k; record(traces, u * v * m, at=points)""",
        "u v w m k",
        traces=0 * SERIES,
        points=POINTS,
    )


@pytest.mark.parametrize(
    ("statements", "wrt"),
    [
        ("psi = psi / 2 + u", "psi"),
        ("next psi = psi * psi[1,0] / 2 + u", "psi"),
        ("psi = k * psi + u; next u = u + laplacian(u) / 8", "psi k"),
        ("reduce total: sum = psi^2 + u", "psi"),
    ],
)
def test_a_strip_whose_adjoint_meets_no_field_of_the_grid(statements, wrt):
    check("field psi: f64[2D] within [-3:, :]\n" + statements, wrt)


def test_a_strip_that_asks_where_it_begins():
    check(
        """field psi: f64[2D] within [-3:, :]
        psi = psi / 2 + u * (index(0) - psi.origin(0)) / psi.extent(0)
        next u = (u + psi) / 2""",
        "u psi",
    )


@pytest.mark.parametrize(
    "statements",
    [
        "t = 0; forward 0 { t = t[-1,0] / 2 + u }; over [:, :] { v += t[1,0] * u }",
        "t = 1; t = tridiagonal(-1, 4, -1, u, axis=0); over [:, :] { v += t[-1,0] * u }",
        "boundary u: edge; t = u; forward 0 { t = t[-1,0] / 2 + u }; v += t",
    ],
)
def test_an_ordered_temp_needs_a_border_to_be_read_beyond_the_grid(statements):
    with pytest.raises(sc.ProgramError, match="'t' of an ordered block, which is read beyond the grid"):
        check("temp t: f64[2D]; " + statements, "u")
    check("temp t: f64[2D]; boundary t: constant; " + statements, "u")


def test_a_parameter_alone_in_a_recording_and_in_a_strip():
    program = """field traces: f64[2D]; field points(2): f64[1D]; field psi: f64[2D] within [-3:, :]
        record(traces, u + k, at=points); psi = v + k"""
    kernel = sc.compile(GRID + program, "reference")
    arguments = arguments_for(kernel.program, (6, 7), traces=0 * SERIES, points=POINTS)
    changes = kernel.jvp(6, arguments, {"k": 1})[1]
    assert (changes["traces"] == 1).all() and (changes["psi"] == 1).all()


def test_a_table_that_no_cell_reads_has_a_gradient_of_zero():
    kernel = sc.compile("field u, table: [1D]; u *= table.at(index(0) % 2)", "reference")
    pull = kernel.vjp(1, {"u": np.ones(0), "table": np.ones(2)}, "table")[1]
    assert pull(u=np.ones(0))["table"].tolist() == [0, 0]


@pytest.mark.parametrize(
    "statements",
    [
        "boundary u: neumann(0); next u = tridiagonal(k, 4, k, u + m * laplacian(u, order=8), axis=1)",
        "next u = tridiagonal(k, 4 + m, k, u + k * diff(u, axis=0), axis=1); record(traces, u, at=points)",
        "forward 0 { u = u[-1,0] * u * m[0,1] / 4 }; inject(u, traces, at=points)",
    ],
)
def test_columns_with_wide_mirrors_or_with_ghost_columns_and_points(statements):
    declarations = "field traces: f64[2D]; field points(2): f64[1D]\n"
    check(declarations + statements, "u m", steps=2, traces=SERIES, points=POINTS)


def test_a_complex_cyclic_solve_with_its_many_tapes():
    program = """field z: c128[1D]; field v: f64[1D]; param k; boundary z: wrap
        next z = tridiagonal(-1j * k, 1 + 1j * v * abs(z)^2, -1j * k, z + 1j * k * laplacian(z), axis=0)"""
    check_derivatives(program, (4,), "z v k", steps=1, k=0.3)


def test_a_wall_that_reads_its_own_faces():
    program = """field u: f64[2D] faces 0; boundary u: dirichlet(1), neumann(-u^2 / 4)
        next u = u + laplacian(u) / 8"""
    check_derivatives(program, (3, 4), "u", steps=2)


@pytest.mark.parametrize("function", ["abs(z)", "sign(z)", "angle(z)", "sqrt(z)", "log(z)", "z^0.3", "z^p"])
def test_complex_functions_on_the_axes_and_the_diagonals(function):
    z = np.array([2, 2j, -2j, 1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])
    check_derivatives(f"field z, w: c128[1D]; param p; w = {function}", (7,), "z p", steps=1, z=z, p=0.0)


def test_a_complex_root_on_its_cut_and_a_power_of_zero():
    kernel = sc.compile("field z, w: c128[1D]; param p = 1; w = sqrt(z - 4) + z^p", "reference")
    z = np.array([0, complex(0, -0.0)])
    outputs, changes = kernel.jvp(1, {"z": z, "w": z}, {"z": np.full(2, 1j)})
    assert outputs["w"].tolist() == [2j, -2j]
    assert changes["w"].tolist() == [0.25 + 1j, -0.25 + 1j]


def test_an_angle_of_integers_and_of_tiny_numbers():
    program = "field u, v: f64[1D]; field n: u32[1D]; v = atan2(n, u) + atan2(u / 1e200, 1e-200)"
    check_derivatives(program, (2,), "u", steps=1, n=np.array([1, 100000], "u4"))


def test_a_temp_of_the_coarse_grid_whose_tangent_meets_no_field():
    program = """field fine, coarse: f64[1D]; temp t: f64[1D]; boundary fine: edge; boundary t: edge
        t = restriction(fine^2) + coarse; fine += prolongation(t) / 4"""
    check_derivatives(program, (9,), "fine", steps=2, coarse=np.ones(5))


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("temp t: [1D]; boundary t: wrap; t = u + k * index(0); part = t[-1]", [5, 0, 1]),
        ("temp t: [1D]; t = u + k * extent(0); part = t", [6, 6, 6]),
        ("field end: [1D] within [-3:]; end = u + k * index(0); reduce total: sum = end; part = total", 12),
    ],
)
def test_a_tangent_lies_where_its_value_does(statements, expected):
    kernel = sc.compile(
        f"field part: [3]; field u: [6]; param k = 1; {statements}; part += 0.5 * u", "reference"
    )
    arguments = {field.name: np.ones(6 if field.name == "u" else 3) for field in kernel.program.fields}
    assert np.all(kernel.jvp(1, arguments, {"k": 1})[1]["part"] == expected)


@pytest.mark.parametrize(
    "statements",
    [
        "u = u * m; inject(u, w, at=p, scale=m * k)",
        "next u = u * m; inject(u, w, at=p, scale=m); m = m * k",
        "inject(u, w, at=p); m = m * u",
        "state t: f64 = 0; boundary m: dirichlet(t + u); integrate heun by k { rate m = m * u; rate t = k }",
    ],
)
def test_the_faces_on_a_wall(statements):
    text = "field u, m: f64[1D] faces 0; field p, w: f64[1D]; param k = 0.3; boundary u: dirichlet(k); "
    points = {"p": np.array([0.25, 3.5]), "w": SERIES[:, 0].copy()}
    check_derivatives(text + statements, (4,), "u m w k", steps=2, k=0.3, **points)


def test_index_across_a_seam():
    text = "field u, p: f64[1D]; field r: f64[2D]; boundary u: wrap; record(r, u * index(0), at=p)"
    check_derivatives(text, (4,), "u", steps=1, p=np.array([3.5]), r=np.zeros((2, 1)))


@pytest.mark.parametrize("shape", [(0, 2), (0, 0)])
def test_the_lone_face_of_an_axis_with_no_cells(shape):
    check_derivatives("field u: f64[2D] faces 0, 1; boundary u: wrap; next u = u[1,0]^2", shape, "u")


@pytest.mark.parametrize(
    ("statements", "shape"),
    [
        ("ghost 2; forward 0 { u = sin(u[-1,0] * v) * m }", (6, 1)),
        ("temp t: f64[2D]; t = m * u; forward 0 { t = sin(m * t[-1,0]); u = u * t[-2,0] }", (1, 3)),
        ("temp t: f64[2D]; forward 0 { t = sin(m * t[-1,0]); u = sin(u * v) }", (3, 3)),
    ],
)
def test_a_tape_with_no_cells(statements, shape):
    check(statements, "u v m", shape)


def test_no_steps_leave_a_repeated_face_its_own_derivative():
    check_derivatives("field u: f64[1D] faces 0; boundary u: wrap; next u = u[1]^2", (3,), "u", steps=0)


@pytest.mark.parametrize(
    "statements",
    [
        "reduce late: sum = index(0) * wavelet^2; u *= late / 9",
        "boundary wavelet: (edge, constant(1)); u *= wavelet.at(step - 2) + wavelet.at(step + 4)",
    ],
)
def test_a_wavelet_that_is_read_in_other_ways_too(statements):
    program = "field wavelet: f64[1D]; field points(2): f64[1D]; inject(u, wavelet, at=points, scale=m)\n"
    check(program + statements, "u m wavelet", steps=3, wavelet=SERIES[:, 0].copy(), points=POINTS)


def test_wavelets_of_shots_that_share_their_sources():
    program = "field u, wavelet: f64[3D]; field points(2): f64[1D]; u *= u; inject(u, wavelet, at=points)"
    check_derivatives(program, (2, 6, 7), "wavelet", steps=2, wavelet=SERIES.reshape(3, 2, 3), points=POINTS)


@pytest.mark.parametrize("statement", ["record(movie, v * u)", "movie /= 2", "reduce total: sum = movie"])
def test_a_recording_that_another_statement_uses_is_refused(statement):
    program = sc.Program(f"{GRID}field movie: f64[3D]; record(movie, u); {statement}")
    with pytest.raises(sc.ProgramError, match="'movie', which is recorded"):
        program.adjoint(["u"])


def test_the_tangent_of_a_var_that_starts_from_a_number():
    program = "field x, y: f64[1D]; each i in y { var a = 0.0; for k in 0..i { a += x.at(k)^2 }; y = a }"
    x = np.arange(1.0, 5)
    changes = sc.compile(program, "reference").jvp(1, {"x": x, "y": x}, {"x": np.ones(4)})[1]
    assert changes["y"].tolist() == [0, 2, 6, 12]
