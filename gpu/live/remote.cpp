#include "gpu/live/remote.h"

namespace tcsim::gpu::live {
namespace {

void copy_answer(const std::string& answer, std::span<std::byte> to) {
  if (answer.size() != to.size()) throw Channel::Closed();
  std::ranges::copy(std::as_bytes(std::span(answer)), to.begin());
}

}  // namespace

std::string Remote::ask(const Request& request) const {
  channel_.send(bytes_of_record(request));
  if (const std::string error = channel_.receive(); !error.empty()) throw UnsupportedError(error);
  return channel_.receive();
}

std::pair<Notice, std::string> Remote::next() const {
  Notice notice;
  copy_answer(channel_.receive(), std::as_writable_bytes(std::span(&notice, 1)));
  return {notice, channel_.receive()};
}

Remote::Code Remote::code(Arch arch) const {
  return {ask({Ask::code, static_cast<u64>(arch)}), channel_.receive(), channel_.receive()};
}

void Remote::read_argument(std::size_t index, std::size_t offset, std::span<std::byte> to) const {
  copy_answer(ask({Ask::argument, index, to.size(), offset}), to);
}

std::optional<Region> Remote::variable(std::string_view name) const {
  channel_.send(bytes_of_record(Request{Ask::variable}));
  channel_.send(name);
  if (!channel_.receive().empty()) return std::nullopt;
  return records_in<Region>(channel_.receive()).at(0);
}

std::optional<Region> Remote::allocation(u64 address) const {
  channel_.send(bytes_of_record(Request{Ask::allocation, address}));
  if (!channel_.receive().empty()) return std::nullopt;
  return records_in<Region>(channel_.receive()).at(0);
}

void Remote::read(u64 address, std::span<std::byte> to) const {
  constexpr std::size_t kMostAtOnce = 16 << 20;
  for (std::size_t done = 0; done < to.size(); done += kMostAtOnce) {
    const std::span<std::byte> part = to.subspan(done, std::min(kMostAtOnce, to.size() - done));
    copy_answer(ask({Ask::read, address + done, part.size()}), part);
  }
}

Remote::Result Remote::launch() const { return {ask({Ask::launch}), channel_.receive()}; }

}  // namespace tcsim::gpu::live
