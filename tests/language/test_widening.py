"""Arithmetic on narrow integers does not overflow at 32 bits."""

import numpy as np
import pytest

import stencilc as sc

U = np.array([60000, 65535, 3], "u2")
WIDE = U.astype("i8")


def test_narrow_integers_widen(any_machine):
    program = """
        field u: u16[1D]; field v, in_let, in_var: f64[1D]; field bits: i64[1D]; field back: u16[1D]
        field asked: f64[1D]; field large: bool[1D]
        v = u * u
        reduce total: sum = u^2 - correlate(u, [-40000])
        bits = shift_left(u, 16); back = u * u // 65535; large = u * u > 9
        asked = i32(u) * i32(u)
        each i in u { let a = u; var b = u; in_let = a * a; in_var = b * b }"""
    types = dict.fromkeys(["v", "in_let", "in_var", "asked"], "f8") | {
        "bits": "i8",
        "back": "u2",
        "large": "?",
    }
    got = any_machine.run(program, u=U, **{name: np.zeros(3, kind) for name, kind in types.items()})
    assert got.v.tolist() == got.in_let.tolist() == got.in_var.tolist() == (WIDE**2).tolist()
    assert got.total == (WIDE**2 + 40000 * WIDE).sum()
    assert np.array_equal([got.bits, got.back, got.large], [WIDE << 16, WIDE**2 // 65535, WIDE > 3])
    assert np.array_equal(got.asked, U.astype("i4") ** 2)


@pytest.mark.parametrize("value", ["a * a * a + u", "b * b - a", "30000 * u"])
def test_what_fits_stays_in_32_bits(value):
    fields = "field a: u8[1D]; field b: i16[1D]; field u: u16[1D]; field v: f32[1D]"
    assert "i64(" not in sc.emit(f"{fields}; v = {value}", after="types")
