"""The checks that scipy.ndimage makes of its arguments, with its errors."""

import operator
import sys
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from kiln._errors import ArgumentError

_MODES = {
    **{name: name for name in ("reflect", "constant", "nearest", "mirror", "wrap")},
    **{"grid-mirror": "reflect", "grid-constant": "constant", "grid-wrap": "wrap"},
}


class FilterError(ArgumentError, RuntimeError):
    """A wrong argument for which SciPy raises a RuntimeError."""


class AxisError(ArgumentError, IndexError):
    """An axis that the input lacks."""


def to_integer(value: Any, name: str) -> int:
    """The value of an integer of any type."""
    try:
        return operator.index(value)
    except TypeError:
        raise ArgumentError(
            f"{name} is {value!r}, which cannot be interpreted as an integer"
        ) from None


def to_axis(axis: Any, rank: int) -> int:
    """An axis, counted from the first."""
    number = to_integer(axis, "the axis")
    if not -rank <= number < rank:
        raise AxisError(f"axis {number} is out of range for an input with {rank} axes")
    return number % rank


def to_axes(axes: Any, rank: int) -> list[int]:
    """The axes that are named, in the order given, or all for None."""
    if axes is None:
        return list(range(rank))
    chosen = [to_axis(axis, rank) for axis in (axes if np.iterable(axes) else [axes])]
    if len(set(chosen)) != len(chosen):
        raise ArgumentError(f"the axes must be unique, but are {chosen}")
    return chosen


def for_each_axis(value: Any, count: int, name: str) -> list[Any]:
    """A value for each of `count` axes, given either one value for all or a sequence."""
    if isinstance(value, str) or not np.iterable(value):
        return [value] * count
    values = list(value)
    if len(values) != count:
        raise FilterError(
            f"{name} has {len(values)} values, but a sequence argument must have length equal to "
            f"input rank, or to the count of `axes`: {count}"
        )
    return values


def to_boundary(mode: Any) -> str:
    """Kiln's name for one of SciPy's modes."""
    if not isinstance(mode, str) and isinstance(mode, Iterable):
        raise FilterError(f"the mode is {mode!r}, but a sequence of modes is not supported here")
    if not isinstance(mode, str) or mode not in _MODES:
        raise FilterError(f"the mode is {mode!r}, but must be one of {', '.join(_MODES)}")
    return _MODES[mode]


def to_centre(origin: Any, size: int, flips: bool = False) -> int:
    """The index of the weight that falls on the cell itself, once they are reversed if `flips`."""
    shift = to_integer(origin, "the origin")
    centre = size // 2 + shift
    if not 0 <= centre < size:
        raise ArgumentError(
            f"invalid origin: it is {shift}, but for {size} weights must be from {-(size // 2)} "
            f"to {(size - 1) // 2}"
        )
    return size - 1 - centre if flips else centre


def to_cval(cval: Any, is_complex: bool) -> complex:
    """The value beyond an edge, for an input that is complex or not."""
    if not is_complex and not isinstance(cval, float) and np.iscomplexobj(cval):
        raise ArgumentError(f"cval is {cval!r}, but may be complex only if the input is")
    try:
        return complex(cval)
    except (TypeError, ValueError):
        raise ArgumentError(f"cval is {cval!r}, but must be a number") from None


def require_supported(dtype: np.dtype[Any], name: str) -> None:
    """Refuses the types that SciPy does."""
    if dtype.kind not in "biu" and dtype.char not in "fdFD":
        raise FilterError(
            f"{name} has the type {dtype}, which is not supported: it must be bool, an integer, "
            "float32, float64, complex64 or complex128"
        )


def require_output_kind(dtype: np.dtype[Any], is_complex: bool) -> None:
    """Refuses an output that is complex when the result is not, or the reverse."""
    require_supported(dtype, "the output")
    if is_complex and dtype.kind != "c":
        raise FilterError(f"the output must have complex dtype, but has {dtype}")
    if dtype.kind == "c" and not is_complex:
        raise FilterError(f"the output is {dtype}, which is not supported for a real result")


def to_output_type(output: Any, input: np.dtype[Any], is_complex: bool) -> np.dtype[Any]:
    """The type of a new result, where `output` is None or names one."""
    if output is None:
        return np.promote_types(input, np.complex64) if is_complex else input
    is_torch = type(output).__module__ == "torch"
    try:
        dtype = np.dtype(str(output).removeprefix("torch.") if is_torch else output)
    except (TypeError, ValueError):
        raise FilterError(
            f"the output is {output!r}, but must be an array on the GPU or a numeric dtype"
        ) from None
    if is_complex and dtype.kind in "biuf" and not isinstance(output, str):
        warnings.warn("promoting specified output dtype to complex", stacklevel=_level_of_user())
        dtype = np.promote_types(dtype, np.complex64)
    require_output_kind(dtype, is_complex)
    return dtype.newbyteorder("=")


def _level_of_user() -> int:
    """The `stacklevel` at which the caller's warning names the nearest line outside Kiln."""
    level = 1
    while sys._getframe(level).f_globals.get("__package__") == __package__:
        level += 1
    return level
