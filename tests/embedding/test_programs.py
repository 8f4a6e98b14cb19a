"""C and Fortran programs, built against the library as their authors would build them."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import stencilc as sc

HERE = Path(__file__).parent
STRICT = ["-Wall", "-Wextra", "-Werror"]
FORTRAN = ["gfortran", "-std=f2018", "-fcheck=all", *STRICT]


@pytest.fixture(scope="module")
def linked(root, build):
    return [f"-I{root}/library/include", f"-L{build}/lib", f"-Wl,-rpath,{build}/lib", "-lstencilc"]


@pytest.fixture(scope="module")
def fortran(root, linked, tmp_path_factory):
    """Builds a program with the module, and returns its path."""
    if not shutil.which("gfortran"):
        pytest.skip("there is no gfortran")
    folder = tmp_path_factory.mktemp("fortran")
    module = root / "library" / "include" / "stencilc" / "stencilc.f90"
    subprocess.run([*FORTRAN, "-c", module], cwd=folder, check=True)
    c_part = module.with_name("stencilc_fortran.c")
    subprocess.run(["gfortran", "-std=c99", *STRICT, "-c", c_part], cwd=folder, check=True)

    def program(source):
        if not (made := folder / source.stem).exists():
            subprocess.run(
                [*FORTRAN, "-O2", source, "stencilc.o", "stencilc_fortran.o", "-o", made, *linked],
                cwd=folder,
                check=True,
            )
        return made

    return program


def numbers_in(text):
    """Each line's numbers, in an order that does not depend on which rank prints first."""
    return sorted([float(each) for each in re.findall(r"\d[\d.E+-]*", line)] for line in text.splitlines())


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_fortran_example_gives_pythons_numbers(ranks, fortran, root, run, request):
    source = root / "examples" / "plate.f90"
    pieces = re.search(r"jacobi = &\n(.*?)\n\n", source.read_text(), re.S)[1]
    u, heater = np.zeros((48, 30), order="F"), np.zeros((48, 30), order="F")
    heater[7:16, 14:19] = 1
    bound = sc.compile("".join(re.findall('"(.*)"', pieces))).bind(u=u, heater=heater, power=2.5)
    wanted = []
    while not wanted or wanted[-1][1] >= 1e-6:
        result = bound.run(500)
        wanted.append([bound.next_step, result["change"]])
    assert len(wanted) > 2
    wanted += [[bound.next_step, result["heat"]], [u[19, 23]]]
    launcher = request.getfixturevalue("mpirun")(ranks) if ranks > 1 else []
    assert numbers_in(run(*launcher, fortran(source)).stdout) == sorted(wanted)


def test_fortran_lends_sections_and_all_types(fortran, run):
    assert run(fortran(HERE / "arrays.f90")).stdout == f"{sc.__version__}\n"


def test_c_takes_its_own_communicator(mpirun, linked, run):
    run("mpicc", "-std=c99", *STRICT, HERE / "ranks.c", *linked)
    assert sorted(run(*mpirun(3), "./a.out").stdout.splitlines()) == [
        "0 of 2: 4 steps, 5 cells and 5 faces from 0, last 36",
        "1 of 2: 4 steps, 4 cells and 5 faces from 5, last 68",
    ]


def guide(root, language):
    page = (root / "docs" / "guides" / "embedding.md").read_text()
    return re.search(rf"^```{language}\n(.*?)^```", page, re.M | re.S)[1]


def test_the_guides_c_program_prints_what_it_says(root, linked, run):
    Path("guide.c").write_text(code := guide(root, "c"))
    run("cc", "-std=c99", "-pedantic", *STRICT, "-Wno-missing-field-initializers", "guide.c", *linked)
    assert run("./a.out").stdout.splitlines()[-1] == re.search(r"/\* It prints: (.*) \*/", code)[1]


def test_the_guides_fortran_program_prints_what_it_says(root, fortran, run):
    Path("guide.f90").write_text(code := guide(root, "fortran"))
    assert (
        run(fortran(Path("guide.f90").resolve())).stdout.strip() == re.search(r"! It prints: (.*)", code)[1]
    )
