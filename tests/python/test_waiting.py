"""Forks and Ctrl-C while other work goes on."""

import signal
import subprocess
import time

import pytest

START = """
import os, signal, threading, time, numpy as np, stencilc as sc
signal.alarm(120)
context = sc.Context(disk_cache=False)
def double():
    u = np.ones((600, 600))
    sc.compile("field u: f64[2D]; u = 2 * u", threads=2, context=context)(u=u)
    return u.min()
def at_the_gate(act):
    def wait():
        while not os.path.exists("gate.reached"):
            time.sleep(0.01)
        act()
    thread = threading.Thread(target=wait)
    thread.start()
    return thread
def open_gate():
    open("gate.open", "w").close()
def in_a_child(work):
    if os.fork() == 0:
        signal.alarm(120)
        os._exit(int(work()))
    print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.fixture
def gated(build):
    """The variables that hold each compilation until there is a file gate.open."""
    return {"STENCILC_CLANG_PLUGIN": str(build / "lib" / "libclang_shim.so"), "SHIM_GATE": "gate"}


def test_a_child_runs_after_another_library_has_used_openmp(python):
    code = """
import ctypes
ctypes.CDLL("libgomp.so.1").GOMP_parallel(ctypes.CDLL(None).getpid, None, 2, 0)
in_a_child(double)
"""
    assert python(START + code).stdout == "2\n"


def test_a_child_runs_the_kernel_that_another_thread_was_compiling(python, gated):
    code = """
threading.Thread(target=double).start()
at_the_gate(lambda: None).join()
os.posix_spawnp("sh", ["sh", "-c", "(sleep 0.2; touch gate.open) &"], os.environ)
os.wait()
in_a_child(double)
"""
    assert python(START + code, **gated).stdout == "2\n"


def test_a_child_derives_the_table_that_another_thread_was_deriving(python):
    code = """
def derive(make):
    return sc.Table.derive("ones", [], [], make).values[0]
def never():
    open("gate.reached", "w").close()
    threading.Event().wait()
threading.Thread(target=derive, args=[never], daemon=True).start()
at_the_gate(lambda: None).join()
in_a_child(lambda: derive(lambda: np.full(3, 2.0)))
"""
    assert python(START + code).stdout == "2\n"


def test_ctrl_c_leaves_a_compilation_and_other_threads_get_the_kernel(python, gated):
    code = """
def ask_too_and_interrupt():
    other.start()
    signal.raise_signal(signal.SIGINT)
other = threading.Thread(target=lambda: print(double()))
at_the_gate(ask_too_and_interrupt)
try:
    double()
except KeyboardInterrupt as interrupt:
    print(interrupt.steps_done)
open_gate()
other.join()
print(double())
"""
    assert python(START + code, **gated).stdout == "0\n2.0\n2.0\n"


def test_signals_reach_the_process_while_nvrtc_compiles(python, nvrtc):
    code = """
caught, going = [], True
def pester():
    while going:
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0.005)
signal.signal(signal.SIGTERM, lambda *_: caught.append(1))
thread = threading.Thread(target=pester)
thread.start()
plan = sc.compile("field u: f32[2D]; next u = laplacian(u)", "cuda:sm_90", context=context).explain()
going = False
thread.join()
print("registers" in plan, len(caught) > 0)
"""
    assert python(START + code).stdout == "True True\n"


def test_the_process_ends_cleanly_beside_a_compilation_that_was_left(python, gated):
    code = """
at_the_gate(lambda: signal.raise_signal(signal.SIGINT))
try:
    double()
except KeyboardInterrupt:
    open_gate()
"""
    assert python(START + code, **gated).stderr == ""


@pytest.mark.parametrize("command", ["run", "tune"])
def test_ctrl_c_ends_a_command_that_is_compiling(tmp_path, monkeypatch, gated, command):
    (tmp_path / "p.stencil").write_text("field u: f32[2D]\nu = 1")
    for name, value in {**gated, "STENCILC_CACHE_DIR": str(tmp_path / "cache")}.items():
        monkeypatch.setenv(name, value)
    with subprocess.Popen(["stencilc", command, "p.stencil", "--shape", "64,64"], cwd=tmp_path) as process:
        try:
            while process.poll() is None and not (tmp_path / "gate.reached").exists():
                time.sleep(0.01)
            process.send_signal(signal.SIGINT)
            assert process.wait(120) in (130, -signal.SIGINT)
        finally:
            process.kill()
