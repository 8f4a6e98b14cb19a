"""Emitted source, built by other compilers."""

import ctypes
import shutil
from pathlib import Path

import numpy as np
import pytest

import stencilc as sc


@pytest.fixture(params=["g++", "clang++-19", "nvcc"])
def built(request, run, tmp_path):
    """Emits and builds, and returns a function that takes NumPy arrays."""
    compiler = request.param
    if shutil.which(compiler) is None:
        pytest.skip(f"there is no {compiler}")
    on_gpu = compiler == "nvcc"
    source, flags = (
        ("k.cu", "-Xcompiler=-fPIC") if on_gpu else ("k.cpp", "-fPIC -fopenmp -march=native -Wall -Werror")
    )

    def build(*arguments):
        run(
            "stencilc",
            "emit",
            *arguments,
            "--entry=entry",
            f"--target={'cuda' if on_gpu else 'cpu'}",
            "-o",
            source,
        )
        run(compiler, "-std=c++20", "-O2", "-shared", *flags.split(), source, "-o", "k.so")
        entry = ctypes.CDLL(tmp_path / "k.so").entry

        def call(arrays, *numbers):
            if on_gpu and sc.default_context().cuda_devices() == 0:
                pytest.skip("it builds, but there is no GPU to run it")
            placed = [sc.to_device(each) for each in arrays] if on_gpu else arrays
            protocol = "__cuda_array_interface__" if on_gpu else "__array_interface__"
            addresses = [ctypes.c_void_p(getattr(each, protocol)["data"][0]) for each in placed]
            status = entry(*addresses, *map(ctypes.c_longlong, arrays[0].shape), *numbers, *[None] * on_gpu)
            return status, [each.to_host() if on_gpu else each for each in placed]

        return call

    return build


def test_a_sweep_gives_the_interpreters_bits(built, heat):
    u = np.random.default_rng(0).random((33, 77), np.float32)
    expected = np.zeros_like(u)
    sc.compile(heat, "reference")(u=u, v=expected, alpha=0.2)
    status, (_, v) = built(heat)([u, np.zeros_like(u)], ctypes.c_float(0.2))
    assert status == 0
    assert np.array_equal(v, expected)


def test_a_time_step_with_borders_gives_the_interpreters_bits(built, root):
    arrays = list(np.random.default_rng(0).random((3, 3, 10, 21), np.float32))
    expected = dict(zip(["u", "old", "m"], np.array(arrays), strict=True))
    sc.compile(root / "examples" / "wave.stencil", "reference")(expected)
    status, got = built(root / "examples" / "wave.stencil")(arrays)
    assert status == 0
    assert np.array_equal(got, list(expected.values()))


def test_blocks_and_computed_indices_stand_alone_too(built):
    Path("p.stencil").write_text("""
        field u, v: f32[2D]; field x: f32[7]; temp t: f32[2D]
        param shift: i64
        t = scan(u * x.at((index(1) + shift) // 6), axis=1)
        each i, j in v { for k in 0..j % 3 { v += t - t.at(i, j - k) } }""")
    arrays = [*np.random.default_rng(0).random((2, 5, 40), np.float32), np.arange(7, dtype="f4")]
    expected = dict(zip("uvx", [each.copy() for each in arrays], strict=True))
    sc.compile("p.stencil", "reference")(expected, shift=1)
    call = built("p.stencil")
    status, (_, v, _) = call(arrays, ctypes.c_longlong(1))
    assert status == 0
    assert np.array_equal(v, expected["v"])
    assert call(arrays, ctypes.c_longlong(9))[0] == 3


def test_strips_profiles_and_snapshots_stand_alone_too(built):
    Path("p.stencil").write_text("""
        param n: i64
        field u: f32[2D]; field top: f32[2D] within [n:4, :]; field side(2): f32[2D] within [:, -n:]
        field w: f32[1D] along 1; field movie: f32[3D]
        top = top / 2 + (u[1,0] - u) * w[0,-1] + extent(0)
        over [1::2, 1:-1] { next side(1) = side[0,1](0) + u }
        next u = u + top[-1,0] - side[0,1](1)
        record(movie, u[0,1] + top, every=2)""")
    call, rng = built("p.stencil"), np.random.default_rng(0)
    for n in (0, 3, 4):
        shapes = {"u": (9, 40), "top": (4 - n, 40), "side": (9, n, 2), "w": 40, "movie": (2, 9, 40)}
        arrays = [rng.random(shape, np.float32) for shape in shapes.values()]
        expected = dict(zip(shapes, [each.copy() for each in arrays], strict=True))
        sc.compile("p.stencil", "reference").run(1, expected, n=n, first_step=2)
        status, got = call(arrays, *map(ctypes.c_longlong, (2, n, 2)))  # The rows, n and the step.
        assert status == 0
        assert all(map(np.array_equal, got, expected.values()))
    assert call(arrays, *map(ctypes.c_longlong, (2, 41, 2)))[0] == 1
    assert call(arrays, *map(ctypes.c_longlong, (2, 4, 4)))[0] == 3


def test_faces_walls_and_ordered_blocks_stand_alone_too(built):
    Path("p.stencil").write_text("""
        field p: f64[2D]; field u: f64[2D] faces 0
        temp t: f64[2D]
        boundary p: robin(1, 2, step), edge
        boundary u: none, edge
        t = 1 / (2 + p * p)
        u += t[-1,0] - t
        backward 0 { u += min(u[1,-1], u[1,1]) }""")
    rng = np.random.default_rng(0)
    arrays = [rng.random((7, 20)), rng.random((8, 20))]
    expected = dict(zip("pu", [each.copy() for each in arrays], strict=True))
    sc.compile("p.stencil", "reference").run(1, expected, first_step=2)
    status, got = built("p.stencil")(arrays, ctypes.c_longlong(2))
    assert status == 0
    assert all(map(np.array_equal, got, expected.values()))


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("field u: f64[1D]; state t = 0; u = t; t += 1", "the state 't'"),
        ("field u: f64[1D] faces 0; boundary u: wrap; next u = u[1]", "first face of 'u'"),
        ("field u: f64[2D]; boundary u: edge; forward 0 { u = u[-1,1] }", "races"),
    ],
)
def test_what_needs_the_runtime_is_refused(program, message):
    with pytest.raises(sc.ArgumentError, match=message):
        sc.emit(program, "cpu")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("field t: f32[1D]; u = t.at(i32(u * t.extent(0)))", "t"),
        ("field t: f32[2D]; each i, j in u { u = t.at(1, 2) }", "t"),
        ("field r(2): f64[1D]; field traces: f32[2D]; record(traces, u, at=r); u += 1", "r"),
        ("field r(2): f64[3]; field traces: f32[2D]; record(traces, u, at=r); u += 1", "traces"),
        ("field a: f32[1D]; a = 1; u = 2", "a"),
    ],
)
def test_source_for_one_shape_makes_up_no_size(text, name):
    with pytest.raises(sc.ArgumentError, match=f"does not give the size of '{name}'"):
        sc.emit(f"field u: f32[2D]; {text}", "cpu", shape=(7, 21))


def test_source_for_one_shape_takes_the_sizes_that_follow_from_it():
    text = """field u: f32[2D]; field t: f32[5]; field z: f32[1D] along 1; field s: f32[2D] within [:2, :]
        field counts: i32[2D]
        u = t.at(i32(u)) + z + s
        each i, j in counts { counts.at(i, j) = i }"""
    assert (
        "long long"
        not in sc.emit(text, "cpu", shape=(7, 21), entry="entry").split(" entry(")[1].split(")")[0]
    )


@pytest.mark.parametrize("built", ["g++"], indirect=True)
def test_source_for_any_size_keeps_grids_and_layouts_apart(built):
    Path("p.stencil").write_text("""
        param n: i64
        field u, coarse: f32[2D] layout f
        boundary u, coarse: edge
        coarse = restriction(u)
        over [:n, :] { u += prolongation(coarse) }""")
    arrays = [np.random.default_rng(0).random(shape, np.float32).T for shape in [(21, 9), (11, 5)]]
    expected = {"u": arrays[0].copy(), "coarse": arrays[1].copy()}
    sc.compile("p.stencil", "reference")(expected, n=7)
    status, got = built("p.stencil", "--shape=1,1")(arrays, *map(ctypes.c_longlong, (5, 11, 7)))
    assert status == 0
    assert all(map(np.array_equal, got, expected.values()))


def test_an_emitted_file_defines_its_entry_point_alone(built, run, heat):
    built(heat)
    symbols = run("nm", "-C", "--defined-only", "--extern-only", "k.so").stdout
    assert " entry\n" in symbols
    assert "sc::" not in symbols
    assert "sc_sweep" not in symbols


@pytest.mark.parametrize("built", ["g++"], indirect=True)
@pytest.mark.parametrize("move", ["", "points(0) = 3 - points(0)"])
def test_emitted_source_records_at_the_points_that_the_runtime_takes(built, move):
    Path("p.stencil").write_text(f"""
        field u: f64[2D]; field points(2): f64[1D]; field traces: f64[2D]
        boundary u: edge, wrap
        {move}
        record(traces, u, at=points)""")
    call, kernel = built("p.stencil"), sc.compile("p.stencil", "reference")
    u = np.random.default_rng(0).random((4, 5))

    def both(point, columns=1):
        arrays = [u, np.array([point], float), np.zeros((1, columns))]
        status, got = call([each.copy() for each in arrays], *map(ctypes.c_longlong, (1, 1, columns, 0)))
        if status == 0:
            kernel(dict(zip(["u", "points", "traces"], arrays, strict=True)), first_step=0)
        else:
            with pytest.raises(sc.ArgumentError):
                kernel(dict(zip(["u", "points", "traces"], arrays, strict=True)), first_step=0)
        assert np.array_equal(got[2], arrays[2])
        return status

    assert [both(point) for point in [(0, -1), (3, 5), (3 + 1e-15, 4.5), (1.5, 2.25)]] == [0] * 4
    assert [both(point) for point in [(-0.5, 1), (3.01, 1), (1, 5.5), (1, -7), (np.nan, 1)]] == [3] * 5
    assert both((1, 1), columns=2) == 1


@pytest.mark.parametrize("built", ["g++"], indirect=True)
def test_emitted_source_checks_walls_and_planes_and_shares_its_extents(built):
    Path("p.stencil").write_text("""
        param first: i64
        field a, b, c: f64[1D]; temp t: f64[1D]
        boundary a: dirichlet(1); boundary t: edge
        b = a[3]
        forward 0 { over [first:] { c += t[-1] }; t = c }""")
    call = built("p.stencil")
    arrays = [np.arange(4.0), np.zeros(4), np.arange(4.0)]
    expected = dict(zip("abc", [each.copy() for each in arrays], strict=True))
    sc.compile("p.stencil", "reference")(expected, first=1)
    status, got = call(arrays, ctypes.c_longlong(1))
    assert status == 0
    assert all(map(np.array_equal, got, expected.values()))
    # A read would pass both walls, and then one would land in a plane that has no value yet.
    assert call([np.zeros(2), np.zeros(2), np.zeros(2)], ctypes.c_longlong(1))[0] == 1
    assert call(arrays, ctypes.c_longlong(0))[0] == 1
