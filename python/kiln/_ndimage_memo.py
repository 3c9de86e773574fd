"""Memoizes the stencil that a call of a filter ran, so that an equal call goes straight to it."""

import functools
import inspect
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, ParamSpec

import numpy as np

from kiln import _kiln
from kiln._errors import ArgumentError
from kiln._ndimage_arrays import Array, stream_of

_MAX_CALLS = 256  # For each function.
_Arguments = ParamSpec("_Arguments")
_Run = tuple[_kiln.Stencil, dict[str, Any]]


class _Recording(threading.local):
    """The stencils that this thread's call has run so far, while it is being recorded."""

    runs: list[_Run] | None = None


_recording = _Recording()


class _Shortcut(NamedTuple):
    """One stencil that goes from the caller's input to the output."""

    stencil: weakref.ref[_kiln.Stencil]  # The cache of texts decides how long its code is kept.
    scalars: dict[str, float]
    dtype: np.dtype[Any]  # Of the output.


def note_run(stencil: _kiln.Stencil, arguments: dict[str, Any]) -> None:
    """Records that the current call has run this stencil."""
    if _recording.runs is not None:
        _recording.runs.append((stencil, arguments))


def memoized(function: Callable[_Arguments, Any]) -> Callable[_Arguments, Any]:
    """Decorates a filter whose first argument is `input`, and that has `output` and `stream`."""
    names = list(inspect.signature(function).parameters)
    positional = names[: names.index("stream")]
    shortcuts: dict[Hashable, _Shortcut] = {}

    @functools.wraps(function)
    def call(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> Any:
        rest: dict[str, Any] = dict(zip(positional, arguments, strict=False), **keywords)
        if len(rest) != len(arguments) + len(keywords):  # Let Python raise its TypeError.
            return function(*arguments, **keywords)
        input, output = rest.pop("input", None), rest.pop("output", None)
        stream = rest.pop("stream", None)
        source = _kiln.describe_array(input, "the input")
        target = None if isinstance(output, type) else _kiln.describe_array(output, "the output")
        key = _key_of(source, target or repr(output), rest)
        if (
            source is not None
            and (shortcut := shortcuts.get(key))
            and (stencil := shortcut.stencil())
        ):
            shape, dtype, device = source
            if target is None:
                on = stream_of(stream, device)
                output = Array(input, shape, dtype, on).empty_like(shortcut.dtype).source
            try:
                bound = stencil.bind(shortcut.scalars, input=input, output=output)
            except ArgumentError:  # As when these two overlap, which takes a copy.
                return function(*arguments, **keywords)
            bound.run(stream)
            return output
        result, runs = _record(lambda: function(*arguments, **keywords))
        if key is not None and (shortcut := _shortcut_of(runs, input, result)):
            if len(shortcuts) >= _MAX_CALLS:
                shortcuts.clear()
            shortcuts[key] = shortcut
        return result

    return call


def _record(work: Callable[[], Any]) -> tuple[Any, list[_Run]]:
    runs: list[_Run] = []
    _recording.runs = runs
    try:
        return work(), runs
    finally:
        _recording.runs = None


def _shortcut_of(runs: list[_Run], input: Any, output: Any) -> _Shortcut | None:
    """The shortcut for a call, or None unless one stencil did it all, on those very arrays."""
    if len(runs) != 1:
        return None
    stencil, arguments = runs[0]
    described = _kiln.describe_array(output, "the output")
    is_direct = arguments.get("input") is input and arguments.get("output") is output
    if not is_direct or len(stencil.fields) != 2 or described is None:
        return None
    scalars = {name: arguments[name] for name in stencil.scalars}
    return _Shortcut(weakref.ref(stencil), scalars, described[1])


def _key_of(source: Hashable, target: Hashable, rest: dict[str, Any]) -> Hashable:
    """The key of a call, or None if an argument is not cheap to compare, as a GPU array is."""
    try:
        return source, target, tuple(rest), tuple(map(_frozen, rest.values()))
    except TypeError:
        return None


def _frozen(value: Any) -> Hashable:
    """A hashable form of an argument. It keeps 0.0, -0.0 and 0 apart, as a filter may."""
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return value.dtype, value.shape, value.tobytes()
    if type(value) in (list, tuple):
        return tuple(map(_frozen, value))
    if value is None or type(value) in (str, int, float, complex, bool):
        return repr(value)
    if isinstance(value, np.number):
        return value.dtype, value.tobytes()
    raise TypeError
