"""Every public callable has a docstring, and refuses a wrong argument in words of our own."""

import inspect
import itertools
import typing
import warnings

import numpy as np
import pytest

import stencilc as sc

WRONG = [
    object(),
    "wrong",
    "\udcff",
    None,
    2.5,
    2**70,
    -(2**40),
    [object()],
    {3: 4},
    np.ones((2, 2, 2)),
    sc.Constant(1.0),
]
# These keep a call that succeeds from compiling or from tuning.
QUICK = {"target": "reference", "seconds": 0}
TEXT = "field u: f64[2D]; param k = 1; boundary u: wrap; next u = k * u[1,0]"


def objects():
    """An instance of each public class that has methods."""
    u, points = np.ones((4, 4)), np.arange(6.0).reshape(3, 2)
    kernel = sc.compile(TEXT, "reference")
    search = sc.NeighborSearch(points, 1.0, target="reference")
    return [
        *(
            kernel,
            kernel.program,
            kernel.bind(u=u),
            kernel.vjp(1, {"u": u}, "u")[1],
            kernel.program.fields[0],
        ),
        *(
            sc.step,
            sc.Context(),
            sc.Communicator(),
            sc.Decomposition((4, 4)),
            sc.Table(u),
            search,
            search.sum(1),
        ),
        *(sc.Stencil([1, 2], target="reference", runtime_weights=True), sc.SpotFinder(target="reference")),
    ]


def public_callables():
    for module in (sc, sc.arrays, sc.ndimage):
        for name in module.__all__:
            value = getattr(module, name)
            if callable(value) and not isinstance(value, sc.Expr):
                yield f"{module.__name__}.{name}", value
    for instance in objects():
        for name in dir(type(instance)):
            if (name == "__call__" or not name.startswith("_")) and inspect.ismethod(
                getattr(instance, name, None)
            ):
                yield f"{type(instance).__name__}.{name}", getattr(instance, name)


def good_values(label):
    """By the names of parameters, values with which most calls get as far as the bindings."""
    u, (field,) = np.ones((4, 4)), sc.fields("u: f64[2D]")
    series, at = sc.fields("s: f64[2D]")[0], sc.fields("at(2): f64[1D]")[0]
    arrays = dict.fromkeys(["array", "input", "raster", "values", "pixels", "part", "whole", "y"], u)
    numbers = [
        "steps",
        "axis",
        "k",
        "size",
        "sigma",
        "rank",
        "connectivity",
        "iterations",
        "percentile",
        "rows",
    ]
    values = {
        **dict.fromkeys([*numbers, "start", "stop", "step", "h", "distance", "pixel_size", "wavelength"], 1),
        **dict.fromkeys(
            ["field", "item", "target", "cells", "strip", "vector", "fine", "coarse", "x"], field
        ),
        **arrays,
        **dict.fromkeys(["path", "folder", "name", "recipe"], "name"),
        **dict.fromkeys(["shape", "grid", "beam_center"], (4, 4)),
        **dict.fromkeys(["frame", "image"], np.ones((4, 4), np.uint16)),
        **{name: {"u": u} for name in ("arguments", "arrays", "tangents")},
        **dict.fromkeys(["program", "source"], TEXT),
        **dict.fromkeys(["work", "make", "edit", "derivative", "derivative2"], lambda *_: u),
        **dict.fromkeys(["parameters", "inputs"], ()),
        **{
            "series": series,
            "at": at,
            "parts": sc.Decomposition((4, 4)),
            "wrt": "u",
            "op": "sum",
            "dtype": "f64",
        },
        **{
            "weights": np.ones(3) if "1d" in label else u,
            "structure": u,
            "region": np.s_[:, :],
            "method": "rk4",
        },
        **{"positions": np.arange(6.0).reshape(3, 2), "keys": np.ones(3), "indices": np.zeros(1, int)},
        **{"counter": sc.Counter("i"), "declaration": "u: f64[1D]"},
    }
    if label.startswith("Stencil."):
        values |= {"x": u, "weights": [3, 4]}
    if label.startswith("Program."):
        values |= {"field": "u"}
    return values


def calls_of(label, function):
    """Pairs of a parameter's name and a call in which that one is wrong."""
    parameters = [
        each for each in inspect.signature(function).parameters.values() if each.kind != each.VAR_KEYWORD
    ]
    values = good_values(label)
    for culprit, wrong in itertools.product(parameters, WRONG):
        if wrong is culprit.default:
            continue
        positional, keywords = [], {}
        for each in parameters:
            needed = (
                each.default is each.empty
                or each.name in ("arguments", "size")
                or each.kind == each.POSITIONAL_ONLY
            )
            if each is not culprit and each.kind == each.KEYWORD_ONLY and each.name in QUICK:
                keywords[each.name] = QUICK[each.name]
            elif each is culprit or (needed and each.kind != each.VAR_POSITIONAL):
                value = wrong if each is culprit else values.get(each.name, 1)
                in_place = each.kind in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL) or (
                    each.default is each.empty and each.kind != each.KEYWORD_ONLY
                )
                positional.append(value) if in_place else keywords.update({each.name: value})
        yield f"{culprit.name}={wrong!a}", positional, keywords


def is_from_the_bindings(error):
    return any(
        words in str(error)
        for words in ("incompatible function", "bad_cast", "std::", "_core", "() cannot take")
    )


def test_no_public_callable_lets_the_bindings_speak(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    warnings.simplefilter("ignore")
    faults, refused = [], 0
    for label, function in public_callables():
        passes_on = function.__module__.endswith("_others")
        if passes_on or (isinstance(function, type) and issubclass(function, BaseException | dict | str)):
            continue
        for wrong, positional, keywords in calls_of(label, function):
            # These are no mistakes, and would take seconds: a budget, and any value as a truth.
            if wrong == "seconds=2.5" or wrong.startswith("check_indices="):
                continue
            try:
                if isinstance(result := function(*positional, **keywords), sc.Statement):
                    sc.Program(result)
            except sc.Error as error:
                refused += 1
                faults += [f"{label}({wrong}): {error}"] * is_from_the_bindings(error)
            except Exception as error:
                # SciPy's functions fail as SciPy's do. All others give our own errors.
                if is_from_the_bindings(error) or not label.startswith("stencilc.ndimage"):
                    faults.append(f"{label}({wrong}): {error!r}")
    assert not faults, "\n".join(fault[:200] for fault in faults)
    assert refused > 3000


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (
            lambda: sc.compile(TEXT, threads="4"),
            "compile() takes a whole number for 'threads', not the str '4'",
        ),
        (
            lambda: sc.compile(TEXT, context=3),
            "takes a stencilc.Context or None for 'context', not the int 3",
        ),
        (lambda: sc.index(2**40), "for 'axis', not the int 1099511627776, which is out of range"),
        (lambda: sc.arrays.zeros(3, target=0), "zeros() takes a string for 'target', not the int 0"),
        (lambda: sc.Program(sc.over(np.s_[:], sc.forward("z"))), "forward() takes a whole number for 'axis'"),
        (lambda: sc.arrays.sort_by_keys([3, 1, 2]), "such as NumPy's, but its type is list"),
        (lambda: sc.arrays.argsort(3), "such as NumPy's, but its type is int"),
        (lambda: sc.Program(TEXT).reads(0), "Program.reads() takes a string for 'field'"),
        (lambda: sc.compile(TEXT).bind(u=np.ones((2, 2)))(k=2), "takes no arguments; use set"),
        (lambda: sc.compile(TEXT)(np.ones((2, 2)), 2), "arguments go by name, and the program has k, u"),
        (lambda: sc.compile(TEXT).run(steps=2, u=np.ones((2, 2))), "run() takes 'steps' by position"),
        (
            lambda: sc.compile(TEXT).run(2, u=np.ones((2, 2)), threads=2),
            "'threads' is an option of compile()",
        ),
        (lambda: sc.compile(TEXT).explain(until="k > 1"), "'until' is an option of run(), and not"),
        (lambda: sc.compile(TEXT).explain(100, u=np.ones((2, 2))), "if 100 counts steps, write steps=100"),
        (lambda: sc.step ^ 2, "write ** for a power"),
        (
            lambda: sc.save_plot("z.png", np.ones((2, 2), complex)),
            "a picture takes real numbers, not c128; draw",
        ),
        (
            lambda: sc.Stencil([1], mode=sc.Neumann(0)),
            "'mode' takes a name or Constant(value), not the Neumann",
        ),
    ],
)
def test_the_message_names_the_function_and_the_argument(mistake, message):
    with pytest.raises(sc.ArgumentError) as caught:
        mistake()
    assert message in str(caught.value)


def test_a_callbacks_own_error_stays_as_it_is():
    with pytest.raises(TypeError, match="has no len") as caught:
        sc.compile(TEXT, "reference").run(2, u=np.ones((2, 2)), every=1, callback=lambda done: len(done))
    assert not isinstance(caught.value, sc.Error)


def test_a_wrong_argument_within_a_callback_is_not_blamed_on_the_run():
    bound = sc.compile(TEXT, "reference").bind(u=np.ones((2, 2)))
    with pytest.raises(sc.ArgumentError, match="for 'threads', not the str '4'"):
        bound.run(2, every=1, callback=lambda done: sc.compile(TEXT, threads="4"), progress=np.False_)


def test_all_public_names_have_docstrings_and_annotations_that_resolve():
    missing = []
    for label, value in public_callables():
        missing += [label] * (not value.__doc__)
        if inspect.isroutine(value):
            typing.get_type_hints(value)
        for name, member in vars(value).items() if isinstance(value, type) else ():
            if not name.startswith("_") and (isinstance(member, property) or inspect.isfunction(member)):
                missing += [f"{label}.{name}"] * (not member.__doc__)
    assert missing == []
