"""An RMSNorm with a forward and a backward kernel of its own, inside a compiled model."""

import sys
from typing import Any

import torch

import kiln
import kiln.torch

SOURCE = """
// A warp takes a row.
__device__ float sum_of_warp(float part) {
  for (int step = 16; step > 0; step /= 2) part += __shfl_xor_sync(~0u, part, step);
  return part;
}

__global__ void normalise(const float* x, float* y, float* scales, int width) {
  x += size_t(blockIdx.x) * width, y += size_t(blockIdx.x) * width;
  float squares = 0;
  for (int i = threadIdx.x; i < width; i += 32) squares += x[i] * x[i];
  const float scale = rsqrtf(sum_of_warp(squares) / width + 1e-6f);
  for (int i = threadIdx.x; i < width; i += 32) y[i] = x[i] * scale;
  if (threadIdx.x == 0) scales[blockIdx.x] = scale;
}

__global__ void differentiate(const float* y, const float* scales, const float* by_y, float* by_x,
                              int width) {
  const size_t row = size_t(blockIdx.x) * width;
  float along = 0;
  for (int i = threadIdx.x; i < width; i += 32) along += by_y[row + i] * y[row + i];
  along = sum_of_warp(along) / width;
  for (int i = threadIdx.x; i < width; i += 32) {
    by_x[row + i] = scales[blockIdx.x] * (by_y[row + i] - y[row + i] * along);
  }
}"""
PROGRAM = kiln.Program(SOURCE)
NORMALISE, DIFFERENTIATE = PROGRAM.get_kernel("normalise"), PROGRAM.get_kernel("differentiate")


class RmsNorm(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
        rows, width = x.shape
        y, scales = x.new_empty(rows, width), x.new_empty(rows)
        config = kiln.LaunchConfig(grid=rows, block=32)
        kiln.torch.launch(config, NORMALISE, x.contiguous(), y, scales, width)
        ctx.save_for_backward(y, scales)
        return y

    @staticmethod
    def backward(ctx: Any, by_y: torch.Tensor) -> torch.Tensor:
        y, scales = ctx.saved_tensors
        rows, width = y.shape
        by_x = torch.empty_like(y)
        config = kiln.LaunchConfig(grid=rows, block=32)
        kiln.torch.launch(config, DIFFERENTIATE, y, scales, by_y.contiguous(), by_x, width)
        return by_x


def main() -> int:
    first, second = torch.nn.Linear(64, 200).cuda(), torch.nn.Linear(200, 1).cuda()

    def loss(x: torch.Tensor, normalise: Any) -> torch.Tensor:
        return second(normalise(first(x)).relu()).square().mean()

    def plain(x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.rms_norm(x, x.shape[1:], eps=1e-6)

    compiled = torch.compile(lambda x: loss(x, RmsNorm.apply), fullgraph=True, dynamic=True)
    errors = []
    for rows in (100, 3000):
        x = torch.randn(rows, 64, device="cuda")
        (ours,) = torch.autograd.grad(compiled(x), first.weight)
        (theirs,) = torch.autograd.grad(loss(x, plain), first.weight)
        errors.append(float((ours - theirs).norm() / theirs.norm()))
        print(f"On {rows} rows, the gradient is within {errors[-1]:.1e} of PyTorch's own.")
    return 0 if max(errors) < 1e-3 else 1


if __name__ == "__main__":
    sys.exit(main())
