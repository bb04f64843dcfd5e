// Encodes values as bytes, for messages between ranks. A type takes part by listing its members in
// a function `fields`. Decoding checks everything, so bad bytes give an error and never a crash.
#pragma once

#include <endian.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <ranklap/base/buffers.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

// Raise this with any change to the encoding. Ranks exchange data only if theirs are equal.
inline constexpr int codec_version = 5;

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
  archive(measure.unit, measure.rank_count, measure.value, measure.per_rank, measure.rule,
          measure.has_rate);
}

template <class Archive>
void fields(Archive& archive, RankTime& row) {
  archive(row.rank, row.calls, row.inclusive_ns, row.self_ns, row.mpi_ns);
}

template <class Archive>
void fields(Archive& archive, Placement& placement) {
  archive(placement.cores, placement.threads, placement.ranks);
}

template <class Archive>
void fields(Archive& archive, CodeAddress& address) {
  archive(address.file, address.offset);
}

template <class Archive>
void fields(Archive& archive, AddressSamples& samples) {
  archive(samples.address, samples.count, samples.cpu_ns);
}

template <class Archive>
void fields(Archive& archive, CodeFile& file) {
  archive(file.id, file.path, file.build_id, file.size, file.modified_unix_ns);
}

template <class Archive>
void fields(Archive& archive, ProfiledCode& code) {
  archive(code.files, code.cpu_ns, code.outside_samples, code.call_sites);
}

template <class Archive>
void fields(Archive& archive, Region& r) {
  archive(r.name, r.parent, r.kind, r.rank_count, r.open, r.estimated, r.calls, r.inclusive_ns,
          r.self_ns, r.call_min_ns, r.call_max_ns, r.call_sum_ns, r.error_ns, r.first_rank,
          r.first_visit, r.counters, r.per_rank, r.other_name, r.shows_full_name, r.outside_mpi_ns,
          r.samples);
}

template <class Archive>
void fields(Archive& archive, Problem& problem) {
  archive(problem.kind, problem.count, problem.message, problem.rank);
}

template <class Archive>
void fields(Archive& archive, Frame& frame) {
  archive(frame.name, frame.open_ns, frame.detail, frame.full_name);
}

template <class Archive>
void fields(Archive& archive, Stack& stack) {
  archive(stack.rank, stack.host, stack.thread, stack.frames);
}

// Stacks are not sent, because the receiver merges the profile and a merged profile has none.
template <class Archive>
void fields_before_regions(Archive& archive, Profile& p) {
  archive(p.name, p.run_id, p.flush, p.taken_unix_ns, p.world_size, p.ranks, p.missing_ranks,
          p.hosts, p.wall_ns, p.overhead_ns, p.region_cost_ns, p.metadata, p.metadata_varies,
          p.measures, p.problems, p.loops, p.outside_ns, p.placement, p.code);
}

template <class Archive>
void fields(Archive& archive, Profile& profile) {
  fields_before_regions(archive, profile);
  archive(profile.regions);
}

template <class Archive, class First, class Second>
void fields(Archive& archive, std::pair<First, Second>& pair) {
  archive(pair.first, pair.second);
}

// An integer is encoded with seven bits in each byte, so the many small ones stay small.
class Encoder {
 public:
  Encoder() = default;
  explicit Encoder(int /*version*/) {}

  template <class... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

  void put_bytes(std::string_view bytes) { bytes_.append(bytes.data(), bytes.size()); }

  std::string take() && { return std::move(bytes_).take(); }

 private:
  void put_number(std::uint64_t number) {
    char* end = bytes_.prepare(10);
    for (; number >= 0x80; number >>= 7U) *end++ = static_cast<char>(number | 0x80U);
    *end++ = static_cast<char>(number);
    bytes_.commit(end);
  }

  void put(const std::string& text) {
    put_number(text.size());
    bytes_.append(text.data(), text.size());
  }

  template <class T>
  void put(const std::vector<T>& list) {
    put_number(list.size());
    if (!list.empty()) put_elements(list);
  }

  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }

  // Long lists are most of a large message, so the encoding of their elements is inlined.
  template <class T>
  [[gnu::noinline, gnu::flatten]] void put_elements(const std::vector<T>& list) {
    // This estimate is seldom too small, so the buffer is seldom copied.
    bytes_.prepare(list.size() * sizeof(T) * 3 / 10);
    for (const T& element : list) put(element);
  }

  template <class T>
  void put(const std::map<std::string, T>& map) {
    put_number(map.size());
    if (!map.empty()) put_entries(map);
  }

  template <class T>
  [[gnu::noinline]] void put_entries(const std::map<std::string, T>& map) {
    for (const auto& [key, value] : map) (*this)(key, value);
  }

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_same_v<T, double>) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &value, sizeof bits);
      put_number(__builtin_bswap64(bits));  // The low bytes of a whole number are zero.
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      put_number(static_cast<std::uint64_t>(value));
    } else {
      fields(*this, const_cast<T&>(value));  // One list of members serves both directions.
    }
  }

  ByteBuffer bytes_;
};

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : next_(bytes.data()), end_(next_ + bytes.size()) {}

  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

  // Decodes each element of a list into one `T` and passes it to `visit`. Returns the list's bytes.
  template <class T, class Visit>
  std::string_view each(const Visit& visit) {
    const char* const first = next_;
    T element;
    for (std::size_t size = get_size(); ok_ && size > 0; --size) {
      get_flat(element);
      if (ok_) visit(element);
    }
    return {first, static_cast<std::size_t>(next_ - first)};
  }

  // Returns whether all so far was well formed, and nothing is left over.
  bool finished() const { return ok_ && left() == 0; }

 private:
  std::size_t left() const { return static_cast<std::size_t>(end_ - next_); }

  std::uint64_t get_number() {
    std::uint64_t word = 0;
    if (left() < sizeof word) return get_number_by_bytes();
    std::memcpy(&word, next_, sizeof word);
    word = le64toh(word);
    if ((word & 0x80U) == 0) {
      ++next_;
      return word & 0x7fU;
    }
    const std::uint64_t last_bytes = ~word & 0x8080808080808080U;
    if (last_bytes == 0) return get_number_by_bytes();
    next_ += static_cast<unsigned>(__builtin_ctzll(last_bytes)) / 8 + 1;
    // Keeps the bytes up to the number's last, and closes the gaps between their groups of seven.
    word &= last_bytes ^ (last_bytes - 1);
    word = (word & 0x007f007f007f007fU) | (word & 0x7f007f007f007f00U) >> 1U;
    word = (word & 0x00003fff00003fffU) | (word & 0x3fff00003fff0000U) >> 2U;
    return (word & 0x0fffffffU) | word >> 32U << 28U;
  }

  [[gnu::noinline]] std::uint64_t get_number_by_bytes() {
    std::uint64_t number = 0;
    const std::size_t most = std::min<std::size_t>(left(), 10);
    for (std::size_t i = 0; i < most; ++i) {
      const auto byte = static_cast<unsigned char>(next_[i]);
      number |= std::uint64_t{byte & 0x7fU} << (7 * i);
      if (byte >= 0x80) continue;
      next_ += i + 1;
      return number;
    }
    ok_ = false;
    return 0;
  }

  // Every element takes a byte at least, which bounds what a false size can allocate.
  std::size_t get_size() {
    const std::uint64_t size = get_number();
    ok_ = ok_ && size <= left();
    return ok_ ? static_cast<std::size_t>(size) : 0;
  }

  void get(std::string& text) {
    const std::size_t size = get_size();
    if (size > text.capacity()) reserve_mapped(text, size);
    text.assign(next_, size);
    next_ += size;
  }

  template <class T>
  void get(std::optional<T>& value) {
    bool is_present = false;
    get(is_present);
    value.reset();
    if (is_present) get(value.emplace());
  }

  // Decodes a value with everything inlined, except for lists and maps that are not empty.
  template <class T>
  [[gnu::noinline, gnu::flatten]] void get_flat(T& value) {
    get(value);
  }

  template <class T>
  void get(std::vector<T>& list) {
    if (const std::size_t size = get_size(); size > 0 || !list.empty()) get_elements(list, size);
  }

  template <class T>
  void get(std::map<std::string, T>& map) {
    if (const std::size_t size = get_size(); size > 0 || !map.empty()) get_entries(map, size);
  }

  template <class T>
  [[gnu::noinline]] void get_elements(std::vector<T>& list, std::size_t size) {
    list.clear();
    list.reserve(std::min(size, 16 * left() / sizeof(T)));
    for (; ok_ && size > 0; --size) get(list.emplace_back());
  }

  template <class T>
  [[gnu::noinline]] void get_entries(std::map<std::string, T>& map, std::size_t size) {
    map.clear();
    for (; ok_ && size > 0; --size) {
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
      if (!is_finite(value)) ok_ = false;
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      const std::uint64_t number = get_number();
      value = static_cast<T>(number);
      if (static_cast<std::uint64_t>(value) != number) ok_ = false;
    } else {
      fields(*this, value);
    }
  }

  const char* next_;
  const char* end_;
  bool ok_ = true;
};

template <class... Values>
std::string encode(const Values&... values) {
  Encoder encoder;
  encoder(values...);
  return std::move(encoder).take();
}

// Returns false if `bytes` are not exactly those values.
template <class... Values>
[[nodiscard]] bool decode(std::string_view bytes, Values&... values) {
  Decoder decoder{bytes};
  decoder(values...);
  return decoder.finished();
}

template <class HasRankCount>
bool has_valid_rank_count(const Profile& profile, const HasRankCount& part) {
  return part.rank_count > 0 && static_cast<std::size_t>(part.rank_count) <= profile.ranks.size();
}

inline bool has_valid_rank_count(const Profile& profile,
                                 const std::map<std::string, Measure>& measures) {
  return std::all_of(measures.begin(), measures.end(), [&](const auto& entry) {
    return has_valid_rank_count(profile, entry.second) && entry.second.rule <= Rule::max;
  });
}

// Returns whether a decoded region is valid at that index of that profile.
inline bool is_well_formed(const Profile& profile, const Region& region, int index) {
  return region.parent >= no_parent && region.parent < index &&
         region.kind <= RegionKind::overflow && has_valid_rank_count(profile, region) &&
         has_valid_rank_count(profile, region.counters) && is_sorted(region.samples) &&
         (!region.shows_full_name || !region.other_name.empty());
}

// Returns whether a decoded profile has the shape that the merge and the writers rely on.
inline bool is_well_formed(const Profile& profile) {
  const auto rising = [](const std::vector<int>& ranks) {
    return (ranks.empty() || ranks.front() >= 0) &&
           std::adjacent_find(ranks.begin(), ranks.end(), [](int a, int b) { return a >= b; }) ==
               ranks.end();
  };
  bool valid = !profile.ranks.empty() && rising(profile.ranks) && rising(profile.missing_ranks) &&
               has_valid_rank_count(profile, profile.measures) && is_sorted(profile.code);
  for (const Placement& placement : profile.placement)
    valid = valid && placement.threads > 0 && rising(placement.ranks);
  for (const Loop& loop : profile.loops) {
    valid = valid && has_valid_rank_count(profile, loop);
    for (const LoopBlock& block : loop.blocks)
      valid = valid && has_valid_rank_count(profile, block);
  }
  int index = 0;
  for (const Region& region : profile.regions)
    valid = valid && is_well_formed(profile, region, index++);
  return valid;
}

}  // namespace ranklap::detail
