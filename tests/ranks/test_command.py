"""`stencilc run` under mpirun, and its checkpoints."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

SHOT = """field u(2), m: f32[2D]
field receivers(2): f64[1D]
field traces: f32[2D]
boundary u: wrap, reflect
record(traces, u(1), at=receivers)
reduce top: max = u(0)
for c in 0..2 { next u(c) = u(c) + m * laplacian(u(1 - c)) / 8 + uniform(c) / 100 }
"""
FLAGS = ["stencilc", "run", "p.stencil", "--in", "u=u.npy", "--in", "m=m.npy", "--in", "receivers=r.npy"]
FLAGS += ["--size", "traces=30,3"]


@pytest.fixture
def shot(run):
    random = np.random.default_rng(0)
    Path("p.stencil").write_text(SHOT)
    np.save("u.npy", random.random((21, 34, 2), "f4"))
    np.save("m.npy", random.random((21, 34), "f4").astype(">f4"))
    np.save("r.npy", np.array([[0, 0], [10.5, 16.5], [20, 33]]))

    def start(launcher, folder, *flags, status=0):
        Path(folder).mkdir(exist_ok=True)
        outputs = ["--out", f"u={folder}/u.npy", "--out", f"traces={folder}/t.npy"]
        return run(*launcher, *FLAGS, *outputs, *flags, status=status)

    return start


def test_strips_profiles_and_movies_have_whole_files(run, mpirun):
    Path("p.stencil").write_text("""param n: i32
        field movie: f64[3D]
        field psi: f64[2D] within [-n:, :]
        field u: f64[2D]
        field dz: f64[1D] along 0
        psi = psi / 2 + u[-1,0] * dz
        record(movie, u, every=2)
        next u = u[0,1] + psi[1,0]""")
    random = np.random.default_rng(0)
    for name, shape in {"u": (14, 9), "psi": (3, 9), "dz": 14}.items():
        np.save(name, random.random(shape))
    flags = (
        "stencilc run p.stencil --in u=u.npy --in psi=psi.npy --in dz=dz.npy --set n=3 --size movie=3,14,9"
    )
    for folder, launcher in {"one": [], "two": mpirun(2)}.items():
        Path(folder).mkdir()
        outputs = [f"--out={name}={folder}/{name}.npy" for name in ("u", "psi", "movie")]
        run(*launcher, *flags.split(), "--steps", "5", *outputs)
    assert contents("one") == contents("two") and len(contents("one")) == 3


def contents(folder):
    return {
        path.name: np.load(path).tobytes() if path.suffix == ".npy" else path.read_bytes()
        for path in Path(folder).iterdir()
    }


@pytest.mark.parametrize(
    ("count", "order", "split"),
    [
        (2, "F", []),
        *([(3, "C", []), (4, "C", ["--split", "0,2"])] if "STENCILC_TEST_LONG" in os.environ else []),
    ],
)
def test_files_are_those_of_one_rank(shot, mpirun, count, order, split):
    np.save("u.npy", np.asarray(np.load("u.npy"), order=order))

    def flags(folder):
        pictures = ["--plot", f"u[:,:,1]={folder}/u.png", "--out", f"m={folder}/m.vti"]
        return [folder, "--steps", "30", "--every", "20", *pictures]

    one, many = shot([], *flags("one")), shot(mpirun(count), *flags("many"), *split)
    assert many.stdout == one.stdout and one.stdout.startswith("top = ")
    assert contents("many") == contents("one") and len(contents("one")) == 8


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (
            "v = u.at(index(1), index(0)) + u",
            [],
            "p.stencil:2:1: error: the grid cannot be split into parts, because",
        ),
        ("v = scan(u, axis=0)", [], "cannot be split into parts"),
        ("v = u", ["--split", "3,1"], "their product must be the 2 ranks"),
        ("v = u", ["--in", "v=none.npy"], "cannot read none.npy"),
        ("v = u", ["--target", "reference"], "the interpreter takes whole grids only"),
        ("v = u + t.at(index(0))", [], "the index (4) is outside 't', which has shape (4,) (on rank 1)"),
        ("reduce r: max = sqrt(3 - index(0) + u)\nv = u", ["--until", "r < 0"], "'r' is NaN at step 0"),
    ],
)
def test_an_error_ends_all_ranks_with_one_message(run, mpirun, text, flags, message):
    Path("p.stencil").write_text(f"field u, v: f64[2D]; field t: f64[1D]\n{text}")
    np.save("u.npy", np.zeros((5, 5)))
    command = ["stencilc", "run", "p.stencil", "--in", "u=u.npy", "--size", "t=4", "--out", "v=v.npy", *flags]
    assert run(*mpirun(2), *command, status=1).stderr.count(message) == 1
    assert not list(Path().glob("v.npy*"))


def test_a_snapshot_that_fails_loses_no_steps(run, mpirun):
    Path("p.stencil").write_text("field u: f64[2D]; next u = u + 0.25")
    command = ["stencilc", "run", "p.stencil", "--shape", "4,3", "--steps", "6", "--every", "3"]
    errors = run(*mpirun(2), *command, "--out", "u.png", status=1).stderr
    flags = "--checkpoint u.000006.checkpoint --resume"
    assert errors.count(flags) == errors.count("error:") == 1
    assert "from step 6" in run(*command, "--out", "u.npy", "--target", "reference", *flags.split()).stderr
    assert np.array_equal(np.load("u.npy"), np.full((4, 3), 1.5))


def test_a_file_that_one_rank_lacks(run, mpirun, heat):
    np.save("in0.npy", np.zeros((5, 5), "f4"))
    command = f"stencilc run {heat} --in u=in$OMPI_COMM_WORLD_RANK.npy --out v=v.npy"
    assert (
        "cannot read in1.npy: No such file or directory (on rank 1)"
        in run(*mpirun(2), "sh", "-c", command, status=1).stderr
    )


def test_a_checkpoint_restarts_on_other_rank_counts(shot, mpirun):
    shot([], "whole", "--steps", "30")
    keep = ["--checkpoint", "kept", "--checkpoint-every", "4"]
    shot(mpirun(2), "parts", "--steps", "9", *keep)
    assert "give --resume, or remove it" in shot([], "parts", "--steps", "20", *keep, status=1).stderr
    assert "is at step 9, but" in shot([], "parts", "--steps", "8", *keep, "--resume", status=1).stderr
    assert "going on from step 9" in shot([], "parts", "--steps", "20", *keep, "--resume").stderr
    assert shot(mpirun(3), "parts", "--steps", "30", *keep, "--resume").stderr.count("from step 20") == 1
    assert contents("parts") == contents("whole")
    assert len(list(Path("kept").glob("step*"))) == 1


def test_a_kill_during_a_write_leaves_the_last_checkpoint(run, mpirun):
    Path("p.stencil").write_text("field a, b: i64[2D]\nnext a = a + 1\nnext b = b + 2")
    flags = ["stencilc", "run", "p.stencil", "--shape", "1000,1000", "--checkpoint", "kept", "--resume"]
    launcher = subprocess.Popen([*mpirun(2), *flags, "--steps", "100000", "--checkpoint-every", "1"])
    try:
        for _ in range(20_000):
            time.sleep(0.003)
            if not Path("kept/checkpoint.json").exists():
                continue
            ranks = list(
                map(int, Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split())
            )
            for rank in ranks:
                os.kill(rank, signal.SIGSTOP)
            time.sleep(0.05)
            writing = list(Path("kept").glob("*/b.npy.tmp-*"))
            for rank in ranks:
                os.kill(rank, signal.SIGKILL if writing else signal.SIGCONT)
            if writing:
                break
        launcher.wait(60)
    finally:
        launcher.terminate()
    step = json.loads(Path("kept/checkpoint.json").read_text())["step"]
    assert f"from step {step}" in run(*flags, "--steps", step + 2, "--out", "b=b.npy").stderr
    assert (np.load("b.npy") == 2 * step + 4).all()
    assert len(list(Path("kept").glob("step*"))) == 1


@pytest.fixture
def stored(run, root):
    """A checkpoint of format 1: `next u = u + index(0) + 1` on 5 cells, after 3 steps."""
    shutil.copytree(root / "tests" / "formats" / "checkpoint-1", "kept")
    Path("p.stencil").write_text("field u: i32[1D]\nnext u = u + index(0) + 1")
    flags = [
        "stencilc",
        "run",
        "p.stencil",
        "--checkpoint",
        "kept",
        "--resume",
        "--steps",
        "4",
        "--out",
        "u=u.npy",
    ]
    return lambda status, shape="5": run(*flags, "--shape", shape, status=status).stderr


def test_format_1_opens(stored):
    assert "from step 3" in stored(0)
    assert np.load("u.npy").tolist() == [4, 8, 12, 16, 20]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("*/u.npy", lambda data: data[:-1] + b"\1", "u.npy is damaged"),
        ("*/u.npy", lambda data: data[:-8] + data[-4:] + data[-8:-4], "u.npy is damaged"),
        ("*/u.npy", lambda data: data[:-1], "u.npy is cut short"),
        ("*.json", lambda data: b"", "checkpoint.json is damaged"),
        ("*.json", lambda data: data.replace(b'"step": 3', b'"step": 2'), "checkpoint.json is damaged"),
        ("*.json", lambda data: data.replace(b'"format": 1', b'"format": 3'), "from a later stencilc"),
    ],
)
def test_a_damaged_checkpoint_is_refused(stored, name, change, message):
    (path,) = Path("kept").glob(name)
    path.write_bytes(change(path.read_bytes()))
    assert message in stored(1)


def test_a_checkpoint_of_another_grid_is_refused(stored):
    assert "array of shape (5,), but got i32 of shape (6,)" in stored(1, "6")


def test_a_resumed_run_keeps_its_snapshots_steps(run):
    Path("p.stencil").write_text("field u: i32[1D]\nreduce top: max = u\nnext u = u + 1")
    flags = [
        "stencilc",
        "run",
        "p.stencil",
        "--shape",
        "3",
        "--checkpoint",
        "kept",
        "--resume",
        "--out",
        "u=u.npy",
    ]
    run(*flags, "--steps", "3")
    assert run(*flags, "--steps", "13", "--every", "4").stdout == "top = 12\n"
    assert {path.name: np.load(path)[0] for path in Path().glob("u.*.npy")} == {
        f"u.{n:06}.npy": n for n in (4, 8, 12)
    }
    assert "no steps are left" in run(*flags, "--steps", "13", "--until", "top > 0", status=1).stderr


def test_sigterm_leaves_a_checkpoint(run):
    Path("p.stencil").write_text("field u: i64[1D]\nnext u = u + 1")
    flags = [
        "--shape",
        "3",
        "--checkpoint",
        "kept",
        "--out",
        "u=u.npy",
        "--steps",
        str(10**15),
        "--every",
        "100000",
    ]
    with subprocess.Popen(["stencilc", "run", "p.stencil", *flags]) as process:
        while not Path("u.100000.npy").exists() and process.poll() is None:
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == 143
    index = json.loads(Path("kept/checkpoint.json").read_text())
    assert np.load(Path("kept", index["folder"], "u.npy")).tolist() == [index["step"]] * 3
