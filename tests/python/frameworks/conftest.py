"""These tests trace with the real PyTorch and JAX on the CPU, over the stand-in for the driver."""

import ctypes
import os

import pytest

import kiln

os.environ["JAX_PLATFORMS"] = "cpu"

WAVE = """
lap = u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u
next[0,0] = 2*u - previous[0,0] + dt * m[0,0] * lap
next[sources] += wavelet[step()]
traces[step()] = next[receivers]
energy += next**2
"""


@pytest.fixture(autouse=True, scope="session")
def driver():
    if "KILN_FAKE_DRIVER" not in os.environ:
        pytest.skip("needs the stand-in for the driver: run scripts/test -L frameworks")
    import torch

    torch.cuda.is_available()  # It must not find the stand-in.
    return ctypes.CDLL(os.environ["KILN_FAKE_DRIVER"])


@pytest.fixture
def saxpy():
    source = "__global__ void saxpy(float a, const float* x, float* y, int n) {}"
    return kiln.Program(source).get_kernel("saxpy")


@pytest.fixture
def wave():
    return kiln.Stencil(WAVE)
