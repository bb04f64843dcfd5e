// Defines a metric, and adds to it. examples/extending has an example of each kind.
#pragma once

#include <cstdint>

#include <ranklap/record/metric_info.hpp>
#include <ranklap/runtime/client/calls.hpp>

namespace ranklap::detail {

// Constructing one defines the metric for the rest of the run. It does not start the runtime.
class DefinedMetric {
 public:
  explicit DefinedMetric(const MetricInfo& info) noexcept
      : metric_(client::call(&RuntimeTable::define_metric, &info)) {}

  MetricAmount amount(std::int64_t amount) const noexcept { return {metric_, amount}; }

  // Adds an amount that is not negative to the calling thread's innermost open region.
  void add(std::int64_t amount) const noexcept {
    const MetricAmount one{metric_, amount};
    if (gate() != gate_off)
      client::call(&RuntimeTable::add_to_metrics, &ranklap_thread_state_v1, &one, 1U);
  }

 private:
  const KnownMetric* metric_;  // null if the metric could not be defined
};

}  // namespace ranklap::detail
