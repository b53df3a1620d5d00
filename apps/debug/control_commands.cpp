// The commands that set breakpoints, and those that move through the launch.
#include <fmt/format.h>

#include "apps/debug/command.h"
#include "apps/debug/describe.h"
#include "sim/debug/machine_state.h"
#include "sim/launch/report.h"
#include "sim/rules/kernel_name.h"

namespace tcsim::debug {
namespace {

using sim::Breakpoint;
using sim::Direction;
using sim::Stride;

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

std::string moved(Console& console, sim::Stop stop) {
  for (const sim::Hit& hit : stop.hits) console.finding = hit.finding.value_or(console.finding);
  return describe(console.debugger, console.stop.emplace(std::move(stop)));
}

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

}  // namespace

std::vector<Command> control_commands() {
  using enum Direction;
  constexpr std::string_view kPlace = "PLACE [cta X,Y,Z] [warp N] [visit N]";
  return {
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
      {"warp thread", "[N] [cta X,Y,Z]", "Look at another warp of the cluster", warp}};
}

}  // namespace tcsim::debug
