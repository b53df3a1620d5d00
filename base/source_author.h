// Who wrote a source file that line info names, as far as its path tells.
#pragma once

#include <algorithm>
#include <string>

namespace tcsim {

/// From the author whose lines tell the user most to the one whose lines tell least.
enum class Author {
  user,
  header,   ///< In an `include` folder of no known library, and so possibly the user's.
  library,  ///< CUTLASS's kernels, CUB, or an installed Python package.
  wrapper,  ///< A thin wrapper around an instruction, whose caller decides how it is used.
};

inline Author author_of(std::string_view file) {
  const std::string path = '/' + std::string(file);
  const auto has_any = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(
        parts, [&](std::string_view part) { return path.find(part) != std::string::npos; });
  };
  if (has_any({"/include/cute/", "/cutlass/arch/", "/cutlass/pipeline/", "/include/cuda/",
               "/include/cccl/", "/include/crt/", "/include/cuda_", "/include/sm_",
               "/include/device_", "/include/cooperative_groups", "/triton/language/"}))
    return Author::wrapper;
  if (has_any({"/include/cutlass/", "/include/cub/", "/include/thrust/", "/tl_templates/",
               "/site-packages/", "/dist-packages/"}))
    return Author::library;
  return has_any({"/include/"}) ? Author::header : Author::user;
}

}  // namespace tcsim
