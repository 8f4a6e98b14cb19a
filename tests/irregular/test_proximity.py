import pickle
import tracemalloc

import numpy as np
import pytest

import stencilc as sc

METRICS = ["euclidean", "manhattan", "great_circle"]


def distances(dx, y, other_y, metric):
    if metric == "great_circle":
        dx = np.minimum(abs(dx), 360 - abs(dx))
        weight = np.cos(np.radians(y)) * np.cos(np.radians(other_y))
        h = np.sin(np.radians(other_y - y) / 2) ** 2 + weight * np.sin(np.radians(dx) / 2) ** 2
        return 2 * 6378137 * np.arcsin(np.sqrt(np.minimum(h, 1)))
    return abs(dx) + abs(other_y - y) if metric == "manhattan" else np.sqrt(dx**2 + (other_y - y) ** 2)


def brute_force(raster, x, y, metric, limit=np.inf):
    rows, cols = np.nonzero(np.isfinite(raster) & (raster != 0))
    every = np.stack([distances(x[cols] - x[:, None], own, y[rows], metric).astype("f4") for own in y])
    best, distance = every.argmin(2), every.min(2)
    dx, dy = x[cols[best]] - x, y[rows[best]] - y[:, None]
    bearing = 90 + np.degrees(np.arctan2(dy, dx))
    bearing = np.where((dx == 0) & (dy == 0), 0, np.where(bearing <= 0, bearing + 360, bearing))
    counts = distance <= np.float32(limit)
    floats = [
        np.where(counts, each, np.nan).astype("f4") for each in (distance, raster[rows, cols][best], bearing)
    ]
    return sc.Nearest(*floats, np.where(counts, (rows * len(x) + cols)[best], -1))


def assert_same(got, expected, get=np.asarray):
    assert np.array_equal(get(got.place), expected.place)
    for own, wanted in zip(got[:2], expected[:2], strict=True):
        assert np.array_equal(get(own), wanted, equal_nan=True)
    assert np.allclose(get(got.direction), expected.direction, rtol=2e-7, atol=0, equal_nan=True)


def random_case(seed, metric):
    rng = np.random.default_rng(seed)
    shape = [(70, 45), (1, 100), (90, 1), (600, 12), (20, 150)][seed % 5]
    raster = rng.integers(1, 99, shape) * (rng.random(shape) < rng.choice([0.003, 0.03, 0.3]))
    if seed % 7 == 3:
        raster = np.eye(*shape, dtype=int)[:: rng.choice([1, -1])] * 3
    raster = raster.astype("f4")
    raster[rng.random(shape) < 0.01] = np.nan
    raster[rng.integers(shape[0]), rng.integers(shape[1])] = 5

    def axis(size, end):
        even = np.linspace(-end, end, size)
        # Far apart and close together, many distances round to one f32.
        wide = np.arange(size) * rng.choice([0.1, 1, 3e-4, 4000])
        kinds = [
            even,
            np.sort(rng.uniform(-end, end, size)),
            even * 1e-4 if metric == "great_circle" else wide,
        ]
        return kinds[rng.choice([0, 1, 2, 2])][:: rng.choice([1, -1])]

    return raster, axis(shape[1], 180), axis(shape[0], 90), rng


@pytest.mark.parametrize("metric", METRICS)
def test_against_brute_force(machine, metric):
    for seed in range(10 if machine.shim else 40):
        raster, x, y, rng = random_case(seed, metric)
        expected = brute_force(raster, x, y, metric)
        assert_same(
            sc.nearest(machine.put(raster), x, y, metric=metric, **machine.options), expected, machine.get
        )
        limit = float(rng.choice(expected.distance.ravel()))
        got = sc.proximity(machine.put(raster), x, y, max_distance=limit, metric=metric, **machine.options)
        assert np.array_equal(
            machine.get(got), brute_force(raster, x, y, metric, limit).distance, equal_nan=True
        )


@pytest.mark.parametrize("metric", METRICS)
def test_chunks_change_nothing(machine, metric):
    for seed in range(3 if machine.shim else 12):
        raster, x, y, rng = random_case(seed, metric)
        limit = float(rng.choice([np.inf, np.median(brute_force(raster, x, y, metric).distance)]))
        chunks = [max(size // rng.integers(2, 5), 1) for size in raster.shape]
        got = sc.nearest(raster, x, y, max_distance=limit, metric=metric, chunks=chunks, **machine.options)
        assert_same(got, brute_force(raster, x, y, metric, limit))


@pytest.mark.parametrize("metric", METRICS)
def test_the_interpreter_finds_no_bad_index_and_no_race(metric):
    raster, x, y, _ = random_case(0, metric)
    raster, x, y = raster[:20], x, y[:20]
    raster[3, 40] = 1
    for chunks in ((), (13, 33)):
        got = sc.nearest(raster, x, y, metric=metric, chunks=chunks, target="reference")
        assert_same(got, brute_force(raster, x, y, metric))


def test_worked_values():
    assert sc.allocation([[1.0, 0, 2]], x=[0.1, 0.2, 0.3]).tolist() == [[1, 1, 2]]
    assert np.array_equal(sc.proximity([[5.0, 0]], max_distance=0), [[0, np.nan]], equal_nan=True)
    assert np.isnan(sc.nearest(np.zeros((3, 4), "f4"))[:3]).all()
    assert sc.proximity([[0.0, 1]], [-179.5, 179.5], [0], metric="great_circle")[0, 0] == np.float32(
        111319.49
    )
    assert sc.direction(np.array([[0, 0], [0, 1]], "f4"), [0, 3], [0, 4])[0, 0] == np.float32(143.1301)
    assert sc.direction(np.pad(np.ones((1, 1), "f4"), 1)).tolist() == [
        [135, 180, 225],
        [90, 0, 270],
        [45, 360, 315],
    ]
    assert sc.proximity(np.zeros((0, 4), "f4")).shape == (0, 4)


def test_target_values_are_compared_exactly(machine):
    raster = machine.put(np.array([[3, 0, 200, 7, 7]], "u1"))
    got = sc.proximity(raster, target_values=[0, 7.5, -56, 456], **machine.options)
    assert machine.get(got).tolist() == [[1, 0, 1, 2, 3]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target_values": [np.nan]}, "must be finite"),
        ({"metric": "chebyshev"}, "no metric 'chebyshev'"),
        ({"max_distance": -1}, "0 or more"),
        ({"max_distance": np.nan}, "0 or more"),
        ({"x": [0, 1]}, "'x' has 2 coordinates"),
        ({"x": [0, 2, 1]}, r"x\[1\] is 2 and x\[2\] is 1"),
        ({"y": [1, 1]}, "rise or fall strictly"),
        ({"y": [0, np.inf]}, r"y\[1\] is inf"),
        ({"x": [0, 90, 361], "metric": "great_circle"}, "span 361 degrees"),
        ({"chunks": (0, 4)}, "1 or more"),
        ({"out": np.zeros((2, 3))}, "writable f32"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(sc.ArgumentError, match=message):
        sc.proximity(np.ones((2, 3), "f4"), **options)


def labelled(pixels, x, y):
    return pytest.importorskip("xarray").DataArray(
        pixels, {"lat": y, "lon": x}, ("lat", "lon"), attrs={"res": 1}
    )


@pytest.mark.parametrize(
    ("name", "metric"), list(zip(["direction", "allocation", "proximity"], METRICS, strict=True))
)
def test_against_xarray_spatial(name, metric):
    peer, rng = pytest.importorskip("xrspatial"), np.random.default_rng(3)
    pixels = np.zeros((40, 50), "f4")
    pixels[[3, 20, 33], [41, 7, 30]] = [1, 2, 3]
    raster = labelled(pixels, np.sort(rng.uniform(-20, 20, 50)), np.linspace(15, -15, 40))
    got = getattr(sc, name)(raster, x="lon", y="lat", distance_metric=metric.upper())
    expected = getattr(peer, name)(raster, x="lon", y="lat", distance_metric=metric.upper())
    assert np.allclose(got, expected, rtol=1e-6), name
    assert (got.dims, got.attrs) == (raster.dims, raster.attrs)
    assert got.coords.equals(raster.coords)


@pytest.mark.parametrize(("limit", "chunks"), [(np.inf, (9, 11)), (np.inf, (35, 30)), (4, (9, 11))])
def test_dask_arrays_stay_lazy(limit, chunks):
    da, (pixels, x, y, _) = pytest.importorskip("dask.array"), random_case(5, "euclidean")
    x, y, seen = np.arange(45.0), np.arange(70.0), []
    lazy = da.from_array(pixels, chunks).map_blocks(
        lambda part: seen.append(part.shape) or part, meta=pixels[:0, :0]
    )
    got = sc.nearest(labelled(lazy, x, y), max_distance=limit)
    assert not seen
    assert got.distance.data.chunks == lazy.chunks
    assert_same(
        sc.Nearest(*da.compute(*(each.data for each in got))), brute_force(pixels, x, y, "euclidean", limit)
    )
    plain = sc.proximity(da.from_array(pixels, chunks), max_distance=limit)
    assert np.array_equal(pickle.loads(pickle.dumps(plain)).compute(), got.distance, equal_nan=True)


def test_an_unbounded_lazy_search_holds_a_few_chunks():
    da = pytest.importorskip("dask.array")

    def make(block_id=None):
        return np.eye(256, dtype="f4") * (block_id == (0, 0))

    distance = sc.proximity(da.map_blocks(make, chunks=((256,) * 12,) * 2, meta=np.zeros((0, 0), "f4"))).max()
    tracemalloc.start()
    assert distance.compute(scheduler="synchronous") == np.float32(np.hypot(2816, 2816))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 24 * 256 * 256 * 4


def test_cupy_arrays_and_their_dask_arrays(gpu):
    cupy, (pixels, x, y, _) = pytest.importorskip("cupy"), random_case(5, "euclidean")
    expected = brute_force(pixels, x, y, "euclidean")
    with cupy.cuda.Stream(non_blocking=True):
        assert_same(sc.nearest(cupy.asarray(pixels), cupy.asarray(x), y), expected, cupy.ndarray.get)
    assert isinstance(sc.proximity(labelled(cupy.asarray(pixels), x, y)).data, cupy.ndarray)
    da = pytest.importorskip("dask.array")
    for chunks in ((9, 11), (35, 30)):
        lazy = sc.nearest(da.from_array(cupy.asarray(pixels), chunks, asarray=False), x, y)
        assert_same(sc.Nearest(*da.compute(*lazy)), expected, cupy.ndarray.get)


@pytest.mark.parametrize(
    ("pixels", "dtype", "wanted", "places"),
    [
        ([2**60, 2**60 + 1], "i8", [2**60 + 1, 0.5], [1, 1]),
        ([2**64 - 2, 2**64 - 1], "u8", np.array([2**64 - 1], "u8"), [1, 1]),
        ([0, 0.1], "f4", [0.1, 1e-60], [1, 1]),
        ([np.inf, -3.4028235e38], "f4", [1e60, -3.4028235e38], [1, 1]),
    ],
)
def test_target_values_are_taken_in_the_rasters_type(pixels, dtype, wanted, places):
    assert sc.nearest(np.array([pixels], dtype), target_values=wanted).place.tolist() == [places]


@pytest.mark.parametrize("chunks", [(), (4, 7)])
def test_longitudes_may_run_from_0_to_360(chunks):
    raster = np.zeros((9, 37), "f4")
    raster[[1, 4, 7], [35, 20, 3]] = [1, 2, 3]
    x, y = np.linspace(0, 360, 37), np.linspace(-60, 60, 9)
    assert_same(
        sc.nearest(raster, x, y, metric="great_circle", chunks=chunks),
        brute_force(raster, x, y, "great_circle"),
    )


@pytest.mark.parametrize(
    ("dims", "attributes", "given"),
    [
        (("longitude", "latitude"), {}, {}),
        (("X", "Y"), {}, {}),
        (("Easting", "Northing"), {}, {}),
        (("a", "b"), {"axis": "X"}, {}),
        (("a", "b"), {"units": "degrees_east"}, {}),
        (("a", "b"), {"standard_name": "longitude"}, {}),
        (("a", "b"), {}, {"x": "a", "y": "b"}),
    ],
)
def test_a_data_arrays_axes_go_by_their_names(dims, attributes, given):
    xarray = pytest.importorskip("xarray")
    x, y = np.array([0.0, 20, 45, 50]), np.array([50.0, 60, 75])
    pixels = np.zeros((4, 3), "f4")
    pixels[[0, 3], [1, 2]] = [1, 2]
    raster = xarray.DataArray(pixels, {dims[0]: (dims[0], x, attributes), dims[1]: y}, dims)
    expected = brute_force(pixels.T, x, y, "great_circle", 1.5e6)
    places = np.where(expected.place < 0, -1, np.arange(12).reshape(4, 3).T.ravel()[expected.place])
    for own in raster, raster.chunk(2):
        got = sc.nearest(own, metric="great_circle", max_distance=1.5e6, **given)
        assert got.distance.dims == dims
        assert_same(sc.Nearest(*(each.values.T for each in got)), expected._replace(place=places))
