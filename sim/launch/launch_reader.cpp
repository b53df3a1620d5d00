// Reads launch.json, and the files that it names.
#include <unistd.h>

#include <charconv>

#include "base/files.h"
#include "base/json.h"
#include "ref/number/format.h"
#include "sim/launch/element_type.h"
#include "sim/launch/function_pointers.h"
#include "sim/launch/launch_file.h"
#include "sim/ptx/type.h"

namespace tcsim {
namespace io {
namespace {

Dim3 read_dimensions(const JsonView& view) {
  const std::vector<JsonView> items = view.items();
  if (items.empty() || items.size() > 3) view.fail("expected one to three sizes");
  Dim3 dims{1, 1, 1};
  for (std::size_t axis = 0; axis < items.size(); ++axis)
    dims.at(axis) = static_cast<u32>(items[axis].integer(1, ~u32{0}));
  return dims;
}

Pointer read_pointer(const JsonView& view) {
  const auto offset = view.find("offset");
  return {view["buffer"].string(), offset ? offset->as<s64>() : 0};
}

TensorMap read_tensor_map(const JsonView& view) {
  view.allow_keys({"buffer", "offset", "dtype", "dims", "strides", "box", "element_strides",
                   "swizzle", "oob_fill", "interleave", "swizzle_atom", "swizzle_flip", "im2col"});
  TensorMap map{read_pointer(view), view["dtype"].string(), view["dims"].list<u64>(), {}, {}};
  if (const auto window = view.find("im2col")) {
    window->allow_keys({"lower", "upper", "channels", "pixels", "wide"});
    map.im2col = {(*window)["lower"].list<s32>(), (*window)["upper"].list<s32>(),
                  (*window)["channels"].as<u32>(), (*window)["pixels"].as<u32>()};
    if (const auto wide = window->find("wide")) {
      using Mode = TensorMap::Im2col::Mode;
      const std::string mode = wide->string();
      if (mode != "w" && mode != "w128") wide->fail(R"(must be "w" or "w128")");
      map.im2col->mode = mode == "w" ? Mode::wide : Mode::wide_128;
    }
  }
  if (!map.im2col || view.find("box")) map.box = view["box"].list<u32>();
  if (const auto interleave = view.find("interleave")) map.interleave = interleave->as<u32>();
  if (const auto atom = view.find("swizzle_atom")) map.swizzle_atom = atom->as<u32>();
  if (const auto flip = view.find("swizzle_flip")) map.swizzle_flip = flip->boolean();
  if (const auto strides = view.find("strides")) map.strides = strides->list<u64>();
  if (const auto strides = view.find("element_strides")) map.element_strides = strides->list<u32>();
  if (const auto swizzle = view.find("swizzle")) map.swizzle = swizzle->as<u32>();
  if (const auto fill = view.find("oob_fill")) {
    map.fill_with_nan = fill->string() == "nan";
    if (!map.fill_with_nan && fill->string() != "zero") fill->fail(R"(expected "zero" or "nan")");
  }
  return map;
}

std::vector<std::byte> read_hex(const JsonView& view) {
  std::string digits = view.string();
  std::erase(digits, ' ');
  std::vector<std::byte> bytes;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    u8 value = 0;
    const char* end = digits.data() + std::min(at + 2, digits.size());
    if (std::from_chars(&digits[at], end, value, 16).ptr != &digits[at] + 2) {
      view.fail(fmt::format("byte {} is not two hexadecimal digits", at / 2));
    }
    bytes.push_back(std::byte{value});
  }
  return bytes;
}

/// Reads the "fields" list into `owner`, which is an Argument or a Buffer.
template <class Owner>
void read_fields(const JsonView& view, Owner& owner) {
  const auto list = view.find("fields");
  for (const JsonView& field : list ? list->items() : std::vector<JsonView>{}) {
    const auto at = field["at"].as<u64>();
    if (const auto map = field.find("tensormap")) {
      field.allow_keys({"at", "tensormap"});
      owner.fields.push_back({at, read_tensor_map(*map)});
    } else if (const auto function = field.find("function")) {
      field.allow_keys({"at", "function"});
      owner.functions.push_back({at, function->string()});
    } else {
      field.allow_keys({"at", "buffer", "offset"});
      owner.fields.push_back({at, read_pointer(field)});
    }
  }
}

Argument read_struct(const JsonView& view) {
  view.allow_keys({"hex", "fields"});
  Argument argument{read_hex(view["hex"])};
  read_fields(view, argument);
  return argument;
}

std::vector<ByteRange> read_ranges(const JsonView& view, std::size_t size) {
  std::vector<ByteRange> ranges;
  for (const JsonView& item : view.items()) {
    const std::vector<u64> pair = item.list<u64>();
    const u64 least = ranges.empty() ? 0 : ranges.back().at + ranges.back().bytes;
    if (pair.size() != 2 || pair[0] < least || pair[0] > size || pair[1] > size - pair[0])
      item.fail(fmt::format("expected [offset, bytes], from offset {} up to {}", least, size));
    ranges.push_back({pair[0], pair[1]});
  }
  return ranges;
}

std::size_t zeros_in(const JsonView& buffer) {
  const auto bytes = buffer.find("bytes");
  return bytes ? static_cast<std::size_t>(bytes->integer(0, s64{1} << 35)) : 0;
}

/// Refuses zero-filled buffers larger than physical memory: the OOM killer would leave no message.
void require_memory_for(const JsonView& buffers) {
  u64 total = 0;
  for (const auto& [name, buffer] : buffers.members())
    total += buffer.find("expect") ? 0 : zeros_in(buffer);
  const auto present = static_cast<u64>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (total > present)
    unsupported("this machine has too little memory: {} bytes, for buffers of {}", present, total);
}

Buffer read_buffer(const std::string& name, const JsonView& view, const LaunchFiles& files) {
  view.allow_keys(
      {"data", "bytes", "expect", "scratch", "fields", "variable", "as", "addresses", "unwritten"});
  const auto load = [&](const JsonView& file) {
    const std::string path = file.string();
    return with_context([&] { return file.path(); }, [&] { return files.array(path); });
  };
  const auto data = view.find("data");
  if (data.has_value() == view.find("bytes").has_value())
    view.fail(R"(it needs either "data" or "bytes")");
  Buffer buffer{name, {}};
  read_fields(view, buffer);
  if (const auto variable = view.find("variable")) buffer.variable = variable->string();
  if (const auto scratch = view.find("scratch")) buffer.scratch = scratch->boolean();
  if (const auto expect = view.find("expect")) buffer.expect = load(*expect);
  if (data) {
    buffer.data = load(*data);
  } else if (!buffer.expect) {
    buffer.data = Array({}, {zeros_in(view)});
  } else if (buffer.expect->bytes().size() == zeros_in(view)) {
    buffer.data = Array(buffer.expect->dtype(), buffer.expect->shape());
  } else {
    bad_input("buffer '{}' has {} bytes, but its expected contents have {}", name, zeros_in(view),
              buffer.expect->bytes().size());
  }
  if (const auto type = view.find("as")) {
    const std::string text = type->string();
    with_context([&] { return type->path(); }, [&] { sim::reinterpret(buffer, text); });
  }
  if (const auto ranges = view.find("addresses"))
    buffer.addresses = read_ranges(*ranges, buffer.data.bytes().size());
  if (const auto ranges = view.find("unwritten"))
    buffer.unwritten = read_ranges(*ranges, buffer.data.bytes().size());
  return buffer;
}

Argument read_number(ptx::Type type, const JsonView& view) {
  u64 bits = 0;
  if (!type.is_float()) {
    const s128 most = low_bits(type.is_signed() ? type.bits - 1 : type.bits);
    bits = static_cast<u64>(view.integer(type.is_signed() ? -most - 1 : 0, most));
  } else if (view.json().is_string() && one_of(view.string(), {"inf", "-inf", "nan"})) {
    bits = encode(type.format, std::stod(view.string()));
  } else {
    bits = encode(type.format, view.number());
    const ref::FormatInfo& format = ref::info(type.format);
    if (format.magnitude(bits) > format.largest_finite())
      view.fail(R"(the number is too large for its type; write "inf" for infinity)");
  }
  Argument argument = Argument::of(bits);
  argument.bytes.resize(type.bytes());
  return argument;
}

Argument read_argument(const JsonView& view) {
  if (view.find("buffer")) {
    view.allow_keys({"buffer", "offset"});
    Pointer pointer = read_pointer(view);
    return Argument::pointer(std::move(pointer.buffer), pointer.offset);
  }
  view.allow_keys({"buffer", "tensormap", "struct", "u8", "u16", "u32", "u64", "s8", "s16", "s32",
                   "s64", "f16", "bf16", "f32", "f64"});
  const auto members = view.members();
  if (members.size() != 1) view.fail(R"(an argument has one key, such as "buffer" or "u32")");
  const auto& [kind, value] = members[0];
  if (const auto type = ptx::find_type(kind)) return read_number(*type, value);
  return kind == "struct" ? read_struct(value) : Argument::tensor_map(read_tensor_map(value));
}

}  // namespace

Launch parse_launch(std::string_view json, const LaunchFiles& files) {
  const nlohmann::json document = parse_json(json);
  const JsonView root(document);
  if (const auto version = root["version"].as<u32>(); version != 1) {
    root["version"].fail(fmt::format("this tcsim reads version 1, not {}", version));
  }
  root.allow_keys({"version", "arch", "ptx", "kernel", "grid", "block", "cluster", "shared_bytes",
                   "buffers", "args", "origin", "cooperative", "caveat", "registers"});

  Launch launch;
  launch.grid = read_dimensions(root["grid"]);
  launch.block = read_dimensions(root["block"]);
  if (const auto cluster = root.find("cluster")) launch.cluster = read_dimensions(*cluster);
  if (const auto cooperative = root.find("cooperative"))
    launch.cooperative = cooperative->boolean();
  if (const auto registers = root.find("registers")) {
    launch.registers = registers->as<u32>();
    if (*launch.registers < 1 || *launch.registers > 255) registers->fail("must be from 1 to 255");
  }
  if (const auto arch = root.find("arch")) launch.arch = parse_arch(arch->string());
  if (const auto caveat = root.find("caveat")) launch.caveat = caveat->string();
  if (const auto kernel = root.find("kernel")) launch.kernel = kernel->string();
  if (const auto bytes = root.find("shared_bytes")) launch.shared_bytes = bytes->as<u32>();
  for (const JsonView& argument : root["args"].items())
    launch.args.push_back(read_argument(argument));
  if (const auto origin = root.find("origin")) {
    for (const auto& [key, value] : origin->members()) {
      launch.origin[key] = value.json().is_string() ? value.string() : value.json().dump();
    }
  }
  launch.ptx_name = root["ptx"].string();
  launch.ptx = files.text(launch.ptx_name);
  require_memory_for(root["buffers"]);
  for (const auto& [name, buffer] : root["buffers"].members())
    launch.buffers.push_back(read_buffer(name, buffer, files));
  sim::set_function_pointers(launch);
  return launch;
}

std::filesystem::path folder_named_by(const std::filesystem::path& path) {
  if (std::error_code absent; is_directory(path, absent)) return path;
  return path.has_parent_path() ? path.parent_path() : ".";
}

Launch load_launch_within(const std::filesystem::path& path,
                          std::vector<std::filesystem::path> folders) {
  const auto confined = [&](const std::filesystem::path& file) {
    if (std::error_code absent; exists(file, absent) && !is_below(file, folders)) {
      bad_input(
          "{}: leads outside the folder that was named, so it is not read; if you trust the "
          "launch, name the file's folder with --read-from, or `read_from` in C++ and Python",
          file.string());
    }
    return file;
  };
  std::error_code absent;
  const std::filesystem::path file = is_directory(path, absent) ? path / "launch.json" : path;
  const std::filesystem::path folder = file.parent_path();
  const std::string text = read_file(confined(file));
  const LaunchFiles files{
      [&](const std::string& name) { return read_file(confined(folder / name)); },
      [&](const std::string& name) { return load_npy(confined(folder / name)); }};
  Launch launch =
      with_context([&] { return file.string(); }, [&] { return parse_launch(text, files); });
  launch.ptx_name = (folder / launch.ptx_name).string();
  // The name in a `.file` line may be relative to the launch's own folder.
  if (is_below(folder_named_by(file), folders)) folders.push_back(folder_named_by(file));
  launch.source_folders = std::move(folders);
  return launch;
}

}  // namespace io

Launch load_launch(const std::filesystem::path& path,
                   const std::vector<std::filesystem::path>& read_from) {
  std::vector folders = read_from;
  folders.push_back(io::folder_named_by(path));
  return io::load_launch_within(path, std::move(folders));
}

}  // namespace tcsim
