#include "sim/inspect/coverage.h"

#include "base/terminal.h"
#include "sim/inspect/source_map.h"
#include "sim/machine/cluster.h"
#include "sim/rules/kernel_name.h"

namespace tcsim::sim {
namespace {

using FileLine = std::pair<std::string, u64>;

/// How many threads reached each instruction. A guarded instruction is announced only to the
/// threads that run it, so those that reach it are found from the flow into it.
std::vector<u64> threads_reaching(const ir::Function& function, const std::vector<u64>& ran) {
  std::vector<u64> reached(ran.size());
  for (std::size_t i = 0; i < ran.size(); ++i) {
    if (function.instructions[i].targets.size() == 1)
      reached[function.instructions[i].targets[0]] += ran[i];
  }
  u64 falling_through = 0;
  for (std::size_t i = 0; i < ran.size(); ++i) {
    const ir::Instruction& each = function.instructions[i];
    reached[i] = each.is_guarded() ? std::max(ran[i], reached[i] + falling_through) : ran[i];
    const bool leaves = one_of(each.operation, {Operation::branch, Operation::exit});
    falling_through = reached[i] - (leaves ? ran[i] : 0);
  }
  return reached;
}

/// Turns the counts of instructions into those of lines.
class LineCounter {
 public:
  LineCounter(const ptx::Module& module, std::string ptx_file)
      : module_(module), ptx_file_(std::move(ptx_file)) {}

  /// Lists a function's lines, so that they show as not covered if no launch runs them.
  void declare(const ptx::Function& function) {
    for (const ptx::Statement& statement : function.statements) {
      for (const auto& [file, line] : lines_of(statement.location, statement.line))
        out_[file].lines.try_emplace(line);
    }
    count_entries(function, 0);
  }

  void count(const ir::Function& function, const std::vector<u64>& ran) {
    const std::vector<u64> reached = threads_reaching(function, ran);
    count_entries(*function.source, reached[0]);
    // A line counts as its instructions of the highest rank do: the address of a store that never
    // runs may still be computed.
    std::map<FileLine, std::pair<int, u64>> best;
    for (std::size_t i = 0; i < function.source->statements.size(); ++i) {
      const ir::Instruction& each = function.instructions[i];
      const std::vector<FileLine> lines = lines_of(each.location, each.line);
      const int rank = rank_on_line(each);
      for (const FileLine& line : lines)
        best[line] = std::max(best[line], {rank, rank > 0 ? ran[i] : reached[i]});
      const bool is_choice =
          rank > 0 || one_of(each.operation, {Operation::branch, Operation::exit});
      if (lines.empty() || !each.is_guarded() || !is_choice) continue;
      std::vector<u64>& counts = out_[lines[0].first].branches[lines[0].second];
      counts.insert(counts.end(), {ran[i], reached[i] - ran[i]});
    }
    for (const auto& [line, entry] : best) out_[line.first].lines[line.second] += entry.second;
  }

  Coverage take() { return std::move(out_); }

 private:
  /// The lines of a statement's chain of inlined calls, the innermost first.
  std::vector<FileLine> lines_of(int location, int ptx_line) const {
    std::vector<FileLine> lines;
    if (module_.locations.empty() && !ptx_file_.empty()) lines.emplace_back(ptx_file_, ptx_line);
    for (const ptx::Location& frame : inlined_frames(module_, location))
      lines.emplace_back(module_.source_files.at(frame.file), frame.line);
    return lines;
  }

  void count_entries(const ptx::Function& function, u64 threads) {
    for (const ptx::Statement& statement : function.statements) {
      const std::vector<FileLine> lines = lines_of(statement.location, statement.line);
      if (lines.empty()) continue;
      FileCoverage::Function& entry =
          out_[lines.back().first].functions[qualified_name(function.name)];
      entry = {lines.back().second, entry.threads + threads};
      return;
    }
  }

  const ptx::Module& module_;
  std::string ptx_file_;
  Coverage out_;
};

/// LCOV has no escapes, and each line is a record.
std::string as_lcov_field(std::string_view text) {
  return fmt::format("{}", fmt::join(split(io::printable(text), '\n'), "\\u000a"));
}

std::string lcov_branches(const FileCoverage& file) {
  std::string text;
  u64 found = 0;
  u64 hit = 0;
  for (const auto& [line, counts] : file.branches) {
    for (std::size_t i = 0; i < counts.size(); ++i, ++found) {
      const bool is_reached = counts[i] + counts[i ^ 1] != 0;
      text += fmt::format("BRDA:{},{},{},{}\n", line, i / 2, i % 2,
                          is_reached ? std::to_string(counts[i]) : "-");
      hit += counts[i] != 0 ? 1 : 0;
    }
  }
  return text + fmt::format("BRF:{}\nBRH:{}\n", found, hit);
}

}  // namespace

void merge(Coverage& total, const Coverage& more) {
  for (const auto& [path, file] : more) {
    FileCoverage& sum = total[path];
    for (const auto& [line, threads] : file.lines) sum.lines[line] += threads;
    for (const auto& [line, counts] : file.branches) {
      std::vector<u64>& sums = sum.branches[line];
      sums.resize(std::max(sums.size(), counts.size()));
      std::transform(counts.begin(), counts.end(), sums.begin(), sums.begin(), std::plus());
    }
    for (const auto& [name, function] : file.functions)
      sum.functions[name] = {function.line, sum.functions[name].threads + function.threads};
  }
}

std::string to_lcov(const Coverage& coverage) {
  std::string text;
  for (const auto& [path, file] : coverage) {
    text += fmt::format("TN:\nSF:{}\n", as_lcov_field(path));
    for (const auto& [name, function] : file.functions)
      text += fmt::format("FN:{0},{1}\nFNDA:{2},{1}\n", function.line, as_lcov_field(name),
                          function.threads);
    text += fmt::format(
        "FNF:{}\nFNH:{}\n{}", file.functions.size(),
        std::ranges::count_if(file.functions, [](const auto& each) { return each.second.threads; }),
        lcov_branches(file));
    for (const auto& [line, threads] : file.lines) text += fmt::format("DA:{},{}\n", line, threads);
    text += fmt::format(
        "LF:{}\nLH:{}\nend_of_record\n", file.lines.size(),
        std::ranges::count_if(file.lines, [](const auto& each) { return each.second != 0; }));
  }
  return text;
}

class CoverageCounter::Counter final : public Listener {
 public:
  explicit Counter(CoverageCounter& total) : total_(total), threads_(total.program_.ops.size()) {}
  Counter(const Counter&) = delete;
  Counter& operator=(const Counter&) = delete;
  /// A cluster that faults has no on_finish.
  ~Counter() override {
    const std::lock_guard lock(total_.mutex_);
    std::ranges::transform(threads_, total_.threads_, total_.threads_.begin(), std::plus());
  }

  void on_lane_access(const LaneAccessEvent& /*event*/) override {}
  void on_step(const StepEvent& event) override {
    threads_[event.actor.op - total_.program_.ops.data()] += std::popcount(event.actor.lanes);
  }

 private:
  CoverageCounter& total_;
  std::vector<u64> threads_;
};

ListenerFactory CoverageCounter::factory() {
  return [this](Cluster&) { return std::make_unique<Counter>(*this); };
}

Coverage CoverageCounter::coverage(const std::string& ptx_file) const {
  LineCounter lines(*program_.module, ptx_file);
  for (const auto& [name, function] : program_.module->functions) lines.declare(function);
  std::map<const ir::Instruction*, u64> threads;
  for (std::size_t op = 0; op < threads_.size(); ++op) {
    if (threads_[op] != 0) threads[program_.ops[op].instruction] += threads_[op];
  }
  for (const ir::Function& function : program_.functions) {
    std::vector<u64> ran;
    ran.reserve(function.instructions.size());
    for (const ir::Instruction& each : function.instructions) ran.push_back(threads[&each]);
    lines.count(function, ran);
  }
  return lines.take();
}

}  // namespace tcsim::sim
