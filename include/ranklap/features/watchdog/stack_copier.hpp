// Copies what unwinding needs from the threads' stacks, and identifies the files of their code. It
// reads all memory through the kernel, so a bad address cannot crash it, and it needs no lock of
// the dynamic linker's.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <ranklap/base/runtime_table.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/features/watchdog/fatal_signals.hpp>
#include <ranklap/profile/process_state.hpp>
#include <ranklap/system/build_id.hpp>
#include <ranklap/system/interruptions.hpp>
#include <ranklap/system/memory_maps.hpp>

namespace ranklap::detail {

struct StackLimits {
  std::size_t words;  // kept of one thread's stack
  Address depth;      // the bytes of it that are searched for them
};

class StackCopier {
 public:
  explicit StackCopier(StackLimits limits) : limits_(limits) {
    MapsBuffer buffer;
    visit_mappings(buffer, [&](const MemoryMapping& mapping) {
      add_mapping(mapping);
      return true;
    });
  }

  const OwnMemory& memory() const { return memory_; }

  // The thread must stand still meanwhile.
  RawStack copy(Address pc, Address sp) {
    RawStack stack;
    stack.pc = pc;
    stack.sp = sp;
    note_module_of(pc);
    const Mapping* const mapping = stack_mapping(sp);
    if (mapping == nullptr) return stack;
    Address at = std::max(sp & ~Address{7}, mapping->start);
    const Address end = std::min(mapping->end, at + limits_.depth);
    while (at < end && !stack.is_cut) {
      const std::size_t size =
          memory_.read(buffer_.data(), std::min<Address>(8 * buffer_.size(), end - at), at);
      if (size < 8) break;
      for (std::size_t i = 0; i < size / 8 && !stack.is_cut; ++i, at += 8) {
        if (at < sp || !is_of_use(buffer_[i], at, *mapping)) continue;
        stack.is_cut = stack.words.size() == limits_.words;
        if (!stack.is_cut) stack.words.emplace_back(at - sp, without_signature(buffer_[i]));
      }
    }
    stack.is_cut = stack.is_cut || at < mapping->end;
    return stack;
  }

  RawStack copy(const Registers& registers) {
    RawStack stack = copy(registers.back(), registers[stack_pointer_register]);
    const Mapping* const mapping = stack_mapping(stack.sp);
    for (std::size_t i = 0; mapping != nullptr && i + 1 < registers.size(); ++i) {
      if (i != stack_pointer_register && is_of_use(registers[i], stack.sp - 1, *mapping))
        stack.registers[static_cast<int>(i)] = without_signature(registers[i]);
    }
    return stack;
  }

  RawStack copy(const WrapperFrame& frame) {
    Registers registers{};
    registers[frame_pointer_register] = frame.frame_pointer;
    registers[stack_pointer_register] = frame.sp;
    registers.back() = frame.pc;
    return copy(registers);
  }

  void note_module_of(Address address) {
    const Mapping* const mapping = mapping_at(address);
    if (mapping != nullptr && mapping->module != no_module)
      modules_[mapping->module].is_used = true;
  }

  // Returns the modules that the copies point into.
  std::vector<LoadedModule> used_modules() const {
    std::vector<LoadedModule> used;
    for (const Module& module : modules_) {
      if (module.is_used) used.push_back(identified(module.file, module.is_deleted));
    }
    return used;
  }

 private:
  static constexpr std::size_t no_module = SIZE_MAX;

  struct Mapping {
    Address start;
    Address end;
    bool is_readable;
    bool is_code;
    std::size_t module;
  };

  struct Module {
    LoadedModule file;
    bool is_deleted;
    bool is_used;
  };

  void add_mapping(const MemoryMapping& mapping) {
    if (!mapping.path.empty()) {
      if (modules_.empty() || modules_.back().file.path != mapping.path ||
          modules_.back().is_deleted != mapping.is_deleted)
        modules_.push_back({{std::string{mapping.path}, mapping.start}, mapping.is_deleted, false});
      modules_.back().file.end = mapping.end;
    }
    mappings_.push_back({mapping.start, mapping.end, mapping.is_readable, mapping.is_code,
                         mapping.path.empty() ? no_module : modules_.size() - 1});
  }

  std::vector<Mapping>::const_iterator first_ending_after(Address address) const {
    return std::partition_point(mappings_.begin(), mappings_.end(),
                                [&](const Mapping& mapping) { return mapping.end <= address; });
  }

  const Mapping* mapping_at(Address address) const {
    const auto found = first_ending_after(address);
    return found != mappings_.end() && found->start <= address ? &*found : nullptr;
  }

  // After an overflow, the stack pointer lies below the stack.
  const Mapping* stack_mapping(Address sp) const {
    if (sp == OverflowedStack::pointer) return mapping_at(OverflowedStack::top);
    const auto found = std::find_if(first_ending_after(sp), mappings_.end(),
                                    [](const Mapping& mapping) { return mapping.is_readable; });
    return found != mappings_.end() && found->start < sp + limits_.depth ? &*found : nullptr;
  }

  // AArch64 may sign a return address in its highest bits.
  static Address without_signature(Address word) {
#ifdef __aarch64__
    word &= (Address{1} << 48U) - 1;
#endif
    return word;
  }

  // Returns whether a word could be a return address or a saved frame pointer. No other word is
  // saved, so a save holds none of the program's data.
  bool is_of_use(Address word, Address place, const Mapping& stack) {
    if (word > place && word <= stack.end) return true;
    word = without_signature(word);
    if (word < mappings_.front().start || word >= mappings_.back().end) return false;
    const Mapping* const target = mapping_at(word);
    if (target == nullptr || !target->is_code) return false;
    if (target->module != no_module) modules_[target->module].is_used = true;
    return true;
  }

  LoadedModule identified(LoadedModule module, bool is_deleted) const {
    module.build_id = build_id_at(memory_, module.start).text();
    if (module.build_id.empty() && !is_deleted) {
      const FileStatus status = cached_status(module.path.c_str());
      module.size = status.size;
      module.modified_unix_ns = status.modified_unix_ns;
    }
    module.path = valid_utf8(module.path);
    return module;
  }

  const StackLimits limits_;
  const OwnMemory memory_;
  std::vector<Mapping> mappings_;
  std::vector<Module> modules_;
  std::vector<Address> buffer_ = std::vector<Address>(4096);
};

}  // namespace ranklap::detail
