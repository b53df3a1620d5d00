#include "sim/inspect/operands.h"

#include "ref/mma/matrix_move.h"
#include "ref/number/elements.h"
#include "sim/inspect/product_view.h"
#include "sim/inspect/source_map.h"

namespace tcsim::sim {
namespace {

using Locator = std::function<std::optional<Place>(int row, int col)>;

void complete_products(Cluster& cluster) {
  for (Warp& warp : cluster.mutable_warps()) {
    warp.async.complete_all(AsyncUnit::product);
    warp.async.complete_all(AsyncUnit::tensor_core);
  }
}

ArrayView read_matrix(const Cluster& cluster, std::string name, NumberType type, ref::Cell extent,
                      const Locator& locate, int first_row = 0) {
  std::vector<ArrayView::Element> elements;
  for (int i = 0; i < extent.row * extent.col; ++i) {
    const std::optional<Place> place = locate(first_row + i / extent.col, i % extent.col);
    elements.push_back({place, place ? read_place(cluster, *place, type.bits) : 0});
  }
  const auto size = [](int count) { return static_cast<std::size_t>(count); };
  return ArrayView::of(std::move(name), type,
                       {{size(extent.row), size(first_row)}, {size(extent.col)}},
                       std::move(elements));
}

std::vector<ArrayView> read_registers(const Warp& warp, const Step& step) {
  std::vector<ArrayView> views;
  for (std::size_t operand = 0; operand < step.instruction().operand_count; ++operand) {
    std::vector<ArrayView::Element> words;
    for (u32 lane = 0; lane < kWarpSize; ++lane) {
      for (const ir::Operand& item : step.instruction().operand(operand)) {
        if (!item.is_register() || item.role == ir::Operand::Role::address) continue;
        for (Slot slot = item.slot; slot < item.slot + item.words(); ++slot)
          words.push_back({Place{true, step.warp * kWarpSize + lane, slot},
                           warp[slot][lane] & low_bits(item.bits)});
      }
    }
    if (words.empty()) continue;
    const std::vector<ArrayView::Axis> axes{{kWarpSize}, {words.size() / kWarpSize}};
    views.push_back(
        ArrayView::of(fmt::format("operand{}", operand + 1), NumberType::raw(32), axes, words));
    views.back().is_by_lane = true;
  }
  return views;
}

std::vector<Buffer> read_memories(const Cta& cta) {
  Array shared({'u', 1}, {ceil_div<std::size_t>(cta.shared.size(), 128), 128});
  std::ranges::copy(cta.shared, shared.bytes().begin());
  std::vector<Buffer> memories{{"shared", std::move(shared)}};
  if (!cta.tmem.contents().empty()) memories.push_back({"tmem", cta.tmem.snapshot()});
  return memories;
}

const ref::Variant* static_variant(const ir::Instruction& instruction) {
  const auto* variant = std::get_if<const ref::Variant*>(&instruction.form);
  return variant == nullptr ? nullptr : *variant;
}

/// The format that the code gives a register: that of the instruction that writes it or, if
/// `by_use`, of one that reads it. The search goes on through a few moves.
std::optional<Format> format_of_register(const Program& program, Slot slot, bool by_use,
                                         int moves_left = 4) {
  for (const ir::Function& function : program.functions) {
    for (const ir::Instruction& each : function.instructions) {
      const auto mention = std::ranges::find_if(each.operands, [&](const ir::Operand& operand) {
        return operand.slot == slot && (by_use ? operand.is_read() : operand.is_written());
      });
      if (mention == each.operands.end()) continue;
      if (const ref::Variant* v = static_variant(each))
        return std::array{v->d, v->a, v->b, v->c}[mention->position < 4 ? mention->position : 0];
      if (each.types.empty()) continue;
      if (const Type type = by_use ? each.types.back() : each.types[0]; type.is_float())
        return type.format;
      const ir::Operand& other = by_use ? each.operands.front() : each.operands.back();
      if (each.operation == Operation::move && other.is_register() && moves_left > 0)
        return format_of_register(program, other.slot, by_use, moves_left - 1);
    }
  }
  return std::nullopt;
}

/// What the listeners of all clusters share.
struct OperandSearch {
  std::function<bool(const StepEvent&)> is_chosen;
  Operands& out;
};

class OperandReader final : public Listener {
 public:
  OperandReader(Cluster& cluster, std::shared_ptr<OperandSearch> search)
      : cluster_(cluster), search_(std::move(search)), out_(search_->out) {}

  bool wants_details() const override { return true; }
  void on_lane_access(const LaneAccessEvent& /*event*/) override {}

  void on_step(const StepEvent& event) override {
    const ir::Instruction& instruction = event.actor.instruction();
    if (out_.instruction == nullptr && search_->is_chosen(event)) {
      begin(event);
    } else if (is_running(event.actor)) {
      end();
    }
    if (const ref::Variant* variant = static_variant(instruction)) note_product(*variant);
  }

  void on_product(const ProductEvent& event) override {
    if (is_running(event.actor) && !step_->is_product()) {
      step_->add(event);
      for_each_product(&OperandReader::read_factors);
    }
    if (event.tensor_core != nullptr) note_product(event.tensor_core->variant());
  }
  void on_tmem(const TmemEvent& event) override {
    if (!is_running(event.actor)) return;
    fragment_ = event.fragment;
    is_compressed_ = !event.kept_columns.empty();
    if (is_compressed_) fragment_.value_steps.pop_back();
  }
  void on_copy(const CopyEvent& event) override {
    if (is_running(event.actor) && step_->detail().pieces.empty()) step_->add(event);
  }
  void on_finish() override {
    if (step_) throw Observer::Done{};
  }

 private:
  bool is_running(const Actor& actor) const {
    return step_ && !has_ended_ && cluster_.index_of(*actor.warp) == step_->warp;
  }

  void begin(const StepEvent& event) {
    complete_products(cluster_);
    const Step& step = step_.emplace(event);
    out_ = {site_of(event.actor),
            &step.instruction(),
            read_registers(event.warp, step),
            {},
            read_memories(event.warp.cta())};
    if (!is_matrix_instruction(step.instruction())) throw Observer::Done{};
    if (step.is_product()) for_each_product(&OperandReader::read_factors);
  }

  /// Called at the warp's next step, when the instruction's results can be read.
  void end() {
    has_ended_ = true;
    complete_products(cluster_);
    if (step_->is_product()) {
      for_each_product(&OperandReader::read_result);
      throw Observer::Done{};
    }
    const ir::Instruction& instruction = step_->instruction();
    const bool is_store =
        one_of(instruction.operation, {Operation::matrix_store, Operation::tmem_store});
    tile_ = instruction.operation == Operation::tmem_copy ? read_copy() : read_fragment(is_store);
    tile_.is_result = !is_store;
    out_.matrices = {tile_};
    if (const auto format = stated_format(is_store)) finish_tile(*format);
    // Compilers also use an ldmatrix that feeds no MMA to rearrange results of any type.
    if (!is_store && matrix_move() != nullptr) throw Observer::Done{};
    if (variant_) finish_tile(format_for_tile(*variant_));
  }

  void note_product(const ref::Variant& variant) {
    variant_ = variant;
    if (has_ended_) finish_tile(format_for_tile(variant));
  }

  /// The rows of the instruction that the warp holds: the first, and how many.
  std::pair<int, int> own_rows(const ref::Variant& v) const {
    return v.unit == ref::Unit::wgmma ? std::pair(step_->warp_in_cta % 4 * 16, 16)
                                      : std::pair(0, v.shape.m);
  }

  void add(std::string name, NumberType type, ref::Cell extent, const Locator& locate,
           int first_row = 0) {
    out_.matrices.push_back(
        read_matrix(cluster_, std::move(name), type, extent, locate, first_row));
  }

  /// Calls `read` for each of the instruction's products, with the suffix of its matrices' names.
  /// Volta's mma.m8n8k4 has a product for each quadpair.
  void for_each_product(void (OperandReader::*read)(const ProductView&, const std::string&)) {
    ProductView view(*step_, cluster_.grid().program.arch);
    const ref::Variant& v = view.variant();
    const int products = v.shape.k == 4 && v.a == Format::f16 ? 4 : 1;
    for (int quadpair = 0; quadpair < products; ++quadpair) {
      view.focus_on_quadpair(quadpair);
      (this->*read)(view, quadpair == 0 ? "" : std::to_string(quadpair));
    }
  }

  void read_factors(const ProductView& view, const std::string& suffix) {
    const ref::Variant& v = view.variant();
    const auto [first, rows] = own_rows(v);
    const auto a = [&](int row, int k) { return view.a(row, k); };
    const auto index = [&](int k, int col) { return view.b(k, col); };
    const auto b = [&](int k, int col) -> ProductView::Found {
      const ProductView::Found stored = view.b(k, col);
      if (!v.looks_up_b || !stored) return stored;
      return view.table_entry({0, col}, static_cast<int>(read_place(cluster_, *stored, 3)));
    };
    const auto c = [&](int row, int col) { return view.c({row, col}); };
    add("A" + suffix, NumberType::of(v.a), {rows, v.stored_k()}, a, first);
    add("B" + suffix, NumberType::of(v.b), {v.shape.k, v.shape.n}, b);
    add("C" + suffix, NumberType::of(v.c), {rows, v.shape.n}, c, first);
    if (v.looks_up_b) add("indices", NumberType::raw(3), {v.shape.k, v.shape.n}, index);
    if (v.is_sparse()) {
      const auto metadata = [&](int row, int chunk) { return view.metadata(row, chunk); };
      add("metadata", NumberType::raw(4), {rows, v.shape.k / ref::SparsePattern(v).chunk}, metadata,
          first);
    }
    if (v.scaling.count == 0) return;
    const auto of_a = [&](int row, int block) { return view.scale(true, {row, 0}, block); };
    const auto of_b = [&](int block, int col) { return view.scale(false, {0, col}, block); };
    add("SFA", NumberType::of(v.scaling.format), {rows, v.scaling.count}, of_a);
    add("SFB", NumberType::of(v.scaling.format), {v.scaling.count, v.shape.n}, of_b);
  }

  void read_result(const ProductView& view, const std::string& suffix) {
    const ref::Variant& v = view.variant();
    const auto [first, rows] = own_rows(v);
    const auto d = [&](int row, int col) { return view.d({row, col}); };
    add("D" + suffix, NumberType::of(v.d), {rows, v.shape.n}, d, first);
    out_.matrices.back().is_result = true;
  }

  const ref::MatrixMove* matrix_move() const {
    const auto* move = std::get_if<const ref::MatrixMove*>(&step_->instruction().form);
    return move == nullptr ? nullptr : *move;
  }

  /// The position of the operand that has the registers of a load or a store.
  std::size_t data_operand(bool is_store) const {
    return is_compressed_             ? 1
           : !is_store                ? 0
           : matrix_move() != nullptr ? 1
                                      : step_->instruction().operand_count - 1;
  }

  ArrayView read_fragment(bool is_store) {
    const ref::MatrixMove* move = matrix_move();
    const ref::Fragment& fragment = move != nullptr ? move->fragment : fragment_;
    is_padded_ =
        move != nullptr && !move->extends_sign() && move->memory_bits < fragment.element_bits;
    std::map<std::pair<int, int>, std::optional<Place>> places;
    ref::Cell extent;
    for (int i = 0; i < kWarpSize * fragment.values(); ++i) {
      const int lane = i / fragment.values();
      const int value = i % fragment.values();
      const ref::Cell cell = fragment.cell(lane, value);
      extent = {std::max(extent.row, cell.row + 1), std::max(extent.col, cell.col + 1)};
      places.try_emplace({cell.row, cell.col}, step_->place_in(data_operand(is_store), lane,
                                                               value * fragment.element_bits));
    }
    const int bits = is_padded_ ? move->memory_bits : fragment.element_bits;
    return read_matrix(cluster_, "tile", NumberType::raw(bits), extent, [&](int row, int col) {
      return places[{row, col}];
    });
  }

  /// The bytes that a tcgen05.cp has written, with a row for each TMEM lane.
  ArrayView read_copy() {
    const std::vector<CopyEvent::Piece>& pieces = step_->detail().pieces;
    std::map<int, std::vector<Place>> lanes;
    for (const CopyEvent::Piece& piece : pieces) {
      is_padded_ = piece.bytes == 1;
      for (u32 byte = 0; byte < piece.bytes; ++byte)
        lanes[Place::in_memory(piece.to).tmem().cell.row].push_back(
            Place::in_memory(piece.to + byte));
    }
    if (lanes.empty()) throw Observer::Done{};
    const int first = lanes.begin()->first;
    const auto locate = [&](int lane, int byte) {
      return lanes.contains(lane) ? std::optional(lanes.at(lane)[byte]) : std::nullopt;
    };
    const ref::Cell extent{lanes.rbegin()->first + 1 - first,
                           static_cast<int>(lanes.begin()->second.size())};
    return read_matrix(cluster_, "tile", NumberType::raw(8), extent, locate, first);
  }

  /// The format of a tile, if the instruction or the code around it says.
  std::optional<Format> stated_format(bool is_store) const {
    if (const ref::MatrixMove* move = matrix_move(); move != nullptr && move->is_wmma())
      return ref::find_format(std::string_view(move->tail).substr(move->tail.rfind('.') + 1));
    if (step_->instruction().operation == Operation::tmem_copy) return std::nullopt;
    const ir::Operand& first = step_->instruction().operand(data_operand(is_store))[0];
    if (!first.is_register()) return std::nullopt;
    return format_of_register(cluster_.grid().program, first.slot, !is_store);
  }

  Format format_for_tile(const ref::Variant& variant) const {
    const Operation operation = step_->instruction().operation;
    if (operation == Operation::tmem_copy && variant.scaling.count != 0 && !is_padded_)
      return variant.scaling.format;
    return one_of(operation, {Operation::tmem_load, Operation::tmem_store}) ? variant.d : variant.a;
  }

  /// Gives the tile its format, if its elements can have that, and ends the run.
  [[noreturn]] void finish_tile(Format format) {
    const int bits = bit_width(format);
    ArrayView& tile = out_.matrices[0];
    if (is_padded_ && tile.type.bits == 8 && bits < 8) {
      // A tcgen05.cp puts six bits at the bottom of each byte, and four bits in its middle.
      tile.at = [bytes = tile.at, bits, offset = bits == 4 ? 2 : 0](std::size_t index) {
        ArrayView::Element element = bytes(index);
        if (element.place) element.place->bit += offset;
        return ArrayView::Element{element.place, bit_field(element.bits, offset, bits)};
      };
      tile.type = NumberType::of(format);
    } else if (bits == tile.type.bits || (!is_padded_ && std::has_single_bit(unsigned(bits)) &&
                                          tile.axes[1].size * tile.type.bits % bits == 0)) {
      tile = tile.as(NumberType::of(format));
    }
    throw Observer::Done{};
  }

  Cluster& cluster_;
  std::shared_ptr<OperandSearch> search_;
  Operands& out_;
  std::optional<Step> step_;
  bool has_ended_ = false;
  ref::Fragment fragment_;      ///< Of a tcgen05.ld or st.
  bool is_compressed_ = false;  ///< Whether the tcgen05.ld has .spcompress.
  ArrayView tile_;
  bool is_padded_ = false;               ///< Whether each element of the tile has a byte to itself.
  std::optional<ref::Variant> variant_;  ///< Of the cluster's latest MMA.
};

}  // namespace

ListenerFactory read_operands(std::function<bool(const StepEvent&)> is_chosen, Operands& out) {
  return [search = std::make_shared<OperandSearch>(OperandSearch{std::move(is_chosen), out})](
             Cluster& cluster) { return std::make_unique<OperandReader>(cluster, search); };
}

}  // namespace tcsim::sim
