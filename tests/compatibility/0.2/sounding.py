"""A batch of shots in a smoothed map: their traces, one line of their spectrum, and pictures."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import kiln

EQUATION = """lap(f) = f[-1,0] + f[1,0] + f[0,-1] + f[0,1] - 4*f
bend = lap(u)
v[0,0] = keep * v + rock[0,0] / 1000 * (bend - lap(bend) / 12)
u[0,0] += v
u[sources] += wavelet[step()]
traces[step()] = u[receivers]
spectrum[0,0] += u * exp(1j * omega * step())
peak max= abs(u)"""
SHOTS, NY, NX, MOST_STEPS, EVERY = 2, 24, 32, 200, 10
KEEP, OMEGA, QUIET = 0.9, 0.3, 0.05
MAP = (150 + 9 * (np.arange(NY * NX).reshape(NY, NX) % 11)).astype(np.uint8)
SOURCES = np.array([[[3, 5]], [[18, 25]]], np.int32)
WAVELET = np.exp(-((np.arange(MOST_STEPS) - 4) ** 2) / 8).astype(np.float32)


def require(holds: bool, message: str) -> None:
    if not holds:
        sys.exit(f"sounding: {message}")


def lap(f: Any, sign: int) -> Any:
    """Beyond an edge lies the edge's own cell, times `sign`."""
    rows = np.concatenate([sign * f[:, :1], f, sign * f[:, -1:]], axis=1)
    columns = np.concatenate([sign * f[:, :, :1], f, sign * f[:, :, -1:]], axis=2)
    return rows[:, :-2] + rows[:, 2:] + columns[:, :, :-2] + columns[:, :, 2:] - 4 * f


def on_host() -> dict[str, Any]:
    padded = np.pad(MAP.astype(float), 1, "edge")
    rock = sum(padded[y : y + NY, x : x + NX] for y in range(3) for x in range(3)) / 9
    u, v = np.zeros((2, SHOTS, NY, NX))
    spectrum, traces = np.zeros(u.shape, complex), np.zeros((SHOTS, MOST_STEPS, 2))
    for time in range(MOST_STEPS):
        bend = lap(u, -1)
        v = KEEP * v + rock / 1000 * (bend - lap(bend, 1) / 12)
        u = u + v
        u[range(SHOTS), SOURCES[:, 0, 0], SOURCES[:, 0, 1]] += WAVELET[time]
        traces[:, time, 0], traces[:, time, 1] = 0.75 * u[:, 6, 8] + 0.25 * u[:, 6, 9], u[:, 15, 22]
        spectrum += u * np.exp(1j * OMEGA * time)
        if (time + 1) % EVERY == 0 and np.abs(u).max() < QUIET:
            break
    return {"steps": time + 1, "u": u, "spectrum": spectrum, "traces": traces}


def run(folder: Path) -> int:
    kiln.set_default_cache(kiln.Cache(directory=folder / "cache"))
    os.environ["KILN_TUNING_DIR"] = str(folder / "tuning")
    wave = kiln.Stencil(EQUATION, boundary="reflect", boundaries={"u": "odd"})
    draw = kiln.Stencil("grey[0,0] = 128 + 127 * u[0,0] / peak", arithmetic="float64")
    require(list(wave.points) == ["sources", "receivers"], "the points were misread")
    require(list(wave.series) == ["wavelet", "traces"], "the series were misread")
    require("bend" in wave.intermediates, "the stages were misread")
    require(bool(draw.ir("uint8") and draw.schedule("float16")), "no description")
    host = on_host()
    require(2 * EVERY < host["steps"] < MOST_STEPS, "the host's shots do not stop early")
    if kiln.Device.count() == 0:
        return 77

    upload, shape = kiln.Buffer.from_array, (SHOTS, NY, NX)
    u, v, spare = (upload(np.zeros(shape)) for _ in range(3))
    spectrum, traces = upload(np.zeros(shape, complex)), upload(np.zeros((SHOTS, MOST_STEPS, 2)))
    peak, grey = kiln.Buffer(1, "float64"), kiln.Buffer(shape, "uint8")
    arguments = {"u": u, "v": v, "spectrum": spectrum, "traces": traces, "peak": peak}
    arguments |= {"sources": upload(SOURCES), "wavelet": upload(WAVELET)}
    arguments["receivers"] = upload(np.array([[6, 8.25], [15, 22]]))
    arguments["rock"] = kiln.ndimage.uniform_filter(upload(MAP), 3, np.float64, "nearest")

    # The first steps in memory of our own, and the rest as Kiln likes.
    frugal = wave.with_options(plan=kiln.LoopPlan("sweeps"), placements={"bend": "stored"})
    frugal = frugal.with_options(spares=[spare], allocate=False, first_step=0)
    start = frugal.bind(arguments, keep=KEEP, omega=OMEGA)
    require(start.plan().method == "sweeps" and bool(start.schedule()), "the pin was not taken")
    for time in range(EVERY):
        start.set_first_step(time)
        start.run()
    loop = kiln.TimeLoop(wave.bind(arguments, keep=KEEP, omega=OMEGA), first_step=EVERY)
    taken = loop.iterate(MOST_STEPS - EVERY, until={"peak": QUIET}, every=EVERY)

    picture = draw.bind(u=u, peak=peak, grey=grey)
    require(bool(picture.tune(budget=30, retune=True, directory=folder / "won")), "no trials")
    picture.run()
    slopes = kiln.ndimage.correlate1d(u, [-1, 0, 1], axis=2, mode="wrap", built_in=True)

    require(
        loop.next_step == host["steps"] and taken == host["steps"] - EVERY, "the wrong last step"
    )
    for name in ("u", "spectrum", "traces"):
        require(np.abs(arguments[name].to_host() - host[name]).max() < 1e-9, f"{name} differs")
    levels = 128 + 127 * host["u"] / np.abs(host["u"]).max()
    require(np.abs(grey.to_host() - levels).max() < 1.001, "the pictures differ")
    expected = np.roll(host["u"], -1, axis=2) - np.roll(host["u"], 1, axis=2)
    require(np.abs(slopes.to_host() - expected).max() < 1e-9, "the slopes differ")
    return 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(run(Path(temporary)))
