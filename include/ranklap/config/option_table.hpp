// Declares the options that the core applies, or that several channels share. A feature declares
// its own.
#pragma once

#include <cstdint>
#include <string>

#include <ranklap/config/option.hpp>

namespace ranklap::detail {

namespace need {
inline constexpr Need mpi_wrappers{
    "the MPI wrappers, which this program lacks. Link ranklap::pmpi, or start it with `ranklap "
    "run`.",
    "ranklap::pmpi or `ranklap run`"};
}  // namespace need

// clang-format off
namespace option {
inline constexpr Option<bool> strict{{"process", "strict", ValueType::flag, "false", "Exit with status 1 at start-up if the configuration has a mistake or an output cannot be written."}};
inline constexpr Option<std::string> outdir{{"process", "outdir", ValueType::path, "", "The folder that holds the outputs and the job's folder. By default it is the one that the program started in."}};
inline constexpr Option<Pairs> metadata{{"process", "metadata", ValueType::pairs, "", "Add key=value pairs to the report's metadata, as in metadata(case=storm,grid=1km)."}};
inline constexpr Option<Nanoseconds> flush_timeout{{"process", "flush.timeout", ValueType::duration, "120s", "How long a rank waits for the others in a collective flush."}};
inline constexpr Option<std::string> comm{{"process", "comm", ValueType::communicator, "", "Write one report for these world ranks, without a call to bind_communicator. All of them must run ranklap with the same value.", &need::mpi_wrappers}};
inline constexpr Option<std::int64_t> max_depth{{"process", "max_depth", ValueType::positive_count, "512", "The deepest nesting that is recorded. Deeper regions are counted in one marked region."}};
inline constexpr Option<std::int64_t> max_paths{{"process", "max_paths", ValueType::positive_count, "200000", "The most call paths that one thread records. Further paths are counted in one marked region under their parent."}};
inline constexpr Option<std::int64_t> max_name{{"process", "max_name", ValueType::positive_count, "4096", "The most bytes in a region's name. Longer names are cut."}};
inline constexpr Option<std::int64_t> max_counts{{"process", "max_counts", ValueType::positive_count, "256", "The most names of counts in one process. Counts with further names are left out, except those of RANKLAP_COUNT in C++."}};
inline constexpr Option<std::int64_t> max_memory{{"process", "max_memory", ValueType::bytes, "512MiB", "The most memory that ranklap uses in one process, reports included. Unless it is given, it grows with max_paths and trace.buffer."}};
inline constexpr Option<double> overhead{{"process", "overhead", ValueType::share, "off", "Time only a sample of the calls where timing all would cost more than this share of a path's time."}};
inline constexpr Option<std::string> clock{{"process", "clock", ValueType::choice, "auto", "The clock to read: auto prefers the processor's counter, and steady reads steady_clock. It can be set only in RANKLAP_CONFIG.", nullptr, "auto|steady"}};
inline constexpr Option<bool> nvtx{{"process", "nvtx", ValueType::flag, "on", "Set it to off to keep the nvtx channel from starting by itself when a tool is attached."}};
inline constexpr Option<bool> mpi_pcontrol{{"process", "mpi.pcontrol", ValueType::flag, "false", "Pause recording at MPI_Pcontrol(0), and resume it at MPI_Pcontrol(1).", &need::mpi_wrappers}};
inline constexpr Option<bool> openmp_nest{{"process", "openmp.nest", ValueType::flag, "false", "Put the regions of OpenMP's workers under the region where their team began, and not at the root."}};

inline constexpr Option<std::string> output{{"file", "output", ValueType::destination, "", "Where to write: stderr, stdout or a path. A path may contain %mpi.rank%, %mpi.world.size%, %name%, %host%, %pid%, %job% and %flush%."}};
inline constexpr Option<bool> output_append{{"file", "output.append", ValueType::flag, "false", "Append to an existing file, instead of keeping it as NAME.~1~."}};
inline constexpr Option<bool> output_overwrite{{"file", "output.overwrite", ValueType::flag, "false", "Replace an existing file, instead of keeping it as NAME.~1~."}};
inline constexpr Option<bool> aggregate_across_ranks{{"file", "aggregate_across_ranks", ValueType::flag, "true", "Merge the ranks' data. If false, each rank writes its own output without communicating."}};
inline constexpr Option<bool> use_mpi{{"file", "use.mpi", ValueType::flag, "true", "Another name for aggregate_across_ranks."}};

inline constexpr Option<Patterns> include_regions{{"filter", "include_regions", ValueType::patterns, "", "Show only these regions."}};
inline constexpr Option<Patterns> exclude_regions{{"filter", "exclude_regions", ValueType::patterns, "", "Hide these regions, even if another option includes them."}};
inline constexpr Option<Patterns> include_branches{{"filter", "include_branches", ValueType::patterns, "", "Show only these regions and all that runs inside them."}};
inline constexpr Option<bool> main_thread_only{{"filter", "main_thread_only", ValueType::flag, "false", "Show only the regions of the main thread."}};
inline constexpr Option<std::string> level{{"filter", "level", ValueType::choice, "all", "Set it to phase to show only Caliper phases.", nullptr, "all|0|phase|4"}};

inline constexpr Option<bool> per_rank{{"profile", "per_rank", ValueType::flag, "false", "Also keep each rank's own times. The profile then grows with ranks times paths."}};

inline constexpr Option<Ranges> iterations{{"window", "iterations", ValueType::ranges, "", "Record only during these iterations."}};
inline constexpr Option<std::string> loop{{"window", "loop", ValueType::text, "", "The loop that the option iterations refers to. By default it is the first loop to begin."}};
inline constexpr Option<Nanoseconds> after{{"window", "after", ValueType::duration, "", "Start recording this long after the channel starts."}};
inline constexpr Option<Nanoseconds> for_time{{"window", "for", ValueType::duration, "", "Record only for this long."}};
inline constexpr Option<Ranges> ranks{{"window", "ranks", ValueType::ranges, "", "Record only on these world ranks."}};
inline constexpr Option<std::int64_t> depth{{"window", "depth", ValueType::positive_count, "", "Record only regions that are nested this deep or less."}};
}  // namespace option
// clang-format on

inline constexpr const OptionInfo* core_options[] = {  // NOLINT(modernize-avoid-c-arrays)
    &option::strict,
    &option::outdir,
    &option::metadata,
    &option::flush_timeout,
    &option::comm,
    &option::max_depth,
    &option::max_paths,
    &option::max_name,
    &option::max_counts,
    &option::max_memory,
    &option::overhead,
    &option::clock,
    &option::nvtx,
    &option::mpi_pcontrol,
    &option::openmp_nest,
    &option::output,
    &option::output_append,
    &option::output_overwrite,
    &option::aggregate_across_ranks,
    &option::use_mpi,
    &option::include_regions,
    &option::exclude_regions,
    &option::include_branches,
    &option::main_thread_only,
    &option::level,
    &option::per_rank,
    &option::iterations,
    &option::loop,
    &option::after,
    &option::for_time,
    &option::ranks,
    &option::depth};

}  // namespace ranklap::detail
