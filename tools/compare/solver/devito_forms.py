"""Solvers as Devito's users write them: with staggered grids, `.dx`, `.laplace` and `space_order`.

Each function has the name of the file that it restates, and returns the equations of a step.
"""

from collections.abc import Callable
from typing import Any

from devito import NODE, Eq

from .devito_model import Model


def acoustic(model: Model) -> list[Any]:
    u, (m, damp) = model.unknown("u", 8), model.coefficients("m damp")
    return [
        Eq(u.forward, (2 * u - (1 - 0.01 * damp) * u.backward + 0.05 * m * u.laplace) / (1 + 0.01 * damp))
    ]


def elastic(model: Model) -> list[Any]:
    x, y, z = model.grid.dimensions
    vx, vy, vz = (model.unknown(f"v{axis}", 4, axis) for axis in (x, y, z))
    xx, yy, zz = (model.unknown(name, 4, NODE) for name in ("xx", "yy", "zz"))
    xy, xz, yz = (model.unknown(f"{a}{b}", 4, (a, b)) for a, b in ((x, y), (x, z), (y, z)))
    b, lam, mu = model.coefficients("b lam mu")
    ux, uy, uz = vx.forward, vy.forward, vz.forward
    bulk = lam * (ux.dx + uy.dy + uz.dz)
    rates = {
        vx: b * (xx.dx + xy.dy + xz.dz),
        vy: b * (xy.dx + yy.dy + yz.dz),
        vz: b * (xz.dx + yz.dy + zz.dz),
        xx: bulk + 2 * mu * ux.dx,
        yy: bulk + 2 * mu * uy.dy,
        zz: bulk + 2 * mu * uz.dz,
        xy: mu * (ux.dy + uy.dx),
        xz: mu * (ux.dz + uz.dx),
        yz: mu * (uy.dz + uz.dy),
    }
    return [Eq(field.forward, field + 0.1 * rate) for field, rate in rates.items()]


def tti(model: Model) -> list[Any]:
    """Devito chooses its own temporaries for the inner derivatives."""
    p, q = model.unknown("p", 8), model.unknown("q", 8)
    m, epsilon, delta = model.coefficients("m epsilon delta")
    nx, ny, nz = (model.function(name, 8) for name in ("nx", "ny", "nz"))

    def curvature(e: Any) -> Any:
        g = nx * e.dx(fd_order=4) + ny * e.dy(fd_order=4) + nz * e.dz(fd_order=4)
        return 0.1 * ((nx * g).dx(fd_order=4) + (ny * g).dy(fd_order=4) + (nz * g).dz(fd_order=4))

    horizontal, vertical = p.laplace - curvature(p), curvature(q)
    return [
        Eq(p.forward, 2 * p - p.backward + 0.01 * m * (epsilon * horizontal + delta * vertical)),
        Eq(q.forward, 2 * q - q.backward + 0.01 * m * (delta * horizontal + vertical)),
    ]


def maxwell(model: Model) -> list[Any]:
    x, y, z = model.grid.dimensions
    ex, ey, ez = (model.unknown(f"e{axis}", 2, axis) for axis in (x, y, z))
    hx, hy, hz = (model.unknown(f"h{a}", 2, (b, c)) for a, b, c in ((x, y, z), (y, x, z), (z, x, y)))
    (c,) = model.coefficients("c")
    rates = {
        hx: ey.dz - ez.dy,
        hy: ez.dx - ex.dz,
        hz: ex.dy - ey.dx,
        ex: c * (hz.forward.dy - hy.forward.dz),
        ey: c * (hx.forward.dz - hz.forward.dx),
        ez: c * (hy.forward.dx - hx.forward.dy),
    }
    return [Eq(field.forward, field + 0.3 * rate) for field, rate in rates.items()]


def _weno(a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
    def weight(ideal: float, bend: Any, slope: Any) -> Any:
        return ideal / (1e-6 + 13 / 12 * bend**2 + 0.25 * slope**2) ** 2

    w0 = weight(0.1, a - 2 * b + c, a - 4 * b + 3 * c)
    w1 = weight(0.6, b - 2 * c + d, b - d)
    w2 = weight(0.3, c - 2 * d + e, 3 * c - 4 * d + e)
    blend = w0 * (2 * a - 7 * b + 11 * c) + w1 * (5 * c - b + 2 * d) + w2 * (2 * c + 5 * d - e)
    return blend / (6 * (w0 + w1 + w2))


def euler_weno5(model: Model) -> list[Any]:
    """The fluxes are stored: as one expression, the step takes Devito minutes to compile."""
    rho, mx, my, energy = state = [model.unknown(name, 0) for name in ("rho", "mx", "my", "energy")]
    vx, vy, p = mx / rho, my / rho, 0.4 * (energy + 2 - 0.5 * (mx**2 + my**2) / rho)
    fluxes = [
        (mx, my),
        (mx * vx + p, mx * vy),
        (my * vx, my * vy + p),
        ((energy + p) * vx, (energy + p) * vy),
    ]
    of_faces, of_cells = model.region(2, 3), model.region(3)
    splits, faces, updates = [], [], []
    for q, pair in zip(state, fluxes, strict=True):
        outflow = 0
        for axis, flux in zip(model.grid.dimensions, pair, strict=True):
            up, down, face = (model.function(f"{q.name}{part}_{axis}", 0) for part in ("up", "down", "face"))
            splits += [Eq(up, 0.5 * (flux + 4 * q)), Eq(down, 0.5 * (flux - 4 * q))]
            from_below = _weno(*(up.shift(axis, k * axis.spacing) for k in (-2, -1, 0, 1, 2)))
            from_above = _weno(*(down.shift(axis, k * axis.spacing) for k in (3, 2, 1, 0, -1)))
            faces.append(
                Eq(face, from_below + from_above, subdomain=of_faces, implicit_dims=model.grid.time_dim)
            )
            outflow += face - face.shift(axis, -axis.spacing)
        updates.append(Eq(q.forward, q - 0.01 * outflow, subdomain=of_cells))
    return splits + faces + updates


def runge_kutta3(model: Model) -> list[Any]:
    u, (wx, wy, wz) = model.unknown("u", 4), model.coefficients("wx wy wz")
    first, second = model.function("first", 4), model.function("second", 4)

    def stage(e: Any) -> Any:
        return e + 0.02 * (e.laplace - wx * e.dx - wy * e.dy - wz * e.dz)

    return [
        Eq(first, stage(u), subdomain=model.region(2)),
        Eq(second, 0.75 * u + 0.25 * stage(first), subdomain=model.region(4)),
        Eq(u.forward, 1 / 3 * u + 2 / 3 * stage(second), subdomain=model.region(6)),
    ]


def small_block(model: Model) -> list[Any]:
    u, (k,) = model.unknown("u", 2), model.coefficients("k")
    return [Eq(u.forward, u + 0.05 * k * u.laplace)]


def heat(model: Model) -> list[Any]:
    u = model.unknown("u", 2)
    return [Eq(u.forward, u + 0.1 * u.laplace)]


def viscoelastic(model: Model) -> list[Any]:
    x, y = model.grid.dimensions
    vx, vy = model.unknown("vx", 8, x), model.unknown("vy", 8, y)
    xx, yy, rxx, ryy = (model.unknown(name, 8, NODE) for name in ("xx", "yy", "rxx", "ryy"))
    xy, rxy = (model.unknown(name, 8, (x, y)) for name in ("xy", "rxy"))
    b, lam, mu, tau = model.coefficients("b lam mu tau")
    ux, uy = vx.forward, vy.forward
    bulk = lam * (ux.dx + uy.dy)
    parts = [
        (xx, rxx, bulk + 2 * mu * ux.dx),
        (yy, ryy, bulk + 2 * mu * uy.dy),
        (xy, rxy, mu * (ux.dy + uy.dx)),
    ]
    return [
        Eq(ux, vx + 0.1 * b * (xx.dx + xy.dy)),
        Eq(uy, vy + 0.1 * b * (xy.dx + yy.dy)),
        *(Eq(memory.forward, 0.9 * memory - 0.005 * tau * rate) for _, memory, rate in parts),
        *(Eq(stress.forward, stress + 0.1 * (rate + memory.forward)) for stress, memory, rate in parts),
    ]


def runge_kutta4(model: Model) -> list[Any]:
    u = model.unknown("u", 8)
    k1, k2, k3 = (model.function(name, 8) for name in ("k1", "k2", "k3"))
    k4 = (u + 0.1 * k3).laplace
    return [
        Eq(k1, u.laplace, subdomain=model.region(4)),
        Eq(k2, (u + 0.05 * k1).laplace, subdomain=model.region(8)),
        Eq(k3, (u + 0.05 * k2).laplace, subdomain=model.region(12)),
        Eq(u.forward, u + 0.1 / 6 * (k1 + 2 * k2 + 2 * k3 + k4), subdomain=model.region(16)),
    ]


FORMS: dict[str, Callable[[Model], list[Any]]] = {
    form.__name__: form
    for form in (
        acoustic,
        elastic,
        tti,
        maxwell,
        euler_weno5,
        runge_kutta3,
        small_block,
        heat,
        viscoelastic,
        runge_kutta4,
    )
}
# Our ghost layers are Devito's halo, but for those in which a form writes a temporary.
HALOS = {"euler_weno5": 0, "runge_kutta3": 2, "runge_kutta4": 4}
