"""Shots in a rough medium, beside Deepwave's if that is installed."""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from timing import Bench

import stencilc as sc

from .job import Row, placed, rates
from .layers import acoustic, fresh_shot

SPACING, DT, LAYER = 10.0, 0.001, 20
MARGIN = LAYER + acoustic.RIM


class Survey(NamedTuple):
    """The places count the medium's cells, without the layer around it."""

    speed: Any
    sources: Any
    receivers: Any
    wavelet: Any

    @property
    def name(self) -> str:
        shots, shape = len(self.sources), " by ".join(map(str, self.speed.shape))
        return f"{shots} shot{'s' * (shots > 1)} of {shape}, {len(self.wavelet)} steps"


def survey_of(bench: Bench, full: tuple[int, ...], shots: int, all_steps: int) -> Survey:
    shape, steps = [max(side // bench.shrink, 24) for side in full], max(all_steps // bench.shrink, 150)
    speed = 2000 + 200 * np.random.default_rng(0).random(shape, "f4")
    sources = np.full((shots, 1, len(shape)), 12)
    sources[:, 0, -1] += np.arange(shots)
    receivers = np.full((min(80, shape[-1]), len(shape)), 5)
    receivers[:, -1] = np.arange(len(receivers))
    return Survey(speed, sources, receivers, acoustic.ricker(np.arange(steps)).astype("f4"))


def surveys(bench: Bench) -> list[Survey]:
    jobs = (
        [((751, 2301), 8, 1000), ((216,) * 3, 1, 400)]
        if bench.gpu
        else [((300, 900), 2, 600), ((100,) * 3, 1, 150)]
    )
    return [survey_of(bench, *job) for job in jobs]


def our_arrays(job: Survey) -> tuple[sc.Program, dict[str, Any]]:
    speed, sources, receivers, wavelet = job
    batch = speed.ndim == 2
    program = sc.Program.load(Path(__file__).with_name("shots.stencil")) if batch else acoustic.STEP
    m = np.pad((speed * DT / SPACING) ** 2, MARGIN, "edge")
    shots = (len(sources),) * batch
    arrays = {
        field.name: np.zeros(field.shape_on(shots + m.shape, n=LAYER), "f4")
        for field in program.fields
        if field.rank == 3
    }
    for letter, size in zip("zx" if batch else "zyx", m.shape, strict=True):
        arrays["a" + letter], arrays["b" + letter] = acoustic.layer_along(size, LAYER)
    arrays |= {
        "m": m,
        "sources": (sources if batch else sources[0]) + float(MARGIN),
        "receivers": receivers + float(MARGIN),
        "wavelet": wavelet,
        "traces": np.zeros((len(wavelet), *shots, len(receivers)), "f4"),
    }
    return program, arrays


def their_shots(bench: Bench, deepwave: Any, job: Survey) -> tuple[Any, Any]:
    """The medium, and a function that returns the traces."""
    speed, sources, receivers, wavelet = job
    torch = sys.modules["torch"]
    torch.set_flush_denormal(True)  # As we do.

    def tensor(array: Any) -> Any:
        return torch.as_tensor(np.ascontiguousarray(array), device=bench.target)

    model = tensor(speed)
    options = {
        # It takes a force with the other sign, and for each unit of area.
        "source_amplitudes": tensor(np.tile(-wavelet / SPACING**2, (len(sources), 1, 1))),
        "source_locations": tensor(sources),
        "receiver_locations": tensor(np.tile(receivers, (len(sources), 1, 1))),
        "accuracy": 8,
        "pml_width": LAYER,
        "pml_freq": 1 / (acoustic.PERIOD * DT),
    }
    return model, lambda: deepwave.scalar(model, SPACING, DT, **options)[-1]


def survey(bench: Bench) -> Iterator[Row]:
    for job in surveys(bench):
        name, shots, steps = job.name, len(job.sources), len(job.wavelet)
        cells = shots * steps * math.prod(side + 2 * LAYER for side in job.speed.shape)
        program, arrays = our_arrays(job)
        ours = fresh_shot(bench, program, placed(bench, arrays), LAYER)
        if not (deepwave := bench.peer("deepwave")):
            yield Row(name, "G cells/s", rates(bench, cells, ours)[0])
            continue
        _, theirs = their_shots(bench, deepwave, job)
        got = np.array(ours().tolist()).reshape(steps, shots, -1)
        expected = theirs().cpu().numpy().transpose(2, 0, 1)
        # The two layers are graded differently, so their faint echoes differ.
        if not (gap := abs(got - expected).max() / abs(expected).max()) < 0.01:
            sys.exit(f"{name}: Deepwave's traces differ from stencilc's by {gap:.2g} of their size")
        own, other = rates(bench, cells, ours, theirs)
        yield Row(name, "G cells/s", own, "Deepwave", other)
