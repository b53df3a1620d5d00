#include "sim/machine/grid.h"

#include <cstdlib>

namespace tcsim::sim {

std::string to_string(const Dim3& dims) {
  return fmt::format("({},{},{})", dims[0], dims[1], dims[2]);
}

std::optional<u64> Heap::allocate(u64 bytes) {
  if (bytes == 0 || bytes > kBytes) return std::nullopt;
  bytes = round_up<u64>(bytes, 16);
  const std::lock_guard lock(mutex_);
  const auto gap = std::find_if(free_.begin(), free_.end(),
                                [&](const auto& entry) { return entry.second >= bytes; });
  if (gap == free_.end()) return std::nullopt;
  const auto [offset, room] = *gap;
  free_.erase(gap);
  if (room > bytes) free_[offset + bytes] = room - bytes;
  used_[offset] = bytes;
  return offset;
}

bool Heap::free(u64 offset) {
  const std::lock_guard lock(mutex_);
  auto block = used_.extract(offset);
  if (block.empty()) return false;
  auto gap = free_.insert(std::move(block)).position;
  if (gap != free_.begin() && std::prev(gap)->first + std::prev(gap)->second == offset) --gap;
  for (auto next = std::next(gap); next != free_.end() && next->first == gap->first + gap->second;
       next = free_.erase(next)) {
    gap->second += next->second;
  }
  return true;
}

void Grid::Free::operator()(std::byte* bytes) const { std::free(bytes); }

Grid::Grid(const Program& code, const Geometry& shape, const RunOptions& settings)
    : program(code), geometry(shape), options(settings) {
  // The linker has counted on the module's variables coming first.
  for (const Image& image : program.globals)
    add_allocation(fmt::format("variable '{}'", image.name), load(image));
  heap_address = add_allocation("the heap", load({"the heap", Heap::kBytes, {}}));
  constants = load(program.constant_bank);
}

/// calloc leaves a large variable's pages untouched until the kernel uses them.
std::span<std::byte> Grid::load(const Image& image) {
  std::byte* bytes =
      storage_.emplace_back(static_cast<std::byte*>(std::calloc(image.bytes + 1, 1))).get();
  if (bytes == nullptr) throw std::bad_alloc();
  std::copy(image.initial.begin(), image.initial.end(), bytes);
  return {bytes, image.bytes};
}

u64 Grid::add_allocation(std::string description, std::span<std::byte> bytes) {
  allocations_.push_back({std::move(description), bytes});
  return allocation_address(allocations_.size() - 1);
}

}  // namespace tcsim::sim
