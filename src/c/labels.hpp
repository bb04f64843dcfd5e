// Begins and ends regions whose names come from C or Fortran. Finding the length of a name takes
// time, so that is skipped while nothing is being recorded.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ranklap/annotate.hpp>

namespace ranklap::detail {

// This is a character variable as Fortran passes it.
struct FortranText {
  const char* text;
  std::size_t size;
};

[[gnu::always_inline]] inline Label label_for(const char* name, RegionKind kind) noexcept {
  Label label = label_of(name);
  label.kind = kind;
  return label;
}

// Returns whether the `Size` characters before `end` are all blanks. It does not branch.
template <int Size>
[[gnu::always_inline]] inline bool blanks_before(const char* end) noexcept {
  using Words [[gnu::vector_size(16)]] = std::uint64_t;
  Words differences{};
#pragma GCC unroll 4
  for (int back = Size; back > 0; back -= 16) {
    Words words;
    __builtin_memcpy(&words, end - back, sizeof words);
    differences |= words ^ 0x2020'2020'2020'2020U;
  }
  return (differences[0] | differences[1]) == 0;
}

// Returns the label of a Fortran name without its trailing blanks, of which there are often
// hundreds. It also drops the null character that callers append out of habit from calling C.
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

template <class Text>
[[gnu::always_inline]] inline void count_text(Text name, double amount) noexcept {
  if (is_recording()) pass_count(label_for(name, RegionKind::region), amount);
}

// Opens a region that ends with a scope. Returns the node for leave_if_entered, or null if nothing
// is being recorded.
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
