// Reads the process's own memory through the kernel, so that a bad address cannot crash the reader.
// It allocates nothing and takes no lock, so a signal handler may use it.
#pragma once

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <ranklap/system/descriptors.hpp>

namespace ranklap::detail {

class OwnMemory {
 public:
  // Returns the number of bytes, which is 0 at a bad address.
  std::size_t read(void* buffer, std::size_t size, std::uint64_t address) const noexcept {
    if (file_.was_opened()) return file_.read(buffer, size, address);
    // A process that is not dumpable may not open the file. This call comes second, since qemu
    // lacks it and some sandboxes forbid it.
    const iovec to{buffer, size};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): only the kernel follows it
    const iovec from{reinterpret_cast<void*>(address), size};
    return static_cast<std::size_t>(std::max(
        ::syscall(SYS_process_vm_readv, ::syscall(SYS_gettid), &to, 1UL, &from, 1UL, 0UL), 0L));
  }

 private:
  const ProcFile file_{"/proc/thread-self/mem"};
};

}  // namespace ranklap::detail
