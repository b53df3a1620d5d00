#include "base/npy.h"

#include <fmt/format.h>

#include <charconv>
#include <istream>
#include <optional>

#include "base/array.h"
#include "base/files.h"
#include "tcsim/launch.h"

namespace tcsim {
namespace io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kMaxDimensions = 64;

struct Header {
  DType dtype;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<std::size_t> shape;
};

/// Parses the Python literal in a header: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4),
/// }
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : text_(text) {}

  Header parse() {
    std::vector<std::string_view> keys;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      if (contains(keys, key)) fail("a new key");
      keys.push_back(key);
      expect(":");
      value(key);
      accept(",");
    }
    if (keys.size() != 3) fail("the keys descr, fortran_order and shape");
    return header_;
  }

 private:
  [[noreturn]] static void fail(std::string_view wanted) {
    bad_input("the .npy header is damaged: expected {}", wanted);
  }

  bool accept(std::string_view word) {
    text_.remove_prefix(std::min(text_.find_first_not_of(" \t\r\n"), text_.size()));
    if (!text_.starts_with(word)) return false;
    text_.remove_prefix(word.size());
    return true;
  }

  void expect(std::string_view word) {
    if (!accept(word)) fail(fmt::format("'{}'", word));
  }

  std::string_view string() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const std::string_view inside = text_.substr(0, text_.find(quote));
    text_.remove_prefix(inside.size());
    expect(quote);
    return inside;
  }

  static std::optional<std::size_t> number(std::string_view& text) {
    std::size_t value = 0;
    const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    text.remove_prefix(rest - text.data());
    return error == std::errc{} ? std::optional(value) : std::nullopt;
  }

  void value(std::string_view key) {
    if (key == "descr") return dtype();
    if (key == "shape") return shape();
    if (key != "fortran_order") fail("descr, fortran_order or shape");
    header_.fortran_order = accept("True");
    if (!header_.fortran_order) expect("False");
  }

  void dtype() {
    if (accept("["))
      unsupported("the array has a structured dtype; save array.view(np.uint8) instead");
    const std::string_view descr = string();
    std::string_view rest = descr;
    header_.big_endian = rest.starts_with('>');
    if (rest.find_first_of("<>|=") == 0) rest.remove_prefix(1);
    const char kind = rest.empty() ? ' ' : rest[0];
    rest.remove_prefix(std::min<std::size_t>(1, rest.size()));
    const std::size_t size = number(rest).value_or(0);
    const bool numeric = contains(std::string_view("biufc"), kind) && std::has_single_bit(size) &&
                         size <= 16 && (kind != 'c' || size >= 8);
    if (!rest.empty() || size == 0 || !(numeric || kind == 'V' || kind == 'S')) {
      bad_input("the dtype '{:.40}' is not a type of numbers or of plain bytes", descr);
    }
    header_.dtype = {numeric ? kind : 'V', size};
  }

  void shape() {
    expect("(");
    while (!accept(")")) {
      const auto extent = number(text_);
      if (!extent || header_.shape.size() == kMaxDimensions) fail("a shape of at most 64 sizes");
      header_.shape.push_back(*extent);
      accept("L");  // Python 2 wrote long integers as 3L.
      accept(",");
    }
  }

  std::string_view text_;
  Header header_;
};

void swap_bytes(Array& array) {
  const DType dtype = array.dtype();
  const auto step = static_cast<std::ptrdiff_t>(dtype.kind == 'c' ? dtype.size / 2 : dtype.size);
  for (auto at = array.bytes().begin(); at != array.bytes().end(); at += step)
    std::reverse(at, at + step);
}

/// Reorders an array whose bytes are in Fortran order, with the first axis varying fastest.
Array to_c_order(const Array& array) {
  const std::vector<std::size_t>& shape = array.shape();
  const std::size_t size = array.dtype().size;
  std::vector<std::size_t> strides(shape.size(), size);
  for (std::size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];

  Array result(array.dtype(), shape);
  std::vector<std::size_t> place(shape.size());
  std::size_t to = 0;
  for (std::size_t from = 0; from < array.bytes().size(); from += size) {
    std::memcpy(&result.bytes()[to], &array.bytes()[from], size);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      to += strides[axis];
      if (++place[axis] < shape[axis]) break;
      to -= std::exchange(place[axis], 0) * strides[axis];
    }
  }
  return result;
}

}  // namespace

Array read_npy(std::istream& in) {
  auto left = static_cast<u64>(in.seekg(0, std::ios::end).tellg());
  in.seekg(0);
  const auto take = [&](u64 count) {
    if (count > left) bad_input("the file ends inside its .npy header");
    std::string text(count, '\0');
    in.read(text.data(), static_cast<std::streamsize>(count));
    left -= count;
    return text;
  };
  if (const std::string start = take(std::min<u64>(left, kMagic.size())); start != kMagic) {
    bad_input("this is not a .npy file{}",
              start.empty()             ? ": it is empty"
              : start.starts_with("PK") ? ", but a zip such as .npz: save one array with np.save"
                                        : "");
  }
  const int version = static_cast<u8>(take(2)[0]);
  if (version < 1 || version > 3) bad_input("the .npy version is {}, not 1, 2 or 3", version);
  u32 length = 0;
  const std::string length_bytes = take(version == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  const Header header = HeaderParser(take(length)).parse();

  u128 wanted = header.dtype.size;
  for (const std::size_t extent : header.shape) wanted = std::min<u128>(wanted * extent, ~u64{0});
  if (wanted != left) {
    bad_input("an array of {} {} takes {} bytes, but the file has {}{}", list_text(header.shape),
              name(header.dtype), static_cast<u64>(wanted), left,
              wanted > left ? ": it is cut short" : "");
  }
  Array array(header.dtype, header.shape);
  if (!in.read(reinterpret_cast<char*>(array.bytes().data()), static_cast<std::streamsize>(left)))
    bad_input("the file cannot be read");
  if (header.big_endian && header.dtype.kind != 'V') swap_bytes(array);
  return header.fortran_order ? to_c_order(array) : std::move(array);
}

void write_npy(const Array& array, std::ostream& out) {
  const DType dtype = array.dtype();
  std::string header =
      fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  dtype.size == 1 || dtype.kind == 'V' ? '|' : '<', dtype.kind, dtype.size,
                  fmt::join(array.shape(), ", "), array.shape().size() == 1 ? "," : "");
  constexpr std::size_t kPrefix = kMagic.size() + 4;
  header.resize(round_up<std::size_t>(kPrefix + header.size() + 1, 64) - kPrefix, ' ');
  header.back() = '\n';
  out << kMagic << '\1' << '\0' << static_cast<char>(header.size() & 0xff)
      << static_cast<char>(header.size() >> 8) << header;
  out.write(reinterpret_cast<const char*>(array.bytes().data()), std::ssize(array.bytes()));
}

}  // namespace io

Array load_npy(const std::filesystem::path& path) {
  std::ifstream file = io::open_file(path);
  return with_context([&] { return path.string(); }, [&] { return io::read_npy(file); });
}

void save_npy(const Array& array, const std::filesystem::path& path) {
  io::write_file(path, [&](std::ostream& file) { io::write_npy(array, file); });
}

}  // namespace tcsim
