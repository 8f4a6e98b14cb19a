import inspect
import os

import numpy as np
import pytest
from scipy import ndimage

import stencilc as sc

MODES = ["reflect", "constant", "nearest", "mirror", "wrap", "grid-mirror", "grid-constant", "grid-wrap"]
TYPES = ["f4", "f4", "f8", "f8", "u1", "i2", "i4"]
SEEDS = range(int(os.environ.get("STENCILC_TEST_FILTERS", "8")))


def random_call(name, rng):
    """An input, and arguments that SciPy takes."""
    rank = int(rng.integers(1, 4))
    x = (rng.random(rng.integers(3, 20, rank)) * 100).astype(rng.choice(TYPES), order=rng.choice(["C", "F"]))
    takes = inspect.signature(getattr(ndimage, name)).parameters
    axes = [int(axis) for axis in rng.permutation(rank)[: rng.integers(1, rank + 1)]]
    given = {"mode": str(rng.choice(MODES)), "cval": rng.choice([0, 2.5, 7])}
    if "axis" in takes:
        given["axis"] = axes[0] - rank * int(rng.integers(2))
    elif rng.random() < 0.5:
        given["axes"] = sorted(axes)
    sizes = [int(size) for size in rng.integers(1, 6, len(given.get("axes", x.shape)))]
    one = (lambda values: values[0]) if name.endswith("1d") else list
    if "origin" in takes:
        given["origin"] = one([int(rng.integers(-(size // 2), (size + 1) // 2)) for size in sizes])
    if "weights" in takes:
        given["weights"] = rng.random(one(sizes)) * (rng.random(one(sizes)) < rng.choice([0.7, 1])) / 8
    elif "footprint" in takes and rng.random() < 0.5:
        given["footprint"] = rng.random(sizes) < 0.6
        given["footprint"].flat[0] = True
    elif "size" in takes:
        given["size"] = one(sizes)
    elif "sigma" in takes:
        given |= {"sigma": one([size / 3 for size in sizes]), "order": int(rng.integers(3))}
    if name in ("gaussian_filter", "uniform_filter", "laplace") and rng.random() < 0.5:
        given["mode"] = [str(mode) for mode in rng.choice(MODES, len(sizes))]
    if rng.random() < 0.3:
        given["output"] = rng.choice([np.float32, np.float64])
    return x, given


def same_bits(a, b):
    a, b = (np.where(each == each, each, np.nan) if each.dtype.kind == "f" else each for each in (a, b))
    return a.dtype == b.dtype and a.tobytes() == b.tobytes()


def check(name, seed, there=np.asarray, back=np.asarray):
    x, given = random_call(name, np.random.default_rng([seed, *name.encode()]))
    expected = getattr(ndimage, name)(x, **given)
    got = getattr(sc.ndimage, name)(there(x), **given)
    assert type(got) is type(there(x))
    assert back(got).dtype == expected.dtype
    if name.startswith("uniform") and expected.dtype.kind == "f":
        # SciPy's running sum carries rounding errors along the line.
        np.testing.assert_allclose(
            back(got), expected, rtol=0, atol=1000 * np.finfo(expected.dtype).eps, err_msg=str(given)
        )
    else:
        assert same_bits(back(got), expected), given


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", sc.ndimage.__all__)
def test_random_arguments_give_scipys_result(name, seed):
    check(name, seed)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", sc.ndimage.__all__)
def test_the_same_on_the_gpu(name, seed, gpu):
    check(name, seed, sc.to_device, sc.Array.to_host)


@pytest.mark.parametrize("name", sc.ndimage.__all__)
def test_the_signature_is_scipys(name):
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


def test_long_lines_on_the_gpu(gpu):
    x = NOISE[0].astype("f4")
    got = sc.ndimage.gaussian_filter(sc.to_device(x), (70, 1))
    assert same_bits(got.to_host(), ndimage.gaussian_filter(x, (70, 1)))
