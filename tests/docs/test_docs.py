"""The code in the manual runs, and its links lead somewhere."""

import importlib.util
import re
from pathlib import Path

import pytest

import stencilc as sc

ROOT = Path(__file__).resolve().parents[2]
PAGES = {
    str(page.relative_to(ROOT)): page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
# The code in the other two is fragments, so only their links are checked.
MANUAL = {name: page for name, page in PAGES.items() if name not in ("CHANGELOG.md", "CONTRIBUTING.md")}


def pages_with(language):
    found = {
        name: re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
        for name, page in MANUAL.items()
    }
    return pytest.mark.parametrize(
        "blocks", [pytest.param(own, id=name) for name, own in found.items() if own]
    )


@pages_with("stencil")
def test_programs_compile(blocks):
    for block in blocks:
        assert "cache key" in sc.compile(block).explain()


@pages_with("python")
def test_python_runs_and_prints_what_its_comments_say(blocks, python):
    code = "\n".join(blocks)
    for framework in re.findall(r"^import (torch|jax)$", code, re.M):
        if importlib.util.find_spec(framework) is None:
            pytest.skip(f"{framework} is not installed")
    assert python(code).stdout.splitlines() == re.findall(r"^print\(.*\)  # (.*)", code, re.M)


@pages_with("cpp")
def test_cpp_runs(blocks, run, build):
    lines = ["#include <stencilc/stencilc.hpp>", *"".join(blocks).splitlines()]
    head, body = ([line for line in lines if line.startswith("#include") == side] for side in (True, False))
    Path("page.cpp").write_text("\n".join([*head, "namespace sc = stencilc;", "int main() {", *body, "}"]))
    includes = [f"-I{ROOT / layer / 'include'}" for layer in ("compiler", "runtime", "operators")]
    run("g++", "-std=c++20", *includes, "page.cpp", f"-L{build}/lib", f"-Wl,-rpath,{build}/lib", "-lstencilc")
    assert run("./a.out").stderr == ""


@pages_with("console")
def test_commands_run(blocks, run):
    Path("examples").symlink_to(ROOT / "examples")
    commands = re.findall(r"^\$ (.*)", "".join(blocks), re.M)
    assert commands
    for command in commands:
        run("bash", "-c", command, STENCILC_CACHE_DIR=Path("cache").resolve())


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!http)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", prose):
        titles = re.findall(r"^#+ (.*)", (page.parent / target if target else page).read_text(), re.M)
        assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
