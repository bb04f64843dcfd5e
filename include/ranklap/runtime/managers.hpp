// This is the runtime's side of a channel manager: the object behind the handle that
// ChannelManager, MpiChannelManager and Caliper's managers hold.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/runtime/mpi_state.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

struct Manager {
  // A Default is an option's value for channels that are added later. An empty `channel` means all.
  struct Default {
    std::string channel;
    const OptionInfo* option;
    std::string value;
  };

  std::shared_ptr<Reporter> reporter;
  bool is_reporting_rank;
  bool is_permanent = false;            // never deleted, as the environment's and bound ones
  std::shared_ptr<FlushGroup> group{};  // null if the manager reports alone
  std::vector<Default> defaults{};
  std::atomic<void*> wrapper{nullptr};
  std::vector<std::string> info_texts{};  // those of the last ManagerInfo

  Session& session() const { return *reporter->session; }
};

inline Manager* new_manager(Runtime& owner, std::string_view name) {
  const std::string label = valid_utf8(name);
  auto reporter = std::make_shared<Reporter>(
      owner.process.self, std::make_shared<Session>(owner.sessions, label), label);
  owner.register_manager(reporter);
  return new Manager{reporter, owner.is_first_rank()};
}

inline Manager* new_permanent_manager(Runtime& owner, std::shared_ptr<Reporter> reporter,
                                      bool is_reporting_rank) {
  const Lock lock{owner.sessions.mutex};
  return owner.permanent_managers.emplace_back(
      new Manager{std::move(reporter), is_reporting_rank, true});
}

inline Manager* environment_manager(Runtime& owner) {
  const Lock lock{owner.sessions.mutex};
  if (owner.environment_manager == nullptr)
    owner.environment_manager =
        new_permanent_manager(owner, owner.environment, owner.is_first_rank());
  return owner.environment_manager;
}

inline Manager* copy_manager(Runtime& owner, const Manager& original) {
  Config config;
  config.process = original.session().process_settings();
  for (const auto& channel : original.reporter->channels())
    config.channels.push_back({&channel->type, channel->settings});
  Manager* copy = new_manager(owner, "");
  copy->session().add(config);
  return copy;
}

// A manager that was started and never flushed writes this rank's own output.
inline void delete_manager(Runtime& owner, Manager* manager) {
  if (manager->is_permanent) return;
  const std::unique_ptr<Manager> deleted_on_return{manager};
  if (manager->group != nullptr) manager->group->comm.close_manager(manager->group->manager);
  owner.end_manager(manager->reporter, 0);
}

inline bool merges_ranks(const Manager& manager) {
  const ActiveChannels channels = manager.reporter->channels();
  return std::any_of(channels.begin(), channels.end(), [](const auto& channel) {
    return channel->has_output() && channel->aggregates();
  });
}

inline ManagerInfo describe_manager(const Runtime& owner, Manager& manager) {
  const Reporter& reporter = *manager.reporter;
  const Naming naming{reporter.self, reporter.name, 0, 0};
  manager.info_texts = {output_folder(owner.settings_with(reporter, option::outdir), naming),
                        owner.settings_with(reporter, option::comm)[option::comm],
                        owner.environment->session->process_settings()[option::comm]};
  return {merges_ranks(manager),
          owner.settings_with(reporter, option::flush_timeout)[option::flush_timeout],
          to_text(manager.info_texts[0]), to_text(manager.info_texts[1]),
          to_text(manager.info_texts[2])};
}

// Returns what is wrong with the default, or an empty text if it has been set.
inline std::string set_default(const Vocabulary& vocabulary, Manager& manager,
                               std::string_view channel, std::string_view key, std::string value) {
  const std::string name = lower_case(trimmed(key));
  if (std::string error; !vocabulary.convert_value(name, value, error)) return error;
  const OptionInfo* option = vocabulary.find_option(name);
  if (option != nullptr && option->type == ValueType::choice) value = lower_case(value);
  if (vocabulary.explain_unsupported != nullptr) {
    std::string reason =
        vocabulary.explain_unsupported(option == nullptr ? name : concat({name, "=", value}));
    if (!reason.empty()) return reason;
  }
  if (option == nullptr) {
    std::vector<std::string_view> valid;
    valid.reserve(vocabulary.options.size());
    for (const OptionInfo* known : vocabulary.options) valid.push_back(known->name);
    return concat(
        {"unknown option ", in_quotes(name), ".", did_you_mean(nearest_word(name, valid))});
  }
  if (!vocabulary.has(option->needs) && parse_flag(value) != false)
    return concat({name, " needs ", option->needs->advice});
  std::string error = value_error(*option, value);
  if (error.empty()) manager.defaults.push_back({lower_case(trimmed(channel)), option, value});
  return error;
}

// Fills in the options that the string left unset. A default for one channel takes precedence over
// a default for all channels.
inline void apply_defaults(const Manager& manager, Config& config) {
  for (ChannelSpec& spec : config.channels) {
    for (const std::string_view channel : {spec.channel->name, std::string_view{}}) {
      for (const Manager::Default& given : manager.defaults) {
        if (given.channel != channel || !spec.channel->has(*given.option)) continue;
        spec.settings.set_if_new(*given.option, given.value);
        if (given.option->group == "process") config.process.set_if_new(*given.option, given.value);
      }
    }
  }
}

inline void add_channels(Runtime& owner, Manager& manager, std::string_view text,
                         std::string_view origin, TextSink mistakes, TextSink others) {
  Config config = parse_config(text, owner.vocabulary);
  apply_defaults(manager, config);
  const std::vector<std::string> messages =
      owner.configure(*manager.reporter, config, origin, manager.is_reporting_rank);
  for (std::size_t i = 0; i < messages.size(); ++i)
    write_to(i < config.errors.size() ? mistakes : others, messages[i]);
}

inline Manager* new_mpi_manager(Runtime& owner, MpiState& state, CommHandle comm,
                                std::string_view name) {
  Manager* manager = new_manager(owner, name);
  if (PrivateComm* own = state.join(comm, "the constructor of MpiChannelManager")) {
    manager->group = std::make_shared<FlushGroup>(*own);
    manager->is_reporting_rank = own->rank() == 0;
  }
  return manager;
}

inline Manager* bind_communicator(Runtime& owner, MpiState& state, CommHandle comm,
                                  std::string_view name) {
  if (void* known =
          state.why_mpi_is_unusable() == nullptr ? state.mpi.bound_manager(comm) : nullptr)
    return static_cast<Manager*>(known);
  const std::string label = valid_utf8(name);
  PrivateComm* own = state.join(comm, "bind_communicator");
  if (own == nullptr) {
    if (!label.empty()) owner.environment->name = label;
    return new_permanent_manager(owner, owner.environment, owner.is_first_rank());
  }
  const Binding binding = state.bind(*own, label, false);
  Manager* manager = new_permanent_manager(owner, binding.reporter, own->rank() == 0);
  manager->group = binding.group;
  state.mpi.set_bound_manager(comm, manager);
  return manager;
}

inline FlushGroup* open_group(const GroupSetup& setup) {
  // Set-up numbers managers upwards from 0, so this number is free on every communicator.
  constexpr std::int32_t fixed_number = INT32_MAX - 1;
  PrivateComm* comm = MpiState::get(*setup.mpi).join(setup.comm, to_view(setup.caller));
  if (comm == nullptr) return nullptr;
  if (setup.ends_with_barrier) setup.mpi->barrier(comm->handle());
  auto* group =
      new FlushGroup{*comm, setup.has_fixed_address ? fixed_number : comm->open_manager()};
  group->history.last = setup.earlier_flushes;
  return group;
}

inline void flush_collectively(Manager& manager, FlushGroup* given) {
  const MemoryReserve::InUse reserve;
  Reporter& reporter = *manager.reporter;
  FlushGroup* group = given != nullptr ? given : manager.group.get();
  const bool merges = merges_ranks(manager);
  // Even if this rank's MpiChannelManager has no channels, a rank that has some waits for it.
  const bool may_be_awaited =
      given == nullptr && !manager.is_permanent && manager.session().channels().empty();
  if (group == nullptr || (!merges && !may_be_awaited)) return reporter.flush_own();
  if (const char* why = MpiState::existing()->why_mpi_is_unusable()) {
    if (merges)
      warn(reporter.self, concat({"collective_flush: ", why, ", so this rank reports alone."}));
    return reporter.flush_own();
  }
  CollectiveFlush{reporter, *group}.run(Reduction::Mode::by_deadline);
}

inline void flush_over(Manager& manager, const FlushRoute& route) {
  const MemoryReserve::InUse reserve;
  PrivateComm comm{*route.transport, route.comm, ClockSync{}};
  FlushGroup group{comm};
  group.history.last = route.last_flush;
  group.history.closed = route.closed_flush;
  CollectiveFlush{*manager.reporter, group, route.terms}.run(Reduction::Mode::by_deadline);
}

}  // namespace ranklap::detail
