// NVML, through which frameworks and nvidia-smi look for a card without initialising CUDA.
// Every other function of names/nvml.txt returns not_supported: there are no sensors and no NVLink.
#include "apps/cuda/api/entry.h"
#include "apps/cuda/device.h"

namespace tcsim::cuda {
namespace {

/// An nvmlReturn_t.
enum class NvmlResult { success, invalid_argument = 2, not_supported, too_small = 7 };

/// An nvmlFieldValue_t.
struct NvmlField {
  u32 id;
  u32 scope;
  std::array<s64, 2> times;
  u32 type;
  NvmlResult result;
  u64 value;
};

constexpr std::string_view kUuid = "GPU-00000000-0000-0000-0000-000000000000";

template <class Body>
NvmlResult nvml(Body body) {
  return bookkeeping(body) == Status::success ? NvmlResult::success : NvmlResult::invalid_argument;
}

template <class T, class Value>
NvmlResult nvml_answer(T* to, const Value& value) {
  return nvml([&](Context&) { give(to, value); });
}

NvmlResult nvml_text(char* to, unsigned room, std::string_view text) {
  if (to == nullptr) return NvmlResult::invalid_argument;
  if (room <= text.size()) return NvmlResult::too_small;
  to[text.copy(to, text.size())] = '\0';
  return NvmlResult::success;
}

}  // namespace

extern "C" {

NvmlResult nvmlInit_v2() { return NvmlResult::success; }
NvmlResult nvmlInitWithFlags() { return NvmlResult::success; }
NvmlResult nvmlShutdown() { return NvmlResult::success; }
const char* nvmlErrorString(NvmlResult result) {
  return result == NvmlResult::success         ? "Success"
         : result == NvmlResult::not_supported ? "Not Supported"
                                               : "Invalid Argument";
}

NvmlResult nvmlSystemGetDriverVersion(char* to, unsigned room) {
  return nvml_text(to, room, "580.0.0");  // The first series with CUDA 13.0.
}
NvmlResult nvmlSystemGetCudaDriverVersion(int* to) { return nvml_answer(to, kDriverVersion); }
NvmlResult nvmlSystemGetCudaDriverVersion_v2(int* to) { return nvml_answer(to, kDriverVersion); }

NvmlResult nvmlDeviceGetCount_v2(unsigned* count) { return nvml_answer(count, 1); }
NvmlResult nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) {
  return index == 0 ? nvml_answer(device, &Context::get()) : NvmlResult::invalid_argument;
}
NvmlResult nvmlDeviceGetHandleByUUID(const char* /*id*/, void** device) {
  return nvmlDeviceGetHandleByIndex_v2(0, device);
}
NvmlResult nvmlDeviceGetHandleByPciBusId_v2(const char* /*id*/, void** device) {
  return nvmlDeviceGetHandleByIndex_v2(0, device);
}
NvmlResult nvmlDeviceGetIndex(void* /*device*/, unsigned* index) { return nvml_answer(index, 0); }
NvmlResult nvmlDeviceGetName(void* /*device*/, char* to, unsigned room) {
  return nvml_text(to, room, device_name());
}
NvmlResult nvmlDeviceGetUUID(void* /*device*/, char* to, unsigned room) {
  return nvml_text(to, room, kUuid);
}
NvmlResult nvmlDeviceGetCudaComputeCapability(void* /*device*/, int* major, int* minor) {
  nvml_answer(minor, chip().target.sm % 10);
  return nvml_answer(major, chip().target.sm / 10);
}

/// The total, free and used bytes.
NvmlResult nvmlDeviceGetMemoryInfo(void* /*device*/, std::array<u64, 3>* bytes) {
  return nvml([&](Context& context) {
    const u64 free = context.memory.available();
    give(bytes, std::array{total_memory(), free, total_memory() - free});
  });
}
NvmlResult nvmlDeviceGetMemoryInfo_v2(void* /*device*/, std::array<u64, 5>* versioned) {
  return nvml([&](Context& context) {
    require(versioned != nullptr);
    const u64 free = context.memory.available();
    constexpr u64 kReserved = 0;
    *versioned = {versioned->front(), total_memory(), kReserved, free, total_memory() - free};
  });
}
NvmlResult nvmlDeviceGetMaxClockInfo(void* /*device*/, int clock, unsigned* megahertz) {
  enum : u8 { kMemoryClock = 2, kClockRate = 13, kMemoryClockRate = 36 };
  return nvml_answer(
      megahertz, device_attribute(clock == kMemoryClock ? kMemoryClockRate : kClockRate) / 1000);
}
NvmlResult nvmlDeviceGetClockInfo(void* device, int clock, unsigned* megahertz) {
  return nvmlDeviceGetMaxClockInfo(device, clock, megahertz);
}
NvmlResult nvmlDeviceGetComputeRunningProcesses_v3(void* /*device*/, unsigned* count) {
  return nvml_answer(count, 0);
}

NvmlResult nvmlDeviceGetMinorNumber(void* /*device*/, unsigned* number) {
  return nvml_answer(number, 0);
}

// The PCIe link is nominal. Compilers read it for their cost models.
NvmlResult nvmlDeviceGetMaxPcieLinkGeneration(void* /*device*/, unsigned* generation) {
  return nvml_answer(generation, chip().target.sm >= 90 ? 5 : chip().target.sm >= 80 ? 4 : 3);
}
NvmlResult nvmlDeviceGetCurrPcieLinkGeneration(void* device, unsigned* generation) {
  return nvmlDeviceGetMaxPcieLinkGeneration(device, generation);
}
NvmlResult nvmlDeviceGetMaxPcieLinkWidth(void* /*device*/, unsigned* lanes) {
  return nvml_answer(lanes, 16);
}
NvmlResult nvmlDeviceGetCurrPcieLinkWidth(void* device, unsigned* lanes) {
  return nvmlDeviceGetMaxPcieLinkWidth(device, lanes);
}

/// The only field that has a value is the count of NVLinks, which is 0.
NvmlResult nvmlDeviceGetFieldValues(void* /*device*/, int count, NvmlField* fields) {
  constexpr u32 kLinkCount = 91;
  constexpr u32 kUnsigned = 1;
  if (fields == nullptr || count < 0) return NvmlResult::invalid_argument;
  for (NvmlField& field : std::span(fields, count)) {
    const auto result = field.id == kLinkCount ? NvmlResult::success : NvmlResult::not_supported;
    field = {field.id, field.scope, {}, kUnsigned, result, 0};
  }
  return NvmlResult::success;
}

// The first versions of functions, which a caller that has no header may look up by name.
NvmlResult nvmlInit() { return nvmlInit_v2(); }
NvmlResult nvmlDeviceGetCount(unsigned* count) { return nvmlDeviceGetCount_v2(count); }
NvmlResult nvmlDeviceGetHandleByIndex(unsigned index, void** device) {
  return nvmlDeviceGetHandleByIndex_v2(index, device);
}

}  // extern "C"
}  // namespace tcsim::cuda
