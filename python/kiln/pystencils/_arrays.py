"""Checks an array against what pystencils was told of its field."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kiln import _kiln
from kiln._errors import ArgumentError

Shape = tuple[int, ...]
Pattern = tuple[int | None, ...]
"""A shape or strides, with None where the field leaves the number open."""


def pattern_of(sizes: Sequence[object]) -> Pattern:
    return tuple(int(size) if isinstance(size, int | np.integer) else None for size in sizes)


def argument(values: Mapping[str, Any], name: str) -> Any:
    if name not in values:
        raise ArgumentError(f"the argument {name} is missing")
    return values[name]


def checked_shape(name: str, array: Any, dtype: np.dtype[Any], expected: Pattern | None) -> Shape:
    """The array's shape, if that and its type are the field's."""
    described = _kiln.describe_array(array, name)
    if described is None:
        raise ArgumentError(f"{name} is a {type(array).__name__}, but must be an array")
    shape, actual = described[:2]
    # DLPack and the CUDA array interface may lose the members of a record.
    if actual != dtype and not (actual.kind == "V" and actual.itemsize == dtype.itemsize):
        raise ArgumentError(f"{name} is a {actual} array, but its field is {dtype}")
    if expected is not None and (
        len(shape) != len(expected)
        or any(size not in (None, given) for given, size in zip(shape, expected, strict=True))
    ):
        raise ArgumentError(f"{name} has the shape {shape}, but its field has {_text(expected)}")
    return shape


def checked_strides(name: str, array: Any, shape: Shape, itemsize: int, expected: Pattern) -> Shape:
    """The array's strides in elements, if they are those that the field fixes."""
    strides = _strides_of(name, array, shape, itemsize)
    for size, given, stride in zip(shape, strides, expected, strict=False):
        if size > 1 and stride not in (None, given):
            raise ArgumentError(
                f"{name} has the strides {strides}, but its field has {_text(expected)}"
            )
    return strides


def common_shape(shapes: Mapping[str, Shape]) -> Shape:
    """The one shape that all these arrays must have."""
    first, shape = next(iter(shapes.items()), ("", ()))
    for name, other in shapes.items():
        if other != shape:
            raise ArgumentError(f"{name} has {other} cells, but {first} has {shape}")
    return shape


def _strides_of(name: str, array: Any, shape: Shape, itemsize: int) -> Shape:
    if callable(getattr(array, "stride", None)):  # PyTorch has no interface for some tensors.
        return tuple(array.stride())
    in_bytes = getattr(array, "strides", None)
    if in_bytes is None:
        if not hasattr(array, "__cuda_array_interface__"):
            raise ArgumentError(f"{name} has neither strides nor a __cuda_array_interface__")
        in_bytes = array.__cuda_array_interface__.get("strides")
    if in_bytes is None:
        return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return tuple(stride // itemsize for stride in in_bytes)


def _text(pattern: Pattern) -> str:
    return f"({', '.join('any' if size is None else str(size) for size in pattern)})"
