"""Times plain stencils in double on the grids that suit FastStencil best, untuned.

Each loop is checked in every cell against as many single sweeps.
"""

import math
import sys
from pathlib import Path
from typing import Any

import kiln
from scheme_rivals import microseconds_a_step
from schemes import describe
from tables import emit, has

PROBLEMS = [
    ("star2d5", (8192, 8192)),
    ("star2d5", (11616, 11616)),
    ("box2d9", (9504, 9504)),
    ("box2d25", (8448, 8448)),
    ("star3d7", (2560, 216, 572)),
    ("box3d27", (2560, 220, 540)),
]
FEED = {"u": "next"}


def rate(name: str, first: Any, boundary: str) -> tuple[str, float, bool]:
    """Gives the plan, billions of updates a second, and whether the result is right."""
    steps = 96 if first.ndim == 2 else 24
    path = Path(__file__).parent / "kernels" / f"{name}.stencil"
    stencil = kiln.Stencil.from_file(path, boundary=boundary)
    u, expected, following = first.clone(), first.clone(), first.clone()
    stencil.bind(u=expected, next=following).iterate(steps, FEED, plan=kiln.LoopPlan("sweeps"))
    step = stencil.bind(u=u, next=following)
    loop = kiln.TimeLoop(step, FEED)
    loop.iterate(steps)
    is_right = bool(expected.sub_(u).abs_().max() < 1e-11)
    time = microseconds_a_step(steps, lambda: loop.iterate(steps), kiln.Device().synchronize)
    cells = math.prod(end - begin for begin, end in zip(step.box.begin, step.box.end, strict=True))
    label = f"{boundary}: {describe(loop.plan())}" + ("" if is_right else " (WRONG RESULT)")
    return label, cells / time / 1e3, is_right


def main() -> int:
    if not has("torch"):
        return 0
    import torch

    verdicts = []
    for name, shape in PROBLEMS:
        first = torch.rand(shape, dtype=torch.float64, device="cuda")
        results = [rate(name, first, boundary) for boundary in ("ghost", "wrap")]
        title = f"large_grids/{name}/{'x'.join(map(str, shape))}"
        emit(title, "billions of cell updates a second", {each[0]: each[1] for each in results})
        verdicts += [each[2] for each in results]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
