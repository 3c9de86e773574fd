"""A launch as an operator of PyTorch, which declares what the kernel writes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

import kiln
from kiln._bridge import Registry, written_positions
from kiln._errors import ArgumentError
from kiln._kiln import Kernel, torch_launch
from kiln._torch_tracing import call_while_tracing, from_numbers, to_numbers
from kiln._torch_views import Argument, number_bases, target_for

# Kinds of argument. The first four index the operator's lists; constants stay in the `_Call`.
_WRITTEN, _READ, _INTEGER, _REAL, _CONSTANT = range(5)


@dataclass(frozen=True)
class _Call:
    kernel: Kernel
    slots: tuple[tuple[int, int], ...]
    """For each argument: which of the operator's lists has it, and at which index."""
    constants: tuple[Any, ...]


_calls: Registry[_Call] = Registry()
_launch = kiln.launch
_note_writes = torch._C._increment_version

_library = torch.library.Library("kiln", "FRAGMENT")
_PARAMETERS = (
    "int key, SymInt[] config, Tensor(a!)[] written, Tensor[] read, SymInt[] wholes, float[] reals"
)
_library.define(
    f"launch({_PARAMETERS}) -> ()",
    tags=[torch.Tag.needs_exact_strides, torch.Tag.pt2_compliant_tag],
)
_library.define(
    f"launch_with_copies({_PARAMETERS}, bool[] is_view, int[] bases) -> ()",
    tags=[torch.Tag.pt2_compliant_tag],
)


def _run(key: int, config: list[int], *lists: Sequence[Any]) -> None:
    call = _calls[key]
    by_kind = (*lists, call.constants)
    arguments = [by_kind[kind][index] for kind, index in call.slots]
    _launch(None, from_numbers(config), call.kernel, *arguments)
    _note_writes(lists[_WRITTEN])


def _lower(key: int, config: list[int], *lists: Sequence[Any]) -> None:
    """Turns `launch_with_copies` into `launch`, with any copies that the compiler needs."""
    written, read, integers, reals, is_view, bases = lists
    slots = [(kind, index) for kind in (_WRITTEN, _READ) for index in range(len(lists[kind]))]
    positions = map(_calls[key].slots.index, slots)
    arguments = list(map(Argument, [*written, *read], positions, is_view, bases))
    targets = [target_for(each, arguments) for each in arguments[: len(written)]]
    torch.ops.kiln.launch(key, config, targets, read, integers, reals)
    for given, target in zip(written, targets, strict=True):
        if target is not given:
            given.copy_(target)


_library.impl("launch", _run, "CompositeExplicitAutograd")
_library.impl("launch_with_copies", _lower, "CompositeImplicitAutograd")
torch.library.register_fake("kiln::launch", lambda *_: None, lib=_library)


def _register(
    kernel: Kernel, slots: tuple[tuple[int, int], ...], constants: tuple[Any, ...]
) -> int:
    return _calls.add((kernel, slots, constants), _Call(kernel, slots, constants), identity=kernel)


def _written(kernel: Kernel) -> tuple[int, ...]:
    """`written_positions` as a plain function, without the wrapper of its cache."""
    return written_positions(kernel)


def _check_write(position: int) -> None:
    """Refuses to write a tensor that requires a gradient, unless gradients are off."""
    if torch.is_grad_enabled():
        raise ArgumentError(
            f"argument {position + 1} requires a gradient, which autograd cannot follow through a "
            "kernel that writes it; launch within a torch.autograd.Function, or under no_grad()"
        )


def _kind_of(value: Any) -> int:
    """Which of the operator's lists takes an argument that is not written."""
    if isinstance(value, torch.Tensor):
        return _READ
    if isinstance(value, torch.SymInt) or (
        isinstance(value, int) and not isinstance(value, bool) and value < 1 << 63
    ):
        return _INTEGER
    return _REAL if isinstance(value, float) else _CONSTANT


def _launch_operator(config: Any, kernel: Kernel, /, *arguments: Any) -> None:
    tensors = {at: each for at, each in enumerate(arguments) if isinstance(each, torch.Tensor)}
    lists: list[list[Any]] = [[], [], [], [], []]
    slots: dict[int, tuple[int, int]] = {}
    for position in call_while_tracing(_written, kernel):
        if position not in tensors or position in slots:
            continue
        tensor = tensors[position]
        if tensor.requires_grad:
            _check_write(position)
        # A tensor that is given several times has one slot, so the kernel sees one array.
        same = [at for at, other in tensors.items() if other is tensor]
        slots.update({at: (_WRITTEN, len(lists[_WRITTEN])) for at in same})
        lists[_WRITTEN].append(tensor)
    for position, value in enumerate(arguments):
        if position not in slots:
            kind = _kind_of(value)
            slots[position] = (kind, len(lists[kind]))
            lists[kind].append(value)
    in_order = tuple(slots[position] for position in range(len(arguments)))
    key = call_while_tracing(_register, kernel, in_order, tuple(lists[_CONSTANT]))
    given = lists[_WRITTEN] + lists[_READ]
    lists[_READ] = [each.detach() for each in lists[_READ]]
    operands = (key, to_numbers(config), *lists[:_CONSTANT])
    if torch.compiler.is_compiling():
        is_view = [each._base is not None for each in given]
        torch.ops.kiln.launch_with_copies(*operands, is_view, number_bases(given))
    else:
        torch.ops.kiln.launch(*operands)


# In the order of `Hook` in src/python/bind_torch.cpp.
_hooks = [
    torch.Tensor,
    torch._C._len_torch_dispatch_stack,  # Not 0 under make_fx, export and fake tensors.
    _launch_operator,
    _check_write,
    _launch,
    _note_writes,
]
launch: Callable[..., None] = torch_launch(_hooks)
torch.compiler.substitute_in_graph(launch)(_launch_operator)
