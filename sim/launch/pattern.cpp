#include "sim/launch/pattern.h"

#include <cmath>
#include <set>
#include <unordered_map>

#include "base/ranges.h"
#include "ref/number/elements.h"
#include "sim/launch/element_type.h"

namespace tcsim::sim {
namespace {

using std::size_t;
using Answer = std::optional<std::string>;

/// Treats unsigned words as the floats of the same width, whose bits they usually hold.
ElementType type_for_patterns(DType dtype, std::optional<Format> format) {
  const DType as_float{'f', dtype.size};
  return {!format && dtype.kind != 'i' && ref::float_format(as_float) ? as_float : dtype, format};
}

/// Each public method tests for one pattern, and describes it if the arrays show it.
class Differences {
 public:
  Differences(const Array& expected, const Array& actual, std::optional<Format> format)
      : dtype_(expected.dtype()),
        type_(type_for_patterns(dtype_, format)),
        is_float_(format || dtype_.kind == 'f'),
        expected_(expected.bytes()),
        actual_(actual.bytes()),
        size_(expected.size()),
        cols_(expected.shape().empty() ? 1 : expected.shape().back()),
        rows_(size_ / cols_) {
    for (size_t i = 0; i < size_; ++i) {
      if (wanted(i) != got(i)) wrong_.push_back(i);
    }
  }

  Answer rounding() const {
    if (!type_.is_float()) return {};
    const auto ordinal = [sign = u64{1} << (8 * dtype_.size - 1)](u64 bits) {
      return (bits & sign) != 0 ? -s128{bits ^ sign} : s128{bits};
    };
    s128 ulps = 0;
    double error = 0;
    double largest = 0;
    for (const size_t i : wrong_) {
      ulps = std::max(
          {ulps, ordinal(wanted(i)) - ordinal(got(i)), ordinal(got(i)) - ordinal(wanted(i))});
      if (!std::isfinite(excess(i))) return {};
      error = std::max(error, std::abs(excess(i)));
      largest = std::max(largest, std::abs(type_.value(wanted(i))));
    }
    if (ulps == 0) return "only the signs of zeros differ";
    if (ulps <= (dtype_.size == 1 ? 1 : dtype_.size == 2 ? 8 : 64))
      return fmt::format("rounding: every value is within {} ulp", static_cast<int>(ulps));
    if (!is_float_ || error > largest / 256) return {};
    return fmt::format(
        "rounding, or a narrower type on the way: the largest error is {:.2g}, among values up to "
        "{:.3g}",
        error, largest);
  }

  Answer transposed() const {
    if (holds([&](size_t i) { return i % rows_ * cols_ + i / rows_; }))
      return "all values right, but transposed";
    return {};
  }

  /// Finds whole rows, or whole columns, that are right but permuted.
  Answer reordered(bool of_rows) const {
    const size_t lines = of_rows ? rows_ : cols_;
    std::vector<u64> actual_hashes(lines);
    std::vector<u64> expected_hashes(lines);
    const auto mix = [](u64& hash, u64 bits) {
      hash = std::rotl((hash ^ bits) * 0x9e37'79b9'7f4a'7c15, 29) + 1;
    };
    for (size_t i = 0; i < size_; ++i) {
      mix(actual_hashes[of_rows ? i / cols_ : i % cols_], got(i));
      mix(expected_hashes[of_rows ? i / cols_ : i % cols_], wanted(i));
    }
    std::unordered_map<u64, size_t> line_of;
    std::vector<size_t> moved;
    for (size_t line = 0; line < lines; ++line) {
      if (actual_hashes[line] != expected_hashes[line])
        line_of.try_emplace(expected_hashes[line], moved.emplace_back(line));
    }
    const auto first = moved.empty() ? line_of.end() : line_of.find(actual_hashes[moved[0]]);
    const size_t source = first == line_of.end() ? 0 : first->second;
    const auto sorted = [](std::vector<u64> hashes) {
      return std::sort(hashes.begin(), hashes.end()), hashes;
    };
    if (moved.empty() || sorted(actual_hashes) != sorted(expected_hashes)) return {};
    const std::string_view noun = of_rows ? "row" : "column";
    const size_t half = moved.size() / 2;
    bool exchanged = moved.size() % 2 == 0;
    for (size_t i = 0; i < half; ++i)
      exchanged &= actual_hashes[moved[i]] == expected_hashes[moved[half + i]] &&
                   actual_hashes[moved[half + i]] == expected_hashes[moved[i]];
    if (exchanged)
      return fmt::format("all values right, {}s {} and {} exchanged", noun,
                         describe_ranges(std::span(moved).first(half)),
                         describe_ranges(std::span(moved).subspan(half)));
    return fmt::format("all values right, {0}s {1} in another order; {0} {2} holds {0} {3}", noun,
                       describe_ranges(moved), moved[0], source);
  }

  /// Finds two bits of the element index that are exchanged, or two adjacent bit fields.
  Answer index_bits() const {
    const int col_bits = std::countr_zero(cols_);
    const int bits = col_bits + std::countr_zero(rows_);
    const auto holds_for = [&](auto change) {
      return holds([&](size_t i) {
        const size_t low = change(i % cols_ % (size_t{1} << col_bits) | i / cols_ << col_bits);
        return (low >> col_bits) * cols_ +
               (i % cols_ >> col_bits << col_bits | (low & low_bits(col_bits)));
      });
    };
    const auto bit_name = [&](int bit) {
      return bit < col_bits ? fmt::format("column bit {}", bit)
                            : fmt::format("row bit {}", bit - col_bits);
    };
    for (int low = 0; low < bits; ++low) {
      for (int high = low + 1; high < bits; ++high) {
        const size_t both = size_t{1} << low | size_t{1} << high;
        if (holds_for([&](size_t i) { return std::has_single_bit(i & both) ? i ^ both : i; }))
          return fmt::format("{} and {} of the index are exchanged", bit_name(low), bit_name(high));
        const int width = high + 1 - low;
        for (int inner = 1; inner < width; ++inner) {
          const auto rotate = [&](size_t i) {
            return (i & ~(low_bits(width) << low)) | (bit_field(i, low, inner) << (width - inner) |
                                                      bit_field(i, low + inner, width - inner))
                                                         << low;
          };
          if (holds_for(rotate))
            return fmt::format("the index from {0} up is split ({1},{2}) but should be ({2},{1})",
                               bit_name(low), 1 << (width - inner), 1 << inner);
        }
      }
    }
    return {};
  }

  /// Finds a swizzle: within each 128 bytes, or each row, the index is XORed with one mask.
  Answer swizzled() const {
    for (const size_t span : {128 / dtype_.size, cols_}) {
      if (size_ % span != 0 || !std::has_single_bit(span) || span > 1024) continue;
      std::set<size_t> masks;
      bool fits = true;
      for (size_t first = 0; fits && first < size_; first += span) {
        const auto works = [&](size_t mask) {
          for (size_t i = first; i < first + span; ++i) {
            if (got(i) != wanted(i ^ mask)) return false;
          }
          return true;
        };
        size_t mask = 0;
        while (mask < span && !works(mask)) ++mask;
        fits = mask < span;
        if (mask != 0) masks.insert(mask);
      }
      if (!fits || masks.size() < 2) continue;
      size_t any = 0;
      for (const size_t mask : masks) any |= mask;
      return fmt::format(
          "all values right, but swizzled: pieces of {} bytes are exchanged within each {} bytes",
          dtype_.size << std::countr_zero(any), dtype_.size << std::bit_width(any));
    }
    return {};
  }

  Answer missing_slice(const Buffer& left, const Buffer& right) const {
    const auto is_matrix = [](const Buffer& buffer) {
      const Array& array = buffer.data;
      return array.shape().size() == 2 && array.dtype().size <= 8 &&
             (buffer.format || one_of(array.dtype().kind, {'f', 'i'}));
    };
    const auto value = [](const Buffer& buffer, size_t index) {
      return ElementType::of(buffer).value(element_bits(buffer.data, index));
    };
    const Array& a = left.data;
    const Array& b = right.data;
    if (!is_matrix(left) || !is_matrix(right) || a.shape()[0] != rows_) return {};
    const size_t depth = a.shape()[1];
    for (const bool is_transposed : {false, true}) {
      if (b.shape() != (is_transposed ? std::vector{cols_, depth} : std::vector{depth, cols_}))
        continue;
      const auto product = [&](size_t i, size_t k) {
        return value(left, i / cols_ * depth + k) *
               value(right, is_transposed ? i % cols_ * depth + k : k * cols_ + i % cols_);
      };
      if (Answer answer = find_slice(depth, product)) return answer;
    }
    return {};
  }

  /// Finds blocks of the matrix that hold the right values of other blocks.
  Answer blocks() const {
    for (const auto& [height, width] : block_sizes()) {
      if (Answer answer = misplaced_blocks(height, width)) return answer;
    }
    return {};
  }

  /// Finds rows, columns or blocks that are each off by one factor, as after a wrong scale.
  Answer factors() const {
    if (!type_.is_float() || !common_trait().empty()) return {};
    for (const auto& [height, width] : block_sizes()) {
      if (Answer answer = scaled_blocks(height, width)) return answer;
    }
    return {};
  }

  /// Says where the wrong values are, and what they have in common.
  Answer extent() const {
    std::set<size_t> rows;
    std::set<size_t> cols;
    std::set<size_t> lanes;
    std::vector<bool> seen(cols_);
    for (const size_t i : wrong_) {
      rows.insert(rows.end(), i / cols_);
      if (!seen[i % cols_]) cols.insert(i % cols_);
      seen[i % cols_] = true;
      lanes.insert(i / cols_ % 8 * 4 + i % cols_ % 8 / 2);
    }
    std::string where;
    if (wrong_.size() >= 8 && lanes.size() <= 16 && rows_ >= 8 && cols_ >= 8 &&
        4 * wrong_.size() * kWarpSize >= size_ * lanes.size()) {
      where = fmt::format("only what lane{} {} of an accumulator would hold",
                          lanes.size() == 1 ? "" : "s", describe_ranges(lanes));
    } else if (wrong_.size() >= 2 && (rows.size() < rows_ || cols.size() < cols_) &&
               2 * wrong_.size() > rows.size() * cols.size()) {
      where = "only" + (rows.size() < rows_ ? " rows " + describe_ranges(rows) : "") +
              (cols.size() < cols_ ? " columns " + describe_ranges(cols) : "");
    } else {
      where = tiles();
    }
    const std::string how = common_trait();
    if (where.empty() && how.empty()) return {};
    return where + (where.empty() || how.empty() ? "" : "; ") + how;
  }

 private:
  u64 read(std::span<const std::byte> bytes, size_t i) const {
    u64 bits = 0;
    std::memcpy(&bits, &bytes[i * dtype_.size], dtype_.size);
    return bits;
  }
  u64 wanted(size_t i) const { return read(expected_, i); }
  u64 got(size_t i) const { return read(actual_, i); }
  double excess(size_t i) const { return type_.value(got(i)) - type_.value(wanted(i)); }

  /// Whether actual[i] equals expected[source(i)] for every i.
  template <class Source>
  bool holds(Source source) const {
    const auto fits = [&](size_t i) { return got(i) == wanted(source(i)); };
    if (!std::all_of(wrong_.begin(), wrong_.end(), fits)) return false;
    for (size_t i = 0; i < size_; ++i) {
      if (!fits(i)) return false;
    }
    return true;
  }

  /// Heights and widths that divide the matrix, the largest blocks first.
  std::vector<std::pair<size_t, size_t>> block_sizes() const {
    constexpr size_t kFewestElements = 8;
    constexpr size_t kLongestSide = 256;
    const auto sides = [&](size_t whole) {
      std::set<size_t> found{whole};
      for (size_t side = 1; side <= kLongestSide && whole % side == 0; side *= side == 1 ? 8 : 2)
        found.insert(side);
      return found;
    };
    std::vector<std::pair<size_t, size_t>> sizes;
    for (const size_t height : sides(rows_)) {
      for (const size_t width : sides(cols_)) {
        if (height * width >= kFewestElements && height * width < size_ &&
            height * width <= 2 * wrong_.size())
          sizes.emplace_back(height, width);
      }
    }
    std::ranges::stable_sort(sizes, std::greater(),
                             [](auto size) { return size.first * size.second; });
    return sizes;
  }

  /// The index of the top left element of the block that contains element `i`.
  size_t corner_of(size_t i, size_t height, size_t width) const {
    return i / cols_ / height * height * cols_ + i % cols_ / width * width;
  }

  template <class Test>
  bool all_in_block(size_t corner, size_t height, size_t width, Test test) const {
    for (size_t at = 0; at < height * width; ++at) {
      if (!test(corner, at / width * cols_ + at % width)) return false;
    }
    return true;
  }

  std::string block_name(size_t corner, size_t height, size_t width) const {
    if (width == cols_ && height == 1) return fmt::format("row {}", corner / cols_);
    if (height == rows_ && width == 1) return fmt::format("column {}", corner);
    return fmt::format("the {} x {} block at [{},{}]", height, width, corner / cols_,
                       corner % cols_);
  }

  Answer misplaced_blocks(size_t height, size_t width) const {
    constexpr size_t kMostSearched = 64;
    std::map<size_t, size_t> sources;
    for (const size_t i : wrong_) {
      const size_t corner = corner_of(i, height, width);
      if (sources.contains(corner)) continue;
      if (sources.size() == kMostSearched) return {};
      // A constant block, such as all zeros, matches too many other blocks to prove anything.
      if (all_in_block(corner, height, width,
                       [&](size_t at, size_t j) { return got(at + j) == got(at); }))
        return {};
      for (size_t block = 0; !sources.contains(corner); ++block) {
        if (block * height * width == size_) return {};
        const size_t other =
            block / (cols_ / width) * height * cols_ + block % (cols_ / width) * width;
        if (all_in_block(corner, height, width,
                         [&](size_t at, size_t j) { return got(at + j) == wanted(other + j); }))
          sources[corner] = other;
      }
    }
    const auto [first, source] = *sources.begin();
    const bool exchanged = sources.contains(source) && sources[source] == first;
    const size_t others = sources.size() - (exchanged ? 2 : 1);
    return fmt::format(
        "{} {} {}{}", block_name(first, height, width),
        exchanged                  ? "is exchanged with"
        : sources.contains(source) ? "holds the values of"
                                   : "repeats",
        block_name(source, height, width),
        others == 0 ? "" : fmt::format(", and {} more hold the values of others", others));
  }

  Answer scaled_blocks(size_t height, size_t width) const {
    const double tolerance = dtype_.size == 1 ? 0.13 : dtype_.size == 2 ? 0.016 : 0.002;
    std::map<size_t, double> factors;
    for (const size_t i : wrong_) {
      const size_t corner = corner_of(i, height, width);
      if (factors.contains(corner)) continue;
      const double factor = factors[corner] = type_.value(got(i)) / type_.value(wanted(i));
      size_t shown = 0;
      const auto fits = [&](size_t at, size_t j) {
        const double scaled = factor * type_.value(wanted(at + j));
        shown += scaled != 0 ? 1 : 0;
        return std::abs(type_.value(got(at + j)) - scaled) <= tolerance * std::abs(scaled);
      };
      if (!std::isnormal(factor) || !all_in_block(corner, height, width, fits) || shown < 4)
        return {};
    }
    const auto [corner, factor] = *std::ranges::max_element(
        factors, {}, [](const auto& entry) { return std::abs(entry.second - 1); });
    if (std::abs(factor - 1) <= 2 * tolerance) return {};
    const std::string_view noun = width == cols_ && height == 1   ? "row"
                                  : height == rows_ && width == 1 ? "column"
                                                                  : "block";
    return fmt::format("one factor for each of {} {}s: {} is {:.3g} times the right one",
                       factors.size(), noun, block_name(corner, height, width), factor);
  }

  template <class Product>
  Answer find_slice(size_t depth, Product product) const {
    constexpr size_t kSamples = 32;
    const size_t step = std::max<size_t>(4, std::bit_ceil(depth) / 2048);
    if (wrong_.size() < 8) return {};
    // Each sample is a wrong element's index, and its partial sums along K at every step.
    std::vector<std::pair<size_t, std::vector<double>>> samples;
    double scale = 0;
    for (size_t at = 0; at < wrong_.size(); at += ceil_div(wrong_.size(), kSamples)) {
      std::vector<double>& sums = samples.emplace_back(wrong_[at], std::vector<double>(1)).second;
      for (size_t k = 0; k < depth; ++k)
        (k % step == 0 ? sums.emplace_back(double{sums.back()}) : sums.back()) +=
            product(wrong_[at], k);
      scale = std::max(scale, std::abs(excess(wrong_[at])));
    }
    for (size_t first = 0; first * step < depth; ++first) {
      for (size_t end = first + 1; end < samples[0].second.size(); ++end) {
        for (const double sign : {-1, 1}) {
          const auto fits = [&](const auto& sample) {
            return std::abs(excess(sample.first) -
                            sign * (sample.second[end] - sample.second[first])) <= scale / 64;
          };
          if (std::isfinite(scale) && std::all_of(samples.begin(), samples.end(), fits)) {
            return fmt::format("the products of k = {}..{} are {}", first * step,
                               std::min(end * step, depth) - 1,
                               sign < 0 ? "missing" : "counted twice");
          }
        }
      }
    }
    return {};
  }

  std::string tiles() const {
    for (size_t side = 256; side >= 8; side /= 2) {
      const size_t across = ceil_div(cols_, side);
      std::set<size_t> hit;
      for (const size_t i : wrong_) hit.insert(i / cols_ / side * across + i % cols_ / side);
      if (hit.size() == across * ceil_div(rows_, side) ||
          4 * wrong_.size() < 3 * hit.size() * side * side)
        continue;
      return fmt::format("only {0} tiles of {1} x {1}, the first at [{2},{3}]", hit.size(), side,
                         *hit.begin() / across * side, *hit.begin() % across * side);
    }
    return "";
  }

  std::string common_trait() const {
    const auto all = [&](auto test) { return std::all_of(wrong_.begin(), wrong_.end(), test); };
    if (all([&](size_t i) { return got(i) == 0; }))
      return "the wrong values are zero, as if never written";
    if (is_float_ && all([&](size_t i) { return std::isnan(type_.value(got(i))); }))
      return "the wrong values are NaN";
    const auto ratio = [&](size_t i) { return type_.value(got(i)) / type_.value(wanted(i)); };
    const double factor = ratio(wrong_[0]);
    const bool scaled = wrong_.size() >= 8 && std::abs(factor - 1) > 0.01 &&
                        all([&](size_t i) { return std::abs(ratio(i) / factor - 1) < 0.002; });
    return scaled ? fmt::format("the wrong values are {:.3g} times the right ones", factor) : "";
  }

  DType dtype_;
  ElementType type_;
  bool is_float_;  ///< Whether the type was declared a float, and not only guessed to be one.
  std::span<const std::byte> expected_;
  std::span<const std::byte> actual_;
  size_t size_;
  size_t cols_;
  size_t rows_;
  std::vector<size_t> wrong_;
};

}  // namespace

std::string name_pattern(const Array& expected, const Array& actual, std::optional<Format> format,
                         std::span<const Buffer* const> inputs) {
  if (expected.dtype().size > sizeof(u64) || std::ranges::equal(expected.bytes(), actual.bytes()))
    return "";
  const Differences differences(expected, actual, format);
  if (Answer answer = differences.transposed()) return *answer;
  const Answer bits = differences.index_bits();
  for (const bool of_rows : {true, false}) {
    if (Answer answer = differences.reordered(of_rows))
      return bits ? *answer + ": " + *bits : differences.swizzled().value_or(*answer);
  }
  if (bits) return "all values right, but " + *bits;
  if (Answer answer = differences.swizzled()) return *answer;
  if (Answer answer = differences.rounding()) return *answer;
  const Answer extent = differences.extent();
  if (Answer answer = differences.blocks()) return *answer;
  for (const Buffer* a : inputs) {
    for (const Buffer* b : inputs) {
      if (Answer answer = a == b ? Answer{} : differences.missing_slice(*a, *b))
        return *answer + (extent ? "; " + *extent : "");
    }
  }
  if (Answer answer = differences.factors()) return *answer;
  return extent.value_or("");
}

}  // namespace tcsim::sim
