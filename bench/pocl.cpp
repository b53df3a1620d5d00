#include "bench/pocl.h"

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <cstdlib>

#include "base/files.h"

namespace tcsim::bench {

std::function<void()> compile_with_pocl(const std::string& kernel) {
  constexpr std::size_t kSide = 512;
  setenv("OCL_ICD_VENDORS", "pocl.icd", 1);
  setenv("POCL_DEVICES", "basic", 1);  // The device that runs kernels on the calling thread.
  // By default, PoCL does not vectorise across the threads of a kernel that has a loop.
  setenv("POCL_FORCE_PARALLEL_OUTER_LOOP", "1", 1);
  std::vector<float> x(kSide * kSide);
  for (unsigned i = 0; float& value : x)
    value = static_cast<float>(i++ * 2654435761U >> 20) / 1024 - 2;
  const std::array buffers{cl::Buffer(x.begin(), x.end(), true),
                           cl::Buffer(x.begin(), x.end(), false)};
  const cl::Program program(io::read_file(TCSIM_SOURCE "/bench/plain_kernels.cl"), true);
  auto run = [buffers,
              functor = cl::KernelFunctor<cl::Buffer, cl::Buffer>(program, kernel)]() mutable {
    functor(cl::EnqueueArgs(cl::NDRange(kSide * kSide), cl::NDRange(kSide)), buffers[0], buffers[1])
        .wait();
  };
  run();  // PoCL generates the code at the first launch.
  return run;
}

}  // namespace tcsim::bench
