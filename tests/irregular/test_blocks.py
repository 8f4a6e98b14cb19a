"""Computed indices, `each` blocks and scans, against NumPy."""

import numpy as np
import pytest

import stencilc as sc

rng = np.random.default_rng(7)


def test_fields_of_mixed_rank_meet_in_one_statement(any_machine):
    u, x = rng.random((9, 37)), rng.random(37)
    got = any_machine.run(
        "field u, v: [2D]; field x: [1D]\nv = (u[0,1] - u) / x.at(index(1)) + x.extent(0)", u=u, v=0 * u, x=x
    )
    expected = 0 * u
    expected[:, 1:-1] = (u[:, 2:] - u[:, 1:-1]) / x[1:-1] + 37
    assert np.array_equal(got.v, expected)


@pytest.mark.parametrize("value", ["select(k < 5, t.at(k), 0)", "select(k >= 5 or t.at(k) < 0, 0, t.at(k))"])
def test_a_guard_skips_its_load(any_machine, value):
    k, t = rng.integers(0, 9, 50), rng.random(5)
    got = any_machine.run(f"field k: i64[1D]; field t, v: [1D]\nv = {value}", k=k, t=t, v=np.ones(50))
    assert np.array_equal(got.v, np.append(t, [0] * 4)[k])


@pytest.mark.parametrize("mode", ["wrap", "reflect", "symmetric", "edge", "constant"])
def test_a_boundary_serves_computed_indices(any_machine, mode):
    t = rng.random(5)
    got = any_machine.run(
        f"field t, v: [1D]\nboundary t: {mode}\nv = t.at(index(0) - 20)", t=t, v=np.ones(45)
    )
    assert np.array_equal(got.v, np.pad(t, 20, mode))


def test_a_gather_under_next_permutes_at_each_step(any_machine):
    p, u = rng.permutation(40), rng.random(40)
    program = "field u: [1D]; field p: i64[1D]\nnext u = u.at(p)"
    assert np.array_equal(any_machine.run(program, 5, u=u, p=p).u, u[p][p][p][p][p])


def test_the_planner_says_why_it_takes_single_steps():
    plan = sc.compile("field u: [2D]; field x: [1D]\nnext u = u[1,0] * x.at(2 * index(1))").explain(steps=100)
    assert "several steps in a pass: a statement has computed indices" in plan
    assert "x f64 (8192,) C order at computed indices no" in " ".join(plan.split())


@pytest.mark.parametrize(
    ("statement", "index", "name"),
    [
        ("v = t.at(index(0) - 1)", "-1", "t"),
        ("each i in v { v = t.at(select(i == 30, 2^62, i)) }", str(2**62), "t"),
        ("each i in v { t.at(i + 1) = 0 }", "40", "t"),
        ("each i in v { atomic_add(n.at(i - 1), 0) }", "-1", "n"),
        ("each i in v { var s[39] = 0; s.at(i) = 1; v = s.at(0) }", "39", "s"),
        ("each i in v { var k = i; while t.at(k) == 0 and i == 3 { k += 1 }; v = k }", "40", "t"),
    ],
)
def test_a_bad_index_is_reported_and_touches_nothing(any_machine, statement, index, name):
    whole = any_machine.put(np.zeros(40))
    kernel = sc.compile(f"field t, v: [1D]; field n: i32[1D]\n{statement}", **any_machine.options)
    guarded = np.array([7.0, *[0] * 40, 7])
    t = any_machine.put(guarded[1:-1]) if any_machine.target == "cuda" else guarded[1:-1]
    bound = kernel.bind(t=t, v=whole, n=any_machine.put(np.zeros(40, "i4")))
    for _ in range(2):
        with pytest.raises(sc.ArgumentError, match=rf"kernel:2:\d+: .*index \({index}\) is outside '{name}'"):
            bound()
    assert guarded[0] == guarded[-1] == 7


def test_loops_end_early_for_each_cell(any_machine):
    program = """
        field n, turns: i64[2D]
        each i, j in n {
          var k = n
          for turn in 0..1000 {
            if k == 1 { turns = turn; break }
            else if k % 2 == 0 { k = k // 2 } else { k = 3 * k + 1 }
          }
        }"""
    n = np.asfortranarray(np.arange(1, 61).reshape(20, 3))
    got = any_machine.run(program, n=n, turns=0 * n).turns.ravel()
    assert [*got[:7], got[26]] == [0, 1, 7, 2, 5, 8, 16, 111]


@pytest.mark.parametrize("dtype", ["i32", "u32", "i64", "u64"])
def test_atomics(any_machine, dtype):
    program = f"""
        field v, total, least, most, some, every, odd, owner, claims, queue: {dtype}[1D]
        each i in v {{
          let k = v % 4
          atomic_add(total.at(k), v); atomic_min(least.at(k), v); atomic_max(most.at(k), v)
          atomic_or(some.at(k), v); atomic_and(every.at(k), v); atomic_xor(odd.at(k), v)
          let held = atomic_compare_exchange(owner.at(k), 0, v)
          if held == 0 {{ atomic_add(claims.at(k), 1) }}
          queue = 0
          var before = atomic_exchange(claims.at(4), v)
          queue = before
        }}"""
    v = rng.integers(1, 1000, 3000).astype(f"{dtype[0]}{int(dtype[1:]) // 8}")
    v[:9] *= np.array(-1).astype(v.dtype)
    zeros = {name: np.zeros(5, v.dtype) for name in ("total", "most", "some", "odd", "owner", "claims")}
    got = any_machine.run(
        program, v=v, least=np.full(4, 999, v.dtype), every=~np.zeros(4, v.dtype), queue=0 * v, **zeros
    )
    folds = {"total": np.add, "least": np.minimum, "most": np.maximum}
    for name, fold in {
        **folds,
        "some": np.bitwise_or,
        "every": np.bitwise_and,
        "odd": np.bitwise_xor,
    }.items():
        assert [*getattr(got, name)[:4]] == [fold.reduce(v[v % 4 == k], dtype=v.dtype) for k in range(4)], (
            name
        )
    assert [*got.claims[:4]] == [1] * 4
    assert sorted([*got.queue, got.claims[4]]) == sorted([0, *v])


def test_bits_are_counted(any_machine):
    program = """
        field x: u32[1D]; field y: i64[1D]; field n(6): i32[1D]
        n(0) = popcount(x); n(1) = leading_zeros(x); n(2) = trailing_zeros(x)
        each i in y { n(3) = popcount(y); n(4) = leading_zeros(y); n(5) = trailing_zeros(y) }"""
    got = any_machine.run(
        program, x=np.array([0, 12, 2**31], "u4"), y=np.array([0, 2**40, -2]), n=np.zeros((3, 6), "i4")
    )
    assert got.n.tolist() == [[0, 32, 32, 0, 64, 64], [2, 28, 2, 1, 23, 40], [1, 0, 31, 63, 0, 1]]


@pytest.mark.parametrize("exclusive", [False, True])
def test_a_scan_of_any_length(machine, exclusive):
    program = f"field x, s: i64[1D]\ns = scan(x, exclusive={int(exclusive)})"
    for size in (0, 1, 2, 32, 33, 1024, 1025, 40000) + (2**20 + 5,) * (machine.target == "cpu"):
        x = rng.integers(-9, 9, size)
        assert np.array_equal(machine.run(program, x=x, s=x + 1).s, np.cumsum(x) - exclusive * x), size


@pytest.mark.parametrize(
    ("op", "axis", "fold"), [("min", 0, np.minimum), ("max", 1, np.maximum), ("sum", 1, np.add)]
)
def test_a_scan_of_floats_has_the_same_bits_everywhere(machine, interpreter, op, axis, fold):
    program = f"field x, s: f32[2D]; temp t: f32[2D]\nt = scan(x^2, op={op}, axis={axis})\ns = t"
    x = rng.random((40, 70), "f4")
    got = machine.run(program, x=x, s=x).s
    assert np.array_equal(got, interpreter.run(program, x=x, s=x).s)
    assert np.allclose(got, fold.accumulate(x**2, axis), rtol=1e-5)


def test_coordinates_follow_origins(any_machine):
    kernel = sc.compile("field u, t: [1D]\neach i in u { u = t.at(i) + u.origin(0) }", **any_machine.options)
    u = any_machine.put(np.zeros(20))
    kernel(u=u, t=any_machine.put(np.arange(30.0)), origins={"u": [100], "t": [95]})
    assert np.array_equal(any_machine.get(u), np.arange(105, 125))


def test_blocks_and_sweeps_take_turns(any_machine):
    program = """
        field u, v: [1D]; temp t, w: [1D]
        boundary u: wrap
        t = 2 * v
        each i in v { w = 1; if i == 3 { v = v + 1 } }
        next u = u[1] + t + w"""
    u, v = rng.random(50), np.zeros(50)
    got = any_machine.run(program, 6, u=u, v=v)
    for _ in range(6):
        u, v = np.roll(u, -1) + 2 * v + 1, v + (np.arange(50) == 3)
    assert np.array_equal(got.u, u)


def test_the_builders_say_what_the_text_does(any_machine):
    offsets, counts = sc.fields("offsets, counts: i64[1D]")
    values, totals = sc.fields("values, totals: [1D]")
    row, k, total = sc.index(0), sc.Counter("k"), sc.Var("total", 0, "f64")
    old, term = sc.Var("old", 0), values.at(k) + 1
    program = sc.Program(
        [
            sc.scan(offsets, counts, exclusive=True),
            sc.each(
                [totals.extent(0)],
                total,
                old,
                sc.for_(k, (offsets.at(row), offsets.at(row + 1)), sc.assign(total, total + term * term)),
                sc.while_(total > 9, sc.assign(total, total - 9), sc.if_(total < 0, sc.break_())),
                sc.atomic_exchange(counts, 0, old=old),
                sc.if_(old > 0, sc.assign(totals, total), else_=sc.assign(totals, -1)),
            ),
        ]
    )
    assert sc.Program(program.text).text == program.text
    arrays = {"counts": np.array([2, 0, 1, 0]), "offsets": np.zeros(4, "i8"), "totals": np.zeros(3)}
    assert [*any_machine.run(program, values=np.arange(3.0) + 1, **arrays).totals] == [4, -1, 7]
    assert [program.writes("totals"), program.reads("totals"), program.reads("values")] == [True, False, True]


def test_functions_and_branches_at_compile_time(interpreter):
    program = """
        field u, f(3): [1D]
        let twice(x) = 2 * x
        let x = 10
        for q in 0..3 {
          if q == 0 { f(q) = twice(twice(u)) } else if q == 1 { f(q) += twice(x) }
          else { f(q) = let(y = u + 1: y * y) }
        }"""
    assert interpreter.run(program, u=np.array([3.0]), f=np.ones((1, 3))).f.tolist() == [[12, 21, 16]]


def test_the_interpreter_finds_races(interpreter):
    arrays = {"u": np.arange(4.0), "flag": np.zeros(1)}
    assert interpreter.run("field u, flag: [1D]\neach i in u { flag.at(0) = 1 }", **arrays).flag == 1
    for body in ("flag.at(0) = u", "flag.at(0) += 1", "u = u.at(3 - i)"):
        with pytest.raises(sc.ArgumentError, match="is written by one cell and used by another"):
            interpreter.run(f"field u, flag: [1D]\neach i in u {{ {body} }}", **arrays)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("u = x", r"say which element is meant, as in x\.at"),
        ("u = x.at(0, 1)", "takes 1 index, not 2"),
        ("u = x.at(u)", "an index must be an integer"),
        ("u = u.at(0, 0)", "is a race"),
        ("u = u[n, 0]", r"computed index is u\.at"),
        ("x.at(0) = 1", "need an 'each' block"),
        ("if u > 0 { u = 1 }", "use select"),
        ("each i in u { u = 1 }", "names 1 coordinates"),
        ("each i, j in u { u = u[0,1] }", "is a race"),
        ("each i, j in u { u = x }", "the block has 2 axes"),
        ("each i, j in u { next u = 1 }", "'next' cannot stand"),
        ("each i, j in u { u = 1; break }", "outside any loop"),
        ("each i, j in u { let a = u; a = 1 }", "declare it with var"),
        ("each i, j in u { var a = 0; a = u }", "'a' is i64, but the value is a float"),
        ("each i, j in u { var a = u; u = a[1,0] }", "has no neighbours"),
        ("each i, j in u { for k in 0..n { k = 1 } }", "counts a loop"),
        ("each i, j in u { for k in 0..u { u = 1 } }", "must be integers"),
        ("each i, j in u { atomic_add(u, 1) }", "32- or 64-bit integers"),
        ("each i, j in u { u = 1 + atomic_add(n, 1) }", "whole right side"),
        ("each i in 0..u { x = 1 }", "cannot bound"),
        ("let old = u; each i, j in u { u = old + 1 }", "after 'u' has changed"),
        ("let first = x.at(0); x = 1; u = first", "after 'x' has changed"),
        ("temp t: [1D]; each i in 0..4 { t.at(i) = 1 }", "its shape is unknown"),
        ("x = scan(x, axis=1)", "has no axis 1"),
        ("let f(a) = f(a); u = f(1)", "unknown name 'f'"),
        ("let f(a) = a; u = f(1, 2)", "takes 1 argument, not 2"),
    ],
)
def test_mistakes_are_refused_at_their_place(text, message):
    with pytest.raises(sc.ProgramError, match=rf"(?s)kernel:2:\d+: .*{message}"):
        sc.Program(f"field u: [2D]; field x: [1D]; field n: i32[2D]\n{text}")
