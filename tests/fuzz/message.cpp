// Any bytes are a message from another rank: they are refused, or merge and can be written.
#include <cstdlib>

#include <ranklap/collective/messages.hpp>
#include <ranklap/features/list.hpp>
#include <ranklap/runtime/channel_profiles.hpp>

#include "../profile/random_profile.hpp"

using namespace ranklap::detail;

namespace {

std::vector<ChannelProfile> profiles_of(int rank) {
  std::mt19937 random{static_cast<unsigned>(rank)};
  std::vector<ChannelProfile> profiles;
  for (const char* channel : {"runtime-report", "runtime-profile"}) {
    profiles.push_back({channel, channel, {}, {}, random_profile(rank, random)});
  }
  return profiles;
}

void receive(std::string_view payload) {
  static const std::vector<ChannelProfile> own = profiles_of(1);
  std::vector<ChannelProfile> profiles = own;
  Decoder decoder{payload};
  if (!merge_packed(all_features, profiles, decoder)) return;
  for (ChannelProfile& entry : profiles) {
    finish_merge(entry.profile);
    if (all_features.find_channel(entry.channel)->render(entry.profile, entry.settings).empty())
      std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string bytes{reinterpret_cast<const char*>(data), size};
  if (const std::optional<FlushMessage> message = read_message({1, bytes})) {
    RankSet held{0};
    if (message->ranks.is_valid_and_disjoint(held, 64)) held.add(message->ranks);
    if (!held.has(0)) std::abort();
    receive(message->payload);
  }
  receive(bytes);
  return 0;
}

// Random bytes hardly ever get past the decoder, so real messages are mixed in to start from.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  if (seed % 64 != 0) return LLVMFuzzerMutate(data, size, most);
  std::string real = encode(profiles_of(static_cast<int>(seed / 64 % 50)));
  if (seed % 128 == 0)
    real = encode(FlushMessage{FlushMessage::Kind::data, 1, RankSet{3}, false, false, real});
  return real.copy(reinterpret_cast<char*>(data), most);
}
