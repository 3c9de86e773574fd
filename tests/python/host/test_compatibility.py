"""Programs that were written against earlier releases. They must never be edited to pass."""

import os
import subprocess
import sys

import pytest

from docs import ROOT

FOLDER = ROOT / "tests/compatibility"


@pytest.mark.parametrize(
    "program", sorted(FOLDER.rglob("*.py")), ids=lambda path: str(path.relative_to(FOLDER))
)
def test_it_still_runs(program):
    status = subprocess.run([sys.executable, program]).returncode
    if status == 77 and os.environ.get("KILN_REQUIRE_GPU") != "1":
        pytest.skip("its first half passed, and the rest needs a GPU")
    assert status == 0
