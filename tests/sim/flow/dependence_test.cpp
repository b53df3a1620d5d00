// Holds the table of dependences to the interpreter, on random operands.
#include "sim/flow/dependence.h"

#include <gtest/gtest.h>

#include <random>

#include "tests/support/built_kernel.h"

namespace tcsim::sim::flow {
namespace {

constexpr u64 kSeed = 20'261'231;
constexpr int kRounds = 6;

// %r1, %h1 and %rd1 to number 4 are inputs, as is %p1. Those from number 5 to 8 are results.
// %r9 and %r10 are small numbers, for counts.
constexpr std::array kForms{
    "mov.b32 %r5, %r1",
    "mov.b64 %rd5, {%r1, %r2}",
    "mov.b64 {%h5, %h6, _, %h8}, %rd1",
    "mov.b32 %r5, {0, %h1}",
    "selp.b32 %r5, %r1, %r2, %p1",
    "selp.b64 %rd5, %rd1, 7, !%p1",
    "slct.b32.s32 %r5, %r1, %r2, %r3",
    "shl.b16 %h5, %h1, %r9",
    "shl.b32 %r5, %r1, %r9",
    "shl.b64 %rd5, %rd1, %r9",
    "shr.s16 %h5, %h1, %r9",
    "shr.u32 %r5, %r1, %r9",
    "shr.s32 %r5, %r1, %r9",
    "shr.s64 %rd5, %rd1, %r9",
    "shf.l.wrap.b32 %r5, %r1, %r2, %r9",
    "shf.r.clamp.b32 %r5, %r1, %r2, %r9",
    "bfe.u32 %r5, %r1, %r9, %r10",
    "bfe.s32 %r5, %r1, %r9, %r10",
    "bfe.s32 %r5, %r1, 260, 265",
    "bfe.s64 %rd5, %rd1, %r9, %r10",
    "bfi.b32 %r5, %r1, %r2, %r9, %r10",
    "bfi.b64 %rd5, %rd1, %rd2, %r9, %r10",
    "prmt.b32 %r5, %r1, %r2, %r3",
    "prmt.b32 %r5, %r1, 0, 0x8b14",
    "prmt.b32.f4e %r5, %r1, %r2, %r3",
    "prmt.b32.b4e %r5, %r1, %r2, %r3",
    "prmt.b32.rc8 %r5, %r1, %r2, %r3",
    "prmt.b32.ecl %r5, %r1, %r2, %r3",
    "prmt.b32.ecr %r5, %r1, %r2, %r3",
    "prmt.b32.rc16 %r5, %r1, %r2, %r3",
    "and.b32 %r5, %r1, 0xf00ff0",
    "and.b64 %rd5, %rd1, %rd2",
    "and.b32 %r5, %r9, %r1",
    "or.b16 %h5, %h1, %h2",
    "xor.b64 %rd5, %rd1, %rd2",
    "not.b32 %r5, %r1",
    "lop3.b32 %r5, %r1, 0x000f000f, 0x64006400, 0xea",
    "lop3.b32 %r5, %r1, %r2, %r9, 0xe4",
    "lop3.or.b32 %r5|%p2, %r9, %r2, %r3, 0xca, %p1",
    "shfl.sync.up.b32 %r5|%p2, %r1, %r9, 0, -1",
    "shfl.sync.down.b32 %r5, %r1, 3, 0x181f, -1",
    "shfl.sync.bfly.b32 %r5, %r1, 5, 31, -1",
    "shfl.sync.idx.b32 %r5, %r1, %r9, 31, -1",
    "movmatrix.sync.aligned.m8n8.trans.b16 %r5, %r1",
    "cvt.u32.u16 %r5, %h1",
    "cvt.s32.s8 %r5, %r1",
    "cvt.u64.s32 %rd5, %r1",
    "cvt.s8.u32 %r5, %r1",
    "cvt.u16.u64 %h5, %rd1",
    "cvt.sat.s8.s32 %r5, %r9",
    "cvt.f32.f16 %r5, %h1",
    "cvt.rn.f32.s8 %r5, %r1",
    "cvt.rn.f32.f64 %r5, %rd1",
    "cvt.rzi.s16.f32 %r5, %r1",
    "cvt.rn.bf16x2.f32 %r5, %r1, %r2",
    "cvt.rn.satfinite.e4m3x2.f32 %h5, %r1, %r2",
    "cvt.rn.satfinite.e2m1x2.f32 %h5, %r1, %r2",
    "cvt.rn.satfinite.e5m2x2.f16x2 %h5, %r1",
    "cvt.rn.f16x2.e4m3x2 %r5, %h1",
    "cvt.rn.f16x2.e2m1x2 %r5, %h1",
    "cvt.rs.f16x2.f32 %r5, %r1, %r2, %r3",
    "cvt.rs.satfinite.e4m3x4.f32 %r5, {%r1, %r2, %r3, %r4}, %r9",
    "cvt.rs.satfinite.e2m1x4.f32 %h5, {%r1, %r2, %r3, %r4}, %r9",
    "cvt.pack.sat.u8.s32.b32 %r5, %r9, %r10, %r1",
    "add.s64 %rd5, %rd1, %rd2",
    "add.u16x2 %r5, %r1, %r2",
    "mad.wide.s32 %rd5, %r1, %r2, %rd1",
    "fma.rn.f16x2 %r5, %r1, %r2, %r3",
    "fma.rn.f32x2 %rd5, %rd1, %rd2, %rd3",
    "add.rn.f32.f16 %r5, %h1, %r2",
    "neg.bf16x2 %r5, %r1",
    "ex2.approx.f16x2 %r5, %r1",
    "max.f32 %r5, %r1, %r2, %r3",
    "set.lt.u32.f16x2 %r5, %r1, %r2",
    "set.lt.f16x2.f16x2 %r5, %r1, %r2",
    "dp4a.s32.u32 %r5, %r1, %r2, %r3",
    "popc.b64 %r5, %rd1",
    "brev.b32 %r5, %r1",
};

/// Each thread has a record in memory, with eight bytes for each register that its form names.
constexpr std::size_t kFields = 8;
using Record = std::array<u64, kFields>;
using WarpRecords = std::array<Record, kWarpSize>;

/// One instruction between loads of its operands and stores of its results.
class Harness {
 public:
  explicit Harness(const std::string& form)
      : registers_(registers_in(BuiltKernel(form + ";")[0])), kernel_(body(form)) {}

  const ir::Instruction& instruction() const { return kernel_[index_]; }
  std::size_t field(Slot slot) const {
    const auto item = std::ranges::find(instruction().operands, slot, &ir::Operand::slot);
    return std::ranges::find(registers_, item->name, &Register::name) - registers_.begin();
  }

  WarpRecords run(WarpRecords records) {
    kernel_.run(kWarpSize, std::as_writable_bytes(std::span(records)));
    return records;
  }

  WarpRecords random_operands(std::mt19937_64& random) const {
    WarpRecords records{};
    for (Record& record : records) {
      for (std::size_t i = 0; i < registers_.size(); ++i) {
        const bool is_count = one_of(registers_[i].name, {"%r9", "%r10"});
        record[i] =
            random() & low_bits(is_count ? 4 + static_cast<int>(random() % 4) : registers_[i].bits);
      }
    }
    return records;
  }

  Dependences dependences(const WarpRecords& records, int lane, int byte) const {
    const Controls controls = read_controls(
        instruction(), control_positions(instruction()),
        [&](const ir::Operand& item) { return Control{records[lane][field(item.slot)]}; });
    return dependences_of(instruction(), controls, lane, byte);
  }

  /// Calls `visit(lane, byte, value)` for each byte of the result in each lane.
  template <class Visit>
  void for_each_result_byte(const WarpRecords& records, Visit visit) const {
    for (int first = 0; const ir::Operand& item : instruction().operand(0)) {
      for (int at = 0; item.is_register() && at < kWarpSize * (item.bits / 8); ++at) {
        const int lane = at % kWarpSize;
        const int byte = at / kWarpSize;
        visit(lane, first + byte, bit_field(records[lane][field(item.slot)], 8 * byte, 8));
      }
      first += item.bits / 8;
    }
  }

 private:
  struct Register {
    std::string name;
    int bits;
    bool is_result;
  };

  static std::vector<Register> registers_in(const ir::Instruction& instruction) {
    std::vector<Register> all;
    for (const ir::Operand& item : instruction.operands) {
      if (item.is_register()) all.push_back({std::string(item.name), item.bits, item.is_written()});
    }
    return all;
  }

  std::string body(const std::string& form) {
    std::string before = fmt::format(
        "ld.param.u64 %rd0, [data]; mov.u32 %r0, %tid.x; mad.wide.u32 %rd0, %r0, {}, %rd0;",
        sizeof(Record));
    std::string after;
    for (std::size_t at = 0; const auto& [name, bits, is_result] : registers_) {
      if (!is_result && bits == 1) {
        before += fmt::format("ld.b32 %r0, [%rd0+{}]; setp.ne.u32 {}, %r0, 0;", at, name);
      } else if (!is_result) {
        before += fmt::format("ld.b{} {}, [%rd0+{}];", bits, name, at);
      } else if (bits != 1) {
        after += fmt::format("st.b{} [%rd0+{}], {};", bits, at, name);
      }
      at += sizeof(u64);
    }
    index_ = std::ranges::count(before, ';');
    return before + form + ";" + after;
  }

  std::size_t index_ = 0;
  std::vector<Register> registers_;
  BuiltKernel kernel_;
};

class Check {
 public:
  explicit Check(const char* form) : harness_(form) {}

  void only_stated_bytes_change() {
    const ir::Instruction& instruction = harness_.instruction();
    // The table is stated for given selectors and counts. A mask is both a control and data.
    const u32 fixed = is_logic(instruction.operation) ? 0 : control_positions(instruction);
    int changes = 0;
    for (int round = 0; round < kRounds; ++round) {
      const WarpRecords before = harness_.run(harness_.random_operands(random_));
      for (const ir::Operand& item : instruction.operands) {
        if (!item.is_register() || item.is_written() || (fixed >> item.position & 1) != 0) continue;
        for (int byte = 0; byte < item.bits / 8; ++byte) changes += change_byte(before, item, byte);
      }
    }
    EXPECT_GT(changes, 0);
  }

  void copied_bits_arrive() {
    for (int round = 0; round < kRounds; ++round) {
      const WarpRecords records = harness_.run(harness_.random_operands(random_));
      harness_.for_each_result_byte(records, [&](int lane, int byte, u64 value) {
        for (const Dependence& from : harness_.dependences(records, lane, byte)) {
          if (!from.is_copy()) continue;
          const u64 source = records[from.lane_for(lane)][harness_.field(from.slot)];
          EXPECT_EQ(bit_field(value, from.shift, from.bits), bit_field(source, from.bit, from.bits))
              << "byte " << byte << " of lane " << lane;
        }
      });
    }
  }

 private:
  /// Flips random bits of one byte of a register in about half of the lanes, and runs the
  /// instruction again. Returns how many result bytes changed.
  int change_byte(const WarpRecords& before, const ir::Operand& item, int byte) {
    const auto changed = static_cast<LaneMask>(random_());
    const u64 flipped = (random_() % 2 == 0 ? 1 << random_() % 8 : random_() % 256) << 8 * byte;
    WarpRecords operands = before;
    for_lanes(changed, [&](int lane) { operands[lane][harness_.field(item.slot)] ^= flipped; });
    std::map<std::pair<int, int>, u64> old;
    harness_.for_each_result_byte(before, [&](int lane, int at, u64 value) {
      old[{lane, at}] = value;
    });
    int changes = 0;
    harness_.for_each_result_byte(harness_.run(operands), [&](int lane, int at, u64 value) {
      if (value == old.at({lane, at})) return;
      ++changes;
      const auto explains = [&](const Dependence& from) {
        return from.kind != Dependence::Kind::rejected && from.slot == item.slot &&
               (changed >> from.lane_for(lane) & 1) != 0 &&
               bit_field(flipped, from.bit, from.bits) != 0;
      };
      EXPECT_TRUE(std::ranges::any_of(harness_.dependences(before, lane, at), explains))
          << "byte " << at << " of lane " << lane << " changes with byte " << byte << " of "
          << item.name;
    });
    return changes;
  }

  Harness harness_;
  std::mt19937_64 random_{kSeed};  // NOLINT(cert-msc51-cpp): failures must repeat.
};

TEST(Dependences, NameEveryBitThatCanChangeAResultByte) {
  for (const char* form : kForms) {
    SCOPED_TRACE(fmt::format("{}, with seed {}", form, kSeed));
    Check(form).only_stated_bytes_change();
  }
}

TEST(Dependences, CallBitsCopiedOnlyIfTheyArriveUnchanged) {
  for (const char* form : kForms) {
    SCOPED_TRACE(fmt::format("{}, with seed {}", form, kSeed));
    Check(form).copied_bits_arrive();
  }
}

/// "%r1[8:16]" for each dependence of a byte.
std::string describe(const char* statement, int byte) {
  const BuiltKernel kernel(statement);
  const Controls controls =
      read_controls(kernel[0], control_positions(kernel[0]), [](const ir::Operand&) {
        return Control{0, ~u64{0}};
      });
  std::string text;
  for (const Dependence& from : dependences_of(kernel[0], controls, 0, byte)) {
    text += fmt::format("{}[{}:{}]",
                        std::ranges::find(kernel[0].operands, from.slot, &ir::Operand::slot)->name,
                        from.bit, from.bit + from.bits);
  }
  return text;
}

TEST(Dependences, NameNoMoreThanTheBitsThatMatter) {
  EXPECT_EQ(describe("prmt.b32 %r0, %r1, %r2, 0x0851;", 1), "%r2[8:16]");
  EXPECT_EQ(describe("prmt.b32 %r0, %r1, %r2, 0x0851;", 2), "%r1[7:8]");
  EXPECT_EQ(describe("and.b32 %r0, %r1, 0xf0;", 0), "%r1[4:8]");
  EXPECT_EQ(describe("and.b32 %r0, %r1, 0xf0;", 1), "");
  EXPECT_EQ(describe("lop3.b32 %r0, %r1, %r2, 0xff, 0xe4;", 1), "%r2[8:16]");
  EXPECT_EQ(describe("shl.b32 %r0, %r1, 16;", 1), "");
  EXPECT_EQ(describe("cvt.rn.f16x2.f32 %r0, %r1, %r2;", 0), "%r2[0:32]");
  EXPECT_EQ(describe("mul.f16x2 %r0, %r1, %r2;", 3), "%r1[16:32]%r2[16:32]");
}

}  // namespace
}  // namespace tcsim::sim::flow
