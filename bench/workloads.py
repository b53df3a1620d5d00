"""Writes the launches and programs that the benchmark times: python -m bench.workloads FOLDER."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from tests.apps.cuda import programs
from tests.kernels import blackwell, launches
from tests.support.launch import Launch

HERE = Path(__file__).parent
SIDE = 2048
CUBE = (SIDE, SIDE, SIDE)
TILE = (128, 128, 64)

KERNELS: dict[str, Callable[[], Launch]] = {
    "mma": partial(launches.pipelined, CUBE),
    "mma_triton": partial(launches.triton_gemm, "gemm", 80, "fp16", CUBE, TILE, 8),
    "wgmma": partial(launches.specialised, "fp16", CUBE),
    "wgmma_triton": partial(launches.triton_gemm, "gemm_by_descriptors", 90, "fp16", CUBE, TILE, 8),
    "tcgen05": partial(blackwell.tensor_core_gemm, "pair", CUBE),
    "tcgen05_triton": partial(launches.triton_gemm, "gemm_by_descriptors", 100, "fp16", CUBE, TILE),
    # Attention's two products together have as many multiplies as one of the GEMMs.
    "attention_triton": partial(launches.attention, 90, "fp16", False, 16, SIDE, 64),
}
GROWTH = {"base": (768, 768, 1024), "grid_x9": (2304, 2304, 1024), "k_x10": (768, 768, 10240)}


def save(launch: Launch, folder: Path, *, integers: bool = False) -> None:
    random = np.random.default_rng(0)
    for name in {"a", "b"} & launch.buffers.keys():
        shape = launch.buffers[name].shape
        values = random.integers(-4, 5, shape) if integers else random.normal(size=shape)
        launch.buffers[name] = values.astype(np.float16)
    launch.expect = {}
    launch.save(folder)


def main(folder: Path) -> None:
    for name, make in KERNELS.items():
        launch = make()
        save(launch, folder / "kernel" / name)
        if name.startswith(("wgmma", "tcgen05")):
            save(launch, folder / "integers" / name, integers=True)
    for name, sizes in GROWTH.items():
        save(launches.specialised("fp16", sizes), folder / "growth" / name)
    for source in HERE.glob("*.cu"):
        programs.build(source, folder / source.stem, "-arch=sm_90a")
    for count in (10, 100):  # With no machine code, register counts must come from ptxas.
        flags = ["-gencode=arch=compute_90,code=compute_90", f"-DKERNELS={count}"]
        programs.build(HERE / "many_kernels.cu", folder / f"kernels_{count}", *flags)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
