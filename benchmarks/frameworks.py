"""Times launches inside PyTorch and JAX, and the gradients of two seismic simulations.

Each gradient is checked against differences of the misfit along it.
"""

import functools
import importlib
import os
import sys
from typing import Any

import kiln
from scheme_rivals import microseconds_a_step
from simulation_references import SIMULATIONS
from stencil_calls import compare
from tables import emit, has

SAXPY = """__global__ void saxpy(float a, const float* x, float* y, int n) {
  if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x];
}"""
CONFIG = kiln.LaunchConfig(block=32)
GRADIENTS = [("seismic_2d", (2048, 2048), 2000, 4 << 30), ("seismic_3d", (448,) * 3, 400, 24 << 30)]


def time_torch_launches(torch: Any, kernel: kiln.Kernel) -> None:
    bridge = importlib.import_module("kiln.torch")  # PyTorch cannot trace an import.
    x, y = (torch.rand(32, device="cuda") for _ in range(2))

    def by_kiln(x: Any, y: Any) -> None:
        bridge.launch(CONFIG, kernel, 0.5, x, y, 32)

    def plain(a: float, x: Any, y: Any, n: int) -> None:
        kiln.launch(None, CONFIG, kernel, a, x, y, n)

    schema = "(float a, Tensor x, Tensor(a!) y, SymInt n) -> ()"
    by_hand = torch.library.custom_op("benchmark::saxpy", plain, mutates_args=["y"], schema=schema)

    def compiled(launch: Any) -> Any:
        def ten(x: Any, y: Any) -> None:
            for _ in range(10):
                launch(x, y)

        return functools.partial(torch.compile(ten, fullgraph=True), x, y)

    eager = {
        "kiln.launch": functools.partial(kiln.launch, None, CONFIG, kernel, 0.5, x, y, 32),
        "kiln.torch.launch": functools.partial(bridge.launch, CONFIG, kernel, 0.5, x, y, 32),
    }
    compare("frameworks/eager", dict(eager))
    tens = {
        "custom_op": compiled(lambda x, y: by_hand(0.5, x, y, 32)),
        "kiln.torch.launch": compiled(by_kiln),
    }
    compare("frameworks/ten_compiled", tens)


def time_jax_launches(jax: Any, kernel: kiln.Kernel) -> None:
    steps, x = 1000, jax.numpy.linspace(0, 1, 32)
    bodies = {
        "XLA's own": lambda y: jax.lax.optimization_barrier(y + 0.5 * x),
        "kiln.jax.launch": lambda y: kiln.jax.launch(CONFIG, kernel, 0.5, x, y, 32),
    }

    def time_loop(body: Any) -> float:
        loop = jax.jit(lambda y: jax.lax.fori_loop(0, steps, lambda _, y: body(y), y, unroll=10))
        if abs(loop(x) - (1 + steps / 2) * x).max() > 0.1:
            raise RuntimeError("a jitted loop gave a wrong result")
        return microseconds_a_step(steps, lambda: loop(x).block_until_ready(), lambda: None)

    rows = {label: time_loop(body) for label, body in bodies.items()}
    emit("frameworks/jitted_loop", "microseconds a kernel", rows)


def time_gradient(torch: Any, name: str, shape: tuple[int, ...], steps: int, memory: int) -> bool:
    """Gives whether it is right."""
    simulation = SIMULATIONS[name]
    stencil = kiln.Stencil(simulation.text)
    given = {
        key: torch.from_numpy(each).cuda()
        for key, each in simulation.arguments(shape, steps).items()
    }
    for key in ("u", "previous"):
        given[key] = given[key] - 0.5

    def misfit(m: Any) -> Any:
        out = kiln.torch.apply(
            stencil, given | {"m": m}, steps=steps, feed=simulation.feed, memory=memory
        )
        return out["traces"].double().square().sum()

    def gradient() -> Any:
        m = given["m"].detach().requires_grad_()
        return torch.autograd.grad(misfit(m), m)[0]

    found = gradient()
    direction = 1e-4 * found / found.abs().max()
    slope = (misfit(given["m"] + direction) - misfit(given["m"] - direction)) / 2
    is_right = abs(float(slope / (found * direction).sum()) - 1) < 0.02

    def time_of(work: Any) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        work()
        end.record()
        end.synchronize()
        return float(1e3 * start.elapsed_time(end) / steps)

    works = {
        "forward": lambda: misfit(given["m"]),
        "with the gradient" + ("" if is_right else " (WRONG RESULT)"): gradient,
    }
    rows = {label: sorted(time_of(work) for _ in range(3))[1] for label, work in works.items()}
    emit(f"frameworks/gradient/{name}", "microseconds a step", rows)
    return is_right


def main() -> int:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    kernel = kiln.Program(SAXPY).get_kernel("saxpy")
    if has("jax"):
        import jax

        time_jax_launches(jax, kernel)
    if not has("torch"):
        return 0
    import torch

    time_torch_launches(torch, kernel)
    verdicts = [time_gradient(torch, *each) for each in GRADIENTS]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
