// Defines the objects that ranklap.region and ranklap.iteration return, for Python's `with`.
//
// An object is only a name, so it may be kept, nested in itself or shared by threads. The calls
// that are open are in one list, which the global interpreter lock guards.
#pragma once

#include "arguments.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/annotate.hpp>
#include <ranklap/runtime/client/calls.hpp>
#include <ranklap/runtime/client/process.hpp>

namespace ranklap::detail::python {

struct RegionObject {
  PyObject header;
  PyObject* text_owner;
  Label label;
  std::int64_t index;
  std::size_t closed_early;  // calls that are closed, and have yet to reach __exit__
};

struct OpenCall {
  PyObject* region;  // a reference that the list owns
  const void* thread;
  Node* node;  // null if nothing was being recorded when the call began
};

inline PyTypeObject* region_type = nullptr;
// The latest call is last. The list is never destroyed, since daemon threads outlive the program.
inline std::vector<OpenCall>& open_calls = *new std::vector<OpenCall>;

inline RegionObject& region_of(PyObject* object) {
  return *reinterpret_cast<RegionObject*>(object);
}

inline PyObject* new_region_object(PyObject* name, RegionKind kind, std::int64_t index) {
  std::string_view text;
  PyObject* text_owner = read_text(name, "a region's name", text);
  if (text_owner == nullptr) return nullptr;
  auto* region = PyObject_New(RegionObject, region_type);
  if (region == nullptr) {
    Py_DECREF(text_owner);
    return nullptr;
  }
  region->text_owner = text_owner;
  region->label = {text.data(), text.size(), kind};
  region->index = index;
  region->closed_early = 0;
  return &region->header;
}

inline void delete_region_object(PyObject* self) {
  Py_DECREF(region_of(self).text_owner);
  PyObject_Free(self);
  Py_DECREF(region_type);
}

inline PyObject* new_region(PyObject* /*module*/, PyObject* name) {
  return new_region_object(name, RegionKind::region, 0);
}

inline PyObject* new_iteration(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  if (!has_arguments("iteration", count, 2)) return nullptr;
  const std::int64_t index = PyLong_AsLongLong(arguments[1]);
  if (index == -1 && PyErr_Occurred() != nullptr) return nullptr;
  return new_region_object(arguments[0], RegionKind::iteration, index);
}

inline PyObject* enter_region(PyObject* self, PyObject* /*no_arguments*/) {
  try {
    open_calls.push_back({self, this_thread(), nullptr});
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
  Py_INCREF(self);
  const RegionObject& region = region_of(self);
  const bool is_iteration = region.label.kind == RegionKind::iteration;
  open_calls.back().node = enter(region.label, is_iteration ? &region.index : nullptr);
  return none();
}

// Returns the place in the list of the latest call that `matches` accepts.
template <class Matches>
std::optional<std::size_t> find_latest_call(const Matches& matches) {
  const auto found = std::find_if(open_calls.rbegin(), open_calls.rend(), matches);
  if (found == open_calls.rend()) return std::nullopt;
  return static_cast<std::size_t>(open_calls.rend() - found) - 1;
}

inline std::optional<std::size_t> find_own_call(PyObject* region) {
  return find_latest_call(
      [&](const OpenCall& call) { return call.region == region && call.thread == this_thread(); });
}

// Returns the place of this thread's innermost call, if that lies inside its call of `region`.
inline std::optional<std::size_t> find_call_inside(PyObject* region) {
  const auto innermost =
      find_latest_call([](const OpenCall& call) { return call.thread == this_thread(); });
  return innermost && open_calls[*innermost].region != region && find_own_call(region)
             ? innermost
             : std::nullopt;
}

// Dropping the reference may run Python code, so no place in the list is valid afterwards.
inline void close_call(std::size_t place) {
  const OpenCall call = open_calls[place];
  if (call.node != nullptr) leave(*call.node);
  open_calls.erase(open_calls.begin() + static_cast<std::ptrdiff_t>(place));
  Py_DECREF(call.region);
}

// A `with` block can end around an open one only if that one's generator or coroutine is suspended.
inline void report_suspended_region(const Label& outer, const Label& inner) {
  const auto shown = [](const Label& name) {
    return in_quotes(std::string_view{name.text, name.size}.substr(0, 120));
  };
  guarded([&] {
    const std::string message =
        concat({"the region ", shown(outer), " ended while ", shown(inner),
                " was open in a suspended generator or coroutine; closed that too. Put "
                "@ranklap.function on it, so that its regions pause while it is suspended."});
    client::note_problem(problem::unclosed_region, message);
    static bool has_warned = false;
    if (!std::exchange(has_warned, true)) client::warn_once(message);
  });
}

[[gnu::noinline]] inline void exit_out_of_order(PyObject* self) {
  while (const auto place = find_call_inside(self)) {
    RegionObject& inner = region_of(open_calls[*place].region);
    if (open_calls[*place].node != nullptr)
      report_suspended_region(region_of(self).label, inner.label);
    ++inner.closed_early;
    close_call(*place);
  }
  if (const auto own = find_own_call(self)) {
    close_call(*own);
  } else if (region_of(self).closed_early > 0) {
    --region_of(self).closed_early;
  } else if (const auto moved =
                 find_latest_call([&](const OpenCall& call) { return call.region == self; })) {
    close_call(*moved);  // A generator has moved to this thread, which the recorder reports.
  }
}

inline PyObject* exit_region(PyObject* self, PyObject* const* /*exception*/, Py_ssize_t /*count*/) {
  if (!open_calls.empty() && open_calls.back().region == self &&
      open_calls.back().thread == this_thread()) {
    close_call(open_calls.size() - 1);
  } else {
    exit_out_of_order(self);
  }
  return none();
}

// Closes the regions that this thread has open inside `region`, and returns them, outermost first.
inline PyObject* close_regions_inside(PyObject* /*module*/, PyObject* region) {
  PyObject* closed = PyList_New(0);
  if (closed == nullptr) return nullptr;
  while (const auto place = find_call_inside(region)) {
    if (PyList_Insert(closed, 0, open_calls[*place].region) != 0) {
      Py_DECREF(closed);
      return nullptr;
    }
    close_call(*place);
  }
  return closed;
}

// Returns the call that makes a region again, for copy and pickle. Libraries such as joblib and
// Dask pickle a decorated function together with its region.
inline PyObject* reduce_region(PyObject* self, PyObject* /*no_arguments*/) {
  const RegionObject& region = region_of(self);
  const auto size = static_cast<Py_ssize_t>(region.label.size);
  PyObject* module = PyType_GetModule(region_type);
  if (region.label.kind == RegionKind::iteration) {
    return Py_BuildValue("N(NL)", PyObject_GetAttrString(module, "iteration"),
                         PyUnicode_FromStringAndSize(region.label.text, size),
                         static_cast<long long>(region.index));
  }
  return Py_BuildValue("N(N)", PyObject_GetAttrString(module, "region"),
                       PyUnicode_FromStringAndSize(region.label.text, size));
}

inline bool add_region_type(PyObject* module) {
  static PyMethodDef methods[] = {{"__enter__", enter_region, METH_NOARGS, nullptr},
                                  {"__exit__", as_method(exit_region), METH_FASTCALL, nullptr},
                                  {"__reduce__", reduce_region, METH_NOARGS, nullptr},
                                  {}};
  static char doc[] = "What ranklap.region and ranklap.iteration return, for use in `with`.";
  PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void*>(delete_region_object)},
                         {Py_tp_methods, methods},
                         {Py_tp_doc, doc},
                         {}};
  PyType_Spec spec{"ranklap.Region", sizeof(RegionObject), 0,
                   Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE, slots};
  region_type = reinterpret_cast<PyTypeObject*>(PyType_FromModuleAndSpec(module, &spec, nullptr));
  return region_type != nullptr && PyModule_AddType(module, region_type) == 0;
}

}  // namespace ranklap::detail::python
