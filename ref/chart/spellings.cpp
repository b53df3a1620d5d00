#include "ref/chart/spellings.h"

#include <fmt/format.h>

#include <charconv>

#include "base/edit_distance.h"
#include "ref/catalogue/catalogue.h"

namespace tcsim::ref {
namespace {

constexpr std::size_t kLongestSpelling = 200;

std::vector<Form> moves_of(Arch arch) {
  const Target target = chip(arch).target;
  std::vector<Form> all;
  for (const MatrixMove& move : matrix_moves(arch)) {
    if (move.targets.includes(target)) all.emplace_back(&move);
  }
  if (!kDatacenterBlackwell.includes(target)) return all;
  for (const bool second : {false, true}) {
    for (const TmemCopyShape& shape : tmem_copy_shapes())
      all.emplace_back(TmemCopy{second ? 2 : 1, &shape});
    for (const std::string_view shape : {"32x32b", "16x32bx2", "16x64b", "16x128b", "16x256b"}) {
      for (int repeats = 1; tmem_fragment(shape, repeats, false, 0).words() <= 128; repeats *= 2) {
        for (const bool packed : {false, true})
          all.emplace_back(TmemTransfer{second, shape, repeats, packed});
      }
    }
  }
  return all;
}

std::vector<std::string> spellings_of(Arch arch) {
  std::vector<std::string> all;
  for (const Unit unit : {Unit::mma, Unit::wmma, Unit::wgmma, Unit::tcgen05}) {
    for (const Variant& variant : variants(unit, chip(arch).target))
      all.push_back(spelling(variant));
  }
  for (const Form& form : moves_of(arch)) all.push_back(spelling(form));
  return all;
}

/// The modifiers of a spelling, without those that never distinguish two forms.
std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words = split(text, '.');
  std::erase_if(words, [](std::string_view word) {
    return one_of(word, {"sync", "aligned", "mma_async", "shared", "shared::cta", "global", "b32"});
  });
  return words;
}

std::string shortened(std::string_view text) {
  std::string brief = fmt::format("{}", fmt::join(words_of(text), "."));
  if (const std::size_t usual = brief.find(".row.col"); usual != std::string::npos)
    brief.erase(usual, 8);
  return brief;
}

std::string nearest_spelling(std::string_view text, Arch arch) {
  const std::string wanted = shortened(text);
  std::pair<std::size_t, std::string> best{kLongestSpelling * 2, ""};
  for (std::string& candidate : spellings_of(arch)) {
    if (const std::size_t distance = edit_distance(wanted, shortened(candidate));
        distance < best.first)
      best = {distance, std::move(candidate)};
  }
  return best.second;
}

/// Translates the words of a copy atom's name, such as sm75_u16x8_ldsm_t,
/// sm100_su4_du8x16_x2_ldsm_n or sm100_tmem_load_16dp256b4x_16b.
std::string from_cute_copy_name(const std::vector<std::string_view>& parts) {
  if (parts[1] == "tmem") {
    const bool loads = parts[2] == "load";
    const std::vector<std::string_view> sizes = split(parts[3], 'b');  // "16dp256" and "4x"
    const std::string_view bits = sizes[0].substr(std::min<std::size_t>(4, sizes[0].size()));
    return fmt::format("tcgen05.{}.{:.2}x{}b{}.x{}{}.b32", loads ? "ld" : "st", sizes[0], bits,
                       sizes[0] == "16dp32" ? "x2" : "",
                       sizes.back().substr(0, sizes.back().find('x')),
                       parts.size() == 4 ? ""
                       : loads           ? ".pack::16b"
                                         : ".unpack::16b");
  }
  if (parts[1].starts_with("su")) {
    return fmt::format("ldmatrix.m8n16.{}.b8x16.{}", parts[3],
                       parts[1] == "su4" ? "b4x16_p64" : "b6x16_p32");
  }
  const bool loads = parts[2] == "ldsm";
  const bool of_bytes = parts[1].starts_with("u8");
  int count = 0;
  std::from_chars(parts[1].begin() + (parts[1].find('x') + 1), parts[1].end(), count);
  const int each = of_bytes ? (loads ? 8 : 4) : parts[1].starts_with("u16") ? 2 : 1;
  return fmt::format("{}matrix.{}.x{}{}.{}", loads ? "ld" : "st",
                     !of_bytes ? "m8n8"
                     : loads   ? "m16n16"
                               : "m16n8",
                     count / each, parts[3] == "t" ? ".trans" : "", of_bytes ? "b8" : "b16");
}

/// Translates a CuTe atom's name, such as SM80_16x8x16_F32F16F16F32_TN or
/// SM90_64x128x16_F32F16F16_SS, to a PTX spelling.
std::string from_cute_name(std::string name) {
  for (char& letter : name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const std::string bare = name.substr(0, name.find('<'));
  const std::vector<std::string_view> parts = split(bare, '_');
  if (parts.size() > 3 && (parts[1] == "tmem" || one_of(parts[parts.size() - 2], {"ldsm", "stsm"})))
    return from_cute_copy_name(parts);
  const std::vector<std::string_view> sizes = split(parts.size() > 3 ? parts[1] : "", 'x');
  if (sizes.size() != 3) bad_input("a CuTe atom's name is like SM80_16x8x16_F32F16F16F32_TN");
  const bool warpgroup = one_of(parts[3], {"ss", "rs"});
  std::string text =
      fmt::format("{}.m{}n{}k{}", warpgroup ? "wgmma" : "mma", sizes[0], sizes[1], sizes[2]);
  if (!warpgroup)
    text += fmt::format(".{}.{}", parts[3].starts_with('t') ? "row" : "col",
                        parts[3].ends_with('n') ? "col" : "row");
  for (std::string_view types = parts[2]; !types.empty();) {
    const auto* format =
        std::find_if(kFormats.begin(), kFormats.end(),
                     [&](const FormatInfo& each) { return types.starts_with(each.name); });
    const std::string_view type = format == kFormats.end() ? types.substr(0, 2) : format->name;
    text += fmt::format(".{}", type == "u1" ? "b1" : type);
    types.remove_prefix(type.size());
  }
  const std::string_view last = parts.back();
  return text + (last == "saturate"       ? ".satfinite"
                 : last.ends_with("popc") ? fmt::format(".{}.popc", last.substr(0, 3))
                                          : "");
}

}  // namespace

std::string spelling(const Form& form) {
  if (const auto* variant = std::get_if<Variant>(&form)) return spelling(*variant);
  if (const auto* move = std::get_if<const MatrixMove*>(&form)) return (*move)->spelling();
  if (const auto* copy = std::get_if<TmemCopy>(&form)) {
    return fmt::format("tcgen05.cp.cta_group::{}.{}{}{}", copy->cta_group, copy->shape->shape,
                       copy->shape->multicast.empty() ? "" : ".", copy->shape->multicast);
  }
  const auto& [stores, shape, repeats, packed] = std::get<TmemTransfer>(form);
  return fmt::format("tcgen05.{}.sync.aligned.{}.x{}{}.b32", stores ? "st" : "ld", shape, repeats,
                     !packed  ? ""
                     : stores ? ".unpack::16b"
                              : ".pack::16b");
}

Form find_form(std::string_view text, Arch arch) {
  if (text.size() > kLongestSpelling)
    bad_input("no instruction is over {} characters long", kLongestSpelling);
  const std::string ptx =
      text.starts_with("SM") ? from_cute_name(std::string(text)) : std::string(text);
  const std::vector<std::string_view> words = words_of(ptx);
  for (const Form& form : moves_of(arch)) {
    const std::string own = spelling(form);
    if (std::ranges::is_permutation(words, words_of(own))) return form;
  }
  std::string why = fmt::format("'{}' is no instruction of {}", text, name(arch));
  try {
    if (contains(words, "mma") || contains(words, "wgmma"))
      return find_variant(ptx, chip(arch).target);
  } catch (const InputError& error) {
    why = error.what();
  }
  bad_input("{}\n  the nearest that {} has: {}", why, name(arch), nearest_spelling(ptx, arch));
}

std::vector<std::string> search_spellings(std::string_view text, Arch arch) {
  std::vector<std::string> all = spellings_of(arch);
  for (const std::string_view word : split(text, ' '))
    std::erase_if(all,
                  [&](const std::string& each) { return each.find(word) == std::string::npos; });
  return all;
}

}  // namespace tcsim::ref
