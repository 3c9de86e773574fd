"""Fails if an include points from a layer to one below it, or from a front end into the library."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent

# In order: each folder of src/, with the public headers that belong to it.
LAYERS = {
    "support": "diagnostic error log version detail/export detail/interrupt "
    "detail/needs_cpp20 detail/shared",
    "toolkit": "toolkit detail/cuda_types",
    "code": "kernel_info object_code signature template_name type",
    "cache": "cache cache_store",
    "compile": "backend linker program",
    "service": "code_future compile_service",
    "runtime": "argument_list array_view buffer copy device device_span event graph kernel launch "
    "launch_config memory_pool module pinned_buffer reinterpret stream stream_ref tensor_map "
    "detail/argument detail/memory detail/stream_order",
    "tune": "tune",
    "stencil": "gradient stencil time_loop weights",
    "domain": "domain detail/transport",
    "c": "",
    "cli": "",
    "worker": "",
    "python": "kiln mpi python",
}
# A front end may use any public header above it, but only these private ones.
FRONT_ENDS = {"c": "c", "cli": "support", "python": "support", "worker": "service"}

ORDER = list(LAYERS)
OWNERS = {f"kiln/{name}.hpp": layer for layer, names in LAYERS.items() for name in names.split()}


def layer_of(name: str) -> str | None:
    folder = name.partition("/")[0]
    return OWNERS.get(name, folder if folder in LAYERS else None)


def faults_of(name: str, text: str) -> Iterator[str]:
    own = layer_of(name)
    if own is None:
        yield f"{name} belongs to no layer; add it to {Path(__file__).name}"
        return
    for included in re.findall(r'^#include ["<](\w+/[^">]+)', text, re.MULTILINE):
        other = layer_of(included)
        if other is None:
            continue
        if ORDER.index(other) > ORDER.index(own):
            yield f"{name} includes {included}, but {own} may not use {other}"
        elif included not in OWNERS and (
            name in OWNERS or (own in FRONT_ENDS and other not in (own, FRONT_ENDS[own]))
        ):
            yield f"{name} includes {included}, which is private"


def main() -> int:
    faults = [
        fault
        for base in (ROOT / "include", ROOT / "src")
        for path in sorted(base.rglob("*.?pp"))
        for fault in faults_of(path.relative_to(base).as_posix(), path.read_text())
    ]
    sys.stderr.writelines(f"{fault}\n" for fault in faults)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
