"""What models add to a stencil stands inside a GPU's fastest plans, with the interpreter's bits."""

import re

import numpy as np
import pytest

import stencilc as sc

pytestmark = pytest.mark.parametrize("machine", ["cuda"], indirect=True)

rng = np.random.default_rng(5)
STEPS = 7
PLANE, BLOCK = (70, 260), (20, 24, 40)


def noise(*shape):
    return (1 + 0.1 * rng.random(shape)).astype("f4")


@pytest.fixture
def plan_of(machine, interpreter):
    """Checks a run against the interpreter, and returns its plan."""

    def check(program, arrays, steps, schedule=""):
        placed = {name: machine.put(array) for name, array in arrays.items()}
        # With few multiprocessors, small arrays get the plans of large ones.
        kernel = sc.compile(program, "cuda:0,multiprocessors=2", schedule=schedule, context=machine.context)
        bound = kernel.bind(placed)
        bound.run(steps)
        expected = interpreter.run(program, steps, **arrays)
        for name, array in placed.items():
            assert np.array_equal(machine.get(array), getattr(expected, name)), name
        return bound.explain(steps)

    return check


def wave(shape, before="", scale=1, after="", edge="ghost 2", **more):
    program = f"""
        field u, old, m: f32[{len(shape)}D]
        {edge}
        {before}
        next u = {scale} * (2 * u - old + m * laplacian(u, order=4))
        next old = u
        {after}"""
    return program, {"u": noise(*shape), "old": noise(*shape), "m": noise(*shape) / 10, **more}


def shot(shape, sources, receivers, edge="ghost 2"):
    before = f"""
        field sources({len(shape)}), receivers({len(shape)}): f64[1D]
        field wavelet: f32[1D]
        field traces: f32[2D]
        record(traces, u, at=receivers)"""
    arrays = {"sources": np.array(sources), "receivers": np.array(receivers)}
    arrays |= {"wavelet": noise(STEPS), "traces": noise(STEPS, len(receivers))}
    return wave(shape, before, after="inject(u, wavelet, at=sources, scale=m)", edge=edge, **arrays)


def points(shape, count):
    return 3 + rng.random((count, len(shape))) * (np.array(shape) - 7)


LAYERS = """
    field a: f32[2D] within [:6, :]
    field b: f32[2D] within [:, -7:]
    a = 0.9 * a + (u[1,0] - u[-1,0])
    next b = 0.9 * b + (u[0,1] - u[0,-1])"""

MODELS = {
    "profiles": wave(
        PLANE,
        "field a: f32[1D] along 0; field b: f32[1D] along 1",
        "(a * b[0,1])",
        a=noise(70),
        b=noise(260),
    ),
    "a row for each step": wave(PLANE, "field t: f32[2D]", "t.at(step, index(1))", t=noise(STEPS, 260)),
    "walls that wrap": wave(
        PLANE,
        "field w: f32[1D]",
        after="over [0, :] { next u = w.at(index(1)) }\nover [:, -1] { next u = 3 }",
        edge="boundary u: wrap",
        w=noise(260),
    ),
    "points": shot(PLANE, points(PLANE, 3), points(PLANE, 40)),
    "points that wrap": shot(PLANE, [[69.5, 259.25], [0, 0]], [[-0.5, 3], [69.2, 259.5]], "boundary u: wrap"),
    "points in 3D": shot(BLOCK, points(BLOCK, 2), points(BLOCK, 30)),
    "snapshots": wave(PLANE, "field mv: f32[3D]\nrecord(mv, u[0,1] - u, every=3)", mv=noise(3, *PLANE)),
    "strips": wave(PLANE, LAYERS, "(1 + (a[1,0] + b[0,-1]) / 64)", a=noise(6, 260), b=noise(70, 7)),
    "strips in 3D": wave(
        BLOCK,
        "field s: f32[3D] within [:, -5:, :]\ns = s / 2 + u[0,1,0]",
        "(1 + (s[0,1,0] - s) / 64)",
        s=noise(20, 5, 40),
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_takes_several_steps_in_a_pass(plan_of, name):
    assert "\n  2 steps in a pass\n" in plan_of(*MODELS[name], STEPS, "depth=2")


@pytest.mark.parametrize("border", ["ghost 2", "boundary u: reflect", "boundary u: wrap"])
def test_a_single_step_copies_only_its_seams_home(plan_of, border):
    program = f"field u: f32[2D]\n{border}\nnext u = u + 0.1 * laplacian(u, order=4)"
    assert "seams over" in plan_of(program, {"u": noise(300, 1001)}, 1)


@pytest.mark.parametrize("border", ["reflect", "constant(2)", "wrap"])
def test_components_that_come_last_move_in_whole_cells(plan_of, border):
    program = f"""
        field a(3), b(3): f32[2D]
        boundary a: {border}
        for c in 0..3 {{ b(c) = a[1,2](c) + a[-1,-1](c) + a[0,1]((c + 1) % 3) }}"""
    assert "whole cells" in plan_of(program, {"a": noise(50, 244, 3), "b": noise(50, 244, 3)}, 1)


def test_no_load_may_pass_its_guard(machine):
    # NVRTC hoists other assembly out of branches, and a short last pass would then read a row beyond t.
    program, arrays = MODELS["a row for each step"]
    kernel = sc.compile(program, "cuda", schedule="depth=2", context=machine.context, lazy=True)
    loads = re.findall(r'asm( volatile)?\("ld\.', kernel.source(arrays, STEPS))
    assert loads and all(loads)
