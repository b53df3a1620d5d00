// Vectors whose storage starts on a cache line.
#pragma once

#include <new>
#include <vector>

namespace tcsim {

template <class T>
struct LineAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming)
  static constexpr std::align_val_t kLine{64};

  LineAllocator() = default;
  template <class Other>
  explicit LineAllocator(const LineAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), kLine));
  }
  void deallocate(T* first, std::size_t /*count*/) { ::operator delete(first, kLine); }
  bool operator==(const LineAllocator&) const = default;
};

/// Aligned so that no SIMD load straddles two cache lines.
template <class T>
using AlignedVector = std::vector<T, LineAllocator<T>>;

}  // namespace tcsim
