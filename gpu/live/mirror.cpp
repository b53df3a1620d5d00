#include "gpu/live/mirror.h"
#include "base/terminal.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

namespace tcsim::gpu::live {

void add_at_address(sim::GlobalMemory& memory, std::string description, u64 address,
                    std::span<std::byte> bytes) {
  const std::span as_if_there(std::bit_cast<std::byte*>(address), bytes.size());
  memory.add(std::move(description), as_if_there, sim::GlobalMemory::Reach::host_too).bytes = bytes;
}

Mirror::Mirror(const Remote& remote, std::vector<Region> regions, sim::GlobalMemory& memory)
    : remote_(remote), memory_(memory), half_(kBlockBytes) {
  std::erase_if(regions, [](const Region& region) { return region.bytes == 0; });
  for (const Region& region : regions) {
    regions_[half_] = region;
    half_ += round_up(region.bytes, kBlockBytes);
  }
  const int file = memfd_create("tcsim-mirror", MFD_CLOEXEC);
  const auto view = [&](int protection) {
    return mmap(nullptr, 2 * half_, protection, MAP_SHARED | MAP_NORESERVE, file, 0);
  };
  void* guarded =
      ftruncate(file, static_cast<off_t>(2 * half_)) == 0 ? view(PROT_NONE) : MAP_FAILED;
  void* open = guarded == MAP_FAILED ? MAP_FAILED : view(PROT_READ | PROT_WRITE);
  close(file);
  if (open == MAP_FAILED ||
      socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets_.data()) != 0) {
    if (open != MAP_FAILED) munmap(open, 2 * half_);
    if (guarded != MAP_FAILED) munmap(guarded, 2 * half_);
    throw std::bad_alloc();
  }
  guarded_ = static_cast<std::byte*>(guarded);
  open_ = static_cast<std::byte*>(open);

  for (const auto& [offset, region] : regions_) {
    add_at_address(memory, fmt::format("the allocation at {:#x}", region.address), region.address,
                   {guarded_ + offset, region.bytes});
  }
  fetcher_ = std::thread([this] { serve_faults(); });
  active = this;
  struct sigaction action {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &previous_);
}

Mirror::~Mirror() {
  sigaction(SIGSEGV, &previous_, nullptr);
  active = nullptr;
  shutdown(sockets_[0], SHUT_WR);
  fetcher_.join();
  for (const int socket : sockets_) close(socket);
  for (const auto& [offset, region] : regions_) memory_.remove(region.address);
  munmap(guarded_, 2 * half_);
  munmap(open_, 2 * half_);
}

// Any reply wakes any faulting thread. A thread whose own block is not there yet faults again.
void Mirror::on_fault(int /*signal*/, siginfo_t* info, void* /*context*/) {
  const Mirror& mirror = *active;
  const int saved_errno = errno;
  u64 offset = std::bit_cast<u64>(info->si_addr) - std::bit_cast<u64>(mirror.guarded_);
  if (offset < 2 * mirror.half_ && offset % mirror.half_ >= kBlockBytes) {
    std::ignore = write(mirror.sockets_[0], &offset, sizeof offset);
    while (read(mirror.sockets_[0], &offset, sizeof offset) < 0 && errno == EINTR) {
    }
  } else {
    sigaction(SIGSEGV, &mirror.previous_, nullptr);
  }
  errno = saved_errno;
}

void Mirror::serve_faults() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);  // So that no read is interrupted.
  for (u64 offset = 0; read(sockets_[1], &offset, sizeof offset) > 0;) {
    fetch(offset % half_ / kBlockBytes * kBlockBytes);
    std::ignore = write(sockets_[1], &offset, sizeof offset);
  }
}

void Mirror::fetch(u64 offset) {
  const auto& [start, region] = *std::prev(regions_.upper_bound(offset));
  const Block block{region.address + (offset - start),
                    std::min(kBlockBytes, region.bytes - (offset - start))};
  if (!blocks_.emplace(offset, block).second) return;
  try {
    remote_.read(block.address, {open_ + offset, block.bytes});
  } catch (const Channel::Closed&) {
    failure_ = "the program has ended";
  } catch (const std::exception& error) {
    failure_ = io::message_of(error);
  }
  std::copy_n(open_ + offset, block.bytes, open_ + half_ + offset);
  for (const u64 half : {u64{0}, half_}) {
    // Many scattered blocks can exhaust the system's count of mappings.
    if (mprotect(guarded_ + half + offset, kBlockBytes, PROT_READ | PROT_WRITE) == 0) continue;
    failure_ = "it touches memory in too many places";
    mprotect(guarded_, 2 * half_, PROT_READ | PROT_WRITE);
  }
}

std::span<const std::byte> Mirror::initial(const sim::Allocation& allocation) const {
  const u64 offset = std::bit_cast<u64>(allocation.bytes.data()) - std::bit_cast<u64>(guarded_);
  if (offset >= half_) return {};
  return {guarded_ + half_ + offset, allocation.bytes.size()};
}

void Mirror::rewind() {
  for (const auto& [offset, block] : blocks_)
    std::copy_n(open_ + half_ + offset, block.bytes, open_ + offset);
}

std::vector<sim::Extent> Mirror::differences() const {
  std::vector<sim::Extent> found;
  std::vector<std::byte> card;
  for (const auto& [offset, block] : blocks_) {
    card.resize(block.bytes);
    remote_.read(block.address, card);
    if (std::memcmp(card.data(), open_ + offset, block.bytes) == 0) continue;
    for (u64 at = 0; at < block.bytes; ++at) {
      if (card[at] == open_[offset + at]) continue;
      if (found.empty() || found.back().end != block.address + at)
        found.push_back({block.address + at});
      found.back().end = block.address + at + 1;
    }
  }
  return found;
}

}  // namespace tcsim::gpu::live
