"""Kernels over Dask arrays, against the whole arrays."""

import pickle

import dask.array as da
import numpy as np
import pytest

import stencilc as sc

TEXT = """field u, f(2), v: f64[2D]
field rows: f64[1D]
param k
boundary u: wrap, (dirichlet(1), edge)
boundary f: reflect
v = k * u[2,-1] + f[-1,1](1) + index(1) + uniform(3) + rows.at(index(0))
next u = (u[-1,0] + v) / 9"""


def given():
    random = np.random.default_rng(0)
    return {
        "u": random.random((17, 12)),
        "f": random.random((17, 12, 2)),
        "rows": random.random(17),
        "k": 0.5,
    }


@pytest.mark.parametrize(("chunks", "steps"), [(((6, 1, 0, 10), (5, 7)), 1), ((9, 12), 3), ((2, 3), 2)])
def test_chunks_give_the_bits_of_the_whole(chunks, steps):
    kernel, arrays = sc.compile(TEXT), given()
    lazy = kernel.map({**arrays, "u": da.from_array(arrays["u"], chunks)}, steps=steps, first_step=4)
    whole = {**given(), "v": np.zeros((17, 12))}
    kernel.run(steps, whole, first_step=4)
    assert list(lazy) == ["u", "v"]
    for name, result in lazy.items():
        assert np.array_equal(pickle.loads(pickle.dumps(result)).compute(), whole[name])
    assert np.array_equal(arrays["u"], given()["u"])


@pytest.mark.parametrize(("chunks", "n"), [((5, 7), 6), ((9, 12), 0)])
def test_strips_profiles_sources_and_movies(chunks, n):
    kernel = sc.compile("""
        param n: i32
        field u: f64[2D]
        field top(2): f64[2D] within [:n, :]
        field side: f64[2D] within [:, -3:]
        field dz: f64[1D] along 1
        field movie: f64[3D]
        field sources(2), wavelet: f64[1D]
        boundary u: wrap, edge
        boundary dz: reflect
        top(1) = top(0) / 2 + u[1,0]
        side = side / 3 + u[0,-1]
        record(movie, u + dz, every=2)
        next u = (u[-1,0] * dz[0,1] + top[1,0](1) + side[0,1]) / 3
        inject(u, wavelet, at=sources, scale=dz)""")
    random = np.random.default_rng(1)
    shapes = {"u": (17, 12), "top": (n, 12, 2), "dz": 12, "movie": (4, 17, 12), "wavelet": 5}
    arrays = {name: random.random(shape) for name, shape in shapes.items()}
    arrays |= {"sources": np.array([[4.5, 6.5], [16.5, 0]]), "n": n}
    lazy = kernel.map({**arrays, "u": da.from_array(arrays["u"], chunks)}, steps=5)
    computed = {name: result.compute() for name, result in lazy.items()}
    with pytest.raises(
        sc.ArgumentError, match=r"'side' has shape \(17, 4\), but its box has shape \(17, 3\)"
    ):
        kernel.map({**arrays, "u": lazy["u"], "side": np.zeros((17, 4))})
    arrays["side"] = np.zeros((17, 3))
    kernel.run(5, arrays, first_step=0)
    assert list(computed) == ["u", "top", "side", "movie"]
    assert all(np.array_equal(result, arrays[name]) for name, result in computed.items())


def test_a_chunk_needs_only_its_footprint():
    u = da.zeros((10**6, 10**6), chunks=(10**5, 10**5))
    v = sc.compile("field u, v: f64[2D]; boundary u: edge; v = u[1,0]").map(u=u)["v"]
    needed = v.dask.layers[v.name].get_dependencies((v.name, 4, 4), v.dask.keys())
    assert needed == {(u.name, 4, 4), (u.name, 5, 4)}


def test_refusals_come_at_the_call():
    kernel, arrays = sc.compile(TEXT), given()
    lazy = {**arrays, "u": da.from_array(arrays["u"], 5)}
    for changes, message in [
        ({"u": arrays["u"]}, "one of the fields u, f, v must be a Dask array"),
        ({"u": lazy["u"].astype("f4")}, "'u' is f64, but its array is f32"),
        ({"f": arrays["f"][1:]}, "must share their first 2 axes"),
        ({"rows": da.zeros(17)}, "'rows' cannot be a Dask array"),
        ({"other": 1}, "no argument 'other'"),
    ]:
        with pytest.raises(sc.ArgumentError, match=message):
            kernel.map({**lazy, **changes})
    for text, message in [
        ("reduce r: sum = u", "needs the whole grid"),
        ("next u = u.at(0, 0)", "any cell of 'u'"),
    ]:
        with pytest.raises(sc.ProgramError, match=message):
            sc.compile(f"field u: f64[2D]; {text}").map(u=lazy["u"])


def test_a_map_keeps_its_other_arguments_as_they_were():
    xr = pytest.importorskip("xarray")
    kernel = sc.compile("""
        param n: i32 = 1; param w(2); param k
        field u: [1D]; field z: [1D] along 0; field end: [1D] within [-n:]
        end = u + w(1) * z + k""")
    z, w, k = xr.DataArray(np.arange(5.0)), [0, 10], np.array(0.5)
    lazy = kernel.map(u=da.ones(5, chunks=5), z=z, w=w, k=k, n=2.0)["end"]
    z[:] = w[1] = k[()] = 0
    assert lazy.compute().tolist() == [31.5, 41.5]
