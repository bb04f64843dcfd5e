// Caliper's managers and metadata, and the runtime behind them.
#include <ranklap/compat/caliper/cali-manager.h>
#include <ranklap/compat/caliper/cali.h>

#include <cstdlib>
#include <cstring>
#include <new>

#include "channels.hpp"
#include "foreign_words.hpp"

#ifdef CALIPER_HAVE_MPI
#include <ranklap/compat/caliper/MpiChannelManager.h>

#include "collective.hpp"
#endif

using namespace ranklap::detail;

namespace {

// The first call is during start-up, which is late enough for variables that main has set.
void name_unread_settings(Process& process, const Demand& /*demand*/) {
  static bool looked = false;  // guarded by the runtime's lock
  if (std::exchange(looked, true)) return;
  const std::string message = explain_unread_settings(process.self.folder);
  if (message.empty()) return;
  process.note_problem(problem::unsupported, message);
  if (process.self.rank() == 0) warn(message);
}

std::string_view text_or_empty(const char* text) { return text == nullptr ? "" : text; }

// Empty if memory has run out.
template <class Work>
auto result_of(const Work& work) noexcept {
  decltype(work()) result{};
  guarded([&] { result = work(); });
  return result;
}

std::string documentation_of(const ChannelInfo& channel) {
  std::string text = concat({channel.name, "\n ", channel.summary, "\n Options:\n"});
  for (const OptionInfo& option : option_table) {
    if (channel.has(option) && runtime().vocabulary.has(option.needs))
      append_help_entry(text, option.name, option.help);
  }
  text.pop_back();
  return text;
}

// One text for each channel that this program has.
template <class Describe>
std::vector<std::string> describe_channels(const Describe& describe) noexcept {
  return result_of([&] {
    std::vector<std::string> texts;
    for (const ChannelInfo* channel : runtime().vocabulary.channels) {
      if (runtime().vocabulary.has(channel->needs)) texts.emplace_back(describe(*channel));
    }
    return texts;
  });
}

}  // namespace

// Makes the runtime read CALI_CONFIG.
namespace ranklap::detail {
extern "C" const Extension ranklap_caliper_v1{name_unread_settings, nullptr, explain_caliper_word};
}

namespace cali {

ConfigManager::ConfigManager() noexcept
    : channels_(result_of([] { return std::make_shared<CaliperChannels>(); })) {}

ConfigManager::ConfigManager(const char* config) noexcept : ConfigManager() { add(config); }

bool ConfigManager::add(const char* config) noexcept {
  if (channels_ != nullptr) channels_->add_with_defaults(text_or_empty(config));
  return !error();
}

bool ConfigManager::add(const char* config, argmap_t& extra) noexcept {
  return result_of([&] {
    return add(without_extra_keys(text_or_empty(config), runtime().vocabulary, extra).c_str());
  });
}

bool ConfigManager::error() const noexcept {
  return channels_ != nullptr && channels_->has_errors();
}

std::string ConfigManager::error_msg() const noexcept {
  return result_of([&] { return error() ? channels_->read_errors() : ""; });
}

void ConfigManager::set_default_parameter(const char* key, const char* value) noexcept {
  set_default_parameter_for_config("", key, value);
}

void ConfigManager::set_default_parameter_for_config(const char* channel, const char* key,
                                                     const char* value) noexcept {
  if (channels_ == nullptr) return;
  guarded([&] {
    channels_->set_default(text_or_empty(channel), text_or_empty(key),
                           std::string{text_or_empty(value)});
  });
}

void ConfigManager::start() noexcept {
  if (channels_ == nullptr) return;
  channels_->say_unread_errors();
  channels_->start();
}

void ConfigManager::stop() noexcept {
  if (channels_ != nullptr) channels_->stop();
}

void ConfigManager::flush() noexcept {
  if (channels_ == nullptr) return;
#ifdef CALIPER_HAVE_MPI
  channels_->with_reporter([](Reporter& reporter) { WorldFlush::get().run(reporter); });
#else
  channels_->flush();
#endif
}

std::string ConfigManager::check_config_string(const char* config, bool allow_extra) noexcept {
  return result_of([&] {
    const Vocabulary& vocabulary = runtime().vocabulary;
    std::string text{text_or_empty(config)};
    if (argmap_t extra; allow_extra) text = without_extra_keys(text, vocabulary, extra);
    return joined_lines(parse_config(text, vocabulary).errors);
  });
}

std::string ConfigManager::get_description_for_spec(const char* channel) const noexcept {
  const ChannelType* type = find_channel_type(text_or_empty(channel));
  return result_of([&] { return std::string{type == nullptr ? "" : type->summary}; });
}

std::string ConfigManager::get_documentation_for_spec(const char* channel) const noexcept {
  const ChannelType* type = find_channel_type(text_or_empty(channel));
  return result_of([&] {
    return type == nullptr ? concat({text_or_empty(channel), "\n Not available"})
                           : documentation_of(*type);
  });
}

std::vector<std::string> ConfigManager::available_configs() noexcept {
  return describe_channels([](const ChannelInfo& channel) { return channel.name; });
}

std::vector<std::string> ConfigManager::get_config_docstrings() noexcept {
  return describe_channels(documentation_of);
}

#ifdef CALIPER_HAVE_MPI

struct MpiChannelManager::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (membership && !runtime().process.self.is_forked_child())
      membership->comm.close_manager(membership->manager);
  }

  bool is_member = true;
  std::optional<Membership> membership;  // none if it reports alone
  std::vector<std::shared_ptr<CaliperChannels>> sources;
};

MpiChannelManager::MpiChannelManager(MPI_Comm comm) noexcept {
  guarded([&] {
    if (runtime().process.self.is_forked_child()) return;
    state_ = std::make_shared<State>();
    state_->is_member = comm != MPI_COMM_NULL;
    if (!state_->is_member) return;
    if (PrivateComm* own = MpiState::get().join(comm, "the constructor of MpiChannelManager"))
      state_->membership.emplace(Membership{*own});
  });
}

void MpiChannelManager::add(const ConfigManager& source) noexcept {
  if (state_ == nullptr || source.channels_ == nullptr) return;
  // From now on it reports through this manager, and so on a rank outside it not at all.
  if (!state_->is_member)
    return source.channels_->with_reporter([](Reporter& reporter) { reporter.flushed = true; });
  source.channels_->say_unread_errors();
  guarded([&] { state_->sources.push_back(CaliperChannels::hand_over(source.channels_)); });
}

void MpiChannelManager::start() noexcept {
  if (state_ == nullptr) return;
  for (const auto& source : state_->sources) source->start();
}

void MpiChannelManager::stop() noexcept {
  if (state_ == nullptr) return;
  for (const auto& source : state_->sources) source->stop();
}

void MpiChannelManager::collective_flush() noexcept {
  if (state_ == nullptr) return;
  Membership* membership = state_->membership ? &*state_->membership : nullptr;
  for (const auto& source : state_->sources)
    source->with_reporter([&](Reporter& reporter) { flush_together(reporter, membership); });
}

#endif

}  // namespace cali

void cali_init() {
  guarded([] { runtime(); });
}

// Defined without MPI too, since caliper_mod always has it.
extern "C" [[gnu::visibility("default")]] void cali_mpi_init() { cali_init(); }

int cali_is_initialized() { return existing_runtime() != nullptr ? 1 : 0; }

void cali_set_global_double_byname(const char* attr_name, double val) {
  ranklap::metadata(attr_name, val);
}
void cali_set_global_int_byname(const char* attr_name, int val) {
  ranklap::metadata(attr_name, val);
}
void cali_set_global_string_byname(const char* attr_name, const char* val) {
  ranklap::metadata(attr_name, val);
}
void cali_set_global_uint_byname(const char* attr_name, uint64_t val) {
  ranklap::metadata(attr_name, val);
}

namespace {

// Null before cali_ConfigManager_new and after cali_ConfigManager_delete.
cali::ConfigManager* object_of(cali_ConfigManager* manager) {
  return manager == nullptr ? nullptr : static_cast<cali::ConfigManager*>(manager->addr);
}

}  // namespace

cali_ConfigManager* cali_ConfigManager_new(cali_ConfigManager* manager) {
  if (manager != nullptr) *manager = {new (std::nothrow) cali::ConfigManager, 0};
  return manager;
}

void cali_ConfigManager_delete(cali_ConfigManager* manager) {
  delete object_of(manager);
  if (manager != nullptr) manager->addr = nullptr;
}

void cali_ConfigManager_set_default_parameter(cali_ConfigManager* manager, const char* key,
                                              const char* value) {
  if (auto* object = object_of(manager)) object->set_default_parameter(key, value);
}

void cali_ConfigManager_set_default_parameter_for_config(cali_ConfigManager* manager,
                                                         const char* channel, const char* key,
                                                         const char* value) {
  if (auto* object = object_of(manager))
    object->set_default_parameter_for_config(channel, key, value);
}

void cali_ConfigManager_add(cali_ConfigManager* manager, const char* config) {
  if (auto* object = object_of(manager)) object->add(config);
}

bool cali_ConfigManager_error(cali_ConfigManager* manager) {
  return object_of(manager) != nullptr && object_of(manager)->error();
}

void cali_ConfigManager_error_msg_bufferify(cali_ConfigManager* manager, cali_SHROUD_array* text) {
  const std::string message = object_of(manager) == nullptr ? "" : object_of(manager)->error_msg();
  char* copy = ::strdup(message.c_str());
  text->cxx = {copy, 0};
  text->addr.ccharp = copy == nullptr ? "" : copy;
  text->elem_len = std::strlen(text->addr.ccharp);
}

void cali_ConfigManager_start(cali_ConfigManager* manager) {
  if (auto* object = object_of(manager)) object->start();
}

void cali_ConfigManager_stop(cali_ConfigManager* manager) {
  if (auto* object = object_of(manager)) object->stop();
}

void cali_ConfigManager_flush(cali_ConfigManager* manager) {
  if (auto* object = object_of(manager)) object->flush();
}

void cali_SHROUD_memory_destructor(cali_SHROUD_capsule_data* memory) {
  if (memory != nullptr) std::free(std::exchange(memory->addr, nullptr));
}
