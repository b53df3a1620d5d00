"""PTX from nvcc, clang and Triton, none of which needs a GPU."""

import functools
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.support.launch import ROOT

PACKAGES = Path(sysconfig.get_path("purelib"))
NEWEST = ROOT / ".venv/ptxas"


CUTLASS = PACKAGES / "cutlass_library/source/include"


def tool(name, *folders):
    for folder in (*folders, None):
        if found := shutil.which(name, path=folder):
            return found
    pytest.skip(f"{name} is not installed")


def nvcc_path():
    return tool("nvcc", PACKAGES / "nvidia/cu13/bin")


def ptxas_for(arch, ptx=""):
    """The ptxas to use for `arch`, and for that module's version. CUDA 13 dropped Volta, so sm_70
    needs CUDA 12's. Rubin and PTX after 9.0 need CUDA 13.5's."""
    if arch.startswith("sm_107") or re.search(r"\.version 9\.[1-9]", ptx):
        return shutil.which(NEWEST / "nvidia/cu13/bin/ptxas") or pytest.skip("no ptxas 13.5")
    if arch == "sm_70":
        return shutil.which(PACKAGES / "nvidia/cuda_nvcc/bin/ptxas") or pytest.skip("no ptxas 12")
    return tool("ptxas", PACKAGES / "nvidia/cu13/bin")


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=ROOT).stdout


def assemble(ptx, folder):
    """Asserts that ptxas accepts the PTX."""
    (arch,) = re.findall(r"\.target (\w+)", ptx)
    (folder / "assembled.ptx").write_text(ptx)
    output_of(ptxas_for(arch, ptx), f"-arch={arch}", folder / "assembled.ptx", "-o", "/dev/null")


@functools.cache
def nvcc(source, arch, *flags):
    ptx = output_of(nvcc_path(), "-std=c++17", "-ptx", f"-arch={arch}", *flags, source, "-o", "-")
    return ptx.replace(f"{ROOT}/", "")


@functools.cache
def clang(source, arch, *flags):
    mode = ["-x", "cuda", "--cuda-device-only", "-nocudainc", "-nocudalib", "-S", "-w"]
    version = ["-Xclang", "-target-feature", "-Xclang", "+ptx70"]
    return output_of(
        tool("clang++"), *mode, *version, f"--cuda-gpu-arch={arch}", *flags, source, "-o", "-"
    )


def triton(kernel, capability, types, constants, **options):
    """Compiles a Triton kernel. `types` has an entry for each argument that is not a constant. Each
    argument is assumed to be a multiple of 16, unless its type ends in '?'."""
    module = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    names = [name for name in kernel.arg_names if name not in constants]
    signature = {name: kind.rstrip("?") for name, kind in zip(names, types, strict=True)}
    aligned = {
        (index,): [["tt.divisibility", 16]]
        for index, kind in enumerate(types)
        if not kind.endswith("?") and not kind.startswith("tensordesc")
    }
    source = module.compiler.ASTSource(
        kernel, signature | dict.fromkeys(constants, "constexpr"), constants, aligned
    )
    return module.compile(source, GPUTarget("cuda", capability, 32), options)
