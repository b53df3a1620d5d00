#include "apps/cuda/blas/matrix.h"

#include <cmath>
#include <cstring>

#include "apps/cuda/status.h"
#include "base/array.h"
#include "ref/number/elements.h"

namespace tcsim::cuda::blas {
namespace {

constexpr s64 kTileColumns = 32;

/// Reads and writes the real numbers of an array, by their index.
class Cells {
 public:
  explicit Cells(DataType type)
      : format_(format_of(type)), bits_(bit_width(format_)), complex_(is_complex(type)) {}

  Number read(const std::byte* array, s64 index) const {
    if (!complex_) return read_part(array, index);
    return {read_part(array, 2 * index), read_part(array, 2 * index + 1)};
  }
  void write(std::byte* array, s64 index, Number value) const {
    write_part(array, complex_ ? 2 * index : index, value.real());
    if (complex_) write_part(array, 2 * index + 1, value.imag());
  }

  u64 bits_at(const std::byte* array, s64 index) const {
    u64 word = 0;
    std::memcpy(&word, array + index * bits_ / 8, ceil_div(bits_, 8));
    return bit_field(word, index * bits_ % 8, bits_);
  }

 private:
  double read_part(const std::byte* array, s64 index) const {
    return decode(format_, bits_at(array, index));
  }
  void write_part(std::byte* array, s64 index, double value) const {
    const u64 word = ref::round_saturating(format_, value);
    std::byte* place = array + index * bits_ / 8;
    if (bits_ >= 8) {
      std::memcpy(place, &word, bits_ / 8);
    } else {
      const s64 shift = index * bits_ % 8;
      *place = (*place & ~static_cast<std::byte>(low_bits(bits_) << shift)) |
               static_cast<std::byte>(word << shift);
    }
  }

  Format format_;
  int bits_;
  bool complex_;
};

/// Where an element of the matrix after its operation is, in elements from the first.
s64 index_of(const Matrix& matrix, s64 row, s64 column) {
  if (matrix.operation != Operation::none) std::swap(row, column);
  const s64 tile = column / kTileColumns * matrix.pitch;
  const s64 across = column % kTileColumns;
  switch (matrix.storage) {
    case Storage::by_columns:
      return row + column * matrix.pitch;
    case Storage::by_rows:
      return row * matrix.pitch + column;
    case Storage::col32:
      return tile + row * kTileColumns + across;
    case Storage::col4_4r2_8c:
      return tile + row / 8 * 256 + row % 2 * 128 + across / 4 * 16 + row % 8 / 2 * 4 + across % 4;
    default:
      return tile +
             (row / 32 * 32 + (row % 8 / 2 * 4 + row % 32 / 8) * 2 + row % 2) * kTileColumns +
             across;
  }
}

/// The device address of the first element of one matrix of the batch.
u64 address_of(Accesses& accesses, const Matrix& matrix, s64 batch) {
  u64 first = matrix.address + batch * matrix.batch_step * element_bits(matrix.type) / 8;
  if (matrix.is_list)
    std::memcpy(&first, accesses.read({matrix.address + batch * sizeof first, sizeof first}),
                sizeof first);
  return first;
}

bool has_padding(const Matrix& matrix) { return matrix.storage > Storage::by_rows; }

/// Checks the access to a matrix whose first element is at `first`, and returns its host address.
std::byte* reach_matrix(Accesses& accesses, const Matrix& matrix, u64 first, bool writes) {
  const s64 bits = element_bits(matrix.type);
  const s64 runs = matrix.storage == Storage::by_columns ? matrix.stored_columns
                   : matrix.storage == Storage::by_rows
                       ? matrix.stored_rows
                       : ceil_div(matrix.stored_columns, kTileColumns);
  const s64 step = matrix.pitch * bits / 8;
  const s64 below = step < 0 ? -step * (runs - 1) : 0;
  const Access access{first - below, ceil_div<u64>(matrix.least_pitch() * bits, 8), writes,
                      static_cast<u64>(runs), static_cast<u64>(std::abs(step))};
  return (writes || has_padding(matrix) ? accesses.reach(access) : accesses.read(access)) + below;
}

/// Copies a matrix with whole bytes in each element to row-major order, a square tile at a time.
template <class Element>
void gather(const std::byte* first, s64 row_step, s64 column_step, Array& to) {
  constexpr s64 kTile = 64;
  const auto rows = static_cast<s64>(to.shape()[0]);
  const auto columns = static_cast<s64>(to.shape()[1]);
  auto* out = reinterpret_cast<Element*>(to.bytes().data());
  const auto* in = reinterpret_cast<const Element*>(first);
  for (s64 left = 0; left < columns; left += kTile) {
    for (s64 row = 0; row < rows; ++row) {
      for (s64 column = left; column < std::min(left + kTile, columns); ++column)
        out[row * columns + column] = in[row * row_step + column * column_step];
    }
  }
}

}  // namespace

Values Values::from_bits(const Array& transposed, Format format) {
  Values values(static_cast<s64>(transposed.shape()[1]), static_cast<s64>(transposed.shape()[0]));
  for (std::size_t i = 0; i < values.real.size(); ++i) {
    const u64 bits = tcsim::element_bits(transposed, i);
    values.real[i] =
        format == Format::f32 ? std::bit_cast<float>(static_cast<u32>(bits)) : decode(format, bits);
  }
  return values;
}

Format format_of(DataType type) {
  using enum DataType;
  static constexpr auto kFormats =
      std::to_array<std::pair<DataType, Format>>({{f32, Format::f32},
                                                  {f64, Format::f64},
                                                  {f16, Format::f16},
                                                  {s8, Format::s8},
                                                  {complex_f32, Format::f32},
                                                  {complex_f64, Format::f64},
                                                  {complex_s8, Format::s8},
                                                  {u8, Format::u8},
                                                  {s32, Format::s32},
                                                  {bf16, Format::bf16},
                                                  {e4m3, Format::e4m3},
                                                  {e5m2, Format::e5m2},
                                                  {ue8m0, Format::ue8m0},
                                                  {e2m1, Format::e2m1}});
  for (const auto& [listed, format] : kFormats) {
    if (listed == type) return format;
  }
  throw Status::not_supported;
}

int element_bits(DataType type) { return bit_width(format_of(type)) * (is_complex(type) ? 2 : 1); }

bool is_complex(DataType type) {
  return one_of(type, {DataType::complex_f32, DataType::complex_f64, DataType::complex_s8});
}

bool is_narrow_float(DataType type) { return type >= DataType::e4m3; }

Number number_at(const void* from, DataType type) {
  require(from != nullptr);
  return Cells(type).read(static_cast<const std::byte*>(from), 0);
}

void put_number(void* to, DataType type, Number value) {
  Cells(type).write(static_cast<std::byte*>(to), 0, value);
}

Matrix Matrix::vector(DataType type, u64 address, s64 length, s64 step) {
  if (step < 0 && length > 0) address -= step * (length - 1) * element_bits(type) / 8;
  return {type, address, length, 1, step, Operation::none, Storage::by_rows};
}

Matrix Matrix::operand(DataType type, u64 address, s64 rows, s64 columns, s64 pitch,
                       Operation operation) {
  if (operation != Operation::none) std::swap(rows, columns);
  return {type, address, rows, columns, pitch, operation};
}

s64 Matrix::least_pitch() const {
  if (storage == Storage::by_columns) return stored_rows;
  if (storage == Storage::by_rows) return stored_columns;
  const s64 tile_rows = storage == Storage::col32 ? 1 : storage == Storage::col4_4r2_8c ? 8 : 32;
  return kTileColumns * round_up(stored_rows, tile_rows);
}

Array Matrix::transposed_bits(Accesses& accesses, s64 batch) const {
  const int bits = element_bits(type);
  Array array({'u', ceil_div<std::size_t>(bits, 8)},
              {static_cast<std::size_t>(columns()), static_cast<std::size_t>(rows())});
  const u64 start = address_of(accesses, *this, batch);
  const std::byte* first = reach_matrix(accesses, *this, start, false);
  if (bits >= 8 && !has_padding(*this)) {
    const std::array copies{gather<u8>, gather<u16>, gather<u32>, gather<u64>};
    copies.at(std::countr_zero(array.dtype().size))(first, index_of(*this, 0, 1),
                                                    index_of(*this, 1, 0), array);
    return array;
  }
  const Cells cells(type);
  for (s64 at = 0; at < rows() * columns(); ++at) {
    const s64 index = index_of(*this, at % rows(), at / rows());
    if (has_padding(*this)) accesses.require_written({start + index * bits / 8, 1});
    const u64 word = cells.bits_at(first, index);
    std::memcpy(&array.bytes()[at * array.dtype().size], &word, array.dtype().size);
  }
  return array;
}

Values Matrix::load(Accesses& accesses, s64 batch) const {
  if (rows() == 0 || columns() == 0) return {rows(), columns(), is_complex(type)};
  const u64 start = address_of(accesses, *this, batch);
  const std::byte* first = reach_matrix(accesses, *this, start, false);
  const Cells cells(type);
  Values values(rows(), columns(), is_complex(type));
  values.update([&](s64 row, s64 column, Number) {
    const s64 index = index_of(*this, row, column);
    if (has_padding(*this)) accesses.require_written({start + index * element_bits(type) / 8, 1});
    const Number value = cells.read(first, index);
    return operation == Operation::adjoint ? conj(value) : value;
  });
  return values;
}

void Matrix::store(Accesses& accesses, const Values& values, s64 batch) const {
  if (values.real.empty()) return;
  std::byte* first = reach_matrix(accesses, *this, address_of(accesses, *this, batch), true);
  const Cells cells(type);
  values.for_each([&](s64 row, s64 column, Number value) {
    cells.write(first, index_of(*this, row, column), value);
  });
}

}  // namespace tcsim::cuda::blas
