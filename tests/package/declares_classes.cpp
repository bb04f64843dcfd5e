// A program that declares ranklap's classes by itself, as a header does to avoid including them.
namespace ranklap {
class ChannelManager;
class MpiChannelManager;
struct Profile;
}  // namespace ranklap

int count_regions(ranklap::MpiChannelManager& manager);
ranklap::Profile profile_of(const ranklap::ChannelManager& manager);

#include <ranklap/mpi.hpp>

ranklap::Profile profile_of(const ranklap::ChannelManager& manager) { return manager.profile(); }

int count_regions(ranklap::MpiChannelManager& manager) {
  return static_cast<int>(profile_of(manager).regions.size());
}
