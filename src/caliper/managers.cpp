// Implements Caliper's managers and metadata.
#include <ranklap/compat/caliper/cali-manager.h>
#include <ranklap/compat/caliper/cali.h>
#include <ranklap/runtime/client/process.hpp>

#include <cstdlib>
#include <cstring>
#include <new>

#include <ranklap/sources/linkage.hpp>

#include "channels.hpp"
#include "unsupported_config.hpp"

#ifdef CALIPER_HAVE_MPI
#include <ranklap/compat/caliper/MpiChannelManager.h>

#include "world_flush.hpp"
#endif

using namespace ranklap::detail;

namespace {

// Warns once of Caliper settings that ranklap ignores. The runtime first calls this when it starts,
// which is late enough to see variables that main has set.
void warn_of_unread_settings(const Demand* /*demand*/) noexcept {
  static bool has_checked = false;  // The runtime's lock guards it.
  const std::optional<ProcessInfo> process = client::process_info();
  if (!process || std::exchange(has_checked, true)) return;
  guarded([&] {
    const std::string message = explain_unread_settings(to_view(process->start_folder));
    if (!message.empty()) client::announce_problem(problem::unsupported, message);
  });
}

void explain_word(Text word, TextSink reason) noexcept {
  guarded([&] { write_to(reason, explain_caliper_word(to_view(word))); });
}

std::string_view text_or_empty(const char* text) { return text == nullptr ? "" : text; }

// Returns work(), or an empty result if memory has run out.
template <class Work>
auto result_of(const Work& work) noexcept {
  decltype(work()) result{};
  guarded([&] { result = work(); });
  return result;
}

// Returns an empty text if there is no such channel.
std::string describe_channel(std::string_view name, bool with_options) noexcept {
  std::string text;
  client::call(&RuntimeTable::describe_channel, to_text(name), with_options, sink_into(text));
  return text;
}

}  // namespace

// This source makes the runtime read CALI_CONFIG.
namespace ranklap::detail {
RANKLAP_DETAIL_SOURCE(ranklap_caliper_source_v1, warn_of_unread_settings, nullptr, explain_word)
RANKLAP_DETAIL_LINK_ANCHOR(ranklap_caliper_v1)
}  // namespace ranklap::detail

namespace cali {

ConfigManager::ConfigManager() noexcept
    : channels_(result_of([] { return std::make_shared<CaliperChannels>(); })) {}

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

void ConfigManager::start() noexcept {
  if (channels_ == nullptr) return;
  channels_->print_unread_errors();
  channels_->start();
}

void ConfigManager::stop() noexcept {
  if (channels_ != nullptr) channels_->stop();
}

void ConfigManager::flush() noexcept {
  if (channels_ == nullptr) return;
#ifdef CALIPER_HAVE_MPI
  guarded([&] { WorldFlush::get().run(*channels_); });
#else
  channels_->flush();
#endif
}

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
  GroupPointer group;  // It is null if the manager reports alone.
  std::vector<std::shared_ptr<CaliperChannels>> sources;
};

MpiChannelManager::MpiChannelManager(MPI_Comm comm) noexcept {
  guarded([&] {
    state_ = std::make_shared<State>();
    state_->is_member = comm != MPI_COMM_NULL;
    if (state_->is_member)
      state_->group =
          open_group(mpi_setup(mpi::handle_of(comm), "the constructor of MpiChannelManager"));
  });
}

void MpiChannelManager::add(const ConfigManager& source) noexcept {
  if (state_ == nullptr || source.channels_ == nullptr) return;
  // The source now reports only through this manager, so a rank outside the communicator writes
  // nothing.
  if (!state_->is_member) return source.channels_->call(&RuntimeTable::skip_final_flush);
  source.channels_->print_unread_errors();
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
