// Lays out text in columns. The first is aligned to the left, and the others to the right.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/buffers.hpp>
#include <ranklap/base/text.hpp>
#include <ranklap/base/utf8.hpp>

namespace ranklap::detail {

// Returns a character's width in terminal cells. wcwidth would depend on the program's locale.
inline std::size_t cells_of(std::uint32_t c) {
  if (c < 0x300) return 1;
  const auto in = [c](std::uint32_t first, std::uint32_t last) { return c >= first && c <= last; };
  if (in(0x300, 0x36f) || in(0x200b, 0x200f) || in(0xfe00, 0xfe0f)) return 0;
  const bool wide = in(0x1100, 0x115f) || in(0x2e80, 0xa4cf) || in(0xac00, 0xd7a3) ||
                    in(0xf900, 0xfaff) || in(0xff00, 0xff60) || in(0x1f300, 0x1faff) ||
                    in(0x20000, 0x3fffd);
  return wide ? 2 : 1;
}

// A Fit measures the longest prefix of a text that fits in a number of terminal cells.
struct Fit {
  std::size_t bytes = 0;
  std::size_t cells = 0;
};

inline Fit fit_in(std::string_view text, std::size_t cells) {
  Fit fit;
  while (fit.bytes < text.size()) {
    const CodePoint point = first_code_point(text.substr(fit.bytes));
    if (fit.cells + cells_of(point.value) > cells) break;
    fit.cells += cells_of(point.value);
    fit.bytes += std::max<std::size_t>(point.size, 1);
  }
  return fit;
}

inline std::size_t width_of(std::string_view text) {
  return is_printable_ascii(text) ? text.size() : fit_in(text, SIZE_MAX).cells;
}

inline constexpr std::string_view cut_mark = "..";

// Shortens text by cutting out its middle, since long names mostly differ at one end or the other.
inline std::string shortened(std::string_view text, std::size_t cells) {
  const std::size_t width = width_of(text);
  if (width <= cells) return std::string{text};
  const std::size_t kept = cells - std::min(cells, cut_mark.size());
  const Fit head = fit_in(text, kept - kept / 2);
  Fit cut = fit_in(text, width - kept / 2);
  // A wide character may straddle the cut.
  if (cut.cells < width - kept / 2) cut = fit_in(text, width - kept / 2 + 1);
  return concat({text.substr(0, head.bytes), cut_mark, text.substr(cut.bytes)});
}

class Columns {
 public:
  static constexpr std::size_t gap = 2;

  Columns() = default;
  Columns(std::initializer_list<std::string_view> headings) { end_row(headings); }

  // Adds the next cell of this row. Users' text must go through printable() first.
  Columns& add(std::string_view cell) { return add(cell, width_of(cell)); }
  Columns& add(const Numeral& number) { return add(number.text(), number.text().size()); }

  // Reserves memory, so that a long table is not copied as it grows.
  void reserve_rows(std::size_t rows) { cells_.prepare(rows * widths_.size() * 8); }

  // Removes all rows and columns, and keeps the memory.
  void clear() {
    cells_.clear();
    widths_.clear();
    column_ = rows_ = bytes_beyond_width_ = 0;
  }

  // Every row has as many cells as the first.
  void end_row() { column_ = 0; }

  template <class Cells>
  void end_row(const Cells& last_cells) {
    for (const std::string_view cell : last_cells) add(cell);
    end_row();
  }

  // Leaves the row's other cells empty.
  void end_short_row() {
    while (column_ < widths_.size()) add("");
    end_row();
  }

  // Returns the width of a row without its first column.
  std::size_t width_after_first() const {
    std::size_t width = 0;
    for (std::size_t i = 1; i < widths_.size(); ++i) width += gap + widths_[i];
    return width;
  }

  std::size_t first_width() const { return widths_.front(); }

  // Appends the rows. The first column is cut to `first_limit` cells, of which half may be indent.
  void append_to(std::string& out, std::size_t first_limit = SIZE_MAX) const {
    append_to(out, first_limit, [](std::size_t /*row*/, std::string_view text, std::size_t cells) {
      return shortened(text, cells);
    });
  }

  // Here `shorten(row, text, cells)` makes the cuts.
  template <class Shorten>
  void append_to(std::string& out, std::size_t first_limit, const Shorten& shorten) const {
    const std::size_t first = std::min(first_width(), first_limit);
    const std::size_t start = out.size();
    const std::size_t most =
        rows_ * (std::max(first, cut_mark.size() + 1) + width_after_first() + 1) +
        bytes_beyond_width_;
    reserve_mapped(out, start + most + slack);
    out.append(most, ' ');
    char* cursor = &out[start];
    const char* stored = cells_.view().data();
    for (std::size_t row = 0; row < rows_; ++row) {
      for (std::size_t column = 0; column < widths_.size(); ++column) {
        const auto size = static_cast<unsigned char>(*stored++);
        Cell cell{size, size};
        if (size == cell_follows) {
          std::memcpy(&cell, stored, sizeof cell);
          stored += sizeof cell;
        }
        const std::string_view text{stored, cell.bytes};
        stored = text.data() + text.size();
        if (column > 0) {
          cursor = put(cursor + gap + widths_[column] - cell.width, text);
        } else if (cell.width <= first) {
          cursor = put(cursor, text) + first - cell.width;
        } else {
          const std::size_t spaces = std::min(text.find_first_not_of(' '), text.size());
          const std::size_t indent = std::min(spaces, first / 2);
          const std::string name = shorten(row, text.substr(spaces), first - indent);
          cursor = put(cursor + indent, name) + first - std::min(first, indent + width_of(name));
        }
      }
      while (cursor != out.data() && cursor[-1] == ' ') --cursor;
      *cursor++ = '\n';
    }
    out.resize(static_cast<std::size_t>(cursor - out.data()));
  }

 private:
  static constexpr std::size_t slack = 1024;  // for the text that follows a table.

  // In cells_, each text follows one byte that is both its size and its width. Where that will not
  // do, the byte is cell_follows, and a Cell lies between the two.
  static constexpr unsigned char cell_follows = 255;
  struct Cell {
    std::uint32_t bytes;
    std::uint32_t width;
  };

  [[gnu::always_inline]] Columns& add(std::string_view text, std::size_t width) {
    if (column_ == widths_.size()) widths_.push_back(0);
    widths_[column_] = std::max(widths_[column_], width);
    if (column_++ == 0) ++rows_;
    bytes_beyond_width_ += text.size() - width;
    char* cursor = cells_.prepare(1 + sizeof(Cell) + text.size());
    const bool is_plain = text.size() == width && width < cell_follows;
    *cursor++ = static_cast<char>(is_plain ? width : cell_follows);
    if (!is_plain) {
      const Cell cell{static_cast<std::uint32_t>(text.size()), static_cast<std::uint32_t>(width)};
      std::memcpy(cursor, &cell, sizeof cell);
      cursor += sizeof cell;
    }
    cells_.commit(put(cursor, text));
    return *this;
  }

  static char* put(char* cursor, std::string_view text) {
    return cursor + text.copy(cursor, text.size());
  }

  ByteBuffer cells_;
  std::vector<std::size_t> widths_;
  std::size_t column_ = 0;
  std::size_t rows_ = 0;
  std::size_t bytes_beyond_width_ = 0;
};

}  // namespace ranklap::detail
