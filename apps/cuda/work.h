// What a stream or a graph's node can be given to do.
#pragma once

#include <functional>
#include <variant>

#include "apps/cuda/accesses.h"
#include "sim/check/stream_clock.h"
#include "sim/machine/grid.h"

namespace tcsim::cuda {

class Graph;

using sim::Frontier;
using sim::StreamClock;

struct Order : sim::WorkOrder {
  std::string stream;  ///< Such as "stream 2".
};

struct LaunchRequest {
  Dim3 grid{};
  Dim3 block{};
  u64 shared_bytes = 0;
  const void* stream = nullptr;
  std::optional<Dim3> cluster{};
  bool cooperative = false;
  std::optional<Dim3> preferred_cluster{};
  bool programmatic = false;    ///< Whether the kernel may start before the previous one has ended.
  bool returns_status = true;   ///< False for <<<...>>>, whose stub drops the status.
  const void* event = nullptr;  ///< Recorded when the kernel lets its dependents start.
  int shared_mode = 0;          ///< A CUsharedMemoryMode, or 0 for the kernel's own.
};

/// A launch that has been accepted.
struct KernelCall {
  const void* function = nullptr;
  LaunchRequest request;
  sim::Geometry geometry;
  std::vector<std::byte> parameters;
};

/// Laid out as cudaHostNodeParams is.
struct HostCall {
  void (*function)(void* data);
  void* data;
};

/// What a library would launch kernels for, done on the host.
struct Task {
  std::string name;
  std::function<void(Accesses&)> run;
};

struct ChildGraph {
  std::shared_ptr<Graph> graph;
};
struct EventWait {
  const void* event;
};
struct EventRecord {
  const void* event;
};
/// A graph's own allocation comes into use.
struct Allocate {
  std::shared_ptr<GraphAllocation> allocation;
};
struct Free {
  u64 address;
};
struct Nothing {};

using Work = std::variant<KernelCall, Copy, Fill, HostCall, ChildGraph, Nothing, EventWait,
                          EventRecord, Allocate, Free, Task>;

/// How the queue has a piece of work run.
struct Turn {
  std::function<bool(bool has_progressed)> make_way{};  ///< For a kernel, as in sim::LaunchOrder.
  bool takes_turns = false;                             ///< Whether other work runs within that.
  bool may_signal = false;                              ///< Whether a kernel is waiting meanwhile.
  bool holds_up_caller = false;  ///< Whether it runs within the call that submitted it.
};

/// What messages call the work, such as "the kernel gemm" or "a copy".
std::string name_of(const Work& work);

/// Whether `work` is a kernel that lets a programmatic dependent start early. The PTX ISA asks the
/// dependent for griddepcontrol.wait only then.
bool launches_dependents(const Work& work);

/// Does any work that touches memory, and checks it against the work that is concurrent with it.
void perform(const Work& work, const Order& order, const Turn& turn);

}  // namespace tcsim::cuda
