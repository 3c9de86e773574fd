import subprocess

import numpy as np
import pytest

import kiln
from docs import PAGES, ROOT, blocks, compile_cpp

SOURCE = """
template <class T> __global__ void saxpy(T a, const T* x, T* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
__global__ void first(const float* x, float* y) { *y = *x; }"""


def context(torch):
    """What the manual's fragments take for granted."""
    text = (ROOT / "examples/stencils/heat.stencil").read_text()
    program = kiln.Program(SOURCE)
    names = {name: torch.rand(40, 50, device="cuda") for name in ("u", "v", "k", "tensor")}
    names |= {name: torch.rand(1000, device="cuda") for name in ("x", "y")}
    return names | {
        "kiln": kiln,
        "np": np,
        "torch": torch,
        "source": SOURCE,
        "program": program,
        "kernel": program.compile().get_kernel("first"),
        "config": kiln.LaunchConfig(),
        "stream": kiln.Stream(),
        "text": text,
        "heat": kiln.Stencil(text),
        "numpy_array": np.ones(5, "float32"),
        **{"n": 1000, "count": 5, "rows": 40, "columns": 50},
    }


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_python_runs(torch, page, tmp_path, monkeypatch):
    if page.stem == "pystencils":
        pytest.importorskip("lbmpy")
    monkeypatch.setenv("KILN_TUNING_DIR", str(tmp_path))
    names = context(torch)
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    kiln.Device().synchronize()
    assert names["u"].isfinite().all()


def test_the_readme_program_runs(tmp_path):
    library = kiln.include_path().parent / "lib"
    (program,) = blocks(ROOT / "README.md", "cpp")
    compile_cpp(program, f"-L{library}", f"-Wl,-rpath,{library}", "-lkiln", "-o", tmp_path / "app")
    assert subprocess.run([tmp_path / "app"]).returncode == 0
