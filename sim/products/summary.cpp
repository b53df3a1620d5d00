#include "sim/products/summary.h"

#include <fmt/format.h>

#include "sim/products/hop_maps.h"
#include "sim/products/latitude.h"

namespace tcsim::sim::products {
namespace {

using enum Break::Kind;

int count_known(const Terms& terms) {
  return static_cast<int>(terms.size() - std::ranges::count(terms, kUnknown));
}

class Summariser {
 public:
  Summariser(const Wording& wording, const Contraction& contraction,
             std::span<const Diagnosis> diagnoses)
      : wording_(wording),
        trace_(wording.trace()),
        all_(contraction),
        diagnoses_(diagnoses),
        variant_(trace_.accumulators[all_.chains[0].accumulator].variant) {}

  ProductSummary run() && {
    out_.is_plain = all_.breaks.empty();
    out_.extent = {count_lines(Role::a), count_lines(Role::b), 0};
    std::set<u32> warps;
    for (const Chain& chain : all_.chains) {
      out_.extent.k =
          std::max(out_.extent.k, static_cast<int>(std::ranges::count(chain.live_ks, true)));
      for (const Mma* step : chain.steps) warps.insert(step->warp);
    }
    out_.instruction = spelling(variant_);
    out_.accumulators = all_.chains.size();
    out_.warps = warps.size();
    for (std::size_t index = 0; index < kRoles; ++index) {
      if (const auto role = static_cast<Role>(index); !all_.chains[0].tables[role].empty())
        out_.operands.push_back(describe_operand(role));
    }
    write_formula();
    add_notes();
    return std::move(out_);
  }

 private:
  const Break* break_of(Role role) const {
    const auto found = std::ranges::find_if(all_.breaks, [&](const Break& each) {
      return each.roles[0] == role && each.kind != misplaced;
    });
    return found == all_.breaks.end() ? nullptr : &*found;
  }
  const Diagnosis* diagnosis_of(Role role) const {
    const auto found =
        std::ranges::find(diagnoses_, role, [](const Diagnosis& each) { return each.spot.role; });
    return found == diagnoses_.end() ? nullptr : &*found;
  }
  /// The contraction with its fixes, if it has any.
  const Contraction& mended() const {
    return !diagnoses_.empty() && diagnoses_[0].mended ? diagnoses_[0].mended->contraction : all_;
  }

  int count_lines(Role role) const {
    std::set<Position> lines;
    int most = 0;
    for (const Chain& chain : mended().chains) {
      most = std::max(most, static_cast<int>(chain.live.of(role).count()));
      const std::optional<Fit>& fit = chain.fits[role];
      if (!fit) continue;
      const Position first = bounds_of(fit->columns).first;
      for (const Position line : fit->lines) {
        if (line != kUnknown) lines.insert(first + line);
      }
    }
    return std::max(most, static_cast<int>(lines.size()));
  }

  /// Whether an index moves within a packed word by a shorter stride than from word to word.
  bool is_interleaved(Role role) const {
    const std::optional<Fit>& fit = all_.chains[0].fits[role];
    return fit && (all_.declared != nullptr || all_.has_flag(role, kUnpacked)) && overlaps(*fit);
  }

  /// "a[m,k]", with the index that has the longer stride first.
  std::string term(Role role, const std::string& buffer, char line, char column) const {
    if (buffer.empty()) return fmt::format("{}[{},{}]", name(role), line, column);
    const Break* found = break_of(role);
    if (diagnosis_of(role) != nullptr || (found != nullptr && found->kind <= scattered))
      return buffer + "[?]";
    std::array<std::string, 2> indices{std::string(1, line), std::string(1, column)};
    if (found != nullptr && all_.has_flag(role, kIndexed)) {
      std::string& gathered = indices.at(found->along_k ? 1 : 0);
      gathered = fmt::format("index({})", gathered);
    } else if (found != nullptr || is_interleaved(role)) {
      return fmt::format("{}[offset({}) + offset({})]", buffer, line, column);
    }
    if (const auto [down, right] = all_.strides(role); down != 0 && down < right)
      std::swap(indices[0], indices[1]);
    const std::string text = fmt::format("{}[{}]", buffer, fmt::join(indices, ","));
    return role != Role::output && all_.sources[role].is_result() ? fmt::format("f({})", text)
                                                                  : text;
  }

  void write_formula() {
    const auto factor = [&](Role role, Role scale, char line) {
      std::string text = term(role, wording_.name_of(all_.sources[role]), line, 'k');
      if (!all_.sources[scale]) return text;
      return text + fmt::format(" * {}({},k/{})", wording_.name_of(all_.sources[scale]), line,
                                variant_.shape.k / variant_.scaling.count);
    };
    const bool adds = adds_to_memory(trace_, all_.chains[0]);
    out_.formula = fmt::format(
        "{} {} sum over k < {} of {} * {}",
        term(Role::output, wording_.name_of_output(all_), 'm', 'n'), adds ? "+=" : "=",
        out_.extent.k, factor(Role::a, Role::scale_a, 'm'), factor(Role::b, Role::scale_b, 'n'));
  }

  std::string layout_of(Role role) const {
    const Source source = all_.sources[role];
    if (!source)
      return break_of(role) != nullptr ? "memory that nothing wrote"
                                       : "computed in the kernel from no input";
    if (source.is_result()) return "the results of an earlier product, element by element";
    const auto [down, right] = all_.strides(role);
    if (break_of(role) != nullptr || is_interleaved(role) || down == 0 || right == 0 ||
        !one_of(role, {Role::a, Role::b, Role::output}))
      return "";
    const char line = role == Role::b ? 'n' : 'm';
    const char column = role == Role::output ? 'n' : 'k';
    return fmt::format("{} bytes apart along {} and {} along {}", static_cast<double>(down) / 8,
                       line, static_cast<double>(right) / 8, column);
  }

  /// A stage is what is written between two synchronisations. The number of stages is how many of
  /// those fit in the addresses that one line is read from.
  void count_stages(Role role, OperandSummary& summary) const {
    const Chain& chain = all_.chains[0];
    Spot spot = first_spot(chain, role);
    std::map<u32, int> by_epoch;
    std::set<u64> places;
    for (spot.column = 0; spot.step() < std::ssize(chain.tables[role]); ++spot.column) {
      if (const std::optional<Hop> write = shared_write(trace_, hops_to(trace_, spot))) {
        summary.stage_depth =
            std::max(summary.stage_depth, ++by_epoch[trace_.moves[write->move].epoch]);
        places.insert(8 * write->address + write->bit % 8);
      }
    }
    if (!places.empty())
      summary.stages = ceil_div(static_cast<int>(places.size()), summary.stage_depth);
  }

  OperandSummary::Excerpt excerpt_at(const Spot& middle, const Diagnosis* diagnosis) const {
    constexpr int kSide = 16;
    const Source source = mended().sources[middle.role];
    const auto text = [&](Position at) -> std::string {
      if (!source.holds(at)) return at == kHole ? "" : "?";
      return Wording::coordinates(source, mended().strides(middle.role), middle.role, at)
          .value_or(fmt::format("+{}", (at - source.first) / 8));
    };
    OperandSummary::Excerpt excerpt{middle.line / kSide * kSide, middle.k() / kSide * kSide};
    for (int line = excerpt.first_line;
         line < std::min(middle.table().lines, excerpt.first_line + kSide); ++line) {
      excerpt.lines.emplace_back();
      for (int k = excerpt.first_k; k < std::min(middle.table().depth, excerpt.first_k + kSide);
           ++k) {
        const Spot spot{middle.chain, middle.role, line, middle.column - middle.k() + k};
        const Position meant = diagnosis != nullptr && diagnosis->mended
                                   ? position_in(*diagnosis->mended, spot)
                                   : spot.position();
        const bool is_named = diagnosis != nullptr && line == middle.line && k == middle.k();
        excerpt.lines.back().push_back(
            {text(spot.position()), text(meant), is_named || meant != spot.position()});
      }
    }
    return excerpt;
  }

  OperandSummary describe_operand(Role role) const {
    OperandSummary summary{std::string(name(role)), wording_.name_of(all_.sources[role]),
                           layout_of(role)};
    if (!all_.sources[role]) return summary;
    const Diagnosis* diagnosis = diagnosis_of(role);
    const Spot spot = diagnosis != nullptr ? diagnosis->spot : first_spot(all_.chains[0], role);
    summary.way = wording_.sites_of(spot);
    std::ranges::reverse(summary.way);
    summary.maps = hop_maps(trace_, spot, mended().strides(role));
    std::ranges::reverse(summary.maps);
    summary.excerpt = excerpt_at(spot, diagnosis);
    if (role == Role::a || role == Role::b) count_stages(role, summary);
    return summary;
  }

  void note_ks(Role role) {
    const std::optional<Fit>& fit = all_.chains[0].fits[role];
    if (!fit || !out_.is_plain || all_.sources[role].is_result()) return;
    const auto [down, right] = all_.strides(role);
    if (right != 0 && down / right > count_known(fit->columns)) {
      out_.notes.push_back(fmt::format(
          "The rows of {} have {} elements, and this sum takes {}: K is split, or the rows are "
          "padded or hold more than this matrix.",
          wording_.name_of(all_.sources[role]), down / right, count_known(fit->columns)));
    }
    Terms order = fit->columns;
    std::erase(order, kUnknown);
    const std::string permuted_k =
        "The MMAs take k in a permuted order, which is the same for both factors.";
    if (!std::ranges::is_sorted(order) && all_.sources[Role::a] && all_.sources[Role::b] &&
        !contains(out_.notes, permuted_k))
      out_.notes.push_back(permuted_k);
  }

  void add_notes() {
    for (const Role role : {Role::a, Role::b}) {
      note_ks(role);
      if (all_.sources[role] && all_.has_flag(role, kUnpacked | kConverted))
        out_.notes.push_back(
            fmt::format("{} is {} on its way.", name(role),
                        all_.has_flag(role, kUnpacked) ? "unpacked" : "converted or scaled"));
    }
    if (const Chain& first = all_.chains[0];
        !first.is_stored && first.numbers.lines.empty() && first.numbers.columns.empty())
      out_.notes.emplace_back(
          "The results are reduced or packed on their way, so the order of their rows and columns "
          "is not checked.");
    if (variant_.is_sparse())
      out_.notes.emplace_back(
          "A is sparse: it stores half of each row, and the metadata says which half.");
  }

  const Wording& wording_;
  const Trace& trace_;
  const Contraction& all_;
  std::span<const Diagnosis> diagnoses_;
  const ref::Variant& variant_;
  ProductSummary out_;
};

/// What a break shows of the operand that it names first.
std::string describe(const Break& found) {
  const std::string_view index = found.along_k ? "k" : "rows or columns";
  switch (found.kind) {
    case unwritten:
      return "is in part memory that nothing wrote";
    case foreign:
      return found.roles[0] == Role::output ? "is stored twice, or among other data"
                                            : "comes from several buffers";
    case scattered:
      return "is no plain matrix in memory";
    case repeated:
      return fmt::format("repeats some of its {}, as a broadcast or a split product does", index);
    case misplaced:
      return "is a matrix for each accumulator, but not for all: they may be other tiles, batches "
             "or parts of K";
    case uneven:
      return "has rows that overlap or are unevenly spaced, as in a convolution (im2col) or a "
             "blocked layout";
    default:
      return fmt::format(
          "and {} differ in their {}, as in a convolution (im2col) or a blocked layout",
          found.roles.size() > 1 ? name(found.roles[1]) : "its use", index);
  }
}

/// Names the hop that cannot be fitted: the first that has no map, or else the one that accesses
/// global memory, whose map is not that of the other matrices.
std::string unfitted_hop(const Wording& wording, const Contraction& contraction) {
  const Break& found = contraction.breaks[0];
  const Role role = found.roles[0];
  const Latitude latitude = latitude_of(wording.trace(), contraction, found, role);
  const Spot spot =
      first_spot(contraction.chains[found.chain], role, spot_of(contraction, found, role).step());
  std::vector<Site> sites = wording.sites_of(spot);
  std::vector<std::optional<std::string>> maps = hop_maps(wording.trace(), spot, {});
  if (role != Role::output) {
    std::ranges::reverse(sites);
    std::ranges::reverse(maps);
  }
  const auto unfitted = std::ranges::find_if(maps, [](const auto& map) { return !map; });
  const Site& hop = sites.at(unfitted == maps.end() ? 0 : unfitted - maps.begin());
  return fmt::format("cannot fit the {} at {}{}ptx {}: {} {}{}{}", hop.instruction, hop.source,
                     hop.source.empty() ? "" : ", ", hop.ptx_line, name(role), describe(found),
                     latitude.reason.empty() ? "" : "; ", latitude.reason);
}

}  // namespace

ProductVerdict verdict_on(const Wording& wording, const Contraction& contraction,
                          std::span<const Finding> findings) {
  using enum ProductVerdict::Level;
  const ir::Instruction& first = *contraction.chains[0].steps[0]->instruction;
  ProductVerdict verdict{unknown, std::string(first.mnemonic), first.line};
  if (contraction.declared != nullptr) verdict.declared = contraction.declared->text;
  if (!findings.empty()) {
    verdict.level = suspected;
    verdict.reason = findings[0].message;
  } else if (!contraction.breaks.empty()) {
    verdict.reason = unfitted_hop(wording, contraction);
  } else if (!contraction.sources[Role::a] || !contraction.sources[Role::b]) {
    verdict.reason = fmt::format("no hop leads from global memory to {}",
                                 contraction.sources[Role::a] ? 'B' : 'A');
  } else {
    verdict.level = proved;
  }
  return verdict;
}

ProductSummary summarise(const Wording& wording, const Contraction& contraction,
                         std::span<const Diagnosis> diagnoses) {
  return Summariser(wording, contraction, diagnoses).run();
}

}  // namespace tcsim::sim::products
