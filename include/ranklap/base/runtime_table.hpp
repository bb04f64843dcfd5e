// The table of C functions through which everything reaches the process's one runtime: annotations,
// the public classes, the sources of regions, and the C, Fortran and Caliper interfaces. Callers
// may come from another compiler or C++ library, so only C types appear here. A release that
// changes this file or transport_table.hpp raises table_version.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ranklap/base/transport_table.hpp>

namespace ranklap::detail {

inline constexpr std::uint32_t table_version = 2;

// These are defined in record/.
struct FunctionSite;
struct KnownMetric;
struct Label;
struct MetricInfo;
struct Node;
struct Site;
struct ThreadState;

// Only the runtime looks inside these.
struct FlushGroup;
struct Manager;
struct Report;

// A Text is valid for the length of the call, unless its comment says otherwise.
struct Text {
  const char* data;
  std::size_t size;
};

// A function returns texts by calling `write` once for each, so no memory changes its owner.
struct TextSink {
  void* context;
  void (*write)(void* context, Text text) noexcept;
};

// Annotations call these when their inline code cannot do the work. Each `enter` returns the node
// to leave later, or null. `index` points to an iteration's index, and is null for other regions.
struct Recording;
struct RecordingFunctions {
  Node* (*enter_site)(Recording*, ThreadState*, Site*, const std::int64_t* index) noexcept;
  Node* (*enter_label)(Recording*, ThreadState*, const Label*, const std::int64_t* index) noexcept;
  void (*leave)(Recording*, ThreadState*, Node*) noexcept;
  void (*end)(Recording*, ThreadState*, const Label*) noexcept;
  // Gives the site the function's full name, before the site is first entered.
  void (*name_function)(Recording*, FunctionSite*) noexcept;
  // These add to a count of the calling thread's innermost open region.
  void (*add_site_count)(Recording*, ThreadState*, Site*, double amount) noexcept;
  void (*add_label_count)(Recording*, ThreadState*, const Label*, double amount) noexcept;
};
struct Recording {
  const RecordingFunctions* functions;
};

struct MetricAmount {
  const KnownMetric* metric;
  std::int64_t amount;
};

// PendingCall says what the innermost region waits for. Only a report turns it into text.
struct PendingCall {
  std::int64_t values[4];
  void (*describe)(const std::int64_t* values, TextSink text) noexcept;
};

// MpiProgress is what the watchdog learns from the MPI wrappers at each of its checks.
struct MpiProgress {
  std::uint64_t steps;     // rises when a call begins or ends, but not for a failed poll or I/O
  std::int64_t polled_ns;  // how long a thread has done next to nothing but poll, or -1
  long spinning_thread;    // Linux's id of a thread that polls without sleeping, or 0
  bool only_does_io;       // for a while, all calls have been on files or by an I/O library
};

// A WrapperFrame has the registers of an MPI wrapper, above which a thread's stack stands still.
struct WrapperFrame {
  std::uint64_t pc;
  std::uint64_t sp;  // 0 if the thread is in no wrapper
  std::uint64_t frame_pointer;
  std::uint64_t mark;  // differs once the thread has left the wrapper
};

// MpiCounts has the totals of all threads, and the last call of one.
struct MpiCounts {
  std::uint64_t calls;  // without the polls that complete nothing
  std::uint64_t collectives;
  const char* last_call;  // or null; valid for the life of the process
  bool is_pending;
};

// Only the watchdog's thread calls these, but for count(). They call no MPI, and wait for no
// thread.
struct MpiWatch {
  void (*check)(std::int64_t now_ns, std::int64_t stall_ns, MpiProgress*) noexcept;
  void (*describe)(TextSink pending_call) noexcept;
  void (*encode_activity)(TextSink bytes) noexcept;  // an MpiActivity, by profile/codec.hpp
  void (*add_to_save)(Report*) noexcept;
  void (*find_frame)(long thread, WrapperFrame*) noexcept;
  // Has a thread wait in its next poll for as long as that is wanted. Returns whether it polls.
  bool (*hold_next_poll)(long thread, bool is_wanted) noexcept;
  void (*count)(long thread, MpiCounts*) noexcept;
};

// The wrappers keep these for mpi.nan. They only rise, and are accessed with relaxed order.
struct NanChecks {
  std::uint64_t unchecked;  // transfers
  bool has_begun;
  bool has_sent_unchecked;
  bool has_summed_infinity;
};

// The preload library's pthread_create calls these, so that profile.samples reaches every thread.
struct ThreadHooks {
  bool (*is_sampling)() noexcept;
  void (*on_thread_start)() noexcept;
};

// ChannelOptions tells a source what the running channels, or the channel of one report, ask for.
struct ChannelOptions {
  // Returns whether `word` names one of the channels, a flag that is on in one, or another option
  // that is given for one.
  bool has(const char* word) const noexcept { return find(context, word); }

  const void* context;
  bool (*find)(const void* context, const char* word) noexcept;
};

// A source is an optional part that brings regions or settings from elsewhere, such as the MPI
// wrappers. It is a constant whose name its feature has registered. Its functions may be
// null. They run under the runtime's lock, perhaps during start-up, and must not annotate.
struct Source {
  std::uint32_t version;
  // The runtime calls this after each start and stop of a manager.
  void (*apply_options)(const ChannelOptions*) noexcept;
  void (*add_to_report)(Report*, const ChannelOptions*) noexcept;
  // This writes why a word of another tool's configuration is left out, if the source knows it.
  void (*explain_word)(Text word, TextSink reason) noexcept;
};

// RootRegion holds the totals of a region that a source has timed outside any call tree.
struct RootRegion {
  Text name;
  unsigned char kind;
  bool is_open;
  std::uint64_t calls;
  std::int64_t busy_ns;  // while any of its calls was open
  std::int64_t shortest_ns;
  std::int64_t longest_ns;
  double sum_ns;
};

// Its texts are valid for the life of the process.
struct ProcessInfo {
  int rank;
  int world_size;
  bool is_forked_child;
  bool has_recorded;
  std::size_t max_paths;
  std::size_t max_name;
  Text start_folder;
  Text host;
  Text job;
  const char* config_variable;
};

// Its texts are valid until the manager is described again.
struct ManagerInfo {
  bool merges_ranks;  // some channel writes one output for all ranks
  std::int64_t flush_timeout_ns;
  Text output_folder;
  Text comm_option;  // the manager's own comm=, or else the environment's
  Text environment_comm_option;
};

// GroupSetup says which ranks flush together. They make a private copy of `comm`.
struct GroupSetup {
  Text caller;  // the function of the user's interface, for messages
  const MpiTable* mpi;
  CommHandle comm;
  bool has_fixed_address;  // lets the managers of `comm` be set up in any order
  bool ends_with_barrier;
  std::int64_t earlier_flushes;
};

// FlushTerms say how long a flush waits, and what it says of missing ranks. An empty text stands
// for the usual words.
struct FlushTerms {
  std::int64_t timeout_ns;
  const int* other_ranks;  // sorted world ranks that the report lacks, since they are not awaited
  std::size_t other_rank_count;
  Text name;     // as in "missed NAME"
  Text absence;  // follows the list of missing ranks
  Text advice;   // follows that on stderr
};

// A FlushRoute is the caller's own transport for one flush.
struct FlushRoute {
  const TransportTable* transport;
  CommHandle comm;
  std::int64_t last_flush;  // these two as in FlushHistory
  std::int64_t closed_flush;
  FlushTerms terms;
};

// No function throws, and each starts the runtime if it needs it. Those that return a pointer
// return null in a forked child, or if memory has run out.
struct RuntimeTable {
  // Sets `*gate` and returns the recording. Returns null while the runtime is being constructed.
  Recording* (*start_recording)(const unsigned** gate) noexcept;
  bool (*is_started)() noexcept;
  // Runs `work` as guarded() does, and does not start the runtime. False means out of memory.
  bool (*run_guarded)(bool (*work)(const void* context) noexcept, const void* context) noexcept;
  // Starts the runtime, unless all the channels of the environment sleep until they are needed.
  void (*start_unless_asleep)() noexcept;
  // Does now what the runtime does at exit, for a process that will end without exit handlers. It
  // does nothing while a bound report is still to be written in MPI_Finalize.
  void (*end_without_exit)(int status) noexcept;
  // The preload library asks this for each new thread. It does not start the runtime.
  bool (*wants_signal_stacks)() noexcept;
  // The preload library calls this once, and then the hooks for each new thread.
  const ThreadHooks* (*sample_all_threads)() noexcept;
  bool (*describe_process)(ProcessInfo*) noexcept;
  void (*set_metadata)(Text key, Text value) noexcept;
  void (*note_problem)(const char* kind, Text message) noexcept;
  // Prints on the reporting rank. Other ranks keep the message, in case no rank prints it.
  void (*warn_once)(Text message, bool is_reporting_rank) noexcept;

  // These are for sources.
  const KnownMetric* (*define_metric)(const MetricInfo*) noexcept;
  void (*add_to_metrics)(ThreadState*, const MetricAmount*, std::size_t count) noexcept;
  void (*set_pending_call)(ThreadState*, const PendingCall*) noexcept;
  // Makes the process count as having recorded something, so that it writes its reports.
  void (*mark_as_recorded)(ThreadState*) noexcept;
  void (*report_problem)(Report*, const char* kind, std::uint64_t count, Text message) noexcept;
  void (*report_metadata)(Report*, Text key, Text value) noexcept;
  void (*report_metric)(Report*, const MetricInfo*, std::int64_t value) noexcept;
  void (*report_usage)(Report*, Text key, std::int64_t ticks) noexcept;
  // `number` tells the rank's program from others of the launch that have the same name.
  void (*report_program)(Report*, int number) noexcept;
  void (*report_region)(Report*, const RootRegion*) noexcept;
  void (*report_network)(Report*, Text transport, Text fabric, bool has_local_tcp,
                         std::int64_t tcp_bytes) noexcept;
  // These count a part's own tables against max_memory, and do not start the runtime. `what` is a
  // Dropped, which reports name if the memory is refused.
  bool (*take_memory)(std::size_t bytes, unsigned what) noexcept;
  void (*give_back_memory)(std::size_t bytes) noexcept;

  // These read configuration strings.
  void (*check_config)(Text config, TextSink mistakes) noexcept;
  bool (*knows_word)(Text word) noexcept;
  void (*list_channels)(TextSink names) noexcept;
  void (*describe_channel)(Text name, bool with_options, TextSink text) noexcept;

  // These are for managers. The environment's and bound ones last for the life of the process.
  Manager* (*environment)() noexcept;
  Manager* (*new_manager)(Text name) noexcept;
  Manager* (*copy_manager)(Manager*) noexcept;  // The copy has new channels with equal settings.
  void (*delete_manager)(Manager*) noexcept;
  // Returns the first object that was offered to stand for a permanent manager.
  void* (*keep_wrapper)(Manager*, void* offered) noexcept;
  bool (*has_channels)(Manager*) noexcept;
  // Returns whether this rank prints the messages that all the manager's ranks would print alike.
  bool (*is_reporting_rank)(Manager*) noexcept;
  bool (*describe_manager)(Manager*, ManagerInfo*) noexcept;
  // Sets an option for channels that are added later. An empty `channel` stands for all.
  void (*set_default)(Manager*, Text channel, Text option, Text value, TextSink mistake) noexcept;
  // `origin` starts each message. `others` gets what is unsupported or cannot be written.
  void (*add_channels)(Manager*, Text config, Text origin, TextSink mistakes,
                       TextSink others) noexcept;
  void (*start)(Manager*) noexcept;
  void (*stop)(Manager*) noexcept;
  void (*flush)(Manager*) noexcept;
  // Writes as a rank that has no communicator does at exit. `advice` ends the message about that.
  void (*flush_unbound)(Manager*, Text advice) noexcept;
  void (*skip_final_flush)(Manager*) noexcept;
  // Writes the profile and then its stacks, encoded by profile/codec.hpp.
  void (*encode_profile)(Manager*, TextSink bytes) noexcept;

  // These are for MPI. The first three are collective.
  Manager* (*new_mpi_manager)(const MpiTable*, CommHandle, Text name) noexcept;
  Manager* (*bind_communicator)(const MpiTable*, CommHandle, Text name) noexcept;
  FlushGroup* (*open_group)(const GroupSetup*) noexcept;
  void (*close_group)(FlushGroup*) noexcept;
  // With a null group it uses the manager's own, and a manager without one reports alone.
  void (*flush_collectively)(Manager*, FlushGroup*) noexcept;
  // Flushes as flush_collectively does, but gives `reports` the reports that this rank would write.
  void (*flush_into)(Manager*, FlushGroup*, TextSink reports) noexcept;
  void (*flush_over)(Manager*, const FlushRoute*) noexcept;
  // Returns why this thread may not call MPI now, or else null after reading its rank from MPI.
  const char* (*check_mpi)(const MpiTable*) noexcept;
  void (*apply_comm_option)(const MpiTable*) noexcept;
  bool (*find_configured_comm)(CommHandle*) noexcept;  // the one that comm= has made

  // The rest are for the MPI wrappers.
  // Pauses or resumes the managers that have the option mpi.pcontrol.
  void (*set_paused)(bool paused) noexcept;
  // Has the watchdog save, if one is running, before MPI ends the job. A signal handler may call
  // it. `cause` follows the rank's name in a sentence.
  void (*save_before_death)(Text reason, Text cause) noexcept;
  // Gives the watchdog its view of MPI calls, and returns the option mpi.max_peers.
  std::uint32_t (*offer_mpi_watch)(const MpiWatch*) noexcept;
  // For mpi.sites, this returns the site to enter in place of a wrapper's own.
  Site* (*find_call_site)(Site* of_wrapper, const void* return_address) noexcept;
  // For mpi.nan. The second takes the rank's first NaN, as a NanEvent encoded by profile/codec.hpp.
  void (*offer_nan_checks)(const NanChecks*) noexcept;
  void (*note_nan)(Text event, Site* of_wrapper, const void* return_address) noexcept;
  // Wakes the watchdog, since the program is about to call MPI.
  void (*note_mpi_call)() noexcept;
  // Says that MPI_Init or MPI_Finalize has begun or returned. The phase is a HeartbeatPhase.
  void (*note_mpi_phase)(unsigned char phase) noexcept;
};

}  // namespace ranklap::detail
