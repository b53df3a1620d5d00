#include "ref/mma/bit_matrix.h"

#include <cmath>
#include <set>
#include <utility>

#include "ref/mma/tmem.h"
#include "ref/number/elements.h"

namespace tcsim::ref {
namespace {

/// The format of an array's values. One opaque byte, as ml_dtypes saves most of its types, can only
/// be taken to hold the operand's own format.
std::optional<Format> format_of(DType dtype, Format operand) {
  if (dtype == DType{'V', 1} && info(operand).bits <= 8 &&
      !one_of(operand, {Format::e5m2, Format::s8, Format::u8}))
    return operand;
  return float_format(dtype) ? float_format(dtype) : ml_dtypes_format(dtype);
}

/// Converts one array's elements to a format's bits, and counts the values that had to be rounded.
class ElementReader {
 public:
  ElementReader(const Array& array, Format format, std::string_view label)
      : array_(array), format_(format), label_(label), source_(format_of(array.dtype(), format)) {
    const DType dtype = array.dtype();
    if (!source_ && !(one_of(dtype.kind, {'b', 'i', 'u'}) && dtype.size <= 8)) {
      bad_input(
          "{} holds {}, which does not say what its values are; give {} values as floats or signed "
          "integers, or raw bits as unsigned integers",
          label, name(dtype), name(format));
    }
  }

  /// Whether the elements need no conversion. f32 counts as tf32, because the chip truncates it.
  bool holds_bits() const {
    return array_.dtype().kind == 'u' ||
           source_ == (format_ == Format::tf32 ? Format::f32 : format_);
  }

  u64 raw(std::size_t index) const {
    const u64 bits = element_bits(array_, index);
    if (bits > low_bits(info(format_).bits)) {
      bad_input("{} is {:#x}, but an unsigned or opaque array holds raw bits, and {} has {}",
                place(index), bits, name(format_), info(format_).bits);
    }
    return bits;
  }

  u64 from_value(std::size_t index) {
    const double value = value_at(index);
    const Format format = format_ == Format::tf32 ? Format::f32 : format_;
    const u64 bits =
        with_context([&] { return place(index); }, [&] { return encode(format, value); });
    if (decode(format, bits) != value && !std::isnan(value)) {
      if (!info(format).is_float())
        bad_input("{}: {} cannot hold {}", place(index), name(format), value);
      if (rounded_++ == 0) {
        first_rounded_ =
            fmt::format("{} = {} became {}", place(index), value, decode(format, bits));
      }
    }
    return bits;
  }

  void warn(const MatrixOptions& options) const {
    if (rounded_ == 0 || !options.on_warning) return;
    options.on_warning(
        fmt::format("{} of the {} values in {} {} not {}, and {} rounded to the nearest: {}",
                    rounded_, array_.size(), label_, rounded_ == 1 ? "is" : "are",
                    format_ == Format::ue8m0 ? "a power of two in ue8m0's range"
                                             : fmt::format("exact in {}", name(format_)),
                    rounded_ == 1 ? "was" : "were", first_rounded_));
  }

 private:
  double value_at(std::size_t index) const {
    const u64 bits = element_bits(array_, index);
    if (source_ == Format::f32) return std::bit_cast<float>(static_cast<u32>(bits));
    if (source_ == Format::f64) return std::bit_cast<double>(bits);
    if (source_) return decode(*source_, bits);
    return static_cast<double>(extend(bits, 8 * static_cast<int>(array_.dtype().size), true));
  }

  std::string place(std::size_t index) const {
    return fmt::format("{}{}", label_, list_text(coordinates(array_.shape(), index)));
  }

  const Array& array_;
  Format format_;
  std::string_view label_;
  std::optional<Format> source_;
  std::size_t rounded_ = 0;
  std::string first_rounded_;
};

}  // namespace

template <class Word>
BitMatrix<Word> to_bits(const Array& array, std::size_t rows, Format format, std::string_view label,
                        const MatrixOptions& options) {
  ElementReader reader(array, format, label);
  BitMatrix<Word> matrix(rows, rows == 0 ? 0 : array.size() / rows);
  const bool raw = reader.holds_bits();
  // Fast path for raw bits. It fails if an element has too many bits, so that the loop below can
  // report which.
  const auto widen = [&]<class Element>(Element) {
    if (!raw || array.dtype().size != sizeof(Element) || sizeof(Element) > sizeof(Word))
      return false;
    const std::byte* from = array.bytes().data();
    Word seen = 0;
    for (Word& word : matrix.words) {
      Element element{};
      std::memcpy(&element, std::exchange(from, from + sizeof element), sizeof element);
      seen |= word = element;
    }
    return seen <= low_bits(info(format).bits);
  };
  if (widen(u8{}) || widen(u16{}) || widen(u32{})) return matrix;
  for (std::size_t i = 0; i < matrix.words.size(); ++i) {
    matrix.words[i] = static_cast<Word>(raw ? reader.raw(i) : reader.from_value(i));
  }
  reader.warn(options);
  return matrix;
}

template <class Word>
BitMatrix<u32> compress(BitMatrix<Word>& a, const Variant& variant) {
  const SparsePattern pattern(variant);
  const auto chunk = static_cast<std::size_t>(pattern.chunk);
  const FormatInfo& format = info(variant.a);
  const auto element = [&](std::size_t row, std::size_t col) {
    return col < a.cols ? a(row, col) : 0;
  };
  BitMatrix<Word> stored(a.rows, round_up(a.cols, chunk) / 2);
  BitMatrix<u32> columns(stored.rows, stored.cols);

  for (std::size_t row = 0; row < a.rows; ++row) {
    for (std::size_t first = 0; first < a.cols; first += chunk) {
      unsigned runs = 0;  // Bit i is set if run i is stored.
      for (int i = 0; i < pattern.chunk; ++i) {
        const Word bits = element(row, first + i);
        if ((format.is_float() ? format.magnitude(bits) : bits) != 0) runs |= 1U << i / pattern.run;
      }
      const int room = pattern.chunk / pattern.run / 2;
      if (std::popcount(runs) > room) {
        bad_input("a[{}, {}..{}] is not sparse: at most {} of these {} {} may be non-zero", row,
                  first, first + chunk - 1, room, 2 * room,
                  pattern.run == 1 ? "elements" : "pairs");
      }
      while (std::popcount(runs) < room) runs |= runs + 1;
      std::size_t to = first / 2;
      for (int i = 0; i < pattern.chunk; ++i) {
        if ((runs >> i / pattern.run & 1) == 0) continue;
        stored(row, to) = element(row, first + i);
        columns(row, to++) = static_cast<u32>(first + i);
      }
    }
  }
  a = std::move(stored);
  return columns;
}

template <class Word>
void check_tables(const BitMatrix<Word>& b, const Variant& variant, bool by_rows) {
  const std::size_t depth = by_rows ? b.cols : b.rows;
  const std::size_t lines = by_rows ? b.rows : b.cols;
  const std::size_t width = by_rows ? 1 : kTableColumns;
  for (std::size_t first_k = 0; first_k < depth; first_k += variant.shape.k) {
    const std::size_t end_k = std::min(depth, first_k + variant.shape.k);
    for (std::size_t first = 0; first < lines; first += width) {
      const std::size_t end = std::min(lines, first + width);
      std::set<Word> values;
      for (std::size_t k = first_k; k < end_k; ++k) {
        for (std::size_t line = first; line < end; ++line)
          values.insert(by_rows ? b(line, k) : b(k, line));
      }
      if (values.size() <= kTableEntries) continue;
      const std::string ks = fmt::format("{}..{}", first_k, end_k - 1);
      bad_input("b[{}] has {} different values, but its lookup table holds {}",
                by_rows ? fmt::format("{}, {}", first, ks)
                        : fmt::format("{}, {}..{}", ks, first, end - 1),
                values.size(), kTableEntries);
    }
  }
}

template void check_tables(const BitMatrix<u32>&, const Variant&, bool);
template void check_tables(const BitMatrix<u64>&, const Variant&, bool);
template BitMatrix<u32> to_bits(const Array&, std::size_t, Format, std::string_view,
                                const MatrixOptions&);
template BitMatrix<u64> to_bits(const Array&, std::size_t, Format, std::string_view,
                                const MatrixOptions&);
template BitMatrix<u32> compress(BitMatrix<u32>&, const Variant&);
template BitMatrix<u32> compress(BitMatrix<u64>&, const Variant&);

}  // namespace tcsim::ref
