// This file declares every option. The parser, the help and docs/options.md all come from its table
// and from the table of channels in features/list.hpp.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include <ranklap/config/values.hpp>

namespace ranklap::detail {

enum class ValueType {
  flag,
  text,
  choice,
  path,
  destination,  // This is a path, stdout or stderr.
  count,
  positive_count,
  duration,
  bytes,
  share,
  ranges,
  communicator,
  patterns,
  pairs
};

// A channel has the options of the groups that its row names. All have option_group::process.
namespace option_group {
inline constexpr unsigned process = 1U << 0U;
inline constexpr unsigned file = 1U << 1U;
inline constexpr unsigned filter = 1U << 2U;
inline constexpr unsigned sources = 1U << 3U;
inline constexpr unsigned table = 1U << 4U;
inline constexpr unsigned profile = 1U << 5U;
inline constexpr unsigned loop = 1U << 6U;
inline constexpr unsigned window = 1U << 7U;
inline constexpr unsigned nvtx = 1U << 8U;
inline constexpr unsigned trace = 1U << 9U;
inline constexpr unsigned watchdog = 1U << 10U;
}  // namespace option_group

// A Feature is a part of ranklap that a build may lack.
enum class Feature { none, nvtx, pmpi, kokkos, nvtx_tool };

// OptionValues has one typed member for each option. The table below gives their defaults and says
// what they mean.
struct OptionValues {
  bool strict = false;
  std::string outdir;
  Pairs metadata;
  Nanoseconds flush_timeout = 0;
  std::string comm;
  std::int64_t max_depth = 0;
  std::int64_t max_paths = 0;
  std::int64_t max_name = 0;
  std::int64_t max_counts = 0;
  std::int64_t max_memory = 0;
  double overhead = 0;
  std::string clock;
  bool nvtx = false;
  bool kokkos_fence = false;
  bool mpi_pcontrol = false;
  bool openmp_nest = false;

  std::string output;
  bool output_append = false;
  bool output_overwrite = false;
  bool aggregate_across_ranks = false;
  bool use_mpi = false;

  Patterns include_regions;
  Patterns exclude_regions;
  Patterns include_branches;
  bool main_thread_only = false;
  std::string level;

  bool profile_mpi = false;
  Patterns mpi_include;
  Patterns mpi_exclude;
  bool mpi_message_size = false;
  bool mpi_message_count = false;
  bool mpi_sites = false;
  bool profile_kokkos = false;
  bool profile_nvtx = false;
  bool profile_samples = false;
  Nanoseconds sample_interval = 0;
  std::int64_t sample_max_addresses = 0;
  std::string sample_signal;
  bool mem_highwatermark = false;
  bool profile_cpu = false;
  bool profile_memory = false;
  bool profile_io = false;

  bool time_exclusive = false;
  bool time_inclusive = false;
  bool calc_inclusive = false;
  bool region_count = false;
  bool region_stats = false;
  bool order_by_time = false;
  bool order_as_visited = false;
  std::int64_t max_column_width = 0;
  double fold_below = 0;
  bool print_metadata = false;

  bool per_rank = false;
  std::string output_format;

  std::int64_t iteration_interval = 0;
  Nanoseconds time_interval = 0;
  Patterns target_loops;
  bool summary = false;
  bool timeseries = false;
  std::int64_t timeseries_maxrows = 0;
  std::int64_t timeseries_max_blocks = 0;

  Ranges iterations;
  std::string loop;
  Nanoseconds after = 0;
  Nanoseconds for_time = 0;
  Ranges ranks;
  std::int64_t depth = 0;

  std::int64_t max_ranges = 0;

  std::int64_t trace_buffer = 0;
  std::int64_t trace_max_size = 0;
  std::string trace_keep;

  Nanoseconds stall = 0;
  Nanoseconds stall_iteration = 0;
  std::int64_t mpi_max_peers = 0;
  Nanoseconds signal_grace = 0;
  Nanoseconds signal_timeout = 0;
  std::string stack_signal;
  Nanoseconds stack_timeout = 0;
  std::int64_t stack_bytes = 0;
  std::int64_t stack_depth = 0;
  Nanoseconds activity_interval = 0;
  Nanoseconds checkpoint = 0;
};

using OptionMember =
    std::variant<bool OptionValues::*, std::int64_t OptionValues::*, double OptionValues::*,
                 std::string OptionValues::*, Ranges OptionValues::*, Patterns OptionValues::*,
                 Pairs OptionValues::*>;

struct OptionInfo {
  unsigned group;
  std::string_view name;
  OptionMember member;
  ValueType type;
  std::string_view default_value;  // It is written as a user would type it.
  std::string_view help;
  Feature needs = Feature::none;
  std::string_view choices = {};  // They are separated by |.
};

// clang-format off
inline constexpr OptionInfo option_table[] = {  // NOLINT(modernize-avoid-c-arrays): counts its own rows
  {option_group::process, "strict", &OptionValues::strict, ValueType::flag, "false", "Exit with status 1 at start-up if the configuration has a mistake or an output cannot be written."},
  {option_group::process, "outdir", &OptionValues::outdir, ValueType::path, "", "The folder that holds the outputs and the job's folder. By default it is the one that the program started in."},
  {option_group::process, "metadata", &OptionValues::metadata, ValueType::pairs, "", "Add key=value pairs to the report's metadata, as in metadata(case=storm,grid=1km)."},
  {option_group::process, "flush.timeout", &OptionValues::flush_timeout, ValueType::duration, "120s", "How long a rank waits for the others in a collective flush."},
  {option_group::process, "comm", &OptionValues::comm, ValueType::communicator, "", "Write one report for these world ranks, without a call to bind_communicator. All of them must run ranklap with the same value.", Feature::pmpi},
  {option_group::process, "max_depth", &OptionValues::max_depth, ValueType::positive_count, "512", "The deepest nesting that is recorded. Deeper regions are counted in one marked region."},
  {option_group::process, "max_paths", &OptionValues::max_paths, ValueType::positive_count, "200000", "The most call paths that one thread records. Further paths are counted in one marked region under their parent."},
  {option_group::process, "max_name", &OptionValues::max_name, ValueType::positive_count, "4096", "The most bytes in a region's name. Longer names are cut."},
  {option_group::process, "max_counts", &OptionValues::max_counts, ValueType::positive_count, "256", "The most names of counts in one process. Counts with further names are left out, except those of RANKLAP_COUNT in C++."},
  {option_group::process, "max_memory", &OptionValues::max_memory, ValueType::bytes, "512MiB", "The most memory that ranklap uses in one process, reports included. Unless it is given, it grows with max_paths and trace.buffer."},
  {option_group::process, "overhead", &OptionValues::overhead, ValueType::share, "off", "Time only a sample of the calls where timing all would cost more than this share of a path's time."},
  {option_group::process, "clock", &OptionValues::clock, ValueType::choice, "auto", "The clock to read: auto prefers the processor's counter, and steady reads steady_clock. It can be set only in RANKLAP_CONFIG.", Feature::none, "auto|steady"},
  {option_group::process, "nvtx", &OptionValues::nvtx, ValueType::flag, "on", "Set it to off to keep the nvtx channel from starting by itself when a tool is attached."},
  {option_group::process, "kokkos.fence", &OptionValues::kokkos_fence, ValueType::flag, "false", "Fence around each Kokkos kernel, so that its time is the kernel's and not its launch's.", Feature::kokkos},
  {option_group::process, "mpi.pcontrol", &OptionValues::mpi_pcontrol, ValueType::flag, "false", "Pause recording at MPI_Pcontrol(0), and resume it at MPI_Pcontrol(1).", Feature::pmpi},
  {option_group::process, "openmp.nest", &OptionValues::openmp_nest, ValueType::flag, "false", "Put the regions of OpenMP's workers under the region where their team began, and not at the root."},

  {option_group::file, "output", &OptionValues::output, ValueType::destination, "", "Where to write: stderr, stdout or a path. A path may contain %mpi.rank%, %mpi.world.size%, %name%, %host%, %pid%, %job% and %flush%."},
  {option_group::file, "output.append", &OptionValues::output_append, ValueType::flag, "false", "Append to an existing file, instead of keeping it as NAME.~1~."},
  {option_group::file, "output.overwrite", &OptionValues::output_overwrite, ValueType::flag, "false", "Replace an existing file, instead of keeping it as NAME.~1~."},
  {option_group::file, "aggregate_across_ranks", &OptionValues::aggregate_across_ranks, ValueType::flag, "true", "Merge the ranks' data. If false, each rank writes its own output without communicating."},
  {option_group::file, "use.mpi", &OptionValues::use_mpi, ValueType::flag, "true", "Another name for aggregate_across_ranks."},

  {option_group::filter, "include_regions", &OptionValues::include_regions, ValueType::patterns, "", "Show only these regions."},
  {option_group::filter, "exclude_regions", &OptionValues::exclude_regions, ValueType::patterns, "", "Hide these regions, even if another option includes them."},
  {option_group::filter, "include_branches", &OptionValues::include_branches, ValueType::patterns, "", "Show only these regions and all that runs inside them."},
  {option_group::filter, "main_thread_only", &OptionValues::main_thread_only, ValueType::flag, "false", "Show only the regions of the main thread."},
  {option_group::filter, "level", &OptionValues::level, ValueType::choice, "all", "Set it to phase to show only Caliper phases.", Feature::none, "all|0|phase|4"},

  {option_group::sources, "profile.mpi", &OptionValues::profile_mpi, ValueType::flag, "false", "Show MPI calls as regions.", Feature::pmpi},
  {option_group::sources, "mpi.include", &OptionValues::mpi_include, ValueType::patterns, "", "Show only these MPI calls. Implies profile.mpi.", Feature::pmpi},
  {option_group::sources, "mpi.exclude", &OptionValues::mpi_exclude, ValueType::patterns, "", "Hide these MPI calls. Implies profile.mpi.", Feature::pmpi},
  {option_group::sources, "mpi.message.size", &OptionValues::mpi_message_size, ValueType::flag, "false", "Count the bytes of MPI calls. Implies profile.mpi.", Feature::pmpi},
  {option_group::sources, "mpi.message.count", &OptionValues::mpi_message_count, ValueType::flag, "false", "Count the messages of MPI calls. Implies profile.mpi.", Feature::pmpi},
  {option_group::sources, "mpi.sites", &OptionValues::mpi_sites, ValueType::flag, "false", "Tell MPI calls apart by the line that made them. Implies profile.mpi.", Feature::pmpi},
  {option_group::sources, "profile.kokkos", &OptionValues::profile_kokkos, ValueType::flag, "false", "Show Kokkos kernels, regions, fences and copies as regions.", Feature::kokkos},
  {option_group::sources, "profile.nvtx", &OptionValues::profile_nvtx, ValueType::flag, "false", "Show the program's own NVTX ranges as regions.", Feature::nvtx_tool},
  {option_group::sources, "profile.samples", &OptionValues::profile_samples, ValueType::flag, "false", "Sample which functions and lines each region's CPU time goes to, for `ranklap report --functions`."},
  {option_group::sources, "sample.interval", &OptionValues::sample_interval, ValueType::duration, "10ms", "The CPU time of a thread that one sample stands for. Implies profile.samples."},
  {option_group::sources, "sample.max_addresses", &OptionValues::sample_max_addresses, ValueType::positive_count, "100000", "The most pairs of a call path and an instruction that one process keeps samples of."},
  {option_group::sources, "sample.signal", &OptionValues::sample_signal, ValueType::choice, "auto", "With auto, samples are taken only on kernels where their signal cannot interrupt a system call.", Feature::none, "auto|always"},
  {option_group::sources, "mem.highwatermark", &OptionValues::mem_highwatermark, ValueType::flag, "false", "Report each rank's peak resident memory."},
  {option_group::sources, "profile.cpu", &OptionValues::profile_cpu, ValueType::flag, "false", "Measure each region's CPU time, and how often its threads were preempted."},
  {option_group::sources, "profile.memory", &OptionValues::profile_memory, ValueType::flag, "false", "Measure how far the rank's peak resident memory rose in each region."},
  {option_group::sources, "profile.io", &OptionValues::profile_io, ValueType::flag, "false", "Measure the bytes that each region read and wrote."},

  {option_group::table, "time.exclusive", &OptionValues::time_exclusive, ValueType::flag, "false", "Show self times in place of inclusive times."},
  {option_group::table, "time.inclusive", &OptionValues::time_inclusive, ValueType::flag, "true", "Show inclusive times. Setting it to false is the same as time.exclusive."},
  {option_group::table, "calc.inclusive", &OptionValues::calc_inclusive, ValueType::flag, "true", "Another name for time.inclusive."},
  {option_group::table, "region.count", &OptionValues::region_count, ValueType::flag, "false", "Add columns for the minimum, mean and maximum number of calls per rank."},
  {option_group::table, "region.stats", &OptionValues::region_stats, ValueType::flag, "false", "Add columns for the shortest, mean and longest call."},
  {option_group::table, "order_by_time", &OptionValues::order_by_time, ValueType::flag, "false", "Sort each region's children by time, the slowest first."},
  {option_group::table, "order_as_visited", &OptionValues::order_as_visited, ValueType::flag, "true", "Sort each region's children in the order of their first visit."},
  {option_group::table, "max_column_width", &OptionValues::max_column_width, ValueType::count, "0", "The width of the Path column. With 0, the table fits in 100 columns."},
  {option_group::table, "fold_below", &OptionValues::fold_below, ValueType::share, "off", "Fold the regions that have less than this share of the run, and of each metric, into one row under their parent."},
  {option_group::table, "print.metadata", &OptionValues::print_metadata, ValueType::flag, "false", "List the metadata above the table."},

  {option_group::profile, "per_rank", &OptionValues::per_rank, ValueType::flag, "false", "Also keep each rank's own times. The profile then grows with ranks times paths."},
  {option_group::profile, "output.format", &OptionValues::output_format, ValueType::choice, "", "The file's format: json is ranklap's profile, and hatchet and json-split are Hatchet's format.", Feature::none, "json|hatchet|json-split"},

  {option_group::loop, "iteration_interval", &OptionValues::iteration_interval, ValueType::positive_count, "", "The number of iterations in one block, which is one row of the time series."},
  {option_group::loop, "time_interval", &OptionValues::time_interval, ValueType::duration, "", "The length of one block in time, instead of in iterations."},
  {option_group::loop, "target_loops", &OptionValues::target_loops, ValueType::patterns, "", "Report only these loops."},
  {option_group::loop, "summary", &OptionValues::summary, ValueType::flag, "true", "Show each loop's totals."},
  {option_group::loop, "timeseries", &OptionValues::timeseries, ValueType::flag, "true", "Show each loop's time series, one block in each row."},
  {option_group::loop, "timeseries.maxrows", &OptionValues::timeseries_maxrows, ValueType::count, "20", "The most blocks to show for a loop. With 0, all that are kept are shown."},
  {option_group::loop, "timeseries.max_blocks", &OptionValues::timeseries_max_blocks, ValueType::positive_count, "1024", "The most blocks to keep for a loop. Beyond that, neighbouring blocks are joined."},

  {option_group::window, "iterations", &OptionValues::iterations, ValueType::ranges, "", "Record only during these iterations."},
  {option_group::window, "loop", &OptionValues::loop, ValueType::text, "", "The loop that the option iterations refers to. By default it is the first loop to begin."},
  {option_group::window, "after", &OptionValues::after, ValueType::duration, "", "Start recording this long after the channel starts."},
  {option_group::window, "for", &OptionValues::for_time, ValueType::duration, "", "Record only for this long."},
  {option_group::window, "ranks", &OptionValues::ranks, ValueType::ranges, "", "Record only on these world ranks."},
  {option_group::window, "depth", &OptionValues::depth, ValueType::positive_count, "", "Record only regions that are nested this deep or less."},

  {option_group::nvtx, "max_ranges", &OptionValues::max_ranges, ValueType::positive_count, "2000000", "The most ranges that one process emits. The most frequent regions are silenced first."},

  {option_group::trace, "trace.buffer", &OptionValues::trace_buffer, ValueType::bytes, "64MiB", "The memory that one process may use for its events."},
  {option_group::trace, "trace.max_size", &OptionValues::trace_max_size, ValueType::bytes, "1GiB", "The disk space that one process may use for events that do not fit in the buffer."},
  {option_group::trace, "trace.keep", &OptionValues::trace_keep, ValueType::choice, "first", "Which events to keep when space runs out: first keeps the oldest, and last keeps the newest and uses no disk.", Feature::none, "first|last"},

  {option_group::watchdog, "stall", &OptionValues::stall, ValueType::duration, "10m", "Save the profile and warn when no thread has entered or left a region or an MPI call for this long. Polls that complete nothing do not count. 0 turns this off."},
  {option_group::watchdog, "stall.iteration", &OptionValues::stall_iteration, ValueType::duration, "off", "Also save and warn when one iteration of a loop lasts this long, even if regions inside it go on."},
  {option_group::watchdog, "mpi.max_peers", &OptionValues::mpi_max_peers, ValueType::count, "256", "The most ranks of one communicator whose messages a rank counts, to tell a deadlock from a message that is on its way."},
  {option_group::watchdog, "signal.grace", &OptionValues::signal_grace, ValueType::duration, "800ms", "How long a terminating signal is held back, so that the other ranks can save too."},
  {option_group::watchdog, "signal.timeout", &OptionValues::signal_timeout, ValueType::duration, "25s", "How long a slow save may delay a signal that ends the process, or its exit."},
  {option_group::watchdog, "checkpoint", &OptionValues::checkpoint, ValueType::duration, "off", "Save the rank's profile this often."},
  {option_group::watchdog, "stack.signal", &OptionValues::stack_signal, ValueType::choice, "auto", "Whether a signal may take the native stack of a running thread. auto sends it only on kernels where it cannot interrupt a system call.", Feature::none, "auto|always|never"},
  {option_group::watchdog, "stack.timeout", &OptionValues::stack_timeout, ValueType::duration, "2s", "How long a save at a stall waits for the stacks of running threads. Other saves wait a tenth of this."},
  {option_group::watchdog, "stack.bytes", &OptionValues::stack_bytes, ValueType::bytes, "32KiB", "How much of a thread's native stack is saved. Only addresses are kept. 0 turns native stacks off."},
  {option_group::watchdog, "stack.depth", &OptionValues::stack_depth, ValueType::bytes, "32MiB", "How much of a thread's native stack is searched for those addresses."},
  {option_group::watchdog, "activity.interval", &OptionValues::activity_interval, ValueType::duration, "15s", "How far back a save's CPU time and bytes moved reach. It is never longer than stall."},
};
// clang-format on

// Returns the row of the option that is stored in `member`.
inline const OptionInfo& option_for(OptionMember member) {
  return *std::find_if(std::begin(option_table), std::end(option_table),
                       [&](const OptionInfo& option) { return option.member == member; });
}

// Returns null if no option has that name.
inline const OptionInfo* find_option(std::string_view name) {
  for (const OptionInfo& option : option_table) {
    if (option.name == name) return &option;
  }
  return nullptr;
}

}  // namespace ranklap::detail
