#include "sim/inspect/why.h"

#include "ref/number/elements.h"
#include "sim/inspect/expression.h"
#include "sim/inspect/product_view.h"
#include "sim/launch/element_type.h"

namespace tcsim::sim {
namespace {

/// Finds the cluster that writes an address last.
class WriteWatcher final : public Observer {
 public:
  WriteWatcher(u64 address, std::optional<u64>& writer) : address_(address), writer_(writer) {}

  bool wants_details() const override { return false; }
  void on_finish() override {}
  void on_access(const AccessEvent& event) override {
    for (const Range& range : event.ranges) {
      if (event.kind != AccessKind::read && address_ - range.address < range.bytes)
        writer_ = event.actor.warp->cluster().index();
    }
  }

 private:
  void observe(const StepEvent& /*event*/) override {}

  u64 address_;
  std::optional<u64>& writer_;
};

/// Callbacks that read the cluster's state, keyed by the step that each must run before.
using Samples = std::multimap<u32, std::function<void(const Cluster&)>>;

class Sampler final : public Observer {
 public:
  explicit Sampler(const Samples& samples) : next_(samples.begin()), end_(samples.end()) {}

 private:
  void observe(const StepEvent& event) override {
    for (; next_ != end_ && next_->first == time_; ++next_) next_->second(event.warp.cluster());
    if (next_ == end_) throw Done{};
    ++time_;
  }

  Samples::const_iterator next_;
  Samples::const_iterator end_;
  u32 time_ = 0;
};

class Explainer {
 public:
  explicit Explainer(ObservedLaunch& replay)
      : launch_(replay.launch()), replay_(replay), history_(replay.program()) {}

  Explanation explain(Element element) && {
    out_.element = element;
    out_.result.name = element.name(launch_);
    const Array& data = launch_.buffers[element.buffer].data;
    const auto address = [&] {
      return replay_.address_of_buffer(element.buffer) + element.index * data.dtype().size;
    };
    std::optional<u64> writer;
    const Buffer& after = replay_.run([&](Cluster&) {
      return std::make_unique<WriteWatcher>(address(), writer);
    })[element.buffer];
    out_.bits = element_bits(after.data, element.index);
    out_.result.value = ElementType::of(after).value(out_.bits);
    if (!writer) {
      out_.result.origin = "its first value: nothing wrote it";
      return std::move(out_);
    }
    record(*writer);
    return explain_from({Place::in_memory(address()), history_.end()});
  }

  Explanation explain(const Visit& write, const Place& place) && {
    record(write.cluster);
    // The value can be read at the warp's next step.
    u32 time = 0;
    for (u64 count = 0; time < history_.end(); ++time) {
      const Step& step = history_[time];
      if (step.warp != write.warp) continue;
      if (count == write.count) break;
      count += &step.instruction() == write.instruction ? 1 : 0;
    }
    return explain_from({place, time});
  }

 private:
  void record(u64 cluster) {
    cluster_ = cluster;
    replay_.observe(cluster_, [&](Cluster& each) { return history_.recorder(each); });
  }

  Explanation explain_from(const Moment& start) {
    std::deque<Pending> chain;
    Trail trail = follow(start, out_.result);
    // No instruction reads the value at the moment that was asked about.
    if (start.time != history_.end()) out_.result.trail.erase(out_.result.trail.begin());
    while (ends_in_product(trail)) trail = add_product(trail, chain.emplace_front());
    ExpressionGraph graph(replay_, history_, start);
    for (ExpressionGraph::Sample& each : graph.samples()) {
      samples_.emplace(each.moment.time, [&each](const Cluster& cluster) {
        each.bits = read_place(cluster, each.moment.place, each.type.bits);
      });
    }
    if (!samples_.empty())
      replay_.observe(cluster_, [&](Cluster&) { return std::make_unique<Sampler>(samples_); });
    out_.expression = graph.finish([&](u32 time) { return site_of(time, ""); });
    for (Pending& pending : chain) out_.products.push_back(std::move(pending).finish());
    return std::move(out_);
  }

  /// A contribution whose values are still to be sampled.
  struct Pending {
    Contribution product;
    std::vector<Factor> metadata;
    std::vector<Factor> table;  ///< The values that B's indices choose from, if it has any.
    ref::Variant variant;

    Contribution finish() && {
      for (Factor& factor : product.b) {
        if (variant.looks_up_b)
          factor.value = table[static_cast<int>(factor.value) % ref::kTableEntries].value;
      }
      if (!variant.is_sparse()) return std::move(product);
      const ref::SparsePattern pattern(variant);
      const int stored = pattern.chunk / 2;
      const std::vector<Factor> all = std::exchange(product.b, {});
      for (int k = 0; k < variant.stored_k(); ++k)
        product.b.push_back(
            all[k / stored * pattern.chunk +
                pattern.column(static_cast<unsigned>(metadata[k / stored].value), k % stored)]);
      return std::move(product);
    }
  };

  bool ends_in_product(const Trail& trail) const {
    return trail.last_step && history_[*trail.last_step].is_product();
  }

  Site site_of(u32 time, std::string note) const {
    const Step& step = history_[time];
    if (!step.detail().note.empty()) note += ", " + step.detail().note;
    return sim::site_of(replay_.program(), step.instruction(),
                        replay_.geometry().cta_id(cluster_, step.rank), step.warp_in_cta,
                        std::move(note));
  }

  /// If the place is in a register, `step` must have that register as an operand.
  std::string describe(const Place& place, u32 step) const {
    return replay_.describe(place, place.in_register ? history_[step].register_name(place.at) : "");
  }

  Trail follow(const Moment& start, Factor& factor) const {
    Trail trail = history_.trail_from(start);
    for (const Moment& link : trail.links) {
      if (link.time != history_.end())
        factor.trail.push_back(site_of(link.time, "from " + describe(link.place, link.time)));
    }
    const Moment& last = trail.links.back();
    if (!trail.last_step) {
      factor.input = replay_.element_at(last.place);
      const bool on_chip = last.place.in_register || last.place.is_in_tmem() ||
                           space_of(last.place.at) == Space::cluster_shared;
      factor.origin = describe(last.place, last.time) + (on_chip ? ", never written" : "");
    } else {
      const Step& step = history_[*trail.last_step];
      factor.origin = fmt::format("{} at ptx {}",
                                  step.is_product()              ? "the MMA"
                                  : step.detail().pieces.empty() ? "a constant"
                                                                 : "the fill of the copy",
                                  step.instruction().line);
    }
    return trail;
  }

  void sample(const Moment& moment, Format format, double& value) {
    samples_.emplace(moment.time, [place = moment.place, format, &value](const Cluster& cluster) {
      value = decode(format, read_place(cluster, place, ref::info(format).bits));
    });
  }

  Trail fill(Factor& factor, std::string name, const ProductView::Found& place, u32 time,
             Format format) {
    factor.name = std::move(name);
    factor.origin = "a constant";
    if (!place) return {};
    sample({*place, time}, format, factor.value);
    return follow({*place, time}, factor);
  }

  /// Fills in the MMA at the end of `trail`, and returns the trail of that MMA's C.
  Trail add_product(const Trail& trail, Pending& pending) {
    const u32 time = trail.last_step.value_or(0);
    const Moment& result = trail.links.back();
    ProductView view(history_[time], replay_.program().arch);
    const ref::Variant& v = pending.variant = view.variant();
    Contribution& product = pending.product;
    const auto [row, col] = product.cell = view.focus_on(result.place);
    product.site =
        site_of(time, fmt::format("D[{},{}] is {}", row, col, describe(result.place, time)));
    sample(result, v.d, product.d);
    if (result.place.is_in_tmem() && samples_.size() == 1) sample_tmem(result, v.cta_group);

    const int blocks = v.scaling.count;
    product.a.resize(v.stored_k());
    product.b.resize(v.shape.k);
    product.scales.resize(std::size_t{2} * blocks);
    pending.metadata.resize(v.is_sparse() ? v.shape.k / ref::SparsePattern(v).chunk : 0);
    for (int k = 0; k < v.stored_k(); ++k)
      fill(product.a[k], fmt::format("A[{},{}]", row, k), view.a(row, k), time, v.a);
    for (int k = 0; k < v.shape.k; ++k)
      fill(product.b[k], fmt::format("B[{},{}]", k, col), view.b(k, col), time,
           v.looks_up_b ? Format::u4 : v.b);
    pending.table.resize(v.looks_up_b ? ref::kTableEntries : 0);
    for (int entry = 0; entry < std::ssize(pending.table); ++entry)
      fill(pending.table[entry], "", view.table_entry(product.cell, entry), time, v.b);
    for (int i = 0; i < 2 * blocks; ++i) {
      fill(product.scales[i],
           i < blocks ? fmt::format("SFA[{},{}]", row, i)
                      : fmt::format("SFB[{},{}]", i - blocks, col),
           view.scale(i < blocks, product.cell, i % blocks), time, v.scaling.format);
    }
    for (int chunk = 0; chunk < std::ssize(pending.metadata); ++chunk)
      fill(pending.metadata[chunk], "", view.metadata(row, chunk), time, Format::u4);
    return fill(product.c, fmt::format("C[{},{}]", row, col), view.c(product.cell), time, v.c);
  }

  void sample_tmem(const Moment& moment, int ctas) {
    samples_.emplace(moment.time, [this, ctas, first = moment.place.rank() / ctas * ctas](
                                      const Cluster& cluster) {
      for (int cta = 0; cta < ctas; ++cta)
        out_.tmem.push_back(cluster.ctas()[first + cta].tmem.snapshot());
    });
  }

  const Launch& launch_;
  ObservedLaunch& replay_;
  History history_;
  u64 cluster_ = 0;
  Samples samples_;
  Explanation out_;
};

}  // namespace

Explanation explain(const Launch& launch, const RunOptions& options, Element element) {
  ObservedLaunch replay(launch, options);
  Explanation explanation = Explainer(replay).explain(element);
  explanation.findings = infer_products(launch, options).findings;
  return explanation;
}

Explanation explain(ObservedLaunch& launch, const Visit& write, const Place& place) {
  return Explainer(launch).explain(write, place);
}

}  // namespace tcsim::sim
