// Copies a program's Adiak values into the metadata, through Adiak's interface for tools. ranklap
// neither includes nor links Adiak: these functions exist only if the program has it.
#pragma once

#include <sys/time.h>

#include <atomic>
#include <string>

#include <ranklap/runtime/client/metadata.hpp>
#include <ranklap/system/guarded.hpp>

namespace ranklap::detail::adiak {

// These are laid out as adiak_type_t, adiak_value_t and the start of adiak_datatype_t.
enum class Kind : int {
  signed_long = 1,
  unsigned_long,
  signed_int,
  unsigned_int,
  real,
  date,
  duration,
  version,
  string,
  category,
  path,
  range,
  set,
  list,
  tuple,
  signed_long_long,
  unsigned_long_long,
  json
};

union Value {
  long as_long;
  int as_int;
  double as_double;
  void* as_pointer;
  long long as_long_long;
};

struct Type {
  Kind kind;
};

using Callback = void (*)(const char* name, int category, const char* subcategory, Value*, Type*,
                          void* context);

// The assembler names keep these apart from Adiak's own declarations.
#pragma GCC visibility push(default)
[[gnu::weak]] void register_callback(int version, int category, Callback, int on_all_ranks,
                                     void* context) __asm__("adiak_register_cb");
[[gnu::weak]] void list_values(int version, int category, Callback,
                               void* context) __asm__("adiak_list_namevals");
[[gnu::weak]] int count_elements(Type*) __asm__("adiak_num_subvals");
[[gnu::weak]] int get_element(Type*, Value*, int index, Type**, Value*) __asm__("adiak_get_subval");
#pragma GCC visibility pop

inline std::string text_of(Type& type, Value& value);

// NOLINTNEXTLINE(misc-no-recursion): a list may hold lists
inline std::string text_of_elements(Type& type, Value& value) {
  constexpr std::size_t longest = 4096;
  if (&get_element == nullptr) return "(a list, which needs Adiak 0.4)";
  std::string text = "[";
  const int count = count_elements(&type);
  for (int i = 0; i < count; ++i) {
    if (text.size() > longest) return concat({text, ", and ", count - i, " more]"});
    Type* element_type = nullptr;
    Value element{};
    get_element(&type, &value, i, &element_type, &element);
    append(text, {i == 0 ? "" : ", ", element_type ? text_of(*element_type, element) : "?"});
  }
  return text + "]";
}

inline std::string text_of(Type& type, Value& value) {  // NOLINT(misc-no-recursion)
  switch (type.kind) {
    case Kind::signed_int:
      return metadata_text(value.as_int);
    case Kind::unsigned_int:
      return metadata_text(static_cast<unsigned>(value.as_int));
    case Kind::signed_long:
    case Kind::date:
      return metadata_text(value.as_long);
    case Kind::unsigned_long:
      return metadata_text(static_cast<unsigned long>(value.as_long));
    case Kind::signed_long_long:
      return metadata_text(value.as_long_long);
    case Kind::unsigned_long_long:
      return metadata_text(static_cast<unsigned long long>(value.as_long_long));
    case Kind::real:
      return metadata_text(value.as_double);
    case Kind::duration: {
      const timeval& time = *static_cast<const timeval*>(value.as_pointer);
      return metadata_text(static_cast<double>(time.tv_sec) +
                           static_cast<double>(time.tv_usec) / 1e6);
    }
    case Kind::version:
    case Kind::string:
    case Kind::category:
    case Kind::path:
    case Kind::json:
      return metadata_text(static_cast<const char*>(value.as_pointer));
    case Kind::range:
    case Kind::set:
    case Kind::list:
    case Kind::tuple:
      return text_of_elements(type, value);
  }
  return "(a type that ranklap does not know)";
}

inline void copy_value(const char* name, int category, const char* /*subcategory*/, Value* value,
                       Type* type, void* /*context*/) noexcept {
  constexpr int commands_for_tools = 4;
  if (category == commands_for_tools || value == nullptr || type == nullptr) return;
  // Every profile has the command line already, with its secrets left out.
  if (OptionalName{name}.text() == "cmdline") return;
  guarded([&] { metadata(name, text_of(*type, *value)); });
}

// Copies the values that this rank has now. Later ones are copied as they are set, since a value
// may point into memory that the program frees before it exits. Adiak passes those only to the
// first rank of its communicator: asking for all ranks would change the collectives that it makes.
inline void import_values() noexcept {
  constexpr int version = 1;
  constexpr int all_categories = 1;
  static std::atomic<bool> is_registered{false};
  if (&register_callback == nullptr || &list_values == nullptr) return;
  if (!is_registered.exchange(true)) {
    pin_module_of(reinterpret_cast<const void*>(copy_value));
    register_callback(version, all_categories, copy_value, /*on_all_ranks=*/0, nullptr);
  }
  list_values(version, all_categories, copy_value, nullptr);
}

}  // namespace ranklap::detail::adiak
