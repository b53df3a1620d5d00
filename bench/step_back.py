"""Times the debugger's steps backwards in 512³ GEMMs: python -m bench.step_back [TCSIM].

A step backwards replays the launch from its start, so each is taken at the last instruction, where
it is slowest.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from bench.workloads import save
from tests.kernels import blackwell, launches
from tests.support.launch import ROOT

CUBE = (512, 512, 512)
KERNELS = {
    "mma": partial(launches.pipelined, CUBE),
    "wgmma": partial(launches.specialised, "fp16", CUBE),
    "tcgen05": partial(blackwell.tensor_core_gemm, "pair", CUBE),
}
REPETITIONS = 3


def seconds_of_steps(binary: Path, folder: Path) -> list[float]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([binary, "debug", folder], **pipes) as debugger:

        def seconds_of(command: str) -> float:
            start = time.perf_counter()
            debugger.stdin.write(f"{command}\n")
            if not any(line.startswith("Step ") for line in debugger.stdout):
                sys.exit(f"the debugger ended at: {command}")
            return time.perf_counter() - start

        seconds_of("run\nreverse-stepi")
        return [seconds_of("reverse-stepi") for _ in range(REPETITIONS)]


def main() -> None:
    binary = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "build/bin/tcsim"
    for name, make in KERNELS.items():
        with tempfile.TemporaryDirectory() as folder:
            save(make(), Path(folder))
            print(
                f"step_back/{name:<10} {1000 * min(seconds_of_steps(binary, Path(folder))):.0f} ms"
            )


if __name__ == "__main__":
    main()
