#include "apps/cuda/device.h"

#include <cstring>
#include <map>

#include "apps/cuda/log.h"
#include "apps/cuda/status.h"

namespace tcsim::cuda {
namespace {

constexpr int kLastAttribute = 160;

struct Card {
  u64 mebibytes;
  int l2_mebibytes;
  int bus_bits;
  int clock_mhz;
  int memory_mhz;
};

/// A typical card with the chip. The H100's figures were measured, and the others are nominal.
const Card& card() {
  static constexpr std::array<Card, 13> kCards{{{32 << 10, 6, 4096, 1530, 877},
                                                {16 << 10, 4, 256, 1590, 5001},
                                                {80 << 10, 40, 5120, 1410, 1593},
                                                {48 << 10, 6, 384, 1740, 7251},
                                                {64 << 10, 4, 256, 1300, 3200},
                                                {48 << 10, 96, 384, 2520, 9001},
                                                {81079, 50, 5120, 1980, 2619},
                                                {180 << 10, 126, 7680, 1965, 3996},
                                                {270 << 10, 126, 7680, 2032, 3996},
                                                {288 << 10, 126, 16384, 2376, 5371},
                                                {128 << 10, 32, 256, 1575, 4266},
                                                {32 << 10, 96, 512, 2407, 14001},
                                                {128 << 10, 24, 256, 2418, 4266}}};
  return kCards.at(static_cast<std::size_t>(chip().arch));
}

/// The device's attributes, by number. Any other attribute is 0: tcsim has no textures, no peers
/// and no access to pageable memory.
std::map<int, s64> make_attributes() {
  const ref::Chip& c = chip();
  const bool ampere = c.target.sm >= 80;
  const s64 l2_bytes = s64{card().l2_mebibytes} << 20;
  std::map<int, s64> values{
      {1, 1024},
      {2, 1024},
      {3, 1024},
      {4, 64},  // Threads of a block.
      {5, 0x7fff'ffff},
      {6, 0xffff},
      {7, 0xffff},  // Blocks of a grid.
      {8, 48 << 10},
      {81, c.shared_per_multiprocessor()},
      {97, c.opt_in_shared_bytes()},
      {150, c.shared_bytes > c.opt_in_shared_bytes() ? c.shared_bytes : 0},
      {111, c.reserved_shared_bytes()},  // Shared memory.
      {9, 64 << 10},                     // Constant memory.
      {10, kWarpSize},
      {11, 0x7fff'ffff},
      {14, 512},
      {30, 512},
      {51, 32},  // The greatest pitch, and alignments.
      {12, 64 << 10},
      {82, 64 << 10},  // Registers.
      {13, card().clock_mhz * 1000},
      {36, card().memory_mhz * 1000},
      {37, card().bus_bits},
      {16, multiprocessors()},
      {39, c.threads_per_multiprocessor},
      {106, c.ctas_per_multiprocessor},
      {38, l2_bytes},
      {108, ampere ? l2_bytes / 8 * 5 : 0},
      {109, ampere ? 128 << 20 : 0},
      {75, c.target.sm / 10},
      {76, c.target.sm % 10},
      {120, c.target.sm >= 90},
      {127, c.target.sm >= 90},  // Clusters, and tensor maps.
  };
  for (const int supported : {15, 19, 31, 40, 41, 78, 79, 80, 83, 89, 90, 91, 95, 99, 102, 115})
    values[supported] = 1;
  return values;
}

/// A run of members of cudaDeviceProp.
struct Members {
  std::vector<int> attributes;  ///< The attribute that each member holds; 0 for a member that is 0.
  std::size_t bytes = sizeof(int);
  bool before_13 = false;
};

/// The layout of cudaDeviceProp, from sharedMemPerBlock on.
std::vector<Members> property_layout() {
  const auto wide = [](std::vector<int> attributes) {
    return Members{std::move(attributes), sizeof(u64)};
  };
  const auto removed = [](int attribute) { return Members{{attribute}, sizeof(int), true}; };
  const Members texture_limits{std::vector<int>(39)};
  return {wide({8}),
          {{12, 10}},
          wide({11}),
          {{1, 2, 3, 4, 5, 6, 7}},
          removed(13),
          wide({9}),
          {{75, 76}},
          wide({14, 51}),
          removed(15),
          {{16}},
          removed(17),
          {{18, 19}},
          removed(20),
          removed(69),
          texture_limits,
          wide({30}),
          {{31, 32, 33, 34, 50, 35, 40, 41}},
          removed(36),
          {{37, 38, 108, 39, 78, 79, 80}},
          wide({81}),
          {{82, 83, 84, 85, 86}},
          removed(87),
          {{88, 89, 90, 91, 95}},
          removed(96),
          wide({97}),
          {{100, 101, 106, 109}},
          wide({111}),
          {{99, 112, 113, 114, 115, 116, 117, 118, 119, 121, 125, 120}},
          {std::vector<int>(64)}};
}

}  // namespace

const ref::Chip& chip() { return ref::chip(parse_arch(settings().arch)); }

std::string device_name() { return fmt::format("NVIDIA {} (tcsim)", chip().card); }

u32 multiprocessors() {
  return settings().multiprocessors != 0 ? settings().multiprocessors : chip().multiprocessors;
}

u64 total_memory() { return card().mebibytes << 20; }

int device_attribute(int number) {
  const std::map<int, s64> values = make_attributes();
  require(number > 0 && number <= kLastAttribute);
  return values.contains(number) ? static_cast<int>(values.at(number)) : 0;
}

void describe_device(void* properties, int major_version) {
  require(properties != nullptr);
  constexpr std::size_t kNamesBytes = 288;
  std::string bytes = device_name();
  bytes.resize(kNamesBytes);
  const auto put = [&](u64 value, std::size_t size) {
    bytes.resize(round_up(bytes.size(), size));
    bytes.append(reinterpret_cast<const char*>(&value), size);
  };
  put(total_memory(), sizeof(u64));
  for (const Members& members : property_layout()) {
    if (members.before_13 && major_version >= 13) continue;
    for (const int attribute : members.attributes)
      put(attribute == 0 ? 0 : device_attribute(attribute), members.bytes);
  }
  std::memcpy(properties, bytes.data(), bytes.size());
}

}  // namespace tcsim::cuda
