"""Lets torch.compile trace through Kiln's native objects, into which it cannot look."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from kiln._kiln import Kernel, LaunchConfig

Result = TypeVar("Result")
Size = int | Sequence[int]


def _call_on_object(function: Callable[..., Any], address: int, *constants: Any) -> Any:
    return function(ctypes.cast(address, ctypes.py_object).value, *constants)


torch.compiler.assume_constant_result(_call_on_object)


def call_while_tracing(function: Callable[..., Result], native: object, *constants: Any) -> Result:
    """Calls `function(native, *constants)` while PyTorch traces, and not when the graph runs.

    Only constants can go to such a call. The object's id is one, and taking it makes PyTorch trace
    again for another object.
    """
    result: Result = _call_on_object(function, id(native), *constants)
    return result


@dataclass(frozen=True)
class TracedConfig:
    """A LaunchConfig whose numbers may be symbols."""

    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_memory: int
    cluster_blocks: tuple[int, ...]
    cooperative: bool = False
    dependent: bool = False


def _fields_of(config: Any) -> tuple[Any, ...]:
    return (
        config.grid,
        config.block,
        config.shared_memory,
        config.cluster_blocks,
        config.cooperative,
        config.dependent,
    )


def to_numbers(config: Any) -> list[int]:
    fields = (
        _fields_of(config)
        if type(config) is TracedConfig
        else call_while_tracing(_fields_of, config)
    )
    grid, block, shared_memory, cluster_blocks, cooperative, dependent = fields
    return [*grid, *block, shared_memory, *cluster_blocks, int(cooperative), int(dependent)]


def from_numbers(numbers: Sequence[int]) -> LaunchConfig:
    return LaunchConfig(
        numbers[:3], numbers[3:6], numbers[6], numbers[7:10], *map(bool, numbers[10:])
    )


def _three(size: Size) -> tuple[int, ...]:
    given = tuple(size) if isinstance(size, (tuple, list)) else (size,)
    return given + (1,) * (3 - len(given))  # type: ignore[return-value, unused-ignore]


def _traced_config(
    grid: Size = 1,
    block: Size = 1,
    shared_memory: int = 0,
    cluster_blocks: Size = 1,
    cooperative: bool = False,
    dependent: bool = False,
    *,
    shmem_size: int = 0,
) -> TracedConfig:
    return TracedConfig(
        _three(grid),
        _three(block),
        shared_memory + shmem_size,
        _three(cluster_blocks),
        cooperative,
        dependent,
    )


_native_config_for = Kernel.config_for


def _least_config(kernel: Kernel, shared_memory: int, device: int | None) -> tuple[Any, ...]:
    return _fields_of(_native_config_for(kernel, 1, shared_memory, device))


def _config_for(self: Kernel, count: int, shared_memory: int = 0, device: Any = None) -> Any:
    """A LaunchConfig with at least `count` threads along x, in blocks of the highest occupancy."""
    if not torch.compiler.is_compiling() and type(count) is not torch.SymInt:
        return _native_config_for(self, count, shared_memory, device)
    (blocks, *others), block, *rest = call_while_tracing(_least_config, self, shared_memory, device)
    threads = blocks * block[0]
    return TracedConfig(((count + threads - 1) // threads * blocks, *others), block, *rest)


torch._dynamo.substitute_in_graph(LaunchConfig, skip_signature_check=True, is_embedded_type=True)(
    _traced_config
)
Kernel.config_for = _config_for  # type: ignore[method-assign]
