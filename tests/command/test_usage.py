"""A mistyped command line gets one line that names the mistake."""

from pathlib import Path

import numpy as np
import pytest

RUN = "stencilc run p.stencil --target reference --in u=u.npy --out v=v.npy"


@pytest.fixture(autouse=True)
def files(run):
    Path("p.stencil").write_text(
        "field u, v: f64[1D]; param w(2); param on: bool = 0; v = select(on, u, w(1))"
    )
    np.save("u.npy", np.ones(3))


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("stencilc", 2, "give a command; the commands are run, emit,"),
        ("stencilc p.stencil", 2, "there is no command 'p.stencil'"),
        (f"{RUN} --step 3", 2, "there is no flag --step; 'stencilc run --help' lists them"),
        (f"{RUN} --shape 3 4", 2, "'4' belongs to no flag"),
        (f"{RUN} --steps 3 --steps 4", 2, "--steps may be given only once"),
        (f"{RUN} --steps", 2, "--steps needs a value"),
        (f"{RUN} --every 0", 2, "--every takes a number of at least 1, not '0'"),
        (f"{RUN} --threads two", 2, "--threads takes a whole number"),
        (f"{RUN} --threads 1e10", 2, "--threads takes a number of at most 2147483647"),
        (f"{RUN} --bits 12", 2, "--bits takes one of 8, 16, not '12'"),
        (f"{RUN} --range a,b", 2, "--range takes a number, not 'a'"),
        (f"{RUN} --range 1", 2, "--range takes two different finite numbers"),
        (f"{RUN} --in u.npy", 2, "--in names 'u' twice"),
        (f"{RUN} --size v=3 --size v=4", 2, "--size names 'v' twice"),
        (f"{RUN} --size u=4", 1, "--size is (4,), but the array for 'u' has shape (3,)"),
        (f"{RUN} --set u=1", 2, "'u' is a field, so give its values with --in"),
        (f"{RUN} --set w=1,2", 2, "'w' is a table, so --set takes a .npy file"),
        (f"{RUN} --set on=1,w=w.npy", 2, "give 'w' a --set of its own"),
        ("stencilc-cache list --dir a --dir b", 2, "--dir may be given only once"),
        ("stencilc-cache list --sort age", 2, "--sort takes one of used, name,"),
    ],
    ids=lambda value: value.removeprefix(RUN) if isinstance(value, str) else "",
)
def test_the_message_names_the_mistake(run, command, status, words):
    [line] = run(*command.split(), status=status).stderr.splitlines()
    assert line.startswith(f"{command.split()[0]}: error: ") and words in line


def test_values_as_python_and_windows_spell_them(run):
    with open("W.NPY", "wb") as file:
        np.save(file, [2.0, 5])
    for on, wanted in (("True", 1), ("False", 5)):
        run(*RUN.split(), "--set", "w=W.NPY", "--set", f"on={on}")
        assert list(np.load("v.npy")) == [wanted] * 3
