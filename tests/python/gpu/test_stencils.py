import numpy as np
import pytest
import scipy.ndimage

import kiln

HEAT = """
lap = u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u[0,0]
next[0,0] = u[0,0] + dt * kappa[0,0] * lap
change max= abs(next[0,0] - u[0,0])
"""
random = np.random.default_rng(0).random


def test_heat_on_the_arrays_of_three_libraries(torch, cupy):
    u, kappa = random((33, 40)), random((33, 40))
    change = kappa * scipy.ndimage.laplace(u, mode="wrap")
    result = kiln.Buffer(u.shape, u.dtype)
    arrays = {
        "u": torch.tensor(u).cuda(),
        "kappa": cupy.asfortranarray(cupy.array(kappa)),
        "next": result,
    }
    step = kiln.Stencil(HEAT, boundary="wrap")(**arrays, dt=0.1)
    np.testing.assert_allclose(result.to_host(), u + 0.1 * change)
    step.set("dt", 0.2)
    step.run(kiln.Stream())
    assert step.fetch("change") == pytest.approx(0.2 * abs(change).max())


def test_repeated_calls_each_have_their_own_scalars_and_results(torch):
    u, total = torch.ones(1 << 20, device="cuda"), kiln.Stencil("sum += s * u[0]")
    for stream in (torch.cuda.current_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            assert [total(u=u, s=s).fetch("sum") for s in (1, 2)] == [1 << 20, 2 << 20]
            held = [total(u=u, s=s) for s in (3, 4)]
        assert [each.fetch("sum") for each in held] == [3 << 20, 4 << 20]


def test_a_tuned_sweep_gives_the_same_cells(torch, tmp_path):
    u = torch.rand(70, 60, 128, device="cuda")
    v, first = u.clone(), u.clone()
    step = kiln.Stencil("v[0,0,0] += u[-3,0,0] + u[0,2,0] + u[0,0,4]", boundary="wrap").bind(
        u=u, v=v
    )
    trials = step.tune(directory=tmp_path)
    assert len(trials) > 20
    assert [trial.problem for trial in trials] == [""] * len(trials)
    assert torch.equal(v, first)
    step.run()
    assert torch.equal(v, first + (u.roll(3, 0) + u.roll(-2, 1) + u.roll(-4, 2)))


def test_boundaries_for_each_side_and_a_reduction_on_the_device(cupy):
    u, v, total = cupy.array([1.0, 2, 3]), cupy.zeros(3), cupy.zeros(())
    sides = kiln.AxisBoundary("constant", "nearest", low_value=10)
    kiln.Stencil("v[0] = u[-1] + u[1]; total += v[0]", boundary=[sides])(u=u, v=v, total=total)
    assert (v.tolist(), total.item()) == ([12, 4, 5], 21)


def test_an_array_that_has_moved_is_refused(torch):
    u = torch.zeros(4, device="cuda")
    bound = kiln.Stencil("u[0] = 1").bind(u=u)
    u.data = torch.zeros(4, device="cuda")
    with pytest.raises(kiln.ArgumentError, match="u has moved"):
        bound.run()
