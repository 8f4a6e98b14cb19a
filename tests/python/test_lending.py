"""Arrays that move, that others watch, or that a kernel cannot use as they are."""

import dask.array as da
import numpy as np
import pytest

import stencilc as sc
from stencilc import arrays

COUNT = "field u: f32[1D]; next u = u + 1"


def swapped(array):
    return array.astype(array.dtype.newbyteorder("S"))


@pytest.mark.parametrize("part", [lambda a: a, lambda a: a[1:], lambda a: a.data])
def test_a_bound_numpy_array_cannot_be_resized(part):
    u = np.zeros(4, "f4")
    bound = sc.compile(COUNT).bind(u=part(u))
    with pytest.raises(ValueError, match="resize"):
        u.resize(10**6, refcheck=False)
    bound()
    del bound
    u.resize(5, refcheck=False)
    assert u[1:].tolist() == [1, 1, 1, 0]


def test_swapped_bytes_work_wherever_a_result_is_returned(tmp_path):
    x = np.zeros((20, 20), "f4")
    x[3, 4], x[11, 17] = 100, 200
    frame = (x + 10).astype("u2")
    stencil = sc.Stencil([[1, 2], [3, 4]])
    for function, given in [
        (stencil, x),
        (stencil.adjoint, x),
        (sc.allocation, x),
        (lambda a: sc.allocation(a, chunks=(7, 9)), x),
        (lambda a: sc.proximity(da.from_array(a, 7)).compute(), x),
        (lambda a: stencil(da.from_array(a, 7)).compute(), x),
        (lambda a: sc.compile(COUNT).map(u=da.from_array(a, 7))["u"].compute(), x[3]),
        (lambda a: sc.find_spots(a, pixel_mask=np.zeros_like(a)), frame),
        (lambda a: sc.Table(a).values, x),
        (lambda a: sc.NeighborSearch(a, 0.6).lists().indices, x[3]),
        (arrays.scan, x),
        (arrays.to_host, x),
    ]:
        assert np.array_equal(function(swapped(given)), function(given))
    sc.save_png(tmp_path / "frame.png", swapped(frame))
    assert np.array_equal(sc.load_png(tmp_path / "frame.png"), frame)
    with pytest.raises(sc.ArgumentError, match=r"'u'.*swapped.*astype"):
        sc.compile(COUNT)(u=swapped(x[0]))


def test_outputs_may_have_swapped_bytes_or_be_unaligned():
    x = np.arange(12, dtype="f4").reshape(3, 4) % 5
    records = np.zeros(x.shape, [("flag", "u1"), ("value", "f4")])
    for function in (
        lambda out: sc.Stencil([1, 2])(x, out),
        lambda out: sc.ndimage.sobel(x, output=out),
        lambda out: sc.proximity(x, out=out),
        lambda out: sc.proximity(x, out=out, chunks=2),
        lambda out: arrays.scan(x, out=out),
    ):
        for out in swapped(np.zeros_like(x)), records["value"]:
            assert function(out) is out
            assert np.array_equal(out, function(None))
    assert sc.ndimage.sobel(x, output=">f8").dtype == ">f8"


def test_a_mask_is_never_dropped():
    x = np.ma.masked_greater(np.arange(8, dtype="f4"), 5)
    kernel = sc.compile(COUNT)
    # Dask cannot tell that these chunks are masked.
    unannounced = da.zeros(8, dtype="f4").map_blocks(lambda _: x, meta=np.zeros(0, "f4"))
    for call in (
        lambda: kernel.map(u=da.from_array(x, 4, asarray=False)),
        lambda: kernel.map(u=da.ma.masked_greater(da.arange(8, dtype="f4"), 5))["u"].compute(),
        lambda: kernel.map(u=unannounced)["u"].compute(),
        lambda: sc.Stencil([1, 2])(unannounced).compute(),
        lambda: sc.Stencil(x),
        lambda: sc.proximity(unannounced[None]).compute(),
        lambda: sc.proximity(np.ones((1, 8)), x=x),
        lambda: sc.ndimage.sobel(x),
        lambda: sc.ndimage.sobel(unannounced).compute(),
        lambda: sc.ndimage.correlate(x.data, x),
        lambda: arrays.full(2, np.ma.masked),
    ):
        with pytest.raises(sc.ArgumentError, match="mask"):
            call()
    assert np.array_equal(sc.ndimage.sobel(x[:5]), sc.ndimage.sobel(x.data[:5]))


@pytest.mark.parametrize("name", ["i8", "u8", "float", "i1"])
def test_copies_of_numpys_functions_take_its_type_names(name):
    hundreds = np.full(3, 100, "u1")
    for made in (
        arrays.zeros(2, name),
        arrays.arange(2, dtype=name),
        arrays.scan(hundreds, dtype=name),
        sc.ndimage.convolve1d(hundreds, [1, 1, 1], output=name),
        sc.ndimage.convolve1d(da.from_array(hundreds), [1, 1, 1], output=name),
    ):
        assert made.dtype == np.dtype(name)
    assert sc.ndimage.convolve1d(hundreds, [1, 1, 1], output="i8").tolist() == [300] * 3
    assert arrays.sort_by_keys(hundreds)[0].dtype == arrays.take(hundreds, np.array([0])).dtype == "u1"


def test_a_list_of_1d_arrays_must_say_whether_it_is_separable():
    rows, x = [[1, 2, 3], [4, 5, 6]], np.arange(20.0).reshape(4, 5)
    given = list(np.array(rows))
    with pytest.raises(sc.ArgumentError, match="separable=True"):
        sc.Stencil(given)
    assert np.array_equal(sc.Stencil(given, separable=False)(x), sc.Stencil(rows)(x))
    assert np.array_equal(sc.Stencil(given, separable=True)(x), sc.Stencil(np.outer(*rows))(x))
