"""Finds a hidden shape from the waves that pass through it, and writes inversion.png.

Sources and receivers stand in a ring. Each round simulates all the shots as one batch, and moves
the speeds against the gradient of the misfit with what was recorded.
"""

import math
import sys

import matplotlib.pyplot as plt
import torch

import kiln
import kiln.torch

WAVE = kiln.Stencil("""
lap = u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u
next[0,0] = (2*u - (1 - sponge[0,0]) * previous[0,0] + speed[0,0]**2 * lap) / (1 + sponge)
next[sources] += wavelet[step()]
traces[step()] = next[receivers]
""")
SIZE, SHOTS, STEPS, ROUNDS, BACKGROUND = 160, 12, 500, 25, 0.5


def ring(count: int) -> torch.Tensor:
    angles = torch.arange(count, device="cuda") * (2 * math.pi / count)
    return SIZE / 2 + 0.37 * SIZE * torch.stack([angles.sin(), angles.cos()], 1)


def main() -> int:
    y, x = torch.meshgrid([torch.linspace(-1, 1, SIZE, device="cuda")] * 2, indexing="ij")
    stem = ((x + 0.22).abs() < 0.07) & (y.abs() < 0.4)
    arms = ((y.abs() - x - 0.15).abs() < 0.1) & (y.abs() < 0.4) & (x > -0.2)
    truth = BACKGROUND * (1 + 0.08 * (stem | arms))
    phase = (torch.arange(STEPS, device="cuda") - 30) * (math.pi / 26)
    survey = {
        "u": torch.zeros(SHOTS, SIZE, SIZE, device="cuda"),
        "sponge": 2 * (torch.maximum(x.abs(), y.abs()) - 0.78).clamp(min=0) ** 2,
        "sources": ring(SHOTS)[:, None],
        "receivers": ring(96),
        "wavelet": (1 - 2 * phase**2) * torch.exp(-(phase**2)),
    }

    def record(speed: torch.Tensor) -> torch.Tensor:
        feed = {"previous": "u", "u": "next"}
        return kiln.torch.apply(WAVE, survey | {"speed": speed}, steps=STEPS, feed=feed)["traces"]

    observed = record(truth)
    change = torch.zeros_like(truth, requires_grad=True)
    within = x**2 + y**2 < 0.65**2
    optimiser = torch.optim.LBFGS([change], max_iter=ROUNDS, line_search_fn="strong_wolfe")

    def misfit() -> torch.Tensor:
        optimiser.zero_grad()
        error = (record(BACKGROUND + 0.1 * change.tanh() * within) - observed).square().sum()
        error.backward()
        return error

    optimiser.step(misfit)
    found = (BACKGROUND + 0.1 * change.tanh() * within).detach()
    left = float((found - truth).norm() / (BACKGROUND - truth).norm())
    print(f"After {ROUNDS} rounds, {left:.0%} of the first guess's error is left.")

    figure, panels = plt.subplots(1, 2, figsize=(6, 3.2), layout="constrained")
    for panel, title, speed in zip(panels, ("hidden", "found"), (truth, found), strict=True):
        panel.imshow(speed.cpu(), cmap="magma", vmin=0.49, vmax=0.55)
        panel.scatter(*ring(SHOTS).cpu().T, color="white", marker="*", s=15)
        panel.set(title=title, xticks=[], yticks=[])
    figure.savefig("inversion.png", dpi=90)
    return 0 if left < 0.5 else 1


if __name__ == "__main__":
    sys.exit(main())
