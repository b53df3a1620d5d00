// Which matrix instructions exist, and on which targets. Each family of instructions is one table
// row in catalogue.cpp. Validation, the probes and the support matrix all come from those rows.
#pragma once

#include <string_view>
#include <vector>

#include "ref/catalogue/chip.h"
#include "ref/catalogue/variant.h"

namespace tcsim::ref {

/// The value that Variant::unpaired_fp4 must have on `target`.
bool has_unpaired_fp4(const Variant& variant, Target target);

bool is_legal(const Variant& variant, Target target);

/// Throws an InputError that says what is wrong if `target` has no such instruction.
void check_legal(const Variant& variant, Target target);

/// Parses the spelling `text`. Throws an InputError if it is malformed or `target` lacks it.
Variant find_variant(std::string_view text, Target target);

/// Every variant of one unit that the target has.
std::vector<Variant> variants(Unit unit, Target target);

}  // namespace tcsim::ref
