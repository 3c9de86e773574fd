"""Options and results that are plain values."""

import enum
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kiln._kiln import Cache


class Backend(enum.StrEnum):
    """The tool that does a Program's or a Linker's work. Later releases may add more."""

    NVRTC = "nvrtc"
    NVJITLINK = "nvjitlink"
    DRIVER = "driver"
    NVCC = "nvcc"


class CodeType(enum.StrEnum):
    """What an ObjectCode holds."""

    CUBIN = "cubin"
    PTX = "ptx"
    LTOIR = "ltoir"
    FATBIN = "fatbin"
    OBJECT = "object"
    LIBRARY = "library"


class CacheOrigin(enum.StrEnum):
    """Where a compile or link found its result."""

    MISS = "miss"
    MEMORY = "memory"
    DISK = "disk"
    REMOTE = "remote"


@dataclass(frozen=True, kw_only=True)
class _BuildOptions:
    name: str | None = None
    """The file name in messages. A program looks for quoted includes in its folder."""
    arch: str | None = None
    """As in "sm_90". By default KILN_ARCH, and else the current device's."""
    fast_math: bool = False
    line_info: bool = False
    debug: bool = False
    max_registers: int | None = None
    extra: Sequence[str] = ()
    """Raw flags for the back end, one an element."""
    cache: Cache | None = None
    """By default `default_cache()`."""


@dataclass(frozen=True, kw_only=True)
class ProgramOptions(_BuildOptions):
    """How a Program is compiled. Options that concern C++ alone have no effect on PTX."""

    standard: int = 17
    std: str | None = None
    """cuda.core's spelling of `standard`, as in "c++20"."""
    include_paths: Sequence[str | os.PathLike[str]] = ()
    defines: Sequence[str] | Mapping[str, object] = ()
    """Each "NAME" or "NAME=VALUE"; or values by name, with None for no value."""
    headers: Mapping[str, str | bytes] = field(default_factory=dict)
    """Text by the name that an #include gives. They are found before any file."""
    relocatable: bool = False
    """Makes code for a Linker. LTO-IR is always relocatable."""
    warnings_as_errors: bool = False
    backend: str | None = None
    """Pins "nvrtc" or "nvcc". By default KILN_BACKEND, and else NVRTC with nvcc to fall back on."""
    archs: Sequence[str] = ()
    """The targets of a fatbin, in place of `arch`: "sm_90" for a cubin, "compute_80" for PTX."""


@dataclass(frozen=True, kw_only=True)
class LinkerOptions(_BuildOptions):
    """How a Linker links."""

    lto: bool = False
    """Optimises across the inputs. An input that is LTO-IR turns it on."""
    kernels_used: Sequence[str] = ()
    """Under LTO, drops all other kernels."""
    drop_unused_variables: bool = False
    backend: str | None = None
    """By default "nvjitlink", or "driver" where that is missing."""


@dataclass(frozen=True)
class Diagnostic:
    """One message from a compiler or linker: a "note", "warning" or "error"."""

    file: str
    line: int
    severity: str
    message: str


@dataclass(frozen=True)
class Type:
    """A C++ type. Its size is in bytes, or 0 if it is not known."""

    name: str
    size: int


@dataclass(frozen=True)
class Parameter:
    """A kernel's parameter. A pointer or a StridedView has a pointee, which may be read-only."""

    name: str
    type: Type
    pointee: Type | None
    read_only: bool


@dataclass(frozen=True)
class Resources:
    """What machine code uses: registers and stack for each thread, static bytes for each block."""

    registers: int
    shared_memory: int
    local_memory: int


@dataclass(frozen=True)
class KernelInfo:
    """What is known of a kernel without a GPU. Only a cubin shows its resources."""

    name: str
    lowered_name: str
    parameters: tuple[Parameter, ...]
    resources: Resources | None


@dataclass(frozen=True)
class CacheCounters:
    """The hits and misses of one Cache in this process."""

    memory_hits: int
    disk_hits: int
    remote_hits: int
    misses: int


@dataclass(frozen=True)
class CacheUsage:
    """What a Cache holds on disk. Sizes are in bytes."""

    directory: Path | None
    entries: int
    size: int
    max_size: int


@dataclass(frozen=True)
class ToolkitComponent:
    """One part of CUDA. `problem` says what is missing or does not fit, and the cure."""

    found: bool
    version: tuple[int, int]
    path: Path | None
    problem: str


@dataclass(frozen=True)
class ToolkitInfo:
    """CUDA as found on this machine."""

    nvrtc: ToolkitComponent
    nvjitlink: ToolkitComponent
    headers: ToolkitComponent
    driver: ToolkitComponent
    include_paths: tuple[Path, ...]
    nvcc: ToolkitComponent | None = None
    host_compiler: ToolkitComponent | None = None
    """Only nvcc needs it."""
    nvfatbin: ToolkitComponent | None = None
    """Only making a fatbin needs it. toolkit_info() always fills these three."""


@dataclass(frozen=True)
class AxisBoundary:
    """The rule on each side of an axis. The high side's are by default those of the low side."""

    low: str = "ghost"
    high: str | None = None
    low_value: float | None = None
    high_value: float | None = None


@dataclass(frozen=True)
class Box:
    """The cells from `begin` up to, and not including, `end`."""

    begin: Sequence[int]
    end: Sequence[int]


@dataclass(frozen=True)
class Tiling:
    """Cells for each thread and threads for each block, from the axis of the least stride on."""

    cells: Sequence[int]
    threads: Sequence[int]
    min_blocks: int = 1


@dataclass(frozen=True)
class LoopPlan:
    """How steps are taken: by "sweeps", a "graph", or "fused" or "resident" passes.

    A pass takes `depth` steps in one launch; for `run` that is 1. Later releases may add more
    methods.
    """

    method: str = "sweeps"
    depth: int = 1
    tiling: Tiling | None = None


@dataclass(frozen=True)
class Trial:
    """What became of one variant: the median time of its runs, or else why it was skipped."""

    variant: dict[str, Any]
    time_ms: float | None
    problem: str
