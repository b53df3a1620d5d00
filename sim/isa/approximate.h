#pragma once

#include "sim/isa/decoder.h"

namespace tcsim::sim {

/// The evidence for the bits that an .approx or .full instruction gives on a chip.
Evidence evidence_of_approximation(std::string_view opcode, Arch arch);

/// Decodes the .approx forms of rcp and sqrt.
void decode_approximation(Decoder& d);

/// div.approx and div.full multiply by a reciprocal. Returns the slots of the two factors.
std::array<Slot, 2> emit_quotient_factors(Body& d, std::array<Slot, 2> in, bool full, bool ftz);

}  // namespace tcsim::sim
