import array
import gc
import os
import pickle
import signal
import threading
import time

import numpy as np
import pytest

import stencilc as sc

HEAT = """
field u, v: f32[2D]
param alpha: f32 = 0.1
v = u + alpha * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4 * u)
"""
LOOP = "field u: f64[2D]\nboundary u: wrap\nnext u = (u[-1,0] + u[1,0] + u[0,-1] + u[0,1]) / 4"
COUNT = "field u: i64[1D]\nu = u + step + 1"


def noise(*shape, dtype=np.float32):
    return np.random.default_rng(0).random(shape).astype(dtype)


def heated(u, alpha):
    c = u[1:-1, 1:-1]
    return np.pad(
        c + np.float32(alpha) * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * c), 1
    )


def averaged(u, steps):
    for _ in range(steps):
        u = (np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1)) / 4
    return u


@pytest.mark.parametrize("target", ["cpu", "reference"])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::2, 1::3], np.s_[::-1, ::-1]])
@pytest.mark.parametrize("order", "CF")
def test_exact_math_gives_numpys_bits_in_place(target, view, order):
    u = np.asarray(noise(40, 70), order=order)[view]
    v = np.zeros((40, 70), np.float32, order=order)[view]
    assert sc.compile(HEAT, target, math="exact")(u=u, v=v, alpha=0.2) == {}
    assert np.array_equal(v, heated(u, 0.2))


def test_any_buffer_serves():
    cells = array.array("q", [5, 6])
    sc.compile(COUNT)(u=cells)
    assert list(cells) == [6, 7]


def test_a_broadcast_array_can_be_read():
    v = np.zeros((4, 5), np.float32)
    sc.compile(HEAT)(u=np.broadcast_to(np.float32(3), v.shape), v=v)
    assert np.array_equal(v, np.pad(np.full((2, 3), 3), 1))


def test_runs_and_snapshots():
    u = noise(30, 50, dtype=float)
    start, seen = u.copy(), {}
    sc.compile(LOOP).run(25, u=u, every=10, callback=lambda done: seen.update({done: u.copy()}))
    assert np.array_equal(u, averaged(start, 25))
    assert np.array_equal(seen[20], averaged(start, 20))
    assert sorted(seen)[:2] == [10, 20]


def test_a_callback_ends_a_run():
    u = np.zeros(3, np.int64)
    sc.compile(COUNT).run(100, u=u, every=4, callback=lambda done: done < 8)
    assert u[0] == sum(range(1, 9))
    with pytest.raises(ZeroDivisionError):
        sc.compile(COUNT).run(100, u=u, every=1, callback=lambda done: 1 / 0)
    assert u[0] == sum(range(1, 9)) + 1


def test_a_bound_kernel_counts_on_and_keeps_its_arrays():
    u = np.zeros(3, np.int64)
    bound = sc.compile(COUNT).bind(u=u[:])
    gc.collect()
    bound()
    bound.run(9)
    assert (bound.next_step, u[0]) == (10, 55)
    bound.run(1, first_step=99)
    assert u[0] == 155


def test_a_bound_kernel_takes_new_parameters():
    u, v = noise(9, 9), np.zeros((9, 9), np.float32)
    bound = sc.compile(HEAT, math="exact").bind(u=u, v=v)
    bound.set(alpha=np.float32(0.5))
    bound()
    assert np.array_equal(v, heated(u, 0.5))
    assert "sweep over [1:8, 1:8]" in bound.explain()
    assert "sc_sweep0" in bound.source()


def test_a_field_may_be_named_like_an_option():
    grid = np.zeros(2)
    sc.compile("field grid: f64[1D]\nparam every\ngrid = grid + every").run(3, grid=grid, every=2)
    assert list(grid) == [6, 6]


def test_parameter_tables_and_origins():
    v = np.zeros(3)
    kernel = sc.compile("field u, v: f64[1D]\nparam w(2): f64\nover [:] { v = w(0) * u[-1] + w(1) * u[1] }")
    kernel(u=np.arange(5.0), v=v, w=[1, 10], origins={"u": [-1]})
    assert list(v) == [20, 31, 42]


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda u: {"v": read_only(u.copy())}, "'v'.*read-only"),
        (lambda u: {"v": u}, "'v'.*overlap|overlap.*'v'"),
        (lambda u: {"u": u.astype(float)}, "'u'.*f32"),
        (lambda u: {"u": u.astype(np.longdouble)}, "'u'.*float128"),
        (lambda u: {"u": u.astype(">f4")}, "'u'.*swapped"),
        (lambda u: {"u": u.tolist()}, "'u'.*list"),
        (lambda u: {"u": None}, "'u'"),
        (lambda u: {"u": 1.5}, "'u'"),
        (lambda u: {"u": u[0]}, "'u'"),
        (lambda u: {"u": u[1:]}, "'u'"),
        (lambda u: {"u": np.ma.array(u)}, "'u'.*mask"),
        (lambda u: {"u": np.zeros(257, np.uint8)[1:].view(np.float32).reshape(8, 8)}, "'u'.*align"),
        (lambda u: {"alpha": "0.1"}, "'alpha'"),
        (lambda u: {"alpha": 1j}, "'alpha'"),
        (lambda u: {"alpha": u}, "'alpha'"),
        (lambda u: {"alpah": 1}, "'alpah'"),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(change, words):
    u, v = noise(8, 8), np.zeros((8, 8), np.float32)
    with pytest.raises(sc.ArgumentError, match=words):
        sc.compile(HEAT)(**{"u": u, "v": v, **change(u)})
    assert not v.any()
    assert np.array_equal(u, noise(8, 8))


def test_other_mistakes():
    with pytest.raises(sc.ArgumentError, match="'v'"):
        sc.compile(HEAT)(u=noise(8, 8))
    with pytest.raises(sc.ArgumentError, match="by name"):
        sc.compile(HEAT)(noise(8, 8))
    with pytest.raises(sc.ArgumentError, match="-1"):
        sc.compile(LOOP).run(-1, u=np.zeros((3, 3)))
    with pytest.raises(sc.ProgramError, match="2:5"):
        sc.compile("field u: f32[1D]\nu = w")
    with pytest.raises(sc.ScheduleError, match="lanes"):
        sc.compile(HEAT, schedule={"lanes": 3})


def test_a_gpu_kernel_refuses_host_arrays_and_runs_on_our_own(python, shim):
    done = python(
        """
        import numpy as np, stencilc as sc
        kernel = sc.compile("field u: f32[1D]\\nu = 2 * u", "cuda")
        u = sc.to_device(np.arange(3, dtype="f4"))
        kernel.run(3, u=u)
        print(u.to_host(), sc.Stencil([1, 1])(u).to_host(), sc.ndimage.maximum_filter(u, 3).to_host())
        kernel(u=np.zeros(3, "f4"))
        """,
        status=1,
        **shim,
    )
    assert done.stdout == "[ 0.  8. 16.] [ 0.  8. 24.] [ 8. 16. 16.]\n"
    assert "ArgumentError" in done.stderr
    assert "'u'" in done.stderr.splitlines()[-1]
    assert "host" in done.stderr.splitlines()[-1]


def test_kernels_stencils_and_tables_are_pickled():
    kernel, op, table = pickle.loads(
        pickle.dumps([sc.compile(HEAT, math="exact"), sc.Stencil([1, 2], mode="wrap"), sc.Table(noise(8, 8))])
    )
    v = np.zeros((8, 8), np.float32)
    kernel(u=table, v=v)
    assert np.array_equal(v, heated(noise(8, 8), 0.1))
    assert list(op(np.arange(3.0))) == [2, 2, 5]


def test_other_threads_run_meanwhile_and_ctrl_c_stops_at_a_whole_step():
    u = np.zeros(1000, np.int64)
    bound = sc.compile("field u: i64[1D]\nnext u = u + 1").bind(u=u)
    bound.prepare(10**12)

    def interrupt():
        while not u.any():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        bound.run(10**12)
    assert set(u) == {caught.value.steps_done}


def test_a_bound_kernel_refuses_a_second_thread():
    bound = sc.compile(COUNT).bind(u=np.zeros(3, np.int64))
    errors = []

    def second():
        with pytest.raises(sc.ArgumentError, match="running already") as caught:
            bound()
        errors.append(caught)

    def callback(done):
        thread = threading.Thread(target=second)
        thread.start()
        thread.join()

    bound.run(1, every=1, callback=callback)
    assert len(errors) == 1


def test_tuning_stores_a_record_that_later_kernels_use(tmp_path):
    u, trials = noise(64, 64, dtype=float), []
    kernel = sc.compile(LOOP, context=sc.Context(tmp_path))
    result = kernel.tune(
        u=u, seconds=600, progress=lambda trial, spent: trials.append(trial) or len(trials) < 2
    )
    assert result.trials == trials
    assert os.path.dirname(result.record) == str(tmp_path)
    assert "tuned" in sc.compile(LOOP, context=sc.Context(tmp_path)).explain(u.shape)


def test_cache_trouble_is_a_warning(tmp_path):
    (tmp_path / "file").touch()
    u = np.zeros(1, np.int64)
    with pytest.warns(sc.StencilcWarning, match="cannot be used"):
        sc.compile(COUNT, context=sc.Context(tmp_path / "file"))(u=u)
    assert u[0] == 1


def test_the_stencil_operator():
    x = np.arange(1.0, 6)
    op = sc.Stencil([1, 2, -3], center=2, mode="reflect")
    assert list(op(x)) == [4, -2, -4, -4, -4]
    assert list(op.adjoint(x)) == [4, 8, 5, -2, -15]
    assert op(np.stack([x, x]).astype("f4")).dtype == np.float32
    y = sc.Stencil([[1, 2, 3], [4, 5, 6]], (1, 1), separable=True)(np.arange(64.0).reshape(8, 8))
    assert (y[0, 0], y[7, 7]) == (294, 1617)
    with pytest.raises(sc.ArgumentError, match="overlap"):
        op(x, x)


def test_new_run_time_weights_compile_nothing():
    context = sc.Context(disk_cache=False)
    op = sc.Stencil([1, 2], runtime_weights=True, context=context)
    assert list(op(np.ones(2))) == [2, 3]
    op.set_weights([5, 7])
    assert list(op(np.ones(2))) == [7, 12]
    assert context.counters().compiles == 1


def test_tables_are_values():
    values = np.arange(4.0)
    table = sc.Table(values)
    values[0] = 9
    assert table == sc.Table(np.arange(4.0))
    assert table.edited(lambda cells: cells.fill(1)) == sc.Table(np.ones(4))
    assert list(table.values) == [0, 1, 2, 3]
    assert not table.values.flags.writeable
    context = sc.Context()
    derived = [sc.Table.derive("twice", [2], [table], lambda: 2 * table.values, context) for _ in range(3)]
    assert list(derived[2].values) == [0, 2, 4, 6]
    assert context.counters().table_derivations == 1
    with pytest.raises(sc.ArgumentError, match="'u'"):
        sc.compile("field u: f64[1D]\nu = 1")(u=table)
