// Turns a function object, the step, into an op's handler. A step is called as `step(Warp&,
// LaneMask)` or, if it only computes Op::registers, as `step(const Op&, Warp&, LaneMask)`. A
// step that only computes registers may take a first argument more, which names the vector
// unit that it is compiled for. A vectorised step may also have a fast path, `try_first`, which
// takes those four arguments and returns whether it did the work.
#pragma once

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
template <class Step>
[[gnu::target("avx512f,avx512vl,avx512bw,avx512dq,f16c,fma,bmi2"), gnu::flatten]] void
handle_on_avx512(const Op* op, Warp& warp, LaneMask lanes) {
  run_vectorised<Step, Avx512>(op, warp, lanes);
}

template <class Step>
[[gnu::target("avx2,f16c,fma,bmi2"), gnu::flatten]] void handle_on_avx2(const Op* op, Warp& warp,
                                                                        LaneMask lanes) {
  run_vectorised<Step, Avx2>(op, warp, lanes);
}

/// Few machines need the baseline version, so it is optimised for size, which compiles faster.
template <class Step>
[[gnu::cold, gnu::flatten]] void handle_on_baseline(const Op* op, Warp& warp, LaneMask lanes) {
  run_vectorised<Step>(op, warp, lanes);
}

Handler choose_handler(Handler avx512, Handler avx2, Handler baseline);

template <class Step>
Handler vector_handler() {
  return choose_handler(handle_on_avx512<Step>, handle_on_avx2<Step>, handle_on_baseline<Step>);
}
#else
template <class Step>
Handler vector_handler() {
  return run_vectorised<Step>;
}
#endif

/// Joins the ops into sequences, once the registers have been allocated.
void link_ops(Program& program);

}  // namespace tcsim::sim
