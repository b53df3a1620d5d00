#include "apps/debug/console.h"

#include <fmt/format.h>

#include <fstream>

#include "apps/debug/describe.h"
#include "apps/render/explanation.h"
#include "apps/render/views.h"
#include "sim/debug/machine_state.h"
#include "sim/debug/values.h"
#include "sim/debug/variables.h"
#include "sim/launch/report.h"
#include "sim/rules/kernel_name.h"

namespace tcsim::debug {
namespace {

using sim::Breakpoint;
using sim::Direction;
using sim::parse_number;
using sim::Stride;

/// What follows a command's name.
struct Arguments {
  std::string_view text;
  std::string_view type;  ///< The "f16" of "print/f16".
};

struct Command {
  std::string_view names;  ///< Separated by spaces, the whole name first.
  std::string_view usage;  ///< Empty if the command takes no argument.
  std::string_view help;
  std::string (*run)(Console&, Arguments);
};

std::span<const Command> commands();

std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text = sim::trimmed(text.substr(word.size()));
  return word;
}

/// Takes `key VALUE` off the end of the text, and returns the value.
std::optional<std::string_view> take_clause(std::string_view& text, std::string_view key) {
  const std::size_t space = text.rfind(' ');
  const std::string_view before = sim::trimmed(text.substr(0, space));
  if (space == std::string_view::npos || before.substr(before.rfind(' ') + 1) != key)
    return std::nullopt;
  const std::string_view value = text.substr(space + 1);
  text = sim::trimmed(before.substr(0, before.size() - key.size()));
  return value;
}

int parse_small_number(std::string_view text, u64 least = 0) {
  const u64 number = parse_number(text);
  if (number < least || number > std::numeric_limits<int>::max())
    bad_input("{} is out of range; the least is {}", number, least);
  return static_cast<int>(number);
}

Dim3 parse_cta(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ',');
  if (parts.size() > 3) bad_input("'{}' is not a CTA, such as 1 or 1,0,0", text);
  Dim3 cta{};
  for (std::size_t axis = 0; axis < parts.size(); ++axis)
    cta.at(axis) = parse_small_number(parts[axis]);
  return cta;
}

std::string moved(Console& console, sim::Stop stop) {
  for (const sim::Hit& hit : stop.hits) console.finding = hit.finding.value_or(console.finding);
  return describe(console.debugger, console.stop.emplace(std::move(stop)));
}

sim::ArrayView value_of(Console& console, Arguments arguments) {
  sim::ArrayView view = sim::evaluate(console.debugger, arguments.text);
  if (arguments.type.empty()) return view;
  using Kind = sim::NumberType::Kind;
  const std::size_t letter = std::string_view("xud").find(arguments.type);
  const auto type = arguments.type.size() == 1 && letter != std::string_view::npos
                        ? sim::NumberType{static_cast<Kind>(letter), view.type.bits}
                        : sim::NumberType::find(arguments.type);
  if (!type) bad_input("'/{}' is not x, d, u or a type, such as /bf16", arguments.type);
  return view.as(*type);
}

// Breakpoints.

std::string add_breakpoint(Console& console, Breakpoint breakpoint) {
  const bool is_watch = std::holds_alternative<Breakpoint::Watch>(breakpoint.target);
  const int number = console.debugger.add(std::move(breakpoint));
  return fmt::format("{} {}: {}\n", is_watch ? "Watchpoint" : "Breakpoint", number,
                     describe(console.debugger.breakpoints().at(number)));
}

template <bool kIsTemporary>
std::string break_at(Console& console, Arguments arguments) {
  Breakpoint breakpoint{.target = Breakpoint::Errors{}, .is_temporary = kIsTemporary};
  std::string_view text = arguments.text;
  take_conditions(text, breakpoint);
  if (text.empty()) bad_input("name a line, a kernel or a rule; see `help break`");
  if (text.starts_with("rule ")) {
    take_word(text);
    breakpoint.target = Breakpoint::Rules{sim::rules_matching(std::string(text))};
    breakpoint.text = fmt::format("rule {}", text);
  } else if (!text.starts_with("kernel ") && (std::isdigit(static_cast<u8>(text[0])) != 0 ||
                                              (text.find(':') != std::string_view::npos &&
                                               text.find("::") == std::string_view::npos))) {
    breakpoint.target = sim::LineSpec::parse(text);
  } else {
    if (text.starts_with("kernel ")) take_word(text);
    breakpoint.target = Breakpoint::Kernel{std::string(text)};
    breakpoint.text = fmt::format("kernel {}", text);
  }
  return add_breakpoint(console, std::move(breakpoint));
}

std::string watch(Console& console, Arguments arguments) {
  Breakpoint breakpoint{Breakpoint::Errors{}};
  take_conditions(arguments.text, breakpoint);
  const bool is_mbarrier = arguments.text.starts_with("mbarrier ");
  if (is_mbarrier) take_word(arguments.text);
  Breakpoint watched = is_mbarrier ? sim::mbarrier_watch(console.debugger, arguments.text)
                                   : console.debugger.watch_of(value_of(console, arguments));
  breakpoint.target = std::move(watched.target);
  breakpoint.text = std::move(watched.text);
  return add_breakpoint(console, std::move(breakpoint));
}

/// The numbers that a command names, or else those of all the user's breakpoints.
std::vector<int> breakpoints_named(const Console& console, std::string_view text) {
  std::vector<int> numbers;
  for (const auto& [number, breakpoint] : console.debugger.breakpoints()) {
    if (text.empty() && number != sim::Debugger::kErrors) numbers.push_back(number);
  }
  while (!text.empty()) numbers.push_back(parse_small_number(take_word(text)));
  return numbers;
}

std::string delete_breakpoints(Console& console, Arguments arguments) {
  for (const int number : breakpoints_named(console, arguments.text))
    console.debugger.remove(number);
  return "";
}

template <bool kIsEnabled>
std::string enable(Console& console, Arguments arguments) {
  for (const int number : breakpoints_named(console, arguments.text))
    console.debugger.enable(number, kIsEnabled);
  return "";
}

// Motions.

std::string run(Console& console, Arguments /*arguments*/) {
  console.debugger.restart();
  return moved(console, console.debugger.resume(Direction::forwards));
}

std::string start(Console& console, Arguments arguments) {
  const int launch = arguments.text.empty() ? 1 : parse_small_number(arguments.text, 1);
  return moved(console, console.debugger.go_to_launch(launch - 1));
}

template <Direction kDirection>
std::string resume(Console& console, Arguments arguments) {
  int count = arguments.text.empty() ? 1 : parse_small_number(arguments.text, 1);
  sim::Stop stop = console.debugger.resume(kDirection);
  while (--count > 0 && stop.reason == sim::Stop::Reason::hit)
    stop = console.debugger.resume(kDirection);
  return moved(console, std::move(stop));
}

template <Stride kStride, Direction kDirection>
std::string step(Console& console, Arguments arguments) {
  int count = arguments.text.empty() ? 1 : parse_small_number(arguments.text, 1);
  sim::Stop stop = console.debugger.step(kStride, kDirection);
  while (--count > 0 && stop.reason == sim::Stop::Reason::arrived &&
         !console.debugger.is_interrupted())
    stop = console.debugger.step(kStride, kDirection);
  return moved(console, std::move(stop));
}

std::string last_write(Console& console, Arguments arguments) {
  sim::Debugger& debugger = console.debugger;
  return moved(console, debugger.go_to_last_write(debugger.watch_of(value_of(console, arguments))));
}

std::string finding(Console& console, Arguments arguments) {
  const std::size_t index =
      arguments.text.empty() ? console.finding : parse_small_number(arguments.text, 1) - 1;
  const std::string place = moved(console, console.debugger.go_to_finding(index, 0));
  console.finding = index;
  return to_text(console.debugger.launch().findings[index].finding) + place;
}

std::string access(Console& console, Arguments arguments) {
  return moved(console, console.debugger.go_to_finding(console.finding,
                                                       parse_small_number(arguments.text, 1) - 1));
}

std::string warp(Console& console, Arguments arguments) {
  sim::Debugger& debugger = console.debugger;
  const std::optional<std::string_view> named = take_clause(arguments.text, "cta");
  const Dim3 cta = named ? parse_cta(*named) : debugger.focus().cta().id;
  const int index =
      arguments.text.empty() ? debugger.focus().index() : parse_small_number(arguments.text);
  const sim::Cluster& cluster = debugger.focus().cluster();
  for (const sim::Warp& each : cluster.warps()) {
    if (each.cta().id != cta || each.index() != index) continue;
    if (each.is_finished()) bad_input("warp {} has exited", index);
    debugger.set_focus(cluster.index_of(each));
    return describe_position(debugger);
  }
  bad_input(
      "warp {} of CTA {} is not in the cluster that is running; a breakpoint with `cta` leads "
      "to another CTA",
      index, sim::to_string(cta));
}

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
  const Breakpoint element = debugger.watch_of(view);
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
    bad_input("`info` takes one of: {}", fmt::join(console.complete("info "), ", "));
  return topic->second(console.debugger);
}

std::string_view name_of(const Command& command) { return split(command.names, ' ')[0]; }

/// A command may be shortened for as long as it stays unique.
const Command& find_command(std::string_view word) {
  std::vector<std::string_view> names;
  const Command* found = nullptr;
  for (const Command& command : commands()) {
    if (contains(split(command.names, ' '), word)) return command;
    if (!command.names.starts_with(word)) continue;
    found = &command;
    names.push_back(name_of(command));
  }
  if (found == nullptr) bad_input("there is no command '{}'; `help` lists them", word);
  if (names.size() > 1) bad_input("'{}' may mean any of: {}", word, fmt::join(names, ", "));
  return *found;
}

std::string help(Console& /*console*/, Arguments arguments) {
  if (!arguments.text.empty()) {
    const Command& command = find_command(arguments.text);
    return fmt::format("{} {}\n{}\n", fmt::join(split(command.names, ' '), ", "), command.usage,
                       command.help);
  }
  std::string text;
  for (const Command& command : commands())
    text += fmt::format("{:<17} {}\n", name_of(command), split(command.help, '\n')[0]);
  return text + "`help COMMAND` says more. At a terminal, an empty line repeats a motion.\n";
}

std::string quit(Console& console, Arguments /*arguments*/) {
  console.has_quit = true;
  return "";
}

constexpr std::string_view kPlace = "PLACE [cta X,Y,Z] [warp N] [visit N]";

std::span<const Command> commands() {
  using enum Direction;
  static const std::vector<Command> all{
      {"break b", kPlace,
       "Stop at a line, a kernel or a rule\n"
       "PLACE is gemm.cu:88, a line of the PTX such as 214, `kernel PATTERN` or `rule PATTERN`.\n"
       "Breakpoint 0 stops at every error.",
       break_at<false>},
      {"tbreak", kPlace, "As `break`, for one stop", break_at<true>},
      {"watch", "VALUE | mbarrier ADDRESS",
       "Stop when an element is written, or an mbarrier changes\n"
       "An address is a sum of numbers, registers and shared variables, such as full+8.",
       watch},
      {"delete d", "[N...]", "Delete breakpoints", delete_breakpoints},
      {"disable", "[N...]", "Turn breakpoints off", enable<false>},
      {"enable", "[N...]", "Turn breakpoints on", enable<true>},
      {"run r", "", "Run from the start", run},
      {"start launch", "[N]", "Go to the first instruction of a launch", start},
      {"continue c", "[N]", "Run to the next stop", resume<forwards>},
      {"step s", "[N]", "Run the warp to its next line, entering calls",
       step<Stride::line, forwards>},
      {"next n", "[N]", "Run the warp to its next line, over calls", step<Stride::next, forwards>},
      {"stepi si nexti ni", "[N]", "Run one instruction of the warp",
       step<Stride::instruction, forwards>},
      {"finish fin", "", "Run the warp out of its call", step<Stride::out, forwards>},
      {"reverse-continue rc", "[N]", "Go back to the stop before", resume<backwards>},
      {"reverse-step rs", "[N]", "`step` backwards", step<Stride::line, backwards>},
      {"reverse-next rn", "[N]", "`next` backwards", step<Stride::next, backwards>},
      {"reverse-stepi rsi reverse-nexti rni", "[N]", "`stepi` backwards",
       step<Stride::instruction, backwards>},
      {"reverse-finish", "", "Go back to before the call", step<Stride::out, backwards>},
      {"last-write", "VALUE", "Go back to the instruction that last wrote an element", last_write},
      {"finding", "[N]", "Go to a finding", finding},
      {"access", "N", "Go to an instruction that the finding names, such as a race's access 2",
       access},
      {"warp thread", "[N] [cta X,Y,Z]", "Look at another warp of the cluster", warp},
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
      {"disassemble", "", "Print the PTX around the warp's instruction", disassemble},
      {"help h", "[COMMAND]", "List the commands, or explain one", help},
      {"quit q exit", "", "Leave, with status 0", quit}};
  return all;
}

}  // namespace

void take_conditions(std::string_view& text, Breakpoint& breakpoint) {
  for (std::size_t size = 0; size != text.size();) {
    size = text.size();
    if (const auto visit = take_clause(text, "visit"))
      breakpoint.visit = parse_small_number(*visit, 1);
    if (const auto index = take_clause(text, "warp")) breakpoint.warp = parse_small_number(*index);
    if (const auto cta = take_clause(text, "cta")) breakpoint.cta = parse_cta(*cta);
  }
}

std::string Console::execute(std::string_view line) {
  stop.reset();
  line = sim::trimmed(line);
  if (line.empty() || line[0] == '#') return "";
  const std::string_view word = line.substr(0, line.find_first_of(" \t/"));
  const Command& command = find_command(word.empty() ? line : word);
  Arguments arguments{sim::trimmed(line.substr(word.size())), {}};
  const bool takes_type = command.usage.find("VALUE") != std::string_view::npos;
  // A file's path may begin with a slash too.
  if (takes_type && arguments.text.starts_with('/') &&
      !split(arguments.text, ' ')[0].ends_with(".npy"))
    arguments.type = take_word(arguments.text).substr(1);
  if (command.usage.empty() && !arguments.text.empty())
    bad_input("`{}` takes no argument", name_of(command));
  return command.run(*this, arguments);
}

bool Console::is_command(std::string_view word) {
  return std::ranges::any_of(commands(), [&](const Command& command) {
    return contains(split(command.names, ' '), word);
  });
}

std::vector<std::string> Console::complete(std::string_view line) {
  const std::string_view partial = line.substr(line.rfind(' ') + 1);
  const std::string_view first = line.substr(0, line.find(' '));
  std::vector<std::string> words;
  if (first.size() == line.size() || first == "help") {
    for (const Command& command : commands()) words.emplace_back(name_of(command));
  } else if (one_of(first, {"info", "i"})) {
    for (const auto& [topic, describe_topic] : kTopics) words.emplace_back(topic);
  } else if (one_of(first, {"break", "b", "tbreak"})) {
    words = {"kernel", "rule", "cta", "warp", "visit"};
    for (const auto& [index, path] : debugger.launch().observed.program().module->source_files)
      words.push_back(path.substr(path.rfind('/') + 1) + ':');
  } else {
    words = {"tile", "tmem", "metadata", "mbarrier", "shared(", "desc("};
    for (const Buffer& buffer : debugger.launch().observed.launch().buffers)
      words.push_back(buffer.name);
  }
  std::erase_if(words, [&](const std::string& each) { return !each.starts_with(partial); });
  return words;
}

}  // namespace tcsim::debug
