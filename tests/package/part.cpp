// An annotated part of a program: built as a static library, a shared library and a plugin.
#include <ranklap/annotate.hpp>

#ifndef PART
#define PART work
#endif

extern "C" __attribute__((visibility("default"))) void PART() {
  RANKLAP_FUNCTION();
  RANKLAP_SCOPE("literal");
  const ranklap::Scope scope{"run-time name"};
}
