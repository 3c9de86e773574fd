"""scikit-build-core, with NVIDIA's wheels for CUDA's headers where the machine has no toolkit."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403

HEADER_WHEELS = ["cuda-toolkit[cudart,nvrtc,nvjitlink]==13.0.*"]


def _has_toolkit() -> bool:
    roots = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX")]
    if nvcc := shutil.which("nvcc"):
        roots.append(str(Path(nvcc).parents[1]))
    return any(
        any(Path(root).glob(f"{folder}/nvJitLink.h"))
        for root in [*roots, "/usr/local/cuda", "/opt/cuda", "/usr"]
        for folder in ("include", "targets/*/include")
        if root
    )


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:  # type: ignore[no-redef]
    return build.get_requires_for_build_wheel(config_settings) + (
        [] if _has_toolkit() else HEADER_WHEELS
    )


if not _has_toolkit():
    for _folder in sys.path:
        if (Path(_folder) / "nvidia/cu13/include/nvJitLink.h").is_file():
            os.environ["CUDA_HOME"] = str(Path(_folder) / "nvidia/cu13")
            break
