"""scipy.ndimage's correlate and convolve, for any library's arrays on a GPU."""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from kiln import _kiln
from kiln._errors import ArgumentError
from kiln._protocols import StreamLike

__all__ = ["convolve", "correlate"]

_MODES = {
    **{name: name for name in ("reflect", "constant", "nearest", "mirror", "wrap")},
    **{"grid-mirror": "reflect", "grid-constant": "constant", "grid-wrap": "wrap"},
}


def correlate(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    axes: int | Sequence[int] | None = None,
    stream: StreamLike | None = None,
) -> Any:
    """Correlates an array of 1 to 3 axes with the weights, as SciPy does.

    `output` is an array or a dtype, of float32 or float64. A new result is of the input's library
    if that is PyTorch or CuPy, and else a kiln.Buffer. The weights become part of the code.
    """
    return _apply(False, input, weights, output, mode, cval, origin, axes, stream)


def convolve(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    axes: int | Sequence[int] | None = None,
    stream: StreamLike | None = None,
) -> Any:
    """As `correlate`, with the weights reversed."""
    return _apply(True, input, weights, output, mode, cval, origin, axes, stream)


def _apply(
    flips: bool,
    input: Any,
    weights: Any,
    output: Any,
    mode: str,
    cval: float,
    origin: int | Sequence[int],
    axes: int | Sequence[int] | None,
    stream: StreamLike | None,
) -> Any:
    described = _kiln.describe_array(input, "the input")
    if described is None or described[2] is None:
        raise ArgumentError("the input must be an array on the GPU; see kiln.Buffer.from_array")
    shape, dtype, device = described
    if not isinstance(mode, str) or mode not in _MODES:
        raise ArgumentError(f"the mode is {mode!r}, but must be one of {', '.join(_MODES)}")
    dense, origins = _on_all_axes(_on_host(weights), origin, axes, len(shape))
    stencil = _stencil(flips, tuple(dense.flat), dense.shape, _MODES[mode], float(cval), origins)

    if isinstance(output, type) or _kiln.describe_array(output, "the output") is None:
        output = _empty_like(
            input,
            shape,
            dtype if output is None else output,
            stream or _kiln.current_stream(device),
        )
    elif output is input:
        input = _contiguous(input, stream)
    stencil.bind(input=input, output=output).run(stream)
    return output


def _on_host(weights: Any) -> np.ndarray[Any, Any]:
    described = _kiln.describe_array(weights, "the array of weights")
    if described is not None and described[2] is not None:
        if not 1 <= len(described[0]) <= 3:
            raise ArgumentError(
                f"the weights have the shape {described[0]}, but must have 1 to 3 axes"
            )
        weights = _contiguous(weights, None).to_host()
    if np.iscomplexobj(weights):
        raise ArgumentError("the weights must be real")
    return np.asarray(weights, dtype=np.float64)


def _contiguous(array: Any, stream: StreamLike | None) -> _kiln.Buffer:
    """A floating copy of an array on the GPU, whatever its strides."""
    described = _kiln.describe_array(array, "the array")
    assert described is not None
    shape, dtype, device = described
    copy = _kiln.Buffer(
        shape, dtype if dtype.kind == "f" else "float64", stream or _kiln.current_stream(device)
    )
    here = f"[{','.join('0' * len(shape))}]"
    _parsed(f"copy{here} = array{here}").bind(array=array, copy=copy).run(stream)
    return copy


def _on_all_axes(
    weights: np.ndarray[Any, Any],
    origin: int | Sequence[int],
    axes: int | Sequence[int] | None,
    rank: int,
) -> tuple[np.ndarray[Any, Any], tuple[int, ...]]:
    """The weights and origins, with one cell along each axis that is not filtered."""
    given = list(range(rank)) if axes is None else np.atleast_1d(axes).tolist()
    chosen = [axis % rank for axis in given if -rank <= axis < rank]
    if len(set(chosen)) != len(given):
        raise ArgumentError(f"the axes are {axes}, but must be distinct axes of the input's {rank}")
    origins = np.atleast_1d(origin).tolist() * (len(chosen) if np.ndim(origin) == 0 else 1)
    if weights.ndim != len(chosen) or len(origins) != len(chosen):
        raise ArgumentError(
            f"{len(chosen)} axes are filtered, but the weights have {weights.ndim} "
            f"and the origin {len(origins)}"
        )
    by_axis = dict(zip(chosen, origins, strict=True))
    others = tuple(axis for axis in range(rank) if axis not in by_axis)
    return np.expand_dims(weights, others), tuple(by_axis.get(axis, 0) for axis in range(rank))


_stencil = functools.lru_cache(maxsize=256)(_kiln.stencil_from_weights)
_parsed = functools.cache(_kiln.Stencil)


def _empty_like(input: Any, shape: tuple[int, ...], dtype: Any, stream: StreamLike) -> Any:
    name = (
        str(dtype).removeprefix("torch.") if "torch" in str(type(dtype)) else np.dtype(dtype).name
    )
    if name not in ("float32", "float64"):
        raise ArgumentError(
            f"the output must be float32 or float64, but would be {name}; give output=numpy.float32"
        )
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(input, torch.Tensor):
        return torch.empty_like(input, dtype=getattr(torch, name))
    if cupy and isinstance(input, cupy.ndarray):
        with input.device:
            return cupy.empty_like(input, dtype=name)
    return _kiln.Buffer(shape, name, stream)
