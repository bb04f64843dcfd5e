// Implements Caliper's annotations. They have their own file so that they can be optimised even in
// a debug build.
#include <ranklap/compat/caliper/cali.h>

#include <memory>
#include <string>
#include <utility>

#include "attributes.hpp"

using ranklap::RegionKind;
using namespace ranklap::detail;

namespace {

using Value = AttributeValue;

template <class Work>
void with_attribute(cali_id_t id, const Work& work) noexcept {
  if (const Attribute* attribute = Attributes::with_id(id)) {
    catch_exceptions([&] { work(*attribute); });
  } else {
    // The call cannot be recorded, so the report says that one was ignored.
    cali_set_global_string_byname("caliper.problem", "ignored a call with an invalid attribute");
  }
}

void begin_value(cali_id_t id, const Value& value) noexcept {
  with_attribute(id, [&](const Attribute& attribute) { attribute.begin(value); });
}

void set_value(cali_id_t id, const Value& value) noexcept {
  with_attribute(id, [&](const Attribute& attribute) { attribute.set(value); });
}

cali_id_t attribute_id(const char* name, int properties = CALI_ATTR_DEFAULT,
                       cali_attr_type type = CALI_TYPE_INV) noexcept {
  return result_of(
      [&] { return Attributes::get().find_or_make(label_of(name).text, type, properties); },
      CALI_INV_ID);
}

// Calls use(value) with the variant's value.
template <class Use>
void with_value(const cali::Variant& variant, const Use& use) noexcept {
  catch_exceptions([&] {
    const cali_attr_type type = variant.type();
    if (type == CALI_TYPE_INV) return use(Value{});
    if (type == CALI_TYPE_STRING) return use(Value::of(variant.to_string().c_str()));
    if (type == CALI_TYPE_DOUBLE) return use(Value::of(variant.to_double()));
    if (type == CALI_TYPE_INT) return use(Value::of_integer(variant.to_int64()));
    use(Value::of_integer(static_cast<std::int64_t>(variant.to_uint()), true));
  });
}

int properties_in(const cali::Annotation::MetadataListType& metadata) noexcept {
  for (const auto& [key, value] : metadata) {
    if (std::string_view{label_of(key).text} == "class.aggregatable" && value.to_bool())
      return CALI_ATTR_AGGREGATABLE;
  }
  return CALI_ATTR_DEFAULT;
}

template <class Text>
[[gnu::always_inline]] inline void end_by_name(Text name) noexcept {
  waiting_counts.before_region_ends();
  end_text(name);
}

[[gnu::always_inline]] inline void end_scope(void* region) noexcept {
  if (region == nullptr) return;
  waiting_counts.before_region_ends();
  leave_if_entered(region);
}

}  // namespace

void cali_begin_region(const char* name) { begin_text(name); }
void cali_end_region(const char* name) { end_by_name(name); }
void cali_begin_phase(const char* name) { begin_text(name, RegionKind::phase); }
void cali_end_phase(const char* name) { cali_end_region(name); }
void cali_begin_comm_region(const char* name) { cali_begin_region(name); }
void cali_end_comm_region(const char* name) { cali_end_region(name); }

// The Fortran module caliper_mod calls these.
extern "C" {

void ranklap_detail_cali_begin_sized(const char* name, std::size_t size) {
  begin_text(FortranText{name, size});
}

void ranklap_detail_cali_begin_phase_sized(const char* name, std::size_t size) {
  begin_text(FortranText{name, size}, RegionKind::phase);
}

void ranklap_detail_cali_end_sized(const char* name, std::size_t size) {
  end_by_name(FortranText{name, size});
}

}  // extern "C"

cali_id_t cali_create_attribute(const char* name, cali_attr_type type, int properties) {
  return attribute_id(name, properties, type);
}

const char* cali_attribute_name(cali_id_t attr_id) {
  const Attribute* attribute = Attributes::with_id(attr_id);
  return attribute == nullptr ? nullptr : attribute->name().c_str();
}

cali_attr_type cali_attribute_type(cali_id_t attr_id) {
  const Attribute* attribute = Attributes::with_id(attr_id);
  return attribute == nullptr ? CALI_TYPE_INV : attribute->type();
}

int cali_attribute_properties(cali_id_t attr_id) {
  const Attribute* attribute = Attributes::with_id(attr_id);
  return attribute == nullptr ? CALI_ATTR_DEFAULT : attribute->properties();
}

cali_id_t cali_find_attribute(const char* name) {
  return result_of([&] { return Attributes::get().find(label_of(name).text); }, CALI_INV_ID);
}

cali_id_t cali_make_loop_iteration_attribute(const char* name) {
  return result_of(
      [&] {
        return attribute_id(concat({Attribute::iteration_prefix, label_of(name).text}).c_str());
      },
      CALI_INV_ID);
}

void cali_begin(cali_id_t attr) { begin_value(attr, {}); }
void cali_begin_double(cali_id_t attr, double val) { begin_value(attr, Value::of(val)); }
void cali_begin_int(cali_id_t attr, int val) { begin_value(attr, Value::of_integer(val)); }
void cali_begin_string(cali_id_t attr, const char* val) { begin_value(attr, Value::of(val)); }
void cali_set_double(cali_id_t attr, double val) { set_value(attr, Value::of(val)); }
void cali_set_int(cali_id_t attr, int val) { set_value(attr, Value::of_integer(val)); }
void cali_set_string(cali_id_t attr, const char* val) { set_value(attr, Value::of(val)); }

void cali_end(cali_id_t attr) {
  with_attribute(attr, [](const Attribute& attribute) { attribute.end(); });
}

void cali_begin_byname(const char* attr_name) { cali_begin(attribute_id(attr_name)); }
void cali_end_byname(const char* attr_name) { cali_end(attribute_id(attr_name)); }

void cali_begin_double_byname(const char* attr_name, double val) {
  cali_begin_double(attribute_id(attr_name), val);
}
void cali_begin_int_byname(const char* attr_name, int val) {
  cali_begin_int(attribute_id(attr_name), val);
}
void cali_begin_string_byname(const char* attr_name, const char* val) {
  cali_begin_string(attribute_id(attr_name), val);
}
void cali_set_double_byname(const char* attr_name, double val) {
  cali_set_double(attribute_id(attr_name), val);
}
void cali_set_int_byname(const char* attr_name, int val) {
  cali_set_int(attribute_id(attr_name), val);
}
void cali_set_string_byname(const char* attr_name, const char* val) {
  cali_set_string(attribute_id(attr_name), val);
}

namespace cali {

ScopeAnnotation::ScopeAnnotation(const char* name) noexcept
    : region_(enter_text(name, RegionKind::region)) {}

ScopeAnnotation::~ScopeAnnotation() { end_scope(region_); }

class Loop::State {
 public:
  explicit State(const char* loop_name)
      : name(label_of(loop_name).text), region_(enter_text(loop_name, RegionKind::loop)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { end(); }

  void end() noexcept {
    if (region_ != nullptr) end_iteration_if_open(label_of(name));
    end_scope(std::exchange(region_, nullptr));
  }

  const std::string name;

 private:
  Node* region_;
};

Loop::Loop(const char* name) noexcept {
  guarded([&] { state_ = std::make_shared<State>(name); });
}

Loop::Iteration Loop::iteration(std::int64_t index) const noexcept {
  if (state_ == nullptr) return Iteration{nullptr};
  const Label label{state_->name.data(), state_->name.size(), RegionKind::iteration};
  return Iteration{enter(label, &index)};
}

void Loop::end() noexcept {
  if (state_ != nullptr) state_->end();
}

Loop::Iteration::~Iteration() { end_scope(region_); }

Annotation::Annotation(const char* name, int properties) noexcept
    : attribute_(attribute_id(name, properties)) {}

Annotation::Annotation(const char* name, const MetadataListType& metadata, int properties) noexcept
    : Annotation(name, properties | properties_in(metadata)) {}

Annotation& Annotation::begin(const Variant& value) noexcept {
  with_value(value, [&](const Value& plain) { begin_value(attribute_, plain); });
  return *this;
}

Annotation& Annotation::set(const Variant& value) noexcept {
  with_value(value, [&](const Value& plain) { set_value(attribute_, plain); });
  return *this;
}

Annotation& Annotation::begin() noexcept {
  cali_begin(attribute_);
  return *this;
}

Annotation& Annotation::begin(const char* value) noexcept {
  cali_begin_string(attribute_, value);
  return *this;
}

Annotation& Annotation::begin(double value) noexcept {
  cali_begin_double(attribute_, value);
  return *this;
}

Annotation& Annotation::begin_integer(std::int64_t value, bool is_unsigned) noexcept {
  begin_value(attribute_, Value::of_integer(value, is_unsigned));
  return *this;
}

Annotation& Annotation::set(const char* value) noexcept {
  cali_set_string(attribute_, value);
  return *this;
}

Annotation& Annotation::set(double value) noexcept {
  cali_set_double(attribute_, value);
  return *this;
}

Annotation& Annotation::set_integer(std::int64_t value, bool is_unsigned) noexcept {
  set_value(attribute_, Value::of_integer(value, is_unsigned));
  return *this;
}

void Annotation::end() noexcept { cali_end(attribute_); }

}  // namespace cali
