"""Remembers which stencil a call of a filter came to, so that the same call goes straight to it."""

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
    """The stencils that this thread's call has run so far, if it is to be remembered."""

    runs: list[_Run] | None = None


_recording = _Recording()


class _Plan(NamedTuple):
    """One stencil that goes from the caller's input to the output."""

    stencil: weakref.ref[_kiln.Stencil]  # The cache of texts decides how long its code is kept.
    scalars: dict[str, float]
    dtype: np.dtype[Any]  # Of the output.


def note_run(stencil: _kiln.Stencil, arguments: dict[str, Any]) -> None:
    """Says that the current call has run this."""
    if _recording.runs is not None:
        _recording.runs.append((stencil, arguments))


def remembered(function: Callable[_Arguments, Any]) -> Callable[_Arguments, Any]:
    """For a function whose first argument is `input`, and that has an `output` and a `stream`."""
    names = list(inspect.signature(function).parameters)
    positional = names[: names.index("stream")]
    plans: dict[Hashable, _Plan] = {}

    @functools.wraps(function)
    def call(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> Any:
        rest: dict[str, Any] = dict(zip(positional, arguments, strict=False), **keywords)
        if len(rest) != len(arguments) + len(keywords):  # Python has the words for that.
            return function(*arguments, **keywords)
        input, output = rest.pop("input", None), rest.pop("output", None)
        stream = rest.pop("stream", None)
        source = _kiln.describe_array(input, "the input")
        target = None if isinstance(output, type) else _kiln.describe_array(output, "the output")
        key = _key_of(source, target or repr(output), rest)
        if source is not None and (plan := plans.get(key)) and (stencil := plan.stencil()):
            shape, dtype, device = source
            if target is None:
                on = stream_of(stream, device)
                output = Array(input, shape, dtype, on).empty_like(plan.dtype).source
            try:
                bound = stencil.bind(plan.scalars, input=input, output=output)
            except ArgumentError:  # As when these two overlap, which takes a copy.
                return function(*arguments, **keywords)
            bound.run(stream)
            return output
        result, runs = _record(lambda: function(*arguments, **keywords))
        if key is not None and (plan := _plan_of(runs, input, result)):
            if len(plans) >= _MAX_CALLS:
                plans.clear()
            plans[key] = plan
        return result

    return call


def _record(work: Callable[[], Any]) -> tuple[Any, list[_Run]]:
    runs: list[_Run] = []
    _recording.runs = runs
    try:
        return work(), runs
    finally:
        _recording.runs = None


def _plan_of(runs: list[_Run], input: Any, output: Any) -> _Plan | None:
    """None unless one stencil did it all, on those very arrays."""
    if len(runs) != 1:
        return None
    stencil, arguments = runs[0]
    described = _kiln.describe_array(output, "the output")
    is_direct = arguments.get("input") is input and arguments.get("output") is output
    if not is_direct or len(stencil.fields) != 2 or described is None:
        return None
    scalars = {name: arguments[name] for name in stencil.scalars}
    return _Plan(weakref.ref(stencil), scalars, described[1])


def _key_of(source: Hashable, target: Hashable, rest: dict[str, Any]) -> Hashable:
    """None if an argument's value cannot be seen at a glance, as that of an array on the GPU."""
    try:
        return source, target, tuple(rest), tuple(map(_frozen, rest.values()))
    except TypeError:
        return None


def _frozen(value: Any) -> Hashable:
    """Equal only for values that no filter can tell apart, as it can 0.0 from -0.0, or from 0."""
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return value.dtype, value.shape, value.tobytes()
    if type(value) in (list, tuple):
        return tuple(map(_frozen, value))
    if value is None or type(value) in (str, int, float, complex, bool):
        return repr(value)
    if isinstance(value, np.number):
        return value.dtype, value.tobytes()
    raise TypeError
