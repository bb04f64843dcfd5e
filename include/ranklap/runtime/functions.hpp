// Fills the table of base/runtime_table.hpp, whose comments say what each function does.
#pragma once

#include <string>

#include <ranklap/runtime/comm_option.hpp>
#include <ranklap/runtime/hot_functions.hpp>
#include <ranklap/runtime/managers.hpp>

namespace ranklap::detail {

inline Recording* start_recording(const unsigned** gate) noexcept {
  Runtime* owner = nullptr;
  if (!guarded([&] { owner = start_runtime(); })) *gate = &gate_off;
  if (owner == nullptr) return nullptr;
  *gate = &owner->process.recorder.control.gate();
  return &owner->process.recorder;
}

inline bool fill_process_info(ProcessInfo* info) noexcept {
  Runtime* owner = nullptr;
  guarded([&] { owner = start_runtime(); });
  if (owner == nullptr) return false;
  const Identity& self = owner->process.self;
  const Recorder& recorder = owner->process.recorder;
  *info = {self.rank(),
           self.world_size(),
           self.is_forked_child(),
           recorder.lanes() != nullptr,
           recorder.limits.paths,
           recorder.limits.name,
           to_text(self.folder),
           to_text(self.host),
           to_text(self.launch.job),
           owner->config_variable};
  return true;
}

constexpr void add_process_functions(RuntimeTable& table) {
  table.start_recording = start_recording;
  table.is_started = []() noexcept { return the_runtime != nullptr; };
  table.run_guarded = [](bool (*work)(const void*) noexcept, const void* context) noexcept {
    const bool finished = call_guarded(work, context);
    if (!finished) warn_out_of_memory();
    return finished;
  };
  table.start_unless_asleep = []() noexcept {
    guarded([] {
      if (has_work_from_the_start()) start_runtime();
    });
  };
  table.end_without_exit = [](int status) noexcept {
    if (Runtime* const owner = the_runtime) end_without_exit(*owner, status);
  };
  table.wants_signal_stacks = []() noexcept {
    const Runtime* const owner = the_runtime;
    return owner != nullptr && owner->process.wants_signal_stacks;
  };
  table.describe_process = fill_process_info;
  table.set_metadata = [](Text key, Text value) noexcept {
    with_runtime([&](Runtime& owner) {
      owner.process.set_metadata(users_metadata_key(to_view(key)), to_view(value),
                                 Priority::normal);
    });
  };
  table.note_problem = [](const char* kind, Text message) noexcept {
    with_runtime([&](Runtime& owner) { owner.process.note_problem(kind, to_view(message)); });
  };
  table.warn_once = [](Text message, bool is_reporting_rank) noexcept {
    with_runtime(
        [&](Runtime& owner) { owner.warn_once(std::string{to_view(message)}, is_reporting_rank); });
  };
}

constexpr void add_memory_functions(RuntimeTable& table) {
  table.take_memory = [](std::size_t bytes, unsigned what) noexcept {
    if (memory_budget.take(bytes, what == 0 ? Priority::low : Priority::normal)) return true;
    if (what == 0 || what >= dropped_kinds) return false;
    if (const Recorder* recorder = own_recorder()) {
      recorder->note_dropped(static_cast<Dropped>(what));
    } else {
      memory_budget.count_dropped(static_cast<Dropped>(what));
    }
    return false;
  };
  table.give_back_memory = [](std::size_t bytes) noexcept { memory_budget.give_back(bytes); };
}

constexpr void add_source_functions(RuntimeTable& table) {
  table.define_metric = [](const MetricInfo* info) noexcept {
    const KnownMetric* metric = nullptr;
    if (info->read != nullptr) pin_module_of(reinterpret_cast<const void*>(info->read));
    guarded([&] { metric = &known_metrics.define(*info); });
    return metric;
  };
  table.add_to_metrics = add_to_metrics;
  table.set_pending_call = set_pending_call;
  table.mark_as_recorded = mark_as_recorded;
  table.report_problem = [](Report* report, const char* kind, std::uint64_t count,
                            Text message) noexcept {
    guarded([&] {
      add_problem(report->profile.problems,
                  {kind, count, valid_utf8(to_view(message)), report->rank()});
    });
  };
  table.report_metadata = [](Report* report, Text key, Text value) noexcept {
    guarded(
        [&] { report->profile.metadata[valid_utf8(to_view(key))] = valid_utf8(to_view(value)); });
  };
  table.report_metric = [](Report* report, const MetricInfo* info, std::int64_t value) noexcept {
    guarded([&] {
      report->profile.measures[valid_utf8(info->name)] =
          rank_measure(info->unit, value, report->rank(), info->rule);
    });
  };
  table.report_network = [](Report* report, Text transport, Text fabric, bool has_local_tcp,
                            std::int64_t tcp_bytes) noexcept {
    guarded([&] {
      report->profile.network.push_back({std::string{to_view(transport)},
                                         std::string{to_view(fabric)},
                                         has_local_tcp,
                                         tcp_bytes,
                                         {report->rank()}});
    });
  };
  table.report_usage = [](Report* report, Text key, std::int64_t ticks) noexcept {
    with_runtime([&](Runtime& owner) {
      const double ns = static_cast<double>(ticks) * owner.process.recorder.clock.ns_per_tick();
      report->profile.rank_usage[valid_utf8(to_view(key))] =
          measure_of("ns", rounded(ns), report->rank(), Rule::sum);
    });
  };
  table.report_program = [](Report* report, int number) noexcept {
    with_runtime([&](Runtime& owner) {
      report->profile.programs[valid_utf8(concat({number, ":", owner.process.self.program}))] = {
          report->rank()};
    });
  };
  table.report_region = [](Report* report, const RootRegion* region) noexcept {
    guarded([&] { report->add_if_memory_allows(*region); });
  };
}

constexpr void add_config_functions(RuntimeTable& table) {
  table.check_config = [](Text config, TextSink mistakes) noexcept {
    with_runtime([&](Runtime& owner) {
      for (const std::string& error : parse_config(to_view(config), owner.vocabulary).errors)
        write_to(mistakes, error);
    });
  };
  table.knows_word = [](Text word) noexcept {
    bool is_known = false;
    guarded([&] {  // The runtime must not start yet, since the program may go on to configure it.
      const Vocabulary all = linked_features().full_vocabulary();
      is_known =
          all.find_option(to_view(word)) != nullptr || all.find_channel(to_view(word)) != nullptr;
    });
    return is_known;
  };
  table.list_channels = [](TextSink names) noexcept {
    with_runtime([&](Runtime& owner) {
      for (const ChannelType& type : linked_features().channels) {
        if (owner.vocabulary.has(type.needs)) write_to(names, type.name);
      }
    });
  };
  table.describe_channel = [](Text name, bool with_options, TextSink sink) noexcept {
    const ChannelType* type = linked_features().find_channel(to_view(name));
    if (type == nullptr) return;
    if (!with_options) return write_to(sink, type->summary);
    with_runtime([&](Runtime& owner) {
      std::string text = concat({type->name, "\n ", type->summary, "\n Options:\n"});
      for (const OptionInfo* option : owner.vocabulary.options) {
        if (type->has(*option) && owner.vocabulary.has(option->needs))
          append_help_entry(text, option->name, option->help);
      }
      text.pop_back();
      write_to(sink, text);
    });
  };
}

constexpr void add_manager_functions(RuntimeTable& table) {
  table.environment = []() noexcept { return with_runtime(environment_manager); };
  table.new_manager = [](Text name) noexcept {
    return with_runtime([&](Runtime& owner) { return new_manager(owner, to_view(name)); });
  };
  table.copy_manager = [](Manager* manager) noexcept {
    return with_runtime([&](Runtime& owner) { return copy_manager(owner, *manager); });
  };
  table.delete_manager = [](Manager* manager) noexcept {
    with_runtime([&](Runtime& owner) { delete_manager(owner, manager); });
  };
  table.keep_wrapper = [](Manager* manager, void* offered) noexcept {
    void* first = nullptr;
    return manager->wrapper.compare_exchange_strong(first, offered) ? offered : first;
  };
  table.has_channels = [](Manager* manager) noexcept {
    return with_runtime([&](Runtime&) { return !manager->session().channels().empty(); });
  };
  table.is_reporting_rank = [](Manager* manager) noexcept { return manager->is_reporting_rank; };
  table.describe_manager = [](Manager* manager, ManagerInfo* info) noexcept {
    return with_runtime([&](Runtime& owner) {
      *info = describe_manager(owner, *manager);
      return true;
    });
  };
  table.set_default = [](Manager* manager, Text channel, Text option, Text value,
                         TextSink mistake) noexcept {
    with_runtime([&](Runtime& owner) {
      write_to(mistake, set_default(owner.vocabulary, *manager, to_view(channel), to_view(option),
                                    std::string{to_view(value)}));
    });
  };
  table.add_channels = [](Manager* manager, Text config, Text origin, TextSink mistakes,
                          TextSink others) noexcept {
    with_runtime([&](Runtime& owner) {
      add_channels(owner, *manager, to_view(config), to_view(origin), mistakes, others);
    });
  };
  table.start = [](Manager* manager) noexcept {
    with_runtime([&](Runtime&) { manager->session().start(); });
  };
  table.stop = [](Manager* manager) noexcept {
    with_runtime([&](Runtime&) { manager->session().stop(); });
  };
  table.flush = [](Manager* manager) noexcept {
    with_runtime([&](Runtime&) { manager->reporter->flush_own(); });
  };
  table.flush_unbound = [](Manager* manager, Text advice) noexcept {
    with_runtime([&](Runtime&) { manager->reporter->flush_unbound(to_view(advice), false); });
  };
  table.skip_final_flush = [](Manager* manager) noexcept { manager->reporter->flushed = true; };
  table.encode_profile = [](Manager* manager, TextSink bytes) noexcept {
    with_runtime([&](Runtime&) {
      const MemoryReserve::InUse reserve;
      Profile profile = manager->reporter->profile(manager->session().recording(), nullptr);
      const auto encoded = [](const Profile& kept) { return encode(kept, kept.stacks); };
      write_to(bytes, report_text(profile, profile.ranks.front(), encoded));
    });
  };
}

constexpr void add_mpi_functions(RuntimeTable& table) {
  table.new_mpi_manager = [](const MpiTable* mpi, CommHandle comm, Text name) noexcept {
    return with_runtime([&](Runtime& owner) {
      return new_mpi_manager(owner, MpiState::get(*mpi), comm, to_view(name));
    });
  };
  table.bind_communicator = [](const MpiTable* mpi, CommHandle comm, Text name) noexcept {
    return with_runtime([&](Runtime& owner) {
      return bind_communicator(owner, MpiState::get(*mpi), comm, to_view(name));
    });
  };
  table.open_group = [](const GroupSetup* setup) noexcept {
    return with_runtime([&](Runtime&) { return open_group(*setup); });
  };
  table.close_group = [](FlushGroup* group) noexcept {
    with_runtime([&](Runtime&) {
      group->comm.close_manager(group->manager);
      delete group;
    });
  };
  table.flush_collectively = [](Manager* manager, FlushGroup* group) noexcept {
    with_runtime([&](Runtime&) { flush_collectively(*manager, group); });
  };
  table.flush_over = [](Manager* manager, const FlushRoute* route) noexcept {
    with_runtime([&](Runtime&) { flush_over(*manager, *route); });
  };
  table.flush_into = [](Manager* manager, FlushGroup* group, TextSink reports) noexcept {
    manager->reporter->report_sink = reports;
    with_runtime([&](Runtime&) { flush_collectively(*manager, group); });
    manager->reporter->report_sink.reset();
  };
  table.check_mpi = [](const MpiTable* mpi) noexcept {
    const char* why = "this is a forked child";
    with_runtime([&](Runtime&) {
      MpiState& state = MpiState::get(*mpi);
      why = state.why_mpi_is_unusable();
      if (why == nullptr) state.learn_identity();
    });
    return why;
  };
  table.apply_comm_option = [](const MpiTable* mpi) noexcept {
    with_runtime([&](Runtime& owner) {
      if (owner.process.records_without_regions())
        owner.process.recorder.recording_lane(ranklap_thread_state_v1);
      if (MpiState& state = MpiState::get(*mpi); state.why_mpi_is_unusable() == nullptr)
        apply_comm_option(state);
    });
  };
  table.find_configured_comm = [](CommHandle* found) noexcept {
    const MpiState* state = MpiState::existing();
    const PrivateComm* comm = state == nullptr ? nullptr : state->configured_comm();
    if (comm != nullptr) *found = comm->handle();
    return comm != nullptr;
  };
  table.set_paused = [](bool paused) noexcept {
    with_runtime([&](Runtime& owner) { set_paused(owner.sessions, paused); });
  };
  table.note_mpi_call = []() noexcept {
    with_runtime([](Runtime& owner) {
      MpiRun::find();
      owner.note_needed();
    });
  };
  table.find_call_site = find_call_site;
}

// Fills in all but the functions that belong to a feature.
constexpr RuntimeTable core_functions() {
  RuntimeTable table{};
  add_process_functions(table);
  add_memory_functions(table);
  add_source_functions(table);
  add_config_functions(table);
  add_manager_functions(table);
  add_mpi_functions(table);
  return table;
}

}  // namespace ranklap::detail
