"""`each` blocks, ordered blocks and scans, where they meet lets and walls."""

import numpy as np
import pytest

import stencilc as sc

U = np.arange(1.0, 5)


def test_a_let_in_a_block_has_no_value_at_other_indices(interpreter):
    with pytest.raises(sc.ProgramError, match="'a' belongs to one cell"):
        sc.Program("field u, v: f64[1D]; each i in u { let a = 2 * u; v = a.at(0) }")
    before = "field u, v: f64[1D]; let a = 2 * u; each i in u { let k = i64(u) % 4; v = a.at(k) }"
    assert interpreter.run(before, u=U, v=U).v.tolist() == [4, 6, 8, 2]


def test_the_walls_of_a_scan_stay_out_of_its_totals(interpreter):
    program = """
        field u: f64[1D]; field v: f64[1D] faces 0
        boundary u: constant; boundary v: dirichlet(7)
        v = scan(u[-1])"""
    assert interpreter.run(program, u=U, v=np.zeros(5)).v.tolist() == [7, 1, 3, 6, 7]


@pytest.mark.parametrize("mode", ["edge", "symmetric", "reflect", "wrap"])
@pytest.mark.parametrize("offset", [-4, -3, -2, -1, 1, 2, 5])
def test_a_let_keeps_what_it_read_across_a_border_in_its_own_plane(interpreter, mode, offset):
    program = f"""
        field u, v: f64[1D]; boundary v: {mode}
        forward 0 {{ let old = v[{offset}]; v = u; u = old }}"""
    for size in range(1, 5):
        u, v = U[:size].copy(), 10 * U[:size]
        got = interpreter.run(program, u=u, v=v)
        for i in range(size):
            u[i], v[i] = np.pad(v, 5, mode)[5 + i + offset], u[i]
        assert np.array_equal([got.u, got.v], [u, v])


def test_a_let_keeps_what_it_read_in_the_ghost_layers(interpreter):
    program = "field u, v: f64[1D]; ghost 1; forward 0 { over [:] { let old = v; v = u; u = old } }"
    got = interpreter.run(program, u=U, v=10 * U)
    assert np.array_equal([got.u, got.v], [10 * U, U])


@pytest.mark.parametrize("mode", ["wrap", "reflect"])
def test_a_complex_recurrence_on_one_plane_reads_both_old_parts(interpreter, mode):
    program = f"field z: c128[2D]; boundary z: {mode}; forward 0 {{ z = z[-1,0] * (1 + 2j) }}"
    z = np.arange(3.0)[None] + 1j
    assert np.array_equal(interpreter.run(program, z=z).z, z * (1 + 2j))
    assert "columns over" in str(sc.compile(program, "cpu").explain(shape=(64, 64)))


def test_a_complex_recurrence_starts_from_both_old_parts(any_machine):
    program = "field z: c128[2D]; boundary z: edge; forward 0 { z = z[-1,0] * (1 + 2j) }"
    z = np.arange(12).reshape(4, 3) + 1j
    assert np.array_equal(any_machine.run(program, z=z).z, np.outer(np.cumprod([1 + 2j] * 4), z[0]))


def test_a_let_of_an_ordered_block_ends_with_it():
    u, v = (sc.Field(name, "f64", 1) for name in "uv")
    old = sc.Let("old", 2 * u)
    with pytest.raises(sc.ProgramError, match="'old' ends with its"):
        sc.Program([sc.forward(0, [old, sc.assign(u, old)]), sc.assign(v, old)])


@pytest.mark.parametrize(
    ("faces", "near"),
    [("", [np.nan, 10, 13, 6, 9, np.nan]), ("faces 0", [np.nan, np.nan, 12, 7, np.nan, np.nan])],
)
def test_a_computed_index_beyond_a_walls_mirror_image_reads_nan(interpreter, faces, near):
    program = f"""
        field u: f64[1D] {faces}; field k: i64[1D]; field v: f64[1D]
        boundary u: (dirichlet(7), dirichlet(5))
        v = u.at(k)"""
    got = interpreter.run(program, u=U, k=np.array([-5, -4, -1, 4, 7, 8]), v=np.zeros(6))
    np.testing.assert_array_equal(got.v, near)
