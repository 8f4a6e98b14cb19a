"""Decompositions from Python, alone and with mpi4py."""

import sys
import textwrap

import numpy as np
import pytest

import stencilc as sc

START = """
import numpy as np, pytest, stencilc as sc
kernel = sc.compile("field u: f64[2D]; param k = 1; boundary u: wrap; next u = u + k * laplacian(u) / 8")
whole = np.random.default_rng(0).random((30, 20))
"""


@pytest.fixture
def on_ranks(run, mpirun):
    def start(count, code, status=0):
        done = run(
            *mpirun(count),
            sys.executable,
            "-c",
            START + textwrap.dedent(code) + "print('end')",
            status=status,
        )
        assert status != 0 or done.stdout.count("end") == count
        return done

    return start


def test_the_callers_communicators(on_ranks):
    pytest.importorskip("mpi4py")
    on_ranks(
        4,
        """
        from mpi4py import MPI
        team = MPI.COMM_WORLD.rank // 3
        parts = sc.Decomposition(whole.shape, communicator=MPI.COMM_WORLD.Split(team))
        assert parts.split == ((3, 1), (1, 1))[team]
        u = parts.part_of(whole).copy()
        kernel.run(5 + team, u=u, parts=parts)
        kernel.run(5 + team, u=whole)
        gathered = parts.gather(u)
        assert np.array_equal(gathered, whole) if parts.communicator.rank == 0 else gathered is None
        sc.save_npy(f"{team}.npy", u, parts)
        assert np.array_equal(np.load(f"{team}.npy"), whole)
        assert np.array_equal(sc.load_npy(f"{team}.npy", parts), u)
        with pytest.raises(sc.ArgumentError, match="takes an mpi4py communicator"):
            sc.Communicator(MPI.COMM_NULL)
        """,
    )


def test_what_one_rank_does_reaches_all(on_ranks):
    on_ranks(
        2,
        """
        parts = sc.Decomposition(whole.shape)
        rank, u = parts.communicator.rank, parts.part_of(whole).copy()
        bound = kernel.bind(u=u, parts=parts)
        for work, message in [
            (lambda: kernel(u=u[rank:], parts=parts), r"\\(14, 20\\), but this part .* \\(on rank 1\\)"),
            (lambda: kernel(u=[] if rank else u, parts=parts), "its type is list"),
            (lambda: kernel(u=u, k=rank, parts=parts), "the ranks differ in the steps, the parameters"),
            (lambda: bound.run(rank + 1), "the ranks differ in the steps"),
            (lambda: sc.compile(f"field u: f64[2D]; u = {rank}")(u=u, parts=parts), "differ in the program"),
            (lambda: sc.save_npy("a.npy", u.astype("f4") if rank else u, parts), "or the type"),
            (lambda: sc.save_npy(f"{rank}.npy", u, parts), "differ in the file that they write"),
            (lambda: sc.save_checkpoint("kept", rank, {"u": u}, parts), "differ in the checkpoint's step"),
        ]:
            with pytest.raises(sc.ArgumentError, match=message):
                work()
        assert np.array_equal(u, parts.part_of(whole))
        assert bound.run(100, every=3, callback=lambda done: rank == 0 or done < 6).steps == 6
        with pytest.raises(sc.ArgumentError if rank else ZeroDivisionError, match="division by zero"):
            bound.run(100, every=2, callback=lambda done: 1 / rank)
        bound.set(k=0.5)
        bound()
        kernel.run(8, u=whole)
        kernel(u=whole, k=0.5)
        assert np.array_equal(u, parts.part_of(whole))
        """,
    )


def test_lists_draws_and_index_errors_are_as_on_one_rank(on_ranks):
    on_ranks(
        2,
        """
        parts = sc.Decomposition((40,))
        results = []
        for given in (parts, None):
            u, n, cells = np.zeros(20 if given else 40), np.arange(40) // 39, np.array([3])
            n = parts.part_of(n).copy() if given else n
            walk = sc.compile('''
                field u, table: [1D]; field n, cells: i64[1D]
                next n = n + 1
                next u = u + uniform(1) + table.at(n)
                over cells { next u += 100 }''')
            arrays = {"u": u, "n": n, "cells": cells, "table": np.ones(11)}
            walk.run(4, arrays, parts=given, every=2, callback=lambda done: cells.fill(11 * done - 10))
            with pytest.raises(sc.ArgumentError, match="outside 'table'") as caught:
                walk.run(50, arrays, parts=given)
            assert (caught.value.steps_done, n.min()) == (6, 10)
            results.append(u)
        assert np.array_equal(results[0], parts.part_of(results[1]))
        """,
    )


def test_an_exception_outside_any_call_ends_all_ranks(on_ranks):
    code = """
        parts = sc.Decomposition(whole.shape)
        assert parts.communicator.rank == 0, "only the first may go on"
        kernel(u=parts.part_of(whole), parts=parts)
    """
    assert "only the first may go on" in on_ranks(2, code.rstrip(" "), status=1).stderr


def test_strips_and_movies_are_held_and_saved_in_parts(on_ranks):
    on_ranks(
        3,
        """
        model = sc.compile('''
            param n: i32
            field u: f64[2D]
            field psi: f64[2D] within [-n:, :]
            field movie: f64[3D]
            psi += u[-1,0]
            record(movie, u, every=2)
            next u = (u[0,1] + psi[1,0]) / 2''')
        parts = sc.Decomposition(whole.shape, (3, 1))
        layer, film = parts.within(model.program.fields[1], n=13), parts.stacked(3)
        assert layer.part_shape == ((0, 3, 10)[parts.communicator.rank], 20)
        own = {"u": parts.part_of(whole).copy(), "psi": np.ones(layer.part_shape)}
        own["movie"] = np.zeros(film.part_shape)
        with pytest.raises(sc.ArgumentError, match="'psi' has shape .13, 20., but this part of its box"):
            model.bind({**own, "psi": np.ones((13, 20))}, n=13, parts=parts)
        bound = model.bind(own, n=13, parts=parts)
        bound.run(3)
        bound.save_checkpoint("kept")

        wanted = {"u": whole, "psi": np.ones((13, 20)), "movie": np.zeros((3, 30, 20))}
        model.run(6, wanted, n=13)
        other = sc.Decomposition(whole.shape, (1, 3))
        shares = {"u": other, "psi": other.within(model.program.fields[1], n=13), "movie": other.stacked(3)}
        again = {name: np.zeros(share.part_shape) for name, share in shares.items()}
        resumed = model.bind(again, n=13, parts=other)
        assert resumed.load_checkpoint("kept") == 3
        resumed.run(3)
        assert all(np.array_equal(again[name], share.part_of(wanted[name])) for name, share in shares.items())
        bound.run(3)
        gathered = layer.gather(own["psi"])
        assert gathered is None or np.array_equal(gathered, wanted["psi"])
        with pytest.raises(sc.ProgramError, match="needs the ends of the strip 'psi'"):
            sc.compile(model.program.text + "next u += psi.extent(0)").grid_fields
        """,
    )


SENT = r"""
        import re

        def sent(value, steps=1, schedule=""):
            text = f"field u, m: f64[2D]; boundary u, m: wrap; next u = m * ({value})"
            arrays = {name: np.ones(parts.part_shape) for name in "um"}
            plan = sc.compile(text, schedule=schedule).bind(arrays, parts=parts).explain(steps)
            return tuple(map(int, re.search(r"sends (\d+) bytes in (\d+) .* and (\d+)", plan).groups()))
"""


def test_halos_follow_the_footprint(on_ranks):
    on_ranks(
        2,
        SENT
        + """
        parts, row = sc.Decomposition((64, 32), (2, 1)), 32 * 8
        assert sent("u[0,1]") == (0, 0, 0)
        assert sent("u[2,0]") == (2 * row, 1, 0)
        assert sent("u + m[1,0]") == (0, 0, row)
        assert sent("u[1,0]", 3, "depth=3") == (3 * row, 1, 2 * row)
        assert sent("u[1,0]", 12, "depth=3") == (3 * row, 1, 5 * row)
        """,
    )


def test_corners_are_sent_only_if_read_and_have_their_place_in_files(on_ranks):
    on_ranks(
        4,
        SENT
        + """
        parts = sc.Decomposition(whole.shape, (2, 2))
        assert sent("laplacian(u)")[1] == 2
        assert sent("u[1,1]")[1] == 3
        sc.save_npy("u.npy", parts.part_of(whole), parts)
        assert np.array_equal(np.load("u.npy"), whole)
        assert np.array_equal(sc.load_npy("u.npy", parts), parts.part_of(whole))
        """,
    )


def test_a_long_run_of_a_small_part_goes_in_a_working_copy(on_ranks):
    on_ranks(
        2,
        r"""
        import os, re
        text = "field u, old, m: f64[3D]; next u = 2 * u - old + m * laplacian(u) / 9; next old = u"
        wave = sc.compile(text, schedule="depth=3,chunk=12,tile_y=16", threads=2)
        parts = sc.Decomposition((64, 64, 128), (2, 1, 1))
        wanted = dict(zip(("u", "old", "m"), np.random.default_rng(0).random((3, *parts.shape))))
        own = {name: parts.part_of(array).copy() for name, array in wanted.items()}
        bound, share = wave.bind(own, parts=parts), 3 * own["u"].nbytes
        plan = bound.explain(4)
        assert share < int(re.search(r"a working copy holds (\d+)", plan)[1]) < 1.1 * share
        # Three planes of u go straight from the array. Those of old go without their ghost cells.
        assert f"sends {(3 * 64 * 128 + 2 * 62 * 126) * 8} bytes in 4 messages" in plan
        assert "1 slabs hold" in bound.explain(3)

        # The arrays are at home for a callback, and after a run that was stopped.
        for arrays, kernel in [(own, bound), (wanted, wave.bind(wanted))]:
            kernel.run(17, every=7, callback=lambda done: arrays["m"].__imul__(0.5))
        done = bound.run(1000, progress=lambda done: False).steps
        wave.run(done, wanted)
        assert 0 < done < 1000 and all(np.array_equal(own[name], parts.part_of(wanted[name])) for name in own)

        os.environ["STENCILC_MPI_COPY_SIZE"] = str(share - parts.communicator.rank)
        assert "1 slabs hold" in wave.bind(own, parts=parts).explain(1000)
        os.environ["STENCILC_MPI_COPY_SIZE"] = "much" if parts.communicator.rank else "1G"
        with pytest.raises(sc.ArgumentError, match="STENCILC_MPI_COPY_SIZE is wrong: 'much' is not a size"):
            wave.bind(own, parts=parts)
        """,
    )


def test_one_process_needs_no_mpi(tmp_path):
    parts = sc.Decomposition((4, 3))
    assert (parts.split, parts.low(), parts.high(), parts.part_shape) == ((1, 1), (0, 0), (4, 3), (4, 3))
    u, series = np.arange(12.0).reshape(4, 3), np.arange(5)
    assert sc.load_checkpoint(tmp_path, {"u": u}, parts) is None
    sc.save_checkpoint(tmp_path, 7, {"u": u}, parts, wholes={"series": series})
    again, wrong = np.zeros((4, 3), order="F"), np.zeros(5, "f4")
    with pytest.raises(sc.ArgumentError, match="'series' needs a writable i64 array"):
        sc.load_checkpoint(tmp_path, {"u": again}, parts, wholes={"series": wrong})
    assert not again.any()
    assert sc.load_checkpoint(tmp_path, {"u": again}, parts) == 7 and np.array_equal(again, u)
    for shape, split, message in [
        ((4,), (2,), "must be the 1 rank"),
        ((4,), (1, 1), "for each axis"),
        ((), (), "1 to 6"),
    ]:
        with pytest.raises(sc.ArgumentError, match=message):
            sc.Decomposition(shape, split)
    with pytest.raises(sc.ArgumentError, match=r"'\.\./u' cannot name"):
        sc.save_checkpoint(tmp_path, 7, {"../u": u}, parts)


def test_a_wall_on_one_rank_keeps_deep_passes(on_ranks):
    on_ranks(
        2,
        """
        text = "field u: f64[2D]; boundary u: edge, wrap; next u = laplacian(u); over [0, :] { next u = 1 }"
        kernel, parts = sc.compile(text, schedule="depth=3"), sc.Decomposition(whole.shape)
        u = parts.part_of(whole).copy()
        bound = kernel.bind(u=u, parts=parts)
        assert "a pass of 3 steps" in bound.explain(7)
        bound.run(7)
        kernel.run(7, u=whole)
        assert np.array_equal(u, parts.part_of(whole))
        """,
    )


def test_ranks_must_have_the_same_tables_and_points(on_ranks):
    on_ranks(
        2,
        """
        shot = sc.compile(
            "field u, traces: f64[2D]; field points(2), wavelet: f64[1D]\\n"
            "inject(u, wavelet, at=points); record(traces, u, at=points)"
        )
        parts = sc.Decomposition(whole.shape)
        rank, u = parts.communicator.rank, np.zeros(parts.part_shape)
        same = dict(u=u, points=np.ones((1, 2)), wavelet=np.ones(9), traces=np.full((9, 1), rank, "f8"))
        for name, other in [("points", np.ones((1, 2)) + rank), ("wavelet", sc.Table(np.ones(9) * rank))]:
            with pytest.raises(sc.ArgumentError, match=f"the ranks differ in the values of '{name}'"):
                shot.bind({**same, name: other}, parts=parts)
        bound = shot.bind(same, parts=parts)
        with pytest.raises(sc.ArgumentError, match="the values of 'wavelet'"):
            bound.run(4, every=2, callback=lambda done: same["wavelet"].fill(rank))
        with pytest.raises(sc.ArgumentError, match="the values of 'wavelet'"):
            bound()
        assert u.sum() == (2, 0)[rank]
        """,
    )


def test_a_command_that_a_rank_starts_is_an_ordinary_run(on_ranks):
    on_ranks(
        2,
        """
        import pathlib, subprocess
        rank = sc.Communicator().rank
        pathlib.Path(f"{rank}.stencil").write_text(f"field u: i32[1D]; u = {rank}")
        command = f"stencilc run {rank}.stencil --shape 3 --out u={rank}.npy --target reference; exit $?"
        subprocess.run(command, shell=True, check=True)
        assert np.load(f"{rank}.npy").tolist() == [rank] * 3
        """,
    )


def test_ranks_write_under_a_long_path_and_report_a_full_disk(on_ranks):
    on_ranks(
        2,
        """
        import os, resource
        parts, folder = sc.Decomposition(whole.shape, (1, 2)), os.path.join(*["d" * 100] * 3)
        os.makedirs(folder, exist_ok=True)
        sc.save_npy(f"{folder}/u.npy", parts.part_of(whole), parts)
        resource.setrlimit(resource.RLIMIT_FSIZE, (whole.nbytes + 100, resource.RLIM_INFINITY))
        with pytest.raises(sc.ArgumentError, match="File too large"):
            sc.save_npy(f"{folder}/u.npy", parts.part_of(whole + 1), parts)
        assert np.array_equal(np.load(f"{folder}/u.npy"), whole)
        """,
    )


@pytest.mark.parametrize(("count", "flags"), [(1, []), (2, []), (1, ["--bind-to", "core"])])
def test_a_ranks_threads_take_its_share_of_the_machine(run, mpirun, count, flags):
    code = """
        import os
        own, parts = os.sched_getaffinity(0), sc.Decomposition((2048, 2048))
        kernel(u=np.zeros(parts.part_shape), parts=parts)
        assert os.sched_getaffinity(0) == own
        tasks = os.listdir("/proc/self/task")
        workers = [task for task in tasks if open(f"/proc/self/task/{task}/comm").read() == "stencilc\\n"]
        reach = own.union(*(os.sched_getaffinity(int(task)) for task in workers))
        os.write(1, f"{len(own)} {1 + len(workers)} {len(reach)}\\n".encode())
    """
    command = [sys.executable, "-c", START + textwrap.dedent(code)]
    # Without mpirun, the threads are those that the whole machine allows.
    machine = int(run(*command, OMP_NUM_THREADS=None).stdout.split()[1])
    lines = run(*mpirun(count), *flags, *command, OMP_NUM_THREADS=None).stdout.splitlines()
    assert len(lines) == count
    for own, threads, reach in (map(int, line.split()) for line in lines):
        assert threads == min(own, machine) if flags else threads >= machine // count
        assert reach == own if flags else reach >= threads
