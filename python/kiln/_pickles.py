"""Makes values from their pickles.

Stored pickles name this module and its functions, so those must never change. A function may gain
a parameter only at the end, and with a default.
"""

import os
from typing import Any

from kiln._kiln import Kernel, LaunchConfig, ObjectCode, Program, Stencil, shared_kernel
from kiln._values import AxisBoundary, Box, LoopPlan, ProgramOptions, Tiling


def launch_config(*fields: Any) -> LaunchConfig:
    return LaunchConfig(*fields)


def kernel(code: ObjectCode, symbol: str) -> Kernel:
    return shared_kernel(code, symbol)


def program(source: Any, source_type: str, options: dict[str, Any]) -> Program:
    options["include_paths"] = [os.fsdecode(path) for path in options["include_paths"]]
    return Program(source, source_type, ProgramOptions(**options))


def stencil(
    text: Any,
    options: dict[str, Any],
    axes: list[tuple[str, str, float, float]],
    box: tuple[Any, Any] | None,
    tiling: tuple[Any, Any, int] | None,
    additions: dict[str, Any] | None = None,
) -> Stencil:
    more = additions or {}
    if axes:
        options["boundary"] = [AxisBoundary(*axis) for axis in axes]
    boundaries = {
        name: [AxisBoundary(*axis) for axis in rules]
        for name, rules in more.get("boundaries", {}).items()
    }
    return Stencil(text, boundaries=boundaries, **options).with_options(
        box=Box(*box) if box else None,
        tiling=Tiling(*tiling) if tiling else None,
        plan=_loop_plan(*more["plan"]) if "plan" in more else None,
        placements=more.get("placements"),
        allocate=more.get("allocate"),
        first_step=more.get("first_step"),
    )


def _loop_plan(method: str, depth: int, tiling: tuple[Any, Any, int] | None) -> LoopPlan:
    return LoopPlan(method, depth, Tiling(*tiling) if tiling else None)
