#include "apps/cuda/blas/scales.h"

#include <cstring>

#include "ref/number/real.h"

namespace tcsim::cuda::blas {
namespace {

/// Where the factors of one matrix are.
class ScaleLayout {
 public:
  ScaleLayout(ScaleMode mode, s64 lines, s64 length)
      : format(mode == ScaleMode::ue4m3_by_16   ? Format::ue4m3
               : mode == ScaleMode::ue8m0_by_32 ? Format::ue8m0
                                                : Format::f32),
        block(mode == ScaleMode::ue4m3_by_16   ? 16
              : mode == ScaleMode::ue8m0_by_32 ? 32
              : mode >= ScaleMode::f32_by_128  ? 128
                                               : std::max<s64>(length, 1)),
        mode_(mode),
        lines_(lines),
        blocks_(ceil_div(length, block)) {}

  Access access(u64 address, s64 batch, bool writes) const {
    const u64 bytes = count() * width();
    return {address + (mode_ == ScaleMode::scalar ? 0 : batch * bytes), bytes, writes};
  }

  /// The byte offset of the scale factor of the element at `position` of a line.
  s64 offset_of(s64 line, s64 position) const {
    const s64 nth = position / block;
    switch (mode_) {
      case ScaleMode::scalar:
        return 0;
      case ScaleMode::per_line:
      case ScaleMode::f32_by_128:
        return width() * (line + nth * lines_);
      case ScaleMode::f32_by_128x128:
        return width() * (nth + line / 128 * padded_blocks());
      default:  // Tiles of 128 lines by 4 blocks, as tcgen05.cp takes them.
        return line / 128 * 128 * padded_blocks() + nth / 4 * 512 + line % 32 * 16 +
               line % 128 / 32 * 4 + nth % 4;
    }
  }
  s64 width() const { return bit_width(format) / 8; }

  const Format format;
  const s64 block;

 private:
  s64 padded_blocks() const { return round_up<s64>(blocks_, 4); }
  s64 count() const {
    if (mode_ == ScaleMode::scalar) return 1;
    if (mode_ == ScaleMode::f32_by_128x128) return padded_blocks() * ceil_div<s64>(lines_, 128);
    return format == Format::f32 ? lines_ * blocks_ : round_up<s64>(lines_, 128) * padded_blocks();
  }

  ScaleMode mode_;
  s64 lines_;
  s64 blocks_;
};

}  // namespace

void Scales::apply(Accesses& accesses, Values& values, bool lines_are_rows, s64 batch) const {
  if (address == 0) return;
  const ScaleLayout layout = lines_are_rows ? ScaleLayout(mode, values.rows, values.columns)
                                            : ScaleLayout(mode, values.columns, values.rows);
  const Access all = layout.access(address, batch, false);
  const std::byte* factors = accesses.reach(all);
  values.update([&](s64 row, s64 column, Number value) {
    // The tiles of factors have padding, so only the factors that are used must have been written.
    const s64 offset =
        lines_are_rows ? layout.offset_of(row, column) : layout.offset_of(column, row);
    accesses.require_written({all.address + offset, 1});
    u64 bits = 0;
    std::memcpy(&bits, factors + offset, layout.width());
    return value * decode(layout.format, bits);
  });
}

void Scales::quantize(Accesses& accesses, Values& values, DataType type, s64 batch) const {
  if (address == 0) return;
  const ScaleLayout layout(mode, values.columns, values.rows);
  std::byte* factors = accesses.reach(layout.access(address, batch, true));
  const double largest = decode(format_of(type), ref::info(format_of(type)).largest_finite());
  const auto rounding =
      layout.format == Format::ue8m0 ? ref::Rounding::up : ref::Rounding::nearest_even;
  for (s64 column = 0; column < values.columns; ++column) {
    for (s64 row = 0; row < values.rows; row += layout.block) {
      const std::span block(&values.real[row + column * values.rows],
                            std::min(layout.block, values.rows - row));
      double peak = 0;
      for (const double value : block) peak = std::max(peak, std::abs(value));
      const u64 bits =
          pack(layout.format, ref::unpack(Format::f64, std::bit_cast<u64>(peak / largest)),
               rounding, ref::Overflow::saturate);
      factors[layout.offset_of(column, row)] = static_cast<std::byte>(bits);
      const double factor = decode(layout.format, bits);
      for (double& value : block) value = factor == 0 ? 0 : value / factor;
    }
  }
}

}  // namespace tcsim::cuda::blas
