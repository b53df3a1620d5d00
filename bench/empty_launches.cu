// Launches an empty kernel as many times as the first argument says.
#include <cstdlib>

__global__ void nothing() {}

int main(int /*argc*/, char** argv) {
  for (int count = std::atoi(argv[1]); count > 0; --count) nothing<<<4, 128>>>();
  return cudaDeviceSynchronize();
}
