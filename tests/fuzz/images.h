// Drives the readers of device code, for libFuzzer and for the seeded mutation test alike.
#pragma once

#include "apps/cuda/elf_file.h"
#include "apps/cuda/fatbin.h"
#include "apps/cuda/ptx_link.h"
#include "apps/cuda/resources.h"

namespace tcsim::fuzz {

/// Reads an image as loading and linking a module do. Returns whether the image was accepted.
inline bool read_image(const void* image) try {
  const cuda::DeviceCode code = cuda::device_code(image, ref::chip(Arch::sm_90a));
  if (const auto found = cuda::resources_in_cubin(code.cubin, "add_step"))
    cuda::warps_that_fit(found->registers);
  cuda::link_ptx(std::array<std::string, 2>{code.ptx, ".version 8.0 .target sm_90a"});
  return true;
} catch (const Error&) {
  return false;
}

/// Returns whether the file was accepted, and has the seeds' kernel among its symbols.
inline bool read_elf(std::string_view bytes) try {
  const cuda::ElfFile file(bytes);
  bool found = false;
  for (std::size_t i = 0; i < file.symbol_count(); ++i) found |= file.symbol(i).name == "add_step";
  return cuda::resources_in_cubin(bytes, "add_step") && found;
} catch (const Error&) {
  return false;
}

}  // namespace tcsim::fuzz
