// Converts a user's arrays to the raw bits that an instruction reads.
#pragma once

#include <string_view>
#include <vector>

#include "ref/mma/fragments.h"

namespace tcsim::ref {

/// A row-major matrix of raw bits, one element in each word.
template <class Word>
struct BitMatrix {
  std::size_t rows = 0;
  std::size_t cols = 0;
  std::vector<Word> words;

  BitMatrix() = default;
  BitMatrix(std::size_t row_count, std::size_t col_count)
      : rows(row_count), cols(col_count), words(rows * cols) {}

  Word& operator()(std::size_t row, std::size_t col) { return words[row * cols + col]; }
  const Word& operator()(std::size_t row, std::size_t col) const { return words[row * cols + col]; }
};

/// Reads `array` as a matrix with `rows` rows. Unsigned elements are raw bits, and others are
/// values; `label` names the array in errors and warnings.
template <class Word>
BitMatrix<Word> to_bits(const Array& array, std::size_t rows, Format format, std::string_view label,
                        const MatrixOptions& options);

/// Compresses a sparse A in place to its stored elements, and returns the original column of each.
/// A chunk with too few non-zeros is filled up with its first zeros.
template <class Word>
BitMatrix<u32> compress(BitMatrix<Word>& a, const Variant& variant);

/// For .decompress::lut::b, throws an InputError unless each block of B fits one lookup table. With
/// `by_rows`, each row of `b` is the column of a product of its own.
template <class Word>
void check_tables(const BitMatrix<Word>& b, const Variant& variant, bool by_rows);

}  // namespace tcsim::ref
