"""One to four ranks give the bits of the whole grid."""

import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def variables(machine, shim):
    return {"STENCILC_TEST_TARGET": machine.target, **(shim if machine.shim else {})}


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_each_kind_of_statement(run, mpirun, machine, variables, count):
    if machine.shim and count != 2:
        pytest.skip("there is no GPU")
    every_split = ["all"] if machine.target == "cuda" and not machine.shim else []
    done = run(
        *mpirun(count), sys.executable, HERE / "programs.py", machine.target, *every_split, **variables
    )
    assert done.stdout.count("checked") == count


@pytest.mark.parametrize(("count", "seeds"), [(2, "0:24"), (4, "0:3"), (3, "18:3")])
def test_random_programs(run, mpirun, build, machine, variables, count, seeds):
    if machine.shim and count != 2:
        pytest.skip("there is no GPU")
    done = run(
        *mpirun(count),
        build / "bin" / "test_differential",
        "[ranks]",
        **variables,
        STENCILC_TEST_SEEDS="3:2" if machine.shim else seeds,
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
