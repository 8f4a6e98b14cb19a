"""A GPU's run starts on a quick plan, as whole processes see it. The shim delays the best plan on request."""

import pytest

START = """
import os, signal, threading, numpy as np
signal.alarm(120)
def start():
    global sc, bound, kernel, u
    import stencilc as sc
    u = sc.to_device(np.ones((16, 64), "f4"))
    text = "field u: f32[2D]; boundary u: wrap; next u = sum(i in 0..25: u[i // 5 - 2, i % 5 - 2])"
    kernel = sc.compile(text, "cuda")
    bound = kernel.bind(u=u)
    bound()
def report():
    print(u.to_host().max(), sc.default_context().counters().compiles)
"""
FOR_EVER = 10**9


@pytest.fixture
def job(python, run, shim, tmp_path):
    """Runs a process, and returns it with the names of the kernels that the cache then has."""

    def run_job(code, background=None, **variables):
        cache = {"STENCILC_CACHE_DIR": tmp_path / "cache", "STENCILC_QUICK_START": None}
        done = python(START + code, SHIM_IN_BACKGROUND=background, **{**shim, **cache, **variables})
        listed = run("stencilc-cache", "list", **cache).stdout
        quick = listed.count("kernel (quick)")
        done.plans = ["quick"] * quick + ["best"] * (listed.count(" cuda:") - quick)
        return done

    return run_job


def test_a_job_ends_without_its_best_plan_until_it_has_needed_that_twice(job):
    twice = job("start(); bound(); report()", FOR_EVER)
    assert (twice.stdout, twice.plans) == ("625.0 1\n", ["quick"])
    assert twice.stderr.count("note: kernel runs on a quick plan") == 1
    once = job("start(); report()", FOR_EVER)
    assert (once.stdout, once.stderr, once.plans) == ("25.0 0\n", "", ["quick"])
    # Another thread than the one that exits loads the library and starts the compilation.
    again = job("thread = threading.Thread(target=start); thread.start(); thread.join(); bound()", 1000)
    assert again.plans == ["quick", "best"]


def test_with_its_best_plan_in_the_cache_a_job_compiles_no_quick_one(job):
    assert job("start()", STENCILC_QUICK_START=0).plans == ["best"]
    warm = job("start(); bound(); report()")
    assert (warm.stdout, warm.stderr, warm.plans) == ("625.0 0\n", "", ["best"])


def test_prepare_and_explain_wait_for_the_best_plan_in_a_forked_child_too(job):
    code = """
start()
if os.fork() == 0:
    bound.prepare()
    os._exit("cell_at" in bound.source())
print(os.wait()[1], "4 lanes" in bound.explain())
bound()
report()
"""
    # From 3.12, Python itself warns of a fork beside other threads.
    done = job(code, 100, PYTHONWARNINGS="ignore::DeprecationWarning")
    assert done.stdout.startswith("0 True\n625.0") and done.stderr == ""


def test_a_run_goes_on_with_a_warning_if_its_best_plan_fails(job):
    code = """
import warnings
with warnings.catch_warnings(record=True) as caught:
    start()
    while not caught:
        kernel(u=u)
print(caught[0].message)
u = sc.to_device(np.ones((16, 64), "f4"))
kernel(u=u)
report()
"""
    said = job(code, "fail").stdout
    assert said.startswith("kernel stays on a slower plan") and said.endswith("asked to fail\n25.0 1\n")
