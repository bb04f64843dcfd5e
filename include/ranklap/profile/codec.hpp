// Encodes values as bytes, for messages between ranks. A part of a profile takes part through its
// list of fields, and any other type by passing its members to the archive in a function `fields`.
// Decoding checks everything, so bad bytes give an error and never a crash.
#pragma once

#include <endian.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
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

template <class Archive, class T>
[[gnu::flatten]] void fields_before_regions(Archive& archive, T& object) {
  for_each_field<T>([&]([[maybe_unused]] auto member, const JsonField& /*field*/, auto... rule) {
    if constexpr (!is_dropped<decltype(rule)...>) archive(object.*member);
  });
}

template <class Archive, class T>
void fields(Archive& archive, T& object) {
  fields_before_regions(archive, object);
  if constexpr (std::is_same_v<T, Profile>) archive(object.regions);
}

template <class Archive, class First, class Second>
void fields(Archive& archive, std::pair<First, Second>& pair) {
  archive(pair.first, pair.second);
}

// An integer is encoded with seven bits in each byte, so the many small ones stay small.
class Encoder {
 public:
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

  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }

  [[gnu::noinline]] void put_elements(const std::string& text) { put_bytes(text); }

  template <class Container>
  [[gnu::noinline]] void put_elements(const Container& elements) {
    // This estimate is seldom too small, so the buffer is seldom copied.
    bytes_.prepare(elements.size() * sizeof(typename Container::value_type) * 3 / 10);
    for (const auto& element : elements) put(element);
  }

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_same_v<T, double>) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &value, sizeof bits);
      put_number(__builtin_bswap64(bits));  // The low bytes of a whole number are zero.
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      put_number(static_cast<std::uint64_t>(value));
    } else if constexpr (is_container<T>) {
      put_number(value.size());
      if (!value.empty()) put_elements(value);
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
      get(element);
      if (ok_) visit(element);
    }
    return {first, static_cast<std::size_t>(next_ - first)};
  }

  // Returns whether all so far was well formed, and nothing is left over.
  bool finished() const { return ok_ && left() == 0; }

 private:
  std::size_t left() const { return static_cast<std::size_t>(end_ - next_); }

  std::uint64_t get_number() {
    if (next_ != end_ && (*next_ & 0x80) == 0) return static_cast<std::uint64_t>(*next_++);
    return get_long_number();
  }

  [[gnu::noinline]] std::uint64_t get_long_number() {
    std::uint64_t word = 0;
    if (left() < sizeof word) return get_number_by_bytes();
    std::memcpy(&word, next_, sizeof word);
    word = le64toh(word);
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

  template <class T>
  void get(std::optional<T>& value) {
    bool is_present = false;
    get(is_present);
    value.reset();
    if (is_present) get(value.emplace());
  }

  [[gnu::noinline]] void get_elements(std::string& text, std::size_t size) {
    if (size > text.capacity()) reserve_mapped(text, size);
    text.assign(next_, size);
    next_ += size;
  }

  template <class T>
  [[gnu::noinline]] void get_elements(std::vector<T>& list, std::size_t size) {
    list.clear();
    list.reserve(std::min(size, 16 * left() / sizeof(T)));
    for (; ok_ && size > 0; --size) get(list.emplace_back());
  }

  template <class MapKey, class T>
  [[gnu::noinline]] void get_elements(std::map<MapKey, T>& map, std::size_t size) {
    map.clear();
    for (; ok_ && size > 0; --size) {
      MapKey key{};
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
    } else if constexpr (is_container<T>) {
      if (const std::size_t size = get_size(); size > 0 || !value.empty())
        get_elements(value, size);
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

}  // namespace ranklap::detail
