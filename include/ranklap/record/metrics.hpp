// The metrics that a process knows of, and the amounts that one call path has collected of them.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include <ranklap/base/memory_budget.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/record/metric_info.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

// KnownMetric is the runtime's own copy of a MetricInfo. It is never freed.
struct KnownMetric {
  std::string name;
  std::string unit;
  Rule rule;
  std::string option;
  std::int64_t (*read)();
  const KnownMetric* next;
};

class MetricList {
 public:
  // Acquire pairs with define(), so the watchdog can walk the list without a lock.
  const KnownMetric* first() const noexcept { return first_.load(std::memory_order_acquire); }

  const KnownMetric* find(std::string_view name) const noexcept {
    const KnownMetric* metric = first();
    while (metric != nullptr && metric->name != name) metric = metric->next;
    return metric;
  }

  // Of two definitions with one name, the first holds.
  const KnownMetric& define(const MetricInfo& info) {
    const std::string name = valid_utf8(info.name);
    const Lock lock{mutex_};
    if (const KnownMetric* known = find(name)) return *known;
    const auto* metric = new KnownMetric{
        name, info.unit, info.rule, info.option == nullptr ? "" : info.option, info.read, first()};
    memory_budget.add(sizeof(KnownMetric) + name.size());
    first_.store(metric, std::memory_order_release);
    return *metric;
  }

 private:
  Mutex mutex_;
  std::atomic<const KnownMetric*> first_{nullptr};
};

// It is constant-initialised, so metrics can be defined before the runtime has started.
inline MetricList known_metrics;

// MetricTotal is the amount of one metric on one call path. A path has a short list of them.
struct MetricTotal {
  const KnownMetric* metric;
  std::int64_t amount;
  MetricTotal* next;
};

}  // namespace ranklap::detail
