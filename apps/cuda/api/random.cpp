// cuRAND's device generators. The installed library has the same generators for the host, and they
// need no GPU. So a host generator makes the numbers, and a task in the stream copies them.
#include <cstring>

#include "apps/cuda/api/entry.h"
#include "apps/cuda/installed.h"

namespace tcsim::cuda {
namespace {

constexpr int kLaunchFailure = 201;

template <class... Arguments>
int real_curand(const char* name, Arguments... arguments) {
  int result = kLaunchFailure;
  bookkeeping([&](Context&) {
    result = installed<int(Arguments...)>({"libcurand.so.10"}, name)(arguments...);
  });
  return result;
}

template <class Element, class... Parameters>
int generate(const char* name, void* generator, Element* to, u64 count, Parameters... parameters) {
  int result = kLaunchFailure;
  const Status status = driver([&](Context& context) {
    if (!context.generator_streams.contains(generator)) {
      result = real_curand(name, generator, to, count, parameters...);
      return;
    }
    std::vector<Element> numbers(count);
    result = real_curand(name, generator, numbers.data(), count, parameters...);
    if (result != 0 || count == 0) return;
    log_note(
        "cuRAND is a stand-in: its numbers come from that library's generators for the host, whose "
        "floats may differ from a card's in the last bits");
    const Access access{reinterpret_cast<u64>(to), count * sizeof(Element), true};
    context.streams.submit(context.generator_streams[generator],
                           Task{name, [access, made = std::move(numbers)](Accesses& accesses) {
                                  std::memcpy(accesses.reach(access), made.data(), access.bytes);
                                }});
  });
  return status == Status::success ? result : kLaunchFailure;
}

}  // namespace

extern "C" {

int curandCreateGenerator(void** generator, int kind) {
  const int result = real_curand("curandCreateGeneratorHost", generator, kind);
  if (result == 0)
    query([&](Context& context) { context.generator_streams[*generator] = nullptr; });
  return result;
}
int curandDestroyGenerator(void* generator) {
  query([&](Context& context) {
    if (context.generator_streams.erase(generator) != 0) context.streams.await_all();
  });
  return real_curand(__func__, generator);
}
int curandSetStream(void* generator, void* stream) {
  query([&](Context& context) {
    if (context.generator_streams.contains(generator))
      context.generator_streams[generator] = stream;
  });
  return 0;
}

int curandGenerate(void* generator, u32* to, u64 count) {
  return generate(__func__, generator, to, count);
}
int curandGenerateLongLong(void* generator, u64* to, u64 count) {
  return generate(__func__, generator, to, count);
}
int curandGenerateUniform(void* generator, float* to, u64 count) {
  return generate(__func__, generator, to, count);
}
int curandGenerateUniformDouble(void* generator, double* to, u64 count) {
  return generate(__func__, generator, to, count);
}
int curandGenerateNormal(void* generator, float* to, u64 count, float mean, float deviation) {
  return generate(__func__, generator, to, count, mean, deviation);
}
int curandGenerateNormalDouble(void* generator, double* to, u64 count, double mean,
                               double deviation) {
  return generate(__func__, generator, to, count, mean, deviation);
}
int curandGenerateLogNormal(void* generator, float* to, u64 count, float mean, float deviation) {
  return generate(__func__, generator, to, count, mean, deviation);
}
int curandGenerateLogNormalDouble(void* generator, double* to, u64 count, double mean,
                                  double deviation) {
  return generate(__func__, generator, to, count, mean, deviation);
}
int curandGeneratePoisson(void* generator, u32* to, u64 count, double mean) {
  return generate(__func__, generator, to, count, mean);
}

}  // extern "C"
}  // namespace tcsim::cuda
