"""Each example, against its known answer."""

import importlib
import sys

import numpy as np
import pytest


@pytest.fixture
def example(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "examples" / "simulations")
    return importlib.import_module


@pytest.fixture
def place(example, machine):
    return example("common").Place(machine.target, machine.context)


@pytest.fixture
def fast(place, machine):
    if machine.shim:
        pytest.skip("the shim is too slow for a whole simulation")
    return place


def test_taylor_green(example, fast):
    assert example("lattice_2d").taylor_green(fast) == pytest.approx(0.3814, rel=0.01)


def test_the_cavity(example, fast):
    assert example("lattice_2d").cavity(fast)[32, 32, 1] == pytest.approx(-0.2058, abs=0.01)


def test_flow_past_a_sphere_keeps_its_mass(example, fast):
    speeds, drift = example("lattice_3d").flow(fast, (16, 16, 40), 400)
    assert abs(drift) < 1e-8
    # It is slower in the sphere's wake than beside the sphere.
    assert 0 < speeds[8, 8, 14] < speeds[8, 3, 10] / 2


def test_a_shot_gives_the_exact_trace_and_no_echo(example, fast):
    acoustic, source, receivers = example("acoustic"), (20, 24, 23), [(33, 24, 23), (23, 34, 31)]
    traces, last = acoustic.shot(fast, 48, 8, 330, source, receivers)
    assert acoustic.misfit(traces, source, receivers) < 0.005
    assert abs(last).max() < 1e-3 * abs(traces).max()


def test_a_dipole_gives_the_exact_field_and_no_echo(example, fast):
    dipole, source, receivers = example("dipole"), (17, 20, 19), [(29, 20, 19), (25, 24, 28)]
    traces, last = dipole.radiate(fast, 40, 8, 220, source, receivers)
    assert dipole.misfit(traces, source, receivers) < 0.03
    assert abs(last).max() < 1e-2 * abs(traces).max()


def test_a_v_cycle_keeps_the_iterations_few(example, fast):
    solver, errors = example("multigrid_cg"), []
    for cells in (16, 32):
        exact, f = solver.clouds(cells)
        iterations, x = solver.preconditioned(fast, exact, f)
        assert iterations <= 10
        errors.append(abs(x - exact).max())
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.2) and errors[1] < 0.03 * exact.max()
    iterations, same = solver.plain(fast, exact, f)
    assert iterations > 50 and np.allclose(same, x, rtol=0, atol=1e-6)


def test_jacobi(example, fast):
    poisson = example("poisson")
    assert poisson.jacobi(fast)[0] == 2863
    error = abs(poisson.jacobi(fast, fall=1e-11, every=100)[1] - poisson.problem(32)[0]).max()
    assert error == pytest.approx(8.036e-4, rel=1e-4)


def test_multigrid(example, place):
    poisson = example("poisson")
    exact, f = poisson.problem(32)
    cycles, u = poisson.multigrid(place, f)
    assert cycles < 15
    assert abs(u - exact).max() == pytest.approx(8.036e-4, rel=2e-3)


def test_cahn_hilliard(example, fast):
    c, history = example("cahn_hilliard").separate(fast, 48, 6000, 600)
    assert np.ptp([look["mass"] for look in history]) < 1e-10
    assert (np.diff([look["energy"] for look in history]) <= 0).all()
    assert np.ptp(c) > 1.8


def test_deblurring(example, fast):
    sharp, blurred, mended = example("deblur").trial(fast, 64, 60)
    assert abs(mended - sharp).mean() < abs(blurred - sharp).mean() / 2


def test_workers_find_the_same_spots(example, fast):
    _, found, _ = example("spot_workers").search(fast, 256, 4, 8)
    assert len(found[0]) >= 12
    assert found[0].tolist() == found[1].tolist() != found[2].tolist()


def test_a_free_wave_packet_spreads_as_its_closed_form_and_keeps_its_norm(example, fast):
    slit = example("double_slit")
    start, exact = (slit.free_packet((128, 160), 50, 5, 0.4, time) for time in (0, 90))
    wave, norm = slit.evolve(fast, start, np.zeros_like(start), 90)
    assert abs(exact).max() < abs(start).max() / 2
    assert abs(wave - exact).max() < 1e-3 * abs(exact).max()
    assert norm == pytest.approx(1, abs=1e-5)


def weather_in_numpy(q, w):
    fluxes = []
    lap = sum(np.roll(q, 1, axis) + np.roll(q, -1, axis) - 2 * q for axis in (0, 1))
    for axis in (0, 1):
        flux = lap - np.roll(lap, 1, axis)
        fluxes.append(np.where(flux * (q - np.roll(q, 1, axis)) > 0, 0, flux))
    q = q - sum(np.roll(flux, -1, axis) - flux for axis, flux in enumerate(fluxes)) / 128
    cells = np.eye(q.shape[2])
    to_faces = (np.pad(cells, [(1, 0), (0, 0)]) + np.pad(cells, [(0, 1), (0, 0)])) / 2
    half = np.diff(w[..., None] * to_faces, axis=2) / 2
    return np.linalg.solve(cells + half, (cells - half) @ q[..., None])[..., 0]


def test_haze_follows_the_air_on_any_number_of_ranks(example, fast, run, mpirun, root):
    weather, shape = example("weather"), (24, 8, 64)
    first, w = weather.arrays_for(shape, 10)
    last, exact = weather.forecast(fast, first, w, 10), weather.layers(shape, 1)
    assert abs(w).max() > 1.5 and abs(first - exact).max() > exact.max() / 2
    assert abs(last - exact).max() < 0.08 * exact.max()
    assert last.sum() == pytest.approx(first.sum(), rel=1e-13)
    # Noise brings the limiter into play.
    noise = np.random.default_rng(0).random(shape)
    np.testing.assert_allclose(weather.forecast(fast, noise, w, 1), weather_in_numpy(noise, w), atol=1e-13)
    code = f"""
import numpy, common, weather
last = weather.forecast(common.Place("{fast.target}"), *weather.arrays_for({shape}, 10), 10)
if last is not None: numpy.save("last.npy", last)"""
    path = f"import sys; sys.path.append({str(root / 'examples' / 'simulations')!r})"
    run(*mpirun(2), sys.executable, "-c", path + code)
    assert np.array_equal(np.load("last.npy"), last)


def test_a_blast_grows_by_sedovs_law_and_keeps_its_mass_momentum_and_energy(example, fast):
    blast = example("blast")
    start, times, ahead = blast.charge(96), [0.25, 1], []
    for time, (result, gas) in zip(times, blast.explode(fast, start, times), strict=True):
        assert result.reached and result["t"] == time
        ahead.append((blast.radius(gas) - blast.sedov(time)) / (2 / 96))
        assert gas["rho"].min() > 0 and gas["energy"].min() > 0
        for name, array in gas.items():
            assert array.sum() == pytest.approx(start[name].sum(), abs=1e-9), name
    # The front is a few cells wide. It goes 20 cells between the two times, and gains less than half a cell.
    assert max(np.abs(ahead)) < 2.5 and np.ptp(ahead) < 0.5


def test_an_inversion_finds_the_ground(example, fast):
    start, truth, found, left = example("inversion").trial(fast, (24, 40), 3, 200, 8)
    assert max(left) < 0.2
    assert np.linalg.norm(found - truth) < 0.7 * np.linalg.norm(start - truth)


def test_each_iteration_cools_the_plate(example, fast):
    metal, temperatures = example("heat_sink").design(fast, 32, 10)
    assert (np.diff(temperatures) < 0).all() and temperatures[-1] < temperatures[0] / 2
    assert metal.mean() == pytest.approx(0.3, abs=1e-3)
