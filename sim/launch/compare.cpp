#include "sim/launch/compare.h"

#include "base/array.h"
#include "sim/launch/pattern.h"
#include "sim/launch/validate.h"

namespace tcsim::sim {

std::optional<Mismatch> compare(const std::string& buffer, const Array& expected,
                                const Array& actual, std::span<const Buffer> inputs,
                                std::optional<Format> format) {
  constexpr std::size_t kMostShown = 8;
  const std::span<const std::byte> wanted = expected.bytes();
  const std::span<const std::byte> got = actual.bytes();
  if (wanted.empty() || std::memcmp(wanted.data(), got.data(), wanted.size()) == 0)
    return std::nullopt;

  DType dtype = expected.dtype();
  std::vector<std::size_t> shape = expected.shape();
  if (dtype.size > sizeof(u64)) {  // Wide elements are listed byte by byte.
    shape.push_back(dtype.size);
    dtype = {};
  }
  if (format && std::cmp_not_equal(bit_width(*format), 8 * dtype.size)) format.reset();
  Mismatch mismatch{buffer, dtype, wanted.size() / dtype.size, 0, {}, "", format};
  for (std::size_t index = 0; index < mismatch.elements; ++index) {
    Mismatch::Element element;
    std::memcpy(&element.expected, &wanted[index * dtype.size], dtype.size);
    std::memcpy(&element.actual, &got[index * dtype.size], dtype.size);
    if (element.expected == element.actual || mismatch.differing++ >= kMostShown) continue;
    element.index = coordinates(shape, index);
    mismatch.first.push_back(std::move(element));
  }
  constexpr std::size_t kMostInputs = 8;
  std::vector<const Buffer*> arrays;
  for (const Buffer& input : inputs) {
    if (input.name != buffer && arrays.size() < kMostInputs) arrays.push_back(&input);
  }
  mismatch.pattern = name_pattern(expected, actual, format, arrays);
  return mismatch;
}

std::optional<Mismatch> compare(const Buffer& buffer, const Array& expected, const Array& actual,
                                std::span<const Buffer> inputs) {
  const std::vector<ByteRange> ranges = address_bytes(buffer);
  if (ranges.empty()) return compare(buffer.name, expected, actual, inputs, buffer.format);
  Array masked = actual;
  for (const auto& [at, bytes] : ranges) {
    if (at > masked.bytes().size() || bytes > masked.bytes().size() - at)
      bad_input("buffer '{}' has no {} bytes at {} to hold addresses", buffer.name, bytes, at);
    std::ranges::copy(expected.bytes().subspan(at, bytes), masked.bytes().subspan(at).begin());
  }
  return compare(buffer.name, expected, masked, inputs, buffer.format);
}

std::vector<ByteRange> address_bytes(const Buffer& buffer) {
  if (buffer.addresses) return *buffer.addresses;
  std::vector<ByteRange> ranges;
  for (const Field& field : buffer.fields) ranges.push_back({field.at, bytes_of(field)});
  for (const FunctionPointer& pointer : buffer.functions)
    ranges.push_back({pointer.at, sizeof(u64)});
  return ranges;
}

void count_compared(const Buffer& buffer, Report& report) {
  std::size_t compared = buffer.data.bytes().size();
  for (const ByteRange& range : address_bytes(buffer)) {
    compared -= std::min(compared, range.bytes);
    report.address_words += ceil_div(range.bytes, sizeof(u64));
  }
  report.bytes_compared += compared;
}

}  // namespace tcsim::sim
