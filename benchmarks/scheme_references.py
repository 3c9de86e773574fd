"""The schemes of schemes/, as array code that knows nothing of Kiln.

Each reference takes one step with NumPy, jax.numpy or torch. The tests and schemes.py use them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

Array = Any
Fields = dict[str, Array]


@dataclass(frozen=True)
class Library:
    """An array library: `xp` is numpy, jax.numpy or torch."""

    xp: Any
    keep: Callable[[Any], Any] = lambda arrays: arrays
    """Is given the intermediates that a compiler would do well to store."""

    def at(self, array: Array, axis: int, offset: int) -> Array:
        """For each cell, the one `offset` further along a periodic axis."""
        return self.xp.roll(array, -offset, axis) if offset else array

    def indices(self, array: Array, axis: int) -> Array:
        device = {"device": array.device} if self.xp.__name__ == "torch" else {}
        return self.xp.arange(array.shape[axis], dtype=self.xp.int32, **device)


NUMPY = Library(np)


def neighbours(lib: Library, u: Array) -> Array:
    return lib.at(u, 0, -1) + lib.at(u, 0, 1) + lib.at(u, 1, -1) + lib.at(u, 1, 1)


def separation_rate(lib: Library, c: Array) -> Array:
    potential = lib.keep(c**3 - c - 0.5 * (neighbours(lib, c) - 4 * c))
    return neighbours(lib, potential) - 4 * potential


def cahn_hilliard(lib: Library, fields: Fields, dt: float) -> Fields:
    return {"c": fields["c"] + dt * separation_rate(lib, fields["c"])}


def cahn_hilliard_rk4(lib: Library, fields: Fields, dt: float) -> Fields:
    c = fields["c"]
    k1 = lib.keep(separation_rate(lib, c))
    k2 = lib.keep(separation_rate(lib, c + dt / 2 * k1))
    k3 = lib.keep(separation_rate(lib, c + dt / 2 * k2))
    k4 = separation_rate(lib, c + dt * k3)
    return {"c": c + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)}


def yee_3d(lib: Library, fields: Fields) -> Fields:
    def curl(vector: list[Array], axis: int, forward: bool) -> Array:
        def difference(u: Array, along: int) -> Array:
            return lib.at(u, along, 1) - u if forward else u - lib.at(u, along, -1)

        second, third = (axis + 1) % 3, (axis + 2) % 3
        return difference(vector[third], second) - difference(vector[second], third)

    e, h = ([fields[name + axis] for axis in "xyz"] for name in "eh")
    h = lib.keep([h[axis] - 0.5 * curl(e, axis, forward=True) for axis in range(3)])
    e = [e[axis] + fields["ce"] * curl(h, axis, forward=False) for axis in range(3)]
    return dict(zip(["ex", "ey", "ez", "hx", "hy", "hz"], e + h, strict=True))


def elastic_3d(lib: Library, fields: Fields) -> Fields:
    def derivative(u: Array, axis: int, forward: bool) -> Array:
        """Half a cell ahead, or half a cell behind."""
        far_left, left, right, far_right = (lib.at(u, axis, k + forward) for k in (-2, -1, 0, 1))
        return 9 / 8 * (right - left) - 1 / 24 * (far_right - far_left)

    def stress(i: int, j: int) -> str:
        return "t" + "xyz"[min(i, j)] + "xyz"[max(i, j)]

    def force(i: int) -> Array:
        x, y, z = (derivative(fields[stress(i, j)], j, forward=i == j) for j in range(3))
        return x + y + z

    v = lib.keep([fields["v" + "xyz"[i]] + fields["b"] * force(i) for i in range(3)])
    stretch = [derivative(v[i], i, forward=False) for i in range(3)]
    pressure = fields["lam"] * (stretch[0] + stretch[1] + stretch[2])
    new = {"vx": v[0], "vy": v[1], "vz": v[2]}
    for i in range(3):
        new[stress(i, i)] = fields[stress(i, i)] + pressure + 2 * fields["mu"] * stretch[i]
        for j in range(i):
            shear = derivative(v[i], j, forward=True) + derivative(v[j], i, forward=True)
            new[stress(i, j)] = fields[stress(i, j)] + fields["mu"] * shear
    return new


def horizontal_diffusion(lib: Library, fields: Fields) -> Fields:
    """Its result lacks the rim."""

    def limited(flux: Array, slope: Array) -> Array:
        return lib.xp.where(flux * slope > 0, 0, flux)

    u = fields["u"]
    inner = u[:, 1:-1, 1:-1]
    lap = 4 * inner - (u[:, 2:, 1:-1] + u[:, :-2, 1:-1] + u[:, 1:-1, 2:] + u[:, 1:-1, :-2])
    lap = lib.keep(lap)
    east = limited(lap[:, 1:-1, 1:] - lap[:, 1:-1, :-1], inner[:, 1:-1, 1:] - inner[:, 1:-1, :-1])
    north = limited(lap[:, 1:, 1:-1] - lap[:, :-1, 1:-1], inner[:, 1:, 1:-1] - inner[:, :-1, 1:-1])
    outflow = east[:, :, 1:] - east[:, :, :-1] + north[:, 1:] - north[:, :-1]
    return {"out": u[:, 2:-2, 2:-2] - fields["c"][:, 2:-2, 2:-2] * outflow}


def red_black(lib: Library, fields: Fields) -> Fields:
    u = fields["u"]
    row, column = lib.indices(u, 0)[:, None], lib.indices(u, 1)[None, :]
    inside = (row > 0) & (row < u.shape[0] - 1) & (column > 0) & (column < u.shape[1] - 1)
    for colour in (0, 1):
        relaxed = 0.25 * (neighbours(lib, u) + fields["f"])
        u = lib.keep(lib.xp.where(inside & ((row + column) % 2 == colour), relaxed, u))
    return {"u": u}


def weno5(a: Array, b: Array, c: Array, d: Array, e: Array) -> Array:
    """Jiang and Shu's value at the face between the cells c and d, from c's side."""
    w0 = 0.1 / (1e-6 + 13 / 12 * (a - 2 * b + c) ** 2 + (a - 4 * b + 3 * c) ** 2 / 4) ** 2
    w1 = 0.6 / (1e-6 + 13 / 12 * (b - 2 * c + d) ** 2 + (b - d) ** 2 / 4) ** 2
    w2 = 0.3 / (1e-6 + 13 / 12 * (c - 2 * d + e) ** 2 + (3 * c - 4 * d + e) ** 2 / 4) ** 2
    total = w0 * (2 * a - 7 * b + 11 * c) + w1 * (5 * c - b + 2 * d) + w2 * (2 * c + 5 * d - e)
    return total / (6 * (w0 + w1 + w2))


def rusanov_flux(lib: Library, state: list[Array], axis: int) -> list[Array]:
    """Of the depth and the two momenta, through each cell's upper face."""

    def flux_and_speed(side: list[Array]) -> tuple[list[Array], Array]:
        depth, velocity = side[0], side[1 + axis] / side[0]
        flux = [side[1 + axis], side[1] * velocity, side[2] * velocity]
        flux[1 + axis] = flux[1 + axis] + 0.5 * depth**2
        return flux, abs(velocity) + lib.xp.sqrt(depth)

    rows = [[lib.at(u, axis, offset) for offset in range(-2, 4)] for u in state]
    left = [weno5(*row[:5]) for row in rows]
    right = [weno5(*row[::-1][:5]) for row in rows]
    (from_left, left_speed), (from_right, right_speed) = flux_and_speed(left), flux_and_speed(right)
    speed = lib.xp.maximum(left_speed, right_speed)
    return [0.5 * (from_left[k] + from_right[k] - speed * (right[k] - left[k])) for k in range(3)]


def shallow_water(lib: Library, fields: Fields, dt: float) -> Fields:
    state = first = [fields[name] for name in "hpq"]
    for share in (1, 1 / 4, 2 / 3):  # Shu and Osher's Runge-Kutta method
        f, g = lib.keep([rusanov_flux(lib, state, axis) for axis in (0, 1)])
        outflow = [f[k] - lib.at(f[k], 0, -1) + g[k] - lib.at(g[k], 1, -1) for k in range(3)]
        state = lib.keep(
            [(1 - share) * first[k] + share * (state[k] - dt * outflow[k]) for k in range(3)]
        )
    return dict(zip("hpq", state, strict=True))


@dataclass(frozen=True, kw_only=True)
class Scheme:
    """A text of schemes/, with its reference and the problem that its first line describes."""

    reference: Callable[..., Fields]
    shape: tuple[int, ...]
    written: Mapping[str, tuple[float, float]]
    """The range of the first values of each field that it writes."""
    read_only: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    scalars: Mapping[str, float] = field(default_factory=dict)
    dtype: str = "float32"
    boundary: str = "wrap"
    feed: Mapping[str, str] = field(default_factory=dict)
    """Empty if it updates its fields in place."""
    window: tuple[slice, ...] = ()
    """The cells that the reference gives; by default all."""

    @property
    def name(self) -> str:
        return self.reference.__name__

    @property
    def text(self) -> str:
        return (Path(__file__).parent / "schemes" / f"{self.name}.stencil").read_text()

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {**self.written, **self.read_only}

    def random_fields(self, shape: tuple[int, ...]) -> Fields:
        """NumPy arrays, the same at each call."""
        random = np.random.default_rng(1)
        return {
            name: low + (high - low) * random.random(shape, np.dtype(self.dtype))
            for name, (low, high) in self.ranges.items()
        }

    def step(self, lib: Library, fields: Fields) -> Fields:
        """The new values of the written fields."""
        return self.reference(lib, fields, **self.scalars)

    def after(self, steps: int, fields: Fields, feed: Mapping[str, str]) -> Fields:
        """All the fields after some steps, by NumPy in double."""
        fields = {name: values.astype(np.float64) for name, values in fields.items()}
        for _ in range(steps):
            for name, values in self.step(NUMPY, fields).items():
                fields[name][self.window] = values
            for name, source in feed.items():
                fields[name][self.window] = fields[source][self.window]
        return fields


SCHEMES = {
    scheme.name: scheme
    for scheme in [
        Scheme(
            reference=cahn_hilliard,
            shape=(8192, 8192),
            written={"c": (-0.5, 0.5)},
            scalars={"dt": 0.01},
        ),
        Scheme(
            reference=cahn_hilliard_rk4,
            shape=(8192, 8192),
            written={"c": (-0.5, 0.5)},
            scalars={"dt": 0.01},
        ),
        Scheme(
            reference=yee_3d,
            shape=(320, 320, 320),
            written=dict.fromkeys(["ex", "ey", "ez", "hx", "hy", "hz"], (-1, 1)),
            read_only={"ce": (0.2, 0.5)},
        ),
        Scheme(
            reference=elastic_3d,
            shape=(320, 320, 320),
            written=dict.fromkeys(
                ["vx", "vy", "vz", "txx", "tyy", "tzz", "txy", "txz", "tyz"], (-1, 1)
            ),
            read_only=dict.fromkeys(["b", "lam", "mu"], (0.1, 0.2)),
        ),
        Scheme(
            reference=horizontal_diffusion,
            shape=(80, 1024, 1024),
            written={"out": (0, 1)},
            read_only={"u": (0, 1), "c": (0, 0.02)},
            dtype="float64",
            boundary="ghost",
            feed={"u": "out"},
            window=(slice(None), slice(2, -2), slice(2, -2)),
        ),
        Scheme(
            reference=red_black,
            shape=(8192, 8192),
            written={"u": (0, 1)},
            read_only={"f": (-1, 1)},
            boundary="ghost",
        ),
        Scheme(
            reference=shallow_water,
            shape=(4096, 4096),
            written={"h": (1, 1.2), "p": (-0.1, 0.1), "q": (-0.1, 0.1)},
            scalars={"dt": 0.05},
        ),
    ]
}
