"""The linear filters of scipy.ndimage, for any library's arrays on a GPU.

Each takes SciPy's arguments. `output` is an array, which may overlap the input, or a dtype. A new
result is of the input's library if that is PyTorch or CuPy, and else a kiln.Buffer.

They also take these keywords:

- `stream`, as a stencil's `run` does.
- `arithmetic`. It is "float64", as in SciPy; "float32" is faster, and applies only to an output of
  float32 or complex64. For `correlate` and `convolve` of a float32 input, that is the default.
- `built_in`, where there are weights. It makes them part of the code, which is faster if many are
  zero; but new weights then cost a compile.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kiln import _kiln
from kiln import _ndimage_arguments as check
from kiln import _ndimage_filters as filters
from kiln._errors import ArgumentError
from kiln._ndimage_arguments import FilterError
from kiln._ndimage_arrays import Array, stream_of
from kiln._ndimage_filters import Filter, Line, Weights
from kiln._ndimage_memo import memoized
from kiln._ndimage_runner import FilterRunner
from kiln._protocols import StreamLike

__all__ = [
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "laplace",
    "sobel",
    "uniform_filter",
]

_Arithmetic = Literal["float64", "float32"]


@memoized
def correlate(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    axes: int | Sequence[int] | None = None,
    stream: StreamLike | None = None,
    arithmetic: _Arithmetic | None = None,
    built_in: bool = False,
) -> Any:
    """Correlates the input with weights that have an axis for each of `axes`.

    Complex weights are conjugated. A NaN under a weight of zero does no harm.
    """
    call = _Call(input, output, cval, stream, arithmetic, weights)
    return _correlate(call, False, mode, origin, axes, built_in)


@memoized
def convolve(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    axes: int | Sequence[int] | None = None,
    stream: StreamLike | None = None,
    arithmetic: _Arithmetic | None = None,
    built_in: bool = False,
) -> Any:
    """As `correlate`, with the weights reversed and not conjugated."""
    call = _Call(input, output, cval, stream, arithmetic, weights)
    return _correlate(call, True, mode, origin, axes, built_in)


@memoized
def correlate1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
    *,
    stream: StreamLike | None = None,
    arithmetic: _Arithmetic = "float64",
    built_in: bool = False,
) -> Any:
    """Correlates the input with a row of weights along one axis.

    Complex weights are conjugated. As in SciPy, here a weight of zero passes a NaN on.
    """
    call = _Call(input, output, cval, stream, arithmetic, weights)
    return _correlate1d(call, False, axis, mode, origin, built_in)


@memoized
def convolve1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
    *,
    stream: StreamLike | None = None,
    arithmetic: _Arithmetic = "float64",
    built_in: bool = False,
) -> Any:
    """As `correlate1d`, with the weights reversed and not conjugated."""
    call = _Call(input, output, cval, stream, arithmetic, weights)
    return _correlate1d(call, True, axis, mode, origin, built_in)


@memoized
def gaussian_filter(
    input: Any,
    sigma: float | Sequence[float],
    order: int | Sequence[int] = 0,
    output: Any = None,
    mode: str | Sequence[str] = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | Sequence[int | None] | None = None,
    axes: int | Sequence[int] | None = None,
    stream: StreamLike | None = None,
    arithmetic: _Arithmetic = "float64",
    built_in: bool = False,
) -> Any:
    """Convolves each of `axes` in turn with a Gaussian, or with its derivative of `order`.

    The weights reach `radius` cells, by default `truncate` times `sigma`.
    """
    call = _Call(input, output, cval, stream, arithmetic)
    chain = []
    for axis, each in call.by_axis(axes, sigma=sigma, order=order, mode=mode, radius=radius):
        if each["sigma"] > 1e-15:
            derivative = check.to_integer(each["order"], "the order")
            line, width, reach = call.line(axis, each["mode"]), each["sigma"], each["radius"]
            chain.append(filters.gaussian(line, width, derivative, truncate, reach, built_in))
    return call.run(call.runner.chain, chain)


@memoized
def uniform_filter(
    input: Any,
    size: int | Sequence[int] = 3,
    output: Any = None,
    mode: str | Sequence[str] = "reflect",
    cval: complex = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    axes: int | Sequence[int] | None = None,
    stream: StreamLike | None = None,
    arithmetic: _Arithmetic = "float64",
) -> Any:
    """Takes the mean of `size` cells along each of `axes` in turn."""
    call = _Call(input, output, cval, stream, arithmetic)
    chain = []
    for axis, each in call.by_axis(axes, size=size, origin=origin, mode=mode):
        if (count := int(each["size"])) > 1:
            centre = check.to_centre(each["origin"], count)
            chain.append(filters.uniform(call.line(axis, each["mode"]), count, centre))
    return call.run(call.runner.chain, chain)


@memoized
def sobel(
    input: Any,
    axis: int = -1,
    output: Any = None,
    mode: str | Sequence[str] = "reflect",
    cval: complex = 0.0,
    *,
    stream: StreamLike | None = None,
    arithmetic: _Arithmetic = "float64",
) -> Any:
    """Correlates `axis` with [-1, 0, 1], and then each other axis with [1, 2, 1]."""
    call = _Call(input, output, cval, stream, arithmetic)
    lines = [call.line(each, rest["mode"]) for each, rest in call.by_axis(None, mode=mode)]
    chain = [filters.three_point(lines.pop(check.to_axis(axis, call.rank)), -1, 0, 1)]
    chain += [filters.three_point(line, 1, 2, 1) for line in lines]
    return call.run(call.runner.chain, chain)


@memoized
def laplace(
    input: Any,
    output: Any = None,
    mode: str | Sequence[str] = "reflect",
    cval: complex = 0.0,
    *,
    axes: int | Sequence[int] | None = None,
    stream: StreamLike | None = None,
    arithmetic: _Arithmetic = "float64",
) -> Any:
    """Adds up the second differences along `axes`."""
    call = _Call(input, output, cval, stream, arithmetic)
    lines = [call.line(axis, each["mode"]) for axis, each in call.by_axis(axes, mode=mode)]
    return call.run(call.runner.total, [filters.three_point(line, 1, -2, 1) for line in lines])


_NO_WEIGHTS = np.zeros(0)


class _Call:
    """The arguments that all filters share, checked; and how complex arrays become real ones."""

    def __init__(
        self,
        input: Any,
        output: Any,
        cval: complex,
        stream: StreamLike | None,
        arithmetic: str | None,
        weights: Any = _NO_WEIGHTS,
    ) -> None:
        described = _kiln.describe_array(input, "the input")
        if described is None or described[2] is None:
            raise ArgumentError("the input must be an array on the GPU; see kiln.Buffer.from_array")
        shape, dtype, device = described
        check.require_supported(dtype, "the input")
        if arithmetic is None:
            arithmetic = "float32" if dtype == np.float32 else "float64"
        if arithmetic not in ("float64", "float32"):
            raise ArgumentError(f"arithmetic is {arithmetic!r}, but must be 'float64' or 'float32'")
        on = stream_of(stream, device)

        self.rank = len(shape)
        self.runner = FilterRunner(stream, allows_float=arithmetic == "float32")
        self.input = Array(input, shape, dtype, on)
        self.cval = check.to_cval(cval, dtype.kind == "c")
        self.weights = _on_host(weights, stream)
        is_complex = "c" in (dtype.kind, self.weights.dtype.kind)
        given = None if isinstance(output, type) else _kiln.describe_array(output, "the output")
        if given is None:
            self.output = self.input.empty_like(check.to_output_type(output, dtype, is_complex))
        elif given[0] != shape:
            raise FilterError(
                f"output shape not correct: it is {given[0]}, not the input's {shape}"
            )
        else:
            check.require_output_kind(given[1], is_complex)
            self.output = Array(output, shape, given[1], on, is_written=True)

    def by_axis(self, axes: Any, **values: Any) -> list[tuple[int, dict[str, Any]]]:
        """Each of the axes, with the value of each keyword for that axis."""
        chosen = check.to_axes(axes, self.rank)
        lists = {
            name: check.for_each_axis(each, len(chosen), name) for name, each in values.items()
        }
        return [
            (axis, {name: each[at] for name, each in lists.items()})
            for at, axis in enumerate(chosen)
        ]

    def line(self, axis: int, mode: Any) -> Line:
        """The axis and boundary rule of a 1-D filter."""
        return Line(self.rank, axis, check.to_boundary(mode))

    def run(
        self, apply: Callable[[Sequence[Filter], Array, Array, float], None], real: Sequence[Filter]
    ) -> Any:
        """Applies filters with real weights to each part of the input, and returns the output."""
        if 0 not in self.input.shape:
            for input, output, cval in zip(*self._parts(), strict=False):
                apply(real, input, output, cval)
        return self.output.source

    def run_weights(self, weights: NDArray[Any], make: Callable[[Weights], Filter]) -> Any:
        """Applies the filter that `make` gives for weights that may be complex."""
        if weights.dtype.kind != "c" or 0 in self.input.shape:
            return self.run(self.runner.chain, [make(weights.real)])
        real, imaginary = make(weights.real), make(weights.imag)
        inputs, outputs, cvals = self._parts()
        self.runner.chain([real], inputs[0], outputs[0], cvals[0])
        self.runner.chain([imaginary], inputs[0], outputs[1], cvals[0])
        for input in inputs[1:]:
            self.runner.accumulate("-", imaginary, input, outputs[0], cvals[1], input.dtype)
            self.runner.accumulate("+", real, input, outputs[1], cvals[1], input.dtype)
        return self.output.source

    def _parts(self) -> tuple[list[Array], list[Array], list[float]]:
        """The real and any imaginary part of the input, the output and cval, with no overlap."""
        inputs, outputs = _real_parts(self.input), _real_parts(self.output)
        if self.input.may_overlap(self.output):
            originals = inputs
            inputs = [Array.empty(part.shape, part.dtype, part.stream) for part in originals]
            for original, copy in zip(originals, inputs, strict=True):
                self.runner.copy(original, copy)
        return inputs, outputs, [self.cval.real, self.cval.imag]


def _correlate(call: _Call, flips: bool, mode: Any, origin: Any, axes: Any, built_in: bool) -> Any:
    origins = {axis: each["origin"] for axis, each in call.by_axis(axes, origin=origin)}
    if len(origins) == call.rank:  # SciPy then ignores their order.
        origins = dict(enumerate(origins.values()))
    if call.weights.ndim != len(origins):
        raise FilterError(
            f"weights.ndim ({call.weights.ndim}) must match len(axes) ({len(origins)}): "
            "the weights have an axis for each that is filtered"
        )
    if call.weights.size == 0:
        raise FilterError(f"no filter weights given: they have the shape {call.weights.shape}")
    others = tuple(axis for axis in range(max(call.rank, 1)) if axis not in origins)
    weights = np.expand_dims(call.weights, others)
    centre = [
        check.to_centre(origins.get(axis, 0), size, flips)
        for axis, size in enumerate(weights.shape)
    ]
    boundary = check.to_boundary(mode)
    return call.run_weights(
        np.flip(weights) if flips else weights.conj(),
        lambda part: filters.dense(part, centre, boundary, built_in),
    )


def _correlate1d(
    call: _Call, flips: bool, axis: Any, mode: Any, origin: Any, built_in: bool
) -> Any:
    weights = call.weights
    if weights.ndim != 1 or weights.size == 0:
        raise FilterError(f"no filter weights given: they must be a row, but are {weights.shape}")
    line = call.line(check.to_axis(axis, call.rank), mode)
    centre = check.to_centre(origin, len(weights), flips)

    def make(part: Weights) -> Filter:
        if built_in:
            return filters.along(line, part, centre, built_in)
        return filters.along_in_one_form(line, part, centre, call.output.dtype.kind in "biu")

    return call.run_weights(weights[::-1] if flips else weights.conj(), make)


def _real_parts(array: Array) -> list[Array]:
    """An array's real and imaginary parts. A scalar array is given one axis."""
    return (array if array.shape else array.view([1], [array.dtype.itemsize])).parts()


def _on_host(weights: Any, stream: StreamLike | None) -> NDArray[Any]:
    """The weights in float64 or complex128."""
    is_numpy = isinstance(weights, np.ndarray)
    described = None if is_numpy else _kiln.describe_array(weights, "the array of weights")
    if described is not None and described[2] is not None:
        shape, dtype, device = described
        on = stream_of(stream, device)
        copy = Array.empty(shape, np.complex128 if dtype.kind == "c" else np.float64, on)
        if 0 not in shape:
            parts = _real_parts(Array(weights, shape, dtype, on))
            for part, copied in zip(parts, _real_parts(copy), strict=True):
                FilterRunner(stream).copy(part, copied)
        weights = copy.source.to_host()
    try:
        return np.asarray(weights, np.complex128 if np.iscomplexobj(weights) else np.float64)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"the weights must be an array of numbers: {error}") from None
