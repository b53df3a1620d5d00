"""Makes Python's GPU frameworks run on tcsim's stand-in for CUDA. None of it is public.

The frameworks keep their own compilers and launchers, and call the stand-in as they would call
CUDA. Each has an adapter here for what remains: getting PTX to the stand-in in place of a cubin,
work that exists only as machine code, and timing. `tcsim exec` loads this package into any Python,
so it needs only the standard library.
"""

import json
import os

from . import card, hooks


def attach_to_exec() -> None:
    """Installs the adapters under `tcsim exec`, which has already loaded the stand-in."""
    if card.is_loaded():
        card.settings = json.loads(os.environ["TCSIM_EXEC"])
        hooks.install()
