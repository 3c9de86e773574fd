"""Runs the references of the schemes under jax.jit and torch.compile, each in a process of its own.

They compile side by side, and then wait to be given the GPU in turn.
"""

import dataclasses
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

from scheme_references import SCHEMES, Array, Fields, Library, Scheme

SLOW = ["cahn_hilliard_rk4", "elastic_3d", "horizontal_diffusion", "shallow_water"]


def steps_of(scheme: Scheme) -> int:
    """The steps that are timed together. A scheme with a feed repeats its first step instead."""
    return 12 if scheme.name in SLOW else 48


def sample_of(array: Array) -> Array:
    """Some thousands of cells from all over it."""
    return array.reshape(-1)[::4099]


def microseconds_a_step(
    steps: int, work: Callable[[], object], wait: Callable[[], object]
) -> float:
    """The median of five samples, each of at least 20 ms."""

    def seconds(calls: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            work()
        wait()
        return (time.perf_counter() - start) / calls

    calls = int(0.02 / seconds(1)) + 1
    return statistics.median(seconds(calls) for _ in range(5)) / steps * 1e6


@dataclasses.dataclass
class Compiled:
    """A scheme in a rival's hands."""

    state: Fields
    take_steps: Callable[[Fields], Fields]
    wait: Callable[[Fields], object]
    to_host: Callable[[Array], Array]


def by_jax(scheme: Scheme, with_barriers: bool = False) -> Compiled:
    """Barriers make XLA store intermediates, and let it alternate between two arrays."""
    import jax

    jax.config.update("jax_enable_x64", scheme.dtype == "float64")
    lib = Library(jax.numpy, jax.lax.optimization_barrier) if with_barriers else Library(jax.numpy)
    given = jax.device_put(scheme.random_fields(scheme.shape))
    state = {name: given.pop(name) for name in scheme.written}

    def loop(state: Fields, given: Fields) -> Fields:
        def body(_: int, state: Fields) -> Fields:
            return dict(lib.keep(scheme.step(lib, state | given)))

        unroll = 2 if with_barriers else 1
        return dict(jax.lax.fori_loop(0, steps_of(scheme), body, state, unroll=unroll))

    once = jax.jit(lambda given: scheme.step(lib, given))
    looped = jax.jit(loop, donate_argnums=0)

    def take_steps(state: Fields) -> Fields:
        if not scheme.feed:
            return dict(looped(state, given))
        for _ in range(steps_of(scheme)):
            state = once(given)
        return state

    return Compiled(state, take_steps, jax.block_until_ready, jax.device_get)


def by_torch(scheme: Scheme) -> Compiled:
    import torch

    fields = scheme.random_fields(scheme.shape)
    given = {name: torch.from_numpy(values).cuda() for name, values in fields.items()}
    state = {name: given.pop(name) for name in scheme.written}
    lib = Library(torch)
    step = torch.compile(lambda fields: scheme.step(lib, fields), dynamic=False, fullgraph=True)

    def take_steps(state: Fields) -> Fields:
        for _ in range(steps_of(scheme)):
            state = step(given if scheme.feed else state | given)
        return state

    return Compiled(
        state, take_steps, lambda _: torch.cuda.synchronize(), lambda array: array.cpu().numpy()
    )


RIVALS: dict[str, tuple[str, Callable[[Scheme], Compiled]]] = {
    "jax.jit": ("jax", by_jax),
    "jax.jit, with barriers": ("jax", lambda scheme: by_jax(scheme, with_barriers=True)),
    "torch.compile": ("torch", by_torch),
}


def serve(label: str, name: str, parent: Connection) -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # The standard output is for tables.
    scheme = SCHEMES[name]
    compiled = RIVALS[label][1](scheme)

    def work() -> None:
        compiled.state = compiled.take_steps(compiled.state)

    work()
    parent.send({name: compiled.to_host(sample_of(u)) for name, u in compiled.state.items()})
    parent.recv()
    parent.send(microseconds_a_step(steps_of(scheme), work, lambda: compiled.wait(compiled.state)))
    parent.recv()  # A process that ends would disturb the others' timings.


class Rival:
    """One rival on one scheme. It starts to compile at once."""

    def __init__(self, label: str, scheme: Scheme) -> None:
        # Left to themselves, each would take most of the GPU's memory, or all the cores.
        os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", TORCHINDUCTOR_COMPILE_THREADS="1")
        context = multiprocessing.get_context("spawn")
        self.label, self.scheme = label, scheme
        self.samples: Fields = {}
        """Of each written field, after `steps_of` the scheme."""
        self._child, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(label, scheme.name, theirs))
        self._process.start()
        theirs.close()

    def is_ready_by(self, deadline: float) -> bool:
        """Waits until that `time.monotonic()`, and then gives it up. Raises EOFError if it died."""
        if self._child.poll(max(deadline - time.monotonic(), 0)):
            self.samples = self._child.recv()
            return True
        self.close()
        self._process.join()
        return False

    def microseconds_a_step(self) -> float:
        self._child.send(None)
        return float(self._child.recv())

    def close(self) -> None:
        self._process.kill()
