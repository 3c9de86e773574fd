"""Filters as weighted sums of neighbours, in the order in which SciPy adds them up.

That order matters where the output is an integer: a sum that is one bit short of 100 becomes 99.
"""

import functools
import itertools
import numbers
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kiln._errors import ArgumentError

Offset = tuple[int, ...]
Weights = NDArray[np.float64]

_NEGLIGIBLE = sys.float_info.epsilon  # To SciPy, as a weight or as a difference between two.


class Tap(NamedTuple):
    """The cell that one weight applies to, and any `partner` that is first added to it."""

    offset: Offset
    partner: Offset | None = None


class Filter(NamedTuple):
    """The sum of `weight * (cell + sign * partner)` over the taps, divided by `divisor`."""

    taps: tuple[Tap, ...]
    weights: tuple[float, ...]
    boundaries: tuple[tuple[int, str], ...]  # Each axis along which it reads, with its rule.
    is_built_in: bool = False
    skips_zeros: bool = False
    sign: float = 1.0
    divisor: int = 1

    def form(self) -> "Filter":
        """The filter without its run-time values, so that filters with the same code are equal."""
        return self if self.is_built_in else self._replace(weights=(), sign=1.0)

    def offsets(self) -> list[Offset]:
        """The offsets of all the cells that it reads."""
        return [offset for tap in self.taps for offset in tap if offset is not None]

    def part(self, begin: int, end: int) -> "Filter":
        """A run of its taps. Only the last run divides."""
        return self._replace(
            taps=self.taps[begin:end],
            weights=self.weights[begin:end],
            divisor=self.divisor if end >= len(self.taps) else 1,
        )


class Line(NamedTuple):
    """The axis of a 1-D filter in an array of `rank` axes, with its boundary rule."""

    rank: int
    axis: int
    boundary: str

    def filter(
        self, terms: Sequence[tuple[float, int, int | None]], is_built_in: bool, sign: float = 1.0
    ) -> Filter:
        """The filter of these terms: each a weight, a distance, and a partner's or None."""
        before, after = (0,) * self.axis, (0,) * (self.rank - self.axis - 1)
        taps = tuple(
            Tap((*before, own, *after), None if partner is None else (*before, partner, *after))
            for _, own, partner in terms
        )
        weights = tuple(term[0] for term in terms)
        return Filter(taps, weights, ((self.axis, self.boundary),), is_built_in, sign=sign)


def dense(weights: Weights, centre: Sequence[int], boundary: str, built_in: bool) -> Filter:
    """The filter of `correlate`, whose weights have the input's axes. It skips zero weights."""
    return _dense(weights.tobytes(), weights.shape, tuple(centre), boundary, built_in)


@functools.lru_cache(maxsize=64)
def _dense(data: bytes, shape: Offset, centre: Offset, boundary: str, built_in: bool) -> Filter:
    weights = np.frombuffer(data).reshape(shape)
    kept = np.where(np.abs(weights) > _NEGLIGIBLE, weights, 0.0)
    built_in = built_in and bool(np.isfinite(kept).all())
    ranges = [range(-first, size - first) for first, size in zip(centre, kept.shape, strict=True)]
    terms = zip(itertools.product(*ranges), kept.ravel().tolist(), strict=True)
    by_tap = {Tap(offset): weight for offset, weight in terms if weight != 0 or not built_in}
    boundaries = tuple((axis, boundary) for axis, size in enumerate(kept.shape) if size > 1)
    return Filter(tuple(by_tap), tuple(by_tap.values()), boundaries, built_in, not built_in)


def along(line: Line, weights: Weights, centre: int, built_in: bool) -> Filter:
    """The filter of `correlate1d`, in a form that depends on whether the weights are symmetric."""
    built_in = built_in and bool(np.isfinite(weights).all())
    sign = _symmetry(weights)
    if sign == 0:
        return line.filter(_single_terms(weights, centre), built_in)
    values, middle = weights.tolist(), len(weights) // 2
    pairs = [(values[at], at - centre, 2 * middle - at - centre) for at in range(middle)]
    return line.filter([(values[middle], middle - centre, None), *pairs], built_in, sign)


def along_in_one_form(line: Line, weights: Weights, centre: int, keeps_order: bool) -> Filter:
    """As `along`, in a form that serves all weights of this length.

    If it `keeps_order`, it has the terms of both orders, with zeros for those that do not apply.
    A zero times infinity is a NaN, but an integer output makes the same of both.
    """
    if not keeps_order or len(weights) % 2 == 0 or len(weights) == 1:
        return line.filter(_single_terms(weights, centre), False)
    values, sign = weights.tolist(), _symmetry(weights)
    middle, last = len(values) // 2, len(values) - 1
    terms: list[tuple[float, int, int | None]] = [
        (values[middle] if sign else 0.0, middle - centre, None),
        (0.0 if sign else values[last], last - centre, None),
        *((values[at], at - centre, last - at - centre) for at in range(middle)),
        *((0.0 if sign else values[at], at - centre, None) for at in range(middle, last)),
    ]
    return line.filter(terms, False, sign)


@functools.lru_cache(maxsize=256)
def uniform(line: Line, size: int, centre: int) -> Filter:
    """The mean of `size` cells."""
    terms = [(1.0, at - centre, None) for at in range(size)]
    return line.filter(terms, True)._replace(divisor=size)


@functools.lru_cache(maxsize=256)
def three_point(line: Line, *weights: float) -> Filter:
    """A filter of a cell and its two neighbours, whose weights are built in."""
    return along(line, np.array(weights, np.float64), 1, built_in=True)


def gaussian(
    line: Line, sigma: Any, order: int, truncate: float, radius: Any, built_in: bool
) -> Filter:
    """The convolution with a Gaussian, or with its derivative of `order`."""
    if radius is None:
        radius = int(truncate * float(sigma) + 0.5)
    if not isinstance(radius, numbers.Integral) or radius < 0:
        raise ArgumentError(f"the radius is {radius!r}, but must be a nonnegative integer")
    if order < 0:
        raise ArgumentError(f"the order is {order}, but must be non-negative")
    variance = sigma * sigma if isinstance(sigma, np.floating) else float(sigma * sigma)
    return _gaussian(line, variance, order, int(radius), built_in)


# SciPy works with a float32 variance in that type, so the cache tells types apart.
@functools.lru_cache(maxsize=256, typed=True)
def _gaussian(line: Line, variance: float, order: int, radius: int, built_in: bool) -> Filter:
    distances = np.arange(-radius, radius + 1)
    bell = np.exp(-0.5 / variance * distances**2)
    bell /= bell.sum()
    # The derivative of p(x) bell(x) is (p'(x) - x p(x) / variance) bell(x).
    powers = np.arange(order + 1)
    coefficients = (powers == 0).astype(np.float64)
    for _ in range(order):
        derivative = np.roll(powers * coefficients, -1)
        coefficients = derivative - np.roll(coefficients, 1) * (1 / np.float64(variance))
    polynomial = (distances[:, None].astype(np.float64) ** powers) @ coefficients
    return along(line, (polynomial * bell)[::-1], radius, built_in)


def _single_terms(weights: Weights, centre: int) -> list[tuple[float, int, int | None]]:
    values = weights.tolist()
    return [(values[at], at - centre, None) for at in (len(values) - 1, *range(len(values) - 1))]


def _symmetry(weights: Weights) -> float:
    """1 or -1 if SciPy takes the second half of the weights for the first times that, else 0."""
    half = len(weights) // 2
    if len(weights) % 2 == 1:
        for sign in (1.0, -1.0):
            with np.errstate(invalid="ignore"):
                differences = weights[:half] - sign * weights[:half:-1]
            if not (np.abs(differences) > _NEGLIGIBLE).any():
                return sign
    return 0.0
