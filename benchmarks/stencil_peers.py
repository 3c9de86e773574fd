"""Times one sweep beside torch.compile and cupyx.ndimage, on the stencils of kiln_benchmark.

Each case compiles in a process of its own, and then they take turns on the GPU.
"""

import multiprocessing
import re
import statistics
import sys
from collections.abc import Callable
from multiprocessing.synchronize import Barrier, Lock
from pathlib import Path
from typing import Any

import numpy as np

import kiln
from tables import emit, has

NAMES = ["star2d5", "box2d9", "box2d25", "star3d7", "box3d27", "star3d25"]

Weights = dict[tuple[int, ...], float]
Sweep = Callable[[], Any]


def by_torch(weights: Weights, reach: int, u: kiln.Buffer) -> Sweep:
    import torch

    size, tensor = u.shape[0], torch.from_dlpack(u)
    windows = [tuple(slice(reach + o, size - reach + o) for o in offsets) for offsets in weights]
    terms = list(zip(weights.values(), windows, strict=True))
    sweep = torch.compile(lambda x: sum(w * x[window] for w, window in terms), dynamic=False)
    return lambda: sweep(tensor)


def by_cupy(weights: Weights, reach: int, u: kiln.Buffer) -> Sweep:
    import cupy
    import cupyx.scipy.ndimage

    array = cupy.from_dlpack(u)
    out, dense = cupy.empty_like(array), cupy.zeros((2 * reach + 1,) * array.ndim, array.dtype)
    for offsets, weight in weights.items():
        dense[tuple(reach + o for o in offsets)] = weight
    inner = (slice(reach, -reach),) * array.ndim
    return lambda: cupyx.scipy.ndimage.correlate(array, dense, out)[inner]


RIVALS = {"torch": ("torch.compile", by_torch), "cupy": ("cupyx.ndimage", by_cupy)}


def check(result: Any, ours: kiln.Buffer, reach: int) -> None:
    """`result` lacks the rim."""
    here, there = (",".join([str(offset)] * len(ours.shape)) for offset in (0, reach))
    box = kiln.Box([0] * len(ours.shape), list(result.shape))
    difference = kiln.Stencil(f"error max= abs(a[{here}] - b[{there}])").with_options(box=box)
    if not difference(a=result, b=ours).fetch("error") < 20 * np.finfo(ours.dtype).eps:
        raise RuntimeError("the results differ")


def rate(cells: int, sweep: Sweep) -> float:
    """Billions of cells a second."""
    samples = []
    for _ in range(5):
        sweep()
        start = kiln.Event(timing=True)
        for _ in range(4):
            sweep()
        samples.append(4 * cells / (kiln.Event(timing=True) - start) / 1e6)
    return statistics.median(samples)


def measure(name: str, dtype: str, rivals: list[str], compiled: Barrier, turn: Lock) -> None:
    text = (Path(__file__).parent / "kernels" / f"{name}.stencil").read_text()
    terms = re.findall(r"([\d.]+)\*u\[(.*?)\]", text)
    weights = {tuple(map(int, offsets.split(","))): float(weight) for weight, offsets in terms}
    stencil, reach = kiln.Stencil(text), max(max(offsets) for offsets in weights)
    shape = (8192,) * 2 if stencil.rank == 2 else (512,) * 3
    u = kiln.Buffer.from_array(np.random.default_rng().random(shape).astype(dtype))
    ours = kiln.Buffer(shape, dtype)
    sweeps: dict[str, Sweep] = {"Kiln": stencil(u=u, next=ours).run}
    try:
        for label, make in (RIVALS[rival] for rival in rivals):
            sweeps[label] = make(weights, reach, u)
            check(sweeps[label](), ours, reach)
    except Exception:
        compiled.abort()
        raise
    compiled.wait(timeout=600)
    with turn:
        cells = (shape[0] - 2 * reach) ** stencil.rank
        rows = {label: rate(cells, sweep) for label, sweep in sweeps.items()}
        emit(f"stencil_peers/{name}/{dtype}", "billions of cells a second", rows)
    compiled.wait(timeout=600)  # A process that ends would disturb the others' timings.


def main() -> int:
    context = multiprocessing.get_context("spawn")
    cases = [(name, dtype) for name in NAMES for dtype in ("float32", "float64")]
    shared = (list(filter(has, RIVALS)), context.Barrier(len(cases)), context.Lock())
    processes = [context.Process(target=measure, args=(*case, *shared)) for case in cases]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return 1 if any(process.exitcode for process in processes) else 0


if __name__ == "__main__":
    sys.exit(main())
