"""Any library's arrays, and strided views of them that keep their place in stream order."""

import ctypes
import functools
import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kiln import _kiln
from kiln._protocols import StreamLike


class Layout(NamedTuple):
    """Where an array's elements are, and what must come before their use."""

    address: int
    strides: tuple[int, ...]  # In bytes.
    is_read_only: bool = False
    producer: int | None = None  # The stream to wait for, as the CUDA array interface names it.
    owner: Any = None  # What keeps the memory, besides the array.


class Array:
    """An array for the length of one call, whose work is on `stream`.

    `source` is what a stencil is bound to. Its layout is asked for only when a view is needed, as
    that exports it. An array that `is_new` was made by this call, on its stream.
    """

    def __init__(
        self,
        source: Any,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        stream: _kiln.Stream,
        *,
        is_written: bool = False,
        is_new: bool = False,
    ) -> None:
        self.source = source
        self.shape = shape
        self.dtype = dtype
        self.stream = stream
        self.is_written = is_written
        self.is_new = is_new

    @staticmethod
    def empty(shape: tuple[int, ...], dtype: Any, stream: _kiln.Stream) -> "Array":
        """A new, uninitialised kiln.Buffer."""
        buffer = _kiln.Buffer(shape, dtype, stream)
        return Array(buffer, shape, np.dtype(dtype), stream, is_new=True)

    def empty_like(self, dtype: np.dtype[Any]) -> "Array":
        """A new array of this one's library if that is PyTorch or CuPy, and else a kiln.Buffer."""
        if _is_instance(self.source, "torch", "Tensor"):
            torch = sys.modules["torch"]
            made = torch.empty_like(self.source, dtype=getattr(torch, dtype.name))
        elif _is_instance(self.source, "cupy", "ndarray"):
            with self.source.device:
                made = sys.modules["cupy"].empty_like(self.source, dtype=dtype)
        else:
            return Array.empty(self.shape, dtype, self.stream)
        return Array(made, self.shape, dtype, self.stream, is_new=True)

    @functools.cached_property
    def layout(self) -> Layout:
        """The layout, by the protocol that a stencil would use for `source`."""
        source = self.source
        if isinstance(source, _kiln.Buffer):
            if not self.is_new:
                _announce_use(source, self.stream, self.is_written)
            return Layout(source.handle, self._strides_in_c_order())
        if _is_instance(source, "torch", "Tensor"):
            return self._layout_of_tensor()
        if hasattr(source, "__array_interface__"):
            return self._layout_from(source.__array_interface__)
        if hasattr(source, "__dlpack_device__") and not _is_instance(source, "cupy", "ndarray"):
            return self._layout_from_dlpack()
        return self._layout_from(source.__cuda_array_interface__)

    def view(
        self, shape: Sequence[int], strides: Sequence[int], start: int = 0, dtype: Any = None
    ) -> "Array":
        """Other elements of the same memory. `strides` and `start` are in bytes."""
        element = self.dtype if dtype is None else np.dtype(dtype)
        interface = {
            "version": 3,
            "shape": tuple(shape),
            "strides": tuple(strides),
            "typestr": element.str,
            "data": (self.layout.address + start, self.layout.is_read_only),
            "stream": self.layout.producer,
        }
        view = _View(interface, (self.source, self.layout.owner), _is_on_host(self.source))
        return Array(view, tuple(shape), element, self.stream)

    def permuted(self, order: Sequence[int]) -> "Array":
        """The view whose axes are those of `order`."""
        strides = self.layout.strides
        return self.view([self.shape[axis] for axis in order], [strides[axis] for axis in order])

    def window(self, first: Sequence[int], shape: Sequence[int]) -> "Array":
        """The view of a block of cells that begins at the index `first`."""
        strides = self.layout.strides
        return self.view(shape, strides, sum(map(math.prod, zip(first, strides, strict=True))))

    def sliced(self, axis: int, first: int, count: int, step: int = 1) -> "Array":
        """The view of `count` cells along one axis. `step` may be negative or zero."""
        shape, strides = list(self.shape), list(self.layout.strides)
        start = first * strides[axis]
        shape[axis], strides[axis] = count, step * strides[axis]
        return self.view(shape, strides, start)

    def rows(self) -> list["Array"]:
        """A view for each index of the first axis."""
        step, *strides = self.layout.strides
        return [self.view(self.shape[1:], strides, row * step) for row in range(self.shape[0])]

    def parts(self) -> list["Array"]:
        """Views of the real and the imaginary part, or just itself if it is not complex."""
        if self.dtype.kind != "c":
            return [self]
        size = self.dtype.itemsize // 2
        return [self.view(self.shape, self.layout.strides, at, f"f{size}") for at in (0, size)]

    def as_signed(self) -> "Array":
        """A view of uint64 as int64, in which sums wrap as NumPy's do; else itself."""
        if self.dtype != np.uint64:
            return self
        return self.view(self.shape, self.layout.strides, dtype=np.int64)

    def may_overlap(self, other: "Array") -> bool:
        """Whether the ranges of memory that the two span have a byte in common."""
        if self.is_new or other.is_new:
            return False
        if isinstance(self.source, _kiln.Buffer) and isinstance(other.source, _kiln.Buffer):
            return self.source is other.source
        (begin, end), (other_begin, other_end) = self._span(), other._span()
        return begin < other_end and other_begin < end

    def _span(self) -> tuple[int, int]:
        address, strides = self.layout[:2]
        reaches = [(size - 1) * stride for size, stride in zip(self.shape, strides, strict=True)]
        return (
            address + sum(reach for reach in reaches if reach < 0),
            address + sum(reach for reach in reaches if reach > 0) + self.dtype.itemsize,
        )

    def _strides_in_c_order(self) -> tuple[int, ...]:
        axes = range(len(self.shape))
        return tuple(self.dtype.itemsize * math.prod(self.shape[axis + 1 :]) for axis in axes)

    def _layout_from(self, interface: dict[str, Any]) -> Layout:
        address, is_read_only = interface["data"]
        strides = interface.get("strides") or self._strides_in_c_order()
        return Layout(address, tuple(strides), is_read_only, interface.get("stream"))

    def _layout_of_tensor(self) -> Layout:
        tensor, producer = self.source, None
        if tensor.is_cuda:  # PyTorch's array interface names no stream, and refuses a gradient.
            producer = sys.modules["torch"].cuda.current_stream(tensor.device).cuda_stream or 1
        strides = tuple(stride * self.dtype.itemsize for stride in tensor.stride())
        return Layout(tensor.data_ptr(), strides, producer=producer)

    def _layout_from_dlpack(self) -> Layout:
        # JAX does not say that its arrays are immutable, and does not take -1 for "no wait".
        is_jax = type(self.source).__module__.startswith("jax")
        is_frozen = is_jax and getattr(self.source, "writeable", False) is not True
        stream = (1 if is_jax else -1) if self.stream.is_capturing else self.stream.handle or 1
        capsule, tensor, is_read_only = _open_dlpack(self.source, stream)
        strides = self._strides_in_c_order()
        if tensor.strides:
            size = self.dtype.itemsize
            strides = tuple(ctypes.c_int64(s * size).value for s in tensor.strides[: tensor.rank])
        return Layout(
            tensor.data + tensor.offset, strides, is_frozen or is_read_only, None, capsule
        )


def stream_of(given: StreamLike | None, device: int | None) -> _kiln.Stream:
    """The stream that a call's work goes on."""
    return _kiln.current_stream(device) if given is None else _kiln.Stream.wrap(given)


class _View:
    """An array interface, and whatever keeps its memory."""

    def __init__(self, interface: dict[str, Any], owners: Any, is_on_host: bool) -> None:
        self.owners = owners
        # On the host's interface, a stencil checks that the memory is pinned.
        if is_on_host:
            self.__array_interface__ = interface
        else:
            self.__cuda_array_interface__ = interface


def _is_instance(array: Any, module: str, name: str) -> bool:
    return isinstance(array, getattr(sys.modules.get(module), name, ()))


def _is_on_host(array: Any) -> bool:
    described = _kiln.describe_array(array, "the array")
    return described is not None and described[2] is None


@functools.cache
def _idle_program(writes: bool) -> _kiln.Program:
    return _kiln.Program(f"__global__ void use({'' if writes else 'const '}void*) {{}}")


def _announce_use(buffer: _kiln.Buffer, stream: _kiln.Stream, writes: bool) -> None:
    """Tells a Buffer that the stream is about to use it, so that it orders its other users.

    A Buffer cannot see work on a view of its memory, so this launches an empty kernel on it.
    """
    kernel = _idle_program(writes).get_kernel("use")
    _kiln.launch(stream, _kiln.LaunchConfig(), kernel, buffer)


class _Tensor(ctypes.Structure):
    """DLPack's DLTensor."""

    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("type", ctypes.c_uint32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    """DLPack's DLManagedTensorVersioned."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context_and_deleter", ctypes.c_void_p * 2),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_READ_ONLY_OR_COPIED = 0b11
_DEVICE_TYPES_WITH_STREAMS = (2, 13)  # CUDA, and its managed memory.
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _open_dlpack(array: Any, stream: int) -> tuple[Any, _Tensor, bool]:
    """The capsule, its tensor, and whether that is read-only. The stream now waits for it.

    The capsule stays unconsumed, so that dropping it releases the tensor.
    """
    consumer = stream if array.__dlpack_device__()[0] in _DEVICE_TYPES_WITH_STREAMS else None
    try:
        capsule = array.__dlpack__(stream=consumer, max_version=(1, 1))
    except TypeError:
        capsule = array.__dlpack__(stream=consumer)
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor":
        return capsule, _Tensor.from_address(address), False
    managed = _VersionedTensor.from_address(address)
    return capsule, managed.tensor, bool(managed.flags & _READ_ONLY_OR_COPIED)
