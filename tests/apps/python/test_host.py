"""`simulate` treats the host as `exec` does."""

import ctypes
import threading

import pytest
import tcsim
from tcsim_card import card

PTX = b""".version 8.0 .target sm_90 .address_size 64
.entry await(.param .b64 flag) {
  .reg .b64 p; .reg .b32 v; .reg .pred unset;
  ld.param.b64 p, [flag];
again:
  ld.acquire.sys.b32 v, [p]; setp.eq.b32 unset, v, 0; @unset bra again;
  st.b32 [p + 4], 7;
}"""


def launch_on_pinned_words(flag):
    context, module, kernel, pinned = (ctypes.c_void_p() for _ in range(4))
    card.call("cuInit", 0)
    card.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    card.call("cuCtxSetCurrent", context)
    card.call("cuModuleLoadData", ctypes.byref(module), PTX)
    card.call("cuModuleGetFunction", ctypes.byref(kernel), module, b"await")
    card.call("cuMemAllocHost_v2", ctypes.byref(pinned), ctypes.c_size_t(12))
    words = (ctypes.c_int * 3).from_address(pinned.value)
    words[:] = flag, 0, 0
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(pinned))
    card.call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)
    return words


def test_a_kernel_waits_for_a_slow_thread():
    with tcsim.simulate("sm_90a"):
        words = launch_on_pinned_words(flag=0)
        threading.Timer(0.3, words.__setitem__, (0, 1)).start()
        card.call("cuCtxSynchronize")
        assert words[1] == 7


def test_reading_a_result_too_early_is_a_race():
    with tcsim.simulate("sm_90a") as session:
        words = launch_on_pinned_words(flag=1)
        assert words[2] == 0
        session.check()
        assert words[1] == 7
        with pytest.raises(tcsim.KernelError, match="the host reads byte 4"):
            session.check()
