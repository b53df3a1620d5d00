"""A Python script under `exec`, which needs no tcsim package."""

import sys

import pytest

pytestmark = pytest.mark.release

SCRIPT = """import torch, triton, triton.language as tl

@triton.jit
def double(x):
    at = x + tl.arange(0, 128)
    tl.store(at, 2 * tl.load(at))

x = torch.ones(128, device="cuda")
double[1,](x)
print(torch.cuda.get_device_properties().multi_processor_count, "SMs, sum", x.sum().item())
double[1,](x[:100].clone())
"""


def test_a_script_with_pytorch_and_triton(tcsim, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    options = ["--arch=sm_100a", "--sms=7", "--capture=saved"]
    output = tcsim("exec", *options, "--", sys.executable, "script.py", status=1)
    assert "7 SMs, sum 256.0" in output
    assert "script.py:6" in output
    assert "2 launches on sm_100a, with errors;" in output
    assert "Aborted" not in output
    tcsim("run", "saved/0001-double")


def test_the_installations_own_sitecustomize_still_runs(tcsim, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('customized')")
    tcsim.environment["PYTHONPATH"] = str(tmp_path)
    assert "customized" in tcsim(
        "exec", "--arch=sm_90a", "--allow=no-launch", "--", sys.executable, "-c", "pass"
    )
