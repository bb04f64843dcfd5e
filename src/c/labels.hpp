// Regions whose names come from C or Fortran. Finding a name's end takes time, so it is left undone
// while nothing records.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ranklap/annotate.hpp>

namespace ranklap::detail {

// A character variable as Fortran passes it.
struct FortranText {
  const char* text;
  std::size_t size;
};

[[gnu::always_inline]] inline Label label_for(const char* name, RegionKind kind) noexcept {
  Label label = label_of(name);
  label.kind = kind;
  return label;
}

// Whether the `Size` characters before `end` are all blanks, found with no branch.
template <int Size>
[[gnu::always_inline]] inline bool blanks_before(const char* end) noexcept {
  using Words [[gnu::vector_size(16)]] = std::uint64_t;
  Words unlike{};
#pragma GCC unroll 4
  for (int back = Size; back > 0; back -= 16) {
    Words words;
    __builtin_memcpy(&words, end - back, sizeof words);
    unlike |= words ^ 0x2020'2020'2020'2020U;
  }
  return (unlike[0] | unlike[1]) == 0;
}

// Without the trailing blanks, of which there are often hundreds, or the null character that code
// used to calling C appends.
[[gnu::always_inline]] inline Label label_for(FortranText name, RegionKind kind) noexcept {
  const char* end = name.text + name.size;
  while (end - name.text >= 64 && blanks_before<64>(end)) end -= 64;
  while (end - name.text >= 16 && blanks_before<16>(end)) end -= 16;
  while (end - name.text >= 4 && __builtin_memcmp(end - 4, "    ", 4) == 0) end -= 4;
  while (end > name.text && (end[-1] == ' ' || end[-1] == '\0')) --end;
  return {end == name.text ? "" : name.text, static_cast<std::size_t>(end - name.text), kind};
}

template <class Text>
[[gnu::always_inline]] inline void begin_text(Text name, RegionKind kind = RegionKind::region,
                                              const std::int64_t* index = nullptr) noexcept {
  if (gate() == 0) {
    ++ranklap_thread_state_v1.skipped;
    return;
  }
  const Label label = label_for(name, kind);
  begin_named(label, index);
}

template <class Text>
[[gnu::always_inline]] inline void end_text(Text name) noexcept {
  if (gate() == 0) {
    --ranklap_thread_state_v1.skipped;
    return;
  }
  end_named(label_for(name, RegionKind::region));
}

// The two halves of a region that ends with a scope. It is null if nothing is being recorded.
[[gnu::always_inline]] inline Node* enter_text(const char* name, RegionKind kind,
                                               const std::int64_t* index = nullptr) noexcept {
  if (gate() == 0) return nullptr;
  const Label label = label_for(name, kind);
  return enter(label, index);
}

[[gnu::always_inline]] inline void leave_if_entered(void* region) noexcept {
  if (region != nullptr) leave(*static_cast<Node*>(region));
}

}  // namespace ranklap::detail
