from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import ndimage

import stencilc as sc


def strong_pixels(frame, half, snr=3, threshold=16, invalid=False, removed=False, excluded=False):
    v = frame.astype("i8")
    background = (abs(v) < 2**21) & ~np.asarray(invalid) & ~np.asarray(excluded)
    kept = v * background

    def around(values):
        padded = np.pad(values, [(half[0],) * 2, (half[1],) * 2])
        windows = np.lib.stride_tricks.sliding_window_view(padded, [2 * each + 1 for each in half])
        return windows.sum((2, 3)) - values

    n, s, q = around(background.astype("i8")), around(kept), around(kept**2)
    d = n * v - s
    stands_out = (
        (v >= threshold) & (d > 0) & (d.astype("f8") ** 2 * (n - 1) > snr**2 * 1.0 * n * (n * q - s * s))
    )
    return (stands_out | (v >= 2**21)) & ~np.asarray(invalid) & ~np.asarray(removed)


def spots_of(frame, strong, least=1, most=50):
    labels, count = ndimage.label(strong, np.ones((3, 3)))
    spots = []
    for label in range(1, count + 1):
        rows, cols = np.nonzero(labels == label)
        v = frame[rows, cols].astype("i8")
        box = (rows.min(), cols.min(), rows.max(), cols.max())
        centroid = ((v * rows).sum() / v.sum(), (v * cols).sum() / v.sum())
        spots.append((rows[0] * frame.shape[1] + cols[0], len(v), v.sum(), v.max(), *box, *centroid))
    return sorted(spot for spot in spots if least <= spot[1] <= most)


def packed(bits):
    return np.packbits(np.pad(bits.ravel(), (0, -bits.size % 32)), bitorder="little").view("u4")


def random_frame(rng, shape, dtype):
    frame = rng.poisson(rng.choice([2, 12, 3000]), shape)
    frame += ndimage.maximum_filter(rng.integers(50, 9000, shape) * (rng.random(shape) < 0.01), 2)
    if np.dtype(dtype).itemsize == 4:
        frame[rng.random(shape) < 0.004] = rng.choice([2**21 - 1, 2**21, 2**31 - 1, -(2**31), -1])
    return frame.astype(dtype)


@pytest.mark.parametrize(
    ("dtype", "half", "masks", "second"),
    [
        ("u2", (5, 5), False, False),
        ("i4", (2, 15), True, True),
        ("u4", (9, 0), False, True),
        ("i2", (0, 3), True, False),
    ],
)
def test_against_brute_force(any_machine, dtype, half, masks, second):
    rng, large = np.random.default_rng(half), any_machine.target != "reference" and not any_machine.shim
    for shape in [(37, 45), (1, 70), (3, 2)] + [(300, 70), (20, 1100)] * large:
        frame = random_frame(rng, shape, dtype)
        given = {"invalid": rng.random(shape) < 0.1, "removed": rng.random(shape) < 0.2} if masks else {}
        strong = strong_pixels(frame, half, 2.5, 14, **given)
        strong = strong_pixels(frame, half, 2.5, 14, **given, excluded=strong) if second else strong
        tables = (
            {"pixel_mask": given["invalid"], "resolution_mask": packed(given["removed"])} if masks else {}
        )
        finder = sc.SpotFinder(
            half, 2.5, 14, second_pass=second, max_pixels=4, **tables, **any_machine.options
        )
        bits = finder.detect(any_machine.put(frame))
        assert np.array_equal(any_machine.get(bits), packed(strong))
        assert finder.extract(frame, bits).tolist() == finder(frame).tolist() == spots_of(frame, strong, 1, 4)


@pytest.mark.parametrize("share", [0.1, 0.4, 0.6, 1])
def test_buffers_grow_for_any_tangle_of_pixels(machine, share):
    rng = np.random.default_rng(4)
    frame, strong = rng.integers(1, 999, (90, 131), "u2"), rng.random((90, 131)) < share
    finder = sc.SpotFinder(min_pixels=2, max_pixels=10**6, expected_pixels=10, **machine.options)
    bits = packed(strong)
    bits[-1] |= 1 << 31  # Beyond the frame.
    assert finder.extract(frame, bits).tolist() == spots_of(frame, strong, 2, 10**6)


def test_worked_values():
    frame = np.full((7, 7), 10, "u2")
    for centre, count in ((16, 1), (15, 0)):
        frame[3, 3] = centre
        assert len(sc.find_spots(frame, half_width=2)) == count
    frame[2, 2] = frame[3, 3] = 100
    assert sc.find_spots(frame, half_width=2)[["pixels", "total", "row", "col"]].tolist() == [
        (2, 200, 2.5, 2.5)
    ]
    frame = np.full((21, 21), 5000, "u2")
    frame[10, 10] = 5001
    assert sc.find_spots(frame)["first"].tolist() == [220]
    assert len(sc.find_spots(frame[:0])) == 0


def test_the_resolution_mask_is_made_once(machine):
    before = machine.context.counters().table_derivations
    masks = [
        sc.resolution_mask((50, 61), (20, 33.5), 90, 0.75, 1.1, 4, 30, **machine.options) for _ in range(3)
    ]
    rows, cols = np.indices((50, 61))
    d = 1.1 / (2 * np.sin(np.arctan(np.hypot(rows - 20, cols - 33.5) * 0.75 / 90) / 2))
    assert np.array_equal(masks[0].values, packed((d < 4) | (d > 30)))
    assert machine.context.counters().table_derivations == before + 1


def test_workers_hash_and_upload_each_table_once(machine):
    rng = np.random.default_rng(9)
    frame, invalid = random_frame(rng, (30, 40), "u2"), rng.random((30, 40)) < 0.1
    before = machine.context.counters()
    finder = sc.SpotFinder(pixel_mask=invalid, expected_pixels=200, **machine.options)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda worker: worker(frame).tolist(), [finder.worker() for _ in range(96)]))
    assert found == [spots_of(frame, strong_pixels(frame, (5, 5), invalid=invalid))] * 96
    after = machine.context.counters()
    assert after.table_hashes - before.table_hashes == 1
    assert after.table_uploads - before.table_uploads == (machine.target == "cuda")


@pytest.mark.parametrize(
    ("dtype", "options", "message"),
    [
        ("f4", {}, "16- or 32-bit integers, not f32"),
        ("u1", {}, "16- or 32-bit integers, not u8"),
        ("u2", {"half_width": 16}, "from 0 to 15"),
        ("u2", {"snr": float("nan")}, "snr is nan"),
        ("u2", {"min_pixels": 9, "max_pixels": 8}, "from 9 to 8 pixels"),
        ("u2", {"pixel_mask": np.zeros((5, 4), bool)}, r"pixel mask has shape \(5, 4\)"),
        ("u2", {"resolution_mask": np.zeros(2, "u4")}, r"must be u32 of shape \(1,\)"),
    ],
)
def test_bad_arguments(dtype, options, message):
    with pytest.raises(sc.ArgumentError, match=message):
        sc.find_spots(np.zeros((4, 5), dtype), **options)
