// Probes of tcgen05. Each loads an image of shared memory and one of TMEM, runs one instruction,
// and stores TMEM. An MMA's shape and types are in its descriptor, so each case draws its own.
#include <map>
#include <numeric>

#include "gpu/probes/probe.h"
#include "gpu/probes/shared_image.h"
#include "ref/catalogue/catalogue.h"
#include "ref/mma/tcgen05_mma.h"

namespace tcsim::gpu {
namespace {

using ref::Cell;
using ref::kTmemLanes;

constexpr u32 kABytes = 20 << 10;
// The TMEM columns of an MMA's other operands, counted from the end of D's columns.
constexpr int kAColumn = 0;
constexpr int kMetadataColumn = 16;
constexpr int kScaleAColumn = 24;
constexpr int kScaleBColumn = 32;
constexpr int kOtherColumns = 48;

/// The sizes of a probe's images of shared memory and TMEM.
struct Frame {
  u32 ctas = 1;
  int columns = 64;
  u32 image_bytes = 16 << 10;

  Probe::Part image() const { return {"image", {'u', 4}, {ctas, image_bytes / 4}}; }
  Probe::Part tmem() const {
    return {"d", {'u', 4}, {ctas, kTmemLanes, static_cast<std::size_t>(columns)}};
  }
  std::size_t bit_of(u32 cta, Cell cell) const {
    return std::size_t{32} * ((cta * kTmemLanes + cell.row) * columns + cell.col);
  }
};

/// Wraps `code` in a kernel that sets up and saves TMEM. `code` can use TMEM's address in %tmem,
/// that of the warp's lanes in %own, the case's "control" words in %c0 to %c15, its two descriptors
/// in %a and %b, and %issuer, which is true in one thread of the leader CTA.
Probe::Kernel build(const Frame& frame, Arch arch, const std::string& code,
                    std::function<void(Random&, const CaseBytes&)> fill) {
  ProbeWriter ptx(arch, {frame.image(), frame.tmem(), {"control", {'u', 4}, {16}}});
  const std::string group = fmt::format("cta_group::{}", frame.ctas);
  const auto synchronise = [&] {
    ptx.line(
        "tcgen05.fence::before_thread_sync; barrier.cluster.arrive; barrier.cluster.wait; "
        "tcgen05.fence::after_thread_sync;");
  };
  ptx.line(
      ".reg .b32 %rank, %tmem, %own, %c<16>, %v<32>; .reg .b64 %a, %b, %mask; .reg .pred %issuer, "
      "%warp0, %adds;");
  ptx.line(
      "mov.u32 %rank, %cluster_ctarank; setp.lt.u32 %warp0, %t, 32; or.b32 %x, %t, %rank; "
      "setp.eq.u32 %issuer, %x, 0;");
  ptx.line(
      "mad.wide.u32 %image_at, %rank, {}, %image_at; mad.lo.u32 %x, %rank, 128, %t; mad.wide.u32 "
      "%d_at, %x, {}, %d_at;",
      frame.image_bytes, 4 * frame.columns);
  ptx.copy_to_shared("image", frame.image_bytes);
  ptx.make_barrier(frame.image_bytes);
  // On Rubin, a probe takes all of TMEM and works in its last columns.
  const int columns = ref::chip(arch).tmem_columns();
  const std::string allocation = (columns > 512 ? "exclusive." : "") + group;
  const int first = columns > 512 ? columns - frame.columns : 0;
  ptx.line("@%warp0 tcgen05.alloc.{}.sync.aligned.shared::cta.b32 [%bar+8], {};", allocation,
           columns);
  synchronise();
  ptx.line("ld.shared.b32 %tmem, [%bar+8]; add.u32 %tmem, %tmem, {};", first);
  ptx.line("and.b32 %x, %t, 96; mad.lo.u32 %own, %x, 65536, %tmem;");
  for (int i = 0; i < 16; i += 4)
    ptx.line("ld.global.v4.b32 {}, [%control_at+{}];", numbered("c", i, 4), 4 * i);
  ptx.line("bfe.u32 %x, %smem, 4, 14; add.u32 %c0, %c0, %x; add.u32 %c2, %c2, %x;");
  // An absolute leading dimension is also an address, and needs the same relocation.
  for (const int low : {0, 2})
    ptx.line("bfe.u32 %y, %c{1}, 20, 1; shl.b32 %y, %y, 16; mad.lo.u32 %c{0}, %x, %y, %c{0};", low,
             low + 1);
  ptx.line("mov.b64 %a, {{%c0, %c1}}; mov.b64 %b, {{%c2, %c3}};");
  for (int col = 0; col < frame.columns; col += 4) {
    ptx.line(
        "ld.global.v4.b32 {0}, [%d_at+{1}]; tcgen05.st.sync.aligned.32x32b.x4.b32 [%own+{2}], {0};",
        numbered("v", 0, 4), 4 * col, col);
  }
  ptx.line("tcgen05.wait::st.sync.aligned;");
  synchronise();
  ptx.line("{}", code);
  ptx.line(
      "{{ .reg .b16 mask; mov.b16 mask, {}; @%issuer "
      "tcgen05.commit.{}.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%bar], "
      "mask; }}",
      (1 << frame.ctas) - 1, group);
  ptx.await_barrier();
  synchronise();
  for (int col = 0; col < frame.columns; col += 4) {
    ptx.line(
        "tcgen05.ld.sync.aligned.32x32b.x4.b32 {0}, [%own+{2}]; tcgen05.wait::ld.sync.aligned; "
        "st.global.v4.b32 [%d_at+{1}], {0};",
        numbered("v", 0, 4), 4 * col, col);
  }
  synchronise();
  ptx.line("sub.u32 %tmem, %tmem, {};", first);
  ptx.line("@%warp0 tcgen05.dealloc.{}.sync.aligned.b32 %tmem, {};", allocation, columns);

  Probe::Kernel kernel =
      ptx.finish([fill = std::move(fill)](Random& random, const CaseBytes& bytes) {
        for (const int part : {0, 1}) random.fill(bytes[part]);
        fill(random, bytes);
      });
  kernel.threads = kTmemLanes;
  kernel.cluster = frame.ctas;
  kernel.shared_bytes = frame.image_bytes + 24;
  add_word_terms(frame.tmem(), kernel.outputs);
  add_word_terms(frame.image(), kernel.inputs);
  return kernel;
}

/// Draws the descriptors and operands of one case of an MMA probe.
class MmaCase {
 public:
  MmaCase(const Frame& frame, const ref::Variant& variant, bool a_in_tmem, Arch arch,
          Random& random)
      : frame_(frame),
        variant_(variant),
        path_(variant),
        a_in_tmem_(a_in_tmem),
        random_(random),
        regime_(choose_regime(variant.a, variant.b, variant.c, random)),
        lane_(path_.half ? random.pick({0, 16}) : 0),
        scales_a_by_lane_(arch == Arch::sm_107a && variant.scaling.count != 0 &&
                          path_.rows == 128 && random.percent(50)) {}

  void fill(const CaseBytes& bytes) {
    const ref::InstructionDescriptor form = draw_form();
    const ref::SharedOperand a = fill_shared(Operand::a, form.transpose_a, bytes[0]);
    const ref::SharedOperand b = fill_shared(Operand::b, form.transpose_b, bytes[0]);
    for (u32 cta = 0; cta < frame_.ctas; ++cta) {
      for (int lane = 0; lane < kTmemLanes; ++lane) fill_lane(cta, lane, bytes[1]);
    }
    random_.fill(bytes[2]);  // The lane masks and the zero-column mask.
    const auto put = [&](std::size_t word, int bits, u64 value) {
      write_bits(bytes[2], 32 * word, bits, value);
    };
    put(0, 64, a.descriptor.to_tcgen05());
    put(2, 64, b.descriptor.to_tcgen05());
    put(4, 32, form.encode());
    put(5, 32, lane_ << 16);
    put(6, 32, random_.percent(85) ? 1 : 0);
    if (variant_.weight_stationary) put(9, 32, random_.bits() & 0x0007'078f);
    for (std::size_t word = 8; word < 16 && random_.percent(90); ++word) put(word, 32, 0);
    if (variant_.weight_stationary) put(8, 32, random_.bits() & 0x0303'0303);
  }

 private:
  ref::InstructionDescriptor draw_form() {
    const auto transposes = [&](Operand which) {
      return ref::slot_bits(variant_, which) >= 8 && random_.percent(40);
    };
    const auto id = [&] {
      const int step = std::gcd(variant_.scaling.count, 4);
      return random_.below(4 / step) * step;
    };
    const bool floats = ref::info(variant_.a).is_float();
    return {variant_,
            floats && random_.percent(25),
            floats && random_.percent(25),
            !a_in_tmem_ && transposes(Operand::a),
            variant_.shape.n % (16 * variant_.cta_group) == 0 && transposes(Operand::b),
            variant_.is_sparse() && !path_.wide_metadata ? random_.below(2) : 0,
            id(),
            id(),
            0,
            scales_a_by_lane_};
  }

  ref::SharedOperand fill_shared(Operand which, bool transposed, std::span<std::byte> image) {
    const bool is_a = which == Operand::a;
    const Format format = is_a ? variant_.a : variant_.b;
    ref::SharedOperand operand = ref::tcgen05_operand(
        variant_, which, {}, transposed, is_a ? path_.rows : variant_.shape.n / variant_.cta_group);
    // Room is found for both segments of a compressed B.
    if (!is_a && variant_.looks_up_b) operand.depth *= 2;
    do {
      place_operand(operand, is_a ? 0 : kABytes, is_a ? kABytes : frame_.image_bytes, random_,
                    true);
      if (transposed && format == Format::tf32) operand.descriptor.swizzle = {128, 32};
    } while (operand.chunk_outside(0, frame_.image_bytes) ||
             operand.descriptor.start % (8 * operand.descriptor.swizzle.span) != 0);
    if (!is_a && variant_.looks_up_b) operand.descriptor.second_segment = random_.percent(50);
    if (variant_.shape.k == 96 && random_.percent(60)) split_rows(operand, is_a ? 0 : kABytes);
    for (u32 cta = 0; cta < frame_.ctas; ++cta)
      fill_operand(operand, format, which, regime_, random_,
                   image.subspan(cta * frame_.image_bytes));
    return operand;
  }

  /// Starts the rows anywhere in their atom. They continue at an absolute leading address, which is
  /// the start of the same atom.
  void split_rows(ref::SharedOperand& operand, u32 first) {
    operand.descriptor = {first + 16 * random_.below(8), first, 1024, 0, {128}, true};
  }

  void fill_lane(u32 cta, int lane, std::span<std::byte> tmem) {
    const int others = frame_.columns - kOtherColumns;
    const auto put = [&](int column, int index, int bits, u64 value) {
      write_bits(tmem, frame_.bit_of(cta, {lane, column}) + index * bits, bits, value);
    };
    for (int col = 0; col < path_.columns; ++col)
      put(col, 0, 32, draw(variant_.c, regime_.c, random_));
    for (int k = 0; k < variant_.stored_k(); ++k)
      put(others + kAColumn, k, path_.a_bits,
          draw(variant_.a, regime_.a, random_) << path_.a_padding);
    for (int i = 0; variant_.looks_up_b && i < ref::kTableEntries; ++i)
      put(others + kMetadataColumn, i, 8, draw(variant_.b, regime_.b, random_));
    for (int i = 0; variant_.is_sparse() && i < 8 * (kScaleAColumn - kMetadataColumn); ++i)
      put(others + kMetadataColumn, i, 4,
          variant_.a == Format::tf32 ? random_.pick({4, 14}) : random_.pick({4, 8, 9, 12, 13, 14}));
    // Every quarter of the lanes has the same scales, unless A's have the 128-lane layout.
    const int own = scales_a_by_lane_ ? 4 * (kScaleBColumn - kScaleAColumn) : 0;
    for (int i = 0; i < 4 * (kOtherColumns - kScaleAColumn); ++i) {
      const std::size_t original = frame_.bit_of(cta, {lane % 32, others + kScaleAColumn}) + 8 * i;
      put(others + kScaleAColumn, i, 8,
          lane < 32 || i < own ? draw(variant_.scaling.format, regime_.scales, random_)
                               : read_bits(tmem, original, 8));
    }
  }

  const Frame& frame_;
  const ref::Variant& variant_;
  ref::DataPath path_;
  bool a_in_tmem_;
  Random& random_;
  Regime regime_;
  int lane_;
  bool scales_a_by_lane_;
};

std::string mma_code(const ref::Variant& form, const Frame& frame, bool a_in_tmem,
                     bool scales_input) {
  const auto at = [&](int column) {
    return fmt::format("[%x+{}]", frame.columns - kOtherColumns + column);
  };
  std::string operands =
      fmt::format("[%x], {}, %b, {}%c4, ", a_in_tmem ? at(kAColumn) : "%a",
                  form.is_sparse() || form.looks_up_b ? at(kMetadataColumn) + ", " : "");
  if (form.scaling.count != 0) {
    operands += fmt::format("{}, {}, %adds", at(kScaleAColumn), at(kScaleBColumn));
  } else {
    operands +=
        form.weight_stationary ? "%adds, %mask" : numbered("c", 8, 4 * form.cta_group) + ", %adds";
    if (scales_input && a_in_tmem && !form.weight_stationary &&
        one_of(form.kind, {ref::Kind::f16, ref::Kind::tf32}))
      operands += ", 3";
  }
  return fmt::format(
      "add.u32 %x, %tmem, %c5; setp.ne.u32 %adds, %c6, 0; mov.b64 %mask, {{%c8, %c9}};\n  @%issuer "
      "{} {};",
      opcode_of(form), operands);
}

/// Waits with a restricted commit until the MMA has read A, and then clears A in shared memory.
std::string clear_a_once_read() {
  return fmt::format(
      "\n  @!%issuer bra cleared; mbarrier.init.shared.b64 [%bar+16], 1; fence.proxy.async;\n  "
      "tcgen05.commit.cta_group::1.mbarrier::arrive::one.sync_restrict::shared::read::mma::a."
      "shared::cluster.b64 [%bar+16];\n  "
      "unread: mbarrier.try_wait.parity.shared.b64 %more, [%bar+16], 0; @!%more bra unread;\n  "
      "st.bulk.weak.shared::cta [%smem], {}, 0;\n  cleared:",
      kABytes);
}

void add_mma_probes(Arch arch, std::vector<Probe>& probes) {
  std::map<std::pair<std::string, int>, std::vector<ref::Variant>> by_form;
  for (const ref::Variant& variant : ref::variants(ref::Unit::tcgen05, ref::chip(arch).target)) {
    by_form[{opcode_of(variant), variant.shape.n <= 64 ? 64 : 256}].push_back(variant);
  }
  for (const auto& entry : by_form) {
    const std::string& opcode = entry.first.first;
    const int max_n = entry.first.second;
    const std::vector<ref::Variant>& variants = entry.second;
    const Frame frame{static_cast<u32>(variants[0].cta_group), max_n + kOtherColumns,
                      kABytes + 128 * max_n + 8192};
    for (const bool a_in_tmem : {false, true}) {
      probes.push_back(
          {fmt::format("{} N to {}{}", opcode, max_n, a_in_tmem ? " A in TMEM" : ""), opcode, [=] {
             return build(
                 frame, arch, mma_code(variants[0], frame, a_in_tmem, arch != Arch::sm_110a),
                 [=](Random& random, const CaseBytes& bytes) {
                   MmaCase(frame, random.pick(variants), a_in_tmem, arch, random).fill(bytes);
                 });
           }});
    }
    if (arch != Arch::sm_107a || max_n != 64 || variants[0].weight_stationary) continue;
    const auto add = [&](std::string_view variation, const std::string& code) {
      probes.push_back(
          {fmt::format("{} {}", opcode, variation), opcode, [=] {
             return build(frame, arch, code, [=](Random& random, const CaseBytes& bytes) {
               MmaCase(frame, random.pick(variants), false, arch, random).fill(bytes);
             });
           }});
    };
    const std::string code = mma_code(variants[0], frame, false, false);
    const auto collecting = [&](std::string_view usage) {
      return std::string(code).insert(code.find(opcode) + opcode.size(),
                                      fmt::format(".collector::b::{}", usage));
    };
    add("with B collected", collecting("fill") + collecting("lastuse"));
    if (frame.ctas == 1) add("with A released early", code + clear_a_once_read());
  }
}

void add_move_probes(Arch arch, std::vector<Probe>& probes) {
  const auto add = [&](const std::string& opcode, u32 ctas, const std::string& code,
                       ref::SharedOperand source = {}) {
    const Frame frame{ctas};
    probes.push_back({opcode, opcode, [=] {
                        return build(frame, arch, code,
                                     [=](Random& random, const CaseBytes& bytes) {
                                       ref::SharedOperand placed = source;
                                       if (source.lines != 0)
                                         place_operand(placed, 0, frame.image_bytes, random, true);
                                       write_bits(bytes[2], 0, 64, placed.descriptor.to_tcgen05());
                                     });
                      }});
  };
  for (const u32 ctas : {1, 2}) {
    const std::string shift = fmt::format("tcgen05.shift.cta_group::{}.down", ctas);
    add(shift, ctas, fmt::format("@%issuer {} [%tmem+8];", shift));
    for (const ref::TmemCopyShape& shape : ref::tmem_copy_shapes()) {
      for (const std::string_view format : {"", ".b8x16.b6x16_p32", ".b8x16.b4x16_p64"}) {
        const std::string opcode =
            fmt::format("tcgen05.cp.cta_group::{}.{}{}{}{}", ctas, shape.shape,
                        shape.multicast.empty() ? "" : ".", shape.multicast, format);
        add(opcode, ctas, fmt::format("@%issuer {} [%tmem+8], %a;", opcode),
            {{}, false, 8, 0, shape.rows, shape.bytes});
      }
    }
  }
  for (const std::string_view rule :
       split("min max min.abs max.abs red.max red.min.abs.NaN", ' ')) {
    if (arch != Arch::sm_107a) break;
    const bool reduces = rule.starts_with("red.");
    const std::string load =
        fmt::format("tcgen05.ld{}.spcompress.sync.aligned.32x32b.x8.{}.sp::2:4.f32.b2",
                    reduces ? ".red" : "", rule.substr(reduces ? 4 : 0));
    add(load, 1,
        fmt::format(
            "{} {{%v4}}, {}, {}[%own]; tcgen05.wait::ld.sync.aligned; "
            "tcgen05.st.sync.aligned.32x32b.x8.b32 [%own+32], {}; tcgen05.wait::st.sync.aligned;",
            load, numbered("v", 0, 4), reduces ? "%v5, " : "",
            reduces ? "{%v0, %v1, %v2, %v3, %v4, %v5, %t, %t}"
                    : "{%v0, %v1, %v2, %v3, %v4, %t, %t, %t}"));
  }
  // One direction uses the shape under test, and the other uses 32x32b.
  for (const std::string_view shape : {"32x32b", "16x64b", "16x128b", "16x256b", "16x32bx2"}) {
    for (const bool packed : {false, true}) {
      const int words = ref::tmem_fragment(shape, 2, packed, 0).words();
      const std::string v = numbered("v", 0, words);
      const std::string split = shape == "16x32bx2" ? ", 8" : "";
      const std::string plain = fmt::format("sync.aligned.32x32b.x{}.b32", words);
      const std::string load =
          fmt::format("tcgen05.ld.sync.aligned.{}.x2{}.b32", shape, packed ? ".pack::16b" : "");
      const std::string store =
          fmt::format("tcgen05.st.sync.aligned.{}.x2{}.b32", shape, packed ? ".unpack::16b" : "");
      constexpr std::string_view kBoth =
          "{}; tcgen05.wait::ld.sync.aligned; {}; tcgen05.wait::st.sync.aligned;";
      add(load, 1,
          fmt::format(kBoth, fmt::format("{} {}, [%own]{}", load, v, split),
                      fmt::format("tcgen05.st.{} [%own+32], {}", plain, v)));
      add(store, 1,
          fmt::format(kBoth, fmt::format("tcgen05.ld.{} {}, [%own]", plain, v),
                      fmt::format("{} [%own+32]{}, {}", store, split, v)));
    }
  }
}

}  // namespace

std::vector<Probe> tcgen05_probes(Arch arch) {
  std::vector<Probe> probes;
  if (!ref::kDatacenterBlackwell.includes(ref::chip(arch).target)) return probes;
  add_mma_probes(arch, probes);
  add_move_probes(arch, probes);
  return probes;
}

}  // namespace tcsim::gpu
