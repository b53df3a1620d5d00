#include "ref/layout/cute_layout.h"

#include <charconv>
#include <optional>

namespace tcsim::ref {
namespace {

/// A nested tuple. For ((4,8),2), the profile is "((#,#),#)" and the modes are {4, 8} and {2}.
struct Tuple {
  std::string profile;
  std::vector<std::vector<int>> modes{{}};
};

class Reader {
 public:
  explicit Reader(std::string_view text) : whole_(text) {
    std::copy_if(text.begin(), text.end(), std::back_inserter(text_), [](char c) {
      return !one_of(c, {' ', '\t', '\r', '\n', '_'});
    });
  }

  bool take(std::string_view word) {
    const bool found = text_.compare(at_, word.size(), word) == 0;
    at_ += found ? word.size() : 0;
    return found;
  }
  void need(std::string_view word) {
    if (!take(word)) fail(fmt::format("'{}'", word));
  }
  void finish() const {
    if (at_ != text_.size()) fail("the end");
  }
  /// Whether the next tokens are a number and "o": the offset in "Sw<1,0,1> o _0 o ...".
  bool has_offset() const {
    return text_.compare(std::min(text_.size(), text_.find_first_not_of("0123456789", at_)), 1,
                         "o") == 0;
  }

  int number(int least = 0, int most = CuteLayout::kMaxSize) {
    int value = 0;
    const auto [rest, error] =
        std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
    if (error != std::errc{} || value < least || value > most)
      fail(fmt::format("a number from {} to {}", least, most));
    at_ = rest - text_.data();
    return value;
  }

  CuteSwizzle swizzle_numbers() {
    CuteSwizzle swizzle{number(0, 8)};
    need(",");
    swizzle.base = number(0, 10);
    need(",");
    swizzle.shift = number(-12, 12);
    if (std::abs(swizzle.shift) < swizzle.bits)
      bad_input("in '{:.80}', the shift is less than the count of bits", whole_);
    return swizzle;
  }

  Tuple tuple(int least) {
    Tuple nest;
    for (int depth = 0;; nest.profile += ',') {
      for (; take("("); ++depth) nest.profile += '(';
      nest.modes.back().push_back(number(least));
      nest.profile += '#';
      for (; depth > 0 && take(")"); --depth) nest.profile += ')';
      if (depth == 0) return nest;
      if (!take(",")) fail("',' or ')'");
      if (depth == 1) nest.modes.emplace_back();
    }
  }

 private:
  [[noreturn]] void fail(std::string_view wanted) const {
    bad_input(
        "in '{:.80}', {} belongs {}", whole_, wanted,
        at_ == text_.size() ? "at the end" : fmt::format("before '{:.20}'", text_.substr(at_)));
  }

  std::string_view whole_;
  std::string text_;
  std::size_t at_ = 0;
};

}  // namespace

CuteSwizzle CuteSwizzle::parse(std::string_view text) {
  Reader in(text);
  const bool bracketed = in.take("Swizzle<") || in.take("Sw<") || in.take("<");
  const CuteSwizzle swizzle = in.swizzle_numbers();
  if (bracketed) in.need(">");
  in.finish();
  return swizzle;
}

int CuteSwizzle::operator()(int offset) const {
  const auto moved = static_cast<int>(bit_field(offset, base + std::max(shift, 0), bits));
  return offset ^ moved << (base - std::min(shift, 0));
}

std::string to_string(CuteSwizzle swizzle) {
  return fmt::format("Swizzle<{},{},{}>", swizzle.bits, swizzle.base, swizzle.shift);
}

CuteLayout CuteLayout::parse(std::string_view text) {
  Reader in(text);
  CuteLayout layout({});
  while (in.take("Swizzle<") || in.take("Sw<")) {
    layout.swizzles_.insert(layout.swizzles_.begin(), in.swizzle_numbers());
    in.need(">o");
    if (!in.has_offset()) continue;
    layout.offset_ = in.number();
    in.need("o");
  }
  const Tuple shape = in.tuple(1);
  const std::optional<Tuple> strides = in.take(":") ? std::optional(in.tuple(0)) : std::nullopt;
  in.finish();
  if (strides && strides->profile != shape.profile)
    bad_input("in '{:.80}', the strides are not nested as the shape is", text);
  s64 size = 1;
  s64 reach = 0;
  for (std::size_t mode = 0; mode < shape.modes.size(); ++mode) {
    Mode& digits = layout.modes_.emplace_back();
    for (const int extent : shape.modes[mode]) {
      digits.push_back(
          {extent, strides ? strides->modes[mode][digits.size()] : static_cast<int>(size)});
      size *= extent;
      reach += s64{extent - 1} * digits.back().stride;
      if (std::max(size, reach) > kMaxSize) bad_input("'{:.80}' is larger than {}", text, kMaxSize);
    }
    std::erase_if(digits, [](Digit digit) { return digit.size == 1; });
  }
  return layout;
}

int CuteLayout::size(int mode) const {
  int product = 1;
  for (const Digit digit : mode < rank() ? modes_[mode] : Mode{}) product *= digit.size;
  return product;
}

int CuteLayout::size() const {
  int product = 1;
  for (int mode = 0; mode < rank(); ++mode) product *= size(mode);
  return product;
}

int CuteLayout::operator()(int index) const {
  int offset = offset_;
  for (const Mode& mode : modes_) {
    for (const Digit digit : mode) {
      offset += index % digit.size * digit.stride;
      index /= digit.size;
    }
  }
  for (const CuteSwizzle swizzle : swizzles_) offset = swizzle(offset);
  return offset;
}

CuteLayout CuteLayout::repeated_to(int extent) const {
  Mode digits;
  for (const Mode& mode : modes_) digits.insert(digits.end(), mode.begin(), mode.end());
  std::erase_if(digits, [](Digit digit) { return digit.size == 1 || digit.stride == 0; });
  std::ranges::sort(digits, {}, &Digit::stride);
  CuteLayout whole = *this;
  Mode& rest = whole.modes_.emplace_back();
  int reach = 1;
  for (const Digit digit : digits) {
    rest.push_back({std::max(1, digit.stride / reach), reach});
    reach = digit.size * digit.stride;
  }
  rest.push_back({ceil_div(extent, reach), reach});
  if (s64{size()} * whole.size(rank()) > kMaxSize)
    bad_input("the layout is larger than {} once it is repeated", kMaxSize);
  return whole;
}

bool CuteLayout::is_permutation() const {
  std::vector<bool> seen(size());
  for (int index = 0; index < std::ssize(seen); ++index) {
    const int offset = (*this)(index);
    if (offset >= std::ssize(seen) || seen[offset]) return false;
    seen[offset] = true;
  }
  return true;
}

CuteLayout thread_value_layout(const Fragment& fragment, int rows, unsigned lane_mask) {
  const auto stride = [rows](Cell step) { return step.row + rows * step.col; };
  CuteLayout::Mode threads;
  for (std::size_t bit = 0; bit < fragment.lane_steps.size(); ++bit) {
    if ((lane_mask >> bit & 1) != 0) threads.push_back({2, stride(fragment.lane_steps[bit])});
  }
  for (const Cell step : fragment.warp_steps) threads.push_back({2, stride(step)});
  // If the value count has an odd factor (12 = 4 x 3), each remaining step is twice the one before,
  // so together they form a single digit of that odd size.
  CuteLayout::Mode values;
  for (int left = fragment.values(); left > 1; left /= values.back().size)
    values.push_back({left % 2 == 0 ? 2 : left, stride(fragment.value_steps.at(values.size()))});
  return CuteLayout({threads, values});
}

}  // namespace tcsim::ref
