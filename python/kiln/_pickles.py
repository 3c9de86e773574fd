"""Makes values from their pickles.

Stored pickles name this module and its functions, so those and their parameters must never change.
"""

import os
from typing import Any

from kiln._kiln import Kernel, LaunchConfig, ObjectCode, Program, Stencil, shared_kernel
from kiln._values import AxisBoundary, Box, ProgramOptions, Tiling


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
) -> Stencil:
    if axes:
        options["boundary"] = [AxisBoundary(*axis) for axis in axes]
    return Stencil(text, **options).with_options(
        box=Box(*box) if box else None, tiling=Tiling(*tiling) if tiling else None
    )
