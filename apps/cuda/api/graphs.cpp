// Graphs as a whole: their edges, copies, launches and user objects.
#include "apps/cuda/api/entry.h"
#include "apps/cuda/api/parameters.h"

namespace tcsim::cuda {
namespace {

/// An edge and the node that it leads to.
struct Link {
  Node* from;
  Node* to;
  EdgeKind kind{};
};

/// Writes up to `*count` links to the arrays that are not null. If all are null, it only counts.
void give_links(const std::vector<Link>& links, Node** from, Node** to, EdgeKind* kinds,
                u64* count) {
  require(count != nullptr);
  const bool only_count = from == nullptr && to == nullptr;
  for (u64 i = 0; i < *count && !only_count; ++i) {
    const Link link = i < links.size() ? links[i] : Link{};
    if (from != nullptr) from[i] = link.from;
    if (to != nullptr) to[i] = link.to;
    if (kinds != nullptr) kinds[i] = link.kind;
  }
  *count = only_count ? links.size() : std::min<u64>(*count, links.size());
}

/// All the links of a graph, or only the links that start at one node.
std::vector<Link> links_of(const Graph& graph, const Node* from = nullptr) {
  std::vector<Link> links;
  for (const auto& node : graph.nodes()) {
    for (const Edge& edge : node->dependencies) {
      if (from == nullptr || edge.from == from) links.push_back({edge.from, node.get(), edge.kind});
    }
  }
  return links;
}

Status list_nodes(const void* graph, Node** nodes, u64* count, bool only_roots) {
  return driver([&](Context&) {
    std::vector<Link> found;
    for (const auto& node : Graph::from(graph).nodes()) {
      if (!only_roots || node->dependencies.empty()) found.push_back({node.get(), nullptr});
    }
    give_links(found, nodes, nullptr, nullptr, count);
  });
}

struct InstantiateParameters {
  u64 flags;
  void* upload_stream;
  Node* failed_node;
  int result;
};

struct UpdateInfo {
  UpdateResult result;
  Node* failed_node;
  Node* failed_dependency;
};

}  // namespace

std::vector<Edge> edges_from(const void* const* nodes, const EdgeKind* kinds, u64 count) {
  require(nodes != nullptr || count == 0);
  std::vector<Edge> edges;
  for (u64 i = 0; i < count; ++i)
    edges.push_back({&Node::from(nodes[i]), kinds != nullptr ? kinds[i] : EdgeKind{}});
  return edges;
}

extern "C" {

Status cuGraphCreate(Graph** graph, unsigned flags) {
  return driver([&](Context& context) {
    require(flags == 0);
    give(graph, context.streams.graphs.create());
  });
}
Status cuGraphDestroy(void* graph) {
  return driver([&](Context& context) {
    require(!context.streams.is_captured_into(Graph::from(graph)), Status::illegal_state);
    context.streams.graphs.destroy(graph);
  });
}
Status cuGraphClone(Graph** clone, void* graph) {
  return driver([&](Context& context) {
    const Graph& original = Graph::from(graph);
    give(clone, context.streams.graphs.create());
    (*clone)->copy_from(original);
  });
}
Status cuGraphNodeFindInClone(Node** found, void* node, void* clone) {
  return driver([&](Context&) { give(found, &Graph::from(clone).copy_of(Node::from(node))); });
}
Status cuGraphDestroyNode(void* handle) {
  return driver([&](Context& context) {
    const Node& node = Node::from(handle);
    require(!context.streams.is_captured_into(node.graph), Status::illegal_state);
    node.graph.remove(node);
  });
}
Status cuGraphNodeGetType(void* node, int* type) {
  return driver([&](Context&) { give(type, Node::from(node).type()); });
}
Status cuGraphGetNodes(void* graph, Node** nodes, u64* count) {
  return list_nodes(graph, nodes, count, false);
}
Status cuGraphGetRootNodes(void* graph, Node** nodes, u64* count) {
  return list_nodes(graph, nodes, count, true);
}

Status cuGraphGetEdges_v2(void* graph, Node** from, Node** to, EdgeKind* kinds, u64* count) {
  return driver(
      [&](Context&) { give_links(links_of(Graph::from(graph)), from, to, kinds, count); });
}
Status cuGraphNodeGetDependencies_v2(void* node, Node** nodes, EdgeKind* kinds, u64* count) {
  return driver([&](Context&) {
    std::vector<Link> links;
    for (const Edge& edge : Node::from(node).dependencies)
      links.push_back({edge.from, nullptr, edge.kind});
    give_links(links, nodes, nullptr, kinds, count);
  });
}
Status cuGraphNodeGetDependentNodes_v2(void* handle, Node** nodes, EdgeKind* kinds, u64* count) {
  return driver([&](Context&) {
    const Node& node = Node::from(handle);
    give_links(links_of(node.graph, &node), nullptr, nodes, kinds, count);
  });
}
Status cuGraphAddDependencies_v2(void* graph, const void* const* from, const void* const* to,
                                 const EdgeKind* kinds, u64 count) {
  return driver([&](Context&) {
    require(to != nullptr || count == 0);
    for (const Edge& edge : edges_from(from, kinds, count))
      Graph::from(graph).connect(edge, Node::from(*to++));
  });
}
Status cuGraphRemoveDependencies_v2(void* graph, const void* const* from, const void* const* to,
                                    const EdgeKind* kinds, u64 count) {
  return driver([&](Context&) {
    require(to != nullptr || count == 0);
    for (const Edge& edge : edges_from(from, kinds, count))
      Graph::from(graph).disconnect(*edge.from, Node::from(*to++));
  });
}

// The older entry points, which take no cudaGraphEdgeData.
Status cuGraphGetEdges(void* graph, Node** from, Node** to, u64* count) {
  return cuGraphGetEdges_v2(graph, from, to, nullptr, count);
}
Status cuGraphNodeGetDependencies(void* node, Node** nodes, u64* count) {
  return cuGraphNodeGetDependencies_v2(node, nodes, nullptr, count);
}
Status cuGraphNodeGetDependentNodes(void* node, Node** nodes, u64* count) {
  return cuGraphNodeGetDependentNodes_v2(node, nodes, nullptr, count);
}
Status cuGraphAddDependencies(void* graph, const void* const* from, const void* const* to,
                              u64 count) {
  return cuGraphAddDependencies_v2(graph, from, to, nullptr, count);
}
Status cuGraphRemoveDependencies(void* graph, const void* const* from, const void* const* to,
                                 u64 count) {
  return cuGraphRemoveDependencies_v2(graph, from, to, nullptr, count);
}

Status cuGraphInstantiateWithFlags(Executable** executable, void* graph, u64 flags) {
  return driver([&](Context& context) {
    const Graph& original = Graph::from(graph);
    original.sorted();
    give(executable, context.streams.executables.create());
    (*executable)->graph.copy_from(original);
    (*executable)->flags = flags;
  });
}
Status cuGraphInstantiate_v2(Executable** executable, void* graph) {
  return cuGraphInstantiateWithFlags(executable, graph, 0);
}
Status cuGraphInstantiateWithParams(Executable** executable, void* graph,
                                    InstantiateParameters* parameters) {
  if (parameters == nullptr) return Status::invalid_value;
  const Status status = cuGraphInstantiateWithFlags(executable, graph, parameters->flags);
  parameters->failed_node = nullptr;
  parameters->result = status == Status::success ? 0 : 1;
  return status;
}
Status cuGraphExecGetFlags(void* executable, u64* flags) {
  return driver(
      [&](Context& context) { give(flags, context.streams.executables[executable].flags); });
}
Status cuGraphExecUpdate_v2(void* executable, void* graph, UpdateInfo* info) {
  return driver([&](Context& context) {
    require(info != nullptr);
    *info = {context.streams.executables[executable].graph.update_from(Graph::from(graph)), nullptr,
             nullptr};
    require(info->result == UpdateResult::success, Status::update_failed);
  });
}
Status cuGraphNodeSetEnabled(void* executable, void* node, unsigned enabled) {
  return driver([&](Context& context) {
    context.streams.executables[executable].graph.copy_of(Node::from(node)).enabled = enabled != 0;
  });
}
Status cuGraphNodeGetEnabled(void* executable, void* node, unsigned* enabled) {
  return driver([&](Context& context) {
    give(enabled, context.streams.executables[executable].graph.copy_of(Node::from(node)).enabled);
  });
}
Status cuGraphUpload() { return nothing(); }
Status cuGraphLaunch(void* executable, void* stream) {
  return driver([&](Context& context) {
    context.streams.launch(stream, context.streams.executables[executable]);
  });
}
Status cuGraphExecDestroy(void* executable) {
  return driver([&](Context& context) { context.streams.executables.destroy(executable); });
}

Status cuUserObjectCreate(UserObject** handle, void* data, void (*destroy)(void*), unsigned count) {
  return driver([&](Context& context) {
    require(handle != nullptr && destroy != nullptr && count != 0);
    const auto object = std::make_shared<UserObject>(HostCall{destroy, data});
    context.user_objects.retain(*object, count);
    *handle = object.get();
  });
}
Status cuUserObjectRetain(void* object, unsigned count) {
  return driver(
      [&](Context& context) { context.user_objects.retain(UserObject::from(object), count); });
}
Status cuUserObjectRelease(void* object, unsigned count) {
  return driver(
      [&](Context& context) { context.user_objects.release(UserObject::from(object), count); });
}
Status cuGraphRetainUserObject(void* graph, void* object, unsigned count, unsigned move) {
  return driver([&](Context& context) {
    Graph::from(graph).user_objects.retain(UserObject::from(object), count);
    if (move != 0) context.user_objects.release(UserObject::from(object), count);
  });
}
Status cuGraphReleaseUserObject(void* graph, void* object, unsigned count) {
  return driver(
      [&](Context&) { Graph::from(graph).user_objects.release(UserObject::from(object), count); });
}

}  // extern "C"
}  // namespace tcsim::cuda
