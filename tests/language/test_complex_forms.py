"""Complex fields in integrators, states, walls, solves, ordered blocks and writes at offsets."""

import numpy as np
import pytest

import stencilc as sc

PARTS = np.random.default_rng(0).normal(size=(2, 5, 9))
A, B, C, D, Z = PARTS[0] + 1j * PARTS[1]


def test_a_runge_kutta_step_with_a_complex_state_wall_and_step(interpreter):
    program = """
        field z: c128[1D]
        state phase: c128 = 1j
        param h: c128
        boundary z: (dirichlet(phase * (1 + index(-1))), neumann(0.5j))
        integrate heun by h { rate z = 1j * laplacian(z) - abs(z)^2 * z; rate phase = 2j * phase }"""

    def slope(z, phase):
        return 1j * np.diff(np.r_[2 * phase - z[0], z, z[-1] + 0.5j], 2) - abs(z) ** 2 * z

    z, phase, h = Z, 1j, 0.02 - 0.01j
    for _ in range(3):
        first = slope(z, phase)
        z = z + h / 2 * (first + slope(z + h * first, phase * (1 + 2j * h)))
        phase *= 1 + 2j * h - 2 * h**2
    got = interpreter.run(sc.Program(program).text, 3, z=Z, h=h)
    np.testing.assert_allclose(got.z, z, 1e-13)
    assert got.phase == pytest.approx(phase)


def test_a_state_takes_a_complex_sum_and_keeps_it_in_a_checkpoint(tmp_path):
    text = "field z: c128[1D]; state s: c128 = 1; reduce total: sum = z; next s = s * total; z *= 1j"
    kernel = sc.compile(text, "reference")
    first = kernel.bind(z=Z.copy(), s=2j)
    first.run(1)
    first.save_checkpoint(tmp_path)
    second = kernel.bind(z=Z.copy(), s=2j)
    second.load_checkpoint(tmp_path)
    assert second.run(1)["s"] == pytest.approx(2j * Z.sum() * 1j * Z.sum())


def test_a_temp_like_a_complex_field_has_its_walls(interpreter):
    text = "field z, y, g: c128[1D]; boundary z: (robin(1, 2, 1j), constant(g)); temp k like z\n"
    got = interpreter.run(text + "k = 1j * z; y = k[-1] + k[1]", z=Z, y=Z, g=A)
    k = 1j * Z
    real = "field z, y: f64[1D]; boundary z: robin(1, 2, {}); y = z[-1]"
    low = [interpreter.run(real.format(n), z=part, y=part).y[0] for n, part in enumerate([k.real, k.imag])]
    padded = np.r_[complex(*low), k, A[-1]]
    np.testing.assert_allclose(got.y, padded[:-2] + padded[2:])


@pytest.mark.parametrize("wraps", [False, True])
def test_a_solve_is_the_dense_one(interpreter, wraps):
    text = (
        f"field a, b, c, x: c128[1D]; {'boundary x: wrap;' * wraps} x = tridiagonal(a, b + 5j, c, x, axis=-1)"
    )
    matrix = np.diag(B + 5j) + np.diag(A[1:], -1) + np.diag(C[:-1], 1)
    matrix[0, -1], matrix[-1, 0] = A[0] * wraps, C[-1] * wraps
    np.testing.assert_allclose(interpreter.run(text, a=A, b=B, c=C, x=D).x, np.linalg.solve(matrix, D))


def test_an_ordered_block_reads_both_parts_of_the_plane_before(interpreter):
    z = Z.copy()
    for i in range(1, 9):
        z[i] = z[i] * z[i - 1] / 2
    np.testing.assert_allclose(interpreter.run("field z: c128[1D]; forward -1 { z *= z[-1] / 2 }", z=Z).z, z)


def test_faces(interpreter):
    text = (
        "field z: c128[1D]; field flux: c128[1D] faces -1; boundary z: constant(2j); flux = 1j * (z - z[-1])"
    )
    got = interpreter.run(text, z=Z, flux=np.zeros(10, complex))
    np.testing.assert_allclose(got.flux, 1j * np.diff(np.r_[2j, Z, 2j]))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("z[1] = z[1] * a", Z * np.roll(A, 1)),
        ("next z[1] = z * a", np.roll(Z * A, 1)),
        ("z[-1] *= a", Z * np.roll(A, -1)),
    ],
)
def test_writes_at_offsets(interpreter, line, expected):
    got = interpreter.run("field z, a: c128[1D]; boundary z: wrap\n" + line, z=Z, a=A)
    np.testing.assert_allclose(got.z, expected)


@pytest.mark.parametrize(
    "statements",
    [
        "field z: c128[1D] faces 0; z = z / 2 + {} * p[-1]",
        "field z: c128[1D]; forward 0 {{ z = z / 2 + {} * p[-1] }}",
    ],
)
@pytest.mark.parametrize("factor", [1, 1j])
def test_both_parts_leave_out_a_cell_that_one_cannot_compute(interpreter, statements, factor):
    p = A.real[:-1] if "faces" in statements else A.real
    got = interpreter.run("field p: f64[1D]; " + statements.format(factor), z=Z, p=p)
    np.testing.assert_array_equal(got.z, np.r_[Z[0], Z[1:] / 2 + factor * A.real[:-1]])


@pytest.mark.parametrize("factor", [1, 1j])
def test_both_parts_of_a_snapshot_have_one_rim(interpreter, factor):
    program = (
        f"field z: c128[1D]; field p: f64[1D]; field movie: c128[2D]; record(movie, z + {factor} * p[1])"
    )
    got = interpreter.run(program, z=Z, p=A.real, movie=B[None])
    np.testing.assert_array_equal(got.movie[0], np.r_[Z[:-1] + factor * A.real[1:], B[-1]])
