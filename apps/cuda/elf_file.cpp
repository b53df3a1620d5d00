#include "apps/cuda/elf_file.h"

namespace tcsim::cuda {
namespace {

std::string_view part_of(std::string_view bytes, u64 offset, u64 size) {
  if (offset > bytes.size() || size > bytes.size() - offset) bad_input("the ELF file is damaged");
  return bytes.substr(offset, size);
}

template <class T>
T element_of(std::string_view bytes, u64 offset, u64 index = 0) {
  return unaligned<T>(part_of(bytes, offset + index * sizeof(T), sizeof(T)).data());
}

std::string_view string_at(std::string_view table, u64 offset) {
  const std::string_view rest = table.substr(std::min<u64>(offset, table.size()));
  return rest.substr(0, rest.find('\0'));
}

}  // namespace

ElfFile::ElfFile(std::string_view bytes) {
  const auto file = element_of<Elf64_Ehdr>(bytes, 0);
  if (file.e_shnum == 0) return;
  const auto header = [&](u64 index) { return element_of<Elf64_Shdr>(bytes, file.e_shoff, index); };
  // Contents are clipped to the file, because a cubin's sections for shared memory have a size but
  // no bytes, and are not marked SHT_NOBITS.
  const auto contents = [&](const Elf64_Shdr& section) {
    return bytes.substr(std::min<u64>(section.sh_offset, bytes.size()), section.sh_size);
  };
  const std::string_view names = contents(header(file.e_shstrndx));
  for (u64 index = 0; index < file.e_shnum; ++index) {
    const Elf64_Shdr section = header(index);
    sections_.push_back({string_at(names, section.sh_name), contents(section)});
    if (section.sh_type != SHT_SYMTAB && (section.sh_type != SHT_DYNSYM || !symbols_.empty()))
      continue;
    symbols_ = contents(section);
    symbol_names_ = contents(header(section.sh_link));
  }
}

u64 ElfFile::size_of(const Elf64_Ehdr& file) {
  // A cubin ends with its tables of section and program headers.
  return std::max({u64{sizeof file}, file.e_shoff + u64{file.e_shnum} * file.e_shentsize,
                   file.e_phoff + u64{file.e_phnum} * file.e_phentsize});
}

std::string_view ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? std::string_view() : found->bytes;
}

ElfFile::Symbol ElfFile::symbol(std::size_t index) const {
  const auto entry = element_of<Elf64_Sym>(symbols_, 0, index);
  return {string_at(symbol_names_, entry.st_name), entry.st_value, entry.st_size,
          ELF64_ST_TYPE(entry.st_info) == STT_FUNC && entry.st_shndx != SHN_UNDEF};
}

}  // namespace tcsim::cuda
