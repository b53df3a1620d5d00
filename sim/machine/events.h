// One stream of everything that orders or touches memory. It costs one test when no one listens.
#pragma once

#include <memory>
#include <span>

#include "sim/program/program.h"

namespace tcsim::sim {

class Cluster;

/// Some lanes of a warp at an instruction.
struct Actor {
  const Warp* warp = nullptr;
  const Op* op = nullptr;
  LaneMask lanes = 0;
};

enum class AccessKind : u8 { read, write, atomic };
enum class Proxy : u8 { generic, async };
enum class Ordering : u8 { weak, relaxed, acquire, release, acquire_release };

/// Bytes at a generic address.
struct Range {
  u64 address = 0;
  u64 bytes = 0;
  int lane = 0;
};

struct AccessEvent {
  Actor actor;
  AccessKind kind = AccessKind::read;
  Ordering ordering = Ordering::weak;
  Proxy proxy = Proxy::generic;
  u64 async_id = 0;  ///< The async operation that makes the access, or 0.
  std::span<const Range> ranges;
};

enum class SyncKind : u8 {
  warp_barrier,
  barrier_arrive,  ///< The object is the barrier's number, and the phase its generation.
  barrier_pass,
  cluster_arrive,
  cluster_pass,
  fence,
  proxy_fence,
};

struct SyncEvent {
  Actor actor;
  SyncKind kind = SyncKind::fence;
  u64 object = 0;
  u64 phase = 0;
};

enum class AsyncStage : u8 { issued, sources_read, completed };

struct AsyncEvent {
  Actor actor;
  u64 id = 0;
  AsyncStage stage = AsyncStage::issued;
};

/// Hears one cluster, on the thread that runs it.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual void on_access(const AccessEvent& event) = 0;
  virtual void on_sync(const SyncEvent& event) = 0;
  virtual void on_async(const AsyncEvent& event) = 0;
};

using ListenerFactory = std::function<std::unique_ptr<Listener>(Cluster&)>;

}  // namespace tcsim::sim
