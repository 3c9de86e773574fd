"""One gain kernel by name, from a pickle, a fatbin and nvcc, replayed in memory of our own."""

import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np

import kiln

SOURCE = """__constant__ float bias;
template <class T> __global__ void gain(const T* in, T* out, int count, T factor) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = factor * in[i] + bias;
}"""
CROP = """#include <cuda.h>
__global__ void crop(const __grid_constant__ CUtensorMap map, int y, int x, float* out) {
  alignas(128) __shared__ float tile[8 * 32];
  __shared__ unsigned long long barrier;
  const unsigned to = __cvta_generic_to_shared(tile), done = __cvta_generic_to_shared(&barrier);
  asm volatile(R"({ .reg .pred ready;
    mbarrier.init.shared::cta.b64 [%0], 1;
    fence.proxy.async;
    mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 1024;
    cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
      [%1], [%2, {%3, %4}], [%0];
    again: mbarrier.try_wait.parity.shared::cta.b64 ready, [%0], 0;
    @!ready bra again; })" :: "r"(done), "r"(to), "l"(&map), "r"(x), "r"(y) : "memory");
  for (int i = 0; i < 8 * 32; ++i) out[i] = tile[i];
}"""


def require(holds: bool, message: str) -> None:
    if not holds:
        sys.exit(f"shipped: {message}")


def run(folder: Path) -> int:
    kiln.set_default_cache(kiln.Cache.none())
    kiln.set_kept_code_max_size(16 << 20)
    arch = kiln.Device(0).arch if kiln.Device.count() else "sm_90"
    tools, codes = kiln.toolkit_info(), []
    for_all = kiln.Program(SOURCE, options=kiln.ProgramOptions(archs=["sm_80", "sm_90"]))
    for_all = pickle.loads(pickle.dumps(for_all))
    if tools.nvfatbin.found:
        for_all.compile("fatbin", ["gain<float>"]).save(folder / "gain.kiln")
        codes.append(kiln.ObjectCode.from_file(folder / "gain.kiln"))
    if tools.nvcc.found and tools.host_compiler.found:
        options = kiln.ProgramOptions(arch=arch, backend="nvcc")
        codes.append(kiln.Program(SOURCE, options=options).compile("cubin", ["gain<float>"]))
        require(codes[-1].made_by == "nvcc", "nvcc did not compile")
    for code in codes:
        require(code.kernel_info("gain<float>").parameters[3].name == "factor", "lost signature")
    config = pickle.loads(pickle.dumps(kiln.LaunchConfig(grid=8, block=128)))
    if kiln.Device.count() == 0:
        return 77

    values = np.arange(16 * 64, dtype=np.float32).reshape(16, 64)
    stream = kiln.Device(0).create_stream()
    pool = kiln.MemoryPool(0)
    pool.max_size = 1 << 20
    slabs = [kiln.Buffer(1 << 16, "uint8", stream) for _ in range(2)]
    used, reserved = pool.used, pool.reserved
    pool.set_allocator(lambda size, _: slabs.pop() if slabs and size <= 1 << 16 else None)
    bits = kiln.Buffer.from_array(values.view(np.uint32), stream)  # As from a file of words.
    out = kiln.Buffer(values.shape, "float32", stream)
    pool.set_allocator(None)
    require(not slabs, "the allocator was not asked")

    by_name = kiln.Program(SOURCE).get_kernel("gain<float>")
    kernels = [by_name, pickle.loads(pickle.dumps(by_name))]
    kernels += [code.get_kernel("gain<float>") for code in codes]
    with kiln.Graph.capture(stream) as graph:
        kiln.launch(None, config, by_name, kiln.reinterpret(bits), out, values.size, 1)
    results = {}
    for factor, gain in enumerate(kernels, 2):
        kiln.fill(stream, gain.module.get_variable("bias", "float32"), 0.5)
        with graph.update(stream):
            kiln.launch(None, config, gain, kiln.reinterpret(bits), out, values.size, factor)
        graph.launch(stream)
        results[factor] = out.to_host()

    if kiln.Device(0).compute_capability >= (9, 0):  # A tile that hangs over the right edge.
        tiles = kiln.TensorMap(out, (8, 32), swizzle=0, l2_promotion=128, fill_with_nan=True)
        tile, crop = kiln.Buffer((8, 32), "float32", stream), kiln.Program(CROP).get_kernel("crop")
        kiln.launch(stream, kiln.LaunchConfig(grid=1, block=1), crop, tiles, 4, 48, tile)
        expected = np.hstack([out.to_host()[4:12, 48:], np.full((8, 16), np.nan)])
        require(np.array_equal(tile.to_host(), expected, equal_nan=True), "the tile differs")
    for factor, result in results.items():  # Every value is exact in a float.
        require(np.array_equal(result, factor * values + 0.5), f"gain {factor} differs")
    require(reserved >= used >= 2 << 16, "the pool miscounts")
    pool.trim()
    return 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(run(Path(temporary)))
