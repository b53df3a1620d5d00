#include "apps/debug/dap_server.h"

#include "apps/debug/command.h"
#include "apps/debug/dap_channel.h"
#include "apps/debug/describe.h"
#include "apps/render/views.h"
#include "base/terminal.h"
#include "sim/debug/machine_state.h"
#include "sim/debug/values.h"
#include "sim/debug/variables.h"
#include "sim/launch/report.h"

namespace tcsim::debug {
namespace {

using Json = nlohmann::json;

/// A member of a request's arguments. Some clients send null for one that they leave out.
template <class T>
T member(const Json& object, const char* key, T absent = {}) {
  return object.contains(key) && !object[key].is_null() ? object[key].get<T>() : absent;
}

Json plain_variable(const std::string& name, const std::string& value) {
  return {{"name", name}, {"value", io::printable(value)}, {"variablesReference", 0}};
}

Json variables_of(const std::vector<Site>& sites) {
  Json variables = Json::array();
  for (const Site& site : sites) {
    variables.push_back(plain_variable(fmt::format("warp {}, ptx {}", site.warp, site.ptx_line),
                                       fmt::format("{}: {}", site.instruction, site.note)));
  }
  return variables;
}

class DapServer {
 public:
  explicit DapServer(const Opener& open) : open_(open) {}

  void serve() {
    while (!is_done_) {
      const std::optional<Json> request = channel_.receive();
      if (!request) return;
      respond(*request);
      for (const std::function<void()>& action : std::exchange(afterwards_, {})) action();
    }
  }

 private:
  using Handler = Json (DapServer::*)(const Json& arguments);
  /// A frame's id is its thread's id times this, plus its depth.
  static constexpr int kFramesPerThread = 1 << 10;

  void respond(const Json& request) {
    const std::string command = request["command"];
    Json response{{"type", "response"},
                  {"request_seq", request.value("seq", Json(0))},
                  {"command", command},
                  {"success", true}};
    try {
      response["body"] = handle(command, member(request, "arguments", Json::object()));
    } catch (const std::exception& error) {
      response.update({{"success", false},
                       {"message", io::printable(io::message_of(error))},
                       {"body", Json::object()}});
    }
    channel_.send(std::move(response));
  }

  Json handle(const std::string& command, const Json& arguments) {
    static const std::map<std::string, Handler> handlers{
        {"initialize", &DapServer::initialize},
        {"launch", &DapServer::launch},
        {"setBreakpoints", &DapServer::set_line_breakpoints},
        {"setFunctionBreakpoints", &DapServer::set_kernel_breakpoints},
        {"setExceptionBreakpoints", &DapServer::set_exception_breakpoints},
        {"dataBreakpointInfo", &DapServer::data_breakpoint_info},
        {"setDataBreakpoints", &DapServer::set_watches},
        {"configurationDone", &DapServer::configuration_done},
        {"threads", &DapServer::threads},
        {"stackTrace", &DapServer::stack_trace},
        {"source", &DapServer::source},
        {"scopes", &DapServer::scopes},
        {"variables", &DapServer::variables},
        {"evaluate", &DapServer::evaluate}};
    // Each motion's command for lines, and for instructions.
    static const std::map<std::string, std::pair<std::string, std::string>> motions{
        {"continue", {"continue", "continue"}},
        {"reverseContinue", {"reverse-continue", "reverse-continue"}},
        {"next", {"next", "stepi"}},
        {"stepIn", {"step", "stepi"}},
        {"stepOut", {"finish", "finish"}},
        {"stepBack", {"reverse-next", "reverse-stepi"}}};
    if (handlers.contains(command)) return (this->*handlers.at(command))(arguments);
    if (motions.contains(command)) {
      focus_on(member<int>(arguments, "threadId"));
      const auto& [by_line, by_instruction] = motions.at(command);
      move(member<std::string>(arguments, "granularity") == "instruction" ? by_instruction
                                                                          : by_line);
      return {{"allThreadsContinued", true}};
    }
    if (!one_of(command, {"pause", "disconnect", "terminate"}))
      unsupported("tcsim has no request '{}'", command);
    if (command == "terminate") notify_afterwards("terminated");
    is_done_ = command == "disconnect";
    return Json::object();
  }

  Console& console() {
    if (console_ == nullptr) bad_input("nothing has been launched");
    return *console_;
  }
  sim::Debugger& debugger() { return console().debugger; }

  void notify(const std::string& event, const Json& body = Json::object()) {
    channel_.send({{"type", "event"}, {"event", event}, {"body", body}});
  }
  void notify_afterwards(const std::string& event) {
    afterwards_.emplace_back([this, event] { notify(event); });
  }
  void print(const std::string& text) {
    if (!text.empty()) notify("output", {{"category", "console"}, {"output", io::printable(text)}});
  }

  Json initialize(const Json& arguments) {
    first_line_ = member(arguments, "linesStartAt1", true) ? 1 : 0;
    return {{"supportsConfigurationDoneRequest", true},
            {"supportsStepBack", true},
            {"supportsSteppingGranularity", true},
            {"supportsFunctionBreakpoints", true},
            {"supportsConditionalBreakpoints", true},
            {"supportsHitConditionalBreakpoints", true},
            {"supportsDataBreakpoints", true},
            {"supportsTerminateRequest", true},
            {"exceptionBreakpointFilters",
             Json::array({{{"filter", "errors"}, {"label", "Errors"}, {"default", true}}})}};
  }

  /// Breakpoints need the launches, so the client is told to send them only now.
  Json launch(const Json& arguments) {
    if (console_ != nullptr) bad_input("something has been launched already");
    std::string output;
    console_ = &open_(arguments, output);
    print(output);
    debugger().is_interrupted = [this] { return channel_.has_interrupt(); };
    stops_on_entry_ = member<bool>(arguments, "stopOnEntry");
    notify_afterwards("initialized");
    return Json::object();
  }

  Json configuration_done(const Json& /*arguments*/) {
    console();
    move(stops_on_entry_ ? "start" : "run");
    return Json::object();
  }

  /// Runs a command once the response has been sent.
  void move(const std::string& command) {
    afterwards_.emplace_back([this, command] {
      try {
        print(console().execute(command));
      } catch (const Error& error) {
        print(fmt::format("tcsim: {}\n", error.what()));
      }
      announce_stop();
    });
  }

  /// The launch's end is a stop too, so that the user can look at its results and go back. Going on
  /// from there ends the session.
  void announce_stop() {
    using Reason = sim::Stop::Reason;
    references_.clear();
    const sim::Stop stop = console().stop.value_or(sim::Stop{});
    const bool is_running = debugger().time().has_value();
    if (!std::exchange(was_running_, is_running) && !is_running) return notify("terminated");
    Json body{{"reason", stop.reason == Reason::interrupted ? "pause" : "step"},
              {"threadId", is_running ? thread_of(debugger().focus()) : 1},
              {"allThreadsStopped", true}};
    if (!is_running) body["description"] = "The launch has ended";
    for (const sim::Hit& hit : stop.hits) {
      body["reason"] = hit.finding ? "exception" : hit.site ? "data breakpoint" : "breakpoint";
      if (hit.finding) body["text"] = debugger().launch().findings[*hit.finding].finding.message;
    }
    notify("stopped", body);
  }

  /// Replaces the breakpoints of a group by those of a request.
  Json replace(const std::string& group, const Json& arguments,
               const std::function<sim::Breakpoint(const Json&)>& make) {
    for (const int number : std::exchange(groups_[group], {})) {
      if (debugger().breakpoints().contains(number)) debugger().remove(number);
    }
    Json results = Json::array();
    for (const Json& wanted : member(arguments, "breakpoints", Json::array())) {
      try {
        const int number = debugger().add(with_conditions(make(wanted), wanted));
        groups_[group].push_back(number);
        results.push_back({{"id", number}, {"verified", true}});
        if (const auto* line =
                std::get_if<sim::LineSpec>(&debugger().breakpoints().at(number).target))
          results.back()["line"] = line->line - 1 + first_line_;
      } catch (const InputError& error) {
        results.push_back(
            {{"id", --last_refused_}, {"verified", false}, {"message", error.what()}});
      }
    }
    return {{"breakpoints", results}};
  }

  static sim::Breakpoint with_conditions(sim::Breakpoint breakpoint, const Json& wanted) {
    std::string text = member<std::string>(wanted, "condition");
    if (const auto visit = member<std::string>(wanted, "hitCondition"); !visit.empty())
      text += " visit " + visit;
    std::string_view rest = sim::trimmed(text);
    take_conditions(rest, breakpoint);
    if (!rest.empty()) bad_input("'{}' is not a condition, such as cta 1,0,0 warp 2", rest);
    return breakpoint;
  }

  Json set_line_breakpoints(const Json& arguments) {
    const Json& file = arguments.at("source");
    const std::string path = member(file, "path", member<std::string>(file, "name"));
    return replace("file " + path, arguments, [&](const Json& wanted) {
      return sim::Breakpoint{sim::LineSpec::parse(
          fmt::format("{}:{}", path, wanted.at("line").get<u64>() + 1 - first_line_))};
    });
  }

  Json set_kernel_breakpoints(const Json& arguments) {
    return replace("kernels", arguments, [](const Json& wanted) {
      const std::string name = wanted.at("name");
      return sim::Breakpoint{sim::Breakpoint::Kernel{name}, "kernel " + name};
    });
  }

  Json set_watches(const Json& arguments) {
    return replace("watches", arguments, [this](const Json& wanted) {
      return debugger().watch_of(sim::evaluate(debugger(), wanted.at("dataId").get<std::string>()));
    });
  }

  Json data_breakpoint_info(const Json& arguments) try {
    const std::string name = arguments.at("name");
    return {{"dataId", name},
            {"description", debugger().watch_of(sim::evaluate(debugger(), name)).text},
            {"accessTypes", Json::array({"write"})}};
  } catch (const InputError& error) {
    return {{"dataId", nullptr}, {"description", error.what()}};
  }

  Json set_exception_breakpoints(const Json& arguments) {
    debugger().enable(sim::Debugger::kErrors, contains(arguments.at("filters"), Json("errors")));
    return Json::object();
  }

  static int thread_of(const sim::Warp& warp) {
    return static_cast<int>(warp.cluster().index_of(warp)) + 1;
  }
  void focus_on(int thread) {
    if (thread > 0 && debugger().time()) debugger().set_focus(thread - 1);
  }

  Json threads(const Json& /*arguments*/) {
    Json all = Json::array();
    if (console_ == nullptr || !debugger().time()) {
      all.push_back({{"id", 1}, {"name", "no warp is running"}});
      return {{"threads", all}};
    }
    for (const sim::Warp& warp : debugger().focus().cluster().warps()) {
      if (warp.is_finished()) continue;
      all.push_back(
          {{"id", thread_of(warp)},
           {"name", fmt::format("CTA {}, warp {}", sim::to_string(warp.cta().id), warp.index())}});
    }
    return {{"threads", all}};
  }

  /// Below the source's frames comes one for the PTX, which the client gets from `source`.
  Json stack_trace(const Json& arguments) {
    const int thread = member<int>(arguments, "threadId");
    Json frames = Json::array();
    if (!debugger().time()) return {{"stackFrames", frames}};
    focus_on(thread);
    const Json ptx{{"name", "kernel.ptx"}, {"sourceReference", debugger().launch_index() + 1}};
    const auto add = [&](const std::string& name, const Json& file, u64 line) {
      frames.push_back({{"id", thread * kFramesPerThread + frames.size() % kFramesPerThread},
                        {"name", name},
                        {"source", file},
                        {"line", line - 1 + first_line_},
                        {"column", 1}});
    };
    const std::vector<SourceFrame> calls = frames_of(debugger());
    for (const SourceFrame& frame : calls) {
      const std::filesystem::path path =
          frame.readable_path.empty() ? frame.path : frame.readable_path;
      add(frame.is_inlined ? "inlined in " + frame.function : frame.function,
          path.empty() ? ptx : Json{{"name", path.filename()}, {"path", absolute(path)}},
          frame.line);
    }
    const ir::Instruction& instruction = debugger().position().instruction();
    if (!calls[0].path.empty())
      add(fmt::format("PTX: {}", instruction.text), ptx, instruction.line);
    const std::size_t total = frames.size();
    frames.erase(frames.begin(),
                 frames.begin() + std::min(member<u64>(arguments, "startFrame"), total));
    return {{"stackFrames", frames}, {"totalFrames", total}};
  }

  Json source(const Json& arguments) {
    if (member<u64>(arguments, "sourceReference") != debugger().launch_index() + 1)
      bad_input("tcsim has only the PTX of the present launch");
    return {{"content", debugger().launch().observed.launch().ptx}};
  }

  /// Returns a reference to variables of the warp in focus, which are listed when they are asked
  /// for.
  std::size_t refer_to(std::function<Json()> list) {
    const int thread = debugger().time() ? thread_of(debugger().focus()) : 0;
    references_.emplace_back(thread, std::move(list));
    return references_.size();
  }

  /// A view's name is an expression, which is evaluated again for its rows or elements.
  Json variable_of(const sim::ArrayView& view) {
    constexpr std::size_t kMostInValue = 16;
    Json variable = plain_variable(
        view.name, view.axes.empty() ? describe_value(debugger(), view).substr(view.name.size() + 3)
                   : view.axes.size() == 1 ? render::to_list(view, kMostInValue)
                                           : view.type_and_shape());
    variable["value"] = sim::trimmed(variable["value"].get<std::string>());
    variable["evaluateName"] = view.name;
    if (!view.axes.empty())
      variable["variablesReference"] =
          refer_to([this, name = view.name] { return parts_of(name); });
    return variable;
  }

  Json parts_of(const std::string& expression) {
    constexpr std::size_t kMostParts = 1024;
    const sim::ArrayView view = sim::evaluate(debugger(), expression);
    Json parts = Json::array();
    for (std::size_t i = 0; i < std::min(view.axes.at(0).size, kMostParts); ++i)
      parts.push_back(variable_of(
          view.select(std::array{sim::ArrayView::Subscript{view.axes[0].first + i, {}}})));
    return parts;
  }

  Json list_operands() {
    Json all = Json::array();
    if (!sim::is_matrix_instruction(debugger().position().instruction())) return all;
    for (const sim::ArrayView& view : debugger().operands().matrices)
      all.push_back(variable_of(view));
    return all;
  }

  Json list_registers() {
    Json all = Json::array();
    for (const std::string_view name : sim::registers_of(debugger().position().instruction())) {
      if (const auto view = sim::find_register(debugger(), name)) all.push_back(variable_of(*view));
    }
    return all;
  }

  Json list_locals() {
    Json all = Json::array();
    for (const auto& [name, view] : sim::variables_in_scope(debugger()))
      all.push_back(view ? variable_of(*view) : plain_variable(name, "optimised out"));
    return all;
  }

  Json list_buffers() {
    Json all = Json::array();
    for (const Buffer& buffer : debugger().launch().observed.launch().buffers) {
      if (buffer.data.dtype().size <= sizeof(u64))
        all.push_back(variable_of(sim::evaluate(debugger(), "::" + buffer.name)));
    }
    return all;
  }

  Json list_mbarriers() {
    Json all = Json::array();
    for (const auto& [name, phase, waiters] :
         sim::describe_mbarriers(debugger().focus().cluster())) {
      all.push_back(plain_variable(name, phase));
      if (!waiters.empty())
        all.back()["variablesReference"] =
            refer_to([sites = waiters] { return variables_of(sites); });
    }
    return all;
  }

  Json list_async_work() {
    return variables_of(sim::describe_async_work(debugger().focus().cluster()));
  }
  Json list_warps() { return variables_of(sim::describe_warps(debugger().paused())); }

  Json scopes(const Json& arguments) {
    using List = Json (DapServer::*)();
    focus_on(member<int>(arguments, "frameId") / kFramesPerThread);
    Json all = Json::array();
    for (const auto& [name, list] : std::initializer_list<std::pair<const char*, List>>{
             {"Operands", &DapServer::list_operands},
             {"Locals", &DapServer::list_locals},
             {"Registers", &DapServer::list_registers},
             {"Buffers", &DapServer::list_buffers},
             {"Mbarriers", &DapServer::list_mbarriers},
             {"Asynchronous work", &DapServer::list_async_work},
             {"Warps", &DapServer::list_warps}}) {
      all.push_back(
          {{"name", name},
           {"expensive", false},
           {"variablesReference", refer_to([this, own = list] { return (this->*own)(); })}});
    }
    return {{"scopes", all}};
  }

  Json variables(const Json& arguments) {
    const auto reference = member<u64>(arguments, "variablesReference");
    if (reference == 0 || reference > references_.size())
      bad_input("there are no variables with the reference {}", reference);
    const auto [thread, list] = references_[reference - 1];
    focus_on(thread);
    return {{"variables", list()}};
  }

  /// The debug console takes commands as well as expressions.
  Json evaluate(const Json& arguments) {
    const std::string expression = arguments.at("expression");
    const std::string first = expression.substr(0, expression.find_first_of(" /"));
    focus_on(member<int>(arguments, "frameId") / kFramesPerThread);
    if (member<std::string>(arguments, "context") != "repl" || !Console::is_command(first)) {
      const Json variable = variable_of(sim::evaluate(debugger(), expression));
      return {{"result", variable["value"]},
              {"variablesReference", variable["variablesReference"]}};
    }
    const std::string text = console().execute(expression);
    if (console().stop) afterwards_.emplace_back([this] { announce_stop(); });
    if (console().has_quit) notify_afterwards("terminated");
    return {{"result", io::printable(text)}, {"variablesReference", 0}};
  }

  const Opener& open_;
  DapChannel channel_;
  Console* console_ = nullptr;
  bool is_done_ = false;
  bool stops_on_entry_ = false;
  bool was_running_ = false;  ///< Whether the last stop was within a launch.
  u64 first_line_ = 1;
  int last_refused_ = 0;  ///< Breakpoints that could not be set have negative ids.
  std::vector<std::function<void()>> afterwards_;   ///< What must follow the present response.
  std::map<std::string, std::vector<int>> groups_;  ///< The numbers of each request's breakpoints.
  std::vector<std::pair<int, std::function<Json()>>> references_;  ///< Each has its thread.
};

}  // namespace

void serve_dap(const Opener& open) { DapServer(open).serve(); }

}  // namespace tcsim::debug
