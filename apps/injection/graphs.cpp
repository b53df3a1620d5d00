#include "apps/injection/graphs.h"

namespace tcsim::injection {
namespace {

constexpr int kKernelNode = 0;
constexpr int kMemsetNode = 2;  // The kinds up to this one can be disabled.
constexpr int kEmptyNode = 5;

Handle instantiate(Handle graph) {
  Handle executable = nullptr;
  require_success(call_driver("cuGraphInstantiateWithFlags", &executable, graph, u64{0}));
  return executable;
}

}  // namespace

SteppedGraph::SteppedGraph(Handle graph)
    : copy_(nullptr, [](Handle copy) { call_driver("cuGraphDestroy", copy); }),
      executable_(nullptr, [](Handle copy) { call_driver("cuGraphExecDestroy", copy); }) {
  Handle copy = nullptr;
  require_success(call_driver("cuGraphClone", &copy, graph));
  copy_.reset(copy);
  sort_nodes();
  executable_.reset(instantiate(copy));
  for (const Node& node : nodes_)
    require_success(call_driver("cuGraphNodeSetEnabled", executable_.get(), node.handle, 0U));
}

void SteppedGraph::sort_nodes() {
  Handle* const none = nullptr;
  std::size_t count = 0;
  require_success(call_driver("cuGraphGetNodes", copy_.get(), none, &count));
  std::vector<Handle> ready(count);
  require_success(call_driver("cuGraphGetNodes", copy_.get(), ready.data(), &count));
  require_success(call_driver("cuGraphGetEdges_v2", copy_.get(), none, none, none, &count));
  std::vector<Handle> from(count);
  std::vector<Handle> to(count);
  std::vector<u64> kinds(count);
  if (count != 0) {
    require_success(call_driver("cuGraphGetEdges_v2", copy_.get(), from.data(), to.data(),
                                kinds.data(), &count));
  }
  std::map<Handle, std::vector<Handle>> successors;
  std::map<Handle, int> awaited;
  for (std::size_t i = 0; i < count; ++i) {
    successors[from[i]].push_back(to[i]);
    ++awaited[to[i]];
  }
  std::erase_if(ready, [&](Handle node) { return awaited.contains(node); });
  for (std::size_t i = 0; i < ready.size(); ++i) {
    Handle node = ready[i];
    int kind = 0;
    require_success(call_driver("cuGraphNodeGetType", node, &kind));
    if (kind > kMemsetNode && kind != kEmptyNode)
      unsupported("a graph has a node of kind {}", kind);
    if (kind != kEmptyNode) nodes_.push_back({node, kind == kKernelNode});
    for (Handle next : successors[node]) {
      if (--awaited[next] == 0) ready.push_back(next);
    }
  }
}

Result SteppedGraph::run_queued() {
  const auto enable = [&](unsigned is_enabled) {
    for (Handle node : queued_)
      call_driver("cuGraphNodeSetEnabled", executable_.get(), node, is_enabled);
  };
  if (queued_.empty()) return gpu::cuda::kSuccess;
  enable(1);
  const Result result = call_driver("cuGraphLaunch", executable_.get(), Handle{});
  enable(0);
  queued_.clear();
  return result;
}

void Graphs::note(const DriverCall& call) {
  const std::string_view name = call.name();
  const bool is_new = name.starts_with("cuGraphInstantiate");
  const bool changes = name.starts_with("cuGraphExec") && !name.ends_with("GetFlags");
  if (!is_new && !changes && name != "cuGraphNodeSetEnabled") return;
  Handle executable = is_new ? *call.argument<Handle*>(0) : call.argument<Handle>(0);
  copies_.erase(executable);
  if (is_new || name == "cuGraphExecUpdate")
    copies_.emplace(executable, std::make_shared<SteppedGraph>(call.argument<Handle>(1)));
}

std::shared_ptr<SteppedGraph> Graphs::intercept(const DriverCall& call) {
  const auto found = copies_.find(call.argument<Handle>(0));
  if (found == copies_.end() || !is_possible_) return nullptr;
  if (empty_ == nullptr) {
    struct {
      void (*function)(void*);
      void* data;
    } const marker{[](void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; }, &has_run_};
    Handle graph = nullptr;
    Handle node = nullptr;
    if (call_driver("cuGraphCreate", &graph, 0U) != 0 ||
        call_driver("cuGraphAddHostNode", &node, graph, Handle{}, std::size_t{0}, &marker) != 0)
      return nullptr;
    empty_ = instantiate(graph);
  }
  *static_cast<Handle*>(const_cast<void*>(call.arguments)) = empty_;
  return found->second;
}

}  // namespace tcsim::injection
