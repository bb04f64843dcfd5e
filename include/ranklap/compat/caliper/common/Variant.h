// A Variant is one value of an attribute, with its type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <ostream>
#include <string>
#include <type_traits>

#include "cali_types.h"

namespace cali {

// It does not own a string, which must outlive it.
class Variant {
 public:
  Variant() = default;
  explicit Variant(bool value) : type_(CALI_TYPE_BOOL), integer_(value ? 1 : 0) {}
  explicit Variant(double value) : type_(CALI_TYPE_DOUBLE), real_(value) {}
  explicit Variant(const char* value)
      : Variant(CALI_TYPE_STRING, value, value == nullptr ? 0 : std::strlen(value)) {}
  template <class T, class = typename std::enable_if<std::is_integral<T>::value>::type>
  explicit Variant(T value)
      : type_(std::is_signed<T>::value ? CALI_TYPE_INT : CALI_TYPE_UINT),
        integer_(static_cast<std::uint64_t>(value)) {}

  // The variant is empty if `size` does not suit the type.
  Variant(cali_attr_type type, const void* data, std::size_t size) {
    const bool is_unsigned = type == CALI_TYPE_UINT || type == CALI_TYPE_ADDR;
    if (type == CALI_TYPE_STRING) {
      text_ = static_cast<const char*>(data);
      size_ = size > 0 && text_[size - 1] == '\0' ? size - 1 : size;
    } else if (!(type == CALI_TYPE_BOOL && read<bool>(data, size)) &&
               !(type == CALI_TYPE_DOUBLE && read<double>(data, size)) &&
               !(type == CALI_TYPE_INT && (read<int>(data, size) || read<long long>(data, size))) &&
               !(is_unsigned && (read<unsigned>(data, size) || read<std::uint64_t>(data, size)))) {
      return;
    }
    type_ = type;
  }

  cali_attr_type type() const { return type_; }
  bool empty() const { return type_ == CALI_TYPE_INV; }
  operator bool() const { return !empty(); }

  // Each returns 0, and sets `*ok` to false, if the value is no number or the result cannot hold
  // it.
  int to_int(bool* ok = nullptr) const { return to_integer<int>(ok); }
  std::int64_t to_int64(bool* ok = nullptr) const { return to_integer<std::int64_t>(ok); }
  std::uint64_t to_uint(bool* ok = nullptr) const { return to_integer<std::uint64_t>(ok); }
  bool to_bool(bool* ok = nullptr) const { return checked(is_number(), ok) && is_nonzero(); }
  double to_double(bool* ok = nullptr) const {
    return checked(is_number(), ok) ? static_cast<double>(number()) : 0;
  }

  std::string to_string() const {
    if (type_ == CALI_TYPE_BOOL) return integer_ != 0 ? "true" : "false";
    if (type_ == CALI_TYPE_DOUBLE) return std::to_string(real_);
    if (type_ == CALI_TYPE_INT) return std::to_string(to_int64());
    if (is_number()) return std::to_string(integer_);
    return size_ == 0 ? std::string() : std::string(text_, size_);
  }

  friend bool operator==(const Variant& a, const Variant& b) {
    if (a.type_ != b.type_) return false;
    if (!a.is_number()) return a.to_string() == b.to_string();
    return a.number() <= b.number() && a.number() >= b.number();
  }
  friend bool operator!=(const Variant& a, const Variant& b) { return !(a == b); }
  friend std::ostream& operator<<(std::ostream& stream, const Variant& value) {
    return stream << value.to_string();
  }

 private:
  template <class T>
  bool read(const void* data, std::size_t size) {
    if (size != sizeof(T)) return false;
    T value;
    std::memcpy(&value, data, sizeof value);
    *this = Variant(value);
    return true;
  }

  static bool checked(bool is_valid, bool* ok) {
    if (ok != nullptr) *ok = is_valid;
    return is_valid;
  }

  bool is_number() const { return !empty() && type_ != CALI_TYPE_STRING; }
  bool is_nonzero() const { return number() < 0 || number() > 0; }

  // A long double holds any 64-bit integer exactly.
  long double number() const {
    if (type_ == CALI_TYPE_DOUBLE) return static_cast<long double>(real_);
    if (type_ != CALI_TYPE_INT) return static_cast<long double>(integer_);
    return static_cast<long double>(static_cast<std::int64_t>(integer_));
  }

  template <class T>
  T to_integer(bool* ok) const {
    const bool fits = number() >= static_cast<long double>(std::numeric_limits<T>::min()) &&
                      number() <= static_cast<long double>(std::numeric_limits<T>::max());
    return checked(is_number() && fits, ok) ? static_cast<T>(number()) : 0;
  }

  cali_attr_type type_ = CALI_TYPE_INV;
  std::uint64_t integer_ = 0;
  double real_ = 0;
  const char* text_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace cali
