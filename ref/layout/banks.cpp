#include "ref/layout/banks.h"

#include <array>

namespace tcsim::ref {

BankUse& BankUse::operator+=(const BankUse& other) {
  passes += other.passes;
  least += other.least;
  worst = std::max(worst, other.worst);
  return *this;
}

BankUse use_of_banks(std::span<const LaneAccess> accesses, u32 bytes_each) {
  const int group = std::max<int>(1, 128 / std::max(4U, bytes_each));
  BankUse use;
  for (auto access = accesses.begin(); access != accesses.end();) {
    std::vector<u32> words;
    std::array<int, 32> depths{};
    for (const int number = access->lane / group;
         access != accesses.end() && access->lane / group == number; ++access) {
      for (u32 word = access->address / 4; 4 * word < access->address + std::min(bytes_each, 128U);
           ++word) {
        if (contains(words, word)) continue;
        words.push_back(word);
        ++depths.at(word % 32);
      }
    }
    const int passes = *std::max_element(depths.begin(), depths.end());
    use += {static_cast<u64>(passes), 1, passes};
  }
  return use;
}

}  // namespace tcsim::ref
