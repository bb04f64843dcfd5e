// A ChannelType tells the runtime how to run a channel, so that the runtime knows none by name.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <ranklap/config/parse.hpp>
#include <ranklap/profile/build.hpp>

namespace ranklap::detail {

class Channel;
struct ChannelSetup;

namespace channel_trait {
// It starts by itself, unless a configuration names it or says nvtx=off.
inline constexpr unsigned starts_by_itself = 1U << 0U;
// It is meant for jobs that may never exit, so warnings must not be held back until exit.
inline constexpr unsigned needs_early_warnings = 1U << 1U;
// Its output lists the problems on stderr, so warnings about them need not be printed too.
inline constexpr unsigned prints_problems = 1U << 2U;
// It has no option `output`, and always writes to the job's folder.
inline constexpr unsigned writes_to_job_folder = 1U << 3U;
// If its output cannot be written, its data goes to the job's folder and not to stderr.
inline constexpr unsigned falls_back_to_job_folder = 1U << 4U;
// It goes on while MPI_Pcontrol(0) has paused the other channels.
inline constexpr unsigned never_pauses = 1U << 5U;
// It does nothing until the process enters MPI or a region.
inline constexpr unsigned sleeps = 1U << 6U;
}  // namespace channel_trait

struct ChannelType : ChannelInfo {
  std::string_view default_output = {};  // empty if the channel has no output
  std::string (*render)(const Profile&, const Settings&) = nullptr;  // only for a report
  void (*adjust_view)(View&, const Settings&) = nullptr;  // adds to what the options select
  std::unique_ptr<Channel> (*make)(const ChannelSetup& setup) = nullptr;  // may return null
  double (*extra_memory)(const Settings&) = nullptr;  // bytes to add to max_memory's default
  // Ranks merge the channel's data only if they agree on the options of these groups.
  std::string_view data_groups = "filter";
  unsigned traits = 0;

  bool has_trait(unsigned trait) const { return (traits & trait) != 0; }
};

inline const ChannelType& type_of(const ChannelSpec& spec) {
  return *static_cast<const ChannelType*>(spec.channel);
}

}  // namespace ranklap::detail
