// The arithmetic between an output and the MMAs and inputs that it depends on, as one expression.
#pragma once

#include "sim/inspect/array_view.h"
#include "sim/inspect/history.h"
#include "sim/inspect/observed_launch.h"

namespace tcsim::sim {

/// Follows a value back through a cluster's history. Moves and conversions are passed over.
class ExpressionGraph {
 public:
  /// A number that the caller must read from the machine at its moment, before finish().
  struct Sample {
    Moment moment;
    NumberType type;
    u64 bits = 0;
  };

  ExpressionGraph(const ObservedLaunch& launch, const History& history, const Moment& start);

  std::deque<Sample>& samples() { return samples_; }
  /// `site_of` takes a step's time. The expression is empty if the value is a plain sum of MMAs.
  Expression finish(const std::function<Site(u32)>& site_of);

 private:
  struct Node {
    enum class Kind : u8 { constant, input, mmas, operation };

    Kind kind = Kind::constant;
    std::string text{};  ///< An input's name, or an operator such as "+" or "ex2".
    std::vector<std::size_t> operands{};
    Moment moment{};  ///< Where the value is, just before the step that reads it.
    u32 step = 0;     ///< The step that computes or loads the value.
    std::optional<u32> first_use{};
    Sample* sample = nullptr;
    int uses = 0;
    int count = 0;  ///< For a sum of MMAs, how many it has. `moment` is then the first one's D.
    Moment last{};  ///< For a sum of MMAs, the last one's D.
    std::string name{};  ///< Set once the node is listed.
  };

  Moment source_of(Moment moment) const;
  std::size_t add(Node node);
  std::size_t node_at(const Moment& read, std::optional<NumberType> type);
  void expand_operation(std::size_t index);
  void expand_mmas(std::size_t index);
  void fold_constants();

  std::string text_of(std::size_t index, int depth, int precedence);
  std::string operation_text(const Node& node, int depth, int precedence);
  std::string describe_mmas(const Node& node) const;

  const ObservedLaunch& launch_;
  const History& history_;
  std::deque<Node> nodes_;
  std::deque<Sample> samples_;
  std::map<std::pair<u32, Place>, std::size_t> known_;  ///< By the writer and the place written.
  std::vector<std::size_t> listed_;
  std::map<char, int> names_given_;
};

}  // namespace tcsim::sim
