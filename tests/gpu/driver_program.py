"""For each PTX file in its arguments, launches the kernel `test` through the CUDA driver, on four
floats that lie inside a larger allocation."""

import ctypes
import sys
from pathlib import Path

cuda = ctypes.CDLL("libcuda.so.1")
cuda.cuInit(0)
for file in sys.argv[1:]:
    module, function, pool = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64()
    cuda.cuModuleLoadDataEx(ctypes.byref(module), Path(file).read_bytes(), 0, None, None)
    cuda.cuModuleGetFunction(ctypes.byref(function), module, b"test")
    cuda.cuMemAlloc_v2(ctypes.byref(pool), ctypes.c_size_t(1 << 20))
    array = ctypes.c_uint64(pool.value + 512)
    cuda.cuMemcpyHtoD_v2(array, (ctypes.c_float * 4)(1, 2, 3, 4), ctypes.c_size_t(16))
    config = (ctypes.c_uint * 14)(1, 1, 1, 64, 1, 1)
    cuda.cuLaunchKernelEx(config, function, ctypes.byref(ctypes.pointer(array)), None)
    cuda.cuMemFree_v2(pool)
