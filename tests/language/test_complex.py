"""Complex programs against NumPy. The interpreter stands for all targets where only the formulas matter."""

import pickle

import numpy as np
import pytest

import stencilc as sc


def noise(shape, dtype=np.complex128, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(dtype)


def evaluate(formula, dtype, like, math="reproducible", **arrays):
    """`formula` at each cell of 1D arrays, through the printer."""
    arrays["out"] = np.zeros(len(like), dtype)
    fields = "".join(f"field {name}: {array.dtype}[1D]\n" for name, array in arrays.items())
    sc.compile(sc.Program(f"{fields}out = {formula}").text, "reference", math=math)(**arrays)
    return arrays["out"]


FORMULAS = [
    *("z + w", "z - x", "x - z", "-z", "z * w", "x * z", "z / w", "z / x", "x / z", "z / (2j * x)"),
    *("z / (1 - 2j)", "(1 + 2j)**3 / (3 - 1j) * x + 1e-3j", "z * k + k * 1j", "conj(z)", "complex(x, k)"),
    *("z**0", "z**2", "z**7", "z**-3", "z**0.5", "z**1.7", "z**w", "2**z", "x**1j", "sign(z)"),
    *("sqrt(z)", "sqrt(x + 0j)", "exp(z)", "exp(1j * x)", "log(z)"),
    *("sin(z)", "cos(z)", "tan(z)", "sinh(z)", "cosh(z)", "tanh(z)", "sin(1j * x)"),
    *(
        "real(z * w)",
        "imag(z * w)",
        "imag(x)",
        "abs(z)",
        "abs(z)**2",
        "abs(z)**3",
        "abs(z)**4",
        "abs(1j * x)",
    ),
    *("angle(z)", "angle(x)", "z == w", "z != w", "z == x", "select(x > 0, z, x)", "select(x > 0, 1j, 2)"),
]


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_arithmetic_is_numpys(dtype):
    z, w, x = noise(60, dtype), noise(60, dtype, 1), noise(60, dtype, 2).real.copy()
    w[:5], z[5:9] = z[:5], x[5:9]
    values = {"z": z, "w": w, "x": x, "k": np.arange(60, dtype=np.int16)}
    names = {**vars(np), "select": np.where, "complex": lambda a, b: a + 1j * b}
    wide = {name: array.astype(np.result_type(array, float)) for name, array in values.items()}
    for formula in FORMULAS:
        expected = eval(formula, names, wide)
        kind = {"c": dtype, "f": x.dtype, "b": bool}[expected.dtype.kind]
        error = np.abs(evaluate(formula, kind, z, **values) - expected.astype(complex))
        assert (error <= 12 * np.finfo(dtype).eps * np.maximum(np.abs(expected), 1)).all(), formula


def test_edge_values_are_numpys():
    edges = [0.0, -0.0, 1.0, -4.0, 1e-300, 1e300, np.inf, -np.inf, np.nan]
    z = np.array([complex(re, im) for re in edges for im in edges])
    for formula, kind in [("abs", float), ("isnan", bool), ("isinf", bool), ("isfinite", bool)]:
        np.testing.assert_allclose(evaluate(f"{formula}(z)", kind, z, z=z), getattr(np, formula)(z), 1e-15)
    z = z[np.isfinite(z)]
    np.testing.assert_allclose(evaluate("sqrt(z)", complex, z, z=z), np.sqrt(z), 1e-15)
    np.testing.assert_allclose(evaluate("z**1.5", complex, z[:1], z=z[:1]), [0])
    a, b = (part.ravel() for part in np.meshgrid(z, z))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(
            evaluate("a / b", complex, a, "exact", a=a, b=b).view(float), (a / b).view(float)
        )


def test_exact_mode_has_the_stated_product_and_numpys_quotient():
    z, w = noise(500), noise(500, seed=1)
    product = evaluate("z * w", complex, z, "exact", z=z, w=w)
    assert (product.real == z.real * w.real - z.imag * w.imag).all()
    assert (product.imag == z.real * w.imag + z.imag * w.real).all()
    assert (evaluate("z / w", complex, z, "exact", z=z, w=w) == z / w).all()
    assert sc.Program("field z: c64[1D]; z = sqrt(z) / abs(z) + z^3 * sign(z)").is_exact


def test_a_wide_real_operand_widens_both_parts():
    z, x = noise(50, np.complex64), noise(50).real.copy()
    np.testing.assert_allclose(evaluate("(z + x) * z", complex, z, z=z, x=x), (z + x) * z, 1e-14)


def test_known_zero_parts_cost_nothing():
    def operations(text, **arrays):
        return sc.compile(text, "reference").bind(**arrays).cost().operations_per_cell

    z, x = noise(9), np.zeros(9)
    assert operations(
        "field z: c128[1D]; field v: [1D]; param h = 2; let i = 1j / h\nnext z = z + i * (z[1] - v * z)",
        z=z,
        v=x,
    ) == operations(
        "field a, b, v: [1D]; param h = 2; let i = 1 / h\n"
        "next a = a - i * (b[1] - v * b); next b = b + i * (a[1] - v * a)",
        a=x.copy(),
        b=x.copy(),
        v=x,
    )


def test_a_step_with_temps_sums_and_parameters(any_machine):
    program = """
        field z, f(2): c64[2D]; field v: f32[2D]; field p: c64[1D] along 1; temp t: c64[2D]
        param k: c64 = 1 - 0.5j; param g: c64; param w(3): c64
        boundary z, t: wrap
        t = k * laplacian(z) + correlate(z, w, axes=1) + correlate(v + 0 * z, [0, 1j, 0], axes=0)
        f(0) = f(1) * f(0) * p
        reduce total: sum = conj(z) * t
        reduce count: sum = 1 + 1j * v
        next z = z + g * diff(t, axis=0) + imag(count) / 1000
        over [2:4, :] { next z *= 2j }
    """
    z, f, v = (
        noise((7, 37), np.complex64),
        noise((7, 37, 2), np.complex64, 1),
        noise((7, 37)).real.astype("f4"),
    )
    p, w = noise(37, np.complex64, 2), np.array([1j, 2, 3 - 1j])
    got = any_machine.run(program, z=z, f=f, v=v, p=p, g=0.25j, w=sc.Table(w))

    def at(x, *offset):
        return np.roll(x, [-each for each in offset], (0, 1))

    t = (1 - 0.5j) * (at(z, 1, 0) + at(z, -1, 0) + at(z, 0, 1) + at(z, 0, -1) - 4 * z) + 1j * v
    t = t + w[0] * at(z, 0, -1) + w[1] * z + w[2] * at(z, 0, 1)
    after = z + 0.25j * (at(t, 1, 0) - at(t, -1, 0)) / 2 + v.sum() / 1000
    after[2:4] *= 2j
    np.testing.assert_allclose(got.z, after, atol=1e-5)
    np.testing.assert_allclose(got.f, np.stack([f[..., 0] * f[..., 1] * p, f[..., 1]], -1), atol=1e-5)
    assert got.total == pytest.approx(np.vdot(z, t), rel=1e-5)
    assert got.count == pytest.approx(v.size + 1j * v.sum(dtype=float))


@pytest.mark.parametrize(
    ("border", "pad"),
    [
        ("constant(2)", lambda end, k: 2),
        ("constant(1 - 3j)", lambda end, k: 1 - 3j),
        ("constant(k)", lambda end, k: k),
        ("dirichlet(0)", lambda end, k: -end),
        ("dirichlet(r)", lambda end, k: 6 - end),
        ("dirichlet(k)", lambda end, k: 2 * k - end),
        ("neumann(2j)", lambda end, k: end + 2j),
    ],
)
def test_borders_have_a_value_for_each_part(interpreter, border, pad):
    z, k = noise(6), 0.5 + 4j
    got = interpreter.run(
        f"field z, y: c128[1D]; param k: c128; param r = 3; boundary z: {border}\ny = z[-1] + 1j * z[1]",
        z=z,
        y=z,
        k=k,
    )
    padded = np.array([pad(z[0], k), *z, pad(z[-1], k)])
    np.testing.assert_allclose(got.y, padded[:-2] + 1j * padded[2:], 1e-14)


def test_corners_are_those_of_a_real_field(interpreter):
    z = noise((3, 4))
    text = "field z, y: {}[2D]; boundary z: (constant({}), dirichlet({})), (constant(0), constant({}))\n"
    text += "y = z[1,1] + 2 * z[-1,1] + 4 * z[-1,-1] + 8 * z[1,-1]"
    got = interpreter.run(text.format("c128", "1 + 2j", "3 + 4j", "5 + 6j"), z=z, y=z).y
    for part, values in [(np.real, (1, 3, 5)), (np.imag, (2, 4, 6))]:
        assert (part(got) == interpreter.run(text.format("f64", *values), z=part(z), y=part(z)).y).all()


def test_blocks_scans_and_transfers(interpreter):
    program = """
        field z, y, s, fine: c128[1D]; field c: c128[1D]; field n: i32[1D]
        each i in z {
          var x = 0j
          var last[2]: c128 = 1
          let turned = 1j * z
          for k in 0..n { x = x * x / 4 + turned; last.at(k % 2) = last.at(k % 2) * x }
          y.at(i) = y.at(i) * x + last.at(0)
        }
        s = scan(1j * s)
        fine = (1 + 2j) * fine + prolongation(c)
    """
    z, n, c = noise(5), np.arange(5, dtype="i4"), noise(3)
    got = interpreter.run(program, z=z, y=z, s=z, n=n, fine=z, c=c)
    for i in range(5):
        x, last = 0, [1, 1]
        for k in range(i):
            x = x * x / 4 + 1j * z[i]
            last[k % 2] *= x
        assert got.y[i] == pytest.approx(z[i] * x + last[0])
    np.testing.assert_allclose(got.s, np.cumsum(1j * z))
    np.testing.assert_allclose(got.fine, (1 + 2j) * z + np.interp(np.arange(5) / 2, range(3), c))


def test_sources_receivers_and_movies(any_machine):
    program = """
        field z: c128[1D]; field source, plain_source, receivers: f64[1D]
        field wavelet, traces, movie: c128[2D]; field plain: f64[1D]
        boundary z: wrap
        record(traces, 2j * z, at=receivers)
        record(movie, z, every=2)
        next z = 0.5j * z[-1]
        inject(z, wavelet, at=source, scale=1 + 2j)
        inject(z, plain, at=plain_source, scale=1j)
    """
    z, wavelet, plain = noise(40), noise((6, 1), seed=1), np.arange(6.0)
    arrays = {"traces": np.zeros((6, 2), complex), "movie": np.zeros((3, 40), complex), "wavelet": wavelet}
    points = {"source": np.array([3.25]), "plain_source": np.array([7.0]), "receivers": np.array([4.5, 9])}
    schedule = "" if any_machine.target == "reference" else "depth=2"
    got = any_machine.run(program, 6, schedule, z=z, plain=plain, **arrays, **points)
    for step in range(6):
        np.testing.assert_allclose(got.traces[step], 2j * np.interp([4.5, 9], range(40), z))
        if step % 2 == 0:
            np.testing.assert_allclose(got.movie[step // 2], z)
        z = 0.5j * np.roll(z, 1)
        z[3:5] += np.array([0.75, 0.25]) * wavelet[step] * (1 + 2j)
        z[7] += 1j * plain[step]
    np.testing.assert_allclose(got.z, z)


def test_arrays_are_used_in_place_however_they_lie():
    kernel = sc.compile("field z: c64[2D]; param k: c64; z *= k", "reference")
    whole = noise((6, 8), np.complex64)
    for cut in (lambda x: x, lambda x: x.T, lambda x: x[::2, ::-3]):
        expected = whole.copy()
        cut(expected)[...] *= 2j
        kernel(z=cut(whole), k=np.complex64(2j))
        assert (whole == expected).all()
    fixed = sc.Field.like("z", whole[:, ::2])
    sc.compile(sc.assign(fixed, 3j), "reference")(z=whole[:, ::2])
    assert (whole[:, ::2] == 3j).all() and (whole[:, 1::2] == expected[:, 1::2]).all()


def test_a_bound_kernel_takes_new_values_and_keeps_checkpoints(tmp_path):
    kernel = sc.compile(
        "field z, y: c64[1D]; param k: c64 = 1j; param w(2): c128; z = k * z + w(1) * y", "reference"
    )
    z, y = noise(5, np.complex64), np.ones(5, np.complex64)
    start, other = z.copy(), z.copy()
    bound = kernel.bind(z=other, y=y, w=[0, 2j])
    bound.set(k=2 - 1j)
    bound.set(z=z)
    bound()
    np.testing.assert_allclose(z, (2 - 1j) * start + 2j, 1e-6)
    bound.save_checkpoint(tmp_path)
    assert (np.load(next(tmp_path.glob("*/z.npy"))) == z).all()
    assert kernel.bind(z=other, y=y, k=2 - 1j, w=[0, 2j]).load_checkpoint(tmp_path) == 1
    assert (other == z).all()
    with pytest.raises(sc.ArgumentError, match="the parameter 'k'"):
        kernel.bind(z=other, y=y, k=2 + 1j, w=[0, 2j]).load_checkpoint(tmp_path)


def test_the_builders_make_the_program_that_the_language_makes():
    z, k = sc.Field("z", np.complex64, 1), sc.Param("k", "c64", 1 - 2j)
    built = sc.Program(sc.assign(z, np.complex64(0.5j) * z.conj() + k * sc.complex(z.imag, sc.c64(z).real)))
    text = "field z: c64[1D]\nparam k: c64 = 1.0 - 2.0j\n"
    text += "z = 0.5j * conj(z) + k * complex(imag(z), real(c64(z)))\n"
    assert built.text == sc.Program(text).text == pickle.loads(pickle.dumps(built)).text == text
    assert repr(sc.as_expr(1j) / 3 * z) == "complex(0.0, 1/3) * z"


def test_sympy_knows_which_fields_are_complex():
    sympy = pytest.importorskip("sympy")
    z, y = sc.fields("z, y: c128[1D]")
    x = sc.Field("x", "f64", 1)
    assert sympy.conjugate(sympy.sympify(x * 1j)) == -1.0 * sympy.I * sympy.sympify(x)
    value = (
        sympy.exp(sympy.I * x) * sympy.conjugate(z) + sympy.im(z) - sympy.arg(z) * sympy.sympify(z.real + 2j)
    )
    a, b, out = noise(5), np.arange(5.0), noise(5)
    sc.compile(sc.assign(y, value), "reference")(z=a, x=b, y=out)
    np.testing.assert_allclose(out, np.exp(1j * b) * a.conj() + a.imag - np.angle(a) * (a.real + 2j))


def test_a_stencils_adjoint_is_its_conjugate_transpose():
    stencil = sc.Stencil([1j, 2, 3 - 1j], mode="reflect", target="reference")
    x, y = noise(9), noise(9, seed=1)
    np.testing.assert_allclose(stencil(x)[1:-1], 1j * x[:-2] + 2 * x[1:-1] + (3 - 1j) * x[2:])
    assert np.vdot(y, stencil(x)) == pytest.approx(np.vdot(stencil.adjoint(y), x))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("x = z < 1", "2:7: error: '<' takes real numbers, not complex ones, which have no order"),
        ("z = min(z, 1)", "min takes real numbers"),
        ("z = clamp(z, 0, 1)", "clamp takes real numbers"),
        ("z = z % 2", "'%' takes real numbers"),
        ("z = floor(z)", "floor takes real numbers"),
        ("z = erf(2j)", "erf takes real numbers"),
        ("x = f32(z)", "f32 takes real numbers"),
        ("z = complex(z, 1)", "complex takes real numbers"),
        ("x = 1j * x", "'x' is real, but the value is complex"),
        ("x = select(z, 1, 2)", "not a complex number"),
        ("x = x.at(z)", "an index must be an integer, not a complex number"),
        ("reduce top: max = z", "a reduction by max takes real numbers"),
        ("z = scan(z, op=product)", "a scan by product takes real numbers"),
        ("each i in z { var a = 0; a = z }", "declare it as 'var a: c128'"),
        ("each i in z { if z { x = 1 } }", "not a complex number"),
        ("param k = 1j; z = k", "'k' is real, but its default is complex"),
        ("boundary x: constant(1j); x = 1", "'x' is f32, so its border cannot be 1.0j"),
        ("field at: f64[1D]; inject(x, z, at=at)", "'x' is real, but the series 'z' is complex"),
        ("field f(2): c64[1D]; z = f", "'f' has components; say which one is read"),
        ("z = z[1]", "is a race"),
        ("z = 2i * z", "the j of an imaginary one"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(line, cause):
    with pytest.raises(sc.ProgramError) as error:
        sc.Program("field z: c64[1D]; field x: f32[1D]\n" + line)
    assert cause in str(error.value)


def test_arguments_of_the_wrong_kind_are_refused():
    kernel = sc.compile("field z: c64[1D]; param r = 1; reduce s: sum = z * r", "reference")
    z = noise(4, np.complex64)
    for arguments, cause in [
        ({"z": z.view("f4").reshape(4, 2)}, "'z' is c64, but its array is f32"),
        ({"z": z.reshape(2, 2)}, r"has rank 1, but its array has shape \(2, 2\)"),
        ({"z": z, "r": 1j}, r"'r' is real, so it cannot be 0\+1j"),
        ({"z": z, "until": "s < 1"}, "complex numbers have no order"),
    ]:
        with pytest.raises(sc.ArgumentError, match=cause):
            kernel(**arguments)
    with pytest.raises(sc.ArgumentError, match="keys are complex"):
        sc.arrays.argsort(z)


def test_a_reduction_needs_an_array_for_its_cells():
    for kind in ("f32", "c64"):
        with pytest.raises(sc.ProgramError, match="reads only temps that meet no field"):
            sc.Program(f"field z: {kind}[1D]; temp t: {kind}[1D]; t = index(0); z = 1; reduce s: sum = t")


def test_the_array_functions(machine):
    z, where = noise(300), {"context": machine.context}
    there = machine.put(z)
    assert (machine.get(sc.arrays.full([3], 1 - 2j, "c64", machine.target, **where)) == 1 - 2j).all()
    assert sc.arrays.sum(there, **where) == pytest.approx(z.sum())
    np.testing.assert_allclose(machine.get(sc.arrays.scan(there, **where)), z.cumsum())
    assert (machine.get(sc.arrays.take(there, machine.put(np.array([7, 2])), **where)) == z[[7, 2]]).all()


@pytest.mark.parametrize(
    ("kind", "lines"),
    [
        ("c64", "next z = 0.5j * laplacian(z) + x"),
        ("c128", "over [1:, 3:-2] { z *= 1j * x; reduce total: sum = z }"),
        ("c64", "z[1,-1] = 2j * x"),
        ("f32", "next z(1) = z[1,0](0) + z[0,-1](1)"),
    ],
)
def test_a_single_step_moves_pairs_in_words(machine, interpreter, kind, lines):
    text = (
        f"field z{'(2)' * (kind == 'f32')}: {kind}[2D]; field x: f32[2D]; boundary z: wrap, reflect\n{lines}"
    )
    z = noise((70, 260), "c16" if kind == "c128" else "c8")
    arrays = {"z": z.view("f4").reshape(70, 260, 2) if kind == "f32" else z, "x": z.real.astype("f4")}
    assert (machine.run(text, **arrays).z == interpreter.run(text, **arrays).z).all()
