"""A stencil's steps, and their gradient, as operators of PyTorch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from kiln._bridge import Registry, Steps, as_number, as_options, make_steps
from kiln._errors import ArgumentError
from kiln._kiln import Stencil
from kiln._torch_tracing import call_while_tracing


@dataclass(frozen=True)
class _Call:
    steps: Steps
    tensors: tuple[str, ...]
    numbers: tuple[str, ...]

    def arguments(self, tensors: Sequence[Any], numbers: Sequence[float]) -> dict[str, Any]:
        return dict(zip(self.tensors + self.numbers, [*tensors, *map(float, numbers)], strict=True))


_calls: Registry[_Call] = Registry()


def _register(
    stencil: Stencil, tensors: tuple[str, ...], numbers: tuple[str, ...], *options: Any
) -> tuple[int, tuple[str, ...]]:
    steps = make_steps(stencil, *options)
    return _calls.add(
        (steps.contents, tensors, numbers), _Call(steps, tensors, numbers)
    ), steps.results


def _empty_results(
    key: int, tensors: list[torch.Tensor], numbers: list[float]
) -> list[torch.Tensor]:
    """Allocates the results in the order of their names, and then the checkpoints."""
    call, device = _calls[key], tensors[0].device
    described = [
        (each.dtype, tuple(map(int, each.shape)), tuple(map(int, each.stride())), True)
        for each in tensors
    ]
    models, size = call.steps.function.plan(call.arguments(described, [0.0] * len(numbers)))
    results = []
    for name in call.steps.results:
        dtype, shape, strides = models[name]
        element = getattr(torch, dtype.names[0] if dtype.names else dtype.name)
        results.append(torch.empty_strided(shape, strides, dtype=element, device=device))
    return [*results, torch.empty(size, dtype=torch.uint8, device=device)]


def _forward(key: int, tensors: list[torch.Tensor], numbers: list[float]) -> list[torch.Tensor]:
    call = _calls[key]
    *results, checkpoints = _empty_results(key, tensors, numbers)
    named = dict(zip(call.steps.results, results, strict=True))
    call.steps.function.forward(call.arguments(tensors, numbers), named, checkpoints)
    return [*results, checkpoints]


def _empty_gradients(key: int, tensors: list[torch.Tensor], *_: Any) -> list[torch.Tensor]:
    call = _calls[key]
    return [torch.empty_like(tensors[call.tensors.index(name)]) for name in call.steps.by]


def _backward(
    key: int,
    tensors: list[torch.Tensor],
    numbers: list[float],
    seeds: list[torch.Tensor | None],
    checkpoints: torch.Tensor,
) -> list[torch.Tensor]:
    call = _calls[key]
    gradients = _empty_gradients(key, tensors)
    call.steps.function.backward(
        call.arguments(tensors, numbers),
        {
            name: seed
            for name, seed in zip(call.steps.results, seeds, strict=True)
            if seed is not None
        },
        dict(zip(call.steps.by, gradients, strict=True)),
        checkpoints,
    )
    return gradients


_forward_operator = torch.library.custom_op("kiln::steps", _forward, mutates_args=())
_backward_operator = torch.library.custom_op("kiln::steps_backward", _backward, mutates_args=())
_forward_operator.register_fake(_empty_results)
_backward_operator.register_fake(_empty_gradients)


def _setup_context(ctx: Any, inputs: tuple[Any, ...], output: list[torch.Tensor]) -> None:
    ctx.key, tensors, ctx.numbers = inputs
    ctx.save_for_backward(*tensors, output[-1])
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, seeds: list[torch.Tensor | None]) -> tuple[Any, ...]:
    call = _calls[ctx.key]
    *tensors, checkpoints = ctx.saved_tensors
    given = [each if each is not None and each.is_floating_point() else None for each in seeds[:-1]]
    found = (
        _backward_operator(ctx.key, tensors, ctx.numbers, given, checkpoints)
        if call.steps.by
        else []
    )
    gradients = dict(zip(call.steps.by, found, strict=True))
    return None, [gradients.get(name) for name in call.tensors], None if ctx.numbers else []


_forward_operator.register_autograd(_differentiate, setup_context=_setup_context)


def apply(
    stencil: Stencil,
    arguments: Mapping[str, Any],
    *,
    steps: int = 1,
    feed: Mapping[str, str] | None = None,
    memory: int | None = None,
) -> dict[str, torch.Tensor]:
    """Takes some steps, and gives the state, the other written fields, the series and reductions.

    No argument changes. What is written or fed starts as zeros if it is left out. `memory` bounds
    the bytes that Kiln takes for a gradient.
    """
    tensors = {name: each for name, each in arguments.items() if isinstance(each, torch.Tensor)}
    numbers = {
        name: as_number(name, each, "a tensor")
        for name, each in arguments.items()
        if name not in tensors
    }
    if not tensors:
        raise ArgumentError("a stencil needs a tensor, which gives it a grid and a device")
    by = [name for name, each in tensors.items() if each.requires_grad and torch.is_grad_enabled()]
    options = as_options(stencil, steps, feed, memory)
    key, names = call_while_tracing(
        _register, stencil, tuple(tensors), tuple(numbers), tuple(by), *options
    )
    results = _forward_operator(key, list(tensors.values()), list(numbers.values()))
    return dict(zip(names, results[:-1], strict=True))
