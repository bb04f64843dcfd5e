// Calls its linked library if it has one, then loads each plugin named, calls it and unloads it.
#include <dlfcn.h>
#include <ranklap/annotate.hpp>

#include <cstdio>

extern "C" void in_library();

int main(int argc, char** argv) {
  RANKLAP_SCOPE("host");
#ifdef WITH_LIBRARY
  in_library();
#endif
  for (int i = 1; i < argc; ++i) {
    void* const plugin = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
    if (plugin == nullptr) {
      std::fprintf(stderr, "%s\n", dlerror());
      return 1;
    }
    reinterpret_cast<void (*)()>(dlsym(plugin, "work"))();
    dlclose(plugin);
    std::puts(dlopen(argv[i], RTLD_NOW | RTLD_NOLOAD) == nullptr ? "unloaded" : "still loaded");
  }
}
