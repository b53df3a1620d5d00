// Turns a function object, the step, into an op's handler. A step is called as `step(Warp&,
// LaneMask)` or, if it only computes Op::registers, as `step(const Op&, Warp&, LaneMask)`. A
// step that only computes registers may take a first argument more, which names the vector
// unit that it is compiled for. A vectorised step may also have a fast path, `try_first`, which
// takes those four arguments and returns whether it did the work.
//
// A result that goes through the register file takes the host about ten cycles to read back. So a
// Chained step, which computes one word from a few others, forwards its result in the host's vector
// registers if the next op is such a step and reads that result.
#pragma once

#include "base/host_vectors.h"
#include "sim/machine/vectorize.h"
#include "sim/machine/warp.h"

namespace tcsim::sim {

struct Portable {
  using Vector [[gnu::vector_size(16), gnu::may_alias]] = u32;
};
struct Avx2 : Portable {
  using Vector [[gnu::vector_size(32), gnu::may_alias]] = u32;
};
struct Avx512 : Avx2 {
  using Vector [[gnu::vector_size(64), gnu::may_alias]] = u32;
};

/// assign_lanes() in the unit's own vectors, so that `values` can stay in the host's registers.
template <class Unit>
TCSIM_INLINED inline void store_lanes(Unit /*unit*/, Lanes& to, const Lanes& values,
                                      LaneMask lanes) {
  if (lanes != kAllLanes) [[unlikely]]
    return assign_lanes(to, values, lanes);
  using Vector = typename Unit::Vector;
#pragma GCC unroll 8
  for (std::size_t i = 0; i < sizeof(Lanes) / sizeof(Vector); ++i)
    reinterpret_cast<Vector*>(to.data())[i] = reinterpret_cast<const Vector*>(values.data())[i];
}

/// A step with no state, whose `compute` gives the result for the first kSources of three sources.
template <class Step>
concept Chained = Step::kIsChained;

template <class Step>
struct StateOf final : OpState {
  explicit StateOf(Step&& moved) : step(std::move(moved)) {}
  Step step;
};

template <class Step, class Unit = Portable>
[[gnu::always_inline]] inline void run_step(const Op* op, Warp& warp, LaneMask lanes) {
  if constexpr (std::is_invocable_v<Step, Warp&, LaneMask>) {
    warp.enter(*op);
    static_cast<const StateOf<Step>&>(*op->state).step(warp, lanes);
  } else if constexpr (std::is_invocable_v<Step, const Op&, Warp&, LaneMask>) {
    static_cast<const StateOf<Step>&>(*op->state).step(*op, warp, lanes);
  } else if constexpr (std::is_empty_v<Step>) {
    Step{}(Unit{}, *op, warp, lanes);
  } else {
    static_cast<const StateOf<Step>&>(*op->state).step(Unit{}, *op, warp, lanes);
  }
  op->next(op + 1, warp, lanes);
}

template <class Step>
[[gnu::noinline]] void handle(const Op* op, Warp& warp, LaneMask lanes) {
  run_step<Step>(op, warp, lanes);
}

template <class Step, class Unit = Portable>
[[gnu::always_inline]] inline void run_vectorised(const Op* op, Warp& warp, LaneMask lanes) {
  if constexpr (requires { &Step::template try_first<Unit>; }) {
    if (!static_cast<const StateOf<Step>&>(*op->state).step.try_first(Unit{}, *op, warp, lanes))
      return handle<Step>(op, warp, lanes);
    op->next(op + 1, warp, lanes);
  } else {
    run_step<Step, Unit>(op, warp, lanes);
  }
}

// Baseline x86-64 lacks 32-bit vector multiplies, variable shifts and FMA. So a step whose loops
// over lanes are hot is compiled for each vector unit, with all that it calls inlined.
#if defined(__x86_64__) && defined(NDEBUG)
#define TCSIM_ON_AVX512 \
  gnu::target("avx512f,avx512vl,avx512bw,avx512dq,f16c,fma,bmi2,pclmul"), gnu::flatten
#define TCSIM_ON_AVX2 gnu::target("avx2,f16c,fma,bmi2,pclmul"), gnu::flatten

template <class Step>
[[TCSIM_ON_AVX512]] void handle_on_avx512(const Op* op, Warp& warp, LaneMask lanes) {
  run_vectorised<Step, Avx512>(op, warp, lanes);
}

template <class Step>
[[TCSIM_ON_AVX2]] void handle_on_avx2(const Op* op, Warp& warp, LaneMask lanes) {
  run_vectorised<Step, Avx2>(op, warp, lanes);
}

/// Runs a Chained step, and returns its result. Source number kForwarded, from 1, is in `vectors`.
template <class Step, class Unit, int kForwarded>
TCSIM_INLINED inline Lanes run_chained(const Op& op, Warp& warp, LaneMask lanes,
                                       const auto&... vectors) {
  Lanes forwarded;
  [[maybe_unused]] auto* part = reinterpret_cast<typename Unit::Vector*>(forwarded.data());
  ((*part++ = vectors), ...);
  const auto source = [&](int i) TCSIM_INLINED {
    return i == kForwarded ? &forwarded : warp.at_offset(op.registers[i]);
  };
  const Lanes result = Step::compute({source(1), source(2), source(3)});
  store_lanes(Unit{}, *warp.at_offset(op.registers[0]), result, lanes);
  return result;
}

using Zmm [[gnu::vector_size(64)]] = u32;
using Ymm [[gnu::vector_size(32)]] = u32;

template <class Step, int kForwarded = 0, class... Vectors>
[[TCSIM_ON_AVX512]] void chain_on_avx512(const Op* op, Warp& warp, LaneMask lanes,
                                         Vectors... vectors) {
  Zmm a, b;  // NOLINT(*-isolate-declaration)
  {
    const Lanes result = run_chained<Step, Avx512, kForwarded>(*op, warp, lanes, vectors...);
    const auto* parts = reinterpret_cast<const Avx512::Vector*>(result.data());
    a = parts[0], b = parts[1];
  }
  if (op->forward == nullptr) return op->next(op + 1, warp, lanes);
  reinterpret_cast<void (*)(const Op*, Warp&, LaneMask, Zmm, Zmm)>(op->forward)(op + 1, warp, lanes,
                                                                                a, b);
}

template <class Step, int kForwarded = 0, class... Vectors>
[[TCSIM_ON_AVX2]] void chain_on_avx2(const Op* op, Warp& warp, LaneMask lanes, Vectors... vectors) {
  Ymm a, b, c, d;  // NOLINT(*-isolate-declaration)
  {
    const Lanes result = run_chained<Step, Avx2, kForwarded>(*op, warp, lanes, vectors...);
    const auto* parts = reinterpret_cast<const Avx2::Vector*>(result.data());
    a = parts[0], b = parts[1], c = parts[2], d = parts[3];
  }
  if (op->forward == nullptr) return op->next(op + 1, warp, lanes);
  reinterpret_cast<void (*)(const Op*, Warp&, LaneMask, Ymm, Ymm, Ymm, Ymm)>(op->forward)(
      op + 1, warp, lanes, a, b, c, d);
}

/// Few machines need the baseline version, so it is optimised for size, which compiles faster.
template <class Step>
[[gnu::cold, gnu::flatten]] void handle_on_baseline(const Op* op, Warp& warp, LaneMask lanes) {
  run_vectorised<Step>(op, warp, lanes);
}

template <class Step>
Handler vector_handler() {
  if constexpr (Chained<Step>) {
    return version_for_host(std::array<Handler, 4>{handle_on_baseline<Step>, nullptr,
                                                   chain_on_avx2<Step>, chain_on_avx512<Step>});
  } else {
    return version_for_host(std::array<Handler, 4>{handle_on_baseline<Step>, nullptr,
                                                   handle_on_avx2<Step>, handle_on_avx512<Step>});
  }
}

template <class Step>
const ForwardedHandlers* forwarded_handlers() {
  if constexpr (Chained<Step>) {
    return []<int... kSource>(std::integer_sequence<int, kSource...>)->const ForwardedHandlers* {
      using Any = ForwardedHandlers::value_type;
      static const ForwardedHandlers avx2{
          nullptr, reinterpret_cast<Any>(&chain_on_avx2<Step, kSource + 1, Ymm, Ymm, Ymm, Ymm>)...};
      static const ForwardedHandlers avx512{
          nullptr, reinterpret_cast<Any>(&chain_on_avx512<Step, kSource + 1, Zmm, Zmm>)...};
      return host_vectors == HostVectors::avx512 ? &avx512
             : host_vectors == HostVectors::avx2 ? &avx2
                                                 : nullptr;
    }
    (std::make_integer_sequence<int, Step::kSources>{});
  } else {
    return nullptr;
  }
}
#else
template <class Step>
Handler vector_handler() {
  return run_vectorised<Step>;
}

template <class Step>
const ForwardedHandlers* forwarded_handlers() {
  return nullptr;
}
#endif

/// Joins the ops into sequences, once the registers have been allocated.
void link_ops(Program& program);

}  // namespace tcsim::sim
