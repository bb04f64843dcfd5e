// These are Caliper's annotation classes, recorded by ranklap.
#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <type_traits>

#include "common/Variant.h"

#pragma GCC visibility push(default)
namespace cali {

// This is a region that lasts as long as the object.
class ScopeAnnotation {
 public:
  explicit ScopeAnnotation(const char* name) noexcept;
  ScopeAnnotation(const ScopeAnnotation&) = delete;
  ScopeAnnotation& operator=(const ScopeAnnotation&) = delete;
  ~ScopeAnnotation();

 private:
  void* region_;
};

class Function : private ScopeAnnotation {
 public:
  Function(const char* name) noexcept : ScopeAnnotation(name) {}
};

// A loop is a region that lasts until end(), or until its last copy is destroyed. Reports show it
// once. loop-report and the timelines show its iterations too.
class Loop {
 public:
  class Iteration {
   public:
    Iteration(Iteration&& other) noexcept : region_(other.region_) { other.region_ = nullptr; }
    ~Iteration();

   private:
    friend class Loop;
    explicit Iteration(void* region) noexcept : region_(region) {}

    void* region_;
  };

  Loop(const char* name) noexcept;

  Iteration iteration(std::int64_t index) const noexcept;
  void end() noexcept;

 private:
  class State;
  std::shared_ptr<State> state_;
};

// An annotation is an attribute, and behaves as cali_begin_*, cali_set_* and cali_end do. Objects
// with the same name are the same attribute, so one may end what another began.
class Annotation {
  template <class T>
  using IfInteger = typename std::enable_if<std::is_integral<T>::value || std::is_enum<T>::value,
                                            Annotation&>::type;

 public:
  class Guard;
  using AutoScope = Guard;

  using MetadataListType = std::map<const char*, Variant>;

  Annotation(const char* name, int properties = CALI_ATTR_DEFAULT) noexcept;

  // Of the attribute's metadata only class.aggregatable is used, as CALI_ATTR_AGGREGATABLE is.
  Annotation(const char* name, const MetadataListType& metadata,
             int properties = CALI_ATTR_DEFAULT) noexcept;

  Annotation& begin() noexcept;
  Annotation& begin(const char* value) noexcept;
  Annotation& begin(double value) noexcept;
  Annotation& begin(const Variant& value) noexcept;
  Annotation& begin(cali_attr_type type, const void* data, std::size_t size) noexcept {
    return begin(Variant(type, data, size));
  }
  template <class T>
  IfInteger<T> begin(T value) noexcept {
    return begin_integer(static_cast<std::int64_t>(value), std::is_unsigned<T>::value);
  }

  Annotation& set(const char* value) noexcept;
  Annotation& set(double value) noexcept;
  Annotation& set(const Variant& value) noexcept;
  Annotation& set(cali_attr_type type, const void* data, std::size_t size) noexcept {
    return set(Variant(type, data, size));
  }
  template <class T>
  IfInteger<T> set(T value) noexcept {
    return set_integer(static_cast<std::int64_t>(value), std::is_unsigned<T>::value);
  }

  void end() noexcept;

 private:
  friend class Caliper;
  struct ById {};
  Annotation(ById /*tag*/, cali_id_t attribute) noexcept : attribute_(attribute) {}

  Annotation& begin_integer(std::int64_t value, bool is_unsigned) noexcept;
  Annotation& set_integer(std::int64_t value, bool is_unsigned) noexcept;

  cali_id_t attribute_;
};

// A guard ends the annotation when it is destroyed.
class Annotation::Guard {
 public:
  Guard(Annotation& annotation) noexcept : annotation_(annotation) {}
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard() { annotation_.end(); }

 private:
  Annotation annotation_;
};

}  // namespace cali
#pragma GCC visibility pop
