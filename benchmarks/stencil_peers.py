"""Times torch.compile and cupyx.ndimage on the stencils of kiln_benchmark.

Each case compiles in a process of its own, and then they take turns on the GPU.
"""

import multiprocessing
import re
import statistics
from collections.abc import Callable
from multiprocessing.synchronize import Barrier, Lock
from pathlib import Path

import cupy
import cupyx.scipy.ndimage
import torch

NAMES = ["star2d5", "box2d9", "box2d25", "star3d7", "box3d27", "star3d25"]


def read_weights(name: str) -> dict[tuple[int, ...], float]:
    text = (Path(__file__).parent / "kernels" / f"{name}.stencil").read_text()
    terms = re.findall(r"([\d.]+)\*u\[(.*?)\]", text)
    return {tuple(map(int, offsets.split(","))): float(weight) for weight, offsets in terms}


def rate(cells: int, work: Callable[[], object]) -> float:
    """Billions of cells a second."""
    samples = []
    for _ in range(5):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        work()
        start.record()
        for _ in range(4):
            work()
        end.record()
        end.synchronize()
        samples.append(4 * cells / start.elapsed_time(end) / 1e6)
    return float(statistics.median(samples))


def measure(name: str, dtype: str, compiled: Barrier, turn: Lock) -> None:
    weights = read_weights(name)
    rank = len(next(iter(weights)))
    reach = max(max(offsets) for offsets in weights)
    size = 8192 if rank == 2 else 512
    u = torch.rand((size,) * rank, dtype=getattr(torch, dtype), device="cuda")
    out = torch.empty_like(u)
    windows = [tuple(slice(reach + o, size - reach + o) for o in offsets) for offsets in weights]
    terms = list(zip(weights.values(), windows, strict=True))
    by_torch = torch.compile(lambda x: sum(w * x[window] for w, window in terms), dynamic=False)

    dense = cupy.zeros((2 * reach + 1,) * rank, dtype)
    for offsets, weight in weights.items():
        dense[tuple(reach + o for o in offsets)] = weight

    def by_cupy() -> object:
        return cupyx.scipy.ndimage.correlate(cupy.from_dlpack(u), dense, cupy.from_dlpack(out))

    by_cupy()
    torch.testing.assert_close(by_torch(u), out[(slice(reach, -reach),) * rank])
    compiled.wait(timeout=600)
    with turn:
        print(
            f"{name:<10}{dtype:<9}{rate(u.numel(), lambda: out.copy_(u)):>8.0f}"
            f"{rate((size - 2 * reach) ** rank, lambda: by_torch(u)):>15.0f}"
            f"{rate(u.numel(), by_cupy):>15.0f}",
            flush=True,
        )
    compiled.wait(timeout=600)  # A process that ends would disturb the others' timings.


def main() -> None:
    context = multiprocessing.get_context("spawn")
    cases = [(name, dtype) for name in NAMES for dtype in ("float32", "float64")]
    shared = (context.Barrier(len(cases)), context.Lock())
    print(
        f"{'G cells a second':<19}{'copy':>8}{'torch.compile':>15}{'cupyx.ndimage':>15}", flush=True
    )
    processes = [context.Process(target=measure, args=(*case, *shared)) for case in cases]
    for process in processes:
        process.start()
    for process in processes:
        process.join()


if __name__ == "__main__":
    main()
