"""Times seismic shots with their gradient for the medium, beside Deepwave and JAX if they are installed."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import report
from model import survey
from model.job import placed
from model.layers import fresh_shot
from model.with_jax import jax_gradient
from timing import Bench

import stencilc as sc

# JAX has our very equations, so only the roundings of f32 differ, in sums over hundreds of steps.
JAX_TOLERANCE = 1e-3
# Deepwave grades its layer differently, so its traces have other faint echoes.
DEEPWAVE_TOLERANCE = 0.02


class Row(NamedTuple):
    name: str
    seconds: float
    gigabytes: float | None = None


class Meter:
    """The memory that has been taken on a GPU since it was made, which pools keep at its peak."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        if bench.gpu:
            bench.xp.get_default_memory_pool().free_all_blocks()
            self.free = bench.xp.cuda.runtime.memGetInfo()[0]

    def gigabytes(self) -> float | None:
        return (self.free - self.bench.xp.cuda.runtime.memGetInfo()[0]) / 1e9 if self.bench.gpu else None


def on_host(bench: Bench, array: Any) -> Any:
    return array.get() if bench.gpu else array


def compiled(bench: Bench, program: sc.Program) -> sc.Kernel:
    return sc.compile(program, bench.target, tuned=False, flush_subnormals=True)


def our_gradient(
    bench: Bench, kernel: sc.Kernel, arrays: dict[str, Any], memory: int | None
) -> Callable[[], Any]:
    """A function that gives the gradient for `m` of the sum of the squared traces."""
    arguments = placed(bench, arrays) | {"n": survey.LAYER}

    def run() -> Any:
        outputs, pull = kernel.vjp(len(arrays["wavelet"]), arguments, "m", memory=memory)
        return pull(traces=2 * outputs["traces"])["m"]

    return run


def check(peer: str, ours: Any, theirs: Any, tolerance: float) -> None:
    gap = np.linalg.norm(ours.astype("f8") - theirs) / np.linalg.norm(theirs.astype("f8"))
    print(f"{peer}'s gradient differs from stencilc's by {gap:.2g} of its norm", file=sys.stderr)
    if not gap < tolerance:
        sys.exit(f"That is more than {tolerance}")


def with_deepwave(bench: Bench, deepwave: Any, job: survey.Survey, by_m: Any) -> Row:
    torch = sys.modules["torch"]
    model, shots = survey.their_shots(bench, deepwave, job)
    model.requires_grad_()

    def run() -> Any:
        return torch.autograd.grad(shots().square().sum(), model)[0]

    # Its outermost cells also have the gradient of the layer, which repeats them.
    inner = (slice(1, -1),) * by_m.ndim
    medium = by_m[(slice(survey.MARGIN, -survey.MARGIN),) * by_m.ndim]
    by_speed = medium * 2 * job.speed * (survey.DT / survey.SPACING) ** 2
    check("Deepwave", by_speed[inner], run().cpu().numpy()[inner], DEEPWAVE_TOLERANCE)
    row = Row("Deepwave", bench.milliseconds(run) / 1e3)
    if bench.gpu:
        row = row._replace(gigabytes=torch.cuda.max_memory_allocated() / 1e9)
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    return row


def compare(bench: Bench, job: survey.Survey) -> Iterator[Row]:
    program, arrays = survey.our_arrays(job)
    # It runs on copies, so that the gradients start from rest.
    copies = {name: bench.xp.array(array) for name, array in arrays.items()}
    forward = fresh_shot(bench, program, copies, survey.LAYER, schedule="depth=1")
    yield Row("Forward only, one step a pass", bench.milliseconds(forward) / 1e3)
    every_step = len(job.wavelet) * arrays["u"].nbytes
    kernel, found = compiled(bench, program), []
    for name, memory in {
        "With an eighth of the memory for every step": every_step // 8,
        "With the default memory": None,
        "With memory for every step": 2 * every_step,
    }.items():
        meter, run = Meter(bench), our_gradient(bench, kernel, arrays, memory)
        found.append(on_host(bench, run()))
        yield Row(name, bench.milliseconds(run) / 1e3, meter.gigabytes())
        del run
    if not all(np.array_equal(found[0], other) for other in found):
        sys.exit("The memory has changed the gradient")
    Meter(bench)
    if deepwave := bench.peer("deepwave"):
        yield with_deepwave(bench, deepwave, job, found[0])
    if jax := bench.peer("jax"):
        run = jax_gradient(jax, arrays, survey.LAYER)
        check("JAX", found[0], np.asarray(run()), JAX_TOLERANCE)
        yield Row("jax.grad", bench.milliseconds(run) / 1e3)


def long_run(bench: Bench, job: survey.Survey) -> Iterator[Row]:
    """It runs once, so its time includes what is left to compile."""
    program, arrays = survey.our_arrays(job)
    meter, run = Meter(bench), our_gradient(bench, compiled(bench, program), arrays, 11 << 29)
    start = time.perf_counter()
    if not np.isfinite(gradient := on_host(bench, run())).all() or not gradient.any():
        sys.exit("The long run has no gradient")
    yield Row("With 5.5 GiB for the stored states", time.perf_counter() - start, meter.gigabytes())


def main() -> None:
    bench = Bench(__doc__)
    # JAX would otherwise keep most of a GPU for itself.
    os.environ |= {"XLA_PYTHON_CLIENT_ALLOCATOR": "platform", "JAX_PLATFORMS": bench.target}
    jobs = [(job, compare) for job in survey.surveys(bench)]
    if bench.gpu:
        jobs.append((survey.survey_of(bench, (256 - 2 * survey.MARGIN,) * 3, 1, 10_000), long_run))
    rows = [["", "", "Seconds", "GB"], ["---", "---", "--:", "--:"]]
    for job, measure in jobs:
        for i, row in enumerate(measure(bench, job) if bench.wants(job.name) else ()):
            rows.append(
                [job.name * (i == 0), row.name, report.shown(row.seconds), report.shown(row.gigabytes)]
            )
            print(*rows[-1], sep="; ", file=sys.stderr)
    print(f"On {sc.default_context().device_name(bench.target)}:\n")
    print(report.lines(rows), end="")


if __name__ == "__main__":
    main()
