#include "apps/cuda/context.h"

#include <dlfcn.h>
#include <pthread.h>

#include "base/terminal.h"

namespace tcsim::cuda {
namespace {

/// The child has only the thread that forked. Whatever another thread was doing to the context,
/// perhaps under its lock, stays half done; so a child of a process that has used CUDA may not.
void on_fork_in_child() {
  Context& context = Context::get();
  std::construct_at(&context.mutex);
  context.is_forked = context.is_initialized;
  if (context.is_forked) context.host_watch.stop();
}

constexpr HostHooks kHostHooks{
    [] { Context::get().streams.threads.on_release(); }, HostThreads::on_join,
    [](const SystemCall& call) { return Context::get().host_watch.around(call); },
    [](int signal, const struct sigaction* action, struct sigaction* old) {
      return Context::get().host_watch.exchange_handler(signal, action, old);
    }};

/// Maps the ledger before the program can change its user or use up its descriptors.
[[gnu::constructor]] void on_load() { Context::get(); }

}  // namespace

Settings settings_from(const char* changes) {
  nlohmann::json all = Settings{};
  all.merge_patch(nlohmann::json::parse(changes));
  return all.get<Settings>();
}

Context& Context::get() {
  static auto* const context = new Context;
  return *context;
}

Context::Context() {
  pthread_atfork(nullptr, nullptr, on_fork_in_child);
  try {
    if (const char* text = std::getenv(kSettingsVariable)) configure(settings_from(text));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): `announce` tries again.
  }
}

void Context::configure(const Settings& next) {
  settings = next;
  ledger.reset();
  if (!next.log.empty()) ledger.emplace(next.log);
}

void Context::announce() {
  if (!settings || std::exchange(is_announced, true)) return;
  auto* hooks = static_cast<std::atomic<const HostHooks*>*>(dlsym(RTLD_DEFAULT, kHostHooksSymbol));
  has_host_hooks = hooks != nullptr;
  if (has_host_hooks) *hooks = &kHostHooks;
  if (!ledger) configure(Settings(*settings));
  std::error_code unknown;
  if (ledger)
    ledger->append({{"program", std::filesystem::read_symlink("/proc/self/exe", unknown)}});
}

CallScope::CallScope() {
  ++this_thread.call_depth;
  Context::get().mutex.lock();
}

CallScope::~CallScope() {
  Context::get().mutex.unlock();
  --this_thread.call_depth;
}

Status status_of_exception() noexcept {
  try {
    throw;
  } catch (Status status) {
    return status;
  } catch (const std::exception& error) {
    return give_up(io::message_of(error));
  }
}

Registry& registry() { return Context::get().registry; }

}  // namespace tcsim::cuda
