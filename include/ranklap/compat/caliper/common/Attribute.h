// An Attribute describes one key of Caliper's annotations. cali::Caliper makes and finds them.
#pragma once

#include <string>

#include "../cali.h"
#include "Variant.h"

namespace cali {

class Attribute {
 public:
  Attribute() = default;

  operator bool() const { return id_ != CALI_INV_ID; }
  cali_id_t id() const { return id_; }
  const char* name_c_str() const { return id_ == CALI_INV_ID ? "" : cali_attribute_name(id_); }
  std::string name() const { return name_c_str(); }
  cali_attr_type type() const { return cali_attribute_type(id_); }
  int properties() const { return cali_attribute_properties(id_); }

  bool store_as_value() const { return (properties() & CALI_ATTR_ASVALUE) != 0; }
  bool skip_events() const { return (properties() & CALI_ATTR_SKIP_EVENTS) != 0; }
  bool is_hidden() const { return (properties() & CALI_ATTR_HIDDEN) != 0; }
  bool is_nested() const { return (properties() & CALI_ATTR_NESTED) != 0; }
  bool is_global() const { return (properties() & CALI_ATTR_GLOBAL) != 0; }
  int level() const { return (properties() & CALI_ATTR_LEVEL_MASK) / CALI_ATTR_LEVEL_1; }

  friend bool operator==(const Attribute& a, const Attribute& b) { return a.id_ == b.id_; }
  friend bool operator!=(const Attribute& a, const Attribute& b) { return a.id_ != b.id_; }
  friend bool operator<(const Attribute& a, const Attribute& b) { return a.id_ < b.id_; }

 private:
  friend class Caliper;
  explicit Attribute(cali_id_t id) : id_(id) {}

  cali_id_t id_ = CALI_INV_ID;
};

}  // namespace cali
