// Types that the other public headers share: errors, chips, number formats, evidence and arrays.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace tcsim {

/// The base class of tcsim's exceptions. A bug in a kernel is not thrown, but reported as a
/// Finding.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The input is malformed or illegal. The message names the place and the cause.
class InputError : public Error {
 public:
  using Error::Error;
};

/// The input is legal, but tcsim or this machine cannot run it.
class UnsupportedError : public Error {
 public:
  using Error::Error;
};

/// The chip to simulate, which decides the instructions available and their arithmetic.
enum class Arch {
  sm_70,
  sm_75,
  sm_80,
  sm_86,
  sm_87,
  sm_89,
  sm_90a,
  sm_100a,
  sm_103a,
  sm_107a,
  sm_110a,
  sm_120a,
  sm_121a
};

std::string_view name(Arch arch);
/// Parses a name such as "sm_90a". The final "a" is optional, and may be "f" from sm_100 on.
Arch parse_arch(std::string_view text);

/// A number format. A value occupies the low bits of an integer; tf32 occupies 32 bits, like f32.
enum class Format {
  f64,
  f32,
  tf32,
  bf16,
  f16,
  e5m2,
  e4m3,
  e3m2,
  e2m3,
  e2m1,
  ue8m0,
  ue4m3,
  s32,
  s8,
  u8,
  s4,
  u4,
  b1,
  ue5m3,
  s1z4m11  ///< An integer with a sign bit, four zeros and 11 bits of magnitude.
};

std::string_view name(Format format);
int bit_width(Format format);
/// The exact value of `bits`.
double decode(Format format, std::uint64_t bits);
/// Rounds `value` to `format`, to nearest with ties to even. A format with no infinity saturates.
/// Throws InputError for a NaN or a negative value that the format cannot represent.
std::uint64_t encode(Format format, double value);

/// The kind of evidence that tcsim's result matches the chip's, strongest first.
enum class EvidenceLevel {
  silicon,      ///< A trace recorded on this chip, kept in traces/.
  published,    ///< Published measurements of this chip.
  inferred,     ///< Documents, library source, compiler output or a related chip.
  approximate,  ///< Within the ISA's error bounds, but not the chip's bits.
};

std::string_view name(EvidenceLevel level);

struct Evidence {
  std::string instruction;
  EvidenceLevel level = EvidenceLevel::inferred;
  std::string source;

  bool operator==(const Evidence&) const = default;
};

/// An element type, as NumPy describes it.
struct DType {
  char kind = 'u';  ///< 'b'ool, 'i'nteger, 'u'nsigned, 'f'loat, 'c'omplex or 'V' for opaque bytes.
  std::size_t size = 1;

  template <class T>
  static constexpr DType of() {
    static_assert(std::is_arithmetic_v<T>);
    if (std::is_same_v<T, bool>) return {'b', 1};
    if (std::is_floating_point_v<T>) return {'f', sizeof(T)};
    return {std::is_signed_v<T> ? 'i' : 'u', sizeof(T)};
  }

  bool operator==(const DType&) const = default;
};

/// NumPy's name for the type, such as "float16".
std::string name(DType dtype);

/// An n-dimensional array: little-endian, in C order.
class Array {
 public:
  Array() = default;
  /// An array of zeros.
  Array(DType dtype, std::vector<std::size_t> shape);

  template <class T>
  static Array of(const std::vector<T>& values, std::vector<std::size_t> shape = {}) {
    if (shape.empty()) shape = {values.size()};
    Array array(DType::of<T>(), std::move(shape));
    if (array.size() != values.size()) throw InputError("the shape does not fit the values");
    if (!values.empty()) std::memcpy(array.bytes_.data(), values.data(), array.bytes_.size());
    return array;
  }

  /// A copy of the bytes, read as Ts.
  template <class T>
  std::vector<T> as() const {
    std::vector<T> values(bytes_.size() / sizeof(T));
    if (!values.empty()) std::memcpy(values.data(), bytes_.data(), values.size() * sizeof(T));
    return values;
  }

  DType dtype() const { return dtype_; }
  const std::vector<std::size_t>& shape() const { return shape_; }
  /// The number of elements.
  std::size_t size() const { return bytes_.size() / dtype_.size; }
  std::span<std::byte> bytes() { return bytes_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  bool operator==(const Array&) const = default;

 private:
  DType dtype_;
  std::vector<std::size_t> shape_{0};
  std::vector<std::byte> bytes_;
};

}  // namespace tcsim
