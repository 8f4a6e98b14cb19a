"""Times `stencilc.ndimage` beside SciPy, OpenCV and cupyx, and checks that it gives SciPy's values.

The cases are "first call", "sweep", "small", "memory" and "large".
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from timing import Bench

import stencilc as sc


class Job(NamedTuple):
    """`call` takes an `ndimage` module and an image, and `opencv` that module and the image."""

    name: str
    call: Callable[..., Any]
    opencv: Callable[..., Any] | None = None
    types: tuple[str, ...] = ("f32", "u8")
    # With more cells than this in its window, SciPy or cupyx gets a strip of a large image.
    taps: int = 1


def disc(radius: int) -> Any:
    return np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius


def correlation(xp: Any, size: int) -> Job:
    table = np.random.default_rng(size).random((size, size))
    table /= table.sum()
    there, single = xp.asarray(table), table.astype("f4")
    return Job(
        f"correlate, {size}x{size}",
        lambda m, x: m.correlate(x, table if m is sc.ndimage else there, mode="mirror"),
        lambda cv, x: cv.filter2D(x, -1, single),
        taps=size**2,
    )


def disc_minimum(xp: Any, radius: int) -> Job:
    shape = disc(radius)
    there = xp.asarray(shape)
    return Job(
        f"minimum, disc of radius {radius}",
        lambda m, x: m.minimum_filter(x, footprint=shape if m is sc.ndimage else there),
        lambda cv, x: cv.erode(x, shape.view("u1")),
        taps=shape.size,
    )


def linear_jobs(xp: Any) -> Iterator[Job]:
    for sigma in 1, 2, 8:
        yield Job(
            f"gaussian, sigma {sigma}",
            lambda m, x, s=sigma: m.gaussian_filter(x, (s, s, 0)[: x.ndim], mode="mirror"),
            lambda cv, x, s=sigma: cv.GaussianBlur(x, (8 * s + 1,) * 2, s),
            ("f32", "u8", "rgb") if sigma == 2 else ("f32", "u8"),
        )
    for size in 3, 15, 101, 501:
        yield Job(
            f"uniform, size {size}",
            lambda m, x, n=size: m.uniform_filter(x, n, mode="mirror"),
            lambda cv, x, n=size: cv.blur(x, (n, n)),
        )
    yield Job("sobel", lambda m, x: m.sobel(x, mode="mirror"), lambda cv, x: cv.Sobel(x, -1, 1, 0), ("f32",))
    yield Job(
        "laplace", lambda m, x: m.laplace(x, mode="mirror"), lambda cv, x: cv.Laplacian(x, -1), ("f32",)
    )
    yield from (correlation(xp, size) for size in (3, 7, 15, 31))


def order_jobs(xp: Any) -> Iterator[Job]:
    for size in 3, 15, 101, 501:
        yield Job(
            f"minimum, size {size}",
            lambda m, x, n=size: m.minimum_filter(x, n),
            lambda cv, x, n=size: cv.erode(x, np.ones((n, n), "u1")),
        )
    yield from (disc_minimum(xp, radius) for radius in (3, 25))
    yield Job(
        "opening, size 7",
        lambda m, x: m.grey_opening(x, 7),
        lambda cv, x: cv.morphologyEx(x, cv.MORPH_OPEN, np.ones((7, 7), "u1")),
    )
    for size in 3, 5, 7, 15, 31:
        for kind in "f32", "u8":
            yield Job(
                f"median, size {size}",
                lambda m, x, n=size: m.median_filter(x, n, mode="nearest"),
                (lambda cv, x, n=size: cv.medianBlur(x, n)) if size <= 5 or kind == "u8" else None,
                (kind,),
                8 * size**2,
            )


def binary_jobs() -> Iterator[Job]:
    cross = disc(1).view("u1")
    yield Job(
        "binary erosion",
        lambda m, x: m.binary_erosion(x),
        lambda cv, x: cv.erode(x.view("u1"), cross),
        ("noise",),
    )
    yield Job(
        "binary dilation, 10 times",
        lambda m, x: m.binary_dilation(x, iterations=10, brute_force=not isinstance(x, np.ndarray)),
        lambda cv, x: cv.dilate(x.view("u1"), cross, iterations=10),
        ("blobs",),
    )
    yield Job("fill holes", lambda m, x: m.binary_fill_holes(x), None, ("blobs",))
    yield Job(
        "label",
        lambda m, x: m.label(x)[0],
        lambda cv, x: cv.connectedComponents(x.view("u1"), connectivity=4),
        ("noise", "blobs"),
    )
    yield Job(
        "Euclidean distances",
        lambda m, x: m.distance_transform_edt(x),
        lambda cv, x: cv.distanceTransform(x.view("u1"), cv.DIST_L2, cv.DIST_MASK_PRECISE),
        ("blobs",),
    )
    yield Job(
        "chessboard distances",
        lambda m, x: m.distance_transform_cdt(x),
        lambda cv, x: cv.distanceTransform(x.view("u1"), cv.DIST_C, 3),
        ("blobs",),
    )


def image(kind: str, side: int, xp: Any = np) -> Any:
    noise = xp.random.default_rng(0).random((side, side, 3) if kind == "rgb" else (side, side), np.float32)
    if kind in ("noise", "blobs"):
        return (
            noise if kind == "noise" else sc.ndimage.uniform_filter(sc.ndimage.uniform_filter(noise, 9), 9)
        ) > 0.5
    return noise if kind == "f32" else (256 * noise).astype("u1")


def large(bench: Bench) -> None:
    side = (8192 if bench.gpu else 4096) // bench.shrink
    name, peer = (
        ("cupyx", bench.peer("cupyx.scipy.ndimage")) if bench.gpu else ("SciPy", bench.peer("scipy.ndimage"))
    )
    opencv = None if bench.gpu else bench.peer("cv2")
    images: dict[str, Any] = {}
    for job in *linear_jobs(bench.xp), *order_jobs(bench.xp), *binary_jobs():
        for kind in job.types:
            case = f"large: {job.name}, {kind}"
            if not bench.wants(case):
                continue
            x = images[kind] = images[kind] if kind in images else image(kind, side, bench.xp)
            row = {"stencilc": bench.milliseconds(partial(job.call, sc.ndimage, x))}
            if opencv and job.opencv:
                row["OpenCV"] = bench.milliseconds(partial(job.opencv, opencv, x))
            # cupyx has no chamfer distances, and would take too long over these holes.
            if peer and not (bench.gpu and ("chessboard" in case or "holes" in case)):
                strip = x[: max(side * (256 if bench.gpu else 8) // job.taps, 64)]
                start, theirs = time.perf_counter(), job.call(peer, strip)
                taken = 1e3 * (time.perf_counter() - start)
                if bench.gpu:
                    taken = bench.milliseconds(partial(job.call, peer, strip), calls=3)
                row[name] = taken * side / len(strip)
                # SciPy's running sums differ in the last digit, and cupyx adds in f32 and in another order.
                slack = 0 if not bench.gpu and "uniform" not in case else 2 if kind in ("u8", "rgb") else 1e-4
                if float(abs(job.call(sc.ndimage, strip).astype("f8") - theirs).max()) > slack:
                    print(f"{case}: {name} gives other values", file=sys.stderr)
                    if not bench.gpu:
                        sys.exit(1)
            bench.record(case, row)


def sweeps(bench: Bench) -> None:
    """Each call has a new sigma or size. A row is the call at which SciPy does best."""
    scipy = bench.peer("scipy.ndimage")
    for kind in ("f32", "rgb") if scipy else ():
        x = image(kind, 512)
        sc.ndimage.laplace(x)  # The first call starts the threads.
        for name, values in [
            ("gaussian_filter", np.linspace(0.6, 9.6, 10).tolist()),
            *((own, range(3, 43, 4)) for own in ("uniform_filter", "maximum_filter")),
            ("median_filter", range(3, 9)),
        ]:
            if bench.wants(case := f"sweep: {name}, {kind}"):
                rows = [
                    {
                        peer: 1e3
                        * timeit.timeit(partial(getattr(module, name), x, value, axes=(0, 1)), number=1)
                        for peer, module in (("stencilc", sc.ndimage), ("SciPy", scipy))
                    }
                    for value in values
                ]
                bench.record(case, min(rows, key=lambda row: row["SciPy"] / row["stencilc"]))


def small_call(name: str, side: int, kind: str) -> Callable[[Any], Any]:
    """Each function with its smallest usual window, where the call itself counts most."""
    x = image("blobs" if name.startswith(("binary", "label", "find", "distance")) else kind, side)
    given: tuple[Any, ...] = (x, 3)
    if name.startswith(("binary", "label", "distance", "sobel", "prewitt", "laplace")):
        given = (x,)
    elif name.startswith(("correlate", "convolve")):
        given = (x, np.ones((3,) if name.endswith("1d") else (3, 3)))
    elif name.startswith(("gaussian", "rank", "percentile")):
        given = (x, 1) if name.startswith("gaussian") else (x, 2 if name.startswith("rank") else 30, 3)
    elif name == "find_objects":
        given = (sc.ndimage.label(x)[0],)
    elif name.endswith("structure"):
        given = (disc(1), 2) if name.startswith("iterate") else (2, 1)
    if name.startswith("generic"):
        return lambda module: getattr(module, name)(x, module.sobel)
    return lambda module: getattr(module, name)(*given)


def small(bench: Bench) -> None:
    """A row is the size and the type at which SciPy does best."""
    scipy = bench.peer("scipy.ndimage")
    for name in sc.ndimage.__all__ if scipy else ():
        if getattr(sc.ndimage, name).__module__.endswith("_others") or not bench.wants(f"small: {name}"):
            continue
        rows = {}
        for side in (64,) if name.endswith(("_bf", "structure")) else (64, 128, 256):
            for kind in "f32", "u8":
                call = small_call(name, side, kind)
                rows[f"small: {name}, {side}², {kind}"] = {
                    peer: 1e3 * min(timeit.repeat(partial(call, module), number=1, repeat=4096 // side))
                    for peer, module in (("stencilc", sc.ndimage), ("SciPy", scipy))
                }
        bench.record(*min(rows.items(), key=lambda item: item[1]["SciPy"] / item[1]["stencilc"]))


def in_new_process(bench: Bench, side: int, call: str, report: str) -> float:
    """With an empty cache. `before` and `start` are the peak memory and the time as the call begins."""
    code = f"""if True:
        import resource, time, {bench.xp.__name__} as xp
        from stencilc import ndimage
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        x = xp.empty(({side}, {side}), "f4")
        for rows in x.reshape(64, -1):
            rows[:] = xp.random.random(rows.size) > 0.4
        float(x[0, 0])
        before, start = peak(), time.perf_counter()
        result = ndimage.{call}
        float(result[0, 0])
        print({report})"""
    with tempfile.TemporaryDirectory() as cache:
        return float(
            subprocess.check_output(
                [sys.executable, "-c", code], env=os.environ | {"STENCILC_CACHE_DIR": cache}
            )
        )


def main() -> None:
    bench = Bench(__doc__)
    calls = [
        "gaussian_filter(x, 2)",
        "uniform_filter(x, 501)",
        "median_filter(x, 5)",
        "grey_opening(x, 7)",
        "binary_erosion(x)",
        "label(x)[0]",
        "distance_transform_edt(x)",
    ]
    for call in calls:
        if bench.wants(case := f"first call: {call}"):
            side = (8192 if bench.gpu else 512) // bench.shrink
            bench.record(
                case, {"stencilc": in_new_process(bench, side, call, "1e3 * (time.perf_counter() - start)")}
            )
    for call in () if bench.gpu else (*calls, "gaussian_laplace(x, 40)", "morphological_gradient(x, 301)"):
        if bench.wants(case := f"memory: {call}"):
            extra = in_new_process(
                bench, 4096 // bench.shrink, call, "(peak() - before - result.nbytes) / x.nbytes"
            )
            print(f"{case} takes {extra:.2f} arrays beyond its output", file=sys.stderr)
    if not bench.gpu:
        sweeps(bench)
        small(bench)
    large(bench)
    bench.finish()


if __name__ == "__main__":
    main()
