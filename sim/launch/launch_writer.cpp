// Writes launch.json, and whole launch folders.
#include <fmt/format.h>

#include "base/files.h"
#include "base/json.h"
#include "sim/launch/element_type.h"
#include "sim/launch/launch_file.h"
#include "sim/launch/validate.h"

namespace tcsim {
namespace io {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const Pointer& pointer) {
  Json json{{"buffer", pointer.buffer}};
  if (pointer.offset != 0) json["offset"] = pointer.offset;
  return json;
}

Json describe(const TensorMap& map) {
  Json json = describe(map.address);
  json["dtype"] = map.dtype;
  json["dims"] = map.dims;
  json["strides"] = map.strides;
  if (!map.box.empty() || !map.im2col) json["box"] = map.box;
  if (const auto& window = map.im2col) {
    json["im2col"] = {{"lower", window->lower},
                      {"upper", window->upper},
                      {"channels", window->channels},
                      {"pixels", window->pixels}};
    using Mode = TensorMap::Im2col::Mode;
    if (window->mode != Mode::plain)
      json["im2col"]["wide"] = window->mode == Mode::wide ? "w" : "w128";
  }
  if (map.swizzle_flip) json["swizzle_flip"] = true;
  if (map.interleave != 0) json["interleave"] = map.interleave;
  if (map.swizzle_atom != 16) json["swizzle_atom"] = map.swizzle_atom;
  if (!map.element_strides.empty()) json["element_strides"] = map.element_strides;
  json["swizzle"] = map.swizzle;
  json["oob_fill"] = map.fill_with_nan ? "nan" : "zero";
  return {{"tensormap", json}};
}

Json describe(const Field& field) {
  return std::visit([](const auto& value) { return describe(value); }, field.value);
}

Json describe(const std::vector<Field>& fields, const std::vector<FunctionPointer>& functions) {
  Json json = Json::array();
  for (const Field& field : fields) {
    json.push_back({{"at", field.at}});
    json.back().update(describe(field));
  }
  for (const auto& [at, function] : functions) json.push_back({{"at", at}, {"function", function}});
  return json;
}

Json describe(const std::vector<ByteRange>& ranges) {
  Json json = Json::array();
  for (const auto& [at, bytes] : ranges) json.push_back({at, bytes});
  return json;
}

Json describe(const Argument& argument) {
  const std::size_t size = argument.bytes.size();
  if (argument.fields.size() == 1 && size == sim::bytes_of(argument.fields[0]))
    return describe(argument.fields[0]);
  if (argument.fields.empty() && argument.functions.empty() && one_of(size, {1, 2, 4, 8})) {
    u64 bits = 0;
    std::memcpy(&bits, argument.bytes.data(), size);
    return {{fmt::format("u{}", 8 * size), bits}};
  }
  std::string hex;
  for (const std::byte byte : argument.bytes) hex += fmt::format("{:02x}", static_cast<u8>(byte));
  return {{"struct", {{"hex", hex}, {"fields", describe(argument.fields, argument.functions)}}}};
}

/// Whether the buffer can be saved as a count of zero "bytes", and read back with its type and
/// shape.
bool needs_no_file(const Buffer& buffer) {
  const Array& data = buffer.data;
  const bool shaped = buffer.expect ? data.dtype() == buffer.expect->dtype() &&
                                          data.shape() == buffer.expect->shape()
                                    : data.dtype() == DType{} && data.shape().size() == 1;
  return shaped && std::all_of(data.bytes().begin(), data.bytes().end(),
                               [](std::byte byte) { return byte == std::byte{0}; });
}

}  // namespace

std::string describe_launch(const Launch& launch,
                            const std::function<void(const std::string&, const Array&)>& keep) {
  sim::validate_buffers(launch);
  Json json{{"version", 1}};
  if (launch.arch) json["arch"] = name(*launch.arch);
  json["ptx"] = "kernel.ptx";
  if (!launch.kernel.empty()) json["kernel"] = launch.kernel;
  json["grid"] = launch.grid;
  json["block"] = launch.block;
  if (launch.cluster) json["cluster"] = *launch.cluster;
  json["shared_bytes"] = launch.shared_bytes;
  if (launch.cooperative) json["cooperative"] = true;
  if (launch.registers) json["registers"] = *launch.registers;

  Json buffers = Json::object();
  for (const Buffer& buffer : launch.buffers) {
    const auto file = [&](std::string_view suffix, const Array& array) {
      // A dot is doubled, so that buffer "d.expect" cannot take the file of d's expected bytes.
      std::string name = fmt::format("{}{}", fmt::join(split(buffer.name, '.'), ".."), suffix);
      keep(name, array);
      return name;
    };
    Json& entry = buffers[buffer.name];
    if (needs_no_file(buffer)) {
      entry["bytes"] = buffer.data.bytes().size();
    } else {
      entry["data"] = file(".npy", buffer.data);
    }
    if (buffer.format) entry["as"] = sim::type_and_shape(buffer);
    if (buffer.scratch) entry["scratch"] = true;
    if (!buffer.variable.empty()) entry["variable"] = buffer.variable;
    if (!buffer.fields.empty() || !buffer.functions.empty())
      entry["fields"] = describe(buffer.fields, buffer.functions);
    if (buffer.addresses) entry["addresses"] = describe(*buffer.addresses);
    if (!buffer.unwritten.empty()) entry["unwritten"] = describe(buffer.unwritten);
    if (buffer.expect) entry["expect"] = file(".expect.npy", *buffer.expect);
  }
  json["buffers"] = buffers;
  json["args"] = Json::array();
  for (const Argument& argument : launch.args) json["args"].push_back(describe(argument));
  if (!launch.caveat.empty()) json["caveat"] = launch.caveat;
  if (!launch.origin.empty()) json["origin"] = launch.origin;
  return to_text(json);
}

}  // namespace io

void save_launch(const Launch& launch, const std::filesystem::path& folder) {
  io::write_folder(folder, [&](const std::filesystem::path& scratch) {
    const auto keep = [&](const std::string& name, const Array& array) {
      save_npy(array, scratch / name);
    };
    io::write_file(scratch / "launch.json", io::describe_launch(launch, keep));
    io::write_file(scratch / "kernel.ptx", launch.ptx);
  });
}

}  // namespace tcsim
