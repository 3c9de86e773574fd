"""The stencil texts of filters, with SciPy's conversions to the output's type.

`fma(a, b, 0)` and `fma(a, 1, b)` are a product and a sum that are rounded on their own: no compiler
merges them with their neighbours, or reorders them.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from kiln._ndimage_filters import Filter, Offset

Dtype = np.dtype[Any]


class Setting(NamedTuple):
    """What a text depends on, besides its filters."""

    axes: tuple[int, ...]  # The arrays' axes that the text indexes. The rest form a batch.
    input: Dtype
    output: Dtype
    is_double: bool

    def at(self, name: str, offset: Offset | None = None) -> str:
        """A read of a field or a temporary, at the cell itself unless there is an offset."""
        return f"{name}[{','.join(str(offset[axis] if offset else 0) for axis in self.axes)}]"


def scalars_of(filters: Sequence[Filter]) -> dict[str, float]:
    """The values of the scalars in a text of these filters."""
    scalars: dict[str, float] = {}
    for number, filter in enumerate(filters):
        if not filter.is_built_in:
            scalars |= {f"weight{number}_{at}": each for at, each in enumerate(filter.weights)}
            if any(tap.partner for tap in filter.taps):
                scalars[f"sign{number}"] = filter.sign
    return scalars


@functools.lru_cache(maxsize=256)
def stages(filters: tuple[Filter, ...], setting: Setting) -> str:
    """Applies each filter to the result of the one before, as the output's type holds that."""
    lines, source = [], "input"
    for number, filter in enumerate(filters):
        name = f"stage{number}"
        lines += _sum(name, number, filter, functools.partial(setting.at, source), setting)
        if number < len(filters) - 1:
            lines += _read_back(name, setting)
        source = name
    return "\n".join(lines + _store(source, setting))


@functools.lru_cache(maxsize=256)
def total(filters: tuple[Filter, ...], setting: Setting) -> str:
    """Adds up the filters of one input, in the output's type, which is no 64-bit integer."""
    lines = []
    for number, filter in enumerate(filters):
        name = "term" if number else "total"
        lines += _sum(name, number, filter, functools.partial(setting.at, "input"), setting)
        lines += _read_back(name, setting)
        if number:
            lines.append("total = total + term")
        if 0 < number < len(filters) - 1 and setting.output.kind == "f":
            lines += _read_back("total", setting)
    if setting.output.kind in "iu":
        lines.append(f"total = {_wrapped('total', setting.output)}")
    value = "total != 0" if setting.output.kind == "b" else "total"
    return "\n".join([*lines, f"{setting.at('output')} = {value}"])


@functools.lru_cache(maxsize=256)
def part(filter: Filter, setting: Setting, is_first: bool, is_last: bool, windows: bool) -> str:
    """One run of a filter's taps. The sum so far is in the field `partial`.

    With `windows`, the offset `(n,)` stands for the field `window<n>` at the cell itself.
    """

    def read(offset: Offset) -> str:
        return setting.at(f"window{offset[0]}") if windows else setting.at("input", offset)

    lines = _sum("sum", 0, filter, read, setting, None if is_first else setting.at("partial"))
    end = _store("sum", setting) if is_last else [f"{setting.at('partial')} = sum"]
    return "\n".join(lines + end)


def copy(setting: Setting) -> str:
    """Converts as NumPy's assignment would. Between integers, a uint64 is bound as int64."""
    value = setting.at("input")
    if setting.input.kind == "f" and setting.output.kind in "iu":
        return "\n".join([f"value = {value}", *_store("value", setting)])
    return _assignment(value, setting)


def update(operator: str, setting: Setting) -> str:
    """Adds the input to the output, or subtracts it, as NumPy would."""
    return _assignment(f"{setting.at('output')} {operator} {setting.at('input')}", setting)


def fill(setting: Setting) -> str:
    """Sets the output to the scalar `value`."""
    return f"{setting.at('output')} = value"


def _sum(
    name: str,
    number: int,
    filter: Filter,
    read: Callable[[Offset], str],
    setting: Setting,
    start: str | None = None,
) -> list[str]:
    """Statements that leave the filter's value, plus any `start`, in the temporary `name`."""
    products = [_product(number, at, filter, read, setting) for at in range(len(filter.taps))]
    if filter.skips_zeros:
        lines = [f"{name} = {start or 0}"] + [
            f"{name} = weight{number}_{at} != 0 ? {name} + {product} : {name}"
            for at, product in enumerate(products)
        ]
    else:
        lines = [f"{name} = {' + '.join([start, *products] if start else products) or 0}"]
    return lines + ([f"{name} = {name} / {filter.divisor}"] if filter.divisor != 1 else [])


def _product(
    number: int, at: int, filter: Filter, read: Callable[[Offset], str], setting: Setting
) -> str:
    offset, partner = filter.taps[at]
    weight = repr(filter.weights[at]) if filter.is_built_in else f"weight{number}_{at}"
    cells = read(offset)
    if partner is not None:
        sign = repr(filter.sign) if filter.is_built_in else f"sign{number}"
        cells = f"fma({read(partner)}, {sign}, {cells})"
    # Whole numbers times an integer field are summed in 64 bits, which could overflow.
    is_whole = filter.is_built_in and setting.input.kind != "f"
    if weight == "1.0" and not (is_whole and setting.input.itemsize == 8):
        return cells
    if is_whole or setting.output.kind != "f":
        return f"fma({weight}, {cells}, 0)"
    return f"{weight} * {cells}"


def _store(name: str, setting: Setting) -> list[str]:
    """Stores a temporary in the output, which for uint64 is bound as int64."""
    lines = [] if setting.output.kind == "f" else _truncate(name, setting.output)
    value = f"{name} != 0" if setting.output.kind == "b" else name
    return [*lines, f"{setting.at('output')} = {value}"]


def _read_back(name: str, setting: Setting) -> list[str]:
    """Gives a temporary the value that it would have after a trip through the output."""
    if setting.output == np.uint64:
        return [
            *_truncate(name, setting.output),
            f"{name} = {name} < 0 ? {name} + {2.0**64} : {name}",
        ]
    if setting.output.kind != "f":
        return _truncate(name, setting.output)
    return _round_to_float(name) if setting.is_double and setting.output == np.float32 else []


def _round_to_float(name: str) -> list[str]:
    """Rounds a double to 24 bits by Veltkamp's splitting, and minds the ends of float's range."""
    least_normal, too_large = 2.0**-126, 2.0**128 - 2.0**103
    shift = 1.5 * 2.0**-97  # Doubles near it are as far apart as subnormal floats.
    return [
        f"scaled = fma({name}, {2**29 + 1}, 0)",
        f"normal = fma(fma({name}, -1, scaled), -1, scaled)",
        f"subnormal = fma(fma({name}, 1, {shift}), 1, {-shift})",
        f"{name} = abs({name}) < {least_normal} ? subnormal"
        f" : abs({name}) < {too_large} ? normal : {name} * 1e300",
    ]


def _truncate(name: str, dtype: Dtype) -> list[str]:
    """C's cast of a double, as x86-64 does it. A store alone would saturate, where SciPy wraps.

    The processor converts to a signed integer of 32 or 64 bits, gives the least one for a value
    that does not fit, and keeps the low bits. SciPy's bool is a byte.
    """
    limit = 2.0**63 if dtype.itemsize == 8 or dtype == np.uint32 else 2.0**31
    lines = [f"{name} = trunc({name})"]
    if dtype == np.uint64:
        lines.append(
            f"{name} = {name} >= {2.0**64} ? 0 : {name} >= {limit} ? {name} - {2.0**64} : {name}"
        )
    if dtype.itemsize == 8 or dtype == np.int32:
        return [*lines, f"{name} = abs({name}) < {limit} ? {name} : {-limit}"]
    return [*lines, f"{name} = abs({name}) < {limit} ? {_wrapped(name, dtype)} : 0"]


def _range_of(dtype: Dtype) -> tuple[int, int]:
    """The least value of an integer type, and the count of its values."""
    count = 1 << (8 * dtype.itemsize)
    return -count // 2 if dtype.kind == "i" else 0, count


def _wrapped(name: str, dtype: Dtype) -> str:
    """The low bits of a whole number that is held in a double, for which `%` is slow."""
    least, count = _range_of(dtype)
    return f"{name} - {count} * floor(({name} + {-least}) / {count})"


def _assignment(value: str, setting: Setting) -> str:
    """Stores a value that is exact in 64 bits if the output is an integer, which wraps."""
    if setting.output.kind == "b":
        value = f"{value} != 0"
    elif setting.output.kind != "f" and setting.output.itemsize < 8:
        least, count = _range_of(setting.output)
        value = f"(({value}) % {count} + {-least}) % {count} - {-least}"
    return f"{setting.at('output')} = {value}"
