// ./lifetimes CASE [racy]: ways in which a process lives and ends. With `racy`, its kernel races.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <string>
#include <thread>

__global__ void reverse(int* out, bool racy) {
  __shared__ int cells[64];
  cells[threadIdx.x] = threadIdx.x;
  if (!racy) __syncthreads();
  out[blockIdx.x * 64 + threadIdx.x] = cells[63 - threadIdx.x];
}
__global__ void spin(volatile int* flag) {
  while (*flag == 0) {
  }
}
__global__ void endless(volatile int* started, int* count) {
  for (*started = 1; atomicAdd(count, 2) != 1;) {  // tcsim cannot prove that the count stays even.
  }
}

bool racy = false;

int* device_ints(size_t count) {
  int* made = nullptr;
  cudaMalloc(&made, count * sizeof(int));
  return made;
}

void launch() { reverse<<<1, 64>>>(device_ints(64), racy); }

/// Returns the exit status of a child that runs `body` and then calls exit.
template <class Body>
int in_child(Body body) {
  if (fork() == 0) exit(body());
  int status = 0;
  wait(&status);
  return WEXITSTATUS(status);
}

/// A child ends by `end` in the middle of a launch, and its parent takes no notice.
void abandon_launch(void (*end)()) {
  in_child([&] {
    auto* started = static_cast<volatile int*>(
        mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    cudaHostRegister(const_cast<int*>(started), 4096, 0);
    std::thread([=] {
      while (*started == 0) usleep(1000);
      end();
    }).detach();
    int* count = device_ints(1);
    cudaMemset(count, 0, sizeof(int));
    endless<<<1, 1>>>(started, count);
    return cudaDeviceSynchronize();
  });
  launch();
}

int fork_while_busy() {
  std::atomic<bool> done = false;
  int* out = device_ints(64 * 64);
  std::thread busy([&] {
    do reverse<<<64, 64>>>(out, racy);
    while (!done);
  });
  for (int i = 0; i < 5; ++i) usleep(5000), in_child([] { return 0; });
  done = true;
  busy.join();
  return 0;
}

int fork_while_spinning() {
  int* flag = nullptr;
  cudaMallocHost(&flag, sizeof(int));
  *flag = 0;
  spin<<<1, 1>>>(flag);
  in_child([] { return 0; });
  *static_cast<volatile int*>(flag) = 1;
  launch();
  return cudaDeviceSynchronize();
}

int main(int argc, char** argv) {
  const std::string name = argv[1];
  racy = argc > 2;
  if (name == "plain") launch();
  if (name == "_exit") launch(), _exit(0);
  if (name == "exec") launch(), execlp("true", "true", nullptr);
  if (name == "terminated") in_child([] { return launch(), raise(SIGTERM); });
  if (name == "closefrom") closefrom(3), launch();
  if (name == "clearenv") clearenv(), launch();
  if (name == "setuid" && (getuid() != 0 || setuid(65534) == 0)) launch();
  if (name == "descriptors") {
    launch();
    const rlimit none{0, 0};
    setrlimit(RLIMIT_NOFILE, &none);
    launch();
  }
  if (name == "full_disk") {
    const rlimit none{0, 0};
    setrlimit(RLIMIT_FSIZE, &none);
    launch();
  }
  if (name == "daemon" && fork() == 0) setsid(), usleep(300000), launch();
  if (name == "fork_before") in_child([] { return launch(), 0; });
  if (name == "fork_after") {
    launch();
    return in_child([] { return cudaFree(nullptr); }) != cudaErrorInitializationError;
  }
  if (name == "fork_busy") return fork_while_busy();
  if (name == "fork_spin") return fork_while_spinning();

  if (name == "killed_in_launch") abandon_launch([] { raise(SIGKILL); });
  if (name == "_exit_in_launch") abandon_launch([] { _exit(0); });
  if (name == "exec_in_launch") abandon_launch([] { execlp("true", "true", nullptr); });
  if (name == "no_memory") {
    launch();
    int* out = device_ints(size_t{64} << 20);
    const rlimit none{0, 0};
    setrlimit(RLIMIT_AS, &none);
    reverse<<<1 << 20, 64>>>(out, racy);
  }
  if (name == "lingers") {
    launch();
    if (fork() == 0) setsid(), printf("%d\n", getpid()), fflush(stdout), pause();
    if (argc > 2) pause();
  }
}
