"""Heat on a plate that is shared out among MPI ranks: mpirun -n 4 python examples/mpi_heat.py"""

import sys
from typing import Any

import numpy as np
from mpi4py import MPI

import kiln
import kiln.mpi

START = kiln.Stencil("u[0,0] = sin(0.05 * index(0)) * cos(0.03 * index(1)) + (index(1) == 0)")
HEAT = kiln.Stencil("next[0,0] = u + 0.2 * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4 * u)")


def solve(communicator: MPI.Intracomm) -> Any:
    """Gives the whole plate to rank 0."""
    domain = kiln.mpi.Domain(communicator, (1024, 1024))
    u, following = domain.array("float32"), domain.array("float32")
    domain.bind(START, u=u).run()
    domain.bind(HEAT, u=u, next=following).iterate(200, {"u": "next"})
    return domain.gather(u)


def main() -> int:
    plate = solve(MPI.COMM_WORLD)
    if plate is None:
        return 0
    agrees = np.allclose(plate, solve(MPI.COMM_SELF), rtol=0, atol=1e-5)
    verdict = "agrees with" if agrees else "differs from"
    print(f"The result of {MPI.COMM_WORLD.size} ranks {verdict} that of one.")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
