import re

import numpy as np
import pytest

import stencilc as sc

rng = np.random.default_rng(8)
FOLDS = {"sum": np.sum, "min": np.min, "max": np.max, "product": np.prod}


@pytest.mark.parametrize(
    ("shape", "region", "cells", "schedule"),
    [
        ((1000,), "[1:-1]", np.s_[1:-1], ""),
        ((23, 132), "[1:-1, 1:-2]", np.s_[1:-1, 1:-2], "rows=4"),
        ((9, 5, 37), "[:, :, 1:-1]", np.s_[:, :, 1:-1], ""),
        ((12, 70), "[::3, 1:-1:2]", np.s_[::3, 1:-1:2], ""),
        ((3, 3), "[1:2, 1:2]", np.s_[1:2, 1:2], ""),
    ],
)
def test_every_fold_over_a_region(any_machine, shape, region, cells, schedule):
    right = f"u[{'0,' * (len(shape) - 1)}1]"
    folds = "\n".join(f"reduce the_{op}: {op} = 1 + {right} / 64\nreduce n_{op}: {op} = n" for op in FOLDS)
    program = f"field u, v: f32[{len(shape)}D]; field n: i16[{len(shape)}D]\n"
    program += f"over {region} {{ v = {right}\n{folds} }}"
    u, n = rng.random(shape, "f4") - 0.5, rng.choice(np.array([-3, -1, 1, 5], "i2"), shape)
    got = any_machine.run(program, schedule=schedule, u=u, v=0 * u, n=n)
    values = (1 + np.roll(u, -1, -1) / 64)[cells].astype("f8")
    assert np.array_equal(got.v[cells], np.roll(u, -1, -1)[cells])
    for op, fold in FOLDS.items():
        assert getattr(got, f"the_{op}") == pytest.approx(fold(values), rel=1e-12)
        assert getattr(got, f"n_{op}") == fold(n[cells].astype("i8"))


def test_lists_colours_and_no_cells(any_machine):
    program = """
        field u: [2D]; field cells(2): i64[1D]; field x: [1D]
        over cells { reduce listed: sum = u }
        over [:, :] parity 1 { reduce black: sum = u }
        over [2:2, :] { reduce none: sum = u; reduce least: min = u }
        reduce weighted: sum = u * x.at(index(1))
        reduce spoiled: max = select(u == 7, nan, u)
        reduce count: sum = u > 9"""
    u = np.arange(60.0).reshape(3, 20)
    got = any_machine.run(program, u=u, cells=np.array([[0, 1], [0, 2], [2, 19]]), x=np.arange(20.0))
    assert (got.listed, got.black, got.none, got.least) == (
        62,
        u[np.indices(u.shape).sum(0) % 2 == 1].sum(),
        0,
        np.inf,
    )
    assert (got.weighted, got.count) == ((u * np.arange(20)).sum(), 50)
    assert np.isnan(got.spoiled)


@pytest.mark.parametrize("schedule", ["", "rows=2"])
def test_a_sum_repeats_for_any_threads_and_addresses(schedule):
    program, u = (
        "field u, v: f32[2D]\nv = u[1,0] - u[0,-1]\nreduce total: sum = exp(30 * v)",
        rng.random((901, 1003), "f4"),
    )
    totals = set()
    for threads, shift in [(1, 0), (2, 1), (3, 6), (7, 11)]:
        v = np.zeros(u.size + shift, "f4")[shift:].reshape(u.shape)
        totals.add(sc.compile(program, threads=threads, schedule=schedule)(u=u, v=v)["total"])
    assert len(totals) == 1


def test_it_shares_its_sweep_and_leaves_long_runs_their_passes():
    kernel = sc.compile(
        "field u: f32[2D]\nlet new = u + 0.1 * laplacian(u)\nnext u = new\nreduce change: max = abs(new - u)"
    )
    assert kernel.explain().count("sweep over") == 1
    assert re.search("(pipeline|wavefront) over", kernel.explain(steps=100))


def test_a_later_statement_reads_it_and_the_last_step_is_reported(any_machine):
    program = """
        field u: [1D]
        boundary u: wrap
        reduce total: sum = u
        let mean = total / extent(0)
        reduce spread: max = abs(u - mean) + step
        next u = (u[1] + mean) / 2"""
    u = rng.random(70)
    got = any_machine.run(sc.Program(program).text, 9, u=u)
    for _ in range(9):
        last, u = u, (np.roll(u, -1) + u.mean()) / 2
    assert np.allclose(got.u, u, rtol=1e-14)
    assert (got.total, got.spread) == pytest.approx(
        (last.sum(), abs(last - last.mean()).max() + 8), rel=1e-13
    )


CARRIED = {
    "a step size": "reduce top: max = abs(u)\nnext u = u + f32(k / top) * laplacian(u)",
    "two fields and a profile": """
        reduce top: sum = k * u * v * dz + index(1)
        v = v + f32(1 / top) * u[0,1]
        next u = (u[1,0] + v) / 2""",
    "an older level": "reduce top: min = v - u\nnext u = laplacian(u) / 8 + f32(top)\nnext v = u",
}
NOT_CARRIED = {
    "neighbours": "reduce top: max = u[0,1]\nu = u / f32(top + 1)",
    "the step": "reduce top: max = u + step\nu = u / f32(top + 1)",
    "another region": "reduce top: sum = u\nover [1:, :] { u = u / f32(top + 1) }",
    "a second next": "reduce top: sum = u\nnext u = u / f32(top + 1)\nover [:2, :] { next u = 1 }",
    "a block": "reduce top: sum = u\nu = u / f32(top + 1)\neach i in 0..1 { u.at(1, 1) = 3 }",
}


@pytest.mark.parametrize("title", [*CARRIED, *NOT_CARRIED])
def test_a_step_reduces_its_results_for_the_next(machine, interpreter, title):
    """Arrays and parameters change in the callback, and between runs."""
    head = "field u, v: f32[2D]\nfield dz: f32[1D] along 0\nparam k: f32 = 0.1\n"
    start = {"u": rng.random((9, 20), "f4"), "v": rng.random((9, 20), "f4"), "dz": rng.random(9, "f4")}

    def run(where):
        arrays = {name: where.put(value) for name, value in start.items()}
        bound = sc.compile(head + (CARRIED | NOT_CARRIED)[title], **where.options).bind(arrays)
        doubling = sc.compile("field u: f32[2D]; u *= 2", **where.options)

        def change(done):
            doubling(u=arrays["u"])
            bound.set(k=done / 64)

        tops = [bound.run(5)["top"]]
        change(3)
        tops.append(bound.run(14, every=6, callback=change)["top"])
        return bound, [tops, *map(where.get, arrays.values())]

    bound, got = run(machine)
    assert all(map(np.array_equal, got, run(interpreter)[1]))
    assert bound.explain(5).count("first step only") == (title in CARRIED)
    assert title != "a step size" or bound.explain(5).count("sweep over") == 2


def test_conjugate_gradients_take_three_sweeps(machine):
    kernel = sc.compile(
        """
        field x, r, p: f64[2D]
        let q = -laplacian(p)
        reduce before: sum = r^2
        reduce curvature: sum = p * q
        x += before / curvature * p
        r -= before / curvature * q
        reduce after: sum = r^2
        reduce share: max = r^2 / before
        p = r + min(after / before, share) * p""",
        **machine.options,
    )
    plan = kernel.explain(steps=9)
    assert (len(re.findall(" over \\[", plan)), plan.count("first step only")) == (4, 1)


def test_running_until(any_machine):
    (u,) = sc.fields("u: [1D]")
    kernel = sc.compile([sc.assign(u, u / 2), sc.Reduction("size", "max", u)], **any_machine.options)

    def run(steps, **options):
        result = kernel.run(steps, u=any_machine.put(np.ones(5)), **options)
        return result.steps, result.reached, result["size"]

    assert run(100, until="size < 0.01") == (7, True, 2**-7)
    assert run(100, until="size<=0.0078125", every=5) == (10, True, 2**-10)
    assert run(6, until="size == 0", every=4) == (6, False, 2**-6)
    assert kernel.bind(u=any_machine.put(np.ones(5)))() == {"size": 0.5}
    for until, message in [
        ("sise < 1", "reductions are: size"),
        ("size", "not a condition"),
        ("size < x", "not a condition"),
    ]:
        with pytest.raises(sc.ArgumentError, match=message):
            run(1, until=until)


def test_a_nan_stops_the_run_and_gives_its_step(any_machine):
    kernel = sc.compile("field u: [1D]\nu = sqrt(u) - 0.6\nreduce size: sum = u", **any_machine.options)
    with pytest.raises(sc.ArgumentError, match="'size' is NaN at step 13, after 4 steps"):
        kernel.run(100, u=any_machine.put(np.ones(5)), until="size > 99", first_step=10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("reduce r: mean = u", "one of sum, product, min, max"),
        ("reduce r: sum = 1", "reads no field"),
        ("reduce r: sum = u; r = 1", "is a reduction"),
        ("for k in 0..2 { reduce r: sum = u }", "two reductions named 'r'"),
        ("each i in u { reduce r: sum = u }", "cannot stand in an 'each' block"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(sc.ProgramError, match=message):
        sc.Program(f"field u: [1D]\n{text}")


def test_a_second_run_of_a_step_with_many_kernels_takes_no_extra_step(machine):
    program = "field u, count: f32[1D]\ncount += 1\n"
    program += "".join(f"reduce top{i}: max = u\nu = u / f32(top{i}) + {i + 1}\n" for i in range(17))
    count = machine.put(np.zeros(64, "f4"))
    bound = sc.compile(program, **machine.options).bind(u=machine.put(np.ones(64, "f4")), count=count)
    bound.run(40)
    bound.run(10)
    assert (machine.get(count) == 50).all()


def test_a_reduction_of_a_constant_has_the_cells_of_its_field(any_machine):
    assert any_machine.run("field u: f64[1D]; reduce n: sum = 1 + 0 * u", u=np.full(5, np.nan)).n == 5
