// Reading and writing launch.json. The files that it names may be on disk, in Python or in a pipe.
#pragma once

#include <functional>
#include <string>

#include "tcsim/launch.h"

namespace tcsim::io {

/// Supplies the PTX and the arrays that a launch.json names.
struct LaunchFiles {
  std::function<std::string(const std::string& name)> text;
  std::function<Array(const std::string& name)> array;
};

Launch parse_launch(std::string_view json, const LaunchFiles& files);

/// The folder that a path on the command line stands for: the path itself, or a file's parent.
std::filesystem::path folder_named_by(const std::filesystem::path& path);
/// As load_launch, with every file confined to `folders`, even launch.json itself.
Launch load_launch_within(const std::filesystem::path& path,
                          std::vector<std::filesystem::path> folders);

/// Returns the text of launch.json, which names its PTX "kernel.ptx". Calls `keep` with each array
/// that the text names.
std::string describe_launch(const Launch& launch,
                            const std::function<void(const std::string& name, const Array&)>& keep);

}  // namespace tcsim::io
