// Implements the calls with which a program configures and flushes Caliper without a manager.
#include <ranklap/compat/caliper/cali.h>
#include <ranklap/compat/caliper/cali_datatracker.h>
#include <ranklap/runtime/client/process.hpp>

#include <atomic>

#include "adiak.hpp"
#include "channels.hpp"
#include "ignored_calls.hpp"

using namespace ranklap::detail;

namespace {

using Print = IgnoredCalls::Print;

void ignore(std::string_view what, std::string_view advice, Print when = Print::once_recording) {
  guarded([&] { IgnoredCalls::get().add(what, advice, when); });
}

// Gives the environment's manager its channels, unless it has some already.
void configure_environment(const char* caller, const char* config, bool overrides) {
  static std::atomic<bool> is_configured{false};
  if (ranklap::environment().empty() && !is_configured.exchange(true)) {
    ranklap::environment().add(config);  // The result prints any mistakes.
  } else if (overrides) {
    ignore(concat({caller, "(\"CALI_CONFIG\")"}), "the channels have started already.");
  }
}

void apply_setting(const char* caller, const char* given_key, const char* value, bool overrides) {
  const std::string_view key = OptionalName{given_key}.text();
  if (starts_with(key, "CALI_LOG_") || OptionalName{value}.text().empty()) return;
  if (key == "CALI_CONFIG") return configure_environment(caller, value, overrides);
  const std::string call = concat({caller, "(", in_quotes(key), ")"});
  if (key == "CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE") {
    if (lower_case(trimmed(value)) == "process" && !has_process_scope.exchange(true))
      ranklap::environment().add("openmp.nest");
  } else if (key == "CALI_SERVICES_ENABLE" || key == "CALI_CONFIG_PROFILE") {
    ignore(call, "ranklap has no services. Try CALI_CONFIG=runtime-report.", Print::now);
  } else {
    ignore(call, "of Caliper's settings only CALI_CONFIG is read.");
  }
}

// Programs track allocations in their loops, so only the first call does any work.
void ignore_tracking() {
  static std::atomic<bool> is_noted{false};
  if (is_noted.load(std::memory_order_relaxed) || is_noted.exchange(true)) return;
  ignore("cali_datatracker_*", "ranklap does not follow allocations. Try profile.memory.");
}

}  // namespace

const char* cali_caliper_version() { return CALIPER_VERSION; }

void cali_config_preset(const char* key, const char* value) {
  guarded([&] { apply_setting("cali_config_preset", key, value, false); });
}

void cali_config_set(const char* key, const char* value) {
  guarded([&] { apply_setting("cali_config_set", key, value, true); });
}

void cali_config_allow_read_env(int allow) {
  if (allow == 0) ignore("cali_config_allow_read_env(0)", "CALI_CONFIG is always read.");
}

void cali_flush(int flush_opts) {
  if ((flush_opts & CALI_FLUSH_CLEAR_BUFFERS) != 0)
    ignore("CALI_FLUSH_CLEAR_BUFFERS", "each report covers the run from its start.");
  const std::optional<ProcessInfo> process = client::process_info();
  Manager* environment = client::call(&RuntimeTable::environment);
  if (!process || environment == nullptr || ranklap::environment().empty()) return;
  adiak::import_values();
  if (process->world_size == 1) return client::call(&RuntimeTable::flush, environment);
  client::call(&RuntimeTable::flush_unbound, environment,
               to_text("; cali_flush does not communicate."));
}

cali_id_t cali::create_channel(const char* name, int /*flags*/, const config_map_t& /*config*/) {
  guarded([&] {
    ignore(concat({"cali::create_channel(", in_quotes(OptionalName{name}.text()), ")"}),
           "ranklap has no services. Use a ConfigManager or CALI_CONFIG.", Print::now);
  });
  return CALI_INV_ID;
}

void cali_datatracker_track(const void* /*ptr*/, const char* /*label*/, size_t /*size*/) {
  ignore_tracking();
}

void cali_datatracker_track_dimensional(const void* /*ptr*/, const char* /*label*/,
                                        size_t /*elem_size*/, const size_t* /*dimensions*/,
                                        size_t /*num_dimensions*/) {
  ignore_tracking();
}

void cali_datatracker_untrack(const void* /*ptr*/) { ignore_tracking(); }
