import os
import shutil

import pytest


@pytest.fixture
def mpirun(build, monkeypatch):
    """The start of a command for some ranks of this machine. One that hangs is ended."""
    if not shutil.which("mpirun") or not (build / "lib" / "libstencilc_mpi.so").exists():
        pytest.skip("there is no MPI")
    if os.geteuid() == 0:
        monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
        monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
    # Shared memory alone starts faster, and needs no network.
    monkeypatch.setenv("OMPI_MCA_btl", "self,vader")
    monkeypatch.setenv("OMPI_MCA_pml", "ob1")
    return lambda count: ["mpirun", "--oversubscribe", "--timeout", "900", "-n", str(count)]
