"""One to four ranks give the bits of the whole grid. Each compiles for itself, so most cases take two."""

import os
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
LONG = "STENCILC_TEST_LONG" in os.environ
IN_PASSES = "a shot in passes, with a layer and a movie"
LEVELS = "three time levels inside ghost layers"
SEAMS = "points across the seams, and a next that goes on"
THIN = "parts thinner than the halo, and ranks with no cells"
TORUS = "red and black around a torus"


@pytest.fixture
def variables(machine, shim):
    return {"STENCILC_TEST_TARGET": machine.target, **(shim if machine.shim else {})}


@pytest.fixture
def check(run, mpirun, machine, variables):
    def start(count, *arguments, **more):
        command = [sys.executable, HERE / "programs.py", machine.target, *arguments]
        assert run(*mpirun(count), *command, **variables, **more).stdout.count("checked") == count

    return start


@pytest.mark.parametrize("count", [2, 1, 3, 4])
def test_each_kind_of_statement(check, machine, count):
    if machine.target == "cuda" and not machine.shim:
        splits = [(rows, count // rows) for rows in range(1, count + 1) if count % rows == 0]
        return check(count, *(word for split in splits for word in ("--split", *split)))
    if count != 2 and (machine.shim or not LONG):
        pytest.skip("there is no GPU" if machine.shim else "it needs STENCILC_TEST_LONG")
    check(count, *([IN_PASSES, "reductions that are read", SEAMS] if machine.shim and not LONG else []))


@pytest.mark.parametrize("machine", ["cpu"], indirect=True)
def test_corners_and_ranks_between_others(check):
    check(4, TORUS, SEAMS, THIN, "--split", 2, 2, "--steps", 8)
    check(4, LEVELS, THIN, "--split", 4, 1)


@pytest.mark.parametrize("machine", ["cpu"], indirect=True)
@pytest.mark.parametrize("count", [2, 4] if LONG else [2])
def test_long_runs_of_parts_that_are_too_large_to_copy(check, count):
    check(count, *([] if LONG else [IN_PASSES, LEVELS, TORUS]), "--steps", 8, STENCILC_MPI_COPY_SIZE=0)


@pytest.mark.parametrize(
    ("count", "seeds", "copied"),
    [(2, "0:24", "1G"), (2, "0:6", "0"), (4, "0:3", "1G"), (3, "18:3", "1G")]
    if LONG
    else [(2, "0:9", "1G"), (2, "18:3", "1G")],
)
def test_random_programs(run, mpirun, build, machine, variables, count, seeds, copied):
    if machine.shim and (not LONG or seeds != "0:24"):
        pytest.skip("there is no GPU")
    done = run(
        *mpirun(count),
        build / "bin" / "test_differential",
        "[ranks]",
        **variables,
        STENCILC_TEST_SEEDS="3:2" if machine.shim else seeds,
        STENCILC_MPI_COPY_SIZE=copied,
    )
    assert done.stdout.count("All tests passed") == count


def test_messages_straight_from_device_memory(run, mpirun, shim):
    """The shim's device memory is the host's, so any MPI can stand in for one that knows CUDA."""
    Path("p.stencil").write_text(
        "field u: f32[2D]\nboundary u: wrap\nnext u = u[1,1] / 2 + index(0) * index(1)"
    )
    flags = ["stencilc", "run", "p.stencil", "--shape", "9,8", "--steps", "3"]
    run(*flags, "--out", "u=one.npy")
    run(*mpirun(2), *flags, "--out", "u=two.npy", "--target", "cuda", STENCILC_MPI_CUDA=1, **shim)
    assert Path("one.npy").read_bytes() == Path("two.npy").read_bytes()
