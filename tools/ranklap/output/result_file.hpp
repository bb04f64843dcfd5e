// Writes a verb's result to stdout, or to a file that is written whole or not at all.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <ranklap/output/notes.hpp>
#include <ranklap/system/files.hpp>

#include "failure.hpp"
#include "terminal.hpp"
#include "text.hpp"

namespace ranklap::command {

struct OutputOptions {
  std::string path;
  std::string format;  // empty until the user or imply_format() chooses one
  bool overwrite = false;

  bool is_stdout() const { return path.empty() || path == "-" || path == "stdout"; }
  bool is_terminal() const { return is_stdout() && ::isatty(STDOUT_FILENO) != 0; }

  bool ends_in(std::string_view extension) const {
    return path.size() > extension.size() &&
           detail::lower_case(path.substr(path.size() - extension.size())) == extension;
  }

  // Takes the format from the file's name, unless the user chose one.
  void imply_format() {
    if (!format.empty()) return;
    if (ends_in(".json")) {
      throw Failure{concat({printable(path),
                            " would hold a table, not JSON. Choose a --format; "
                            "`ranklap merge` writes a profile."})};
    }
    format = ends_in(".html") || ends_in(".htm") ? "html" : ends_in(".csv") ? "csv" : "table";
  }

  // Checks that the file can be written, so that the verb fails before minutes of reading.
  void check() const {
    if (is_stdout()) return;
    if (const detail::Errno error = detail::check_writable(path); error != 0) throw failure(error);
  }

  Failure failure(detail::Errno error) const {
    return Failure{concat({"cannot write ", is_stdout() ? "the output" : printable(path), ": ",
                           detail::errno_text(error), "."})};
  }

  // Returns the output for one component, in a format that holds only one. If there are several,
  // the name goes in place of %name%, or else before the extension.
  OutputOptions for_component(std::string name, bool is_one_of_several) const {
    if (is_one_of_several && is_stdout()) {
      throw Failure{
          "there are several components, and this format holds one. Choose it with "
          "--name, or give -o FILE for a file each."};
    }
    name = printable(name);
    std::replace(name.begin(), name.end(), '/', '_');
    if (name.empty() || name.front() == '.') name.insert(0, "_");
    OutputOptions own = *this;
    constexpr std::string_view placeholder = "%name%";
    if (const std::size_t at = path.find(placeholder); at != std::string::npos) {
      own.path.replace(at, placeholder.size(), name);
    } else if (is_one_of_several) {
      const std::size_t dot = path.rfind('.');
      const bool has_extension = dot != std::string::npos && dot > path.rfind('/') + 1;
      own.path.insert(has_extension ? dot : path.size(), "." + name);
    }
    return own;
  }
};

class ResultFile {
 public:
  explicit ResultFile(OutputOptions options) : options_(std::move(options)) {
    if (options_.is_stdout()) return;
    file_.emplace(options_.path, options_.overwrite ? detail::IfExists::overwrite
                                                    : detail::IfExists::keep_as_backup);
  }

  void write(std::string_view text) {
    if (file_) {
      file_->write(text);
    } else if (error_ == 0) {
      error_ = detail::write_all(STDOUT_FILENO, text);
    }
  }

  void finish() {
    const bool makes_backup = file_ && !options_.overwrite &&
                              detail::stamp_of(options_.path) != 0 &&
                              !detail::is_special_file(detail::follow_links(options_.path));
    if (file_) error_ = file_->finish();
    // A closed pipe is no error: a reader such as `head` has read all that it wants.
    if (error_ != 0 && !(error_ == EPIPE && !file_)) throw options_.failure(error_);
    if (makes_backup) {
      const std::string path = printable(options_.path);
      print_message(
          concat({"the earlier ", path, " is kept as ", path, ".~N~; --overwrite replaces it."}));
    }
  }

 private:
  OutputOptions options_;
  std::optional<detail::FileWriter> file_;
  detail::Errno error_ = 0;
};

inline void write_result(const OutputOptions& options, std::string_view text) {
  ResultFile file{options};
  file.write(text);
  file.finish();
}

inline void append_notes(std::string& out, const Notes& notes) {
  for (const Problem& note : notes) detail::append_wrapped(out, "Note: " + note.message);
}

}  // namespace ranklap::command
