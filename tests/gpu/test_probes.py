"""Each chip's probes are PTX that ptxas accepts, and that runs clean in tcsim."""

import shutil
import subprocess

import pytest

from tests.support import compilers

CHIPS = ["sm_70", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90a", "sm_100a", "sm_103a"]
CHIPS += ["sm_107a", "sm_120a"]
# These chips have almost the same probes as one of the chips above.
CHIPS += [pytest.param(arch, marks=pytest.mark.slow) for arch in ("sm_87", "sm_110a", "sm_121a")]


SHARES = ["--shard=3/29", pytest.param("--shard=1/1", marks=pytest.mark.slow)]


@pytest.mark.parametrize("share", SHARES)
@pytest.mark.parametrize("arch", CHIPS)
def test_probes_assemble_and_run(tcsim, arch, share):
    tcsim("fuzz", "--list", arch, share, "--outputs", 1, "--save", "probes")
    # This probe contains invalid tensor maps on purpose.
    shutil.rmtree(tcsim.folder / "probes/cuTensorMapEncode-1", ignore_errors=True)
    assert " 0 failed\n" in tcsim("run", "probes")
    for file in tcsim.folder.glob("probes/*/kernel.ptx"):
        ptxas = compilers.ptxas_for(arch, file.read_text())
        command = [ptxas, f"-arch={arch}", "-O0", file, "-o", "/dev/null"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
