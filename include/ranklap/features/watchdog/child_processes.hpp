// Looks for a process that the program has started, directly or not. A rank that seems to do
// nothing may be waiting for it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/utf8.hpp>
#include <ranklap/profile/process_state.hpp>
#include <ranklap/system/proc.hpp>

namespace ranklap::detail {

// Returns one that runs or waits for a disk, or failing that one that is asleep.
inline std::optional<ChildProcess> find_child_process(int own_pid) {
  constexpr std::size_t most_processes = 64;
  std::optional<ChildProcess> found;
  std::vector<int> family{own_pid};
  for (std::size_t i = 0; i < family.size() && i < most_processes; ++i) {
    const int pid = family[i];
    const std::string tasks = concat({"/proc/", i == 0 ? Piece{"self"} : Piece{pid}, "/task/"});
    visit_numbers_in(tasks.c_str(), [&](int thread) {
      const std::string children = proc_text(concat({tasks, thread, "/children"}).c_str());
      for (const std::string_view word : split(children, ' ')) {
        if (const std::optional<int> child = parse_integer(word)) family.push_back(*child);
      }
      if (i == 0 || (found && found->is_running)) return;
      // It reads "123 (name) R ...", and the name may hold anything.
      const std::string stat = proc_text(concat({tasks, thread, "/stat"}).c_str());
      const std::size_t name = stat.find('(') + 1;
      const std::size_t end = stat.rfind(") ");
      if (end == std::string::npos || stat[end + 2] == 'Z') return;
      found = ChildProcess{pid, valid_utf8(stat.substr(name, end - name)),
                           stat[end + 2] == 'R' || stat[end + 2] == 'D'};
    });
  }
  return found;
}

}  // namespace ranklap::detail
