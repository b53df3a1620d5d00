// Wrappers around functions of the C library, which tell the stand-in what host_hooks.h lists. Each
// takes its arguments as words, and is declared under another name so as not to clash with libc's.
#include <dlfcn.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <bit>
#include <string_view>

#include "apps/cuda/host_hooks.h"

using tcsim::cuda::HostHooks;
using tcsim::cuda::SystemCall;

extern "C" {
std::atomic<const HostHooks*> tcsim_host_hooks;
}

namespace {

using Words = std::array<long, 7>;
using Function = decltype(SystemCall::function);

/// A function of the C library, found on first use. A guarded static could call these wrappers.
struct Original {
  const char* name;
  std::atomic<Function> found{};

  Function get() {
    // Before glibc 2.36, dlsym gives the oldest version, which for these takes another struct.
    if (found == nullptr && std::string_view(name).starts_with("pthread_cond_"))
      found = reinterpret_cast<Function>(dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2"));
    if (found == nullptr) found = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
    return found;
  }
  long operator()(const Words& words) { return SystemCall{{}, false, 0, get(), words.data()}(); }
};

long release(Original& original, const Words& words) {
  if (const HostHooks* hooks = tcsim_host_hooks) hooks->on_release();
  return original(words);
}

long join(Original& original, const Words& words) {
  const long result = original(words);
  if (const HostHooks* hooks = tcsim_host_hooks) hooks->on_join();
  return result;
}

long transfer(Original& original, const Words& words, std::span<const iovec> buffers, bool writes,
              long result_unit = 1) {
  const SystemCall call{buffers, writes, static_cast<std::size_t>(result_unit), original.get(),
                        words.data()};
  const HostHooks* hooks = tcsim_host_hooks;
  return hooks != nullptr ? hooks->around_system_call(call) : call();
}

std::array<iovec, 1> buffer(long start, long bytes) {
  return {{{std::bit_cast<void*>(start), static_cast<std::size_t>(bytes)}}};
}

std::span<const iovec> vectors(long first, long count) {
  const bool is_valid = first != 0 && static_cast<int>(count) > 0;
  return {std::bit_cast<const iovec*>(first), is_valid ? static_cast<unsigned>(count) : 0};
}

std::span<const iovec> message(long header) {
  const auto* parts = std::bit_cast<const msghdr*>(header);
  return parts != nullptr ? std::span(parts->msg_iov, parts->msg_iovlen) : std::span<iovec>();
}

/// For a call in which any argument may be a pointer.
long pass_pointers(Original& original, const Words& words) {
  std::array<iovec, std::tuple_size_v<Words>> buffers{};
  for (std::size_t i = 0; i < words.size(); ++i) buffers.at(i) = buffer(words.at(i), 1)[0];
  return transfer(original, words, buffers, false, 0);
}

/// A fault with its signal blocked would kill the process, so these two are never blocked.
long set_mask(Original& original, Words words) {
  if (words[1] == 0 || static_cast<int>(words[0]) == SIG_UNBLOCK) return original(words);
  sigset_t signals = *std::bit_cast<const sigset_t*>(words[1]);
  for (const int signal : {SIGSEGV, SIGTRAP}) sigdelset(&signals, signal);
  words[1] = std::bit_cast<long>(&signals);
  return original(words);
}

bool is_handler_taken(long signal, const struct sigaction* action, struct sigaction* old) {
  const HostHooks* hooks = tcsim_host_hooks;
  return hooks != nullptr && hooks->on_sigaction(static_cast<int>(signal), action, old);
}

long set_action(Original& original, const Words& words) {
  return is_handler_taken(words[0], std::bit_cast<const struct sigaction*>(words[1]),
                          std::bit_cast<struct sigaction*>(words[2]))
             ? 0
             : original(words);
}

long set_handler(Original& original, const Words& words) {
  struct sigaction action {};
  struct sigaction old {};
  action.sa_handler = std::bit_cast<sighandler_t>(words[1]);
  return is_handler_taken(words[0], &action, &old) ? std::bit_cast<long>(old.sa_handler)
                                                   : original(words);
}

}  // namespace

#define TCSIM_WRAP(name, how, ...)                                           \
  long wrap_##name(long, long, long, long, long, long, long) __asm__(#name); \
  long wrap_##name(long a, long b, long c, long d, long e, long f, long g) { \
    static constinit Original original{#name};                               \
    return how(original, {a, b, c, d, e, f, g} __VA_OPT__(, ) __VA_ARGS__);  \
  }

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, cert-dcl*)
extern "C" {

TCSIM_WRAP(pthread_create, release)
TCSIM_WRAP(pthread_mutex_unlock, release)
TCSIM_WRAP(pthread_rwlock_unlock, release)
TCSIM_WRAP(pthread_spin_unlock, release)
TCSIM_WRAP(pthread_barrier_wait, release)
TCSIM_WRAP(pthread_cond_wait, release)
TCSIM_WRAP(pthread_cond_timedwait, release)
TCSIM_WRAP(pthread_cond_clockwait, release)
TCSIM_WRAP(pthread_once, release)  // std::promise and std::async set their results through it.
TCSIM_WRAP(sem_post, release)
TCSIM_WRAP(pthread_join, join)

TCSIM_WRAP(read, transfer, buffer(b, c), true)
TCSIM_WRAP(__read_chk, transfer, buffer(b, c), true)
TCSIM_WRAP(pread, transfer, buffer(b, c), true)
TCSIM_WRAP(pread64, transfer, buffer(b, c), true)
TCSIM_WRAP(recv, transfer, buffer(b, c), true)
TCSIM_WRAP(recvfrom, transfer, buffer(b, c), true)
TCSIM_WRAP(getrandom, transfer, buffer(a, b), true)
TCSIM_WRAP(readv, transfer, vectors(b, c), true)
TCSIM_WRAP(preadv, transfer, vectors(b, c), true)
TCSIM_WRAP(preadv64, transfer, vectors(b, c), true)
TCSIM_WRAP(recvmsg, transfer, message(b), true)
TCSIM_WRAP(fread, transfer, buffer(a, b* c), true, b)
TCSIM_WRAP(fread_unlocked, transfer, buffer(a, b* c), true, b)
TCSIM_WRAP(__fread_chk, transfer, buffer(a, c* d), true, c)
TCSIM_WRAP(write, transfer, buffer(b, c), false)
TCSIM_WRAP(pwrite, transfer, buffer(b, c), false)
TCSIM_WRAP(pwrite64, transfer, buffer(b, c), false)
TCSIM_WRAP(send, transfer, buffer(b, c), false)
TCSIM_WRAP(sendto, transfer, buffer(b, c), false)
TCSIM_WRAP(writev, transfer, vectors(b, c), false)
TCSIM_WRAP(pwritev, transfer, vectors(b, c), false)
TCSIM_WRAP(pwritev64, transfer, vectors(b, c), false)
TCSIM_WRAP(sendmsg, transfer, message(b), false)
TCSIM_WRAP(fwrite, transfer, buffer(a, b* c), false, b)
TCSIM_WRAP(fwrite_unlocked, transfer, buffer(a, b* c), false, b)

TCSIM_WRAP(syscall, pass_pointers)
TCSIM_WRAP(ioctl, pass_pointers)
TCSIM_WRAP(open, pass_pointers)
TCSIM_WRAP(open64, pass_pointers)
TCSIM_WRAP(fopen, pass_pointers)
TCSIM_WRAP(fopen64, pass_pointers)
TCSIM_WRAP(stat, pass_pointers)
TCSIM_WRAP(fstat, pass_pointers)
TCSIM_WRAP(fputs, pass_pointers)
TCSIM_WRAP(puts, pass_pointers)

TCSIM_WRAP(pthread_sigmask, set_mask)
TCSIM_WRAP(sigprocmask, set_mask)
TCSIM_WRAP(sigaction, set_action)
TCSIM_WRAP(signal, set_handler)

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, cert-dcl*)
