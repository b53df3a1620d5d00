"""Python runs this as it starts under `tcsim exec`, which has put this folder on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys


def _start() -> None:
    if sys.version_info >= (3, 10) and "TCSIM_EXEC" in os.environ:
        import tcsim_card

        tcsim_card.attach_to_exec()
    # This file shadows the installation's own sitecustomize, so run that one too.
    here = os.path.dirname(__file__)
    later = sys.path[sys.path.index(here) + 1 :]
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if hidden is not None and hidden.loader is not None:
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))


_start()
