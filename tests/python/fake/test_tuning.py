import os
import pty
import subprocess
import sys

import numpy as np
import pytest

import kiln
from helpers import ONE

SOURCE = "template <class T, bool Fast> __global__ void k(T* data, int n) { *data = SCALE; }"
FEED = {"previous": "u", "u": "next"}


@pytest.fixture
def tune(tmp_path):
    space = kiln.TuneSpace(
        macros={"SCALE": [0.5]},
        template_arguments={"T": ["float", "double"], "Fast": [True]},
        launch={"block": [(8, 4), (64, 64), (1, 1)]},
        allows=lambda variant: variant["block"] != (1, 1),
    )
    return lambda *arguments, space=space, **options: kiln.tune(
        None, kiln.Program(SOURCE), "k", space, *arguments, directory=tmp_path, **options
    )


def test_variants_hold_the_callers_values_and_failures_are_reported(tune):
    arguments = (lambda each: kiln.LaunchConfig(1, each["block"]), kiln.Buffer(4, "float32"), 4)
    with kiln.CompileService() as service:
        tuned = tune(*arguments, service=service)
        assert service.counters().runs == 2
    assert tuned.variant == {"SCALE": 0.5, "T": "float", "Fast": True, "block": (8, 4)}
    assert tuned.kernel.name == "k<float, true>"
    problems = {(t.variant["T"], t.variant["block"]): t.problem for t in tuned.trials}
    assert len(problems) == 4
    assert "double*" in problems["double", (8, 4)]
    assert "1024" in problems["float", (64, 64)]
    stored = tune(*arguments)
    assert (stored.variant, stored.trials) == (tuned.variant, [])


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_the_callers_exception_ends_the_search_and_arrays_are_restored(tune, error):
    data = kiln.Buffer(2, "float32")
    kiln.copy(None, np.array([1, 2], "float32"), data)

    def run(stream, kernel, variant):
        kiln.fill(stream, data, 0)
        raise error

    with pytest.raises(error):
        tune(run=run, in_place=[data])
    assert data.to_host().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"run": print}, "either a config"),
        ({"space": {"N": [1]}}, "must be a kiln.TuneSpace"),
        ({"space": kiln.TuneSpace(macros={"N": "12"})}, "N needs a list"),
        ({"in_place": [np.zeros(3)]}, "an element of in_place is a host array"),
        ({"check": True}, "check must be callable"),
        ({"service": 4}, "service must be"),
        ({"budget": -1}, "budget"),
    ],
)
def test_bad_options_are_named(tune, options, message):
    with pytest.raises(kiln.ArgumentError, match=message):
        tune(ONE, **options)


def test_a_loop_hands_back_the_callers_arrays(driver):
    previous, u, following, spare = (kiln.Buffer((64, 64), "float32") for _ in range(4))
    step = kiln.Stencil("next[0,0] = u[1,0] - previous[0,0]", boundary="wrap").bind(
        previous=previous, u=u, next=following
    )
    plan = kiln.LoopPlan("fused", 2, kiln.Tiling((4, 1, 1), (32, 1, 1)))
    loop = kiln.TimeLoop(step, FEED, plan=plan, spares=[spare], allocate=False)
    assert loop.plan() == plan
    loop.advance()
    assert (loop.array("previous"), loop.array("u")) == (u, following)
    loop.advance(2)
    assert spare in (loop.array("previous"), loop.array("u"))
    loop.iterate(3)
    assert (loop.array("previous"), loop.array("u")) == (previous, u)

    for options, message in [
        ({"plan": plan, "allocate": False}, "needs 1 spare"),
        ({"plan": "fused"}, "LoopPlan"),
        ({"plan": kiln.LoopPlan("fuzed")}, "resident"),
        ({"spares": spare}, "list of arrays"),
        ({"spares": [np.zeros((64, 64), "float32")]}, "a spare is a host array"),
    ]:
        with pytest.raises(kiln.ArgumentError, match=message):
            step.iterate(4, FEED, **options)
    with pytest.raises(kiln.ArgumentError, match="what each state field becomes"):
        step.iterate(4, "next")


def test_a_sweep_is_tuned_with_progress_on_a_terminal_alone(tmp_path):
    script = f"""
import ctypes, os, kiln
ctypes.CDLL(os.environ["KILN_FAKE_DRIVER"])
step = kiln.Stencil("u[0] += 1").bind(u=kiln.Buffer(64, "float32"))
print(step.tune(directory={str(tmp_path)!r}, retune=True)[0].variant["method"])
"""
    command, environment = [sys.executable, "-c", script], os.environ | {"TERM": "xterm"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("sweeps\n", "")
    terminal, other_end = pty.openpty()
    subprocess.run(command, env=environment, stderr=other_end, check=True)
    shown = os.read(terminal, 1 << 16)
    os.close(terminal)
    os.close(other_end)
    assert b"] 3 of 7" in shown
    assert shown.endswith(b"\r\x1b[K")
