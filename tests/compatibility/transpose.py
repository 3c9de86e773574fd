"""A tiled transpose: compiled ahead as a batch, tuned, and timed."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import kiln

SOURCE = """template <class T, int Tile>
__global__ void transpose(const T* in, T* out, int height, int width) {
  __shared__ T tile[Tile][Tile + 1];
  const int left = blockIdx.x * Tile, top = blockIdx.y * Tile, x = threadIdx.x;
  for (int y = threadIdx.y; y < Tile; y += blockDim.y)
    if (top + y < height && left + x < width) tile[y][x] = in[(top + y) * width + left + x];
  __syncthreads();
  for (int y = threadIdx.y; y < Tile; y += blockDim.y)
    if (left + y < width && top + x < height) out[(left + y) * height + top + x] = tile[x][y];
}"""
HEIGHT, WIDTH = 500, 777


def require(holds: bool, message: str) -> None:
    if not holds:
        sys.exit(f"transpose: {message}")


def config_of(variant: dict[str, Any]) -> kiln.LaunchConfig:
    tile = variant["Tile"]
    grid = ((WIDTH + tile - 1) // tile, (HEIGHT + tile - 1) // tile)
    return kiln.LaunchConfig(grid=grid, block=(tile, variant["rows"]))


def run(folder: Path) -> int:
    kiln.set_default_cache(kiln.Cache(directory=folder / "cache"))
    arch = kiln.Device(0).arch if kiln.Device.count() else "sm_90"
    program = kiln.Program(SOURCE, "c++", kiln.ProgramOptions(arch=arch))
    batch = [kiln.Job(program, "cubin", [f"transpose<float, {tile}>"]) for tile in (16, 32)]
    with kiln.CompileService(max_workers=2) as service:
        futures = service.submit(batch)
    require(all(future.result().arch == arch for future in futures), "wrong target")
    warm = program.compile("cubin", name_expressions=["transpose<float, 32>"])
    require(warm.origin != "miss", "the batch did not warm the cache")
    if kiln.Device.count() == 0:
        return 77

    matrix = np.arange(HEIGHT * WIDTH, dtype=np.float32).reshape(HEIGHT, WIDTH)
    stream = kiln.Device(0).create_stream()
    out = kiln.Buffer((WIDTH, HEIGHT), "float32", stream)
    kiln.fill(stream, out, -1.0)
    arguments = (kiln.Buffer.from_array(matrix, stream), out, HEIGHT, WIDTH)
    space = kiln.TuneSpace(
        template_arguments={"T": ["float"], "Tile": [16, 32]},
        launch={"rows": [4, 8, 32]},
        allows=lambda variant: variant["rows"] <= variant["Tile"],
    )

    def is_right() -> bool:
        return np.array_equal(out.to_host(), matrix.T)

    options: dict[str, Any] = {"size": matrix.size, "check": is_right, "directory": folder / "won"}
    tuned = kiln.tune(stream, program, "transpose", space, config_of, *arguments, **options)
    require(len(tuned.trials) == 5, "not every allowed variant was tried")
    for trial in tuned.trials:
        require(not trial.problem, trial.problem)
    stored = kiln.tune(stream, program, "transpose", space, config_of, *arguments, **options)
    require(not stored.trials and stored.variant == tuned.variant, "the winner was not stored")

    start = kiln.Event(stream, timing=True)
    kiln.launch(stream, config_of(tuned.variant), tuned.kernel, *arguments)
    taken = kiln.Event(stream, timing=True) - start
    print(f"{tuned.variant}: {taken:.4f} ms, and {tuned.time_ms:.4f} ms when tuned")
    require(is_right(), "the transpose differs from the host's")
    return 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(run(Path(temporary)))
