// cuBLASLt's descriptors. A program may keep one in its own storage, so each is plain bytes: its
// attributes, packed in the order of their numbers.
#pragma once

#include <cstring>
#include <numeric>

#include "apps/cuda/status.h"
#include "base/base.h"

namespace tcsim::cuda::blas {

/// `Sizes` has the bytes of each attribute, or 0 for a number that is not in use.
template <class Attribute, std::size_t kRoom, u8... Sizes>
class Descriptor {
 public:
  std::span<std::byte> bytes_of(std::size_t attribute) {
    require(attribute < kSizes.size() && kSizes[attribute] != 0);
    return {&bytes_[offset_of(attribute)], kSizes[attribute]};
  }
  template <class T = u64>
  T get(Attribute attribute) const {
    const auto number = static_cast<std::size_t>(attribute);
    u64 word = 0;
    std::memcpy(&word, &bytes_[offset_of(number)], kSizes[number]);
    return static_cast<T>(word);
  }
  void set(Attribute attribute, s64 value) {
    const std::span<std::byte> place = bytes_of(static_cast<std::size_t>(attribute));
    std::memcpy(place.data(), &value, place.size());
  }

 private:
  static_assert((Sizes + ...) <= kRoom);
  static constexpr std::array<u8, sizeof...(Sizes)> kSizes{Sizes...};
  static std::size_t offset_of(std::size_t attribute) {
    return std::reduce(kSizes.begin(), kSizes.begin() + attribute, std::size_t{0});
  }

  std::array<std::byte, kRoom> bytes_{};
};

enum class InLayout { type, order, rows, columns, pitch, batches, batch_step, plane_step, is_list };
using LayoutDescriptor = Descriptor<InLayout, 64, 4, 4, 8, 8, 8, 4, 8, 8, 4>;

enum class InMatmul {
  compute,
  factor_type,
  pointer_mode,
  of_a,
  of_b,
  of_c,
  fill_mode,
  epilogue,
  bias,
  bias_step = 10,
  auxiliary,
  auxiliary_pitch,
  auxiliary_step,
  alpha_step,
  a_scales = 17,
  b_scales,
  c_scales,
  d_scales,
  d_peak,
  auxiliary_type,
  auxiliary_scales,
  auxiliary_peak,
  fast_accumulation,
  bias_type,
  a_mode = 31,
  b_mode,
  c_mode,
  d_mode,
  auxiliary_mode,
  chosen_scales,
  chosen_mode,
};
// clang-format off
using MatmulDescriptor = Descriptor<InMatmul, 256,
    4, 4, 4, 4, 4, 4, 4, 4, 8, 0,
    8, 8, 8, 8, 8, 4, 0, 8, 8, 8,
    8, 8, 4, 8, 8, 1, 4, 4, 4, 8,
    8, 4, 4, 4, 4, 4, 8, 4, 8>;
// clang-format on

enum class InTransform { factor_type, pointer_mode, of_a, of_b };
using TransformDescriptor = Descriptor<InTransform, 64, 4, 4, 4, 4>;

// These descriptors only steer cuBLASLt's choice of a kernel, so their attributes are just stored.
using PreferenceDescriptor = Descriptor<int, 64, 4, 8, 0, 4, 0, 4, 4, 4, 4, 4, 0, 0, 8>;
using AlgorithmDescriptor = Descriptor<int, 64, 4, 4, 4, 4, 4, 4, 4, 2, 2>;

}  // namespace tcsim::cuda::blas
