import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kiln
from docs import ROOT
from ranks import mpirun, on_ranks
from scheme_references import SCHEMES
from simulation_references import SIMULATIONS

STEPS = 45


def compare(stencil, shape, arrays, scalars, feed):
    """Sweeps must give the very bits of one rank, and the planner's plan the same to rounding."""
    from mpi4py import MPI

    whole = {name: kiln.Buffer.from_array(values) for name, values in arrays.items()}
    stencil.bind(whole | scalars).iterate(STEPS, feed, plan=kiln.LoopPlan("sweeps"))
    in_rows, squarer = (0,) + (1,) * (len(shape) - 1), (0,) * (len(shape) - 1) + (2,)
    for blocks in (in_rows, squarer if MPI.COMM_WORLD.size % 2 == 0 else in_rows[::-1]):
        domain = kiln.mpi.Domain(MPI.COMM_WORLD, shape, blocks=blocks, device=0)
        for plan in (kiln.LoopPlan("sweeps"), None):
            local = {
                name: domain.scatter(each)
                if name in stencil.fields
                else kiln.Buffer.from_array(each)
                for name, each in arrays.items()
            }
            domain.bind(stencil, local | scalars).iterate(STEPS, feed, plan=plan)
            for name in sorted(set(arrays) - {"next"}):
                is_field = name in stencil.fields
                got = domain.gather(local[name]) if is_field else local[name].to_host()
                wanted = whole[name].to_host()
                if got is not None and plan:
                    assert_array_equal(got, wanted, name)
                elif got is not None:
                    assert_allclose(got, wanted, 0, 1e-4 * abs(wanted).max(), err_msg=name)


def schemes_agree():
    for name, shape in [("yee_3d", (67, 50, 96)), ("cahn_hilliard", (701, 1000))]:
        scheme = SCHEMES[name]
        stencil = kiln.Stencil(scheme.text, boundary=scheme.boundary)
        compare(stencil, shape, scheme.random_fields(shape), dict(scheme.scalars), {})
    shot, shape = SIMULATIONS["seismic_2d"], (203, 512)
    compare(kiln.Stencil(shot.text), shape, shot.arguments(shape, STEPS), {}, shot.feed)


@pytest.mark.parametrize("ranks", [2, 3, 4, 8])
def test_schemes_on_several_ranks_equal_those_on_one(ranks):
    on_ranks(ranks, schemes_agree)


def tensors_are_taken():
    import torch
    from mpi4py import MPI

    domain = kiln.mpi.Domain(MPI.COMM_WORLD, (6, 5), halo=1, device=0)
    whole = np.arange(30.0).reshape(6, 5)
    with torch.cuda.stream(torch.cuda.Stream()):
        u = domain.scatter(whole, torch.zeros(domain.local_shape, dtype=torch.float64).cuda())
        domain.exchange(u, wrap=[0, 1])
        rows = slice(domain.block.begin[0], domain.block.end[0] + 2)
        assert_array_equal(u.cpu(), np.pad(whole, 1, "wrap")[rows])
        total = torch.zeros(1, dtype=torch.float64).cuda()
        step = domain.bind(kiln.Stencil("total += u[0,0] * index(0)"), u=u, total=total)
        step.run()
        assert step.fetch("total") == total.item() == whole.sum(1) @ np.arange(6)


@pytest.mark.usefixtures("torch")
def test_local_arrays_may_be_tensors():
    on_ranks(2, tensors_are_taken)


def test_the_example_agrees_with_one_rank():
    assert "3 ranks agrees with" in mpirun(3, ROOT / "examples/mpi_heat.py")
