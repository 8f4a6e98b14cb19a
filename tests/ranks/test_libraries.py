"""The MPI library is chosen at run time. The other tests of ranks use Open MPI, and these MPICH too."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

PROGRAM = """field u: f64[2D]
boundary u: wrap
reduce total: sum = u
next u = u + laplacian(u) / 8 + index(0) / 100"""
COMMAND = ["stencilc", "run", "p.stencil", "--in", "u=u.npy", "--steps", "9"]
START = f"""
import numpy as np, stencilc as sc
def check(parts):
    kernel, whole = sc.compile({PROGRAM!r}), np.load("u.npy")
    u = parts.part_of(whole).copy()
    assert kernel.run(9, u=u, parts=parts)["total"] == kernel.run(9, u=whole)["total"]
    assert parts.split == (2, 1) and np.array_equal(u, parts.part_of(whole))
"""


@pytest.fixture(autouse=True)
def inputs(run):
    Path("p.stencil").write_text(PROGRAM)
    np.save("u.npy", np.random.default_rng(0).random((31, 20)))


@pytest.fixture
def hydra(monkeypatch):
    """The start of a command for two ranks under MPICH."""
    if not shutil.which("mpirun.mpich"):
        pytest.skip("there is no MPICH")
    monkeypatch.setenv("MPIEXEC_TIMEOUT", "900")
    monkeypatch.setenv("UCX_TLS", "self,sm")
    return ["mpirun.mpich", "-n", "2"]


@pytest.fixture
def launchers(mpirun, hydra):
    return {"openmpi": mpirun(2), "mpich": hydra}


# With a port, Hydra does not say how many ranks there are.
@pytest.mark.parametrize("flags", [[], ["-pmi-port"]])
def test_the_command_has_one_ranks_bits_under_mpich(run, hydra, flags):
    one = run(*COMMAND, "--out", "u=one.npy")
    # MPICH would take what stands before the colon for a kind of file system.
    two = run(*hydra, *flags, *COMMAND, "--out", "u=12:00.npy", "--split", "1,2")
    assert two.stdout == one.stdout and one.stdout.startswith("total = ")
    assert Path("12:00.npy").read_bytes() == Path("one.npy").read_bytes()


def test_an_error_on_one_rank_ends_both_under_mpich(run, hydra):
    shutil.copy("u.npy", "in0.npy")
    done = run(*hydra, "sh", "-c", "stencilc run p.stencil --in u=in$PMI_RANK.npy --out u=v.npy", status=None)
    assert done.returncode != 0
    assert done.stderr.count("cannot read in1.npy: No such file or directory (on rank 1)") == 1


def test_mpi4py_follows_our_choice_and_lends_its_communicators(run, hydra):
    pytest.importorskip("mpi4py")
    code = """
check(sc.Decomposition((31, 20)))
from mpi4py import MPI
assert MPI.get_vendor()[0] == "MPICH"
backwards = MPI.COMM_WORLD.Split(0, -MPI.COMM_WORLD.rank)
parts = sc.Decomposition((31, 20), communicator=backwards)
assert parts.communicator.rank == 1 - MPI.COMM_WORLD.rank
check(parts)
for wrong in (MPI.COMM_NULL, MPI.BYTE):
    try:
        sc.Communicator(wrong)
    except sc.ArgumentError as error:
        print(error)
"""
    # mpi4py's wheel knows MPICH by its usual name, which Debian has changed.
    [library] = Path("/usr/lib").glob("*/libmpich.so.12")
    Path("libmpi.so.12").symlink_to(library)
    done = run(*hydra, sys.executable, "-c", START + code, LD_LIBRARY_PATH=os.getcwd())
    assert done.stdout.count("'comm' takes an mpi4py communicator, not ") == 2
    assert done.stdout.count("the handle does not belong to a communicator") == 2


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_the_library_that_a_program_links_wins(run, root, build, launchers, mpi):
    Path("own.cpp").write_text(
        """
        #include <mpi.h>
        #include <cstdio>
        #include <stencilc/decomposition.hpp>
        int main() {
          MPI_Init(nullptr, nullptr);
          int rank = 0;
          MPI_Comm backwards;
          MPI_Comm_rank(MPI_COMM_WORLD, &rank);
          MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &backwards);
          std::printf("%d,%d,%d\\n", rank, stencilc::Communicator::world().rank(),
                      stencilc::Communicator::from_handle(MPI_Comm_c2f(backwards)).rank());
          MPI_Finalize();
        }"""
    )
    flags = [
        "-std=c++20",
        "-DOMPI_SKIP_MPICXX",
        *(f"-I{root}/{layer}/include" for layer in ("compiler", "runtime")),
    ]
    run(f"mpicxx.{mpi}", *flags, "own.cpp", f"-L{build}/lib", f"-Wl,-rpath,{build}/lib", "-lstencilc")
    done = run(*launchers[mpi], "./a.out", STENCILC_MPI_LIBRARY="none.so")
    assert sorted(done.stdout.split()) == ["0,0,1", "1,1,0"]


@pytest.mark.parametrize(("mpi", "other"), [("openmpi", "libmpich.so.12"), ("mpich", "libmpi.so.40")])
def test_a_launcher_with_the_other_library_runs_no_copies(run, launchers, mpi, other):
    done = run(*launchers[mpi], *COMMAND, "--out", "u=v.npy", status=None, STENCILC_MPI_LIBRARY=other)
    assert done.returncode != 0 and not Path("v.npy").exists()
    assert "the launcher has started 2 ranks, but" in done.stderr and f"{other} sees 1" in done.stderr


def test_nor_does_mpi4py_with_the_other_library(run, launchers):
    pytest.importorskip("mpi4py")
    code = "from mpi4py import MPI; import stencilc; stencilc.Communicator(MPI.COMM_WORLD)"
    done = run(*launchers["mpich"], sys.executable, "-c", code, status=None, MPI4PY_LIBMPI="libmpi.so.40")
    assert done.returncode != 0 and "ToolchainError: the launcher has started 2 ranks" in done.stderr


SRUN_PMI = {"PMI_SIZE": 2, "PMI_RANK": 0}
SRUN_PMIX = {"PMIX_RANK": 0, "PMIX_NAMESPACE": "slurm.pmix.7.0", "SLURM_STEP_NUM_TASKS": 2}


@pytest.mark.parametrize(("srun", "name"), [(SRUN_PMI, "libmpi.so.40"), (SRUN_PMIX, "libmpi.so.12")])
def test_srun_takes_the_library_on_the_users_paths_and_refuses_an_unknown_one(run, srun, name):
    for folder in ("bin", "lib"):
        Path("module", folder).mkdir(parents=True)
    Path("module/bin/mpiexec").touch(0o755)
    Path("other.c").write_text("int PMPI_Initialized;")
    library = Path("module/lib", name).resolve()
    run("cc", "-shared", "other.c", "-o", library)
    for paths in ({"LD_LIBRARY_PATH": library.parent}, {"PATH": f"module/bin:{os.environ['PATH']}"}):
        [line] = run(*COMMAND, status=1, **srun, **paths).stderr.splitlines()
        assert (
            "needs Open MPI 3 or later, or a library with MPICH's interface" in line and str(library) in line
        )


def test_a_missing_library_gets_one_sentence(run):
    [line] = run(*COMMAND, status=1, **SRUN_PMI, STENCILC_MPI_LIBRARY="none.so").stderr.splitlines()
    assert "needs the launcher's MPI library, so set STENCILC_MPI_LIBRARY" in line and "none.so" in line


def test_one_task_needs_no_library(run):
    alone = {**SRUN_PMIX, "SLURM_STEP_NUM_TASKS": 1}
    assert run(*COMMAND, **alone, STENCILC_MPI_LIBRARY="none.so").stdout.startswith("total = ")
