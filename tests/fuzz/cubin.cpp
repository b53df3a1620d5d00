// Any bytes are refused as an ELF file, or have sections and symbols that lie within them.
#include "tests/fuzz/images.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  tcsim::fuzz::read_elf({data, size});
  return 0;
}
