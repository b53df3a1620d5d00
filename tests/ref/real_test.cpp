// Compares the integer implementation of floating point with the host's, in every rounding mode.
#include "ref/number/real.h"

#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>

#include "base/float_environment.h"
#include "gpu/probes/random.h"

namespace tcsim::ref {
namespace {

template <class Float, class Bits>
void compare_with_host(Format format) {
  const DefaultFloatEnvironment restore;
  gpu::Random random(1);
  for (const auto& [rounding, host_mode] : {std::pair(Rounding::nearest_even, FE_TONEAREST),
                                            {Rounding::toward_zero, FE_TOWARDZERO},
                                            {Rounding::down, FE_DOWNWARD},
                                            {Rounding::up, FE_UPWARD}}) {
    std::fesetround(host_mode);
    for (int i = 0; i < 20'000; ++i) {
      const std::array bits{draw_edge_float(format, random), draw_edge_float(format, random),
                            draw_edge_float(format, random)};
      const auto host = [&](int which) {
        return std::bit_cast<Float>(static_cast<Bits>(bits.at(which)));
      };
      const auto real = [&](int which) { return unpack(format, bits.at(which)); };
      for (const auto& [exact, expected] :
           {std::pair(add(real(0), real(1), rounding), host(0) + host(1)),
            {multiply(real(0), real(1)), host(0) * host(1)},
            {divide(real(0), real(1)), host(0) / host(1)},
            {square_root(real(0)), std::sqrt(host(0))},
            {add(multiply(real(0), real(1)), real(2), rounding),
             std::fma(host(0), host(1), host(2))}}) {
        const u64 wanted =
            std::isnan(expected) ? info(format).canonical_nan() : std::bit_cast<Bits>(expected);
        ASSERT_EQ(pack(format, exact, rounding), wanted)
            << std::hex << bits[0] << ' ' << bits[1] << ' ' << bits[2];
      }
    }
  }
}

TEST(Real, AgreesWithTheHostsFloats) { compare_with_host<float, u32>(Format::f32); }
TEST(Real, AgreesWithTheHostsDoubles) { compare_with_host<double, u64>(Format::f64); }

}  // namespace
}  // namespace tcsim::ref
