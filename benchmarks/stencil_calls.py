"""Times the host's part of repeated stencil calls from Python, on tiny PyTorch tensors."""

import functools
import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import kiln
from kiln import ndimage
from tables import emit, has

TEXTS = ["kernels/star2d5", "kernels/heat", "kernels/acoustic", "schemes/elastic_3d"]
BATCH = 100  # Few enough that the driver's queue never fills.


def compare(name: str, calls: dict[str, Callable[[], object]]) -> None:
    samples: dict[str, list[float]] = {label: [] for label in calls}
    for _ in range(51):
        for label in random.sample(list(calls), len(calls)):
            call = calls[label]
            kiln.Device().synchronize()
            start = time.perf_counter()
            for _ in range(BATCH):
                call()
            samples[label].append(1e6 * (time.perf_counter() - start) / BATCH)
    rows = {label: statistics.median(times) for label, times in samples.items()}
    emit(name, "host microseconds for a call", rows)


def time_text(text: str, torch: Any) -> None:
    stencil = kiln.Stencil.from_file(Path(__file__).parent / f"{text}.stencil")
    shape = (16,) * stencil.rank
    values = {name: torch.rand(shape, device="cuda") for name in stencil.fields}
    values |= dict.fromkeys(stencil.scalars, 0.1)
    direct = functools.partial(stencil, **values)
    compare(
        f"stencil_calls/{Path(text).name}", {"bound": stencil.bind(values).run, "direct": direct}
    )


def time_filters(torch: Any) -> None:
    image, output = torch.rand(2, 16, 16, device="cuda")
    weights = np.random.default_rng(0).random((3, 3))
    compare(
        "stencil_calls/ndimage",
        {
            "correlate, 3 x 3": lambda: ndimage.correlate(image, weights, output),
            "the same into a new tensor": lambda: ndimage.correlate(image, weights),
            "gaussian_filter": lambda: ndimage.gaussian_filter(image, 2, output=output),
        },
    )


if __name__ == "__main__" and has("torch"):
    import torch

    for each in TEXTS:
        time_text(each, torch)
    time_filters(torch)
