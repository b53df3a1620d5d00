// Any file is refused as device code, or gives PTX.
#include "tests/fuzz/images.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string file(data, size);
  if (tcsim::cuda::is_whole_image(file)) tcsim::fuzz::read_image(file.c_str());
  return 0;
}
