#include "sim/isa/body.h"

namespace tcsim::sim {

Op& Body::append(Flow flow, Handler handler, const OpState* state) {
  std::unique_ptr<const OpState> owned(state);
  Op& op = ops_.emplace_back();
  op.handler = handler;
  op.state = std::move(owned);
  op.flow = flow;
  op.guard = instruction_.guard.slot;
  op.guard_negated = instruction_.guard.negated;
  op.instruction = &instruction_;
  return op;
}

void Body::emit_collective(Collective collective) {
  append(Flow::collective).collective = std::make_unique<Collective>(std::move(collective));
}

Slot Body::temporary(int words) {
  if (temporary_words_ + words > BuildContext::kTemporaryWords)
    return context_.program.allocate(words);
  return context_.temporaries + std::exchange(temporary_words_, temporary_words_ + words);
}

Slot Body::preset(const std::string& key, Preset preset) {
  const auto [entry, added] = context_.presets.try_emplace(key);
  if (added) {
    entry->second = preset.slot = context_.program.allocate(preset.words);
    context_.program.presets.push_back(std::move(preset));
  }
  return entry->second;
}

const EvidenceUse& Body::evidence(const Evidence& evidence) {
  std::deque<EvidenceUse>& uses = context_.program.evidence;
  const auto found = std::ranges::find(uses, evidence, &EvidenceUse::evidence);
  return found != uses.end() ? *found : uses.emplace_back(evidence);
}

bool Body::is_constant(std::size_t position) const {
  const ir::Operand& operand = instruction_.operand(position)[0];
  return operand.is_literal || context_.program.constant_registers.contains(operand.slot);
}

bool Body::alias_to_literal(Slot to, Slot literal, int words) {
  if (context_.options.observed || !context_.program.constant_registers.contains(to)) return false;
  for (int word = 0; word < words; ++word) context_.program.aliases[to + word] = literal + word;
  return true;
}

void Body::bind() && {
  for (const auto& part : rest_) part(*this);
  std::ranges::move(ops_, std::back_inserter(context_.program.ops));
}

}  // namespace tcsim::sim
