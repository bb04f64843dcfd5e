// Shortens a region's name so that it can still be told from those of its siblings. The names of
// C++ templates often differ only in a few places in the middle.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/base/buffers.hpp>
#include <ranklap/base/text.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/output/columns.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

inline std::string shown_name(std::string_view name) {
  return name.empty() ? "(unnamed)" : printable(name);
}

inline bool is_inside_character(std::string_view text, std::size_t at) {
  return at < text.size() && (static_cast<unsigned char>(text[at]) & 0xc0U) == 0x80;
}

// Returns the bytes from the first to before the last of the word or the number at `at`. A capital
// letter starts a word, and a word that is too long is cut.
inline std::pair<std::size_t, std::size_t> word_around(std::string_view text, std::size_t at) {
  constexpr std::size_t reach = 8;
  const auto continues_word = [&](std::size_t i) {
    const bool follows_letter = (text[i - 1] | 0x20) >= 'a' && (text[i - 1] | 0x20) <= 'z';
    return is_digit(text[i]) ? is_digit(text[i - 1])
                             : follows_letter && text[i] >= 'a' && text[i] <= 'z';
  };
  std::size_t begin = at;
  std::size_t end = at + 1;
  while (begin > 0 && at - begin < reach && continues_word(begin)) --begin;
  while (end < text.size() &&
         (is_inside_character(text, end) || (end - at < reach && continues_word(end))))
    ++end;
  return {begin, end};
}

// Keeps more and more characters of a name, for as long as they fit.
class KeptCharacters {
 public:
  KeptCharacters(std::string_view text, std::size_t cells)
      : text_(text), cells_(cells), is_kept_(text.size()) {}

  // Keeps the character that has this byte. Returns false if there is no room for it.
  bool keep(std::size_t at) {
    if (is_kept_[at]) return true;
    while (is_inside_character(text_, at)) --at;
    const CodePoint point = first_code_point(text_.substr(at));
    const std::size_t end = at + point.size;
    // The gap that it was in vanishes, stays or becomes two.
    const std::size_t gaps =
        (at > 0 && !is_kept_[at - 1] ? 1U : 0U) + (end < text_.size() && !is_kept_[end] ? 1U : 0U);
    const std::size_t width =
        width_ + cells_of(point.value) + gaps * cut_mark.size() - cut_mark.size();
    if (width > cells_) return false;
    width_ = width;
    for (; at < end; ++at) is_kept_[at] = true;
    return true;
  }

  std::string text() const {
    std::string out;
    for (std::size_t at = 0; at < text_.size(); ++at) {
      if (is_kept_[at]) {
        out += text_[at];
      } else if (at == 0 || is_kept_[at - 1]) {
        out += cut_mark;
      }
    }
    return out;
  }

 private:
  std::string_view text_;
  std::size_t cells_;
  std::vector<bool> is_kept_;
  std::size_t width_ = cut_mark.size();
};

// Keeps the characters at `places`, then the words around them, and then both ends of the name.
inline std::string shortened_around(std::string_view name, const std::vector<std::size_t>& places,
                                    std::size_t cells) {
  KeptCharacters cut{name, cells};
  // The last place tells the name from the sibling that is most like it.
  for (auto place = places.rbegin(); place != places.rend(); ++place) cut.keep(*place);
  for (auto place = places.rbegin(); place != places.rend(); ++place) {
    const auto [begin, end] = word_around(name, *place);
    for (std::size_t at = *place; at < end && cut.keep(at);) ++at;
    for (std::size_t at = *place; at > begin && cut.keep(at - 1);) --at;
  }
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (!cut.keep(i) || (i % 2 == 1 && !cut.keep(name.size() - 1 - i / 2))) break;
  }
  return cut.text();
}

// SiblingNames does no work until it is asked about a name that does not fit.
class SiblingNames {
 public:
  explicit SiblingNames(const std::vector<Region>& regions) : regions_(regions) {}

  // Returns the rising offsets of the characters in shown_name() that tell it from all siblings.
  const std::vector<std::size_t>& differences(std::size_t region) {
    if (differences_.empty()) {
      differences_.resize(regions_.size());
      for (std::size_t i = 0; i < regions_.size(); ++i)
        uncompared_[regions_[i].parent].push_back(i);
    }
    if (const auto siblings = uncompared_.extract(regions_[region].parent))
      compare(siblings.mapped());
    return differences_[region];
  }

  std::string shortened(std::size_t region, std::size_t cells) {
    std::string name = shown_name(regions_[region].name);
    if (width_of(name) <= cells) return name;
    const std::vector<std::size_t>& places = differences(region);
    // A plain cut keeps this many cells at each end, and a byte is never wider than a cell.
    const std::size_t ends = (cells - std::min(cells, cut_mark.size())) / 2;
    const auto would_be_cut = [&](std::size_t at) { return at >= ends && at + ends < name.size(); };
    const bool is_plain = ends == 0 || std::none_of(places.begin(), places.end(), would_be_cut);
    return is_plain ? detail::shortened(name, cells) : shortened_around(name, places, cells);
  }

 private:
  // In sorted names, a range is split wherever it has another character after its common prefix.
  void compare(const std::vector<std::size_t>& siblings) {
    std::vector<std::pair<std::string, std::size_t>> names;
    names.reserve(siblings.size());
    for (const std::size_t region : siblings)
      names.emplace_back(shown_name(regions_[region].name), region);
    sort_values(names);
    std::vector<std::pair<std::size_t, std::size_t>> ranges{{0, names.size() - 1}};
    while (!ranges.empty()) {
      const auto [first, last] = ranges.back();
      ranges.pop_back();
      const std::string& low = names[first].first;
      const std::string& high = names[last].first;
      if (low == high) continue;
      const auto common = static_cast<std::size_t>(
          std::mismatch(low.begin(), low.end(), high.begin(), high.end()).first - low.begin());
      for (std::size_t i = first; i <= last; ++i) {
        const std::string& name = names[i].first;
        add_difference(names[i].second, name, std::min(common, name.size() - 1));
        // A string has a null after its end, which no shown name has inside it.
        if (i == first || name[common] != names[i - 1].first[common]) ranges.emplace_back(i, i);
        ranges.back().second = i;
      }
    }
  }

  void add_difference(std::size_t region, std::string_view name, std::size_t at) {
    while (is_inside_character(name, at)) --at;
    std::vector<std::size_t>& places = differences_[region];
    if (places.empty() || places.back() != at) places.push_back(at);
  }

  const std::vector<Region>& regions_;
  std::vector<std::vector<std::size_t>> differences_;
  std::map<int, std::vector<std::size_t>> uncompared_;  // the children of each parent
};

}  // namespace ranklap::detail
