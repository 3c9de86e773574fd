"""Schemes with sources and receivers, against their references in NumPy."""

import numpy as np
import pytest

import kiln
from scheme_references import NUMPY
from simulation_references import SIMULATIONS

PLANS = {"planned": None, "graph": kiln.LoopPlan("graph"), "fused": kiln.LoopPlan("fused", 2)}


@pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)
@pytest.mark.parametrize("shape", [(45, 71), (96, 256)], ids=str)
@pytest.mark.parametrize("simulation", SIMULATIONS.values(), ids=SIMULATIONS)
def test_a_loop_equals_numpy(simulation, shape, plan):
    shape = (21, *shape)[-len(simulation.shape) :]
    if len(shape) == 3 and plan == PLANS["fused"]:
        plan = kiln.LoopPlan("sweeps")  # Two steps of this width leave a block few cells.
    arrays = simulation.arguments(shape, 120)
    buffers = {name: kiln.Buffer.from_array(values) for name, values in arrays.items()}
    step = kiln.Stencil(simulation.text, boundary=simulation.boundary).bind(buffers)
    loop = kiln.TimeLoop(step, simulation.feed, plan=plan)
    for steps in (1, 0, 19, 100):
        loop.iterate(steps)
    tolerance = 1e-3 if simulation.dtype == "float32" else 1e-11
    for name, values in simulation.run(NUMPY, arrays).items():
        np.testing.assert_allclose(
            buffers[name].to_host(), values, rtol=0, atol=tolerance * abs(values).max()
        )


def test_tuning_leaves_the_series_and_the_count_of_steps(tmp_path):
    simulation = SIMULATIONS["heat_with_source"]
    arrays = simulation.arguments((64, 64), 8)
    buffers = {name: kiln.Buffer.from_array(values) for name, values in arrays.items()}
    loop = kiln.TimeLoop(kiln.Stencil(simulation.text).bind(buffers), simulation.feed)
    loop.iterate(3)
    assert loop.tune(budget=3, directory=tmp_path)
    assert loop.next_step == 3
    assert not buffers["reading"].to_host()[3:].any()
    loop.iterate(5)
    for name, values in simulation.run(NUMPY, arrays).items():
        np.testing.assert_allclose(buffers[name].to_host(), values, atol=1e-5)


def test_a_captured_loop_starts_anew_and_finds_moved_points():
    u, at, seen = map(kiln.Buffer.from_array, (np.zeros(64), np.array([5]), np.zeros(4)))
    step = kiln.Stencil("u[0] *= 2; u[at] += step(); seen[step()] = u[at]").bind(
        u=u, at=at, seen=seen
    )
    stream = kiln.Stream()
    step.iterate(4, stream=stream)
    with kiln.Graph.capture(stream) as graph:
        step.iterate(4, stream=stream)
    kiln.fill(stream, at, 9)
    graph.launch(stream)
    stream.synchronize()
    assert seen.to_host().tolist() == [0, 1, 4, 11]
    assert u.to_host()[[5, 9]].tolist() == [176, 11]


def test_until_tells_how_many_steps_it_took():
    u = kiln.Buffer.from_array(np.ones(64))
    step = kiln.Stencil("u[0] /= 2; size max= u").bind(u=u)
    assert step.iterate(1000, until={"size": 2.0**-20}, every=8) == 24
    assert step.fetch("size") == 2.0**-24
    assert kiln.TimeLoop(step).iterate(150, until={"size": 0}) == 150
