#include "ref/chart/written_layout.h"

#include <charconv>

#include "ref/chart/triton_layout.h"
#include "ref/layout/cute_layout.h"
#include "ref/number/format.h"

namespace tcsim::ref {
namespace {

constexpr auto kAbsent = std::string_view::npos;
constexpr std::string_view kDigits = "0123456789";

bool has(std::string_view text, std::string_view part) { return text.find(part) != kAbsent; }

/// The first decimal number in `text`, or 0 if it has none.
int first_number(std::string_view text) {
  int number = 0;
  std::from_chars(text.begin() + std::min(text.size(), text.find_first_of(kDigits)), text.end(),
                  number);
  return number;
}

/// Charts a layout printed by CuTe. If the text contains "smem_ptr[16b](unset)", its swizzle
/// applies to byte addresses instead of element offsets.
Chart cute_chart(std::string text, const WrittenLayout& given) {
  int bits = given.bits.value_or(16);
  std::optional<CuteSwizzle> on_bytes;
  if (const std::size_t pointer = text.find("smem_ptr"); pointer != kAbsent) {
    const std::size_t end = text.find('>');
    const std::size_t rest = text.find('o', text.find_first_of(")>", pointer));
    bits = first_number(std::string_view(text).substr(pointer));
    if (end > pointer || rest == kAbsent || !std::has_single_bit(static_cast<u32>(bits)) ||
        bits > 128)
      bad_input("'{:.80}' is not like Sw<3,4,3> o smem_ptr[16b](unset) o (8,64):(64,1)", text);
    on_bytes = CuteSwizzle::parse(text.substr(0, end + 1));
    text.erase(0, rest + 1);
  }
  const CuteLayout layout = CuteLayout::parse(text);
  const int rows = layout.rank() == 1 ? 1 : layout.size(0);
  const Cell extent{rows, layout.size() / rows};
  if (given.shape.value_or(extent) != extent)
    bad_input("'{:.80}' is {} x {}, which is not the shape that is asked for", text, extent.row,
              extent.col);
  Chart chart = chart_in_memory("as CuTe lays it out", extent, bits, [&](int row, int col) {
    const s64 at = s64{layout(row + rows * col)} * bits;
    return on_bytes ? 8 * s64{(*on_bytes)(static_cast<int>(at / 8))} + at % 8 : at;
  });
  if (layout.rank() > 2)
    chart.notes.emplace_back("The columns go through all the modes after the first.");
  return chart;
}

/// Charts a CUTLASS layout atom, repeated down the rows first as tile_to_shape does by default.
Chart atom_chart(std::string_view text, const WrittenLayout& given) {
  const std::size_t open = text.find('<');
  const std::string_view name = text.substr(0, open).substr(text.find("Layout_"));
  const std::vector<std::string_view> words = split(name.substr(0, name.find(' ')), '_');
  const bool wide_atoms = words.size() == 5 && name.starts_with("Layout_MN_SW128_32B_");
  if (words.size() != (wide_atoms ? 5 : 4) || !one_of(words[1], {"K", "MN"}) ||
      !one_of(words[2], {"INTER", "SW32", "SW64", "SW128"}) || words.back() != "Atom") {
    bad_input(
        "'{:.80}' is no atom; there are Layout_K_ and Layout_MN_ with INTER, SW32, SW64 or SW128 "
        "and _Atom, and Layout_MN_SW128_32B_Atom",
        name);
  }
  const int bits = open == kAbsent ? given.bits.value_or(16)
                                   : bits_of_type(text.substr(open + 1, text.find('>') - open - 1));
  if (!std::has_single_bit(static_cast<u32>(bits)))
    unsupported("an atom's elements cannot have {} bits", bits);
  const Swizzle swizzle{words[2] == "INTER" ? 16U : static_cast<u32>(first_number(words[2])),
                        wide_atoms ? 32U : 16U};
  const int along = 8 * static_cast<int>(swizzle.span) / bits;
  const int across = wide_atoms ? 4 : 8;
  const bool k_major = words[1] == "K";
  const Cell atom = k_major ? Cell{across, along} : Cell{along, across};
  const Cell extent = given.shape.value_or(atom);
  if (extent.row % atom.row != 0 || extent.col % atom.col != 0)
    bad_input("{} x {} is no multiple of the atom, which is {} x {}", extent.row, extent.col,
              atom.row, atom.col);
  return chart_of_blocks(
      fmt::format("in CUTLASS's {}-major atoms of {} x {}", words[1], atom.row, atom.col), extent,
      bits, atom, k_major, swizzle);
}

}  // namespace

bool is_written_layout(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n_");
  return first != kAbsent && (has(text, "Layout_") || has(text, "<") || has(text, "(") ||
                              contains(kDigits, text[first]));
}

int bits_of_type(std::string_view name) {
  name = name.substr(std::min(name.size(), name.find_first_not_of(' ')));
  name = name.substr(0, name.find(' '));
  name.remove_prefix(name.rfind(':') + 1);
  for (const FormatInfo& format : kFormats) {
    if (name == format.name || name == fmt::format("float_{}_t", format.name)) return format.bits;
  }
  if (one_of(name, {"half", "half_t", "__half", "__nv_bfloat16"})) return 16;
  if (one_of(name, {"float", "int"})) return 32;
  if (name == "double") return 64;
  // Other names carry their width: bfloat16_t, uint8_t, i32, f8E4M3FN.
  const bool has_size =
      one_of(name.substr(0, name.find_first_of(kDigits)),
             {"i", "s", "u", "b", "f", "fp", "int", "uint", "float", "bfloat", "tfloat"});
  if (!has_size || !one_of(first_number(name), {1, 4, 8, 16, 32, 64, 128}))
    bad_input("'{:.40}' is no type of element, such as f16 or half_t", name);
  return first_number(name);
}

Chart chart_in_memory(std::string title, Cell extent, int bits,
                      const std::function<s64(int, int)>& bit_address) {
  if (s64{extent.row} * extent.col > CuteLayout::kMaxSize)
    bad_input("the layout is larger than {}", CuteLayout::kMaxSize);
  Chart chart{
      "tile",
      fmt::format("tile: {} x {} elements of {} bits, {}", extent.row, extent.col, bits, title),
      extent,
      {"address", "bit"},
      2};
  std::vector<s64> all;
  for (int row = 0; row < extent.row; ++row) {
    for (int col = 0; col < extent.col; ++col) {
      const s64 at = all.emplace_back(bit_address(row, col));
      chart.owners.push_back({{static_cast<int>(at / 8), static_cast<int>(at % 8)}, {row, col}});
    }
  }
  std::ranges::sort(all);
  if (const auto places = std::unique(all.begin(), all.end()) - all.begin();
      places != std::ssize(all))
    chart.notes.push_back(fmt::format("Its {} elements share {} places.", all.size(), places));
  return chart;
}

Chart chart_of_blocks(std::string title, Cell extent, int bits, Cell block, bool row_major,
                      Swizzle swizzle) {
  return chart_in_memory(std::move(title), extent, bits, [&](int row, int col) {
    const s64 number = row / block.row + s64{col / block.col} * (extent.row / block.row);
    const int within = row_major ? row % block.row * block.col + col % block.col
                                 : col % block.col * block.row + row % block.row;
    const s64 at = (number * block.row * block.col + within) * bits;
    return 8 * s64{swizzle(static_cast<u32>(at / 8))} + at % 8;
  });
}

Chart chart_of(const WrittenLayout& layout) {
  if (has(layout.text, "#")) return triton_chart(layout);
  return has(layout.text, "Layout_") ? atom_chart(layout.text, layout)
                                     : cute_chart(layout.text, layout);
}

}  // namespace tcsim::ref
