#include "gpu/device.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "gpu/channel.h"
#include "gpu/driver.h"
#include "gpu/live/protocol.h"
#include "sim/launch/launch_file.h"

namespace tcsim::gpu {
namespace {

/// The time limit for all but the kernel itself: starting the driver, and compiling a module.
constexpr std::chrono::minutes kSetupLimit{10};

// A status message is empty on success. Otherwise it is one of these letters and the error's text.
constexpr char kNoGpu = 'N';
constexpr char kUnsupported = 'U';
constexpr char kKernelFailed = 'F';
constexpr char kBadInput = 'I';

/// Runs `body`. If it throws an Error, sends that as a status message and returns false.
template <class Body>
bool attempt(const Channel& channel, Body body) {
  try {
    body();
    return true;
  } catch (const Error& error) {
    const char letter = dynamic_cast<const NoGpu*>(&error) != nullptr              ? kNoGpu
                        : dynamic_cast<const UnsupportedError*>(&error) != nullptr ? kUnsupported
                        : dynamic_cast<const KernelFailed*>(&error) != nullptr     ? kKernelFailed
                                                                                   : kBadInput;
    channel.send(letter + std::string(error.what()));
    return false;
  }
}

void send_launch(const Channel& channel, const Launch& launch) {
  std::vector<std::pair<std::string, const Array*>> arrays;
  const std::string json = io::describe_launch(
      launch,
      [&](const std::string& name, const Array& array) { arrays.emplace_back(name, &array); });
  for (const auto& [name, array] : arrays) {
    channel.send(name);
    channel.send(*array);
  }
  channel.send("");
  for (const std::string* text : {&json, &launch.ptx, &launch.ptx_name}) channel.send(*text);
}

Launch receive_launch(const Channel& channel) {
  std::map<std::string, Array> arrays;
  for (std::string name = channel.receive(); !name.empty(); name = channel.receive())
    arrays[name] = channel.receive_array();
  const std::string json = channel.receive();
  Launch launch =
      io::parse_launch(json, {[&](const std::string&) { return channel.receive(); },
                              [&](const std::string& name) { return std::move(arrays.at(name)); }});
  launch.ptx_name = channel.receive();
  return launch;
}

}  // namespace

void serve() try {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // So that a hung kernel does not outlive tcsim.
  // Under `tcsim diff --`, the worker's own launches must not be intercepted.
  unsetenv(live::kSocketVariable);
  const Channel channel(STDIN_FILENO);
  std::optional<Driver> driver;
  if (!attempt(channel, [&] { driver.emplace(); })) return;
  const Card& card = driver->card();
  for (const std::string_view text :
       {std::string_view(), name(card.arch), {card.name}, {card.driver}, {card.toolkit}})
    channel.send(text);

  for (;;) {
    Launch launch = receive_launch(channel);
    if (!attempt(channel, [&] { driver->run(launch, [&] { channel.send(""); }); })) continue;
    channel.send("");
    for (const Buffer& buffer : launch.buffers) {
      channel.send(buffer.name);
      channel.send(buffer.data);
    }
  }
} catch (const Channel::Closed&) {
  return;
}

Device::Device(DeviceOptions options) : options_(std::move(options)) { start(); }

Device::~Device() { stop(); }

void Device::start() {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "socketpair");
  socket_ = sockets[0];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, sockets[1], STDIN_FILENO);
  std::string program = options_.worker.string();
  std::string command(kWorkerCommand);
  std::array<char*, 3> arguments{program.data(), command.data(), nullptr};
  const int error =
      posix_spawn(&process_, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(sockets[1]);
  try {
    if (error != 0) throw std::system_error(error, std::generic_category(), program);
    await_success(kSetupLimit);
    const Channel channel(socket_);
    card_ = {parse_arch(channel.receive()), channel.receive(), channel.receive(),
             channel.receive()};
  } catch (const Error&) {
    stop();
    throw;
  } catch (const std::exception& failure) {
    stop();
    throw NoGpu(fmt::format("no GPU: the process that loads the driver did not start ({})",
                            failure.what()));
  }
}

void Device::stop() {
  close(std::exchange(socket_, -1));
  if (process_ == 0) return;
  kill(process_, SIGKILL);
  waitpid(std::exchange(process_, 0), nullptr, 0);
}

void Device::await_success(std::chrono::duration<double> limit) {
  const Channel channel(socket_);
  channel.await(limit);
  const std::string status = channel.receive();
  if (status.empty()) return;
  const std::string message = status.substr(1);
  if (status[0] == kNoGpu) throw NoGpu(message);
  if (status[0] == kUnsupported) throw UnsupportedError(message);
  if (status[0] == kBadInput) throw InputError(message);
  stop();
  throw KernelFailed(message);
}

std::vector<Array> Device::run(const Launch& launch) try {
  if (process_ == 0) start();
  const Channel channel(socket_);
  send_launch(channel, launch);
  await_success(kSetupLimit);       // The module is compiled.
  await_success(options_.timeout);  // The kernel has ended.
  await_success(kSetupLimit);       // The results are back on the host.

  std::map<std::string, Array> by_name;
  for (std::size_t i = 0; i < launch.buffers.size(); ++i) {
    const std::string name = channel.receive();
    by_name[name] = channel.receive_array();
  }
  std::vector<Array> results;
  results.reserve(by_name.size());
  for (const Buffer& buffer : launch.buffers) results.push_back(std::move(by_name.at(buffer.name)));
  return results;
} catch (const Channel::TimedOut&) {
  stop();
  throw KernelFailed(
      fmt::format("the kernel hung on the GPU: it was stopped after {} s (see --timeout)",
                  options_.timeout.count()));
} catch (const Channel::Closed&) {
  stop();
  throw KernelFailed("the process that drives the GPU crashed");
}

}  // namespace tcsim::gpu
