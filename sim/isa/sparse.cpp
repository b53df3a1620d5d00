// spcompress and spdecompress, between dense and structured sparse vectors in a lane's registers.
// Elements and indices are packed from the lowest bit of the first register.
#include "sim/isa/sparse.h"

namespace tcsim::sim {
namespace {

constexpr int kMostVectorRegisters = 253;

u32 packed_field(std::span<const u32> words, int index, int bits) {
  return static_cast<u32>(bit_field(words[index * bits / 32], index * bits % 32, bits));
}

void set_packed_field(std::span<u32> words, int index, int bits, u32 value) {
  u32& word = words[index * bits / 32];
  const int shift = index * bits % 32;
  word = (word & ~(low_bits(bits) << shift)) | value << shift;
}

std::vector<u32> words_of_lane(const Warp& warp, int lane, const std::vector<Slot>& slots) {
  std::vector<u32> words(slots.size());
  std::ranges::transform(slots, words.begin(), [&](Slot slot) { return warp[slot][lane]; });
  return words;
}

void set_words_of_lane(Warp& warp, int lane, const std::vector<Slot>& slots,
                       std::span<const u32> words) {
  for (std::size_t i = 0; i < slots.size(); ++i) warp[slots[i]][lane] = words[i];
}

/// The modifiers that both instructions have.
struct SparseForm {
  int element_bits;
  int index_bits;
  int repeats;

  explicit SparseForm(Decoder& d)
      : element_bits(d.type("b8 b16").bits),
        index_bits(d.take_one("b2 b4")[1] - '0'),
        repeats(std::stoi(std::string(d.take_one("x1 x2 x4 x8 x16 x32 x64").substr(1)))) {
    d.require(ref::kRubinOnly);
  }
};

void compress_vector(Decoder& d) {
  const SparseForm form(d);
  d.take_one("sp::2:4");
  const CompressedVector result{
      d.destination_words(0, ceil_div(form.repeats * form.index_bits, form.element_bits), kB32),
      d.destination_words(1, form.repeats, kB32), form.index_bits, form.element_bits};
  d.emit([result, dense = d.source_words(2, 2 * form.repeats, kB32),
          descriptor = d.source(3, kB32)](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      const u32 bits = warp[descriptor][lane];
      try {
        result.write(warp, lane, ref::Selection::decode(bits, result.element_bits),
                     words_of_lane(warp, lane, dense));
      } catch (const InputError& error) {
        warp.fault("protocol/sparsity-descriptor", lane_bit(lane),
                   fmt::format("spcompress's descriptor {:#x}: {}", bits, error.what()));
      }
    });
  });
}

void decompress_vector(Decoder& d) {
  const SparseForm form(d);
  const std::string_view factor =
      d.take_one("sp::1:2 sp::1:4 sp::1:8 sp::1:16 sp::2:4 sp::2:8 sp::2:16 sp::4:8 sp::4:16");
  const int stored = factor[4] - '0';
  const int group = std::stoi(std::string(factor.substr(6)));
  const int dense_bits = group * form.element_bits * form.repeats;
  const int index_words = ceil_div(stored * form.index_bits * form.repeats, 32);
  const int value_words = ceil_div(stored * form.element_bits * form.repeats, 32);
  if (stored * form.element_bits > 32)
    bad_input("the stored elements of a group must fit one register");
  if (group > 1 << form.index_bits) bad_input(".b2 indices cannot reach a group of {}", group);
  if (dense_bits < 32 || dense_bits > 32 * 128)
    bad_input("its result must fill 1 to 128 registers");
  if (dense_bits / 32 + index_words + value_words > kMostVectorRegisters)
    bad_input("it would take more than {} registers", kMostVectorRegisters);
  d.emit([=, result = d.destination_words(0, dense_bits / 32, kB32),
          index_slots = d.source_words(1, index_words, kB32),
          value_slots = d.source_words(2, value_words, kB32)](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      const std::vector<u32> indices = words_of_lane(warp, lane, index_slots);
      const std::vector<u32> values = words_of_lane(warp, lane, value_slots);
      std::vector<u32> dense(result.size());
      for (int i = 0; i < stored * form.repeats; ++i) {
        const auto index = static_cast<int>(packed_field(indices, i, form.index_bits));
        if (index < group) {
          set_packed_field(dense, i / stored * group + index, form.element_bits,
                           packed_field(values, i, form.element_bits));
        } else {
          warp.report("protocol/sparse-metadata", lane_bit(lane),
                      fmt::format("index {} of an spdecompress is {}, but a group has {} elements",
                                  i, index, group),
                      "what a card does with such an index is not defined");
        }
      }
      set_words_of_lane(warp, lane, result, dense);
    });
  });
}

}  // namespace

std::vector<int> CompressedVector::write(Warp& warp, int lane, const ref::Selection& selection,
                                         std::span<const u32> dense) const {
  std::vector<u32> index_words(indices.size());
  std::vector<u32> value_words(values.size());
  std::vector<int> kept;
  for (int first = 0; first * element_bits < 32 * std::ssize(dense); first += 4) {
    std::array<u32, 4> group{};
    for (int i = 0; i < 4; ++i) group.at(i) = packed_field(dense, first + i, element_bits);
    for (const int index : selection.choose(group)) {
      const auto place = static_cast<int>(kept.size());
      set_packed_field(index_words, place, index_bits, index);
      set_packed_field(value_words, place, element_bits, group.at(index));
      kept.push_back(first + index);
    }
  }
  set_words_of_lane(warp, lane, indices, index_words);
  set_words_of_lane(warp, lane, values, value_words);
  return kept;
}

void add_sparse_instructions(InstructionSet& set) {
  set.add("spcompress", compress_vector);
  set.add("spdecompress", decompress_vector);
}

}  // namespace tcsim::sim
