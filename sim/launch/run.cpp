#include "sim/launch/run.h"

#include "sim/launch/compare.h"

namespace tcsim {
namespace sim {
namespace {

void compare_buffers(const std::vector<Buffer>& buffers, Report& report) {
  for (const Buffer& buffer : buffers) {
    if (!buffer.expect) continue;
    count_compared(buffer, report);
    if (auto mismatch = compare(buffer, *buffer.expect, buffer.data, buffers))
      report.mismatches.push_back(*std::move(mismatch));
  }
}

}  // namespace

void Resolver::lay_over(std::span<std::byte> bytes, std::span<const Field> fields,
                        std::string_view owner) const {
  const auto address = [&](const Pointer& pointer) {
    return address_of(pointer.buffer) + pointer.offset;
  };
  for (const Field& field : fields) {
    const auto put = [&](const auto& value) {
      std::memcpy(&bytes[field.at], &value, sizeof value);
    };
    if (const auto* map = std::get_if<TensorMap>(&field.value)) {
      with_context([&] { return fmt::format("{}: the driver refuses this tensor map", owner); },
                   [&] { put(encode(*map, address(map->address)).bytes); });
    } else {
      put(address(std::get<Pointer>(field.value)));
    }
  }
}

std::vector<std::byte> Resolver::argument(const Launch& launch, std::size_t index) const {
  std::vector<std::byte> bytes = launch.args[index].bytes;
  lay_over(bytes, launch.args[index].fields, fmt::format("args[{}]", index));
  return bytes;
}

RunResult run(Launch launch, const RunOptions& options, const Hooks& hooks) {
  LoadedLaunch loaded(launch, hooks.edit_model, hooks.lent);
  auto [report, printed, held, settled, confirmed] =
      hooks.launch ? hooks.launch(loaded.session(), loaded.dispatch())
                   : loaded.session().launch(loaded.dispatch(), options, {hooks.make_listener});
  loaded.read_variables();
  RunResult result{std::move(report), std::move(launch.buffers), std::move(printed)};
  if (result.report.finished) compare_buffers(result.buffers, result.report);
  return result;
}

}  // namespace sim

RunResult run(Launch launch, const RunOptions& options) {
  return sim::run(std::move(launch), options, {});
}

const Array& RunResult::buffer(std::string_view name) const {
  for (const Buffer& candidate : buffers) {
    if (candidate.name == name) return candidate.data;
  }
  bad_input("the launch has no buffer '{}'", name);
}

}  // namespace tcsim
