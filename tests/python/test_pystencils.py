"""pystencils' rules as they are, against pystencils' own results. The last test repeats them in version 1."""

import os
import pickle
import sys

import numpy as np
import pystencils as ps
import pytest
import sympy
from pystencils import TypedSymbol

import stencilc as sc

OLD = ps.__version__.startswith("1.")
if OLD:
    from pystencils import astnodes, bit_masks, fast_approximation, integer_functions
    from pystencils.typing import CastFunc as cast

    by_bit = bit_masks.flag_cond
else:
    from pystencils.sympyextensions import astnodes, bit_masks, fast_approximation, integer_functions

    cast, by_bit = ps.tcast, bit_masks.bit_conditional
only_old = pytest.mark.skipif(not OLD, reason="pystencils 2 has no such thing")
only_new = pytest.mark.skipif(OLD, reason="pystencils 1 has no such thing")

Assignment = ps.Assignment
src, dst = ps.fields("src, dst: double[2D]")
a, b = sympy.symbols("a, b")


def noise(*shape, dtype="f8", order="C"):
    return np.random.default_rng(len(shape)).uniform(-9, 9, shape).astype(dtype, order=order)


def copies(arguments):
    return {name: np.copy(value) if np.ndim(value) else value for name, value in arguments.items()}


def ours(rule, **arguments):
    arguments = copies(arguments)
    return arguments | sc.compile(rule, "reference")(**arguments)


def theirs(rule, options=None, **arguments):
    arguments = copies(arguments)
    # Its usual -Ofast would make the whole process flush subnormal numbers. Version 1 runs apart.
    jit = {} if OLD else {"jit": ps.jit.CpuJit(ps.jit.cpu.CompilerInfo.get_default(optlevel="1"))}
    ps.create_kernel(rule, **jit, **options or {}).compile()(**arguments)
    return arguments


def check(rule, **arguments):
    got, expected = ours(rule, **arguments), theirs(rule, **arguments)
    for name in arguments:
        np.testing.assert_allclose(got[name], expected[name], rtol=1e-13, atol=1e-13, err_msg=name)


def test_a_rule_with_all_kinds_of_terms():
    n, x = TypedSymbol("n", "int64"), TypedSymbol("x", "float64")
    whole, tensor, narrow = (
        ps.fields("whole(6): int64[2D]"),
        ps.fields("t(2, 3): double[2D]"),
        ps.fields("narrow: float32[2D]"),
    )
    k, fixed = (
        ps.fields("k: int64[2D]"),
        ps.Field.create_fixed_size("table", (5, 1), field_type=ps.FieldType.CUSTOM, dtype="float64"),
    )
    integers = integer_functions
    rule = ps.AssignmentCollection(
        [
            Assignment(dst[0, 1], sympy.Piecewise((x, src.center > a), (sympy.Max(b, src[1, 0]), True))),
            Assignment(tensor(1, 2), dst[0, 1] * 2 + cast(ps.x_ + 10 * ps.y_ + src.shape[1], "float64")),
            ps.AddAugmentedAssignment(
                tensor(0, 1), fixed.absolute_access((integers.bitwise_and(k.center, 3), 0), ())
            ),
            Assignment(tensor(0, 0), by_bit(1, k.center, src.center, b)),
            Assignment(narrow.center, cast(src.center / 3, "float32")),
            Assignment(whole(0), integers.int_div(k.center, n)),
            Assignment(whole(1), cast(src.center, "int64")),
            Assignment(whole(2), integers.bitwise_xor(integers.bit_shift_left(n, 2), k[-1, 0])),
            Assignment(whole(3), sympy.Min(k.center, n)),
            Assignment(whole(4), integers.div_ceil(k.center * k.center, n)),
        ],
        [
            Assignment(b, sympy.sqrt(src[0, -2] ** 2 + 1) / a),
            Assignment(x, sympy.exp(-b) + sympy.Rational(1, 3)),
        ],
    )
    check(
        rule,
        src=noise(9, 11),
        dst=noise(9, 11) + 1,
        t=noise(9, 11, 2, 3),
        k=noise(9, 11, dtype="i8"),
        whole=np.zeros((9, 11, 6), "i8"),
        narrow=np.zeros((9, 11), "f4"),
        table=noise(5, 1),
        a=1.5,
        n=4,
    )
    assert sorted(param.name for param in sc.Program(rule).params) == ["a", "n"]


@only_old
def test_conditional_blocks():
    flags = ps.fields("flags: uint8[2D]")
    inner = astnodes.Conditional(src.center > 0, astnodes.SympyAssignment(dst.center, b))
    rule = [
        astnodes.Conditional(
            sympy.Eq(flags.center, 1),
            astnodes.Block([astnodes.SympyAssignment(b, src[1, 0] * a), inner]),
            astnodes.Block([astnodes.SympyAssignment(flags.center, 7)]),
        )
    ]
    got = ours(
        rule,
        **(
            given := {
                "src": noise(6, 7),
                "dst": noise(6, 7) + 1,
                "flags": noise(6, 7, dtype="i8").astype("u1") % 3,
                "a": 2,
            }
        ),
    )
    expected = theirs(rule, {"allow_double_writes": True}, **given)
    assert all(np.array_equal(got[name], expected[name]) for name in given)


@only_new
def test_reductions_are_returned():
    total, top, count = (
        TypedSymbol("total", "float64"),
        TypedSymbol("top", "float64"),
        TypedSymbol("count", "int64"),
    )
    rule = [
        ps.SubReductionAssignment(total, src[1, 0] * a),
        ps.MaxReductionAssignment(top, src.center),
        ps.AddReductionAssignment(count, sympy.Integer(1)),
        Assignment(dst.center, src.center),
    ]
    given = {"src": noise(6, 7), "dst": np.zeros((6, 7)), "a": 2.0}
    expected = theirs(rule, total=np.zeros(1), top=np.full(1, -99.0), count=np.zeros(1, "i8"), **given)
    got = ours(rule, **given)
    assert [got[name] for name in ("total", "top", "count")] == pytest.approx(
        [expected[name][0] for name in ("total", "top", "count")]
    )


def test_fields_keep_their_form():
    array = np.zeros((4, 5, 6, 3), "f4", order="F")
    f = ps.Field.create_from_numpy_array("f", array, index_dimensions=1)
    g = ps.Field.create_generic("g", 3, "float32", index_dimensions=1, layout="fzyx")
    text = sc.Program(Assignment(g(4), a * f(2))).text
    assert "field f(3): f32[4, 5, 6] layout f strides (1, 4, 20, 120)\n" in text
    assert "field g(5): f32[3D] layout f\n" in text and "param a: f32\n" in text


def test_the_ghost_rule_holds_unless_the_program_gives_a_region():
    rule, u = Assignment(dst.center, src[0, 1]), np.ones((4, 5))

    def written(*program):
        return ours(program, src=u, dst=0 * u)["dst"].sum()

    assert written(rule) == 2 * 3
    assert written(sc.ghost(0, 1), rule) == 4 * 3
    assert written(sc.over(np.s_[:1, :-1], rule)) == 4
    assert written(sc.boundary(src, "wrap"), rule) == 4 * 5
    # Each collection is a kernel, with layers of its own.
    double = ps.AssignmentCollection([Assignment(dst.center, dst.center + 1)])
    assert written(ps.AssignmentCollection([rule]), double) == 2 * 3 + 4 * 5


def test_a_guarded_access_may_leave_the_array():
    rule = Assignment(dst.center, astnodes.ConditionalFieldAccess(src[-1, 0], ps.x_ < 1, 7))
    got = ours([sc.ghost(0), rule], src=noise(3, 4), dst=np.zeros((3, 4)))
    assert np.array_equal(got["dst"], [np.full(4, 7), *got["src"][:2]])


def test_computed_offsets_need_ghost_layers():
    rule = Assignment(dst.center, src[TypedSymbol("n", "int64"), 0])
    with pytest.raises(sc.ProgramError, match=r"sc\.ghost"):
        sc.Program(rule)
    got = ours([sc.ghost(2, 0), rule], src=noise(5, 2), dst=np.zeros((5, 2)), n=-2)
    assert np.array_equal(got["dst"][2], got["src"][0])


def test_their_terms_stand_in_our_statements():
    program = sc.Program(
        [sc.assign(dst.center, a * src[1, 0]), sc.next(src.center, sc.laplacian(src.center))]
    )
    assert [param.name for param in program.params] == ["a"] and program.writes("dst")


def test_a_printed_rule_stays_one_sweep_in_place():
    f, g = ps.fields("f(2), g: double[1D]")
    rule = [
        Assignment(a, f[1](0)),
        Assignment(f[1](0), f[-1](1)),
        Assignment(b, a * 2),
        Assignment(f[-1](1), b),
    ]
    program = pickle.loads(pickle.dumps(sc.Program([rule, sc.assign(g.center, 1)])))
    assert "no array beyond the arguments" in sc.compile(program).explain()


@pytest.mark.parametrize(
    "rule",
    [
        Assignment(src.center, src[1, 0]),
        [Assignment(dst.center, src[-1, 0]), Assignment(src.center, 1)],
        [Assignment(src.center, 1), Assignment(dst.center, src[-1, 0])],
        [Assignment(dst[1, 0], 1), Assignment(dst[0, 1], 2)],
    ],
)
def test_cells_that_would_race_are_refused(rule):
    with pytest.raises(sc.ProgramError, match="race"):
        sc.Program(rule)


def test_approximations_are_exact():
    rule = Assignment(
        dst.center, fast_approximation.fast_division(1, fast_approximation.fast_sqrt(src.center))
    )
    assert ours(rule, src=np.full((1, 1), 16.0), dst=np.zeros((1, 1)))["dst"] == 0.25


def lacking():
    buffer = ps.Field.create_generic("packed", 1, field_type=ps.FieldType.BUFFER)
    record = ps.Field.create_from_numpy_array(
        "cells", np.zeros(2, np.dtype([("x", "i4"), ("y", "i4")], align=True))
    )
    w, n = ps.Field.create_generic("w", 2, index_dimensions=1), TypedSymbol("n", "int64")
    values = {
        "Diff": ps.fd.Diff(src.center, 0),
        "BUFFER field 'packed'": buffer.center,
        "'cells'": record("x"),
        "_stride_src_0|FieldStrideSymbol": src.strides[0],
    }
    yield from ((name, Assignment(dst.center, value)) for name, value in values.items())
    yield "write to 'dst' at computed", Assignment(dst[n, 0], 1)
    if OLD:
        from pystencils.rng import PhiloxTwoDoubles

        yield "PhiloxTwoDoubles.*sc.uniform", [PhiloxTwoDoubles(2), Assignment(dst.center, 1)]
        yield "SkipIteration", [astnodes.SkipIteration()]
    else:
        draws, drawing = ps.random.Philox("rng", "float64", n).get_random_vector(n)
        yield "Philox.*sc.uniform", [drawing, Assignment(dst.center, draws[0])]
        yield "EquationsBlock", ps.flow.block(lambda eq: None)
        yield "TensorFieldAccess", sc.assign(dst.center, ps.grids.TensorField("t", 2)())
        yield (
            "computed component",
            Assignment(dst.center, w(n) + w(0)),
        )


@pytest.mark.parametrize(("name", "rule"), [pytest.param(*case, id=case[0]) for case in lacking()])
def test_what_we_lack_is_refused_by_name(name, rule):
    with pytest.raises(sc.ProgramError, match=name):
        sc.Program(rule)


@only_new
def test_pystencils_is_never_imported(python):
    python("""
        import sys, sympy, stencilc as sc
        from sympy.codegen.ast import Assignment
        u, a = sc.Field("u", "f64", 1), sympy.Symbol("a")
        sc.Program([Assignment(a, sympy.sympify(u)), sc.assign(u, a * 2)])
        assert "pystencils" not in sys.modules
    """)


@only_new
def test_pystencils_1(run, root):
    folder = root / ".venv" / "pystencils1"
    if not folder.exists():
        pytest.skip("scripts/setup has not installed it")
    path = os.pathsep.join([str(folder), os.environ["PYTHONPATH"]])
    done = run(
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "-p",
        "no:cacheprovider",
        __file__,
        PYTHONPATH=path,
    )
    assert "pystencils 1 has no such thing" in done.stdout
