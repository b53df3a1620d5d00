#pragma once

namespace tcsim::sim {

class Decoder;

/// Any `.approx` instruction, or `div.full`.
void decode_approximation(Decoder& d);

}  // namespace tcsim::sim
