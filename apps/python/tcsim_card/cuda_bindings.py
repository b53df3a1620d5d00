"""cuda.bindings.runtime, which embeds a stripped static runtime. cuda.bindings.driver needs no adapter."""

import sys
from typing import Any

from . import card

TESTED = "cuda-bindings 13.5"


def adapt(cyruntime: Any) -> None:
    """Redirects the C functions of the Cython interface, which have CUDA's names and signatures."""
    version = sys.modules["cuda.bindings"].__version__
    for name, capsule in cyruntime.__pyx_capi__.items():
        target = card.runtime_function(name, version)
        if target is not None:
            card.library().tcsim_redirect(card.capsule_pointer(capsule), target)
