// Every recorded kernel is captured from a run, and the capture must give the GPU's bits again.
#include <gtest/gtest.h>

#include "sim/capture/capture.h"
#include "sim/launch/element_type.h"
#include "sim/launch/launch_folders.h"
#include "sim/launch/loaded_launch.h"

namespace tcsim::sim {
namespace {

/// The capture, expecting what the trace does.
Launch captured(Launch trace) {
  LoadedLaunch loaded(trace);
  Capture capture = run_and_capture({loaded.session(), loaded.dispatch()}, {.check = false});
  std::map<u64, const Buffer*> originals;
  for (std::size_t i = 0; const Buffer& buffer : trace.buffers)
    originals[loaded.address_of_buffer(i++)] = &buffer;
  for (std::size_t i = 0; Buffer & buffer : capture.launch.buffers) {
    if (const Buffer* original = originals[capture.addresses[i++]])
      buffer.expect = original->expect;
  }
  return std::move(capture.launch);
}

std::string types_in(const std::string& trace) {
  std::string types;
  for (const Buffer& buffer : captured(load_launch(TCSIM_TRACES "/kernels/" + trace)).buffers)
    types += (types.empty() ? "" : " ") + type_and_shape(buffer);
  return types;
}

TEST(Capture, InfersTheTypesAndShapesThatTheKernelsWereGiven) {
  EXPECT_EQ(types_in("triton_sm80_bf16"), "bf16[100,112] bf16[112,80] float32[100,80]");
  EXPECT_TRUE(types_in("triton_sm90_ragged").starts_with("float16[70,51] float16["));
  EXPECT_EQ(types_in("triton_sm90_gemm_fp8e4nv"), "e4m3[100,208] e4m3[208,80] float32[100,80]");
  EXPECT_EQ(types_in("triton_sm90_gemm_by_device_descriptors_i8"),
            "int8[100,208] int8[80,208] int32[100,80] uint8[1536]");
  EXPECT_EQ(types_in("specialised_fp8"), "e4m3[256,640] e4m3[256,640] float32[256,256]");
}

TEST(Capture, GivesTheRecordedBitsAgain) {
  for (const auto& file : io::find_launches({TCSIM_TRACES "/kernels", TCSIM_TRACES "/quirks"})) {
    SCOPED_TRACE(file);
    const Launch capture = captured(load_launch(file));
    EXPECT_EQ(capture.caveat, "");
    const Report report = tcsim::run(capture, {.check = false}).report;
    EXPECT_TRUE(report.ok());
    EXPECT_NE(report.bytes_compared, 0);
  }
}

}  // namespace
}  // namespace tcsim::sim
