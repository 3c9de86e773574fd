import numpy as np
import pytest
import scipy.ndimage

import kiln

WAVE = """
next[0,0] = 2*u[0,0] - previous[0,0] + c*(u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u[0,0])
total += next[0,0]
"""
FEED = {"previous": "u", "u": "next"}
FUSED = kiln.LoopPlan("fused", 4, kiln.Tiling([2], [32]))
random = np.random.default_rng(0).random


def wave_step(previous, u):
    return u, 2 * u - previous + 0.1 * scipy.ndimage.laplace(u, mode="reflect")


@pytest.fixture
def wave(torch):
    state = random((2, 45, 70))
    previous, u = (torch.tensor(level).cuda() for level in state)
    stencil = kiln.Stencil(WAVE, boundary="reflect")
    step = stencil.bind(previous=previous, u=u, next=torch.empty_like(u), c=0.1)
    return step, state, (previous, u)


@pytest.mark.parametrize("plan", [None, FUSED, kiln.LoopPlan("graph")])
def test_iterate_equals_scipy_on_any_stream(torch, wave, plan):
    step, state, arrays = wave
    for steps in (0, 1, 101):
        stream = torch.cuda.Stream()
        step.iterate(steps, feed=FEED, stream=stream, plan=plan)
        stream.synchronize()
        for _ in range(steps):
            state = wave_step(*state)
        np.testing.assert_allclose(torch.stack(arrays).cpu(), state, atol=1e-9)
    assert step.fetch("total") == pytest.approx(state[1].sum())


@pytest.mark.parametrize("steps", [1, 5])
def test_a_source_is_injected_between_steps(wave, steps):
    step, state, arrays = wave
    loop = kiln.TimeLoop(step, FEED, plan=FUSED)
    for _ in range(4):
        loop.advance(steps)
        loop.array("u")[20, 30] += 1
        for _ in range(steps):
            state = wave_step(*state)
        state[1][20, 30] += 1
    loop.settle()
    assert loop.array("u") is arrays[1]
    np.testing.assert_allclose(arrays[1].cpu(), state[1], atol=1e-9)


def test_a_tuned_plan_is_printed_and_pinned(wave, tmp_path):
    step, state, arrays = wave
    loop = kiln.TimeLoop(step, FEED)
    trials = loop.tune(budget=5, directory=tmp_path)
    plan = eval(repr(loop.plan()), {"LoopPlan": kiln.LoopPlan, "Tiling": kiln.Tiling})
    assert plan.method == trials[0].variant["method"]
    assert kiln.TimeLoop(step, FEED, plan=plan).plan() == plan
    np.testing.assert_array_equal(arrays[1].cpu(), state[1])


def test_any_kernel_is_tuned_against_a_reference(cupy, tmp_path):
    program = kiln.Program("""__global__ void scale(float* y, int n) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) y[i] *= FACTOR;
    }""")
    y = cupy.ones(5000, "float32")
    tuned = kiln.tune(
        None,
        program,
        "scale",
        kiln.TuneSpace(macros={"FACTOR": [2, 2.5, "oops"]}, launch={"block": [64, 128]}),
        lambda variant: kiln.LaunchConfig(y.size // variant["block"] + 1, variant["block"]),
        y,
        y.size,
        check=lambda: (y == 2.5).all(),
        directory=tmp_path,
    )
    assert tuned.variant["FACTOR"] == 2.5
    assert [bool(trial.problem) for trial in tuned.trials] == [False] * 2 + [True] * 4
    assert (y == 1).all()
