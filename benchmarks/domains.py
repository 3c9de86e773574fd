"""Times one rank that exchanges its `wrap` halos with itself through MPI, beside plain `iterate`.

Every cell is checked against plain `iterate`.
"""

import sys
from pathlib import Path

import numpy as np

import kiln
from scheme_rivals import microseconds_a_step
from schemes import describe
from tables import emit, has

PROBLEMS = [("star2d5", (8192, 8192), 192), ("star3d7", (512, 512, 512), 48)]
FEED = {"u": "next"}


def measure(name: str, shape: tuple[int, ...], steps: int) -> bool:
    """Gives whether the results agree."""
    from mpi4py import MPI

    path = Path(__file__).parent / "kernels" / f"{name}.stencil"
    stencil = kiln.Stencil.from_file(path, boundary="wrap")
    first = np.random.default_rng(1).random(shape, np.float32)
    u, following = kiln.Buffer.from_array(first), kiln.Buffer(shape, "float32")

    def time_of(step: "kiln.BoundStencil | kiln.mpi.BoundStencil") -> float:
        kiln.copy(None, first, u)
        step.iterate(steps, FEED)
        results.append(u.to_host())
        return microseconds_a_step(
            steps, lambda: step.iterate(steps, FEED), kiln.Device().synchronize
        )

    results: list[np.typing.NDArray[np.float32]] = []
    plain = stencil.bind(u=u, next=following)
    rows = {f"iterate: {describe(kiln.TimeLoop(plain, FEED).plan())}": time_of(plain)}
    for axes in ([0], list(range(len(shape)))):
        domain = kiln.mpi.Domain(MPI.COMM_SELF, shape, loopback=axes)
        step = domain.bind(stencil, u=u, next=following)
        memory = "device" if domain.sends_device_memory else "pinned"
        depth, messages, size = step.traffic(FEED)
        label = f"axes {axes}: {messages} messages, {size} bytes of {memory} memory, {depth} steps"
        rows[label] = time_of(step)
    is_right = all(abs(each - results[0]).max() < 1e-5 for each in results[1:])
    emit(f"domains/{name}" + ("" if is_right else " (WRONG RESULT)"), "microseconds a step", rows)
    return is_right


def main() -> int:
    verdicts = [measure(*each) for each in PROBLEMS if has("mpi4py")]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
