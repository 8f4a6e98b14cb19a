"""The SPH example."""

import importlib

import numpy as np
import pytest

import stencilc as sc


@pytest.fixture
def dam(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "examples" / "simulations")
    return importlib.import_module("dam_break")


def test_a_uniform_lattice_has_its_density(dam, machine):
    x, h = dam.lattice(16), 1.5 / 16
    search = sc.NeighborSearch(machine.put(x), h, periodic=[1, 2], **machine.options)
    density, _ = dam.sums(search, 1000 / 16**2, h)
    assert machine.get(density()) == pytest.approx(np.full(len(x), 1000), rel=0.01)


def test_the_column_collapses(dam, machine):
    if machine.shim:
        pytest.skip("the shim is too slow for a whole simulation")
    x, v = dam.collapse(dam.Place(machine.target, machine.context), 12, 1.5)
    assert x.min() > -0.02
    # The front of ideal shallow water, at twice the speed of its waves, is the fastest there can be.
    assert 2.3 < x[:, 0].max() < 1 + 1.5 * 2 * np.sqrt(2)
    assert x[:, 1].mean() < 0.7
    assert 0.85 < dam.energy(x, v) < 1
