"""The array toolkit and the sort, against NumPy."""

import numpy as np
import pytest

import stencilc as sc
from stencilc import arrays


def same(got, wanted):
    got = got.to_host() if isinstance(got, sc.Array) else got
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    assert got.tobytes() == wanted.tobytes()


def test_new_arrays(machine):
    here = machine.options
    assert arrays.empty((2, 3), "i16", **here).shape == (2, 3)
    same(arrays.zeros(0, **here), np.zeros(0))
    same(arrays.ones((3, 5), "f32", **here), np.ones((3, 5), "f4"))
    same(arrays.full(7, True, **here), np.ones(7, bool))
    same(arrays.full(3, 2**64 - 1, "u64", **here), np.full(3, 2**64 - 1, "u8"))
    for numbers in [
        (5,),
        (2, 11, 3),
        (10, -3, -4),
        (3, 3),
        (5, 0),
        (2**62 + 1, 2**62 + 4),
        (0, 1, 0.125),
        (0.5, 3),
    ]:
        same(arrays.arange(*numbers, **here), np.arange(*numbers))
    assert len(arrays.arange(0, 1, 0.1, **here)) == 10
    same(arrays.arange(255, -1, -51, "u1", **here), np.array([255, 204, 153, 102, 51, 0], "u1"))
    for numbers in [(0, 1, 50), (0.1, 0.7, 7), (3, -2, 4, False), (2, 9, 1), (2, 9, 1, False)]:
        same(arrays.linspace(*numbers, **here), np.linspace(*numbers))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: arrays.arange(0, 5, 0), "step other than 0"),
        (lambda: arrays.arange(0, np.inf), "finite"),
        (lambda: arrays.arange(0, 1e30), "cannot make"),
        (lambda: arrays.arange(300, dtype="u1"), "the last element is 299, which u8 cannot hold"),
        (lambda: arrays.arange(0, 2.5, 0.5, "i32"), "needs a whole one"),
        (lambda: arrays.linspace(0, 1, 0), "num of 1 or more"),
        (lambda: arrays.linspace(0, 1, 3, dtype="i32"), "makes floats, not i32"),
        (lambda: arrays.full(2, 1.5, "i32"), "1.5, which i32 cannot hold"),
        (lambda: arrays.full(2, 1e300, "f32"), "f32 cannot hold"),
        (lambda: arrays.zeros(-1), "-1"),
        (lambda: arrays.min(np.zeros(0)), "no min"),
        (lambda: arrays.scan(np.zeros(3), dtype="i32"), "cannot be kept in i32"),
        (lambda: arrays.scan(np.zeros(3), axis=1), "no axis 1"),
        (lambda: arrays.take(np.zeros(3), np.zeros(3)), "1D integers"),
    ],
)
def test_bad_calls(call, cause):
    with pytest.raises(sc.ArgumentError, match=cause):
        call()


def test_views_share_memory(machine):
    model = np.arange(24.0).reshape(4, 6)
    own = machine.put(model)
    wrapped = arrays.wrap(own, context=machine.context)
    for index in [np.s_[1], np.s_[::-2, 1:5:3], np.s_[..., -1], np.s_[3:1]]:
        same(wrapped[index], model[index])
    for array in (wrapped, model):
        array[1:, ::2] = -1
        array[0] = np.ones(6)
        array[:, 1:] = array[:, :-1]
    same(own, model)
    assert (own[2, 2], len(own), own.size) == (model[2, 2], 4, 24)


def test_take_scan_and_reduce(machine):
    here = {"context": machine.context}
    values = np.random.default_rng(0).integers(-9, 9, (70, 3)).astype("i2")
    own, rows = machine.put(values), np.array([3, -1, 0, 3, -70], "i1")
    same(arrays.take(own, machine.put(rows), **here), values[rows])
    for bad in (np.array([70]), np.array([-71]), np.array([2**64 - 1], "u8")):
        with pytest.raises(sc.ArgumentError, match="'array'"):
            arrays.take(own, machine.put(bad), **here)
    kept = machine.put(np.ones((2, 3), "i2"))
    with pytest.raises(sc.ArgumentError, match="holds 70"):
        arrays.take(own, machine.put(np.array([0, 70])), out=kept, **here)
    same(kept, np.ones((2, 3), "i2"))
    same(arrays.scan(own, **here), values.cumsum(0))
    same(arrays.scan(own, "max", -1, **here), np.maximum.accumulate(values, 1))
    found = [reduce(own, **here) for reduce in (arrays.sum, arrays.min, arrays.max)]
    assert found == [values.sum(), values.min(), values.max()]
    assert arrays.product(machine.put(np.arange(1.0, 6)), **here) == 120
    assert arrays.sum(machine.put(values > 0), **here) == (values > 0).sum()
    assert arrays.sum(machine.put(values[:0]), **here) == 0
    arrays.scan(own, exclusive=True, out=own, **here)
    assert (machine.get(own) == values.cumsum(0) - values).all()


def random_keys(random, dtype, count):
    keys = np.frombuffer(random.bytes(8 * count), dtype)[:count].copy()
    if keys.dtype.kind == "f":
        keys[::7] = random.choice([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf], len(keys[::7]))
    keys[::3] = keys[: len(keys[::3])]
    return keys


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f4", "u8", "f8"])
def test_sorts_are_numpys_stable_one(machine, dtype):
    random, here = np.random.default_rng(1), {"context": machine.context}
    for count in (0, 1, 33, 4097, 9000 if machine.shim else 1_200_001):
        keys, payload = random_keys(random, dtype, count), random.random(count)
        order, own = np.argsort(keys, kind="stable"), machine.put(keys)
        same(arrays.argsort(own, **here), order)
        results = arrays.sort_by_keys(own, machine.put(payload), threads=3, **here)
        same(results[0], keys[order])
        same(results[1], payload[order])
        same(own, keys)


def test_payloads_strides_and_key_bits(machine):
    random, here = np.random.default_rng(2), {"context": machine.context}
    (keys,) = arrays.sort_by_keys([machine.put(np.array([4, 1, 2, 7], "i4"))], key_bits=1, **here)
    assert machine.get(keys).tolist() == [4, 2, 1, 7]
    given = [random_keys(random, "i4", 600), random.random((600, 3)), random.random(600) < 0.5]
    for bits, count in [(0, 3), (5, 2), (11, 3), (19, 1), (32, 3)]:
        order = np.argsort(given[0][::-2].view("i4").astype("i8") % 2**bits, kind="stable")
        out = [machine.put(np.zeros_like(array))[::2] for array in given[:count]]
        arrays.sort_by_keys(
            [machine.put(array)[::-2] for array in given[:count]], key_bits=bits, out=out, **here
        )
        for result, array in zip(out, given, strict=False):
            same(result, array[::-2][order])


def test_bad_sorts_leave_the_outputs(machine):
    keys, out = machine.put(np.arange(4)), [machine.put(np.full(4, 9)), machine.put(np.full(4, 9))]
    cases = [
        ([keys, keys[:3]], {}, r"payload 1 has shape \(3,\), but there are 4 keys"),
        (
            [machine.put(np.zeros(4)), keys],
            {"key_bits": 3},
            "key_bits is for integer keys, and these are f64",
        ),
        ([keys, keys], {"key_bits": 65}, "from 0 to 64"),
        ([keys], {}, "2 outputs for 1 arrays"),
        ([keys, machine.put(np.zeros(4))], {}, "output 1 is i64 of shape"),
        ([keys, out[0]], {}, "output 0 overlaps payload 1"),
        ([machine.put(np.zeros((4, 1))), keys], {}, "must be 1D"),
    ]
    if machine.target == "cuda":
        cases.append(([keys, np.arange(4)], {}, "payload 1 is on host, but the array of keys on cuda:0"))
    for given, options, cause in cases:
        with pytest.raises(sc.ArgumentError, match=cause):
            arrays.sort_by_keys(given, out=out, context=machine.context, **options)
    assert all((machine.get(array) == 9).all() for array in out)


def test_cupy_arrays_stay_cupys(gpu):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        keys = cupy.random.default_rng(0).integers(0, 1000, 3_000_000)
        order = arrays.argsort(keys)
        assert isinstance(order, cupy.ndarray)
        assert (order == cupy.argsort(keys)).all()
        offsets, indices = sc.NeighborSearch(cupy.arange(5.0), 0.75).lists()
        assert (int(offsets[-1]), int(indices.sum())) == (13, 26)
