#include "apps/cuda/blas/scales.h"

#include <cstring>

#include "ref/number/real.h"

namespace tcsim::cuda::blas {
namespace {

/// Where the factors of one matrix are.
class ScaleLayout {
 public:
  ScaleLayout(ScaleMode mode, s64 lines, s64 length)
      : format(Scales{0, mode}.format()),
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

Format Scales::format() const {
  if (!is_microscaled()) return Format::f32;
  return mode == ScaleMode::ue4m3_by_16 ? Format::ue4m3 : Format::ue8m0;
}

float Scales::scalar(Accesses& accesses) const {
  return mode == ScaleMode::scalar ? bits(accesses, 1, 1, true, 0).as<float>()[0] : 1;
}

Array Scales::bits(Accesses& accesses, s64 lines, s64 length, bool lines_first, s64 batch) const {
  const ScaleLayout layout(mode, lines, length);
  const s64 height = mode == ScaleMode::f32_by_128x128 ? layout.block : 1;
  const auto count = static_cast<std::size_t>(ceil_div(lines, height));
  const auto blocks = static_cast<std::size_t>(ceil_div(length, layout.block));
  const auto width = static_cast<std::size_t>(layout.width());
  Array array({'u', width}, {lines_first ? count : blocks, lines_first ? blocks : count});
  const Access all = layout.access(address, batch, false);
  const std::byte* factors = address != 0 ? accesses.reach(all) : nullptr;
  for (std::size_t at = 0; at < array.size(); ++at) {
    const auto line = static_cast<s64>(lines_first ? at / blocks : at % count);
    const auto block = static_cast<s64>(lines_first ? at % blocks : at / count);
    u64 word = ref::info(layout.format).one();
    if (factors != nullptr) {
      // The tiles of factors have padding, so only the factors in use must have been written.
      const s64 offset = layout.offset_of(line * height, block * layout.block);
      accesses.require_written({all.address + offset, width});
      std::memcpy(&word, factors + offset, width);
    }
    std::memcpy(&array.bytes()[at * width], &word, width);
  }
  return array;
}

void Scales::apply(Accesses& accesses, Values& values, s64 batch) const {
  if (address == 0) return;
  const Values factors =
      Values::from_bits(bits(accesses, values.columns, values.rows, true, batch), format());
  const s64 block = ScaleLayout(mode, values.columns, values.rows).block;
  values.update([&](s64 row, s64 column, Number value) {
    const Number factor = factors.at(row / block, column * factors.columns / values.columns);
    return static_cast<float>(value.real()) * static_cast<float>(factor.real());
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
