"""Times proximity and spot finding beside the installed peers, and checks that they agree."""

import resource
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from timing import Bench

import stencilc as sc

SCAN = """
    field nearest: f64[2D]; field lon, lat, target_lon, target_lat, target_cos: f64[1D]
    each i, j in nearest {
      var best: f64 = inf
      let weight = cos(lat.at(i))
      for t in 0..target_lon.extent(0) {
        let across = weight * target_cos.at(t) * sin((target_lon.at(t) - lon.at(j)) / 2)^2
        best = min(best, sin((target_lat.at(t) - lat.at(i)) / 2)^2 + across)
      }
      nearest = 2 * 6378137 * asin(sqrt(best))
    }"""


def layouts(side: int) -> dict[str, Callable[[], Any]]:
    random = np.random.default_rng(0)
    rows, cols = np.ogrid[:side, :side]

    def scattered(share: float) -> Any:
        return random.permutation(np.arange(side**2) < max(share * side**2, 1)).reshape(side, side)

    return {
        "10 targets": partial(scattered, 10 / side**2),
        "0.1%": partial(scattered, 0.001),
        "10%": partial(scattered, 0.1),
        "a far corner": lambda: rows + cols == 0,
        "the left edge": lambda: (cols == 0) & (rows >= 0),
        "a diagonal": lambda: rows == cols,
        "a steep line": lambda: rows // 16 == cols,
        "a circle": lambda: abs(np.hypot(rows - side / 2, cols - side / 2) - side / 2.1) < 0.5,
        "a comb": lambda: (cols == 0) | ((rows % (side - 1) == 0) & (cols == side - 1)),
        "all": lambda: rows + cols >= 0,
    }


def agree(case: str, ours: Any, theirs: Any) -> None:
    if not float(abs(ours - theirs).max()) <= 1e-5 * float(ours.max()):
        sys.exit(f"{case}: a peer's distances differ from stencilc's")


def euclidean(bench: Bench, case: str, raster: Any, with_peers: bool) -> None:
    runs: dict[str, Callable[[], Any]] = {"stencilc": lambda: sc.proximity(raster)}
    empty = raster == 0
    if with_peers and bench.gpu and (cupyx := bench.peer("cupyx.scipy.ndimage")):
        runs["cupyx"] = lambda: cupyx.distance_transform_edt(empty, float64_distances=False)
    if with_peers and not bench.gpu:
        if scipy := bench.peer("scipy.ndimage"):
            runs["SciPy"] = lambda: scipy.distance_transform_edt(empty)
        if cv2 := bench.peer("cv2"):
            runs["OpenCV"] = lambda: cv2.distanceTransform(
                empty.view("u1"), cv2.DIST_L2, cv2.DIST_MASK_PRECISE
            )
        if spatial := bench.peer("xrspatial"):
            coords = {"y": np.arange(raster.shape[0]), "x": np.arange(raster.shape[1])}
            labelled = sys.modules["xarray"].DataArray(raster, coords)
            runs["xarray-spatial"] = lambda: spatial.proximity(labelled).data
    for name in runs.keys() - {"stencilc", "xarray-spatial"}:
        agree(case, runs["stencilc"](), runs[name]())
    bench.measure(case, runs)


def great_circle(bench: Bench, case: str, raster: Any) -> None:
    """The scan is compiled by stencilc too. It takes a few rows, and its time is scaled to all."""
    xp, side = bench.xp, len(raster)
    x, y = np.linspace(-180, 180, side), np.linspace(80, -80, side)
    lon, lat = xp.radians(xp.asarray(x)), xp.radians(xp.asarray(y))
    rows, cols = xp.nonzero(raster)
    taken = slice(None, None, max(side // (128 if bench.gpu else 2), 1))
    nearest = xp.zeros_like(raster[taken], "f8")
    targets = {"target_lon": lon[cols], "target_lat": lat[rows], "target_cos": xp.cos(lat[rows])}
    scan = sc.compile(SCAN, bench.target).bind(nearest=nearest, lon=lon, lat=lat[taken], **targets)
    ours = partial(sc.proximity, raster, x, y, metric="great_circle")
    bench.record(
        case, {"stencilc": bench.milliseconds(ours), "a scan": bench.milliseconds(scan) * side / len(nearest)}
    )
    agree(case, ours()[taken], nearest)


def chunked_memory(side: int, chunk: int) -> None:
    """A raster that is made and summed a chunk at a time. It must come first, while the peak is low."""
    import dask.array as da

    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for size in (chunk, side, 2 * side, 4 * side):
        raster = da.random.default_rng(0).random((size, size), np.float32, chunks=chunk) < 1e-5
        sc.proximity(raster).max().compute(scheduler="synchronous")
        grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
        print(f"{size}² in chunks of {chunk}²: the peak has grown by {grown:.0f} MiB", file=sys.stderr)


def synthetic_frame(side: int, background: float) -> Any:
    random = np.random.default_rng(1)
    frame = random.poisson(background, (side, side)).astype("u2")
    shape = np.exp(-(np.arange(-2, 3)[:, None] ** 2 + np.arange(-2, 3) ** 2))
    for row, col in random.integers(0, side - 5, (side**2 // 8192, 2)):
        frame[row : row + 5, col : col + 5] += (shape * random.uniform(50, 2000)).astype("u2")
    return frame


def spots_by_opencv(cv2: Any, frame: Any) -> Any:
    """The total of each spot, after all the other work. Only pixels above the threshold are tested."""
    box = {"ksize": (11, 11), "normalize": False, "borderType": cv2.BORDER_CONSTANT}
    sums, squares = cv2.boxFilter(frame, cv2.CV_32S, **box), cv2.sqrBoxFilter(frame, cv2.CV_64F, **box)
    rows, cols = np.divmod(np.flatnonzero(frame >= 16), frame.shape[1])
    spans = [
        np.minimum(at + 6, size) - np.maximum(at - 5, 0)
        for at, size in zip((rows, cols), frame.shape, strict=True)
    ]
    v, n = frame[rows, cols].astype("f8"), spans[0] * spans[1] - 1
    s, q = sums[rows, cols] - v, squares[rows, cols] - v * v
    d = n * v - s
    keep = (d > 0) & (d * d * (n - 1) > 9 * n * (n * q - s * s))
    rows, cols, v = rows[keep], cols[keep], v[keep]
    strong = np.zeros(frame.shape, "u1")
    strong[rows, cols] = 1
    labels = cv2.connectedComponents(strong, connectivity=8)[1][rows, cols]
    pixels, totals, *_ = (np.bincount(labels, weights)[1:] for weights in (None, v, v * rows, v * cols))
    return totals[pixels <= 50]


def spots(bench: Bench, side: int) -> None:
    invalid = np.arange(side)[:, None] % 550 > np.full(side, 511)
    outside = sc.resolution_mask(
        (side, side), (side / 2, side / 2), 150, 0.075, 1, 1.2, 50, target=bench.target
    )
    cases: dict[str, tuple[float, dict[str, Any]]] = {
        "spots": (3, {}),
        "spots, both masks": (3, {"pixel_mask": invalid, "resolution_mask": outside}),
        "spots, second pass": (3, {"second_pass": True}),
        "spots, half-width 15": (3, {"half_width": 15}),
        "spots, background 5000": (5000, {}),
    }
    for case, (background, options) in cases.items():
        if not bench.wants(case):
            continue
        frame, finder = bench.xp.asarray(synthetic_frame(side, background)), sc.SpotFinder(**options)
        runs: dict[str, Callable[[], Any]] = {"stencilc": partial(finder, frame)}
        if not bench.gpu and not options and (cv2 := bench.peer("cv2")):
            runs["OpenCV"] = partial(spots_by_opencv, cv2, frame)
            if sorted(runs["OpenCV"]()) != sorted(finder(frame)["total"]):
                sys.exit(f"{case}: OpenCV finds other spots")
        bench.measure(case, runs)


def main() -> None:
    bench = Bench(__doc__)
    side = 4096 // bench.shrink
    if not bench.gpu and bench.wants("chunked memory") and bench.peer("dask.array"):
        chunked_memory(side, side // 4)
    for number, (name, make) in enumerate(layouts(side).items()):
        cases = [f"{metric}, {name}" for metric in ("euclidean", "all outputs", "manhattan", "great circle")]
        if not any(map(bench.wants, cases[: 4 if name == "0.1%" else 1])):
            continue
        raster = bench.xp.asarray(make().astype("f4"))
        if bench.wants(cases[0]):
            euclidean(bench, cases[0], raster, number < 3)
        if name == "0.1%" and bench.wants(cases[1]):
            bench.measure(cases[1], {"stencilc": partial(sc.nearest, raster)})
        if name == "0.1%" and bench.wants(cases[2]):
            bench.measure(cases[2], {"stencilc": partial(sc.proximity, raster, metric="manhattan")})
        if name == "0.1%" and bench.wants(cases[3]):
            great_circle(bench, cases[3], raster)
    spots(bench, side)
    bench.finish()


if __name__ == "__main__":
    main()
