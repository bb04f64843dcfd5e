// Finds out whether this rank is the job's first to fail, and prints the job's one line about that.
//
// A failing rank makes a marker in the job's folder before it dies, and so before any other rank
// can fail because of it. Only one succeeds, whatever the hosts' clocks say. That rank makes a
// second marker when it has saved. The others wait for this, since the launcher may kill all ranks
// as soon as one has died.
//
// The watchdog's thread calls this. It takes nothing from the heap, which a crash may have locked.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include <ranklap/features/watchdog/deaths.hpp>
#include <ranklap/features/watchdog/heartbeat_requests.hpp>
#include <ranklap/output/job_folder.hpp>

namespace ranklap::detail {

class DeathNotice {
 public:
  DeathNotice(const Identity& self, const JobFolder& folder)
      : self_(self),
        folder_(folder.path()),
        first_marker_(folder.marker("failed")),
        saved_marker_(folder.marker("saved failure")),
        host_(printable(self.host)),
        command_(printable("ranklap where " + shell_word(folder.path()))) {
    line_.reserve(host_.size() + command_.size() + 2 * sizeof(DeathRecord));
  }
  DeathNotice(const DeathNotice&) = delete;
  DeathNotice& operator=(const DeathNotice&) = delete;
  ~DeathNotice() { Deaths::unsaid_line = nullptr; }

  const DeathRecord& death() const { return death_; }

  // Takes a new death, or the news that this one is certain. The save comes afterwards.
  void follow(const DeathRecord& now) {
    if (now.unix_ns != death_.unix_ns) begin(now);
    death_.is_certain = now.is_certain;
    if (now.is_certain) Deaths::say_line();
  }

  std::optional<Death> for_save() const {
    if (!death_.exists()) return std::nullopt;
    return Death{valid_utf8(death_.cause.view()), death_.order, death_.thread, since_mpi_init()};
  }

  // The death is certain, and has been saved.
  void finish() {
    constexpr Nanoseconds longest_wait = 2'000'000'000;
    if (has_marker_) make_marker(saved_marker_);
    if (death_.order != DeathOrder::later) return;
    for (; steady_ns() - began_ < longest_wait; sleep_for(50'000'000)) {
      if (::access(saved_marker_.c_str(), F_OK) == 0) return;
    }
    // The first is held up in a handler of its program's, and may be killed before it can print.
    if (make_marker(saved_marker_) == 0) prepare_line(", after a fault of another rank");
    Deaths::say_line();
  }

  void withdraw() {
    death_ = {};
    Deaths::unsaid_line = nullptr;
    HeartbeatRequests::get().withdraw_death();
    if (std::exchange(has_marker_, false)) ::unlink(first_marker_.c_str());
  }

 private:
  void begin(const DeathRecord& death) {
    if (death_.exists()) HeartbeatRequests::get().withdraw_death();
    death_ = death;
    began_ = steady_ns();
    Deaths::unsaid_line = nullptr;
    if (death.order == DeathOrder::outside_mpi) return;
    if (death.order == DeathOrder::unknown) find_order();
    HeartbeatDeath record{
        static_cast<std::int32_t>(death_.order), 0, death.unix_ns, since_mpi_init(), {}};
    record.text.set(death.cause.view());
    HeartbeatRequests::get().note_death(record);
  }

  void find_order() {
    const bool is_alone = self_.world_size() == 1;
    const Errno error = has_marker_ || is_alone ? 0 : make_marker(first_marker_);
    has_marker_ = error == 0 && !is_alone;
    if (error == 0) death_.order = DeathOrder::first;
    if (error == EEXIST) death_.order = DeathOrder::later;
    if (error != EEXIST) prepare_line("");
  }

  Nanoseconds since_mpi_init() const {
    return death_.unix_ns - HeartbeatRequests::get().mpi_init_unix_ns;
  }

  Errno make_marker(const std::string& path) const {
    make_folders(folder_);
    return create_new_file(path);
  }

  void prepare_line(const char* remark) {
    line_.clear();
    append(line_, {"ranklap: rank ", self_.rank(), " on ", host_, " ", death_.cause.view(), remark,
                   ". See: ", command_, "\n"});
    Deaths::unsaid_line = &line_;
  }

  const Identity& self_;
  const std::string folder_;
  const std::string first_marker_;
  const std::string saved_marker_;
  const std::string host_;
  const std::string command_;
  std::string line_;
  DeathRecord death_;
  Nanoseconds began_ = 0;
  bool has_marker_ = false;
};

}  // namespace ranklap::detail
