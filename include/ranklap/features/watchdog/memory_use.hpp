// Finds how much memory the process has, and how near it is to being killed for it. Nothing here
// uses the heap.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include <ranklap/features/watchdog/heartbeat_format.hpp>
#include <ranklap/system/proc.hpp>

namespace ranklap::detail {

inline std::int64_t resident_bytes(const ProcFile& statm = ProcFile{ProcPath{{"statm"}}}) {
  std::array<char, 128> buffer;
  const std::size_t size = statm.read(buffer.data(), buffer.size(), 0);
  return static_cast<std::int64_t>(number_after({buffer.data(), size}, " ")) * ::getpagesize();
}

// Returns whether a rank with that much memory can no longer be judged by its last heartbeat. The
// steps get smaller towards the limit, so the last one before a kill is near it.
inline bool has_memory_jumped(const MemoryUse& last, std::int64_t resident) {
  const std::int64_t growth = resident - last.resident_bytes;
  const std::int64_t large = std::max<std::int64_t>(last.resident_bytes / 4, 32 << 20);
  if (last.limit_bytes == 0) return growth > large;
  const std::int64_t room = last.limit_bytes - last.used_bytes;
  if (growth < 0) return room < last.limit_bytes / 8 && -growth > last.resident_bytes / 4;
  // The other ranks under the limit may be growing alike.
  const std::int64_t sharers = last.used_bytes / std::max<std::int64_t>(last.resident_bytes, 1);
  const std::int64_t least =
      std::max(last.resident_bytes / 128, std::min<std::int64_t>(last.limit_bytes / 256, 4 << 20));
  return growth > std::min(large, std::max(room / 4 / std::max<std::int64_t>(sharers, 1), least));
}

class MemoryLimits {
 public:
  // `root` is the folder that holds proc/ and sys/. The counts of kills are the kernel's own, and
  // wrap around.
  static MemoryUse read(std::string_view root = "") { return MemoryLimits{root}.use_; }

 private:
  // These are the names that one version of cgroups has.
  struct Version {
    std::string_view line;  // what comes before the path in /proc/self/cgroup
    std::string_view mount, limit, usage, events;
    std::array<std::string_view, 3> caches;  // the lines of memory.stat that can be given back
  };

  using Text = std::array<char, 8192>;

  explicit MemoryLimits(std::string_view root) : root_(root) {
    constexpr std::array<Version, 2> versions{
        {{"memory:/",
          "/sys/fs/cgroup/memory/",
          "/memory.limit_in_bytes",
          "/memory.usage_in_bytes",
          "/memory.oom_control",
          {"\ntotal_active_file ", "\ntotal_inactive_file ", "\n\n"}},
         {"0::/",
          "/sys/fs/cgroup/",
          "/memory.max",
          "/memory.current",
          "/memory.events",
          {"\nactive_file ", "\ninactive_file ", "\nslab_reclaimable "}}}};
    use_.resident_bytes = resident_bytes();
    use_.host_kills = kills_in(text_of({"/proc/vmstat"}));
    const std::string_view host = text_of({"/proc/meminfo"});
    host_bytes_ = 1024 * amount(host, "MemTotal:");
    if (host.find("MemAvailable:") != std::string_view::npos)
      consider(LimitOwner::host, host_bytes_, host_bytes_ - 1024 * amount(host, "MemAvailable:"));
    Text copy;
    const std::string_view lines{copy.data(),
                                 text_of({"/proc/self/cgroup"}).copy(copy.data(), copy.size())};
    for (const Version& version : versions) {
      const std::size_t at = lines.find(version.line);
      if (at == std::string_view::npos) continue;
      const std::string_view rest = lines.substr(at + version.line.size());
      read_cgroups(version, rest.substr(0, rest.find('\n')));
      break;  // Where both versions are mounted, the first has the memory.
    }
  }

  // A container may see its own cgroup as the topmost, under a path that only the host has.
  void read_cgroups(const Version& version, std::string_view path) {
    bool is_limited = false;
    for (bool is_own = true;; is_own = false) {
      const auto file = [&](std::string_view name) { return text_of({version.mount, path, name}); };
      const std::int64_t limit = amount(file(version.limit), "");  // "max" gives 0
      const bool has_limit = limit > 0 && (host_bytes_ == 0 || limit < host_bytes_);
      // Above the first limit, the kills may be those of other jobs.
      if (is_own || (has_limit && !is_limited))
        use_.cgroup_kills = std::max(use_.cgroup_kills, kills_in(file(version.events)));
      if (has_limit) {
        is_limited = true;
        std::int64_t used = amount(file(version.usage), "");
        const std::string_view parts = file("/memory.stat");
        for (const std::string_view cache : version.caches) used -= amount(parts, cache);
        consider(LimitOwner::cgroup, limit, std::max<std::int64_t>(used, 0));
      }
      if (path.empty()) return;
      const std::size_t slash = path.rfind('/');
      path = path.substr(0, slash == std::string_view::npos ? 0 : slash);
    }
  }

  void consider(LimitOwner owner, std::int64_t limit, std::int64_t used) {
    if (use_.limit_bytes > 0 && limit - used >= use_.limit_bytes - use_.used_bytes) return;
    use_.limit_owner = owner;
    use_.limit_bytes = limit;
    use_.used_bytes = used;
  }

  // The text begins with a line break, as all its other lines do, and lasts until the next call.
  std::string_view text_of(std::initializer_list<std::string_view> pieces) {
    PathBuffer path;
    std::size_t size = root_.copy(path.data(), path.size() - 1);
    for (const std::string_view piece : pieces)
      size += piece.copy(&path[size], path.size() - 1 - size);
    path[size] = '\0';
    const ProcFile file{path.data()};
    text_[0] = '\n';
    size = 1;
    while (const std::size_t more = file.read(text_.data() + size, text_.size() - size, size - 1))
      size += more;
    return {text_.data(), size};
  }

  static std::int64_t amount(std::string_view text, std::string_view key) {
    const std::uint64_t number = number_after(text, key.empty() ? "\n" : key);
    return static_cast<std::int64_t>(std::min<std::uint64_t>(number, INT64_MAX));
  }

  static std::uint16_t kills_in(std::string_view text) {
    return static_cast<std::uint16_t>(number_after(text, "\noom_kill "));
  }

  const std::string_view root_;
  std::int64_t host_bytes_ = 0;
  MemoryUse use_{};
  Text text_;
};

}  // namespace ranklap::detail
