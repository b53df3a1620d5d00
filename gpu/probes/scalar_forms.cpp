#include "gpu/probes/scalar_forms.h"

namespace tcsim::gpu {
namespace {

/// A row that expands to several forms. In `code`, `<x,y>` stands for each of x and y. $T and $S
/// stand for each type listed in `t` and `s`, and $W for the type twice as wide as $T. Code with no
/// operands is given %d and the inputs, in order.
struct Pattern {
  ref::Availability targets;
  std::string_view code;
  std::string_view signature;
  std::string_view t{};
  std::string_view s{};
  std::string_view version{};
};

constexpr std::string_view kInts = "u16 u32 u64 s16 s32 s64";
constexpr std::string_view kAllInts = "u8 u16 u32 u64 s8 s16 s32 s64";
constexpr std::string_view kLongInts = "u32 u64 s32 s64";
constexpr std::string_view kBits = "b16 b32 b64";
constexpr std::string_view kHalves = "f16 f16x2";
constexpr std::string_view kBfloats = "bf16 bf16x2";
constexpr std::string_view kNarrowPairs = "e4m3x2 e5m2x2 e2m3x2 e3m2x2 e2m1x2";
constexpr std::string_view kQuadruples = "e4m3x4 e5m2x4 e2m3x4 e3m2x4 e2m1x4 e2m1p4x4 ue8m0x4";
constexpr ref::Availability kPackedBytes{107, 121, "af", {110}};
constexpr std::string_view kUnary = "$T $T";
constexpr std::string_view kBinary = "$T $T $T";
constexpr std::string_view kTernary = "$T $T $T $T";

// clang-format off
std::vector<Pattern> integer_patterns() {
  return {
      {{70}, "<add,sub,min,max,div,rem,mul.lo,mul.hi>.$T", kBinary, kInts},
      {{70}, "<add,sub>.sat.$T", kBinary, "s32"},
      {{90}, "<add,min,max>.$T", kBinary, "u16x2 s16x2"},
      {{90}, "<min,max>.relu.$T", kBinary, "s32 s16x2"},
      {kPackedBytes, "<add,sub,add.sat,sub.sat,min,max>.$T", kBinary, "u8x4 s8x4", "", "9.2"},
      {kPackedBytes, "<min,max>.relu.$T", kBinary, "s8x4", "", "9.2"},
      {kPackedBytes, "add.sat.$T", kBinary, "u16x2 s16x2 u32", "", "9.2"},
      {kPackedBytes, "neg.$T", kUnary, "s8x4", "", "9.2"},
      {{100}, "clmad.<lo,hi>.$T", kTernary, "u64", "", "9.3"},
      {{70}, "<neg,abs>.$T", kUnary, "s16 s32 s64"},
      {{70}, "<mad.lo,mad.hi,sad>.$T", kTernary, kInts},
      {{70}, "<mad,mad24>.hi.sat.$T", kTernary, "s32"},
      {{70}, "mul.wide.$T", "$W $T $T", "u16 u32 s16 s32"},
      {{70}, "mad.wide.$T", "$W $T $T $W", "u16 u32 s16 s32"},
      {{70}, "mul24.<lo,hi>.$T", kBinary, "u32 s32"},
      {{70}, "mad24.<lo,hi>.$T", kTernary, "u32 s32"},
      {{70}, "<dp4a,dp2a.lo,dp2a.hi>.$T.$S", "b32 b32 b32 b32", "u32 s32", "u32 s32"},
      {{70}, "<add,sub>.cc.$T %d, %a, %b; <addc,subc>.cc.$T %d, %d, %c; <addc,subc>.$T %d, %d, %e;", "$T $T $T $T $T", kLongInts},
      {{70}, "mad.<lo,hi>.cc.$T %d, %a, %b, %c; madc.<lo,hi>.cc.$T %d, %a, %e, %d; madc.<lo,hi>.$T %d, %c, %e, %d;", "$T $T $T $T $T", kLongInts},
      {{70}, "<and,or,xor>.$T", kBinary, "pred b16 b32 b64"},
      {{70}, "not.$T", kUnary, "pred b16 b32 b64"},
      {{70}, "cnot.$T", kUnary, kBits},
      {{70}, "lop3.b32 %d, %a, %b, %c, <0x96,0xe8,0x1b,0xca>;", kTernary, "b32"},
      {{70}, "lop3.<and,or>.b32 _|%d, %a, %b, %c, 0x80, %e;", "pred b32 b32 b32 pred"},
      {{70}, "shl.$T", "$T $T u32", kBits},
      {{70}, "shr.$T", "$T $T u32", kInts},
      {{70}, "shf.<l,r>.<clamp,wrap>.$T", kTernary, "b32"},
      {{70}, "bfe.$T", "$T $T u32 u32", kLongInts},
      {{70}, "bfi.$T", "$T $T $T u32 u32", "b32 b64"},
      {{70}, "szext.<clamp,wrap>.$T", kBinary, "u32 s32"},
      {{70}, "bmsk.<clamp,wrap>.$T", kBinary, "b32"},
      {{70}, "<popc,clz>.$T", "u32 $T", "b32 b64"},
      {{70}, "bfind<,.shiftamt>.$T", "u32 $T", kLongInts},
      {{70}, "brev.$T", kUnary, "b32 b64"},
      {{70}, "and.b32 %b, %b, 31; rem.s32 %c, %c, 33; fns.b32 %d, %a, %b, %c;", kTernary, "b32"},
      {{70}, "prmt.$T<,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16>", kTernary, "b32"},
      {{70}, "v<add,sub,avrg,absdiff,min,max><2,4>.$T.$T.$S<,.sat,.add>", "b32 b32 b32 b32", "u32 s32", "u32 s32"},
      {{70}, "vset<2,4>.$T.$T.<eq,ne,lt,le,gt,ge><,.add>", kTernary, "u32 s32"},
  };
}

std::vector<Pattern> float_patterns() {
  return {
      {{70}, "<add,sub,mul><,.rn,.rz,.rm,.rp><,.ftz><,.sat>.$T", kBinary, "f32"},
      {{70}, "<add,sub,mul,div><.rn,.rz,.rm,.rp>.$T", kBinary, "f64"},
      {{70}, "<fma,mad><.rn,.rz,.rm,.rp><,.ftz><,.sat>.$T", kTernary, "f32"},
      {{70}, "fma<.rn,.rz,.rm,.rp>.$T", kTernary, "f64"},
      {{70}, "div<.rn,.rz,.rm,.rp><,.ftz>.$T", kBinary, "f32"},
      {{70}, "<rcp,sqrt><.rn,.rz,.rm,.rp><,.ftz>.$T", kUnary, "f32"},
      {{70}, "<rcp,sqrt><.rn,.rz,.rm,.rp>.$T", kUnary, "f64"},
      {{70}, "<neg,abs><,.ftz>.$T", kUnary, "f32 f16 f16x2"},
      {{70}, "<neg,abs>.$T", kUnary, "f64"},
      {{80}, "<neg,abs>.$T", kUnary, kBfloats},
      {{70}, "<min,max><,.ftz>.$T", kBinary, "f32"},
      {{70}, "<min,max>.$T", kBinary, "f64"},
      {{80}, "<min,max><,.ftz>.NaN.$T", kBinary, "f32"},
      {{80}, "<min,max><,.ftz><,.NaN>.$T", kBinary, kHalves},
      {{80}, "<min,max><,.NaN>.$T", kBinary, kBfloats},
      {{86}, "<min,max><,.ftz><,.NaN>.xorsign.abs.$T", kBinary, "f32 f16 f16x2"},
      {{86}, "<min,max><,.NaN>.xorsign.abs.$T", kBinary, kBfloats},
      {{70}, "copysign.$T", kBinary, "f32 f64"},
      {{70}, "testp.<finite,infinite,number,notanumber,normal,subnormal>.$T", "pred $T", "f32 f64"},
      {{70}, "<add,sub,mul><,.ftz><,.sat>.$T", kBinary, kHalves},
      {{90}, "<add,sub,mul>.$T", kBinary, kBfloats},
      {{70}, "fma.rn<,.ftz><,.sat>.$T", kTernary, kHalves},
      {{80}, "fma.rn<,.ftz>.relu.$T", kTernary, kHalves},
      {{80}, "fma.rn<,.relu>.$T", kTernary, kBfloats},
      {{90}, "and.b32 %x, %t, 7; setp.eq.u32 %p, %x, 0; @%p mov.b32 %a, 0x7ff7fff7; setp.eq.u32 %p, %x, 1; @%p mov.b32 %b, 0xfff77ff7; setp.eq.u32 %p, %x, 2; @%p mov.b32 %c, 0x7ff7fff7; fma.rn.oob<,.relu>.$T %d, %a, %b, %c;", kTernary, "f16x2 bf16x2"},
      {{90}, "fma.rn.oob<,.relu>.$T", kTernary, "f16 bf16"},
      {{100}, "<min,max><,.ftz><,.NaN><,.abs>.$T", kTernary, "f32"},
      {{100}, "<add,sub,mul><.rn,.rz,.rm,.rp><,.ftz>.$T", kBinary, "f32x2"},
      {{100}, "fma<.rn,.rz,.rm,.rp><,.ftz>.$T", kTernary, "f32x2"},
      {{100}, "<add,sub><.rn,.rz,.rm,.rp><,.sat>.f32.$T", "f32 $T f32", "f16 bf16"},
      {{100}, "fma<.rn,.rz,.rm,.rp><,.sat>.f32.$T", "f32 $T $T f32", "f16 bf16"},
      {ref::kRubin, "<add,sub><.rn,.rz,.rm,.rp>.f32x2.$T.f32x2", "f32x2 $T f32x2", "f16x2 bf16x2"},
      {ref::kRubin, "fma<.rn,.rz,.rm,.rp>.f32x2.$T.f32x2.f32x2", "f32x2 $T f32x2 f32x2", "f16x2 bf16x2"},
      {ref::kRubin, "<add,sub,mul>.rz.ftz.$T.f32x2.f32x2", "$T f32x2 f32x2", "f16x2"},
      {ref::kRubin, "<add,sub,mul>.rz.$T.f32x2.f32x2", "$T f32x2 f32x2", "bf16x2"},
      {ref::kRubin, "mul.$T.$T.$S", "$T $T $S", "f16x2", "bf16x2"},
      {ref::kRubin, "mul.$T.$T.$S", "$T $T $S", "bf16x2", "f16x2"},
      {{100, 103, "a"}, "<add,sub><,.satfinite>.$T.$S", "$T $S $T", "e4m3x4 e5m2x4", kQuadruples, "9.4"},
      {{100, 103, "a"}, "mul<,.satfinite>.$T.$S.e4m3x4", "$T $S e4m3x4", "e4m3x4 e5m2x4", kQuadruples, "9.4"},
      {{100, 103, "a"}, "fma<,.satfinite>.$T.$S.ue8m0x4", "$T $S ue8m0x4 $T", "e4m3x4 e5m2x4", kQuadruples, "9.4"},
  };
}

std::vector<Pattern> approximate_patterns() {
  return {
      {{70}, "<rcp,rsqrt,sqrt,lg2,ex2,sin,cos>.approx<,.ftz>.$T", kUnary, "f32"},
      {{100}, "<sin,cos>.approx.ftz.2pi.$T", kUnary, "f32", "", "9.5"},
      {{70}, "div.<approx,full><,.ftz>.$T", kBinary, "f32"},
      {{70}, "<rcp,rsqrt>.approx.ftz.$T", kUnary, "f64"},
      {{70}, "rsqrt.approx.$T", kUnary, "f64"},
      {{75}, "tanh.approx.$T", kUnary, "f32 f16 f16x2"},
      {{75}, "ex2.approx.$T", kUnary, kHalves},
      {{90}, "<tanh.approx,ex2.approx.ftz>.$T", kUnary, kBfloats},
      {{70}, "div.<approx,full>.f32 %d, %a, <0f40400000,0f7F000001,0f00000123>;", kUnary, "f32"},
  };
}

/// Pairs of instructions that ptxas may or may not fuse into an fma.
std::vector<Pattern> fusion_patterns() {
  return {
      {{70}, "mul.$T %a, %a, %b; <add,sub>.$T %d, %a, <%c,%a>;", kTernary, "f16x2 f32"},
      {{70}, "mul.$T %a, %a, %b; <add,sub>.$T %d, %c, %a;", kTernary, "f16x2 f32"},
      {{70}, "mul<.rn,.ftz,.sat>.$T %a, %a, %b; add<,.rn,.ftz,.sat>.$T %d, %a, %c;", kTernary, "f32"},
      {{70}, "mul.$T %a, %a, %b; add<.rn,.ftz,.sat>.$T %d, %a, %c;", kTernary, "f32"},
      {{70}, "mul.$T %a, %a, %b; <neg,abs>.$T %b, %a; sub.$T %d, %b, %c;", kTernary, "f32"},
      {{70}, "mul.$T %a, %a, %b; mul.$T %c, %c, %e; <add,sub>.$T %d, %a, %c;", "$T $T $T $T $T", "f32"},
      {{70}, "mul.$T %a, %a, %b; add.$T %d, %a, %c; <add,max>.$T %d, %a, %d;", kTernary, "f32"},
      {{70}, "div.<approx,full><,.ftz>.$T %a, %a, %b; add.$T %d, %a, %c;", kTernary, "f32"},
      {{90}, "mul.$T %a, %a, %b; sub.$T %d, %c, %a;", kTernary, kBfloats},
  };
}

std::vector<Pattern> comparison_patterns() {
  return {
      {{70}, "setp.<eq,ne,lt,le,gt,ge>.$T", "pred $T $T", kInts},
      {{70}, "setp.<lo,ls,hi,hs>.$T", "pred $T $T", "u16 u32 u64"},
      {{70}, "setp.<eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan>.$T", "pred $T $T", "f16 f32 f64"},
      {{90}, "setp.<eq,ne,lt,geu,nan>.$T", "pred $T $T", "bf16"},
      {{70}, "setp.<eq,lt,gtu>.ftz.$T", "pred $T $T", "f16 f32"},
      {{70}, "setp.lt.<and,or,xor>.$T <%d|%p,%p|%d>, %a, %b, <,!>%c;", "pred $T $T pred", "s32 f32 f16x2"},
      {{70}, "set.<eq,lt,ge>.$T.$S", "$T $S $S", "u32 s32 f32 f16", "u16 s32 u64 f32 f64"},
      {{70}, "set.<lt,neu>.xor<,.ftz>.$T.f16", "$T f16 f16 pred", "u16 s32 f16"},
      {{70}, "set.<lt,neu><,.ftz>.$T.f16x2", "$T f16x2 f16x2", "u32 f16x2"},
      {{90}, "set.<lt,neu>.$T.bf16x2", "$T bf16x2 bf16x2", "u32 bf16x2"},
      {ref::kRubin, "set.<eq,ne,lt,le,gt,ge>.$T", kBinary, "u8x4 s8x4 u16x2 s16x2"},
      {{70}, "selp.$T", "$T $T $T pred", "b16 b32 b64 f32 f64"},
      {{70}, "slct.$T.$S", "$T $T $T $S", "b16 b32 b64", "s32 f32"},
      {{70}, "slct.ftz.b32.f32", "b32 b32 b32 f32"},
  };
}

std::vector<Pattern> conversion_patterns() {
  return {
      {{70}, "cvt.$T.$S", "$T $S", kAllInts, kAllInts},
      {{70}, "cvt.sat.$T.$S", "$T $S", "u8 s8 u16 s16", kLongInts},
      {{70}, "cvt.sat.$T.$S", "$T $S", "u32 s32", "u64 s64"},
      {{70}, "cvt.sat.$T.$S", "$T $S", "u32 u64", "s8 s16 s32"},
      {{70}, "cvt.sat.$T.$S", "$T $S", "s64", "u64"},
      {{70}, "cvt.<rn,rz,rm,rp>.$T.$S", "$T $S", "f16 f32 f64", kAllInts},
      {{90}, "cvt.<rn,rz,rm,rp>.$T.$S", "$T $S", "bf16", kInts},
      {{70}, "cvt.rn.sat.$T.$S", "$T $S", "f16 f32 f64", "s32"},
      {{70}, "cvt.<rni,rzi,rmi,rpi>.$T.$S", "$T $S", kAllInts, "f16 f32 f64"},
      {{90}, "cvt.<rni,rzi,rmi,rpi>.$T.$S", "$T $S", kInts, "bf16"},
      {{70}, "cvt.<rni,rzi,rmi,rpi>.ftz.$T.f32", "$T f32", kLongInts},
      {{70}, "cvt<,.rni,.rzi,.rmi,.rpi><,.ftz><,.sat>.$T.$T", kUnary, "f32"},
      {{70}, "cvt<,.rni,.rzi,.rmi,.rpi><,.sat>.$T.$T", kUnary, "f16 f64"},
      {{90}, "cvt<.rni,.rzi,.rmi,.rpi>.$T.$T", kUnary, "bf16"},
      {{70}, "cvt.<rn,rz,rm,rp><,.ftz><,.sat>.f16.f32", "f16 f32"},
      {{70}, "cvt.<rn,rz,rm,rp><,.ftz><,.sat>.f32.f64", "f32 f64"},
      {{70}, "cvt.<rn,rz,rm,rp><,.sat>.f16.f64", "f16 f64"},
      {{70}, "cvt<,.ftz><,.sat>.f32.f16", "f32 f16"},
      {{70}, "cvt<,.ftz><,.sat>.f64.f32", "f64 f32"},
      {{70}, "cvt<,.sat>.f64.f16", "f64 f16"},
      {{80}, "cvt.f32.bf16", "f32 bf16"},
      {{90}, "cvt.ftz.f32.bf16", "f32 bf16"},
      {{90}, "cvt.f64.bf16", "f64 bf16"},
      {{90}, "cvt.<rn,rz,rm,rp>.bf16.$T", "bf16 $T", "f16 f64"},
      {{90}, "cvt<,.rn,.rz,.rm,.rp>.f16.bf16", "f16 bf16"},
      {{90}, "cvt.bf16.f16", "bf16 f16"},
      {{90}, "cvt.<rm,rp>.bf16.f32", "bf16 f32"},
      {{80}, "cvt.<rn,rz><,.relu><,.satfinite>.bf16.f32", "bf16 f32"},
      {{80}, "cvt.<rn,rz><.relu,.satfinite,.relu.satfinite>.f16.f32", "f16 f32"},
      {{80}, "cvt.<rn,rz><,.relu><,.satfinite>.$T.f32", "$T f32 f32", "f16x2 bf16x2"},
      {{80}, "cvt.rna<,.satfinite>.tf32.f32", "b32 f32"},
      {{90}, "cvt.<rn,rz><,.relu>.tf32.f32", "b32 f32"},
      {{89}, "cvt.rn.satfinite<,.relu>.$T.f32", "$T f32 f32", "e4m3x2 e5m2x2"},
      {{89}, "cvt.rn.satfinite<,.relu>.$T.f16x2", "$T f16x2", "e4m3x2 e5m2x2"},
      {{89}, "cvt.rn<,.relu>.f16x2.$T", "f16x2 $T", "e4m3x2 e5m2x2"},
      {{75}, "cvt.pack.sat.<u16,s16>.s32", "u32 s32 s32"},
      {{75}, "cvt.pack.sat.<u8,s8,u4,s4,u2,s2>.s32.b32", "u32 s32 s32 b32"},
      {ref::kBlackwell, "cvt.<rn,rz>.satfinite<,.relu>.tf32.f32", "b32 f32"},
      {ref::kBlackwell, "cvt.rn.satfinite<,.relu>.$T.f32", "$T f32 f32", "e2m3x2 e3m2x2 e2m1x2"},
      {ref::kBlackwell, "cvt.rn<,.relu>.f16x2.$T", "f16x2 $T", "e2m3x2 e3m2x2 e2m1x2"},
      {ref::kBlackwell, "cvt.<rz,rp><,.satfinite>.ue8m0x2.f32", "ue8m0x2 f32 f32"},
      {ref::kBlackwell, "cvt.<rz,rp><,.satfinite>.ue8m0x2.bf16x2", "ue8m0x2 bf16x2"},
      {ref::kBlackwell, "cvt.rn.bf16x2.ue8m0x2", "bf16x2 ue8m0x2"},
      {{100, 107, "a"}, "cvt.rs<,.relu><,.satfinite>.$T.f32", "$T f32 f32 b32", "bf16x2"},
      {{100, 107, "a"}, "and.b32 %c, %c, 0x1fff1fff; cvt.rs<,.relu><,.satfinite>.$T.f32 %d, %a, %b, %c;", "$T f32 f32 b32", "f16x2"},
      {{100, 107, "a"}, "cvt.rs<,.relu>.satfinite.$T.f32 %d, {%a, %b, %c, %a}, %e;", "$T f32 f32 f32 b32", "e4m3x4 e5m2x4 e2m3x4 e3m2x4 e2m1x4"},
      {ref::kBlackwell, "cvt.rn.satfinite<,.relu>.$T.bf16x2", "$T bf16x2", "e4m3x2 e5m2x2", "", "9.1"},
      {ref::kBlackwell, "cvt.rn.satfinite<,.relu>.$T.$S", "$T $S", "e2m3x2 e3m2x2 e2m1x2", "f16x2 bf16x2", "9.1"},
      {{100, 121, "a"}, "cvt.rn.satfinite<,.relu>.s2f6x2.f32", "s2f6x2 f32 f32", "", "", "9.1"},
      {{100, 121, "a"}, "cvt.rn.satfinite<,.relu>.scaled::n2::ue8m0.s2f6x2.f32", "s2f6x2 f32 f32 ue8m0x2", "", "", "9.1"},
      {{100, 121, "a"}, "cvt.rn.satfinite<,.relu>.scaled::n2::ue8m0.s2f6x2.bf16x2", "s2f6x2 bf16x2 ue8m0x2", "", "", "9.1"},
      {{100, 121, "a"}, "cvt.rn<,.satfinite><,.relu>.scaled::n2::ue8m0.bf16x2.s2f6x2", "bf16x2 s2f6x2 ue8m0x2", "", "", "9.1"},
      {ref::kBlackwell, "cvt.rn<,.satfinite><,.relu>.bf16x2.$T", "bf16x2 $T", "e4m3x2 e5m2x2 e2m3x2 e3m2x2 e2m1x2", "", "9.2"},
      {ref::kBlackwell, "cvt.rn<,.satfinite><,.relu>.scaled::n2::ue8m0.bf16x2.$T", "bf16x2 $T ue8m0x2", "e4m3x2 e5m2x2 e2m3x2 e3m2x2 e2m1x2", "", "9.2"},
      {ref::kRubin, "cvt.<rn,rz>.pzo.$T.f32", "$T f32", "f16 bf16 tf32"},
      {ref::kRubin, "cvt.<rn,rz>.pzo.$T.f32", "$T f32 f32", "f16x2 bf16x2"},
      {ref::kRubin, "cvt.<rz,rz.relu,rz.pzo,rn.pzo>.satfinite.$T.f32", "$T f32 f32", kNarrowPairs},
      {ref::kRubin, "cvt.<rz,rn.pzo>.satfinite.$T.$S", "$T $S", kNarrowPairs, "f16x2 bf16x2"},
      {ref::kRubin, "cvt.<rn,rz>.satfinite.scaled::n1::ue8m0.$T.f32", "$T f32 f32 ue8m0", kNarrowPairs},
      {ref::kRubin, "cvt.<rn,rz>.satfinite.scaled::n1::ue8m0.$T.$S", "$T $S ue8m0", kNarrowPairs, "f16x2 bf16x2"},
      {ref::kRubin, "cvt.<rn,rz,rp><,.satfinite>.$T.f32", "$T f32 f32", "ue5m3x2"},
      {ref::kRubin, "cvt.<rn,rz,rp><,.satfinite>.$T.$S", "$T $S", "ue5m3x2", "f16x2 bf16x2"},
      {ref::kRubin, "cvt.<rn,rz><,.satfinite>.scaled::n1::ue8m0.$T.f32", "$T f32 f32 ue8m0", "ue5m3x2"},
      {ref::kRubin, "cvt.rn.$T.ue5m3x2", "$T ue5m3x2", "f16x2 bf16x2"},
      {ref::kRubin, "cvt.rn<,.satfinite>.scaled::n2::ue8m0.bf16x2.$T", "bf16x2 $T ue8m0x2", "ue5m3x2"},
      {ref::kRubinOnly, "cvt.rz.satfinite<,.relu>.$T.f32", "$T f32 f32", "s2f6x2"},
  };
}

std::vector<Pattern> exchange_patterns() {
  return {
      {{70}, "shfl.sync.<up,down,bfly,idx>.b32 %d|%p, %a, %b, %c, -1; @%p not.b32 %d, %d;", kTernary, "b32"},
      {{70}, "vote.sync.ballot.b32 %d, <,!>%a, -1;", "b32 pred"},
      {{70}, "or.pred %p, %a, %b; and.b32 %x, %t, 28; shl.b32 %x, 15, %x; vote.sync.<all,any,uni>.pred %d, <,!>%p, %x;", "pred pred pred"},
      {{70}, "match.any.sync.$T %d, %a, -1;", "b32 $T", "b32 b64"},
      {{70}, "and.b32 %a, %a, 1; and.b32 %x, %t, 30; shl.b32 %x, 3, %x; match.all.sync.b32 %d|%p, %a, %x; @%p not.b32 %d, %d;", kUnary, "b32"},
      {{80}, "redux.sync.<add,min,max>.$T %d, %a, -1;", kUnary, "u32 s32"},
      {{80}, "and.b32 %x, %t, 28; shl.b32 %x, 15, %x; redux.sync.<and,or,xor>.$T %d, %a, %x;", kUnary, "b32"},
      {{90}, "elect.sync %d|%p, -1; @%p not.b32 %d, %d;", kUnary, "b32"},
      {{70}, "bar.red.popc.u32 %d, 0, <,!>%a;", "u32 pred"},
      {{70}, "st.global.$T [%g], %a; atom.global.<add,min,max>.$T %d, [%g], %b;", kBinary, "u32 s32 u64"},
      {{70}, "st.global.$T [%g], %a; atom.global.<inc,dec>.$T %d, [%g], %b;", kBinary, "u32"},
      {{70}, "st.global.$T [%g], %a; atom.global.<and,or,xor,exch>.$T %d, [%g], %b;", kBinary, "b32 b64"},
      {{70}, "st.global.$T [%g], %a; atom.global.cas.$T %d, [%g], %b, %c;", kTernary, kBits},
      {{70}, "st.global.$T [%g], %a; atom<,.global>.add.$T %d, [%g], %b;", kBinary, "f32 f64"},
      {{70}, "st.shared.$T [%s], %a; red.shared.add.$T [%s], %b; ld.shared.$T %d, [%s];", kBinary, "f32 f64"},
      {{70}, "st.global.b16 [%g], %a; atom.global.add.noftz.$T %d, [%g], %b;", kBinary, "f16"},
      {{70}, "st.global.b32 [%g], %a; atom.global.add.noftz.$T %d, [%g], %b;", kBinary, "f16x2"},
      {{90}, "st.global.b32 [%g], %a; atom.global.add.noftz.$T %d, [%g], %b;", kBinary, "bf16x2"},
      {{90}, "st.global.v2.b32 [%g], {%a, %b}; red.global.<add,min,max>.noftz.v2.$T [%g], {%c, %e}; mov.b32 %d, 0;", "$T $T $T $T $T", "f16x2 bf16x2"},
      {{90}, "st.global.v2.b32 [%g], {%a, %b}; red.global.add.v2.$T [%g], {%c, %e}; mov.b32 %d, 0;", "$T $T $T $T $T", "f32"},
      {{100}, "st.global.$T [%g], %a; atom.global.add.noftz.$T %d, [%g], %b;", kBinary, "f32", "", "9.4"},
      {{100}, "mbarrier.init.layout::<v0,v1>.shared.b64 [%s], 1; mbarrier.check_layout.layout::<v0,v1>.shared::cta.b64 %d, [%s];", "pred b32", "", "", "9.4"},
      {{100}, "st.async.release.<gpu,sys>.global.$T [%g], %a; mov.$T %d, 0;", kUnary, "b32 b64"},
      {{100}, "st.global.$T [%g], %a; fence.sc.gpu; red.async.release.gpu.global.add.$T [%g], %b; mov.$T %d, 0;", kBinary, "u32 s32 u64"},
      {{70}, "st.shared.b64 [%s], %a; ld.shared.<u8,s8,u16,s16,u32,s32> %d, [%s+4];", kUnary, "b64"},
  };
}
// clang-format on

std::string substitute(std::string text, std::string_view t, std::string_view s) {
  const std::string wide =
      t.size() == 3 ? fmt::format("{}{}", t[0], t.ends_with("16") ? 32 : 64) : "";
  for (std::size_t at = text.find('$'); at != std::string::npos; at = text.find('$', at)) {
    text.replace(at, 2, text[at + 1] == 'T' ? t : text[at + 1] == 'S' ? s : wide);
  }
  return text;
}

void expand(const ScalarForm& form, std::vector<ScalarForm>& forms) {
  const std::string& code = form.code;
  const std::size_t open = code.find('<');
  if (open == std::string::npos) return forms.push_back(form);
  const std::size_t close = code.find('>', open);
  for (const std::string_view choice :
       split(std::string_view(code).substr(open + 1, close - open - 1), ',')) {
    expand({std::string(code).replace(open, close + 1 - open, choice), form.types, form.version},
           forms);
  }
}

}  // namespace

std::vector<ScalarForm> scalar_forms(ref::Target target) {
  std::vector<ScalarForm> forms;
  for (const auto patterns :
       {integer_patterns, float_patterns, comparison_patterns, conversion_patterns,
        exchange_patterns, approximate_patterns, fusion_patterns}) {
    for (const Pattern& pattern : patterns()) {
      if (!pattern.targets.includes(target)) continue;
      for (const std::string_view t : split(pattern.t, ' ')) {
        for (const std::string_view s : split(pattern.s, ' ')) {
          const std::string signature = substitute(std::string(pattern.signature), t, s);
          const std::vector<std::string_view> types = split(signature, ' ');
          expand({substitute(std::string(pattern.code), t, s),
                  {types.begin(), types.end()},
                  pattern.version},
                 forms);
        }
      }
    }
  }
  return forms;
}

}  // namespace tcsim::gpu
