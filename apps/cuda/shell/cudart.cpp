// libcudart.so.12 and libcudart.so.13 differ in this alone. The library that they load has the
// rest.

extern "C" int cudaRuntimeGetVersion(int* version) {  // NOLINT(readability-identifier-naming)
  if (version == nullptr) return 1;
  *version = TCSIM_CUDA_MAJOR == 12 ? 12090 : 13000;
  return 0;
}
