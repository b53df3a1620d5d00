// Runs inside a program that uses a real card. The driver loads it because CUDA_INJECTION64_PATH
// names it, and CUPTI then tells it of every call of the driver. It stops the program at each
// launch and answers tcsim's questions (gpu/live/protocol.h); the model itself runs in tcsim's
// process.
#include <sys/socket.h>
#include <sys/un.h>

#include <mutex>

#include "apps/cuda/fatbin.h"
#include "apps/injection/graphs.h"
#include "apps/injection/inventory.h"
#include "base/json.h"
#include "base/terminal.h"
#include "gpu/channel.h"
#include "sim/session/ledger.h"

namespace tcsim::injection {
namespace {

using namespace gpu::live;
using gpu::Channel;

/// The arguments of cuLaunchKernel. cuLaunchCooperativeKernel has all but `extra`.
struct PlainLaunch {
  Handle function;
  Dim3 grid;
  Dim3 block;
  u32 shared_bytes;
  Handle stream;
  void** parameters;
  void** extra;
};

struct LaunchCall {
  Notice notice;
  Handle handle = nullptr;  ///< A function, or a library's kernel.
  void** parameters = nullptr;
  void** extra = nullptr;
  Handle stream = nullptr;
};

void set_attribute(Notice& notice, const gpu::cuda::LaunchAttribute& attribute) {
  const auto& [id, value] = attribute;
  if (id == gpu::cuda::kCooperative) notice.cooperative = value[0];
  if (id == gpu::cuda::kClusterDimensions) notice.cluster = {value[0], value[1], value[2]};
}

std::optional<LaunchCall> launch_in(const DriverCall& call) {
  const std::string_view name = call.name();
  if (name == "cuGraphLaunch") return LaunchCall{{Event::graph_launch}};
  if (const bool is_plain = name == "cuLaunchKernel";
      is_plain || name == "cuLaunchCooperativeKernel") {
    const auto* given = static_cast<const PlainLaunch*>(call.arguments);
    return LaunchCall{{.grid = given->grid,
                       .block = given->block,
                       .shared_bytes = given->shared_bytes,
                       .cooperative = is_plain ? 0U : 1U},
                      given->function,
                      given->parameters,
                      is_plain ? given->extra : nullptr,
                      given->stream};
  }
  if (name != "cuLaunchKernelEx" || call.argument<Handle>(0) == nullptr) return std::nullopt;
  const auto& config = *call.argument<const gpu::cuda::LaunchConfig*>(0);
  LaunchCall launch{
      {.grid = config.grid, .block = config.block, .shared_bytes = config.shared_bytes},
      call.argument<Handle>(1),
      call.argument<void**>(2),
      call.argument<void**>(3),
      config.stream};
  for (const auto& attribute : std::span(config.attributes, config.attribute_count))
    set_attribute(launch.notice, attribute);
  return launch;
}

/// The launch that a graph's kernel node makes, and the kernel's name.
std::pair<LaunchCall, const char*> launch_of_node(Handle node) {
  gpu::cuda::KernelNode given;
  call_driver("cuGraphKernelNodeGetParams_v2", node, &given);
  LaunchCall launch{{.grid = given.grid, .block = given.block, .shared_bytes = given.shared_bytes},
                    given.kernel != nullptr ? given.kernel : given.function,
                    given.parameters,
                    given.extra};
  for (const int id : {gpu::cuda::kCooperative, gpu::cuda::kClusterDimensions}) {
    gpu::cuda::LaunchAttribute attribute{id};
    if (call_driver("cuGraphKernelNodeGetAttribute", node, id, attribute.value.data()) == 0)
      set_attribute(launch.notice, attribute);
  }
  const char* name = nullptr;
  call_driver(given.kernel != nullptr ? "cuKernelGetName" : "cuFuncGetName", &name, launch.handle);
  return {launch, name};
}

bool is_captured(Handle stream) {
  int status = 0;
  // The null stream can be captured only where it stands for the thread's own.
  const auto per_thread = std::bit_cast<Handle>(u64{2});
  return call_driver("cuStreamIsCapturing", stream != nullptr ? stream : per_thread, &status) !=
             0 ||
         status != 0;
}

class Interceptor {
 public:
  Interceptor(int socket, const char* ledger) : channel_(socket), ledger_(ledger) {
    append("program", std::filesystem::read_symlink("/proc/self/exe"));
  }

  void append(const char* key, const std::string& text) { ledger_.append({{key, text}}); }

  /// Other threads' calls wait while a launch is being compared, so that they change no memory.
  void on_call(const DriverCall& call) {
    thread_local std::unique_lock<std::mutex> held_for_launch;
    std::unique_lock lock = held_for_launch ? std::move(held_for_launch) : std::unique_lock(mutex_);
    try {
      if (is_launching_ && call.has_returned != 0 && launch_in(call)) {
        finish_launch(*call.result);
      } else if (graph_ && call.has_returned != 0) {
        step_through_graph(*call.result);
      } else if (call.has_returned == 0 && !is_launching_ && is_connected_) {
        if (call.name() == "cuGraphLaunch" && !inventory_.is_capturing())
          graph_ = graphs_.intercept(call);
        if (const auto launch = launch_in(call); launch && !graph_)
          begin_launch(*launch, call.kernel);
      } else if (call.has_returned != 0 &&
                 (*call.result == 0 || call.name() == "cuStreamEndCapture")) {
        inventory_.note(call);
        graphs_.note(call);
      }
    } catch (const Channel::Closed&) {
      is_connected_ = is_launching_ = false;  // The mark stays, for all the launches from here on.
    } catch (const Error&) {
      // An image or a graph that cannot be read stays unknown, and its launches count as skipped.
    }
    if (is_launching_ || graph_) held_for_launch = std::move(lock);
    if (!is_launching_ && is_connected_) mark_ = nullptr;
  }

 private:
  /// Runs the copy of the graph that the program has launched. Nodes wait in a queue until tcsim
  /// needs their results, so that a graph with nothing to compare runs in one piece.
  void step_through_graph(Result result) {
    const std::unique_ptr<void, std::function<void(void*)>> at_end(this, [this](void*) {
      std::exchange(graph_, nullptr)->run_queued();
      call_driver("cuCtxSynchronize");
    });
    if (result != 0 || call_driver("cuCtxSynchronize") != 0) return;
    if (!graphs_.has_intercepted()) return begin_launch({{Event::graph_launch}}, nullptr);
    for (const SteppedGraph::Node& node : graph_->nodes()) {
      if (node.is_kernel) {
        const auto [launch, name] = launch_of_node(node.handle);
        begin_launch(launch, name);
      }
      graph_->queue(node);
      if (is_launching_) finish_launch(graph_->run_queued());
    }
  }

  void begin_launch(const LaunchCall& launch, const char* kernel) {
    launch_ = launch;
    Notice& notice = launch_.notice;
    if (notice.event == Event::launch) describe_launch();
    if (notice.event == Event::launch && inventory_.is_capturing()) {
      if (is_captured(launch.stream)) return;  // It runs when its graph is launched.
      notice.event = Event::launch_in_capture;
    }
    const bool is_named = notice.event != Event::graph_launch && kernel != nullptr;
    mark_ = ledger_.begin(is_named ? fmt::format("the launch of {}", kernel) : "a graph's launch");
    ledger_.count_launch();
    channel_.send(bytes_of_record(notice));
    channel_.send(is_named ? kernel : "");
    serve();
  }

  void describe_launch() {
    Notice& notice = launch_.notice;
    int device = 0;
    call_driver("cuCtxGetDevice", &device);
    call_driver("cuDeviceGetAttribute", &notice.major, gpu::cuda::kCapabilityMajor, device);
    call_driver("cuDeviceGetAttribute", &notice.minor, gpu::cuda::kCapabilityMinor, device);
    call_driver("cuDeviceGetAttribute", &notice.multiprocessors, gpu::cuda::kMultiprocessors,
                device);

    Handle function = launch_.handle;
    Handle library = nullptr;
    module_ = nullptr;
    if (call_driver("cuFuncGetModule", &module_, function) != 0 &&
        call_driver("cuKernelGetFunction", &function, launch_.handle) == 0) {
      call_driver("cuFuncGetModule", &module_, function);
      call_driver("cuKernelGetLibrary", &library, launch_.handle);
    }
    image_ = nullptr;
    for (Handle owner : {launch_.handle, library, module_})
      image_ = image_ ? image_ : inventory_.image_of(owner);
    if (image_ && module_ != nullptr) inventory_.add_module(module_, image_);
    notice.image = image_ ? image_->number : 0;
    if (notice.cluster != Dim3{}) return;
    for (int axis = 0; axis < 3; ++axis)
      call_driver("cuFuncGetAttribute", &notice.cluster.at(axis),
                  gpu::cuda::kRequiredClusterWidth + axis, function);
    if (contains(notice.cluster, 0U)) notice.cluster = {};
  }

  void finish_launch(Result result) {
    is_launching_ = false;
    answer({error_name(result), error_name(call_driver("cuCtxSynchronize"))});
    serve();
  }

  void answer(std::initializer_list<std::string_view> messages) const {
    channel_.send("");
    for (const std::string_view message : messages) channel_.send(message);
  }

  /// Answers tcsim's requests until it lets the program go on.
  void serve() {
    for (;;) {
      const Request request = records_in<Request>(channel_.receive()).at(0);
      is_launching_ = request.ask == Ask::launch;
      if (is_launching_ || request.ask == Ask::resume) return;
      try {
        serve(request);
      } catch (const Error& error) {
        channel_.send(io::message_of(error));
      }
    }
  }

  void serve(const Request& request) const {
    const auto answer_with = [&]<class T>(const std::vector<T>& records) {
      answer({{reinterpret_cast<const char*>(records.data()), records.size() * sizeof(T)}});
    };
    if (request.ask == Ask::code) {
      const cuda::DeviceCode found = code(static_cast<Arch>(request.at));
      answer({found.ptx, found.cubin, found.caveat});
    } else if (request.ask == Ask::settle) {
      if (graph_) require_success(graph_->run_queued());
      if (const Result result = call_driver("cuCtxSynchronize"); result != 0)
        unsupported("an earlier launch has faulted with {}", error_name(result));
      answer_with(inventory_.regions());
    } else if (request.ask == Ask::argument) {
      answer({{argument(request), request.bytes}});
    } else if (request.ask == Ask::variable) {
      const std::string name = channel_.receive();
      Region region;
      require_success(call_driver("cuModuleGetGlobal_v2", &region.address, &region.bytes, module_,
                                  name.c_str()));
      answer_with(std::vector{region});
    } else if (request.ask == Ask::allocation) {
      Region region;
      require_success(
          call_driver("cuMemGetAddressRange_v2", &region.address, &region.bytes, request.at));
      answer_with(std::vector{region});
    } else {
      std::vector<char> bytes(request.bytes);
      require_success(call_driver("cuMemcpy", bytes.data(), request.at, request.bytes));
      answer_with(bytes);
    }
  }

  cuda::DeviceCode code(Arch arch) const try {
    return cuda::device_code(image_->start(), ref::chip(arch));
  } catch (const UnsupportedError&) {
    return {"", image_->copy.starts_with("\177ELF") ? image_->copy : ""};
  }

  const char* argument(const Request& request) const {
    constexpr u64 kBufferPointer = 1;
    if (launch_.parameters != nullptr)
      return static_cast<const char*>(launch_.parameters[request.at]);
    for (void** option = launch_.extra; option != nullptr && option[0] != nullptr; option += 2) {
      if (std::bit_cast<u64>(option[0]) == kBufferPointer)
        return static_cast<const char*>(option[1]) + request.offset;
    }
    unsupported("the launch has no arguments");
  }

  Channel channel_;
  sim::Ledger ledger_;
  sim::Ledger::Mark mark_;  ///< Held until tcsim has finished with the current launch.
  std::mutex mutex_;
  Inventory inventory_;
  Graphs graphs_;
  std::shared_ptr<SteppedGraph> graph_;  ///< The one that the program is launching.
  bool is_connected_ = true;
  bool is_launching_ = false;  ///< Whether tcsim waits for the launch that the driver is making.

  LaunchCall launch_;
  Handle module_ = nullptr;
  std::shared_ptr<const LoadedImage> image_;
};

/// The interceptor is never destroyed, since programs call CUDA from their static destructors.
Interceptor* interceptor = nullptr;

void on_driver_call(void* /*user*/, int /*domain*/, u32 /*id*/, const DriverCall* call) {
  thread_local bool is_own_call = false;
  if (std::exchange(is_own_call, true)) return;
  interceptor->on_call(*call);
  is_own_call = false;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the driver looks for this name.
extern "C" int InitializeInjection() try {
  const char* path = std::getenv(kSocketVariable);
  const char* ledger = std::getenv(kLedgerVariable);
  if (path == nullptr || ledger == nullptr || interceptor != nullptr) return 1;
  sockaddr_un address{AF_UNIX, {}};
  std::string_view(path).copy(address.sun_path, sizeof address.sun_path - 1);
  const int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  // If this fails, so does the first launch's notice, and the ledger keeps that launch's mark.
  std::ignore = connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof address);
  interceptor = new Interceptor(connection, ledger);
  subscribe(on_driver_call);
  return 1;
} catch (const std::exception& error) {
  if (interceptor != nullptr) {
    interceptor->append("unsupported", io::message_of(error));
    return 1;
  }
  io::print(stderr, "tcsim: {}\n", io::message_of(error));
  std::_Exit(3);
}

}  // namespace tcsim::injection
