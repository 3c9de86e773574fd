"""Kernels and stencils inside `torch.compile`, and gradients of stencils under `backward()`."""

from kiln._torch_apply import apply
from kiln._torch_launch import launch

__all__ = ["apply", "launch"]
