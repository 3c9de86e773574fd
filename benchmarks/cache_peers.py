"""Times a hit in the disk caches of CuPy and cuda.core, on the kernels of kiln_benchmark."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tables import emit, has

KERNELS = Path(__file__).parent / "kernels"


def microseconds(work: Callable[[], object]) -> float:
    """The median time of `work`, once a first call has filled the cache."""
    work()
    samples = []
    for _ in range(51):
        start = time.perf_counter()
        work()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples) * 1e6


def time_cupy(source: str, kernel: str) -> float:
    """CuPy has no call that stops short of loading the module."""
    import cupy

    def load() -> object:
        cupy.clear_memo()
        return cupy.RawKernel(source, kernel).kernel

    return microseconds(load)


def time_cuda_core(source: str, folder: str) -> float:
    """cuda.core caches nothing that has an include path, so it has no figure for CUB."""
    from cuda.core import Device, Program, ProgramOptions
    from cuda.core.utils import FileStreamProgramCache

    Device().set_current()
    cache = FileStreamProgramCache(folder)
    options = ProgramOptions(arch=f"sm_{Device().arch}")
    return microseconds(lambda: Program(source, "c++", options).compile("cubin", cache=cache))


def main() -> None:
    small = (KERNELS / "saxpy.cu").read_text()
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CUPY_CACHE_DIR"] = folder
        if has("cupy"):
            rows["CuPy, small"] = time_cupy(small, "saxpy")
            rows["CuPy, CUB"] = time_cupy((KERNELS / "block_sum.cu").read_text(), "block_sum")
        if has("cuda.core"):
            rows["cuda.core, small"] = time_cuda_core(small, f"{folder}/cuda.core")
    if rows:
        emit("cache_peers", "microseconds for a hit on disk", rows)


if __name__ == "__main__":
    main()
