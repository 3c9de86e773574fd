"""Kiln for pystencils 2: a JIT back end for its kernels, and its assignments as a kiln.Stencil."""

import importlib.util

if importlib.util.find_spec("pystencils") is None:
    raise ModuleNotFoundError(
        "kiln.pystencils needs pystencils: pip install 'kiln-cuda[pystencils]'", name="pystencils"
    )

from kiln.pystencils._jit import CompiledKernel, KilnJit
from kiln.pystencils._stencil import TranslatedStencil, create_stencil

__all__ = ["CompiledKernel", "KilnJit", "TranslatedStencil", "create_stencil"]
