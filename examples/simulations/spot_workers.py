"""96 workers find the spots in synthetic 16-megapixel detector frames, each on its own stream."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from common import Place, command_line

import stencilc as sc

# A noisy background with a lattice of spots, which each seed shifts.
FRAME = """
    field frame: u16[2D]
    param seed: i64
    let off(axis, pitch) = (index(axis) + 7 * seed + index(1 - axis) // 61 * 9) % pitch - pitch // 2
    let peak = 400 * exp(-(off(0, 47)^2 + off(1, 61)^2) / 1.5)
    frame = u16(3 + 1.7 * normal(seed) + peak)
"""


def search(place: Place, side: int, workers: int, frames: int) -> tuple[Any, list[Any], float]:
    """The first frame, the spots of all, and the frames in a second."""
    make = place.compile(FRAME)
    stock = [place.put(np.zeros((side, side), "u2")) for _ in range(4)]
    for seed, frame in enumerate(stock):
        make(frame=frame, seed=seed)
    gaps = np.broadcast_to(np.arange(side)[:, None] % 550 > 511, (side, side))
    where: dict[str, Any] = {"target": place.target, "context": place.context}
    rings = sc.resolution_mask((side, side), (side / 2, side / 2), 150, 300 / side, 1.0, 1.3, 30, **where)
    finder = sc.SpotFinder(pixel_mask=gaps, resolution_mask=rings, threads=1, **where)

    def work(own: sc.SpotFinder, first: int, stop: int) -> list[Any]:
        return [own(stock[number % len(stock)]) for number in range(first, stop, workers)]

    crew = [finder.worker() for _ in range(workers)]
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(work, crew, range(workers), [workers] * workers))  # Each takes its buffers.
        start = time.perf_counter()
        found = [spots for part in pool.map(work, crew, range(workers), [frames] * workers) for spots in part]
    return place.get(stock[0]), found, frames / (time.perf_counter() - start)


if __name__ == "__main__":
    here, picture = command_line(__doc__, "spots.png")
    first, spots, rate = search(here, 4096, 96, 96 * (20 if here.target == "cuda" else 1))
    counters = sc.default_context().counters()
    print(f"{rate:.0f} frames a second, with {len(spots[0])} spots in the first.")
    print(f"For two masks: {counters.table_hashes} hashes and {counters.table_uploads} uploads.")
    view = np.minimum(first, 30).astype("f4")
    for row, col in zip(
        spots[0]["row"].round().astype(int), spots[0]["col"].round().astype(int), strict=True
    ):
        view[row - 6 : row + 7 : 12, col - 6 : col + 7] = view[row - 6 : row + 7, col - 6 : col + 7 : 12] = (
            np.nan
        )
    sc.save_plot(picture, view[1900:2220, 1888:2208], "grey")
