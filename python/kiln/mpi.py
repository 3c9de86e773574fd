"""One grid on the GPUs of several processes, through mpi4py.

A call that is collective is made by all ranks, in the same order. If it fails on one, or they give
it different numbers, it raises on all.
"""

import contextlib
import ctypes
import operator
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import kiln
from kiln import _kiln
from kiln._protocols import StreamLike
from kiln._values import Box, LoopPlan

try:
    from mpi4py import MPI
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("kiln.mpi needs mpi4py: pip install 'kiln-cuda[mpi]'") from error

__all__ = ["BoundStencil", "Domain", "Traffic"]


def _free(communicator: MPI.Intracomm) -> None:
    if not MPI.Is_finalized():
        communicator.Free()


class _Transport:
    """A duplicate of the user's communicator, so that Kiln's messages match no others."""

    def __init__(self, communicator: MPI.Intracomm) -> None:
        if not isinstance(communicator, MPI.Intracomm) or not communicator:
            raise kiln.ArgumentError(f"a Domain needs a communicator, but got {communicator!r}")
        self.communicator = communicator.Dup()
        weakref.finalize(self, _free, self.communicator)
        self.rank, self.ranks = self.communicator.rank, self.communicator.size
        node = self.communicator.Split_type(MPI.COMM_TYPE_SHARED, self.rank)
        self.rank_in_node = node.rank
        node.Free()
        query = getattr(ctypes.CDLL(MPI.__file__), "MPIX_Query_cuda_support", None)
        self.takes_device_memory = query is not None and query() == 1
        self.library = MPI
        self.has_communicated = False
        """Whether the current call has reached its first collective operation."""

    @contextlib.contextmanager
    def collective(
        self, of_arguments: tuple[type[Exception], ...] = (TypeError, ValueError)
    ) -> Iterator[None]:
        """Passes on to the other ranks an error raised before this call's first collective."""
        self.has_communicated = False
        try:
            yield
        except BaseException as error:
            if not self.has_communicated:
                is_of_arguments = isinstance(error, (kiln.ArgumentError, *of_arguments))
                try:
                    _kiln.fail_together(self, str(error) or repr(error), is_of_arguments)
                except kiln.Error as common:
                    is_replaced = is_of_arguments or isinstance(error, kiln.Error)
                    if is_replaced and str(common) != str(error):
                        raise common from error
            raise


def _axes(name: str, axes: Sequence[int]) -> list[int]:
    if any(isinstance(axis, bool) or axis < 0 for axis in axes):
        raise kiln.ArgumentError(f"{name} is {axes!r}, but must list axes by their numbers from 0")
    return list(axes)


def _extents(extents: int | Sequence[int]) -> list[int]:
    return np.ravel(extents).tolist()


class Traffic(NamedTuple):
    """What one rank sends in each cycle of a loop."""

    steps: int
    """The steps in one cycle."""
    messages: int
    bytes: int


class BoundStencil:
    """A stencil with its arguments, on a domain. It keeps the arrays alive.

    It does what a `kiln.BoundStencil` does on the whole grid.
    """

    def __init__(self, native: _kiln.StencilOnDomain, transport: _Transport) -> None:
        self._native = native
        self._collective = transport.collective

    @property
    def box(self) -> Box:
        """The cells of the whole grid that a step updates."""
        return self._native.box

    def run(self, stream: StreamLike | None = None) -> None:
        """Collective. Takes one step."""
        with self._collective():
            self._native.run(stream)

    def iterate(
        self,
        steps: int,
        feed: Mapping[str, str] | None = None,
        *,
        stream: StreamLike | None = None,
        until: Mapping[str, float] | None = None,
        every: int | None = None,
        plan: LoopPlan | None = None,
        first_step: int | None = None,
    ) -> int | None:
        """Collective. Takes the steps, with one exchange for each pass."""
        with self._collective():
            return self._native.iterate(steps, feed, stream, until, every, plan, first_step)

    def set(self, scalar: str, value: float) -> None:
        """Changes a scalar. All ranks must have set the same by their next step."""
        self._native.set(scalar, value)

    def set_first_step(self, step: int) -> None:
        """Changes what `step()` gives in later runs, and in a later loop's first step."""
        self._native.set_first_step(step)

    def fetch(self, reduction: str) -> float:
        """The last step's reduction over the whole grid. All ranks have the same bits."""
        return self._native.fetch(reduction)

    def plan(
        self, feed: Mapping[str, str] | None = None, *, plan: LoopPlan | None = None
    ) -> LoopPlan:
        """Collective. The plan by which all ranks would iterate."""
        with self._collective():
            return self._native.plan(feed, plan)

    def traffic(
        self, feed: Mapping[str, str] | None = None, *, plan: LoopPlan | None = None
    ) -> Traffic:
        """Collective. What this rank would send."""
        with self._collective():
            return Traffic(*self._native.traffic(feed, plan))

    def schedule(
        self, feed: Mapping[str, str] | None = None, *, plan: LoopPlan | None = None
    ) -> str:
        """Collective. This rank's actions in one cycle, and their kernels, as text for people."""
        with self._collective():
            return self._native.schedule(feed, plan)


class Domain:
    """One grid, cut into a block for each rank of a communicator. It is for one thread at a time.

    Making one is collective, and makes this rank's device the thread's current one. By default the
    ranks of a node take its GPUs in turn.

    `blocks` has the count along each axis, and 0 where Kiln is to choose. `halo` gives local arrays
    cells on both sides of their block, for kernels of your own; stencils need none. MPI is given
    device memory if it says that it takes that, or `sends_device_memory` does. The axes of
    `loopback` wrap through MPI though they have one block, which shows its cost on one GPU.
    """

    def __init__(
        self,
        communicator: MPI.Intracomm,
        shape: int | Sequence[int],
        *,
        blocks: Sequence[int] | None = None,
        halo: int | Sequence[int] = 0,
        device: kiln.Device | int | None = None,
        sends_device_memory: bool | None = None,
        loopback: Sequence[int] = (),
    ) -> None:
        self._transport = _Transport(communicator)
        with self._transport.collective():
            halos = _extents(halo) * (1 if np.ndim(halo) else np.size(shape))
            counts = () if blocks is None else blocks
            self._native = _kiln.BasicDomain(
                self._transport,
                shape,
                counts,
                halos,
                device,
                sends_device_memory,
                _axes("loopback", loopback),
            )
        self.rank: int = self._transport.rank
        self.ranks: int = self._transport.ranks
        self.device: kiln.Device = self._native.device
        self.sends_device_memory: bool = self._native.sends_device_memory
        self.shape: tuple[int, ...] = self._native.shape
        """The shape of the whole grid."""
        self.blocks: tuple[int, ...] = self._native.blocks
        """The number of blocks along each axis. Ranks take them in C order."""
        self.block: Box = self._native.block
        """This rank's cells of the whole grid."""
        self.slices: tuple[slice, ...] = tuple(map(slice, self.block.begin, self.block.end))
        """This rank's cells, as an index into a whole field."""
        self.halo: tuple[int, ...] = self._native.halo
        self.local_shape: tuple[int, ...] = self._native.local_shape
        """The shape of this rank's arrays: its block, with the halo on both sides."""

    def array(
        self,
        dtype: Any,
        *,
        batch: int | Sequence[int] = (),
        components: int | Sequence[int] = (),
        stream: StreamLike | None = None,
    ) -> kiln.Buffer:
        """A new local array of zeros, with other axes before and after those of the grid."""
        on = kiln.current_stream(self.device) if stream is None else stream
        buffer = kiln.Buffer(
            (*_extents(batch), *self.local_shape, *_extents(components)), dtype, on
        )
        kiln.fill(on, buffer, np.zeros((), buffer.dtype)[()])
        return buffer

    def scatter(
        self,
        whole: Any,
        out: Any = None,
        *,
        root: int = 0,
        batch_axes: int = 0,
        stream: StreamLike | None = None,
    ) -> Any:
        """Collective. Gives each rank its block of the root's `whole`, which is on the host.

        The block goes to the local array `out`, or else to a new one. `batch_axes` counts the axes
        before those of the grid.
        """
        with self._transport.collective():
            if not 0 <= operator.index(root) < self.ranks:
                raise kiln.ArgumentError(f"the root is {root}, but there are {self.ranks} ranks")
            if self.rank == root and whole is None:
                raise kiln.ArgumentError("the root needs the whole field, but has None")
            field = np.ascontiguousarray(whole) if self.rank == root else None
            if field is not None and field.dtype == object:
                raise kiln.ArgumentError(f"the whole field must be on the host, but is {whole!r}")
        self._native.together()
        # Unlike a broadcast, this does not hang if the ranks disagree on the root.
        offers = self._transport.communicator.allgather(
            None if field is None else (field.shape, field.dtype)
        )
        with self._transport.collective():
            if out is None:
                shape, dtype = offers[root] or (self.shape, "float32")
                batch, components = shape[:batch_axes], shape[batch_axes + len(self.shape) :]
                out = self.array(dtype, batch=batch, components=components, stream=stream)
            self._native.scatter(field, out, root, batch_axes, stream)
        return out

    def gather(
        self, local: Any, *, root: int = 0, batch_axes: int = 0, stream: StreamLike | None = None
    ) -> NDArray[Any] | None:
        """Collective. Gives the root the whole field, and the other ranks None."""
        with self._transport.collective():
            whole: NDArray[Any] | None = self._native.gather(local, root, batch_axes, stream)
        return whole

    def exchange(
        self,
        local: Any,
        wrap: Sequence[int] = (),
        *,
        batch_axes: int = 0,
        stream: StreamLike | None = None,
    ) -> None:
        """Collective. Fills an array's halo, corners too, from the ranks around.

        Halo cells outside the grid are left unchanged, except along the axes in `wrap`.
        """
        with self._transport.collective():
            self._native.exchange(local, _axes("wrap", wrap), batch_axes, stream)

    def bind(
        self, stencil: kiln.Stencil, values: Mapping[str, Any] | None = None, /, **named: Any
    ) -> BoundStencil:
        """Collective. Fields take local arrays.

        Points, series and numbers are the same on all ranks, and they and the stencil's box are
        those of the whole grid.
        """
        with self._transport.collective():
            if not isinstance(stencil, kiln.Stencil):
                raise kiln.ArgumentError(f"bind takes a kiln.Stencil, and not {stencil!r}")
            native = self._native.bind(stencil, {} if values is None else values, **named)
        return BoundStencil(native, self._transport)

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Collective. If the `with` block raises on any rank, it raises on all.

        The block itself must make no collective call.
        """
        with self._transport.collective(()):
            yield
        self._native.together()
