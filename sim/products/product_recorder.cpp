#include "sim/products/product_recorder.h"

#include "sim/machine/cluster.h"

namespace tcsim::sim::products {
namespace {

std::shared_ptr<const std::vector<u32>> tabulate(int lines, int depth,
                                                 const std::function<u32(int, int)>& place) {
  auto places = std::make_shared<std::vector<u32>>();
  for (int line = 0; line < lines; ++line) {
    for (int k = 0; k < depth; ++k) places->push_back(place(line, k));
  }
  return places;
}

MmaOperand operand_of(Role role, int lines, int depth, int bits) {
  return {.role = role, .lines = lines, .depth = depth, .bits = bits};
}

u32 value_of(const Actor& actor, u32 position, std::size_t item = 0) {
  const ir::Operand& operand = actor.instruction().operand(position)[item];
  return operand.is_register() ? (*actor.warp)[operand.slot][0] : static_cast<u32>(operand.value);
}

}  // namespace

const std::vector<MmaOperand>& ProductRecorder::fragment_of(const ref::Variant& variant,
                                                            Role role) {
  std::vector<MmaOperand>& parts = fragments_[{&variant, role}];
  if (!parts.empty()) return parts;
  const int rows = variant.unit == ref::Unit::wgmma ? 16 : variant.shape.m;
  const auto bits = [](Format format) { return ref::info(format).bits; };
  const MmaOperand shape =
      role == Role::a   ? operand_of(role, rows, variant.stored_k(), bits(variant.a))
      : role == Role::b ? operand_of(role, variant.shape.n, variant.shape.k, bits(variant.b))
                        : operand_of(role, rows, variant.shape.n, bits(variant.d));
  const Operand which = role == Role::output ? Operand::d : static_cast<Operand>(role);
  const std::vector<Placement> placements = ref::placements(variant, arch_, which);
  for (int part = 0; part < (variant.is_quadpair() ? 4 : 1); ++part) {
    auto places = std::make_shared<std::vector<u32>>(shape.lines * shape.depth);
    for (const Placement& each : placements) {
      if (variant.is_quadpair() && each.quadpair != part) continue;
      const int index =
          role == Role::b ? each.col * shape.depth + each.row : each.row * shape.depth + each.col;
      // An fp4 element has its byte to itself, above two bits of padding.
      const int bit = shape.bits == 4 && each.bit % 4 != 0 ? each.bit - 2 : each.bit;
      places->at(index) = each.reg * ceil_div(shape.bits, 32) << 10 | each.lane << 5 | bit;
    }
    parts.emplace_back(shape).places = std::move(places);
  }
  return parts;
}

const MmaOperand* ProductRecorder::keep(MmaOperand operand, const Mma& step, std::vector<u64> key) {
  key.push_back(static_cast<u64>(operand.role));
  const MmaOperand*& known = known_operands_[std::move(key)];
  if (known != nullptr) return known;
  operand.instruction = step.instruction;
  operand.warp = step.warp;
  operand.time = trace_.now();
  trace_.bytes += 2 * sizeof operand + operand.words.size() * kWarpSize * sizeof(SlotLabels::Word);
  return known = &trace_.operands.emplace_back(std::move(operand));
}

const MmaOperand* ProductRecorder::in_registers(MmaOperand operand, const Mma& step, Value words) {
  std::vector<u64> key;
  key.reserve(2 * words.size() + 2);
  key.push_back(std::bit_cast<u64>(operand.places.get()));
  for (const SlotLabels& word : words) {
    const auto [storage, lanes] = word.identity();
    key.push_back(std::bit_cast<u64>(storage));
    key.push_back(lanes);
  }
  operand.words = std::move(words);
  return keep(std::move(operand), step, std::move(key));
}

const MmaOperand* ProductRecorder::in_shared(Role role, const Mma& step,
                                             const ref::SharedOperand& shared, int lines, u32 rank,
                                             int ctas) {
  MmaOperand operand = operand_of(role, lines, shared.depth, shared.bits);
  operand.reading.shared = shared;
  operand.rank = rank;
  operand.ctas = ctas;
  // The warps of a warpgroup read the same B on the same visit, unless it has been written since.
  std::vector<u64> key{std::bit_cast<u64>(step.instruction), shared.descriptor.to_wgmma(),
                       static_cast<u64>(shared.first_line), visits_[{step.instruction, step.warp}]};
  for (const u64 corner : {address_in(operand, operand.reading, 0, 0),
                           address_in(operand, operand.reading, lines - 1, shared.depth - 1)}) {
    key.push_back(corner);
    key.push_back(trace_.writer_of(corner / 8, trace_.now()).value_or(Writer{}).time);
  }
  return keep(std::move(operand), step, std::move(key));
}

const MmaOperand* ProductRecorder::in_tmem(MmaOperand operand, const Mma& step, u32 rank,
                                           ref::Cell base,
                                           const std::function<ref::TmemBits(int, int)>& place) {
  operand.reading.tmem = 8 * cell_address(rank, ref::tmem_index(base));
  operand.places = tabulate(operand.lines, operand.depth, [&](int line, int k) {
    const ref::TmemBits bits = place(line, k);
    return static_cast<u32>(32 * ref::tmem_index(bits.cell) + bits.bit);
  });
  trace_.bytes += std::span(*operand.places).size_bytes();
  return keep(std::move(operand), step, {trace_.operands.size()});
}

void ProductRecorder::add_extras(Mma& step, const Actor& actor, const Registers& registers) {
  const ir::Instruction& instruction = actor.instruction();
  const ref::Variant& variant = *std::get<const ref::Variant*>(instruction.form);
  const auto add = [&](MmaOperand operand, u32 position,
                       const std::function<u32(int, int)>& place) {
    operand.places = tabulate(operand.lines, operand.depth, place);
    trace_.bytes += std::span(*operand.places).size_bytes();
    const Role role = operand.role;
    step.operands[role] =
        in_registers(std::move(operand), step, registers.read(instruction.operand(position)));
  };
  if (variant.is_sparse()) {
    const u32 position = variant.is_warp_level() ? 4 : 3;
    const int chunks = variant.shape.k / ref::SparsePattern(variant).chunk;
    const ref::Fragment fragment = ref::metadata_fragment(variant);
    std::vector<u32> places(16 * chunks);
    for (int nibble = 0; nibble < 8 * kWarpSize; ++nibble) {
      const ref::Cell cell = fragment.cell(nibble / 8, nibble % 8);
      if (ref::is_selected(variant, static_cast<int>(value_of(actor, position + 1)), nibble / 8))
        places.at(cell.row * chunks + cell.col) = 4 * nibble;
    }
    add(operand_of(Role::metadata, 16, chunks, 4), position,
        [&](int row, int chunk) { return places[row * chunks + chunk]; });
  }
  if (variant.scaling.count == 0) return;
  for (const bool of_a : {true, false}) {
    const u32 position = instruction.operand_count - (of_a ? 4 : 2);
    const u32 byte = value_of(actor, position + 1, 0) & 3;
    const auto thread = static_cast<int>(value_of(actor, position + 1, 1) & (of_a ? 1 : 3));
    add(operand_of(of_a ? Role::scale_a : Role::scale_b, of_a ? 16 : 8, variant.scaling.count, 8),
        position, [&](int line, int block) {
          return (of_a ? ref::scale_a_lane : ref::scale_b_lane)(line, thread) << 5 |
                 (byte + block) % 4 * 8;
        });
  }
}

std::optional<u32> ProductRecorder::continued(Origin first, Origin last, int rows, int cols) {
  if (first.kind != Origin::Kind::result) return std::nullopt;
  Accumulator& known = trace_.accumulators[first.accumulator()];
  if (last.kind == first.kind && first.row() == 0 && first.col() == 0 && known.rows == rows &&
      known.cols == cols && last.at == first.at + ((rows - 1) << 8) + cols - 1)
    return first.accumulator();
  known.is_let_go = true;
  return std::nullopt;
}

std::optional<u32> ProductRecorder::crossed(const ref::Variant& variant, const Value& c) {
  const Origin first = follower_.from_label(c[0][0][0]);
  const u32 accumulator = first.kind == Origin::Kind::result ? first.accumulator() : ~0U;
  const auto cells = cells_.find({accumulator, &variant});
  const std::size_t each = ceil_div(ref::info(variant.d).bits, 32);
  if (cells == cells_.end() || c.size() < 4 * each) return std::nullopt;
  std::optional<Accumulator::Crossing> found;
  for (std::size_t word = 0; word < c.size(); word += each) {
    const Origin given = follower_.from_label(c[word][0][0]);
    const Label own = cells->second[word][0][0];
    if (given.kind != first.kind || given.accumulator() != accumulator) return std::nullopt;
    if (given.row() == own.piece && given.col() == own.bit) continue;
    if (found) return std::nullopt;
    found = {{own.piece, own.bit}, {given.row(), given.col()}};
  }
  if (!found) return std::nullopt;
  trace_.accumulators[accumulator].crossing = found;
  return accumulator;
}

ProductRecorder::Value ProductRecorder::label_cells(u32 first_accumulator,
                                                    const std::vector<MmaOperand>& fragment) const {
  std::vector<std::array<SlotLabels::Word, kWarpSize>> labels;
  for (u32 accumulator = first_accumulator; const MmaOperand& part : fragment) {
    const u32 move = trace_.accumulators.at(accumulator++).move;
    for (int cell = 0; const u32 place : *part.places) {
      for (u32 bit = place % 32; bit < place % 32 + part.bits; bit += 8) {
        const std::size_t word = (place >> 10) + bit / 32;
        labels.resize(std::max(labels.size(), word + 1));
        labels[word][place >> 5 & 31][bit % 32 / 8] =
            Label(move, cell % part.depth, cell / part.depth, kResult);
      }
      ++cell;
    }
  }
  Value words;
  words.reserve(labels.size());
  for (const auto& word : labels)
    words.push_back(SlotLabels::by_lane(kAllLanes, [&](int lane) { return word[lane]; }));
  return words;
}

void ProductRecorder::add_in_registers(const Actor& actor, Registers& registers,
                                       const ProductEvent* event) {
  const ir::Instruction& instruction = actor.instruction();
  const ref::Variant& variant = *std::get<const ref::Variant*>(instruction.form);
  const std::vector<MmaOperand>& cells = fragment_of(variant, Role::output);
  const int rows = cells[0].lines;
  const int cols = cells[0].depth;
  Mma step{&instruction, actor.warp->cluster().index_of(*actor.warp), trace_.now()};

  std::optional<u32> accumulator;
  if ((event == nullptr || event->accumulates) && variant.c == variant.d) {
    MmaOperand c = cells[0];
    c.words = registers.read(instruction.operand(event == nullptr ? 3 : 0));
    accumulator = crossed(variant, c.words);
    if (!accumulator)
      accumulator = continued(follower_.from_operand(c, {}, 0, 0),
                              follower_.from_operand(c, {}, rows - 1, cols - 1), rows, cols);
    if (accumulator && *accumulator + cells.size() > trace_.accumulators.size())
      accumulator.reset();
  }
  if (!accumulator) {
    accumulator = static_cast<u32>(trace_.accumulators.size());
    for (std::size_t part = 0; part < cells.size(); ++part)
      trace_.add_accumulator(variant, rows, cols, step);
  }

  if (event != nullptr) ++visits_[{step.instruction, step.warp}];
  add_extras(step, actor, registers);
  for (std::size_t part = 0; part < cells.size(); ++part) {
    const u32 rank = actor.warp->cta().rank;
    const auto from_registers = [&](Role role, u32 position) {
      return in_registers(fragment_of(variant, role)[part], step,
                          registers.read(instruction.operand(position)));
    };
    step.operands[Role::a] = event != nullptr && event->a
                                 ? in_shared(Role::a, step, *event->a, rows, rank, 1)
                                 : from_registers(Role::a, 1);
    step.operands[Role::b] = event != nullptr ? in_shared(Role::b, step, event->b, cols, rank, 1)
                                              : from_registers(Role::b, 2);
    trace_.accumulators[*accumulator + part].steps.push_back(step);
    trace_.bytes += 2 * sizeof step;
  }
  Value& words = cells_[{*accumulator, &variant}];
  if (words.empty()) {
    words = label_cells(*accumulator, cells);
    trace_.bytes += words.size() * kWarpSize * sizeof(SlotLabels::Word);
  }
  registers.write(instruction.operand(0), words, kAllLanes);
}

Mma ProductRecorder::tmem_step(const ProductEvent& event, u32 rank) {
  const ref::Variant& variant = event.tensor_core->variant();
  const ref::DataPath& path = event.tensor_core->path();
  const ref::Tcgen05Mma::Operands& in = event.tensor_core->operands();
  const int ctas = variant.cta_group;
  Mma step{&event.actor.instruction(), event.actor.warp->cluster().index_of(*event.actor.warp),
           trace_.now()};
  const auto add = [&](const MmaOperand& operand, ref::Cell base,
                       const std::function<ref::TmemBits(int, int)>& place) {
    step.operands[operand.role] = in_tmem(operand, step, rank, base, place);
  };
  if (event.a) {
    step.operands[Role::a] = in_shared(Role::a, step, *event.a, path.rows, rank, 1);
  } else {
    add(operand_of(Role::a, path.rows, variant.stored_k(), path.a_bits),
        in.a_in_tmem.value_or(ref::Cell{}),
        [&](int row, int k) { return path.a(path.lane(row, 0), k); });
  }
  step.operands[Role::b] =
      in_shared(Role::b, step, event.b, variant.shape.n, rank / ctas * ctas, ctas);
  if (variant.is_sparse()) {
    add(operand_of(Role::metadata, path.rows, variant.shape.k / ref::SparsePattern(variant).chunk,
                   4),
        in.metadata, [&](int row, int chunk) {
          return path.metadata(path.lane(row, 0), chunk, in.form.selector);
        });
  }
  if (const int blocks = variant.scaling.count; blocks != 0) {
    add(operand_of(Role::scale_a, path.rows, blocks, 8), in.scale_a, [&](int row, int block) {
      const int index = in.form.scale_a_id + block;
      return in.form.scales_a_by_lane
                 ? ref::DataPath::own_scale(path.lane(row, 0), index)
                 : ref::DataPath::scale(path.lane(row, 0), row, index, path.rows);
    });
    add(operand_of(Role::scale_b, variant.shape.n, blocks, 8), in.scale_b, [&](int col, int block) {
      return ref::DataPath::scale(path.lane(0, col / path.columns), col % path.columns,
                                  in.form.scale_b_id + block, variant.shape.n);
    });
  }
  return step;
}

void ProductRecorder::add_in_tmem(const ProductEvent& event) {
  const ref::Variant& variant = event.tensor_core->variant();
  const ref::DataPath& path = event.tensor_core->path();
  const int cols = variant.shape.n;
  const u32 first = event.actor.warp->cta().rank / variant.cta_group * variant.cta_group;
  for (u32 rank = first; rank < first + variant.cta_group; ++rank) {
    const Mma step = tmem_step(event, rank);
    if (rank + 1 == first + variant.cta_group) ++visits_[{step.instruction, step.warp}];
    const auto address = [&](int row, int col) {
      return cell_address(rank,
                          ref::tmem_index(event.tensor_core->operands().d + path.d(row, col)));
    };
    const auto cell = [&](int row, int col) {
      return follower_.from_memory(8 * address(row, col), trace_.now());
    };
    const std::optional<u32> known =
        event.accumulates ? continued(cell(0, 0), cell(path.rows - 1, cols - 1), path.rows, cols)
                          : std::nullopt;
    const u32 accumulator = known ? *known : trace_.add_accumulator(variant, path.rows, cols, step);
    trace_.accumulators[accumulator].steps.push_back(step);
    const u32 writer = trace_.writer_of(address(0, 0), trace_.now()).value_or(Writer{}).time;
    if (known && trace_.moves[writer].kind == Move::Kind::product) continue;

    Move move = trace_.moves[trace_.accumulators[accumulator].move];
    for (int row = 0; row < path.rows; ++row) {
      for (int col = 0; col < cols; col += path.columns)
        move.pieces.push_back(
            {address(row, col), static_cast<u64>(256 * row + col), 4U * path.columns});
    }
    trace_.add_write(std::move(move));
  }
}

}  // namespace tcsim::sim::products
