#include "sim/session/ledger.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "base/json.h"

namespace tcsim::sim {
namespace {

std::string line_of(const nlohmann::ordered_json& entry) {
  return entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace

struct Ledger::Slot {
  std::atomic<pid_t> process;  ///< 0 if the slot is free.
  std::atomic<bool> is_waiting;
  std::array<char, 120> work;
};

/// The file's contents, which start as zeros.
struct Ledger::Shared {
  pthread_mutex_t mutex;
  bool is_closed;
  bool has_overflowed;
  u64 launches;
  u64 takes;
  u64 text_bytes;  ///< Raised only once a line is whole, since its writer may be killed.
  std::array<Slot, 4096> slots;
  std::array<char, 8 << 20> text;
};

/// Holds the mutex, which passes on if its owner is killed.
class Ledger::Lock {
 public:
  explicit Lock(Shared& shared) : mutex_(shared.mutex) {
    if (pthread_mutex_lock(&mutex_) == EOWNERDEAD) pthread_mutex_consistent(&mutex_);
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t& mutex_;
};

Ledger::Ledger(const std::filesystem::path& file, bool is_new) {
  const int descriptor = open(file.c_str(), O_RDWR | O_CLOEXEC | (is_new ? O_CREAT : 0), 0600);
  // Space is reserved now, since a store to a sparse file raises SIGBUS on a full disk.
  int error = descriptor < 0 ? errno : is_new ? posix_fallocate(descriptor, 0, sizeof(Shared)) : 0;
  void* start = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (error == 0 && start == MAP_FAILED) error = errno;
  ::close(descriptor);
  if (start != MAP_FAILED)
    shared_.reset(static_cast<Shared*>(start), [](Shared* all) { munmap(all, sizeof *all); });
  if (error != 0) bad_input("{}: cannot be written: {}", file.string(), std::strerror(error));
  if (!is_new) return;
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&shared_->mutex, &attributes);
}

Ledger::Mark Ledger::begin(std::string_view work) {
  const Lock lock(*shared_);
  if (shared_->is_closed) unsupported("{} comes after the end of the simulation", work);
  for (Slot& slot : shared_->slots) {
    if (slot.process != 0) continue;
    Mark mark(&slot, [mapping = shared_](Slot* ended) { ended->process = 0; });
    slot.work.at(work.copy(slot.work.data(), slot.work.size() - 1)) = '\0';
    slot.is_waiting = false;
    slot.process = getpid();
    return mark;
  }
  unsupported("more than {} processes have unfinished work", shared_->slots.size());
}

void Ledger::set_waiting(const Mark& mark) { mark->is_waiting = true; }

void Ledger::count_launch() {
  const Lock lock(*shared_);
  ++shared_->launches;
}

void Ledger::append(const nlohmann::ordered_json& entry) {
  const std::string line = line_of(entry);
  const Lock lock(*shared_);
  if (std::exchange(takes_seen_, shared_->takes) != shared_->takes) unread_.clear();
  if (line.size() > shared_->text.size() - shared_->text_bytes) {
    shared_->has_overflowed = true;
  } else if (unread_.insert(line).second) {
    shared_->text_bytes += line.copy(&shared_->text.at(shared_->text_bytes), line.size());
  }
}

std::string Ledger::take() {
  const Lock lock(*shared_);
  std::string lines(shared_->text.data(), std::exchange(shared_->text_bytes, 0));
  ++shared_->takes;
  if (const u64 launches = std::exchange(shared_->launches, 0); launches != 0)
    lines += fmt::format("{{\"launches\": {}}}\n", launches);
  if (std::exchange(shared_->has_overflowed, false))
    lines += "{\"unsupported\": \"findings were lost: more than 8 MB of them came at once\"}\n";
  return lines;
}

bool Ledger::is_busy() const {
  return std::ranges::any_of(shared_->slots, [](const Slot& slot) {
    const pid_t process = slot.process;
    return process != 0 && !slot.is_waiting && getpgid(process) >= 0;
  });
}

std::string Ledger::close() {
  std::string marks;
  {
    const Lock lock(*shared_);
    shared_->is_closed = true;
    for (const Slot& slot : shared_->slots) {
      if (one_of(slot.process.load(), {0, getpid()})) continue;
      marks += line_of({{"unfinished", slot.work.data()}, {"waiting", slot.is_waiting.load()}});
    }
  }
  return take() + marks;
}

}  // namespace tcsim::sim
