import re
import subprocess
import sysconfig

import pytest

import kiln
from docs import PAGES, ROOT, blocks, compile_cpp
from helpers import SM90


def test_the_cpp_compiles():
    text = (ROOT / "tests/data/docs_context.hpp").read_text()
    found = [(page, block) for page in PAGES for block in blocks(page, "cpp")]
    assert len(found) > 20
    for number, (page, block) in enumerate(found):
        text += f'\n#line 1 "{page.name}, block {number}"\n'
        text += block if "int main" in block else f"void block{number}() {{\n{block}}}"
    mpi = subprocess.check_output(["mpicxx", "--showme:compile"], text=True).split()
    compile_cpp(text, "-fsyntax-only", f"-I{sysconfig.get_path('include')}", *mpi)


def test_the_kernels_compile():
    sources = [block for page in PAGES for block in blocks(page, "cuda")]
    assert sources
    for source in sources:
        assert kiln.Program(source, options=SM90).compile().kernels


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_names_and_links_exist(page):
    for block in blocks(page, "python"):
        compile(block, page.name, "exec")
        assert set(re.findall(r"\bkiln\.(\w+)", block)) <= {
            *kiln.__all__,
            "pystencils",
            "torch",
            "jax",
            "mpi",
        }
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    for path, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_c_compiles():
    (program,) = blocks(ROOT / "docs/c.md", "c")
    flags = [
        "-std=c99",
        "-Wall",
        "-Werror",
        "-fsyntax-only",
        f"-I{kiln.include_path()}",
        "-xc",
        "-",
    ]
    assert subprocess.run(["cc", *flags], input=program, text=True).returncode == 0
