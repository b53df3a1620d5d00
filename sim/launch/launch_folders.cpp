#include "sim/launch/launch_folders.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <atomic>
#include <charconv>
#include <set>

#include "base/files.h"
#include "base/json.h"

namespace tcsim::io {
namespace {

namespace fs = std::filesystem;

std::atomic<int> deferred_signal = 0;

void search_folder(const fs::path& folder, std::set<fs::path>& seen, std::vector<fs::path>& found) {
  if (!seen.insert(canonical(folder)).second) return;
  const bool is_launch = exists(symlink_status(folder / "launch.json"));
  if (is_launch) found.push_back(folder / "launch.json");
  std::vector<fs::directory_entry> entries(fs::directory_iterator(folder), {});
  std::ranges::sort(entries, {}, [](const fs::directory_entry& entry) {
    return std::pair(entry.is_symlink(), entry.path());
  });
  for (const fs::directory_entry& entry : entries) {
    const bool is_half_written = entry.path().filename().string().starts_with(".tcsim-");
    std::error_code broken;
    if (entry.is_directory(broken) && !is_half_written) search_folder(entry, seen, found);
    // A broken link may have been meant to lead to a launch, so report it as an unreadable one.
    if (broken && !is_launch) found.push_back(entry);
  }
}

class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder) : file_(open(folder.c_str(), O_RDONLY | O_CLOEXEC)) {
    while (flock(file_, LOCK_EX) != 0 && errno == EINTR) continue;
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() { close(file_); }

 private:
  int file_;
};

}  // namespace

std::vector<fs::path> find_launches(const std::vector<fs::path>& paths) {
  std::vector<fs::path> found;
  for (const fs::path& path : paths) {
    if (std::error_code absent; !fs::is_directory(path, absent)) {
      found.push_back(path);
      continue;
    }
    const auto first = std::ssize(found);
    try {
      std::set<fs::path> seen;
      search_folder(path, seen, found);
    } catch (const fs::filesystem_error& error) {
      bad_input("{}: {}", error.path1().string(), error.code().message());
    }
    if (first == std::ssize(found))
      bad_input("{}: there is no launch.json in or below this folder", path.string());
    std::sort(found.begin() + first, found.end());
  }
  return found;
}

std::vector<fs::path> files_of_launch(const fs::path& file) {
  std::vector<fs::path> files{file};
  try {
    const nlohmann::json document = parse_json(read_file(file));
    const JsonView root(document);
    files.push_back(file.parent_path() / root["ptx"].string());
    for (const auto& [name, buffer] : root["buffers"].members()) {
      for (const char* key : {"data", "expect"}) {
        if (const auto named = buffer.find(key))
          files.push_back(file.parent_path() / named->string());
      }
    }
  } catch (const InputError&) {
    return files;
  }
  return files;
}

u64 last_number_in(const fs::path& folder) {
  u64 last = 0;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    const std::string name = entry.path().filename();
    u64 number = 0;
    if (*std::from_chars(name.data(), name.data() + name.size(), number).ptr == '-')
      last = std::max(last, number);
  }
  return last;
}

fs::path save_numbered(const Launch& launch, const fs::path& folder, const std::string& name,
                       u64 most) {
  std::error_code reported_by_save;
  create_directories(folder, reported_by_save);
  const FolderLock lock(folder);
  const u64 number = last_number_in(folder) + 1;
  if (number > most) return {};
  fs::path path = folder / fmt::format("{:04}-{:.80}", number, name);
  const DeferredInterrupts deferred;
  save_launch(launch, path);
  return path;
}

DeferredInterrupts::DeferredInterrupts() {
  struct sigaction defer {};
  defer.sa_handler = [](int signal) { deferred_signal = signal; };
  defer.sa_flags = SA_RESTART;
  for (std::size_t i = 0; i < kSignals.size(); ++i)
    sigaction(kSignals.at(i), &defer, &previous_.at(i));
}

DeferredInterrupts::~DeferredInterrupts() {
  for (std::size_t i = 0; i < kSignals.size(); ++i)
    sigaction(kSignals.at(i), &previous_.at(i), nullptr);
  if (const int signal = deferred_signal.exchange(0)) raise(signal);
}

}  // namespace tcsim::io
