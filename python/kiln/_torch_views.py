"""The copy through which a compiled launch writes a view, and the check for overlaps.

The compiler may also write a copy of a tensor that is no view. A kernel would not see through
another argument what it writes to a copy. So an argument that overlaps a written one is refused
when the graph runs. Addresses alone cannot tell: the compiler may give two views of an intermediate
a buffer each, or merge a tensor with its clone. So views of one tensor in the graph are compared by
their offsets, and only inputs of the graph by their addresses.
"""

from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from kiln._errors import ArgumentError

_ANY_ADDRESS = 1 << 60
_MAX_OVERLAP_WORK = 1_000_000  # Past this many steps, NumPy assumes an overlap.


def _layout_of(tensor: torch.Tensor, start: int) -> list[int]:
    """Where a tensor's bytes lie, as numbers that a graph can hold."""
    size = tensor.element_size()
    return [start, size, tensor.dim(), *tensor.shape, *(size * each for each in tensor.stride())]


def _as_arrays(layouts: Sequence[int], origin: int) -> Iterator[Any]:
    """A NumPy array for each of the concatenated layouts. Its memory must never be read."""
    while layouts:
        start, size, rank, *rest = layouts
        interface = {
            "version": 3,
            "data": (origin + start, True),
            "typestr": f"V{size}",
            "shape": tuple(rest[:rank]),
            "strides": tuple(rest[rank : 2 * rank]),
        }
        yield np.asarray(SimpleNamespace(__array_interface__=interface))
        layouts = rest[2 * rank :]


def _check_and_clone(
    view: torch.Tensor, positions: list[int], layouts: list[int], inputs: list[torch.Tensor]
) -> torch.Tensor:
    """`layouts` starts with the view's. `positions` numbers those arguments, and then `inputs`."""
    for each in inputs:
        layouts = [*layouts, *_layout_of(each, each.data_ptr() - view.data_ptr())]
    written, *others = _as_arrays(layouts, _ANY_ADDRESS)
    for position, other in zip(positions[1:], others, strict=True):
        if np.may_share_memory(written, other, _MAX_OVERLAP_WORK):  # type: ignore[arg-type, unused-ignore]
            raise ArgumentError(
                f"argument {position + 1} overlaps argument {positions[0] + 1}, which "
                "torch.compile may write through a copy; pass the very same tensor for both, or "
                "launch outside the compiled function"
            )
    return view.clone()


# A compiler would drop a plain clone.
_copy = torch.library.custom_op("kiln::copy", _check_and_clone, mutates_args=())
_copy.register_fake(lambda view, *_: view.clone())


def _is_dense_from_start(tensor: torch.Tensor) -> bool:
    """Inductor loses a symbolic offset, and misreads a tensor with gaps that has no base.

    A detached view may have either, and Dynamo does not know it for a view.
    """
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    last = tensor.storage_offset() + sum((size - 1) * stride for size, stride in steps)
    return bool(statically_known_true(last + 1 == tensor.numel()))


def number_bases(tensors: Sequence[torch.Tensor]) -> list[int]:
    """A number for each tensor, which those with the same base share."""
    bases = [each if each._base is None else each._base for each in tensors]
    return [[other is base for other in bases].index(True) for base in bases]


class Argument(NamedTuple):
    """A tensor of a launch, with what only Dynamo can tell of it."""

    tensor: torch.Tensor
    position: int
    is_view: bool
    base: int
    """From `number_bases`."""


def target_for(written: Argument, arguments: Sequence[Argument]) -> Any:
    """What the kernel is to write: the tensor itself, or a copy that is checked for overlaps.

    Runs when the graph is lowered, where offsets and storages can be seen, unlike in Dynamo.
    """
    tensor = written.tensor
    origin = tensor.storage_offset() * tensor.element_size()
    positions, layouts, inputs = [written.position], _layout_of(tensor, 0), {}
    for other, position, _, base in arguments:
        if position == written.position:
            continue
        if torch._C._is_alias_of(tensor, other):
            positions.append(position)
            layouts += _layout_of(other, other.storage_offset() * other.element_size() - origin)
        elif base == written.base:  # Here each input of the graph has a storage of its own.
            inputs[position] = other
    positions += inputs
    if written.is_view or not _is_dense_from_start(tensor) or len(positions) > 1:
        return _copy(tensor, positions, layouts, [*inputs.values()])
    return tensor
