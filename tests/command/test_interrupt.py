"""A run that Ctrl-C stops goes on, as its message says, to the bits of an unbroken one."""

import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import stencilc as sc


def takes_steps(process):
    """The command catches SIGTERM from its first step on."""
    try:
        status = Path(f"/proc/{process}/status").read_text()
    except OSError:
        return False
    caught = int(re.search(r"SigCgt:\s*(\w+)", status)[1], 16)
    return status.startswith("Name:\tstencilc\n") and caught >> (signal.SIGTERM - 1) & 1


def interrupt(command, ranks):
    """Sends Ctrl-C once the steps have begun, and returns the status and the message."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
            while process.poll() is None:
                workers = children.read_text().split() if ranks > 1 else [process.pid]
                if len(workers) == ranks and all(map(takes_steps, workers)):
                    break
                time.sleep(0.002)
            process.send_signal(signal.SIGINT)
            message = process.communicate(timeout=300)[1]
        finally:
            process.kill()
    return process.returncode, message


@pytest.mark.parametrize(("target", "ranks"), [("cpu", 1), ("cpu", 2), ("cuda", 1)])
def test_a_stopped_wave_goes_on_to_the_same_bits(run, root, request, monkeypatch, shim, target, ranks):
    if target == "cuda" and sc.default_context().cuda_devices() == 0:
        for name, value in shim.items():
            monkeypatch.setenv(name, str(value))
    random = np.random.default_rng(0)
    start = random.random((12, 10, 16), "f4")
    np.save("u.npy", start - start.mean())
    np.save("m.npy", 0.05 + random.random(start.shape, "f4") / 20)
    launcher = request.getfixturevalue("mpirun")(ranks) if ranks > 1 else []
    wave = ["stencilc", "run", root / "examples" / "wave.stencil", "--in", "u=u.npy", "--in", "m=m.npy"]
    stopped = [*launcher, *wave, "--target", target, "--threads", "1", "--out", "u=the end.npy"]

    # The run is made longer until the signal comes before its end. mpirun holds that back for a second,
    # but on a busy machine ranks take so long over each step that a short run will do.
    for steps in (4**power for power in range(4, 14)):
        Path("the end.npy").unlink(missing_ok=True)
        command = [*stopped, "--steps", str(steps)]
        status, message = interrupt(command, ranks)
        if "stopped" in message:
            break
    assert status == 130 or (ranks > 1 and status != 0), message
    done, flags = re.search(
        r"stopped after (\d+) of .* run the same command again with (.*)", message
    ).groups()
    assert 0 < int(done) < steps and not Path("the end.npy").exists()
    assert Path(f"the end.{int(done):06}.npy").exists()

    assert f"going on from step {done}" in run(*command, *shlex.split(flags)).stderr
    run(*wave, "--steps", steps, "--threads", 1, "--out", "u=unbroken.npy")
    unbroken = np.load("unbroken.npy")
    assert np.isfinite(unbroken).all() and np.load("the end.npy").tobytes() == unbroken.tobytes()
