"""Compiles CUDA kernels at run time, and launches them on anyone's arrays and streams.

Importing it, and compiling for a stated target, do not initialise CUDA.
"""

import importlib
from typing import TYPE_CHECKING

from kiln._errors import (
    ArgumentError,
    BuildError,
    ClosedError,
    CompileError,
    DriverError,
    Error,
    FileError,
    FormatError,
    LinkError,
    StencilError,
    TimeLimitError,
    ToolkitError,
    WorkerError,
)
from kiln._kiln import (
    BoundStencil,
    Buffer,
    Cache,
    Device,
    Event,
    Graph,
    GraphCapture,
    Kernel,
    LaunchConfig,
    Linker,
    MemoryPool,
    Module,
    NativeHandle,
    ObjectCode,
    Program,
    Stencil,
    Stream,
    TensorMap,
    TimeLoop,
    copy,
    current_stream,
    default_cache,
    empty_pinned,
    fill,
    include_path,
    reinterpret,
    set_default_cache,
    set_kept_code_max_size,
    set_log_handler,
    set_log_level,
    set_precompiled_headers_max_size,
    set_toolkit_root,
    toolkit_info,
    version,
)
from kiln._protocols import StreamLike

if TYPE_CHECKING:
    from kiln import jax, ndimage, torch  # noqa: F401
    from kiln._kiln import launch
    from kiln._service import CodeFuture, CompileService, Job, Progress, ServiceCounters
    from kiln._tuning import Tuned, TuneSpace, tune
    from kiln._values import (
        AxisBoundary,
        Backend,
        Box,
        CacheCounters,
        CacheOrigin,
        CacheUsage,
        CodeType,
        Diagnostic,
        KernelInfo,
        LinkerOptions,
        LoopPlan,
        Parameter,
        ProgramOptions,
        Resources,
        Tiling,
        ToolkitComponent,
        ToolkitInfo,
        Trial,
        Type,
    )
else:
    from kiln._kiln import _quick_launch as launch

    # NumPy and dataclasses each take longer to import than all the rest.
    def __getattr__(name: str) -> object:
        if name in ("ndimage", "torch", "jax", "mpi", "pystencils"):
            return importlib.import_module(f"kiln.{name}")
        if name in __all__:
            for home in ("kiln._values", "kiln._service", "kiln._tuning"):
                if hasattr(module := importlib.import_module(home), name):
                    return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module 'kiln' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


__version__ = version()

__all__ = [
    "ArgumentError",
    "AxisBoundary",
    "Backend",
    "BoundStencil",
    "Box",
    "Buffer",
    "BuildError",
    "Cache",
    "CacheCounters",
    "CacheOrigin",
    "CacheUsage",
    "ClosedError",
    "CodeFuture",
    "CodeType",
    "CompileError",
    "CompileService",
    "Device",
    "Diagnostic",
    "DriverError",
    "Error",
    "Event",
    "FileError",
    "FormatError",
    "Graph",
    "GraphCapture",
    "Job",
    "Kernel",
    "KernelInfo",
    "LaunchConfig",
    "LinkError",
    "Linker",
    "LinkerOptions",
    "LoopPlan",
    "MemoryPool",
    "Module",
    "NativeHandle",
    "ObjectCode",
    "Parameter",
    "Program",
    "ProgramOptions",
    "Progress",
    "Resources",
    "ServiceCounters",
    "Stencil",
    "StencilError",
    "Stream",
    "StreamLike",
    "TensorMap",
    "Tiling",
    "TimeLimitError",
    "TimeLoop",
    "ToolkitComponent",
    "ToolkitError",
    "ToolkitInfo",
    "Trial",
    "TuneSpace",
    "Tuned",
    "Type",
    "WorkerError",
    "copy",
    "current_stream",
    "default_cache",
    "empty_pinned",
    "fill",
    "include_path",
    "launch",
    "ndimage",
    "reinterpret",
    "set_default_cache",
    "set_kept_code_max_size",
    "set_log_handler",
    "set_log_level",
    "set_precompiled_headers_max_size",
    "set_toolkit_root",
    "toolkit_info",
    "tune",
    "version",
]


def _unpickle_object_code(data: bytes) -> ObjectCode:
    """Stored pickles name this function, so its name must never change."""
    return ObjectCode.from_bytes(data)
