"""Runs filters of real arrays, as one stencil where the limits of a text allow that."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from kiln import _kiln
from kiln import _ndimage_text as text
from kiln._ndimage_arrays import Array
from kiln._ndimage_filters import Filter, Tap
from kiln._ndimage_memo import note_run
from kiln._protocols import StreamLike

# The limits of a stencil.
_MAX_TEXT_AXES = 3
_MAX_ARRAY_AXES = 7
_MAX_REACH = 128
_MAX_SCALARS = 128
_MAX_WINDOWS = 30  # Of 32 fields, with the output and the partial sum.
_MAX_BUILT_IN_TAPS = 3000  # Each has up to six of a text's 20,000 terms and operators.

# Each run of taps is compiled apart, so past this many it is better to have one text for all.
_MAX_UNROLLED_TAPS = 3500


@functools.lru_cache(maxsize=256)
def _stencil(source: str, boundary: tuple[str, ...], cval: str, is_double: bool) -> _kiln.Stencil:
    arithmetic = "float64" if is_double else None
    return _kiln.Stencil(
        source, boundary=boundary, boundary_value=float(cval), name="ndimage", arithmetic=arithmetic
    )


def run_stencil(
    source: str,
    boundary: tuple[str, ...],
    cval: float,
    is_double: bool,
    arguments: dict[str, Any],
    stream: StreamLike | None,
) -> None:
    """Puts one step of a text on the stream, with the arguments that the text names."""
    stencil = _stencil(source, boundary, repr(cval), is_double)  # A NaN never equals itself.
    names = [*stencil.fields, *stencil.scalars]
    stencil.bind({name: arguments[name] for name in names}).run(stream)
    note_run(stencil, arguments)


class FilterRunner:
    """Puts the stencils of one call on the stream that the caller named, if any.

    Arrays are real, have one shape and at least one axis, and do not overlap.
    """

    def __init__(self, stream: StreamLike | None, allows_float: bool = False) -> None:
        self._stream = stream
        self._allows_float = allows_float

    def chain(self, filters: Sequence[Filter], input: Array, output: Array, cval: float) -> None:
        """Applies each filter to the result of the one before, as the output's type holds that."""
        if not filters:
            self.copy(input, output)
            return
        groups = list(_groups(filters))
        between = np.uint8 if output.dtype.kind == "b" else output.dtype  # SciPy's bool is a byte.
        for group in groups:
            is_last = group is groups[-1]
            result = output if is_last else Array.empty(output.shape, between, output.stream)
            if _fit_one_text(*group):
                self._run_filters(text.stages, group, input, result, cval)
            else:
                self._run_in_parts(group[0], input, result, cval)
            input = result

    def total(self, filters: Sequence[Filter], input: Array, output: Array, cval: float) -> None:
        """Adds up the filters of one input, in the output's type."""
        fits_double = output.dtype.kind == "f" or output.dtype.itemsize < 8
        if len(filters) > 1 and fits_double and _fit_one_text(*filters):
            self._run_filters(text.total, filters, input, output, cval)
            return
        self.chain(filters[:1], input, output, cval)
        for filter in filters[1:]:
            self.accumulate("+", filter, input, output, cval, output.dtype)

    def accumulate(
        self, operator: str, filter: Filter, input: Array, output: Array, cval: float, dtype: Any
    ) -> None:
        """Adds the result of a filter, as `dtype` holds it, to the output, or subtracts it."""
        term = Array.empty(output.shape, dtype, output.stream)
        self.chain([filter], input, term, cval)
        setting = self._setting([], term, output)
        self._run(text.update(operator, setting), setting, input=term.as_signed(), output=output)

    def copy(self, input: Array, output: Array) -> None:
        """Converts as NumPy's assignment would."""
        setting = self._setting([], input, output)
        source = input if output.dtype.kind == "f" else input.as_signed()
        self._run(text.copy(setting), setting, input=source, output=output)

    def _run_filters(
        self,
        write: Callable[[tuple[Filter, ...], text.Setting], str],
        filters: Sequence[Filter],
        input: Array,
        output: Array,
        cval: float,
    ) -> None:
        setting = self._setting(filters, input, output)
        source = write(tuple(filter.form() for filter in filters), setting)
        scalars = text.scalars_of(filters)
        self._run(source, setting, _boundaries(filters), cval, scalars, input=input, output=output)

    def _run_in_parts(self, filter: Filter, input: Array, output: Array, cval: float) -> None:
        """Takes a run of taps at a time, and keeps the sum so far in an array.

        Where offsets cannot reach the cells, each is a field: a window on a padded copy.
        """
        windows = not _is_in_reach([filter]) or len(filter.taps) > _MAX_UNROLLED_TAPS
        if windows:
            input, centre = self._padded(input, filter, cval)
            count = _MAX_WINDOWS // (2 if any(tap.partner for tap in filter.taps) else 1)
        else:
            count = _MAX_BUILT_IN_TAPS if filter.is_built_in else _MAX_SCALARS - 1
        setting = self._setting([] if windows else [filter], input, output)
        boundaries = {} if windows else _boundaries([filter])
        partial = Array.empty(output.shape, "f8" if setting.is_double else "f4", output.stream)
        for begin in range(0, max(len(filter.taps), 1), count):
            part, fields = filter.part(begin, begin + count), {"input": input}
            if windows:
                part, fields = _on_windows(part, input, centre, output.shape)
            is_last = begin + count >= len(filter.taps)
            source = text.part(part.form(), setting, begin == 0, is_last, windows)
            fields |= {"partial": partial, "output": output}
            self._run(source, setting, boundaries, cval, text.scalars_of([part]), **fields)

    def _padded(self, input: Array, filter: Filter, cval: float) -> tuple[Array, list[int]]:
        """A copy with all the cells that the filter reads, and where the input begins in that."""
        offsets, first = filter.offsets(), [0] * len(input.shape)
        for axis, boundary in filter.boundaries:
            distances = [0, *(offset[axis] for offset in offsets)]
            first[axis] = -min(distances)
            input = self._padded_along(input, axis, first[axis], max(distances), boundary, cval)
        return input, first

    def _padded_along(
        self, input: Array, axis: int, before: int, after: int, boundary: str, cval: float
    ) -> Array:
        size = input.shape[axis]
        shape = (*input.shape[:axis], before + size + after, *input.shape[axis + 1 :])
        padded = Array.empty(shape, np.float64, input.stream)
        self.copy(input, padded.sliced(axis, before, size))
        for begin, count in ((0, before), (before + size, after)):
            if count and boundary == "constant":
                setting = self._setting([], padded, padded)
                margin = padded.sliced(axis, begin, count)
                self._run(text.fill(setting), setting, scalars={"value": cval}, output=margin)
            elif count:
                for at, first, length, step in _runs(
                    _source_indices(begin - before, count, size, boundary)
                ):
                    source = input.sliced(axis, first, length, step)
                    self.copy(source, padded.sliced(axis, begin + at, length))
        return padded

    def _setting(self, filters: Sequence[Filter], input: Array, output: Array) -> text.Setting:
        """The text's axes are those that are filtered, and then the last, which need no view."""
        filtered = _boundaries(filters)
        by_preference = sorted(range(len(output.shape)), key=lambda axis: (axis in filtered, axis))
        is_double = not (self._allows_float and output.dtype == np.float32)
        axes = tuple(sorted(by_preference[-_MAX_TEXT_AXES:]))
        return text.Setting(axes, input.dtype, output.dtype, is_double)

    def _run(
        self,
        source: str,
        setting: text.Setting,
        boundaries: dict[int, str] | None = None,
        cval: float = 0.0,
        scalars: dict[str, float] | None = None,
        **fields: Array,
    ) -> None:
        fields["output"] = fields["output"].as_signed()
        axes = range(len(fields["output"].shape))
        order = [*(axis for axis in axes if axis not in setting.axes), *setting.axes]
        arrays = [each if order == list(axes) else each.permuted(order) for each in fields.values()]
        rules = tuple((boundaries or {}).get(axis, "ghost") for axis in setting.axes)
        cval = cval if "constant" in rules else 0.0
        for batch in _batches(arrays):
            sources = {name: array.source for name, array in zip(fields, batch, strict=True)}
            arguments = sources | (scalars or {})
            run_stencil(source, rules, cval, setting.is_double, arguments, self._stream)


def _boundaries(filters: Sequence[Filter]) -> dict[int, str]:
    return dict(pair for filter in filters for pair in filter.boundaries)


def _is_in_reach(filters: Sequence[Filter]) -> bool:
    """Whether the offsets of one text can name all the cells."""
    offsets = [offset for filter in filters for offset in filter.offsets()]
    reach = max(map(abs, itertools.chain.from_iterable(offsets)), default=0)
    return len(_boundaries(filters)) <= _MAX_TEXT_AXES and reach <= _MAX_REACH


@functools.lru_cache(maxsize=256)
def _fit_one_text(*filters: Filter) -> bool:
    return (
        sum(len(filter.taps) for filter in filters) <= _MAX_BUILT_IN_TAPS
        and len(text.scalars_of(filters)) <= _MAX_SCALARS
        and _is_in_reach(filters)
    )


def _groups(filters: Sequence[Filter]) -> Iterator[list[Filter]]:
    """The longest runs that each fit one text, and alone any filter that fits none."""
    group = [filters[0]]
    for filter in filters[1:]:
        if not _fit_one_text(*group, filter):
            yield group
            group = []
        group.append(filter)
    yield group


def _batches(arrays: Sequence[Array]) -> Iterator[Sequence[Array]]:
    """The arrays, in slices if they have more axes than a stencil takes."""
    if len(arrays[0].shape) <= _MAX_ARRAY_AXES:
        yield arrays
    else:
        for rows in zip(*(array.rows() for array in arrays), strict=True):
            yield from _batches(rows)


def _on_windows(
    filter: Filter, padded: Array, centre: Sequence[int], shape: tuple[int, ...]
) -> tuple[Filter, dict[str, Array]]:
    """The filter with the number of a window for each offset, and those windows by name."""
    numbers = itertools.count()
    taps = [Tap((next(numbers),), (next(numbers),) if tap.partner else None) for tap in filter.taps]
    windows = {
        f"window{number}": padded.window(np.add(centre, offset).tolist(), shape)
        for number, offset in enumerate(filter.offsets())
    }
    return filter._replace(taps=tuple(taps)), windows


def _source_indices(begin: int, count: int, size: int, boundary: str) -> list[int]:
    """The cells that a boundary rule reads for the `count` indices from `begin` on."""
    indices = np.arange(begin, begin + count)
    if boundary == "nearest":
        images = indices.clip(0, size - 1)
    elif boundary == "wrap":
        images = indices % size
    else:
        repeats_edge = boundary == "reflect"
        period = 2 * size if repeats_edge else max(2 * size - 2, 1)
        images = np.minimum(indices % period, period - repeats_edge - indices % period)
    return [int(image) for image in images]


def _runs(indices: Sequence[int]) -> Iterator[tuple[int, int, int, int]]:
    """Evenly spaced runs: for each its place, its first index, its length and its step."""
    begin = 0
    while begin < len(indices):
        end = begin + 1
        step = indices[end] - indices[begin] if end < len(indices) else 1
        while end < len(indices) and indices[end] - indices[end - 1] == step:
            end += 1
        yield begin, indices[begin], end - begin, step
        begin = end
