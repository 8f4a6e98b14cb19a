"""On a Dask array, `ndimage` gives the bits that it gives on the whole array."""

import pickle

import numpy as np
import pytest

from stencilc import ndimage

da = pytest.importorskip("dask.array")
dask = pytest.importorskip("dask")


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def random_chunks(rng, shape):
    """Uneven, and often thin or empty."""
    cuts = (np.sort(rng.integers(0, n + 1, rng.integers(0, 6 - len(shape)))) for n in shape)
    return tuple(tuple(np.diff([0, *own, n]).tolist()) for own, n in zip(cuts, shape, strict=True))


def parts_of(result):
    return result if isinstance(result, tuple) else (result,)


def test_random_calls(calls):
    rng = np.random.default_rng(0)
    for x, call in calls(6):
        source = da.from_array(x, random_chunks(rng, x.shape))
        lazy = parts_of(call(ndimage, source))
        assert lazy[0].chunks == source.chunks
        computed = dask.compute(*pickle.loads(pickle.dumps(lazy)))
        for promised, got, expected in zip(
            lazy, computed, map(np.asarray, parts_of(call(ndimage, x))), strict=True
        ):
            assert (
                (promised.shape, promised.dtype) == (got.shape, got.dtype) == (expected.shape, expected.dtype)
            )
            assert got.tobytes() == expected.tobytes(), f"{x.dtype} {source.chunks} {call.given}"


@pytest.mark.parametrize("mode", ["wrap", "reflect", "constant"])
def test_a_long_mean_adds_in_one_order(mode):
    x = np.random.default_rng(1).normal(size=(90, 131))
    lazy = ndimage.uniform_filter(da.from_array(x, (17, 23)), (11, 20), mode=mode)
    assert lazy.compute().tobytes() == ndimage.uniform_filter(x, (11, 20), mode=mode).tobytes()


def test_complex_and_swapped_chunks():
    x = np.random.default_rng(2).normal(size=(9, 8))
    for own in (x + 1j * x[::-1]).astype("c8"), x.astype(">f4"):
        for function in (
            ndimage.sobel,
            lambda x: ndimage.convolve(x, [[1j, 2]]),
            lambda x: ndimage.gaussian_gradient_magnitude(x, 1),
        ):
            assert np.array_equal(function(da.from_array(own, 4)).compute(), function(own))


def test_objects_that_span_chunks():
    x = np.random.default_rng(3).random((40, 50)) < 0.55
    labels, count = ndimage.label(da.from_array(x, (7, 11)))
    expected, number = ndimage.label(x)
    assert count.compute() == number
    assert ndimage.find_objects(labels) == ndimage.find_objects(expected)
    assert ndimage.find_objects(labels, number + 1)[-1] is None


def test_chunks_on_a_gpu_stay_there(gpu):
    cupy, scipy = pytest.importorskip("cupy"), pytest.importorskip("scipy.ndimage")
    image = np.random.default_rng(0).random((70, 90), np.float32)
    chunks = da.from_array(cupy.asarray(image), chunks=(32, 40), asarray=False)
    for name, size in ("gaussian_filter", 2), ("median_filter", 5), ("grey_opening", 3):
        got = getattr(ndimage, name)(chunks, size, mode="wrap").compute()
        assert isinstance(got, cupy.ndarray)
        assert np.array_equal(got.get(), getattr(scipy, name)(image, size, mode="wrap"))
