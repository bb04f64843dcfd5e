// A part of a program that uses every public class with a string or a container in it. It prints
// what it got back from the runtime.
#include <ranklap/ranklap.hpp>

#include <cstdio>
#include <string>

#ifndef PART
#define PART work
#endif

extern "C" __attribute__((visibility("default"))) void PART() {
  const std::string part = __func__;
  ranklap::metadata(part + ".text", std::string{"too long to be stored inside a string object"});
  ranklap::metadata(part + ".number", 42);

  ranklap::ChannelManager manager{part};
  const ranklap::Status status = manager.add("runtime-profile(output=%name%.json),runtime-reprot");
  std::printf("%s: status %s\n", part.c_str(), status ? "ok" : status.message().c_str());
  manager.start();
  {
    RANKLAP_FUNCTION();
    RANKLAP_SCOPE("literal");
    const ranklap::Scope scope{std::string{"run-time name"}};
  }
  const ranklap::Profile profile = manager.profile();
  for (const auto& region : profile.regions)
    std::printf("%s: region %s\n", part.c_str(), region.name.c_str());
  manager.flush();
  std::printf("%s: environment %s\n", part.c_str(),
              ranklap::environment().empty() ? "is empty" : "has channels");
}
