"""Other projects' code, as it is installed, with our functions in place of SciPy's."""

import re
import sys

import numpy as np
import pytest
from scipy import ndimage

import stencilc as sc

# A pytest plugin. SciPy's tests read attributes of its functions, and the other functions call these in turn.
SWAP = """
import functools, scipy.ndimage, stencilc.ndimage

for name in stencilc.ndimage.__all__:
    ours, theirs = getattr(stencilc.ndimage, name), getattr(scipy.ndimage, name)
    if not ours.__module__.endswith("_others"):
        from scipy._lib._array_api import xp_capabilities_table as table
        table[ours] = table[theirs]
        setattr(scipy.ndimage, name, ours)
"""
# The first is about a function that passes to SciPy. docs/guides/filters.md has the reasons for the others.
LEFT_OUT = [
    "TestVectorizedFilter",
    "test_correlate_mode_sequence",
    "test_minimum_filter07",
    "test_maximum_filter07",
    "test_rank08",
    "test_distance_transform_cdt05",
]


def test_scipys_own_tests_pass(run, tmp_path):
    pytest.importorskip("hypothesis")
    (tmp_path / "swap.py").write_text(SWAP)
    modules = [f"scipy.ndimage.tests.test_{name}" for name in ("filters", "morphology", "measurements")]
    chosen = " and ".join(f"not {name}" for name in LEFT_OUT)
    options = ["-q", "-p", "swap", "-p", "no:cacheprovider", "--tb=short", "-k", chosen]
    done = run(sys.executable, "-m", "pytest", *options, "--pyargs", *modules)
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 4000


def test_scikit_image_runs_on_top(monkeypatch):
    feature, morphology = (pytest.importorskip(f"skimage.{name}") for name in ("feature", "morphology"))
    grey = ndimage.gaussian_filter(np.random.default_rng(0).random((120, 140)), 3)
    photo, mask = (255 * (grey - grey.min()) / np.ptp(grey)).astype("u1"), grey > 0.5
    footprints = [None, morphology.disk(4), morphology.disk(5, decomposition="sequence"), np.ones((4, 3))]

    def results():
        yield from (feature.canny(x, sigma) for x in (photo, photo / np.float32(255)) for sigma in (1, 2.5))
        for name in ("erosion", "dilation", "opening", "closing", "white_tophat", "black_tophat"):
            yield from (getattr(morphology, name)(x, own) for x in (photo, grey, mask) for own in footprints)
        yield from (morphology.isotropic_opening(mask, 3), morphology.remove_small_objects(mask))
        yield from (morphology.remove_small_holes(mask), morphology.medial_axis(mask, rng=0))

    expected, used = list(results()), set()
    for name in sc.ndimage.__all__:
        ours = getattr(sc.ndimage, name)
        if not ours.__module__.endswith("_others"):
            monkeypatch.setattr(
                ndimage, name, lambda *a, ours=ours, **k: used.add(ours.__name__) or ours(*a, **k)
            )
    for got, wanted in zip(results(), expected, strict=True):
        assert got.dtype == wanted.dtype
        assert np.array_equal(got, wanted)
    assert used >= {"gaussian_filter", "sobel", "label", "grey_erosion", "distance_transform_edt"}
