// Blackwell's forms of cvt that take random bits or scale factors as a further operand.
#pragma once

#include "sim/isa/decoder.h"

namespace tcsim::sim {

constexpr std::string_view kScaled = "scaled::n2::ue8m0";

/// Records that the instruction's results are inferred from `source`.
void note_evidence(Decoder& d, std::string_view source);

/// cvt.rs
void decode_stochastic_conversion(Decoder& d);
/// cvt with .s2f6x2 or .scaled::n2::ue8m0
void decode_scaled_conversion(Decoder& d);

}  // namespace tcsim::sim
