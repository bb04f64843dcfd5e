#include "input/json_input.hpp"

#include <cerrno>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <system_error>
#include <vector>

#include "text.hpp"

namespace ranklap::command {
namespace {

using Type = JsonValue::Type;

std::string place_of(const JsonValue& value) {
  std::string place;
  const JsonValue* at = &value;
  for (; at->parent_offset != 0; at -= at->parent_offset) {
    const JsonValue* const parent = at - at->parent_offset;
    std::size_t index = 0;
    for (const JsonValue* before = parent + 1; before != at; before += before->size) ++index;
    place.insert(0, parent->type == Type::array ? concat({"[", index, "]"}) : "." + at->key);
  }
  return at->key + place;
}

// This handles the events of nlohmann's SAX parser, and collects one subtree at a time. It reuses
// the nodes and their strings for the next subtree, so that reading hardly allocates.
class SubtreeCollector {
 public:
  SubtreeCollector(const std::function<Take(std::string_view)>& wanted,
                   const std::function<void(const JsonValue&)>& take)
      : wanted_(wanted), take_(take) {}

  bool null() { return scalar(Type::null, 0, 0, {}); }
  bool boolean(bool value) { return scalar(Type::boolean, value ? 1 : 0, 0, {}); }
  bool string(const std::string& text) { return scalar(Type::text, 0, 0, text); }
  bool binary(const nlohmann::json::binary_t& /*never in JSON text*/) { return null(); }

  bool number_integer(std::int64_t value) {
    return scalar(Type::integer, value, static_cast<double>(value), {});
  }

  bool number_unsigned(std::uint64_t value) {
    if (value > INT64_MAX) return number_float(static_cast<double>(value), std::to_string(value));
    return number_integer(static_cast<std::int64_t>(value));
  }

  bool number_float(double value, const std::string& text) {
    return scalar(Type::real, 0, value, text);
  }

  bool key(const std::string& name) {
    if (depth_ == 1) {
      mode_ = wanted_(name);
      member_ = name;
      elements_ = 0;
    }
    if (mode_ != Take::nothing) key_ = name;
    return mode_ != Take::stop;
  }

  bool start_object(std::size_t /*size*/) { return open(Type::object); }
  bool start_array(std::size_t /*size*/) { return depth_ != 0 && open(Type::array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool parse_error(std::size_t /*byte*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) {
    // The library's message has the form
    // "[json.exception...] parse error at line 1, column 2: syntax error while ... - cause; ..."
    std::string_view words = error.what();
    words.remove_prefix(words.find("] ") + 2);
    error_ = printable(words.substr(0, std::min(words.find("; last read"), std::size_t{200})));
    return false;
  }

  void throw_any_error(bool is_at_end) const {
    if (error_.empty()) return;
    // A crash can leave a file filled up with zero bytes, so a zero byte also counts as its end.
    const auto mentions = [&](const char* words) {
      return error_.find(words) != std::string::npos;
    };
    const bool ran_out = mentions("unexpected end of input") || mentions("U+0000");
    if (ran_out && !began_) throw BadFile{"is empty"};
    if ((ran_out || is_at_end) && depth_ > 0) throw BadFile{"is cut short"};
    if (ended_) throw BadFile{"holds more than one JSON document, or other text after the first"};
    throw BadFile{concat({"is not JSON in UTF-8 (", error_, ")"})};
  }

 private:
  // Returns the depth at which subtrees begin.
  std::size_t subtree_depth() const { return mode_ == Take::each_element ? 2 : 1; }

  JsonValue* add(Type type) {
    if (mode_ == Take::nothing) return nullptr;
    if (depth_ < subtree_depth()) {
      if (type == Type::array) return nullptr;
      throw BadFile{concat({"is damaged: ", member_, " must be a list"})};
    }
    if (used_ == max_values_in_subtree) {
      throw BadFile{concat({"is too large: one entry of ", member_, " holds more than ",
                            max_values_in_subtree, " values"})};
    }
    if (used_ == values_.size()) values_.emplace_back();
    JsonValue& value = values_[used_];
    value.type = type;
    value.size = 1;
    value.parent_offset = open_.empty() ? 0 : used_ - open_.back();
    const bool is_list_element = open_.empty() && mode_ == Take::each_element;
    value.key = is_list_element ? concat({member_, "[", elements_++, "]"}) : key_;
    ++used_;
    return &value;
  }

  void deliver_if_whole() {
    if (!open_.empty()) return;
    used_ = 0;
    take_(values_.front());
  }

  bool scalar(Type type, std::int64_t whole, double number, std::string_view characters) {
    began_ = true;
    if (JsonValue* const value = add(type)) {
      value->whole = whole;
      value->number = number;
      value->characters = characters;
      deliver_if_whole();
    }
    return true;
  }

  bool open(Type type) {
    began_ = true;
    if (depth_ == max_json_nesting) {
      throw BadFile{concat({"is nested more than ", max_json_nesting, " levels deep"})};
    }
    if (add(type) != nullptr) open_.push_back(used_ - 1);
    ++depth_;
    return true;
  }

  bool close() {
    ended_ = --depth_ == 0;
    if (open_.empty()) return true;
    values_[open_.back()].size = used_ - open_.back();
    open_.pop_back();
    deliver_if_whole();
    return true;
  }

  const std::function<Take(std::string_view)>& wanted_;
  const std::function<void(const JsonValue&)>& take_;
  Take mode_ = Take::nothing;
  std::string member_;  // the current member of the outermost object
  std::string key_;
  std::size_t elements_ = 0;
  std::size_t depth_ = 0;
  bool began_ = false;
  bool ended_ = false;
  std::vector<JsonValue> values_;
  std::size_t used_ = 0;
  std::vector<std::size_t> open_;
  std::string error_;
};

}  // namespace

void JsonValue::reject(std::string_view complaint) const {
  throw BadFile{concat({"is damaged: ", printable(place_of(*this)), " ", complaint})};
}

JsonValue::Children JsonValue::members() const {
  if (type != Type::object) reject("must be an object");
  return {*this};
}

JsonValue::Children JsonValue::elements() const {
  if (type != Type::array) reject("must be a list");
  return {*this};
}

const JsonValue* JsonValue::find(std::string_view name) const {
  for (const JsonValue& member : members()) {
    if (member.key == name && member.type != Type::null) return &member;
  }
  return nullptr;
}

const JsonValue& JsonValue::at(std::string_view name) const {
  const JsonValue* const member = find(name);
  if (member == nullptr) reject(concat({"has no \"", name, "\""}));
  return *member;
}

bool JsonValue::boolean() const {
  if (type != Type::boolean) reject("must be true or false");
  return whole != 0;
}

const std::string& JsonValue::text() const {
  if (type != Type::text) reject("must be text");
  return characters;
}

double JsonValue::real() const {
  if (type != Type::integer && type != Type::real) reject("must be a number");
  return number;
}

std::int64_t JsonValue::integer(std::int64_t least, std::int64_t most) const {
  const bool is_whole_real =
      type == Type::real && std::fabs(number) < 9e18 && number == std::floor(number);
  const std::int64_t value = is_whole_real ? static_cast<std::int64_t>(number) : whole;
  if ((type != Type::integer && !is_whole_real) || value < least || value > most) {
    reject(concat({"must be a whole number from ", least, " to ", most}));
  }
  return value;
}

void read_json_file(const std::string& path, const std::function<Take(std::string_view)>& wanted,
                    const std::function<void(const JsonValue&)>& take) {
  std::ifstream file{path, std::ios::binary};
  if (!file) throw BadFile{"cannot be read: " + std::generic_category().message(errno)};
  SubtreeCollector collector{wanted, take};
  try {
    nlohmann::json::sax_parse(file, &collector);
  } catch (const std::ios_base::failure& failure) {
    throw BadFile{"cannot be read: " + failure.code().message()};
  }
  collector.throw_any_error(file.eof());
}

}  // namespace ranklap::command
