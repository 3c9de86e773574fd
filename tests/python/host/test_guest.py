"""Ctrl-C and forks. Each test is a process of its own."""

import pytest

from helpers import run_python

PRELUDE = """
        import os, signal, sys, threading, time, kiln
        signal.signal(signal.SIGINT, signal.default_int_handler)
        options = kiln.ProgramOptions(arch="sm_90", cache=kiln.Cache(os.environ["FOLDER"]))
        slow = kiln.Program("#include <cub/block/block_reduce.cuh>", "c++", options)
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDER", str(tmp_path))


@pytest.mark.parametrize(
    ("before", "wait"),
    [
        ("pass", "slow.compile()"),
        ("threading.Thread(target=slow.compile).start(); time.sleep(0.1)", "slow.compile()"),
        ("future = kiln.CompileService(1).compile(slow)", "future.result()"),
    ],
    ids=["compile", "lease", "future"],
)
def test_ctrl_c_ends_a_wait_before_the_work_does(before, wait):
    script = f"""
        kiln.toolkit_info()
        {before}
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {wait}
        except KeyboardInterrupt:
            print(options.cache.usage().entries)
        print(len(kiln.Program("__global__ void k() {{}}", "c++", options).compile().kernels))
    """
    assert run_python(PRELUDE + script).split() == ["0", "1"]


def test_a_child_is_told_of_the_fork_by_what_its_parent_left_pending():
    script = """
        with kiln.CompileService(1) as service:
            future = service.compile(slow)
            threading.Thread(target=slow.compile, daemon=True).start()
            import warnings; warnings.simplefilter("ignore")
            if os.fork() == 0:
                signal.alarm(20)
                for wait in (future.result, service.wait):
                    try:
                        wait()
                    except kiln.Error as error:
                        print("fork" in str(error))
                sys.exit(0)
            print(os.wait()[1], future.result().code_type)
    """
    assert run_python(PRELUDE + script).split() == ["True", "True", "0", "cubin"]
