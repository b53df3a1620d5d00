#include "sim/capture/capture.h"

#include "ref/tma/tensor_map.h"
#include "sim/capture/names.h"
#include "sim/capture/relocation.h"
#include "sim/capture/shapes.h"
#include "sim/launch/validate.h"
#include "sim/machine/poison.h"
#include "sim/ptx/lexer.h"

namespace tcsim::sim {
namespace {

constexpr u64 kDescriptorBytes = sizeof(ref::TensorDescriptor::bytes);

/// The arguments that encode a tensor map, or nothing if the driver would refuse them.
std::optional<TensorMap> decode_tensor_map(std::span<const std::byte> bytes, Arch arch) try {
  using Descriptor = ref::TensorDescriptor;
  Descriptor map;
  std::ranges::copy(bytes.first(kDescriptorBytes), map.bytes.begin());
  if (map.type() == nullptr || map.rank() > Descriptor::kMostRank) return std::nullopt;
  const auto field = [&](Descriptor::Field which) { return static_cast<u32>(map.get(which)); };
  TensorMap out;
  out.dtype = map.type()->name;
  out.swizzle = map.swizzle().is_none() ? 0 : map.swizzle().span;
  out.swizzle_atom = map.swizzle().atom;
  out.swizzle_flip = map.flips();
  out.interleave = 16 * field(Descriptor::kInterleave);
  out.fill_with_nan = field(Descriptor::kNanFill) != 0;
  if (field(Descriptor::kIm2col) != 0)
    out.im2col = {{},
                  {},
                  field(Descriptor::kBox),
                  field(Descriptor::kPixels),
                  static_cast<TensorMap::Im2col::Mode>(field(Descriptor::kWideMode))};
  for (int i = 0; i < map.rank(); ++i) {
    out.dims.push_back(map.get(Descriptor::kDim[i]));
    out.element_strides.push_back(field(Descriptor::kElementStride[i]));
    if (i > 0) out.strides.push_back(map.stride(i - 1));
    if (!out.im2col) out.box.push_back(field(Descriptor::kBox[i]));
    if (out.im2col && (map.is_wide() ? i == 2 : i >= 2)) {
      out.im2col->lower.push_back(static_cast<s32>(map.corner(false, i - 2)));
      out.im2col->upper.push_back(static_cast<s32>(map.corner(true, i - 2)));
    }
  }
  ref::encode_tensor_map(out, map.get(Descriptor::kAddress), arch);
  return out;
} catch (const InputError&) {
  return std::nullopt;
}

/// Replaces `free` with a function that does nothing, and keeps every line where it is.
std::string without_free(std::string_view text) {
  std::string result;
  const char* copied = text.data();
  const auto replace = [&](std::string_view old, std::string_view with) {
    result.append(std::exchange(copied, old.end()), old.begin()).append(with);
  };
  std::string_view external;
  bool is_declaration = false;
  for (ptx::Lexer lexer(text, "PTX"); !lexer.at(ptx::Token::Kind::end);) {
    const std::string_view token = lexer.take().text;
    if (token == ".extern") external = token;
    if (token == "free") {
      is_declaration = !external.empty();
      if (is_declaration) replace(external, "");
      replace(token, "tcsim_keep_block");
    }
    if (token == ";" && std::exchange(is_declaration, false)) replace(token, "{ ret; }");
    if (token == ";") external = {};
  }
  return result.append(copied, text.end());
}

/// The bytes of a piece that nothing has written, by their offsets in the piece.
std::vector<ByteRange> unwritten_ranges(const Piece& piece) {
  const u64 first = piece.extent.first - piece.allocation->address;
  const u64 end = piece.extent.end - piece.allocation->address;
  std::vector<ByteRange> ranges;
  for (u64 at = first; const auto gap = find_unwritten(*piece.allocation, at, end - at);) {
    at = gap->first + gap->second;
    ranges.push_back({gap->first - first, gap->second});
  }
  return ranges;
}

class Builder {
 public:
  Builder(const CaptureRequest& request, const ProgramIndex& index, PointerTracker& tracker,
          const Sample& sample, bool finished)
      : request_(request),
        program_(index.program()),
        module_(request.session.module_of(program_)),
        tracker_(tracker),
        sample_(sample),
        types_(index, sample),
        relocation_(relocate({request.dispatch, module_.statics, index, tracker, types_, finished,
                              request.initial != nullptr})),
        pieces_(relocation_.pieces) {}

  Capture build() && {
    describe_launch();
    leave_variables_to_the_module();
    for (const Piece& piece : pieces_) add_buffer(piece);
    for (std::size_t i = 0; i < pieces_.size(); ++i) {
      for (const u64 origin : pieces_[i].origins) add_field(origin, i);
    }
    for (const u64 origin : tracker_.facts().called) add_function(origin);
    for (std::size_t i = 0; i < pieces_.size(); ++i)
      find_addresses(pieces_[i], out_.launch.buffers[i]);
    const auto sort = [](std::vector<Field>& fields) { std::ranges::sort(fields, {}, &Field::at); };
    for (Argument& argument : out_.launch.args) sort(argument.fields);
    for (Buffer& buffer : out_.launch.buffers) sort(buffer.fields);
    return std::move(out_);
  }

 private:
  /// The argument or the buffer that contains a word, and the word's offset in it.
  struct Holder {
    std::span<const std::byte> bytes;
    std::vector<Field>& fields;
    std::vector<FunctionPointer>& functions;
    std::size_t at;
  };

  void describe_launch() {
    const Geometry& geometry = request_.dispatch.geometry;
    const std::string_view text = ptx::trim(module_.text);
    Launch& launch = out_.launch;
    // A block from an earlier malloc is an ordinary buffer here, which cannot be freed.
    launch = {
        .ptx = (tracker_.facts().frees_older_block ? without_free(text) : std::string(text)) + '\n',
        .kernel = std::string(program_.kernel().source->name),
        .arch = program_.arch,
        .grid = geometry.grid,
        .block = geometry.block,
        .shared_bytes = geometry.dynamic_shared_bytes,
        .cooperative = geometry.cooperative,
        .caveat = relocation_.caveat,
        .registers = geometry.registers};
    if (geometry.explicit_cluster) launch.cluster = geometry.cluster;
    for (const Parameter& parameter : program_.parameters) {
      const auto bytes = request_.dispatch.parameters.subspan(parameter.offset, parameter.bytes);
      launch.args.push_back({{bytes.begin(), bytes.end()}});
    }
    parameter_names_ = request_.parameter_names.empty()
                           ? parameter_names(*program_.module, *program_.kernel().source)
                           : request_.parameter_names;
    parameter_names_.resize(launch.args.size());
  }

  std::span<const std::byte> initial_bytes(const Piece& piece) const {
    return tracker_.touch(*piece.allocation)
        .initial.subspan(piece.extent.first - piece.allocation->address,
                         piece.extent.end - piece.extent.first);
  }

  /// Drops the variables that keep their initialisers' values, such as strings and tables of
  /// functions. Loading the module gives them those values again.
  void leave_variables_to_the_module() {
    GlobalMemory unused;
    std::optional<Statics> fresh;
    const auto is_constant = [&](const Piece& piece) {
      if (piece.variable == nullptr || !piece.variable->is_initialized() || piece.use.written)
        return false;
      if (!fresh) fresh.emplace(*program_.module, unused);
      return std::ranges::equal(fresh->place_of(piece.variable->name).bytes, initial_bytes(piece));
    };
    std::erase_if(pieces_,
                  [&](const Piece& piece) { return piece.origins.empty() && is_constant(piece); });
  }

  std::optional<std::size_t> parameter_at(u64 origin) const {
    for (std::size_t i = 0; i < program_.parameters.size(); ++i) {
      if (origin - window_of(Space::param) - program_.parameters[i].offset <
          program_.parameters[i].bytes)
        return i;
    }
    return std::nullopt;
  }

  std::string name_of(const Piece& piece) const {
    constexpr std::size_t kLongest = 64;
    std::string name = piece.variable != nullptr ? short_name(piece.variable->name) : "";
    for (const u64 origin : piece.origins) {
      const auto parameter = is_global(origin) ? std::nullopt : parameter_at(origin);
      const u64 bytes =
          tracker_.facts().tensor_maps.contains(origin) ? kDescriptorBytes : sizeof(u64);
      if (name.empty() && parameter && program_.parameters[*parameter].bytes == bytes)
        name = parameter_names_[*parameter];
    }
    const bool is_free = !name.empty() && name.size() <= kLongest && !names_.contains(name);
    for (std::size_t number = names_.size(); !is_free; ++number) {
      name = fmt::format("buffer{}", number);
      if (!names_.contains(name)) break;
    }
    return name;
  }

  void add_buffer(const Piece& piece) {
    const std::span<const std::byte> bytes = initial_bytes(piece);
    ElementType type = types_.of(piece.use).value_or(ElementType{});
    if (bytes.size() % type.dtype.size != 0) type = {};
    Buffer buffer{name_of(piece),
                  Array(type.dtype, infer_shape(piece.extent, type.dtype.size, piece.use, sample_,
                                                request_.dispatch.geometry))};
    std::ranges::copy(bytes, buffer.data.bytes().begin());
    buffer.format = type.format;
    buffer.unwritten = unwritten_ranges(piece);
    if (piece.variable != nullptr) buffer.variable = piece.variable->name;
    names_.insert(buffer.name);
    piece_at_[piece.extent.end] = out_.launch.buffers.size();
    out_.launch.buffers.push_back(std::move(buffer));
    out_.addresses.push_back(piece.extent.first);
    out_.written.push_back(piece.use.written);
  }

  /// Returns nothing for a word of a variable that is not saved as a buffer.
  std::optional<Holder> holder_of(u64 origin) {
    if (const auto index = is_global(origin) ? std::nullopt : parameter_at(origin)) {
      Argument& argument = out_.launch.args[*index];
      return Holder{argument.bytes, argument.fields, argument.functions,
                    origin - window_of(Space::param) - program_.parameters[*index].offset};
    }
    for (auto next = piece_at_.upper_bound(origin); next != piece_at_.end(); ++next) {
      const Piece& piece = pieces_[next->second];
      if (!piece.holds(origin)) continue;
      Buffer& buffer = out_.launch.buffers[next->second];
      return Holder{buffer.data.bytes(), buffer.fields, buffer.functions,
                    origin - piece.extent.first};
    }
    return std::nullopt;
  }

  void add_field(u64 origin, std::size_t target) {
    const std::optional<Holder> holder = holder_of(origin);
    if (!holder) return;
    const std::span<const std::byte> rest = holder->bytes.subspan(holder->at);
    if (rest.size() < sizeof(u64)) {
      out_.launch.caveat = "the halves of a pointer are separate parameters";
      return;
    }
    Field field{holder->at, Pointer{out_.launch.buffers[target].name,
                                    static_cast<s64>(tracker_.value_at(origin) -
                                                     pieces_[target].extent.first)}};
    const bool is_map =
        tracker_.facts().tensor_maps.contains(origin) && rest.size() >= kDescriptorBytes;
    if (auto map = is_map ? decode_tensor_map(rest, program_.arch) : std::nullopt) {
      map->address = std::get<Pointer>(field.value);
      field.value = *std::move(map);
    }
    holder->fields.push_back(std::move(field));
  }

  void add_function(u64 origin) {
    if (origin == 0)
      out_.launch.caveat = "the kernel calls an address that is not derived from a pointer";
    const std::optional<Holder> holder = origin > Tag::kKernel ? holder_of(origin) : std::nullopt;
    if (!holder) return;
    const auto function = program_.function_at.find(tracker_.value_at(origin));
    if (function == program_.function_at.end()) return;
    holder->functions.push_back(
        {holder->at, std::string(program_.functions[function->second].source->name)});
  }

  /// Lists the bytes that hold addresses after the run, which comparisons leave out. A tensor map
  /// is opaque, so all of it counts.
  void find_addresses(const Piece& piece, Buffer& buffer) const {
    const PointerFacts& facts = tracker_.facts();
    const auto now = [&](u64 address) {
      return &piece.allocation->bytes[address - piece.allocation->address];
    };
    std::map<u64, u64> found;
    const auto add = [&](u64 address, u64 bytes) {
      if (piece.holds(address))
        found[address] = std::max(found[address], std::min(address + bytes, piece.extent.end));
    };
    const auto add_if_unchanged = [&](std::size_t at, u64 bytes) {
      if (std::memcmp(now(piece.extent.first + at), &buffer.data.bytes()[at], sizeof(u64)) == 0)
        add(piece.extent.first + at, bytes);
    };
    for (const Field& field : buffer.fields) add_if_unchanged(field.at, bytes_of(field));
    for (const FunctionPointer& function : buffer.functions)
      add_if_unchanged(function.at, sizeof(u64));
    for (const u64 address : facts.written_tensor_maps) add(address, kDescriptorBytes);
    for (const auto& [address, word] : tracker_.touch(*piece.allocation).tags.words()) {
      const Tag tag = Tag::of(word);
      const u64 origin = tag.origin();
      const bool is_address = origin == Tag::kKernel || relocation_.pointers.contains(origin) ||
                              facts.called.contains(origin);
      if (!is_address || !piece.holds(address)) continue;
      if (tag.part() != Tag::Part::high || address % 8 != 4) {
        add(address, 4);
      } else {
        add(address - 4, facts.tensor_maps.contains(origin) ? kDescriptorBytes : sizeof(u64));
      }
    }

    std::vector<ByteRange> ranges;
    for (const auto& [first, end] : found) {
      const u64 at = first - piece.extent.first;
      if (ranges.empty() || at > ranges.back().at + ranges.back().bytes) ranges.push_back({at, 0});
      ranges.back().bytes =
          std::max(ranges.back().bytes, end - piece.extent.first - ranges.back().at);
    }
    if (!ranges.empty() || !buffer.fields.empty() || !buffer.functions.empty())
      buffer.addresses = ranges;
  }

  const CaptureRequest& request_;
  const Program& program_;
  const Module& module_;
  PointerTracker& tracker_;
  const Sample& sample_;
  ElementTypes types_;
  Relocation relocation_;
  std::vector<Piece>& pieces_;
  std::vector<std::string> parameter_names_;
  std::set<std::string> names_;
  std::map<u64, std::size_t> piece_at_;  ///< From a piece's end address to its index.
  Capture out_;
};

}  // namespace

Capture run_and_capture(const CaptureRequest& request, const RunOptions& options) {
  Session& session = request.session;
  const Dispatch dispatch = session.observed(request.dispatch);
  const ProgramIndex index(dispatch.program);
  PointerTracker tracker(index, dispatch, request.initial);
  Sampling sampling(index);
  const ListenerFactory listeners = combine_listeners(
      {[&](Cluster& cluster) { return tracker.make_listener(cluster); },
       [&](Cluster& cluster) { return sampling.make_listener(cluster); }, request.listeners});
  Capture capture;
  const auto build = [&](bool finished) {
    capture = Builder(request, index, tracker, sampling.sample(), finished).build();
  };
  capture.result = session.launch(dispatch, options, {listeners, build});
  return capture;
}

}  // namespace tcsim::sim
