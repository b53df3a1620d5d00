"""`pytest --tcsim-arch sm_100a` runs every Triton kernel of the tests in tcsim."""

from contextlib import ExitStack

import pytest

from ._core import InputError


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tcsim")
    group.addoption("--tcsim-arch", help="run Triton kernels in tcsim, as this chip")
    group.addoption(
        "--tcsim-config", type=int, default=0, help="the autotuning configuration to take"
    )
    group.addoption("--tcsim-capture", metavar="DIR", help="save each launch in this folder")
    group.addoption("--tcsim-no-check", action="store_true", help="do not look for races")


def pytest_configure(config: pytest.Config) -> None:
    option = config.option
    if option.tcsim_arch is None:
        return
    from .triton import simulate

    stack = ExitStack()
    config.add_cleanup(stack.close)
    try:
        stack.enter_context(
            simulate(
                option.tcsim_arch,
                config=option.tcsim_config,
                capture=option.tcsim_capture,
                check=not option.tcsim_no_check,
            )
        )
    except InputError as error:
        raise pytest.UsageError(str(error)) from None
