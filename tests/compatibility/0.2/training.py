"""One step of gradient descent on a conductivity, in each framework that is named, or in all."""

import importlib.util
import os
import sys
import tempfile
from typing import Any

import numpy as np

import kiln

EQUATION = "next[0,0] = u + dt * kappa[0,0] * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u)"
SOURCE = """__global__ void descend(double* x, const double* slope, double rate, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) x[i] -= rate * slope[i];
}"""
STEPS, DT, RATE, FEED = 6, 0.1, 0.5, {"u": "next"}
CELL = np.arange(12 * 16).reshape(12, 16)
FIRST, KAPPA = np.sin(0.3 * CELL), 1 + 0.05 * (CELL % 7)


def require(holds: bool, message: str) -> None:
    if not holds:
        sys.exit(f"training: {message}")


def host_loss(kappa: Any) -> Any:
    u = FIRST
    for _ in range(STEPS):
        around = sum(np.roll(u, shift, axis) for shift in (-1, 1) for axis in (0, 1))
        u = u + DT * kappa * (around - 4 * u)
    return (u**2).sum()


def host_slope() -> Any:
    """By complex steps, which are exact to rounding."""
    slopes = [host_loss(KAPPA + 1e-20j * np.equal(CELL, cell)).imag / 1e-20 for cell in CELL.flat]
    return np.reshape(slopes, CELL.shape)


def in_torch(heat: kiln.Stencil, program: kiln.Program) -> tuple[float, Any] | None:
    import torch

    import kiln.torch

    if not torch.cuda.is_available():
        return None
    descend = program.get_kernel("descend")

    @torch.compile(fullgraph=True, backend="aot_eager")
    def loss_of(first: Any, kappa: Any) -> Any:
        arguments = {"u": first, "kappa": kappa, "dt": DT}
        out = kiln.torch.apply(heat, arguments, steps=STEPS, feed=FEED, memory=1 << 24)
        return out["u"].square().sum()

    kappa = torch.tensor(KAPPA, device="cuda", requires_grad=True)
    loss = loss_of(torch.tensor(FIRST, device="cuda"), kappa)
    loss.backward()
    with torch.no_grad():
        slope, count = kappa.grad.contiguous(), kappa.numel()
        kiln.torch.launch(descend.config_for(count), descend, kappa, slope, RATE, count)
    return loss.item(), kappa.detach().cpu().numpy()


def in_jax(heat: kiln.Stencil, program: kiln.Program) -> tuple[float, Any] | None:
    import jax

    import kiln.jax

    if jax.default_backend() != "gpu":
        return None
    jax.config.update("jax_enable_x64", True)
    descend = program.get_kernel("descend")

    def loss_of(kappa: Any, first: Any) -> Any:
        arguments = {"u": first, "kappa": kappa, "dt": DT}
        out = kiln.jax.apply(heat, arguments, steps=STEPS, feed=FEED, memory=1 << 24)
        return (out["u"] ** 2).sum()

    @jax.jit
    def train(kappa: Any, first: Any) -> Any:
        loss, slope = jax.value_and_grad(loss_of)(kappa, first)
        config = descend.config_for(kappa.size)
        return loss, kiln.jax.launch(config, descend, kappa, slope, RATE, kappa.size)

    loss, kappa = train(KAPPA, FIRST)
    return float(loss), np.asarray(kappa)


def in_pystencils(*_: Any) -> tuple[float, Any]:
    """It has no gradients, so it takes the host's."""
    import pystencils as ps

    from kiln.pystencils import KilnJit, create_stencil

    u, new, kappa, slope = ps.fields("u, new, kappa, slope: float64[2D]")
    lap = u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] - 4 * u.center
    update = ps.Assignment(new.center, u.center + DT * kappa.center * lap)
    state, on_gpu, spare = (kiln.Buffer.from_array(a) for a in (FIRST, KAPPA, FIRST))
    heat = create_stencil(update, ghost_layers=0, boundary="wrap")
    heat.bind(u=state, new=spare, kappa=on_gpu).iterate(STEPS, {"u": "new"})
    descent = ps.Assignment(new.center, kappa.center - RATE * slope.center)
    config = ps.CreateKernelConfig(target=ps.Target.CUDA, jit=KilnJit())
    descend = ps.create_kernel(descent, config).compile()
    descend(new=spare, kappa=on_gpu, slope=kiln.Buffer.from_array(host_slope()))
    return (state.to_host() ** 2).sum(), spare.to_host()


def run(names: list[str]) -> int:
    kiln.set_default_cache(kiln.Cache.none())
    heat, program = kiln.Stencil(EQUATION, boundary="wrap"), kiln.Program(SOURCE)
    expected = KAPPA - RATE * host_slope()
    require(host_loss(expected) < host_loss(KAPPA), "the host's step does not descend")
    frameworks = {"torch": in_torch, "jax": in_jax, "pystencils": in_pystencils}
    status = 0
    for name in names or frameworks:
        can_run = kiln.Device.count() > 0 and importlib.util.find_spec(name)
        result = frameworks[name](heat, program) if can_run else None
        if result is None:
            print(f"training: no {name} on a GPU")
            status = 77
            continue
        require(abs(result[0] - host_loss(KAPPA)) < 1e-9, f"the loss differs in {name}")
        require(np.abs(result[1] - expected).max() < 1e-9, f"the conductivity differs in {name}")
    return status


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for variable in ("KILN_TUNING_DIR", "TORCHINDUCTOR_CACHE_DIR", "PYSTENCILS_CACHE_DIR"):
            os.environ[variable] = temporary
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        sys.exit(run(sys.argv[1:]))
