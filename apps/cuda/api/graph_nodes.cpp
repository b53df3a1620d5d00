// Each kind of node can be added, read, changed, and changed in an executable graph.
#include "apps/cuda/api/entry.h"
#include "apps/cuda/api/parameters.h"

namespace tcsim::cuda {
namespace {

using Nodes = const void* const*;

struct KernelNode {
  const void* function;
  Dim3 grid, block;
  u32 shared_bytes;
  void** arguments;
  void** extra;
};

/// The driver's _v2 parameters may name a CUkernel in place of a CUfunction.
struct DriverKernelNode : KernelNode {
  const void* kernel;
  void* context;
};

struct FillNode {
  u64 address, pitch;
  u32 value, element_bytes;
  u64 width, height;
};

struct AllocationNode {
  std::array<u64, 11> pool_properties;
  void* access;
  u64 access_count, bytes, address;
};

/// A cudaGraphNodeParams. CUgraphNodeParams differs only for kernels and copies.
struct AnyNode {
  int type;
  std::array<int, 3> reserved;
  std::array<u64, 29> parameters;
};

template <class T>
T& given(T* parameters) {
  if (parameters == nullptr) throw Status::invalid_value;
  return *parameters;
}

KernelCall call_of(Context& context, const KernelNode& node, LaunchRequest request = {}) {
  request.grid = node.grid;
  request.block = node.block;
  request.shared_bytes = node.shared_bytes;
  request.returns_status = true;
  return accept_launch(context, node.function, request, arguments_of(node.arguments, node.extra));
}

KernelNode plain_form(const KernelNode* node) { return given(node); }
KernelNode plain_form(const DriverKernelNode* node) {
  KernelNode plain = given(node);  // NOLINT(cppcoreguidelines-slicing)
  if (plain.function == nullptr) plain.function = node->kernel;
  return plain;
}

/// Makes a node's work from the program's parameters. `old` is the work that it replaces, if any.
using Maker = std::function<Work(Context&, const Work* old)>;

/// A kernel node that gets new parameters keeps its launch attributes.
template <class Parameters>
Maker kernel_work(const Parameters* node) {
  return [=](Context& context, const Work* old) {
    const auto* call = std::get_if<KernelCall>(old);
    return call_of(context, plain_form(node), call != nullptr ? call->request : LaunchRequest{});
  };
}
template <class Parameters>
Maker copy_work(const Parameters* job) {
  return [=](Context& context, const Work*) { return context.memory.check(copy_of(job)); };
}
Maker copy_work(u64 to, u64 from, u64 bytes, int direction) {
  return [=](Context& context, const Work*) {
    return context.memory.check(Copy{{to}, {from}, bytes, 1, direction});
  };
}
Maker to_symbol_work(const void* symbol, u64 from, u64 bytes, u64 offset, int direction) {
  return [=](Context& context, const Work*) {
    return context.memory.check(copy_to_symbol(context, symbol, from, bytes, offset, direction));
  };
}
Maker from_symbol_work(u64 to, const void* symbol, u64 bytes, u64 offset, int direction) {
  return [=](Context& context, const Work*) {
    return context.memory.check(copy_from_symbol(context, to, symbol, bytes, offset, direction));
  };
}
Maker fill_work(const FillNode* parameters) {
  return [=](Context& context, const Work*) {
    const FillNode& node = given(parameters);
    return context.memory.check(
        Fill{{node.address, node.pitch}, node.width, node.height, node.value, node.element_bytes});
  };
}
Maker host_work(const HostCall* call) {
  return [=](Context&, const Work*) {
    require(given(call).function != nullptr);
    return *call;
  };
}
Maker child_work(const void* graph) {
  return [=](Context&, const Work*) { return child_of(Graph::from(graph)); };
}
template <class Use>
Maker event_work(const void* event) {
  return [=](Context& context, const Work*) { return Use{&context.streams.events[event]}; };
}
Maker empty_work() {
  return [](Context&, const Work*) { return Nothing{}; };
}
Maker allocation_work(AllocationNode* node) {
  return [=](Context& context, const Work*) {
    Allocate work{std::make_shared<GraphAllocation>(context.memory, given(node).bytes)};
    node->address = work.allocation->address;
    return work;
  };
}
Maker free_work(u64 address) {
  return [=](Context& context, const Work*) {
    require(context.memory.belongs_to_a_graph(address));
    return Free{address};
  };
}

template <class KernelParameters, class CopyParameters>
Maker any_work(AnyNode* node) {
  return [=](Context& context, const Work* old) {
    u64* words = given(node).parameters.data();
    const auto* handle = std::bit_cast<const void*>(words[0]);
    const std::map<int, Maker> makers{
        {0, kernel_work(reinterpret_cast<KernelParameters*>(words))},
        {1, copy_work(reinterpret_cast<CopyParameters*>(words + 2))},
        {2, fill_work(reinterpret_cast<FillNode*>(words))},
        {3, host_work(reinterpret_cast<HostCall*>(words))},
        {4, child_work(handle)},
        {5, empty_work()},
        {6, event_work<EventWait>(handle)},
        {7, event_work<EventRecord>(handle)},
        {10, allocation_work(reinterpret_cast<AllocationNode*>(words))},
        {11, free_work(words[0])}};
    if (!makers.contains(node->type))
      unsupported(
          "graph nodes of type {}, such as conditional ones and semaphores, are not supported",
          node->type);
    return makers.at(node->type)(context, old);
  };
}

Status add_node(Node** node, void* graph, Nodes after, u64 count, const Maker& make,
                const EdgeKind* kinds = nullptr) {
  return driver([&](Context& context) {
    given(node) = &Graph::from(graph).add(make(context, nullptr), edges_from(after, kinds, count));
  });
}

/// Changes the node's copy in `executable`, or the node itself if `executable` is null.
Status set_node(void* executable, void* handle, const Maker& make) {
  return driver([&](Context& context) {
    Node& original = Node::from(handle);
    Node& node = executable == nullptr
                     ? original
                     : context.streams.executables[executable].graph.copy_of(original);
    Work work = make(context, &node.work);
    require(work.index() == node.work.index());
    node.work = std::move(work);
  });
}

template <class Kind>
Kind& work_in(const void* node) {
  return given(std::get_if<Kind>(&Node::from(node).work));
}

}  // namespace

extern "C" {

Status cuGraphAddKernelNode(Node** node, void* graph, Nodes after, u64 count,
                            const KernelNode* parameters) {
  return add_node(node, graph, after, count, kernel_work(parameters));
}
Status cuGraphAddKernelNode_v2(Node** node, void* graph, Nodes after, u64 count,
                               const DriverKernelNode* parameters) {
  return add_node(node, graph, after, count, kernel_work(parameters));
}
Status cuGraphKernelNodeSetParams(void* node, const KernelNode* parameters) {
  return set_node(nullptr, node, kernel_work(parameters));
}
Status cuGraphKernelNodeSetParams_v2(void* node, const DriverKernelNode* parameters) {
  return set_node(nullptr, node, kernel_work(parameters));
}
Status cuGraphExecKernelNodeSetParams(void* executable, void* node, const KernelNode* parameters) {
  return set_node(executable, node, kernel_work(parameters));
}
Status cuGraphExecKernelNodeSetParams_v2(void* executable, void* node,
                                         const DriverKernelNode* parameters) {
  return set_node(executable, node, kernel_work(parameters));
}
Status cuGraphKernelNodeGetParams(void* node, KernelNode* parameters) {
  return driver([&](Context& context) {
    auto& [function, request, geometry, block] = work_in<KernelCall>(node);
    std::vector<void*>& arguments = Node::from(node).arguments;
    arguments.clear();
    for (const auto& parameter : context.kernel(function).program().parameters)
      arguments.push_back(block.data() + parameter.offset);
    given(parameters) = {function,         request.grid,
                         request.block,    geometry.dynamic_shared_bytes,
                         arguments.data(), nullptr};
  });
}
Status cuGraphKernelNodeGetParams_v2(void* node, DriverKernelNode* parameters) {
  if (parameters != nullptr) *parameters = {{}, nullptr, &Context::get()};
  return cuGraphKernelNodeGetParams(node, parameters);
}
Status cuGraphKernelNodeGetAttribute(void* node, int id, AttributeValue* value) {
  return driver(
      [&](Context&) { give(value, launch_attribute(work_in<KernelCall>(node).request, id)); });
}
Status cuGraphKernelNodeSetAttribute(void* node, int id, const AttributeValue* value) {
  return driver([&](Context& context) {
    auto& call = work_in<KernelCall>(node);
    LaunchRequest request = call.request;
    set_launch_attribute(request, id, given(value));
    call = accept_launch(context, call.function, request, {nullptr, call.parameters});
  });
}

Status cuGraphAddMemcpyNode(Node** node, void* graph, Nodes after, u64 count,
                            const DriverVolumeCopy* job) {
  return add_node(node, graph, after, count, copy_work(job));
}
Status cuGraphMemcpyNodeSetParams(void* node, const DriverVolumeCopy* job) {
  return set_node(nullptr, node, copy_work(job));
}
Status cuGraphExecMemcpyNodeSetParams(void* executable, void* node, const DriverVolumeCopy* job) {
  return set_node(executable, node, copy_work(job));
}
Status cuGraphMemcpyNodeGetParams(void* node, DriverVolumeCopy* job) {
  return driver([&](Context&) {
    const auto side = [](const Rows& rows) {
      constexpr int kUnified = 4;
      return DriverVolumeCopy::Side{rows.origin,        0,       kUnified, 0,
                                    rows.address,       nullptr, nullptr,  rows.pitch,
                                    rows.rows_per_slice};
    };
    const Copy& copy = work_in<Copy>(node);
    given(job) = {side(copy.from), side(copy.to), copy.width, copy.height, copy.depth};
  });
}
Status cudaGraphAddMemcpyNode(Node** node, void* graph, Nodes after, u64 count,
                              const VolumeCopy* job) {
  return RuntimeCall().keep(add_node(node, graph, after, count, copy_work(job)));
}
Status cudaGraphExecMemcpyNodeSetParams(void* executable, void* node, const VolumeCopy* job) {
  return RuntimeCall().keep(set_node(executable, node, copy_work(job)));
}
Status cudaGraphMemcpyNodeSetParams(void* node, const VolumeCopy* job) {
  return cudaGraphExecMemcpyNodeSetParams(nullptr, node, job);
}
Status cudaGraphMemcpyNodeGetParams(void* node, VolumeCopy* job) {
  return runtime([&](Context&) {
    const Copy& copy = work_in<Copy>(node);
    const auto side = [&](const Rows& rows) {
      return VolumeCopy::Side{nullptr,    rows.origin, rows.address,
                              rows.pitch, copy.width,  rows.rows_per_slice};
    };
    given(job) = {side(copy.from), side(copy.to), copy.width,
                  copy.height,     copy.depth,    copy.direction};
  });
}

Status cudaGraphAddMemcpyNode1D(Node** node, void* graph, Nodes after, u64 count, u64 to, u64 from,
                                u64 bytes, int direction) {
  return RuntimeCall().keep(
      add_node(node, graph, after, count, copy_work(to, from, bytes, direction)));
}
Status cudaGraphExecMemcpyNodeSetParams1D(void* executable, void* node, u64 to, u64 from, u64 bytes,
                                          int direction) {
  return RuntimeCall().keep(set_node(executable, node, copy_work(to, from, bytes, direction)));
}
Status cudaGraphMemcpyNodeSetParams1D(void* node, u64 to, u64 from, u64 bytes, int direction) {
  return cudaGraphExecMemcpyNodeSetParams1D(nullptr, node, to, from, bytes, direction);
}
Status cudaGraphAddMemcpyNodeToSymbol(Node** node, void* graph, Nodes after, u64 count,
                                      const void* symbol, u64 from, u64 bytes, u64 offset,
                                      int direction) {
  return RuntimeCall().keep(
      add_node(node, graph, after, count, to_symbol_work(symbol, from, bytes, offset, direction)));
}
Status cudaGraphExecMemcpyNodeSetParamsToSymbol(void* executable, void* node, const void* symbol,
                                                u64 from, u64 bytes, u64 offset, int direction) {
  return RuntimeCall().keep(
      set_node(executable, node, to_symbol_work(symbol, from, bytes, offset, direction)));
}
Status cudaGraphMemcpyNodeSetParamsToSymbol(void* node, const void* symbol, u64 from, u64 bytes,
                                            u64 offset, int direction) {
  return cudaGraphExecMemcpyNodeSetParamsToSymbol(nullptr, node, symbol, from, bytes, offset,
                                                  direction);
}
Status cudaGraphAddMemcpyNodeFromSymbol(Node** node, void* graph, Nodes after, u64 count, u64 to,
                                        const void* symbol, u64 bytes, u64 offset, int direction) {
  return RuntimeCall().keep(
      add_node(node, graph, after, count, from_symbol_work(to, symbol, bytes, offset, direction)));
}
Status cudaGraphExecMemcpyNodeSetParamsFromSymbol(void* executable, void* node, u64 to,
                                                  const void* symbol, u64 bytes, u64 offset,
                                                  int direction) {
  return RuntimeCall().keep(
      set_node(executable, node, from_symbol_work(to, symbol, bytes, offset, direction)));
}
Status cudaGraphMemcpyNodeSetParamsFromSymbol(void* node, u64 to, const void* symbol, u64 bytes,
                                              u64 offset, int direction) {
  return cudaGraphExecMemcpyNodeSetParamsFromSymbol(nullptr, node, to, symbol, bytes, offset,
                                                    direction);
}

Status cuGraphAddMemsetNode(Node** node, void* graph, Nodes after, u64 count,
                            const FillNode* fill) {
  return add_node(node, graph, after, count, fill_work(fill));
}
Status cuGraphMemsetNodeSetParams(void* node, const FillNode* fill) {
  return set_node(nullptr, node, fill_work(fill));
}
Status cuGraphExecMemsetNodeSetParams(void* executable, void* node, const FillNode* fill) {
  return set_node(executable, node, fill_work(fill));
}
Status cuGraphMemsetNodeGetParams(void* node, FillNode* parameters) {
  return driver([&](Context&) {
    const Fill& fill = work_in<Fill>(node);
    given(parameters) = {fill.to.address,    fill.to.pitch, fill.value,
                         fill.element_bytes, fill.width,    fill.height};
  });
}

Status cuGraphAddHostNode(Node** node, void* graph, Nodes after, u64 count, const HostCall* call) {
  return add_node(node, graph, after, count, host_work(call));
}
Status cuGraphHostNodeSetParams(void* node, const HostCall* call) {
  return set_node(nullptr, node, host_work(call));
}
Status cuGraphExecHostNodeSetParams(void* executable, void* node, const HostCall* call) {
  return set_node(executable, node, host_work(call));
}
Status cuGraphHostNodeGetParams(void* node, HostCall* call) {
  return driver([&](Context&) { give(call, work_in<HostCall>(node)); });
}

Status cuGraphAddChildGraphNode(Node** node, void* graph, Nodes after, u64 count, void* child) {
  return add_node(node, graph, after, count, child_work(child));
}
Status cuGraphExecChildGraphNodeSetParams(void* executable, void* node, void* child) {
  return set_node(executable, node, child_work(child));
}
Status cuGraphChildGraphNodeGetGraph(void* node, Graph** child) {
  return driver([&](Context&) { give(child, work_in<ChildGraph>(node).graph.get()); });
}
Status cuGraphAddEmptyNode(Node** node, void* graph, Nodes after, u64 count) {
  return add_node(node, graph, after, count, empty_work());
}

Status cuGraphAddEventRecordNode(Node** node, void* graph, Nodes after, u64 count, void* event) {
  return add_node(node, graph, after, count, event_work<EventRecord>(event));
}
Status cuGraphEventRecordNodeSetEvent(void* node, void* event) {
  return set_node(nullptr, node, event_work<EventRecord>(event));
}
Status cuGraphExecEventRecordNodeSetEvent(void* executable, void* node, void* event) {
  return set_node(executable, node, event_work<EventRecord>(event));
}
Status cuGraphEventRecordNodeGetEvent(void* node, const void** event) {
  return driver([&](Context&) { give(event, work_in<EventRecord>(node).event); });
}
Status cuGraphAddEventWaitNode(Node** node, void* graph, Nodes after, u64 count, void* event) {
  return add_node(node, graph, after, count, event_work<EventWait>(event));
}
Status cuGraphEventWaitNodeSetEvent(void* node, void* event) {
  return set_node(nullptr, node, event_work<EventWait>(event));
}
Status cuGraphExecEventWaitNodeSetEvent(void* executable, void* node, void* event) {
  return set_node(executable, node, event_work<EventWait>(event));
}
Status cuGraphEventWaitNodeGetEvent(void* node, const void** event) {
  return driver([&](Context&) { give(event, work_in<EventWait>(node).event); });
}

Status cuGraphAddMemAllocNode(Node** node, void* graph, Nodes after, u64 count,
                              AllocationNode* parameters) {
  return add_node(node, graph, after, count, allocation_work(parameters));
}
Status cuGraphMemAllocNodeGetParams(void* node, AllocationNode* parameters) {
  return driver([&](Context&) {
    constexpr u64 kPinnedOnTheDevice = 1;
    const GraphAllocation& allocation = *work_in<Allocate>(node).allocation;
    given(parameters) = {
        {kPinnedOnTheDevice, kPinnedOnTheDevice}, nullptr, 0, allocation.bytes, allocation.address};
  });
}
Status cuGraphAddMemFreeNode(Node** node, void* graph, Nodes after, u64 count, u64 address) {
  return add_node(node, graph, after, count, free_work(address));
}
Status cuGraphMemFreeNodeGetParams(void* node, u64* address) {
  return driver([&](Context&) { give(address, work_in<Free>(node).address); });
}

Status cuGraphAddNode_v2(Node** node, void* graph, Nodes after, const EdgeKind* kinds, u64 count,
                         AnyNode* parameters) {
  return add_node(node, graph, after, count,
                  any_work<DriverKernelNode, DriverVolumeCopy>(parameters), kinds);
}
Status cuGraphAddNode(Node** node, void* graph, Nodes after, u64 count, AnyNode* parameters) {
  return cuGraphAddNode_v2(node, graph, after, nullptr, count, parameters);
}
Status cuGraphExecNodeSetParams(void* executable, void* node, AnyNode* parameters) {
  return set_node(executable, node, any_work<DriverKernelNode, DriverVolumeCopy>(parameters));
}
Status cuGraphNodeSetParams(void* node, AnyNode* parameters) {
  return cuGraphExecNodeSetParams(nullptr, node, parameters);
}
Status cudaGraphAddNode_v2(Node** node, void* graph, Nodes after, const EdgeKind* kinds, u64 count,
                           AnyNode* parameters) {
  return RuntimeCall().keep(
      add_node(node, graph, after, count, any_work<KernelNode, VolumeCopy>(parameters), kinds));
}
Status cudaGraphExecNodeSetParams(void* executable, void* node, AnyNode* parameters) {
  return RuntimeCall().keep(
      set_node(executable, node, any_work<KernelNode, VolumeCopy>(parameters)));
}
Status cudaGraphNodeSetParams(void* node, AnyNode* parameters) {
  return cudaGraphExecNodeSetParams(nullptr, node, parameters);
}

}  // extern "C"
}  // namespace tcsim::cuda
