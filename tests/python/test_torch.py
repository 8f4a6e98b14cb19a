"""PyTorch's tensors can move, autograd watches them, and their GPU need not be the current one."""

import pytest

import stencilc as sc
from stencilc import arrays

torch = pytest.importorskip("torch")

COUNT = "field u, m: f32[2D]; next u = u + m"
PER_THREAD_STREAM = 2


@pytest.fixture(params=["cpu", "cuda"])
def target(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


MOVES = {
    "shared": lambda t: t.share_memory_(),
    "grown": lambda t: t.resize_(500, 500),
    "shrunk": lambda t: t.resize_(2, 4),
    "transposed": lambda t: t.t_(),
    "replaced": lambda t: t.set_(torch.ones_like(t)),
    "freed": lambda t: t.untyped_storage().resize_(0),
}


@pytest.mark.parametrize("name", ["u", "m"])
@pytest.mark.parametrize("move", MOVES)
def test_a_tensor_that_has_moved_is_refused(target, move, name):
    if (target, move) == ("cuda", "shared"):
        pytest.skip("sharing moves only tensors on the host")
    given = {"u": torch.zeros(4, 4, device=target), "m": torch.ones(4, 4, device=target)}
    bound = sc.compile(COUNT, target).bind(given)
    bound()
    MOVES[move](given[name])
    for call in bound, lambda: bound.run(3):
        with pytest.raises(sc.ArgumentError, match=f"'{name}' has moved"):
            call()


def test_a_move_in_a_callback_ends_the_run(target):
    u, m = torch.zeros(4, 4, device=target), torch.ones(4, 4, device=target)

    def grow(done):
        u.resize_(500, 500)

    with pytest.raises(sc.ArgumentError, match="'u' has moved") as raised:
        sc.compile(COUNT, target).run(5, u=u, m=m, every=2, callback=grow)
    assert raised.value.steps_done == 2
    assert (u.flatten()[:16] == 2).all()


def test_autograd_learns_of_each_write_and_of_no_read(target):
    u, m = torch.zeros(4, 4, device=target), torch.ones(4, 4, device=target)
    w = torch.ones(4, 4, device=target, requires_grad=True)
    kernel = sc.compile(COUNT, target)
    bound = kernel.bind(u=u, m=m)
    search = sc.NeighborSearch(m[0], 1.0)
    for write in (
        lambda: kernel(u=u, m=m),
        lambda: kernel.run(2, u=u[1:], m=m[1:]),
        bound,
        lambda: bound.run(2),
        lambda: sc.Stencil([1, 2])(m, u),
        lambda: sc.ndimage.laplace(m, u),
        lambda: sc.proximity(m, out=u),
        lambda: arrays.scan(m, out=u),
        lambda: search.sum(search.pair.r)(out=u[0]),
    ):
        stale, sound = (w * u).sum(), (w * m).sum()
        write()
        sound.backward()
        with pytest.raises(RuntimeError, match="inplace"):
            stale.backward()

    losses = []
    bound.run(2, every=1, callback=lambda done: losses.append((w * u).sum()))
    kernel.bind(u=u, m=m).prepare()
    losses[1].backward()
    with pytest.raises(RuntimeError, match="inplace"):
        losses[0].backward()


def test_inference_tensors_have_no_version(target):
    with torch.inference_mode():
        u, m = torch.zeros(4, 4, device=target), torch.ones(4, 4, device=target)
        sc.compile(COUNT, target)(u=u, m=m)
    assert torch.equal(u, m)


def test_the_per_thread_stream_waits_for_pytorchs(gpu):
    kernel = sc.compile(COUNT, "cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        u, m = torch.zeros(4096, 4096, device="cuda"), torch.zeros(4096, 4096, device="cuda")
        for turn in range(1, 3):
            for _ in range(20):
                m += 1
            kernel(u=u, m=m, stream=PER_THREAD_STREAM)
            torch.cuda.synchronize()
            assert (u == 10 * turn * (turn + 1)).all()


def test_arrays_on_a_gpu_that_is_not_current(gpu):
    if torch.cuda.device_count() < 2:
        pytest.skip("there is one GPU")
    u, m = torch.zeros(4, 4, device="cuda:1"), torch.ones(4, 4, device="cuda:1")
    sc.compile(COUNT, "cuda:1")(u=u, m=m)
    for result in u, sc.Stencil([1])(m), sc.ndimage.uniform_filter(m), sc.allocation(m):
        assert torch.equal(result, m)
    assert torch.cuda.current_device() == 0
