"""Runs the texts of kiln.ndimage with NumPy, on the stand-in driver, whose memory is the host's.

It knows only the notation that those texts use.
"""

import re
import types

import numpy as np

import kiln

NUMPY_MODES = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap"}


def on_host(array):
    """A NumPy array in the same memory."""
    if isinstance(array, np.ndarray):
        return array
    interface = getattr(array, "__array_interface__", None) or array.__cuda_array_interface__
    return np.asarray(types.SimpleNamespace(__array_interface__=interface))


def shifted(array, offsets, boundary, cval):
    for axis, offset, rule in zip(range(-len(offsets), 0), offsets, boundary, strict=True):
        if offset == 0:
            continue
        size, reach = array.shape[axis], abs(offset)
        widths = [(0, 0)] * array.ndim
        widths[axis] = (reach, reach)
        if rule == "constant":
            real = array if array.dtype.kind == "f" else array.astype(float)
            padded = np.pad(real, widths, constant_values=cval)
        else:
            padded = np.pad(array, widths, NUMPY_MODES[rule])
        array = padded.take(np.arange(size) + reach + offset, axis)
    return array


def to_python(expression):
    if " ? " in expression:
        condition, choices = expression.split(" ? ", 1)
        chosen, other = choices.split(" : ", 1)
        return f"where({to_python(condition)}, {to_python(chosen)}, {to_python(other)})"
    return re.sub(r"(\w+)\[([-\d,]+)\]", r"read(\1, [\2])", expression)


def store(array, value):
    if array.dtype.kind in "iu" and np.asarray(value).dtype.kind != "b":
        limits = np.iinfo(array.dtype)
        assert np.all((value >= limits.min) & (value <= limits.max)), "a store would saturate"
    array[...] = value


@np.errstate(all="ignore")
def evaluate(text, boundary, cval, is_double, arguments, stream=None):
    """Takes the place of `run_stencil`."""
    fields = {name: on_host(each) for name, each in arguments.items() if not np.isscalar(each)}
    real = np.float64 if is_double else np.float32

    def load(array):
        # NumPy has no integers of 128 bits, and these texts round a uint64 before all else.
        return array.astype(
            real if array.dtype.kind == "f" or array.dtype == np.uint64 else np.int64
        )

    names = {
        name: load(fields[name]) if name in fields else each for name, each in arguments.items()
    }
    names |= {
        "read": lambda array, offsets: shifted(array, offsets, boundary, cval),
        "fma": lambda a, b, c: real(a) * real(b) + real(c),  # Its product is exact, or c is 0.
        **{name: getattr(np, name) for name in ("where", "abs", "floor", "trunc")},
    }
    for line in text.splitlines():
        target, expression = line.split(" = ", 1)
        value = eval(to_python(expression), names)
        name = target.partition("[")[0]
        if name in fields:
            store(fields[name], value)
        else:
            names[name] = np.broadcast_to(value, fields["output"].shape)


def check_and_evaluate(text, boundary, cval, is_double, arguments, stream=None):
    """As `evaluate`, once Kiln has parsed the text, checked the arguments and made a plan."""
    arithmetic = "float64" if is_double else None
    stencil = kiln.Stencil(text, boundary=boundary, boundary_value=cval, arithmetic=arithmetic)
    stencil.bind({name: arguments[name] for name in [*stencil.fields, *stencil.scalars]})
    evaluate(text, boundary, cval, is_double, arguments)
