// Any bytes are a message from another rank: they are refused, or merge and can be written.
#include <cstdlib>

#include <ranklap/collective/messages.hpp>
#include <ranklap/runtime/report_parts.hpp>

#include "../profile/random_profile.hpp"

using namespace ranklap::detail;

namespace {

std::vector<Part> parts_of(int rank) {
  std::mt19937 random{static_cast<unsigned>(rank)};
  std::vector<Part> parts;
  for (const char* channel : {"runtime-report", "runtime-profile"}) {
    parts.push_back({channel, channel, {}, {}, random_profile(rank, random)});
  }
  return parts;
}

void receive(std::string_view payload) {
  static const std::vector<Part> own = parts_of(1);
  std::vector<Part> parts = own;
  if (!merge_packed(parts, split_version(payload))) return;
  for (Part& part : parts) {
    finish_merge(part.profile);
    if (find_channel_type(part.channel)->render(part.profile, part.settings).empty()) std::abort();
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
  std::string real = version_prefix() + encode(parts_of(static_cast<int>(seed / 64 % 50)));
  if (seed % 128 == 0)
    real = encode(FlushMessage{FlushMessage::Kind::data, 1, RankSet{3}, false, false, real});
  return real.copy(reinterpret_cast<char*>(data), most);
}
