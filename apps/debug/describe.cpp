#include "apps/debug/describe.h"

#include <fmt/format.h>

#include "apps/render/views.h"
#include "sim/debug/machine_state.h"
#include "sim/launch/report.h"
#include "sim/rules/kernel_name.h"

namespace tcsim::debug {
namespace {

constexpr std::size_t kMostShown = 32;

std::string describe_hit(sim::Debugger& debugger, const sim::Hit& hit,
                         const sim::Breakpoint& breakpoint) {
  if (hit.finding) {
    return fmt::format("Finding {}: {}", *hit.finding + 1,
                       to_text(debugger.launch().findings[*hit.finding].finding));
  }
  if (!hit.site) return fmt::format("Breakpoint {}, {}\n", hit.number, breakpoint.text);
  const auto& watch = std::get<sim::Breakpoint::Watch>(breakpoint.target);
  const std::string title =
      hit.number < 0 ? "Last write" : fmt::format("Watchpoint {}", hit.number);
  std::string text = fmt::format("{}, {}", title, breakpoint.text);
  if (!watch.is_mbarrier) {
    text +=
        fmt::format(": {} becomes {}", watch.type.text(hit.old_bits),
                    hit.new_bits ? watch.type.text(*hit.new_bits) : "a value that is in flight");
  }
  // Going backwards, the debugger stops at the write itself, and so prints it anyway.
  const bool is_here = debugger.time() == hit.time && !watch.is_mbarrier;
  return text + '\n' + (is_here ? "" : io::describe_sites({*hit.site}));
}

std::string describe_end(sim::Debugger& debugger) {
  const sim::DebuggedLaunch& launch = debugger.launch();
  std::string text = launch.printed;
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  for (const Mismatch& mismatch : launch.report.mismatches) text += to_text(mismatch);
  for (const std::string& limit : launch.report.unchecked)
    text += fmt::format("Not checked: {}\n", limit);
  const std::size_t count = launch.findings.size();
  return text + fmt::format("Launch {} of {}, {}, has {} with {} finding{}.\n",
                            debugger.launch_index() + 1, debugger.launch_count(),
                            sim::kernel_title(launch.kernel()),
                            launch.report.finished ? "finished" : "been stopped", count,
                            count == 1 ? "" : "s");
}

/// "3:%r5+16", "0x400" or "12,3": a place in few enough characters for a table.
std::string short_place(const sim::DebuggedLaunch& launch, const sim::Place& place) {
  const auto bit = [](int first) { return first == 0 ? "" : fmt::format("+{}", first); };
  if (place.in_register)
    return fmt::format("{}:{}{}", place.thread % kWarpSize, launch.register_name(place.at),
                       bit(place.bit));
  if (place.is_in_tmem())
    return fmt::format("{},{}{}", place.tmem().cell.row, place.tmem().cell.col,
                       bit(place.tmem().bit));
  return fmt::format("{:#x}{}", place.is_global() ? place.at : sim::in_cta(place.at, 0),
                     bit(place.bit));
}

sim::ArrayView as_matrix(sim::ArrayView view) {
  if (view.axes.size() == 1) view.axes.push_back({1});
  return view;
}

}  // namespace

std::string describe(const sim::Breakpoint& breakpoint) {
  std::string text = breakpoint.text;
  if (breakpoint.cta) text += ", CTA " + sim::to_string(*breakpoint.cta);
  if (breakpoint.warp) text += fmt::format(", warp {}", *breakpoint.warp);
  if (breakpoint.visit) text += fmt::format(", visit {}", *breakpoint.visit);
  return text;
}

std::string describe_position(sim::Debugger& debugger) {
  return fmt::format(
      "{}Step {}, before:\n{}",
      debugger.launch_count() == 1 ? ""
                                   : fmt::format("Launch {}, {}. ", debugger.launch_index() + 1,
                                                 sim::kernel_title(debugger.launch().kernel())),
      debugger.time().value_or(0), io::describe_sites({sim::site_of(debugger.position())}));
}

std::string describe(sim::Debugger& debugger, const sim::Stop& stop) {
  using enum sim::Stop::Reason;
  std::string text = stop.reason == interrupted   ? "Interrupted.\n"
                     : stop.reason == warp_exited ? "The warp has exited.\n"
                     : stop.reason == start       ? "There is no earlier step.\n"
                                                  : "";
  for (const sim::Hit& each : stop.hits)
    text += describe_hit(debugger, each, stop.breakpoints.at(each.number));
  return text + (debugger.time() ? describe_position(debugger) : describe_end(debugger));
}

std::string describe_value(sim::Debugger& debugger, const sim::ArrayView& view) {
  if (view.axes.size() == 1)
    return fmt::format("{} = {}\n", view.name, render::to_list(view, 2 * kMostShown));
  if (!view.axes.empty()) {
    const auto number = [&](const sim::ArrayView::Element& each) {
      return view.type.text(each.bits);
    };
    return render::to_table(view, number, kMostShown);
  }
  const auto [place, bits] = view.at(0);
  const std::string where = place ? debugger.launch().describe(*place) : view.name;
  return fmt::format("{} = {}{}\n", view.name, view.type.text(bits),
                     where == view.name ? "" : ", in " + where);
}

std::string describe_places(sim::Debugger& debugger, const sim::ArrayView& view) {
  if (view.axes.empty()) return describe_value(debugger, view);
  const sim::DebuggedLaunch& launch = debugger.launch();
  const auto place = [&](const sim::ArrayView::Element& each) {
    return each.place ? short_place(launch, *each.place) : "constant";
  };
  return render::to_table(as_matrix(view), place, kMostShown);
}

std::vector<SourceFrame> frames_of(sim::Debugger& debugger) {
  const sim::Actor at = debugger.position();
  const sim::Program& program = at.warp->program();
  const ptx::Module& module = *program.module;
  std::vector<SourceFrame> frames;
  for (const ir::Instruction* instruction :
       sim::call_path(debugger.focus(), std::countr_zero(at.lanes), at.instruction())) {
    const auto function = std::ranges::find_if(program.functions, [&](const ir::Function& each) {
      return std::less_equal()(each.instructions.data(), instruction) &&
             std::less_equal()(instruction, &each.instructions.back());
    });
    const std::string name = sim::kernel_title(function->source->name);
    const std::vector<ptx::Location> chain = sim::inlined_frames(module, instruction->location);
    if (chain.empty()) frames.push_back({name, "", static_cast<u64>(instruction->line)});
    for (auto frame = chain.rbegin(); frame != chain.rend(); ++frame)
      frames.push_back({name, module.source_files.at(frame->file), frame->line,
                        module.quotable_files.at(frame->file), frame != chain.rbegin()});
  }
  std::reverse(frames.begin(), frames.end());
  return frames;
}

}  // namespace tcsim::debug
