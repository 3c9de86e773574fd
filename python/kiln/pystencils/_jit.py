"""Compiles and launches the CUDA kernels that pystencils generates."""

import dataclasses
from typing import Any

import numpy as np
from pystencils import Field, FieldType, Target
from pystencils.backend.emission import CAstPrinter
from pystencils.codegen import GpuKernel, Kernel, Parameter
from pystencils.codegen.gpu_indexing import GpuLaunchConfiguration
from pystencils.codegen.properties import FieldBasePtr, FieldShape, FieldStride
from pystencils.include import get_pystencils_include_path
from pystencils.jit import JitBase, KernelWrapper
from pystencils.jit.error import JitError
from pystencils.types import PsPointerType, PsStructType, PsType

import kiln
from kiln.pystencils import _arrays
from kiln.pystencils._arrays import Pattern, Shape


class KilnJit(JitBase):
    """The `jit` option of pystencils' `create_kernel`, for the target CUDA."""

    def __init__(self, options: kiln.ProgramOptions | None = None) -> None:
        """The kernels are compiled with `options`, by NVRTC unless those pin nvcc."""
        options = options or kiln.ProgramOptions()
        paths = (*options.include_paths, get_pystencils_include_path())  # type: ignore[no-untyped-call]
        # Its headers are written for NVRTC, but test macros of the host, which would call for nvcc.
        backend = options.backend or "nvrtc"
        self._options = dataclasses.replace(options, include_paths=paths, backend=backend)

    def compile(self, kernel: Kernel) -> "CompiledKernel":
        """What launches the kernel. Its first call compiles, or finds the code in the cache."""
        if not isinstance(kernel, GpuKernel) or kernel.target != Target.CUDA:
            raise JitError(f"Kiln needs the target CUDA, but {kernel.name} has {kernel.target}")
        return CompiledKernel(kernel, self._options)


class CompiledKernel(KernelWrapper):
    """Takes arrays and scalars by name, and launches on the current stream.

    Other names are ignored, as pystencils' data handling passes all the arrays that it has.
    """

    def __init__(self, kernel: GpuKernel, options: kiln.ProgramOptions) -> None:
        """`KilnJit.compile` makes one."""
        super().__init__(kernel, self._launch)
        self._fields = {
            parameter.name: _field_of(parameter)
            for parameter in kernel.parameters
            if parameter.get_properties(FieldBasePtr)
        }
        self._program = kiln.Program(_source_of(kernel, self._fields), options=options)
        self._name = kernel.name
        self._launch_config = kernel.get_launch_configuration()
        self._last_grid: tuple[object, kiln.LaunchConfig | None] = (None, None)

    @property
    def launch_config(self) -> GpuLaunchConfiguration:
        """Sets the block size, as with pystencils' own back end."""
        return self._launch_config

    @property
    def program(self) -> kiln.Program:
        """The source and the options."""
        return self._program

    def _launch(self, /, **values: Any) -> None:
        layouts = self._check_arrays(values)
        arguments = [self._argument(each, values, layouts) for each in self.parameters]
        sizes = {
            each.name: self._argument(each, values, layouts)
            for each in self._launch_config.parameters
        }
        if config := self._grid_for(sizes):
            kiln.launch(None, config, self._program.get_kernel(self._name), *arguments)

    def _grid_for(self, sizes: dict[str, Any]) -> kiln.LaunchConfig | None:
        """None if there are no cells. pystencils works it out slowly, so the last one is kept."""
        # Its own jit_cache_key misses a change of the block size.
        key = sizes, dict(vars(self._launch_config))
        last_key, config = self._last_grid
        if key != last_key:
            block, grid = ([*map(int, each)] for each in self._launch_config.evaluate(**sizes))
            config = kiln.LaunchConfig(grid, block) if min(*grid, *block) > 0 else None
            self._last_grid = key, config
        return config

    def _check_arrays(self, values: dict[str, Any]) -> dict[str, tuple[Shape, Shape]]:
        """Each field's shape and strides."""
        layouts = {}
        groups: dict[FieldType, dict[str, Shape]] = {FieldType.GENERIC: {}, FieldType.INDEXED: {}}
        for field in self._fields.values():
            array = _arrays.argument(values, field.name)
            shape = _arrays.checked_shape(field.name, array, field.dtype, field.shape)
            strides = _arrays.checked_strides(
                field.name, array, shape, field.dtype.itemsize, field.strides
            )
            layouts[field.name] = (*shape, 1), (*strides, 1)  # Records have an axis of one more.
            groups.get(field.kind, {})[field.name] = shape[: field.rank]
        for shapes in groups.values():
            _arrays.common_shape(shapes)
        return layouts

    def _argument(
        self, parameter: Parameter, values: dict[str, Any], layouts: dict[str, tuple[Shape, Shape]]
    ) -> Any:
        if field := self._fields.get(parameter.name):
            array = values[field.name]
            return kiln.reinterpret(array) if field.dtype.kind == "V" else array
        for each in parameter.properties:
            if isinstance(each, FieldShape | FieldStride) and each.field.name in layouts:
                shape, strides = layouts[each.field.name]
                return (shape if isinstance(each, FieldShape) else strides)[each.coordinate]
        value = _arrays.argument(values, parameter.name)
        dtype = None if isinstance(parameter.dtype, PsPointerType) else parameter.dtype.numpy_dtype
        return float(value) if dtype is not None and dtype.kind == "f" else value


@dataclasses.dataclass(frozen=True)
class _Field:
    name: str
    kind: FieldType
    rank: int
    dtype: np.dtype[Any]
    shape: Pattern | None
    strides: Pattern

    @property
    def is_view(self) -> bool:
        """Whether it may have any strides. Records and buffers are contiguous."""
        return self.shape is not None and self.dtype.kind != "V"


def _field_of(pointer: Parameter) -> _Field:
    field: Any = pointer.fields[0]
    assert isinstance(pointer.dtype, PsPointerType)
    element = field.dtype if isinstance(field.dtype, PsType) else pointer.dtype.base_type
    if isinstance(field, Field):
        kind, rank, spec = field.field_type, field.spatial_dimensions, field
    else:
        kind, rank = FieldType.GENERIC, field.get_iteration_limits().rank
        spec = field.get_buffer_spec()
    axes = rank if isinstance(element, PsStructType) else len(spec.shape)
    shape, strides = (_arrays.pattern_of(sizes[:axes]) for sizes in (spec.shape, spec.strides))
    if kind == FieldType.BUFFER:
        return _Field(field.name, kind, rank, np.dtype(element.numpy_dtype), None, ())
    return _Field(field.name, kind, rank, np.dtype(element.numpy_dtype), shape, strides)


def _source_of(kernel: GpuKernel, fields: dict[str, _Field]) -> str:
    """The kernel as a device function, and an entry point that calls it.

    Kiln gives a pointer only for an array in C order, so the entry point takes views instead.
    """
    declared, taken, passed = [], [], []
    for parameter in kernel.parameters:
        declared.append(f"{parameter.dtype.c_string()} {parameter.name}")
        field = fields.get(parameter.name)
        if field and field.is_view:
            assert isinstance(parameter.dtype, PsPointerType)
            element = parameter.dtype.base_type.c_string()
            taken.append(f"kiln::StridedView<{element}, {len(field.strides)}> {parameter.name}")
            passed.append(f"{parameter.name}.data")
        else:
            taken.append(declared[-1])
            passed.append(parameter.name)
    body = CAstPrinter()(kernel.body)
    return "\n".join(
        [
            "#include <cstdint>",
            "#include <kiln/strided_view.cuh>",
            *(f"#include {header}" for header in _headers_of(kernel, body)),
            "#define RESTRICT __restrict__\n",
            f"static __device__ __forceinline__ void {kernel.name}_body({', '.join(declared)})",
            body,
            f'\nextern "C" {kernel.func_prefix} void {kernel.name}({", ".join(taken)})',
            f"{{\n   {kernel.name}_body({', '.join(passed)});\n}}\n",
        ]
    )


def _headers_of(kernel: GpuKernel, body: str) -> list[str]:
    unused = {'"pystencils_runtime/half.h"'}  # It is for the host.
    if "runtime::random" not in body and "ShortArray" not in body:
        # Its random numbers test macros of the host, of which each compile would warn.
        unused.add('"pystencils_runtime/generic_gpu.hpp"')
    return sorted(kernel.required_headers - unused)
