"""The equations of shots.stencil and acoustic.stencil in JAX, and their gradient over a checkpointed scan."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

FIRST = (1 / 280, -4 / 105, 1 / 5, -4 / 5, 0, 4 / 5, -1 / 5, 4 / 105, -1 / 280)
SECOND = (-1 / 560, 8 / 315, -1 / 5, 8 / 5, -205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560)
RIM = len(FIRST) // 2


def jax_gradient(jax: Any, arrays: dict[str, Any], layer: int) -> Callable[[], Any]:
    """A function for the gradient by `m` of the sum of the squared traces. The points lie on cells."""
    jnp = jax.numpy
    rank = arrays["m"].ndim
    shape = tuple(side - 2 * RIM for side in arrays["m"].shape)
    sources = arrays["sources"].reshape(-1, rank).astype(int) - RIM
    receivers = arrays["receivers"].astype(int) - RIM
    shots, steps = len(sources), len(arrays["wavelet"])
    # The first axis counts shots. Each wall has its axis, and its first cell along that.
    walls = [(axis, start) for axis in range(1, rank + 1) for start in (0, shape[axis - 1] - layer)]

    def cut(values: Any, axis: int, start: int, count: int) -> Any:
        """Cells beyond the ends are 0."""
        widths = [(0, 0, 0)] * values.ndim
        widths[axis] = (-start, start + count - values.shape[axis], 0)
        return jax.lax.pad(values, np.float32(0), widths)

    def diff(weights: tuple[float, ...], values: Any, axis: int, start: int, count: int) -> Any:
        near = cut(values, axis, start - RIM, count + 2 * RIM)
        return sum(
            w * jax.lax.slice_in_dim(near, k, k + count, axis=axis) for k, w in enumerate(weights) if w
        )

    def profile(kind: str, axis: int, start: int) -> Any:
        whole = arrays[kind + ("zx" if rank == 2 else "zyx")[axis - 1]]
        return whole[RIM + start :][:layer].reshape(-1, *(1,) * (rank - axis))

    def loss(whole: Any) -> Any:
        m = whole[(slice(RIM, -RIM),) * rank]

        def step(state: Any, sample: Any) -> Any:
            u, old, before = state
            total = sum(diff(SECOND, u, axis, 0, u.shape[axis]) for axis in range(1, rank + 1))
            after = []
            for (axis, start), (p, q) in zip(walls, before, strict=True):
                a, b = profile("a", axis, start), profile("b", axis, start)
                new_p = b * p + a * diff(FIRST, u, axis, start, layer)
                slope = diff(FIRST, new_p, axis, -RIM, layer + 2 * RIM)
                new_q = b * q + a * (diff(SECOND, u, axis, start, layer) + cut(slope, axis, RIM, layer))
                added = slope + cut(new_q, axis, -RIM, layer + 2 * RIM)
                total = total + cut(added, axis, RIM - start, u.shape[axis])
                after.append((new_p, new_q))
            new = (
                (2 * u - old + m * total).at[(np.arange(shots), *sources.T)].add(sample * m[tuple(sources.T)])
            )
            return (new, u, after), u[(slice(None), *receivers.T)]

        rest = jnp.zeros((shots, *shape), "f4")
        strips = [(cut(rest, axis, start, layer),) * 2 for axis, start in walls]
        segments = max(count for count in range(1, math.isqrt(steps) + 1) if steps % count == 0)
        segment = jax.checkpoint(lambda state, samples: jax.lax.scan(step, state, samples))
        _, traces = jax.lax.scan(segment, (rest, rest, strips), arrays["wavelet"].reshape(segments, -1))
        return (traces**2).sum()

    gradient, medium = jax.jit(jax.grad(loss)), jnp.asarray(arrays["m"])
    return lambda: gradient(medium).block_until_ready()
