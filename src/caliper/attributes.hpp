// Records Caliper's attributes, which are stacks of values, as regions and metadata.
#pragma once

#include <ranklap/compat/caliper/cali.h>
#include <ranklap/base/text.hpp>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <ranklap/runtime/client/table_memory.hpp>
#include <ranklap/system/guarded.hpp>
#include <ranklap/system/mutex.hpp>

#include "../c/labels.hpp"
#include "waiting_counts.hpp"

namespace ranklap::detail {

// Ends the loop's open iteration, if any. A `break` or `continue` often skips the end of an
// iteration, and Caliper allows that.
inline void end_iteration_if_open(const Label& loop) noexcept {
  const Lane* lane = ranklap_thread_state_v1.lane;
  if (lane == nullptr) return;
  const Name& innermost = *lane->current->name;
  if (innermost.kind == RegionKind::iteration && same_text(innermost, loop)) end_named(loop);
}

struct AttributeValue {
  static AttributeValue of(const char* text) { return {CALI_TYPE_STRING, label_of(text).text}; }
  static AttributeValue of(double real) { return {CALI_TYPE_DOUBLE, nullptr, 0, real}; }
  static AttributeValue of_integer(std::int64_t integer, bool is_unsigned = false) {
    return {is_unsigned ? CALI_TYPE_UINT : CALI_TYPE_INT, nullptr, integer};
  }

  bool is_integer() const { return type == CALI_TYPE_INT || type == CALI_TYPE_UINT; }

  // Beginning an attribute without a value counts as 1.
  double amount() const {
    return type == CALI_TYPE_DOUBLE ? real
           : type == CALI_TYPE_INT  ? cut_to_double(integer)
           : type == CALI_TYPE_UINT ? cut_to_double(static_cast<std::uint64_t>(integer))
                                    : 1;
  }

  void set_as_metadata(const char* key) const {
    switch (type) {
      case CALI_TYPE_INT:
        return cali_set_global_string_byname(key, std::to_string(integer).c_str());
      case CALI_TYPE_UINT:
        return cali_set_global_uint_byname(key, static_cast<std::uint64_t>(integer));
      case CALI_TYPE_DOUBLE:
        return cali_set_global_double_byname(key, real);
      default:
        return cali_set_global_string_byname(key, text != nullptr ? text : "true");
    }
  }

  cali_attr_type type = CALI_TYPE_BOOL;
  const char* text = nullptr;
  std::int64_t integer = 0;
  double real = 0;
};

// An attribute is never destroyed, so its address serves as its cali_id_t.
class Attribute {
 public:
  static constexpr std::string_view iteration_prefix = "iteration#";

  Attribute(std::string_view name, cali_attr_type type, int properties)
      : name_(name),
        type_(type),
        properties_(properties),
        kind_(name == "loop"                                          ? RegionKind::loop
              : (properties & CALI_ATTR_LEVEL_7) >= CALI_ATTR_LEVEL_4 ? RegionKind::phase
                                                                      : RegionKind::region),
        is_iteration_(starts_with(name, iteration_prefix)) {}

  const std::string& name() const { return name_; }
  cali_attr_type type() const { return type_.load(std::memory_order_relaxed); }
  int properties() const { return properties_; }

  void begin(const AttributeValue& value) const {
    note_type(value);
    if (is_iteration_) {
      // Iterations are frequent, and need no Entry, since their name is enough to end them.
      const Label label = loop_label();
      end_iteration_if_open(label);
      begin_named(label, &value.integer);
    } else if (is_count()) {
      if (value.text != nullptr) return value.set_as_metadata(name_.c_str());
      waiting_counts.add(name_, value.amount());
    } else {
      const auto lock = lock_entries();
      push(value, !is_metadata());
    }
  }

  void set(const AttributeValue& value) const {
    if (is_iteration_ || is_count()) return begin(value);
    note_type(value);
    const auto lock = lock_entries();
    const Entry* last = *link_to_newest();
    const bool as_region =
        last != nullptr ? last->is_region : (properties_ & CALI_ATTR_NESTED) != 0 && !is_metadata();
    if (last != nullptr) end();
    push(value, as_region);
  }

  void end() const {
    if (is_iteration_) {
      waiting_counts.before_region_ends();
      return end_named(loop_label());
    }
    if (is_count()) return waiting_counts.release(name_);
    const auto lock = lock_entries();
    Entry** link = link_to_newest();
    if (std::size_t& dropped = dropped_after(*link); dropped > 0) {
      --dropped;
      return;
    }
    if (*link == nullptr) return end_named(label_of(name_));  // That reports the mistake.
    const std::unique_ptr<Entry> entry{*link};
    *link = entry->earlier;
    entries().memory.remove(size_of_entry(entry->region));
    if (!entry->is_region) return;
    waiting_counts.before_region_ends();
    if (kind_ == RegionKind::loop) end_iteration_if_open(label_of(entry->region));
    is_shared() ? leave_if_entered(entry->node) : end_named(label_of(entry->region));
  }

 private:
  // An entry is a value that has been begun or set, and not yet ended.
  struct Entry {
    Entry* earlier;
    const Attribute* attribute;
    bool is_region;
    std::string region;
    std::size_t dropped_later = 0;  // later values that got no entry, and have yet to end
    const void* thread = this_thread();
    // A shared attribute's region ends as a scope does, which any thread may do.
    Node* node = nullptr;
  };

  // A list has no destructor, since static destructors may annotate after the thread's own
  // destructors have run.
  struct Entries {
    Entry* newest = nullptr;
    std::size_t dropped = 0;  // dropped_later for attributes that have no entry
    TableMemory memory;
  };

  bool is_shared() const { return (properties_ & CALI_ATTR_SCOPE_MASK) == CALI_ATTR_SCOPE_PROCESS; }

  // Returns the list that holds this attribute's entries: the process's, or this thread's.
  Entries& entries() const {
    static Entries of_process;
    static thread_local Entries of_thread;
    return is_shared() ? of_process : of_thread;
  }

  std::unique_lock<Mutex> lock_entries() const {
    static Mutex mutex;
    return is_shared() ? std::unique_lock{mutex} : std::unique_lock<Mutex>{};
  }

  std::size_t& dropped_after(Entry* entry) const {
    return entry != nullptr ? entry->dropped_later : entries().dropped;
  }

  static std::size_t size_of_entry(std::string_view region) {
    return sizeof(Entry) + 32 + region.size();
  }

  // Returns the link to this attribute's newest entry from this thread, or else from any thread
  // that shares it. If there is no such entry, it returns the null link at the end of the list.
  Entry** link_to_newest() const {
    Entry** from_other_thread = nullptr;
    Entry** link = &entries().newest;
    for (; *link != nullptr; link = &(*link)->earlier) {
      if ((*link)->attribute != this) continue;
      if ((*link)->thread == this_thread()) return link;
      if (from_other_thread == nullptr) from_other_thread = link;
    }
    return from_other_thread != nullptr ? from_other_thread : link;
  }

  // An attribute that was made by its name alone has the type of its first value.
  void note_type(const AttributeValue& value) const {
    if (type() == CALI_TYPE_INV) type_.store(value.type, std::memory_order_relaxed);
  }

  bool is_count() const {
    constexpr int deciding = CALI_ATTR_AGGREGATABLE | CALI_ATTR_GLOBAL | CALI_ATTR_HIDDEN;
    return (properties_ & deciding) == CALI_ATTR_AGGREGATABLE;
  }

  bool is_metadata() const {
    return (properties_ & (CALI_ATTR_GLOBAL | CALI_ATTR_SKIP_EVENTS | CALI_ATTR_HIDDEN)) != 0;
  }

  Label loop_label() const {
    return {name_.data() + iteration_prefix.size(), name_.size() - iteration_prefix.size(),
            RegionKind::iteration};
  }

  void push(const AttributeValue& value, bool as_region) const {
    std::string_view region;
    if (as_region) region = value.text != nullptr ? std::string_view{value.text} : name_;
    if (!entries().memory.add(size_of_entry(region), Dropped::caliper_value)) {
      ++dropped_after(*link_to_newest());
      return;
    }
    Entry*& newest = entries().newest;
    newest = new Entry{newest, this, as_region, std::string{region}};
    if (!as_region) return value.set_as_metadata(name_.c_str());
    const bool has_index = value.is_integer() && kind_ != RegionKind::phase;
    const RegionKind kind = has_index ? RegionKind::iteration : kind_;
    const std::int64_t* index = has_index ? &value.integer : nullptr;
    if (is_shared()) {
      newest->node = enter_text(newest->region.c_str(), kind, index);
    } else {
      begin_text(newest->region.c_str(), kind, index);
    }
  }

  const std::string name_;
  mutable std::atomic<cali_attr_type> type_;
  const int properties_;
  const RegionKind kind_;
  const bool is_iteration_;
};

class Attributes {
 public:
  static Attributes& get() {
    static Attributes& attributes = *new Attributes;
    return attributes;
  }

  static const Attribute* with_id(cali_id_t id) {
    return id == CALI_INV_ID ? nullptr : reinterpret_cast<const Attribute*>(id);
  }

  cali_id_t find(std::string_view name) {
    const Lock lock{mutex_};
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? CALI_INV_ID : id_of(found->second);
  }

  cali_id_t find_or_make(std::string_view name, cali_attr_type type, int properties) {
    const Lock lock{mutex_};
    if (const auto found = by_name_.find(name); found != by_name_.end())
      return id_of(found->second);
    if (by_name_.size() >= max_attributes ||
        !memory_.add(sizeof(Attribute) + 128 + 2 * name.size(), Dropped::caliper_value)) {
      name = "(too many attributes)";
    }
    return id_of(by_name_.try_emplace(std::string{name}, name, type, properties).first->second);
  }

 private:
  // This limit keeps names that are made at run time from filling the memory.
  static constexpr std::size_t max_attributes = 200'000;

  Attributes() {
    for (const char* name : {"region", "loop", "comm.region", "function", "annotation"})
      find_or_make(name, CALI_TYPE_STRING, CALI_ATTR_NESTED);
    find_or_make("phase", CALI_TYPE_STRING, CALI_ATTR_NESTED | CALI_ATTR_LEVEL_4);
  }

  static cali_id_t id_of(const Attribute& attribute) {
    return reinterpret_cast<std::uintptr_t>(&attribute);
  }

  Mutex mutex_;
  TableMemory memory_;
  std::map<std::string, Attribute, std::less<>> by_name_;
};

}  // namespace ranklap::detail
