// The commands that print values and the machine's state.
#include <fmt/format.h>

#include <fstream>

#include "apps/debug/command.h"
#include "apps/debug/describe.h"
#include "apps/render/explanation.h"
#include "apps/render/views.h"
#include "sim/debug/machine_state.h"
#include "sim/debug/variables.h"
#include "sim/launch/report.h"

namespace tcsim::debug {
namespace {

using sim::parse_number;

// Values.

std::string print(Console& console, Arguments arguments) {
  constexpr std::size_t kMostRows = 32;
  if (arguments.text.empty()) return render::to_text(console.debugger.operands(), kMostRows);
  return describe_value(console.debugger, value_of(console, arguments));
}

std::string locate(Console& console, Arguments arguments) {
  return describe_places(console.debugger, value_of(console, arguments));
}

std::string save(Console& console, Arguments arguments) {
  const std::filesystem::path file = take_word(arguments.text);
  if (file.extension() != ".npy") bad_input("name a .npy file, and then a value: save a.npy A");
  if (console.guard_output) console.guard_output(file);
  const sim::ArrayView view = value_of(console, arguments);
  save_npy(view.to_array(), file);
  return fmt::format("Saved {}, {}, as {}\n", view.name, view.type_and_shape(), file.string());
}

std::string why(Console& console, Arguments arguments) {
  render::Focus focus;
  if (const auto k = take_clause(arguments.text, "k")) focus.k = parse_number(*k);
  if (const auto mma = take_clause(arguments.text, "mma")) focus.mma = parse_number(*mma);
  sim::Debugger& debugger = console.debugger;
  const sim::ArrayView view = value_of(console, arguments);
  const sim::Breakpoint element = debugger.watch_of(view);
  const std::string value = describe_value(debugger, view);
  const std::optional<sim::Debugger::Origin> origin = debugger.explain(element, view.is_result);
  if (!origin) return value + "The launch has not written it so far.\n";
  return value +
         (origin->is_in_flight ? "A write is in flight, and this is the value that it brings:\n"
                               : "") +
         render::history_of(origin->explanation, focus);
}

// The machine's state.

std::string backtrace(Console& console, Arguments /*arguments*/) {
  std::string text;
  for (int depth = 0; const SourceFrame& frame : frames_of(console.debugger)) {
    text += fmt::format("#{:<2} {}{} at {}{}\n", depth++, frame.is_inlined ? "inlined in " : "",
                        frame.function, frame.path.empty() ? "ptx " : frame.path + ':', frame.line);
  }
  return text;
}

/// The lines around one, with a mark on that one.
std::string excerpt(std::istream& stream, u64 middle) {
  constexpr u64 kAround = 5;
  std::string text;
  std::string line;
  for (u64 number = 1; number <= middle + kAround && std::getline(stream, line); ++number) {
    if (number + kAround >= middle)
      text += fmt::format("{:2} {:<5} {:.200}\n", number == middle ? "=>" : "", number, line);
  }
  return text;
}

std::string disassemble(Console& console, Arguments /*arguments*/) {
  std::istringstream ptx(console.debugger.launch().observed.launch().ptx);
  return excerpt(ptx, console.debugger.position().instruction().line);
}

std::string list(Console& console, Arguments arguments) {
  const Site site = sim::site_of(console.debugger.position());
  if (site.source.empty()) return disassemble(console, arguments);
  if (std::error_code absent; !std::filesystem::is_regular_file(site.source_file, absent))
    bad_input("the file of {} cannot be read; for a launch, name its folder with --read-from",
              site.source);
  std::ifstream file(site.source_file);
  return excerpt(file, parse_number(site.source.substr(site.source.rfind(':') + 1)));
}

std::string or_none(const std::string& text, std::string_view what) {
  return text.empty() ? fmt::format("No {}.\n", what) : text;
}

std::string info_breakpoints(sim::Debugger& debugger) {
  std::string text;
  for (const auto& [number, breakpoint] : debugger.breakpoints())
    text += fmt::format("{:<3} {}{}\n", number, describe(breakpoint),
                        breakpoint.is_enabled ? "" : " (disabled)");
  return or_none(text, "breakpoints");
}

std::string info_buffers(sim::Debugger& debugger) {
  const sim::ObservedLaunch& launch = debugger.launch().observed;
  std::string text;
  for (std::size_t index = 0; const Buffer& buffer : launch.launch().buffers) {
    text += fmt::format("{}: {} at {:#x}\n", buffer.name, sim::type_and_shape(buffer),
                        launch.address_of_buffer(index++));
  }
  return or_none(text, "buffers");
}

std::string info_findings(sim::Debugger& debugger) {
  std::string text;
  for (std::size_t number = 1; const sim::TimedFinding& each : debugger.launch().findings)
    text += fmt::format("Finding {}: {}", number++, to_text(each.finding));
  return or_none(text, "findings");
}

std::string info_launches(sim::Debugger& debugger) {
  std::string text;
  for (std::size_t index = 0; index < debugger.launch_count(); ++index) {
    text += fmt::format("{:2} {:<4} {}\n", index == debugger.launch_index() ? "=>" : "", index + 1,
                        debugger.launch_name(index));
  }
  return or_none(text, "launches");
}

std::string info_locals(sim::Debugger& debugger) {
  debugger.paused();
  std::string text;
  for (const auto& [name, view] : sim::variables_in_scope(debugger)) {
    text += !view                   ? name + " is optimised out here\n"
            : view->axes.size() > 1 ? fmt::format("{}: {}\n", name, view->type_and_shape())
                                    : describe_value(debugger, *view);
  }
  return or_none(text, "variables are known here; nvcc describes them with -G");
}

std::string info_mbarriers(sim::Debugger& debugger) {
  std::string text;
  for (const auto& [name, phase, waiters] : sim::describe_mbarriers(debugger.focus().cluster()))
    text += fmt::format("{}: {}\n{}", name, phase, io::describe_sites(waiters));
  return or_none(text, "mbarriers");
}

std::string info_registers(sim::Debugger& debugger) {
  std::string text;
  for (const std::string_view name : sim::registers_of(debugger.position().instruction())) {
    if (const auto view = sim::find_register(debugger, name))
      text += describe_value(debugger, *view);
  }
  return or_none(text, "registers are operands of this instruction");
}

std::string info_async(sim::Debugger& debugger) {
  return or_none(io::describe_sites(sim::describe_async_work(debugger.focus().cluster())),
                 "asynchronous work is in flight");
}

std::string info_warps(sim::Debugger& debugger) {
  return io::describe_sites(sim::describe_warps(debugger.paused()));
}

const std::map<std::string_view, std::string (*)(sim::Debugger&)> kTopics{
    {"async", info_async},         {"breakpoints", info_breakpoints}, {"buffers", info_buffers},
    {"findings", info_findings},   {"launches", info_launches},       {"locals", info_locals},
    {"mbarriers", info_mbarriers}, {"registers", info_registers},     {"threads", info_warps},
    {"warps", info_warps},         {"watchpoints", info_breakpoints}};

std::string info(Console& console, Arguments arguments) {
  const auto topic = kTopics.lower_bound(arguments.text);
  if (arguments.text.empty() || topic == kTopics.end() || !topic->first.starts_with(arguments.text))
    bad_input("`info` takes one of: {}", fmt::join(info_topics(), ", "));
  return topic->second(console.debugger);
}

}  // namespace

std::vector<Command> inspection_commands() {
  return {
      {"print p", "[/TYPE] [VALUE]",
       "Print a value, or all of the instruction's operands\n"
       "  A B C D SFA SFB metadata              of an MMA; D is its result\n"
       "  tile                                  of ldmatrix, stmatrix, wmma, tcgen05.ld, st or cp\n"
       "  %r5                                   a register, by lane\n"
       "  sum  p.x                              a source variable, with nvcc -G\n"
       "  d  ::A                                a buffer\n"
       "  *0x400                                a word of shared or global memory\n"
       "  shared(0x400, f16[64,64], swizzle=128)\n"
       "  desc(%rd3, f16[64,16], major=mn)      a tile, through its matrix descriptor\n"
       "  tmem                                  as [lane, column]\n"
       "Subscripts are as in NumPy: A[3,5], d[0:8,4]. TYPE is x, d, u, or a type such as bf16.",
       print},
      {"locate", "[/TYPE] VALUE",
       "Print where each element is\n"
       "A place is LANE:REGISTER, an address, or TMEM's LANE,COLUMN, with +BIT if it is not 0.",
       locate},
      {"save", "[/TYPE] FILE.npy VALUE", "Save a value as a NumPy array", save},
      {"why", "VALUE [mma N] [k N]", "Follow an element back to the inputs", why},
      {"info i", "TOPIC",
       "List warps, mbarriers, async, registers, locals, findings, buffers, launches or "
       "breakpoints",
       info},
      {"backtrace bt where", "", "List the warp's calls, inlined or not", backtrace},
      {"list l", "", "Print the source around the warp's line", list},
      {"disassemble", "", "Print the PTX around the warp's instruction", disassemble}};
}

std::vector<std::string> info_topics() {
  std::vector<std::string> topics;
  topics.reserve(kTopics.size());
  for (const auto& [topic, describe_topic] : kTopics) topics.emplace_back(topic);
  return topics;
}

}  // namespace tcsim::debug
