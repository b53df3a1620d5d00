#include "apps/cuda/line_table.h"

#include <map>

namespace tcsim::cuda {
namespace {

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  bool is_done() const { return rest_.empty(); }
  std::string_view take(u64 count) {
    if (count > rest_.size()) bad_input("the cubin is damaged: a line table is cut short");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }
  template <class T>
  T fixed() {
    return unaligned<T>(take(sizeof(T)).data());
  }
  /// A LEB128 number, in two's complement if it `is_signed`.
  u64 varying(bool is_signed = false) {
    u64 value = 0;
    for (int shift = 0; shift < 63; shift += 7) {
      const u8 byte = fixed<u8>();
      value |= u64{byte & 0x7fU} << shift;
      if (byte < 0x80) return is_signed && byte >= 0x40 ? value | ~u64{0} << (shift + 7) : value;
    }
    bad_input("the cubin is damaged: a number in a line table is too long");
  }
  std::string_view text() {
    const std::string_view word = take(rest_.find('\0'));
    take(1);
    return word;
  }

 private:
  std::string_view rest_;
};

struct Row {
  u64 address = 0;
  u64 file = 1;
  u64 line = 1;
  u64 caller = 0;  ///< For inlined code: the row of the call in the same sequence, counted from 1.
};

/// The rows of one function, in the order of their addresses.
using Sequence = std::vector<Row>;

/// The first unit of a DWARF 2 line table, which is the only one unless modules were linked.
class LineTable {
 public:
  explicit LineTable(std::string_view section) {
    Reader whole(section);
    Reader unit(whole.take(whole.fixed<u32>()));
    unit.fixed<u16>();  // The version.
    read_header(Reader(unit.take(unit.fixed<u32>())));
    while (!unit.is_done()) step(unit);
  }

  std::vector<std::string> files;
  std::vector<Sequence> sequences;

 private:
  void read_header(Reader header) {
    address_step_ = header.fixed<u8>();
    header.fixed<u8>();               // Whether rows are statements by default.
    line_base_ = header.fixed<s8>();  // NOLINT(*-signed-char-misuse, cert-str34-c): it is a number
    line_range_ = std::max<u8>(header.fixed<u8>(), 1);
    operand_counts_ = header.take(header.fixed<u8>() - u64{1});
    std::vector<std::string_view> folders{""};
    do {
      folders.push_back(header.text());
    } while (!folders.back().empty());
    for (std::string_view name; !(name = header.text()).empty();) {
      const std::string_view folder = folders[std::min<u64>(header.varying(), folders.size() - 1)];
      header.varying();  // The time.
      header.varying();  // The size.
      files.push_back(fmt::format("{}{}{}", folder, folder.empty() ? "" : "/", name));
    }
  }

  void step(Reader& program) {
    enum : u8 {
      kExtended,
      kCopy,
      kAdvanceAddress,
      kAdvanceLine,
      kSetFile,
      kAddConstant = 8,
      kAddFixed
    };
    const u8 opcode = program.fixed<u8>();
    const u64 special = operand_counts_.size() + 1;
    if (opcode >= special) {
      row_.address += (opcode - special) / line_range_ * address_step_;
      row_.line += line_base_ + (opcode - special) % line_range_;
      return rows_.push_back(row_);
    }
    switch (opcode) {
      case kExtended:
        return extended_step(Reader(program.take(program.varying())));
      case kCopy:
        return rows_.push_back(row_);
      case kAdvanceAddress:
        row_.address += program.varying() * address_step_;
        return;
      case kAdvanceLine:
        row_.line += program.varying(true);
        return;
      case kSetFile:
        row_.file = program.varying();
        return;
      case kAddConstant:
        row_.address += (255 - special) / line_range_ * address_step_;
        return;
      case kAddFixed:
        row_.address += program.fixed<u16>();
        return;
      default:
        for (u8 left = operand_counts_[opcode - 1]; left != 0; --left) program.varying();
    }
  }

  void extended_step(Reader operation) {
    enum : u8 { kEndSequence = 1, kInlinedCall = 0x90 };
    const u8 opcode = operation.fixed<u8>();
    if (opcode == kInlinedCall) row_.caller = operation.varying();
    if (opcode != kEndSequence) return;
    sequences.push_back(std::exchange(rows_, {}));
    row_ = {};
  }

  u64 address_step_ = 1;
  s64 line_base_ = 0;
  u64 line_range_ = 1;
  std::string_view operand_counts_;
  Row row_;
  Sequence rows_;
};

/// The .loc directives of a row and of the calls that it is inlined into, the outermost first.
std::string directives_for(const Sequence& rows, std::size_t index, int depth = 0) {
  constexpr int kMostDepth = 64;
  const Row& row = rows[index];
  const std::string own = fmt::format(".loc {} {} 0", row.file, row.line & 0x7fff'ffff);
  if (row.caller == 0 || row.caller > index || depth == kMostDepth) return own + ' ';
  const Row& call = rows[row.caller - 1];
  return fmt::format("{}{}, function_name inlined, inlined_at {} {} 0 ",
                     directives_for(rows, row.caller - 1, depth + 1), own, call.file,
                     call.line & 0x7fff'ffff);
}

}  // namespace

std::string with_source_lines(std::string_view ptx, const ElfFile& cubin) {
  if (cubin.section(".debug_line").empty() || cubin.section(".nv_debug_line_sass").empty())
    return std::string(ptx);
  const LineTable source(cubin.section(".debug_line"));
  const LineTable assembly(cubin.section(".nv_debug_line_sass"));
  if (source.sequences.size() != assembly.sequences.size()) return std::string(ptx);

  // A blank line stands where each .loc was, so the statements up to the next share a source line.
  const std::vector<std::string_view> lines = split(ptx, '\n');
  std::vector<std::size_t> blank_before(lines.size() + 1);
  for (std::size_t i = 0; i < lines.size(); ++i)
    blank_before[i + 1] = lines[i].empty() ? i + 1 : blank_before[i];
  std::map<std::size_t, std::string> directives;
  for (std::size_t function = 0; function < source.sequences.size(); ++function) {
    const Sequence& rows = source.sequences[function];
    for (const Row& row : assembly.sequences[function]) {
      const auto after = std::ranges::upper_bound(rows, row.address, {}, &Row::address);
      if (after == rows.begin() || row.line == 0 || row.line > lines.size()) continue;
      // A row for the function's head, or for a declaration, has no .loc of its own.
      const std::string_view statement = lines[row.line - 1];
      if (!statement.ends_with(';') || statement.starts_with('.')) continue;
      if (!directives.contains(blank_before[row.line]))
        directives[blank_before[row.line]] = directives_for(rows, after - rows.begin() - 1);
    }
  }

  std::string text;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto found = directives.find(i + 1);
    text.append(found != directives.end() ? found->second : lines[i]).push_back('\n');
  }
  for (std::size_t i = 0; i < source.files.size(); ++i) {
    if (source.files[i].find_first_of("\"\n") == std::string::npos)
      text += fmt::format(".file {} \"{}\"\n", i + 1, source.files[i]);
  }
  return text;
}

}  // namespace tcsim::cuda
