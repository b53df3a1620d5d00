#include "base/files.h"

#include <unistd.h>

#include <atomic>

#include "base/base.h"

namespace tcsim::io {
namespace {

namespace fs = std::filesystem;

std::string last_error() { return std::generic_category().message(errno); }

/// Creates a file or folder under a temporary name beside `path`, then renames it to `path`.
void replace(const fs::path& path, const std::function<void(const fs::path&)>& make) {
  static std::atomic<u64> counter = 0;
  fs::path scratch;
  const auto clean_up = [&] {
    std::error_code ignored;
    if (!scratch.empty()) fs::remove_all(scratch, ignored);
  };
  try {
    fs::path target = fs::weakly_canonical(fs::absolute(path));
    if (!target.has_filename()) target = target.parent_path();
    fs::create_directories(target.parent_path());
    scratch = target.parent_path() / fmt::format(".tcsim-{}-{}", getpid(), counter++);
    make(scratch);
    fs::rename(scratch, target);
  } catch (const fs::filesystem_error& error) {
    clean_up();
    bad_input("{}: cannot be written: {}", path.string(), error.code().message());
  } catch (...) {
    clean_up();
    throw;
  }
}

}  // namespace

bool is_below(const fs::path& file, std::span<const fs::path> folders) {
  std::error_code unresolved;  // The resolved path is then empty.
  const fs::path place = fs::weakly_canonical(fs::absolute(file, unresolved), unresolved);
  return std::ranges::any_of(folders, [&](const fs::path& folder) {
    const fs::path root = fs::canonical(folder, unresolved);
    return !root.empty() && std::ranges::mismatch(root, place).in1 == root.end();
  });
}

std::ifstream open_file(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) bad_input("{}: {}", path.string(), error.message());
  if (!fs::is_regular_file(status)) bad_input("{}: is not a regular file", path.string());
  std::ifstream file(path, std::ios::binary);
  if (!file) bad_input("{}: {}", path.string(), last_error());
  return file;
}

std::string read_file(const fs::path& path) {
  std::ifstream file = open_file(path);
  return {std::istreambuf_iterator(file), {}};
}

void write_file(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  const auto write_to = [&](const fs::path& where) {
    std::ofstream file(where, std::ios::binary);
    write(file);
    file.close();
    if (!file) bad_input("{}: cannot be written: {}", path.string(), last_error());
  };
  std::error_code absent;
  const bool is_stream = fs::is_other(path, absent);  // Such as /dev/stdout.
  is_stream ? write_to(path) : replace(path, write_to);
}

void write_file(const fs::path& path, std::string_view contents) {
  write_file(path, [&](std::ostream& file) { file << contents; });
}

void require_room_for_folder(const fs::path& folder) {
  std::error_code error;
  if (fs::exists(folder, error) &&
      !(fs::is_directory(folder, error) && fs::is_empty(folder, error))) {
    bad_input("{}: already exists; name a new or empty folder", folder.string());
  }
}

void write_folder(const fs::path& folder, const std::function<void(const fs::path&)>& fill) {
  require_room_for_folder(folder);
  replace(folder, [&](const fs::path& scratch) {
    fs::create_directory(scratch);
    fill(scratch);
  });
}

}  // namespace tcsim::io
