"""JAX. XLA and both back ends of Pallas assemble their PTX with ptxas, whose input `exec` saves."""

import ctypes
import os
from typing import Any

from . import card
from .hooks import replace

TESTED = "JAX 0.10 and 0.12"

# The user's own XLA_FLAGS come after these, and so override them.
_XLA_FLAGS = (
    "--xla_gpu_enable_libnvjitlink=false",  # Newer versions would use it in place of ptxas.
    # Autotuning has no timings to go by.
    "--xla_gpu_autotune_level=0",
    # XLA's radix sort and top-k are machine code. Without them it generates a sort.
    "--xla_gpu_enable_cub_radix_sort=false",
    "--xla_disable_hlo_passes=topk-specializer",
)


def adapt_detection(hardware: Any) -> None:
    """JAX looks for the driver's device files."""
    hardware.has_visible_nvidia_gpu = card.is_present


def adapt_plugin(plugin: Any) -> None:
    @replace(plugin, "initialize")
    def _(initialize: Any) -> None:
        # Only this allocator gives each array an allocation of its own size, and so exact bounds.
        os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "cuda_async"
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        os.environ["XLA_FLAGS"] = " ".join([*_XLA_FLAGS, os.environ.get("XLA_FLAGS", "")])
        initialize()
        _stub_cudnn()


def _stub_cudnn() -> None:
    """XLA compiles nothing without a cuDNN handle, so it gets one that can do no work."""
    cudnn, library = ctypes.CDLL("libcudnn.so.9"), card.library()
    for name in ("cudnnCreate", "cudnnDestroy", "cudnnSetStream"):
        library.tcsim_redirect(getattr(cudnn, name), library.tcsim_succeed)
    # Every computation needs one of these descriptors.
    for name in ("cudnnCreateTensorDescriptor", "cudnnBackendCreateDescriptor"):
        library.tcsim_redirect(getattr(cudnn, name), library.tcsim_lacks_cudnn)
