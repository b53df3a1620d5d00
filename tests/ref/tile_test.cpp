// The vector kernels against the scalar definition, on every vector unit of this CPU.
#include "ref/arithmetic/tile.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "base/host_vectors.h"
#include "gpu/probes/random.h"
#include "ref/catalogue/catalogue.h"

namespace tcsim::ref {
namespace {

struct Form {
  Arithmetic arithmetic;
  bool sparse;
};

/// One instruction for each distinct arithmetic that any chip has, keyed by its name.
std::map<std::string, Form> all_forms() {
  std::map<std::string, std::pair<std::string, Form>> distinct;
  for (const Chip& chip : chips()) {
    for (const Unit unit : {Unit::mma, Unit::wmma, Unit::wgmma, Unit::tcgen05}) {
      for (const Variant& v : variants(unit, chip.target)) {
        if (v.shape.n > 16) continue;
        const Arithmetic a = arithmetic_of(v, chip.arch);
        const std::string key =
            fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {}", static_cast<int>(a.method),
                        name(a.a), name(a.b), name(a.accumulator()), a.k, a.block.length,
                        a.block.width, a.block.floor, a.scaling.count, name(a.scaling.format),
                        static_cast<int>(a.rounding) + 8 * static_cast<int>(a.bit_operation),
                        a.satfinite, v.is_sparse());
        distinct.try_emplace(key, fmt::format("{} on {}", spelling(v), chip.name),
                             Form{a, v.is_sparse()});
      }
    }
  }
  std::map<std::string, Form> forms;
  for (const auto& [key, entry] : distinct) forms.insert(entry);
  return forms;
}

template <class Word, class Draw>
void fill(Panel<Word>& panel, int lines, Draw draw) {
  for (int line = 0; line < round_up(lines, kStrip); ++line) {
    for (int k = 0; k < panel.depth(); ++k) panel(line, k) = static_cast<Word>(draw(k));
  }
}

template <class Word>
Tile<Word> random_tile(const Form& form, gpu::Random& random) {
  const Arithmetic& a = form.arithmetic;
  Tile<Word> tile;
  tile.resize(a, random.pick({1, 3, 8, 18}), random.pick({1, 8, 21}), random.between(1, 2),
              form.sparse);
  const gpu::Regime regime = gpu::choose_regime(a.a, a.b, a.accumulator(), random);
  fill(tile.a, tile.rows, [&](int) { return draw(a.a, regime.a, random); });
  fill(tile.b, tile.cols, [&](int) { return draw(a.b, regime.b, random); });
  fill(tile.sums, tile.cols, [&](int) { return draw(a.accumulator(), regime.c, random); });
  fill(tile.scale_a, tile.rows, [&](int) { return draw(a.scaling.format, regime.scales, random); });
  fill(tile.scale_b, tile.cols, [&](int) { return draw(a.scaling.format, regime.scales, random); });
  fill(tile.selected, tile.rows, [&](int k) { return k / 2 * 4 + random.below(4); });
  return tile;
}

/// A tile at the boundary of the exact kernel: the factors are small integers times powers of two,
/// and the sums have a bit or two more or fewer than would make the whole product exact.
Tile<u32> nearly_exact_tile(const Arithmetic& a, gpu::Random& random) {
  Tile<u32> tile;
  tile.resize(a, 8, kStrip, random.between(1, 2), false);
  const bool has_signs = random.below(2) == 0;
  const auto numbers = [&](Format format, int bits, int exponent) {
    return [&random, format, bits, exponent, has_signs, is_sparse = random.below(4) == 0](int) {
      const int most = (1 << bits) - 1;
      const int integer = is_sparse && random.below(8) != 0
                              ? 0
                              : random.pick({most, most, 1, random.between(0, most)});
      return encode(format,
                    std::ldexp(integer, exponent) * (has_signs && random.below(2) == 0 ? -1 : 1));
    };
  };
  const auto exponent = [&](Format format) {
    return random.pick({0, 0, -2, std::max(info(format).min_exponent() - 1, -30)});
  };
  const int a_exponent = exponent(a.a);
  const int b_exponent = exponent(a.b);
  fill(tile.a, tile.rows,
       numbers(a.a, random.between(1, std::min(9, info(a.a).fraction_bits + 1)), a_exponent));
  fill(tile.b, tile.cols,
       numbers(a.b, random.between(1, std::min(9, info(a.b).fraction_bits + 1)), b_exponent));
  const int sum_bits = std::min(
      24, std::min(a.block.width, a.block.result_bits) + random.pick({-10, -2, -1, 0, 1, 2}));
  fill(tile.sums, tile.cols,
       numbers(Format::f32, sum_bits, a_exponent + b_exponent + random.between(-2, 1)));
  const auto scale = [&, spread = random.below(2)](int) { return 127 + random.between(0, spread); };
  fill(tile.scale_a, tile.rows, scale);
  fill(tile.scale_b, tile.cols, scale);
  return tile;
}

template <class Word>
void check(const Form& form, const Tile<Word>& before, u64 seed) {
  std::vector<Word> expected;
  expected.reserve(before.rows * before.cols);
  for (int i = 0; i < before.rows * before.cols; ++i)
    expected.push_back(
        multiply_by_definition(form.arithmetic, before, i / before.cols, i % before.cols));
  for_each_host_vectors([&] {
    Tile<Word> tile = before;
    multiply(form.arithmetic, tile);
    for (int i = 0; i < tile.rows * tile.cols && !testing::Test::HasFailure(); ++i) {
      const Word actual = tile.sums(i % tile.cols, i / tile.cols);
      EXPECT_EQ(actual, expected[i]) << fmt::format("{:#x}, not {:#x}, at {} of seed {} on {}",
                                                    actual, expected[i], i, seed, vector_target());
    }
  });
}

TEST(Tile, EveryVectorUnitGivesTheDefinitionsBits) {
  u64 seed = 0;
  const auto forms = all_forms();
  ASSERT_GT(forms.size(), 200U);
  for (const auto& [name, form] : forms) {
    SCOPED_TRACE(name);
    for (int i = 0; i < 60 && !HasFailure(); ++i) {
      gpu::Random random(++seed);
      form.arithmetic.a == Format::f64 ? check(form, random_tile<u64>(form, random), seed)
                                       : check(form, random_tile<u32>(form, random), seed);
    }
  }
  for_each_host_vectors([] { fmt::print("checked {}\n", vector_target()); });
}

/// One strip of a panel laid out as registers: in each word, lane 4 g + t holds line g at depth t.
struct PanelInRegisters {
  PanelInRegisters(const Panel<u32>& panel, int lines, int depth) {
    for (int k = 0; k < depth; k += 4) {
      for (int line = 0; line < lines; line += 8) {
        values.push_back({Panel<u32>::index(line, k, depth), static_cast<int>(words.size()), 0});
        std::array<u32, 32>& word = words.emplace_back();
        for (int lane = 0; lane < 32; ++lane) word.at(lane) = panel(line + lane / 4, k + lane % 4);
      }
    }
    for (auto& word : words) pointers.push_back(word.data());
  }
  QuadRoute route() const { return {values, kStrip, ~0U}; }

  std::vector<RouteValue> values;
  std::vector<std::array<u32, 32>> words;
  std::vector<u32*> pointers;
};

TEST(Tile, APatchInRegistersGivesTheDefinitionsBitsAsItsFragmentsChange) {
  u64 id = u64{1} << 40;
  for (const auto& [name, form] : all_forms()) {
    const Arithmetic& a = form.arithmetic;
    if (form.sparse || a.method != Method::fused || a.k > 16 || a.scaling.count != 0) continue;
    SCOPED_TRACE(name);
    gpu::Random random(++id);
    Tile<u32> tile;
    tile.resize(a, 8, kStrip, 1, false);
    for (int round = 0; round < 12; ++round) {
      const gpu::Regime regime = gpu::choose_regime(a.a, a.b, a.accumulator(), random);
      if (round % 2 == 0) fill(tile.a, 8, [&](int) { return draw(a.a, regime.a, random); });
      if (round % 3 == 0) fill(tile.b, kStrip, [&](int) { return draw(a.b, regime.b, random); });
      fill(tile.sums, kStrip, [&](int) { return draw(a.accumulator(), regime.c, random); });
      const PanelInRegisters rows(tile.a, 8, a.k);
      const PanelInRegisters columns(tile.b, kStrip, a.k);
      const PanelInRegisters c(tile.sums, kStrip, 8);
      Tile<u32> expected = tile;
      for (int i = 0; i < 8 * kStrip; ++i)
        expected.sums(i % kStrip, i / kStrip) =
            multiply_by_definition(a, tile, i / kStrip, i % kStrip);
      for_each_host_vectors([&] {
        const PanelInRegisters d(tile.sums, kStrip, 8);
        multiply(a, {id, 8, rows.route(), columns.route(), c.route()}, rows.pointers,
                 columns.pointers, c.pointers.data(), d.pointers.data());
        EXPECT_EQ(d.words, PanelInRegisters(expected.sums, kStrip, 8).words) << vector_target();
      });
    }
  }
  EXPECT_GT(id, (u64{1} << 40) + 5);
}

TEST(Tile, ProductsAtTheEdgeOfExactnessGiveTheDefinitionsBits) {
  u64 seed = 0;
  for (const auto& [name, form] : all_forms()) {
    const Arithmetic& a = form.arithmetic;
    if (form.sparse || a.accumulator() != Format::f32 ||
        !one_of(a.method, {Method::fused, Method::widened}))
      continue;
    SCOPED_TRACE(name);
    for (int i = 0; i < (a.a == a.b ? 100 : 5) && !HasFailure(); ++i) {
      gpu::Random random(++seed);
      check(form, nearly_exact_tile(a, random), seed);
    }
  }
  EXPECT_GT(seed, 1000U);
}

}  // namespace
}  // namespace tcsim::ref
