// The commands `layout` and `tile`, and `view` for a layout.
#include <fmt/format.h>
#include <unistd.h>

#include <charconv>

#include "apps/cli/commands.h"
#include "apps/render/chart.h"
#include "apps/render/page.h"
#include "base/files.h"
#include "base/terminal.h"
#include "ref/chart/copy_audit.h"
#include "ref/chart/difference.h"
#include "ref/chart/instruction_chart.h"
#include "ref/chart/spellings.h"
#include "ref/chart/written_layout.h"

namespace tcsim::cli {
namespace {

/// A table with more cells than this is printed only with an explicit --format.
constexpr int kMostCells = 32 * 32;

int parse_number(std::string_view text) {
  const bool hex = text.starts_with("0x");
  int number = 0;
  const auto [rest, error] =
      std::from_chars(text.begin() + (hex ? 2 : 0), text.end(), number, hex ? 16 : 10);
  if (error != std::errc{} || rest != text.end()) bad_input("'{}' is not a whole number", text);
  return number;
}

/// Parses a row and a column, written as "3,5" or as "D[3, 5]".
ref::Cell parse_cell(std::string text) {
  std::erase_if(text, [](char c) { return one_of(c, {' ', ']', '(', ')'}); });
  const std::vector<std::string_view> numbers =
      split(std::string_view(text).substr(text.find('[') + 1), ',');
  if (numbers.size() != 2) bad_input("'{}' is not a row and a column, such as 3,5", text);
  return {parse_number(numbers[0]), parse_number(numbers[1])};
}

std::string lower_case(std::string text) {
  for (char& letter : text)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

bool is_query(const LayoutFlags& flags) { return !flags.element.empty() || !flags.where.empty(); }

void print(ref::Chart chart, const LayoutFlags& flags) {
  if (!flags.element.empty()) {
    chart.keep("row", parse_cell(flags.element).row);
    chart.keep("col", parse_cell(flags.element).col);
  }
  for (const std::string& condition : flags.where) {
    const std::vector<std::string_view> sides = split(condition, '=');
    if (sides.size() != 2) bad_input("'{}' is not like lane=3", condition);
    chart.keep(sides[0], parse_number(sides[1]));
  }
  const bool colour = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  if (flags.format.empty() && is_query(flags)) {
    io::print("{}", render::list_owners(chart));
  } else if (flags.format.empty() && chart.extent.row * chart.extent.col > kMostCells) {
    io::print("{}\n", chart.title);
    for (const std::string& note : chart.notes) io::print("{}\n", note);
    io::print("Ask with --element ROW,COL or --where {}=N, or see all with --format table.\n",
              chart.keys[0]);
  } else {
    // The colour codes are tcsim's own, so they must not be escaped.
    fmt::print("{}", render::to_text(chart, flags.format.empty() ? "table" : flags.format, colour));
  }
}

bool is_human_readable(const LayoutFlags& flags) {
  return one_of(flags.format, {"", "table", "markdown"});
}

/// The operand that --operand names. By default, every operand but C, whose layout is D's, and the
/// alternative forms of A.
std::vector<std::string> chosen_operands(const LayoutFlags& flags, std::vector<std::string> all) {
  if (!flags.operand.empty()) return {lower_case(flags.operand)};
  if (all.size() > 1 && !is_human_readable(flags))
    bad_input("--format {} needs an --operand: {}", flags.format, fmt::join(all, ", "));
  if (contains(all, "d"))
    std::erase_if(all,
                  [](const std::string& name) { return name == "c" || name.starts_with("a-"); });
  return all;
}

Arch arch_of(const LayoutFlags& flags) {
  if (flags.arch.empty()) bad_input("--arch is required for an instruction");
  return parse_arch(flags.arch);
}

ref::ChartRequest chart_request(const LayoutFlags& flags, const std::string& instruction) {
  return {instruction,
          arch_of(flags),
          flags.descriptor,
          flags.swizzle.empty() || flags.swizzle == "none"
              ? 0
              : static_cast<u32>(parse_number(flags.swizzle)),
          flags.major == "mn",
          flags.selector};
}

std::optional<ref::Cell> parse_shape(const std::string& text) {
  if (text.empty()) return std::nullopt;
  const std::vector<std::string_view> sizes = split(text, contains(text, ',') ? ',' : 'x');
  const ref::Cell shape{sizes.size() == 2 ? parse_number(sizes[0]) : 1, parse_number(sizes.back())};
  if (sizes.size() > 2 || shape.row <= 0 || shape.col <= 0)
    bad_input("'{}' is not a shape, such as 64x32", text);
  return shape;
}

/// The chart of a layout in CuTe's or Triton's notation, or the charts of an instruction's
/// operands.
std::vector<ref::Chart> charts_of(const LayoutFlags& flags, const std::string& subject) {
  if (ref::is_written_layout(subject)) {
    return {ref::chart_of(
        {subject, parse_shape(flags.shape),
         flags.type.empty() ? std::nullopt : std::optional(ref::bits_of_type(flags.type))})};
  }
  const ref::ChartRequest request = chart_request(flags, subject);
  std::vector<ref::Chart> charts;
  for (const std::string& operand : chosen_operands(flags, ref::operands_of(request)))
    charts.push_back(ref::chart_of(request, operand));
  return charts;
}

/// The two sides of --against. A side with no shape of its own takes the other side's shape.
render::ChartPair pair_of(LayoutFlags flags) {
  const auto side = [&](const std::string& subject, const std::string& name) {
    if (!ref::is_written_layout(subject) && flags.operand.empty())
      bad_input("to compare an instruction's layout, name its --operand");
    ref::Chart chart = charts_of(flags, subject).at(0);
    chart.title = name + chart.title.substr(chart.name.size());
    chart.name = name;
    return chart;
  };
  render::ChartPair pair{side(flags.instruction, "left"), side(flags.against, "right")};
  if (flags.shape.empty()) {
    flags.shape = fmt::format("{}x{}", std::max(pair.left.extent.row, pair.right.extent.row),
                              std::max(pair.left.extent.col, pair.right.extent.col));
    if (pair.left.extent != pair.right.extent)
      pair = {side(flags.instruction, "left"), side(flags.against, "right")};
  }
  pair.differences = ref::differences(pair.left, pair.right);
  return pair;
}

struct Audit {
  std::vector<ref::Chart> charts;
  std::vector<ref::Verdict> verdicts;
};

/// The operands that threads hold, or those that the copy is usually for.
std::vector<std::string> audited_operands(const ref::TilingRequest& request) {
  const auto is_a = [&](const std::string& text, std::string_view opcode) {
    return !text.empty() && spelling(ref::find_form(text, request.arch)).starts_with(opcode);
  };
  const bool is_load = is_a(request.copy, "ldmatrix");
  if (is_a(request.instruction, "tcgen05") || (!request.copy.empty() && !is_load)) return {"c"};
  std::vector<std::string> operands{"a", "b", "c"};
  if (is_load) operands.pop_back();
  if (is_a(request.instruction, "wgmma")) std::erase(operands, "b");
  return operands;
}

Audit audit_tiling(const LayoutFlags& flags) {
  const ref::TilingRequest request{
      flags.instruction,
      flags.arch.empty() && flags.instruction.empty() ? Arch::sm_90a : parse_arch(flags.arch),
      flags.atoms,
      flags.tile,
      flags.block,
      flags.tv,
      flags.shared,
      flags.major == "mn",
      flags.swizzle,
      flags.copy};
  if (!flags.tv.empty() && flags.operand.empty()) bad_input("--tv needs an --operand");
  Audit all;
  for (const std::string& name : chosen_operands(flags, audited_operands(request))) {
    if (!one_of(name, {"a", "b", "c", "d"}))
      bad_input("a tiling has no operand '{}'; it has a, b and c", name);
    const auto operand = static_cast<Operand>(name[0] - 'a');
    if (ref::copies_for_tensor_core(request))
      return {{}, ref::audit_tensor_core_copy(request, operand)};
    const ref::Tiling tiling(request, operand);
    all.charts.push_back(tiling.chart());
    for (ref::Verdict& verdict : ref::audit(tiling, request)) {
      if (flags.operand.empty() && !one_of(verdict.topic, {"steps", "partial sums", "permutation"}))
        verdict.text = fmt::format("({}) {}", all.charts.back().name, verdict.text);
      if (std::ranges::none_of(
              all.verdicts, [&](const ref::Verdict& known) { return known.text == verdict.text; }))
        all.verdicts.push_back(std::move(verdict));
    }
  }
  return all;
}

}  // namespace

int layout(const LayoutFlags& flags) {
  if (flags.list) {
    for (const std::string& spelling : ref::search_spellings(flags.instruction, arch_of(flags)))
      io::print("{}\n", spelling);
    return kDone;
  }
  if (flags.instruction.empty()) bad_input("name an instruction, or see them all with --list");
  if (!flags.against.empty()) {
    if (is_query(flags) || !flags.sources.empty() || !one_of(flags.format, {"", "table", "json"}))
      bad_input("--against takes no query, and only the formats table and json");
    const render::ChartPair pair = pair_of(flags);
    const bool draws =
        flags.format == "table" || pair.left.extent.row * pair.left.extent.col <= kMostCells;
    io::print("{}", flags.format == "json" ? render::to_json(pair) : render::to_text(pair, draws));
    return pair.differences.empty() ? kDone : kFailed;
  }
  if (!flags.sources.empty()) {
    for (const ref::Chart& chart :
         ref::sources_of(chart_request(flags, flags.instruction), parse_cell(flags.sources)))
      io::print("{}", render::list_owners(chart));
    return kDone;
  }
  for (ref::Chart& chart : charts_of(flags, flags.instruction)) print(std::move(chart), flags);
  return kDone;
}

int tile(const LayoutFlags& flags) {
  const auto [charts, verdicts] = audit_tiling(flags);
  for (const ref::Chart& chart : charts) {
    if (!flags.operand.empty() || !flags.format.empty() || is_query(flags)) print(chart, flags);
  }
  io::print(one_of(flags.format, {"", "table"}) ? stdout : stderr, "{}", render::to_text(verdicts));
  const bool sound = std::ranges::none_of(verdicts, [](const ref::Verdict& verdict) {
    return verdict.level == ref::Verdict::Level::problem;
  });
  return sound || !flags.strict ? kDone : kFailed;
}

bool names_a_layout(const LayoutFlags& flags) {
  return !flags.arch.empty() || !flags.tv.empty() || !flags.against.empty() ||
         (!contains(flags.instruction, '/') && ref::is_written_layout(flags.instruction));
}

int view_layout(const LayoutFlags& flags, const Path& out) {
  const std::string title = fmt::format("{} {}", flags.instruction, flags.arch);
  if (!flags.atoms.empty() || !flags.tile.empty() || !flags.block.empty() || !flags.tv.empty() ||
      !flags.copy.empty()) {
    const auto [charts, verdicts] = audit_tiling(flags);
    io::write_file(out, render::page_of(title, charts, render::to_text(verdicts)));
    return kDone;
  }
  io::write_file(
      out, flags.against.empty()
               ? render::page_of(title, charts_of(flags, flags.instruction))
               : render::page_of(fmt::format("{} against {}", flags.instruction, flags.against),
                                 pair_of(flags)));
  return kDone;
}

}  // namespace tcsim::cli
