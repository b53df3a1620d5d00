// Finds the code for a chip in what a program hands to CUDA.
#pragma once

#include <string>

#include "ref/catalogue/chip.h"

namespace tcsim::cuda {

struct DeviceCode {
  std::string ptx;
  std::string cubin{};   ///< The machine code that a card would take, if there is any.
  std::string caveat{};  ///< A note for the user, if that machine code is newer than `ptx`.
};

/// `image` is PTX text, a cubin, a fat binary or nvcc's wrapper for one. The modules of a device
/// link are joined into one. Throws UnsupportedError, which says how to build the program, if there
/// is no PTX that the chip runs. Throws InputError if the image is damaged.
DeviceCode device_code(const void* image, const ref::Chip& chip);

/// Whether the CUjit_options of a load keep ptxas from fusing a mul and an add.
bool forbids_fusion(unsigned count, const int* options, void* const* values);

inline std::string ptx_for(const void* image, const ref::Chip& chip) {
  return device_code(image, chip).ptx;
}

bool is_ptx_text(const void* image);
bool is_fat_binary(std::string_view file);
/// Whether the contents of a file can be given to `device_code`: they are PTX, or a cubin or fat
/// binary that is as long as its header says.
bool is_whole_image(std::string_view file);
/// The bytes of the PTX, cubin or fat binary at an address. Empty for nvcc's wrapper.
std::string_view image_bytes(const char* image);

/// Packs a module's cubin and its PTX into a fat binary.
std::string make_fat_binary(const DeviceCode& code);

}  // namespace tcsim::cuda
