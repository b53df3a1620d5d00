#include "sim/inspect/source_map.h"

#include <charconv>

namespace tcsim::sim {
namespace {

bool is_on_line(const ptx::Module& module, const ir::Instruction& instruction,
                const LineSpec& line) {
  if (line.file.empty()) return std::cmp_equal(instruction.line, line.line);
  for (int at = instruction.location; at >= 0; at = module.locations[at].inlined_at) {
    if (module.locations[at].line != line.line) continue;
    const auto file = module.source_files.find(module.locations[at].file);
    if (file != module.source_files.end() && line.names_file(file->second)) return true;
  }
  return false;
}

}  // namespace

LineSpec LineSpec::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const std::string_view digits = text.substr(colon + 1);
  LineSpec spec{std::string(colon == std::string_view::npos ? "" : text.substr(0, colon))};
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), spec.line);
  if (error != std::errc{} || end != digits.end() || spec.line == 0)
    bad_input("'{}' is not a line, such as gemm.cu:88, or 214 in the PTX", text);
  if (spec.file == "ptx" || spec.file.ends_with(".ptx")) spec.file.clear();
  return spec;
}

bool LineSpec::names_file(std::string_view path) const {
  const auto ends_in = [](std::string_view whole, std::string_view tail) {
    if (tail.starts_with("./")) tail.remove_prefix(2);
    return whole == tail || (whole.ends_with(tail) && whole[whole.size() - tail.size() - 1] == '/');
  };
  return ends_in(path, file) || ends_in(file, path);
}

std::string LineSpec::text() const {
  return file.empty() ? fmt::format("ptx {}", line) : fmt::format("{}:{}", file, line);
}

std::vector<ptx::Location> inlined_frames(const ptx::Module& module, int location) {
  std::vector<ptx::Location> frames;
  for (int at = location; at >= 0; at = module.locations[at].inlined_at) {
    const ptx::Location& frame = module.locations[at];
    if (frame.line != 0 && module.source_files.contains(frame.file)) frames.push_back(frame);
  }
  return frames;
}

bool is_matrix_instruction(const ir::Instruction& instruction) {
  using enum Operation;
  return instruction.is_product() ||
         one_of(instruction.operation,
                {matrix_load, matrix_store, matrix_transpose, tmem_load, tmem_store, tmem_copy});
}

int rank_on_line(const ir::Instruction& instruction) {
  using enum Operation;
  const Operation operation = instruction.operation;
  if (instruction.is_product()) return 4;
  if (is_matrix_instruction(instruction)) return 3;
  if (operation == call) return 2;
  if (one_of(operation, {mbarrier, barrier})) return 1;
  return ir::transfers_data(operation) && instruction.memory.space != Space::param ? 1 : 0;
}

std::vector<const ir::Instruction*> visit_points(const Program& program, const LineSpec& line) {
  std::vector<const ir::Instruction*> points;
  int best = 0;
  for (const ir::Function& function : program.functions) {
    for (const ir::BasicBlock& block : function.blocks) {
      bool is_in_run = false;
      for (const ir::Instruction& each : function.instructions_of(block)) {
        const int rank = rank_on_line(each);
        if (!is_on_line(*program.module, each, line)) {
          is_in_run &= rank == 0 || best == 0;
          continue;
        }
        if (rank > best) {
          best = rank;
          points.clear();
          is_in_run = false;
        }
        if (rank == best && !std::exchange(is_in_run, true)) points.push_back(&each);
      }
    }
  }
  return points;
}

std::optional<u64> next_line_with_code(const ptx::Module& module, const LineSpec& line) {
  std::optional<u64> next;
  const auto offer = [&](u64 number) {
    if (number >= line.line) next = std::min(number, next.value_or(number));
  };
  for (const auto& [name, function] : module.functions) {
    for (const ptx::Statement& statement : function.statements) {
      if (line.file.empty()) {
        offer(statement.line);
        continue;
      }
      for (const ptx::Location& frame : inlined_frames(module, statement.location)) {
        if (line.names_file(module.source_files.at(frame.file))) offer(frame.line);
      }
    }
  }
  return next;
}

}  // namespace tcsim::sim
