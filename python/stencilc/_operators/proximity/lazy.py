"""Proximity over Dask arrays: one task surveys each chunk, and one solves each."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any

from dask.base import tokenize

from ..._lazy.tasks import chunk_edges, from_tasks
from ..._memory.lending import Loans
from ..._memory.results import device_of, empty_beside
from .query import OUTPUTS, Query, output_views

# With more chunks in reach than this, a task holds none, but computes those that it turns out to need.
MOST_HELD = 25


class _Job:
    """What all tasks share. Dask must not look into it, or each task would depend on the whole raster."""

    def __init__(self, raster: Any, query: Query, wanted: Sequence[str], fetches: bool) -> None:
        self.shape, self.query, self.wanted = raster.shape, query, wanted
        self.raster: Any = raster if fetches else None

    def survey(self, pixels: Any, window: Sequence[int]) -> tuple[int, ...]:
        loans = Loans(self.query.options.context, device_of(pixels), None, [pixels])
        view = loans.view("raster", pixels)
        return tuple(
            self.query.engine(pixels).survey(view, window[0], window[1], self.query.core(loans.stream))
        )

    def solve(self, part: Sequence[int], surveys: Any, held: Sequence[Any]) -> list[Any]:
        """`held` has the pixels of each survey, unless the task is to fetch them."""
        context = self.query.options.context
        own = held[0] if held else self.raster._meta
        loans = Loans(context, device_of(own), None, [own])

        def read(number: int, window: Sequence[int]) -> Any:
            row, col, rows, cols = window
            source, (top, left, _, _) = (held[number], surveys[number]) if held else (self.raster, (0,) * 4)
            pixels = source[row - top : row - top + rows, col - left : col - left + cols]
            pixels = pixels if held else pixels.compute(scheduler="synchronous")
            return Loans(context, device_of(own), loans.stream or None).view("raster", pixels)

        results = [empty_beside(own, part[2:], OUTPUTS[name], context) for name in self.wanted]
        outputs = output_views(loans, dict(zip(self.wanted, results, strict=True)))
        self.query.engine(own).solve(self.shape, part, surveys, read, outputs, self.query.core(loans.stream))
        loans.finish()
        return results


def _survey(job: _Job, *arguments: Any) -> tuple[int, ...]:
    return job.survey(*arguments)


def _solve(job: _Job, *arguments: Any) -> list[Any]:
    return job.solve(*arguments)


def _spans(edges: Sequence[int]) -> list[tuple[int, int]]:
    return [(start, stop - start) for start, stop in itertools.pairwise(edges)]


def search_lazily(raster: Any, query: Query, wanted: Sequence[str]) -> list[Any]:
    edges = chunk_edges("raster", raster)
    Loans(query.options.context).view("raster", raster._meta)
    options = query.core()
    options.check(raster.shape)
    rows, cols = map(_spans, edges)
    windows = {
        (i, j): [row, col, height, width]
        for i, (row, height) in enumerate(rows)
        for j, (col, width) in enumerate(cols)
    }
    whole_rows = [[row, 0, height, raster.shape[1]] for row, height in rows]
    near_rows = [
        [k for k, other in enumerate(whole_rows) if options.within_reach(own, other)] for own in whole_rows
    ]
    reach: dict[tuple[int, int], list[tuple[int, int]]] = {}
    for (i, j), window in windows.items():
        nearby = itertools.product(near_rows[i], range(len(cols)))
        reach[i, j] = [other for other in nearby if options.within_reach(window, windows[other])] or [(i, j)]
        if len(reach[i, j]) > MOST_HELD:
            reach.clear()
            break

    token = tokenize(raster, query[:-1], query.options.target, wanted)
    job, survey, surveys, solve = (
        f"proximity-{part}-{token}" for part in ("job", "survey", "surveys", "solve")
    )
    tasks: dict[Any, Any] = {job: _Job(raster, query, wanted, not reach)}
    if not reach:
        tasks.update(
            {(survey, *at): (_survey, job, (raster.name, *at), window) for at, window in windows.items()}
        )
        tasks[surveys] = (list, [(survey, *at) for at in windows])
    for at, window in windows.items():
        # A chunk at hand needs no survey: all of it may hold targets.
        sources = [windows[other] for other in reach[at]] if reach else surveys
        tasks[(solve, *at)] = (
            _solve,
            job,
            window,
            sources,
            [(raster.name, *other) for other in reach.get(at, ())],
        )

    results = []
    for place, name in enumerate(wanted):
        key = f"{name}-{token}"
        picks = {(key, *at): (operator.getitem, (solve, *at), place) for at in windows}
        meta = raster._meta.astype(OUTPUTS[name])
        results.append(from_tasks(key, {**tasks, **picks}, [raster], raster.chunks, meta))
    return results
