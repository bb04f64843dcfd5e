// Writes the member "process" of a watchdog's save, one thread or module to a line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <ranklap/output/json_writer.hpp>
#include <ranklap/profile/process_state.hpp>

namespace ranklap::detail {

inline void write_if_any(JsonWriter& json, std::string_view name, const std::string& text) {
  if (!text.empty()) json.field(name, text);
}

inline void write_raw_stack(JsonWriter& json, const RawStack& stack) {
  json.key("stack").open('{').field("pc", hexadecimal(stack.pc)).field("sp", hexadecimal(stack.sp));
  if (stack.is_cut) json.field("cut", true);
  if (stack.in_handler) json.field("in_handler", true);
  const auto pairs_text = [](const auto& pairs) {
    std::string text;
    for (const auto& [place, value] : pairs) {
      append(text, {text.empty() ? "" : " ", hexadecimal(static_cast<Address>(place)), ":",
                    hexadecimal(value)});
    }
    return text;
  };
  write_if_any(json, "registers", pairs_text(stack.registers));
  write_if_any(json, "sites", pairs_text(stack.sites));
  json.field("words", pairs_text(stack.words)).close('}');
}

inline void write_thread(JsonWriter& json, const ThreadActivity& thread) {
  json.line().open('{').field("id", thread.id).field("name", thread.name);
  if (thread.lane) json.field("thread", *thread.lane);
  json.field("owner", thread_owner_names[static_cast<std::size_t>(thread.owner)]);
  json.field("status", thread_status_names[static_cast<std::size_t>(thread.status)]);
  write_if_any(json, "signal", thread.signal);
  write_if_any(json, "system_call", thread.system_call);
  write_if_any(json, "kernel_function", thread.kernel_function);
  if (!thread.file.empty())
    json.field("file", thread.file).field("regular_file", thread.is_regular_file);
  if (thread.has_timeout) json.field("has_timeout", true);
  json.field("cpu_ns", thread.cpu_ns);
  write_if_any(json, "why_no_stack", thread.why_no_stack);
  if (thread.stack) write_raw_stack(json, *thread.stack);
  json.close('}');
}

inline void write_module(JsonWriter& json, const LoadedModule& module) {
  json.line().open('{').field("path", module.path);
  json.field("start", hexadecimal(module.start)).field("end", hexadecimal(module.end));
  write_if_any(json, "build_id", module.build_id);
  if (module.size > 0)
    json.field("size", module.size).field("modified_unix_ns", module.modified_unix_ns);
  json.close('}');
}

inline void write_file_activities(JsonWriter& json, const std::vector<FileActivity>& files) {
  json.key("files").open('[');
  for (const FileActivity& file : files) {
    json.open('{').field("path", file.path).field("written", file.is_written);
    json.field("bytes", file.bytes).close('}');
  }
  json.close(']');
}

inline void write_process(JsonWriter& json, const ProcessState& process) {
  json.line().key("process").open('{').field("host", process.host).field("pid", process.pid);
  json.field("machine", process.machine);
  json.field("stall_ns", process.stall_ns).field("next_save_ns", process.next_save_ns);
  if (process.set_up != SetUp::none)
    json.field("set_up", set_up_names[static_cast<std::size_t>(process.set_up)]);
  json.field("interval_ns", process.interval_ns).field("cpu_ns", process.cpu_ns);
  json.field("bytes_read", process.bytes_read).field("bytes_written", process.bytes_written);
  json.field("storage_bytes_read", process.storage_bytes_read);
  json.field("storage_bytes_written", process.storage_bytes_written);
  write_file_activities(json.line(), process.files);
  json.line().key("threads").open('[');
  for (const ThreadActivity& thread : process.threads) write_thread(json, thread);
  json.close(']').line().key("modules").open('[');
  for (const LoadedModule& module : process.modules) write_module(json, module);
  json.close(']').close('}');
}

}  // namespace ranklap::detail
