// The program's own instruction that a signal has interrupted. All but describe_code() are safe in
// a signal handler.
#pragma once

#include <link.h>
#include <ucontext.h>

#include <cerrno>
#include <string>
#include <utility>

#include "base/base.h"

namespace tcsim::cuda {

/// The loaded file that holds some code. Unlike dladdr, this takes no lock.
inline const link_map& file_of(u64 code) {
  const link_map* best = _r_debug.r_map;
  for (const link_map* file = best; file != nullptr; file = file->l_next) {
    if (file->l_addr <= code && file->l_addr > best->l_addr) best = file;
  }
  return *best;
}

inline std::string describe_code(u64 code) {
  const link_map& file = file_of(code);
  return fmt::format("{}+{:#x}", *file.l_name == '\0' ? program_invocation_name : file.l_name,
                     code - file.l_addr);
}

#ifdef __x86_64__
constexpr bool kCanStep = true;
inline u64 code_of(const ucontext_t& context) { return context.uc_mcontext.gregs[REG_RIP]; }
inline bool is_write(const ucontext_t& context) {
  return (context.uc_mcontext.gregs[REG_ERR] & 2) != 0;
}
/// Sets the trap flag, and returns what it was.
inline bool exchange_stepping(ucontext_t& context, bool steps) {
  constexpr greg_t kTrapFlag = 0x100;
  greg_t& flags = context.uc_mcontext.gregs[REG_EFL];
  return (std::exchange(flags, steps ? flags | kTrapFlag : flags & ~kTrapFlag) & kTrapFlag) != 0;
}
#else
constexpr bool kCanStep = false;
inline u64 code_of(const ucontext_t&) { return 0; }
inline bool is_write(const ucontext_t&) { return false; }
inline bool exchange_stepping(ucontext_t&, bool) { return false; }
#endif

}  // namespace tcsim::cuda
