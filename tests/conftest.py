"""What all the Python tests share. They test the build in STENCILC_BUILD, which is ./build by default."""

import functools
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("STENCILC_BUILD", ROOT / "build"))
sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = os.pathsep.join([str(BUILD / "python"), os.environ.get("PYTHONPATH", "")])
os.environ["PATH"] = os.pathsep.join(
    [str(BUILD / "bin"), os.path.dirname(sys.executable), os.environ["PATH"]]
)
os.environ["STENCILC_CACHE_DIR"] = str(BUILD / "test-cache")
# Short runs would test only the quick plans. Those have tests of their own.
os.environ.setdefault("STENCILC_QUICK_START", "0")


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in the test's own folder, and checks its status. Keywords set or unset variables."""
    monkeypatch.chdir(tmp_path)

    def run_command(*command, status=0, **variables):
        env = {name: str(value) for name, value in {**os.environ, **variables}.items() if value is not None}
        done = subprocess.run(
            list(map(str, command)), env=env, capture_output=True, text=True, errors="replace", timeout=1500
        )
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    return run_command


@pytest.fixture
def python(run):
    """Runs code in a fresh interpreter."""
    return lambda code, **options: run(sys.executable, "-c", textwrap.dedent(code), **options)


@pytest.fixture
def heat(root):
    return root / "examples" / "heat.stencil"


@pytest.fixture
def shim():
    """The variables that put the CPU shim in place of CUDA."""
    return dict.fromkeys(["STENCILC_CUDA_DRIVER", "STENCILC_NVRTC"], BUILD / "lib" / "libcuda_shim.so")


@pytest.fixture
def mpirun(monkeypatch):
    """The start of a command for some ranks of this machine. One that hangs is ended."""
    if not shutil.which("mpirun"):
        pytest.skip("there is no MPI")
    if os.geteuid() == 0:
        monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
        monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
    # Shared memory alone starts faster, and needs no network.
    monkeypatch.setenv("OMPI_MCA_btl", "self,vader")
    monkeypatch.setenv("OMPI_MCA_pml", "ob1")
    # A rank that waits leaves its core to the tests that run beside it.
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")
    return lambda count: ["mpirun", "--oversubscribe", "--timeout", "900", "-n", str(count)]


@pytest.fixture
def gpu():
    import stencilc

    if stencilc.default_context().cuda_devices() == 0:
        pytest.skip("there is no GPU")


@pytest.fixture(scope="session")
def nvrtc():
    command = ["stencilc", "explain", ROOT / "examples" / "heat.stencil", "--target", "cuda:sm_90"]
    if b"needs NVRTC" in subprocess.run(command, capture_output=True).stderr:
        pytest.skip("there is no NVRTC")


@pytest.fixture(scope="session")
def comma_locale(tmp_path_factory):
    """The variables that select a locale with a decimal comma."""
    folder = tmp_path_factory.mktemp("locales")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", folder / "de_DE.UTF-8"], check=True)
    return {"LOCPATH": folder, "LC_ALL": "de_DE.UTF-8"}


class Machine:
    """Somewhere to run, with the way there and back for arrays."""

    def __init__(self, target, context, shim):
        self.target, self.context, self.shim = target, context, shim
        self.options = {"target": target, "context": context}

    def put(self, array):
        import stencilc

        return (
            stencilc.to_device(array, context=self.context)
            if self.target == "cuda"
            else array.copy(order="K")
        )

    @staticmethod
    def get(array):
        return array.to_host() if hasattr(array, "to_host") else array

    def run(self, program, steps=1, schedule="", **arguments):
        """Runs on copies, and returns the arrays and the reductions by name."""
        import stencilc

        arrays = {name: self.put(value) for name, value in arguments.items() if getattr(value, "ndim", 0) > 0}
        kernel = stencilc.compile(program, schedule=schedule, **self.options)
        reductions = kernel.run(steps, **{**arguments, **arrays})
        return SimpleNamespace(**{name: self.get(array) for name, array in arrays.items()}, **reductions)


@functools.cache
def machine_for(target):
    """With no GPU, the shim stands in for one."""
    import stencilc

    context = stencilc.default_context()
    shim = target == "cuda" and context.cuda_devices() == 0
    if shim:
        with pytest.MonkeyPatch.context() as patch:
            for name in ("STENCILC_CUDA_DRIVER", "STENCILC_NVRTC"):
                patch.setenv(name, str(BUILD / "lib" / "libcuda_shim.so"))
            context = stencilc.Context()
            stencilc.compile("field u: f32[1D]; u = 1", "cuda", lazy=False, context=context)
    return Machine(target, context, shim)


TARGETS = [os.environ["STENCILC_TEST_TARGET"]] if "STENCILC_TEST_TARGET" in os.environ else ["cpu", "cuda"]


@pytest.fixture(params=TARGETS)
def machine(request):
    return machine_for(request.param)


@pytest.fixture(params=["reference", *TARGETS])
def any_machine(request):
    return machine_for(request.param)


@pytest.fixture
def cuda():
    return machine_for("cuda")


@pytest.fixture
def interpreter():
    return machine_for("reference")
