// Converts the member "process" of a watchdog's save. Each function throws a BadFile for a bad
// value.
#pragma once

#include <algorithm>
#include <charconv>
#include <climits>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/profile/process_state.hpp>

#include "input/profile_parts.hpp"

namespace ranklap::command {

using detail::Address;

inline int id_from(const Json& json) { return static_cast<int>(json.integer(0, INT_MAX)); }

inline Address address_from(const Json& json) {
  const char* const end = json.text().data() + json.text().size();
  Address address = 0;
  const auto [stop, error] = std::from_chars(json.text().data(), end, address, 16);
  if (error != std::errc{} || stop != end) json.reject("must be a hexadecimal number");
  return address;
}

// Reads a text such as "8:7f01 20:5a10", in which the first number of each pair rises.
inline std::vector<std::pair<Address, Address>> address_pairs_from(const Json& json) {
  std::vector<std::pair<Address, Address>> pairs;
  const char* at = json.text().data();
  const char* const end = at + json.text().size();
  const auto number_before = [&](char separator) {
    Address number = 0;
    const auto [stop, error] = std::from_chars(at, end, number, 16);
    if (error != std::errc{} || (stop != end && *stop != separator))
      json.reject("must be pairs of hexadecimal numbers, such as 8:7f01");
    at = stop == end ? end : stop + 1;
    return number;
  };
  while (at != end) {
    const Address place = number_before(':');
    if (!pairs.empty() && place <= pairs.back().first) json.reject("must be in rising order");
    pairs.emplace_back(place, number_before(' '));
  }
  return pairs;
}

inline std::map<int, Address> numbered_addresses_from(const Json& json) {
  std::map<int, Address> addresses;
  for (const auto& [number, address] : address_pairs_from(json)) {
    if (number <= INT_MAX) addresses[static_cast<int>(number)] = address;
  }
  return addresses;
}

// A name that only a later release knows is read as the first one, which is "unknown".
template <class Enum, class Names>
Enum enum_from(const Json& json, const Names& names) {
  const auto found = std::find(names.begin(), names.end(), json.text());
  return static_cast<Enum>(found == names.end() ? 0 : found - names.begin());
}

inline RawStack raw_stack_from(const Json& json) {
  RawStack stack;
  stack.pc = address_from(json.at("pc"));
  stack.sp = address_from(json.at("sp"));
  stack.words = address_pairs_from(json.at("words"));
  read_if_present(json, "registers", stack.registers, numbered_addresses_from);
  read_if_present(json, "sites", stack.sites, numbered_addresses_from);
  read_if_present(json, "cut", stack.is_cut, boolean_from);
  read_if_present(json, "in_handler", stack.in_handler, boolean_from);
  return stack;
}

inline ThreadActivity thread_from(const Json& json) {
  ThreadActivity thread;
  thread.id = id_from(json.at("id"));
  if (const Json* owner = json.find("owner"))
    thread.owner = enum_from<ThreadOwner>(*owner, detail::thread_owner_names);
  if (const Json* status = json.find("status"))
    thread.status = enum_from<ThreadStatus>(*status, detail::thread_status_names);
  read_if_present(json, "name", thread.name, text_from);
  read_if_present(json, "thread", thread.lane, rank_from);
  read_if_present(json, "signal", thread.signal, text_from);
  read_if_present(json, "system_call", thread.system_call, text_from);
  read_if_present(json, "kernel_function", thread.kernel_function, text_from);
  read_if_present(json, "file", thread.file, text_from);
  read_if_present(json, "regular_file", thread.is_regular_file, boolean_from);
  read_if_present(json, "has_timeout", thread.has_timeout, boolean_from);
  read_if_present(json, "cpu_ns", thread.cpu_ns, amount_from);
  read_if_present(json, "why_no_stack", thread.why_no_stack, text_from);
  read_if_present(json, "stack", thread.stack, raw_stack_from);
  return thread;
}

inline LoadedModule module_from(const Json& json) {
  LoadedModule module{json.at("path").text(), address_from(json.at("start")),
                      address_from(json.at("end"))};
  read_if_present(json, "build_id", module.build_id, text_from);
  read_if_present(json, "size", module.size, amount_from);
  read_if_present(json, "modified_unix_ns", module.modified_unix_ns, index_from);
  return module;
}

inline FileActivity file_activity_from(const Json& json) {
  FileActivity file{json.at("path").text()};
  read_if_present(json, "written", file.is_written, boolean_from);
  read_if_present(json, "bytes", file.bytes, amount_from);
  return file;
}

inline ProcessState process_from(const Json& json) {
  ProcessState process;
  process.pid = id_from(json.at("pid"));
  read_if_present(json, "host", process.host, text_from);
  read_if_present(json, "machine", process.machine, text_from);
  read_if_present(json, "stall_ns", process.stall_ns, amount_from);
  read_if_present(json, "next_save_ns", process.next_save_ns, amount_from);
  if (const Json* set_up = json.find("set_up"))
    process.set_up = enum_from<SetUp>(*set_up, detail::set_up_names);
  read_if_present(json, "interval_ns", process.interval_ns, amount_from);
  read_if_present(json, "cpu_ns", process.cpu_ns, amount_from);
  read_if_present(json, "bytes_read", process.bytes_read, amount_from);
  read_if_present(json, "bytes_written", process.bytes_written, amount_from);
  read_if_present(json, "storage_bytes_read", process.storage_bytes_read, amount_from);
  read_if_present(json, "storage_bytes_written", process.storage_bytes_written, amount_from);
  if (const Json* files = json.find("files")) process.files = list_from(*files, file_activity_from);
  if (const Json* threads = json.find("threads"))
    process.threads = list_from(*threads, thread_from);
  if (const Json* modules = json.find("modules"))
    process.modules = list_from(*modules, module_from);
  return process;
}

}  // namespace ranklap::command
