// A save holds the sum of this checksum over the messages sent to a peer, and over those received
// from it. The difference between two ranks' sums tells whether the messages that have not been
// received all have one given tag. It is part of the profile format, so it must never change.
#pragma once

#include <cstdint>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

constexpr std::uint32_t tag_checksum(int tag) {
  const std::uint32_t product = (static_cast<std::uint32_t>(tag) + 1) * 0x9e3779b1U;
  return (product ^ product >> 15U) * 0x85ebca6bU;
}

}  // namespace ranklap::detail
