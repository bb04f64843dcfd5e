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

// Returns the bytes from the first to before the last of the word at `at`, such as "Scheme12". A
// capital starts a word unless it follows one, a number ends it, and a word that is too long is
// cut.
inline std::pair<std::size_t, std::size_t> word_around(std::string_view text, std::size_t at) {
  constexpr std::size_t reach = 12;
  const auto is_small = [&](std::size_t i) {
    return i < text.size() && text[i] >= 'a' && text[i] <= 'z';
  };
  const auto is_capital = [&](std::size_t i) { return text[i] >= 'A' && text[i] <= 'Z'; };
  const auto continues_word = [&](std::size_t i) {
    const bool follows_letter = is_small(i - 1) || is_capital(i - 1);
    if (is_digit(text[i])) return follows_letter || is_digit(text[i - 1]);
    return is_capital(i) ? is_capital(i - 1) && !is_small(i + 1) : follows_letter && is_small(i);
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

  // Keeps all the characters that have these bytes, or else none. Returns whether there was room.
  bool keep(std::size_t begin, std::size_t end) {
    while (is_inside_character(text_, begin)) --begin;
    while (is_inside_character(text_, end)) ++end;
    std::size_t width = width_;
    for (std::size_t at = begin; at <= end && at < text_.size(); ++at) {
      if (is_kept_[at] || is_inside_character(text_, at)) continue;
      if (at < end) width += cells_of(first_code_point(text_.substr(at)).value);
      // A gap that begins among these bytes vanishes, and one may begin after them.
      const bool began_gap = at == 0 || is_kept_[at - 1];
      if (at < end && began_gap) width -= cut_mark.size();
      if (at == end && !began_gap) width += cut_mark.size();
    }
    if (width > cells_) return false;
    width_ = width;
    for (; begin < end; ++begin) is_kept_[begin] = true;
    return true;
  }

  // Keeps the word that has this byte, or only its character if the word is very long.
  bool keep_word(std::size_t at) {
    constexpr std::size_t longest_word = 11;
    const auto [begin, end] = word_around(text_, at);
    return end - begin > longest_word ? keep(at, at + 1) : keep(begin, end);
  }

  std::string text() const {
    std::string out;
    for (std::size_t at = 0, end = 0; at < text_.size(); at = end) {
      while (end < text_.size() && is_kept_[end] == is_kept_[at]) ++end;
      out += is_kept_[at] || end - at <= cut_mark.size() ? text_.substr(at, end - at) : cut_mark;
    }
    return out;
  }

 private:
  std::string_view text_;
  std::size_t cells_;
  std::vector<bool> is_kept_;
  std::size_t width_ = cut_mark.size();
};

// Keeps the characters at `places`, then the words around them, and then words from both ends.
inline std::string shortened_around(std::string_view name, const std::vector<std::size_t>& places,
                                    std::size_t cells) {
  KeptCharacters cut{name, cells};
  // The last place tells the name from the sibling that is most like it.
  for (auto place = places.rbegin(); place != places.rend(); ++place) cut.keep(*place, *place + 1);
  for (auto place = places.rbegin(); place != places.rend(); ++place) {
    // A number is of use only whole, even where its word has no room.
    std::size_t begin = *place;
    std::size_t end = begin + 1;
    while (is_digit(name[begin]) && begin > 0 && is_digit(name[begin - 1])) --begin;
    while (is_digit(name[begin]) && end < name.size() && is_digit(name[end])) ++end;
    cut.keep(begin, end);
  }
  for (auto place = places.rbegin(); place != places.rend(); ++place) {
    const auto [begin, end] = word_around(name, *place);
    cut.keep(begin, end);
  }
  // The beginning may grow to twice the length of the end.
  std::size_t head = 0;
  std::size_t tail = 0;
  for (bool head_grows = true, tail_grows = true;
       (head_grows || tail_grows) && head + tail < name.size();) {
    if (head_grows && (!tail_grows || head < 2 * (tail + 1))) {
      head_grows = cut.keep_word(head++);
    } else {
      tail_grows = cut.keep_word(name.size() - ++tail);
    }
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
    // In a few cells there is no room for words, and a plain cut shows the most.
    constexpr std::size_t few = 12;
    const std::size_t ends = (cells - std::min(cells, cut_mark.size())) / 2;
    const auto would_be_cut = [&](std::size_t at) { return at >= ends && at + ends < name.size(); };
    const bool is_plain =
        ends == 0 || (cells < few && std::none_of(places.begin(), places.end(), would_be_cut));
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
