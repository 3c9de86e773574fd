"""Two plates, rolled into tubes and cut among 1 to 4 ranks, which cool until they are calm."""

import os
import sys
import tempfile
from typing import Any

import numpy as np

import kiln

EQUATION = """lap = u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u
u[0,0] += rate * kappa[0,0] * lap
heat[step()] += u
change max= abs(lap)"""
PLATES, NY, NX, MOST_STEPS, EVERY = 2, 50, 64, 300, 20
RATE, CALM = 0.2, 1e-2


def require(holds: bool, message: str) -> None:
    if not holds:
        raise RuntimeError(message)


def on_host(u: Any, kappa: Any) -> tuple[Any, list[float], float]:
    heat: list[float] = []
    change = 1.0
    while len(heat) % EVERY != 0 or change >= CALM:
        rows = np.concatenate([-u[:, :1], u, -u[:, -1:]], axis=1)
        lap = rows[:, :-2] + rows[:, 2:] + np.roll(u, 1, axis=2) + np.roll(u, -1, axis=2) - 4 * u
        u, change = u + RATE * kappa * lap, np.abs(lap).max()
        heat.append(u.sum())
    return u, heat, change


def run() -> int:
    kiln.set_default_cache(kiln.Cache.none())
    cool = kiln.Stencil(EQUATION, boundary=["odd", "wrap"])
    require(list(cool.output_series) == ["heat"], "the equation was misread")
    first = 0.1 * (np.arange(PLATES * NY * NX).reshape(PLATES, NY, NX) % 11)
    kappa = 0.8 + 0.05 * (np.arange(NX) % 5)  # One for each column.
    expected, heats, change = on_host(first, kappa)
    require(2 * EVERY < len(heats) < MOST_STEPS, "the host's plates do not stop early")
    try:
        from mpi4py import MPI
    except ImportError:
        return 77
    if kiln.Device.count() == 0:
        return 77

    ranks = MPI.COMM_WORLD.size
    blocks = (2, 2) if ranks == 4 else (0, 1)
    domain = kiln.mpi.Domain(MPI.COMM_WORLD, (NY, NX), blocks=blocks, sends_device_memory=False)
    root = domain.ranks - 1
    u = domain.array("float64", batch=PLATES)
    domain.scatter(first if domain.rank == root else None, out=u, root=root, batch_axes=1)
    heat = kiln.Buffer.from_array(np.zeros(MOST_STEPS))
    profile = kiln.Buffer.from_array(kappa[domain.slices[1]])
    step = domain.bind(cool, u=u, kappa=profile, heat=heat, rate=0)
    step.set("rate", RATE)
    traffic, schedule = step.traffic(), step.schedule()
    step.run()
    step.iterate(EVERY - 1, plan=kiln.LoopPlan("sweeps"), first_step=1)
    step.set_first_step(EVERY)
    taken = step.iterate(MOST_STEPS - EVERY, until={"change": CALM}, every=EVERY)
    whole = domain.gather(u, root=root, batch_axes=1)

    # A halo, as for a kernel of our own.
    padded = kiln.mpi.Domain(
        MPI.COMM_WORLD, (NY, NX), blocks=domain.blocks, halo=2, device=domain.device
    )
    local = padded.scatter(kappa * first[0] if padded.rank == 0 else None)
    padded.exchange(local, wrap=[0, 1])
    (top, left), (height, width) = padded.block.begin, padded.local_shape
    around = np.pad(kappa * first[0], 2, "wrap")[top : top + height, left : left + width]

    with domain.together():
        require(bool(schedule) and (traffic.bytes > 0) == (ranks > 1), "the wrong traffic")
        require(taken == len(heats) - EVERY, "it stopped at another step than the host")
        require(abs(step.fetch("change") - change) < 1e-9, "the change differs from the host's")
        require(np.abs(heat.to_host()[: len(heats)] - heats).max() < 1e-7, "the heat differs")
        require((whole is not None) == (domain.rank == root), "the wrong rank has the plates")
        require(whole is None or np.abs(whole - expected).max() < 1e-9, "the plates differ")
        require(np.array_equal(local.to_host(), around), "the halo differs from the host's")
    return 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["KILN_TUNING_DIR"] = temporary
        try:
            sys.exit(run())
        except (RuntimeError, kiln.Error) as error:
            sys.exit(f"plate: {error}")
