"""Other libraries' arrays. Each test is skipped where its library is not installed."""

import numpy as np
import pytest

import stencilc as sc

SHIFT = "field u, v: f32[2D]\nboundary u: wrap\nv = u[0,1]"
START = np.arange(48, dtype=np.float32).reshape(6, 8)
SHIFTED = np.roll(START, -1, 1)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


class OnlyInterface:
    def __init__(self, array):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__


def test_dlpack_keeps_strides_and_the_read_only_flag():
    v = np.zeros((8, 6), np.float32).T
    sc.compile(SHIFT)(u=OnlyDlpack(START), v=OnlyDlpack(v))
    assert np.array_equal(v, SHIFTED)
    v.flags.writeable = False
    with pytest.raises(sc.ArgumentError, match="'v'"):
        sc.compile(SHIFT)(u=START, v=OnlyDlpack(v))


@pytest.fixture(params=["cpu", "cuda"])
def target(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


def test_torch(target):
    torch = pytest.importorskip("torch")
    u = torch.tensor(START, device=target)
    v = torch.zeros(8, 12, device=target).T[::2]
    sc.compile(SHIFT, target)(u=u, v=v)
    assert np.array_equal(v.cpu(), SHIFTED)
    for y in sc.Stencil([0, 0, 1], mode="wrap")(u), sc.ndimage.correlate1d(u, [0, 0, 1], mode="wrap"):
        assert y.device == u.device
        assert np.array_equal(y.cpu(), SHIFTED)
    with pytest.raises(sc.ArgumentError, match="'u'"):
        sc.compile(SHIFT, target)(u=u.requires_grad_(), v=v)


def test_jax_is_read_only(target):
    jax = pytest.importorskip("jax")
    u = jax.device_put(START, jax.devices(target)[0])
    y = sc.Stencil([0, 0, 1], mode="wrap")(u)
    assert isinstance(y, jax.Array)
    assert y.devices() == u.devices()
    assert np.array_equal(y, SHIFTED)
    with pytest.raises(sc.ArgumentError, match=r"'v'.*read-only"):
        sc.compile(SHIFT, target)(u=u, v=y)


@pytest.mark.parametrize("wrap", [lambda array: array, OnlyDlpack, OnlyInterface])
def test_cupy(gpu, wrap):
    cupy = pytest.importorskip("cupy")
    v = cupy.zeros((6, 16), "f4")[::-1, ::2]
    sc.compile(SHIFT, "cuda")(u=wrap(cupy.asarray(START)), v=wrap(v))
    assert np.array_equal(v.get(), SHIFTED)
    assert np.array_equal(cupy.asarray(sc.to_device(START)).get(), START)
    assert np.array_equal(cupy.from_dlpack(sc.to_device(START)).get(), START)
    assert isinstance(sc.ndimage.laplace(v), cupy.ndarray)
    with pytest.raises(sc.ArgumentError, match="'u'"):
        sc.compile(SHIFT)(u=v, v=START.copy())


def test_work_is_ordered_with_each_librarys_stream(gpu):
    cupy, torch = pytest.importorskip("cupy"), pytest.importorskip("torch")
    kernel = sc.compile("field u, v: f32[1D]\nv = v + u", "cuda")
    with cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(torch.cuda.Stream()):
        u, v = cupy.zeros(1 << 26, "f4"), torch.zeros(1 << 26, device="cuda")
        bound = kernel.bind(u=u, v=v)
        for turn in range(40):
            u += 1
            v -= 1
            bound() if turn % 2 else kernel(u=u, v=v)
        assert v.min() == v.max() == sum(range(40))
