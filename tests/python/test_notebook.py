"""Bars, counts of steps, and what objects and `explain` show."""

import pickle
import re
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import stencilc as sc

HEAT = "field u: f64[2D]; param k = 0.1; boundary u: wrap; next u = u + k * laplacian(u)"
COUNTER = "field u: f64[1D]; u += 1; reduce top: max = u"
SHOT = """
field u: f32[2D]; field sources(2), receivers(2): f64[1D]; field wavelet: f32[1D]; field traces: f32[2D]
record(traces, u, at=receivers); next u = laplacian(u); inject(u, wavelet, at=sources)"""


def noise(*shape):
    return np.random.default_rng(0).random(shape)


def words(text):
    return " ".join(text.split())


def test_a_bar_changes_no_bits_and_gives_a_log_whole_lines(machine, capsys):
    kernel = sc.compile(HEAT, **machine.options)
    plain, watched = (machine.put(noise(8, 8)) for _ in range(2))
    kernel.run(20, u=plain, progress=False)
    assert capsys.readouterr().err == ""
    bound = kernel.bind(u=watched)
    kernel.run(1e1, u=watched, progress=True)
    assert bound.run(10, progress=True, every=5, callback=lambda done: None).steps == 10
    assert np.array_equal(machine.get(plain), machine.get(watched))
    log = capsys.readouterr().err
    assert "\r" not in log
    assert log.count("kernel: 100%|##########| 10/10") == 2


def test_a_bar_ends_where_the_run_does(capsys):
    kernel = sc.compile(COUNTER, "reference")
    kernel.run(1e6, u=np.zeros(1), until="top >= 7", progress=True)
    assert re.match(r"kernel until top >= 7: 100%.* 7/7", capsys.readouterr().err.splitlines()[-1])
    kernel.run(10, u=np.zeros(1), every=4, callback=lambda done: False, progress=True)
    assert " 4/10" in capsys.readouterr().err.splitlines()[-1]


def test_a_terminal_gets_one_line_that_is_redrawn(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    sc.compile(COUNTER, "reference").run(3, u=np.zeros(1), progress=True)
    assert re.fullmatch(r"\r[^\n]* 0/3[^\n]*\r[^\n]* 3/3[^\n]*\n", capsys.readouterr().err)


def test_a_gpus_bar_shows_only_finished_steps():
    from stencilc._runtime.progress import Bar

    bar, shown = Bar("queued", 30, lags=True), []
    for queued in (10, 20, 30):
        bar.report(queued)
        shown.append(bar.tqdm.n)
    bar.tqdm.close()
    assert shown == [0, 10, 20]


def test_gradients_count_the_steps_that_they_take_again(capsys):
    kernel, u = sc.compile("field u: f64[1D]; u = u * u / 2 + 0.3", "reference"), noise(64)
    _, pull = kernel.vjp(4e1, {"u": u}, "u", memory=8 * u.nbytes, progress=True)
    gradient = pull(u=u)["u"]
    again = int(re.search(r"takes (\d+) of them again", pull.explain())[1])
    kernel.jvp(40, {"u": u}, {"u": u}, progress=True)
    totals = dict(re.findall(r", (\w+): 100%\S* (\d+)/", capsys.readouterr().err))
    assert again > 0
    assert totals == {"forward": "40", "backward": str(40 + again), "tangents": "40"}
    assert np.array_equal(gradient, kernel.vjp(40, {"u": u}, "u")[1](u=u)["u"])


def test_only_one_rank_draws(mpirun, run):
    code = f"""import numpy as np, stencilc as sc
parts = sc.Decomposition((8, 8))
sc.compile({HEAT!r}).run(3, u=np.ones(parts.part_shape), parts=parts, progress=True)"""
    assert run(*mpirun(2), sys.executable, "-c", code).stderr.count("3/3") == 1


def test_a_parameter_may_be_called_progress(capsys):
    kernel, u = sc.compile("field u: f64[1D]; param progress; u += progress", "reference"), np.zeros(1)
    kernel.run(2, u=u, progress=True)
    assert (u[0], capsys.readouterr().err) == (2, "")
    kernel.run(2, {"progress": 5}, u=u, progress=True)
    assert (u[0], "2/2" in capsys.readouterr().err) == (12, True)


@pytest.mark.parametrize("four", [4.0, np.float32(4), np.int8(4), np.array(4.0)], ids=repr)
def test_whole_floats_count_steps(four):
    kernel, u, seen = sc.compile("field u: f64[1D]; u += step", "reference"), np.zeros(1), []
    assert kernel.run(2 * four, u=u, first_step=four, every=four, callback=seen.append).steps == 8
    assert (u[0], seen) == (sum(range(4, 12)), [4, 8])
    assert "4 steps" in kernel.bind(u=u).explain(four)
    movie, field = sc.Field("movie", rank=2), sc.Field("u", rank=1)
    assert "every=4" in sc.Program(sc.record(movie, field, every=four)).text


@pytest.mark.parametrize("wrong", [2.5, float("nan"), float("inf"), True, np.True_, "3", 1e30], ids=repr)
@pytest.mark.parametrize("name", ["steps", "every", "first_step"])
def test_other_counts_are_refused_by_name(name, wrong):
    bound = sc.compile(COUNTER, "reference").bind(u=np.zeros(1))
    with pytest.raises(
        sc.ArgumentError, match=f"'{name}' takes a whole number.*not {re.escape(repr(wrong))}"
    ):
        bound.run(**{"steps": 1, "every": 1, "until": "top > 5", name: wrong})


def test_the_command_takes_whole_floats(run, tmp_path):
    (tmp_path / "count.stencil").write_text(COUNTER)
    command = ["stencilc", "run", "count.stencil", "--shape=1", "--target=reference"]
    assert run(*command, "--steps=1e2", "--every=2e1", "--until=top > 50").stdout == "top = 60\n"
    for wrong in ("2.5", "nan", "true"):
        assert "--steps takes a whole number" in run(*command, "--steps", wrong, status=2).stderr


def test_printing_compiles_nothing():
    context = sc.Context(disk_cache=False)
    kernel = sc.compile(HEAT + "; state t = 0; t += 1; reduce top: max = u", context=context)
    bound = kernel.bind(u=np.zeros((3, 5)))
    bound.set(k=0.25)
    assert repr(kernel) == "<stencilc.Kernel kernel(u, k, t) for cpu>"
    assert "u field f64[2D] read and written k parameter any float 0.1 by default" in words(str(kernel))
    assert "at step 0" in repr(bound)
    assert "u ndarray of float64, shape (3, 5) k 0.25" in words(str(bound))
    for each in (kernel, kernel.program, bound, sc.Stencil([[1, 2]], context=context)):
        ElementTree.fromstring(each._repr_html_())
    assert context.counters().misses == 0


def test_objects_say_what_they_are():
    u, k = sc.Field("u", "f32", 2, components=9), sc.Param("k", "f32", 2)
    assert repr([u, k]) == "[<stencilc.Field u: f32[2D] components 9>, <stencilc.Param k: f32 = 2>]"
    assert f"{u} {k}" == "u k"
    assert repr(sc.next(u(0), k * u(1)[1, 0])) == "next(u(0), k * u[1,0](1))"
    assert repr(sc.Context(disk_cache=False)) == "stencilc.Context(disk_cache=False)"
    result = sc.compile(COUNTER, "reference").run(9, u=np.zeros(1), until="top > 1")
    assert repr(result) == "RunResult({'top': 2.0}, steps=2, reached=True)"


def test_explain_describes_the_arrays_that_it_is_given(machine):
    kernel = sc.compile(SHOT, **machine.options)
    arrays = {
        "u": np.zeros((12, 10), np.float32, order="F"),
        "sources": np.full((2, 2), 3.0),
        "receivers": np.full((5, 2), 4.0),
        "wavelet": np.zeros(7, np.float32),
        "traces": np.zeros((7, 5), np.float32),
    }
    text = words(kernel.explain({name: machine.put(array) for name, array in arrays.items()}, steps=7))
    assert "u f32 (12, 10) Fortran order at 5 offsets in [-1..1, -1..1], at the receivers" in text
    assert "sources f64 (2, 2) C order as 2 sources no receivers f64 (5, 2) C order as 5 receivers" in text
    assert "traces f32 (7, 5) C order no a row in each step" in text
    assert "assumed" not in text


def test_explain_says_what_it_assumes():
    kernel = sc.compile(SHOT, "reference")
    text = words(kernel.explain((30, 20), steps=1e3))
    assert "No arrays were given" in text
    assert "receivers f64 (8, 2)" in text and "wavelet f32 (1000,)" in text and "traces f32 (1000, 8)" in text
    text = words(kernel.explain(u=np.zeros((9, 16), np.float32)[:, ::2], traces=np.zeros((4, 3), np.float32)))
    assert "No array was given for sources, receivers, wavelet" in text
    assert "u f32 (9, 8) strides (16, 2)" in text and "as 3 receivers" in text
    strip = sc.compile("param n: i32; field u: [1D]; field s: [1D] within [:n]; s = u", "reference")
    assert "The parameter n bounds a region and has no value" in strip.explain(50)
    assert "s f64 (6,)" in words(strip.explain(50, n=6))
    with pytest.raises(sc.ArgumentError, match="'u' is f32, but its array is f64"):
        kernel.explain(u=np.zeros((4, 4)))
    with pytest.raises(sc.ArgumentError, match="give arrays by name"):
        kernel.explain(np.zeros((4, 4)))


def test_the_command_explains_the_files_that_it_is_given(run, tmp_path):
    (tmp_path / "shot.stencil").write_text(SHOT)
    np.save(tmp_path / "u.npy", np.zeros((12, 10), np.float32, order="F"))
    text = words(
        run(
            "stencilc", "explain", "shot.stencil", "--in=u=u.npy", "--size=receivers=5", "--target=reference"
        ).stdout
    )
    assert "No array was given for sources, wavelet, traces" in text
    assert "u f32 (12, 10) Fortran order" in text and "as 5 receivers" in text


def marked(explanation):
    """For each panel of the pictures: its caption, the cells that are read and those that are written."""
    panels = map(ElementTree.fromstring, re.findall("<svg.*?</svg>", explanation._repr_html_()))
    return [(svg[-1].text, svg[0].get("d").count("M"), len(svg.findall("{*}circle"))) for svg in panels]


def test_the_picture_has_the_footprint():
    def picture(text):
        return marked(sc.compile(text, "reference").explain())

    assert picture("field u, v: [1D]; v = u[-1] + u[5000]") == [(None, 2, 0), (None, 0, 1)]
    assert picture(HEAT) == [(None, 5, 1)]
    assert picture("field u: [3D]; next u = laplacian(u, order=4)") == [
        ("axis 0 at -2..-1, 1..2", 1, 0),
        ("axis 0 at 0", 9, 1),
    ]


def test_an_explanation_is_a_string_and_its_html_escapes_names():
    (u,) = sc.fields("é: f64[1D]")
    program = sc.Program(sc.next(u, sc.select(u[1] < u, 1, 0)), "<img>")
    kernel = sc.compile(program, "reference")
    explanation = kernel.explain()
    assert isinstance(explanation, str)
    assert repr(explanation) == explanation.rstrip()
    assert pickle.loads(pickle.dumps(explanation))._repr_html_() == explanation._repr_html_()
    for each in (program, kernel, explanation, kernel.bind({"é": np.zeros(4)})):
        assert "<img>" not in each._repr_html_()
        assert "&lt;img&gt;" in each._repr_html_()


@pytest.mark.parametrize("separable", [False, True])
def test_a_stencil_takes_a_constant_border(separable):
    x, lines = np.arange(12.0).reshape(3, 4), [[1, 2, 4], [1, 3, 5]]
    weights = lines if separable else np.outer(*lines)
    stencil = sc.Stencil(weights, mode=[sc.Constant(1.5), "wrap"], separable=separable, target="reference")
    padded = np.pad(np.pad(x, [(0, 0), (1, 1)], "wrap"), [(1, 1), (0, 0)], constant_values=1.5)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3))
    assert np.array_equal(pickle.loads(pickle.dumps(stencil))(x), (windows * np.outer(*lines)).sum((2, 3)))
    assert np.array_equal(stencil(x.astype(np.uint8)), stencil(x))
    with pytest.raises(sc.ArgumentError, match="not linear"):
        stencil.adjoint(x)


def test_a_real_notebook_shows_bars_tables_and_pictures(root, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    page = (root / "docs" / "guides" / "notebooks.md").read_text()
    cells = map(nbformat.v4.new_code_cell, re.findall(r"^```python\n(.*?)^```", page, re.M | re.S))
    notebook = nbformat.v4.new_notebook(cells=list(cells))
    manager = pytest.importorskip("jupyter_client").KernelManager(transport="ipc", ip=str(tmp_path / "k"))
    nbclient.NotebookClient(notebook, km=manager).execute(cleanup_kc=True)
    outputs = [output for cell in notebook.cells for output in cell.outputs]
    shown = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert "<table" in shown and "<svg" in shown
    assert "100%" in str(outputs)
    assert "Warning" not in str(outputs)
