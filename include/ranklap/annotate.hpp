// Defines the annotations. Include this in every annotated file: it holds the hot path and nothing
// else. Annotations record once any file of the process includes <ranklap/ranklap.hpp>, as linking
// ranklap::ranklap arranges. With RANKLAP_DISABLE they compile to nothing.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ranklap/base/unique_name.h>
#include <ranklap/record/hot_path.hpp>

namespace ranklap {
namespace detail {

[[gnu::always_inline]] inline Label label_of(const char* name) noexcept {
  const char* text = name != nullptr ? name : "(null)";
  return {text, __builtin_strlen(text), RegionKind::region};
}

// This overload takes any string or string view, without the cost of including their headers.
template <class Text>
[[gnu::always_inline]] inline auto label_of(const Text& name) noexcept
    -> decltype(Label{name.data(), name.size(), RegionKind::region}) {
  return {name.size() == 0 ? "" : name.data(), name.size(), RegionKind::region};
}

// An OpenRegion keeps a region open for its own lifetime. It remembers whether the beginning was
// recorded, so that begins and ends stay balanced if recording starts or stops meanwhile.
class OpenRegion {
 public:
  [[gnu::always_inline]] explicit OpenRegion(Site& site) noexcept : node_(enter(site)) {}
  [[gnu::always_inline]] explicit OpenRegion(FunctionSite& site) noexcept : node_(enter(site)) {}
  [[gnu::always_inline]] explicit OpenRegion(const Label& label) noexcept : node_(enter(label)) {}
  [[gnu::always_inline]] OpenRegion(Site& site, std::int64_t index) noexcept
      : node_(enter(site, &index)) {}
  OpenRegion(const OpenRegion&) = delete;
  OpenRegion& operator=(const OpenRegion&) = delete;
  [[gnu::always_inline]] ~OpenRegion() {
    if (node_ != nullptr) leave(*node_);
  }

  // Returns the region's node, or null if the region is not being recorded.
  Node* node() const noexcept { return node_; }

 private:
  Node* node_;
};

}  // namespace detail

// Before GCC 10, this attribute on a constructor draws a warning.
#if __has_cpp_attribute(nodiscard) >= 201907L
#define RANKLAP_DETAIL_NO_TEMPORARY [[nodiscard]]
#else
#define RANKLAP_DETAIL_NO_TEMPORARY
#endif

// The two namespaces keep the definitions apart where files differ in RANKLAP_DISABLE.
#ifndef RANKLAP_DISABLE
inline namespace annotations_on {

// A Scope is a region that lasts until the end of its block. Its name may be made at run time, and
// is a const char*, std::string or std::string_view.
class [[nodiscard]] Scope {
 public:
  template <class Text>
  RANKLAP_DETAIL_NO_TEMPORARY [[gnu::always_inline]] explicit Scope(const Text& name) noexcept
      : region_(detail::label_of(name)) {}
  // As a function of its own, it could be replaced by another release's at load time.
  [[gnu::always_inline]] ~Scope() = default;
  static void* operator new(std::size_t) = delete;  // A region must end with its block.

 private:
  detail::OpenRegion region_;
};

template <class Text>
[[gnu::always_inline]] inline void begin_region(const Text& name) noexcept {
  const detail::Label label = detail::label_of(name);
  detail::begin_named(label);
}

template <class Text>
[[gnu::always_inline]] inline void end_region(const Text& name) noexcept {
  detail::end_named(detail::label_of(name));
}

// Adds an amount of work, such as cells or iterations, to the innermost open region.
template <class Text, class Number>
[[gnu::always_inline]] inline void add_count(const Text& name, const Number& amount) noexcept {
  if (detail::is_recording())
    detail::pass_count(detail::label_of(name), detail::amount_of(amount, 0));
}

}  // namespace annotations_on
#else
inline namespace annotations_off {

class [[nodiscard]] Scope {
 public:
  template <class Text>
  RANKLAP_DETAIL_NO_TEMPORARY explicit Scope(const Text& /*name*/) noexcept {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() {}  // NOLINT(modernize-use-equals-default): a trivial one makes it an unused variable
  static void* operator new(std::size_t) = delete;
};

template <class Text>
void begin_region(const Text& /*name*/) noexcept {}

template <class Text>
void end_region(const Text& /*name*/) noexcept {}

template <class Text, class Number>
void add_count(const Text& /*name*/, const Number& /*amount*/) noexcept {}

}  // namespace annotations_off
#endif

}  // namespace ranklap

#define RANKLAP_DETAIL_TEXT_OF(macro) RANKLAP_DETAIL_QUOTE(macro)

// This is the site of one annotation, where `text` is an array of char. It is constant-initialised,
// so it needs no guard. The lambda gives it the same symbol in every file that sees an inline
// function, which a name made from __COUNTER__ would not.
#define RANKLAP_DETAIL_SITE(text, kind)                                  \
  ([]() -> ::ranklap::detail::Site& {                                    \
    static ::ranklap::detail::Site ranklap_site{                         \
        {text, sizeof(text) - 1, ::ranklap::RegionKind::kind}, nullptr}; \
    return ranklap_site;                                                 \
  }())

// This declares a function's site. A lambda will not do here, since __func__ would name it. The
// site of a lambda that is written in the same line shadows this one, which is harmless.
// clang-format off
#define RANKLAP_DETAIL_FUNCTION_SITE(variable)                                    \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wshadow\"")   \
  static ::ranklap::detail::FunctionSite variable{                                \
      {{__func__, sizeof(__func__) - 1, ::ranklap::RegionKind::region}, nullptr}, \
      __PRETTY_FUNCTION__,                                                        \
      __FILE__ ":" RANKLAP_DETAIL_TEXT_OF(__LINE__)};                             \
  _Pragma("GCC diagnostic pop")
// clang-format on

#define RANKLAP_DETAIL_REGION \
  const ::ranklap::detail::OpenRegion RANKLAP_DETAIL_JOIN(ranklap_region_, RANKLAP_DETAIL_COUNTER)

// The "" admits only a string literal, because a site always keeps its first name. Use
// ranklap::Scope for any other name. The macros are empty in device code, so __host__ __device__
// functions may be annotated.
#if defined(RANKLAP_DISABLE) || defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
// Each has the same lambdas and uses of __COUNTER__ as its twin below, in the same order. A
// lambda's symbol is its number within the function, so the program's own lambdas and kernels would
// otherwise have other names in HIP's device pass, or in a file with RANKLAP_DISABLE.
#define RANKLAP_FUNCTION() static_cast<void>(RANKLAP_DETAIL_COUNTER)
#define RANKLAP_SCOPE(name) RANKLAP_ITERATION(name, 0)
#define RANKLAP_ITERATION(name, index) (RANKLAP_FUNCTION(), RANKLAP_COUNT(name, (index)))
// The amount is never evaluated. It still counts as used, which in sizeof a lambda's capture does
// not.
#define RANKLAP_COUNT(name, amount)        \
  static_cast<void>(true ? sizeof("" name) \
                         : (static_cast<void>([] {}), static_cast<void>(amount), 0U))
#else
#define RANKLAP_FUNCTION()                                                   \
  RANKLAP_DETAIL_FUNCTION_SITE(RANKLAP_DETAIL_JOIN(ranklap_site_, __LINE__)) \
  RANKLAP_DETAIL_REGION(RANKLAP_DETAIL_JOIN(ranklap_site_, __LINE__))
#define RANKLAP_SCOPE(name) RANKLAP_DETAIL_REGION(RANKLAP_DETAIL_SITE("" name, region))
#define RANKLAP_ITERATION(name, index) \
  RANKLAP_DETAIL_REGION(RANKLAP_DETAIL_SITE("" name, iteration), static_cast<::std::int64_t>(index))
#define RANKLAP_COUNT(name, amount)                                 \
  ::ranklap::detail::count_at(RANKLAP_DETAIL_SITE("" name, region), \
                              ::ranklap::detail::amount_of(amount, 0))
#endif
