"""Times lbmpy's stream-and-collide kernels under pystencils' own back end, and under Kiln.

All are untuned, but for one row that gives pystencils a block of whole rows. Each of Kiln's results
is checked in every cell against that of pystencils.
"""

import argparse
import functools
import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import kiln
from scheme_rivals import microseconds_a_step
from tables import emit, has

METHODS = {"D3Q19": "SRT", "D3Q27": "CUMULANT"}
LAYOUTS = ["fzyx", "zyxf"]
TOLERANCES = {"float32": 1e-4, "float64": 1e-12}  # Of the greatest magnitude.
SIZE = 256 + 2  # With the ghost layers.
OMEGA = 1.8


@dataclass
class Contest:
    name: str
    steps: dict[str, Callable[[], object]]
    is_right: bool


def lbm_config(lattice: str) -> Any:
    import lbmpy
    import sympy

    return lbmpy.LBMConfig(
        stencil=lbmpy.LBStencil(lattice),
        method=lbmpy.Method[METHODS[lattice]],
        relaxation_rate=sympy.Symbol("omega"),
        compressible=True,
    )


@functools.cache
def collision_rule(lattice: str) -> Any:
    import lbmpy

    return lbmpy.create_lb_collision_rule(lbm_config=lbm_config(lattice))


def update_rule(lattice: str, layout: str, dtype: str) -> Any:
    import lbmpy
    import pystencils

    src, dst = (
        pystencils.Field.create_generic(
            name, 3, dtype, index_shape=(count(lattice),), layout=layout
        )
        for name in ("src", "dst")
    )
    fields = lbmpy.LBMOptimisation(symbolic_field=src, symbolic_temporary_field=dst)
    return lbmpy.create_lb_update_rule(
        collision_rule(lattice), lbm_config=lbm_config(lattice), lbm_optimisation=fields
    )


def count(lattice: str) -> int:
    return int(lattice.partition("Q")[2])


def as_field(memory: Any, layout: str) -> Any:
    """With the axes x, y, z and f."""
    shape = tuple(-1 if axis == "f" else SIZE for axis in layout)
    return memory.reshape(shape).transpose(tuple(layout.index(axis) for axis in "xyzf"))


def prepare(lattice: str, layout: str, dtype: str) -> Contest:
    import cupy
    import pystencils

    from kiln.pystencils import KilnJit, create_stencil

    rule = update_rule(lattice, layout, dtype)
    kernel: Any = pystencils.create_kernel(rule, target=pystencils.Target.CUDA, default_dtype=dtype)
    own, by_rows = kernel.compile(), kernel.compile()
    by_rows.launch_config.fit_block_size((128, 1, 1))

    src = cupy.arange(count(lattice) * SIZE**3, dtype="float64")
    src = cupy.sin(src, src).astype(dtype, copy=False)
    src *= 0.01  # lbmpy stores the difference from a fluid at rest.
    dst = cupy.zeros_like(src)
    values = {"src": as_field(src, layout), "dst": as_field(dst, layout), "omega": OMEGA}
    steps: dict[str, Callable[[], object]] = {
        "pystencils": functools.partial(own, **values),
        "pystencils, blocks of 128x1x1": functools.partial(by_rows, **values),
        "KilnJit": functools.partial(KilnJit().compile(kernel), **values),
        "kiln.Stencil": create_stencil(rule, default_dtype=dtype).bind(values).run,
    }
    own(**values)
    expected = dst.copy()
    contest = Contest(f"pystencils_peers/{lattice}/{layout}/{dtype}", {}, True)
    for label, step in steps.items():
        dst.fill(0)
        step()
        dst -= expected
        is_right = float(cupy.abs(dst, dst).max()) <= TOLERANCES[dtype] * float(expected.max())
        contest.steps[label + ("" if is_right else " (WRONG RESULT)")] = step
        contest.is_right &= is_right
    return contest


def measure(contest: Contest) -> bool:
    """Gives whether the results are right."""
    wait = kiln.Device().synchronize
    rows = {label: microseconds_a_step(1, step, wait) for label, step in contest.steps.items()}
    emit(contest.name, "microseconds a step", rows)
    return contest.is_right


def main() -> int:
    choices = {"lattice": list(METHODS), "layout": LAYOUTS, "dtype": list(TOLERANCES)}
    parser = argparse.ArgumentParser(description=__doc__)
    for name, values in choices.items():
        parser.add_argument(f"--{name}", nargs="+", choices=values, default=values)
    options = parser.parse_args()
    if not all(has(module) for module in ("pystencils", "lbmpy", "cupy")):
        return 0
    cases = itertools.product(options.lattice, options.layout, options.dtype)
    verdicts = [measure(prepare(*case)) for case in cases]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
