// Any text is refused, or runs to a result or a finding.
#include "sim/ptx/module.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) try {
  using tcsim::Argument;
  tcsim::Launch launch{.ptx = {data, size}, .block = {128, 1, 1}, .shared_bytes = 8192};
  launch.buffers.push_back({"memory", tcsim::Array({}, {16384})});
  const tcsim::ptx::Module module = tcsim::ptx::parse(launch.ptx, "fuzz");
  const tcsim::ptx::Function& kernel = module.kernel("");
  for (const auto& parameter : std::span(kernel.variables).first(kernel.parameter_count)) {
    const tcsim::u64 bytes = std::min<tcsim::u64>(parameter.bytes(), 4096);
    launch.args.push_back(bytes == 8 ? Argument::pointer("memory")
                          : bytes == 128
                              ? Argument::tensor_map({{"memory"}, "uint32", {8, 8}, {32}, {8, 2}})
                              : Argument{std::vector(bytes, std::byte{1})});
  }
  tcsim::run(launch, {.threads = 1, .seed = size % 2, .step_budget = 5000});
  return 0;
} catch (const tcsim::Error&) {
  return 0;
}
