"""Stencils and filters over Dask arrays give the bits that they give on the whole array."""

import itertools
import pickle

import numpy as np
import pytest

import stencilc as sc
from stencilc import ndimage
from stencilc._lazy.overlaps import Overlap
from stencilc._lazy.windows import map_windows

da = pytest.importorskip("dask.array")
dask = pytest.importorskip("dask")

STENCIL_MODES = ["constant", "wrap", "reflect", "symmetric", "edge", "zero_outside"]
IMAGE = np.random.default_rng(0).normal(size=(12, 10))


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def random_chunks(rng, shape):
    """Uneven, and often thin or empty."""
    cuts = (np.sort(rng.integers(0, n + 1, rng.integers(0, 6 - len(shape)))) for n in shape)
    return tuple(tuple(np.diff([0, *own, n]).tolist()) for own, n in zip(cuts, shape, strict=True))


def assert_as_eager(function, x, chunks, case=None):
    source = da.from_array(x, chunks)
    lazy, expected = function(source), function(x)
    assert (lazy.chunks, lazy.dtype, type(lazy._meta)) == (source.chunks, expected.dtype, np.ndarray), case
    got = lazy.compute()
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype), case
    assert got.tobytes() == expected.tobytes(), (case, chunks)


def unreadable(shape=(12, 10), chunks=4, dtype="f8"):
    def fail(block):
        raise AssertionError("a chunk was computed")

    return da.zeros(shape, chunks=chunks).map_blocks(fail, meta=np.empty((0,) * len(shape), dtype))


def chunks_read(result, source, at):
    needed = result.dask.cull({(result.name, *at)}).keys()
    return {key[1:] for key in needed if key[0] == source.name}


@pytest.mark.parametrize("mode", STENCIL_MODES)
def test_every_centre_on_a_line(mode):
    rng = np.random.default_rng(1)
    for center, n in itertools.product(range(4), (1, 3, 13)):
        op = sc.Stencil(rng.normal(size=4), center, mode, target="reference")
        for function in (op, op.adjoint):
            assert_as_eager(function, rng.normal(size=n), 1, (center, n))


@pytest.mark.parametrize("seed", range(30))
def test_random_stencils(seed):
    rng = np.random.default_rng(seed)
    rank = rng.integers(1, 4)
    sizes = rng.integers(1, 8 - rank, rng.integers(1, rank + 1))
    separable, convolve, runtime = (rng.random(3) < 0.4).tolist()
    op = sc.Stencil(
        [rng.normal(size=n) for n in sizes] if separable else rng.normal(size=sizes),
        rng.integers(0, sizes) if seed % 4 else None,
        rng.choice(STENCIL_MODES, len(sizes) if seed % 3 else 1).tolist(),
        separable=separable,
        convolve=convolve,
        runtime_weights=runtime,
        target="reference",
    )
    x = rng.normal(size=rng.integers(1, 36 // rank, rank)).astype(rng.choice(["f4", "f8"]))
    for function in (op, op.adjoint):
        assert_as_eager(function, x, random_chunks(rng, x.shape))


def test_compiled_kernels_on_threads():
    op = sc.Stencil(IMAGE[:3, :4], (0, 3), ["wrap", "edge"])
    with dask.config.set(scheduler="threads"):
        for function in (op, lambda x: ndimage.gaussian_filter(x, 0.7, mode=["mirror", "wrap"])):
            assert_as_eager(function, IMAGE.astype("f4"), ((5, 0, 1, 6), (3, 7)))


def test_an_array_with_no_cells():
    assert_as_eager(ndimage.laplace, IMAGE[:0], ((0,), (4, 6)))


def test_a_call_computes_nothing():
    x, op = unreadable(), sc.Stencil([1, 2], target="reference")
    for lazy in (op(x), op.adjoint(x), ndimage.sobel(x), ndimage.correlate(x, [[1j, 2]])):
        with pytest.raises(AssertionError, match="a chunk was computed"):
            lazy.compute()


def test_a_task_reads_only_the_chunks_that_its_footprint_touches():
    x = unreadable((20, 20))
    op = sc.Stencil(np.ones((2, 2)), (1, 0), ["wrap", "constant"], target="reference")
    assert chunks_read(op(x), x, (0, 2)) == {(4, 2), (4, 3), (0, 2), (0, 3)}
    assert chunks_read(op(x), x, (2, 4)) == {(1, 4), (2, 4)}
    assert chunks_read(op.adjoint(x), x, (4, 0)) == {(4, 0), (0, 0)}
    batched = sc.Stencil([1, 2, 3], target="reference")(x)
    assert chunks_read(batched, x, (2, 2)) == {(2, 1), (2, 2), (2, 3)}


def test_names_follow_the_arguments():
    def names():
        x = da.from_array(IMAGE, 5)
        ops = [
            sc.Stencil(weights, target="reference", **options)
            for weights, options in [([1, 2], {}), ([1, 3], {}), ([1, 2], {"mode": "wrap"})]
        ]
        results = [*(op(x) for op in ops), ops[0].adjoint(x), ops[0](x + 1), ops[0](x.rechunk(4))]
        for options in ({}, {"cval": 1}, {"output": "c8"}, {"origin": -1}, {"axis": 0}):
            results += [ndimage.correlate1d(x, [1, weight], **options) for weight in (2, 2j, 3j)]
        return [result.name for result in results]

    first = names()
    assert first == names()
    assert len(set(first)) == len(first)


def test_another_process_computes_a_pickled_result(python, tmp_path):
    op = sc.Stencil([1, 2, 4], 0, "wrap", target="reference")
    lazy = ndimage.laplace(op(da.from_array(IMAGE, (6, 5))))
    (tmp_path / "case").write_bytes(pickle.dumps((lazy, ndimage.laplace(op(IMAGE)))))
    code = (
        "import pickle; lazy, whole = pickle.load(open('case', 'rb')); print((lazy.compute() == whole).all())"
    )
    assert python(code).stdout == "True\n"


def test_a_result_keeps_its_weights():
    op = sc.Stencil([1, 2], runtime_weights=True, target="reference")
    x = da.from_array(IMAGE, 5)
    lazy, expected = op(x), op(IMAGE)
    op.set_weights([3, 4])
    old, new = dask.compute(lazy, op(x))
    assert np.array_equal(old, expected)
    assert np.array_equal(new, op(IMAGE))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda op, x: op(x[x[:, 0] > 0]), "chunk sizes are unknown"),
        (lambda op, x: ndimage.laplace(x[x[:, 0] > 0]), "chunk sizes are unknown"),
        (lambda op, x: op(x, np.empty(x.shape)), "takes no 'out'"),
        (lambda op, x: op(IMAGE, x), "'out' cannot be a Dask array"),
        (lambda op, x: op.adjoint(x, stream=0), "takes no 'stream'"),
        (lambda op, x: op(x[0]), "arrays of 2 to 6 axes"),
        (lambda op, x: op(da.ma.masked_less(x, 0)), "mask would be ignored"),
        (lambda op, x: sc.Stencil(x), "'weights' cannot be a Dask array"),
        (lambda op, x: sc.Stencil([[1], x[0]], separable=True), "'weights' cannot be a Dask array"),
        (lambda op, x: sc.Stencil([1, sc.index(0)])(x), "not expressions"),
        (lambda op, x: sc.compile("field u: f64[2D]; u = 2 * u")(u=x), "it is a Dask array; .* kernel.map"),
        (lambda op, x: ndimage.laplace(x, np.empty(x.shape)), "'output' takes a type"),
        (lambda op, x: ndimage.laplace(IMAGE, x), "'output' cannot be a Dask array"),
        (lambda op, x: ndimage.convolve(x, x), "'weights' cannot be a Dask array"),
        (lambda op, x: ndimage.minimum_filter(x, footprint=x), "'footprint' cannot be a Dask array"),
        (lambda op, x: ndimage.laplace(x, cval=x.mean()), "'cval' cannot be a Dask array"),
        (lambda op, x: ndimage.gaussian_filter(x, x.std()), "'sigma' cannot be a Dask array"),
        (lambda op, x: ndimage.laplace(x, cval=1j), "'cval' is complex"),
        (lambda op, x: ndimage.laplace(x, "f2"), "f16"),
        (lambda op, x: ndimage.laplace(x, mode="round"), "'mode' is 'round'"),
        (lambda op, x: ndimage.uniform_filter(x, 3, origin=2), "'origin' is 2"),
    ],
)
def test_refusals_come_at_the_call(call, message):
    with pytest.raises(sc.ArgumentError, match=message):
        call(sc.Stencil([[1, 2]], target="reference"), unreadable())


def test_dask_is_optional(python):
    code = """
        import sys, numpy, stencilc
        stencilc.Stencil([1, 2], target="reference")(stencilc.ndimage.laplace(numpy.ones((3, 3))))
        print("dask" in sys.modules)
    """
    assert python(code).stdout == "False\n"


def test_windows_of_several_arrays_with_components():
    scalar, vector = IMAGE.copy(), np.arange(360).reshape(12, 10, 3)
    overlaps = [Overlap(1, 0, wraps=True), Overlap()]

    def spans(low, high):
        return list(map(Overlap.ranges, overlaps, low, high, scalar.shape))

    def compute(low, high, windows):
        windows[0] *= 2
        return windows[0], np.roll(windows[1], 1, 0)[..., :2]

    arrays = [da.from_array(scalar, ((5, 0, 7), (4, 6))), da.from_array(vector, (2, 3, 2))]
    metas = [np.empty((0, 0)), np.empty((0, 0, 2), vector.dtype)]
    results = map_windows(arrays, spans, compute, metas, "pair", 2)
    assert [result.chunks for result in results] == [arrays[0].chunks, (*arrays[0].chunks, (2,))]
    doubled, rolled = dask.compute(*results)
    assert np.array_equal(doubled, 2 * IMAGE)
    assert np.array_equal(rolled, np.roll(vector, 1, 0)[..., :2])
    assert np.array_equal(arrays[0].compute(), IMAGE)
    with pytest.raises(sc.ArgumentError, match="share their first 2 axes"):
        map_windows([arrays[0], arrays[1][1:]], spans, compute, metas, "pair", 2)
