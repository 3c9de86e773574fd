"""Times a hit in the disk caches of CuPy and cuda.core, on the kernels of kiln_benchmark."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cupy
from cuda.core import Device, Program, ProgramOptions
from cuda.core.utils import FileStreamProgramCache

KERNELS = Path(__file__).parent / "kernels"


def report(name: str, work: Callable[[], object]) -> None:
    """Prints the median time of `work`, once a first call has filled the cache."""
    work()
    samples = []
    for _ in range(51):
        start = time.perf_counter()
        work()
        samples.append(time.perf_counter() - start)
    print(f"  {name:<44}{statistics.median(samples) * 1e6:>12.5g}")


def time_cupy(label: str, source: str, kernel: str) -> None:
    """CuPy has no call that stops short of loading the module."""

    def load() -> object:
        cupy.clear_memo()
        return cupy.RawKernel(source, kernel).kernel

    report(f"CuPy {cupy.__version__}, {label}", load)


def time_cuda_core(source: str, folder: str) -> None:
    """cuda.core caches nothing that has an include path, so it has no figure for CUB."""
    cache = FileStreamProgramCache(folder)
    options = ProgramOptions(arch=f"sm_{Device().arch}")
    report(
        "cuda.core, small", lambda: Program(source, "c++", options).compile("cubin", cache=cache)
    )


def main() -> None:
    Device().set_current()
    small = (KERNELS / "saxpy.cu").read_text()
    print("microseconds for a hit on disk")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CUPY_CACHE_DIR"] = folder
        time_cupy("small", small, "saxpy")
        time_cupy("CUB", (KERNELS / "block_sum.cu").read_text(), "block_sum")
        time_cuda_core(small, f"{folder}/cuda.core")


if __name__ == "__main__":
    main()
