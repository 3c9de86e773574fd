"""Times a launch from Python, with two arrays and two scalars, beside the rivals and the driver."""

import ctypes
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import kiln
from tables import emit, has

KERNELS = Path(__file__).parent / "kernels"
SOURCE = (KERNELS / "saxpy.cu").read_text()
COUNT = 32
BATCH = 200  # Few enough that the driver's queue never fills.

Batch = Callable[[], object]


def repeated(launch: Callable[..., object], *arguments: object) -> Batch:
    def batch() -> None:
        for _ in range(BATCH):
            launch(*arguments)

    return batch


def bare_driver(kernel: kiln.Kernel, stream: kiln.Stream, x: int, y: int) -> Batch:
    """The whole batch runs in C."""
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/bare.so"
        subprocess.run(
            [
                "c++",
                "-O2",
                "-shared",
                "-fPIC",
                Path(__file__).parent / "bare_launches.cpp",
                "-o",
                library,
            ],
            check=True,
        )
        launches = ctypes.CDLL(library).launch_saxpy
    driver, function = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    driver.cuKernelGetFunction(ctypes.byref(function), ctypes.c_void_p(kernel.handle))
    return lambda: launches(
        driver.cuLaunchKernel, function, *map(ctypes.c_void_p, (stream.handle, x, y)), COUNT, BATCH
    )


def by_cuda_core(stream: kiln.Stream, x: int, y: int) -> Batch:
    import cuda.core

    device = cuda.core.Device()
    device.set_current()
    code = cuda.core.Program(SOURCE, "c++").compile("cubin")
    config = cuda.core.LaunchConfig(grid=1, block=COUNT)
    return repeated(
        cuda.core.launch,
        device.create_stream(stream),
        config,
        code.get_kernel("saxpy"),
        np.float32(2),
        x,
        y,
        np.int32(COUNT),
    )


def by_triton(x: Any, y: Any) -> Batch:
    import triton
    import triton.language as tl

    globals()["tl"] = tl  # Triton looks its kernel's names up among the module's.

    @triton.jit  # type: ignore[misc]
    def saxpy(a: tl.float32, x: tl.tensor, y: tl.tensor, n: tl.int32) -> None:
        at = tl.arange(0, 32)
        tl.store(y + at, tl.load(y + at) + a * tl.load(x + at), at < n)

    return repeated(saxpy[(1,)], 2.0, x, y, COUNT)


def by_numba(stream: kiln.Stream, x: Any, y: Any) -> Batch:
    setattr(np, "row_stack", np.vstack)  # noqa: B010 (numba-cuda still asks for it)
    from numba import cuda as numba_cuda

    @numba_cuda.jit  # type: ignore[misc]
    def saxpy(a: float, x: Any, y: Any, n: int) -> None:
        if numba_cuda.threadIdx.x < n:
            y[numba_cuda.threadIdx.x] += a * x[numba_cuda.threadIdx.x]

    own = numba_cuda.external_stream(stream.handle)
    x, y = (numba_cuda.as_cuda_array(each, sync=False) for each in (x, y))
    return repeated(saxpy[1, COUNT, own], np.float32(2), x, y, np.int32(COUNT))


def contenders(stream: kiln.Stream, x: Any, y: Any) -> dict[str, Callable[[], Batch]]:
    import torch

    program = kiln.Program(SOURCE)
    kernel, config = program.get_kernel("saxpy"), kiln.LaunchConfig(block=COUNT)
    addresses = (x.data_ptr(), y.data_ptr())

    def by_kiln(on: Any, *arguments: object) -> Callable[[], Batch]:
        return lambda: repeated(kiln.launch, on, config, kernel, 2.0, *arguments, COUNT)

    def by_name() -> None:
        for _ in range(BATCH):
            kiln.launch(stream, config, program.get_kernel("saxpy"), 2.0, x, y, COUNT)

    def of_cupy() -> list[Any]:
        import cupy

        cupy.cuda.Stream.from_external(stream).use()
        return [cupy.from_dlpack(x), cupy.from_dlpack(y)]

    def by_cupy() -> Batch:
        import cupy

        raw = cupy.RawKernel(SOURCE, "saxpy")
        return repeated(raw, (1,), (COUNT,), (np.float32(2), *of_cupy(), np.int32(COUNT)))

    return {
        "cuLaunchKernel, from C": lambda: bare_driver(kernel, stream, *addresses),
        "Kiln, PyTorch tensors": by_kiln(stream, x, y),
        "Kiln, PyTorch tensors and stream": by_kiln(torch.cuda.current_stream(), x, y),
        "Kiln, PyTorch tensors, no stream given": by_kiln(None, x, y),
        "Kiln, PyTorch tensors of another stream": by_kiln(kiln.Stream(), x, y),
        "Kiln, PyTorch tensors, NumPy scalars": lambda: repeated(
            kiln.launch, stream, config, kernel, np.float32(2), x, y, np.int32(COUNT)
        ),
        "Kiln, PyTorch tensors, kernel by name": lambda: by_name,
        "Kiln, CuPy arrays": lambda: by_kiln(stream, *of_cupy())(),
        "Kiln, bare pointers": by_kiln(stream, *addresses),
        "cuda.core, bare pointers": lambda: by_cuda_core(stream, *addresses),
        "CuPy RawKernel": by_cupy,
        "Triton": lambda: by_triton(x, y),
        "numba-cuda, its own arrays": lambda: by_numba(stream, x, y),
    }


def is_right(batch: Batch, x: Any, y: Any) -> bool:
    import torch

    expected = y + 2 * BATCH * x
    torch.cuda.synchronize()
    batch()
    torch.cuda.synchronize()
    return bool(torch.equal(y, expected))


def time_launches() -> None:
    import torch

    stream = kiln.Stream()
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.handle)):
        x, y = (torch.randint(100, (COUNT,), device="cuda").float() for _ in range(2))
        batches = {}
        for name, make in contenders(stream, x, y).items():
            try:
                batches[name] = make()
                if not is_right(batches[name], x, y):
                    raise RuntimeError("a wrong result")
            except Exception as error:  # One rival's trouble should not cost the rest.
                print(f"{name} is left out: {error}", file=sys.stderr)
                batches.pop(name, None)
        samples: dict[str, list[float]] = {name: [] for name in batches}
        for _ in range(101):
            for name in random.sample(list(batches), len(batches)):
                start = time.perf_counter()
                batches[name]()
                samples[name].append((time.perf_counter() - start) / BATCH)
                torch.cuda.synchronize()
    rows = {name: statistics.median(times) * 1e6 for name, times in samples.items()}
    emit("python_launch", "host microseconds for a launch", rows)


def time_import() -> None:
    script = (
        "import time; start = time.perf_counter(); import kiln; print(time.perf_counter() - start)"
    )
    times = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(11)]
    emit("python_import", "milliseconds", {"import kiln": statistics.median(times) * 1e3})


if __name__ == "__main__":
    if has("torch"):  # All the contenders work on its tensors.
        time_launches()
    time_import()
