#include "ref/mma/matrix_move.h"

#include <mutex>

#include "ref/catalogue/catalogue.h"

namespace tcsim::ref {
namespace {

using MoveKind = MatrixMove::Kind;

/// The .x1 form of an ldmatrix or stmatrix. In .x2 and .x4, each further matrix takes its row
/// addresses from the next lanes.
struct RowMove {
  MoveKind kind;
  std::string_view shape;
  bool transposed;
  std::string_view type;
  Availability targets;
  int memory_bits;
  Fragment fragment;
};

void add_row_moves(std::vector<MatrixMove>& moves) {
  const Fragment plain{16, {right(2), right(4), down(1), down(2), down(4)}, {right(1)}};
  const Fragment transposed = plain.transposed();
  const Fragment m8n16{8, {right(4), right(8), down(1), down(2), down(4)}, {right(1), right(2)}};
  const Fragment m16n16{
      8, {down(4), down(8), right(1), right(2), right(4)}, {down(1), down(2), right(8)}};
  const Fragment m16n8{8, transposed.lane_steps, {down(1), right(8)}};
  // clang-format off
  const std::vector<RowMove> rows{
      {MoveKind::ldmatrix, "m8n8",   false, ".b16",             {75},       16, plain},
      {MoveKind::ldmatrix, "m8n8",   true,  ".b16",             {75},       16, transposed},
      {MoveKind::stmatrix, "m8n8",   false, ".b16",             {90},       16, plain},
      {MoveKind::stmatrix, "m8n8",   true,  ".b16",             {90},       16, transposed},
      {MoveKind::ldmatrix, "m16n16", true,  ".b8",              kBlackwell, 8,  m16n16},
      {MoveKind::ldmatrix, "m16n16", true,  ".b8x16.b6x16_p32", kBlackwell, 6,  m16n16},
      {MoveKind::ldmatrix, "m16n16", true,  ".b8x16.b4x16_p64", kBlackwell, 4,  m16n16},
      {MoveKind::ldmatrix, "m8n16",  false, ".b8x16.b6x16_p32", kBlackwell, 6,  m8n16},
      {MoveKind::ldmatrix, "m8n16",  false, ".b8x16.b4x16_p64", kBlackwell, 4,  m8n16},
      {MoveKind::ldmatrix, "m8n16",  false, ".s8.s4",           {90, 121, "af"}, 4, m8n16},
      {MoveKind::stmatrix, "m16n8",  true,  ".b8",              kBlackwell, 8,  m16n8},
  };
  // clang-format on
  for (const RowMove& row : rows) {
    MatrixMove move{row.kind,    "",           std::string(row.type),
                    row.targets, row.fragment, row.memory_bits};
    for (int count = 1; move.extent().row <= kWarpSize; count *= 2) {
      move.head = fmt::format("{}.sync.aligned.{}.x{}{}", move.is_store() ? "stmatrix" : "ldmatrix",
                              row.shape, count, row.transposed ? ".trans" : "");
      moves.push_back(move);
      move.fragment.value_steps.push_back(down(move.extent().row));
    }
  }
  moves.push_back(
      {MoveKind::movmatrix, "movmatrix.sync.aligned.m8n8.trans", ".b16", {75}, transposed, 16});
}

MatrixMove wmma_move(const Variant& v, Arch arch, Operand operand, Major major, int sm) {
  const auto index = static_cast<std::size_t>(operand);
  const Format format = std::array{v.a, v.b, v.c, v.d}.at(index);
  const Fragment held = fragment(v, arch, operand);
  return {operand == Operand::d ? MoveKind::wmma_store : MoveKind::wmma_load,
          fmt::format("wmma.{}.{}.sync.aligned.{}.{}", operand == Operand::d ? "store" : "load",
                      "abcd"[index], name(major), to_string(v.shape)),
          fmt::format(".{}", name(format)),
          {sm},
          major == Major::row ? held : held.transposed(),
          info(format).bits};
}

/// Adds a wmma.load or wmma.store for each operand of each wmma.mma in the catalogue.
void add_wmma_moves(Arch arch, std::vector<MatrixMove>& moves) {
  const auto add = [&](MatrixMove move) {
    const auto same = [&](const MatrixMove& other) {
      return other.head == move.head && other.tail == move.tail;
    };
    if (std::none_of(moves.begin(), moves.end(), same)) moves.push_back(std::move(move));
  };
  for (const int sm : {70, 72, 75, 80}) {
    for (const Variant& v : variants(Unit::wmma, {sm})) {
      if (is_legal(v, {sm - 1})) continue;
      add(wmma_move(v, arch, Operand::a, v.a_major, sm));
      add(wmma_move(v, arch, Operand::b, v.b_major, sm));
      for (const Major major : {Major::row, Major::col}) {
        add(wmma_move(v, arch, Operand::c, major, sm));
        add(wmma_move(v, arch, Operand::d, major, sm));
      }
    }
  }
}

bool is_spelled(const MatrixMove& move, std::vector<std::string_view> words) {
  const auto space = std::find_if(words.begin(), words.end(), [&](std::string_view word) {
    return one_of(word, {"shared", "shared::cta"}) || (move.is_wmma() && word == "global");
  });
  if (space != words.end() && move.kind != MoveKind::movmatrix) words.erase(space);
  const std::string text = move.spelling();
  const std::vector<std::string_view> own = split(text, '.');
  return std::is_permutation(own.begin(), own.end(), words.begin(), words.end());
}

}  // namespace

const std::vector<MatrixMove>& matrix_moves(Arch arch) {
  // The fragments differ only among Volta, Turing, and Ampere onward, so three lists serve all
  // chips.
  const Arch generation = std::min(arch, Arch::sm_80);
  const auto index = static_cast<std::size_t>(generation);
  static std::array<std::vector<MatrixMove>, 3> lists;
  static std::array<std::once_flag, 3> built;
  std::call_once(built.at(index), [&] {
    add_row_moves(lists.at(index));
    add_wmma_moves(generation, lists.at(index));
  });
  return lists.at(index);
}

const MatrixMove& find_matrix_move(std::string_view text, Target target, Arch arch) {
  const std::vector<std::string_view> words = split(text, '.');
  for (const MatrixMove& move : matrix_moves(arch)) {
    if (!move.head.starts_with(words[0]) || !is_spelled(move, words)) continue;
    if (move.targets.includes(target)) return move;
    bad_input("it needs {}, not {}", move.targets.describe(), to_string(target));
  }
  bad_input("{} has no form with these modifiers", words[0]);
}

Evidence evidence_of(const MatrixMove& move, Arch arch) {
  if (arch == Arch::sm_90a && !move.extends_sign())
    return {move.spelling(), EvidenceLevel::silicon, "traces/"};
  return {move.spelling(), EvidenceLevel::inferred, "the PTX ISA and related chips"};
}

}  // namespace tcsim::ref
