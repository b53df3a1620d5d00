// How much of an operand's layout in global memory the kernel's own hops leave open.
//
// Any kernel is right for some layout of its inputs. A hop that computes rows and columns shows
// that the kernel takes an array for a matrix. A hop that computes none shows nothing, and the
// array may then have been laid out in advance.
#pragma once

#include "sim/products/route.h"

namespace tcsim::sim::products {

struct Latitude {
  bool is_packed = false;   ///< A hop unpacks words, so the order of the elements is the format's.
  bool is_indexed = false;  ///< A hop takes its addresses from memory.
  bool is_flat = false;     ///< The array is copied to shared memory as a string of bytes.
  bool is_total = false;    ///< The positions do not stand for a matrix's elements at all.
  std::string reason;       ///< For the widest of these.
};

/// The latitude of one of the roles that a break names. A declared product leaves none.
Latitude latitude_of(const Trace& trace, const Contraction& contraction, const Break& found,
                     Role role);

}  // namespace tcsim::sim::products
