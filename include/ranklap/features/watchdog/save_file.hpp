// Keeps the file of a rank's latest save, and an earlier one while the latest may be withdrawn.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>
#include <utility>

#include <ranklap/output/destination.hpp>
#include <ranklap/output/job_folder.hpp>
#include <ranklap/profile/process_state.hpp>

namespace ranklap::detail {

class SaveFile {
 public:
  bool exists() const { return !path_.empty(); }
  bool has_failed() const { return has_failed_; }

  // Returns whether it was written. If not, a line has said why.
  bool write(const std::string& path, const std::string& text, const Identity& self) {
    // The addresses in the file would tell others where the program's code lies in memory.
    const Destination file{-1, path, IfExists::keep_as_backup, Readers::owner};
    has_failed_ = !write_output(file, text, own_files_, self);
    if (has_failed_) return false;
    if (exists() && path_ != path) ::unlink(path_.c_str());  // Binding has changed its name.
    path_ = path;
    outcome_ = SaveOutcome::unknown;
    return true;
  }

  // The save keeps its stacks, and the command learns that they are of the past. Editing the text
  // spares the rank from holding the whole profile for as long as it runs.
  void add_outcome(SaveOutcome outcome) {
    const auto opening = [](SaveOutcome known) {
      const std::string_view name = outcome_names[static_cast<std::size_t>(known)];
      return concat({R"("process": {)", name.empty() ? "" : R"("outcome": ")", name,
                     name.empty() ? "" : R"(", )", R"("host": )"});
    };
    if (outcome == outcome_ || !exists() || !file_system_answers(path_)) return;
    const std::string old = opening(std::exchange(outcome_, outcome));
    std::string text = start_of_file(path_, SIZE_MAX);
    const std::size_t at = text.find(old);
    if (at == std::string::npos) return;
    text.replace(at, old.size(), opening(outcome));
    FileWriter file{path_, IfExists::keep_as_backup, Readers::owner};
    file.write(text);
    if (file.finish(own_files_) == 0) remember(own_files_, file.stamp());
  }

  // The job's folder goes too, if nothing else is in it.
  void remove() {
    ::unlink(path_.c_str());
    JobFolder::remove_if_unused(folder_of(path_));
    path_.clear();
  }

  void set_aside() {
    earlier_path_ = path_;
    earlier_files_ = own_files_;
    if (exists()) ::link(path_.c_str(), aside_path().c_str());
  }

  // Returns whether the file is again the one that was set aside.
  bool put_back() {
    if (!exists() || earlier_path_ != path_ ||
        std::rename(aside_path().c_str(), path_.c_str()) != 0)
      return false;
    own_files_ = earlier_files_;
    return true;
  }

  void drop_earlier() {
    if (!earlier_path_.empty()) ::unlink(aside_path().c_str());
    earlier_path_.clear();
  }

 private:
  std::string aside_path() const { return earlier_path_ + ".before-fault"; }

  std::string path_;
  OwnFiles own_files_;
  SaveOutcome outcome_ = SaveOutcome::unknown;  // as the file has it
  bool has_failed_ = false;                     // at the last write
  std::string earlier_path_;
  OwnFiles earlier_files_;
};

}  // namespace ranklap::detail
