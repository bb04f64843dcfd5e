// The Registry is all that the core knows of the features. Each feature has a constexpr function
// that adds to it, so it is complete even if another library's constructor is ranklap's first user.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <string_view>

#include <ranklap/base/runtime_table.hpp>
#include <ranklap/channels/channel_type.hpp>
#include <ranklap/channels/service.hpp>
#include <ranklap/system/dynamic_linking.hpp>

namespace ranklap::detail {

// Adding past the capacity is an error at compile time.
template <class Item, std::size_t Capacity = 16>
class FixedList {
 public:
  constexpr Item& add(const Item& item) { return items_[size_++] = item; }
  constexpr Item* begin() { return items_.data(); }
  constexpr const Item* begin() const { return items_.data(); }
  constexpr const Item* end() const { return items_.data() + size_; }

 private:
  std::array<Item, Capacity> items_{};
  std::size_t size_ = 0;
};

// A source is compiled apart from the runtime, and a process may lack it. `linked` is the address
// of a weak declaration of `symbol`, so the runtime knows of the source even before its static
// constructors have run.
struct SourceType {
  const Source* linked;
  const char* symbol;
  const Need* meets = nullptr;
  const Option<bool>* flag = nullptr;  // without which a channel hides the regions of `kind`
  RegionKind kind = RegionKind::region;

  // A source of another release counts as absent. It is named when it attaches.
  const Source* find() const {
    const Source* source = optional_symbol(linked, symbol);
    return source != nullptr && source->version == table_version ? source : nullptr;
  }
};

struct Registry {
  FixedList<ChannelType> channels;
  FixedList<const OptionInfo*, 128> options;
  FixedList<SourceType> sources;
  FixedList<std::unique_ptr<Service> (*)(Process&)> services;
  FixedList<void (*)(View&, const Settings&)> view_rules;  // apply options to every channel's view
  FixedList<void (*)(Vocabulary&)> vocabulary_rules;       // fit the vocabulary to this process
  FixedList<const Option<bool>*> automatic_flags;          // on in a channel that starts by itself
  FixedList<const Option<bool>*> early_flags;  // wake a process whose channels would sleep
  const Aliases* aliases = nullptr;

  template <class... Options>
  constexpr void add_options(const Options&... added) {
    (options.add(&added), ...);
  }

  constexpr ChannelType& add_channel(std::string_view name, std::string_view groups,
                                     std::string_view summary) {
    return channels.add(ChannelType{{name, groups, summary}});
  }

  // A name that has not been added is an error at compile time.
  constexpr ChannelType& channel_to_extend(std::string_view name) {
    ChannelType* type = channels.begin();
    while (type->name != name) ++type;
    return *type;
  }

  // Returns null if no channel has that name.
  const ChannelType* find_channel(std::string_view name) const {
    const auto* const found =
        std::find_if(channels.begin(), channels.end(),
                     [&](const ChannelType& type) { return type.name == name; });
    return found == channels.end() ? nullptr : found;
  }

  // Returns every word, even those that this process lacks the parts for.
  Vocabulary full_vocabulary() const {
    Vocabulary vocabulary;
    vocabulary.aliases = aliases;
    for (const ChannelType& type : channels) vocabulary.channels.push_back(&type);
    std::vector<const OptionInfo*>& listed = vocabulary.options;
    for (const OptionInfo* option : options) {  // Each goes after the last of its group.
      const auto last = std::find_if(listed.rbegin(), listed.rend(), [&](const OptionInfo* other) {
        return other->group == option->group;
      });
      listed.insert(last == listed.rend() ? listed.end() : last.base(), option);
    }
    return vocabulary;
  }

  Vocabulary vocabulary_of_process() const {
    Vocabulary vocabulary = full_vocabulary();
    for (const SourceType& source : sources) {
      if (source.meets != nullptr && source.find() == nullptr)
        vocabulary.unmet_needs.push_back(source.meets);
    }
    for (const auto rule : vocabulary_rules) rule(vocabulary);
    return vocabulary;
  }
};

// Including a feature's header is enough to register it. Each use of the macro below declares an
// overload of features_so_far, which fits UpTo<64> better than the last and returns a longer list.
template <void (*... add)(Registry&)>
struct Features {
  static constexpr int count = sizeof...(add);
  template <void (*next)(Registry&)>
  using With = Features<add..., next>;

  static constexpr Registry registry() {
    Registry registry;
    for (const OptionInfo* option : core_options) registry.options.add(option);
    (add(registry), ...);
    return registry;
  }
};

template <int count>
struct UpTo : UpTo<count - 1> {};
template <>
struct UpTo<0> {};
Features<> features_so_far(UpTo<0>);

#define RANKLAP_DETAIL_FEATURES decltype(features_so_far(UpTo<64>{}))
#define RANKLAP_DETAIL_REGISTER_FEATURE(add) \
  RANKLAP_DETAIL_FEATURES::With<add> features_so_far(UpTo<RANKLAP_DETAIL_FEATURES::count + 1>);

}  // namespace ranklap::detail
