// Writes the verdict and the groups of stacks as the JSON of `ranklap where`.
// docs/profile-format.md describes the fields.
#pragma once

#include <string>
#include <vector>

#include <ranklap/output/fields_json.hpp>

#include "notes.hpp"
#include "output/launch_words.hpp"

namespace ranklap::command {

inline void write_group_frame(detail::JsonWriter& json, const GroupFrame& one) {
  const ThreadFrame& frame = one.frame;
  json.line().open('{').field("kind", name_of(frame.kind));
  json.field("name", frame.name);
  if (!frame.file.empty()) json.field("file", frame.file).field("line", frame.line);
  if (frame.binary != nullptr) json.field("binary", frame.binary->path);
  if (frame.is_inlined) json.field("inlined", true);
  if (one.repeats > 1) json.field("repeats", one.repeats);
  if (one.open_ns.rank_count > 0) {
    json.key("open_ns").open('{').field("min", one.open_ns.value.min);
    json.field("max", one.open_ns.value.max).close('}');
  }
  if (!one.details.empty()) {
    json.key("details").open('{');
    for (const auto& [text, ranks] : one.details) detail::write_field(json, text, ranks);
    json.close('}');
  }
  json.close('}');
}

inline void write_group_member(detail::JsonWriter& json, const StackMember& member) {
  const Profile& save = *member.save;
  json.line().open('{').field("rank", member.rank()).field("host", member.host());
  json.field("reason", save.reason).field("taken_unix_ns", save.taken_unix_ns);
  if (const ThreadActivity* const thread = member.activity) {
    const ProcessState& process = *save.process;
    json.field("pid", process.pid).field("id", thread->id).field("name", thread->name);
    json.field("status", detail::thread_status_names[static_cast<std::size_t>(thread->status)]);
    if (!thread->signal.empty()) json.field("signal", thread->signal);
    if (!thread->system_call.empty()) json.field("system_call", thread->system_call);
    if (!thread->kernel_function.empty()) json.field("kernel_function", thread->kernel_function);
    if (!thread->file.empty()) json.field("file", thread->file);
    if (!thread->why_no_stack.empty()) json.field("why_no_stack", thread->why_no_stack);
    json.field("interval_ns", process.interval_ns).field("cpu_ns", thread->cpu_ns);
    if (thread->id == process.pid) {
      json.field("bytes_read", process.bytes_read).field("bytes_written", process.bytes_written);
      detail::write_field(json, "files", process.files);
    }
  }
  json.close('}');
}

inline void write_trends(detail::JsonWriter& json, const LaunchEvidence& evidence) {
  if (const std::optional<Pace> pace = pace_of(evidence)) {
    json.line().key("pace").open('{').field("rank", pace->rank).field("unit", pace->unit);
    if (!pace->loop.empty()) json.field("loop", pace->loop);
    json.key("now_per_s").raw(fixed(pace->now_per_s, 6));
    if (pace->earlier_per_s) json.key("earlier_per_s").raw(fixed(*pace->earlier_per_s, 6));
    json.close('}');
  }
  if (const std::optional<Outlook> outlook = outlook_of(evidence)) {
    const detail::MemoryUse& memory = outlook->evidence->beat->memory;
    json.line().key("growth").open('{').field("rank", outlook->evidence->rank);
    json.field("resident_bytes", memory.resident_bytes).field("limit_bytes", memory.limit_bytes);
    json.key("bytes_per_s").raw(fixed(outlook->own_bytes_per_s, 0));
    json.key("seconds_left").raw(fixed(outlook->seconds_left(), 0)).close('}');
  }
}

// Writes the members of a launch's object, but not its brackets.
inline void write_launch_members(detail::JsonWriter& json, const StuckLaunch& launch) {
  json.key("verdict").open('{').field("kind", name_of(launch.verdict.kind));
  detail::write_field(json, "ranks", launch.verdict.ranks);
  json.field("text", launch.verdict.text).close('}').line().key("groups").open('[');
  for (const ComponentStacks& component : launch.components) {
    const auto write_group = [&](const StackBranch& leaf) {
      json.line().open('{').field("component", component.name);
      detail::write_field(json, "ranks", leaf.ranks);
      json.field("in_verdict", leaf.has_holder).field("main_thread", leaf.group->is_main_thread);
      json.key("frames").open('[');
      for (const GroupFrame& frame : leaf.group->frames) write_group_frame(json, frame);
      json.close(']').line().key("threads").open('[');
      for (const StackMember& member : leaf.members) write_group_member(json, member);
      json.close(']').close('}');
    };
    for_each_leaf(component.main_threads, write_group);
    for_each_leaf(component.other_threads, write_group);
  }
  json.close(']').line().field("run_id", launch.run_id);
  detail::write_field(json, "ranks_without_file", launch.without_file.lowest());
  json.field("count_without_file", launch.without_file.size());
  json.line().field("unix_ns", launch.evidence.unix_ns());
  if (launch.evidence.has_heartbeats()) json.field("running", launch.evidence.is_running());
  detail::write_field(json, "hosts", launch.suspect_hosts);
  detail::write_field(json, "ranks_with_old_save", launch.with_old_save());
  write_trends(json, launch.evidence);
  json.line().key("heartbeats").open('[');
  for (const auto& [ranks, position] :
       positions_of(launch.evidence, launch.with_heartbeat_only())) {
    detail::write_field(json.line().open('{'), "ranks", ranks);
    json.field("text", position).close('}');
  }
  json.close(']');
}

// The latest launch is the outermost object, so that a script finds its verdict in one place.
inline std::string stacks_json(const Launches& launches, const Notes& notes) {
  std::string text;
  detail::JsonWriter json{text};
  write_launch_members(json.open('{'), launches.front());
  json.line().key("earlier_launches").open('[');
  for (const StuckLaunch& launch : launches) {
    if (&launch == &launches.front()) continue;
    write_launch_members(json.line().open('{'), launch);
    json.close('}');
  }
  detail::write_field(json.close(']').line(), "shared_hosts",
                      hosts_shared_by_failures(launches).hosts);
  json.line().key("notes").open('[');
  for (const Problem& note : notes) json.value(note.message);
  json.close(']').close('}');
  return text + '\n';
}

}  // namespace ranklap::command
