"""DataArrays go into kernels, stencils and filters, and come back with their labels."""

import numpy as np
import pytest
from scipy import ndimage

import stencilc as sc

xr = pytest.importorskip("xarray")


def labelled(values, dims=("band", "y", "x")):
    dims = dims[-values.ndim :]
    coords = {dim: 10.0 * np.arange(size) for dim, size in zip(dims, values.shape, strict=True)}
    return xr.DataArray(values, coords, dims, name="height", attrs={"units": "m"})


CUBE = labelled(np.random.default_rng(0).random((3, 8, 9)))


def first(result):
    return result[0] if isinstance(result, tuple) else result


def test_every_filter_keeps_the_labels(calls):
    for x, call in calls(2):
        expected = labelled(first(call(sc.ndimage, x)))
        xr.testing.assert_identical(first(call(sc.ndimage, labelled(x))), expected)
        lazy = first(call(sc.ndimage, labelled(x).chunk(7)))
        assert lazy.chunks is not None
        xr.testing.assert_identical(lazy.compute(scheduler="synchronous"), expected)


def test_axes_go_by_name():
    assert np.array_equal(sc.ndimage.sobel(CUBE, "y"), ndimage.sobel(CUBE.data, 1))
    assert np.array_equal(
        sc.ndimage.gaussian_filter(CUBE, 1, axes="x"), ndimage.gaussian_filter1d(CUBE.data, 1)
    )
    table = np.arange(15.0).reshape(5, 3)
    got = sc.ndimage.correlate(CUBE, table, mode=["wrap", "nearest"], origin=(2, 0), axes=("x", "y"))
    assert np.allclose(
        got, sc.ndimage.correlate(CUBE.data, table.T, mode=["nearest", "wrap"], origin=(0, 2), axes=(1, 2))
    )
    assert np.array_equal(
        sc.ndimage.median_filter(CUBE, (5, 3), axes=("x", "y")), ndimage.median_filter(CUBE.data, (1, 3, 5))
    )
    with pytest.raises(sc.ArgumentError, match=r"no axis 'time'.*'band', 'y', 'x'"):
        sc.ndimage.laplace(CUBE, axes=("time",))


def test_outputs_masks_and_passed_functions():
    out = xr.zeros_like(CUBE)
    assert sc.ndimage.laplace(CUBE, out) is out
    assert np.array_equal(out, ndimage.laplace(CUBE.data))
    xr.testing.assert_identical(
        sc.ndimage.generic_filter(CUBE, np.ptp, 2), labelled(ndimage.generic_filter(CUBE.data, np.ptp, 2))
    )
    square = labelled(np.eye(4))
    with pytest.raises(sc.ArgumentError, match="transpose one"):
        sc.ndimage.binary_dilation(square, mask=square.T)


def test_a_stencil_takes_named_axes():
    table = np.arange(6.0).reshape(3, 2)
    op = sc.Stencil(table, mode=["wrap", "constant"], axes=("x", "band"), target="reference")
    plain = sc.Stencil(table, mode=["wrap", "constant"], target="reference")
    for ours, theirs in (op, plain), (op.T, plain.adjoint):
        expected = labelled(theirs(CUBE.data.transpose(1, 2, 0)).transpose(2, 0, 1))
        xr.testing.assert_identical(ours(CUBE), expected)
        xr.testing.assert_identical(ours(CUBE.chunk(2)).compute(scheduler="synchronous"), expected)
    with pytest.raises(sc.ArgumentError, match="'axes' is"):
        op(CUBE.data)


def test_kernels_write_into_data_arrays():
    kernel = sc.compile("field u, v: f64[2D]\nboundary u: wrap\nv = u[1,0]")
    u, v = labelled(np.arange(16.0).reshape(4, 4)), labelled(np.zeros((4, 4)))
    expected = labelled(np.roll(u.data, -1, 0))
    kernel(u=u, v=v)
    xr.testing.assert_identical(v, expected)
    xr.testing.assert_identical(kernel.map(u=u.chunk(2))["v"].compute(scheduler="synchronous"), expected)
    bound, other = kernel.bind(u=u, v=v), xr.zeros_like(v)
    bound.set(v=other)
    bound()
    xr.testing.assert_identical(other, expected)
    with pytest.raises(
        sc.ArgumentError, match=r"'u' has the dimensions \('y', 'x'\), but 'v' has \('x', 'y'\)"
    ):
        kernel(u=u, v=v.T)


def test_a_data_array_from_a_file_keeps_what_is_written(tmp_path):
    CUBE.to_netcdf(tmp_path / "cube.nc", engine="scipy")
    with xr.open_dataarray(tmp_path / "cube.nc", engine="scipy", cache=False) as u:
        sc.compile("field u: f64[3D]\nu = 2 * u", "reference")(u=u)
        assert np.array_equal(u, 2 * CUBE)


def test_later_data_arrays_must_suit_those_of_the_call():
    kernel = sc.compile("field u, v: f64[2D]; v = u", "reference")
    u, v = (xr.DataArray(np.eye(3, k=1), dims=("y", "x")) for _ in range(2))
    bound, pull = kernel.bind(u=u, v=v), kernel.vjp(1, {"u": u, "v": v}, "u")[1]
    for call in (
        lambda: bound.set(u=u.T),
        lambda: pull(v=v.T),
        lambda: kernel.jvp(1, {"u": u, "v": v}, {"u": u.T}),
    ):
        with pytest.raises(sc.ArgumentError, match="transpose one"):
            call()
    bound.set(u=u.T, v=v.T)
    bound.set(u=2 * u.T)
    bound()
    xr.testing.assert_equal(v, 2 * u)


def test_coordinates_in_another_order_are_refused():
    kernel = sc.compile("field u, v: [1D]; u += v", "reference")
    u = xr.DataArray(np.zeros(3), {"lat": [10, 20, 30]})
    v = xr.DataArray([3.0, 2, 1], {"lat": [30, 20, 10]})
    for call in (lambda: kernel(u=u, v=v), lambda: kernel.bind(u=u, v=u.copy()).set(v=v)):
        with pytest.raises(sc.ArgumentError, match="coordinates of 'lat' in different orders"):
            call()
    kernel(u=u, v=v.reindex_like(u))
    kernel(u=u, v=v.assign_coords(lat=[15, 25, 35]))
    assert u.values.tolist() == [4, 4, 4]


def test_a_profile_has_the_dimension_that_it_runs_along():
    text = "field u: [2D]; field z: [1D] along 0; field movie: [3D]; u += z; record(movie, u, every=1)"
    kernel, z = sc.compile(text, "reference"), xr.DataArray([1.0, 2], dims="y")
    u, movie = xr.DataArray(np.zeros((2, 2)), dims=("y", "x")), np.zeros((1, 2, 2))
    kernel(u=u, z=z, movie=movie)
    kernel(u=u.data, z=z, movie=xr.DataArray(movie, dims=("time", "y", "x")))
    assert u.values.tolist() == [[2, 2], [4, 4]]
    for call in (kernel, kernel.map):
        with pytest.raises(sc.ArgumentError, match="runs along axis 0, but has the dimension 'y'"):
            call(u=u.T, z=z, movie=movie)
