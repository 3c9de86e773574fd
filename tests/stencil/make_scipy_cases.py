"""Writes tests/data/scipy_cases.jsonl: what scipy.ndimage gives, in whole numbers and halves."""

import json
from pathlib import Path

import numpy as np
from scipy import ndimage

SHAPES = [
    ((12,), (4,)),
    ((3,), (11,)),
    ((5, 8), (2, 5)),
    ((1, 7), (3, 3)),
    ((3, 4, 4), (3, 2, 4)),
]

random = np.random.default_rng(1)
lines = []
for mode in ["reflect", "mirror", "nearest", "wrap", "constant"]:
    for shape, size in SHAPES:
        function = str(random.choice(["correlate", "convolve"]))
        values = random.integers(-9, 10, shape).astype(float)
        weights = random.integers(-3, 4, size).astype(float)
        origin = [int(random.integers(-(k // 2), (k - 1) // 2 + 1)) for k in size]
        result = getattr(ndimage, function)(values, weights, mode=mode, cval=2.5, origin=origin)
        case = {"function": function, "mode": mode, "origin": origin, "shape": shape, "size": size}
        arrays = {"input": values, "weights": weights, "output": result}
        case |= {name: array.ravel().tolist() for name, array in arrays.items()}
        lines.append(json.dumps(case, separators=(",", ":")) + "\n")
(Path(__file__).parents[1] / "data/scipy_cases.jsonl").write_text("".join(lines))
