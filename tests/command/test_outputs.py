"""A command destroys no file but the outputs that it names, and those all together."""

from pathlib import Path

import numpy as np
import pytest

import stencilc as sc

RUN = "run p.stencil --target reference --set w=w.npy --in u=u.000004.npy --in m=m.png"


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.fixture
def stencilc(run):
    Path("p.stencil").write_text("field u, v, m: f64[2D]\nparam w(2)\nv = u + w(0) * m\nnext u = u + 1")
    Path("link.npy").symlink_to("p.stencil")
    Path("w.txt").write_text("1 2 1")
    np.save("u.000004.npy", np.full((2, 3), 280.0))
    np.save("w.npy", np.ones(2))
    sc.save_png("m.png", np.zeros((2, 3)))
    return lambda words, **options: run("stencilc", *words.split(), **options)


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        (f"{RUN} --out u=p.stencil", 2, "would replace the program p.stencil"),
        (f"{RUN} --out u=link.npy", 2, "would replace the program p.stencil"),
        (f"{RUN} --out u=w.npy", 2, "would replace the file of --set w=w.npy"),
        (f"{RUN} --out u=o.npy --out v=./o.npy", 2, "would replace the file of --out u=o.npy"),
        (f"{RUN} --out m=o.png --plot v=./o.png", 2, "would replace the file of --out m=o.png"),
        (f"{RUN} --plot v=m.png", 2, "would replace the file of --in m=m.png"),
        (f"{RUN} --out u=u.npy --steps 6 --every 2", 2, "u.000004.npy would replace the file of --in"),
        (f"{RUN} --out u=o.npy --out v=o.000002.npy --steps 3 --every 2", 2, "replace the file of --out v"),
        ("emit p.stencil -o ./p.stencil", 2, "would replace the program"),
        ("emit --weights w.txt -o w.txt", 2, "would replace the file of --weights"),
        *((f"{RUN} --out v=o.{kind}", 1, ".npy or .png or .vti") for kind in ("csv", "tif", "vtk", "npz")),
        (f"{RUN} --plot v=o.jpg", 1, "the format .jpg is not supported here; end its name in .png"),
        (f"{RUN} --out v=o.vti --spacing 1 --spacing 2", 2, "--spacing may be given only once"),
        (f"{RUN} --plot v=o.png --range 0,1 --range 2,3", 2, "--range may be given only once"),
        (f"{RUN} --out v=o.npy --shape 4 --shape 5", 2, "--shape may be given only once"),
        (f"{RUN} --out u=o.npy,v=p.npy", 2, "give 'v' a --out of its own"),
        (f"{RUN} --plot u=o.png,v=p.png", 2, "give 'v' a --plot of its own"),
        (f"{RUN} --out v=o.vti --spacing 0,1 --steps 1e15", 2, "--spacing takes positive finite numbers"),
        (f"{RUN} --out u=u.000004.npy --out v=v.png", 1, "from 280 to 280; scale or clip them, or draw"),
    ],
    ids=lambda value: value.removeprefix(RUN) if isinstance(value, str) else "",
)
def test_a_refused_command_changes_no_file(stencilc, command, status, words):
    before = files()
    assert words in stencilc(command, status=status).stderr
    assert files() == before


def test_names_that_do_not_clash(stencilc):
    stencilc(f"{RUN} --out u=u.npy --first-step 4 --steps 2 --every 2 --out v=o.vti --out m=./o.vti")
    assert np.load("u.000004.npy")[0, 0] == 280 and np.load("u.000006.npy")[0, 0] == 282
    assert Path("o.vti").read_bytes().count(b"<DataArray") == 2


def test_a_full_disk_under_the_second_output_leaves_the_first(stencilc, build):
    before = files()
    fault = {"LD_PRELOAD": build / "lib" / "libfaults.so", "FAULT_FOLDER": "v.npy.", "FAULT": 28}
    for call in range(1, 5):
        done = stencilc(f"{RUN} --out u=u.000004.npy --out v=v.npy", status=1, FAULT_AT=call, **fault)
        assert "cannot write v.npy: No space left" in done.stderr and files() == before


def flags_in(done):
    return done.stderr.rsplit(" again with ", 1)[1]


@pytest.fixture
def count(run):
    Path("p.stencil").write_text("field u: f64[2D]; reduce top: max = u; next u = u + 0.25")
    Path("out").mkdir()
    command = "run p.stencil --target reference --shape 2,3 --steps 9"
    return lambda words, **options: run("stencilc", *f"{command} {words}".split(), **options)


@pytest.mark.parametrize(("until", "steps"), [("", 9), ("--until top>1", 6)])
def test_a_refused_picture_loses_no_steps(count, until, steps):
    done = count(f"{until} --out u=out/u.png", status=1)
    assert done.stdout == f"top = {(steps - 1) / 4:g}\n"
    assert f"from step {steps}" in count(f"{until} --out u=out/u.npy {flags_in(done)}").stderr
    assert np.all(np.load("out/u.npy") == steps / 4)


def test_a_rescued_run_does_not_go_on_from_another_start(count):
    np.save("u.npy", np.zeros((2, 3)))
    done = count("--in u=u.npy --out u=out/u.png", status=1)
    np.save("u.npy", np.ones((2, 3)))
    again = count(f"--in u=u.npy --out u=out/u.npy {flags_in(done)}", status=1)
    assert "the initial condition 'u' has other values" in again.stderr


def test_a_snapshot_that_fails_is_written_when_the_run_goes_on(count):
    done = count("--every 3 --out u=u.png", status=1)
    assert "from step 6" in count(f"--every 3 --out u=u.npy {flags_in(done)}").stderr
    written = {path.name: np.load(path)[0, 0] for path in Path().glob("u*.npy")}
    assert written == {"u.000006.npy": 1.5, "u.000009.npy": 2.25, "u.npy": 2.25}


def test_a_full_disk_loses_no_steps_while_there_is_another(count, build):
    full = {"LD_PRELOAD": build / "lib" / "libfaults.so", "FAULT": 28, "FAULT_AT": 1, "FAULT_STAYS": 1}
    done = count("--out u=out/u.npy", status=1, FAULT_FOLDER="out/", **full)
    assert not list(Path("out").iterdir())
    assert "from step 9" in count(f"--out u=out/u.npy {flags_in(done)}").stderr
    assert np.all(np.load("out/u.npy") == 2.25)

    count("--out u=u.npy --checkpoint out/kept", status=1, FAULT_FOLDER="out/kept/step", **full)
    assert np.all(np.load("u.npy") == 2.25)

    errors = count("--out u=v.png", status=1, FAULT_FOLDER="v.000009", **full).stderr
    assert errors.index("scale or clip") < errors.index("no checkpoint is saved") and "again" not in errors
