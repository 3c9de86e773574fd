"""The 2-D wave equation in a varying medium: first left to itself, then driven by a source."""

import math
import sys

import numpy as np

import kiln

EQUATION = """lap = u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u[0,0]
next[0,0] = 2*u[0,0] - previous[0,0] + (dt * speed[0,0])**2 * lap
peak max= abs(next[0,0])"""
SOURCE = """#include <kiln/strided_view.cuh>
__global__ void inject(kiln::StridedView<double, 2> u, int y, int x, double a) { u(y, x) += a; }"""
NY, NX, FREE_STEPS, DRIVEN_STEPS = 48, 64, 37, 20
DT, WALL = 0.4, 0.25


def require(holds: bool, message: str) -> None:
    if not holds:
        sys.exit(f"waves: {message}")


def run() -> int:
    kiln.set_default_cache(kiln.Cache.none())
    arch = kiln.Device(0).arch if kiln.Device.count() else "sm_90"
    options = kiln.ProgramOptions(arch=arch)
    sides = kiln.AxisBoundary("constant", "nearest", low_value=WALL)
    wave = kiln.Stencil(EQUATION, boundary=["wrap", sides])
    require(wave.rank == 2 and len(wave.fields) == 4, "the equation was misread")
    sweep = kiln.Program(wave.source("float64"), "c++", options).compile("cubin")
    require(sweep.arch == arch, "wrong target")
    try:
        kiln.Stencil("a = u[0,0]\nnext[0,0] = a + u[0,0,1]")
    except kiln.StencilError as error:
        require(error.line == 2, f"wrong place: {error}")
    else:
        require(False, "a field of two ranks was accepted")
    injector = kiln.Program(SOURCE, "c++", options).compile("cubin")
    if kiln.Device.count() == 0:
        return 77

    cell = np.arange(NY * NX).reshape(NY, NX)
    u = np.sin(0.05 * cell)
    previous, speed = 0.9 * u, 1 + 0.05 * (cell % 7)
    inject, one_thread = injector.get_kernel("inject"), kiln.LaunchConfig(grid=1, block=1)
    feed = {"previous": "u", "u": "next"}
    with kiln.Stream():
        u_gpu, previous_gpu, speed_gpu = (kiln.Buffer.from_array(a) for a in (u, previous, speed))
        next_gpu = kiln.Buffer((NY, NX), "float64")
        step = wave.bind(previous=previous_gpu, u=u_gpu, next=next_gpu, speed=speed_gpu, dt=DT)
        step.iterate(FREE_STEPS, feed=feed)
        loop = kiln.TimeLoop(step, feed)
        for time in range(DRIVEN_STEPS):
            loop.advance()
            kiln.launch(None, one_thread, inject, loop.array("u"), 20, 30, math.cos(0.3 * time))
        loop.settle()
        peak_gpu = step.fetch("peak")

    for time in range(-FREE_STEPS, DRIVEN_STEPS):
        left = np.hstack([np.full((NY, 1), WALL), u[:, :-1]])
        right = np.hstack([u[:, 1:], u[:, -1:]])
        lap = np.roll(u, 1, axis=0) + np.roll(u, -1, axis=0) + left + right - 4 * u
        previous, u = u, 2 * u - previous + (DT * speed) ** 2 * lap
        peak = np.abs(u).max()
        if time >= 0:
            u[20, 30] += math.cos(0.3 * time)
    require(abs(peak_gpu - peak) < 1e-9, "the peak differs from the host's")
    require(np.abs(u_gpu.to_host() - u).max() < 1e-9, "u differs from the host's")
    require(np.abs(previous_gpu.to_host() - previous).max() < 1e-9, "previous differs")
    return 0


if __name__ == "__main__":
    sys.exit(run())
