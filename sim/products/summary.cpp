#include "sim/products/summary.h"

#include <fmt/format.h>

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
  bool has_flag(Role role, u8 flag) const { return (all_.flags[role] & flag) != 0; }

  int count_lines(Role role) const {
    std::set<Position> lines;
    int most = 0;
    const bool is_mended = !diagnoses_.empty() && diagnoses_[0].mended;
    for (const Chain& chain : (is_mended ? diagnoses_[0].mended->contraction : all_).chains) {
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

  /// "a[m,k]", with the index that has the longer stride first.
  std::string term(Role role, const std::string& buffer, char line, char column) const {
    if (buffer.empty()) return fmt::format("{}[{},{}]", name(role), line, column);
    const Break* found = break_of(role);
    if (diagnosis_of(role) != nullptr || (found != nullptr && found->kind <= scattered))
      return buffer + "[?]";
    std::array<std::string, 2> indices{std::string(1, line), std::string(1, column)};
    if (found != nullptr && has_flag(role, kIndexed)) {
      std::string& gathered = indices.at(found->along_k ? 1 : 0);
      gathered = fmt::format("index({})", gathered);
    } else if (found != nullptr) {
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
    const std::vector<Hop> stores = all_.chains[0].is_stored
                                        ? hops_to(trace_, first_spot(all_.chains[0], Role::output))
                                        : std::vector<Hop>();
    const bool adds = !stores.empty() &&
                      one_of(trace_.moves[stores[0].move].instruction->operation,
                             {Operation::atomic, Operation::reduction, Operation::bulk_reduction});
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
    if (break_of(role) != nullptr || down == 0 || right == 0 ||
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
    const Contraction& numbering =
        diagnosis != nullptr && diagnosis->mended ? diagnosis->mended->contraction : all_;
    const Source source = numbering.sources[middle.role];
    const auto text = [&](Position at) -> std::string {
      if (!source.holds(at)) return at == kHole ? "" : "?";
      return Wording::coordinates(numbering, middle.role, at)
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

  std::string doubt(const Break& found) const {
    const std::string_view role = name(found.roles[0]);
    if (all_.is_due_to_parts(found))
      return "Cannot tell whether the factors and the output agree: their tiles meet crosswise, as "
             "the parts of complex numbers do, and k counts each part.";
    const std::string_view index = found.along_k ? "k" : "rows or columns";
    if (std::ranges::any_of(found.roles, [&](Role each) { return has_flag(each, kIndexed); }))
      return fmt::format("{} is addressed through indices in memory, which are not checked.", role);
    if (has_flag(found.roles[0], kCombined))
      return fmt::format(
          "Cannot tell whether {} is right: it is unpacked or merged with other data on its way.",
          role);
    switch (found.kind) {
      case unwritten:
        return fmt::format("Cannot tell what {} is: part of it is memory that nothing wrote.",
                           role);
      case foreign:
        return found.roles[0] == Role::output
                   ? "Cannot tell whether D is right: results are stored twice, or among other "
                     "data."
                   : fmt::format("Cannot tell whether {} is right: it comes from several buffers.",
                                 role);
      case scattered:
        return fmt::format(
            "Cannot tell what {} is: it is not a plain matrix in memory, which is right only if "
            "its data is "
            "laid out to match.",
            role);
      case repeated:
        return fmt::format(
            "Cannot tell whether {} is right: it repeats some of its {}, as a broadcast or a split "
            "product does.",
            role, index);
      case misplaced:
        return "Each accumulator is regular, but together they do not form one matrix: they may be "
               "other tiles, batches or parts of K.";
      case uneven:
        return fmt::format(
            "The rows of {} overlap or are unevenly spaced, as those of a convolution (im2col) or "
            "a blocked layout are.",
            role);
      default:
        return fmt::format(
            "Cannot tell whether {} and {} agree on their {}: the strides differ, as in a "
            "convolution (im2col) or a blocked layout.",
            role, found.roles.size() > 1 ? name(found.roles[1]) : "its data", index);
    }
  }

  void add_notes() {
    for (const Role role : {Role::a, Role::b}) {
      note_ks(role);
      if (all_.sources[role] && has_flag(role, kConverted | kCombined))
        out_.notes.push_back(fmt::format("{} is converted or scaled on its way.", name(role)));
    }
    if (const Chain& first = all_.chains[0];
        !first.is_stored && first.numbers.lines.empty() && first.numbers.columns.empty())
      out_.notes.emplace_back(
          "The results are reduced or packed on their way, so the order of their rows and columns "
          "is not checked.");
    if (variant_.is_sparse())
      out_.notes.emplace_back(
          "A is sparse: it stores half of each row, and the metadata says which half.");
    for (const Break& found : all_.breaks) {
      if (std::string note = doubt(found); diagnoses_.empty() && !contains(out_.notes, note))
        out_.notes.push_back(std::move(note));
    }
  }

  const Wording& wording_;
  const Trace& trace_;
  const Contraction& all_;
  std::span<const Diagnosis> diagnoses_;
  const ref::Variant& variant_;
  ProductSummary out_;
};

}  // namespace

ProductSummary summarise(const Wording& wording, const Contraction& contraction,
                         std::span<const Diagnosis> diagnoses) {
  return Summariser(wording, contraction, diagnoses).run();
}

}  // namespace tcsim::sim::products
