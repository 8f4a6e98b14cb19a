"""Machines with other processors, libraries and limits than this one's."""

import numpy as np
import pytest

import stencilc as sc

DOUBLE = """
import numpy as np, stencilc as sc
u = np.ones((800, 800))
bound = sc.compile("field u: f64[2D]; u = 2 * u", threads=8).bind(u=u)
bound.prepare()
"""


def test_fewer_threads_run_where_no_more_can_start(python):
    code = """
import os, resource
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 20), resource.RLIM_INFINITY))
before = len(os.listdir("/proc/self/task"))
bound.run(3)
print(u.min(), u.max(), len(os.listdir("/proc/self/task")) - before < 7)
"""
    assert python(DOUBLE + code).stdout == "8.0 8.0 True\n"


def test_the_default_threads_are_the_cores_that_the_process_was_given(python):
    code = """
import ctypes, os, stencilc as sc
def threads():
    return sc.compile("field u: f64[2D]; u = 2 * u").explain((8000, 8000))
before = threads()
ctypes.CDLL("libgomp.so.1")  # It ties this thread to one core.
print(len(os.sched_getaffinity(0)), threads() == before)
"""
    assert python(code, OMP_PROC_BIND="true", OMP_PLACES="threads", OMP_NUM_THREADS=None).stdout == "1 True\n"


@pytest.mark.parametrize("name", ["athlon-xp", "generic"])
def test_a_processor_of_no_known_model_goes_by_its_features(python, build, name):
    code = DOUBLE + "bound(); print(u.max(), sc.default_context().describe('cpu'))"
    done = python(code, STENCILC_CLANG_PLUGIN=build / "lib" / "libclang_shim.so", SHIM_HOST_CPU=name)
    assert done.stdout.startswith(("2.0 cpu:x86-64", "2.0 cpu:aarch64", "2.0 cpu:neoverse"))


def test_functions_that_an_old_c_library_has_no_vector_form_of(python, run, tmp_path):
    (tmp_path / "empty.c").write_text("")
    run("gcc", "-shared", "empty.c", "-o", "libmvec.so.1")
    code = """
import numpy as np, stencilc as sc
text = "field u, v: f32[2D]; boundary u: constant(0.3); v = tanh(u[0,1]) + atan2(u[1,0], 2) + erf(u)"
u = np.random.default_rng(0).random((9, 37), "f4")
results = []
for options in {"target": "reference"}, {}, {"schedule": "lanes=2,rows=1"}:
    results.append(np.zeros_like(u))
    sc.compile(text, **options)(u=u, v=results[-1])
print(np.allclose(results[0], results[1]), np.array_equal(results[1], results[2]))
"""
    assert python(code, LD_LIBRARY_PATH=tmp_path).stdout == "True True\n"


@pytest.fixture
def with_nvrtcs(python, run, build, tmp_path):
    """Compiles for the shim's sm_90 among NVRTCs of these versions and GPUs, in the order of the search."""

    def attempt(driver, *nvrtcs):
        shim = build / "lib" / "libcuda_shim.so"
        for number, (major, minor, sm) in enumerate(nvrtcs):
            (tmp_path / "version.c").write_text(
                f"int nvrtcVersion(int* a, int* b) {{ *a = {major}; *b = {minor}; return 0; }}"
                f"int nvrtcGetSupportedArchs(int* sm) {{ *sm = {sm}; return 0; }}"
            )
            library = f"libnvrtc.so.{13 - number}"
            run("gcc", "-shared", "version.c", "-Wl,--no-as-needed", shim, "-o", library)
        code = """
import stencilc as sc
context = sc.Context(disk_cache=False, cache_log=True)
sc.compile("field u: f32[1D]; u = 1", "cuda", lazy=False, context=context)
"""
        unset = dict.fromkeys(["STENCILC_NVRTC", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"])
        done = python(
            code, STENCILC_CUDA_DRIVER=shim, SHIM_DRIVER_VERSION=driver, LD_LIBRARY_PATH=tmp_path, **unset
        )
        return done.stderr

    return attempt


@pytest.mark.parametrize(
    ("driver", "first", "chosen"),
    [
        (13000, (13, 0, 90), "13.0"),
        (12040, (13, 0, 90), "12.8"),
        (13000, (13, 0, 100), "12.8"),
        (13000, (12, 0, 90), "12.8"),
    ],
)
def test_an_nvrtc_is_chosen_that_suits_the_driver_and_the_gpu(with_nvrtcs, driver, first, chosen):
    assert f"nvrtc {chosen}," in with_nvrtcs(driver, first, (12, 8, 90))


def test_the_nvrtc_to_install_is_named(python, build):
    shim = build / "lib" / "libcuda_shim.so"
    code = "import stencilc as sc\nsc.compile('field u: f32[1D]; u = 1', '{}', lazy=False)"
    variables = {"STENCILC_CUDA_DRIVER": shim, "STENCILC_NVRTC": shim, "status": 1}
    for target, driver, cause, package in [
        ("cuda", 12040, "driver for CUDA 12", "nvidia-cuda-nvrtc-cu12"),
        ("cuda:sm_70", 99000, "only sm_90", "nvidia-cuda-nvrtc-cu12"),
        ("cuda:sm_120", 99000, "only sm_90", "nvidia-cuda-nvrtc<14"),
    ]:
        message = python(code.format(target), SHIM_DRIVER_VERSION=driver, **variables).stderr
        assert cause in message
        assert package in message


def test_too_many_parameters_for_nvrtc_are_counted(nvrtc):
    with pytest.raises(sc.ArgumentError, match=r"take 4\d{4} bytes, but a GPU allows (32764|4096)"):
        sc.compile("field u: f64[1D]; param w(5000): f64; u = w(7)", "cuda:sm_90", lazy=False)


@pytest.mark.parametrize("shape", [(19, 19, 19), (89, 89)])
def test_weights_beyond_a_gpus_constant_memory(nvrtc, shape):
    random = np.random.default_rng(1)
    weights = random.random(shape)
    program = sc.Stencil(weights).program("f64")
    sc.compile(program, "cuda:sm_90", lazy=False)
    if sc.default_context().cuda_devices() > 0:
        x = random.random([8] * len(shape))
        stencil = sc.Stencil(weights)
        assert np.array_equal(stencil(sc.to_device(x)).to_host(), sc.Stencil(weights, target="reference")(x))
