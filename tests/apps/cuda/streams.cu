// Work in several streams. `streams CASE` has the fault that the case is named for, and
// `streams CASE fixed` lacks it. Each returns 0 if its results are right.
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <functional>
#include <map>
#include <string>

constexpr int kCount = 64;
constexpr size_t kBytes = kCount * sizeof(int);

__global__ void put(int* to, int value) {
  cudaTriggerProgrammaticLaunchCompletion();
  to[threadIdx.x] = value;
}
__global__ void increment(const int* from, int* to) { to[threadIdx.x] = from[threadIdx.x] + 1; }
__global__ void count(int* total) { atomicAdd(total, 1); }
__global__ void dependent(const int* from, int* to, bool waits) {
  if (waits) cudaGridDependencySynchronize();
  to[threadIdx.x] = from[threadIdx.x] + 1;
}

__device__ void release(int* flag, int value) {
  asm volatile("st.release.sys.b32 [%0], %1;" ::"l"(flag), "r"(value) : "memory");
}
__device__ void acquire(const int* flag, int value) {
  for (int seen = -1; seen != value;)
    asm volatile("ld.acquire.sys.b32 %0, [%1];" : "=r"(seen) : "l"(flag) : "memory");
}
__global__ void produce(int* data, int* flag, bool releases) {
  data[0] = 1;
  if (releases) return release(flag, 1);
  *static_cast<volatile int*>(flag) = 1;
}
__global__ void consume(const int* data, const int* flag, int* to) {
  acquire(flag, 1);
  to[0] = data[0] + 1;
}
__global__ void await(const int* flag) { acquire(flag, 1); }
/// Two players take turns to add to the score.
__global__ void play(int* turn, int* score, int first, int end) {
  for (int move = first; move < end; move += 2) {
    acquire(turn, move);
    ++*score;
    release(turn, move + 1);
  }
}

/// Releases the flag too early, or without waiting for the other warp's stores.
__global__ void produce_block(int* data, int* flag, bool data_first, bool has_barrier) {
  if (data_first) data[threadIdx.x] = 1;
  if (has_barrier) __syncthreads();
  if (threadIdx.x == 0) release(flag, 1);
  if (!data_first) data[threadIdx.x] = 1;
}
/// As `play`, but it passes the turn before it adds to the score.
__global__ void play_late(int* turn, int* score, int first, int end) {
  for (int move = first; move < end; move += 2) {
    acquire(turn, move);
    release(turn, move + 1);
    ++*score;
  }
}

bool fixed;
int *a, *b, *spare, *flag, *pinned;
cudaStream_t first, second;

int* zeros() {
  int* made;
  cudaMalloc(&made, kBytes);
  cudaMemset(made, 0, kBytes);
  cudaDeviceSynchronize();
  return made;
}

int result(const int* from) {
  int value = -1;
  cudaDeviceSynchronize();
  cudaMemcpy(&value, from, sizeof value, cudaMemcpyDefault);
  return value;
}

cudaEvent_t recorded(cudaStream_t stream) {
  cudaEvent_t event;
  cudaEventCreate(&event);
  cudaEventRecord(event, stream);
  return event;
}

/// If fixed, the second stream waits for the first.
void join() {
  if (fixed) cudaStreamWaitEvent(second, recorded(first));
}

void write_a(cudaStream_t stream) { put<<<1, kCount, 0, stream>>>(a, 1); }
bool a_to_b(cudaStream_t stream) {
  increment<<<1, kCount, 0, stream>>>(a, b);
  return result(b) == 2;
}

void launch_dependent(cudaStream_t stream, bool programmatic, bool waits) {
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = programmatic;
  const cudaLaunchConfig_t config{1, kCount, 0, stream, &early, 1};
  cudaLaunchKernelEx(&config, dependent, a, b, waits);
}

bool graph(bool programmatic) {
  cudaGraph_t captured;
  cudaGraphExec_t ready;
  cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
  cudaStreamWaitEvent(second, recorded(first));
  write_a(first);
  if (!programmatic) join();
  launch_dependent(programmatic ? first : second, programmatic, fixed);
  cudaStreamWaitEvent(first, recorded(second));
  cudaStreamEndCapture(first, &captured);
  cudaGraphInstantiate(&ready, captured);
  for (int i = 0; i < 2; ++i) cudaGraphLaunch(ready, first);
  return result(b) == 2;
}

bool hand_over(bool data_first, bool has_barrier) {
  produce_block<<<1, kCount, 0, first>>>(a, flag, data_first, has_barrier);
  await<<<1, 1, 0, second>>>(flag);
  return a_to_b(second);
}

// clang-format off
const std::map<std::string, std::function<bool()>> kCases{
    {"read_after_write", [] { write_a(first); join(); return a_to_b(second); }},
    {"write_after_read", [] { increment<<<1, kCount, 0, first>>>(a, b); join(); write_a(second); return result(b) == 1; }},
    {"download", [] {
       write_a(first);
       join();
       cudaMemcpyAsync(pinned, a, kBytes, cudaMemcpyDefault, second);
       return result(pinned) == 1;
     }},
    {"counter_reset", [] {
       cudaMemset(a, 0, sizeof(int));  // It returns at once, and only blocking streams wait for it.
       count<<<1, kCount, 0, fixed ? cudaStreamPerThread : second>>>(a);
       return result(a) == kCount;
     }},
    {"free", [] {
       cudaMallocAsync(&a, kBytes, first);
       write_a(first);
       join();
       return cudaFreeAsync(a, second) == cudaSuccess;
     }},
    {"allocation", [] { cudaMallocAsync(&a, kBytes, first); join(); write_a(second); return a_to_b(second); }},
    {"branches", [] { return graph(false); }},
    {"early_trigger", [] {
       if (fixed) increment<<<1, kCount, 0, first>>>(spare, a);
       if (!fixed) write_a(first);
       launch_dependent(first, true, false);
       return result(b) == 2;
     }},
    {"programmatic_edge", [] { return graph(true); }},
    {"early_event", [] {
       for (int i = 0; i < 100; ++i) count<<<1, 1, 0, first>>>(flag);
       if (fixed) write_a(first);
       const cudaEvent_t event = recorded(first);
       if (!fixed) write_a(first);
       for (int i = 0; i < 100; ++i) count<<<1, 1, 0, first>>>(flag);
       cudaStreamWaitEvent(second, event);
       return a_to_b(second);
     }},
    {"query", [] {
       write_a(first);
       while (cudaStreamQuery(fixed ? first : second) != cudaSuccess) {}
       return a_to_b(second);
     }},
    {"overlap", [] {
       put<<<1, 32, 0, first>>>(a, 1);
       put<<<1, 32, 0, second>>>(a + (fixed ? 32 : 31), 1);
       for (const cudaStream_t stream : {first, second}) count<<<1, 32, 0, stream>>>(b);
       return result(b) == 64;
     }},
    {"consumer_first", [] {
       consume<<<1, 1, 0, second>>>(a, flag, b);
       const bool is_waiting = cudaStreamQuery(second) == cudaErrorNotReady;
       produce<<<1, 1, 0, first>>>(a, flag, fixed);
       return is_waiting && result(b) == 2 && cudaGetLastError() == cudaSuccess;
     }},
    {"flag_kernels", [] {
       if (fixed) write_a(first);
       produce<<<1, 1, 0, first>>>(spare, flag, true);
       if (!fixed) write_a(first);
       await<<<1, 1, 0, second>>>(flag);
       return a_to_b(second);
     }},
    {"flag_before_data", [] { return hand_over(fixed, true); }},
    {"flag_without_barrier", [] { return hand_over(true, fixed); }},
    {"turns", [] {
       play<<<1, 1, 0, first>>>(flag, a, 0, 8);
       (fixed ? play : play_late)<<<1, 1, 0, second>>>(flag, a, 1, 8);
       return result(a) == 8;
     }},
    {"first_stream", [] { return true; }},
    {"unwritten", [] {
       int* source;
       cudaMalloc(&source, kBytes);
       put<<<1, kCount - !fixed>>>(source, 1);
       cudaMemcpy(a, source, kBytes, cudaMemcpyDefault);
       return a_to_b(nullptr);
     }},
    {"no_partner", [] {
       play<<<1, 1, 0, first>>>(flag, a, 0, 40);
       play<<<1, 1, 0, second>>>(flag, a, 1, fixed ? 40 : 20);
       return result(a) == 40;
     }},
    {"no_host", [] {
       play<<<1, 1, 0, first>>>(pinned, a, 1, 4);
       for (int move = 0; move < 4 && fixed; move += 2) {
         std::atomic_thread_fence(std::memory_order_seq_cst);
         *static_cast<volatile int*>(pinned) = move + 1;
         while (*static_cast<volatile int*>(pinned) != move + 2) usleep(100);
       }
       return !fixed || result(a) == 2;
     }},
    {"no_copy", [] {
       int value = 1;
       await<<<1, 1, 0, second>>>(flag);
       cudaMemcpyAsync(a, &value, sizeof value, cudaMemcpyDefault, second);
       value = 7;
       if (!fixed) _exit(0);
       pinned[0] = 1;
       cudaMemcpyAsync(flag, pinned, sizeof value, cudaMemcpyDefault, first);
       return a_to_b(second);
     }},
    {"host_function", [] {
       static std::atomic<int> stage;
       write_a(first);
       cudaLaunchHostFunc(fixed ? first : second, [](void*) { while (stage == 0) usleep(100); stage = 2; }, nullptr);
       
       for (stage = 1; stage != 2;) usleep(100);
       return a_to_b(second);
     }},
};
// clang-format on

int main(int argc, char** argv) {
  fixed = argc > 2;
  for (int** made : {&a, &b, &flag, &spare}) *made = zeros();
  cudaMallocHost(&pinned, kBytes);
  pinned[0] = 0;
  const bool reads_early = argv[1] == std::string("first_stream");
  if (reads_early) increment<<<1, kCount>>>(a, b);
  for (cudaStream_t* made : {&first, &second})
    cudaStreamCreateWithFlags(made, cudaStreamNonBlocking);
  if (reads_early) write_a(fixed ? nullptr : first);
  return kCases.at(argv[1])() ? 0 : 5;
}
