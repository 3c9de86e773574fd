"""What Kiln asks of other libraries' objects."""

from typing import Protocol


class StreamLike(Protocol):
    """A stream of Kiln, PyTorch, CuPy, cuda.core, numba-cuda or any other library."""

    def __cuda_stream__(self) -> tuple[int, int]:
        """Gives 0, which is the protocol's version, and the cudaStream_t."""
