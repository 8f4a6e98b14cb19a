"""lbmpy's D3Q27 cumulant rule as it is. It takes long to derive, so its tests share one process."""

import importlib

import numpy as np
import pystencils as ps
import pytest

import stencilc as sc

SHAPE = (19, 6, 5)


@pytest.fixture
def jet(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "examples" / "simulations")
    return importlib.import_module("cumulant_jet")


@pytest.fixture(scope="module")
def results():
    """What pystencils has computed, for the targets to share."""
    return {}


def test_streaming_in_place_gives_the_results_of_pystencils(jet, machine, results):
    start = np.asfortranarray(np.random.default_rng(0).uniform(-0.003, 0.003, (*SHAPE, 27)))
    rules = jet.update_rules("aa", ps.fields("f(27): double[3D]", layout="fzyx"))
    if not results:
        results["f"] = start.copy(order="F")
        # Its usual -Ofast would make the whole process flush subnormal numbers.
        jit = ps.jit.CpuJit(ps.jit.cpu.CompilerInfo.get_default(optlevel="1"))
        for rule in rules:
            ps.create_kernel(rule, jit=jit).compile()(f=results["f"], omega=1.7)
    f = machine.put(start)
    bound = sc.compile(rules, **machine.options).bind(f=f, omega=1.7)
    bound()
    assert "no array beyond the arguments" in bound.explain()
    assert abs(results["f"] - start).max() > 1e-3
    assert abs(machine.get(f) - results["f"]).max() < 1e-15


def test_a_shear_wave_decays_as_theory_says(jet):
    here = importlib.import_module("common").Place()
    wave = np.zeros((2, 32, 2, 3))
    wave[..., 0] = 0.01 * np.sin(2 * np.pi * np.arange(32) / 32)[:, None]
    density, velocity = jet.flow(here, wave, 200, viscosity=0.05, pattern="esotwist")
    assert density.mean() == pytest.approx(1, abs=1e-13)
    assert velocity.max() == pytest.approx(0.01 * np.exp(-0.05 * (2 * np.pi / 32) ** 2 * 200), rel=0.01)
