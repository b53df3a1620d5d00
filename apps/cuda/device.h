// The one simulated device, and its attributes.
#pragma once

#include <optional>

#include "ref/catalogue/chip.h"

namespace tcsim::cuda {

constexpr int kDriverVersion = 13000;

const ref::Chip& chip();
std::string device_name();
u32 multiprocessors();
u64 total_memory();

/// An attribute, by the number that it has in both cudaDeviceAttr and CUdevice_attribute.
int device_attribute(int number);
/// Fills a cudaDeviceProp as that major version of the runtime lays it out.
void describe_device(void* properties, int major_version);

}  // namespace tcsim::cuda
