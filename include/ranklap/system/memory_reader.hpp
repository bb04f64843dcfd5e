// Reads the process's own memory through the kernel, so a bad address gives an error and never a
// fault. It allocates nothing and takes no lock, so a signal handler may use it.
#pragma once

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>

#include <ranklap/system/proc.hpp>

namespace ranklap::detail {

class MemoryReader {
 public:
  std::uint64_t at = 0;     // the address of the next read
  bool has_failed = false;  // A read that fails gives 0.

  // Forgets the failure and the copy of the last page, since memory may have changed.
  void reset() noexcept {
    has_failed = false;
    page_start_ = no_page;
  }

  std::uint8_t byte() noexcept {
    const std::uint64_t start = at - at % page_size;
    if (start != page_start_ && !has_failed) has_failed = !copy_page(start);
    const std::uint64_t index = at++ - start;
    return has_failed ? 0 : page_[index];
  }

  // Both read a little-endian number of that many bytes.
  std::uint64_t number(unsigned size) noexcept {
    std::uint64_t value = 0;
    for (unsigned i = 0; i < size; ++i) value |= std::uint64_t{byte()} << (8 * i);
    return value;
  }

  std::uint64_t signed_number(unsigned size) noexcept { return with_sign(number(size), 8 * size); }

  // Reads a number in DWARF's encoding LEB128.
  std::uint64_t leb(bool is_signed = false) noexcept {
    std::uint64_t value = 0;
    unsigned bits = 0;
    for (unsigned next = 0x80; next >= 0x80 && bits < 64; bits += 7) {
      next = byte();
      value |= std::uint64_t{next & 0x7fU} << bits;
    }
    return is_signed ? with_sign(value, bits) : value;
  }

  MemoryReader& from(std::uint64_t address) noexcept {
    at = address;
    return *this;
  }

 private:
  static constexpr std::uint64_t page_size = 4096;
  static constexpr std::uint64_t no_page = 1;

  static std::uint64_t with_sign(std::uint64_t value, unsigned bits) noexcept {
    return bits < 64 && value >> (bits - 1) != 0 ? value | UINT64_MAX << bits : value;
  }

  // This runs for every sample, so unlike OwnMemory it first tries the way that takes no descriptor
  // from the program. qemu and some containers refuse that.
  bool copy_page(std::uint64_t start) noexcept {
    page_start_ = start;
    const iovec to{page_.data(), page_size};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): only the kernel follows it
    const iovec source{reinterpret_cast<void*>(start), page_size};
    if (::syscall(SYS_process_vm_readv, this_thread_id(), &to, 1L, &source, 1L, 0L) > 0)
      return true;
    return errno != EFAULT &&
           ProcFile{"/proc/thread-self/mem"}.read(page_.data(), page_size, start) > 0;
  }

  std::uint64_t page_start_ = no_page;
  std::array<std::uint8_t, page_size> page_{};
};

}  // namespace ranklap::detail
