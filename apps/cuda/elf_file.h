// The sections and symbols of a 64-bit ELF file: a host's program or library, or a cubin.
#pragma once

#include <elf.h>

#include <cstring>
#include <string_view>
#include <vector>

#include "base/base.h"

namespace tcsim::cuda {

/// A view of bytes that must outlive it. Throws InputError if a header lies outside those bytes.
class ElfFile {
 public:
  struct Section {
    std::string_view name;
    std::string_view bytes;
  };
  struct Symbol {
    std::string_view name;
    u64 value;
    u64 size;
    bool is_defined_function;
  };

  explicit ElfFile(std::string_view bytes);
  /// The size of a cubin, as its header gives it.
  static u64 size_of(const Elf64_Ehdr& file);

  const std::vector<Section>& sections() const { return sections_; }
  /// Empty if there is no such section.
  std::string_view section(std::string_view name) const;
  /// Symbols come from .symtab, or from .dynsym if the file is stripped.
  std::size_t symbol_count() const { return symbols_.size() / sizeof(Elf64_Sym); }
  Symbol symbol(std::size_t index) const;

 private:
  std::vector<Section> sections_;
  std::string_view symbols_;
  std::string_view symbol_names_;
};

/// Loads a value from an address that need not be aligned.
template <class T>
T unaligned(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

}  // namespace tcsim::cuda
