// Values as bytes, for messages between ranks. A type takes part by listing its members in a
// function `fields`. Decoding trusts nothing: bad bytes give an error, never a crash.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

template <class Archive>
void fields(Archive& archive, Count& count) {
  archive(count.min, count.max, count.sum);
}

template <class Archive>
void fields(Archive& archive, Spread& spread) {
  archive(spread.min, spread.max, spread.sum, spread.min_rank, spread.max_rank);
}

template <class Archive>
void fields(Archive& archive, Measure& measure) {
  archive(measure.unit, measure.rank_count, measure.value, measure.per_rank);
}

template <class Archive>
void fields(Archive& archive, RankTime& row) {
  archive(row.rank, row.calls, row.inclusive_ns, row.self_ns);
}

template <class Archive>
void fields(Archive& archive, Region& r) {
  archive(r.name, r.parent, r.kind, r.rank_count, r.open, r.estimated, r.calls, r.inclusive_ns,
          r.self_ns, r.call_min_ns, r.call_max_ns, r.call_sum_ns, r.error_ns, r.first_rank,
          r.first_visit, r.counters, r.per_rank);
}

template <class Archive>
void fields(Archive& archive, Problem& problem) {
  archive(problem.kind, problem.count, problem.message, problem.rank);
}

// Stacks stay behind: a profile that is sent is merged, and a merged one has none.
template <class Archive>
void fields(Archive& archive, Profile& p) {
  archive(p.name, p.run_id, p.flush, p.taken_unix_ns, p.world_size, p.ranks, p.missing_ranks,
          p.hosts, p.wall_ns, p.overhead_ns, p.region_cost_ns, p.metadata, p.metadata_varies,
          p.measures, p.problems, p.loops, p.regions);
}

template <class Archive, class First, class Second>
void fields(Archive& archive, std::pair<First, Second>& pair) {
  archive(pair.first, pair.second);
}

// Integers take seven bits a byte, so the many small ones stay small.
class Encoder {
 public:
  template <class... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

  std::string take() {
    bytes_.resize(size_);
    return std::move(bytes_);
  }

 private:
  char* room_for(std::size_t more) {
    if (bytes_.size() - size_ < more) bytes_.resize(size_ + size_ / 2 + more + 64);
    return &bytes_[size_];
  }

  void put_number(std::uint64_t number) {
    char* const first = room_for(10);
    char* end = first;
    for (; number >= 0x80; number >>= 7U) *end++ = static_cast<char>(number | 0x80U);
    *end++ = static_cast<char>(number);
    size_ += static_cast<std::size_t>(end - first);
  }

  void put(const std::string& text) {
    put_number(text.size());
    char* const place = room_for(text.size());
    size_ += text.copy(place, text.size());
  }

  template <class T>
  void put(const std::vector<T>& list) {
    put_number(list.size());
    for (const T& element : list) put(element);
  }

  template <class T>
  void put(const std::map<std::string, T>& map) {
    put_number(map.size());
    for (const auto& [key, value] : map) (*this)(key, value);
  }

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_same_v<T, double>) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &value, sizeof bits);
      put_number(__builtin_bswap64(bits));  // a whole number's low bytes are zero
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      put_number(static_cast<std::uint64_t>(value));
    } else {
      fields(*this, const_cast<T&>(value));  // one list of members serves both directions
    }
  }

  std::string bytes_;
  std::size_t size_ = 0;  // of what is in use
};

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

  // Whether all so far was well formed, and nothing is left over.
  bool finished() const { return ok_ && rest_.empty(); }

 private:
  std::uint64_t get_number() {
    std::uint64_t number = 0;
    for (std::size_t i = 0, most = std::min<std::size_t>(rest_.size(), 10); i < most; ++i) {
      const auto byte = static_cast<unsigned char>(rest_[i]);
      number |= std::uint64_t{byte & 0x7fU} << (7 * i);
      if (byte >= 0x80) continue;
      rest_.remove_prefix(i + 1);
      return number;
    }
    ok_ = false;
    return 0;
  }

  // Every element takes a byte at least, which bounds what a false size can allocate.
  std::size_t get_size() {
    const std::uint64_t size = get_number();
    ok_ = ok_ && size <= rest_.size();
    return ok_ ? static_cast<std::size_t>(size) : 0;
  }

  void get(std::string& text) {
    const std::size_t size = get_size();
    text = rest_.substr(0, size);
    rest_.remove_prefix(size);
  }

  template <class T>
  void get(std::vector<T>& list) {
    std::size_t size = get_size();
    list.clear();
    list.reserve(std::min(size, 16 * rest_.size() / sizeof(T)));
    for (; ok_ && size > 0; --size) get(list.emplace_back());
  }

  template <class T>
  void get(std::map<std::string, T>& map) {
    for (std::size_t size = get_size(); ok_ && size > 0; --size) {
      std::string key;
      get(key);
      get(map[key]);
    }
  }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_same_v<T, double>) {
      const std::uint64_t bits = __builtin_bswap64(get_number());
      std::memcpy(&value, &bits, sizeof value);
      ok_ = ok_ && std::isfinite(value);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      const std::uint64_t number = get_number();
      value = static_cast<T>(number);
      ok_ = ok_ && static_cast<std::uint64_t>(value) == number;
    } else {
      fields(*this, value);
    }
  }

  std::string_view rest_;
  bool ok_ = true;
};

template <class... Values>
std::string encode(const Values&... values) {
  Encoder encoder;
  encoder(values...);
  return encoder.take();
}

// False if `bytes` are not exactly those values.
template <class... Values>
[[nodiscard]] bool decode(std::string_view bytes, Values&... values) {
  Decoder decoder{bytes};
  decoder(values...);
  return decoder.finished();
}

// Whether a decoded profile has the shape that the merge and the writers rely on.
inline bool is_sound(const Profile& profile) {
  const auto rising = [](const std::vector<int>& ranks) {
    return (ranks.empty() || ranks.front() >= 0) &&
           std::adjacent_find(ranks.begin(), ranks.end(), std::greater_equal<>{}) == ranks.end();
  };
  const auto fits = [&](const auto& part) {
    return part.rank_count > 0 && static_cast<std::size_t>(part.rank_count) <= profile.ranks.size();
  };
  const auto all_fit = [&](const std::map<std::string, Measure>& measures) {
    return std::all_of(measures.begin(), measures.end(),
                       [&](const auto& entry) { return fits(entry.second); });
  };
  if (profile.ranks.empty() || !rising(profile.ranks) || !rising(profile.missing_ranks) ||
      !all_fit(profile.measures)) {
    return false;
  }
  for (const Loop& loop : profile.loops) {
    if (!fits(loop) || !std::all_of(loop.blocks.begin(), loop.blocks.end(), fits)) return false;
  }
  int index = 0;
  for (const Region& region : profile.regions) {
    if (region.parent < no_parent || region.parent >= index++ ||
        region.kind > RegionKind::overflow || !fits(region) || !all_fit(region.counters)) {
      return false;
    }
  }
  return true;
}

}  // namespace ranklap::detail
