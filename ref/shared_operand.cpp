#include "ref/shared_operand.h"

namespace tcsim::ref {
namespace {

constexpr std::array<u32, 4> kWgmmaSpans{16, 128, 64, 32};

template <int kBits>
u32 element_of(const std::byte* chunk, int index) {
  using Word =
      std::conditional_t<kBits == 32, u32, std::conditional_t<kBits == 16 || kBits == 6, u16, u8>>;
  Word word = 0;
  std::memcpy(&word, chunk + index * kBits / 8, sizeof word);
  return word >> index * kBits % 8 & low_bits(kBits);
}

template <int kBits, int kPerChunk>
void gather_elements(SharedOperand operand, const std::byte* shared, Panel<u32>& panel, int to_line,
                     int to_k, u32 flip) {
  operand.per_chunk = kPerChunk;  // So that the compiler knows it.
  const int shift = to_line - operand.first_line;
  const int end = operand.first_line + operand.lines;
  operand.for_each_chunk([&](u32 address, int line, int k) {
    std::array<std::byte, 16> chunk;
    std::memcpy(chunk.data(), shared + address, chunk.size());
    u32* out = &panel(line + shift, k + to_k);
    if (!operand.mn_major) {
      for (int i = 0; i < kPerChunk; ++i)
        out[i * kStrip] = element_of<kBits>(chunk.data(), i) ^ flip;
    } else if (kPerChunk <= 8 ||
               (line + kPerChunk <= end && (line + shift) % kStrip + kPerChunk <= kStrip)) {
      for (int i = 0; i < kPerChunk; ++i) out[i] = element_of<kBits>(chunk.data(), i) ^ flip;
    } else {
      for (int i = 0; i < std::min(kPerChunk, end - line); ++i)
        panel(line + shift + i, k + to_k) = element_of<kBits>(chunk.data(), i) ^ flip;
    }
  });
}

}  // namespace

MatrixDescriptor MatrixDescriptor::from_wgmma(u64 bits) {
  const auto bytes = [&](int first) { return static_cast<u32>(bit_field(bits, first, 14) << 4); };
  return {bytes(0),
          bytes(16),
          bytes(32),
          static_cast<u32>(bit_field(bits, 49, 3)),
          {kWgmmaSpans.at(bits >> 62)}};
}

u64 MatrixDescriptor::to_wgmma() const {
  const u64 mode =
      std::find(kWgmmaSpans.begin(), kWgmmaSpans.end(), swizzle.span) - kWgmmaSpans.begin();
  return start >> 4 | u64{leading} >> 4 << 16 | u64{stride} >> 4 << 32 | u64{base_offset} << 49 |
         mode << 62;
}

MatrixDescriptor MatrixDescriptor::from_tcgen05(u64 bits) {
  if (const u64 version = bit_field(bits, 46, 3); version != 1) {
    bad_input("its fixed field (bits 46-48) is {}, but must be 1{}", version,
              version == 0 ? "; a wgmma descriptor has 0" : "");
  }
  if (bit_field(bits, 53, 8) != 0) bad_input("its fixed field (bits 53-60) is not 0");
  if (bit_field(bits, 52, 1) != 0)
    bad_input("its leading-dimension mode (bit 52) is absolute, which only K = 96 takes");
  const u64 mode = bits >> 61;
  if (mode != 1 && mode % 2 != 0)
    bad_input("its swizzle mode (bits 61-63) is {}, but must be 0, 1, 2, 4 or 6", mode);
  MatrixDescriptor fields = from_wgmma(bits);
  if (mode == 1) fields.swizzle = {128, 32};
  return fields;
}

u64 MatrixDescriptor::to_tcgen05() const {
  return (to_wgmma() | u64{1} << 46) ^ (swizzle.atom == 32 ? u64{3} << 61 : 0);
}

std::optional<u32> SharedOperand::chunk_outside(u32 first, u32 end) const {
  // Before the swizzle, which stays within 128 bytes, no chunk is more than two atoms past the
  // last.
  const u32 last = chunk_address(first_line + lines - 1, depth - 1);
  if ((descriptor.start & ~127U) >= first && last + 2048 <= end) return std::nullopt;
  std::optional<u32> outside;
  for_each_chunk([&](u32 address, int, int) {
    if (!outside && (address < first || address + 16 > end)) outside = address;
  });
  return outside;
}

void SharedOperand::gather(const std::byte* shared, Panel<u32>& panel, int to_line, int to_k,
                           u32 flip) const {
  const auto copy = bits == 32        ? gather_elements<32, 4>
                    : bits == 16      ? gather_elements<16, 8>
                    : bits == 8       ? gather_elements<8, 16>
                    : bits == 6       ? gather_elements<6, 16>
                    : bits == 1       ? gather_elements<1, 128>
                    : per_chunk == 16 ? gather_elements<4, 16>
                                      : gather_elements<4, 32>;
  copy(*this, shared, panel, to_line, to_k, flip);
}

}  // namespace tcsim::ref
