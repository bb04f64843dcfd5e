// This is the part of the class Caliper that annotates. Its snapshots and channels are absent.
#pragma once

#include <string>

#include "cali.h"
#include "common/Attribute.h"

namespace cali {

class Caliper {
 public:
  Caliper() { cali_init(); }

  static Caliper instance() { return {}; }
  static bool is_initialized() { return cali_is_initialized() != 0; }
  operator bool() const { return true; }

  Attribute create_attribute(const std::string& name, cali_attr_type type,
                             int properties = CALI_ATTR_DEFAULT) {
    return Attribute(cali_create_attribute(name.c_str(), type, properties));
  }
  Attribute get_attribute(const std::string& name) const {
    return Attribute(cali_find_attribute(name.c_str()));
  }
  Attribute get_attribute(cali_id_t id) const { return Attribute(id); }

  void begin(const Attribute& attribute, const Variant& value) { of(attribute).begin(value); }
  void set(const Attribute& attribute, const Variant& value) { of(attribute).set(value); }
  void end(const Attribute& attribute) { cali_end(attribute.id()); }

 private:
  static Annotation of(const Attribute& attribute) { return {Annotation::ById(), attribute.id()}; }
};

}  // namespace cali
