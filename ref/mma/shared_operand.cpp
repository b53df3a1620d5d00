#include "ref/mma/shared_operand.h"

#include "ref/arithmetic/vector/shuffle.h"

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
  operand.per_chunk = kPerChunk;  // A compile-time constant makes chunk_address() cheaper.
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

void gather_straddling(const SharedOperand& operand, const std::byte* shared, Panel<u32>& panel,
                       int to_line, int to_k, u32 flip) {
  const int first = operand.bit_in_row(0, 0);
  const int end = operand.bit_in_row(0, operand.depth);
  std::vector<std::byte> row(round_up(end, 128) / 8 + 1);
  for (int line = 0; line < operand.lines; ++line) {
    for (int along = first / 128 * 16; 8 * along < end; along += 16)
      std::memcpy(&row[along], shared + operand.address_in_row(operand.first_line + line, along),
                  16);
    for (int k = 0, bit = first; k < operand.depth; ++k, bit += operand.bits) {
      u16 word = 0;
      std::memcpy(&word, &row[bit / 8], sizeof word);
      panel(to_line + line, to_k + k) = bit_field(word, bit % 8, operand.bits) ^ flip;
    }
  }
}

/// Fast path for an MN-major operand of 16 bits.
void gather_halves_across_lines(const SharedOperand& operand, const std::byte* shared,
                                Panel<u32>& panel, int to_line, int to_k, u32 flip) {
  const Swizzle swizzle = operand.descriptor.swizzle;
  const u32 base_offset = operand.descriptor.base_offset;
  // Unswizzled, the chunks for each k lie at a constant offset from those for the first.
  const auto plain = [&](int line, int k) {
    return swizzle(operand.address_in_row(k, 2 * (operand.first_line + line)), base_offset);
  };
  std::array<u32, kStrip> offsets;
  for (int first_k = 0; first_k < operand.depth; first_k += kStrip) {
    for (int k = 0; k < kStrip; ++k) offsets[k] = plain(0, first_k + k) - plain(0, 0);
    for (int line = 0; line < operand.lines; line += 8) {
      const u32 first = plain(line, 0);
      u32* out = &panel(to_line + line, to_k + first_k);
      for (int k = 0; k < kStrip; ++k, out += kStrip) {
        std::array<u16, 8> chunk;
        std::memcpy(chunk.data(), shared + swizzle(first + offsets[k], base_offset), sizeof chunk);
        for (int i = 0; i < 8; ++i) out[i] = chunk[i] ^ flip;
      }
    }
  }
}

/// Fast path for a K-major operand that consists of whole strips.
void gather_strips(const SharedOperand& operand, const std::byte* shared, Panel<u32>& panel,
                   int to_line, int to_k, u32 flip) {
  const Swizzle swizzle = operand.descriptor.swizzle;
  const u32 base_offset = operand.descriptor.base_offset;
  // A swizzle is its own inverse, so applying it again gives the unswizzled address. Unswizzled,
  // each strip lies at a constant offset from the first.
  const auto plain = [&](int line, int k) {
    return swizzle(operand.chunk_address(line, k), base_offset);
  };
  std::array<u32, kStrip> offsets;
  const u32 atom_bits = swizzle.atom == 16 ? 3 : 2;
  for (u32 i = 0; i < kStrip; ++i)
    offsets[i] =
        (i & low_bits(atom_bits)) * swizzle.span + (i >> atom_bits) * operand.descriptor.stride;
  const u32 strip_bytes = (kStrip >> atom_bits) * operand.descriptor.stride;
  for (int k = 0; k < operand.depth; k += operand.per_chunk) {
    u32 first = plain(operand.first_line, k);
    for (int line = 0; line < operand.lines; line += kStrip, first += strip_bytes) {
      std::array<u32, kStrip> addresses;
      for (int i = 0; i < kStrip; ++i) addresses[i] = swizzle(first + offsets[i], base_offset);
      spread_chunks(shared, addresses.data(), operand.bits, flip, &panel(to_line + line, to_k + k));
    }
  }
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

MatrixDescriptor MatrixDescriptor::from_tcgen05(u64 bits, Arch arch) {
  if (const u64 version = bit_field(bits, 46, 3); version != 1) {
    bad_input("its fixed field (bits 46-48) is {}, but must be 1{}", version,
              version == 0 ? "; a wgmma descriptor has 0" : "");
  }
  const bool is_rubin = arch == Arch::sm_107a;
  if (const int first = is_rubin ? 54 : 53; bit_field(bits, first, 61 - first) != 0)
    bad_input("its fixed field (bits {}-60) is not 0", first);
  const u64 mode = bits >> 61;
  if (mode != 1 && mode % 2 != 0)
    bad_input("its swizzle mode (bits 61-63) is {}, but must be 0, 1, 2, 4 or 6", mode);
  MatrixDescriptor fields = from_wgmma(bits);
  if (mode == 1) fields.swizzle = {128, 32};
  fields.start = bit_field(bits & ~unused_bits(arch), 0, 16) << 4;
  fields.leading = bit_field(bits & ~unused_bits(arch), 16, 16) << 4;
  fields.leading_is_absolute = bit_field(bits, 52, 1) != 0;
  fields.second_segment = bit_field(bits, 53, 1) != 0;
  return fields;
}

u64 MatrixDescriptor::to_tcgen05() const {
  return (to_wgmma() | u64{1} << 46 | static_cast<u64>(leading_is_absolute) << 52 |
          static_cast<u64>(second_segment) << 53) ^
         (swizzle.atom == 32 ? u64{3} << 61 : 0);
}

std::optional<u32> SharedOperand::chunk_outside(u32 first, u32 end) const {
  std::optional<u32> outside;
  for_each_chunk([&](u32 address, int, int) {
    if (!outside && (address < first || address + 16 > end)) outside = address;
  });
  return outside;
}

void SharedOperand::gather(const std::byte* shared, Panel<u32>& panel, int to_line, int to_k,
                           u32 flip) const {
  if (!mn_major && bits * per_chunk == 128 && bits >= 4 && lines % kStrip == 0 &&
      to_line % kStrip == 0)
    return gather_strips(*this, shared, panel, to_line, to_k, flip);
  if (mn_major && bits == 16 && depth % kStrip == 0 && first_line % 8 == 0 &&
      !descriptor.leading_is_absolute)
    return gather_halves_across_lines(*this, shared, panel, to_line, to_k, flip);
  if (straddles()) return gather_straddling(*this, shared, panel, to_line, to_k, flip);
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
