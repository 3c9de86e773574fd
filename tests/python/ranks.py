"""Runs functions of a test file on several ranks, under the real mpirun."""

import os
import subprocess
import sys


def mpirun(ranks, *arguments, **environment):
    command = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n"]
    done = subprocess.run(
        [*command, str(ranks), sys.executable, "-m", "mpi4py", *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment,
        capture_output=True,
        text=True,
        timeout=280,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def on_ranks(ranks, function, **environment):
    path, name = function.__code__.co_filename, function.__name__
    code = f"import runpy; runpy.run_path({path!r})[{name!r}](); print('[done]')"
    assert mpirun(ranks, "-c", code, **environment).count("[done]") == ranks
