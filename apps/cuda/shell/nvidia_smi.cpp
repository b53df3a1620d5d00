// The part of nvidia-smi that build scripts and test suites call: -L and --query-gpu.
#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <map>
#include <sstream>
#include <string>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int nvmlSystemGetDriverVersion(char* to, unsigned room);
int nvmlDeviceGetName(void* device, char* to, unsigned room);
int nvmlDeviceGetUUID(void* device, char* to, unsigned room);
int nvmlDeviceGetCudaComputeCapability(void* device, int* major, int* minor);
int nvmlDeviceGetMemoryInfo(void* device, std::array<std::uint64_t, 3>* bytes);
int nvmlDeviceGetMaxClockInfo(void* device, int clock, unsigned* megahertz);
}
// NOLINTEND(readability-identifier-naming)

namespace {

struct Field {
  std::string value;
  std::string unit{};
};

std::map<std::string, Field> read_fields() {
  std::array<std::array<char, 96>, 3> texts{};
  nvmlDeviceGetName(nullptr, texts[0].data(), texts[0].size());
  nvmlDeviceGetUUID(nullptr, texts[1].data(), texts[1].size());
  nvmlSystemGetDriverVersion(texts[2].data(), texts[2].size());
  int major = 0;
  int minor = 0;
  nvmlDeviceGetCudaComputeCapability(nullptr, &major, &minor);
  std::array<std::uint64_t, 3> bytes{};
  nvmlDeviceGetMemoryInfo(nullptr, &bytes);
  const auto memory = [&](int which) {
    return Field{std::to_string(bytes.at(which) >> 20), "MiB"};
  };
  const auto clock = [](int which) {
    unsigned megahertz = 0;
    nvmlDeviceGetMaxClockInfo(nullptr, which, &megahertz);
    return Field{std::to_string(megahertz), "MHz"};
  };
  return {{"index", {"0"}},
          {"count", {"1"}},
          {"name", {texts[0].data()}},
          {"gpu_name", {texts[0].data()}},
          {"uuid", {texts[1].data()}},
          {"driver_version", {texts[2].data()}},
          {"compute_cap", {fmt::format("{}.{}", major, minor)}},
          {"memory.total", memory(0)},
          {"memory.free", memory(1)},
          {"memory.used", memory(2)},
          {"clocks.max.sm", clock(1)},
          {"clocks.current.sm", clock(1)},
          {"clocks.max.memory", clock(2)},
          {"clocks.current.memory", clock(2)}};
}

}  // namespace

int main(int count, char** arguments) {
  std::string query;
  std::string format;
  for (const std::string& word : std::vector<std::string>(arguments + 1, arguments + count)) {
    if (word.starts_with("--query-gpu=")) query = word.substr(word.find('=') + 1);
    if (word.starts_with("--format=")) format = word;
  }
  std::map<std::string, Field> fields = read_fields();
  if (query.empty()) {
    fmt::print("GPU 0: {} (UUID: {})\n", fields["name"].value, fields["uuid"].value);
    return 0;
  }
  std::vector<std::string> names;
  std::vector<std::string> values;
  std::istringstream list(query);
  for (std::string name; std::getline(list, name, ',');) {
    const auto& [value, unit] = fields.try_emplace(name, Field{"[N/A]"}).first->second;
    names.push_back(unit.empty() ? name : fmt::format("{} [{}]", name, unit));
    const bool has_unit = !unit.empty() && format.find("nounits") == std::string::npos;
    values.push_back(has_unit ? fmt::format("{} {}", value, unit) : value);
  }
  if (format.find("noheader") == std::string::npos) fmt::print("{}\n", fmt::join(names, ", "));
  fmt::print("{}\n", fmt::join(values, ", "));
}
