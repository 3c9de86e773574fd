"""A histogram kernel, kept as LTO-IR and linked with a user's binning function."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import kiln

BODY = """__device__ int bin_of(float value);
__global__ void histogram(const float* values, int count, unsigned* bins) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) atomicAdd(&bins[bin_of(values[i])], 1u);
}"""
USER = """__constant__ float edges[3];
__device__ int bin_of(float x) { return (x >= edges[0]) + (x >= edges[1]) + (x >= edges[2]); }"""


def require(holds: bool, message: str) -> None:
    if not holds:
        sys.exit(f"histogram: {message}")


def run(folder: Path) -> int:
    arch = kiln.Device(0).arch if kiln.Device.count() else "sm_90"
    cache = kiln.Cache(directory=folder / "cache")

    def compile_part(source: str, cache: kiln.Cache) -> kiln.ObjectCode:
        options = kiln.ProgramOptions(name="part.cu", arch=arch, cache=cache)
        return kiln.Program(source, "c++", options).compile("ltoir")

    body = compile_part(BODY, cache)
    require(body.origin == "miss", "an empty cache had a hit")
    require(compile_part(BODY, cache).origin == "memory", "no hit in memory")
    reopened = kiln.Cache(directory=folder / "cache")
    require(compile_part(BODY, reopened).origin == "disk", "no hit on disk")
    try:
        compile_part("\n__device__ int bin_of(float x) { return x / width; }", cache)
    except kiln.CompileError as error:
        first = error.diagnostics[0]
        require((first.file, first.line, first.severity) == ("part.cu", 2, "error"), error.log)
        require("width" in first.message, error.log)
    else:
        require(False, "an undefined name compiled")

    options = kiln.LinkerOptions(arch=arch, lto=True, cache=cache)
    linker = kiln.Linker(body, compile_part(USER, cache), options=options)
    linker.link().save(folder / "histogram.kiln")
    code = kiln.ObjectCode.from_file(folder / "histogram.kiln")
    names = [parameter.name for parameter in code.kernels[0].parameters]
    require(names == ["values", "count", "bins"], "lost signature")
    if kiln.Device.count() == 0:
        return 77

    values = (np.arange(100_003) * 37 % 101).astype(np.float32)
    stream = kiln.Device(0).create_stream()
    kernel = code.get_kernel("histogram")
    on_device = kiln.Buffer.from_array(values, stream)
    bins = kiln.Buffer(4, "uint32", stream)
    config = kernel.config_for(values.size)
    with kiln.Graph.capture() as graph:
        kiln.fill(None, bins, 0)
        kiln.launch(None, config, kernel, on_device, values.size, bins)
    # Each replay sees the edges of its time.
    for edges in np.array([[25, 50, 75], [1, 9.5, 90]], np.float32):
        kiln.copy(stream, edges, code.module.get_variable("edges", "float32"))
        graph.launch(stream)
        expected = np.bincount(np.digitize(values, edges), minlength=4)
        require(np.array_equal(bins.to_host(), expected), "the counts differ from the host's")
    return 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(run(Path(temporary)))
