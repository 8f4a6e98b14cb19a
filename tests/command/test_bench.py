import re
import sys
from pathlib import Path
from xml.etree import ElementTree


def test_the_benchmark_gives_a_rate(run):
    assert re.search(r"small heat2d f32 *\t *[\d.]+\t", run("stencilc-bench", "--filter", "small.*2$").stdout)


def test_the_comparison_checks_its_peers_and_writes_a_table_and_a_chart(run, root):
    flags = ["--shrink=64", "--rounds=1", "--filter=heat2d f32|separable", "--peers=scipy|numba", "--out=."]
    run(sys.executable, root / "tools" / "compare" / "compare.py", *flags)
    assert "| filter 17, separable |" in Path("peers-cpu.md").read_text()
    assert "scipy" in "".join(ElementTree.parse("peers-cpu.svg").getroot().itertext())


def test_the_benchmarks_of_whole_jobs_give_tables(run, root):
    cases = {"irregular": "euclidean, 10%", "simulations": "D3Q19", "particles": "lists, 1M, even"}
    cases["filters"] = "large: median, size 3, u8"
    for script, case in cases.items():
        flags = ["--shrink=8", f"--filter={case}", "--peers=scipy"]
        assert f"| {case}" in run(sys.executable, root / "tools" / "compare" / f"{script}.py", *flags).stdout


def test_small_work_agrees_with_pystencils(run, root):
    table = run(sys.executable, root / "tools" / "compare" / "small.py", "--rounds=1", "--filter=26").stdout
    assert re.search(r"^\| A block of 26.* \d+\.\d\d \|$", table, re.MULTILINE)


def test_the_benchmark_of_models_gives_ratios(run, root):
    flags = ["--shrink=32", "--filter=wall|cg", "--peers=none"]
    table = run(sys.executable, root / "tools" / "compare" / "models.py", *flags).stdout
    for row in ("A wall from an array", "A CG iteration"):
        assert re.search(rf"^\| {row}.* \d+\.\d\d \|$", table, re.MULTILINE)


def test_the_benchmark_of_the_textbooks_forms_gives_ratios(run, root):
    flags = ["--shrink=32", "--filter=^clock|advection", "--peers=none"]
    table = run(sys.executable, root / "tools" / "compare" / "textbook.py", *flags).stdout
    assert re.search(r"^\| Heat with a source.* \d+\.\d\d \|$", table, re.MULTILINE)
    assert "| Vertical advection" in table


def test_the_benchmark_of_gradients_gives_a_table(run, root):
    flags = ["--shrink=32", "--filter=2 shots", "--peers=none"]
    table = run(sys.executable, root / "tools" / "compare" / "gradients.py", *flags).stdout
    assert re.search(r"\| With memory for every step \| \d", table)


def test_whole_solvers_agree_with_their_plain_loops(run, root):
    flags = ["--small", "--rounds=1", "--peers=none", "red_black", "cahn_hilliard"]
    table = run(sys.executable, root / "tools" / "compare" / "solvers.py", *flags).stdout
    for row in ("red_black", "cahn_hilliard", "Geometric mean", "Geometric mean of the extras"):
        assert re.search(rf"^\| {row} \|.* \d+\.\d\d \|", table, re.MULTILINE)
