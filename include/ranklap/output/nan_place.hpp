// Says where a rank met its first NaN, for the line that it prints and for the command's finding.
#pragma once

#include <string>

#include <ranklap/base/utf8.hpp>
#include <ranklap/output/columns.hpp>
#include <ranklap/profile/nan_record.hpp>

namespace ranklap::detail {

inline bool has_one_sender(const NanEvent& event) {
  return event.senders.size() == 1 && event.senders[0].first == event.senders[0].last;
}

// Returns text such as `in MPI_Send at halo.c:42 (call 8 from there), in "step > halo"`.
inline std::string nan_place_text(const NanEvent& event) {
  std::string text =
      has_one_sender(event) ? concat({"from rank ", event.senders[0].first, " "}) : "";
  append(text, {"in ", event.call, event.place.empty() ? "" : " at ", event.place});
  if (event.loop.empty() && event.calls > 0) append(text, {" (call ", event.calls, " from there)"});
  if (!event.region.empty()) append(text, {", in \"", event.region, "\""});
  if (!event.loop.empty())
    append(text, {", in iteration ", event.iteration, " of \"", event.loop, "\""});
  return printable(text);
}

}  // namespace ranklap::detail
