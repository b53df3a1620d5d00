// The PTX of each cubin that ptxas has made under tcsim, in a folder of the user's cache.
//
// A program that compiles its kernels as it runs often keeps only their machine code. The build
// hook saves the PTX here instead of in the program's binaries, so those stay exactly as they would
// be without tcsim, and a later run on a card may use them.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

namespace tcsim::cuda {

inline std::filesystem::path cache_folder() {
  const char* caches = std::getenv("XDG_CACHE_HOME");
  if (caches != nullptr && *caches != '\0') return std::filesystem::path(caches) / "tcsim";
  const char* home = std::getenv("HOME");
  return std::filesystem::path(home != nullptr ? home : ".") / ".cache/tcsim";
}

/// A fat binary pads a cubin with zeros, so the name is a hash of the bytes before those.
inline std::filesystem::path stored_ptx_of(std::string_view cubin) {
  std::uint64_t hash = 0xcbf2'9ce4'8422'2325;  // FNV-1a.
  cubin = cubin.substr(0, cubin.find_last_not_of('\0') + 1);
  for (const unsigned char byte : cubin) hash = (hash ^ byte) * 0x100'0000'01b3;
  return cache_folder() / "ptx" / (std::to_string(hash) + '-' + std::to_string(cubin.size()));
}

}  // namespace tcsim::cuda
