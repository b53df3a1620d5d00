"""Programs built as users build them."""

import functools
from pathlib import Path

from tests.conftest import BINARY
from tests.support.compilers import CUTLASS, nvcc_path, output_of

HERE = Path(__file__).parent
STAND_INS = BINARY.parents[1] / "lib/tcsim"
DRIVER = [f"-L{STAND_INS}", "-ltcsim_cuda", "-Xlinker=--allow-shlib-undefined"]
GEMMS = {
    "sm80": "sm_80",
    **dict.fromkeys(["sm90_pingpong", "sm90_cooperative", "sm90_fp8", "sm90_streamk"], "sm_90a"),
    **dict.fromkeys(["sm100_single", "sm100_pair", "sm100_mxfp8", "sm100_nvfp4"], "sm_100a"),
    "sm120_nvfp4": "sm_120a",
}


@functools.cache
def library_folders():
    """The nvcc of the toolkit's wheels does not find its own libraries."""
    root = Path(nvcc_path()).resolve().parents[1]
    return [f"-L{root}/lib64", f"-L{root}/lib"]


def link_flags():
    """As -cudart shared, which fails with the toolkit's wheels: they have no libcudart.so."""
    return ["-cudart=none", *library_folders(), "-l:libcudart.so.13"]


def ptx_only(arch):
    return "-gencode=arch=compute_{0},code=compute_{0}".format(arch.removeprefix("sm_"))


def build(source, program, *flags, link=None):
    flags += tuple(link_flags() if link is None else link)
    output_of(nvcc_path(), "-std=c++17", "-w", source, "-o", program, *flags)
    return program


def cutlass_gemm(kind, folder):
    flags = [
        "-O2",
        "--expt-relaxed-constexpr",
        "-DNDEBUG",
        "-lineinfo",
        f"-I{CUTLASS}",
        f"-DKIND={kind}",
    ]
    if GEMMS[kind] == "sm_120a":  # GCC 12 confuses C<16> with C<16u>, and so loses the kernel.
        flags.append("-ccbin=clang++")
    return build(HERE / "cutlass_gemm.cu", folder / kind, ptx_only(GEMMS[kind]), *flags)


def link_to(*libraries):
    """The flags for NVIDIA's own libraries, by their full names, as the wheels have no others."""
    paths = [f"-Xlinker=-rpath={folder.removeprefix('-L')}" for folder in library_folders()]
    return [*paths, *(f"-l:{library}" for library in libraries)]


def execute(tcsim, *args, arch="sm_90a", **options):
    return tcsim("exec", f"--arch={arch}", *args, **options)
