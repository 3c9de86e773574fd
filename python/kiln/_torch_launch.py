"""A launch as an operator of PyTorch, which declares what the kernel writes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

import kiln
from kiln._bridge import Registry, written_places
from kiln._errors import ArgumentError
from kiln._kiln import Kernel, torch_launch
from kiln._torch_tracing import from_numbers, once, to_numbers

_WRITTEN, _READ, _WHOLE, _REAL, _CONSTANT = range(5)


@dataclass(frozen=True)
class _Call:
    kernel: Kernel
    kinds: tuple[int, ...]
    """Of each argument: which of the operator's lists has it."""
    constants: tuple[Any, ...]


_calls: Registry[_Call] = Registry()
_launch = kiln.launch
_note_writes = torch._C._increment_version

_library = torch.library.Library("kiln", "FRAGMENT")
_library.define(
    "launch(int key, SymInt[] config, Tensor(a!)[] written, Tensor[] read, SymInt[] wholes, "
    "float[] reals) -> ()",
    tags=[torch.Tag.needs_exact_strides, torch.Tag.pt2_compliant_tag],
)


def _run(key: int, config: list[int], *lists: Sequence[Any]) -> None:
    call = _calls[key]
    rests = [iter(each) for each in (*lists, call.constants)]
    _launch(None, from_numbers(config), call.kernel, *[next(rests[kind]) for kind in call.kinds])
    _note_writes(lists[_WRITTEN])


_library.impl("launch", _run, "CompositeExplicitAutograd")
torch.library.register_fake("kiln::launch", lambda *_: None, lib=_library)


def _clone(view: torch.Tensor) -> torch.Tensor:
    return view.clone()


# A compiler would drop a plain clone.
_copy = torch.library.custom_op("kiln::copy", _clone, mutates_args=())
_copy.register_fake(_clone)


def _register(kernel: Kernel, kinds: tuple[int, ...], constants: tuple[Any, ...]) -> int:
    return _calls.add((kernel, kinds, constants), _Call(kernel, kinds, constants), identity=kernel)


def _written(kernel: Kernel) -> tuple[int, ...]:
    return written_places(kernel)


def _check_write(place: int) -> None:
    """For a tensor that requires a gradient."""
    if torch.is_grad_enabled():
        raise ArgumentError(
            f"argument {place + 1} requires a gradient, which autograd cannot follow through a "
            "kernel that writes it; launch within a torch.autograd.Function, or under no_grad()"
        )


def _launch_operator(config: Any, kernel: Kernel, /, *arguments: Any) -> None:
    written = once(_written, kernel)
    lists: list[list[Any]] = [[], [], [], [], []]
    kinds, copies = [], []
    for place, value in enumerate(arguments):
        if isinstance(value, torch.Tensor):
            kind = _WRITTEN if place in written else _READ
            if kind == _WRITTEN and value.requires_grad:
                _check_write(place)
            if kind == _READ:
                value = value.detach()
            elif value._base is not None and torch.compiler.is_compiling():
                # Inductor loses a symbolic offset, and Dynamo 2.11 cannot tell if a view has one.
                copies.append((value, value := _copy(value)))
        elif isinstance(value, torch.SymInt) or (
            isinstance(value, int) and not isinstance(value, bool) and value < 1 << 63
        ):
            kind = _WHOLE
        else:
            kind = _REAL if isinstance(value, float) else _CONSTANT
        kinds.append(kind)
        lists[kind].append(value)
    key = once(_register, kernel, tuple(kinds), tuple(lists[_CONSTANT]))
    torch.ops.kiln.launch(key, to_numbers(config), *lists[:_CONSTANT])
    for view, copy in copies:
        view.copy_(copy)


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
