"""Seeded calls of every function of `ndimage` that is our own."""

import inspect
import os

import numpy as np
import pytest
from scipy import ndimage

import stencilc as sc

MODES = ["reflect", "constant", "nearest", "mirror", "wrap", "grid-mirror", "grid-constant", "grid-wrap"]
TYPES = ["f4", "f4", "f8", "u1", "u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8"]
OWN = [
    name
    for name in sc.ndimage.__all__
    if "input" in inspect.signature(getattr(sc.ndimage, name)).parameters and name != "find_objects"
]


def second_difference(x, axis, output, mode, cval, module):
    return module.correlate1d(x, [1, -2.5, 1], axis, output, mode, cval)


def random_input(rng, name, types, longest):
    rank = int(rng.integers(1, 4))
    # SciPy reads outside its tables where a window is several times as long as the axis.
    shape = rng.integers(6, max(8, longest // rank**2), rank)
    if rank == 3 and rng.random() < 0.4:
        shape[:2] *= 2
    values = rng.random(shape)
    if name.startswith(("binary", "label", "distance")):
        values = values < rng.choice([0.3, 0.6, 0.9, 0.99])
        types = [*types, "?", "?"]
    dtype = np.dtype(rng.choice(types))
    x = (values * 100 - (30 if dtype.kind in "if" and values.dtype != bool else 0)).astype(dtype)
    layout = rng.integers(5)
    return (
        np.asfortranarray(x)
        if layout == 0
        else np.repeat(x, 2, -1)[::-1, ..., ::2]
        if layout == 1 and rank > 1
        else x
    )


def random_region_arguments(rng, name, rank):
    cube = rng.random((3,) * rank) < 0.4
    if name == "label":
        return {
            "structure": cube | np.flip(cube),
            "output": rng.choice([None, np.uint16, np.int64, np.float32]),
        }
    given = {"return_indices": bool(rng.integers(2))}
    if name.endswith("cdt"):
        return given | {"metric": ["taxicab", "chessboard", cube][rng.integers(3)]}
    given["sampling"] = [None, (rng.integers(1, 9, rank) / 4).tolist()][rng.integers(2)]
    return given | (
        {"metric": str(rng.choice(["euclidean", "taxicab", "chessboard"]))} if name.endswith("bf") else {}
    )


def random_call(name, seed, types=TYPES, longest=150):
    """An input, and a function of a module and that input, with arguments that SciPy takes."""
    rng = np.random.default_rng([seed, *name.encode()])
    x = random_input(rng, name, types, longest)
    takes, rank = inspect.signature(getattr(ndimage, name)).parameters, x.ndim
    axes = rng.permutation(rank)[: rng.integers(1, rank + 1)].tolist()
    given = {"mode": str(rng.choice(MODES[:5])), "cval": rng.choice([0, 2.5, 7])} if "mode" in takes else {}
    if "axis" in takes:
        given["axis"] = axes[0] - rank * int(rng.integers(2))
    elif "axes" in takes and rng.random() < 0.5:
        # With axes in another order, SciPy's dilations mirror an origin by another axis's size.
        given["axes"] = sorted(axes) if "structure" in takes else axes
    count = len(given.get("axes", x.shape))
    sizes = rng.integers(1, 12 if count < 3 and rng.random() < 0.4 else 6, count).tolist()
    # With any other structure, SciPy's way for these two writes outside its arrays.
    centred = name in ("binary_fill_holes", "binary_propagation")
    sizes = [min(size | 1, 5) for size in sizes] if centred else sizes
    one = (lambda values: values[0]) if name.endswith("1d") else list
    marks = (
        rng.random(sizes) < rng.choice([0.6, 1]) if count > 1 or "rank" not in name else np.ones(sizes, bool)
    )
    marks.flat[0] = True
    if "origin" in takes and not centred and rng.random() < 0.6:
        given["origin"] = one([int(rng.integers(-(min(sizes) // 2), (min(sizes) + 1) // 2)) for _ in sizes])
    if name.startswith(("label", "distance")):
        given = random_region_arguments(rng, name, rank)
    elif name == "binary_hit_or_miss":
        given |= {
            "structure1": rng.random(sizes) < 2 / marks.size,
            "structure2": rng.random(sizes) < 1 / marks.size,
        }
    elif name.startswith("binary"):
        # With its centre, a structure comes to rest.
        marks[tuple(slice(None) if "origin" in given else size // 2 for size in sizes)] = True
        given["structure"] = marks
        if "iterations" in takes:
            given |= {"iterations": int(rng.integers(4)), "brute_force": True}
        if "mask" in takes:
            given |= {
                "mask": [None, rng.random(x.shape) < 0.7][rng.integers(2)],
                "border_value": int(rng.integers(2)),
            }
    elif "weights" in takes:
        given["weights"] = (
            (rng.random(one(sizes)) - 0.1) * (rng.random(one(sizes)) < rng.choice([0.7, 1])) / 8
        )
    elif "footprint" in takes and rng.random() < 0.6:
        # SciPy's ranks take a 1D footprint for a whole line.
        given["footprint"] = marks | (rank == 1 and "structure" not in takes)
        # Heights are added in f64, which cannot hold what wraps below 0 in 64 bits.
        if "structure" in takes and x.dtype != "u8" and rng.random() < 0.5:
            given["structure"] = rng.random(sizes) * 9
    elif "size" in takes:
        given["size"] = one(sizes)
    elif "sigma" in takes:
        given["sigma"] = sizes[0] / 3 if "magnitude" in name else one([size / 3 for size in sizes])
        given |= {"order": int(rng.integers(3))} if "order" in takes else {}
    given |= (
        {"rank": int(rng.integers(-1, 1)) if "footprint" in given or np.prod(sizes) < 3 else 1}
        if "rank" in takes
        else {}
    )
    given |= {"percentile": rng.uniform(-100, 100)} if "percentile" in takes else {}
    if name in ("gaussian_filter", "uniform_filter", "laplace", "gaussian_laplace") and rng.random() < 0.5:
        given["mode"] = [str(mode) for mode in rng.choice(MODES, count)]
    if "mode" in takes and rng.random() < 0.25 and len(types) > 3:
        given["output"] = np.float64 if "tophat" in name else rng.choice([np.float32, np.float64, np.int16])
    if rank == 1 and {"median", "rank", "percentile"} & set(name.split("_")):
        # SciPy's own way for these takes one number, and an output of the input's type.
        given = given | {"origin": given.get("origin", [0])[0], "output": None}

    def call(module, array, there=lambda mask: mask):
        own = given | ({"mask": there(given["mask"])} if given.get("mask") is not None else {})
        if name.startswith("generic"):
            return getattr(module, name)(array, second_difference, extra_arguments=(module,), **own)
        return getattr(module, name)(array, **own)

    call.given = given
    return x, call


def pytest_generate_tests(metafunc):
    if "own_function" in metafunc.fixturenames:
        metafunc.parametrize("own_function", OWN)


@pytest.fixture
def calls(own_function):
    """Gives so many of them, or STENCILC_TEST_FILTERS times as many."""
    times = int(os.environ.get("STENCILC_TEST_FILTERS", "1"))
    return lambda count, **options: (
        random_call(own_function, seed, **options) for seed in range(count * times)
    )
