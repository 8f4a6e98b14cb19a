"""Real processes on a real folder, in every state that we can put it in."""

import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest


class Site:
    """A cache folder, and runs that must give the right answer whatever its state."""

    def __init__(self, run, place, faults):
        self.run, self.place, self.folder = run, place, place / "cache"
        self.faults = {"LD_PRELOAD": str(faults), "FAULT_FOLDER": str(self.folder)}
        self.numbers = itertools.count()

    def command(self, factor=2):
        name = self.place / f"job{next(self.numbers)}"
        name.with_suffix(".stencil").write_text(f"field v: f64[1D]\nv = index(0) * {factor}")
        return ["stencilc", "run", f"{name}.stencil", "--shape", "3", "--out", f"{name}.npy"]

    def job(self, factor=2, **variables):
        """Returns the warnings."""
        command = self.command(factor)
        done = self.run(*command, **{"STENCILC_CACHE_DIR": self.folder, **variables})
        assert list(np.load(command[-1])) == [0, factor, 2 * factor]
        return [line for line in done.stderr.splitlines() if line]

    def misses(self, factor=2, **variables):
        return [line for line in self.job(factor, STENCILC_CACHE_LOG=1, **variables) if "cache miss" in line]

    def files(self):
        return sorted(self.folder.iterdir())

    def tool(self, *arguments, **options):
        return self.run("stencilc-cache", "--dir", self.folder, *arguments, **options).stdout


@pytest.fixture
def site(run, tmp_path, build):
    return Site(run, tmp_path, build / "lib" / "libfaults.so")


def test_many_processes_with_equal_pids_on_a_cold_cache(site):
    with ThreadPoolExecutor(32) as pool:
        warnings = list(
            pool.map(lambda i: site.job(2 + i % 3, **site.faults, FAULT_PID=7 + i % 2), range(32))
        )
    assert not any(warnings)
    assert [file.suffix for file in site.files()] == [".kernel"] * 3
    assert site.folder.stat().st_mode & 0o777 == 0o700
    assert site.tool("verify") == "3 checked, 0 damaged\n"


@pytest.mark.parametrize("fault", ["kill", "stop"])
def test_a_writer_is_killed_or_stopped_at_each_step(site, fault):
    for step in itertools.count(1):
        shutil.rmtree(site.folder, ignore_errors=True)
        settings = {"STENCILC_CACHE_DIR": str(site.folder), "FAULT": fault, "FAULT_AT": str(step)}
        with subprocess.Popen(site.command(), env={**os.environ, **site.faults, **settings}) as writer:
            state = os.waitid(os.P_PID, writer.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
            try:
                assert site.job() == []
            finally:
                writer.send_signal(signal.SIGCONT)
        assert writer.returncode == (-signal.SIGKILL if state.si_code == os.CLD_KILLED else 0)
        assert site.tool("verify") == "1 checked, 0 damaged\n"
        if state.si_code == os.CLD_EXITED:
            break
    assert step > 10


@pytest.mark.parametrize(
    ("code", "stays", "warm"),
    [
        (errno.ENOSPC, 0, False),
        (errno.EROFS, 1, False),
        (errno.ESTALE, 0, True),
        (errno.ESTALE, 1, True),
        (errno.EBUSY, 0, True),
        (errno.EBUSY, 1, False),
    ],
)
def test_each_file_call_fails(site, code, stays, warm):
    warned = 0
    for step in itertools.count(1):
        shutil.rmtree(site.folder, ignore_errors=True) if not warm else site.job()
        lines = site.job(**site.faults, FAULT=code, FAULT_AT=step, FAULT_STAYS=stays)
        warnings = [line for line in lines if line != "fault struck"]
        assert len(warnings) <= 1
        assert all(os.strerror(code) in line for line in warnings)
        # Trouble that costs the next run a compile is never silent.
        assert warnings or list(site.folder.glob("*.kernel"))
        assert " 0 damaged" in site.tool("verify")
        warned += len(warnings)
        if not lines:
            break
    assert warned >= 4


def flip(path, other):
    data = bytearray(path.read_bytes())
    data[-100] ^= 4
    path.write_bytes(data)


def replaced(make):
    return lambda path, other: (path.unlink(), make(path))


@pytest.mark.parametrize(
    "damage",
    [
        flip,
        lambda path, other: os.truncate(path, path.stat().st_size // 2),
        lambda path, other: os.truncate(path, 0),
        lambda path, other: path.write_bytes(bytes(path.stat().st_size)),
        lambda path, other: shutil.copy(other, path),
        lambda path, other: path.write_bytes(b"SCKERNEL\x63" + path.read_bytes()[9:]),
        replaced(lambda path: (path / "inner").mkdir(parents=True)),
        replaced(os.mkfifo),
        replaced(lambda path: path.symlink_to("nowhere")),
    ],
)
def test_a_damaged_entry_is_a_miss_and_is_repaired(site, damage):
    site.job(2)
    [entry] = site.files()
    site.job(3)
    [other] = set(site.files()) - {entry}
    damage(entry, other)
    assert len(site.misses()) == 1
    assert site.misses() == []


def test_no_home(site):
    [warning] = site.job(STENCILC_CACHE_DIR=None, HOME=None, XDG_CACHE_HOME=None)
    assert "HOME" in warning


def test_the_default_folders(site):
    site.job(STENCILC_CACHE_DIR=None, HOME=site.place, XDG_CACHE_HOME=None)
    site.job(STENCILC_CACHE_DIR=None, XDG_CACHE_HOME=site.place / "xdg")
    assert {file.parent for file in site.place.rglob("*.kernel")} == {
        site.place / ".cache" / "stencilc",
        site.place / "xdg" / "stencilc",
    }


def test_clearing_and_eviction_under_readers(site):
    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(site.job, 2 + i % 4, STENCILC_CACHE_SIZE="100K") for i in range(24)]
        while not all(job.done() for job in jobs):
            site.tool("clear")
    assert not any(job.result() for job in jobs)


def test_clear_takes_only_entries(site):
    site.job()
    others = [site.folder / name for name in ("notes.txt", "0123.kernel", "z" * 32 + ".kernel")]
    for file in others:
        file.touch()
    assert site.tool("clear").startswith("Removed 1 entry")
    assert site.files() == sorted(others)


@pytest.mark.parametrize("cause", ["is world-writable", "belongs to another user"])
def test_a_folder_that_others_control_is_declined(site, cause):
    site.job()
    stranger = {**site.faults, "FAULT_UID": 54321} if "user" in cause else {}
    site.folder.chmod(0o700 if stranger else 0o777)
    [warning] = site.job(3, **stranger)
    assert cause in warning
    assert len(site.files()) == len(site.misses(**stranger)) == 1
    assert site.misses(**stranger, STENCILC_CACHE_TRUST=1) == []


def test_another_process_in_another_folder_and_locale_compiles_nothing(site, monkeypatch, comma_locale):
    assert len(site.misses(2.5)) == 1
    monkeypatch.chdir("/")
    assert site.misses(2.5, **comma_locale) == []


def test_a_site_cache_is_read_and_never_written(site):
    site.job()
    before = [(file, file.stat().st_mtime_ns) for file in site.files()]
    both = {"STENCILC_SITE_CACHE_DIR": site.folder, "STENCILC_CACHE_DIR": site.place / "own"}
    assert site.misses(2, **both) == []
    assert len(site.misses(3, **both)) == 1
    assert [(file, file.stat().st_mtime_ns) for file in site.files()] == before
    assert len(list((site.place / "own").iterdir())) == 1


def test_warming_for_a_named_target_spares_its_compile(site):
    target = site.tool("target").strip()
    program = site.command()[2]
    assert (
        json.loads(site.tool("--json", "warm", program, "--target", target, "--shape", "3"))["compiled"] == 1
    )
    assert site.misses() == []
    assert site.tool("warm", program, "--target", "cpu:skylake-avx512") == "1 compiled, 0 there already\n"


def test_a_failed_compile_repeats_its_error_and_leaves_nothing(site, nvrtc):
    Path("large.stencil").write_text("field u: f64[1D]\nparam w(5000): f64\nu = w(0) + w(4999)")
    command = ["stencilc", "explain", "large.stencil", "--target", "cuda:sm_90"]
    first, second = (site.run(*command, status=1, STENCILC_CACHE_DIR=site.folder).stderr for _ in range(2))
    assert "a GPU allows" in first
    assert first == second
    assert site.files() == []
