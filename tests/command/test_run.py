import os
import pty
import re
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

U = np.random.default_rng(0).random((20, 37), np.float32)
C = U[1:-1, 1:-1]
HEATED = np.pad(C + np.float32(0.2) * (U[:-2, 1:-1] + U[2:, 1:-1] + U[1:-1, :-2] + U[1:-1, 2:] - 4 * C), 1)


@pytest.fixture
def stencilc(run):
    np.save("a.npy", U)
    Path("count.stencil").write_text("field u: i64[1D]\nnext u = u + step + 1")
    return lambda *arguments, **options: run("stencilc", *arguments, **options)


@pytest.mark.parametrize("target", ["cpu", "reference", "cuda"])
def test_run(stencilc, heat, target, shim):
    flags = f"--in u=a.npy --out v=b.npy --set alpha=0.2 --math exact --target {target}"
    stencilc("run", heat, *flags.split(), **shim)
    assert np.array_equal(np.load("b.npy"), HEATED)


@pytest.mark.parametrize(
    "flags",
    [
        "--indexing linear3d --block 7,2 --grid 5,9 --no-range-check",
        "--indexing block --block 4,8 --no-permute-block --max-registers 32",
        "--indexing flat --device 0 --stream per-thread",
    ],
)
def test_gpu_launch_flags(stencilc, heat, flags, shim):
    flags += " --in a.npy --out b.npy --set alpha=0.2 --math exact --target cuda"
    stencilc("run", heat, *flags.split(), **shim)
    assert np.array_equal(np.load("b.npy"), HEATED)


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--out v=a.npy --shape 4,4", 1, "'u' is read, but has no data"),
        ("--in w=a.npy --out v=a.npy", 1, "fields are u, v"),
        ("--in u=none.npy --out v=a.npy", 1, "cannot read none.npy"),
        ("--in u=a.npy --out v=a.npy --set beta=1", 1, "'beta'"),
        ("--in u=a.npy --out v=a.npy --steps -1", 1, "-1"),
        ("--in u=a.npy --out v=a.npy --target cuda", 1, "there is no GPU"),
        ("--in u=a.npy --out v=none/b.npy", 1, "cannot write none/b.npy"),
        ("--in u=a.npy --out v=a.npy --schedule depth=999", 1, "depth is 999"),
        ("--in u=a.npy --out v=a.npy --set alpha=0,5", 2, "0,5"),
        ("--in u=a.npy --out v=a.npy --target gpu9", 2, "gpu9"),
        ("--fast", 2, "--fast"),
    ],
)
def test_a_failed_run_says_why_and_leaves_the_old_file(stencilc, heat, flags, status, words):
    assert words in stencilc("run", heat, *flags.split(), status=status, STENCILC_CUDA_DRIVER="/none").stderr
    assert np.array_equal(np.load("a.npy"), U)


def test_a_failed_write_leaves_the_input(stencilc, heat, build):
    fault = {
        "LD_PRELOAD": build / "lib" / "libfaults.so",
        "FAULT_FOLDER": Path("a.npy.").resolve(),
        "FAULT": 28,
    }
    for step in range(1, 5):
        done = stencilc("run", heat, "--in", "a.npy", "--out", "a.npy", status=1, FAULT_AT=step, **fault)
        assert "No space left" in done.stderr
        assert np.array_equal(np.load("a.npy"), U)
    assert sorted(os.listdir()) == ["a.000001.checkpoint", "a.npy", "count.stencil"]


def test_steps_and_snapshots(stencilc):
    stencilc("run", "count.stencil", "--shape", 3, "--steps", 10, "--every", 4, "--out", "u=u.npy")
    assert [np.load(f"u{part}.npy")[0] for part in (".000004", ".000008", "")] == [10, 36, 55]
    stencilc(
        "run", "count.stencil", "--in", "u.000008.npy", "--first-step", 8, "--steps", 2, "--out", "v.npy"
    )
    stencilc("run", "count.stencil", "--in", "v.npy", "--steps", 0, "--out", "v.npy")
    assert list(np.load("v.npy")) == [55] * 3


def test_a_terminal_shows_progress_and_ctrl_c_keeps_a_whole_step(stencilc):
    ours, theirs = pty.openpty()
    command = f"stencilc run count.stencil --shape 999 --steps {10**13} --out u=u.npy"
    with subprocess.Popen(command.split(), stderr=theirs) as process:
        shown = b""
        while b"step " not in shown:
            shown += os.read(ours, 999)
        process.send_signal(signal.SIGINT)
        while b"--resume" not in shown:
            shown += os.read(ours, 999)
    assert process.returncode == 130
    done = int(re.search(rb"stopped after (\d+) of", shown)[1])
    assert set(np.load(f"u.{done:06}.npy")) == {done * (done + 1) // 2}
    assert not Path("u.npy").exists()


def test_weights_in_place_of_a_program(stencilc):
    Path("w.txt").write_text("0 1 0\n1 -4 2\n0 1 0\n")
    stencilc(
        "run", "--weights", "w.txt", "--center", "1,1", "--mode", "wrap", "--in", "a.npy", "--out", "b.npy"
    )
    assert np.allclose(np.load("b.npy"), ndimage.correlate(U, np.loadtxt("w.txt"), mode="wrap"), atol=1e-5)
    stencilc("run", "--weights", "w.txt", "--adjoint", "--in", "a.npy", "--out", "b.npy")
    assert np.allclose(np.load("b.npy"), ndimage.convolve(U, np.loadtxt("w.txt"), mode="constant"), atol=1e-5)
    assert "(3, 1)" in stencilc("emit", "--weights", "w.txt", "--center", "3,1", status=1).stderr


def test_the_periodic_copy(stencilc):
    stencilc("run", "--periodic", "all", "--in", "a.npy", "--out", "b.npy")
    assert np.array_equal(np.load("b.npy"), np.pad(C, 1, "wrap"))


def test_every_example_verifies(stencilc, root):
    programs = sorted((root / "examples").glob("*.stencil"))
    assert programs
    for program in programs:
        assert "have the interpreter's bits" in stencilc("verify", program, "--steps", 4).stdout


def test_explain_bench_and_tune(stencilc, heat):
    assert "8 bytes and 7 operations" in stencilc("explain", heat).stdout
    assert re.search(
        r"rate .*\ncopy limit .*\nshare +\d+%", stencilc("bench", heat, "--shape", "64,64").stdout
    )
    own = {"STENCILC_CACHE_DIR": Path("cache").resolve()}
    assert "stored in" in stencilc("tune", heat, "--shape", "64,64", "--seconds", 0.5, **own).stdout
    assert "tuned" in stencilc("explain", heat, "--shape", "64,64", **own).stdout
    assert "tuned" not in stencilc("explain", heat, "--shape", "64,64", "--untuned", **own).stdout


@pytest.mark.parametrize(
    "line",
    [
        "v = " + "(" * 100_000 + "u" + ")" * 100_000,
        "v = " + "-" * 100_000 + "u",
        "v = u" + " + u" * 1_100_000,
        "v = sum(i in 0..9999: sum(j in 0..9999: u[i,j]))",
        "for i in 0..99999999999 { for j in 0..0 { v = u } }",
        "for i in 0..9999 { v = v + i }",
        "let a0 = u\n"
        + "".join(f"let a{i + 1} = a{i}[{3 ** (i % 9)},{i}] + a{i}\n" for i in range(60))
        + "v = a60",
        "v = laplacian(u, order=1000000)",
        "v = u * 9^9^9^9",
        "field w(9999,9999): f32[2D]\nv = u",
        "field w: f32[9D]\nv = u",
        "field " + ",".join(f"w{i}" for i in range(1999)) + ": f32[2D]\nv = u",
    ],
    ids=lambda line: line[:30],
)
def test_a_program_past_a_limit_is_refused_in_little_time_and_memory(stencilc, line):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    Path("big.stencil").write_text(f"field u, v: f32[2D]\n{line}\n")
    done = subprocess.run(
        ["stencilc", "emit", "big.stencil"], preexec_fn=limit, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert re.search("limit|more than|too large|from 1", done.stderr)


def test_an_array_too_large_is_refused(stencilc):
    for shape in (10**15, 2**62):
        done = stencilc("run", "count.stencil", "--shape", shape, "--out", "u.npy", status=1)
        assert "bytes" in done.stderr


def test_strips_profiles_and_movies_get_their_shapes(run):
    Path("p.stencil").write_text("""
        param n: i32 = 2
        field u: f32[2D]; field s: f32[2D] within [-n:, :]; field w: f32[1D] along 1; field movie: f32[3D]
        s += u * w
        record(movie, s, every=2)""")
    u, w = np.arange(20, dtype="f4").reshape(4, 5), np.arange(5, dtype="f4")
    np.save("u.npy", u)
    np.save("w.npy", w)
    inputs = ["--in=w=w.npy", "--in=u=u.npy", "--set=n=3", "--size=movie=2,4,5", "--steps=3"]
    run("stencilc", "run", "p.stencil", *inputs, "--out=s=s.npy", "--out=movie=movie.npy")
    assert np.array_equal(np.load("s.npy"), 3 * (u * w)[1:])
    assert np.array_equal(np.load("movie.npy")[0, 1:], (u * w)[1:])
    run("stencilc", "verify", "p.stencil", "--shape=6,9", "--size=movie=9,6,9")
    assert re.search(r"s +f32 +\(2, 9\)", run("stencilc", "explain", "p.stencil", "--shape=6,9").stdout)
