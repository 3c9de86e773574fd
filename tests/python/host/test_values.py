import copy
import io
import pickle
from pathlib import Path

import pytest

import kiln
from helpers import SM90

DATA = Path(__file__).parents[2] / "data"
CONFIG = kiln.LaunchConfig((4, 2), 128, 64, 2, True, True)
PROGRAM = kiln.Program(
    b'#include "a.h"\n__global__ void k(Real, NAME) {} // caf\xe9',
    options=kiln.ProgramOptions(
        name="value.cu",
        arch="sm_80",
        standard=20,
        defines={"NAME": "int"},
        headers={"a.h": "using Real = float;"},
        include_paths=["some folder"],
        fast_math=True,
        max_registers=32,
        extra=["-DOTHER"],
        backend="nvrtc",
    ),
)
STENCIL = kiln.Stencil(
    "v[0,0] = u[1,-1]",
    boundary=["wrap", kiln.AxisBoundary("constant", "nearest", 2.5)],
    name="value.stencil",
).with_options(box=kiln.Box((0, 0), (4, 4)), tiling=kiln.Tiling((1, 2), (32, 2)))


def check(config, program, stencil):
    assert config == CONFIG
    assert (program.flags(), program.source) == (PROGRAM.flags(), PROGRAM.source)
    assert program.compile() == PROGRAM.compile()
    assert stencil.source() == STENCIL.source()
    assert stencil.__reduce__() == STENCIL.__reduce__()


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]
)
def test_values_are_copied_and_pickled_and_closed_apart(duplicate):
    config, program, stencil = map(duplicate, (CONFIG, PROGRAM, STENCIL))
    check(config, program, stencil)
    program.close()
    stencil.close()
    assert (PROGRAM.closed, STENCIL.closed) == (False, False)


def test_the_golden_pickle_of_them_opens():
    check(*pickle.loads((DATA / "values_v1.pickle").read_bytes()))


def test_a_program_takes_cuda_core_s_spellings():
    options, logs = kiln.ProgramOptions(std="c++20", arch="sm_90"), io.StringIO()
    program = kiln.Program(
        code="__global__ void k() { int unused; }", code_type="c++", options=options
    )
    assert "-std=c++20" in program.flags()
    code = program.compile(target_type="ltoir", logs=logs)
    assert code.code_type == "ltoir"
    assert "unused" in logs.getvalue()
    linker = kiln.Linker(code, options=kiln.LinkerOptions(arch="sm_90"))
    assert linker.link(target_type="ptx").code_type == "ptx"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kiln.Program("", "c++", code_type="ptx"), "give only one"),
        (lambda: kiln.Program(), "source cannot be None"),
        (lambda: kiln.Program("", options=SM90).compile("ptx", target_type="cubin"), "only one"),
        (lambda: kiln.Program("", options=SM90).compile(logs="log.txt"), "must have a `write`"),
        (lambda: kiln.Program("", options=kiln.ProgramOptions(std="c++98")), "one of c"),
        (lambda: kiln.Program("", options=kiln.ProgramOptions(std="c++14", standard=20)), "only"),
    ],
)
def test_spellings_that_clash_are_refused(call, message):
    with pytest.raises(kiln.ArgumentError, match=message):
        call()
