"""Threads and graph capture beside CuPy and PyTorch, on a real GPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import stencilc as sc

DIFFUSE = "field u: f32[2D]\nparam rate: f32\nboundary u: wrap\nnext u = u + rate * laplacian(u)"


@pytest.fixture
def torch(gpu):
    return pytest.importorskip("torch")


def captured(torch, work):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph


@pytest.mark.parametrize("other", ["frees", "synchronises", "runs"])
def test_small_long_runs_beside_a_thread_that(torch, other):
    kernel = sc.compile(DIFFUSE, "cuda")
    start = torch.rand(64, 64, device="cuda")

    def diffuse():
        u = start.clone()
        kernel.run(600, u=u, rate=0.1)
        return u

    expected = diffuse()
    disturb = {
        "frees": lambda: sc.to_device(np.ones(8)),
        "synchronises": torch.cuda.synchronize,
        "runs": diffuse,
    }
    with ThreadPoolExecutor(1) as pool:
        ours = pool.submit(lambda: [diffuse() for _ in range(200)])
        while not ours.done():
            disturb[other]()
    assert all(torch.equal(u, expected) for u in ours.result())


@pytest.mark.parametrize("steps", [1, 1001])
@pytest.mark.parametrize("size", [64, 2048])
@pytest.mark.parametrize("bound", [False, True])
def test_a_captured_run_replays_after_later_calls(torch, steps, size, bound):
    kernel = sc.compile(DIFFUSE, "cuda")
    u = torch.rand(size, size, device="cuda")
    expected = u.clone()
    sc.compile(DIFFUSE, "cuda").run(2 * steps, u=expected, rate=0.1)
    if bound:
        on_u = kernel.bind(u=u, rate=0.1)
        graph = captured(torch, on_u if steps == 1 else lambda: on_u.run(steps))
        on_u = None
    else:
        graph = captured(torch, lambda: kernel.run(steps, u=u, rate=0.1))
    kernel(u=torch.ones(8, 8, device="cuda"), rate=0.1)
    sc.default_context().release_scratch()
    bystander = sc.to_device(np.zeros((size, size), "f4"))
    graph.replay()
    graph.replay()
    assert torch.equal(u, expected)
    assert not bystander.to_host().any()


def test_filters_are_captured_with_their_intermediate_arrays(torch):
    x, y = torch.zeros(2, 96, 96, device="cuda")
    stencil = sc.Stencil(np.ones((3, 3)), mode="reflect")
    weights = sc.to_device(np.full((96, 96), 2, "f4"))
    scale = sc.compile("field w, y: f32[2D]\ny = w * y", "cuda")

    def work():
        stencil.adjoint(sc.ndimage.gaussian_filter(x, 2.0), y)
        scale(w=weights, y=y)

    graph = captured(torch, work)
    sc.default_context().release_scratch()
    x.uniform_()
    graph.replay()
    replayed = y.clone()
    work()
    assert y.min() > 0
    assert torch.equal(replayed, y)


def test_a_refused_call_leaves_the_capture_whole(torch):
    u = torch.zeros(8, device="cuda")

    def work():
        with pytest.raises(sc.ArgumentError, match=r"cannot be captured.*reductions"):
            sc.compile("field u: f32[1D]\nu = 5\nreduce total: sum = u", "cuda")(u=u)
        sc.compile("field u, v: f32[1D]\nu = u + v", "cuda")(u=u, v=sc.to_device(np.ones(8, "f4")))

    captured(torch, work).replay()
    assert u.tolist() == [1] * 8


def test_dropping_a_kernel_and_its_input_spares_the_work_that_is_queued(torch):
    text = "field u, f: f32[2D]\nboundary u: wrap\nnext u = u[0,1] + f"
    with torch.cuda.stream(torch.cuda.Stream()):
        u = torch.zeros(4096, 4096, device="cuda")
        context = sc.Context()
        f = sc.to_device(np.ones((4096, 4096), "f4"), context=context)
        kernel = sc.compile(text, "cuda", schedule="depth=1", context=context)
        kernel.run(500, u=u, f=f, stream=torch.cuda.current_stream())
        del kernel, f, context
        sc.to_device(np.zeros((4096, 4096), "f4"))
        assert u.min() == u.max() == 500


def test_managed_memory(gpu):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        u = cupy.zeros(16, "f4")
    sc.compile("field u: f32[1D]\nu = u + 1", "cuda").run(3, u=u)
    assert u.get().tolist() == [3] * 16


def test_an_empty_array_has_no_address(machine):
    if machine.target != "cuda":
        pytest.skip("only arrays on a GPU have this interface")
    assert machine.put(np.zeros((3, 0))).__cuda_array_interface__["data"][0] == 0
