#include "gpu/atomic_order.h"

#include <cmath>
#include <deque>

#include "sim/session/replay.h"

namespace tcsim::gpu {
namespace {

u64 element_at(std::span<const std::byte> bytes, u64 offset, u64 size) {
  u64 bits = 0;
  std::memcpy(&bits, &bytes[offset], size);
  return bits;
}

/// Whether two arrays have the same 32-bit words, in any order.
bool is_permutation(std::span<const std::byte> a, std::span<const std::byte> b) {
  std::array<std::vector<u64>, 2> words;
  for (u64 at = 0; at < a.size(); at += 4) {
    const u64 size = std::min<u64>(4, a.size() - at);
    if (element_at(a, at, size) == element_at(b, at, size)) continue;
    words[0].push_back(element_at(a, at, size));
    words[1].push_back(element_at(b, at, size));
  }
  for (auto& each : words) std::ranges::sort(each);
  return words[0] == words[1];
}

/// An output, with the float sums that atomics make in it.
struct Tracked : Output {
  Tracked(Output output, const sim::GlobalMemory& memory) : Output(std::move(output)) {
    const sim::Allocation& allocation = *memory.near(address);
    now = allocation.bytes.subspan(address - allocation.address, model.size());
  }

  bool agrees() const { return std::ranges::equal(model, card); }
  /// Takes the model's value in place of each of the card's sums that some order allows.
  void accept_sums() {
    for (const auto& [offset, sum] : sums) {
      const auto& [size, bounds] = sum;
      // If the model's own value is out of bounds, something else was stored there afterwards.
      if (bounds.allows(element_at(model, offset, size)) &&
          bounds.allows(element_at(card, offset, size)))
        std::copy_n(&model[offset], size, &card[offset]);
    }
  }
  /// Notes whether the run that has just ended changed anything but the sums.
  void compare_run() {
    for (u64 at = 0; at < now.size() && !varies; ++at)
      varies = now[at] != model[at] && !summed.contains(at, 1);
  }

  std::span<const std::byte> now;  ///< In the launch's memory.
  sim::ByteSet summed{model.size()};
  std::unordered_map<u64, std::pair<u64, SumBounds>> sums;  ///< Sums that differ, by offset.
  bool varies = false;
};

struct Terms {
  std::deque<Tracked> outputs;
  std::mutex mutex;
  std::atomic<bool> has_strong_access = false;
  /// Whether the kernel computes with a value that depends on the order of a float sum.
  std::atomic<bool> uses_a_sum = false;
};

class TermListener final : public sim::Listener {
 public:
  explicit TermListener(Terms& terms) : terms_(terms) {}

  void on_access(const sim::AccessEvent& event) override {
    if (event.ordering != ir::Ordering::weak || event.kind == sim::AccessKind::atomic)
      terms_.has_strong_access = true;
    if (event.kind != sim::AccessKind::read) return;
    for (const Tracked& output : terms_.outputs) {
      if (output.summed.is_empty()) continue;
      for (const sim::Range& range : event.ranges) {
        const u64 offset = range.address - output.address;
        if (offset < output.now.size() &&
            output.summed.find(offset, std::min(range.bytes, output.now.size() - offset)))
          terms_.uses_a_sum = true;
      }
    }
  }

  void on_term(const sim::TermEvent& event) override {
    if (!event.is_global || event.actor.instruction().result_is_used) terms_.uses_a_sum = true;
    const int bits = event.type.element_bits();
    const auto size = static_cast<u64>(bits / 8);
    const std::lock_guard lock(terms_.mutex);
    for (Tracked& output : terms_.outputs) {
      const u64 first = std::bit_cast<u64>(event.sum) - std::bit_cast<u64>(output.now.data());
      if (first >= output.now.size() || output.now.size() - first < size * event.type.count)
        continue;
      for (int i = 0; i < event.type.count; ++i) {
        const u64 at = first + i * size;
        output.summed.add(at, size);
        if (element_at(output.model, at, size) == element_at(output.card, at, size)) continue;
        auto sum = output.sums.find(at);
        if (sum == output.sums.end()) {
          const SumBounds start(event.type.format, element_at(output.now, at, size));
          sum = output.sums.emplace(at, std::pair(size, start)).first;
        }
        sum->second.second.add(bit_field(event.term, i * bits, bits));
      }
    }
  }

 private:
  Terms& terms_;
};

}  // namespace

void SumBounds::add(u64 term) {
  const double value = decode(format_, term);
  if (value == 0) return;
  ++terms_;
  (value < 0 ? negative_ : positive_) += std::abs(value);
  if (!std::isfinite(value)) return;
  int exponent = 0;
  const auto significand = static_cast<u64>(std::ldexp(std::frexp(std::abs(value), &exponent), 53));
  quantum_ = std::min(quantum_, exponent - 53 + std::countr_zero(significand));
}

// Each addition errs by at most half a unit in the last place of the largest partial sum, and by no
// more than its term (Higham, Accuracy and Stability of Numerical Algorithms, section 4.2).
bool SumBounds::allows(u64 bits) const {
  const ref::FormatInfo& info = ref::info(format_);
  const long double total = positive_ + negative_;
  // With two terms there is one order. With an infinity or a NaN, every order has the same result.
  if (terms_ <= 2 || !std::isfinite(total)) return false;
  const int precision = info.fraction_bits + 1;
  const auto additions = static_cast<long double>(terms_ - 1);
  const long double side = std::max(positive_, negative_);
  const long double largest = side + std::min(total, additions * std::ldexp(2 * total, -precision));
  const long double value = decode(format_, bits);
  if (!std::isfinite(value)) return largest > decode(format_, info.largest_finite());

  long double error = 0;
  if (side > std::ldexp(1.0L, quantum_ + precision)) {
    const long double half_unit = std::ldexp(1.0L, std::ilogb(largest) - precision);
    error = std::min(total, additions * (half_unit + std::ldexp(total, -63)));
  }
  if (format_ == Format::f32 && quantum_ < info.min_exponent())  // Subnormals are flushed.
    error += 2 * additions * std::ldexp(1.0L, info.min_exponent());
  return std::abs(value - (positive_ - negative_)) <= error;
}

Difference::Verdict judge_order(const sim::Dispatch& dispatch, const RunOptions& options,
                                std::vector<Output> outputs) {
  using enum Difference::Verdict;
  const auto is_strong = [](const ir::Instruction& instruction) {
    return instruction.memory.order != ir::Ordering::weak ||
           instruction.operation == ir::Operation::bulk_reduction;
  };
  if (!dispatch.program.has(is_strong)) return different;
  Terms terms;
  for (Output& output : outputs) terms.outputs.emplace_back(std::move(output), dispatch.memory);
  const RunOptions plain{.threads = options.threads, .step_budget = options.step_budget};
  sim::Replay(dispatch, plain).run({}, [&](sim::Cluster&) {
    return std::make_unique<TermListener>(terms);
  });
  for (Tracked& output : terms.outputs) output.accept_sums();
  if (std::ranges::all_of(terms.outputs, &Tracked::agrees)) return reordered;
  if (terms.uses_a_sum) return not_comparable;
  if (!terms.has_strong_access) return different;

  for (const u64 seed : {0, 1, 2}) {
    RunOptions shuffled = plain;
    shuffled.seed = seed;
    sim::Replay replay(dispatch, shuffled);
    if (!replay.run({.reverses_order = seed != 2}).finished) continue;
    for (Tracked& output : terms.outputs) output.compare_run();
  }
  // Tickets that decide where one array's elements go may also decide the terms of any sum.
  const bool any_varies = std::ranges::any_of(terms.outputs, &Tracked::varies);
  Difference::Verdict verdict = reordered;
  for (const Tracked& output : terms.outputs) {
    if (output.agrees() || (output.varies && is_permutation(output.model, output.card))) continue;
    if (!output.varies && !(any_varies && !output.summed.is_empty())) return different;
    verdict = not_comparable;
  }
  return verdict;
}

}  // namespace tcsim::gpu
