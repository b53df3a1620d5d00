// Comparing what a launch left in a buffer with what was expected.
#pragma once

#include <optional>

#include "tcsim/launch.h"

namespace tcsim::sim {

/// Compares two arrays of equal size byte for byte. The first differences are listed as elements of
/// `format` if given, or else of the type of `expected`. `inputs` may help to name the pattern.
std::optional<Mismatch> compare(const std::string& buffer, const Array& expected,
                                const Array& actual, std::span<const Buffer> inputs = {},
                                std::optional<Format> format = {});

/// Compares two results of one buffer, ignoring the bytes that hold addresses.
std::optional<Mismatch> compare(const Buffer& buffer, const Array& expected, const Array& actual,
                                std::span<const Buffer> inputs);

/// The bytes of a buffer that hold addresses: its `addresses` if given, or else its fields.
std::vector<ByteRange> address_bytes(const Buffer& buffer);
/// Adds the buffer to the report's counts of compared bytes and of skipped address words.
void count_compared(const Buffer& buffer, Report& report);

}  // namespace tcsim::sim
