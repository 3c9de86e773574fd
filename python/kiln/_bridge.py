"""What kiln.torch and kiln.jax share.

A framework's graph holds only numbers and text, so a kernel or a stencil goes into it as a key.
"""

import functools
import hashlib
import numbers
import operator
import pickle
import threading
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from kiln._errors import ArgumentError
from kiln._kiln import Kernel, Stencil, StencilFunction

Entry = TypeVar("Entry")


class Registry(Generic[Entry]):
    """Stores entries under a digest, which is the same in every process, so graph caches hit."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[Hashable, Entry]] = {}
        self._lock = threading.Lock()

    def add(self, contents: object, entry: Entry, identity: Hashable = None) -> int:
        """Returns the key. `identity` tells equal `contents` apart, as two loads of one module."""
        key = int.from_bytes(hashlib.sha256(pickle.dumps(contents)).digest()[:7])
        with self._lock:
            while self._entries.setdefault(key, (identity, entry))[0] != identity:
                key += 1
        return key

    def __getitem__(self, key: int) -> Entry:
        if key not in self._entries:
            raise ArgumentError("this process has not traced that call, so a graph cannot use it")
        return self._entries[key][1]


@functools.lru_cache(1024)
def written_positions(kernel: Kernel) -> tuple[int, ...]:
    """The positions of the parameters that are pointers or views, and are not `const`."""
    return tuple(
        position
        for position, parameter in enumerate(kernel.info.parameters)
        if takes_array(kernel, position) and not parameter.read_only
    )


def takes_array(kernel: Kernel, position: int) -> bool:
    return kernel.info.parameters[position].pointee is not None


@dataclass(frozen=True)
class Steps:
    """A stencil with the options of one call of `apply`, for arrays of any shape."""

    function: StencilFunction
    by: tuple[str, ...]  # The arguments to differentiate by.
    results: tuple[str, ...]
    contents: object  # What a Registry digests for its key.


def make_steps(
    stencil: Stencil,
    by: tuple[str, ...],
    steps: int,
    feed: tuple[tuple[str, str], ...],
    memory: int | None,
) -> Steps:
    states = dict(feed)
    sources = set(states.values()) - set(states)
    by = tuple(name for name in by if name not in sources)  # No step reads their values.
    results = {*stencil.outputs, *states, *stencil.output_series, *stencil.reductions} - sources
    function = StencilFunction(stencil, list(by), steps, states, memory)
    return Steps(function, by, tuple(sorted(results)), (stencil, by, steps, feed, memory))


def as_options(
    stencil: Any, steps: Any, feed: Mapping[str, str] | None, memory: Any
) -> tuple[int, tuple[tuple[str, str], ...], int | None]:
    """Checks `steps`, `feed` and `memory`, and makes them constants that PyTorch can trace."""
    if not isinstance(stencil, Stencil):
        raise ArgumentError(f"apply takes a kiln.Stencil, and not a {type(stencil).__name__}")
    budget = None if memory is None else _as_count("memory", memory, 0)
    return _as_count("steps", steps, 1), tuple(sorted((feed or {}).items())), budget


def _as_count(name: str, value: Any, least: int) -> int:
    count = int(value) if isinstance(value, float) and value.is_integer() else value
    if not isinstance(count, numbers.Integral) or not least <= operator.index(count) < 1 << 63:
        raise ArgumentError(f"{name} is {value!r}, but must be a whole number from {least} on")
    return operator.index(count)


def as_number(name: str, value: Any, arrays: str) -> float:
    if not isinstance(value, numbers.Real):
        raise ArgumentError(
            f"{name} is of the type {type(value).__name__}, but must be a real number or {arrays}"
        )
    return float(value)
