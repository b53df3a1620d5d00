#include "sim/debug/dwarf.h"

#include <charconv>

#include "sim/ptx/lexer.h"
#include "sim/ptx/module.h"

namespace tcsim::sim {
namespace {

using TokenKind = ptx::Token::Kind;

/// Reads the items between a section's braces. An item is a number, or a symbol plus a number.
void read_section(ptx::Lexer& lexer, DebugSection& section) {
  const std::map<std::string_view, std::size_t> sizes{
      {".b8", 1}, {".b16", 2}, {".b32", 4}, {".b64", 8}};
  lexer.expect("{");
  for (std::size_t size = 1; !lexer.at(TokenKind::end) && !lexer.accept("}");) {
    ptx::Token token = lexer.take();
    if (sizes.contains(token.text)) size = sizes.at(token.text);
    if (sizes.contains(token.text) || token.text == "," || lexer.accept(":")) continue;
    if (token.kind != TokenKind::number) {
      section.symbols[section.bytes.size()] = token.text;
      token.text = lexer.accept("+") ? lexer.take().text : "0";
    }
    const bool is_hexadecimal = token.text.starts_with("0x");
    u64 value = 0;
    std::from_chars(token.text.begin() + (is_hexadecimal ? 2 : 0), token.text.end(), value,
                    is_hexadecimal ? 16 : 10);
    for (std::size_t i = 0; i < size; ++i) section.bytes.push_back(static_cast<u8>(value >> 8 * i));
  }
}

struct Abbreviation {
  u64 tag = 0;
  bool has_children = false;
  std::vector<std::pair<u64, u64>> attributes{};  ///< The key and the form of each.
};

std::map<u64, Abbreviation> read_abbreviations(DebugCursor cursor) {
  std::map<u64, Abbreviation> all;
  while (const u64 code = cursor.leb128()) {
    Abbreviation& each = all[code] = {cursor.leb128(), cursor.fixed(1) != 0};
    for (std::array<u64, 2> pair{}; (pair = {cursor.leb128(), cursor.leb128()})[0] != 0;)
      each.attributes.emplace_back(pair[0], pair[1]);
  }
  return all;
}

/// `form` is a DW_FORM. `unit` is the offset that references within the unit count from.
DebugEntry::Attribute read_attribute(DebugCursor& cursor, u64 form, u64 unit) {
  const auto block = [&](u64 length) {
    const DebugCursor start = cursor;
    if (length > cursor.section->bytes.size()) bad_input("the debug information is cut short");
    cursor.at += length;
    return DebugEntry::Attribute{length, {}, start};
  };
  const auto number = [](u64 value) { return DebugEntry::Attribute{value, {}, {}}; };
  switch (form) {
    case 0x01:  // addr
      return {0, cursor.address(), {}};
    case 0x03:  // block2
    case 0x04:  // block4
      return block(cursor.fixed(form == 0x03 ? 2 : 4));
    case 0x09:  // block
    case 0x0a:  // block1
      return block(form == 0x09 ? cursor.leb128() : cursor.fixed(1));
    case 0x05:  // data2
    case 0x06:  // data4
    case 0x07:  // data8
      return number(cursor.fixed(2 << (form - 0x05)));
    case 0x0b:  // data1
    case 0x0c:  // flag
      return number(cursor.fixed(1));
    case 0x0d:  // sdata
    case 0x0f:  // udata
      return number(cursor.leb128());
    case 0x10:  // ref_addr
      return number(cursor.fixed(8));
    case 0x13:  // ref4
      return number(unit + cursor.fixed(4));
    case 0x08: {  // string
      const std::size_t first = cursor.at;
      while (cursor.fixed(1) != 0) {
      }
      const auto* text = reinterpret_cast<const char*>(&cursor.section->bytes[first]);
      return {0, text, {}};
    }
    default:
      unsupported("the debug information has the DWARF form {:#x}", form);
  }
}

}  // namespace

u64 DebugCursor::fixed(std::size_t size) {
  if (at > section->bytes.size() || size > section->bytes.size() - at)
    bad_input("the debug information is cut short");
  u64 value = 0;
  for (std::size_t i = 0; i < size; ++i) value |= u64{section->bytes[at++]} << 8 * i;
  return value;
}

u64 DebugCursor::leb128() {
  u64 value = 0;
  for (u64 shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
    byte = fixed(1);
    if (shift < 64) value |= (byte & 0x7f) << shift;
  }
  return value;
}

std::string_view DebugCursor::address() {
  const auto symbol = section->symbols.find(at);
  fixed(sizeof(u64));
  return symbol == section->symbols.end() ? "" : symbol->second;
}

DebugInfo::DebugInfo(std::string_view ptx) {
  // Line info alone may come with sections too, but with no variables.
  if (ptx.find(", debug") == std::string_view::npos) return;
  for (ptx::Lexer lexer(ptx::trim(ptx), "the PTX"); !lexer.at(TokenKind::end);) {
    if (lexer.take().text != ".section") continue;
    const std::string_view name = lexer.take().text;
    if (name == ".debug_abbrev") read_section(lexer, abbreviations_);
    if (name == ".debug_info") read_section(lexer, info_);
    if (name == ".debug_loc") read_section(lexer, locations_);
  }
  for (DebugCursor cursor{&info_}; cursor.at < info_.bytes.size();) read_unit(cursor);
}

void DebugInfo::read_unit(DebugCursor& cursor) {
  const u64 unit = cursor.at;
  const u64 end = unit + 4 + cursor.fixed(4);
  if (const u64 version = cursor.fixed(2); version > 4)
    unsupported("the debug information is DWARF {}", version);
  const std::map<u64, Abbreviation> known = read_abbreviations({&abbreviations_, cursor.fixed(4)});
  cursor.fixed(1);  // The size of an address.
  for (std::vector<DebugEntry*> open{&root}; cursor.at < end;) {
    const u64 offset = cursor.at;
    const u64 code = cursor.leb128();
    if (code == 0) {
      if (open.size() > 1) open.pop_back();
      continue;
    }
    if (!known.contains(code) || std::ssize(open) > ptx::kMaxNesting)
      bad_input("the debug information is damaged at offset {}", offset);
    DebugEntry& entry = entries_[offset];
    entry.tag = known.at(code).tag;
    for (const auto& [key, form] : known.at(code).attributes)
      entry.attributes[key] = read_attribute(cursor, form, unit);
    open.back()->children.push_back(&entry);
    if (known.at(code).has_children) open.push_back(&entry);
  }
}

const DebugEntry* DebugInfo::follow(const DebugEntry& entry, DebugEntry::Key key) const {
  const DebugEntry::Attribute* reference = entry.find(key);
  const auto found = reference == nullptr ? entries_.end() : entries_.find(reference->number);
  return found == entries_.end() ? nullptr : &found->second;
}

}  // namespace tcsim::sim
