import ast
import gc
import importlib.metadata
import importlib.util
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import kiln
from helpers import SM90, run_python

PACKAGE = Path(kiln.__file__).parent
COMMAND = Path(sysconfig.get_path("scripts")) / "kiln"


def test_it_is_installed_and_its_versions_agree():
    assert "site-packages" in PACKAGE.parts or "dist-packages" in PACKAGE.parts
    assert kiln.__version__ == importlib.metadata.version("kiln-cuda")
    assert kiln.__version__ in subprocess.check_output([COMMAND, "--version"], text=True)
    assert (
        subprocess.run([sys.executable, "-m", "kiln", "--nonsense"], capture_output=True).returncode
        == 2
    )


def test_importing_it_imports_no_array_library():
    assert (
        run_python("import sys, kiln; print({'numpy', 'torch', 'cupy'} & set(sys.modules))")
        == "set()"
    )


def test_all_that_is_public_has_a_docstring_and_a_stub():
    stubs = {
        getattr(node, "name", None): node
        for node in ast.parse((PACKAGE / "_kiln.pyi").read_text()).body
    }
    for name in kiln.__all__:
        value = getattr(kiln, name)
        assert value.__doc__, name
        if hasattr(kiln._kiln, name):
            members = [each for each in ast.walk(stubs[name]) if isinstance(each, ast.FunctionDef)]
            assert [
                each.name for each in members if each.name[0] != "_" and not ast.get_docstring(each)
            ] == []


def test_the_interpreter_ends_cleanly_while_a_daemon_thread_compiles():
    script = """
        import threading, time, kiln
        options = kiln.ProgramOptions(arch="sm_90", cache=kiln.Cache.none())
        program = kiln.Program("#include <cmath>", options=options)
        def work():
            while True:
                program.compile()
        kiln.set_log_handler(lambda level, message: None)
        kiln.set_log_level("debug")
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.3)
        print("done")
    """
    assert run_python(script) == "done"


@pytest.fixture(scope="module")
def extension(tmp_path_factory):
    include = subprocess.check_output([COMMAND, "info", "--include-path"], text=True).strip()
    assert Path(include) == kiln.include_path()
    library = tmp_path_factory.mktemp("extension") / "holder.so"
    source = Path(__file__).parents[1] / "extension" / "holder.cpp"
    flags = [
        "-std=c++20",
        "-shared",
        "-fPIC",
        "-fvisibility=hidden",
        f"-I{sysconfig.get_path('include')}",
    ]
    subprocess.run(
        ["c++", *flags, f"-I{include}", source, f"-L{include}/../lib", "-lkiln", "-o", library],
        check=True,
    )
    return importlib.util.module_from_spec(
        importlib.util.spec_from_file_location("holder", library)
    )


def test_an_extension_holds_a_program_beyond_the_python_object(extension):
    program = kiln.Program("__global__ void held(float*) {}", options=SM90)
    assert extension.hold(program) == int(program.handle)
    program.close()
    with pytest.raises(RuntimeError, match="has been closed"):
        extension.hold(program)
    del program
    gc.collect()
    assert extension.compile_held() == "held(float*)"


def test_an_extension_is_told_of_a_wrong_object(extension):
    with pytest.raises(RuntimeError, match=re.escape("is needed, but this is a kiln.Cache")):
        extension.hold(kiln.Cache.none())
    with pytest.raises(RuntimeError, match=re.escape("cannot take this object as a kiln.Program")):
        extension.hold(3)


def test_the_wheel_is_manylinux_and_has_each_library_once_with_its_licence():
    wheel = importlib.metadata.distribution("kiln-cuda")
    names = [file.name for file in wheel.files]
    if "manylinux" not in wheel.read_text("WHEEL"):
        pytest.skip("it was not made by scripts/wheel or scripts/test")
    for library in ("fmt", "hiredis"):
        assert len([name for name in names if name.startswith(f"lib{library}")]) == 1
    for library in ("fmt", "hiredis", "xxHash", "CLI11", "nlohmann-json", "nanobind", "robin-map"):
        assert f"{library}.txt" in names
