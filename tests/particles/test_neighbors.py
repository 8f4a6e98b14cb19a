"""Neighbour lists and sums, against brute force."""

import itertools
import math
import os
import re
import resource

import numpy as np
import pytest

import stencilc as sc


def search_on(machine, x, h, destinations=None, **options):
    def put(value):
        return machine.put(value) if np.ndim(value) else value

    others = destinations and tuple(map(put, destinations))
    return sc.NeighborSearch(put(x), put(h), others, **machine.options, **options)


def lists_of(machine, search):
    offsets, indices = map(machine.get, search.lists())
    assert (offsets.dtype, indices.dtype, offsets[0], offsets[-1]) == ("i8", "i4", 0, len(indices))
    return [indices[start:stop].tolist() for start, stop in itertools.pairwise(offsets)]


def brute_force(x, h, y, k, periods=(), scale=2):
    """Which pairs are near, and their steps, in the positions' own type."""
    d = y[:, None] - x[None]
    for axis, period in enumerate(periods):
        if period:
            step = d[..., axis]
            d[..., axis] = np.where(period - abs(step) < abs(step), step - np.sign(step) * period, step)
    with np.errstate(over="ignore"):
        squares = sum(d[..., axis] ** 2 for axis in range(x.shape[1]))
    return squares < (scale * np.maximum(k[:, None], h[None])) ** 2, d


def check(machine, search, near):
    order = machine.get(search.source_order())
    assert lists_of(machine, search) == [order[row[order]].tolist() for row in near]


def test_the_worked_example(any_machine):
    search = search_on(any_machine, np.array([0.0, 1, 2, 5]), np.array([0.5, 0.5, 0.75, 2]))
    assert lists_of(any_machine, search) == [[0], [1, 2], [1, 2, 3], [2, 3]]


@pytest.mark.parametrize(
    ("dimensions", "dtype", "periods"),
    [(1, "f8", [1]), (2, "f4", []), (2, "f8", [None, 1]), (3, "f4", [1, 1, None]), (3, "f8", [])],
)
def test_random_sets(machine, dimensions, dtype, periods):
    random = np.random.default_rng(dimensions)

    def particles(count, kind):
        x = random.random((count, dimensions)).astype(dtype)
        h = np.full(count, 0.9 * max(count, 1) ** (-1 / dimensions), dtype)
        if kind == "spread":
            h *= 0.03 * 100 ** random.random(count).astype(dtype)
        if kind == "giant":
            h[:2] = 5, 0
        if kind == "lattice":
            x, h = np.floor(8 * x) / 8, np.full(count, 1 / 16, dtype)
        if kind == "outlier" and not periods:
            x[:2] = [[1e30], [-1e9]]
        return x, h

    search = search_on(machine, *particles(3, "even"), periodic=periods)
    cases = [
        (0, "even"),
        (1, "even"),
        (9, "even"),
        (700, "lattice"),
        (500, "outlier"),
        (900, "spread"),
        (4200, "giant"),
    ]
    for count, kind in [(0, "even"), (70, "spread")] if machine.shim else cases:
        x, h = particles(count, kind)
        search.update(machine.put(x), machine.put(h))
        check(machine, search, brute_force(x, h, x, h, periods)[0])
        y, k = particles(37, kind)
        for a, b in [((x, h), (y, k)), ((y, k), (x[:99], h[:99]))]:
            search.update(*map(machine.put, a), tuple(map(machine.put, b)))
            check(machine, search, brute_force(*a, *b, periods)[0])


def test_many_sources(machine):
    """Enough for every level of boxes, where the machine is fast enough."""
    random = np.random.default_rng(5)
    x, y = random.random((5000 if machine.shim else 600_000, 3)), random.random((20, 3))
    h, k = np.full(len(x), 0.02), np.r_[np.full(19, 0.01), 0.4]
    search = search_on(machine, x, 0.02, (y, k), radius_scale=1.5)
    check(machine, search, brute_force(x, h, y, k, scale=1.5)[0])


def test_positions_outside_a_periodic_box_count_as_their_images(machine):
    search = search_on(machine, np.array([-1.25, 2.875, 7.0, 0.0]), 0.25, periodic=[(-1, 1)])
    assert list(map(sorted, lists_of(machine, search))) == [[0, 1, 2], [0, 1, 2], [0, 1, 2], [3]]


def test_sums_have_the_interpreters_bits(machine, interpreter):
    random = np.random.default_rng(3)
    x, h, y = random.random((4300, 2)), 0.02 + 0.02 * random.random(4300), random.random((60, 2))
    k, mass, charge = np.full(60, 0.03), random.random(4300), random.random(60)
    m, q = sc.fields("m, q: f64[1D]")
    results = []
    for place in (machine, interpreter):
        search = search_on(place, x, h, (y, k), periodic=[1, None])
        p = search.pair
        kernel = search.sum([1, m.at(p.j) * q.at(p.i) * p.d[0] * sc.Param("a"), p.r * p.hj + p.r2 * p.hi])
        results.append([place.get(each) for each in kernel(m=place.put(mass), q=place.put(charge), a=3)])
        out = place.put(np.zeros((60, 3)))
        kernel(m=place.put(mass), q=place.put(charge), a=3, out=out)
        assert np.array_equal(place.get(out).T, results[-1])
        results[-1].append(lists_of(place, search))
    assert np.array_equal(results[0][:3], results[1][:3])
    assert results[0][3] == results[1][3]
    near, d = brute_force(x, h, y, k, [1, None])
    r = np.hypot(d[..., 0], d[..., 1])
    for got, term in zip(
        results[0], [1, mass * charge[:, None] * d[..., 0] * 3, r * h + r**2 * 0.03], strict=False
    ):
        assert np.allclose(got, (near * term).sum(1), rtol=1e-12, atol=1e-13)


def test_reordering_puts_neighbours_near_each_other(machine):
    x = np.random.default_rng(4).random((2000, 2))
    search = sc.NeighborSearch((machine.put(x[:, 0]), machine.put(x[:, 1])), 0.01, **machine.options)
    moved, names = map(machine.get, search.reorder(machine.put(x), machine.put(np.arange(2000))))
    assert sorted(names) == list(range(2000))
    assert np.array_equal(moved, x[names])
    assert np.hypot(*np.diff(moved, axis=0).T).mean() < 0.03


def test_refusals_leave_the_search_and_the_outputs(machine):
    put, x, h = machine.put, np.arange(4.0), np.ones(4)
    search = search_on(machine, x, h)
    before = lists_of(machine, search)
    cases = [
        ((put(np.array([0, 1, np.nan, np.inf])), put(h)), "position of particle 2 of the set is not finite"),
        ((put(x), put(np.array([1, -1.0, 1, 1]))), "h of particle 1 of the set is negative"),
        ((put(x), -1), "h of the set is -1"),
        ((put(x[:2]), 1, (put(x), put(h * np.nan))), "h of particle 0 of the destinations"),
        ((put(x), put(h[:3])), r"h of the set has shape \(3,\), but there are 4 particles"),
        ((put(x), put(h.astype("f4"))), "h of the set is f32, but the search is in f64"),
        ((put(np.zeros((4, 2))), put(h)), "2 dimensions, but the search has 1"),
        ((put(np.zeros((4, 4))), put(h)), r"shape \(4, 4\)"),
    ]
    if machine.target == "cuda":
        cases.append(((put(x), h), "h of the set is on host, but the search is on cuda:0"))
    for given, cause in cases:
        with pytest.raises(sc.ArgumentError, match=cause):
            search.update(*given)
    assert lists_of(machine, search) == before

    offsets, indices, out = put(np.full(5, 9)), put(np.full(20, 9, "i4")), put(np.full(4, 9.0))
    with pytest.raises(sc.ArgumentError, match=r"must be i32 of shape \(10,\) or longer"):
        search.lists((offsets, indices[:9]))
    (m,) = sc.fields("m: f64[1D]")
    with pytest.raises(sc.ArgumentError, match="'m'"):
        search.sum(m.at(search.pair.j))(m=put(h[:3]), out=out)
    assert all((machine.get(array) == 9).all() for array in (offsets, indices, out))
    assert len(search.lists((offsets, indices)).indices) == 10


def test_bad_searches_and_terms():
    x = np.zeros((2, 2))
    for options, cause in [
        ({"radius_scale": 0}, "radius_scale is 0"),
        ({"periodic": [1]}, "1 entries for 2 dimensions"),
        ({"periodic": [(1, 1), None]}, "cannot be periodic from 1 to 1"),
        ({"periodic": 3}, "for each axis"),
    ]:
        with pytest.raises(sc.ArgumentError, match=cause):
            sc.NeighborSearch(x, 1, **options)
    with pytest.raises(sc.ArgumentError, match="must be f32 or f64"):
        sc.NeighborSearch(x.astype(int), 1)
    fields = (*sc.fields("m: f64[1D]"), *sc.fields("m: f64[2D]"), sc.Field("z", "f64", 1, along=(0,)))
    for term in (*fields, sc.index(0), sc.extent(0), sc.normal(1)):
        with pytest.raises(sc.ProgramError, match=r"at\(pair.j\)"):
            sc.NeighborSearch(x, 1).sum(term)


def test_a_list_too_large_gives_its_size():
    with pytest.raises(sc.DeviceError, match=r"360000000000 pairs.* 1440000000000 bytes"):
        sc.NeighborSearch(np.linspace(0, 1, 600_000, dtype="f4"), 1).lists()


def test_working_memory_too_large_gives_its_size(python):
    """Where all are neighbours, the counts take a byte for every 512 pairs."""
    memory = os.sysconf("SC_PHYS_PAGES") * resource.getpagesize()
    done = python(f"""
        import resource, numpy as np, stencilc as sc
        search = sc.NeighborSearch(np.linspace(0, 1, {math.isqrt(2 * 512 * memory)}, dtype="f4"), 1)
        # If the check fails, the system refuses, in other words, and nothing is killed.
        resource.setrlimit(resource.RLIMIT_DATA, ({memory // 2},) * 2)
        try:
            search.pairs()
        except sc.DeviceError as error:
            print(error)
        search.update(np.arange(4, dtype="f4"), 1)
        assert search.pairs() == 10
    """)
    needed, left = map(
        int, re.findall(r"working memory.* (\d+) bytes, but the host has (\d+)", done.stdout)[0]
    )
    assert needed > max(2 * memory, left)


def test_rebuilding_does_not_grow():
    random = np.random.default_rng(6)
    search, resident = sc.NeighborSearch(np.zeros((1, 3)), 1), []
    for _ in range(40):
        search.update(random.random((random.integers(19_000, 20_000), 3)), 0.03)
        search.lists()
        with open("/proc/self/statm") as pages:
            resident.append(int(pages.read().split()[1]) * resource.getpagesize())
    assert resident[-1] - resident[9] < 4 << 20


@pytest.mark.parametrize("unit", [1e20, 1e-25])
def test_a_radius_whose_square_leaves_the_type_is_refused(unit):
    x = np.array([0, 1, 5]) * unit
    with pytest.raises(sc.ArgumentError, match="square of its radius"):
        sc.NeighborSearch(x.astype("f4"), unit, target="reference")
    assert sc.NeighborSearch(x, unit, target="reference").lists().indices.size == 5
