"""Arithmetic at the ends of its types, against NumPy and Python's integers."""

import numpy as np
import pytest

import stencilc as sc


@pytest.mark.parametrize(("name", "dtype"), [("f32", "f4"), ("f64", "f8")])
def test_floats_divide_as_in_numpy(any_machine, name, dtype):
    values = [1, -1, 0.1, -0.1, 0.3, 7.7, 0, -0.0, 1e-4, 25]
    a, b = (grid.ravel() for grid in np.array(np.meshgrid(values, [*values, np.inf, -np.inf]), dtype))
    got = any_machine.run(f"field a, b, q, r: {name}[1D]; q = a // b; r = a % b", a=a, b=b, q=a, r=a)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal([got.q, got.r], np.divmod(a, b))


@pytest.mark.parametrize(("value", "expected"), [("-1.5 // 0", -np.inf), ("1 % 0.0", np.nan), ("1 // 0", 0)])
def test_numbers_divide_by_zero_as_cells_do(interpreter, value, expected):
    np.testing.assert_array_equal(interpreter.run(f"field v: f64[1D]; v = {value}", v=np.ones(1)).v, expected)


def test_shifts_lose_no_bits(any_machine):
    program = """
        field n, one, narrow, right, far, mask: i64[1D]
        one = shift_left(1, n); narrow = shift_left(u8(n), i32(n % 50)); right = shift_right(i32(8), n)
        far = shift_right(i32(n), 2^32) + bool(u8(256))
        each i in n { mask = 0; for k in 30..41 { mask += shift_left(1, k) } }
        reduce least: min = shift_right(-n, u64(1))"""
    counts = [1, 31, 40, 2**32 + 1]
    n = np.array(counts)
    got = any_machine.run(program, **dict.fromkeys(["n", "one", "narrow", "right", "far", "mask"], n))
    assert got.one.tolist() == [2, 2**31, 2**40, 0]
    assert got.narrow.tolist() == [k % 256 << k % 50 for k in counts]
    assert (got.right.tolist(), got.far.tolist()) == ([4, 0, 0, 0], [0] * 4)
    assert (got.mask.tolist(), got.least) == ([2**41 - 2**30] * 4, -(2**31) - 1)


def test_a_var_counts_on_from_a_condition(interpreter):
    program = "field u, v: f64[1D]; each i in u { var n = u > 0; n += u > 1; v = n }"
    assert interpreter.run(program, u=np.arange(3.0), v=np.zeros(3)).v.tolist() == [0, 1, 2]


def test_the_power_of_an_integer_spacing_does_not_wrap(interpreter):
    program = sc.Program("field u, v: f64[1D]; param h: i32; v = laplacian(u, spacing=h)")
    for form in program, program.text:
        got = interpreter.run(form, u=np.array([0, 1e10, 0]), v=np.zeros(3), h=100_000)
        assert got.v[1] == pytest.approx(-2)


@pytest.mark.parametrize("value", ["abs({})", "-{}", "{} // -1"])
def test_the_least_i32_is_widened_before_its_sign_changes(interpreter, value):
    program = "field n: bool[1D]; field v: i64[1D]; v = " + value.format("bit_not(2147483647 * n)")
    assert interpreter.run(program, n=np.ones(1, bool), v=np.zeros(1, "i8")).v[0] == 2**31
