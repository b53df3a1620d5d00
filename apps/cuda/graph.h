// CUDA graphs, whether captured from a stream or built node by node.
#pragma once

#include "apps/cuda/handles.h"
#include "apps/cuda/work.h"

namespace tcsim::cuda {

struct Node;

/// A cudaGraphEdgeData.
struct EdgeKind {
  u8 from_port = 0;
  u8 to_port = 0;
  bool programmatic = false;
  std::array<u8, 5> reserved{};
};

struct Edge {
  Node* from;
  EdgeKind kind{};
};

struct Node : Registered<Node> {
  Node(Graph& owner, Work task) : graph(owner), work(std::move(task)) {}

  /// The node's cudaGraphNodeType.
  int type() const;

  Graph& graph;
  Work work;
  std::vector<Edge> dependencies;
  bool enabled = true;
  std::vector<void*>
      arguments;  ///< Pointers into a kernel's parameters, made when the program asks.
};

/// Calls the program's destructor when neither the program nor a graph refers to it.
struct UserObject : Registered<UserObject>, std::enable_shared_from_this<UserObject> {
  explicit UserObject(HostCall call) : destructor(call) {}
  ~UserObject() { destructor.function(destructor.data); }

  HostCall destructor;
};

class UserObjects {
 public:
  void retain(UserObject& object, u64 count) { counts_[object.shared_from_this()] += count; }
  void release(UserObject& object, u64 count);

 private:
  std::map<std::shared_ptr<UserObject>, u64> counts_;
};

/// Why a graph cannot update another, as cudaGraphExecUpdateResult numbers it.
enum class UpdateResult { success, topology_changed = 2, type_changed = 3 };

class Graph : public Registered<Graph> {
 public:
  Node& add(Work work, std::span<const Edge> dependencies);
  void connect(const Edge& edge, Node& to);
  void disconnect(const Node& from, Node& to);
  void remove(const Node& node);

  /// Fills an empty graph. Child graphs are copied too.
  void copy_from(const Graph& original);
  /// The copy that `copy_from` made of `original`.
  Node& copy_of(const Node& original) const;
  /// Takes the work of a graph that has the same shape.
  UpdateResult update_from(const Graph& other);

  /// The nodes, in the order in which they were added.
  const std::vector<std::unique_ptr<Node>>& nodes() const { return nodes_; }
  /// The nodes in topological order. Throws if the graph has a cycle.
  std::vector<const Node*> sorted() const;

  UserObjects user_objects;

 private:
  std::unordered_map<const Node*, std::size_t> positions() const;

  std::vector<std::unique_ptr<Node>> nodes_;
  std::unordered_map<u64, Node*> copies_;  ///< By the serial number of the original.
};

/// A child graph with a copy of `graph`.
ChildGraph child_of(const Graph& graph);

struct Executable {
  Graph graph;
  u64 flags = 0;
  StreamClock last_launch{};  ///< Each launch of an executable graph waits for the previous one.
};

}  // namespace tcsim::cuda
