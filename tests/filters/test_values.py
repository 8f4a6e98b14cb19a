"""`ndimage` gives SciPy's values on every target."""

import inspect
import os

import numpy as np
import pytest
from scipy import ndimage

import stencilc as sc


def same_bits(a, b):
    a, b = (np.where(each == each, each, np.nan) if each.dtype.kind == "f" else each for each in (a, b))
    return (a.dtype, a.shape) == (b.dtype, b.shape) and a.tobytes() == b.tobytes()


def parts_of(result, get=np.asarray):
    return [np.asarray(get(part)) for part in (result if isinstance(result, tuple) else [result])]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_random_calls_give_scipys_result(own_function, calls):
    for x, call in calls(40):
        for got, expected in zip(parts_of(call(sc.ndimage, x)), parts_of(call(ndimage, x)), strict=True):
            case = f"{x.dtype} {x.shape} {x.strides} {call.given}"
            if own_function.startswith("uniform") and "f" in (x.dtype.kind, got.dtype.kind):
                # SciPy's running sum carries rounding errors along the line.
                assert got.dtype == expected.dtype
                error = 1000 * np.finfo(got.dtype).eps if got.dtype.kind == "f" else 1
                np.testing.assert_allclose(got, expected, rtol=0, atol=error, err_msg=case)
            else:
                assert same_bits(got, expected), case


def test_a_gpu_gives_the_same_bits(calls, cuda):
    # Each pair of types is another kernel.
    for x, call in calls(6, types=["f4", "f8", "u1", "i2"], longest=100):
        got = parts_of(call(sc.ndimage, cuda.put(x), cuda.put), cuda.get)
        assert all(map(same_bits, got, parts_of(call(sc.ndimage, x)))), f"{x.dtype} {x.shape} {call.given}"


def test_complex_arrays_on_a_gpu(cuda):
    x = (np.arange(12).reshape(3, 4) * (0.3 + 0.7j)).astype("c8")
    for weights in [1, 0.1], [0.2j, 1 - 0.3j]:
        assert same_bits(
            cuda.get(sc.ndimage.correlate1d(cuda.put(x), weights)), ndimage.correlate1d(x, weights)
        )


def test_every_function_of_scipys_is_here():
    assert sc.ndimage.__all__ == sorted(name for name in ndimage.__all__ if callable(getattr(ndimage, name)))


def test_the_signature_is_scipys(own_function):
    name = own_function
    ours, theirs = (inspect.signature(getattr(module, name)).parameters for module in (sc.ndimage, ndimage))
    assert [(p.name, p.kind, p.default) for p in ours.values()] == [
        (p.name, p.kind, p.default) for p in theirs.values()
    ]


def test_the_output_may_be_the_input():
    x = np.random.default_rng(0).random((9, 9))
    expected = ndimage.gaussian_filter(x, 1)
    assert sc.ndimage.gaussian_filter(x, 1, output=x) is x
    assert np.array_equal(x, expected)


@pytest.mark.parametrize(
    "x", [[1, 5, 2], np.array([1j, 2, 3 - 1j]), np.zeros(0), np.arange(4.0).astype(">f8")]
)
@pytest.mark.parametrize("weights", [[1, 2, 0.5], [1j, 2]])
def test_unusual_inputs(x, weights):
    assert np.array_equal(sc.ndimage.correlate(x, weights), ndimage.correlate(x, weights))


@pytest.mark.parametrize(
    ("given", "words"),
    [({"mode": "edge"}, "'mode'"), ({"origin": 2}, "'origin'"), ({"output": np.zeros(2)}, "'output'")],
)
def test_a_bad_argument_is_named(given, words):
    with pytest.raises(sc.ArgumentError, match=words):
        sc.ndimage.correlate(np.zeros(5), [1, 2, 3], **given)


NOISE = np.random.default_rng(1).normal(size=(2, 12, 40))
SQUARE = np.pad(np.ones((8, 8), "f4"), 8)


@pytest.mark.parametrize(
    ("name", "x", "given"),
    [
        ("gaussian_filter1d", np.full(30, 4000.1, "f4"), {"sigma": 2, "order": 1}),
        ("gaussian_filter", SQUARE, {"sigma": 2}),
        ("gaussian_filter", NOISE[0], {"sigma": (np.float32(0.7), 2), "order": (4, 3)}),
        (
            "gaussian_filter",
            NOISE[0].astype("f4"),
            {"sigma": (1, 70), "order": (0, 1), "mode": "constant", "cval": 0.1},
        ),
        (
            "correlate1d",
            (NOISE[0] * 9).astype("i2"),
            {"weights": NOISE.ravel()[:520], "axis": 0, "origin": 7},
        ),
        ("sobel", [1, 2, np.nan, 4, 5], {}),
        ("uniform_filter", np.full((4, 4), -3.4028235e38, "f4"), {}),
        ("correlate", np.zeros(4), {"weights": [-1, -2]}),
        ("correlate", NOISE[0], {"weights": NOISE[1, :3, :5], "axes": (1, 0), "origin": (1, -2)}),
        (
            "correlate1d",
            (NOISE[0] + 1j * NOISE[1]).astype("c8"),
            {"weights": [0.1j, 0.3 + 0.7j], "output": "c16"},
        ),
        ("correlate1d", [1, np.inf, 3, 4], {"weights": [1 + 1j, 2 + 1j]}),
    ],
)
def test_delicate_cases_have_scipys_bits(name, x, given):
    assert same_bits(getattr(sc.ndimage, name)(x, **given), getattr(ndimage, name)(x, **given))


@pytest.mark.parametrize("window", [{"size": 3}, {"footprint": [1, 0, 1]}])
def test_a_whole_cval_keeps_all_its_bits(window):
    got = sc.ndimage.maximum_filter(np.full(3, 2**60 + 1), mode="constant", cval=2**60 + 3, **window)
    assert (got - 2**60).tolist() == [3, 1, 3]


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("uniform_filter1d", {"size": 0}),
        ("minimum_filter1d", {"size": 0}),
        ("gaussian_filter1d", {"sigma": -1}),
        ("uniform_filter1d", {"size": 1, "origin": 3}),
        ("maximum_filter1d", {"size": 1, "mode": "edge"}),
        ("sobel", {"axis": 1}),
        ("laplace", {"output": np.zeros(2)}),
        ("gaussian_filter", {"sigma": (1, 2)}),
    ],
)
def test_errors_are_of_scipys_classes(name, given):
    with pytest.raises((ValueError, RuntimeError)) as theirs:
        getattr(ndimage, name)(np.zeros(5), **given)
    with pytest.raises(theirs.type) as ours:
        getattr(sc.ndimage, name)(np.zeros(5), **given)
    assert isinstance(ours.value, sc.ArgumentError)


def disc(radius):
    return np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius


def image(dtype, shape=(70, 300), seed=2):
    values = np.random.default_rng(seed).normal(100, 30, shape).clip(0, 255)
    # Flat parts are where a sum lies on the edge between two results.
    values[10:50, 20:90] = 0
    values[30:, 200:] = 100
    return values.astype(dtype)


def table(*shape):
    return np.random.default_rng(3).normal(size=shape)


# Each takes an algorithm that the small windows above do not.
LARGE = [
    ("correlate", "f4", {"weights": table(31, 31)}),
    ("correlate", "u1", {"weights": np.full((21, 17), 1 / 357), "mode": "constant", "cval": 3.5}),
    ("convolve", "i2", {"weights": disc(9), "origin": (2, -3), "mode": "wrap"}),
    ("gaussian_filter", "f4", {"sigma": (70, 1)}),
    ("uniform_filter", "u1", {"size": (41, 300), "mode": ("constant", "mirror"), "cval": 9}),
    ("uniform_filter", "i2", {"size": (17, 29), "origin": (3, -8)}),
    ("maximum_filter", "f4", {"size": (33, 401), "mode": "nearest"}),
    ("minimum_filter", "u1", {"footprint": disc(25)}),
    ("median_filter", "f4", {"size": 3}),
    ("median_filter", "u1", {"size": (25, 21), "mode": "mirror"}),
    ("percentile_filter", "f8", {"percentile": 30, "footprint": disc(12)}),
    ("median_filter", "u2", {"size": (1, 201)}),
    ("binary_erosion", "u1", {"structure": np.ones((9, 70)), "border_value": 1}),
]


@pytest.mark.parametrize(("name", "dtype", "given"), LARGE)
def test_large_windows(name, dtype, given, machine):
    x = image(dtype, (40, 72) if machine.shim else (70, 300))
    assert same_bits(
        machine.get(getattr(sc.ndimage, name)(machine.put(x), **given)), getattr(ndimage, name)(x, **given)
    )


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("gaussian_filter", {"sigma": 1.5, "mode": "constant", "cval": 40}),
        ("uniform_filter", {"size": 13, "mode": "constant", "cval": 40}),
        ("laplace", {}),
        ("correlate", {"weights": table(15, 15)}),
        ("median_filter", {"size": 3}),
        ("median_filter", {"size": 5, "mode": "wrap"}),
        ("grey_opening", {"footprint": disc(3)}),
        ("morphological_gradient", {"size": 9}),
        ("binary_closing", {"iterations": 2}),
    ],
)
def test_rgb_images_of_many_tiles(name, given, machine):
    x = image(
        "u1", (40, 50, 3) if machine.shim else (150, 1100, 3) if name != "median_filter" else (150, 400, 3)
    )
    got = getattr(sc.ndimage, name)(machine.put(x), axes=(0, 1), **given)
    assert same_bits(machine.get(got), getattr(ndimage, name)(x, axes=(0, 1), **given))


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "given"),
    [
        ("median_filter", (2050, 2051), "f4", {"size": 3}),
        ("laplace", (2050, 2051), "u1", {"mode": "constant", "cval": 3}),
        ("median_filter", (2050, 2051), "u1", {"size": 7}),
        ("percentile_filter", (1200, 1201, 3), "f8", {"percentile": 30, "size": (4, 5, 1)}),
        ("median_filter", (170, 160, 161), "i2", {"size": 3, "mode": "wrap"}),
        ("sobel", (170, 160, 161), "f4", {"mode": "constant", "cval": 3}),
        ("uniform_filter", (1200, 1201, 3), "u1", {"size": (5, 3, 1)}),
        ("correlate", (2050, 2051), "f4", {"weights": table(3, 5)}),
        ("white_tophat", (2050, 2051), "f4", {"footprint": disc(2)}),
        ("grey_closing", (2050, 2051), "u1", {"size": 3}),
    ],
)
def test_a_large_array_on_a_gpu_gets_its_own_kernel(name, shape, dtype, given, cuda):
    if cuda.shim and name != "laplace" and not os.environ.get("STENCILC_TEST_LONG"):
        pytest.skip("the shim takes seconds for each")
    x, function = image(dtype, shape), getattr(sc.ndimage, name)
    if x.dtype.kind == "f":
        x[::97, ::89] = np.nan
    assert same_bits(cuda.get(function(cuda.put(x), **given)), function(x, **given))


def test_a_table_by_transforms_keeps_odd_values_to_their_windows():
    x, weights = image("f4", (260, 300)), table(19, 19)
    x[5, 7], x[200, 100], x[100, 250], x[250:] = np.nan, np.inf, 1e30, 1e-42
    assert same_bits(sc.ndimage.correlate(x, weights), ndimage.correlate(x, weights))


@pytest.mark.parametrize("name", ["uniform_filter", "minimum_filter", "median_filter", "gaussian_filter"])
def test_a_window_of_100001_cells(name, machine):
    x = image("u1", (3, 40), 4)
    given = {"sigma": (0, 12500)} if name == "gaussian_filter" else {"size": (1, 100_001)}
    got = machine.get(getattr(sc.ndimage, name)(machine.put(x), mode="wrap", **given))
    if name == "median_filter":
        lines = np.pad(x, ((0, 0), (50_000, 50_000)), "wrap")
        assert np.array_equal(got, np.median(np.lib.stride_tricks.sliding_window_view(lines, 100_001, 1), 2))
    else:
        assert same_bits(got, getattr(ndimage, name)(x, mode="wrap", **given))


@pytest.mark.parametrize("window", [{"size": 3}, {"size": (4, 5)}, {"footprint": disc(2)}, {"size": (1, 61)}])
@pytest.mark.parametrize("rank", [0, 2, 4, -1])
def test_a_window_with_a_nan_has_every_rank_nan(window, rank, machine):
    x = image("f4", (12, 100))
    x[3, 4], x[8, 90], x[5, 50] = np.nan, -np.nan, np.inf
    expected = ndimage.rank_filter(np.nan_to_num(x, posinf=np.inf), rank, **window)
    expected[ndimage.maximum_filter(np.isnan(x), **window)] = np.nan
    assert same_bits(machine.get(sc.ndimage.rank_filter(machine.put(x), rank, **window)), expected)


def test_a_mean_keeps_a_nan_to_its_windows(machine):
    x = np.ones((1, 200), "f4")
    x[0, 50], x[0, 120] = np.nan, 1e30
    got = machine.get(sc.ndimage.uniform_filter1d(machine.put(x), 21))[0]
    assert np.flatnonzero(got != 1).tolist() == [*range(40, 61), *range(110, 131)]


def test_any_footprint_takes_a_mode_for_each_axis(machine):
    x, modes = image("f4", (9, 11)), ["wrap", "constant"]
    padded = np.pad(np.pad(x, ((2, 2), (0, 0)), "wrap"), ((0, 0), (2, 2)), constant_values=7)
    for name, given in [
        ("correlate", "weights"),
        ("minimum_filter", "footprint"),
        ("median_filter", "footprint"),
    ]:
        got = getattr(sc.ndimage, name)(machine.put(x), mode=modes, cval=7, **{given: disc(2)})
        assert same_bits(machine.get(got), getattr(ndimage, name)(padded, **{given: disc(2)})[2:-2, 2:-2])


def test_labels_and_their_boxes(machine):
    x = np.random.default_rng(5).random((20, 70) if machine.shim else (500, 700)) < 0.55
    for structure in None, np.ones((3, 3)):
        labels, count = sc.ndimage.label(machine.put(x), structure)
        expected, number = ndimage.label(x, structure)
        assert (count, same_bits(machine.get(labels), expected)) == (number, True)
        assert sc.ndimage.find_objects(labels) == ndimage.find_objects(expected)
        assert sc.ndimage.find_objects(labels, count + 2) == ndimage.find_objects(expected, count + 2)


@pytest.mark.parametrize("name", ["edt", "cdt", "bf"])
def test_distances_where_no_cell_is_0(name):
    ours, theirs = (getattr(module, f"distance_transform_{name}") for module in (sc.ndimage, ndimage))
    assert all(
        map(
            same_bits,
            ours(np.ones((3, 4)), return_indices=True),
            theirs(np.ones((3, 4)), return_indices=True),
        )
    )


def test_a_long_winding_path_is_followed_to_its_end(machine):
    maze = np.ones((401, 400), bool)
    maze[1::2], maze[1::4, -1], maze[3::4, 0] = False, True, True
    seed = np.zeros_like(maze)
    seed[-1, -1] = True
    got = sc.ndimage.binary_propagation(machine.put(seed), mask=machine.put(maze))
    assert np.array_equal(machine.get(got), maze)


@pytest.mark.parametrize("shape", [(200,), (1, 70), (70, 1), (23, 150), (5, 6, 67)])
def test_floods_by_any_structure_with_a_centre(shape, machine):
    rng = np.random.default_rng(shape)
    for trial in range(6 if machine.shim else 40):
        structure = rng.random(rng.choice([1, 3, 3], len(shape))) < 0.4
        structure |= np.flip(structure) & (trial % 3 > 0)
        structure.flat[structure.size // 2] = True
        seeds, mask = rng.random(shape) < 0.02, rng.random(shape) < rng.choice([0.3, 0.6, 0.95])
        given = {"structure": structure, "border_value": trial % 2}
        got = sc.ndimage.binary_propagation(machine.put(seeds), mask=machine.put(mask), **given)
        assert same_bits(machine.get(got), ndimage.binary_propagation(seeds, mask=mask, **given))
        got = sc.ndimage.binary_fill_holes(machine.put(mask), structure)
        assert same_bits(machine.get(got), ndimage.binary_fill_holes(mask, structure))


def test_an_erosion_that_never_rests_is_refused(machine):
    with pytest.raises(sc.ArgumentError, match="back and forth"):
        sc.ndimage.binary_dilation(machine.put(np.array([1, 0, 0, 0], "u1")), [1, 0, 1], iterations=0)


def test_nothing_is_compiled_for_a_new_window(machine):
    x = machine.put(image("f4", (20, 30)))

    def filter_all(n):
        sc.ndimage.gaussian_filter(x, n / 2)
        sc.ndimage.uniform_filter(x, n)
        sc.ndimage.correlate(x, table(n, n))
        sc.ndimage.maximum_filter(x, n)
        sc.ndimage.median_filter(x, footprint=disc(n // 2))
        counters = machine.context.counters()
        return counters.memory_hits + counters.disk_hits + counters.misses

    assert filter_all(3) == filter_all(6) == filter_all(11)


def test_the_cpu_needs_no_compiler(python):
    code = "import stencilc; print(stencilc.ndimage.median_filter([1, 9, 2, 3], 3))"
    assert python(code, STENCILC_CLANG_PLUGIN="missing.so").stdout == "[1 2 3 3]\n"


def test_the_other_functions_pass_to_scipy():
    x = image("f4", (9, 11))
    assert same_bits(sc.ndimage.zoom(x, 2, order=1), ndimage.zoom(x, 2, order=1))
    assert same_bits(
        sc.ndimage.generic_filter(x, np.ptp, 3, output=float),
        ndimage.generic_filter(x, np.ptp, 3, output=float),
    )


def test_the_other_functions_pass_to_cupyx(gpu):
    cupy = pytest.importorskip("cupy")
    x = image("f4", (9, 11))
    for there in cupy.asarray, sc.to_device:
        np.testing.assert_allclose(
            sc.ndimage.shift(there(x), (1, 2), order=0).get(), ndimage.shift(x, (1, 2), order=0)
        )


@pytest.mark.parametrize(
    "name", ["white_tophat", "black_tophat", "morphological_gradient", "morphological_laplace"]
)
@pytest.mark.parametrize(("dtype", "output"), [("f8", "f4"), ("i4", "f4"), ("u8", "f4"), ("f4", "f8")])
def test_a_difference_is_rounded_to_its_output_as_in_scipy(name, dtype, output):
    x = (np.random.default_rng(0).random((9, 20)) * 2e9).astype(dtype)
    got, expected = (
        getattr(own, name)(x, 3, output=np.empty(x.shape, output)) for own in (sc.ndimage, ndimage)
    )
    assert same_bits(got, expected)
