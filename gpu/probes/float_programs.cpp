#include "gpu/probes/float_programs.h"

#include "gpu/probes/random.h"

namespace tcsim::gpu {
namespace {

/// Like a compiler, it writes no dead code and computes no product twice.
class ProgramWriter {
 public:
  explicit ProgramWriter(u64 number)
      : random_(number), type_(number % 4 == 3 ? "f64" : "f32"), branches_(number % 2 == 1) {}

  ScalarForm write() && {
    for (int steps = random_.between(4, 12); steps > 0; --steps)
      branches_&& random_.percent(20) ? branch() : step();
    // The payload of an f64 NaN depends on the order that ptxas gives to operands.
    text_ += fmt::format("setp.nan.{0} %p, {1}, {1}; selp.{0} %d, 7.0, {1}, %p;", type_, join());
    return {fmt::format(".reg .{} %v<{}>; {}", type_, count_, text_), std::vector(5, type_)};
  }

 private:
  std::string operand() {
    if (unused_.empty() || random_.percent(40)) {
      std::string value = random_.pick(values_);
      std::erase(unused_, value);
      std::erase(unused_outside_, value);
      return value;
    }
    std::string value = std::move(unused_.back());
    unused_.pop_back();
    return value;
  }

  std::string define(std::string_view opcode, const std::string& operands) {
    std::string name = fmt::format("%v{}", count_++);
    const std::string operation = fmt::format("{}.{} ", opcode, type_);
    text_ += fmt::format("{}{}, {}; ", operation, name, operands);
    values_.push_back(name);
    unused_.push_back(name);
    return name;
  }

  void step() {
    const std::string_view opcode = random_.pick<std::string_view>(
        {"mul", "mul", "mul", "mul", "add", "add", "add", "sub", "sub", "sub", "neg", "abs", "max",
         "mul.rn", "add.rn", "div.rn", "sqrt.rn", "rcp.rn"});
    std::vector operands{operand()};
    if (!one_of(opcode, {"neg", "abs", "sqrt.rn", "rcp.rn"}))
      operands.push_back(random_.percent(20) ? fmt::format("1.{}7", count_) : operand());
    std::vector key = operands;
    std::ranges::sort(key);
    const std::string operation = fmt::format("{:.3} {}", opcode, fmt::join(key, " "));
    if (contains(operations_, operation) || (key.size() == 2 && key[0] == key[1])) {
      define("fma.rn", fmt::format("{0}, {1}, 0.{2}3", operands[0], operands.back(), count_));
    } else {
      operations_.push_back(operation);
      define(opcode, fmt::format("{}", fmt::join(operands, ", ")));
    }
  }

  /// Sums the unused values.
  std::string join() {
    while (unused_.size() > 1) {
      const std::string operands = fmt::format("{}, {}", unused_.back(), unused_.end()[-2]);
      unused_.resize(unused_.size() - 2);
      define("add.rn", operands);
    }
    return unused_.back();
  }

  void branch() {
    const std::string merged = define("mov", operand());
    values_.pop_back();
    unused_.pop_back();
    const std::size_t label = count_;
    text_ +=
        fmt::format("setp.lt.{} %p, {}, 0.{}1; @%p bra SKIP{}; ", type_, operand(), label, label);
    const std::size_t outer = values_.size();
    unused_outside_ = std::exchange(unused_, {});
    for (int steps = random_.between(1, 3); steps > 0; --steps) step();
    text_ += fmt::format("mov.{} {}, {}; SKIP{}: ", type_, merged, join(), label);
    unused_ = std::exchange(unused_outside_, {});
    unused_.push_back(merged);
    values_.resize(outer);
    values_.push_back(merged);
  }

  Random random_;
  std::string type_;
  bool branches_;
  std::string text_;
  std::size_t count_ = 0;
  std::vector<std::string> values_{"%a", "%b", "%c", "%e"};
  std::vector<std::string> unused_;
  std::vector<std::string> unused_outside_;  ///< Unused values from before the branch.
  std::vector<std::string> operations_;
};

}  // namespace

ScalarForm float_program(u64 number) { return ProgramWriter(number).write(); }

}  // namespace tcsim::gpu
