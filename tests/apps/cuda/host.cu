// The host beside unfinished work. `host CASE` has the fault that the case is named for, and
// `host CASE fixed` lacks it. Each returns 0 if its results are right.
#include <cuda.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

__global__ void put(int* to, int value) { to[threadIdx.x] = value; }
__global__ void put_byte(char* to) { *to = 1; }
__global__ void increment(const int* from, int* to) { to[threadIdx.x] = from[threadIdx.x] + 1; }
__global__ void count(int* total) { atomicAdd(total, 1); }
__global__ void await(volatile int* flag) {
  while (*flag == 0) {
  }
}
__global__ void signal_host(int* data, volatile int* flag, bool data_first) {
  if (data_first) *data = 1;
  __threadfence_system();
  *flag = 1;
  if (!data_first) *data = 1;
}
__device__ int calls = 5;
__global__ void call(int* to) { *to = ++calls; }

bool fixed;
int *managed, *pinned, *device;
cudaStream_t stream;

void wait_if_fixed() {
  if (fixed) cudaStreamSynchronize(stream);
}
int peek(const int* at) { return *static_cast<const volatile int*>(at); }

/// Loads a T that ends just before, or just on, the one byte that a kernel writes.
template <class T>
bool load_up_to_kernels_byte() {
  char* bytes = reinterpret_cast<char*>(managed);
  put_byte<<<1, 1, 0, stream>>>(bytes + 64);
  T value;
  const char* from = bytes + 64 - sizeof value + !fixed;
  if constexpr (sizeof value == 16) {
    asm volatile("movups (%1), %0" : "=x"(value) : "r"(from) : "memory");
  } else {
    asm volatile("mov (%1), %0" : "=r"(value) : "r"(from) : "memory");
  }
  return true;
}
using Vector = float __attribute__((vector_size(16)));

/// Launches in a stream of its own, and waits for that stream alone.
void use_workspace() {
  cudaStream_t own;
  cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
  put<<<1, 32, 0, own>>>(device, 1);
  cudaStreamSynchronize(own);
}

/// The second thread always comes after the first, through an atomic that tcsim cannot see. If
/// fixed, `release` and `acquire` come between the two as well.
bool two_threads(const std::function<void()>& release, const std::function<void()>& acquire) {
  std::atomic<bool> is_done = false;
  std::thread second([&] {
    while (!is_done) usleep(100);
    if (fixed) acquire();
    use_workspace();
  });
  std::thread first([&] {
    use_workspace();
    if (fixed) release();
    is_done = true;
  });
  second.join();
  first.join();
  return true;
}

bool slow_host(int* flag, const std::function<void()>& set) {
  await<<<1, 1, 0, stream>>>(flag);
  std::thread setter([&] {
    if (fixed) usleep(700'000), set();
  });
  const cudaError_t status = cudaStreamSynchronize(stream);
  setter.join();
  return status == cudaSuccess;
}

/// Registers less than a page of the heap.
int* small_registered() {
  int* few = static_cast<int*>(calloc(64, sizeof(int)));
  cudaHostRegister(few, 64 * sizeof(int), 0);
  return few;
}

sigjmp_buf escape;

// clang-format off
const std::map<std::string, std::function<bool()>> kCases{
    {"read", [] { put<<<1, 32, 0, stream>>>(managed, 1); wait_if_fixed(); return peek(managed + 31) == 1; }},
    {"overwrite", [] {
       increment<<<1, 32, 0, stream>>>(managed, device);
       const int shared_input = peek(managed);
       wait_if_fixed();
       return (managed[3] = shared_input) == 0;
     }},
    {"download", [] {
       cudaMemcpyAsync(pinned, device, 4, cudaMemcpyDefault, stream);
       wait_if_fixed();
       return peek(pinned) == 0;
     }},
    {"upload", [] {
       cudaMemcpyAsync(device, pinned, 64, cudaMemcpyDefault, stream);
       wait_if_fixed();
       return memset(pinned, 1, 64) != nullptr;
     }},
    {"registered", [] {
       int* pages = static_cast<int*>(calloc(4, 4096));
       cudaHostRegister(pages, 4 * 4096, 0);
       put<<<1, 32, 0, stream>>>(pages + 2048, 1);
       wait_if_fixed();
       return peek(pages + 2048) == 1;
     }},
    {"small_registered_store", [] {
       int* few = small_registered();
       increment<<<1, 32, 0, stream>>>(few, device);
       few[32] = 7;
       wait_if_fixed();
       few[2] = 7;
       return cudaDeviceSynchronize() == cudaSuccess && few[32] == 7;
     }},
    {"small_registered_load", [] {
       int* few = small_registered();
       put<<<1, 32, 0, stream>>>(few, 1);
       put<<<1, 16, 0, stream>>>(few + 8, 2);
       wait_if_fixed();
       return peek(few) == 1 && peek(few + 8) == 2 && peek(few + 32) == 0;
     }},
    {"small_registered_poll", [] {
       int* few = small_registered();
       put<<<1, 32, 0, stream>>>(few, 1);
       while (peek(few) != 1) usleep(1000);
       return true;
     }},
    {"large_upload", [] {
       const std::vector<int> ones((16 << 10) + !fixed, 1);
       int* large;
       cudaMalloc(&large, 1 << 20);
       cudaMemcpy(large, ones.data(), ones.size() * sizeof(int), cudaMemcpyHostToDevice);
       increment<<<1, 32, 0, stream>>>(large, device);
       return cudaDeviceSynchronize() == cudaSuccess;
     }},
    {"overlap", [] { return cudaMemcpy(device + 15 + fixed, device, 64, cudaMemcpyDefault) == cudaSuccess; }},
    {"overlapping_rows", [] { return cudaMemcpy2D(device + 49 - fixed, 256, device, 256, 64, 4, cudaMemcpyDefault) == cudaSuccess; }},
    {"freed_pinned", [] {
       int* stale = pinned;
       cudaFreeHost(pinned);
       cudaMallocHost(&pinned, 16 << 10);
       put<<<1, 32>>>(fixed ? pinned : stale, 1);
       return cudaDeviceSynchronize() == cudaSuccess;
     }},
    {"unawaited_function", [] {
       put<<<1, 32, 0, stream>>>(managed, 1);
       static std::atomic<bool> has_run;
       cudaLaunchHostFunc(stream, [](void*) { has_run = true; }, nullptr);
       while (fixed && !has_run) usleep(100);
       return peek(managed) == 1;
     }},
    {"function_in_other_stream", [] {
       cudaLaunchHostFunc(stream, [](void*) { pinned[1] = 1; }, nullptr);
       increment<<<1, 32, 0, fixed ? stream : nullptr>>>(pinned, device);
       return cudaStreamSynchronize(stream) == cudaSuccess;
     }},
    {"empty_copy", [] {
       put<<<1, 32>>>(managed, 1);
       int none;
       cudaMemcpy(&none, device, fixed ? sizeof none : 0, cudaMemcpyDeviceToHost);
       return peek(managed) == 1;
     }},
    {"other_stream", [] {
       put<<<1, 32, 0, stream>>>(managed, 1);
       put<<<1, 32>>>(managed + 32, 2);
       cudaStreamSynchronize(nullptr);
       return peek(managed + 31 + fixed) != 0;
     }},
    {"atomic_sum", [] { count<<<1, 32, 0, stream>>>(managed); wait_if_fixed(); return peek(managed) == 32; }},
    {"load_2", load_up_to_kernels_byte<short>},
    {"load_4", load_up_to_kernels_byte<int>},
    {"load_8", load_up_to_kernels_byte<long>},
    {"load_16", load_up_to_kernels_byte<Vector>},
    {"memcpy", [] {
       put<<<1, 1, 0, stream>>>(managed + 50, 1);
       int copy[64];
       const volatile size_t bytes = 200 + !fixed;
       memcpy(copy, managed, bytes);
       strcpy(reinterpret_cast<char*>(managed + 48), "abc");
       return strlen(reinterpret_cast<char*>(managed + 48)) == 3;
     }},
    {"write_call", [] {
       put<<<1, 32, 0, stream>>>(managed + 32, 1);
       int ends[2];
       const iovec part{managed, 128};
       return pipe(ends) == 0 && writev(ends[1], &part, 1) == 128 && write(ends[1], managed, 128 + !fixed) >= 128;
     }},
    {"read_call", [] {
       cudaMemcpyAsync(device, pinned + 2049, 64, cudaMemcpyDefault, stream);
       return fread(pinned, 4, 2049 + !fixed, fopen("/dev/zero", "r")) >= 2049;
     }},
    {"own_handler", [] {
       put<<<1, 32, 0, stream>>>(managed, 1);
       signal(SIGSEGV, [](int) { siglongjmp(escape, 1); });
       if (sigsetjmp(escape, 1) == 0) return peek(nullptr) == 0 && false;
       return peek(managed + 31 + fixed) == !fixed;
     }},
    {"blocked_signals", [] {
       sigset_t all;
       sigfillset(&all);
       pthread_sigmask(SIG_BLOCK, &all, nullptr);
       put<<<1, 32, 0, stream>>>(managed, 1);
       return peek(managed + 31 + fixed) == !fixed;
     }},
    {"flag", [] {
       signal_host<<<1, 1, 0, stream>>>(managed, pinned, fixed);
       while (peek(pinned) == 0) {}
       return peek(managed) == 1;
     }},
    {"unread_flag", [] {
       put<<<1, 32, 0, stream>>>(managed, 1);
       put<<<1, 32, 0, stream>>>(device, 1);
       signal_host<<<1, 1, 0, stream>>>(device + 32, pinned, true);
       while (fixed && peek(pinned) == 0) {}
       const int value = peek(managed);
       if (fixed) increment<<<1, 32>>>(device, device);
       return value == 1;
     }},

    {"elapsed", [] {
       cudaEvent_t start, stop;
       cudaEventCreate(&start), cudaEventCreate(&stop);
       cudaEventRecord(start, stream);
       put<<<1, 32, 0, stream>>>(device, 1);
       cudaEventRecord(stop, stream);
       float time;
       while (cudaEventElapsedTime(&time, start, stop) == cudaErrorNotReady && fixed) {}
       increment<<<1, 32>>>(device, device);
       return true;
     }},
    {"short_threads", [] {
       for (int i = 0; i < 2; ++i) std::thread([] { put<<<1, 32, 0, fixed ? stream : cudaStreamPerThread>>>(device, 1); }).join();
       return true;
     }},
    {"lock", [] {
       std::mutex mutex;
       const auto pass = [&] { const std::lock_guard lock(mutex); };
       return two_threads(pass, pass);
     }},
    {"promise", [] {
       std::promise<void> done;
       return two_threads([&] { done.set_value(); }, [&] { done.get_future().wait(); });
     }},
    {"join", [] {
       if (!fixed) return two_threads({}, {});
       for (int i = 0; i < 2; ++i) std::thread(use_workspace).join();
       return use_workspace(), true;
     }},

    {"slow_store", [] { return slow_host(pinned, [] { *static_cast<volatile int*>(pinned) = 1; }); }},
    {"slow_copy", [] {
       return slow_host(device, [] { pinned[0] = 1; cudaMemcpyAsync(device, pinned, 4, cudaMemcpyDefault); });
     }},
    {"read_only", [] {
       CUmemAllocationProp kind{CU_MEM_ALLOCATION_TYPE_PINNED};
       kind.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
       constexpr size_t kPage = 2 << 20;
       CUdeviceptr base;
       cuMemAddressReserve(&base, 3 * kPage, 0, 0, 0);
       for (const size_t page : {0, 2, 1}) {
         CUmemGenericAllocationHandle memory;
         cuMemCreate(&memory, kPage, &kind, 0);
         cuMemMap(base + page * kPage, kPage, 0, memory, 0);
         const CUmemAccessDesc access{kind.location, page == 2 ? CU_MEM_ACCESS_FLAGS_PROT_READ : CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
         cuMemSetAccess(base + page * kPage, kPage, &access, 1);
       }
       int* edge = reinterpret_cast<int*>(base + 2 * kPage);
       increment<<<1, 32>>>(edge + 32, edge - 31 - fixed);
       return cudaDeviceSynchronize() == cudaSuccess;
     }},
    {"reset", [] {
       call<<<1, 1>>>(device);
       cudaDeviceReset();
       cudaMallocManaged(&managed, 4);
       call<<<1, 1>>>(managed);
       return cudaDeviceSynchronize() == cudaSuccess && *managed == 6;
     }},
    {"crash", [] { put<<<1, 32>>>(managed, 1); return peek(nullptr) == 0; }},
};
// clang-format on

int main(int argc, char** argv) {
  fixed = argc > 2;
  constexpr size_t kBytes = 16 << 10;
  cudaMallocManaged(&managed, kBytes);
  cudaMallocHost(&pinned, kBytes);
  cudaMalloc(&device, kBytes);
  for (int* memory : {managed, pinned, device}) cudaMemset(memory, 0, kBytes);
  cudaDeviceSynchronize();
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  put<<<1, 1>>>(device + 1024, 0);
  return kCases.at(argv[1])() ? 0 : 5;
}
