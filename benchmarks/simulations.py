"""Times schemes with sources and receivers, untuned, beside jax.jit and torch.compile.

Every cell of Kiln's state, and every row that it records, is checked against each rival's.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import kiln
from scheme_references import Array, Fields, Library
from scheme_rivals import microseconds_a_step
from schemes import describe
from simulation_references import SIMULATIONS, Simulation
from tables import emit, has

TOLERANCES = {"float32": 1e-3, "float64": 1e-11}  # Of an array's greatest magnitude.


@dataclass
class Runner:
    """A simulation in one library's hands."""

    work: Callable[[], Any]
    """Takes all the steps, and waits for them."""
    to_host: Callable[[Array], Array]


def by_jax(simulation: Simulation, arrays: Fields) -> Runner:
    import jax

    jax.config.update("jax_enable_x64", simulation.dtype == "float64")

    def run(given: Fields) -> Fields:
        def step(state: Fields, number: Array) -> tuple[Fields, Array]:
            return simulation.reference(Library(jax.numpy), given | state, number)

        first = {name: given[name] for name in simulation.state}
        state, rows = jax.lax.scan(step, first, given[simulation.drive], unroll=len(first) + 1)
        return dict(state) | ({simulation.record: rows} if simulation.record else {})

    jitted, on_device = jax.jit(run), jax.device_put(arrays)
    return Runner(lambda: jax.block_until_ready(jitted(on_device)), np.asarray)


def by_torch(simulation: Simulation, arrays: Fields) -> Runner:
    import torch

    tensors = {name: torch.from_numpy(values).cuda() for name, values in arrays.items()}
    step = torch.compile(simulation.reference, dynamic=False, fullgraph=True)

    def work() -> Fields:
        results = simulation.run(Library(torch), tensors, step)
        torch.cuda.synchronize()
        return results

    return Runner(work, lambda tensor: tensor.cpu().numpy())


def measure(
    simulation: Simulation, rivals: dict[str, Callable[[Simulation, Fields], Runner]]
) -> bool:
    """Gives whether the results agree."""
    arrays = simulation.arguments(simulation.shape, simulation.steps)
    buffers = {name: kiln.Buffer.from_array(values) for name, values in arrays.items()}
    step = kiln.Stencil(simulation.text, boundary=simulation.boundary).bind(buffers)

    def work() -> None:
        step.iterate(simulation.steps, simulation.feed)

    work()
    ours = {name: buffer.to_host() for name, buffer in buffers.items()}
    time = microseconds_a_step(simulation.steps, work, kiln.Device().synchronize)
    rows, right = {}, True
    for label, make in rivals.items():
        rival = make(simulation, arrays)
        for name, values in rival.work().items():
            theirs = rival.to_host(values)
            error = abs(ours[name] - theirs).max() / abs(theirs).max()
            if not error <= TOLERANCES[simulation.dtype]:
                print(f"{simulation.name}: {name} is {error:.1e} from {label}'s", file=sys.stderr)
                right = False
        rows[label] = microseconds_a_step(simulation.steps, rival.work, lambda: None)
    label = f"Kiln: {describe(kiln.TimeLoop(step, simulation.feed).plan())}"
    label += "" if right and rivals else " (WRONG RESULT)" if rivals else " (not checked)"
    emit(f"simulations/{simulation.name}", "microseconds a step", {label: time} | rows)
    return right


def main() -> int:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    known = [("jax", "jax.jit", by_jax), ("torch", "torch.compile", by_torch)]
    rivals = {label: make for module, label, make in known if has(module)}
    verdicts = [measure(each, dict(rivals)) for each in SIMULATIONS.values()]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
