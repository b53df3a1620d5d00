#include "ref/chart/instruction_chart.h"

#include <fmt/format.h>

#include <numeric>

#include "ref/chart/descriptor_fit.h"
#include "ref/chart/spellings.h"
#include "ref/mma/matrix_move.h"
#include "ref/mma/tcgen05_mma.h"

namespace tcsim::ref {
namespace {

/// Each operand's name and a function that builds its chart, in the instruction's operand order.
using Makers = std::vector<std::pair<std::string, std::function<Chart()>>>;

template <class Visit>
void for_cells(Cell extent, Visit visit) {
  for (int row = 0; row < extent.row; ++row) {
    for (int col = 0; col < extent.col; ++col) visit(row, col);
  }
}

Chart in_registers(std::string name, const Fragment& fragment) {
  Chart chart{std::move(name), "in registers", fragment.extent(), {"lane", "register", "bit"}};
  if (!fragment.warp_steps.empty()) chart.keys.emplace_back("warp");
  for_cells({fragment.threads(), fragment.values()}, [&](int thread, int value) {
    const Placement at = fragment.placement(thread, value);
    chart.owners.push_back({{at.lane, at.reg, at.bit, thread / kWarpSize}, {at.row, at.col}});
  });
  return chart;
}

Chart in_tmem(std::string name, Cell extent) {
  return {std::move(name),
          "in TMEM, from the operand's address",
          extent,
          {"tmem_lane", "column", "bit", "cta"}};
}

void add(Chart& chart, TmemBits place, int cta, Cell cell) {
  chart.owners.push_back({{place.cell.row, place.cell.col, place.bit, cta}, cell});
}

class MmaCharts {
 public:
  MmaCharts(const ChartRequest& request, const Variant& variant) : request_(request), v_(variant) {}

  Makers makers() const {
    Makers all;
    const auto offer = [&](std::string name, auto method, auto... arguments) {
      all.emplace_back(std::move(name), [self = *this, method, arguments...] {
        return std::invoke(method, self, arguments...);
      });
    };
    const bool tmem = v_.unit == Unit::tcgen05;
    tmem ? offer("a", &MmaCharts::shared, true) : offer("a", &MmaCharts::fragment_of, Operand::a);
    if (v_.unit == Unit::wgmma) offer("a-shared", &MmaCharts::shared, true);
    if (tmem) offer("a-tmem", &MmaCharts::tmem_a);
    v_.is_warp_level() ? offer("b", &MmaCharts::fragment_of, Operand::b)
                       : offer("b", &MmaCharts::shared, false);
    if (v_.looks_up_b) offer("lut-b", &MmaCharts::tmem_tables);
    if (v_.is_sparse()) offer("metadata", tmem ? &MmaCharts::tmem_metadata : &MmaCharts::metadata);
    for (const bool of_a : {true, false}) {
      if (v_.scaling.count == 0) break;
      offer(of_a ? "sfa" : "sfb", tmem ? &MmaCharts::tmem_scales : &MmaCharts::scales, of_a);
      if (tmem) offer(of_a ? "sfa-shared" : "sfb-shared", &MmaCharts::shared_scales, of_a);
    }
    for (const Operand operand : {Operand::c, Operand::d})
      offer(operand == Operand::c ? "c" : "d",
            tmem ? &MmaCharts::tmem_sums : &MmaCharts::fragment_of, operand);
    return all;
  }

 private:
  static std::string name_of(Operand operand) { return {"ABCD"[static_cast<int>(operand)]}; }

  int selector(int count, int step = 1) const {
    if (request_.selector < 0 || request_.selector >= count || request_.selector % step != 0)
      bad_input("the selector is {}, but must be a multiple of {} below {}", request_.selector,
                step, count);
    return request_.selector;
  }

  Chart fragment_of(Operand operand) const {
    Chart chart = in_registers(name_of(operand), fragment(v_, request_.arch, operand));
    if (runs_on_quadpairs(v_, request_.arch)) {
      for (Chart::Owner& owner : chart.owners) owner.keys[3] = quadpair_of(owner.keys[0]);
      chart.keys.emplace_back("quadpair");
      chart.notes.emplace_back(
          "Quadpair q is lanes 4q..4q+3 and 4q+16..4q+19. Each computes on its own.");
    }
    if (operand == Operand::a && v_.is_sparse())
      chart.notes.emplace_back("Columns count the stored elements.");
    return chart;
  }

  Chart metadata() const {
    Chart chart = in_registers("metadata", metadata_fragment(v_));
    std::erase_if(chart.owners, [&](const Chart::Owner& owner) {
      return !is_selected(v_, selector(selector_count(v_)), owner.keys[0]);
    });
    chart.notes.push_back(fmt::format("A column is four bits, for {} columns of the whole A.",
                                      SparsePattern(v_).chunk));
    return chart;
  }

  Cell scale_extent(bool of_a, int blocks) const {
    return of_a ? Cell{v_.shape.m, blocks} : Cell{blocks, v_.shape.n};
  }

  Chart scales(bool of_a) const {
    Chart chart{of_a ? "SFA" : "SFB",
                "in registers, with byte id 0",
                scale_extent(of_a, v_.scaling.count),
                {"lane", "register", "bit"}};
    for_cells(chart.extent, [&](int row, int col) {
      chart.owners.push_back(
          {{of_a ? scale_a_lane(row, selector(2)) : scale_b_lane(col, selector(4)), 0,
            8 * (of_a ? col : row)},
           {row, col}});
    });
    return chart;
  }

  Chart shared(bool is_a) const {
    const bool tmem = v_.unit == Unit::tcgen05;
    const int lines = (is_a ? v_.shape.m : v_.shape.n) / v_.cta_group;
    const Operand which = is_a ? Operand::a : Operand::b;
    const int depth = is_a ? v_.stored_k() : v_.shape.k;
    const int bits = info(is_a ? v_.a : v_.b).bits;
    const Swizzle swizzle{std::max(16U, request_.swizzle),
                          request_.mn_major && bits == 32 && request_.swizzle == 128 ? 32U : 16U};
    if (request_.mn_major && (tmem ? slot_bits(v_, which) < 8 : bits != 16))
      bad_input("this operand can only be K-major");
    const MatrixDescriptor fields =
        !request_.descriptor
            ? descriptor_for_box(0, swizzle.span, request_.mn_major ? depth : lines, swizzle,
                                 request_.mn_major)
        : tmem ? MatrixDescriptor::from_tcgen05(*request_.descriptor, request_.arch)
               : MatrixDescriptor::from_wgmma(*request_.descriptor);
    const SharedOperand operand =
        tmem ? tcgen05_operand(v_, which, fields, request_.mn_major, lines)
             : SharedOperand{fields, request_.mn_major, bits, 0, lines, depth};
    Chart chart{is_a ? "A" : "B",
                fmt::format("in shared memory, {}-major, with {}", request_.mn_major ? "MN" : "K",
                            describe(fields)),
                is_a ? Cell{v_.shape.m, depth} : Cell{depth, v_.shape.n},
                {"address", "bit"},
                2};
    if (tmem) chart.keys.emplace_back("cta");
    for_cells(chart.extent, [&](int row, int col) {
      const int line = is_a ? row : col;
      const auto at = static_cast<int>(operand.bit_address(line % lines, is_a ? col : row));
      chart.owners.push_back({{at / 8, at % 8, line / lines}, {row, col}});
    });
    if (!is_a && v_.looks_up_b)
      chart.notes.emplace_back("An element is a 3-bit index into the table of its column.");
    if (v_.cta_group == 2)
      chart.notes.push_back(
          fmt::format("Each CTA holds {} {}.", lines,
                      is_a ? "rows" : "columns, and the MMA reads those of both"));
    return chart;
  }

  /// Calls `visit(lane, part, cta)` for each lane that computes a row of D.
  template <class Visit>
  void for_lanes_of(int row, Visit visit) const {
    const DataPath path(v_);
    for (int part = 0; part < path.parts; ++part)
      visit(path.lane(row % path.rows, part), part, row / path.rows);
  }

  Chart tmem_sums(Operand operand) const {
    const DataPath path(v_);
    Chart chart = in_tmem(name_of(operand), {v_.shape.m, v_.shape.n});
    for_cells(chart.extent, [&](int row, int col) {
      add(chart, {path.d(row % path.rows, col)}, row / path.rows, {row, col});
    });
    chart.notes.push_back(fmt::format("Layout {}: each CTA holds {} rows, across all {} columns.",
                                      path.letter(v_.cta_group), path.rows, v_.shape.n));
    return chart;
  }

  Chart tmem_a() const {
    const DataPath path(v_);
    Chart chart = in_tmem("A", {v_.shape.m, v_.stored_k()});
    for_cells(chart.extent, [&](int row, int k) {
      for_lanes_of(row, [&](int lane, int, int cta) {
        add(chart, path.a(lane, k), cta, {row, k});
      });
    });
    return chart;
  }

  Chart tmem_metadata() const {
    const DataPath path(v_);
    Chart chart = in_tmem("metadata", {v_.shape.m, v_.shape.k / SparsePattern(v_).chunk});
    for_cells(chart.extent, [&](int row, int chunk) {
      for_lanes_of(row, [&](int lane, int, int cta) {
        add(chart, path.metadata(lane, chunk, selector(4)), cta, {row, chunk});
      });
    });
    return chart;
  }

  Chart tmem_tables() const {
    Chart chart = in_tmem("LUT", {kTableEntries, v_.shape.n / kTableColumns});
    for_cells(chart.extent, [&](int entry, int table) {
      for (int first = 0; first < v_.shape.m; first += 32) {
        add(chart, DataPath::table_entry(first % kTmemLanes, table * kTableColumns, entry),
            first / kTmemLanes, {entry, table});
      }
    });
    chart.notes.emplace_back(
        "A row is an index, and a column is the table of 8 columns of B. Each quarter of each "
        "CTA's lanes reads its own copy.");
    return chart;
  }

  Chart tmem_scales(bool of_a) const {
    const DataPath path(v_);
    Chart chart = in_tmem(of_a ? "SFA" : "SFB", scale_extent(of_a, v_.scaling.count));
    for_cells(chart.extent, [&](int row, int col) {
      const int index = selector(4, std::gcd(v_.scaling.count, 4)) + (of_a ? col : row);
      if (of_a)
        return for_lanes_of(row, [&](int lane, int, int cta) {
          add(chart, DataPath::scale(lane, row % path.rows, index, path.rows), cta, {row, col});
        });
      for (int first = 0; first < v_.shape.m; first += 32) {
        add(chart,
            DataPath::scale(path.lane(first % path.rows, col / path.columns), col % path.columns,
                            index, v_.shape.n),
            first / path.rows, {row, col});
      }
    });
    if (!of_a) chart.notes.emplace_back("Each quarter of each CTA's lanes reads its own copy.");
    return chart;
  }

  Chart shared_scales(bool of_a) const {
    const int lines = of_a ? v_.shape.m / v_.cta_group : v_.shape.n;
    Chart chart{of_a ? "SFA" : "SFB",
                "in shared memory, in blocks of 128 x 4 for tcgen05.cp.32x128b.warpx4",
                scale_extent(of_a, 4),
                {"address", "bit", "cta"},
                2};
    for_cells(chart.extent, [&](int row, int col) {
      const int line = (of_a ? row : col) % lines;
      const int address =
          line / 128 * 512 + line % 32 * 16 + line % 128 / 32 * 4 + (of_a ? col : row);
      for (int cta = 0; cta < v_.cta_group; ++cta) {
        if (!of_a || cta == row / lines) chart.owners.push_back({{address, 0, cta}, {row, col}});
      }
    });
    chart.notes.push_back(
        fmt::format("Each CTA holds the scales of {} {}: {} bytes for K = {}.",
                    of_a ? "its" : "all", fmt::format("{} {}", lines, of_a ? "rows" : "columns"),
                    512 * ceil_div(lines, 128), 4 * v_.shape.k / v_.scaling.count));
    return chart;
  }

  ChartRequest request_;
  Variant v_;
};

Makers move_makers(const MatrixMove& move) {
  const auto registers = [&move] {
    const bool transposed = move.is_wmma() && move.head.find(".col") != std::string::npos;
    Chart chart = in_registers("D", transposed ? move.fragment.transposed() : move.fragment);
    if (!move.is_wmma())
      chart.notes.emplace_back(
          move.kind == MatrixMove::Kind::movmatrix
              ? "Rows and columns are the source's."
              : fmt::format("Row i is the {} bytes at the address that lane i gives.",
                            move.extends_sign() ? 8 : 16));
    return chart;
  };
  if (move.is_wmma()) return {{std::string(split(move.head, '.')[2]), registers}};
  if (move.kind == MatrixMove::Kind::movmatrix)
    return {{"a", [&move] { return in_registers("A", move.fragment.transposed()); }},
            {"d", registers}};
  const auto rows = [&move] {
    Chart chart{"rows",
                "in shared memory, from the address that a lane gives",
                move.extent(),
                {"address_lane", "byte", "bit"}};
    for_cells(chart.extent, [&](int row, int col) {
      chart.owners.push_back(
          {{row, col * move.memory_bits / 8, col * move.memory_bits % 8}, {row, col}});
    });
    return chart;
  };
  return {{"rows", rows}, {"d", registers}};
}

Chart transfer_chart(const TmemTransfer& form) {
  Chart chart = in_registers("D", tmem_fragment(form.shape, form.repeats, form.packed,
                                                form.repeats * (form.packed ? 2 : 1)));
  chart.notes.emplace_back(
      "A row is a TMEM lane, and a column a TMEM column, both from the address.");
  if (form.shape == "16x32bx2")
    chart.notes.emplace_back(
        "The second half is shown right after the first; its offset is an operand.");
  return chart;
}

Chart copy_chart(const TmemCopy& form) {
  const TmemCopyShape& shape = *form.shape;
  Chart chart = in_tmem("D", {shape.rows * form.cta_group, shape.bytes});
  for_cells({kTmemLanes * form.cta_group, shape.bytes}, [&](int lane, int byte) {
    const int cta = lane / kTmemLanes;
    if (const int row = shape.row_of(lane % kTmemLanes); row >= 0)
      add(chart, {{lane % kTmemLanes, byte / 4}, byte % 4 * 8}, cta,
          {cta * shape.rows + row, byte});
  });
  chart.notes.emplace_back(
      "A row and a column are a row of the source in shared memory, and a byte of it.");
  if (shape.multicast == "warpx4")
    chart.notes.emplace_back("Row r goes to lanes r, r+32, r+64 and r+96.");
  if (form.cta_group == 2) {
    chart.notes.push_back(
        fmt::format("Each CTA's own shared memory goes to its own TMEM; nothing crosses. Rows from "
                    "{} on are CTA 1's.",
                    shape.rows));
    chart.notes.emplace_back(
        "So each CTA must hold its half of A's scales and all of B's, though it holds only half of "
        "B: 512 and 1024 bytes for an MXFP8 256x256x128 tile.");
  }
  return chart;
}

Makers makers_of(const ChartRequest& request, const Form& form) {
  if (const auto* variant = std::get_if<Variant>(&form))
    return MmaCharts(request, *variant).makers();
  if (const auto* move = std::get_if<const MatrixMove*>(&form)) return move_makers(**move);
  if (const auto* copy = std::get_if<TmemCopy>(&form))
    return {{"d", [copy = *copy] { return copy_chart(copy); }}};
  return {{"d", [transfer = std::get<TmemTransfer>(form)] { return transfer_chart(transfer); }}};
}

}  // namespace

std::vector<std::string> operands_of(const ChartRequest& request) {
  std::vector<std::string> names;
  for (auto& [name, make] : makers_of(request, find_form(request.instruction, request.arch)))
    names.push_back(std::move(name));
  return names;
}

Chart chart_of(const ChartRequest& request, std::string_view operand) {
  if (!one_of(request.swizzle, {0, 32, 64, 128}))
    bad_input("the swizzle is {}, but must be 0, 32, 64 or 128", request.swizzle);
  const Form form = find_form(request.instruction, request.arch);
  const Makers makers = makers_of(request, form);
  const bool describes_tile = request.descriptor || request.swizzle != 0 || request.mn_major;
  const bool moved =
      operand == "a" && describes_tile && makers.size() > 1 && makers[1].first == "a-shared";
  for (const auto& [name, make] : makers) {
    if (name != (moved ? "a-shared" : operand == "e" ? "metadata" : operand)) continue;
    Chart chart = make();
    chart.title = fmt::format("{} of {}, {} x {}, {}", chart.name, spelling(form), chart.extent.row,
                              chart.extent.col, chart.title);
    return chart;
  }
  bad_input("{} has no operand '{}'; it has {}", spelling(form), operand,
            fmt::join(operands_of(request), ", "));
}

std::vector<Chart> sources_of(const ChartRequest& request, Cell element) {
  if (!std::holds_alternative<Variant>(find_form(request.instruction, request.arch)))
    bad_input("only an MMA's result has sources");
  std::vector<Chart> all{chart_of(request, "d")};
  all[0].keep("row", element.row);
  all[0].keep("col", element.col);
  for (const std::string& operand : operands_of(request)) {
    if (operand == "d" || operand.find('-') != std::string::npos) continue;
    Chart chart = chart_of(request, operand);
    if (!operand.ends_with('b')) chart.keep("row", element.row);
    if (operand.ends_with('b') || operand == "c") chart.keep("col", element.col);
    if (operand == "sfb" && chart.keys.back() == "cta") {
      const auto& own = all[0].owners[0].keys;
      std::erase_if(chart.owners, [&](const Chart::Owner& owner) {
        return owner.keys[3] != own[3] || owner.keys[0] / 32 != own[0] / 32;
      });
    }
    all.push_back(std::move(chart));
  }
  return all;
}

}  // namespace tcsim::ref
