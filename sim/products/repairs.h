// Small changes that may mend a break. diagnosis.cpp replays each to see whether it does.
#pragma once

#include "sim/products/route.h"

namespace tcsim::sim::products {

/// The MMAs of a contraction.
std::set<const ir::Instruction*> products_of(const Contraction& contraction);

/// Other descriptor fields, swizzles, alignments and transpositions, the smallest first. For an
/// operand, only those that give the spot's step constant strides.
std::vector<Change> other_settings(AddressTables& tables, const Contraction& contraction,
                                   const Spot& spot);

/// The addresses at which a tile's reader or its writer would make an operand the plain matrix that
/// the contraction's other matrices call for. With `in_global`, also those of global loads and
/// stores.
std::vector<Change> other_addresses(const AddressTables& tables, const Contraction& contraction,
                                    Role role, bool in_global);

/// For an operand that goes straight between global memory and registers: changes in which each
/// lane accesses the same addresses as before, but in another order.
std::vector<Change> other_register_orders(const AddressTables& tables,
                                          const Contraction& contraction, Role role);

/// The columns and ids in TMEM at which each step would find the scales that follow the last's,
/// and other descriptors for the copies that put them there.
std::vector<Change> other_scales(AddressTables& tables, const Contraction& contraction,
                                 const Spot& spot);

}  // namespace tcsim::sim::products
