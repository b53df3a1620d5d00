// The DWARF that `nvcc -G` writes into PTX, as a tree of entries.
//
// PTX has the sections as lists of numbers, such as `.b8 1, 17`. Where an object file would have an
// address, PTX has the name of a label or of a variable.
#pragma once

#include <map>
#include <optional>

#include "base/base.h"

namespace tcsim::sim {

struct DebugSection {
  std::vector<u8> bytes;
  std::map<std::size_t, std::string_view> symbols;  ///< By offset.
};

/// Reads a section from an offset on. Throws InputError at the section's end.
struct DebugCursor {
  u64 fixed(std::size_t size);
  u64 leb128();
  /// Takes an address, and returns the symbol that stands for it, if any.
  std::string_view address();

  const DebugSection* section = nullptr;
  std::size_t at = 0;
};

struct DebugEntry {
  // The values that DWARF gives them.
  enum Tag : u16 {
    kArray = 0x01,
    kClass = 0x02,
    kEnumeration = 0x04,
    kParameter = 0x05,
    kMember = 0x0d,
    kPointer = 0x0f,
    kReference = 0x10,
    kUnit = 0x11,
    kStructure = 0x13,
    kUnion = 0x17,
    kBase = 0x24,
    kVariable = 0x34,
    kNamespace = 0x39,
  };
  enum Key : u16 {
    kLocation = 0x02,
    kName = 0x03,
    kByteSize = 0x0b,
    kLowPc = 0x11,
    kHighPc = 0x12,
    kUpperBound = 0x2f,
    kAbstractOrigin = 0x31,
    kCount = 0x37,
    kMemberLocation = 0x38,
    kEncoding = 0x3e,
    kType = 0x49,
  };
  struct Attribute {
    u64 number = 0;         ///< A constant, an entry's offset, or a block's length.
    std::string_view text;  ///< A string, or the symbol of an address.
    std::optional<DebugCursor> block;
  };

  const Attribute* find(Key key) const {
    return attributes.contains(key) ? &attributes.at(key) : nullptr;
  }

  u64 tag = 0;
  std::map<u64, Attribute> attributes;
  std::vector<const DebugEntry*> children;
};

class DebugInfo {
 public:
  /// The text must outlive this. Throws InputError or UnsupportedError for DWARF that it cannot
  /// read.
  explicit DebugInfo(std::string_view ptx);
  DebugInfo(const DebugInfo&) = delete;
  DebugInfo& operator=(const DebugInfo&) = delete;

  /// The entry that an attribute refers to, or null.
  const DebugEntry* follow(const DebugEntry& entry, DebugEntry::Key key) const;
  DebugCursor location_list(u64 offset) const { return {&locations_, offset}; }

  DebugEntry root;  ///< Its children are the compilation units.

 private:
  void read_unit(DebugCursor& cursor);

  DebugSection abbreviations_;
  DebugSection info_;
  DebugSection locations_;
  std::map<u64, DebugEntry> entries_;  ///< By offset.
};

}  // namespace tcsim::sim
