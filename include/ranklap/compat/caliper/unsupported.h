// Lists the C functions of Caliper that ranklap lacks. A C compiler may only warn of an undeclared
// function, so each is declared as a variable, with advice if the compiler can show it.
#pragma once

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared
#if __has_attribute(unavailable)
#define RANKLAP_DETAIL_LACKS(name, advice) \
  extern const int name __attribute__((unavailable("ranklap lacks this. " advice)))
#else
#define RANKLAP_DETAIL_LACKS(name, advice) extern const int name
#endif
// NOLINTEND(bugprone-macro-parentheses)

#define RANKLAP_DETAIL_LACKS_SETTING(name) \
  RANKLAP_DETAIL_LACKS(name, "Remove the call; a configuration string holds every setting.")
#define RANKLAP_DETAIL_LACKS_CHANNEL(name) RANKLAP_DETAIL_LACKS(name, "Use a ConfigManager.")
#define RANKLAP_DETAIL_LACKS_OTHER(name) RANKLAP_DETAIL_LACKS(name, "See docs/caliper.md.")

RANKLAP_DETAIL_LACKS_SETTING(cali_configset_set);
RANKLAP_DETAIL_LACKS_SETTING(cali_create_configset);
RANKLAP_DETAIL_LACKS_SETTING(cali_delete_configset);

RANKLAP_DETAIL_LACKS_CHANNEL(cali_activate_channel);
RANKLAP_DETAIL_LACKS_CHANNEL(cali_channel_flush);
RANKLAP_DETAIL_LACKS_CHANNEL(cali_channel_is_active);
RANKLAP_DETAIL_LACKS_CHANNEL(cali_create_channel);
RANKLAP_DETAIL_LACKS_CHANNEL(cali_deactivate_channel);
RANKLAP_DETAIL_LACKS_CHANNEL(cali_delete_channel);

RANKLAP_DETAIL_LACKS_OTHER(cali_channel_get);
RANKLAP_DETAIL_LACKS_OTHER(cali_channel_pull_snapshot);
RANKLAP_DETAIL_LACKS_OTHER(cali_channel_push_snapshot);
RANKLAP_DETAIL_LACKS_OTHER(cali_create_attribute_with_metadata);
RANKLAP_DETAIL_LACKS_OTHER(cali_find_all_in_snapshot);
RANKLAP_DETAIL_LACKS_OTHER(cali_find_first_in_snapshot);
RANKLAP_DETAIL_LACKS_OTHER(cali_get);
RANKLAP_DETAIL_LACKS_OTHER(cali_get_current_region_or);
RANKLAP_DETAIL_LACKS_OTHER(cali_push_snapshot);
RANKLAP_DETAIL_LACKS_OTHER(cali_set);
RANKLAP_DETAIL_LACKS_OTHER(cali_unpack_snapshot);
