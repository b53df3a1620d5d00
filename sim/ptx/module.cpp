#include "sim/ptx/module.h"

#include <fmt/format.h>

#include "ref/number/real.h"

#include "base/source_author.h"

namespace tcsim::ptx {

u64 literal_bits(const Operand& literal, Type type) {
  if (literal.kind == Operand::Kind::integer) {
    if (type.is(Format::f32) || type.is(Format::f64)) {
      bad_input("{0} is an integer, where a float such as {0}.0 belongs",
                static_cast<s64>(literal.value));
    }
    return type.is_predicate() ? static_cast<u64>(literal.value != 0) : literal.value;
  }
  if (type.bits != 32 && type.bits != 64)
    bad_input("a float literal cannot stand for {} bits", type.bits);
  // A 0f literal keeps its 32 bits, even as an f64.
  const bool narrows = literal.kind == Operand::Kind::f64 && type.bits == 32;
  return narrows ? ref::convert(Format::f64, Format::f32, literal.value) : literal.value;
}

std::optional<u32> Function::register_limit() const {
  // The register file has four partitions, each with 512 registers a lane, allocated in eights.
  constexpr u64 kMostRegisters = 255;
  constexpr u64 kLeastRegisters = 24;
  std::optional<u64> limit = most_registers;
  if (const auto& block = required_block ? required_block : largest_block; block && resident_ctas) {
    const u64 warps = ceil_div<u64>(u64{(*block)[0]} * (*block)[1] * (*block)[2], kWarpSize);
    const u64 share = 512 / std::max<u64>(1, ceil_div<u64>(*resident_ctas * warps, 4)) / 8 * 8;
    if (share >= kLeastRegisters) limit = std::min(share, limit.value_or(share));
  }
  if (!limit) return std::nullopt;
  return static_cast<u32>(std::clamp(*limit, kLeastRegisters, kMostRegisters));
}

void Module::refuse_if_newer(const InputError& error) const {
  if (version <= kKnownVersion) return;
  unsupported(
      "{}, as far as tcsim knows: the module is PTX {}.{}, and tcsim has only some of the forms "
      "since {}.{}",
      error.what(), version / 10, version % 10, kKnownVersion / 10, kKnownVersion % 10);
}

const Function* Module::find_function(std::string_view name) const {
  if (const auto alias = aliases.find(name); alias != aliases.end()) name = alias->second;
  const auto found = functions.find(name);
  return found == functions.end() ? nullptr : &found->second;
}

const Function& Module::kernel(std::string_view name) const {
  std::vector<std::string_view> kernels;
  for (const auto& [key, function] : functions) {
    if (function.is_kernel && function.is_defined) kernels.push_back(key);
  }
  if (kernels.empty()) bad_input("{}: the module has no kernel (.entry)", file);
  if (name.empty() && kernels.size() == 1) name = kernels[0];
  if (contains(kernels, name)) return functions.at(name);
  if (name.empty())
    bad_input("{}: \"kernel\" must name one of: {}", file, fmt::join(kernels, ", "));
  bad_input("{}: there is no kernel '{}'; the module has: {}", file, name,
            fmt::join(kernels, ", "));
}

namespace {

/// The chain of inlined calls from `location` outwards, less those with no file or no line.
std::vector<Location> frames_of(const Module& module, int location) {
  std::vector<Location> frames;
  for (int at = location; at >= 0; at = module.locations[at].inlined_at) {
    const Location& frame = module.locations[at];
    if (module.source_files.contains(frame.file) && frame.line != 0) frames.push_back(frame);
  }
  return frames;
}

/// The innermost frame of the author whose lines tell the user most.
std::optional<Location> leading_frame(const Module& module, int location) {
  const std::vector<Location> frames = frames_of(module, location);
  if (frames.empty()) return std::nullopt;
  return std::ranges::min(frames, {}, [&](const Location& frame) {
    return author_of(module.source_files.at(frame.file));
  });
}

}  // namespace

std::string Module::source_of(int location) const {
  const auto frame = leading_frame(*this, location);
  if (!frame) return "";
  const std::string& name = source_files.at(frame->file);
  return fmt::format("{}:{}", name.substr(name.find_last_of("/\\") + 1), frame->line);
}

std::string Module::quotable_file_of(int location) const {
  const auto frame = leading_frame(*this, location);
  return frame ? quotable_files.at(frame->file) : "";
}

std::vector<std::string> Module::inlined_calls(int location) const {
  std::vector<std::string> places;
  for (const Location& frame : frames_of(*this, location))
    places.push_back(fmt::format("{}:{}", source_files.at(frame.file), frame.line));
  return places;
}

std::string_view trim(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  return text.substr(0, text.find_last_not_of(std::string_view("\0 \t\r\n", 5)) + 1);
}

}  // namespace tcsim::ptx
