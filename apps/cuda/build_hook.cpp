// tcsim loads this into every process of a build or a program, so that it finds the tools by
// whatever path or script they are started. Other programs are left alone.
//
// Under `tcsim build`, nvcc keeps PTX and line info, and the linker takes the shared CUDA runtime
// where it was given the static one. Under `tcsim exec` the machine code stays as it would be, and
// ptxas saves its input as ptx_store.h describes.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <span>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "apps/cuda/ptx_store.h"

namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

/// Splits text into words by the quoting rules of compilers' response files.
void add_words(std::istream&& text, Words& words) {
  std::string word;
  char quote = 0;
  for (char next = 0; text.get(next);) {
    const bool is_escaped = next == '\\' && text.get(next);
    if (!is_escaped && (quote == 0 ? next == '"' || next == '\'' : next == quote)) {
      quote = quote == 0 ? next : '\0';
    } else if (is_escaped || quote != 0 || std::isspace(static_cast<unsigned char>(next)) == 0) {
      word += next;
    } else if (!word.empty()) {
      words.push_back(std::exchange(word, ""));
    }
  }
  if (!word.empty()) words.push_back(word);
}

/// The value of each use of an option, after `separator` or as the next word.
Words values_of(const Words& words, const std::string& option, const std::string& separator) {
  Words values;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == option && i + 1 < words.size()) {
      values.push_back(words[++i]);
    } else if (words[i].starts_with(option + separator)) {
      values.push_back(words[i].substr(option.size() + separator.size()));
    }
  }
  return values;
}

Words nvcc_values(const Words& words, const std::string& short_name, const std::string& long_name) {
  Words values = values_of(words, short_name, "=");
  std::ranges::copy(values_of(words, long_name, "="), std::back_inserter(values));
  return values;
}

bool has_any(const Words& words, const Words& wanted) {
  return std::ranges::find_first_of(words, wanted) != words.end();
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_build() { return !variable("TCSIM_BUILD").empty(); }

/// Set for nvcc's children if only tcsim, and not the user, has asked for line info.
constexpr const char* kAddedLineInfo = "TCSIM_ADDED_LINEINFO";

/// Adds flags to this nvcc process through NVCC_APPEND_FLAGS, which nvcc reads after start-up.
void steer_nvcc(Words words) {
  std::string flags = variable("NVCC_APPEND_FLAGS");
  add_words(std::istringstream(variable("NVCC_PREPEND_FLAGS") + ' ' + flags), words);
  for (const std::string& file : nvcc_values(words, "-optf", "--options-file"))
    add_words(std::ifstream(file), words);
  if (!has_any(words, {"-G", "--device-debug", "-lineinfo", "--generate-line-info"})) {
    flags += " -lineinfo";
    if (!is_build()) setenv(kAddedLineInfo, "1", 1);
  }

  Words targets = nvcc_values(words, "-gencode", "--generate-code");
  std::ranges::copy(nvcc_values(words, "-arch", "--gpu-architecture"), std::back_inserter(targets));
  const bool has_one_output = has_any(words, {"-cubin", "--cubin", "-ptx", "--ptx", "-ltoir",
                                              "--ltoir", "-optix-ir", "--optix-ir"});
  std::set<std::string> virtual_targets;  // A plain -arch=sm_90 keeps its PTX already.
  for (const std::string& target : targets) {
    const std::size_t start = target.find("compute_");
    if (start != std::string::npos && !has_one_output && is_build())
      virtual_targets.insert(target.substr(start, target.find_first_of(",]\"", start) - start));
  }
  for (const std::string& target : virtual_targets)
    flags.append(" -gencode arch=").append(target).append(",code=").append(target);
  setenv("NVCC_APPEND_FLAGS", flags.c_str(), 1);
}

/// The libcudart.so beside the static runtime that the link names, if it names one.
fs::path shared_runtime(const Words& words) {
  Words archives;
  std::ranges::copy_if(words, std::back_inserter(archives), [](const std::string& word) {
    return word.ends_with("/libcudart_static.a");
  });
  if (has_any(values_of(words, "-l", ""), {"cudart_static", ":libcudart_static.a"})) {
    for (const std::string& folder : values_of(words, "-L", ""))
      archives.push_back(folder + "/libcudart_static.a");
  }
  for (const std::string& archive : archives) {
    for (const char* name : {"libcudart.so.13", "libcudart.so.12"}) {
      const fs::path shared = fs::path(archive).replace_filename(name);
      if (access(archive.c_str(), R_OK) == 0 && access(shared.c_str(), R_OK) == 0)
        return absolute(shared);
    }
  }
  return {};
}

/// Reruns the linker with the shared runtime as its first input, so that it takes nothing from the
/// static runtime.
void steer_linker(Words arguments) {
  Words words = arguments;
  for (const std::string& file : values_of(arguments, "@", ""))
    add_words(std::ifstream(file), words);
  const fs::path runtime = shared_runtime(words);
  if (runtime.empty() || has_any(words, {runtime, "-static", "-r", "--relocatable"})) return;
  arguments.insert(arguments.begin() + 1,
                   {"--push-state", "--no-as-needed", runtime, "--pop-state"});
  arguments.insert(arguments.end(), {"-rpath", runtime.parent_path()});
  std::vector<char*> pointers(arguments.size() + 1);
  std::ranges::transform(arguments, pointers.begin(),
                         [](std::string& word) { return word.data(); });
  execv("/proc/self/exe", pointers.data());
}

std::string contents_of(const fs::path& file) {
  return (std::ostringstream() << std::ifstream(file).rdbuf()).str();
}

/// The PTX as nvcc writes it without -lineinfo: no .loc or .file, and no sections after the code.
std::string without_line_info(const std::string& ptx) {
  std::string kept;
  std::istringstream lines(ptx);
  for (std::string line; std::getline(lines, line) && !line.starts_with("\t.section\t.debug");) {
    if (!line.starts_with("\t.loc\t") && !line.starts_with("\t.file\t")) kept.append(line) += '\n';
  }
  return kept;
}

struct Assembly {
  std::string ptx;
  fs::path output;
};

void store_ptx(int status, void* started) {
  const auto& [ptx, output] = *static_cast<const Assembly*>(started);
  if (status != 0) return;
  const fs::path stored = tcsim::cuda::stored_ptx_of(contents_of(output));
  const fs::path partial = fs::path(stored) += '.' + std::to_string(getpid());
  std::error_code failed;  // The stand-in reports a missing file, if it ever needs one.
  fs::create_directories(stored.parent_path(), failed);
  if ((std::ofstream(partial) << ptx << std::flush).good()) fs::rename(partial, stored, failed);
}

/// Saves the input once ptxas has ended, and hides from ptxas any line info that only tcsim wants.
void steer_ptxas(std::span<char*> arguments) {
  const Words words(arguments.begin() + 1, arguments.end());
  const Words outputs = nvcc_values(words, "-o", "--output-file");
  const auto input = std::ranges::find_if(words, [&](const std::string& word) {
    std::error_code absent;
    return !has_any(outputs, {word}) && fs::is_regular_file(word, absent);
  });
  if (outputs.empty() || input == words.end()) return;
  auto* assembly = new Assembly{contents_of(*input), outputs[0]};
  on_exit(store_ptx, assembly);
  if (variable(kAddedLineInfo).empty()) return;
  // Only nvcc's own temporary file may change, and not PTX that the user gave it.
  if (fs::path(*input).filename().string().starts_with("tmpxft_"))
    std::ofstream(*input) << without_line_info(assembly->ptx);
  for (char*& word : arguments) {
    if (std::string_view(word) == "--generate-line-info") word = const_cast<char*>("-m64");
  }
}

/// The loader passes the arguments of main to constructors too.
[[gnu::constructor]] void steer_tool(int count, char** arguments) {
  if (count == 0) return;
  std::string tool = fs::path(arguments[0]).filename();
  tool.erase(0, tool.rfind('-') + 1);  // Such as x86_64-linux-gnu-.
  if (tool == "nvcc") steer_nvcc({arguments, arguments + count});
  if (tool == "ptxas" && !is_build()) steer_ptxas({arguments, arguments + count});
  if (is_build() && has_any({tool}, {"ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold"}))
    steer_linker({arguments, arguments + count});
}

}  // namespace
