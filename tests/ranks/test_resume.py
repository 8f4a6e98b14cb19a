"""A checkpoint goes on only as the run that made it, and only in one process at a time."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import stencilc as sc

PROGRAM = "field u, m: f64[2D]\nparam k = 1\nparam w(2)\nnext u = u + k * m + w(1)\n"
M = np.arange(6.0).reshape(2, 3)


@pytest.fixture
def resume(run, root):
    """Goes on from the sample of format 2: three steps of PROGRAM from ones, with k = 0.5 and w = (0, 1)."""
    shutil.copytree(root / "tests" / "formats" / "checkpoint-2", "kept")
    Path("p.stencil").write_text(PROGRAM)
    for name, values in {"u": np.ones((2, 3)), "m": M, "w": np.arange(2.0)}.items():
        np.save(name, values)

    def start(*flags, k="0.5", math="reproducible", status=0):
        words = "run p.stencil --in u=u.npy --in m=m.npy --set w=w.npy --out u=end.npy --target reference"
        words += f" --set k={k} --math {math} --steps 4 --checkpoint kept --resume"
        return run("stencilc", *words.split(), *flags, status=status).stderr

    return start


def test_format_2_opens_however_the_same_inputs_are_spelled(resume):
    Path("p.stencil").write_text("# A comment.\n" + PROGRAM.replace(" + ", "+"))
    np.save("m.npy", np.asfortranarray(M.astype(">f8")))
    assert "from step 3" in resume(k="1/2")
    assert np.array_equal(np.load("end.npy"), 5 + 2 * M)
    assert json.loads(Path("kept/checkpoint.json").read_text())["format"] == 2


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda: Path("p.stencil").write_text(PROGRAM.replace("+ k", "- k")), "and has 'next u = u - k"),
        (lambda: {"k": "0.25"}, "the parameter 'k' was 0.5, and is 0.25"),
        (lambda: {"math": "exact"}, "the option 'math' was reproducible, and is exact"),
        (lambda: np.save("w.npy", np.ones(2)), "the parameter 'w' has other values"),
        (lambda: np.save("m.npy", M[::-1]), "the input 'm' has other values"),
        (lambda: np.save("u.npy", M), "the initial condition 'u' has other values"),
    ],
)
def test_another_run_is_refused_unless_it_is_meant(resume, change, words):
    options = given if isinstance(given := change(), dict) else {}
    assert words in resume(**options, status=1) and not Path("end.npy").exists()
    assert "from step 3" in resume("--allow-changes", **options)
    assert "from step 4" in resume(**options)


def test_a_bound_kernel_keeps_its_record(resume, machine):
    kernel = sc.compile(PROGRAM, **machine.options)
    u, arguments = machine.put(np.zeros((2, 3))), {"m": machine.put(M), "w": np.arange(2.0)}
    with pytest.raises(sc.ArgumentError, match=r"'k' was 0\.5, and is 1"):
        kernel.bind(u=u, **arguments).load_checkpoint("kept")
    assert not machine.get(u).any()
    bound = kernel.bind(u=u, k=0.5, **arguments)
    assert bound.load_checkpoint("kept") == bound.next_step == 3
    bound.run(5, every=2, callback=lambda done: bound.save_checkpoint("kept"))
    assert "another run is using the checkpoint folder" in resume(status=1)
    again = kernel.bind(u=u, k=2, **arguments)
    assert again.load_checkpoint("kept", allow_changes=True) == 7
    assert np.array_equal(machine.get(u), 8 + 3.5 * M)
    bound = again = None
    assert "is at step 7" in resume(status=1)


def test_a_folder_in_use_is_refused_and_another_is_not(run):
    Path("p.stencil").write_text("field u: i64[1D]\nnext u = u + 1")
    flags = ["stencilc", "run", "p.stencil", "--shape", "3", "--threads", "1", "--resume", "--checkpoint"]
    with subprocess.Popen([*flags, "kept", "--steps", str(10**15), "--checkpoint-every", "100000"]) as first:
        try:
            while not Path("kept/checkpoint.json").exists() and first.poll() is None:
                time.sleep(0.01)
            assert "another run is using the checkpoint folder kept" in run(*flags, "kept", status=1).stderr
            with pytest.raises(sc.ArgumentError, match="another run is using"):
                sc.save_checkpoint("kept", 0, {"u": np.zeros(3)}, sc.Decomposition((3,)))
            run(*flags, "own", SLURM_NTASKS=2, SLURM_PROCID=1)
        finally:
            first.kill()
    assert "is at step" in run(*flags, "kept", status=1).stderr


RECORDING = """field u: f64[2D]; field points(2): f64[1D]; field traces: f64[2D]; field movie: f64[3D]
    boundary u: wrap
    next u = u[1,0] / 2 + index(1) + step
    record(traces, u, at=points); record(movie, u, every=3)"""


@pytest.mark.parametrize("ranks", [1, 2])
def test_traces_and_movies_grow_with_a_run_that_is_resumed(run, request, ranks):
    Path("p.stencil").write_text(RECORDING)
    np.save("points", [[1.5, 2], [4, 0.25]])
    words = "stencilc run p.stencil --shape 6,5 --in points=points.npy --out traces=t.npy --out movie=m.npy"
    command, interpreted = words.split(), ["--target", "reference"]
    run(*command, *interpreted, "--steps", 11)
    expected = np.load("t.npy"), np.load("m.npy")
    command += ["--checkpoint", "kept", "--resume"]
    run(*command, *interpreted, "--steps", 4)
    command = [*request.getfixturevalue("mpirun")(ranks), *command] if ranks > 1 else command + interpreted
    run(*command, "--steps", 11)
    assert np.array_equal(np.load("t.npy"), expected[0]) and np.array_equal(np.load("m.npy"), expected[1])


def test_a_series_may_lose_only_the_rows_that_are_not_filled(tmp_path):
    kernel = sc.compile(RECORDING, "reference")

    def bind(rows, frames, points=1):
        series = {"traces": np.zeros((rows, points)), "movie": np.zeros((frames, 6, 5))}
        return kernel.bind(series, u=np.ones((6, 5)), points=np.ones((points, 2))), series

    first, saved = bind(100, 40)
    first.run(4)
    first.save_checkpoint(tmp_path)
    second, loaded = bind(4, 2)
    assert second.load_checkpoint(tmp_path) == 4
    assert all(np.array_equal(rows, saved[name][: len(rows)]) for name, rows in loaded.items())
    with pytest.raises(
        sc.ArgumentError, match="step 4 and has filled 2 rows of 'movie', but its array has 1"
    ):
        bind(4, 1)[0].load_checkpoint(tmp_path)
    with pytest.raises(sc.ArgumentError, match="'traces' needs a writable"):
        bind(9, 3, 2)[0].load_checkpoint(tmp_path, allow_changes=True)
