// Implements Caliper's RegionProfile, for C++ and Fortran, and its CollectiveOutputChannel.
#include <ranklap/compat/caliper/ConfigManager.h>
#include <ranklap/compat/caliper/RegionProfile.h>
#include <ranklap/compat/caliper/caliper-config.h>

#include <new>
#include <utility>

#include "adiak.hpp"
#include "channels.hpp"
#include "ignored_calls.hpp"
#include "region_times.hpp"

#ifdef CALIPER_HAVE_MPI
#include <ranklap/compat/caliper/CollectiveOutputChannel.h>
#include <ranklap/runtime/client/process.hpp>

#include "program_mpi.hpp"
#endif

using namespace ranklap::detail;

namespace cali {
namespace {

// Returns a manager that has no configuration string, and so records for the sake of profile().
ManagerHandle new_recording() noexcept {
  return ManagerHandle{client::call(&RuntimeTable::new_manager, Text{"", 0})};
}

RegionProfile::region_profile_t region_times(const detail::Channels* channels,
                                             const std::string& type, bool is_inclusive) noexcept {
  return result_of([&] {
    const bool is_known = type.empty() || is_one_of(type, "region|loop|phase");
    if (!is_known) {
      IgnoredCalls::get().add(concat({"RegionProfile's region type ", in_quotes(type)}),
                              "it gives no times. The types are region, loop and phase.",
                              IgnoredCalls::Print::now);
    }
    ranklap::Profile profile = channels == nullptr ? ranklap::Profile{} : channels->profile();
    if (!is_known) profile.regions.clear();
    return times_by_name(profile, type, is_inclusive);
  });
}

}  // namespace

RegionProfile::RegionProfile() noexcept
    : ChannelController(
          result_of([] { return std::make_shared<detail::Channels>(new_recording()); })) {}

RegionProfile::region_profile_t RegionProfile::exclusive_region_times(
    const std::string& region_type) noexcept {
  return region_times(channels_.get(), region_type, false);
}

RegionProfile::region_profile_t RegionProfile::inclusive_region_times(
    const std::string& region_type) noexcept {
  return region_times(channels_.get(), region_type, true);
}

void RegionProfile::clear() noexcept {
  if (channels_ != nullptr) channels_->replace_manager(new_recording());
}

#ifdef CALIPER_HAVE_MPI

namespace {

// Writes past the stream's state, so that a stream with exceptions enabled throws none.
bool write_all(std::ostream& stream, const std::string& text) {
  const auto size = static_cast<std::streamsize>(text.size());
  return stream.good() && stream.rdbuf()->sputn(text.data(), size) == size &&
         stream.rdbuf()->pubsync() == 0;
}

}  // namespace

std::shared_ptr<CollectiveOutputChannel> CollectiveOutputChannel::from(
    const std::shared_ptr<ChannelController>& source) noexcept {
  if (source == nullptr || source->channels_ == nullptr) return nullptr;
  return result_of([&] {
    const ChannelController own{detail::Channels::hand_over(source->channels_)};
    return std::make_shared<CollectiveOutputChannel>(CollectiveOutputChannel{own});
  });
}

void CollectiveOutputChannel::flush(std::ostream* stream, detail::Communicator comm) noexcept {
  constexpr std::string_view caller = "CollectiveOutputChannel::collective_flush";
  adiak::import_values();
  guarded([&] {
    const detail::Channels& channels = *channels_.channels_;
    const GroupPointer group = comm.is_null ? nullptr : join_group(comm.handle, caller);
    if (stream == nullptr) return channels.call(&RuntimeTable::flush_collectively, group.get());

    std::string text;
    channels.call(&RuntimeTable::flush_into, group.get(), sink_into(text));
    // Another rank gets the report if rank 0 is missing, and the program never reads its stream.
    const bool is_read =
        group != nullptr ? mpi::rank(comm.handle) == 0 : comm.is_null || client::is_first_rank();
    if (text.empty() || (is_read && write_all(*stream, text))) return;
    if (is_read) warn(concat({caller, " cannot write to its stream. The data follows on stderr."}));
    write_to_stream(STDERR_FILENO, text);
  });
}

std::pair<std::shared_ptr<CollectiveOutputChannel>, std::string> make_collective_output_channel(
    const char* config) noexcept {
  return result_of([&]() -> std::pair<std::shared_ptr<CollectiveOutputChannel>, std::string> {
    const ConfigManager manager{config};
    if (manager.error()) return {nullptr, manager.error_msg()};
    return {CollectiveOutputChannel::from(manager.get_all_channels().at(0)), ""};
  });
}

#endif

}  // namespace cali

// caliper_mod's BufferedRegionProfile keeps the times that it last fetched.
struct cali_BufferedRegionProfile {
  cali::RegionProfile profile;
  cali::RegionProfile::region_profile_t times;
};

// The Fortran module caliper_mod calls these. A null profile does nothing.
extern "C" {

void ranklap_detail_cali_profile_new(cali_BufferedRegionProfile*& self) {
  self = new (std::nothrow) cali_BufferedRegionProfile;
}

void ranklap_detail_cali_profile_delete(cali_BufferedRegionProfile*& self) {
  delete std::exchange(self, nullptr);
}

void ranklap_detail_cali_profile_start(cali_BufferedRegionProfile* const& self) {
  if (self != nullptr) self->profile.start();
}

void ranklap_detail_cali_profile_stop(cali_BufferedRegionProfile* const& self) {
  if (self != nullptr) self->profile.stop();
}

void ranklap_detail_cali_profile_clear(cali_BufferedRegionProfile* const& self) {
  if (self != nullptr) self->profile.clear();
}

// Stores the time in all the chosen regions, and that between the starts and stops, in `totals`.
void ranklap_detail_cali_profile_fetch(cali_BufferedRegionProfile* self, const char* type,
                                       bool is_inclusive, double* totals) {
  if (self == nullptr) return;
  guarded([&] {
    self->times = is_inclusive ? self->profile.inclusive_region_times(type)
                               : self->profile.exclusive_region_times(type);
  });
  totals[0] = std::get<1>(self->times);
  totals[1] = std::get<2>(self->times);
}

double ranklap_detail_cali_profile_time(cali_BufferedRegionProfile* self, const char* region) {
  if (self == nullptr) return 0;
  const auto& times = std::get<0>(self->times);
  return result_of([&] {
    const auto found = times.find(region);
    return found == times.end() ? 0.0 : found->second;
  });
}

}  // extern "C"
