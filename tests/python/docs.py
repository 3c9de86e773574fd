"""The pages of the manual, and the code in them."""

import re
import subprocess
from pathlib import Path

import kiln

ROOT = Path(__file__).parent.parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def compile_cpp(source, *flags):
    command = ["c++", "-std=c++20", f"-I{kiln.include_path()}", "-x", "c++", "-", *flags]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
