// Implements Caliper's managers and metadata.
#include <ranklap/compat/caliper/cali-manager.h>
#include <ranklap/compat/caliper/cali.h>
#include <ranklap/runtime/client/process.hpp>

#include <cstdlib>
#include <cstring>
#include <new>

#include <ranklap/ranklap.hpp>
#include <ranklap/sources/linkage.hpp>

#include "adiak.hpp"
#include "channels.hpp"
#include "ignored_calls.hpp"
#include "unsupported_config.hpp"
#include "waiting_counts.hpp"

#ifdef CALIPER_HAVE_MPI
#include <ranklap/compat/caliper/MpiChannelManager.h>

#include "world_flush.hpp"
#endif

using namespace ranklap::detail;

namespace {

// Warns once of Caliper settings that ranklap ignores. The runtime first calls this when it starts,
// which is late enough to see variables that main has set.
void warn_of_unread_settings() noexcept {
  static bool has_checked = false;  // guarded by the runtime's lock
  const std::optional<ProcessInfo> process = client::process_info();
  if (!process || std::exchange(has_checked, true)) return;
  guarded([&] {
    const std::string message = explain_unread_settings(to_view(process->start_folder));
    if (!message.empty()) client::announce_problem(problem::unsupported, message);
  });
}

void apply_options(const ChannelOptions* /*options*/) noexcept {
  warn_of_unread_settings();
  guarded([] { IgnoredCalls::get().print_those_due(); });
}

void add_to_report(Report* report, const ChannelOptions* /*options*/) noexcept {
  guarded([&] { IgnoredCalls::get().add_to(report); });
  waiting_counts.add_to(report);
}

void explain_word(Text word, TextSink reason) noexcept {
  guarded([&] { write_to(reason, explain_caliper_word(to_view(word))); });
}

std::string_view text_or_empty(const char* text) { return text == nullptr ? "" : text; }

void flush_on_world(cali::detail::Channels* channels) noexcept {
  if (channels == nullptr) return;
  if (!channels->empty()) adiak::import_values();
#ifdef CALIPER_HAVE_MPI
  guarded([&] { WorldFlush::get().run(*channels); });
#else
  channels->flush();
#endif
}

[[gnu::constructor]] void follow_adiak() noexcept { adiak::import_values(); }

// Returns an empty text if there is no such channel.
std::string describe_channel(std::string_view name, bool with_options) noexcept {
  std::string text;
  client::call(&RuntimeTable::describe_channel, to_text(name), with_options, sink_into(text));
  return text;
}

}  // namespace

// This source makes the runtime read CALI_CONFIG.
namespace ranklap::detail {
RANKLAP_DETAIL_SOURCE(ranklap_caliper_source_v1, ::apply_options, ::add_to_report, ::explain_word)
RANKLAP_DETAIL_LINK_ANCHOR(ranklap_caliper_v1)
}  // namespace ranklap::detail

namespace cali {

ChannelController::ChannelController(std::shared_ptr<detail::Channels> channels) noexcept
    : channels_(std::move(channels)) {}

ChannelController::~ChannelController() = default;

void ChannelController::start() noexcept {
  if (channels_ != nullptr) channels_->set_active(true);
}

void ChannelController::stop() noexcept {
  if (channels_ != nullptr) channels_->set_active(false);
}

bool ChannelController::is_active() const noexcept {
  return channels_ != nullptr && channels_->is_active();
}

void ChannelController::flush() { flush_on_world(channels_.get()); }

ConfigManager::ConfigManager() noexcept
    : channels_(result_of([] { return std::make_shared<detail::Channels>(); })) {}

ConfigManager::ConfigManager(const char* config) noexcept : ConfigManager() { add(config); }

bool ConfigManager::add(const char* config) noexcept {
  if (channels_ != nullptr) channels_->add_with_defaults(text_or_empty(config));
  return !error();
}

bool ConfigManager::add(const char* config, argmap_t& extra) noexcept {
  return result_of([&] { return add(without_extra_keys(text_or_empty(config), extra).c_str()); });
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
    channels_->set_default(text_or_empty(channel), text_or_empty(key), text_or_empty(value));
  });
}

void ConfigManager::add_config_spec(const char* json) noexcept {
  guarded([&] { AddedSpecs::get().add(text_or_empty(json)); });
}

void ConfigManager::load(const char* filename) noexcept {
  guarded([&] {
    IgnoredCalls::get().add(
        concat({"ConfigManager::load(", in_quotes(text_or_empty(filename)), ")"}),
        "ranklap reads only configuration strings.", IgnoredCalls::Print::now);
  });
}

ConfigManager::ChannelList ConfigManager::get_all_channels() const noexcept {
  return result_of([&] {
    return ChannelList{std::make_shared<ChannelController>(ChannelController{channels_})};
  });
}

void ConfigManager::start() noexcept { ChannelController{channels_}.start(); }
void ConfigManager::stop() noexcept { ChannelController{channels_}.stop(); }
void ConfigManager::flush() noexcept { flush_on_world(channels_.get()); }

std::string ConfigManager::check_config_string(const char* config, bool allow_extra) noexcept {
  return result_of([&] {
    std::string text{text_or_empty(config)};
    if (argmap_t extra; allow_extra) text = without_extra_keys(text, extra);
    std::vector<std::string> mistakes;
    client::call(&RuntimeTable::check_config, to_text(text), sink_into(mistakes));
    return joined_lines(mistakes);
  });
}

std::string ConfigManager::get_description_for_spec(const char* channel) const noexcept {
  return describe_channel(text_or_empty(channel), false);
}

std::string ConfigManager::get_documentation_for_spec(const char* channel) const noexcept {
  std::string text = describe_channel(text_or_empty(channel), true);
  if (text.empty()) guarded([&] { text = concat({text_or_empty(channel), "\n Not available"}); });
  return text;
}

std::vector<std::string> ConfigManager::available_configs() noexcept {
  std::vector<std::string> names;
  client::call(&RuntimeTable::list_channels, sink_into(names));
  return names;
}

std::vector<std::string> ConfigManager::get_config_docstrings() noexcept {
  std::vector<std::string> texts = available_configs();
  for (std::string& text : texts) text = describe_channel(text, true);
  return texts;
}

#ifdef CALIPER_HAVE_MPI

struct MpiChannelManager::State {
  bool is_member = true;
  GroupPointer group;  // null if the manager reports alone
  std::vector<std::shared_ptr<detail::Channels>> sources;
};

MpiChannelManager::MpiChannelManager(detail::Communicator comm) noexcept {
  guarded([&] {
    state_ = std::make_shared<State>();
    state_->is_member = !comm.is_null;
    if (state_->is_member)
      state_->group = join_group(comm.handle, "the constructor of MpiChannelManager");
  });
}

void MpiChannelManager::add(const ConfigManager& source) noexcept {
  add_channels(source.channels_);
}

void MpiChannelManager::add(const std::shared_ptr<ChannelController>& source) noexcept {
  if (source != nullptr) add_channels(source->channels_);
}

void MpiChannelManager::add_channels(const std::shared_ptr<detail::Channels>& source) noexcept {
  if (state_ == nullptr || source == nullptr) return;
  // The source now reports only through this manager, so a rank outside the communicator writes
  // nothing.
  if (!state_->is_member) return source->call(&RuntimeTable::skip_final_flush);
  source->print_unread_errors();
  guarded([&] { state_->sources.push_back(detail::Channels::hand_over(source)); });
}

void MpiChannelManager::start() noexcept {
  if (state_ == nullptr) return;
  for (const auto& source : state_->sources) source->set_active(true);
}

void MpiChannelManager::stop() noexcept {
  if (state_ == nullptr) return;
  for (const auto& source : state_->sources) source->set_active(false);
}

void MpiChannelManager::collective_flush() noexcept {
  if (state_ == nullptr) return;
  adiak::import_values();
  for (const auto& source : state_->sources)
    source->call(&RuntimeTable::flush_collectively, state_->group.get());
}

#endif

}  // namespace cali

void cali_init() { recording(); }

// It is defined without MPI too, since caliper_mod always refers to it.
extern "C" [[gnu::visibility("default")]] void cali_mpi_init() { cali_init(); }

int cali_is_initialized() { return client::call(&RuntimeTable::is_started) ? 1 : 0; }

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

// Returns the C++ manager, or null before cali_ConfigManager_new and after its deletion.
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

void cali_ConfigManager_add_config_spec(cali_ConfigManager* manager, const char* json) {
  if (auto* object = object_of(manager)) object->add_config_spec(json);
}

void cali_ConfigManager_add_option_spec(cali_ConfigManager* manager, const char* json) {
  cali_ConfigManager_add_config_spec(manager, json);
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
