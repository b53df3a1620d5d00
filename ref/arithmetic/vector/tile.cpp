// The vector implementation of the tile product. Highway compiles this file once for each vector
// unit, and picks one at run time.
#include "ref/arithmetic/tile.h"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ref/arithmetic/vector/tile.cpp"
#include <hwy/foreach_target.h>  // Must come before highway.h.
#include <hwy/highway.h>

#include "ref/arithmetic/vector/double_kernel-inl.h"
#include "ref/arithmetic/vector/exact_kernel-inl.h"
#include "ref/arithmetic/vector/float_kernel-inl.h"
#include "ref/arithmetic/vector/integer_kernel-inl.h"
#include "ref/arithmetic/vector/shuffle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tcsim::ref::HWY_NAMESPACE {

/// The strips of one operand, each decoded for a kernel when that kernel first needs it.
class Strips {
 public:
  void reset(const OperandSource& source, bool same_bits) {
    source_ = source;
    if (same_bits) return;
    const auto count = static_cast<std::size_t>(ceil_div(source.lines, kStrip));
    if (strips_.size() < count) strips_.resize(count);
    for (std::size_t i = 0; i < count; ++i) strips_[i].has_floats = strips_[i].has_doubles = false;
  }

  HWY_INLINE const FloatStrip& floats(int number, bool is_a) {
    if (!strips_[number].has_floats) decode_floats(number, is_a);
    return strips_[number].floats;
  }
  /// find_unit() of the strip. Valid only after floats() has been called for it.
  const std::optional<int>& unit(int number) const { return strips_[number].unit; }

  const DoubleStrip& doubles(int number) {
    Strip& strip = strips_[number];
    if (!std::exchange(strip.has_doubles, true)) strip.doubles.decode(source_, number);
    return strip.doubles;
  }

 private:
  struct Strip {
    FloatStrip floats;
    DoubleStrip doubles;
    std::optional<int> unit;
    bool has_floats = false;
    bool has_doubles = false;
  };

  HWY_NOINLINE void decode_floats(int number, bool is_a) {
    Strip& strip = strips_[number];
    is_a ? strip.floats.decode<true>(source_, number) : strip.floats.decode<false>(source_, number);
    strip.unit = find_unit(strip.floats, source_.lines_in(number));
    strip.has_floats = true;
  }

  OperandSource source_{};
  std::vector<Strip> strips_;
};

Strips& strips_of(Strips& scratch, CachedPanel* cached, const OperandSource& source) {
  if (cached == nullptr) {
    scratch.reset(source, false);
    return scratch;
  }
  if (!cached->decoded) cached->decoded = std::make_shared<Strips>();
  auto& strips = *static_cast<Strips*>(cached->decoded.get());
  strips.reset({source.arithmetic, source.format, &cached->bits, source.scales, source.lines},
               std::exchange(cached->is_decoded, true));
  return strips;
}

/// Gives each patch to the first kernel that can compute it: exact, then float, then double.
class PatchMultiplier {
 public:
  PatchMultiplier(const Arithmetic& arithmetic, Strips& a, Strips& b, const Panel<u32>* selected)
      : arithmetic_(arithmetic), a_(a), b_(b), selected_(selected) {}

  /// Multiplies strip `i` of A by strip `j` of B, and adds the product to the sums at `bits`.
  HWY_INLINE void run(int i, int j, Patch& patch, u32* bits, int stride) const {
    if (tries_floats_ && format_ == Format::f32) {
      const FloatStrip& rows = a_.floats(i, true);
      const FloatStrip& columns = b_.floats(j, false);
      const auto& a_unit = a_.unit(i);
      const auto& b_unit = b_.unit(j);
      if (a_unit && b_unit && patch.cols == kStrip && patch.rows % 8 == 0 &&
          multiply_exactly(arithmetic_.block, rows, columns, *a_unit + *b_unit, patch.rows, bits,
                           stride))
        return;
      if (multiply_common_case(arithmetic_, rows, columns, patch, bits, stride)) return;
    }
    run_any(i, j, patch, bits, stride);
  }

 private:
  HWY_NOINLINE void run_any(int i, int j, Patch& patch, u32* bits, int stride) const {
    patch.load(format_, bits, stride);
    if (!tries_floats_ ||
        !multiply_in_floats(arithmetic_, a_.floats(i, true), b_.floats(j, false), patch)) {
      patch.load(format_, bits, stride);
      multiply_in_doubles(arithmetic_, a_.doubles(i), b_.doubles(j),
                          selected_ != nullptr ? selected_->strip(i) : nullptr, patch);
    }
    patch.store(format_, bits, stride);
  }

  const Arithmetic& arithmetic_;
  Strips& a_;
  Strips& b_;
  const Panel<u32>* selected_;  ///< Null unless A is sparse.
  Format format_ = arithmetic_.accumulator();
  bool tries_floats_ = suits_float_kernel(arithmetic_) && selected_ == nullptr;
};

void multiply_floats(const Arithmetic& arithmetic, Tile<u32>& tile) {
  thread_local std::array<Strips, 2> strips;
  Strips& a = strips_of(strips[0], tile.cached_a,
                        {&arithmetic, arithmetic.a, &tile.a, &tile.scale_a, tile.rows});
  strips[1].reset({&arithmetic, arithmetic.b, &tile.b, &tile.scale_b, tile.cols}, false);
  const PatchMultiplier multiplier(arithmetic, a, strips[1],
                                   tile.sparse ? &tile.selected : nullptr);
  // Visit the patches in the order in which their sums lie in memory.
  const bool by_rows = tile.external_sums != nullptr;
  const int stride = by_rows ? tile.stride : kStrip;
  for (int outer = 0; outer * kStrip < (by_rows ? tile.rows : tile.cols); ++outer) {
    for (int inner = 0; inner * kStrip < (by_rows ? tile.cols : tile.rows); ++inner) {
      const int i = by_rows ? outer : inner;
      const int j = by_rows ? inner : outer;
      u32* bits = by_rows ? tile.external_sums + (i * stride + j) * kStrip
                          : tile.sums.strip(j) + i * kPatch;
      Patch patch(std::min(kStrip, tile.rows - i * kStrip),
                  std::min(kStrip, tile.cols - j * kStrip));
      multiplier.run(i, j, patch, bits, stride);
    }
  }
}

/// A cache of recently decoded register fragments. GPU kernels multiply each fragment of A by
/// several of B and vice versa, so hits are common. An entry is looked up by its first register's
/// address, and validated by comparing the registers' contents.
class FragmentCache {
 public:
  HWY_INLINE Strips& find(const Arithmetic& arithmetic, Format format, u64 id,
                          const QuadRoute& route, int lines, std::span<const u32* const> words) {
    u8& index =
        indices_[reinterpret_cast<std::uintptr_t>(words[0]) / sizeof(Register) % indices_.size()];
    const bool is_known = entries_[index].holds(id, words);
    if (!is_known) {
      index = newest_ = (newest_ + 1) % entries_.size();
      entries_[index].fill(id, route, arithmetic.k, words);
    }
    Entry& entry = entries_[index];
    entry.strips.reset({&arithmetic, format, &entry.bits, &no_scales_, lines}, is_known);
    return entry.strips;
  }

 private:
  using Register = std::array<u32, 32>;

  struct Entry {
    HWY_INLINE bool holds(u64 wanted, std::span<const u32* const> words) const {
      IntVector differences = ints(0);
      for (std::size_t i = 0; i < words.size(); ++i) {
        for (std::size_t lane = 0; lane < registers[i].size(); lane += kFloatLanes)
          differences = hn::Or(differences,
                               hn::Xor(load_bits(words[i] + lane), load_bits(&registers[i][lane])));
      }
      return id == wanted && hn::AllTrue(Ints{}, hn::Eq(differences, ints(0)));
    }

    HWY_NOINLINE void fill(u64 owner, const QuadRoute& route, int depth,
                           std::span<const u32* const> words) {
      id = owner;
      for (std::size_t i = 0; i < words.size(); ++i) {
        for (std::size_t lane = 0; lane < registers[i].size(); lane += kFloatLanes)
          store_bits(load_bits(words[i] + lane), &registers[i][lane]);
      }
      bits.resize(kStrip, depth);
      gather(route, words.data(), bits.data());
    }

    u64 id = 0;
    Panel<u32> bits;
    Strips strips;
    alignas(64) std::array<Register, RegisterPatch::kMaxWords> registers{};
  };

  std::array<Entry, 16> entries_;
  std::array<u8, 251> indices_{};
  u8 newest_ = 0;
  Panel<u32> no_scales_;
};

void multiply_registers(const Arithmetic& arithmetic, const RegisterPatch& shape,
                        std::span<const u32* const> a, std::span<const u32* const> b,
                        const u32* const* c, u32* const* d) {
  thread_local const auto owner = std::make_unique<std::array<FragmentCache, 2>>();
  auto& [a_cache, b_cache] = *owner;
  alignas(64) std::array<u32, kPatch> sums;
  gather(shape.sums, c, sums.data());
  Patch patch(shape.rows, kStrip);
  PatchMultiplier(arithmetic,
                  a_cache.find(arithmetic, arithmetic.a, shape.id, shape.a, shape.rows, a),
                  b_cache.find(arithmetic, arithmetic.b, shape.id, shape.b, kStrip, b), nullptr)
      .run(0, 0, patch, sums.data(), kStrip);
  scatter(shape.sums, sums.data(), d);
}

void multiply_32(const Arithmetic& arithmetic, Tile<u32>& tile) {
  if (arithmetic.method == Method::integer) {
    multiply_integers(arithmetic, tile);
  } else {
    multiply_floats(arithmetic, tile);
  }
}

/// f64 products. The host's fused multiply-add matches the chip when it rounds to nearest even,
/// except for NaN payloads. NaNs and other roundings fall back to the scalar definition.
void multiply_64(const Arithmetic& arithmetic, Tile<u64>& tile) {
  const bool nearest = arithmetic.rounding == Rounding::nearest_even;
  for (int first = 0; first < tile.cols; first += kStrip) {
    for (int row = 0; row < tile.rows; ++row) {
      std::array<double, kStrip> sums{};
      std::memcpy(sums.data(), &tile.sums(first, row), sizeof sums);
      for (int k = 0; nearest && k < tile.a.depth(); ++k) {
        const auto a = std::bit_cast<double>(tile.a(row, k));
        const u64* b = &tile.b(first, k);
        for (int j = 0; j < kStrip; ++j)
          sums[j] = std::fma(a, std::bit_cast<double>(b[j]), sums[j]);
      }
      for (int j = 0; j < std::min(kStrip, tile.cols - first); ++j) {
        tile.sums(first + j, row) = nearest && !std::isnan(sums[j])
                                        ? std::bit_cast<u64>(sums[j])
                                        : multiply_by_definition(arithmetic, tile, row, first + j);
      }
    }
  }
}

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace tcsim::ref::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "ref/arithmetic/vector/dispatch.h"

namespace tcsim::ref {

void multiply(const Arithmetic& arithmetic, Tile<u32>& tile) {
  TCSIM_DISPATCH(multiply_32)(arithmetic, tile);
}

void multiply(const Arithmetic& arithmetic, Tile<u64>& tile) {
  TCSIM_DISPATCH(multiply_64)(arithmetic, tile);
}

void multiply(const Arithmetic& arithmetic, const RegisterPatch& patch,
              std::span<const u32* const> a, std::span<const u32* const> b, const u32* const* c,
              u32* const* d) {
  TCSIM_DISPATCH(multiply_registers)(arithmetic, patch, a, b, c, d);
}

std::string vector_target() { return TCSIM_DISPATCH(target_name)(); }

}  // namespace tcsim::ref
#endif
