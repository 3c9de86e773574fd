import importlib
import os

import numpy as np
import pytest

import kiln

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def missing(what):
    (pytest.fail if os.environ.get("KILN_REQUIRE_GPU") == "1" else pytest.skip)(f"needs {what}")


@pytest.fixture(autouse=True)
def _gpu():
    if kiln.Device.count() == 0:
        missing("a GPU")


def library(name):
    @pytest.fixture
    def fixture(_gpu):
        np.row_stack = np.vstack  # numba-cuda still asks for it.
        try:
            return importlib.import_module(name)
        except ImportError:
            missing(name)

    return fixture


torch = library("torch")
cupy = library("cupy")
jax = library("jax")
numba_cuda = library("numba.cuda")
cuda_core = library("cuda.core")
