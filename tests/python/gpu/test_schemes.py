"""The schemes of benchmarks/schemes/, against their references in NumPy."""

import numpy as np
import pytest

import kiln
from scheme_references import SCHEMES, Fields, Scheme

SHAPES = {"odd": {2: (45, 71), 3: (13, 19, 37)}, "aligned": {2: (96, 256), 3: (16, 24, 64)}}
TOLERANCES = {"float32": 5e-5, "float64": 1e-12}

pytestmark = [
    pytest.mark.parametrize("plan", [None, kiln.LoopPlan("sweeps")], ids=["planned", "sweeps"]),
    pytest.mark.parametrize("grid", SHAPES),
    pytest.mark.parametrize("scheme", SCHEMES.values(), ids=SCHEMES),
]


class Case:
    """A scheme that is bound to random arrays."""

    def __init__(self, scheme: Scheme, grid: str, plan: kiln.LoopPlan | None) -> None:
        self.scheme = scheme
        self.first = scheme.random_fields(SHAPES[grid][len(scheme.shape)])
        self.arrays = {name: kiln.Buffer.from_array(u) for name, u in self.first.items()}
        stencil = kiln.Stencil(scheme.text, boundary=scheme.boundary).with_options(plan=plan)
        self.step = stencil.bind({**self.arrays, **scheme.scalars})

    def check(self, expected: Fields, steps: int) -> None:
        for name, values in expected.items():
            np.testing.assert_allclose(
                self.arrays[name].to_host(),
                values,
                rtol=0,
                atol=TOLERANCES[self.scheme.dtype] * abs(values).max(),
                err_msg=f"{name} after {steps} steps",
            )


def test_run_equals_numpy(scheme: Scheme, grid: str, plan: kiln.LoopPlan | None) -> None:
    case = Case(scheme, grid, plan)
    for steps in (1, 2, 3):
        case.step.run()
        case.check(scheme.after(steps, case.first, feed={}), steps)


def test_iterate_equals_numpy(scheme: Scheme, grid: str, plan: kiln.LoopPlan | None) -> None:
    case = Case(scheme, grid, plan)
    expected = case.first
    for steps in (0, 1, 2, 5, 17):
        case.step.iterate(steps, scheme.feed or None, plan=plan)
        expected = scheme.after(steps, expected, scheme.feed)
        # An array that feeds the state may hold anything.
        case.check({k: u for k, u in expected.items() if k not in scheme.feed.values()}, steps)
