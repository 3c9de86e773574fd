"""Writes tests/data/scheme_cases.jsonl: what NumPy makes of benchmarks/schemes/ in three steps."""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "benchmarks"))

from scheme_references import SCHEMES, Scheme  # noqa: E402

STEPS = 3
# Each axis is longer than its scheme is wide, so that steps can be fused.
SHAPES = {
    "cahn_hilliard": (21, 27),
    "cahn_hilliard_rk4": (20, 24),
    "yee_3d": (7, 9, 11),
    "elastic_3d": (9, 10, 12),
    "horizontal_diffusion": (3, 13, 16),
    "red_black": (19, 24),
    "shallow_water": (21, 24),
}


def fractions() -> Iterator[float]:
    """The numbers of C++'s std::minstd_rand, over its modulus."""
    state, modulus = 1, 2**31 - 1
    while True:
        state = state * 48271 % modulus
        yield state / modulus


def case_of(scheme: Scheme) -> dict[str, object]:
    shape, random = SHAPES[scheme.name], fractions()
    fields = {}
    for name, (low, high) in scheme.ranges.items():
        values = low + (high - low) * np.fromiter(random, float, math.prod(shape))
        fields[name] = values.reshape(shape).astype(scheme.dtype)
    results = scheme.after(STEPS, fields, scheme.feed)
    digits = 7 if scheme.dtype == "float32" else 13
    return {
        "name": scheme.name,
        "text": scheme.text,
        "dtype": scheme.dtype,
        "boundary": scheme.boundary,
        "shape": shape,
        "steps": STEPS,
        "feed": scheme.feed,
        "scalars": scheme.scalars,
        "inputs": [[name, low, high] for name, (low, high) in scheme.ranges.items()],
        "results": {
            name: results[name].round(digits).ravel().tolist()
            for name in scheme.feed or scheme.written
        },
    }


lines = [json.dumps(case_of(scheme), separators=(",", ":")) + "\n" for scheme in SCHEMES.values()]
(ROOT / "tests/data/scheme_cases.jsonl").write_text("".join(lines))
