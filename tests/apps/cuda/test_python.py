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


def test_nvml_has_a_pcie_link_and_no_nvlink(tcsim):
    script = """from ctypes import *
nvml, device, lanes = CDLL("libnvidia-ml.so.1"), c_void_p(), c_uint()
nvml.nvmlInit_v2(), nvml.nvmlDeviceGetHandleByIndex_v2(0, byref(device))
print(nvml.nvmlDeviceGetCurrPcieLinkWidth(device, byref(lanes)), lanes.value,
      nvml.nvmlDeviceGetNvLinkVersion(device, 0, byref(lanes)))"""
    assert "0 16 3\n" in tcsim(
        "exec", "--arch=sm_90a", "--allow=no-launch", "--", sys.executable, "-c", script
    )


def test_the_driver_opens_by_its_name_with_no_version(tcsim):
    script = "import ctypes; assert ctypes.CDLL('libcuda.so').cuInit(0) == 0"
    tcsim("exec", "--arch=sm_90a", "--allow=no-launch", "--", sys.executable, "-c", script)


def test_the_algorithm_of_cublaslt_has_batches_and_no_tiles_to_choose(tcsim):
    script = """from ctypes import *
lt, algorithm, value, size = CDLL("libcublasLt.so.13"), (c_uint64 * 8)(), c_int(), c_uint64()
for attribute in (3, 6):
    ask = lt.cublasLtMatmulAlgoCapGetAttribute
    print(ask(algorithm, attribute, byref(value), 4, byref(size)), size.value, end=" ")
print(value.value)"""
    text = tcsim("exec", "--arch=sm_90a", "--allow=no-launch", "--", sys.executable, "-c", script)
    assert "0 4 0 0 1\n" in text
