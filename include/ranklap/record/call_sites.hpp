// For mpi.sites, this gives each instruction that calls MPI a name of its own, and so its own nodes
// in the call tree. That name has the text of the MPI call. So sinks, and reports without the
// option, see no difference.
#pragma once

#include <unwind.h>

#include <array>
#include <atomic>
#include <cstdint>

#include <ranklap/record/names.hpp>
#include <ranklap/system/code_mappings.hpp>
#include <ranklap/system/signal_functions.hpp>

namespace ranklap::detail {

// A CallSite is never freed.
struct CallSite : StoredName {
  Site own_site;  // entered in place of `wrapper_site`
  const Site* wrapper_site;
  std::uint64_t return_address;
  const CodeMapping* mapping;  // null if it could not be found
  bool is_in_binding;
  CallSite* next;
};

// Only the address of this is used, as the `site` of every CallSite.
inline constexpr Site call_site_mark{};

// Returns null for any other name.
inline const CallSite* as_call_site(const Name& name) noexcept {
  const bool is_one = relaxed(stored(name).site) == &call_site_mark;
  return is_one ? static_cast<const CallSite*>(&name) : nullptr;
}

class CallSites {
 public:
  CallSites(Names& names, CodeMappings& mappings) : names_(names), mappings_(mappings) {}

  // Returns the site to enter for a call that will return to `caller`, or null if memory has run
  // out.
  Site* find(const Site& wrapper_site, const void* caller) noexcept {
    CallSite* site = find_or_add(wrapper_site, reinterpret_cast<std::uintptr_t>(caller));
    if (site != nullptr && site->is_in_binding)
      site = find_or_add(wrapper_site, caller_of_binding(*site));
    return site != nullptr ? &site->own_site : nullptr;
  }

 private:
  using Bucket = std::atomic<CallSite*>;

  static CallSite* find_in(const Bucket& bucket, const Site& wrapper_site,
                           std::uint64_t address) noexcept {
    CallSite* site = bucket.load(std::memory_order_acquire);  // It pairs with the store in add().
    while (site != nullptr &&
           (site->return_address != address || site->wrapper_site != &wrapper_site))
      site = site->next;
    return site;
  }

  CallSite* find_or_add(const Site& wrapper_site, std::uint64_t address) noexcept {
    Bucket& bucket = buckets_[address % buckets_.size()];
    CallSite* const known = find_in(bucket, wrapper_site, address);
    return known != nullptr ? known : add(bucket, wrapper_site, address);
  }

  [[gnu::noinline]] CallSite* add(Bucket& bucket, const Site& wrapper_site,
                                  std::uint64_t address) noexcept {
    constexpr std::size_t bytes_for_mappings = 131072;
    if (memory_budget.room(Priority::normal) < sizeof(CallSite)) return nullptr;
    const SignalBlocker blocker{all_signals};
    const Lock lock{mutex_};
    if (CallSite* added_meanwhile = find_in(bucket, wrapper_site, address)) return added_meanwhile;
    const StoredName* const plain = names_.intern(wrapper_site.label);
    if (plain == nullptr || !mappings_.reserve(bytes_for_mappings)) return nullptr;
    auto* const site = arena_.make<CallSite>();
    if (site == nullptr) return nullptr;
    static_cast<Label&>(*site) = *plain;
    site->id = plain->id;
    site->text_hash = plain->text_hash + ++count_;  // A lane tells equal texts apart by this.
    site->site = &call_site_mark;
    site->own_site = {wrapper_site.label, site};
    site->wrapper_site = &wrapper_site;
    site->return_address = address;
    const int error = errno;
    site->mapping = mappings_.find(address);
    errno = error;
    site->is_in_binding =
        site->mapping != nullptr && is_fortran_binding(site->mapping->file_name());
    site->next = bucket.load(std::memory_order_relaxed);
    bucket.store(site, std::memory_order_release);
    return site;
  }

  // MPICH's mpif.h and `use mpi` reach the wrappers of the C calls from one of these libraries.
  static bool is_fortran_binding(std::string_view file_name) noexcept {
    return starts_with(file_name, "libmpichfort") || starts_with(file_name, "libmpifort");
  }

  // Searches the stack for the first return address beyond the binding's library.
  static std::uint64_t caller_of_binding(const CallSite& site) noexcept {
    struct Search {
      const CodeMapping& binding;
      std::uint64_t address;
      bool has_reached_binding = false;
    } search{*site.mapping, site.return_address};
    _Unwind_Backtrace(
        [](_Unwind_Context* frame, void* argument) {
          Search& state = *static_cast<Search*>(argument);
          const std::uint64_t address = _Unwind_GetIP(frame);
          if (state.binding.contains(address)) state.has_reached_binding = true;
          if (!state.has_reached_binding || state.binding.contains(address)) return _URC_NO_REASON;
          state.address = address;
          return _URC_END_OF_STACK;
        },
        &search);
    return search.address;
  }

  Names& names_;
  CodeMappings& mappings_;
  std::array<Bucket, 1021> buckets_{};
  Mutex mutex_;  // guards the rest, and additions to the buckets
  Arena arena_;
  std::uint32_t count_ = 0;
};

}  // namespace ranklap::detail
