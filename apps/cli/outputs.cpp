#include "apps/cli/outputs.h"

#include <unistd.h>

#include <charconv>

#include "base/files.h"
#include "base/json.h"
#include "sim/launch/launch_folders.h"

namespace tcsim::cli {
namespace {

std::optional<int> descriptor_named(const Path& path) {
  const Path whole = absolute(path).lexically_normal();
  if (whole == "/dev/stdout") return STDOUT_FILENO;
  if (whole == "/dev/stderr") return STDERR_FILENO;
  const std::string name = whole.filename();
  int number = 0;
  const bool is_number =
      std::from_chars(name.data(), name.data() + name.size(), number).ec == std::errc{};
  if (is_number && one_of(whole.parent_path().native(), {"/dev/fd", "/proc/self/fd"}))
    return number;
  return std::nullopt;
}

}  // namespace

void withdraw_results(const Path& file) {
  std::error_code absent;
  if (!is_regular_file(file, absent) || descriptor_named(file)) return;
  const std::string text = io::read_file(file);
  const auto has = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  if ((text.starts_with("<?xml") && has("<testsuite name=\"tcsim ")) ||
      (has("sarif-2.1.0") && has(R"("name": "tcsim")"))) {
    remove(file);
  } else if (nlohmann::json::parse(text, nullptr, false).contains("ok")) {
    resize_file(file, 0, absent);  // Unlike writing, this works on a full disk.
    io::write_file(
        file, R"({"version": 1, "ok": false, "findings": [], "mismatches": [], "evidence": []})"
              "\n");
  }
}

Inputs::Inputs(const LaunchFlags& flags) {
  std::error_code absent;
  if (!flags.ptx.empty()) files_.insert(canonical(flags.ptx, absent));
  for (const Path& launch : io::find_launches(flags.launches)) {
    for (const Path& file : io::files_of_launch(launch)) files_.insert(canonical(file, absent));
  }
  files_.erase(Path());
}

void Inputs::require_distinct(const Path& output) const {
  if (std::error_code absent; files_.contains(canonical(output, absent)))
    bad_input("{}: is one of the launch's own files; name another place for the output",
              output.string());
}

void StreamOutputs::redirect(Path& path) {
  const std::optional<int> descriptor = path.empty() ? std::nullopt : descriptor_named(path);
  if (std::error_code absent; !descriptor || !is_regular_file(path, absent)) return;
  if (!scratch_) scratch_.emplace();
  path = files_.emplace_back(scratch_->path / std::to_string(files_.size()), *descriptor).first;
}

void StreamOutputs::send() const {
  std::fflush(stdout);
  for (const auto& [file, descriptor] : files_) {
    const std::string text = exists(file) ? io::read_file(file) : "";
    for (std::string_view rest = text; !rest.empty();) {
      const ssize_t written = write(descriptor, rest.data(), rest.size());
      if (written < 0)
        bad_input("/dev/fd/{}: cannot be written: {}", descriptor, std::strerror(errno));
      rest.remove_prefix(written);
    }
  }
}

}  // namespace tcsim::cli
