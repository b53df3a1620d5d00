#include "sim/products/wording.h"

#include <fmt/format.h>

#include "ref/chart/descriptor_fit.h"
#include "ref/mma/tmem.h"
#include "sim/machine/fault.h"

namespace tcsim::sim::products {
namespace {

std::string describe_address(u64 address) {
  if (is_shared(address)) return fmt::format("shared {:#x}", in_cta(address, 0));
  if (address - kCellWindow >= kWindowBytes) return "local memory";
  const u32 cell = in_cta(address, 0) / 4;
  return fmt::format("TMEM lane {}, column {}", cell / ref::kTmemColumns, cell % ref::kTmemColumns);
}

/// "64 bytes (0x400..0x41f, 0x480..0x49f)"
std::string describe_bytes(const std::vector<u64>& addresses) {
  constexpr std::size_t kMostRanges = 3;
  std::vector<std::string> ranges;
  for (std::size_t first = 0, end = 1; first < addresses.size() && ranges.size() <= kMostRanges;
       first = end++) {
    while (end < addresses.size() && addresses[end] == addresses[end - 1] + 1) ++end;
    ranges.push_back(ranges.size() == kMostRanges
                         ? "..."
                         : fmt::format("{:#x}..{:#x}", in_cta(addresses[first], 0),
                                       in_cta(addresses[end - 1], 0)));
  }
  return fmt::format("{} bytes ({})", addresses.size(), fmt::join(ranges, ", "));
}

/// An element's name within its MMA, such as "A[1,0]".
std::string element_of(const Spot& spot) {
  const bool of_b = spot.role == Role::b || spot.role == Role::scale_b;
  return fmt::format("{}[{},{}]", name(spot.role), of_b ? spot.k() : spot.line,
                     of_b ? spot.line : spot.k());
}

/// Advice for an operand that starts in the middle of a swizzle atom and runs past its end, which
/// no descriptor can express.
std::optional<std::string> split_atom(const Spot& spot) {
  const std::optional<ref::SharedOperand> shared =
      spot.operand() != nullptr ? spot.operand()->reading.shared : std::nullopt;
  if (!shared) return std::nullopt;
  const u32 span = shared->descriptor.swizzle.span;
  const u32 into = shared->descriptor.start % span;
  const auto bytes =
      static_cast<u32>((shared->mn_major ? shared->lines : shared->depth) * 16 / shared->per_chunk);
  if (into == 0 || into + bytes <= span) return std::nullopt;
  return fmt::format(
      "the operand starts {} bytes into a swizzle atom of {} and is {} wide, so it runs on into "
      "the atom's next row: "
      "start each MMA's part at an atom, or use a narrower swizzle",
      into, span, bytes);
}

}  // namespace

Wording::Wording(const Dispatch& dispatch, AddressTables& tables,
                 const std::vector<Contraction>& contractions)
    : dispatch_(dispatch), tables_(tables) {
  for (const Contraction& each : contractions) {
    const ByRole<Source>& sources = each.sources;
    const Source results =
        sources[Role::output] ? Source{} : tables.results_of(sources[Role::a], sources[Role::b]);
    for (const Source source : {sources[Role::a], sources[Role::b], results}) {
      if (source.is_result() && !contains(intermediates_, source)) intermediates_.push_back(source);
    }
  }
}

std::string Wording::name_of(Source source) const {
  if (source.is_result())
    return fmt::format("t{}",
                       std::ranges::find(intermediates_, source) - intermediates_.begin() + 1);
  if (!source) return "";
  std::string text = dispatch_.memory.near(source.first / 8)->description;
  if (const std::size_t quote = text.find('\''); quote != std::string::npos && text.ends_with('\''))
    return text.substr(quote + 1, text.size() - quote - 2);
  std::ranges::replace(text, ' ', '_');
  return text;
}

std::string Wording::name_of_output(const Contraction& contraction) const {
  const ByRole<Source>& sources = contraction.sources;
  return name_of(sources[Role::output] ? sources[Role::output]
                                       : tables_.results_of(sources[Role::a], sources[Role::b]));
}

std::optional<std::string> Wording::coordinates(Source source, Contraction::Strides strides,
                                                Role role, Position at) {
  const auto [down, right] = strides;
  if (!source.holds(at) || down == 0 || right == 0 || down == right ||
      !one_of(role, {Role::a, Role::b, Role::output}))
    return std::nullopt;
  const Position major = (at - source.first) / std::max(down, right);
  const Position minor = (at - source.first) % std::max(down, right) / std::min(down, right);
  return (down > right) != (role == Role::b) ? fmt::format("{},{}", major, minor)
                                             : fmt::format("{},{}", minor, major);
}

std::string Wording::describe(Position at) const {
  if (at < 0) return at == kHole ? "a constant" : "memory that nothing wrote";
  const Source source = tables_.source_of(at);
  if (source.is_result() || !source) return "a result of an MMA";
  return fmt::format("byte {} of {}", (at - source.first) / 8,
                     dispatch_.memory.near(at / 8)->description);
}

Site Wording::site_of(const ir::Instruction& instruction, u32 warp, std::string note) const {
  const auto warps = static_cast<u32>(ceil_div<u64>(volume(dispatch_.geometry.block), kWarpSize));
  return sim::site_of(dispatch_.program, instruction,
                      dispatch_.geometry.cta_id(trace().cluster, warp / warps),
                      static_cast<int>(warp % warps), std::move(note));
}

std::string Wording::describe(const Hop& hop) const {
  const Move& move = trace().moves[hop.move];
  const auto place = [&](u64 address) {
    return is_on_chip(address) ? describe_address(address)
                               : describe(static_cast<Position>(8 * address));
  };
  if (move.kind == Move::Kind::load) return "reads it from " + place(hop.address);
  if (move.kind == Move::Kind::store) return "writes it to " + place(hop.address);
  const Move::Piece& piece = move.pieces[hop.piece];
  std::string text =
      fmt::format("copies it from {} to {}",
                  piece.from == 0 ? "zeros" : place(piece.from + hop.bit / 8), place(hop.address));
  if (move.box) text += ", with " + ref::describe(move.box->swizzle);
  return text;
}

std::vector<Site> Wording::sites_of(const Spot& spot) const {
  std::vector<Site> sites;
  const MmaOperand* operand = spot.operand();
  const bool is_own = spot.position() >= 0;
  for (const Hop& hop : typical_hops(trace(), spot)) {
    const Move& move = trace().moves[hop.move];
    if (move.kind != Move::Kind::product)
      sites.push_back(
          site_of(*move.instruction, move.warp, is_own ? describe(hop) : "moves the tile"));
  }
  const Mma& step =
      *(operand != nullptr ? spot.chain->steps[spot.step()] : spot.chain->steps.back());
  std::string note =
      fmt::format("{} it as {}", operand != nullptr ? "takes" : "computes", element_of(spot));
  if (operand != nullptr && operand->words.empty()) {
    note = fmt::format(
        "reads it as {} from {}", element_of(spot),
        describe_address(address_in(*operand, operand->reading, spot.line, spot.k()) / 8));
    if (const auto& shared = operand->reading.shared)
      note += fmt::format(", {}-major with {}", shared->mn_major ? "MN" : "K",
                          ref::describe(shared->descriptor));
  }
  sites.insert(operand != nullptr ? sites.begin() : sites.end(),
               site_of(*step.instruction, step.warp, std::move(note)));
  return sites;
}

std::string Wording::symptom(const Diagnosis& diagnosis) const {
  const Spot& spot = diagnosis.spot;
  const bool is_output = spot.role == Role::output;
  const std::string_view verb = is_output ? "is stored at" : "reads";
  if (const Position meant = diagnosis.meant; meant != kHole) {
    const Source source = tables_.source_of(meant);
    const auto right = coordinates(source, diagnosis.strides, spot.role, meant);
    const auto wrong = coordinates(source, diagnosis.strides, spot.role, spot.position());
    if (!right)
      return fmt::format("{} {} {}, where {} is meant", element_of(spot), verb,
                         describe(spot.position()), describe(meant));
    if (is_output && spot.position() < 0) return fmt::format("D[{}] is never stored", *right);
    return fmt::format(
        "{}[{}] {} {}", name(spot.role), *right, verb,
        wrong ? fmt::format("{}[{}]", name(spot.role), *wrong) : describe(spot.position()));
  }
  std::string fact = fmt::format("{} {} {}", element_of(spot), verb, describe(spot.position()));
  const std::string_view line =
      spot.role == Role::b || spot.role == Role::scale_b ? "column" : "row";
  switch (diagnosis.kind) {
    case Break::Kind::scattered:
      return fmt::format("{}, which is not in the same {} as the rest of that {}", fact, line,
                         line);
    case Break::Kind::repeated:
      return fmt::format("{}, as an earlier {} does", fact,
                         !diagnosis.along_k ? line
                         : is_output        ? "column"
                                            : "k");
    case Break::Kind::permuted:
      return fmt::format("{}: {} and {} have the same {} in different orders", fact,
                         name(spot.role),
                         diagnosis.others.empty() ? "its data" : name(diagnosis.others[0].role),
                         diagnosis.along_k ? "k" : "rows or columns");
    case Break::Kind::foreign:
      return fact +
             (is_output
                  ? ", by a store that leaves out some results and writes other data in their place"
                  : ", unlike the rest of the matrix");
    default:
      return fact;
  }
}

Finding Wording::finding(const Contraction& contraction, const Diagnosis& diagnosis,
                         bool with_others) const {
  const Spot& spot = diagnosis.spot;
  std::vector<Site> sites = sites_of(spot);
  // The reader and the writer disagree, so their sites come before the MMA's.
  if (spot.operand() != nullptr && !spot.operand()->words.empty() && sites.size() > 2)
    std::rotate(sites.begin(), sites.begin() + 1, sites.end());
  if (const u32 time = diagnosis.fix ? diagnosis.fix->move : 0; time != 0) {
    const Move& move = trace().moves[time];
    if (std::ranges::find(sites, move.instruction->line, &Site::ptx_line) == sites.end())
      sites.insert(sites.begin(),
                   site_of(*move.instruction, move.warp, "has the address that the fix changes"));
  }
  for (const Spot& other : diagnosis.others)
    std::ranges::move(sites_of(other), std::back_inserter(sites));
  if (sites.size() == 1) sites.push_back(sites[0]);

  std::vector<std::string> help;
  if (diagnosis.fix) {
    const std::string& change = diagnosis.fix->text;
    help.push_back(diagnosis.mended->contraction.breaks.empty()
                       ? fmt::format("with {}{}, every element pairs up", change,
                                     with_others ? ", and the other layout warning mended" : "")
                       : fmt::format("with {}, {} is a regular matrix", change, name(spot.role)));
    if (!diagnosis.fix->detail.empty()) help.push_back(diagnosis.fix->detail);
  } else if (const std::optional<std::string> twice = repeated_register(spot)) {
    help.push_back(*twice);
  } else if (diagnosis.kind == Break::Kind::repeated && diagnosis.along_k &&
             repeats_some_products(tables_, contraction, contraction.breaks[0])) {
    help.emplace_back(
        "the sum takes this product twice; where a tile reaches beyond the end of k, it must be "
        "filled with zeros");
  } else if (contraction.has_flag(spot.role, kUnpacked) &&
             drops_fields(tables_, contraction, spot)) {
    help.emplace_back(
        "one field of a packed word is unpacked twice, and another never; check the shifts and the "
        "masks");
  } else if (diagnosis.kind == Break::Kind::undeclared) {
    help.push_back(fmt::format("the declaration is '{}'", contraction.declared->text));
  } else {
    help.push_back(
        split_atom(spot).value_or("no single change of a descriptor, a swizzle or an address rule "
                                  "makes the product regular"));
  }
  if (!diagnosis.coverage.unread.empty())
    help.push_back(fmt::format("of the tiles in shared memory, {} are never read",
                               describe_bytes(diagnosis.coverage.unread)));
  if (!diagnosis.coverage.reread.empty())
    help.push_back(
        fmt::format("this MMA reads {} more than once", describe_bytes(diagnosis.coverage.reread)));
  const RuleId rule = contraction.declared != nullptr ? RuleId("layout/declared")
                      : spot.role == Role::output     ? RuleId("layout/output")
                                                      : RuleId("layout/operand");
  return make_finding(
      rule,
      fmt::format("{}: {}", rule->summary,
                  contraction.departure.empty() ? symptom(diagnosis) : contraction.departure),
      std::move(sites), fmt::format("{}", fmt::join(help, "; ")));
}

Finding Wording::finding(const Contraction& contraction, const Loss& loss) const {
  std::vector<Site> sites;
  for (const auto& [time, note] : loss.moves)
    sites.push_back(site_of(*trace().moves[time].instruction, trace().moves[time].warp, note));
  for (Site& site : sites_of(loss.spot)) {
    site.note = loss.moves.empty() ? site.note : "for other elements: " + site.note;
    if (std::ranges::find(sites, site.ptx_line, &Site::ptx_line) == sites.end())
      sites.push_back(std::move(site));
  }
  const RuleId rule = contraction.declared != nullptr ? RuleId("layout/declared") : loss.rule;
  return make_finding(rule, fmt::format("{}: {}", rule->summary, loss.fact), std::move(sites),
                      loss.help);
}

}  // namespace tcsim::sim::products
