// Finds the fastest division of a coupled job's ranks among its parts.
#pragma once

#include <algorithm>
#include <cstddef>
#include <queue>
#include <utility>
#include <vector>

namespace ranklap::command {

// A Load is what one part costs in the run that was measured.
struct Load {
  int ranks = 1;
  double work_ns = 0;       // a rank's mean time for the work that more ranks would share
  double fixed_ns = 0;      // the part's own imbalance and communication
  bool is_in_turn = false;  // the other parts wait while it runs

  double time_on(int count) const { return fixed_ns + work_ns * ranks / count; }
};

using Division = std::vector<int>;  // the number of ranks of each part

// The times of parts that run in turn add up. Of those that run side by side, the longest counts.
inline double time_with(const std::vector<Load>& loads, const Division& division) {
  double sum = 0;
  double longest = 0;
  for (std::size_t i = 0; i < loads.size(); ++i) {
    const double time = loads[i].time_on(division[i]);
    if (loads[i].is_in_turn) sum += time;
    if (!loads[i].is_in_turn) longest = std::max(longest, time);
  }
  return sum + longest;
}

// Gives `spare` ranks to the parts of one kind, each where it helps most. Returns how much time
// each number of them saves, from none up.
inline std::vector<double> deal_ranks(const std::vector<Load>& loads, bool in_turn, int spare,
                                      Division& division) {
  std::priority_queue<std::pair<double, std::size_t>> needs;
  const auto add_need = [&](std::size_t i) {
    const int count = division[i];
    needs.emplace(loads[i].time_on(count) - (in_turn ? loads[i].time_on(count + 1) : 0), i);
  };
  for (std::size_t i = 0; i < loads.size(); ++i) {
    if (loads[i].is_in_turn == in_turn) add_need(i);
  }
  std::vector<double> saved{0};
  for (; spare > 0 && !needs.empty(); --spare) {
    const auto [need, part] = needs.top();
    needs.pop();
    ++division[part];
    add_need(part);
    saved.push_back(saved.back() + need - (in_turn ? 0 : needs.top().first));
  }
  return saved;
}

// Every part keeps at least one rank. At least one of them must not be in turn.
inline Division best_division(const std::vector<Load>& loads) {
  int spare = 0;
  for (const Load& load : loads) spare += load.ranks - 1;
  Division division(loads.size(), 1);
  const std::vector<double> in_turn = deal_ranks(loads, true, spare, division);
  const std::vector<double> beside = deal_ranks(loads, false, spare, division);
  const auto saved = [&](std::size_t n) { return in_turn[n] + beside[beside.size() - 1 - n]; };
  std::size_t best = 0;
  for (std::size_t n = 1; n < in_turn.size(); ++n) best = saved(n) > saved(best) ? n : best;
  division.assign(loads.size(), 1);
  deal_ranks(loads, true, static_cast<int>(best), division);
  deal_ranks(loads, false, spare - static_cast<int>(best), division);
  return division;
}

}  // namespace ranklap::command
