// These macros give the version of the headers.
#pragma once

#define RANKLAP_VERSION_MAJOR 0
#define RANKLAP_VERSION_MINOR 3
#define RANKLAP_VERSION_PATCH 0
