// Chips, and the PTX targets that run on them.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "base/base.h"

namespace tcsim::ref {

/// A PTX `.target`: sm_80, sm_90a (that chip alone) or sm_100f (that family).
struct Target {
  int sm = 0;
  char suffix = 0;
};

/// Parses a target such as "sm_90a". sm_101 is an older name of sm_110, and is read as sm_110.
Target parse_target(std::string_view text);
std::string to_string(Target target);

/// The range of targets that have a feature.
struct Availability {
  int first = 0;
  int last = 999;
  std::string_view suffixes{};  ///< If not empty, the target must have one of these suffixes.
  std::array<int, 2> except{};  ///< SM versions within the range that lack the feature.

  bool includes(Target target) const;
  std::string describe() const;
};

constexpr Availability kHopperOnly{90, 90, "a"};
constexpr Availability kBlackwell{100, 121, "af"};
/// The targets of tcgen05, Rubin among them.
constexpr Availability kDatacenterBlackwell{100, 110, "af"};
/// The targets of tcgen05.mma.kind::i8.
constexpr Availability kIntegerTcgen05{100, 110, "a", {103, 107}};
constexpr Availability kRubin{107, 107, "af"};
constexpr Availability kRubinOnly{107, 107, "a"};
/// The targets of K = 96, of absolute leading dimensions and of the 96-byte swizzle.
constexpr Availability kRowsOf96{103, 107, "a"};
constexpr Availability kConsumerBlackwell{120, 121, "af"};

struct Chip {
  Arch arch;
  std::string_view name;
  std::string_view card;  ///< The product whose SM count and limits are given below.
  Target target;          ///< The PTX target that enables all of the chip's features.
  int multiprocessors;
  int threads_per_multiprocessor;
  int ctas_per_multiprocessor;
  u32 shared_bytes;  ///< The maximum for one CTA.

  /// Whether code compiled for the target `code` runs on this chip.
  bool runs(Target code) const;
  /// The address of a CTA's first shared variable.
  u32 first_shared_address() const { return target.sm >= 90 ? 1024 : 0; }
  /// The shared memory that the driver reserves in each CTA.
  u32 reserved_shared_bytes() const { return target.sm >= 80 ? 1024 : 0; }
  /// The shared memory that a kernel can opt in to. More needs Rubin's oversized mode.
  u32 opt_in_shared_bytes() const { return std::min(shared_bytes, 227U << 10); }
  /// The columns of TMEM, on a chip that has it.
  int tmem_columns() const { return target.sm == 107 ? 576 : 512; }
  u32 shared_per_multiprocessor() const { return shared_bytes + reserved_shared_bytes(); }
};

std::span<const Chip> chips();
const Chip& chip(Arch arch);
/// The oldest chip that runs code for `target`, which is simulated when the user names none.
Arch default_arch(Target target);

}  // namespace tcsim::ref
