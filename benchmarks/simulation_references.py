"""The schemes with sources and receivers, as array code that knows nothing of Kiln.

Each reference takes one step with NumPy, jax.numpy or torch. The tests and simulations.py use them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from scheme_references import Array, Fields, Library


def put(lib: Library, array: Array, index: Any, values: Array) -> Array:
    """A copy of the array, with other values at the index."""
    if hasattr(array, "at"):
        return array.at[index].set(values)
    copy = array.clone() if lib.xp.__name__ == "torch" else array.copy()
    copy[index] = values
    return copy


def cells_of(points: Array) -> tuple[Array, ...]:
    return tuple(points[:, axis] for axis in range(points.shape[1]))


def inner(array: Array, rim: int, along: int = 0, distance: int = 0) -> Array:
    """The cells within a rim, or their neighbours along one axis."""
    shifts = [distance if axis == along else 0 for axis in range(array.ndim)]
    ends = zip(array.shape, shifts, strict=True)
    return array[tuple(slice(rim + shift, size - rim + shift) for size, shift in ends)]


def ring(u: Array, rim: int, reach: int) -> Array:
    return sum(inner(u, rim, axis, side) for axis in range(u.ndim) for side in (-reach, reach))


def heat_with_source(lib: Library, given: Fields, power: Array) -> tuple[Fields, Array]:
    u, heaters = given["u"], cells_of(given["heaters"])
    u = put(lib, u, (slice(1, -1),) * 2, ring(u, 1, 1) / 4)
    u = put(lib, u, heaters, u[heaters] + power)
    return {"u": u}, u[cells_of(given["probes"])]


def fdtd_2d(lib: Library, given: Fields, drive: Array) -> tuple[Fields, None]:
    ex, ey, hz = given["ex"], given["ey"], given["hz"]
    ey = lib.xp.concatenate([lib.xp.zeros_like(ey[:1]) + drive, ey[1:] - 0.5 * (hz[1:] - hz[:-1])])
    ex = put(lib, ex, (slice(None), slice(1, None)), ex[:, 1:] - 0.5 * (hz[:, 1:] - hz[:, :-1]))
    curl = ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]
    return {
        "ex": ex,
        "ey": ey,
        "hz": put(lib, hz, (slice(-1),) * 2, hz[:-1, :-1] - 0.7 * curl),
    }, None


def seismic_2d(lib: Library, given: Fields, wavelet: Array) -> tuple[Fields, Array]:
    u, previous, sources = given["u"], given["previous"], cells_of(given["sources"])
    weights = enumerate([8 / 5, -1 / 5, 8 / 315, -1 / 560], start=1)
    lap = -205 / 72 * u.ndim * inner(u, 4) + sum(
        weight * ring(u, 4, reach) for reach, weight in weights
    )
    damp, m = inner(given["damp"], 4), inner(given["m"], 4)
    wave = (2 * inner(u, 4) - (1 - damp) * inner(previous, 4) + m * lap) / (1 + damp)
    following = put(lib, u, (slice(4, -4),) * u.ndim, wave)
    following = put(lib, following, sources, following[sources] + wavelet)
    return {"previous": u, "u": following}, following[cells_of(given["receivers"])]


def seismic_3d(lib: Library, given: Fields, wavelet: Array) -> tuple[Fields, Array]:
    return seismic_2d(lib, given, wavelet)


def one_point(shape: tuple[int, ...], down: int = 0) -> Array:
    return np.array([[shape[0] // 3 + down, *(size // 2 for size in shape[1:])]])


def line_of_points(shape: tuple[int, ...]) -> Array:
    middle = [size // 2 for size in shape[1:-1]]
    return np.array([[8, *middle, column] for column in range(4, shape[-1] - 4)])


@dataclass(frozen=True)
class Simulation:
    reference: Callable[[Library, Fields, Array], tuple[Fields, Array]]
    """From the arrays and the step's number of `drive`, to the state and the row of `record`."""
    shape: tuple[int, ...]
    steps: int
    """That are timed together."""
    state: list[str]
    drive: str
    record: str | None = None
    coefficients: dict[str, tuple[float, float]] = field(default_factory=dict)
    points: dict[str, Callable[[tuple[int, ...]], Array]] = field(default_factory=dict)
    """The last set is that of `record`."""
    feed: dict[str, str] = field(default_factory=dict)
    dtype: str = "float32"
    boundary: str = "ghost"

    @property
    def name(self) -> str:
        return self.reference.__name__

    @property
    def text(self) -> str:
        return (Path(__file__).parent / "schemes" / f"{self.name}.stencil").read_text()

    def arguments(self, shape: tuple[int, ...], steps: int) -> Fields:
        """NumPy arrays for all that the text takes, the same at each call."""
        random = np.random.default_rng(1)
        ranges = dict.fromkeys(self.state, (0.0, 1.0)) | self.coefficients
        arrays = {
            name: random.uniform(*ends, shape).astype(self.dtype) for name, ends in ranges.items()
        }
        if self.feed:  # The references hand on whole arrays, so all must have one rim.
            arrays |= {name: arrays["u"].copy() for name in [*self.feed, "next"]}
        arrays |= {name: make(shape) for name, make in self.points.items()}
        arrays[self.drive] = random.uniform(-1, 1, steps).astype(self.dtype)
        if self.record:
            arrays[self.record] = np.zeros((steps, len(arrays[[*self.points][-1]])), self.dtype)
        return arrays

    def run(self, lib: Library, arrays: Fields, step: Any = None) -> Fields:
        """The state and the record after all the steps. `step` takes the reference's place."""
        arrays, rows = dict(arrays), []
        for number in arrays[self.drive]:
            state, row = (step or self.reference)(lib, arrays, number)
            arrays |= state
            rows.append(row)
        state = {name: arrays[name] for name in self.state}
        return state | ({self.record: lib.xp.stack(rows)} if self.record else {})


SIMULATIONS = {
    each.name: each
    for each in [
        Simulation(
            reference=heat_with_source,
            shape=(8192, 8192),
            steps=96,
            state=["u"],
            drive="power",
            record="reading",
            points={"heaters": one_point, "probes": lambda shape: one_point(shape, down=2)},
            feed={"u": "next"},
        ),
        Simulation(
            reference=fdtd_2d,
            shape=(6144, 6144),
            steps=48,
            state=["ex", "ey", "hz"],
            drive="drive",
            dtype="float64",
            boundary="nearest",
        ),
        Simulation(
            reference=seismic_2d,
            shape=(512, 1536),
            steps=960,
            state=["previous", "u"],
            drive="wavelet",
            record="traces",
            coefficients={"m": (0.05, 0.15), "damp": (0, 0.01)},
            points={"sources": one_point, "receivers": line_of_points},
            feed={"previous": "u", "u": "next"},
        ),
        Simulation(
            reference=seismic_3d,
            shape=(448, 448, 448),
            steps=96,
            state=["previous", "u"],
            drive="wavelet",
            record="traces",
            coefficients={"m": (0.05, 0.15), "damp": (0, 0.01)},
            points={"sources": one_point, "receivers": line_of_points},
            feed={"previous": "u", "u": "next"},
        ),
    ]
}
