// Interns names, so that the process has one copy of each.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include <ranklap/record/call_tree.hpp>
#include <ranklap/record/storage.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

inline std::string_view text_of(const Label& label) noexcept { return {label.text, label.size}; }

inline std::uint32_t hash_of(const Label& label) noexcept {
  return static_cast<std::uint32_t>(std::hash<std::string_view>{}(text_of(label)));
}

// Every Name is in fact a StoredName. Its text is followed by a NUL.
struct StoredName : Name {
  std::uint32_t text_hash;
  std::uint32_t id;  // from 0, for sinks that keep a record for each name
  StoredName* chain;
  // This is the latest site that was given this name, or null. Only its address is ever used.
  mutable const Site* site;

  std::size_t hash() const noexcept { return text_hash; }
};

inline const StoredName& stored(const Name& name) noexcept {
  return static_cast<const StoredName&>(name);
}

class Names {
 public:
  // Returns the stored copy of the label. Returns null if it is new and there are `most` names
  // already, or if memory has run out.
  const StoredName* intern(const Label& label, std::size_t most = SIZE_MAX) noexcept {
    const std::uint32_t hash = hash_of(label);
    const Lock lock{mutex_};
    for (const StoredName* name = table_.first_with(hash); name != nullptr; name = name->chain) {
      if (name->kind == label.kind && same_text(*name, label)) return name;
    }
    auto* name = table_.count() < most ? arena_.make<StoredName>(label.size + 1) : nullptr;
    if (name == nullptr) return nullptr;
    char* text = reinterpret_cast<char*>(name + 1);
    std::memcpy(text, label.text, label.size);
    text[label.size] = '\0';
    static_cast<Label&>(*name) = {text, label.size, label.kind};
    name->text_hash = hash;
    name->id = static_cast<std::uint32_t>(table_.count());
    return table_.add(*name) ? name : nullptr;
  }

  std::size_t size() noexcept {
    const Lock lock{mutex_};
    return table_.count();
  }

 private:
  Mutex mutex_;
  Arena arena_;
  ChainedTable<StoredName> table_;
};

}  // namespace ranklap::detail
