"""Times stencils on other elements and layouts than float in C order, untuned.

Each result is checked in every cell against the same maths in eager PyTorch. That is timed too, and
so is one step of it under torch.compile and jax.jit.
"""

import itertools
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import kiln
from scheme_rivals import microseconds_a_step
from tables import emit, has

Tensor = Any
Arrays = dict[str, Any]
PICTURES = (8, 2160, 3840)
VELOCITIES = [each for each in itertools.product((0, -1, 1), repeat=3) if sum(map(abs, each)) < 3]
WEIGHTS = [(1 / 3, 1 / 18, 1 / 36)[sum(map(abs, each))] for each in VELOCITIES]
OPPOSITES = [VELOCITIES.index((-z, -y, -x)) for z, y, x in VELOCITIES]
OMEGA = 1.2


@dataclass
class Case:
    name: str
    stencil: kiln.Stencil
    arguments: dict[str, Any]
    output: str
    reference: Callable[[Any, Arrays], Tensor]
    """From torch or jax.numpy, and the arguments, to the output of one step within the box."""
    tolerance: float  # Of the greatest magnitude.
    feed: dict[str, str] = field(default_factory=dict)


def scheme(name: str, boundary: str) -> kiln.Stencil:
    path = Path(__file__).parent / "schemes" / f"{name}.stencil"
    return kiln.Stencil.from_file(path, boundary=boundary)


def as_float(xp: Any, values: Tensor) -> Tensor:
    return values.float() if xp.__name__ == "torch" else values.astype("float32")


def like(xp: Any, values: Tensor, model: Tensor) -> Tensor:
    return values.to(model.dtype) if xp.__name__ == "torch" else values.astype(model.dtype)


def correlated(values: Tensor, weights: list[list[float]]) -> Tensor:
    """Along axes 1 and 2, for the cells whose neighbours all exist."""
    rows, columns = values.shape[1] + 1 - len(weights), values.shape[2] + 1 - len(weights[0])
    return sum(
        weight * values[:, y : y + rows, x : x + columns]
        for y, row in enumerate(weights)
        for x, weight in enumerate(row)
        if weight
    )


def schroedinger(torch: Any) -> Iterator[Case]:
    psi, old, new = torch.rand(3, 6144, 6144, dtype=torch.complex64, device="cuda")
    potential = torch.rand(6144, 6144, device="cuda")

    def reference(xp: Any, given: Arrays) -> Tensor:
        psi = given["psi"]
        lap = sum(xp.roll(psi, step, axis) for step in (-1, 1) for axis in (0, 1)) - 4 * psi
        return given["old"] - 0.1j * (given["potential"] * psi - 0.5 * lap)

    arguments = {"psi": psi, "old": old, "new": new, "potential": potential, "dt": 0.05}
    feed = {"old": "psi", "psi": "new"}
    stencil = scheme("schroedinger", "wrap")
    yield Case("schroedinger", stencil, arguments, "new", reference, 1e-5, feed)


def pictures(torch: Any) -> Iterator[Case]:
    rgb = torch.randint(256, (*PICTURES, 3), dtype=torch.uint8, device="cuda")

    def corners(xp: Any, given: Arrays) -> Tensor:
        red, green, blue = (as_float(xp, given["rgb"][..., part]) for part in range(3))
        grey = (0.299 * red + 0.587 * green + 0.114 * blue) / 255
        x = correlated(grey, [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
        y = correlated(grey, [[-1, -2, -1], [0, 0, 0], [1, 2, 1]])
        xx, xy, yy = (correlated(each, [[1.0] * 3] * 3) for each in (x * x, x * y, y * y))
        return xx * yy - xy**2 - 0.04 * (xx + yy) ** 2

    def blurred(xp: Any, given: Arrays) -> Tensor:
        image = as_float(xp, given["image"])
        image = xp.concatenate([image[:, :1]] * 2 + [image] + [image[:, -1:]] * 2, 1)
        image = xp.concatenate([image[:, :, :1]] * 2 + [image] + [image[:, :, -1:]] * 2, 2)
        binomial = [each / 16 for each in (1, 4, 6, 4, 1)]
        smooth = correlated(correlated(image, [binomial]), [[each] for each in binomial])
        return like(xp, smooth, given["image"])

    out = torch.empty(PICTURES, device="cuda")
    yield Case("harris", scheme("harris", "ghost"), {"rgb": rgb, "out": out}, "out", corners, 1e-5)
    arguments = {"image": rgb, "out": torch.empty_like(rgb)}
    yield Case("blur", scheme("blur", "nearest"), arguments, "out", blurred, 0)


def lattice_text() -> str:
    """BGK on D3Q19. Each cell pulls what streams into it, or bounces back from a solid."""

    def signed(terms: Iterator[tuple[int, str]]) -> str:
        return "0" + "".join(f" {'+' if sign > 0 else '-'} {name}" for sign, name in terms if sign)

    lines = []
    for i, opposite in enumerate(OPPOSITES):
        source = list(VELOCITIES[opposite])
        lines.append(f"f{i} = solid{source} ? f[0,0,0]({opposite}) : f{source}({i})")
    lines.append("rho = " + " + ".join(f"f{i}" for i in range(len(VELOCITIES))))
    for axis in range(3):
        momentum = signed((each[axis], f"f{i}") for i, each in enumerate(VELOCITIES))
        lines.append(f"u{axis} = ({momentum}) / rho")
    lines.append("rest = 1 - 1.5 * (u0**2 + u1**2 + u2**2)")
    for i, each in enumerate(VELOCITIES):
        lines.append(f"e = {signed((each[axis], f'u{axis}') for axis in range(3))}")
        equilibrium = f"{WEIGHTS[i]} * rho * (rest + 3*e + 4.5*e**2)"
        lines.append(f"next[0,0,0]({i}) = f{i} + omega * ({equilibrium} - f{i})")
    return "\n".join(lines)


def lattice_step(xp: Any, given: Arrays) -> Tensor:
    f, solid, axes = given["f"], given["solid"], (0, 1, 2)
    pulled = [
        as_float(
            xp,
            xp.where(
                xp.roll(solid, each, axes), f[..., OPPOSITES[i]], xp.roll(f[..., i], each, axes)
            ),
        )
        for i, each in enumerate(VELOCITIES)
    ]
    rho = sum(pulled)
    u = [sum(each[axis] * pulled[i] for i, each in enumerate(VELOCITIES)) / rho for axis in axes]
    rest = 1 - 1.5 * sum(part**2 for part in u)
    relaxed = []
    for i, each in enumerate(VELOCITIES):
        e = sum(each[axis] * u[axis] for axis in axes)
        relaxed.append(
            pulled[i] + OMEGA * (WEIGHTS[i] * rho * (rest + 3 * e + 4.5 * e**2) - pulled[i])
        )
    return like(xp, xp.stack(relaxed, -1), f)


def lattices(torch: Any) -> Iterator[Case]:
    solid = torch.rand(256, 256, 256, device="cuda") < 0.05
    noise = torch.rand(19, *solid.shape, device="cuda").permute(1, 2, 3, 0)
    planes = (0.95 + 0.1 * noise) * torch.tensor(WEIGHTS, device="cuda")

    def case(name: str, f: Tensor, tolerance: float) -> Case:
        arguments = {"f": f, "next": torch.empty_like(f), "solid": solid, "omega": OMEGA}
        stencil = kiln.Stencil(lattice_text(), boundary="wrap")
        return Case(name, stencil, arguments, "next", lattice_step, tolerance, {"f": "next"})

    yield case("d3q19/components_last", planes.contiguous(), 1e-5)
    yield case("d3q19/half", planes.half(), 1e-3)
    yield case("d3q19/components_first", planes, 1e-5)


def coefficients(torch: Any) -> Iterator[Case]:
    u = torch.rand(8192, 8192, device="cuda")
    profile = 0.1 + 0.1 * torch.rand(8192, device="cuda")
    text = "next[0,0] = u + k[0,0] * (u[1,0] + u[-1,0] + u[0,1] + u[0,-1] - 4*u)"

    def reference(xp: Any, given: Arrays) -> Tensor:
        u = given["u"]
        lap = correlated(u[None], [[0, 1, 0], [1, -4, 1], [0, 1, 0]])[0]
        return u[1:-1, 1:-1] + xp.broadcast_to(given["k"], u.shape)[1:-1, 1:-1] * lap

    def case(name: str, k: Tensor) -> Case:
        arguments = {"u": u, "next": u.clone(), "k": k}
        return Case(name, kiln.Stencil(text), arguments, "next", reference, 1e-5, {"u": "next"})

    yield case("coefficient/in_full", profile.repeat(8192, 1))
    yield case("coefficient/one_row", profile)
    yield case("coefficient/one_column", profile[:, None])


def time_rivals(case: Case, torch: Any, has_jax: bool) -> dict[str, float]:
    """JAX chooses its own layouts."""
    arrays = {name: each for name, each in case.arguments.items() if torch.is_tensor(each)}
    compiled = torch.compile(case.reference, dynamic=False)
    steps: dict[str, Callable[[], object]] = {
        "PyTorch, eager": lambda: case.reference(torch, arrays),
        "torch.compile": lambda: compiled(torch, arrays),
    }
    if has_jax:
        import jax

        copies = {name: jax.dlpack.from_dlpack(each.contiguous()) for name, each in arrays.items()}
        jitted = jax.jit(lambda given: case.reference(jax.numpy, given))
        steps["jax.jit"] = lambda: jitted(copies)
    rows = {}
    for label, step in steps.items():
        step()
        rows[label] = microseconds_a_step(1, step, kiln.Device().synchronize)
    return rows


def measure(case: Case, torch: Any, has_jax: bool) -> bool:
    """Gives whether the result is right."""
    step = case.stencil.bind(case.arguments)
    step.run()
    expected = case.reference(torch, case.arguments)
    box = tuple(map(slice, step.box.begin, step.box.end))
    got = case.arguments[case.output]
    got = got[(slice(None), *box) if got.shape[: len(PICTURES)] == PICTURES else box]
    got, expected = (each if each.is_complex() else each.float() for each in (got, expected))
    right = bool((got - expected).abs().max() <= case.tolerance * expected.abs().max())

    steps = 96 if case.feed and case.stencil.rank == 2 else 12
    loop = kiln.TimeLoop(step, case.feed) if case.feed else None

    def work() -> None:
        if loop:
            loop.iterate(steps)
        for _ in range(0 if loop else steps):
            step.run()

    work()
    label = "Kiln" + ("" if right else " (WRONG RESULT)")
    rows = {label: microseconds_a_step(steps, work, kiln.Device().synchronize)}
    rows |= time_rivals(case, torch, has_jax)
    emit(f"arrays/{case.name}", "microseconds a step", rows)
    return right


def main() -> int:
    if not has("torch"):
        return 0
    import torch

    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    has_jax = has("jax")
    groups = (schroedinger, pictures, lattices, coefficients)
    verdicts = [measure(case, torch, has_jax) for group in groups for case in group(torch)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
