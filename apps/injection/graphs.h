// Runs a CUDA graph one kernel at a time.
//
// A running graph cannot be stopped. So each graph is copied when it is instantiated, an empty
// graph is launched in its place, and the copy is then launched in parts, by enabling its nodes.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "apps/injection/libraries.h"

namespace tcsim::injection {

class SteppedGraph {
 public:
  struct Node {
    Handle handle;
    bool is_kernel;
  };

  /// Throws UnsupportedError if the graph has a kind of node that cannot be disabled.
  explicit SteppedGraph(Handle graph);

  /// Each comes after those that it depends on.
  const std::vector<Node>& nodes() const { return nodes_; }
  /// Adds a node, which must be the next in order, to those that `run_queued` runs.
  void queue(const Node& node) { queued_.push_back(node.handle); }
  /// Starts the queued nodes, and does not wait for them.
  Result run_queued();

 private:
  using Owner = std::unique_ptr<void, void (*)(Handle)>;

  void sort_nodes();

  Owner copy_;
  Owner executable_;
  std::vector<Node> nodes_;
  std::vector<Handle> queued_;
};

class Graphs {
 public:
  /// Keeps the copies up to date, from a driver call that has succeeded.
  void note(const DriverCall& call);
  /// Before a cuGraphLaunch: makes it launch the empty graph, and returns the copy to run after it.
  /// Returns null, and changes nothing, if the graph has no copy.
  std::shared_ptr<SteppedGraph> intercept(const DriverCall& call);
  /// Whether the driver has really launched the empty graph. Ask once the launch has completed.
  bool has_intercepted() { return std::exchange(is_possible_, has_run_) && has_run_; }

 private:
  std::map<Handle, std::shared_ptr<SteppedGraph>> copies_;  ///< By the program's executable graph.
  Handle empty_ = nullptr;
  std::atomic<bool> has_run_ = false;
  bool is_possible_ = true;
};

}  // namespace tcsim::injection
